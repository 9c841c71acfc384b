// Runs a primitive over whole arrays, chunk by chunk, on either engine.
//
// An input passes through those of these stages that it needs, and the output through the same in
// reverse:
//
//   read a file -> gather strides and swap bytes -> upload -> convert -> the primitive
//
// For a lazy expression, its leaves are the inputs, and a program converts them (fusion.h).
//
// With a GPU this is a software pipeline: the thread pool fills and empties pinned staging buffers
// while other chunks are being copied or computed.
#ifndef GP_RUNTIME_PIPELINE_H
#define GP_RUNTIME_PIPELINE_H

#include "runtime/job.h"
#include "runtime/readback.h"

// The task of a gp_job, on the job's queue. On return, host operands have been fully read and
// written. Work whose operands are all on a GPU may still be pending.
gp_status gp_pipeline_run(const gp_queue *queue, const void *job);

// Runs a task with the queue's device current.
gp_status gp_perform(const gp_queue *queue, gp_task task, const void *spec);

// As gp_touch_pages, with checks for Ctrl-C. A job does this itself for its `untouched` output.
gp_status gp_prefault(gp_range fresh, gp_progress *progress);

// Whether a call that streams host arrays may upload an operand of this many elements whole, and
// still stay within its bound on device memory.
bool gp_may_keep_on_gpu(int64_t elements);

#endif
