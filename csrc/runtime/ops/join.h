// join: the pairs of a left and a right row whose keys are equal. The right rows of a left row are
// its *partners*.
//
// A coder (coder.h) gives each right key a code, and the right rows are listed by code. The left
// side then goes by in batches, twice: to count the pairs, and to write them. Its codes are kept
// in between if there is room, and its keys are then read only once.
#ifndef GP_RUNTIME_OPS_JOIN_H
#define GP_RUNTIME_OPS_JOIN_H

#include "core/units.h"
#include "runtime/ops/run.h"

// The one result has a row of left row numbers, and a row of right ones. Being one block, it is
// granted or refused as a whole.
typedef struct gp_join_arguments {
    const gp_tensor *left, *right; // 1-d columns, of one length on each side
    const gp_unit_change *units;   // from each right column's to the left one's
    int64_t column_count;
    bool keeps_unmatched; // a left row with no partner is paired with -1
    // This starts as 0, and gets the number of pairs if the result cannot be made.
    gp_i128 *refused;
} gp_join_arguments;

gp_status gp_join(gp_run *run, const void *arguments);

#endif
