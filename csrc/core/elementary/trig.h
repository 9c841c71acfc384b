// The trigonometric functions and their inverses. An angle is first reduced by the nearest multiple
// of pi / 2, and the sine and cosine of the rest are polynomials.
#ifndef GP_CORE_ELEMENTARY_TRIG_H
#define GP_CORE_ELEMENTARY_TRIG_H

#include "core/elementary/exp.h"
#include "core/elementary/huge_angle.h"

#define GP_TEMPLATE "core/elementary/trig.h"
#include "core/elementary/both_widths.h"

#elif defined(FRACTION_BITS)

// An angle of `quarters` right angles, modulo 4, and at most half of one more or less.
typedef struct N(angle) {
    N(twofold) rest;
    W quarters;
} N(angle);

GP_INLINE bool N(is_huge_angle)(T x) { return F(fabs)(x) > BY_WIDTH(0x1p17, 0x1p40); }

// Cody and Waite's reduction, with pi / 2 in three parts. The first product cancels exactly.
// A caller that knows x not to be huge spares a branch by passing false.
GP_INLINE N(angle) N(reduce_angle)(T x, bool may_be_huge) {
    const N(whole) k = N(nearest_whole)(x, (T)M_2_PI);
    const N(twofold) second = N(exact_product)(-k.value, N(half_pi)().low);
    N(angle) angle = {N(ordered_sum)(N(fma)(-k.value, N(half_pi)().high, x), second.high), k.bits};
    angle.rest.low += N(fma)(k.value, BY_WIDTH(1.7151245e-15, 1.4973849048591698e-33), second.low);
    if (may_be_huge && N(is_huge_angle)(x) && F(fabs)(x) < (T)INFINITY) {
        const gp_huge_angle huge = gp_reduce_huge_angle(x);
        angle.rest.high = (T)huge.rest.high;
        angle.rest.low = (T)((huge.rest.high - angle.rest.high) + huge.rest.low);
        angle.quarters = huge.quarters;
    }
    return angle;
}

// The sine of an angle's rest, as a leading term and a correction.
GP_INLINE N(twofold) N(sin_near_0)(N(twofold) x) {
    const T square = x.high * x.high;
    const T slope = N(fma)(N(sin_polynomial)(square), x.high, (T)-0.5 * x.low);
    return N(twofold_of)(x.high, N(fma)(slope, square, x.low));
}

GP_INLINE N(twofold) N(cos_near_0)(N(twofold) x) {
    const T square = x.high * x.high, half = (T)0.5 * x.high;
    const T leading = N(fma)(-half, x.high, 1), lost = N(fma)(-half, x.high, 1 - leading);
    return N(twofold_of)(
        leading, N(fma)(square * square, N(cos_polynomial)(square), N(fma)(-x.high, x.low, lost)));
}

// The sine of the angle, or with one more right angle its cosine.
GP_INLINE T N(sin_after)(N(angle) angle, W more_quarters) {
    const N(twofold) sine = N(sin_near_0)(angle.rest), cosine = N(cos_near_0)(angle.rest);
    const W quarters = angle.quarters + more_quarters;
    const T size = quarters & 1 ? cosine.high + cosine.low : sine.high + sine.low;
    return OF_BITS(BITS(size) ^ quarters >> 1 << (8 * sizeof(W) - 1));
}

GP_INLINE T N(sin)(T x, bool may_be_huge) {
    const T sine = N(sin_after)(N(reduce_angle)(x, may_be_huge), 0);
    return x == 0 ? x : sine;
}

GP_INLINE T N(cos)(T x, bool may_be_huge) {
    return N(sin_after)(N(reduce_angle)(x, may_be_huge), 1);
}

GP_INLINE T N(tan)(T x, bool may_be_huge) {
    const N(angle) angle = N(reduce_angle)(x, may_be_huge);
    const N(twofold) sine = N(sin_near_0)(angle.rest), cosine = N(cos_near_0)(angle.rest);
    const bool is_odd = angle.quarters & 1;
    const N(twofold) ratio = N(twofold_divide)(
        N(twofold_of)(is_odd ? -cosine.high : sine.high, is_odd ? -cosine.low : sine.low),
        N(ordered_sum)(is_odd ? sine.high : cosine.high, is_odd ? sine.low : cosine.low));
    return x == 0 ? x : ratio.high + ratio.low;
}

// The point is reflected into the first octant, where the angle is a polynomial of the slope.
GP_INLINE T N(arctan2)(T y, T x) {
    const T across = F(fabs)(x), up = F(fabs)(y);
    const bool is_steep = up > across;
    T slope = (is_steep ? across : up) / (is_steep ? up : across);
    slope = up == across ? (up == 0 ? (T)0 : (T)1) : slope;
    const T square = slope * slope;
    const T octant = N(fma)(slope * square, N(arctan_polynomial)(square), slope);
    const T side = F(copysign)((T)1, x);
    const T quarters = is_steep ? 1 : 1 - side;
    const T angle = N(times_twofold)(quarters, N(half_pi)(), (is_steep ? -side : side) * octant);
    return F(copysign)(angle, y);
}

GP_INLINE T N(arcsin)(T x) { return N(arctan2)(x, F(sqrt)(N(fma)(-x, x, 1))); }

GP_INLINE T N(arccos)(T x) { return N(arctan2)(F(sqrt)(N(fma)(-x, x, 1)), x); }

#endif
