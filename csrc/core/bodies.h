// The code of the elementwise functions (core/functions.h) and of the maps (core/map.h). It is
// long, so only each engine's loops include it.
#ifndef GP_CORE_BODIES_H
#define GP_CORE_BODIES_H

#include "core/elementary/complex.h"
#include "core/map.h"

// gp_step_<n>(step, a, b, shortcut) sets the member of its result that gp_step_gives names. The
// step must have a body, which each engine checks before it starts. Rounding a float to its dtype
// also gives every NaN the same bits.
#define GP_BODY_UNDEFINED __builtin_unreachable()
#define GP_BODY_SAME(...) value = (__VA_ARGS__)
#define GP_BODY_WIDE(...) value = narrow(__VA_ARGS__)
#define GP_BODY_BITS(...)                                                                          \
    p = (W)(__VA_ARGS__), memcpy(&result.same, &p, sizeof p);                                      \
    return result
#define GP_BODY_BOOL(...) result.byte = (bool)(__VA_ARGS__)
#define GP_BODY_BYTE(...) result.byte = (uint8_t)(__VA_ARGS__)
#define GP_BODY_REAL(...) result.real = (__VA_ARGS__)

// clang-format off
#define GP_BOOL_CASE(name, step, inputs, rule, cost, b, i, r, c, t) case step: GP_BODY_##b; break;
#define GP_INTEGER_CASE(name, step, inputs, rule, cost, b, i, r, c, t) case step: GP_BODY_##i; break;
#define GP_REAL_CASE(name, step, inputs, rule, cost, b, i, r, c, t) case step: GP_BODY_##r; break;
#define GP_COMPLEX_CASE(name, step, inputs, rule, cost, b, i, r, c, t) case step: GP_BODY_##c; break;
#define GP_TIME_CASE(name, step, inputs, rule, cost, b, i, r, c, t) case step: GP_BODY_##t; break;
// clang-format on

// Elements are `stored` in one type, and go through `widen` to be computed in another, whose
// suffixes are `n` and `f`. The last argument declares what the bodies need besides `a` and `b`.
#define GP_DEFINE_STEPS(name, stored, widen, round, type, n, f, CASE, ...)                         \
    typedef struct gp_result_##name {                                                              \
        uint8_t byte;                                                                              \
        double real;                                                                               \
        stored same;                                                                               \
    } gp_result_##name;                                                                            \
    GP_INLINE gp_result_##name gp_step_##name(int step, stored first, stored second,               \
                                              bool shortcut) {                                     \
        typedef type T;                                                                            \
        const T a = widen(first), b = widen(second);                                               \
        __VA_ARGS__;                                                                               \
        gp_result_##name result = {false, 0, first};                                               \
        T value = a;                                                                               \
        switch (step) {                                                                            \
            GP_FUNCTIONS(CASE, n, f)                                                               \
        default: __builtin_unreachable();                                                          \
        }                                                                                          \
        result.same = round(value);                                                                \
        return result;                                                                             \
    }
#define GP_INTEGER_STEPS(n, type, word, is_signed)                                                 \
    GP_DEFINE_STEPS(n, type, , , type, n, , GP_INTEGER_CASE, typedef word W)
#define GP_REAL_STEPS(name, stored, word, nan_bits, type, n, f)                                    \
    GP_DEFINE_STEPS(name, stored, gp_widen_##name, gp_##name##_from_##n, type, n, f, GP_REAL_CASE, \
                    typedef word W;                                                                \
                    W p; W q; memcpy(&p, &first, sizeof p); memcpy(&q, &second, sizeof q);         \
                    const W sign = (W)1 << (8 * sizeof(W) - 1); const W nan = (nan_bits))
#define GP_COMPLEX_STEPS(n, f)                                                                     \
    GP_DEFINE_STEPS(n, gp_##n, , gp_##n##_from_##n, gp_##n, n, f, GP_COMPLEX_CASE,                 \
                    const gp_c128 x = gp_make_c128(a.re, a.im);                                    \
                    const gp_c128 y = gp_make_c128(b.re, b.im);                                    \
                    T(*const narrow)(gp_c128) = gp_##n##_from_c128)

// NOLINTBEGIN(bugprone-branch-clone): different functions may have the same body
GP_DEFINE_STEPS(b8, uint8_t, , , bool, b8, , GP_BOOL_CASE, )
GP_INTEGER_TYPES(GP_INTEGER_STEPS)
GP_REAL_STEPS(f16, uint16_t, uint16_t, GP_NAN_F16, float, f32, f)
GP_REAL_STEPS(bf16, uint16_t, uint16_t, GP_NAN_BF16, float, f32, f)
GP_REAL_STEPS(f32, float, uint32_t, GP_NAN_F32, float, f32, f)
GP_REAL_STEPS(f64, double, uint64_t, GP_NAN_F64, double, f64, )
GP_COMPLEX_STEPS(c64, f)
GP_COMPLEX_STEPS(c128, )
GP_DEFINE_STEPS(time, int64_t, , , int64_t, time, , GP_TIME_CASE, )
// NOLINTEND(bugprone-branch-clone)

// A *shortcut* gives a real function's usual bits for its usual operands, with less work or no
// branch.
#define GP_HAS_SHORTCUT(step)                                                                      \
    ((step) == GP_DO_POWER || (step) == GP_DO_SIN || (step) == GP_DO_COS || (step) == GP_DO_TAN)
#define GP_DEFINE_SHORTCUTS(n, type)                                                               \
    GP_INLINE bool gp_allows_shortcut_##n(int step, type a, type b) {                              \
        return step == GP_DO_POWER ? gp_is_small_exponent_##n(b) : !gp_is_huge_angle_##n(a);       \
    }
GP_DEFINE_SHORTCUTS(f32, float)
GP_DEFINE_SHORTCUTS(f64, double)

// gp_map_<name> computes one element. `third` points to the third operand, if the map has one.
#define GP_DEFINE_MAP(name, kind, numbers, operand, result, value)                                 \
    GP_INLINE result gp_map_##name(int step, operand a, operand b, const void *third,              \
                                   bool shortcut) {                                                \
        const bool chosen = (kind) == GP_CHOOSES && *(const uint8_t *)third;                       \
        const operand c = (kind) == GP_CLIPS ? *(const operand *)third : a;                        \
        (void)step, (void)b, (void)c, (void)chosen, (void)shortcut;                                \
        return value;                                                                              \
    }
GP_MAPS(GP_DEFINE_MAP)

#endif
