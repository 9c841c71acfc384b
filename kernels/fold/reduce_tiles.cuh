// Reduction along one axis. A block reduces its tile (see common/tiling.cuh) to one value a line:
// each thread reduces its run, and a tree over the block joins those. Where lines span several
// tiles, those values form a smaller array that a *later pass* reduces in turn. No atomics are
// used, so the order is that of core/order.h.
#pragma once

#include "../common/block.cuh"
#include "../common/prefetch.cuh"
#include "widening.cuh"

namespace gp {

template <class Fold>
using ReduceShape = TileShape<typename Fold::Element, 256 / Fold::kOperands, 128>;

// The width of a tile when reducing columns. On an H100, 128 was as fast and 512 was 4% slower.
constexpr int kReduceRowBytes = 256;

// RunReader takes a vector or four elements at a time.
template <class Shape> constexpr int kLeastRun = most(Shape::kVector, 4);

template <class Fold> struct ReduceArgs {
    Tiling tiling;
    Traffic in[Fold::kOperands];
    bool has_views;
    gp_view views[Fold::kOperands];
    Prefetch ahead;
    gp_span out; // results, or the tiles' totals along GP_LENGTH
    int64_t position;
    Carry<typename Fold::Acc> carry;
    gp_fold_params params;
    bool has_dense_rows; // for reduce_columns
    bool widens;         // as in gp_fold_spec
    gp_dtype narrow;
};

template <class Fold>
constexpr bool kIsLaterPass = std::is_same_v<Fold, Partials<typename Fold::Monoid>>;

template <class Fold>
constexpr bool kFindsPosition =
    !kIsLaterPass<Fold> && (std::is_same_v<typename Fold::Acc, gp_best32> ||
                            std::is_same_v<typename Fold::Acc, gp_best64>);

// Prefetching misaligned rows gains 6% on an H100 for argmin and argmax, and would cost a plain sum
// 5%. Narrow elements need it, since they load through registers.
template <class Fold>
constexpr bool kPrefetches = kFindsPosition<Fold> || sizeof(typename Fold::Element) < 4;

// Sends a total to the next pass, to the carry if more chunks follow, or finished to the result.
template <class Fold, class Acc>
__device__ __forceinline__ void deliver(const ReduceArgs<Fold> &args, Acc total, int64_t line,
                                        char *out) {
    if (args.tiling.count[GP_LENGTH] > 1) {
        store_whole(out, total);
    } else if (!args.carry.last) {
        args.carry.template pass_on<Fold>(line, total);
    } else {
        args.carry.visit(line, args.carry.piece,
                         [&](Acc node) { total = Fold::combine(node, total); });
        if (args.params.has_initial) total = Fold::combine(initial_of<Acc>(args.params), total);
        Fold::finish(out, total, args.params);
    }
}

// The place of this thread's run among those that the tile has of its line.
template <class Shape> __device__ __forceinline__ TreePlace place_of_run(const Tile<Shape> &tile) {
    return {tile.tiling.bits[GP_INNER], tile.tiling.bits[GP_LENGTH] - tile.run_bits(),
            ((tile.filled[GP_LENGTH] - 1) >> tile.run_bits()) + 1};
}

// Starts loading the operands. A mask becomes a second tile of elements, so that its runs are read
// as theirs are.
template <class Fold, class Shape>
__device__ __forceinline__ void load_operands(const ReduceArgs<Fold> &args, const Tile<Shape> &tile,
                                              unsigned char *shared) {
    const auto layout_of = [&](int k) {
        return Wrapped{!kIsLaterPass<Fold> && args.has_views, args.views[k]};
    };
    using Element = typename Fold::Element;
    if constexpr (kMayWiden<Fold>)
        if (args.widens)
            return load_widened(Fold(), tile, args.in[0], args.narrow, shared, layout_of(0));
#pragma unroll 1
    for (int k = 0; k < Fold::kOperands - kIsMasked<Fold>; k++)
        tile.template load<true>(args.in[k], shared + k * Shape::kBytes, layout_of(k));
    if constexpr (kIsMasked<Fold>) {
        const auto widen = [](uint8_t byte) {
            if constexpr (std::is_same_v<Element, gp_c128>)
                return gp_make_c128(byte, 0);
            else
                return Element(byte);
        };
        if (args.params.has_mask)
            tile.template load_as<uint8_t>(args.in[1], shared + Shape::kBytes, widen, layout_of(1));
    }
}

// The blocks for a multiprocessor to hold, which is as many as leave enough registers.
template <class Fold> __host__ __device__ constexpr int wanted_blocks() {
    constexpr bool kIsWide = sizeof(typename Fold::Acc) > 16;
    if (kIsMasked<Fold>) return kIsWide ? 5 : 6;
    if (kMakesMoments<Fold>) return 4;
    if (kIsWide) return 2;
    return kTakesExp<Fold> && sizeof(typename Fold::Element) != 4 ? 4 : 5;
}

template <class Fold>
constexpr int kReduceBlocks = blocks_that_fit(wanted_blocks<Fold>(), ReduceShape<Fold>::kThreads);

// Reduces each line of a tile that is in shared memory, and calls
// put(its total, its column in the chunk, its place in `out`) on one thread. `position` is that of
// the chunk.
template <class Fold, bool InColumns = false, class Shape, class Acc, class Put>
__device__ __forceinline__ void total_lines(const Tile<Shape> &tile, const TreePlace &place,
                                            const unsigned char *shared, Acc *nodes,
                                            int64_t position, const gp_fold_params &params,
                                            char *first, const gp_span &out, Put put) {
#pragma unroll 1
    for (int sweep = 0; sweep < tile.sweeps(); sweep++) {
        const Run run = tile.run(sweep);
        Acc total{};
        if (run.count > 0) total = RunReader<Fold, Shape, InColumns>{shared, run, params}.total();
        if constexpr (kFindsPosition<Fold>)
            total.index += position + tile.start(GP_LENGTH) + run.position;
        bool has_total = run.count > 0;
        if (place.levels > 0) {
            total = block_tree<Fold>(total, place, nodes);
            has_total = place.piece() == (1 << place.levels) - 1 &&
                        run.outer < tile.filled[GP_OUTER] && run.inner < tile.filled[GP_INNER];
        }
        if (has_total)
            put(total, tile.start(GP_INNER) + run.inner,
                first + unsigned(run.outer) * out.stride[GP_OUTER] +
                    unsigned(run.inner) * out.stride[GP_INNER]);
    }
}

// The place in `out` for the total of a tile's first line.
template <class Shape>
__device__ __forceinline__ char *first_total(const Tile<Shape> &tile, const gp_span &out) {
    return out.data + tile.start(GP_OUTER) * out.stride[GP_OUTER] +
           tile.number[GP_LENGTH] * out.stride[GP_LENGTH] +
           tile.start(GP_INNER) * out.stride[GP_INNER];
}

template <class Fold, bool InColumns = false>
__global__ void __launch_bounds__(ReduceShape<Fold>::kThreads, kReduceBlocks<Fold>)
    reduce_tiles(const __grid_constant__ ReduceArgs<Fold> args) {
    using Shape = ReduceShape<Fold>;
    using Acc = typename Fold::Acc;
    __shared__ __align__(16) unsigned char shared[Fold::kOperands * Shape::kBytes];
    __shared__ Acc nodes[Shape::kThreads];

    const Tile<Shape> tile(args.tiling, blockIdx.x);
    if (args.tiling.count[GP_LENGTH] > 1) admit_next_kernel();
    if constexpr (kIsLaterPass<Fold>) await_previous_kernel();
    if constexpr (kPrefetches<Fold>) args.ahead.issue(blockIdx.x);
    load_operands(args, tile, shared);
    const TreePlace place = place_of_run(tile);
    char *first = first_total(tile, args.out);
    wait_for_loads();
    total_lines<Fold, InColumns>(
        tile, place, shared, nodes, args.position, args.params, first, args.out,
        [&](Acc total, int64_t line, char *out) { deliver(args, total, line, out); });
}

} // namespace gp
