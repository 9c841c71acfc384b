// What a fold of segments reads (segment.h), and how it combines that.
#ifndef GP_RUNTIME_OPS_SEGMENT_FOLD_H
#define GP_RUNTIME_OPS_SEGMENT_FOLD_H

#include "runtime/ops/run.h"

// Rows that are made as they are read: a[indices] * weights. Either list may be missing.
typedef struct gp_gathering {
    gp_tensor array, indices, weights;
    bool has_indices, has_weights;
    bool trusts_indices; // all are in range, so nothing need wait to check them
    gp_dtype product;    // the dtype of the rows
    int64_t first;       // the number of the first index, for errors
} gp_gathering;

typedef struct gp_segment_fold {
    gp_tensor values;
    const gp_gathering *gathering; // for a reduction: NULL, or what the values only describe
    gp_recipe recipe;              // from gp_recipe_widen_for_segments
    gp_dtype via; // the values are converted to this before the dtype that the recipe reads
    gp_dtype result;
    void *unit; // of the result, as in gp_tensor
} gp_segment_fold;

#endif
