// Counting and scatter-adding (see core/count.h).
//
// The whole input goes into a table first, so a call that fails has not changed its target.
#ifndef GP_RUNTIME_OPS_COUNT_H
#define GP_RUNTIME_OPS_COUNT_H

#include "runtime/ops/ravel.h"

// What is counted, and into which bins. The functions below change it as they go.
typedef struct gp_tally {
    gp_tensor keys;
    // Only for gp_accumulate. They have the dimensions of the keys and then those of a row of the
    // target, of which any may have size 1.
    gp_tensor weights;
    // Only for gp_accumulate: NULL, or checked indices for the first few axes of the target. Their
    // flat indices are then the keys, and `keys` only describes those.
    const gp_coordinates *coordinates;
    gp_bins bins;
    gp_edge_list *edges; // NULL, or edges to write in the launch that zeroes the table
    gp_tensor *rows;     // NULL, or the int64 row of the target for each bin
    bool updates;        // the target is the user's, so Ctrl-C must not stop its update half-way
    bool may_wait;       // for a GPU
} gp_tally;

// Makes `length` int64 counts, of which those past the last bin are 0. `slot` is not GP_SCRATCH if
// the results belong on the host.
gp_status gp_count(gp_run *run, gp_tally *tally, int64_t length, int slot, gp_tensor *counts);

// Adds each weight to the row of the target that is its key's bin.
gp_status gp_accumulate(gp_run *run, gp_tally *tally, const gp_tensor *target);

// The same for a new 1-d array of zeros.
gp_status gp_total_weights(gp_run *run, gp_tally *tally, gp_dtype dtype, int64_t length, int slot,
                           gp_tensor *totals);

// Fails if values would have more dimensions than a tensor can.
gp_status gp_check_rank(int ndim);

// For dense int64 keys in [0, length). Makes `length` int64 in scratch near them, in which each key
// has the position of any one of its occurrences. The others are not set.
gp_status gp_claim_bins(gp_run *run, gp_tensor *keys, int64_t length, gp_tensor *claims);

// ---- The algorithm of bincount ----

#define GP_TOO_MANY_BINS ((int64_t)1 << 57)

typedef struct gp_bincount_arguments {
    gp_tensor keys, weights;
    bool has_weights, has_length;
    int axis;       // along which each line is counted alone
    int64_t length; // or without `has_length`, the least one
} gp_bincount_arguments;

gp_status gp_bincount(gp_run *run, const void *arguments);

#endif
