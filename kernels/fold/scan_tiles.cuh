// Single-pass scan along one axis, with decoupled look-back (common/lookback.cuh). A block:
//
//   1. loads its tile into shared memory,
//   2. reduces each thread's run, and builds the tree over the runs,
//   3. posts the tile's total, and gathers the nodes of the tiles before it,
//   4. scans each run in place, combining the nodes that precede it (see core/order.h),
//   5. stores the tile.
#pragma once

#include "../common/block.cuh"
#include "../common/lookback.cuh"
#include "../common/prefetch.cuh"
#include "run_scan.cuh"
#include "scan.cuh"

namespace gp {

constexpr int kThreads = kScanThreads;

template <class Scan>
using BoardOf = Board<typename Scan::Fold::Monoid, kThreads, Scan::Shape::kSize == 2>;

template <class Scan> struct ScanArgs {
    Tiling tiling;
    Traffic in[2], out;
    Prefetch prefetch[2];
    gp_span initial; // of a recurrence
    BoardOf<Scan> board;
    Carry<typename Scan::Acc> carry;
    bool exclusive;
    gp_fold_params params;
};

// A block's work on its tile.
template <class Scan> struct TileScan {
    using Fold = typename Scan::Fold;
    using Acc = typename Scan::Acc;
    using Shape = typename Scan::Shape;
    static constexpr int kStretch = RunScanner<Scan>::kStretch;
    // If the results are accumulators, look-back can be deferred: the block scans its own elements
    // while earlier tiles are still loading, and combines their nodes afterwards.
    static constexpr bool kCanDefer = !Fold::kExact && std::is_same_v<Acc, typename Scan::Result>;

    const ScanArgs<Scan> &args;
    const Tile<Shape> &tile;
    unsigned char *shared;

    __device__ int64_t line(const Run &run) const { return tile.start(GP_INNER) + run.inner; }

    __device__ RunReader<Fold, Shape> reader(const Run &run) const {
        return {shared, run, args.params};
    }

    __device__ RunScanner<Scan> scanner(const Run &run) const {
        return {shared, run, args.params, args.exclusive};
    }

    template <class Apply>
    __device__ __forceinline__ void visit_chunk_nodes(const Run &run, Apply apply) const {
        args.carry.visit(line(run), args.carry.piece, apply);
        if (!Fold::kExact && args.params.has_initial) apply(initial_of<Acc>(args.params));
    }

    // Lines of at most N elements, each of which one thread scans in a single stretch.
    template <int N> __device__ __forceinline__ void short_lines() const {
        if constexpr (N > 1)
            if (1 << tile.run_bits() < N) return short_lines<N / 2>();
#pragma unroll 1
        for (int sweep = 0; sweep < tile.sweeps(); sweep++) {
            const Run run = tile.run(sweep);
            if (run.count > 0)
                scanner(run).template scan<N>([&](auto apply) { visit_chunk_nodes(run, apply); });
        }
    }

    // Stores the totals of short lines in the carry. It must run before short_lines() overwrites
    // them.
    __device__ __forceinline__ void pass_on_short_lines() const {
#pragma unroll 1
        for (int sweep = 0; sweep < tile.sweeps(); sweep++) {
            const Run run = tile.run(sweep);
            if (run.count <= 0) continue;
            args.carry.template pass_on<Fold>(line(run),
                                              reader(run).template sparse_total<kStretch / 2>());
        }
    }

    // One sweep over lines of a stretch or more. There is a second sweep only if each line is a
    // single run, and then no barrier is reached.
    __device__ __forceinline__ void long_lines(const Run &run, Acc *run_nodes,
                                               Acc *tile_nodes) const {
        const int columns = args.tiling.bits[GP_INNER];
        const TreePlace place{columns, args.tiling.bits[GP_LENGTH] - tile.run_bits(), kThreads};
        const unsigned piece = tile.number[GP_LENGTH];
        const bool ends_line = place.piece() == (1 << place.levels) - 1;
        const bool passes_on = !args.carry.last && ends_line && run.count > 0 &&
                               piece == args.tiling.count[GP_LENGTH] - 1;
        Acc total{};
        if (run.count == 1 << tile.run_bits() && (place.levels > 0 || passes_on))
            total = reader(run).total();
        if (place.levels > 0) total = block_tree<Fold>(total, place, run_nodes);

        const bool looks_back = args.board.tiers > 0;
        const bool defers = kCanDefer && looks_back && !args.board.relays(piece);
        if (looks_back && ends_line)
            args.board.entry(tile.strip(), 0, piece, run.inner)->post(total);
        if (looks_back && !defers) args.board.gather(tile.strip(), piece, tile_nodes);

        auto visit_tile_nodes = [&](auto apply) {
            const Acc *node = tile_nodes + run.inner;
            int left = __popc(piece);
            // Additions of floats are so short that reading a node would hold them up.
#pragma unroll 1
            for (; std::is_same_v<Acc, float> && left >= 2; left -= 2, node += 2 << columns) {
                const Acc nearer = node[0], farther = node[1 << columns];
                apply(nearer), apply(farther);
            }
#pragma unroll 1
            for (; left > 0; left--, node += 1 << columns) apply(*node);
        };
        auto visit_outer_nodes = [&](auto apply) {
            visit_tile_nodes(apply);
            visit_chunk_nodes(run, apply);
        };
        if (run.count > 0)
            scanner(run).template scan<kStretch>([&](auto apply) {
                const Acc *line_nodes = run_nodes + threadIdx.x - ((place.piece() + 1) << columns);
#pragma unroll 1
                for (int rest = place.piece(); rest != 0; rest = gp_next_node(rest))
                    apply(line_nodes[rest << columns]);
                if (!defers) visit_outer_nodes(apply);
            });
        if (defers) {
            args.board.gather(tile.strip(), piece, tile_nodes);
            scanner(run).extend(visit_outer_nodes);
        }
        if (passes_on) {
            visit_tile_nodes([&](Acc node) { total = Fold::combine(node, total); });
            args.carry.template pass_on<Fold>(line(run), total);
        }
    }

    __device__ __forceinline__ void scan(Acc *run_nodes, Acc *tile_nodes) const {
        if (1 << tile.run_bits() < kStretch) {
            if (!args.carry.last) pass_on_short_lines();
            short_lines<kStretch / 2>();
        } else {
#pragma unroll 1
            for (int sweep = 0; sweep < tile.sweeps(); sweep++)
                long_lines(tile.run(sweep), run_nodes, tile_nodes);
        }
    }
};

// The same for a recurrence (see recurrence_tiles.cuh).
template <class Scan> struct TileRecurrence;

template <class Scan>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    scan_tiles(const __grid_constant__ ScanArgs<Scan> args) {
    using Acc = typename Scan::Acc;
    using Shape = typename Scan::Shape;
    extern __shared__ __align__(16) unsigned char shared[];
    __shared__ Acc run_nodes[kThreads];
    __shared__ unsigned ticket;

    constexpr int kOperands = Scan::Source::kOperands;
#pragma unroll
    for (int k = 0; k < kOperands; k++)
        if (args.board.tiers > 0) args.prefetch[k].issue(blockIdx.x);
    const Tile<Shape> tile(args.tiling, args.board.draw(ticket));
#pragma unroll
    for (int k = 0; k < kOperands; k++)
        load_operand<Scan>(tile, args.in[k], shared + k * Shape::kBytes, args.params);
    args.board.warm_up(tile.strip(), tile.number[GP_LENGTH]);
    wait_for_loads();

    using Work = std::conditional_t<Scan::Fold::kRecurs, TileRecurrence<Scan>, TileScan<Scan>>;
    Work{args, tile, shared}.scan(run_nodes,
                                  reinterpret_cast<Acc *>(shared + kOperands * Shape::kBytes));
    __syncthreads();
    tile.store(args.out, shared);
}

} // namespace gp
