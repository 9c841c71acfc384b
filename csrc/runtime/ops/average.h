// Weighted means of float arrays that are on a GPU. gpuprim/_ops/_statistics.py composes any other
// from the same passes.
#ifndef GP_RUNTIME_OPS_AVERAGE_H
#define GP_RUNTIME_OPS_AVERAGE_H

#include "runtime/ops/run.h"

// The array and the weights have one shape, which is not empty, and the dtype of `out`. That is
// dense in some order, and lacks the axes.
typedef struct gp_average_arguments {
    gp_tensor array, weights, out;
    gp_axes axes;
    bool *has_weight; // receives whether no line's weights sum to zero
} gp_average_arguments;

// It waits only for the sums of the weights, while the GPU goes on with the rest.
gp_status gp_average(gp_run *run, const void *arguments);

#endif
