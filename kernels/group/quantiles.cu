// Quantiles of sorted groups, a thread for each.
#include "../common/launch.cuh"
#include "core/group_quantiles.h"

namespace gp {
namespace {

constexpr int kThreads = 128;

// Neighbouring threads take neighbouring cells, whose results lie side by side.
__global__ void __launch_bounds__(kThreads)
    read_group_quantiles(const __grid_constant__ gp_group_interpolation spec) {
    const gp_selecting &s = spec.of_sorted;
    const int64_t index = int64_t(blockIdx.x) * kThreads + threadIdx.x, k = index / s.pitch;
    if (k < s.wanted.count) gp_read_quantiles_of_cell(&spec, index - k * s.pitch, k, k + 1);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_interpolate_groups(const gp_group_interpolation *spec, cudaStream_t stream) {
    using namespace gp;
    const gp_selecting &s = spec->of_sorted;
    return launch(read_group_quantiles, gp_ceil_div(s.pitch * s.wanted.count, kThreads), kThreads,
                  0, stream, *spec);
}
