// The sizes at which a GPU overtakes the CPU engine on host arrays, transfers included.
#include "runtime/crossover.h"

#include "runtime/threads.h"

enum { MANY_THREADS = 8 };

// In thousands of elements, as measured for float32 on an H100 with 1, 4 and 16 threads. A GPU wins
// from `least` on. The exception is [gap, gap_end) with more than MANY_THREADS, where the threads
// all have work and the data fits their caches.
static const struct {
    int64_t least, gap, gap_end;
} crossovers[] = {
    [GP_COMPACTING] = {50, 200, 12000}, [GP_SCANNING] = {40, 200, 3500},
    [GP_BINNING] = {120, 120, 800},     [GP_SPREADING] = {12, 0, 0},
    [GP_SORTING] = {14, 0, 0},          [GP_SELECTING] = {65, 0, 0},
};

bool gp_gpu_pays(gp_effort effort, int64_t elements) {
    const int64_t size = elements / 1000;
    if (size < crossovers[effort].least) return false;
    return size < crossovers[effort].gap || size >= crossovers[effort].gap_end ||
           gp_thread_count() <= MANY_THREADS;
}
