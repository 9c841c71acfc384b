// The best k elements of each line, best first. The results are the values and their positions.
#ifndef GP_RUNTIME_OPS_TOPK_H
#define GP_RUNTIME_OPS_TOPK_H

#include "runtime/ops/run.h"

typedef struct gp_topk_arguments {
    gp_tensor array;
    bool flattens, largest;
    int axis;
    int64_t k; // from 0 to the length of a line
} gp_topk_arguments;

gp_status gp_topk(gp_run *run, const void *arguments);

// The most elements that it orders at once, which is often far fewer than the array has.
int64_t gp_topk_most_ordered(const gp_topk_arguments *a);

// Whether groups leave so little to order that the CPU takes about as long as for a maximum.
bool gp_topk_is_mostly_a_reduction(const gp_topk_arguments *a);

#endif
