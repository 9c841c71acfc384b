// Joining arrays along an axis. Parts on the host never travel to a GPU unless the result is there.
#ifndef GP_RUNTIME_OPS_CONCAT_H
#define GP_RUNTIME_OPS_CONCAT_H

#include "runtime/ops/run.h"

// The parts have the shape of `out`, except along the axis, and are converted to its dtype. `out`
// is dense in C order, and overlaps none of them.
typedef struct gp_concat_arguments {
    const gp_tensor *parts;
    int64_t count;
    int axis;
    gp_tensor out;
} gp_concat_arguments;

gp_status gp_concat(gp_run *run, const void *arguments);

#endif
