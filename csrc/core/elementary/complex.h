// The elementary functions of complex numbers, in double precision, from the real ones. Branch cuts
// and special values are those of C's Annex G. The inverse functions follow Kahan's "Branch Cuts
// for Complex Elementary Functions".
#ifndef GP_CORE_ELEMENTARY_COMPLEX_H
#define GP_CORE_ELEMENTARY_COMPLEX_H

#include "core/arithmetic.h"
#include "core/elementary/hyperbolic.h"
#include "core/elementary/power.h"
#include "core/elementary/trig.h"

// One copy of each real function serves all the complex ones.
#define GP_REAL_CALL(name, ...)                                                                    \
    GP_FUSED GP_OUTLINE double gp_real_##name(double x) { return __VA_ARGS__; }
GP_REAL_CALL(exp, gp_exp_f64(x))
GP_REAL_CALL(exp2, gp_exp2_f64(x))
GP_REAL_CALL(expm1, gp_expm1_f64(x))
GP_REAL_CALL(log, gp_log_f64(x))
GP_REAL_CALL(log1p, gp_log1p_f64(x))
GP_REAL_CALL(sinh, gp_sinh_f64(x))
GP_REAL_CALL(cosh, gp_cosh_f64(x))
GP_REAL_CALL(arcsinh, gp_arcsinh_f64(x))
GP_FUSED GP_OUTLINE double gp_real_arctan2(double y, double x) { return gp_arctan2_f64(y, x); }
GP_FUSED GP_OUTLINE double gp_modulus(gp_c128 z) { return gp_hypot_f64(z.re, z.im); }

// cos x + i sin x
GP_FUSED GP_OUTLINE gp_c128 gp_unit_circle(double x) {
    const gp_angle_f64 angle = gp_reduce_angle_f64(x, true);
    return gp_make_c128(gp_sin_after_f64(angle, 1), x == 0 ? x : gp_sin_after_f64(angle, 0));
}

GP_INLINE gp_c128 gp_times_real(gp_c128 z, double x) { return gp_make_c128(z.re * x, z.im * x); }

// sin, tan, arctan and arcsinh are sinh, tanh, arctanh and arcsin between two swaps.
GP_INLINE gp_c128 gp_swap_parts(gp_c128 z) { return gp_make_c128(z.im, z.re); }

// Whether the square of a part may overflow.
GP_INLINE bool gp_is_far_out(gp_c128 z) { return fabs(z.re) > 0x1p500 || fabs(z.im) > 0x1p500; }

// z / |z|
GP_OUTLINE gp_c128 gp_complex_sign(gp_c128 z) {
    if (!isinf(z.re) != !isinf(z.im))
        return isinf(z.re) ? gp_make_c128(copysign(1.0, z.re), 0)
                           : gp_make_c128(0, copysign(1.0, z.im));
    if (z.re == 0 && z.im == 0) return gp_make_c128(0, 0);
    // Scaling keeps the modulus from overflowing, and subnormals from losing digits.
    z = gp_times_real(z, gp_is_far_out(z) ? 0.5 : 0x1p100);
    const double size = gp_modulus(z);
    return gp_make_c128(z.re / size, z.im / size);
}

GP_OUTLINE gp_c128 gp_complex_sqrt(gp_c128 z) {
    if (isinf(z.im)) return gp_make_c128(INFINITY, z.im);
    if (z.re == 0 && z.im == 0) return gp_make_c128(0, z.im);
    const double root_scale = gp_is_far_out(z) ? 0.25 : 0x1p50;
    const gp_c128 scaled = gp_times_real(z, root_scale * root_scale);
    const double larger = sqrt((fabs(scaled.re) + gp_modulus(scaled)) / 2) / root_scale;
    const double smaller = fabs(z.im) / (2 * larger);
    return gp_make_c128(z.re < 0 ? smaller : larger, copysign(z.re < 0 ? larger : smaller, z.im));
}

// ---- Exponentials ----

// z exp x, which may be finite when exp x is not.
GP_OUTLINE gp_c128 gp_times_exp(gp_c128 z, double x) {
    for (int k = 0; k < 2 && x > 700; k++, x -= 700) z = gp_times_real(z, gp_real_exp(700));
    return gp_times_real(z, gp_real_exp(x));
}

GP_OUTLINE gp_c128 gp_complex_exp(gp_c128 z) {
    if (z.im == 0) return gp_make_c128(gp_real_exp(z.re), z.im);
    if (isinf(z.re) && !isfinite(z.im))
        return z.re > 0 ? gp_make_c128(z.re, NAN)
                        : gp_make_c128(0, isinf(z.im) && z.im < 0 ? -0.0 : 0);
    return gp_times_exp(gp_unit_circle(z.im), z.re);
}

// 2^x is split in two, as it may overflow where the result does not.
GP_OUTLINE gp_c128 gp_complex_exp2(gp_c128 z) {
    const double whole = fabs(z.re) < 2000 ? 2 * rint(z.re / 2) : 0, half = gp_real_exp2(whole / 2);
    const gp_c128 rest = gp_complex_exp(gp_times_real(gp_make_c128(z.re - whole, z.im), M_LN2));
    return gp_times_real(gp_times_real(rest, half), half);
}

// Near 0, the real part is expm1 x cos y - 2 sin^2(y / 2).
GP_OUTLINE gp_c128 gp_complex_expm1(gp_c128 z) {
    const gp_c128 whole = gp_complex_exp(z);
    if (!(fabs(z.re) < 1)) return gp_make_c128(whole.re - 1, whole.im);
    const double sine = gp_unit_circle(z.im / 2).im;
    return gp_make_c128(gp_real_expm1(z.re) * gp_unit_circle(z.im).re - 2 * sine * sine, whole.im);
}

// sinh z, or cosh z.
GP_OUTLINE gp_c128 gp_complex_hyperbolic(gp_c128 z, bool is_sine) {
    const double sine = gp_real_sinh(z.re), cosine = gp_real_cosh(z.re);
    const double along = is_sine ? sine : cosine, across = is_sine ? cosine : sine;
    if (z.im == 0)
        return gp_make_c128(along, across < 0 || (across == 0 && signbit(across)) ? -z.im : z.im);
    if (!isfinite(z.im))
        return gp_make_c128(along == 0 ? 0 : isinf(z.re) ? INFINITY : NAN, across == 0 ? 0 : NAN);
    const gp_c128 unit = gp_unit_circle(z.im);
    if (!(fabs(z.re) > 700)) return gp_make_c128(along * unit.re, across * unit.im);
    const double half = gp_real_exp(100) / 2;
    return gp_times_exp(
        gp_make_c128(copysign(half, along) * unit.re, copysign(half, across) * unit.im),
        fabs(z.re) - 100);
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y)
GP_OUTLINE gp_c128 gp_complex_tanh(gp_c128 z) {
    if (!isfinite(z.im) && (z.re == 0 || isinf(z.re)))
        return z.re == 0 ? gp_make_c128(z.re, NAN)
                         : gp_make_c128(copysign(1.0, z.re), isinf(z.im) && z.im < 0 ? -0.0 : 0);
    const gp_c128 unit = gp_unit_circle(z.im);
    const double product = unit.re * unit.im;
    if (fabs(z.re) > 22 && isfinite(z.im))
        return gp_make_c128(copysign(1.0, z.re), 4 * product * gp_real_exp(-2 * fabs(z.re)));
    const double sine = gp_real_sinh(z.re), below = sine * sine + unit.re * unit.re;
    return gp_make_c128(sine * gp_real_cosh(z.re) / below, z.im == 0 ? z.im : product / below);
}

// ---- Logarithms ----

// log(1 + x^2 + y^2 + rest) / 2, where the terms may nearly cancel.
GP_FUSED GP_OUTLINE double gp_half_log1p_of_norm(gp_c128 z, double rest) {
    const double larger = fabs(z.re) > fabs(z.im) ? z.re : z.im;
    const double smaller = fabs(z.re) > fabs(z.im) ? z.im : z.re;
    const gp_twofold_f64 sum =
        gp_twofold_add_f64(gp_exact_product_f64(larger, larger), gp_twofold_of_f64(rest, 0));
    return gp_real_log1p(gp_twofold_add_f64(sum, gp_exact_product_f64(smaller, smaller)).high) / 2;
}

// log |z|
GP_OUTLINE double gp_log_modulus(gp_c128 z) {
    const double size = gp_modulus(z);
    if (size > 0.75 && size < 2) return gp_half_log1p_of_norm(z, -1);
    if (size > 0x1p-1000 && size < 0x1p1000) return gp_real_log(size);
    const double scale = size < 1 ? 0x1p64 : 0x1p-64;
    return gp_real_log(gp_modulus(gp_times_real(z, scale))) - gp_real_log(scale);
}

GP_OUTLINE gp_c128 gp_complex_log(gp_c128 z) {
    return gp_make_c128(gp_log_modulus(z), gp_real_arctan2(z.im, z.re));
}

GP_OUTLINE gp_c128 gp_complex_log1p(gp_c128 z) {
    if (!(z.re > -0.5 && gp_modulus(z) < 2)) return gp_complex_log(gp_make_c128(1 + z.re, z.im));
    return gp_make_c128(gp_half_log1p_of_norm(z, 2 * z.re), gp_real_arctan2(z.im, 1 + z.re));
}

GP_OUTLINE gp_c128 gp_complex_power(gp_c128 a, gp_c128 b) {
    gp_c128 result = gp_make_c128(1, 0);
    if (b.re == 0 && b.im == 0) return result;
    if (a.re == 0 && a.im == 0) return b.re > 0 ? gp_make_c128(0, 0) : gp_make_c128(NAN, NAN);
    if (b.im != 0 || b.re != floor(b.re) || fabs(b.re) >= 100)
        return gp_complex_exp(gp_mul_c128(b, gp_complex_log(a)));
    bool started = false;
    for (int rest = (int)fabs(b.re); rest != 0; rest >>= 1, a = gp_mul_c128(a, a))
        if (rest & 1) result = started ? gp_mul_c128(result, a) : a, started = true;
    return b.re < 0 ? gp_complex_divide(gp_make_c128(1, 0), result) : result;
}

// ---- The inverse functions ----

// arcsin z, or arccos z. Their imaginary parts differ only in sign.
GP_OUTLINE gp_c128 gp_complex_arc(gp_c128 z, bool is_sine) {
    double angle = 0, height = 0;
    if (gp_is_far_out(z) || (z.re == 0 && isnan(z.im))) {
        const double up = z.re == 0 ? 1 : fabs(z.im);
        angle = is_sine ? gp_real_arctan2(z.re, up) : gp_real_arctan2(up, z.re);
        height = copysign(gp_log_modulus(z) + M_LN2, isnan(z.im) ? 1 : z.im);
    } else {
        const gp_c128 below = gp_complex_sqrt(gp_make_c128(1 - z.re, -z.im));
        const gp_c128 above = gp_complex_sqrt(gp_make_c128(1 + z.re, z.im));
        angle = is_sine ? gp_real_arctan2(z.re, below.re * above.re - below.im * above.im)
                        : 2 * gp_real_arctan2(below.re, above.re);
        height = gp_real_arcsinh(below.re * above.im - below.im * above.re);
    }
    return gp_make_c128(angle, is_sine ? height : -height);
}

GP_INLINE gp_c128 gp_complex_arccosh(gp_c128 z) {
    const gp_c128 arccos = gp_complex_arc(z, false);
    return gp_make_c128(fabs(arccos.im), copysign(arccos.re, isnan(z.im) ? 1 : z.im));
}

GP_OUTLINE gp_c128 gp_complex_arctanh(gp_c128 z) {
    const double x = fabs(z.re), y = fabs(z.im);
    double re = 0, im = isnan(y) ? y : M_PI_2;
    if (isinf(x) || isinf(y) || (x == 0 && isnan(y))) {
        re = 0;
    } else if (gp_is_far_out(z)) {
        const double half_size = gp_modulus(gp_times_real(z, 0.5));
        re = x / 4 / half_size / half_size, im = isnan(x) ? x : im;
    } else {
        re = x == 1 && y < 0x1p-100 ? (M_LN2 - gp_real_log(y)) / 2
                                    : gp_real_log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
        im = gp_real_arctan2(2 * y, (1 - x) * (1 + x) - y * y) / 2;
        im = x == 1 && y == 0 ? 0 : im;
    }
    return gp_make_c128(copysign(re, isnan(x) ? 1 : z.re), copysign(im, z.im));
}

#endif
