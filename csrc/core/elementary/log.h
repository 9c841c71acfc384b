// Logarithms. With x = 2^k (1 + f) and 1 + f within a factor of sqrt 2 from 1,
// log x = k ln 2 + log(1 + f), and the last term is a polynomial.
#ifndef GP_CORE_ELEMENTARY_LOG_H
#define GP_CORE_ELEMENTARY_LOG_H

#include "core/elementary/exp.h"

#define GP_TEMPLATE "core/elementary/log.h"
#include "core/elementary/both_widths.h"

#elif defined(FRACTION_BITS)

typedef struct N(split) {
    T k, f;
} N(split);

// For a positive normal number. The offset carries into the exponent from sqrt 2 on.
GP_INLINE N(split) N(split_normal)(T x) {
    const W root = BITS((T)M_SQRT1_2), moved = BITS(x) + (BITS(1) - root);
    const T integers = BY_WIDTH(0x1p23, 0x1p52); // its last place is 1
    const N(split) parts = {OF_BITS(BITS(integers) | moved >> FRACTION_BITS) - (integers + BIAS),
                            OF_BITS((moved & (((W)1 << FRACTION_BITS) - 1)) + root) - 1};
    return parts;
}

GP_INLINE N(split) N(split_positive)(T x) {
    const bool is_subnormal = x < OF_BITS((W)1 << FRACTION_BITS);
    N(split) parts = N(split_normal)(is_subnormal ? x * N(power_of_two)(FRACTION_BITS) : x);
    parts.k -= is_subnormal ? (T)FRACTION_BITS : 0;
    return parts;
}

// Any logarithm of x, given what it is if x is positive and finite.
GP_INLINE T N(log_or_limit)(T x, T usual) {
    const T limit = x == 0 ? -(T)INFINITY : (T)NAN;
    usual = x < (T)INFINITY ? usual : x;
    return x > 0 ? usual : limit;
}

// k ln 2 + log(1 + f) + small
GP_INLINE T N(log_of_split)(N(split) x, T small) {
    const T tail = N(fma)(x.f * x.f, N(log_polynomial)(x.f), N(fma)(x.k, N(ln2)().low, small));
    return N(fma)(x.k, N(ln2)().high, x.f + tail);
}

GP_INLINE T N(log)(T x) { return N(log_or_limit)(x, N(log_of_split)(N(split_positive)(x), 0)); }

// The logarithm to another base, given those of e and of 2.
GP_INLINE T N(log_in_base)(T x, N(twofold) of_e, N(twofold) of_2) {
    const N(split) parts = N(split_positive)(x);
    const T tail = parts.f * parts.f * N(log_polynomial)(parts.f);
    const T of_f = N(times_twofold)(parts.f, of_e, N(fma)(tail, of_e.high, parts.k * of_2.low));
    return N(log_or_limit)(x, N(fma)(parts.k, of_2.high, of_f));
}

GP_INLINE T N(log2)(T x) {
    const T low = BY_WIDTH(1.925963e-08, 2.0355273740931033e-17);
    return N(log_in_base)(x, N(twofold_of)((T)M_LOG2E, low), N(twofold_of)(1, 0));
}

GP_INLINE T N(log10)(T x) {
    return N(log_in_base)(
        x, N(twofold_of)((T)M_LOG10E, BY_WIDTH(-1.010305e-08, 1.098319650216765e-17)),
        N(twofold_of)((T)0.3010299956639812, BY_WIDTH(-1.4320989e-08, -2.8037281277851704e-18)));
}

// What rounding takes from 1 + x comes back through the derivative. That need only be rough:
// negating a float's bits estimates its reciprocal, and one step of Newton's method improves it.
GP_INLINE T N(log1p)(T x) {
    const T sum = 1 + x, lost = x - (sum - 1), rough = OF_BITS(2 * BITS(1) - BITS(sum));
    const T correction = lost == 0 ? 0 : lost * rough * N(fma)(-sum, rough, 2);
    const T usual = N(log_of_split)(N(split_normal)(sum), correction);
    return N(is_tiny)(x) ? x : N(log_or_limit)(sum, usual);
}

// log(exp a + exp b)
GP_INLINE T N(logaddexp)(T a, T b) {
    const T larger = a > b ? a : b;
    const N(twofold) gap = N(exact_sum)(a > b ? b : a, -larger);
    const T ratio = N(exp)(gap.high);
    const T share = N(log1p)(ratio > 0 ? N(fma)(ratio, gap.low, ratio) : ratio);
    return larger + (a == b ? (T)M_LN2 : share);
}

#endif
