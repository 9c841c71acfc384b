// Software prefetching into the L2 cache.
//
// A block that waits in look-back (lookback.cuh) occupies its multiprocessor but has no loads in
// flight, which leaves memory bandwidth unused. So each block first prefetches a tile's worth of
// the input that later blocks will load.
#pragma once

#include "tiling.cuh"

namespace gp {

// The whole block takes part. Both arguments are multiples of 16.
__device__ __forceinline__ void prefetch_bytes(const char *from, unsigned size) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(size));
#else
    for (unsigned at = threadIdx.x * kLineBytes; at < size; at += blockDim.x * kLineBytes)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(from + at));
#endif
}

class Prefetch {
    const char *low = nullptr;
    int64_t bytes = 0; // or 0 if the tiles do not pass through the input's memory in order
    int64_t share = kLineBytes;
    bool backward = false;

  public:
    // On an H100 this makes a scan 15% faster. From about 128 tiles ahead, cache lines are evicted
    // before they are read.
    static constexpr int kTilesAhead = 32;

    Prefetch() = default; // of nothing

    Prefetch(const Tiling &tiling, const gp_span &span, int size)
        : backward(span.stride[GP_LENGTH] < 0) {
        if (tiling.count[GP_INNER] > kTilesAhead / 4 || (backward && tiling.extent[GP_OUTER] > 1))
            return;
        int64_t dense = size;
        for (int axis = GP_RANK - 1; axis >= 0; dense *= tiling.extent[axis--])
            if (tiling.extent[axis] > 1 &&
                span.stride[axis] != (axis == GP_LENGTH && backward ? -dense : dense))
                return;
        low = span.data + (backward ? (tiling.extent[GP_LENGTH] - 1) * span.stride[GP_LENGTH] : 0);
        const int64_t ragged = -reinterpret_cast<uintptr_t>(low) % kLineBytes;
        low += ragged;
        bytes = (dense - ragged) / kLineBytes * kLineBytes;
        share = dense / tiling.tiles();
    }

    __device__ __forceinline__ void issue(unsigned tile) const {
        const int64_t start = (int64_t(tile) + kTilesAhead) * share & -kLineBytes;
        const unsigned size = unsigned((share + kLineBytes - 1) & -kLineBytes);
        if (start + size > bytes) return;
        prefetch_bytes(low + (backward ? bytes - start - size : start), size);
    }
};

} // namespace gp
