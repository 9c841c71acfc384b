// The last step of reduce_at's minima and maxima (core/extremes.h), with a thread for each cell.
#include "../common/launch.cuh"
#include "core/extremes.h"

namespace gp {
namespace {

constexpr int kThreads = 256;

__global__ void __launch_bounds__(kThreads) flush_extremes(const __grid_constant__ gp_extremes s) {
    const int64_t cell = int64_t(blockIdx.x) * kThreads + threadIdx.x;
    if (cell < s.flush.table.cells) gp_flush_extreme(&s, cell);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_flush_extremes(const gp_extremes *spec, cudaStream_t stream) {
    using namespace gp;
    return launch(flush_extremes, gp_ceil_div(spec->flush.table.cells, kThreads), kThreads, 0,
                  stream, *spec);
}
