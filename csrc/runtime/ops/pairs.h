// Reductions that give two values for each line, and softmax, which is built on one.
#ifndef GP_RUNTIME_OPS_PAIRS_H
#define GP_RUNTIME_OPS_PAIRS_H

#include "runtime/ops/run.h"

// The recipe writes a *pair*: two values side by side, as one element of twice their size.
typedef struct gp_pair_work {
    const gp_recipe *recipe;
    const gp_plan *plan; // its lines are not empty
    int input_count;
    gp_tensor in[2];    // of the plan's shape
    gp_tensor out;      // for softmax, of that shape too
    gp_range untouched; // the fresh pages of `out`
} gp_pair_work;

// The algorithms of a gp_pair_work. The first makes two results, in the recipe's result dtype.
gp_status gp_reduce_to_pairs(gp_run *run, const void *arguments);
gp_status gp_softmax(gp_run *run, const void *arguments);

#endif
