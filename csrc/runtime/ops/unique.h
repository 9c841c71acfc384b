// The sorted distinct elements of an array: a stable sort, and then the first of each run.
#ifndef GP_RUNTIME_OPS_UNIQUE_H
#define GP_RUNTIME_OPS_UNIQUE_H

#include "runtime/ops/run.h"

// The results are the values, and then those of these three that are wanted.
typedef struct gp_unique_arguments {
    gp_tensor array;
    bool wants_index, wants_inverse, wants_counts;
    bool nans_differ; // each NaN or NaT is a value of its own
} gp_unique_arguments;

// It waits once, for the number of distinct elements.
gp_status gp_unique(gp_run *run, const void *arguments);

#endif
