// np.repeat. It only moves elements, so a host array is repeated on the host.
#ifndef GP_RUNTIME_OPS_REPEAT_H
#define GP_RUNTIME_OPS_REPEAT_H

#include "runtime/ops/run.h"

typedef struct gp_repeat_arguments {
    gp_tensor array;
    gp_tensor repeats; // 1-d: one integer, or one for each slice along the axis
    bool flattens;     // the array is read in C order, as one axis
    int axis;
    int64_t size; // the result's length along it, or GP_NO_SIZE (ranges.h)
} gp_repeat_arguments;

// It waits for repeats that are on a GPU, unless it has a size.
gp_status gp_repeat(gp_run *run, const void *arguments);

#endif
