// The thread pool. Workers start on first use, and again after a fork.
#ifndef GP_RUNTIME_THREADS_H
#define GP_RUNTIME_THREADS_H

#include <stdint.h>

enum { GP_MAX_THREADS = 256 };

// The `threads` setting, or else the number of cores that this process may use: those of its
// affinity mask, and no more than its container's quota.
int gp_thread_count(void);

// Calls task(context, i) for each i below `count`, and returns when all have finished. The caller
// works too, so several threads may call this at once and none can starve. Tasks start in order, so
// one may wait for an earlier one.
void gp_parallel_for(int64_t count, void (*task)(void *context, int64_t index), void *context);

// One turn of a loop that waits for another thread. `tries` starts as 0.
void gp_wait_a_moment(int *tries);

// Seconds on a monotonic clock.
double gp_now(void);

#endif
