// A thread works out each element of a result of group_reduce (core/finish_groups.h).
#include "../common/launch.cuh"
#include "core/finish_groups.h"

namespace gp {
namespace {

constexpr int kThreads = 128;

template <gp_formula kFamily>
__global__ void __launch_bounds__(kThreads) finish_groups(const __grid_constant__ gp_finishing f) {
    const int64_t element = int64_t(blockIdx.x) * kThreads + threadIdx.x;
    if (element < f.groups * f.values.width) gp_finish_element(&f, kFamily, element);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_finish_groups(const gp_finishing *f, cudaStream_t stream) {
    using namespace gp;
    const auto kernel = f->formula == GP_AS_MEASURED ? finish_groups<GP_AS_MEASURED>
                        : f->formula <= GP_AVERAGE   ? finish_groups<GP_SUMMED>
                                                     : finish_groups<GP_VARIANCE>;
    return launch(kernel, gp_ceil_div(f->groups * f->values.width, kThreads), kThreads, 0, stream,
                  *f);
}
