// The `softmax` entry, which turns each element into its share of its line.
//
// Its spec is that of a reduction to normalisers (exp_sum.h). The second input has each line's
// normaliser. If there is none, the chunk's lines are whole, and short or middling, and the entry
// finds their normalisers itself, in the same order of operations.
#ifndef GP_CORE_SOFTMAX_H
#define GP_CORE_SOFTMAX_H

#include "core/work.h"

// X(fold, the float that it works in, the element for such a float `share`)
#define GP_SOFTMAX_FOLDS(X)                                                                        \
    X(exp16, f32, p->dtype == GP_BF16 ? gp_bf16_from_f32(share) : gp_f16_from_f32(share))          \
    X(exp_f32, f32, gp_f32_from_f32(share))                                                        \
    X(exp_f64, f64, gp_f64_from_f64(share))

#define GP_DEFINE_SOFTMAX(name, wide, element)                                                     \
    GP_INLINE gp_element_##name gp_softmax_##name(gp_element_##name x, gp_normaliser_##wide n,     \
                                                  bool takes_log, const gp_fold_params *p) {       \
        const gp_wide_##wide share =                                                               \
            gp_normalise_##wide(gp_lift_##name(x, x, 0, p).top, n, takes_log);                     \
        return element;                                                                            \
    }
GP_SOFTMAX_FOLDS(GP_DEFINE_SOFTMAX)

// Lines are *short* if they fit in a GPU's tile, with enough columns beside each other to fill two
// sectors of memory.
enum { GP_SOFTMAX_TILE_BYTES = 32768, GP_SOFTMAX_ROW_BYTES = 64, GP_SOFTMAX_THREADS = 256 };

GP_INLINE bool gp_lines_are_short(int64_t length, int64_t inner, int size) {
    const int64_t row = gp_min(inner, GP_SOFTMAX_ROW_BYTES / size) * size;
    return length <= GP_SOFTMAX_TILE_BYTES >> gp_ceil_log2(row);
}

// They are *middling* if a block has a thread for each of their tiles in each of its columns. Every
// block can then join the tiles' totals for itself.
GP_INLINE bool gp_lines_are_middling(int64_t length, int64_t inner, int size) {
    return inner * size <= GP_SOFTMAX_ROW_BYTES &&
           length * size <= GP_SOFTMAX_TILE_BYTES * GP_SOFTMAX_THREADS >> 2 * gp_ceil_log2(inner);
}

#endif
