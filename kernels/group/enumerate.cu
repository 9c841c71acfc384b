// The load-balancing search of core/ragged.h. A block takes a tile of elements, finds the segments
// of its first and its last, and searches the offsets between those in shared memory.
#include "../common/launch.cuh"
#include "core/ragged.h"

namespace gp {
namespace {

// A thread's searches advance kItems at a time, so that their loads overlap.
constexpr int kThreads = 256, kItems = 4, kTile = 4096, kLanes = 32;

// A whole warp finds one element's segment. Each round leaves a 32nd of the candidates.
__device__ __forceinline__ int64_t segment_by_warp(const gp_enumeration &e, int64_t element) {
    int64_t low = 0;
    for (int64_t left = e.segments; left > 1;) {
        const int64_t stride = gp_ceil_div(left, kLanes), probe = threadIdx.x % kLanes * stride;
        const bool has_started = probe > 0 && probe < left && e.offsets[low + probe] <= element;
        const int64_t passed = __popc(__ballot_sync(~0U, has_started)) * stride;
        low += passed;
        left = gp_min(stride, left - passed);
    }
    return low;
}

__global__ void __launch_bounds__(kThreads)
    enumerate_tiles(const __grid_constant__ gp_enumeration e) {
    __shared__ int64_t ends[2];
    __shared__ int samples[kTile]; // offsets, from the tile's first element
    const int64_t done = int64_t(blockIdx.x) * kTile, first = e.first + done;
    const int count = int(gp_min(e.count - done, kTile));
    if (const unsigned warp = threadIdx.x / kLanes; warp < 2) {
        const int64_t segment = segment_by_warp(e, warp == 0 ? first : first + count - 1);
        if (threadIdx.x % kLanes == 0) ends[warp] = segment;
    }
    __syncthreads();

    // Empty segments may make these outnumber the elements. Then only every so many are sampled,
    // and a search ends in global memory.
    const int64_t low = ends[0], segments = gp_max(ends[1] - low + 1, 1);
    const int64_t stride = gp_ceil_div(segments, kTile);
    const int sampled = int(stride == 1 ? segments : gp_ceil_div(segments, stride));
#pragma unroll 4
    for (int k = int(threadIdx.x); k < sampled; k += kThreads)
        samples[k] = int(e.offsets[low + k * stride] - first);
    __syncthreads();

#pragma unroll 1
    for (int base = int(threadIdx.x); base < count; base += kThreads * kItems) {
        int elements[kItems], found[kItems] = {};
#pragma unroll
        for (int k = 0; k < kItems; k++) elements[k] = min(base + k * kThreads, count - 1);
#pragma unroll 1
        for (int left = sampled; left > 1; left -= left / 2)
#pragma unroll
            for (int k = 0; k < kItems; k++)
                if (samples[found[k] + left / 2] <= elements[k]) found[k] += left / 2;
        int64_t ids[kItems], places[kItems] = {};
#pragma unroll
        for (int k = 0; k < kItems; k++) ids[k] = found[k] * stride;
#pragma unroll 1
        for (int64_t left = stride; left > 1; left -= left / 2)
#pragma unroll
            for (int k = 0; k < kItems; k++) {
                const int64_t probe = gp_min(ids[k] + left / 2, segments - 1);
                if (e.offsets[low + probe] <= first + elements[k]) ids[k] = probe;
            }
#pragma unroll
        for (int k = 0; k < kItems; k++)
            if (e.places != nullptr)
                places[k] = gp_place_in_segment(&e, low + ids[k], first + elements[k]);
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            if (base + k * kThreads >= count) continue;
            if (e.ids != nullptr) __stcs(e.ids + done + elements[k], e.first_id + low + ids[k]);
            if (e.places != nullptr) __stcs(e.places + done + elements[k], places[k]);
        }
    }
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_enumerate(const gp_enumeration *spec, cudaStream_t stream) {
    using namespace gp;
    return launch(enumerate_tiles, gp_ceil_div(spec->count, kTile), kThreads, 0, stream, *spec);
}
