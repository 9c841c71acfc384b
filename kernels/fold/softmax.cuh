// The kinds of softmax of core/softmax.h, as types.
#pragma once

#include "core/softmax.h"
#include "reduce_tiles.cuh"

namespace gp {

#define GP_SOFTMAX_TYPE(name, wide, ...)                                                           \
    struct Softmax_##name {                                                                        \
        using Fold = Fold_##name;                                                                  \
        using Element = Fold::Element;                                                             \
        using Normaliser = gp_normaliser_##wide;                                                   \
        using Shape = ReduceShape<Fold>;                                                           \
        static __device__ __forceinline__ Normaliser normaliser(Fold::Acc total, bool takes_log) { \
            return gp_make_normaliser_##wide(total, takes_log);                                    \
        }                                                                                          \
        static __device__ __forceinline__ Element apply(Element x, Normaliser n, bool takes_log,   \
                                                        const gp_fold_params &p) {                 \
            return gp_softmax_##name(x, n, takes_log, &p);                                         \
        }                                                                                          \
    };
GP_SOFTMAX_FOLDS(GP_SOFTMAX_TYPE)

// A line may be padded with -inf. That adds an exact 0 to any sum that has a larger term, and a
// line with none is NaN anyway, so no bit changes.
template <class Element> __device__ __forceinline__ Element padding_of(const gp_fold_params &p) {
    if constexpr (sizeof(Element) == 2)
        return p.dtype == GP_BF16 ? gp_bf16_from_f32(-INFINITY) : gp_f16_from_f32(-INFINITY);
    else
        return -INFINITY;
}

} // namespace gp
