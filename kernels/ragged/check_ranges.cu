// Checking ranges, and measuring them (core/ragged.h).
#include "../common/launch.cuh"
#include "../common/relaxed.cuh"
#include "core/ragged.h"

namespace gp {
namespace {

constexpr int kThreads = 256, kItems = 4;

struct Args {
    gp_range_check check;
    int64_t *errors;
};

// One thread reports for its block, or millions could contend to write one word.
__global__ void __launch_bounds__(kThreads) check_ranges(const __grid_constant__ Args args) {
    const gp_range_check &c = args.check;
    const int64_t first = int64_t(blockIdx.x) * kThreads * kItems;
    __shared__ unsigned earliest[GP_SPANNED];
    if (threadIdx.x < GP_SPANNED) earliest[threadIdx.x] = ~0U;
    int64_t starts[kItems], stops[kItems];
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        const int64_t index = gp_min(first + k * kThreads + threadIdx.x, c.count - 1);
        starts[k] = gp_bound_at(c.starts, index), stops[k] = gp_bound_at(c.stops, index);
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        const unsigned own = k * kThreads + threadIdx.x;
        if (first + own >= c.count) continue;
        const int finding = gp_check_range(&c, first + own, starts[k], stops[k]);
        if (finding != GP_CHECK_WORDS) atomicMin(&earliest[finding], own);
    }
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int finding = 0; finding < GP_SPANNED; finding++) {
        const int64_t position = first + earliest[finding];
        if (earliest[finding] == ~0U) continue;
        if (c.findings != nullptr)
            atomicMax(for_atomics(c.findings + finding), ~position);
        else if (finding == GP_FIRST_LONG)
            gp_record_error(args.errors, GP_LONG_SEGMENT, position);
        else // Sums of lengths fall only where they overflow.
            gp_record_error(args.errors, c.kind, c.kind == GP_WRONG_SIZE ? INT64_MAX : position);
    }
    if (blockIdx.x + 1 < gridDim.x) return;
    if (c.findings != nullptr)
        c.findings[GP_SPANNED] = gp_spanned_by(&c);
    else if (c.size >= 0 && gp_spanned_by(&c) != c.size)
        gp_record_error(args.errors, GP_WRONG_SIZE, gp_spanned_by(&c));
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_check_ranges(const gp_range_check *spec, cudaStream_t stream) {
    using namespace gp;
    return launch(check_ranges, gp_ceil_div(spec->count, kThreads * kItems), kThreads, 0, stream,
                  Args{*spec, gp_error_word});
}
