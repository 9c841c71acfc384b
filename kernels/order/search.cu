// Binary searches of a sorted table. A thread's searches advance together, so their loads overlap.
//
// Every search starts down the same tree, whose elements lie far apart in the table. So the ranks
// of its top levels are copied in breadth-first order (the Eytzinger layout, where node n has
// the children 2n and 2n + 1): a few levels to each block's shared memory, and for many searches of
// a long table some more to scratch that stays in the L2 cache.
#include "../common/elementwise_tile.cuh"
#include "../common/report.cuh"
#include "core/checked_search.h"
#include "core/search.h"
#include "ranking.cuh"

namespace gp {
namespace {

using SearchTile = ElementwiseTile<1, 4>;

// More would take their room from the L1 cache. On an H100, 12 levels are up to 80% slower.
constexpr int kSharedLevels = 8;

struct SearchArgs {
    Elements elements;
    Route in, out;
    gp_search_spec spec;
    int64_t tiles;
    int shared_levels, scratch_levels; // the second includes the first, or is 0
    // A thread takes its searches through this many last levels one after another. Their elements
    // share a cache line, which would be evicted between two steps if all were under way at once.
    int serial_levels;
    void *scratch;
    gp_index_report report;
    unsigned checkers; // the first so many blocks only check the table's order
};

template <class Word> __device__ Word element_at(const gp_search_spec &s, int64_t index) {
    return reinterpret_cast<const Word *>(s.table)[index * s.step];
}

template <class Word> __device__ Word radix_key_at(const gp_search_spec &s, int64_t index) {
    return radix_key_of(element_at<Word>(s, index), s.ordering);
}

template <class Word> __device__ Word rank_at(const gp_search_spec &s, int64_t index) {
    return Ranking<Word, false>(s.ordering).rank_of(element_at<Word>(s, index));
}

// The bits of a node's number, after the first, are the turns that lead to it.
template <class Word> __device__ Word rank_of_node(const gp_search_spec &s, unsigned node) {
    int64_t found = 0, left = s.length;
#pragma unroll 1
    for (int turn = 30 - __clz(int(node)); turn >= 0; turn--, left >>= 1)
        if (node >> turn & 1) found += left - (left >> 1);
    return rank_at<Word>(s, found + (left >> 1));
}

template <class Word>
__global__ void __launch_bounds__(kElementwiseThreads)
    copy_tree_top(const __grid_constant__ SearchArgs args) {
    const unsigned node = blockIdx.x * kElementwiseThreads + threadIdx.x;
    if (node > 0) static_cast<Word *>(args.scratch)[node] = rank_of_node<Word>(args.spec, node);
}

// Out of line, since its 128-bit arithmetic is long, and a thread has several keys.
__device__ __attribute__((noinline)) gp_neighbour neighbour_of(uint64_t key,
                                                               const gp_search_spec &spec) {
    return gp_neighbour_of(key, &spec);
}

template <class Word, bool Foreign>
__device__ __forceinline__ void search_tile(const SearchArgs &args, const SearchTile &tile,
                                            const Word *shared) {
    const gp_search_spec &s = args.spec;
    const Ranking<Word, false> ranking(s.ordering);
    Word bounds[SearchTile::kItems] = {};
    unsigned after_all = 0, inexact = 0; // a bit for each key
    const auto set_bound = [&](int k, Word key, bool right) {
        const Bound<Word> bound = ranking.bound_of(key, right);
        bounds[k] = bound.rank, after_all |= bound.admits_all << k;
    };
    if constexpr (Foreign) {
        uint64_t keys[SearchTile::kItems] = {};
        tile.load(args.in, keys);
#pragma unroll
        for (int k = 0; k < SearchTile::kItems; k++) {
            const gp_neighbour near = neighbour_of(keys[k], s);
            set_bound(k, Word(near.bits), near.right);
            inexact |= !near.is_exact << k;
        }
    } else {
        tile.load(args.in, bounds);
#pragma unroll
        for (int k = 0; k < SearchTile::kItems; k++) set_bound(k, bounds[k], s.right);
    }
    int64_t found[SearchTile::kItems] = {};
    unsigned nodes[SearchTile::kItems];
#pragma unroll
    for (unsigned &node : nodes) node = 1;
    int64_t left = s.length;
    const auto descend = [&](int levels, auto rank_for) {
#pragma unroll 1
        for (; levels > 0; levels--, left >>= 1) {
            Word met[SearchTile::kItems];
#pragma unroll
            for (int k = 0; k < SearchTile::kItems; k++) met[k] = rank_for(k);
#pragma unroll
            for (int k = 0; k < SearchTile::kItems; k++) {
                const bool is_before = met[k] < bounds[k];
                if (is_before) found[k] += left - (left >> 1);
                nodes[k] = 2 * nodes[k] + is_before;
            }
        }
    };
    descend(args.shared_levels, [&](int k) { return shared[nodes[k]]; });
    descend(args.scratch_levels - args.shared_levels,
            [&](int k) { return static_cast<const Word *>(args.scratch)[nodes[k]]; });
    descend(gp_bit_length(left) - args.serial_levels,
            [&](int k) { return rank_at<Word>(s, found[k] + (left >> 1)); });
#pragma unroll
    for (int k = 0; k < SearchTile::kItems; k++) {
#pragma unroll 1
        for (unsigned rest = unsigned(left); rest > 0; rest >>= 1)
            if (rank_at<Word>(s, found[k] + (rest >> 1)) < bounds[k])
                found[k] += rest - (rest >> 1);
        if (after_all >> k & 1) found[k] = s.length;
    }
    if (s.answer == GP_PLACE) return tile.store(args.out, found);
    uint8_t answers[SearchTile::kItems];
#pragma unroll
    for (int k = 0; k < SearchTile::kItems; k++) {
        bool is_there = !(inexact >> k & 1) && found[k] < s.length;
        if (is_there) {
            const Word element = element_at<Word>(s, found[k]);
            is_there = ranking.bound_of(element, false).rank == bounds[k] &&
                       !gp_is_key_of_nan(radix_key_of(element, s.ordering), &s);
        }
        answers[k] = is_there == (s.answer == GP_IS_THERE);
    }
    tile.store(args.out, answers);
}

template <class Word> __device__ __forceinline__ void check_order(const SearchArgs &args) {
    const gp_search_spec &s = args.spec;
    bool is_bad = false;
#pragma unroll 4
    for (int64_t at = blockIdx.x * kElementwiseThreads + threadIdx.x + 1; at < s.length;
         at += int64_t(args.checkers) * kElementwiseThreads) {
        const Word radix_key = radix_key_at<Word>(s, at);
        is_bad |= (radix_key_at<Word>(s, at - 1) > radix_key) | gp_is_key_of_nan(radix_key, &s);
    }
    if (is_bad) report_bad(args.report);
    report_checked(args.report, args.checkers);
}

// Such a table is sure to be bad, and so needs no search.
template <class Word> __device__ bool ends_below_start(const gp_search_spec &s) {
    return s.length > 0 && radix_key_at<Word>(s, s.length - 1) < radix_key_at<Word>(s, 0);
}

template <class Word, bool Foreign>
__global__ void __launch_bounds__(kElementwiseThreads, 4)
    search_tiles(const __grid_constant__ SearchArgs args) {
    extern __shared__ uint64_t memory[];
    Word *shared = reinterpret_cast<Word *>(memory);
    await_previous_kernel();
    if (blockIdx.x < args.checkers) return check_order<Word>(args);
    const bool is_in_vain = args.checkers > 0 && ends_below_start<Word>(args.spec);
#pragma unroll 1
    for (unsigned node = threadIdx.x + 1; node < 1U << args.shared_levels;
         node += kElementwiseThreads)
        shared[node] = args.scratch_levels > 0 ? static_cast<const Word *>(args.scratch)[node]
                                               : rank_of_node<Word>(args.spec, node);
    __syncthreads();
    if (is_in_vain) return;
#pragma unroll 1
    for (int64_t tile = blockIdx.x - args.checkers; tile < args.tiles;
         tile += gridDim.x - args.checkers)
        search_tile<Word, Foreign>(args, SearchTile(args.elements, tile), shared);
}

// A copied node must serve several searches, and the table must be too long for the L1 cache as it
// is. No levels are copied below those that take 8 MiB. Nor are the last few, whose elements share
// a cache line in the table.
int scratch_levels_for(const gp_search_spec &spec, const gp_chunk &chunk) {
    constexpr int kLeastSearches = 1 << 19, kMostUncopiedBytes = 128 << 10;
    constexpr int kSearchesANodeBits = 4, kMostBytesBits = 23, kLineBits = 6;
    const int64_t searches = gp_volume(chunk.extent);
    const int size_bits = log2_of(spec.ordering.size);
    if (searches < kLeastSearches || spec.length <= kMostUncopiedBytes >> size_bits) return 0;
    return least(least(gp_bit_length(searches) - kSearchesANodeBits, kMostBytesBits - size_bits),
                 gp_bit_length(spec.length) - least(kLineBits - size_bits, 4));
}

// On an H100 this gains up to 30%, for tables that the L1 cache holds a good part of.
int serial_levels_for(const gp_search_spec &spec) {
    constexpr int kLevels = 5, kLeastBytes = 256 << 10, kMostBytes = 4 << 20;
    const int size = spec.ordering.size;
    return spec.length > kLeastBytes / size && spec.length <= kMostBytes / size ? kLevels : 0;
}

template <class Word> cudaError_t search(SearchArgs args, cudaStream_t stream) {
    const auto kernel = args.spec.foreign ? search_tiles<Word, true> : search_tiles<Word, false>;
    int resident = 0;
    if (cudaError_t error =
            resident_blocks(kernel, kElementwiseThreads, sizeof(Word) << kSharedLevels, resident))
        return error;
    const int64_t blocks = gp_min(args.tiles, resident);
    args.shared_levels = least(kSharedLevels, gp_bit_length(args.spec.length));
    if (args.tiles > resident) args.serial_levels = serial_levels_for(args.spec);
    if (args.scratch_levels > 0)
        if (cudaError_t error =
                launch(copy_tree_top<Word>, (1 << args.scratch_levels) / kElementwiseThreads,
                       kElementwiseThreads, 0, stream, args))
            return error;
    if (args.report.checked != nullptr)
        args.checkers = unsigned(gp_min(args.spec.length / kElementwiseThreads + 1, resident));
    return launch(kernel, blocks + args.checkers, kElementwiseThreads,
                  sizeof(Word) << args.shared_levels, stream, args, true);
}

__global__ void __launch_bounds__(kElementwiseThreads)
    cast_keys_exactly(const __grid_constant__ gp_exact_cast c) {
    const int64_t index = int64_t(blockIdx.x) * kElementwiseThreads + threadIdx.x;
    if (index < c.count) gp_cast_one_exactly(&c, index);
}

} // namespace
} // namespace gp

size_t gp_kernel_search_scratch(const gp_search_spec *spec, const gp_chunk *chunk) {
    const int levels = gp::scratch_levels_for(*spec, *chunk);
    return levels == 0 ? 0 : size_t(spec->ordering.size) << levels;
}

size_t gp_kernel_search_and_check_scratch(const gp_checked_search *spec, const gp_chunk *chunk) {
    return gp_kernel_search_scratch(&spec->search, chunk);
}

cudaError_t gp_kernel_search(const gp_search_spec *spec, const gp_chunk *chunk, void *scratch,
                             cudaStream_t stream) {
    const gp_checked_search unchecked{*spec, {}};
    return gp_kernel_search_and_check(&unchecked, chunk, scratch, stream);
}

cudaError_t gp_kernel_search_and_check(const gp_checked_search *checked, const gp_chunk *chunk,
                                       void *scratch, cudaStream_t stream) {
    using namespace gp;
    const gp_search_spec *spec = &checked->search;
    const Elements all(chunk->extent);
    const int key_size = spec->foreign ? int(sizeof(uint64_t)) : spec->ordering.size;
    const SearchArgs args{all,
                          all.route(chunk->in[0], key_size),
                          all.route(chunk->out, spec->answer == GP_PLACE ? 8 : 1),
                          *spec,
                          gp_ceil_div(all.count, SearchTile::kTile),
                          0,
                          scratch_levels_for(*spec, *chunk),
                          0,
                          scratch,
                          checked->report,
                          0};
    return by_width(spec->ordering,
                    [&](auto word) { return search<decltype(word)>(args, stream); });
}

cudaError_t gp_kernel_cast_exactly(const gp_exact_cast *spec, cudaStream_t stream) {
    using namespace gp;
    return launch(cast_keys_exactly, gp_ceil_div(spec->count, kElementwiseThreads),
                  kElementwiseThreads, 0, stream, *spec);
}
