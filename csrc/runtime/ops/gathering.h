// Reducing the segments of a[indices] * weights, with no array of that size (gp_gathering).
//
// The job streams the indices, the weights and the ends. Where it can, the engine looks the rows up
// as it folds them (gp_lookup). Otherwise each chunk takes the separate steps, in scratch.
#ifndef GP_RUNTIME_OPS_GATHERING_H
#define GP_RUNTIME_OPS_GATHERING_H

#include "runtime/ops/segment_fold.h"

// For a fold whose values have been sliced from `base` on. Gives it a gathering of its own, with
// the array where the engine can look it up, and sets any lookup in its spec.
gp_status gp_prepare_gathering(gp_run *run, int64_t base, gp_segment_fold *fold);

// Fills in all of the job but its primitive, its spec and its sink. Its chunks are one column wide.
void gp_start_gathering_job(const gp_run *run, const gp_segment_fold *fold, const gp_tensor *ends,
                            gp_job *job);

gp_status gp_reduce_gathered(const gp_queue *queue, const gp_segment_fold *fold,
                             const gp_chunk *chunk);

#endif
