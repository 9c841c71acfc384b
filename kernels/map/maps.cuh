// The maps of core/map.h as types, and applying one to the items that a thread holds.
#pragma once

#include "../common/basics.cuh"
#include "core/bodies.h"

namespace gp {

// The bits of gp_complex_divide, for a divisor on the real axis that is not 0 or NaN. That would
// divide a zero, for which a GPU's division takes its slow path.
template <class Z> __device__ __forceinline__ Z over_real(Z a, Z b) {
    const double ratio = b.im * copysign(1.0, b.re);
    const gp_c128 z = gp_make_c128((a.re + a.im * ratio) / b.re, (a.im - a.re * ratio) / b.re);
    if constexpr (std::is_same_v<Z, gp_c64>)
        return gp_c64_from_c128(z);
    else
        return gp_c128_from_c128(z);
}

// Gives whole(), or the same bits sooner.
template <class Map, class Operand, class Whole>
__device__ __forceinline__ auto with_shortcut(int step, Operand a, Operand b, Whole whole) {
    if constexpr (Map::kKind == GP_COMPUTES && Map::kNumbers == GP_COMPLEXES)
        if (step == GP_DO_DIVIDE && b.im == 0 && fabs(b.re) > 0) return over_real(a, b);
    return whole();
}

#define GP_MAP_TYPE(name, kind, numbers, operand, result, ...)                                     \
    struct Map_##name {                                                                            \
        using Operand = operand;                                                                   \
        using Result = result;                                                                     \
        static constexpr gp_map_kind kKind = kind;                                                 \
        static constexpr gp_numbers kNumbers = numbers;                                            \
        using Third = std::conditional_t<kind == GP_CLIPS, operand, uint8_t>;                      \
        static __device__ __forceinline__ Result apply(int step, Operand a, Operand b, Third c) {  \
            return with_shortcut<Map_##name>(                                                      \
                step, a, b, [&]() __attribute__((always_inline)) {                                 \
                    return gp_map_##name(step, a, b, &c, false);                                   \
                });                                                                                \
        }                                                                                          \
    };
GP_MAPS(GP_MAP_TYPE)

template <class Map> constexpr int kPackOf = least(16 / sizeof(typename Map::Operand), 8);

// The items that one call of apply_slowly takes. For floats, whose functions are only a few dozen
// instructions, several share the cost of the call and the jump, and hide each other's latency.
template <class Map> struct Batch {
    static constexpr int kItems = Map::kNumbers != GP_REALS ? 1 : 4;
    typename Map::Operand items[kItems];
};

// One copy of the functions that are not cheap, which all of a thread's items call.
template <class Map>
static __device__ __attribute__((noinline)) Batch<Map> apply_slowly(int step, Batch<Map> a,
                                                                    Batch<Map> b) {
#define GP_SLOW_CASE(name, step, inputs, rule, cost, ...)                                          \
    case step:                                                                                     \
        if constexpr (GP_GIVES(Map::kNumbers, __VA_ARGS__) == GP_COMPUTES && (cost) != GP_CHEAP)   \
            _Pragma("unroll") for (int k = 0; k < Batch<Map>::kItems; k++) a.items[k] =            \
                Map::apply(step, a.items[k], b.items[k], 0);                                       \
        else                                                                                       \
            __builtin_unreachable();                                                               \
        break;
    switch (step) {
        GP_FUNCTIONS(GP_SLOW_CASE, , ) // NOLINT(bugprone-branch-clone)
    default: __builtin_unreachable();
    }
    return a;
}

// Applies a costly function to a thread's items, a batch at a time.
template <class Map, int N>
__device__ __forceinline__ void apply_costly(int step, const typename Map::Operand (&a)[N],
                                             const typename Map::Operand (&b)[N],
                                             typename Map::Result (&results)[N]) {
#pragma unroll
    for (int k = 0; k < N; k += Batch<Map>::kItems) {
        Batch<Map> first, second;
#pragma unroll
        for (int j = 0; j < Batch<Map>::kItems; j++)
            first.items[j] = a[k + j], second.items[j] = b[k + j];
        first = apply_slowly<Map>(step, first, second);
#pragma unroll
        for (int j = 0; j < Batch<Map>::kItems; j++) results[k + j] = first.items[j];
    }
}

// Calls apply(chosen), for any other step. Each function gets a call of its own, in which the step
// is a constant, so that only its body is compiled there.
template <class Map, class Apply>
__device__ __forceinline__ void with_step(int chosen, Apply apply) {
#define GP_CASE(name, step, inputs, rule, cost, ...)                                               \
    case step:                                                                                     \
        if constexpr (GP_GIVES(Map::kNumbers, __VA_ARGS__) == Map::kKind &&                        \
                      ((cost) == GP_CHEAP || Map::kKind != GP_COMPUTES))                           \
            apply(step);                                                                           \
        else                                                                                       \
            __builtin_unreachable();                                                               \
        break;
    if constexpr (GP_RUNS_FUNCTIONS(Map::kKind)) {
        switch (chosen) {
            GP_FUNCTIONS(GP_CASE, , ) // NOLINT(bugprone-branch-clone)
        default: __builtin_unreachable();
        }
    } else {
        apply(chosen);
    }
}

} // namespace gp
