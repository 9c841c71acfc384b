// Reading a few bytes of a GPU's memory without holding up the work that is queued afterwards. A
// kernel posts them as signals (core/signal.h), and the host waits only for those.
#ifndef GP_RUNTIME_READBACK_H
#define GP_RUNTIME_READBACK_H

#include "core/signal.h"
#include "runtime/engine.h"

typedef struct gp_readback {
    gp_queue queue;
    gp_link *link;
    size_t bytes;
    int64_t *signals; // as a kernel addresses them
} gp_readback;

// Starts to copy from 1 to GP_MOST_POSTED_BYTES bytes, as the queue's work so far leaves them. The
// queue is a GPU's, which is current. A start that succeeds needs a finish.
gp_status gp_readback_start(const gp_queue *queue, const void *from, size_t bytes,
                            gp_readback *readback);

// A start for a kernel that posts its own result, and which the caller queues next. It needs a
// finish even if that launch fails.
gp_status gp_readback_expect(const gp_queue *queue, size_t bytes, gp_readback *readback);

// Waits for the copy.
gp_status gp_readback_finish(const gp_readback *readback, void *to);

// Fails if a GPU's queue is being captured into a CUDA graph, during which nothing may wait for it.
gp_status gp_check_may_wait(const gp_queue *queue);

#endif
