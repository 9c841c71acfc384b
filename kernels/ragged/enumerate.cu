// The load-balancing search of core/ragged.h. A block takes a tile of elements, and searches for
// the segments of its first and its last. Those between *mark* their first elements in shared
// memory, and every other element takes the mark that is nearest before it.
#include "../common/launch.cuh"
#include "../common/warp.cuh"
#include "core/ragged.h"

namespace gp {
namespace {

// A warp has neighbouring elements, in kRounds rounds. The loads of kItems rounds overlap.
constexpr int kThreads = 256, kRounds = 16, kItems = 4, kTile = kThreads * kRounds;

// Beyond this many segments, nearly all of them empty, each element searches for its own.
constexpr int kMostMarking = 8 * kTile;

// Up to this many segments keep their *shifts*, from an element to its place, in shared memory.
constexpr int kMostShifts = kTile / 4;

// A whole warp finds one element's segment. Each round leaves a 32nd of the candidates.
__device__ __forceinline__ int64_t segment_by_warp(const gp_enumeration &e, int64_t element) {
    int64_t low = 0;
    for (int64_t left = e.segments; left > 1;) {
        const int64_t stride = gp_ceil_div(left, kWarp), probe = threadIdx.x % kWarp * stride;
        const bool has_started =
            probe > 0 && probe < left && gp_bound_at(e.offsets, low + probe) <= element;
        const int64_t passed = __popc(__ballot_sync(~0U, has_started)) * stride;
        low += passed;
        left = gp_min(stride, left - passed);
    }
    return low;
}

template <class T, bool kPlaces> struct Stretch {
    const gp_enumeration &e;
    int64_t done, first; // the index of its first element in the results, and that element
    int count;

    // The number of an element. One past the last repeats that.
    __device__ __forceinline__ uint64_t number_of(int index, int64_t segment) const {
        return kPlaces ? gp_place_of(&e, segment, element(index)) : e.first_id + segment;
    }

    __device__ __forceinline__ uint64_t element(int index) const {
        return uint64_t(first) + min(index, count - 1);
    }

    // Writes the results of N elements that are a warp apart.
    template <int N>
    __device__ __forceinline__ void write(int index, uint64_t (&numbers)[N]) const {
        if (e.table != nullptr)
#pragma unroll
            for (uint64_t &number : numbers)
                number = __ldg(reinterpret_cast<const T *>(e.table) + number);
        T *out = reinterpret_cast<T *>(e.out) + done + index;
#pragma unroll
        for (int k = 0; k < N; k++)
            if (index + k * kWarp < count) __stcs(out + k * kWarp, T(numbers[k]));
    }
};

template <class T, bool kPlaces>
__global__ void __launch_bounds__(kThreads, blocks_that_fit(kPlaces ? 6 : 8, kThreads))
    enumerate_tiles(const __grid_constant__ gp_enumeration e) {
    __shared__ int64_t ends[2];
    __shared__ int marks[kTile], lasts[kThreads / kWarp]; // as segments after the tile's first
    const int64_t done = int64_t(blockIdx.x) * kTile;
    const Stretch<T, kPlaces> tile{e, done, gp_element_of(&e, done),
                                   int(gp_min(e.count - done, kTile))};
    const unsigned warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    const int own = int(warp * kWarp * kRounds + lane);
#pragma unroll
    for (int round = 0; round < kRounds; round++) marks[own + round * kWarp] = 0;
    if (warp < 2) {
        const int64_t segment =
            segment_by_warp(e, gp_element_of(&e, done + warp * (tile.count - 1)));
        if (lane == 0) ends[warp] = segment;
    }
    __syncthreads();

    const int64_t low = ends[0], later = ends[1] - low;
    if (later > kMostMarking) {
#pragma unroll 1
        for (int index = int(threadIdx.x); index < tile.count; index += kThreads) {
            uint64_t number[] = {tile.number_of(
                index, gp_segment_among(e.offsets, low, later + 1, tile.element(index)))};
            tile.write(index, number);
        }
        return;
    }
    __shared__ uint64_t shifts[kPlaces ? kMostShifts : 1];
    const bool has_shifts = kPlaces && later < kMostShifts;
    for (int k = int(threadIdx.x); has_shifts && k <= later; k += kThreads)
        shifts[k] = gp_place_of(&e, low + k, 0);
        // Of segments that start together, only the last has an element.
#pragma unroll 2
    for (int k = int(threadIdx.x) + 1; k <= later; k += kThreads) {
        const int64_t start = gp_bound_at(e.offsets, low + k);
        const bool is_empty = k < later && gp_bound_at(e.offsets, low + k + 1) == start;
        const uint64_t index = uint64_t(start) - tile.first;
        if (!is_empty && index < kTile) atomicMax(marks + index, k);
    }
    __syncthreads();

    const auto larger = [](int x, int y) { return max(x, y); };
    int carried = 0;
#pragma unroll
    for (int round = 0; round < kRounds; round++)
        carried = max(carried, marks[own + round * kWarp]);
    carried = warp_all(carried, 1, kWarp, larger);
    if (lane == 0) lasts[warp] = carried;
    __syncthreads();
    carried = warp_all(lane < warp ? lasts[lane] : 0, 1, kWarp, larger);
#pragma unroll 1
    for (int index = own; index < own + kRounds * kWarp; index += kItems * kWarp) {
        int segments[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const int mark = marks[index + k * kWarp];
            const unsigned marked = __ballot_sync(~0U, mark != 0) << (kWarp - 1 - lane);
            const int nearest = __shfl_sync(~0U, mark, lane - __clz(int(marked)));
            const int segment = marked != 0 ? nearest : carried;
            carried = __shfl_sync(~0U, segment, kWarp - 1);
            segments[k] = segment;
        }
        uint64_t numbers[kItems];
        if (has_shifts) {
#pragma unroll
            for (int k = 0; k < kItems; k++)
                numbers[k] = shifts[segments[k]] + tile.element(index + k * kWarp);
        } else {
#pragma unroll
            for (int k = 0; k < kItems; k++)
                numbers[k] = tile.number_of(index + k * kWarp, low + segments[k]);
        }
        tile.write(index, numbers);
    }
}

template <class T> auto kernel_for(const gp_enumeration &e) {
    return e.gives_places ? enumerate_tiles<T, true> : enumerate_tiles<T, false>;
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_enumerate(const gp_enumeration *spec, cudaStream_t stream) {
    using namespace gp;
    const auto kernel = spec->size == 8   ? kernel_for<uint64_t>(*spec)
                        : spec->size == 4 ? kernel_for<uint32_t>(*spec)
                        : spec->size == 2 ? kernel_for<uint16_t>(*spec)
                                          : kernel_for<uint8_t>(*spec);
    return launch(kernel, gp_ceil_div(spec->count, kTile), kThreads, 0, stream, *spec);
}
