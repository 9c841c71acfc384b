// Finding and counting the cells of points. Each coordinate's locator is chosen at run time, so one
// kernel serves any dtypes and any number of coordinates.
#include "../common/warp.cuh"
#include "cache.cuh"
#include "core/grid.h"
#include "locator.cuh"

namespace gp {
namespace {

constexpr int kItems = 8;
constexpr int kGroup = 4; // of items that are located together. More would spill registers.

struct PointsArgs {
    gp_points points;
    int64_t tiles, block_tiles;
    int slices, slice_cells; // into which count_in_shared cuts the grid
    bool halves;             // its counters have 16 bits
};

// A thread's points of a tile. A warp has consecutive ones.
template <class Cell, int kThreads> struct Points {
    static constexpr int kTile = kThreads * kItems;
    int64_t first;
    int room; // item k exists if k * kWarp is below this
    Cell cells[kItems];

    __device__ __forceinline__ Points(const gp_points &all, int64_t tile)
        : first(tile * kTile + threadIdx.x / kWarp * kWarp * kItems + threadIdx.x % kWarp),
          room(int(gp_min(all.count - first, kTile))) {
#pragma unroll
        for (int k = 0; k < kItems; k++) cells[k] = has(k) ? 0 : GP_NO_BIN;
#define GP_CASE(name, ...)                                                                         \
    case GP_LOCATE_##name:                                                                         \
        add_bins<Locator_##name>(all.coordinates[axis]);                                           \
        break;
#pragma unroll 1
        for (int axis = 0; axis < all.rank; axis++) switch (all.coordinates[axis].bins.locator) {
                GP_LOCATORS(GP_CASE)
            }
    }

    __device__ bool has(int k) const { return k * kWarp < room; }

    template <class Locator> __device__ __forceinline__ void add_bins(const gp_coordinate &axis) {
        using Element = typename Locator::Element;
        Pack<Element, kGroup> groups[kItems / kGroup] = {};
        const char *from = axis.data + first * axis.stride;
#pragma unroll
        for (int k = 0; k < kItems; k++, from += kWarp * axis.stride)
            if (has(k))
                groups[k / kGroup].item[k % kGroup] =
                    __ldg(reinterpret_cast<const Element *>(from));
        // Or the compiler would wait for the first loads before it issues the last ones.
        __syncwarp();
#pragma unroll
        for (int start = 0; start < kItems; start += kGroup) {
            std::conditional_t<Locator::kHasEdges, int, Cell> bins[kGroup];
            locate_all<Locator>(groups[start / kGroup], axis.bins, bins);
#pragma unroll
            for (int k = 0; k < kGroup; k++) {
                Cell &cell = cells[start + k];
                cell = (cell | bins[k]) < 0 ? GP_NO_BIN : cell + bins[k] * Cell(axis.step);
            }
        }
    }

    __device__ __forceinline__ void add_lines(const gp_points &all) {
        if (all.length == 0) return;
#pragma unroll
        for (int k = 0; k < kItems; k++)
            if (cells[k] >= 0) cells[k] += gp_line_of_point(&all, first + k * kWarp);
    }

    // Calls add(cell, amount) once for each run of items with one cell, GP_NO_BIN among them.
    template <class Add> __device__ __forceinline__ void count(Add add) const {
        unsigned amount = 0;
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            amount++;
            if (k + 1 < kItems && cells[k + 1] == cells[k]) continue;
            add(cells[k], amount);
            amount = 0;
        }
    }
};

// ---- A grid that fits in shared memory, if need be in 16-bit counters and in a few slices ----

constexpr int kWideThreads = 1024;
// Each slice reads all of the points. With more of them, global atomics are quicker.
constexpr int kMostSlices = 3;
using WidePoints = Points<int, kWideThreads>;

// Adds to one of the two 16-bit counters of a word. The one thread that sees a counter wrap around
// makes up for it in the global counts: for what it lost, and for what it carried into the other.
__device__ __forceinline__ void add_to_half(unsigned *words, unsigned cell, unsigned amount,
                                            uint64_t *counts, unsigned cells) {
    const unsigned shift = cell % 2 * 16;
    const unsigned old = atomicAdd(words + cell / 2, amount << shift);
    if ((old >> shift & 0xffff) + amount <= 0xffff) return;
    add_to(counts + cell, 1 << 16);
    if (shift == 0 && cell + 1 < cells)
        add_to(counts + cell + 1, old >> 16 == 0xffff ? 0xffff : UINT64_MAX);
}

__global__ void __launch_bounds__(kWideThreads, 1)
    count_in_shared(const __grid_constant__ PointsArgs args) {
    extern __shared__ unsigned words[];
    const int start = blockIdx.x % args.slices * args.slice_cells;
    const unsigned cells = min(args.slice_cells, int(args.points.cells) - start);
    uint64_t *counts = args.points.counts + start;
    for (unsigned k = threadIdx.x; k << args.halves < cells; k += kWideThreads) words[k] = 0;
    __syncthreads();
#pragma unroll 1
    for (int tile = blockIdx.x / args.slices; tile < args.tiles; tile += gridDim.x / args.slices) {
        const WidePoints points(args.points, tile);
        if (args.halves) {
            points.count([&](int cell, unsigned amount) {
                if (unsigned(cell - start) < cells)
                    add_to_half(words, cell - start, amount, counts, cells);
            });
        } else {
#pragma unroll
            for (const int cell : points.cells)
                if (cell >= 0) atomicAdd(words + cell, 1);
        }
    }
    __syncthreads();
    for (unsigned cell = threadIdx.x; cell < cells; cell += kWideThreads) {
        const unsigned count =
            args.halves ? words[cell / 2] >> cell % 2 * 16 & 0xffff : words[cell];
        if (count != 0) add_to(counts + cell, count);
    }
}

cudaError_t launch_in_shared(PointsArgs &args, int most_bytes, cudaStream_t stream) {
    args.halves = args.points.cells * sizeof(unsigned) > most_bytes;
    args.slice_cells = int(gp_ceil_div(args.points.cells, args.slices));
    args.tiles = gp_ceil_div(args.points.count, WidePoints::kTile);
    const size_t bytes = gp_ceil_div(args.slice_cells, 1 << args.halves) * sizeof(unsigned);
    // Always the most, since other threads launch this kernel too.
    if (cudaError_t error = cudaFuncSetAttribute(
            count_in_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes))
        return error;
    int resident = 0;
    if (cudaError_t error = resident_blocks(count_in_shared, kWideThreads, bytes, resident))
        return error;
    const int64_t each = gp_min(args.tiles, gp_max(resident / args.slices, 1));
    return launch(count_in_shared, each * args.slices, kWideThreads, bytes, stream, args);
}

// ---- Any grid ----

using AnyPoints = Points<int64_t, kElementwiseThreads>;

__global__ void __launch_bounds__(kElementwiseThreads, 3)
    count_cached(const __grid_constant__ PointsArgs args) {
    __shared__ Cache cache;
    const gp_table table{args.points.counts};
    cache.clear();
    const int64_t first = blockIdx.x * args.block_tiles;
#pragma unroll 1
    for (int64_t tile = first; tile < gp_min(first + args.block_tiles, args.tiles); tile++) {
        AnyPoints points(args.points, tile);
        points.add_lines(args.points);
        points.count([&](int64_t cell, unsigned amount) {
            if (cell >= 0) cache.add<false>(table, cell, amount);
        });
    }
    cache.flush<false>(table, GP_INCREMENT);
}

__global__ void __launch_bounds__(kElementwiseThreads, 3)
    list_cells(const __grid_constant__ gp_points all) {
    AnyPoints points(all, blockIdx.x);
    points.add_lines(all);
#pragma unroll
    for (int k = 0; k < kItems; k++)
        if (points.has(k)) all.found[points.first + k * kWarp] = points.cells[k];
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_count_points(const gp_points *points, cudaStream_t stream) {
    using namespace gp;
    int most_bytes = 0, resident = 0;
    if (cudaError_t error = most_shared_bytes(most_bytes)) return error;
    PointsArgs args{*points};
    const int64_t slices = gp_ceil_div(points->cells, most_bytes / int(sizeof(uint16_t)));
    if (points->length == 0 && slices <= kMostSlices) {
        args.slices = int(slices);
        return launch_in_shared(args, most_bytes, stream);
    }
    if (cudaError_t error = resident_blocks(count_cached, kElementwiseThreads, 0, resident))
        return error;
    args.tiles = gp_ceil_div(points->count, AnyPoints::kTile);
    args.block_tiles = Cache::block_tiles(args.tiles, resident);
    return launch(count_cached, gp_ceil_div(args.tiles, args.block_tiles), kElementwiseThreads, 0,
                  stream, args);
}

cudaError_t gp_kernel_locate(const gp_points *points, cudaStream_t stream) {
    return gp::launch(gp::list_cells, gp_ceil_div(points->count, gp::AnyPoints::kTile),
                      gp::kElementwiseThreads, 0, stream, *points);
}
