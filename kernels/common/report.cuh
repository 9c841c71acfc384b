// Telling the host about bad indices (gp_index_report in core/take.h).
#pragma once

#include "core/take.h"

namespace gp {

// The fence gets the flag to the host before the block can count as checked.
__device__ __forceinline__ void report_bad(const gp_index_report &report) {
    if (report.bad == nullptr) return;
    *static_cast<volatile int *>(report.bad) = 1;
    __threadfence_system();
}

// Every thread of `blocks` blocks calls this once it has reported its bad indices. The last block's
// increment wraps the counter round to 0.
__device__ __forceinline__ void report_checked(const gp_index_report &report, unsigned blocks) {
    if (report.checked == nullptr) return;
    __syncthreads();
    const unsigned last = blocks - 1;
    if (threadIdx.x == 0 && (last == 0 || atomicInc(report.arrivals, last) == last))
        *static_cast<volatile int64_t *>(report.checked) = 0;
}

} // namespace gp
