// Single-pass segmented scan and reduction, with decoupled look-back. It is the scan of
// scan_tiles.cuh, on nodes that also record segment ends (see core/segment.h). A reduction scans
// too, and writes only the value at each end, in order.
#pragma once

#include "../common/block.cuh"
#include "../common/lookback.cuh"
#include "../common/prefetch.cuh"
#include "ranks.cuh"
#include "run_segments.cuh"
#include "scan.cuh"

namespace gp {

constexpr int kThreads = kScanThreads;

// A tile's values are combined again once the nodes before it are known, so it must hold whole
// accumulators. This adapts a scan whose results are narrower: the tile keeps accumulators, which
// are lowered as they are stored.
template <class Scan> struct Widened {
    using Source = typename Scan::Source;
    using Acc = typename Scan::Acc;
    using Result = Acc;
    using Shape = ScanShape<Acc, 1>;
    using Fold = Partials<typename Source::Monoid>;
    static constexpr bool kWidens = true;
    static __device__ __forceinline__ Acc lower(Acc a, const gp_fold_params &) { return a; }
};

// Undoes Widened: the scan whose results are written to global memory.
template <class Scan> struct Outer { using type = Scan; };
template <class Scan> struct Outer<Widened<Scan>> { using type = Scan; };
template <class Scan> using OuterOf = typename Outer<Scan>::type;

template <class Acc>
constexpr bool kFindsPositions = std::is_same_v<Acc, gp_best32> || std::is_same_v<Acc, gp_best64>;

template <class Scan> using MarkedOf = Marked<typename Scan::Fold>;
template <class Scan> using BoardOf = Board<MarkedOf<Scan>, kThreads, true>;

template <class Scan> struct SegmentArgs {
    Tiling tiling;
    Traffic in, out;
    gp_span ends;
    gp_lists kept;
    Prefetch prefetch, prefetch_ends;
    BoardOf<Scan> board;
    Ranks ranks;
    Carry<typename MarkedOf<Scan>::Acc> carry;
    bool exclusive;
    gp_fold_params params;
    int64_t position; // of the chunk
};

// What precedes a run, built by meeting the earlier nodes, nearest first. `nodes` counts those
// whose values belong to the run's first segment. The lead is *open* while no end has been met, so
// that farther nodes still matter. A *near* lead is within the tile, and a *far* one is before it.
struct Lead {
    int nodes = 0;
    unsigned marks = 0;

    __device__ bool meet(unsigned node) {
        const bool reaches = gp_reaches(node, marks);
        nodes += reaches;
        marks = gp_join_marks(node, marks);
        return reaches;
    }

    __device__ bool is_open() const { return (marks & GP_CUT) == 0; }

    __device__ unsigned ends() const { return marks >> GP_MARK_BITS; }
};

// A thread's work on its run.
template <class Scan> struct TileSegments {
    using Fold = typename Scan::Fold;
    using Acc = typename Scan::Acc;
    using Shape = typename Scan::Shape;
    using Result = typename OuterOf<Scan>::Result;
    using Node = typename MarkedOf<Scan>::Acc;

    const SegmentArgs<Scan> &args;
    const Tile<Shape> &tile;
    const Run run;
    const TreePlace place;
    unsigned char *shared;
    Node *run_nodes, *tile_nodes;

    __device__ unsigned piece() const { return tile.number[GP_LENGTH]; }

    __device__ int64_t line() const { return tile.start(GP_INNER) + run.inner; }

    __device__ int64_t position() const { return tile.start(GP_LENGTH) + run.position; }

    __device__ __forceinline__ uint64_t load_ends() const {
        if (run.count <= 0) return 0;
        const int64_t stride = args.ends.stride[GP_LENGTH];
        const char *word = args.ends.data + (position() >> GP_END_BITS) * stride;
        uint64_t ends = *reinterpret_cast<const unsigned *>(word);
        if (run.count > GP_ENDS_IN_WORD)
            ends |= uint64_t(*reinterpret_cast<const unsigned *>(word + stride)) << GP_ENDS_IN_WORD;
        if constexpr (Shape::kRun < GP_ENDS_IN_WORD)
            ends = ends >> run.position % GP_ENDS_IN_WORD & ((1 << Shape::kRun) - 1);
        return ends;
    }

    __device__ const Node &run_node(int rest) const {
        return run_nodes[threadIdx.x + ((rest - place.piece() - 1) << place.shift)];
    }

    __device__ const Node &tile_node(int k) const {
        return tile_nodes[(k << place.shift) + run.inner];
    }

    __device__ __forceinline__ Lead lead_in_tile() const {
        Lead lead;
#pragma unroll 1
        for (int rest = place.piece(); rest != 0; rest = gp_next_node(rest))
            lead.meet(run_node(rest).marks);
        return lead;
    }

    __device__ __forceinline__ Lead lead_in_chunk(int nodes) const {
        Lead lead;
#pragma unroll 1
        for (int k = 0; k < nodes; k++) lead.meet(tile_node(k).marks);
        return lead;
    }

    template <class Apply>
    __device__ __forceinline__ void visit_near(Lead near, Apply apply) const {
#pragma unroll 1
        for (int k = 0, rest = place.piece(); k < near.nodes; k++, rest = gp_next_node(rest))
            apply(run_node(rest).value);
    }

    // Applies the nodes before the tile, in this chunk and then in the carry, that belong to the
    // run's first segment.
    template <class Apply> __device__ __forceinline__ void visit_far(Lead far, Apply apply) const {
#pragma unroll 1
        for (int k = 0; k < far.nodes; k++) apply(tile_node(k).value);
        args.carry.visit(line(), far.is_open() ? args.carry.piece : 0, [&](const Node &node) {
            if (far.meet(node.marks)) apply(node.value);
        });
    }

    __device__ bool ends_line() const {
        return run.count > 0 && position() + run.count == args.tiling.extent[GP_LENGTH];
    }

    // Of the tile, once block_tree has run.
    __device__ bool has_ends() const {
        return run_nodes[((1 << place.levels) - 1) << place.shift].marks & GP_CUT;
    }

    // Every thread must call these two, with what block_tree gave it.
    __device__ __forceinline__ void post(Node total) const {
        if (args.board.tiers > 0 && place.piece() == (1 << place.levels) - 1)
            args.board.entry(tile.number[GP_INNER], 0, piece(), run.inner)->post(total);
    }

    // Fills `tile_nodes`, and gives their number. If the previous tile contains a segment's end,
    // look-back stops there, unless this tile has to post a group's total or leave the carry. A
    // tile with no end of its own does not wait to find that out.
    __device__ __forceinline__ int look_back(Node total) const {
        const bool passes_on = !args.carry.last && piece() == args.tiling.count[GP_LENGTH] - 1;
        const unsigned strip = tile.number[GP_INNER];
        if (piece() > 0 && has_ends() && !passes_on && !args.board.relays(piece())) {
            Node previous{};
            if (threadIdx.x >> place.shift == 0)
                tile_nodes[threadIdx.x] = previous =
                    args.board.await(strip, piece() - 1, threadIdx.x);
            if (__syncthreads_or(previous.marks & GP_CUT)) return 1;
        }
        if (args.board.tiers > 0) args.board.gather(strip, piece(), tile_nodes);
        if (passes_on && ends_line()) {
#pragma unroll 1
            for (int k = 0; k < __popc(piece()); k++)
                total = MarkedOf<Scan>::combine(tile_node(k), total);
            args.carry.template pass_on<MarkedOf<Scan>>(line(), total);
        }
        return __popc(piece());
    }

    __device__ __forceinline__ void scan(const RunSegments<Scan> &own) const {
        const Node total =
            block_tree<MarkedOf<Scan>>(run.count > 0 ? own.scan() : Node{}, place, run_nodes);
        post(total);
        const Lead near = lead_in_tile();
        const int nodes = look_back(total);
        const Lead far = near.is_open() ? lead_in_chunk(nodes) : Lead{0, GP_CUT};
        __syncwarp();
        if (run.count > 0)
            own.extend(!has_ends(), [&](auto apply) {
                visit_near(near, apply);
                visit_far(far, apply);
            });
        __syncthreads();
        if constexpr (std::is_same_v<Scan, OuterOf<Scan>>)
            tile.store(args.out, shared);
        else
            tile.template store_as<Acc>(
                args.out, shared, [&](Acc a) { return OuterOf<Scan>::lower(a, args.params); });
    }

    // A tile is loaded with no regard to positions, so each thread writes those of its run.
    __device__ __forceinline__ void number(const RunSegments<Scan> &own) const {
        if constexpr (kFindsPositions<Acc>)
            for (int k = 0; k < run.count; k++)
                own.total_at(run.offset ^ (k * run.pitch)).index = args.position + position() + k;
    }

    // Totals are written before the look-back. Only the tile's first can depend on earlier tiles,
    // and it is written again afterwards.
    __device__ __forceinline__ void reduce(const RunSegments<Scan> &own) const {
        number(own);
        const Node total =
            block_tree<MarkedOf<Scan>>(run.count > 0 ? own.reduce() : Node{}, place, run_nodes);
        post(total);
        const bool is_last = piece() == args.tiling.count[GP_LENGTH] - 1;
        if (!has_ends() && !is_last && !args.board.relays(piece())) return;
        unsigned rank = args.ranks.of(piece());
        int count = __popcll(own.ends);
        const Lead near = lead_in_tile();
        if (count > 0) own.complete([&](auto apply) { visit_near(near, apply); });
        rank += near.ends();
        if (args.kept.count != nullptr && ends_line() && line() == 0)
            *args.kept.count = rank + count;
        if (rank + count > args.kept.capacity) count = 0;
        write_totals(own, rank, count);

        const int nodes = look_back(total);
        if (count == 0 || !near.is_open()) return;
        Acc first = own.total_at(run.offset);
        visit_far(lead_in_chunk(nodes), [&](Acc node) { first = Fold::combine(node, first); });
        write_total(rank, first);
    }

    __device__ __forceinline__ void write_total(unsigned rank, Acc total) const {
        const int64_t width = args.tiling.extent[GP_INNER];
        if (args.params.has_initial) total = Fold::combine(initial_of<Acc>(args.params), total);
        reinterpret_cast<Result *>(args.kept.data[GP_VALUES])[rank * width + line()] =
            OuterOf<Scan>::lower(total, args.params);
    }

    // Writes each run's `count` totals from row `rank` on. If there is one column, a team of up to
    // 16 lanes shares each run's totals, so that the stores coalesce.
    __device__ __forceinline__ void write_totals(const RunSegments<Scan> &own, unsigned rank,
                                                 int count) const {
        const int64_t width = args.tiling.extent[GP_INNER];
        int team_bits = 0;
        while (width == 1 && team_bits < 4 && __any_sync(~0U, count > 1 << team_bits)) team_bits++;
        __syncwarp();
        const int lane = threadIdx.x % kWarp;
#pragma unroll 2
        for (int owner = lane >> team_bits; owner < kWarp; owner += kWarp >> team_bits) {
            const unsigned offset = __shfl_sync(~0U, run.offset, owner),
                           first = __shfl_sync(~0U, rank, owner);
            const int end = __shfl_sync(~0U, count, owner);
#pragma unroll 1
            for (int k = lane & ((1 << team_bits) - 1); k < end; k += 1 << team_bits)
                write_total(first + k, own.total_at(offset ^ (k * run.pitch)));
        }
        __syncwarp();
    }
};

// load(tile, shared) starts to fill the tile.
template <class Scan, bool Reduces, class Load>
__device__ __forceinline__ void fold_tile(const SegmentArgs<Scan> &args, Load load) {
    using Shape = typename Scan::Shape;
    using Node = typename MarkedOf<Scan>::Acc;
    extern __shared__ __align__(16) unsigned char shared[];
    __shared__ Node run_nodes[kThreads];
    __shared__ unsigned ticket;

    if (args.board.tiers > 0) args.prefetch.issue(blockIdx.x), args.prefetch_ends.issue(blockIdx.x);
    const Tile<Shape> tile(args.tiling, args.board.draw(ticket));
    load(tile, shared);
    const TreePlace place{args.tiling.bits[GP_INNER], args.tiling.bits[GP_LENGTH] - Shape::kRunBits,
                          kThreads};
    Node *tile_nodes = reinterpret_cast<Node *>(shared + Shape::kBytes);
    const TileSegments<Scan> work{args, tile, tile.run(0), place, shared, run_nodes, tile_nodes};
    const RunSegments<Scan> own{{shared, work.run, args.params, args.exclusive}, work.load_ends()};
    args.board.warm_up(tile.number[GP_INNER], work.piece());
    wait_for_loads();
    if constexpr (Reduces)
        work.reduce(own);
    else
        work.scan(own);
}

template <class Scan, bool Reduces>
__global__ void __launch_bounds__(kThreads, kResidentBlocks - kFindsPositions<typename Scan::Acc>)
    segment_tiles(const __grid_constant__ SegmentArgs<Scan> args) {
    fold_tile<Scan, Reduces>(args, [&](const auto &tile, unsigned char *shared) {
        load_operand<Scan>(tile, args.in, shared, args.params);
    });
}

} // namespace gp
