// The hyperbolic functions and their inverses, from expm1 and log1p so that nothing cancels near 0.
#ifndef GP_CORE_ELEMENTARY_HYPERBOLIC_H
#define GP_CORE_ELEMENTARY_HYPERBOLIC_H

#include "core/elementary/log.h"

#define GP_TEMPLATE "core/elementary/hyperbolic.h"
#include "core/elementary/both_widths.h"

#elif defined(FRACTION_BITS)

GP_INLINE T N(sinh)(T x) {
    const T q = N(quarter_expm1)(F(fabs)(x));
    const T size = N(fma)((T)0.5, q / (q + (T)0.25), 2 * q);
    return N(is_tiny)(x) ? x : F(copysign)(size, x);
}

GP_INLINE T N(cosh)(T x) {
    const T quarter_exp = N(quarter_expm1)(F(fabs)(x)) + (T)0.25;
    return N(fma)(2, quarter_exp, (T)0.125 / quarter_exp);
}

// From 20 on, it rounds to 1.
GP_INLINE T N(tanh)(T x) {
    const T q = N(quarter_expm1)(2 * N(keep_within)(F(fabs)(x), 0, 20));
    return N(is_tiny)(x) ? x : F(copysign)(q / (q + (T)0.5), x);
}

// log(1 + x + rest), where `rest` comes from x^2 and tends to x. For a huge x that is log x + ln 2,
// and the square, which may have overflowed, is not needed.
GP_INLINE T N(log1p_of_sum)(T x, T rest) {
    const bool is_huge = x > BY_WIDTH(0x1p25, 0x1p54);
    return N(log1p)(is_huge ? x : x + rest) + (is_huge ? (T)M_LN2 : 0);
}

GP_INLINE T N(arcsinh)(T x) {
    const T rest = x * x / (1 + F(sqrt)(N(fma)(x, x, 1)));
    return F(copysign)(N(log1p_of_sum)(F(fabs)(x), rest), x);
}

GP_INLINE T N(arccosh)(T x) {
    const T above = x < 1 ? (T)NAN : x - 1;
    return N(log1p_of_sum)(above, F(sqrt)(N(fma)(above, above, 2 * above)));
}

GP_INLINE T N(arctanh)(T x) {
    const T size = F(fabs)(x);
    return F(copysign)((T)0.5 * N(log1p)(2 * size / (1 - size)), x);
}

#endif
