// The algorithms of array[indices] and array[indices] = values, where masks may be among the
// indices.
#ifndef GP_RUNTIME_OPS_SUBSCRIPT_H
#define GP_RUNTIME_OPS_SUBSCRIPT_H

#include "runtime/ops/run.h"
#include "runtime/ops/selection.h"

typedef struct gp_subscript_arguments {
    // Its shape is not yet known. An index of bools is a mask, which has the shape of its axes or
    // is empty. The algorithms replace it with its positions, which waits for a GPU.
    gp_selection *selection;
    gp_tensor values;
} gp_subscript_arguments;

gp_status gp_get_items(gp_run *run, const void *arguments);
gp_status gp_set_items(gp_run *run, const void *arguments);

#endif
