// *Feeding* host arrays to an algorithm that waits for the GPU in each batch of rows. The next
// batch is on its way before the work on this one starts, so PCIe is busy during those waits.
#ifndef GP_RUNTIME_OPS_FEED_H
#define GP_RUNTIME_OPS_FEED_H

#include "runtime/ops/run.h"

typedef struct gp_feeding {
    const gp_tensor *arrays; // of one length
    int64_t count;
    int64_t most;        // rows in a batch. Two batches are on the GPU at once.
    const bool *is_over; // as in gp_for_each_batch
    void *context;
    // `parts` has the batch's rows of each array, in any memory and layout. It frees none of them.
    gp_status (*work)(gp_run *run, void *context, int64_t first, const gp_tensor *parts);
} gp_feeding;

// It reports its progress as one pass.
gp_status gp_feed_batches(gp_run *run, const gp_feeding *feeding);

#endif
