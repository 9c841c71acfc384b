// Merging two sorted lines. Host arrays stream, in batches that are a stretch of each.
#ifndef GP_RUNTIME_OPS_MERGE_H
#define GP_RUNTIME_OPS_MERGE_H

#include "runtime/ops/run.h"

// The results are the values, and if wanted their positions in the concatenation.
typedef struct gp_merge_arguments {
    gp_tensor lines[2];
    gp_dtype dtype; // to which both are converted; times have one unit
    void *unit;     // as in gp_tensor
    bool wants_positions;
} gp_merge_arguments;

gp_status gp_merge(gp_run *run, const void *arguments);

#endif
