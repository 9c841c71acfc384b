// Numbers of twice the precision, each the unrounded sum of two floats (Dekker's double-double).
#ifndef GP_CORE_ELEMENTARY_TWOFOLD_H
#define GP_CORE_ELEMENTARY_TWOFOLD_H

#define GP_TEMPLATE "core/elementary/twofold.h"
#include "core/elementary/both_widths.h"

#elif defined(FRACTION_BITS)

// This converts an integer argument, for which C++ would pick an `fma` that only the host has.
GP_INLINE T N(fma)(T a, T b, T c) { return F(fma)(a, b, c); }

// condition ? a : b. GCC turns a chain of related ?: into branches that it cannot vectorise.
GP_INLINE T N(select)(bool condition, T a, T b) {
#ifdef __CUDA_ARCH__
    return condition ? a : b;
#else
    const W mask = 0 - (W)condition;
    return OF_BITS((BITS(a) & mask) | (BITS(b) & ~mask));
#endif
}

typedef struct N(twofold) {
    T high, low;
} N(twofold);

GP_INLINE N(twofold) N(twofold_of)(T high, T low) {
    const N(twofold) pair = {high, low};
    return pair;
}

// a + b exactly, if a is the larger in size or 0 (Fast2Sum).
GP_INLINE N(twofold) N(ordered_sum)(T a, T b) { return N(twofold_of)(a + b, b - ((a + b) - a)); }

// a + b exactly (2Sum).
GP_INLINE N(twofold) N(exact_sum)(T a, T b) {
    const T from_b = (a + b) - a;
    return N(twofold_of)(a + b, (a - ((a + b) - from_b)) + (b - from_b));
}

GP_INLINE N(twofold) N(exact_product)(T a, T b) {
    return N(twofold_of)(a * b, N(fma)(a, b, -(a * b)));
}

GP_INLINE N(twofold) N(twofold_add)(N(twofold) a, N(twofold) b) {
    const N(twofold) sum = N(exact_sum)(a.high, b.high);
    return N(ordered_sum)(sum.high, sum.low + (a.low + b.low));
}

GP_INLINE N(twofold) N(twofold_mul)(N(twofold) a, N(twofold) b) {
    const N(twofold) product = N(exact_product)(a.high, b.high);
    return N(twofold_of)(product.high, N(fma)(a.high, b.low, N(fma)(a.low, b.high, product.low)));
}

GP_INLINE N(twofold) N(twofold_divide)(N(twofold) a, N(twofold) b) {
    const T inverse = 1 / b.high, rough = a.high * inverse;
    const T left_over = N(fma)(-rough, b.low, N(fma)(-rough, b.high, a.high) + a.low);
    return N(twofold_of)(rough, left_over * inverse);
}

// x * factor + small, with little more than one rounding.
GP_INLINE T N(times_twofold)(T x, N(twofold) factor, T small) {
    return N(fma)(x, factor.high, N(fma)(x, factor.low, small));
}

GP_INLINE N(twofold) N(ln2)(void) {
    return N(twofold_of)((T)M_LN2, BY_WIDTH(-1.9046542e-09, 2.3190468138462996e-17));
}

GP_INLINE N(twofold) N(half_pi)(void) {
    return N(twofold_of)((T)M_PI_2, BY_WIDTH(-4.371139e-08, 6.123233995736766e-17));
}

#endif
