// segmented_sort and segmented_argsort. Host arrays stream, in batches of whole segments.
#ifndef GP_RUNTIME_OPS_SORT_SEGMENTS_H
#define GP_RUNTIME_OPS_SORT_SEGMENTS_H

#include "core/sort_segments.h"
#include "runtime/ops/run.h"

typedef struct gp_segment_sort_arguments {
    gp_tensor line, offsets; // both 1-d; the offsets are integers, and there is at least one
    bool descending;
    int list; // the result: GP_VALUES, or GP_POSITIONS in the whole line
} gp_segment_sort_arguments;

// It waits until the offsets have been checked, and sorts the elements that they cover (offsets.h).
gp_status gp_sort_segments(gp_run *run, const void *arguments);

// Fills `out` with the positions that sort each segment, from `first` on, which is the first
// offset. The tensors are as below, and the line has only the elements that the offsets cover.
gp_status gp_order_segments(gp_run *run, const gp_tensor *line, const gp_tensor *offsets,
                            int64_t first, gp_ordering ordering, const gp_tensor *out);

// A list in scratch on the host, in any order.
typedef struct gp_long_segments {
    const gp_segment *segments;
    int64_t count;
} gp_long_segments;

// Sorts the values of all but the long segments into `out`, and lists those. The tensors are dense
// in the engine's memory, and the offsets are int32 or int64. It waits as the above does.
gp_status gp_sort_short_segments(gp_run *run, const gp_tensor *line, const gp_tensor *offsets,
                                 const gp_tensor *out, gp_long_segments *left);

#endif
