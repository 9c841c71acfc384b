// Powers and roots. x^y is exp(y log x), with the logarithm in about twice the precision.
#ifndef GP_CORE_ELEMENTARY_POWER_H
#define GP_CORE_ELEMENTARY_POWER_H

#include "core/elementary/log.h"

// x^y for a positive, finite x.
GP_INLINE float gp_positive_power_f32(float x, float y) {
    const gp_split_f64 parts = gp_split_normal_f64(x);
    const double log2 = fma(parts.f, gp_rough_log2_polynomial_f64(parts.f), parts.k);
    const double exponent =
        gp_select_f64(fabs(y * log2) > 200, copysign(200.0, y * log2), y * log2);
    const gp_whole_f64 k = gp_nearest_whole_f64(exponent, 1);
    const double rest = exponent - k.value;
    return (float)(fma(rest, gp_rough_exp2_polynomial_f64(rest), 1.0) *
                   gp_power_of_two_f64(k.bits));
}

// With s = f / (2 + f), log(1 + f) = 2 (s + s^3 / 3 + s^5 / 5 + ...).
GP_INLINE gp_twofold_f64 gp_twofold_log(double x) {
    const gp_split_f64 parts = gp_split_positive_f64(x);
    const gp_twofold_f64 s =
        gp_twofold_divide_f64(gp_twofold_of_f64(parts.f, 0), gp_ordered_sum_f64(2, parts.f));
    const gp_twofold_f64 square = gp_twofold_mul_f64(s, s);
    gp_twofold_f64 series =
        gp_exact_product_f64(square.high, gp_arctanh_polynomial_f64(square.high));
    const double low = fma(0.4, square.low, series.low + 0x1.5555555555555p-55);
    series = gp_ordered_sum_f64(2.0 / 3, series.high), series.low += low;
    series = gp_twofold_add_f64(gp_twofold_of_f64(2, 0), gp_twofold_mul_f64(series, square));
    return gp_twofold_add_f64(gp_twofold_mul_f64(gp_twofold_of_f64(parts.k, 0), gp_ln2_f64()),
                              gp_twofold_mul_f64(series, s));
}

GP_INLINE double gp_positive_power_f64(double x, double y) {
    const gp_twofold_f64 exponent = gp_twofold_mul_f64(gp_twofold_log(x), gp_twofold_of_f64(y, 0));
    const bool is_beyond = fabs(exponent.high) > 760;
    const double high = gp_select_f64(is_beyond, copysign(760.0, exponent.high), exponent.high);
    const gp_whole_f64 k = gp_nearest_whole_f64(high, M_LOG2E);
    const double rest = fma(-k.value, gp_ln2_f64().high, high);
    const double low = fma(-k.value, gp_ln2_f64().low, gp_select_f64(is_beyond, 0, exponent.low));
    const gp_twofold_f64 leading = gp_ordered_sum_f64(1, rest);
    const double tail = rest * rest * gp_exp_polynomial_f64(rest);
    return gp_times_two_to_f64(leading.high + (tail + fma(low, leading.high + tail, leading.low)),
                               k);
}

#define GP_TEMPLATE "core/elementary/power.h"
#include "core/elementary/both_widths.h"

#elif defined(FRACTION_BITS)

// These exponents are common, and a few multiplications are far quicker than a logarithm.
GP_INLINE bool N(is_small_exponent)(T y) { return (y == 2) | (y == 3) | (y == 4); }

GP_INLINE T N(small_power)(T x, T y) {
    const N(twofold) square = N(exact_product)(x, x);
    const N(twofold) power = N(twofold_mul)(
        square, N(twofold_of)(N(select)(y == 3, x, square.high), N(select)(y == 3, 0, square.low)));
    const bool is_in_range = (power.high != 0) & (F(fabs)(power.high) < (T)INFINITY);
    return N(select)(y == 2, square.high,
                     N(select)(is_in_range, power.high + power.low, power.high));
}

// With the special values of C's pow.
GP_INLINE T N(power)(T x, T y) {
    if (N(is_small_exponent)(y)) return N(small_power)(x, y);
    if ((y == (T)0.5) & (x > 0)) return F(sqrt)(x);
    const bool is_whole = F(rint)(y) == y, is_odd = is_whole & (F(rint)(y / 2) != y / 2);
    const bool is_one = (y == 0) | (x == 1) | ((x == -1) & is_whole);
    const bool is_limit = (x == 0) | (F(fabs)(x) == (T)INFINITY);
    const T limit = N(select)((y > 0) == (x == 0), 0, (T)INFINITY);
    T size = N(select)(is_limit, limit, N(positive_power)(F(fabs)(x), y));
    size = N(select)((x != x) | (y != y) | ((x < 0) & !is_limit & !is_whole), (T)NAN, size);
    size = N(select)(is_one, 1, size);
    return N(select)(is_odd, F(copysign)(size, x), size);
}

// Scaling keeps the squares in range.
GP_INLINE T N(hypot)(T x, T y) {
    const T a = F(fabs)(x), b = F(fabs)(y), larger = a > b ? a : b, smaller = a > b ? b : a;
    const T far = BY_WIDTH(0x1p50, 0x1p450), by = BY_WIDTH(0x1p90, 0x1p700);
    const T scale = larger > far ? 1 / by : larger < 1 / far ? by : 1;
    const T back = larger > far ? by : larger < 1 / far ? 1 / by : 1;
    const T p = larger * scale, q = smaller * scale;
    return ((a == (T)INFINITY) | (b == (T)INFINITY)) ? (T)INFINITY
                                                     : F(sqrt)(N(fma)(p, p, q * q)) * back;
}

// One step of Newton's method corrects an estimate. Scaling keeps its cube in range.
GP_INLINE T N(cbrt)(T x) {
    const bool is_small = F(fabs)(x) < 1;
    const T size = F(fabs)(x) * (is_small ? (T)0x1p108 : (T)0.125);
    const T rough = N(exp)(N(log)(size) * (T)(1.0 / 3));
    const N(twofold) square = N(exact_product)(rough, rough);
    const T missing = N(fma)(-square.low, rough, N(fma)(-square.high, rough, size));
    const T root = (rough + missing / (3 * square.high)) * (is_small ? (T)0x1p-36 : 2);
    return ((x == 0) | (size == (T)INFINITY)) ? x : F(copysign)(root, x);
}

#endif
