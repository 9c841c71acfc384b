// softmax of contiguous lines of any length, with no padding to a power of two. A *slab* is the
// lines of one outer index. A block takes whole slabs, and climbs the tree of core/order.h in
// *levels*. In each, a thread joins a run of a few nodes, and the runs of all lines lie side by
// side, so that no warp idles. The block then reads its elements again, from the cache, and
// normalises them.
#pragma once

#include "../common/elementwise_tile.cuh"
#include "softmax.cuh"

namespace gp {

constexpr int kMostSlabThreads = 1024, kMostSlabLevels = 6;

struct SlabArgs {
    const char *in;
    char *out;
    int64_t in_stride, out_stride; // from one block's slabs to the next one's
    int64_t slabs;
    int slabs_each; // for a block
    Period slab, columns;
    int depth;
    struct Level {
        int count, run; // of the nodes of a line, and of those that a thread joins
        Period runs;    // of a line
        int place;      // of its results in shared memory
    } levels[kMostSlabLevels];
    gp_fold_params params;
};

// Joins the runs of one level. Node `at` of the block's is lift(nodes[at]), as (slab, node,
// column).
// A short run is padded (see padding_of).
template <class Softmax, int Run, bool HasColumns, class Node, class Lift>
__device__ __forceinline__ void join_runs(const SlabArgs &args, const SlabArgs::Level &level,
                                          int slabs, const Node *nodes, Node padding, Lift lift,
                                          typename Softmax::Fold::Acc *results) {
    using Fold = typename Softmax::Fold;
    const int columns = HasColumns ? int(args.columns.length) : 1, runs = int(level.runs.length);
#pragma unroll 1
    for (int id = threadIdx.x; id < slabs * runs * columns; id += blockDim.x) {
        const int row = HasColumns ? int(args.columns.wraps(id)) : id;
        const int slab = int(level.runs.wraps(row)), first = (row - slab * runs) * Run;
        const Node *from = nodes + ((slab * level.count + first - row) * columns + id);
        Node given[Run];
#pragma unroll
        for (int k = 0; k < Run; k++)
            given[k] = k == 0 || k < level.count - first ? from[k * columns] : padding;
        typename Fold::Acc items[Run];
#pragma unroll
        for (int k = 0; k < Run; k++) items[k] = lift(given[k]);
        auto total = tree_of<Fold>(items, Run);
        if (runs == 1) {
            const auto made = Softmax::normaliser(total, args.params.ending == GP_END_LOG_SOFTMAX);
            total = {made.top, made.scale};
        }
        results[id] = total;
    }
}

template <class Softmax, bool HasColumns, class... Rest>
__device__ __forceinline__ void climb_level(const SlabArgs &args, const SlabArgs::Level &level,
                                            Rest... rest) {
    if (level.run == 8)
        join_runs<Softmax, 8, HasColumns>(args, level, rest...);
    else if (level.run == 4)
        join_runs<Softmax, 4, HasColumns>(args, level, rest...);
    else
        join_runs<Softmax, 2, HasColumns>(args, level, rest...);
    __syncthreads();
}

template <class Softmax, bool HasColumns, bool TakesLog, class Element, class Acc>
__device__ __forceinline__ void normalise_slabs(const SlabArgs &args, int count, const Element *in,
                                                const Acc *normalisers, Element *out) {
    constexpr int kItems = 4;
    const auto normalised = [&](Element x, int at) {
        int line = int(args.slab.wraps(at));
        if (HasColumns) line = at + (line - int(args.columns.wraps(at))) * int(args.columns.length);
        const Acc made = normalisers[line];
        return Softmax::apply(x, {made.top, made.rest}, TakesLog, args.params);
    };
    // A warp takes kItems rows of 32 at a time.
    int at = threadIdx.x / kWarp * (kWarp * kItems) + threadIdx.x % kWarp;
#pragma unroll 1
    for (; at + (kItems - 1) * kWarp < count; at += blockDim.x * kItems) {
        Element items[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) items[k] = (in + at)[k * kWarp];
#pragma unroll
        for (int k = 0; k < kItems; k++)
            (out + at)[k * kWarp] = normalised(items[k], at + k * kWarp);
    }
#pragma unroll 1
    for (; at < count; at += kWarp) out[at] = normalised(in[at], at);
}

template <class Softmax, bool HasColumns>
__device__ __forceinline__ void take_slabs(const SlabArgs &args,
                                           typename Softmax::Fold::Acc *shared) {
    using Fold = typename Softmax::Fold;
    using Element = typename Softmax::Element;
    using Acc = typename Fold::Acc;
    const auto *in = reinterpret_cast<const Element *>(args.in + blockIdx.x * args.in_stride);
    auto *out = reinterpret_cast<Element *>(args.out + blockIdx.x * args.out_stride);
    const int slabs =
        int(gp_min(args.slabs - int64_t(blockIdx.x) * args.slabs_each, args.slabs_each));
    const auto lift = [&](Element x) { return Fold::lift(x, x, 0, args.params); };
    Acc *nodes = shared + args.levels[0].place;
    climb_level<Softmax, HasColumns>(args, args.levels[0], slabs, in,
                                     padding_of<Element>(args.params), lift, nodes);
#pragma unroll 1
    for (int k = 1; k < args.depth; k++) {
        const Acc *below = nodes;
        nodes = shared + args.levels[k].place;
        climb_level<Softmax, HasColumns>(
            args, args.levels[k], slabs, below, Acc{-INFINITY, 0}, [](Acc node) { return node; },
            nodes);
    }
    const int count = slabs * int(args.slab.length);
    if (args.params.ending == GP_END_LOG_SOFTMAX)
        normalise_slabs<Softmax, HasColumns, true>(args, count, in, nodes, out);
    else
        normalise_slabs<Softmax, HasColumns, false>(args, count, in, nodes, out);
}

template <class Softmax>
__global__ void __launch_bounds__(kMostSlabThreads)
    softmax_slabs(const __grid_constant__ SlabArgs args) {
    extern __shared__ __align__(16) unsigned char shared[];
    auto *nodes = reinterpret_cast<typename Softmax::Fold::Acc *>(shared);
    if (args.columns.length > 1)
        take_slabs<Softmax, true>(args, nodes);
    else
        take_slabs<Softmax, false>(args, nodes);
}

// A launch of that kernel on whole lines. It has no blocks if it cannot take them, or should not.
template <class Softmax> class SlabLaunch {
    static constexpr int kSize = sizeof(typename Softmax::Element);
    static constexpr int kLeastElements = 1024, kUsualElements = 4096, kMostSharedBytes = 48 * 1024;

    SlabArgs args{};
    int threads = 0;
    size_t shared_bytes = 0;

    static bool has_dense_slabs(const gp_chunk &chunk, const gp_span &span) {
        const int64_t columns = chunk.extent[GP_INNER];
        return (columns == 1 || span.stride[GP_INNER] == kSize) &&
               (chunk.extent[GP_LENGTH] == 1 || span.stride[GP_LENGTH] == columns * kSize);
    }

    // Tiles move such rows in vectors, and read them once.
    static bool fills_tiles(const gp_chunk &chunk) {
        const int64_t length = chunk.extent[GP_LENGTH];
        return chunk.extent[GP_INNER] == 1 && length >= 32 && length % 8 == 0 &&
               gp_lines_are_short(length, 1, kSize) && 8 * length >= 7 << gp_ceil_log2(length);
    }

    // Gives the nodes that it needs in shared memory. Levels take turns in two stretches of those.
    int plan_levels(int count, int lines) {
        int sizes[2] = {};
        do {
            const int run = count <= 2 ? 2 : count < 32 && (count - 1) % 8 < 4 ? 4 : 8;
            const int runs = int(gp_ceil_div(count, run)), turn = args.depth % 2;
            args.levels[args.depth++] = {count, run, Period(runs), turn * sizes[0]};
            sizes[turn] = most(sizes[turn], runs * lines);
            count = runs;
        } while (count > 1);
        return sizes[0] + sizes[1];
    }

  public:
    int64_t blocks = 0;

    SlabLaunch(const gp_fold_spec &spec, const gp_chunk &chunk) {
        const int64_t slabs = chunk.extent[GP_OUTER], columns = chunk.extent[GP_INNER];
        const int64_t slab = chunk.extent[GP_LENGTH] * columns;
        const gp_span &in = chunk.in[0], &out = chunk.out;
        if (chunk.in[1].data != nullptr || slab > Period::kLongest || fills_tiles(chunk) ||
            !has_dense_slabs(chunk, in) || !has_dense_slabs(chunk, out))
            return;
        const int processors = most(multiprocessors(), 1);
        // Tiles would spread a few wide slabs over more multiprocessors.
        if (slab > 2 * kUsualElements && columns * kSize > GP_SOFTMAX_ROW_BYTES &&
            slabs < processors)
            return;
        const bool are_adjacent =
            in.stride[GP_OUTER] == slab * kSize && out.stride[GP_OUTER] == slab * kSize;
        if (!are_adjacent && slabs > 1 && slab < kLeastElements) return;
        const int64_t share = gp_max(slabs * slab / (4 * processors), kLeastElements);
        const int each = are_adjacent ? int(gp_max(gp_min(share, kUsualElements) / slab, 1)) : 1;
        args = {in.data,
                out.data,
                each * in.stride[GP_OUTER],
                each * out.stride[GP_OUTER],
                slabs,
                each,
                Period(slab),
                Period(columns)};
        args.params = spec.params;
        shared_bytes = plan_levels(int(chunk.extent[GP_LENGTH]), each * int(columns)) *
                       sizeof(typename Softmax::Fold::Acc);
        if (shared_bytes > kMostSharedBytes) return;
        blocks = gp_ceil_div(slabs, each);
        // Where blocks are many, several small ones hide each other's barriers.
        const bool are_many = blocks > 2 * processors;
        const int64_t wanted = gp_ceil_div(each * slab, are_many ? 16 : 8);
        threads = int(gp_min(gp_round_up(wanted, kWarp), kMostSlabThreads / (are_many ? 2 : 1)));
    }

    cudaError_t run(cudaStream_t stream) const {
        return launch(softmax_slabs<Softmax>, blocks, threads, shared_bytes, stream, args);
    }
};

} // namespace gp
