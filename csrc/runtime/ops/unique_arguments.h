// What `unique` is asked for, whether it sorts (unique.h) or hashes (unique_hashed.h).
#ifndef GP_RUNTIME_OPS_UNIQUE_ARGUMENTS_H
#define GP_RUNTIME_OPS_UNIQUE_ARGUMENTS_H

#include "runtime/tensor.h"

// The results are the values, and then those of these three that are wanted.
typedef struct gp_unique_arguments {
    gp_tensor array;
    bool wants_index, wants_inverse, wants_counts;
    bool nans_differ; // each NaN or NaT is a value of its own
} gp_unique_arguments;

// Whether a sort must give the positions too.
static inline bool gp_unique_needs_order(const gp_unique_arguments *a) {
    return a->wants_index || a->wants_inverse;
}

static inline bool gp_unique_parts_nans(const gp_unique_arguments *a) {
    return a->nans_differ && (gp_dtype_is_inexact(a->array.dtype) || a->array.dtype == GP_TIME);
}

#endif
