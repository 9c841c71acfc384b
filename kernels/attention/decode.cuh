// The split-KV (flash-decoding) kernel for sequences with one new token; core/attention.h defines
// the terms. A block finds its split, and looks up the split's tokens in the block table. Its four
// warps take turns at steps of a few tokens, each with its own online softmax, and the block merges
// their states into a partial.
//
// A `Warp` class does the arithmetic: its constructor loads the queries, and run() does the rest.
// It also gives kHeads and kChannels for SplitMemory, kGrain for look_up(), and kResident blocks
// for __launch_bounds__.
#pragma once

#include "plan.cuh"

namespace gp {

constexpr int kSplitWarps = 4, kSplitThreads = kSplitWarps * kWarp;
constexpr int kKeys = 0, kValues = 1;

// What a block works on: a split, for some of the query heads of one KV head.
struct Split {
    int64_t sequence, row;
    int kv_head, head, heads;
    int first, end; // the tokens of the split that the query sees
    int64_t oldest; // the age of token 0

    __device__ bool counts(int token) const { return token >= first && token < end; }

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
    union {
        int64_t offsets[2][GP_LONGEST_SPLIT];             // of each token's key and value
        float weighted[kSplitWarps][Heads][Channels + 1]; // by the warps, once all are done
    };
    float largest[kSplitWarps][Heads], totals[kSplitWarps][Heads];
    unsigned ticket;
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
// that the query does not see gets the offsets of the nearest one that it does, so that every load
// is safe without a test. Values are loaded in aligned groups of `Grain` tokens.
template <int Grain>
__device__ __forceinline__ bool look_up(const gp_attention &a, const Split &split, int64_t start,
                                        int64_t (&offsets)[2][GP_LONGEST_SPLIT]) {
    constexpr int kTokens = GP_LONGEST_SPLIT / kSplitThreads;
    const auto position = [&](int n) {
        return start + max(min(n * kSplitThreads + int(threadIdx.x), split.end - 1), split.first);
    };
    const char *table = a.blocks.data + split.sequence * a.blocks.row;
    int64_t blocks[kTokens];
    read_all<int32_t>(blocks, a.blocks.is_wide, [&](int n) {
        return table + (position(n) >> a.pages.page_bits) * a.blocks.column;
    });
    bool is_bad = false;
#pragma unroll
    for (int n = 0; n < kTokens; n++) {
        if (n * kSplitThreads >= split.end) break;
        const int token = n * kSplitThreads + threadIdx.x;
        const int slot = position(n) & ((1 << a.pages.page_bits) - 1);
        if (!gp_has_block(&a.pages, blocks[n])) {
            gp_record_error(a.errors, GP_BAD_BLOCK, blocks[n]);
            is_bad = true;
            break;
        }
        offsets[kKeys][token] = gp_token_offset(&a.pages.keys, blocks[n], split.kv_head, slot);
        offsets[kValues][token] =
            gp_token_offset(&a.pages.values, blocks[n], split.kv_head, slot & -Grain);
    }
    return __syncthreads_or(is_bad);
}

template <int Heads, int Channels>
__device__ __forceinline__ void merge_warps(const SplitMemory<Heads, Channels> &s, int h,
                                            bool is_bad, int head_size, float *partial) {
    float largest = -INFINITY, total = 0, factors[kSplitWarps];
#pragma unroll
    for (int warp = 0; warp < kSplitWarps; warp++) largest = fmaxf(largest, s.largest[warp][h]);
#pragma unroll
    for (int warp = 0; warp < kSplitWarps; warp++) {
        factors[warp] = weight_of(s.largest[warp][h], largest);
        total = fmaf(factors[warp], s.totals[warp][h], total);
    }
#pragma unroll
    for (int first = 0; first < Channels; first += kWarp) {
        const int channel = first + threadIdx.x % kWarp;
        float sum = 0;
#pragma unroll
        for (int warp = 0; warp < kSplitWarps; warp++)
            sum = fmaf(factors[warp], s.weighted[warp][h][channel], sum);
        if (channel < head_size) partial[GP_WEIGHTED + channel] = sum;
    }
    if (threadIdx.x % kWarp == 0)
        partial[GP_LARGEST] = largest, partial[GP_TOTAL] = is_bad ? NAN : total;
}

// The query heads of a KV head are taken in *teams* of as many as a warp can hold.
template <class Warp> __host__ __device__ unsigned teams_of(const gp_attention &a) {
    return (a.group + Warp::kHeads - 1U) / Warp::kHeads;
}

template <class Warp>
__device__ __forceinline__ void decode_split(const gp_attention &a, Item item, unsigned team,
                                             SplitMemory<Warp::kHeads, Warp::kChannels> &s) {
    const gp_reach reach = gp_reach_of(&a, item.sequence);
    if (item.number >= reach.splits) return;
    const int64_t start = gp_split_start(&reach, item.number);
    const int kv_head = team / teams_of<Warp>(a), skipped = team % teams_of<Warp>(a) * Warp::kHeads;
    Split split = {item.sequence,
                   reach.row,
                   kv_head,
                   kv_head * a.group + skipped,
                   min(Warp::kHeads, a.group - skipped),
                   int(gp_max(reach.first - start, 0)),
                   int(gp_min(reach.end - start, reach.split_length)),
                   reach.end - 1 - start};
    Warp warp(a, split);
    const bool is_bad = look_up<Warp::kGrain>(a, split, start, s.offsets);
    if (is_bad) split.end = 0;
    warp.run(a, split, s);
    __syncthreads();
    for (int h = threadIdx.x / kWarp; h < split.heads; h += kSplitWarps)
        merge_warps(s, h, is_bad, a.pages.head_size,
                    gp_partial_at(&a, item.sequence, split.head + h, item.number));
}

// Consecutive tickets are the different heads of one split. They run at the same time, and read the
// same pages, or for one KV head the very same keys.
template <class Warp>
__global__ void __launch_bounds__(kSplitThreads, Warp::kResident)
    decode_splits(const __grid_constant__ gp_attention a) {
    __shared__ SplitMemory<Warp::kHeads, Warp::kChannels> s;
    const unsigned teams = teams_of<Warp>(a) * a.pages.heads, most = a.most_partials;
    follow_previous_kernel();
    for (unsigned ticket = blockIdx.x;; ticket = next_ticket(a, kDecoding, &s.ticket)) {
        const unsigned number = ticket / teams;
        Item item = {a.first + number / most, number % most};
        if (a.plan != nullptr && !find_item(a, kDecoding, number, item)) return;
        decode_split<Warp>(a, item, ticket % teams, s);
        if (a.plan == nullptr) return;
    }
}

template <class Warp> cudaError_t launch_decoding(const gp_attention &a, cudaStream_t stream) {
    int64_t blocks = a.count * a.most_partials * teams_of<Warp>(a) * a.pages.heads;
    if (a.plan != nullptr) {
        int resident = 0;
        if (cudaError_t error = resident_blocks(decode_splits<Warp>, kSplitThreads, 0, resident))
            return error;
        if (a.tune >> 4 & 15) resident = 132 * (a.tune >> 4 & 15); // TEMPORARY
        blocks = gp_min(blocks, resident);
    }
    return launch(decode_splits<Warp>, blocks, kSplitThreads, 0, stream, a, !(a.tune & 4));
}

} // namespace gp
