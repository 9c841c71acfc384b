// Scatter-adding with no table as large as the target, where the operands allow it.
//
// Integers are added to the target itself. Rows of floats are summed key by key (core/add_rows.h).
// Either is one step that cannot fail half-way, and gives the bits that a table would (count.h).
#ifndef GP_RUNTIME_OPS_ADD_IN_PLACE_H
#define GP_RUNTIME_OPS_ADD_IN_PLACE_H

#include "runtime/ops/ravel.h"

typedef enum gp_adding {
    GP_UPDATES_AT_INDICES, // the target is the user's, and a negative index counts from its end
    GP_UPDATES_IF_GOOD,    // the same if a GPU can check the indices meanwhile, and finds all good
    GP_COUNTS_KEYS,        // the target is new, and a negative key has no bin
} gp_adding;

// The coordinates index the first axes of the target, and a bad one adds nothing. The values have
// the dimensions of target[indices]. No input overlaps the target, and none is empty. If this
// leaves `is_done` false, it has changed nothing.
gp_status gp_add_in_place(gp_run *run, const gp_coordinates *c, const gp_tensor *values,
                          const gp_tensor *target, gp_adding adding, bool *is_done);

#endif
