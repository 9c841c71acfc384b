// How far each window reaches (core/reach.h), with a thread and a search for each position.
#include "../common/launch.cuh"
#include "../common/relaxed.cuh"
#include "../common/warp.cuh"
#include "core/reach.h"

namespace gp {
namespace {

constexpr int kThreads = 256;

__global__ void __launch_bounds__(kThreads) find_reaches(const __grid_constant__ gp_reaching r) {
    // Threads past the end repeat the last position.
    const int64_t at = r.first + gp_min(int64_t(blockIdx.x) * kThreads + threadIdx.x, r.count - 1);
    const bool is_own = at == r.first + int64_t(blockIdx.x) * kThreads + threadIdx.x;
    const int64_t passed = gp_offsets_up_to(&r, at);
    const int64_t first =
        gp_first_in_span(&r, gp_max(gp_min(gp_segment_start(&r, passed), at), at - r.before), at);
    const int finding = is_own ? gp_note_reach(&r, at, passed, first) : GP_FURTHEST;
    if (r.findings == nullptr) return;
    // One thread reports for its block, or millions could contend for one word.
    __shared__ uint64_t found[GP_REACH_WORDS];
    if (threadIdx.x < GP_REACH_WORDS) found[threadIdx.x] = 0;
    __syncthreads();
    const uint64_t furthest = warp_all(uint64_t(at - first), 1, kWarp,
                                       [](uint64_t a, uint64_t b) { return a < b ? b : a; });
    if (finding != GP_FURTHEST) atomicMax(for_atomics(found + finding), ~at);
    if (threadIdx.x % kWarp == 0) atomicMax(for_atomics(found + GP_FURTHEST), furthest);
    __syncthreads();
    if (threadIdx.x < GP_REACH_WORDS && found[threadIdx.x] > 0)
        atomicMax(for_atomics(r.findings + threadIdx.x), found[threadIdx.x]);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_reach(const gp_reaching *spec, cudaStream_t stream) {
    using namespace gp;
    return launch(find_reaches, gp_ceil_div(spec->count, kThreads), kThreads, 0, stream, *spec);
}
