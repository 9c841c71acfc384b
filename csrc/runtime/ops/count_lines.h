// Counting each line of an array alone, in bins that all lines share.
#ifndef GP_RUNTIME_OPS_COUNT_LINES_H
#define GP_RUNTIME_OPS_COUNT_LINES_H

#include "runtime/ops/edges.h"

typedef struct gp_line_tally {
    const gp_tensor *keys, *weights; // of one shape. The weights may be NULL.
    int axis;
    gp_bins bins;
    int64_t size;            // of each line's totals, of which those past the last bin are 0
    gp_dtype dtype;          // of the totals, which is int64 without weights
    const gp_edges *density; // NULL, or the edges by which each line's totals are normalised
} gp_line_tally;

// Makes the result, which has the bins in the place of the axis, and the keys' order in memory.
// Each line has the bits that it would have alone.
gp_status gp_count_lines(gp_run *run, int slot, const gp_line_tally *tally);

#endif
