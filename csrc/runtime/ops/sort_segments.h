// segmented_sort and segmented_argsort. Host arrays stream, in batches of whole segments.
#ifndef GP_RUNTIME_OPS_SORT_SEGMENTS_H
#define GP_RUNTIME_OPS_SORT_SEGMENTS_H

#include "runtime/ops/run.h"

typedef struct gp_segment_sort_arguments {
    gp_tensor line, offsets; // both 1-d; the offsets are integers, and there is at least one
    bool descending;
    int list; // the result: GP_VALUES, or GP_POSITIONS in the whole line
} gp_segment_sort_arguments;

// It waits until the offsets have been checked.
gp_status gp_sort_segments(gp_run *run, const void *arguments);

#endif
