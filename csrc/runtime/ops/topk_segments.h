// segmented_topk: the positions that sort each segment, of which the first k are kept.
#ifndef GP_RUNTIME_OPS_TOPK_SEGMENTS_H
#define GP_RUNTIME_OPS_TOPK_SEGMENTS_H

#include "runtime/ops/run.h"

// The results are the values, their indices, and their offsets.
typedef struct gp_segment_topk_arguments {
    gp_tensor line, offsets; // both 1-d, and the offsets not empty
    int64_t k;
    bool largest;
} gp_segment_topk_arguments;

// It waits for the number of results. A host array goes in batches of whole segments.
gp_status gp_topk_segments(gp_run *run, const void *arguments);

#endif
