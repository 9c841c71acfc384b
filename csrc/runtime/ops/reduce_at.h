// Sums, minima and maxima at indices, in place.
//
// All the values go into a table first, so a call that fails has not changed its target. For sums
// that is a table of counts (count.h), and else an aggregator's (aggregator.h). Some sums need no
// table (add_in_place.h).
#ifndef GP_RUNTIME_OPS_REDUCE_AT_H
#define GP_RUNTIME_OPS_REDUCE_AT_H

#include "runtime/ops/run.h"
#include "runtime/recipe.h"

typedef struct gp_reduce_at_arguments {
    gp_operation operation; // GP_ADD, GP_MIN or GP_MAX
    gp_tensor target, values;
    // One array for each of the first few axes, which the algorithm changes. Bools are a mask.
    gp_tensor *indices;
    int count;
    bool ignores_bad; // only for GP_ADD: nothing waits, and a bad index adds nothing
    bool is_apart;    // the target overlaps no input
} gp_reduce_at_arguments;

gp_status gp_reduce_at(gp_run *run, const void *arguments);

#endif
