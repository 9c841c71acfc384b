// Sending a few bytes to a host that polls for them (core/signal.h).
#include "../common/launch.cuh"
#include "core/signal.h"

namespace gp {
namespace {

__global__ void post(const gp_posting posting) {
    await_previous_kernel();
    const int first = int(threadIdx.x) * GP_BYTES_A_SIGNAL;
    uint32_t word = 0;
#pragma unroll
    for (int k = 0; k < GP_BYTES_A_SIGNAL; k++)
        if (first + k < posting.bytes) word |= uint32_t(posting.from[first + k]) << 8 * k;
    *static_cast<volatile int64_t *>(posting.signals + threadIdx.x) = word;
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_post(const gp_posting *posting, cudaStream_t stream) {
    const int signals = int(gp_ceil_div(posting->bytes, GP_BYTES_A_SIGNAL));
    return gp::launch(gp::post, 1, signals, 0, stream, *posting, true);
}
