// The sizes at which a GPU overtakes the CPU engine on host arrays, transfers included.
#include "runtime/crossover.h"

#include "runtime/threads.h"

enum { FEW_THREADS = 6, NEVER = -1 };

// In thousands of elements, from which a GPU wins against few threads and against many. They were
// measured on an H100 and an H200 with 2 and 16 threads, from 2^13 to 2^23 elements.
static const int64_t crossovers[][2] = {
    [GP_COMPACTING] = {3000, NEVER}, [GP_SCANNING] = {700, NEVER}, [GP_EVALUATING] = {130, NEVER},
    [GP_SELECTING] = {120, 120},     [GP_BINNING] = {50, 100},     [GP_SORTING] = {12, 12},
    [GP_WEIGHING] = {16, 200},       [GP_COMPUTING] = {8, 8},
};

bool gp_gpu_pays(gp_effort effort, int64_t elements) {
    const int64_t least = crossovers[effort][gp_thread_count() > FEW_THREADS];
    return least != NEVER && elements / 1000 >= least;
}

// The CPU sorts a short line in registers, about as quickly as it scans one.
gp_effort gp_effort_of_sorting(int64_t length, bool needs_positions) {
    return length < 64                          ? GP_SCANNING
           : length <= 1024 && !needs_positions ? GP_EVALUATING
                                                : GP_SORTING;
}
