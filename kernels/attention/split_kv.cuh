// The split-KV (flash-decoding) kernel that both kinds of attention share; core/attention.h defines
// the terms. A block finds its split, and looks up the split's tokens in the block table. Its four
// warps take turns at steps of a few tokens, each with its own online softmax, and the block merges
// their states into a partial.
//
// A `Warp` class does the arithmetic, in run(). It also gives kHeads and kChannels for Split,
// kGrain for prepare(), and kResident blocks for __launch_bounds__.
#pragma once

#include "../common/block.cuh"
#include "../common/launch.cuh"
#include "core/attention.h"

namespace gp {

constexpr int kSplitWarps = 4, kSplitThreads = kSplitWarps * kWarp;
constexpr int64_t kNoToken = INT64_MIN;
constexpr int kKeys = 0, kValues = 1;

struct Larger {
    __device__ float operator()(float x, float y) const { return fmaxf(x, y); }
};

// A block's shared memory. It works for `Heads` query heads of one KV head, on at most `Channels`
// channels.
template <int Heads, int Channels> struct Split {
    union {
        int64_t offsets[2][GP_SPLIT]; // of each token's key and value, or kNoToken
        float weighted[kSplitWarps][Heads][Channels + 1]; // by the warps, once all are done
    };
    alignas(16) float queries[Heads][Channels + 4]; // padded with zeros
    float slopes[Heads];
    int first, end; // the tokens of the split that the query sees
    int64_t oldest; // the age of token 0
    float largest[kSplitWarps][Heads], totals[kSplitWarps][Heads];

    __device__ bool counts(int token) const { return token >= first && token < end; }

    __device__ float score(const gp_attention &a, float dot, float slope, int token) const {
        return counts(token) ? gp_score(&a, dot, slope, oldest - token) : -INFINITY;
    }
};

// Maps a running number to a sequence and one of its splits. Only the GPU knows the lengths, so the
// block makes the prefix sum of the sequences' splits itself, kSplitThreads sequences at a time. It
// lives in shared memory, and every thread of the block must take part in each call.
struct SplitFinder {
    int64_t starts[kSplitThreads + 1], totals[kSplitWarps];
    int64_t next; // the sequence after those in `starts`
    int64_t sequence, split;
    gp_reach reach;

    __device__ void start() {
        if (threadIdx.x == 0) next = starts[kSplitThreads] = 0;
        __syncthreads();
    }

    // Sets `sequence`, `split` and `reach`, or gives false past the last split. Numbers must
    // increase from call to call.
    __device__ __forceinline__ bool find(const gp_attention &a, int64_t number) {
        for (int64_t base; number >= (base = starts[kSplitThreads]);) {
            if (next >= a.sequences) return false;
            const int64_t own = next + threadIdx.x;
            const int64_t splits = own < a.sequences ? gp_reach_of(&a, own).splits : 0;
            starts[threadIdx.x + 1] = base + block_prefix_sum(splits, totals).before + splits;
            if (threadIdx.x == 0) starts[0] = base, next += kSplitThreads;
            __syncthreads();
        }
        if (number >= starts[threadIdx.x] && number < starts[threadIdx.x + 1]) {
            sequence = next - kSplitThreads + threadIdx.x, split = number - starts[threadIdx.x];
            reach = gp_reach_of(&a, sequence);
        }
        __syncthreads();
        return true;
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

// Fills `s` with the tokens' offsets, the queries and the slopes, and tells whether the block table
// had an entry out of range. A warp may load values in aligned groups of `Grain` tokens, so every
// token of a group that the query sees any of gets its offsets.
template <int Grain, int Heads, int Channels>
__device__ __forceinline__ bool prepare(Split<Heads, Channels> &s, const gp_attention &a,
                                        const SplitFinder &at, int kv_head, int head, int heads) {
    constexpr int kTokens = GP_SPLIT / kSplitThreads, kElements = Heads * Channels / kSplitThreads;
    const auto index = [](int n) { return n * kSplitThreads + int(threadIdx.x); };
    const gp_reach reach = at.reach;
    const int64_t start = gp_split_start(&reach, at.split);
    const int first = gp_max(reach.first - start, 0), end = gp_min(reach.end - start, GP_SPLIT);
    int64_t blocks[kTokens];
    uint32_t elements[kElements];
    read_all<int32_t>(blocks, a.blocks.is_wide, [&](int n) {
        const int64_t page = (start + min(index(n), end - 1)) >> a.pages.page_bits;
        return a.blocks.data + at.sequence * a.blocks.row + page * a.blocks.column;
    });
    read_all<uint16_t>(elements, a.query.dtype == GP_F32, [&](int n) {
        return gp_vector_at(&a.query, at.sequence, head + min(index(n) / Channels, heads - 1),
                            min(index(n) % Channels, a.pages.head_size - 1));
    });

    bool is_bad = false;
#pragma unroll
    for (int n = 0; n < kTokens; n++) {
        const int token = index(n), slot = token & ((1 << a.pages.page_bits) - 1);
        const bool is_near = (token | (Grain - 1)) >= first && (token & -Grain) < end;
        const bool exists = is_near && gp_has_block(&a.pages, blocks[n]);
        is_bad |= is_near && !exists;
        s.offsets[kKeys][token] =
            exists ? gp_token_offset(&a.pages.keys, blocks[n], kv_head, slot) : kNoToken;
        s.offsets[kValues][token] =
            exists ? gp_token_offset(&a.pages.values, blocks[n], kv_head, slot) : kNoToken;
    }
#pragma unroll
    for (int n = 0; n < kElements; n++) {
        const int h = index(n) / Channels, channel = index(n) % Channels;
        const float x = a.query.dtype == GP_F32   ? gp_f32_of_bits(elements[n])
                        : a.query.dtype == GP_F16 ? gp_widen_f16(elements[n])
                                                  : gp_widen_bf16(elements[n]);
        s.queries[h][channel] = h < heads && channel < a.pages.head_size ? x : 0;
    }
    if (threadIdx.x < Heads)
        s.slopes[threadIdx.x] =
            threadIdx.x < heads ? gp_slope_of(&a, at.sequence, head + threadIdx.x) : 0;
    if (threadIdx.x == 0) s.first = first, s.end = end, s.oldest = reach.end - 1 - start;
    return __syncthreads_or(is_bad);
}

template <int Heads, int Channels>
__device__ __forceinline__ void merge_warps(const Split<Heads, Channels> &s, int h, bool is_bad,
                                            int head_size, float *partial) {
    float largest = -INFINITY, total = 0, factors[kSplitWarps];
#pragma unroll
    for (int warp = 0; warp < kSplitWarps; warp++) largest = fmaxf(largest, s.largest[warp][h]);
#pragma unroll
    for (int warp = 0; warp < kSplitWarps; warp++) {
        factors[warp] = __expf(s.largest[warp][h] - gp_baseline(largest));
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

// Consecutive blocks take the different heads of one split. They run at the same time, and read the
// same pages, or for one KV head the very same keys.
template <class Warp>
__global__ void __launch_bounds__(kSplitThreads, Warp::kResident)
    attend_splits(const __grid_constant__ gp_attention a) {
    __shared__ Split<Warp::kHeads, Warp::kChannels> s;
    admit_next_kernel();
    const unsigned tiles = (a.group + Warp::kHeads - 1) / Warp::kHeads,
                   teams = tiles * a.pages.heads;
    const int kv_head = blockIdx.x % teams / tiles, skipped = blockIdx.x % tiles * Warp::kHeads;
    const int head = kv_head * a.group + skipped, heads = min(Warp::kHeads, a.group - skipped);
    __shared__ SplitFinder at;
    at.start();
    for (int64_t number = blockIdx.x / teams; at.find(a, number); number += gridDim.x / teams) {
        const bool is_bad = prepare<Warp::kGrain>(s, a, at, kv_head, head, heads);
        Warp::run(a, s);
        __syncthreads();
        for (int h = threadIdx.x / kWarp; h < heads; h += kSplitWarps)
            merge_warps(s, h, is_bad, a.pages.head_size,
                        gp_partial_at(&a, at.sequence, head + h, at.split));
        __syncthreads();
    }
}

template <class Warp> cudaError_t launch_splits(const gp_attention &a, cudaStream_t stream) {
    // Block tables may be far wider than the sequences are long, and even an idle block takes time.
    // So the grid is capped, and the kernel has a grid-stride loop over the splits.
    constexpr int64_t kMostBlocks = 8192;
    const int64_t teams = gp_ceil_div(a.group, Warp::kHeads) * a.pages.heads;
    const int64_t splits = gp_min(a.sequences * a.most_splits, gp_ceil_div(kMostBlocks, teams));
    return launch(attend_splits<Warp>, splits * teams, kSplitThreads, 0, stream, a);
}

// Sets `done` if tensor cores can make the partials, and then queues that.
cudaError_t attend_on_tensor_cores(const gp_attention &a, cudaStream_t stream, bool &done);

} // namespace gp
