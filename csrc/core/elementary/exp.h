// Exponentials. With k the integer nearest to x / ln 2, exp x = 2^k exp(x - k ln 2), and the last
// factor is a polynomial.
#ifndef GP_CORE_ELEMENTARY_EXP_H
#define GP_CORE_ELEMENTARY_EXP_H

#include "core/elementary/polynomials.h"
#include "core/elementary/twofold.h"

#define GP_TEMPLATE "core/elementary/exp.h"
#include "core/elementary/both_widths.h"

#elif defined(FRACTION_BITS)

// NaN stays NaN.
GP_INLINE T N(keep_within)(T x, T lowest, T highest) {
    x = x < lowest ? lowest : x;
    return x > highest ? highest : x;
}

// An integer, as a float and in the low bits of a word.
typedef struct N(whole) {
    T value;
    W bits;
} N(whole);

// The integer nearest to a * b, which must be small. Adding a number whose last place is 1 rounds
// the product, and leaves the integer in the sum's low bits with no conversion.
GP_INLINE N(whole) N(nearest_whole)(T a, T b) {
    const T magic = BY_WIDTH(0x1.8p23, 0x1.8p52), sum = N(fma)(a, b, magic);
    const N(whole) nearest = {sum - magic, BITS(sum)};
    return nearest;
}

// 2^k, which must be a normal number.
GP_INLINE T N(power_of_two)(W k) { return OF_BITS((k + BIAS) << FRACTION_BITS); }

// x 2^k for x near 1. Two factors reach past both ends of the range, and only the second rounds.
GP_INLINE T N(times_two_to)(T x, N(whole) k) {
    const W half = k.bits >> 1;
    return x * N(power_of_two)(half) * N(power_of_two)(k.bits - half);
}

GP_INLINE T N(exp_near_0)(T x) { return N(fma)(N(fma)(N(exp_polynomial)(x), x, 1), x, 1); }

GP_INLINE T N(exp)(T x) {
    x = N(keep_within)(x, BY_WIDTH(-110, -760), BY_WIDTH(90, 720));
    const N(whole) k = N(nearest_whole)(x, (T)M_LOG2E);
    const T rest = N(fma)(-k.value, N(ln2)().low, N(fma)(-k.value, N(ln2)().high, x));
    return N(times_two_to)(N(exp_near_0)(rest), k);
}

GP_INLINE T N(exp2)(T x) {
    x = N(keep_within)(x, BY_WIDTH(-160, -1100), BIAS + 2);
    const N(whole) k = N(nearest_whole)(x, 1);
    return N(times_two_to)(N(exp_near_0)(N(times_twofold)(x - k.value, N(ln2)(), 0)), k);
}

// (exp x - 1) / 4, which is finite wherever cosh x is. It loses digits if it is subnormal.
GP_INLINE T N(quarter_expm1)(T x) {
    x = N(keep_within)(x, -40, BY_WIDTH(89.7, 710.7));
    const N(whole) k = N(nearest_whole)(x, (T)M_LOG2E);
    const T high = N(fma)(-k.value, N(ln2)().high, x), low = -k.value * N(ln2)().low;
    const T rest = high + low, tail = N(fma)(rest * rest, N(exp_polynomial)(rest), low);
    const T scale = N(power_of_two)(k.bits - 2);
    return N(fma)(scale, tail, N(fma)(scale, high, scale - (T)0.25));
}

// Below this size, x + x^2 rounds to x.
GP_INLINE bool N(is_tiny)(T x) { return F(fabs)(x) < BY_WIDTH(0x1p-25, 0x1p-54); }

GP_INLINE T N(expm1)(T x) { return N(is_tiny)(x) ? x : 4 * N(quarter_expm1)(x); }

#endif
