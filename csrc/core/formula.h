// *Fused formulas*: the commonest elementwise functions of several steps, on real floats, in one
// loop. Each step rounds to the dtype, so the bits are those of the separate steps in
// gpuprim/_ops/_elementwise.py, which take every other kind of operand.
#ifndef GP_CORE_FORMULA_H
#define GP_CORE_FORMULA_H

#include <math.h>

#include "core/work.h"

// The comments name each one's parameters.
typedef enum gp_formula_kind {
    GP_CLOSE,         // rtol, atol
    GP_CLOSE_OR_NANS, // the same, for equal_nan=True
    GP_REPLACE,       // what stands in for NaN, +inf and -inf
    GP_ROUND_RIGHT,   // the power of ten, for places to the right of the decimal point
    GP_ROUND_LEFT,    // the same, for places to its left
} gp_formula_kind;

#define GP_FORMULA_COMPARES(kind) ((kind) <= GP_CLOSE_OR_NANS)

enum { GP_FORMULA_PARAMETERS = 3 };

// Its operand `a` is the chunk's first input. One that compares gives bools, and its operand `b` is
// the second input, or else its last parameter. All of these have the dtype.
typedef struct gp_fused_formula {
    gp_formula_kind kind;
    gp_dtype dtype;
    bool has_second_input;
    gp_value parameters[GP_FORMULA_PARAMETERS];
} gp_fused_formula;

// X(dtype, name, how it is stored, the type in which it is computed, and that one's two suffixes)
#define GP_FORMULA_TYPES(X)                                                                        \
    X(GP_F16, f16, uint16_t, float, f32, f)                                                        \
    X(GP_BF16, bf16, uint16_t, float, f32, f)                                                      \
    X(GP_F32, f32, float, float, f32, f)                                                           \
    X(GP_F64, f64, double, double, f64, )

// gp_compare_<name> and gp_transform_<name> compute one element, given the parameters `p`.
#define GP_DEFINE_FORMULAS(dtype, name, stored, T, n, f)                                           \
    GP_INLINE T gp_rounded_to_##name(T x) {                                                        \
        return sizeof(stored) == sizeof(T) ? x : gp_widen_##name(gp_##name##_from_##n(x));         \
    }                                                                                              \
    GP_INLINE uint8_t gp_compare_##name(gp_formula_kind kind, stored first, stored second,         \
                                        const stored *p) {                                         \
        const T a = gp_widen_##name(first), b = gp_widen_##name(second);                           \
        const T share = gp_rounded_to_##name(gp_widen_##name(p[0]) * fabs##f(b));                  \
        const T bound = gp_rounded_to_##name(gp_widen_##name(p[1]) + share);                       \
        const T distance = fabs##f(gp_rounded_to_##name(a - b));                                   \
        return ((distance <= bound) & (fabs##f(b) < INFINITY)) | (a == b) |                        \
               ((kind == GP_CLOSE_OR_NANS) & (a != a) & (b != b));                                 \
    }                                                                                              \
    GP_INLINE stored gp_transform_##name(gp_formula_kind kind, stored first, const stored *p) {    \
        const T a = gp_widen_##name(first), scale = gp_widen_##name(p[0]);                         \
        if (kind == GP_REPLACE)                                                                    \
            return a != a ? p[0] : a == INFINITY ? p[1] : a == -INFINITY ? p[2] : first;           \
        const T whole =                                                                            \
            rint##f(gp_rounded_to_##name(kind == GP_ROUND_RIGHT ? a * scale : a / scale));         \
        return gp_##name##_from_##n(kind == GP_ROUND_RIGHT ? whole / scale : whole * scale);       \
    }
GP_FORMULA_TYPES(GP_DEFINE_FORMULAS)

#endif
