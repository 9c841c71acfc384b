// group_reduce in steps, for rows that are spread over machines (gpuprim/dask/_group.py).
//
// A group's *state* is a row of uint64: its cells (core/aggregate.h) in each accumulator, one array
// after another. Merging states gives the bits that one pass over all their rows would. They are
// no stored format, and hold only for the same operations, dtype and release.
#ifndef GP_RUNTIME_OPS_GROUP_STATES_H
#define GP_RUNTIME_OPS_GROUP_STATES_H

#include "runtime/ops/group.h"

// The results are the groups' keys, as in gp_group_arguments, and then their states, or if the step
// `finishes` what the request asks for.
typedef struct gp_group_step {
    gp_group_arguments group; // with no quantiles, and a length only if it merges and finishes
    int64_t first_row;        // the number that the first of the rows has
    // If this is not NULL, the step merges a state for each key, on the CPU engine. The request's
    // values then give only their dtype and shape.
    const gp_tensor *states;
    bool finishes;
} gp_group_step;

gp_status gp_group_in_steps(gp_run *run, const void *arguments);

#endif
