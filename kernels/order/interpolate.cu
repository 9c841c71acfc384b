// Quantiles of sorted lines, a thread for each.
#include "select.cuh"

namespace gp {
namespace {

constexpr int kThreads = 128;

// Neighbouring threads take neighbouring lines, whose results lie side by side.
__global__ void __launch_bounds__(kThreads) read_quantiles(const __grid_constant__ gp_selecting s) {
    const int64_t index = int64_t(blockIdx.x) * kThreads + threadIdx.x, k = index / s.lines.count;
    if (k < s.wanted.count) gp_read_quantiles(&s, index - k * s.lines.count, k, k + 1);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_interpolate(const gp_interpolation *spec, cudaStream_t stream) {
    using namespace gp;
    const gp_selecting &s = spec->of_sorted;
    return launch(read_quantiles, gp_ceil_div(s.lines.count * s.wanted.count, kThreads), kThreads,
                  0, stream, s);
}
