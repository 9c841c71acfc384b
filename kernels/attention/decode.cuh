// The split-KV (flash-decoding) kernel for sequences with one new token; core/attention.h defines
// the terms. A split is cut into four *strands*. A warp takes a strand in steps of a few tokens,
// with an online softmax of its own, and the strands' states are merged in order.
//
// A block takes one split, with a strand for each warp. Or it takes a bundle, and each warp merges
// the strands of one split as it goes. In both cases the block then merges its warps' states into a
// partial.
//
// A `Warp` class does the arithmetic: its constructor loads the queries, and run() does the rest.
// It also gives kHeads, kChannels and place() for SplitMemory, kGrain for look_up(), and kResident
// blocks for __launch_bounds__.
#pragma once

#include "plan.cuh"

namespace gp {

constexpr int kSplitWarps = GP_BUNDLE, kSplitThreads = kSplitWarps * kWarp;
constexpr int kMostTokens = GP_BUNDLE * GP_LONGEST_SPLIT;
constexpr int kKeys = 0, kValues = 1;

// What a block works on: a split or a bundle, for some of the query heads of one KV head.
struct Split {
    int64_t sequence, row;
    int kv_head, head, heads;
    int first, end;    // the tokens that the query sees
    int strand, share; // the tokens in a strand, a power of two, and those for each warp
    int64_t oldest;    // the age of token 0

    __device__ bool counts(int token) const { return token >= first && token < end; }

    // The warp's first step of `step` tokens, and the end of its tokens.
    __device__ int own_first(int step) const {
        return max(int(threadIdx.x / kWarp) * share, first & -step);
    }
    __device__ int own_end() const { return min(int(threadIdx.x / kWarp + 1) * share, end); }

    __device__ int end_of_strand(int token) const {
        return min((token | (strand - 1)) + 1, own_end());
    }

    __device__ float slope(const gp_attention &a, int h) const {
        return gp_slope_of(&a, sequence, head + min(h, heads - 1));
    }

    // Turns N scaled dot products into scores. The k-th has slope(k), and is of token(k).
    template <int N, class Slope, class Token>
    __device__ __forceinline__ void score(const gp_attention &a, float (&x)[N], Slope slope,
                                          Token token) const {
        if (a.softcap > 0 || a.slopes.data != nullptr) {
#pragma unroll
            for (int k = 0; k < N; k++) x[k] = gp_score(&a, x[k], slope(k), oldest - token(k));
        }
#pragma unroll
        for (int k = 0; k < N; k++) x[k] = counts(token(k)) ? x[k] : -INFINITY;
    }
};

template <int Heads, int Channels> struct SplitMemory {
    const char *tokens[2][kMostTokens]; // each one's key and value
    // Each warp's state, for the strands that it has finished.
    alignas(16) float weighted[kSplitWarps][Heads * Channels];
    float largest[kSplitWarps][Heads], totals[kSplitWarps][Heads];

    // The whole block takes part, and needs a barrier afterwards.
    __device__ __forceinline__ void clear() {
#pragma unroll
        for (int k = 0; k < Heads * Channels; k += 4 * kWarp)
            reinterpret_cast<float4 *>(weighted[threadIdx.x / kWarp] + k)[threadIdx.x % kWarp] = {};
        if (threadIdx.x < kSplitWarps * Heads)
            (&largest[0][0])[threadIdx.x] = -INFINITY, (&totals[0][0])[threadIdx.x] = 0;
    }

    // Merges a strand's largest score and total into the warp's, for each lane's head `h`. The
    // caller does the same for the weighted sums.
    __device__ __forceinline__ Merge absorb(int h, float strands_largest, float total,
                                            bool writes) {
        const int warp = threadIdx.x / kWarp;
        const Merge merge(largest[warp][h], strands_largest);
        total = merge(totals[warp][h], total);
        __syncwarp();
        if (writes) largest[warp][h] = merge.largest, totals[warp][h] = total;
        __syncwarp();
        return merge;
    }
};

// Reads N values of one of two types, with every load in flight at once.
template <class Narrow, class Wide, int N, class Place>
__device__ __forceinline__ void read_all(Wide (&values)[N], bool is_wide, Place place) {
    if (is_wide) {
#pragma unroll
        for (int n = 0; n < N; n++) values[n] = *reinterpret_cast<const Wide *>(place(n));
    } else {
#pragma unroll
        for (int n = 0; n < N; n++) values[n] = *reinterpret_cast<const Narrow *>(place(n));
    }
}

// Finds where the tokens are, and tells whether the block table had an entry out of range. A token
// that the query does not see gets the addresses of the nearest one that it does, so that every
// load is safe without a test. Values are loaded in aligned groups of `Grain` tokens.
template <int Grain>
__device__ __forceinline__ bool look_up(const gp_attention &a, const Split &split, int64_t start,
                                        const char *(&tokens)[2][kMostTokens]) {
    constexpr int kTokens = GP_LONGEST_SPLIT / kSplitThreads;
    const int bits = a.pages.page_bits, skipped = start & ((1 << bits) - 1);
    const char *table =
        a.blocks.data + split.sequence * a.blocks.row + (start >> bits) * a.blocks.column;
    bool is_bad = false;
    int64_t bad = 0;
    const auto look_up_some = [&](auto &blocks) {
        const auto position = [&](int n) {
            return skipped +
                   max(min(n * kSplitThreads + int(threadIdx.x), split.end - 1), split.first);
        };
        read_all<int32_t>(blocks, a.blocks.is_wide,
                          [&](int n) { return table + (position(n) >> bits) * a.blocks.column; });
#pragma unroll
        for (int n = 0; n < sizeof blocks / sizeof *blocks; n++) {
            const int token = n * kSplitThreads + threadIdx.x,
                      slot = position(n) & ((1 << bits) - 1);
            if (!gp_has_block(&a.pages, blocks[n])) is_bad = true, bad = blocks[n], blocks[n] = 0;
            tokens[kKeys][token] =
                a.pages.keys.data + gp_token_offset(&a.pages.keys, blocks[n], split.kv_head, slot);
            tokens[kValues][token] =
                a.pages.values.data +
                gp_token_offset(&a.pages.values, blocks[n], split.kv_head, slot & -Grain);
        }
    };
    int64_t few[kTokens], many[GP_BUNDLE * kTokens];
    split.end <= GP_LONGEST_SPLIT ? look_up_some(few) : look_up_some(many);
    if (is_bad) gp_record_error(a.errors, GP_BAD_BLOCK, bad);
    return __syncthreads_or(is_bad);
}

template <class Warp> using MemoryOf = SplitMemory<Warp::kHeads, Warp::kChannels>;

template <class Warp>
__device__ __forceinline__ void merge_warps(const MemoryOf<Warp> &s, int h, bool is_bad,
                                            int head_size, float *partial) {
    constexpr int kEach = Warp::kChannels / kWarp;
    const auto channel = [](int k) { return k * kWarp + int(threadIdx.x % kWarp); };
    float largest = s.largest[0][h], total = s.totals[0][h], sums[kEach];
#pragma unroll
    for (int k = 0; k < kEach; k++) sums[k] = s.weighted[0][Warp::place(h, channel(k))];
#pragma unroll
    for (int warp = 1; warp < kSplitWarps; warp++) {
        const Merge merge(largest, s.largest[warp][h]);
        largest = merge.largest, total = merge(total, s.totals[warp][h]);
#pragma unroll
        for (int k = 0; k < kEach; k++)
            sums[k] = merge(sums[k], s.weighted[warp][Warp::place(h, channel(k))]);
    }
#pragma unroll
    for (int k = 0; k < kEach; k++)
        if (channel(k) < head_size) partial[GP_WEIGHTED + channel(k)] = sums[k];
    if (threadIdx.x % kWarp == 0)
        partial[GP_LARGEST] = largest, partial[GP_TOTAL] = is_bad ? NAN : total;
}

// The query heads of a KV head are taken in *teams* of as many as a warp can hold.
template <class Warp> __host__ __device__ unsigned teams_of(const gp_attention &a) {
    return (a.group + Warp::kHeads - 1U) / Warp::kHeads;
}

// `split` has only its heads so far.
template <class Warp>
__device__ __forceinline__ void decode_split(const gp_attention &a, Item item, Split split,
                                             MemoryOf<Warp> &s) {
    const gp_reach reach = gp_reach_of(&a, item.sequence);
    if (item.number >= gp_partials_of(&a, &reach)) return;
    const int splits = gp_is_bundled(&a, &reach) ? GP_BUNDLE : 1;
    const int64_t start = gp_split_start(&reach, item.number * splits);
    split.sequence = item.sequence, split.row = reach.row, split.oldest = reach.end - 1 - start;
    split.first = gp_max(reach.first - start, 0);
    split.end = gp_min(reach.end - start, splits * reach.split_length);
    split.strand = reach.split_length / kSplitWarps, split.share = splits * split.strand;
    Warp warp(a, split);
    const bool is_bad = look_up<Warp::kGrain>(a, split, start, s.tokens);
    if (is_bad) split.end = 0;
    warp.run(a, split, s);
    __syncthreads();
    for (int h = threadIdx.x / kWarp; h < split.heads; h += kSplitWarps)
        merge_warps<Warp>(s, h, is_bad, a.pages.head_size,
                          gp_partial_at(&a, item.sequence, split.head + h, item.number));
}

// Consecutive tickets are the different heads of one split. They run at the same time, and read the
// same pages, or for one KV head the very same keys.
template <class Warp>
__global__ void __launch_bounds__(kSplitThreads, Warp::kResident)
    decode_splits(const __grid_constant__ gp_attention a) {
    extern __shared__ uint4 shared[];
    MemoryOf<Warp> &s = *reinterpret_cast<MemoryOf<Warp> *>(shared);
    const unsigned teams = teams_of<Warp>(a) * a.pages.heads, most = a.most_partials;
    for (unsigned ticket = blockIdx.x;; ticket = next_ticket(a, kDecoding, &shared->x)) {
        const unsigned number = ticket / teams, team = ticket % teams;
        Item item = {a.first + number / most, number % most};
        Split split;
        split.kv_head = team / teams_of<Warp>(a);
        const int skipped = team % teams_of<Warp>(a) * Warp::kHeads;
        split.head = split.kv_head * a.group + skipped;
        split.heads = min(Warp::kHeads, a.group - skipped);
        s.clear();
        follow_previous_kernel(); // as late as can be: nothing above reads global memory
        if (a.plan != nullptr && !find_item(a, kDecoding, number, item)) return;
        decode_split<Warp>(a, item, split, s);
        if (a.plan == nullptr) return;
    }
}

template <class Warp> cudaError_t launch_decoding(const gp_attention &a, cudaStream_t stream) {
    constexpr int kBytes = sizeof(MemoryOf<Warp>);
    if constexpr (kBytes > 48 * 1024)
        if (cudaError_t error = cudaFuncSetAttribute(
                decode_splits<Warp>, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes))
            return error;
    int64_t blocks = a.count * a.most_partials * teams_of<Warp>(a) * a.pages.heads;
    if (a.plan != nullptr) {
        int resident = 0;
        if (cudaError_t error =
                resident_blocks(decode_splits<Warp>, kSplitThreads, kBytes, resident))
            return error;
        blocks = gp_min(blocks, resident);
    }
    return launch(decode_splits<Warp>, blocks, kSplitThreads, kBytes, stream, a, true);
}

} // namespace gp
