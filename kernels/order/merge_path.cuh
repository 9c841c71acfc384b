// Merging pairs of sorted arrays by merge path (core/merge.h). One kernel finds the split at which
// each tile of the result starts. In the next, a block reads just the elements of its tile, and
// each thread searches those for a split of its own.
//
// A thread merges only radix keys, and notes in one bit which array each of its elements came from.
// A warp then turns each such word into 32 neighbouring elements of the result, and their
// positions.
#pragma once

#include "../common/warp.cuh"
#include "core/merge.h"
#include "radix_key.cuh"

namespace gp {

constexpr int kMergeThreads = 128, kMergeTile = kMergeThreads * kWarp;

// One tile of the result of a merge. Its kernels get a `Tiles`, which has `ordering`, `count`, room
// for as many `splits`, and `MergeTile at(index)`. The tiles of one merge are neighbours.
struct MergeTile {
    gp_merging pair; // with no ordering, which is the same for all
    int64_t diagonal;
    const int64_t *labels; // NULL, or the table through which positions are looked up
};

template <class Tiles>
__global__ void __launch_bounds__(kMergeThreads) find_splits(const __grid_constant__ Tiles tiles) {
    const int64_t index = int64_t(blockIdx.x) * kMergeThreads + threadIdx.x;
    if (index >= tiles.count) return;
    MergeTile tile = tiles.at(index);
    tile.pair.ordering = tiles.ordering;
    tiles.splits[index] = gp_merge_split(&tile.pair, tile.diagonal);
}

// Threads are 16 or 32 slots apart where the arrays alternate or do not overlap, so a gap after
// every 32 slots keeps them in different banks.
__host__ __device__ constexpr unsigned padded(unsigned slot) { return slot + slot / kWarp; }

// For 32 neighbouring elements of a tile: a bit for each that comes from `b`, and how many earlier
// ones of the tile do.
struct alignas(8) Choices {
    unsigned from_b, earlier;
};

// The radix keys are those from `a`, then those from `b`, and then at least one with every bit set.
template <class Key>
__device__ __forceinline__ Choices choose(const Key *keys, unsigned a_count, unsigned count) {
    const unsigned diagonal = threadIdx.x * kWarp, b_count = count - a_count;
    if (diagonal >= count) return {};
    unsigned a = diagonal - min(diagonal, b_count);
    for (unsigned end = min(diagonal, a_count); a < end;) {
        const unsigned middle = (a + end) / 2;
        if (keys[padded(middle)] <= keys[padded(a_count + diagonal - 1 - middle)])
            a = middle + 1;
        else
            end = middle;
    }
    Choices choices{0, diagonal - a};
    const unsigned both = a_count + diagonal; // the sum of the two slots that are compared first
    Key a_key = keys[padded(a)], b_key = keys[padded(both - a)];
#pragma unroll
    for (int k = 0; k < kWarp; k++) {
        const bool takes_b = (a >= a_count) | (b_key < a_key);
        if (takes_b) choices.from_b |= 1U << k;
        if (!takes_b) a++;
        const Key next = keys[padded(takes_b ? both + k + 1 - a : a)];
        (takes_b ? b_key : a_key) = next;
    }
    return choices;
}

template <class Word, class Tiles>
__global__ void __launch_bounds__(kMergeThreads, sizeof(Word) < 8 ? 8 : 4)
    merge_tiles(const __grid_constant__ Tiles tiles) {
    using Key = std::conditional_t<sizeof(Word) < 8, uint32_t, uint64_t>;
    constexpr int kAtOnce = 8; // guarded loads in flight
    __shared__ Key slots[padded(kMergeTile) + 1];
    __shared__ Choices choices[kMergeThreads];
    await_previous_kernel();
    const MergeTile tile = tiles.at(blockIdx.x);
    const gp_merging &m = tile.pair;
    const int64_t left = m.a_length + m.b_length - tile.diagonal, split = tiles.splits[blockIdx.x];
    const unsigned count = gp_min(left, kMergeTile);
    const unsigned a_count =
        gp_merge_share(split, left > kMergeTile ? tiles.splits[blockIdx.x + 1] : m.a_length, count);
    // Slot s holds a[a_start + s] if it is below a_count, and else b[b_start + s].
    const int64_t a_start = split, b_start = tile.diagonal - split - a_count;

    const Word *a = reinterpret_cast<const Word *>(m.a) + a_start + threadIdx.x;
    const Word *b = reinterpret_cast<const Word *>(m.b) + b_start + threadIdx.x;
    const int own_a = int(a_count - threadIdx.x), own_count = int(count - threadIdx.x);
    const auto load = [&](int step) { return __ldg((step < own_a ? a : b) + step); };
    Key *own_keys = slots + padded(threadIdx.x);
    Word elements[kWarp];
    if (count == kMergeTile) {
#pragma unroll
        for (int k = 0; k < kWarp; k++) elements[k] = load(k * kMergeThreads);
    } else {
        // Through shared memory, since 32 guarded loads at once would spill registers.
#pragma unroll kAtOnce
        for (int step = 0; step < kMergeTile; step += kMergeThreads)
            own_keys[padded(step)] = step < own_count ? load(step) : Word(tiles.ordering.last);
#pragma unroll
        for (int k = 0; k < kWarp; k++) elements[k] = Word(own_keys[padded(k * kMergeThreads)]);
    }
#pragma unroll
    for (int k = 0; k < kWarp; k++)
        own_keys[padded(k * kMergeThreads)] = radix_key_of(elements[k], tiles.ordering);
    if (threadIdx.x == 0) slots[padded(kMergeTile)] = Word(~Word(0));
    __syncthreads();
    choices[threadIdx.x] = choose(slots, a_count, count);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kWarp; k++) slots[k * kMergeThreads + threadIdx.x] = elements[k];
    __syncthreads();

    const unsigned lane_bit = 1U << threadIdx.x % kWarp;
    const Choices *own_choices = choices + threadIdx.x / kWarp;
    const auto slot_of = [&](int k) {
        const Choices c = own_choices[k * (kMergeThreads / kWarp)];
        const unsigned from_b = c.earlier + __popc(c.from_b & (lane_bit - 1));
        return c.from_b & lane_bit ? a_count + from_b : k * kMergeThreads + threadIdx.x - from_b;
    };
    if (m.values != nullptr) {
        Word *values = reinterpret_cast<Word *>(m.values) + tile.diagonal + threadIdx.x;
        const auto store = [&](int k) { values[k * kMergeThreads] = Word(slots[slot_of(k)]); };
        if (count == kMergeTile) {
#pragma unroll
            for (int k = 0; k < kWarp; k++) store(k);
        } else {
#pragma unroll 1
            for (int k = 0; k * kMergeThreads < own_count; k++) store(k);
        }
    }
    if (m.positions == nullptr) return;
    int64_t *positions = m.positions + tile.diagonal + threadIdx.x;
#pragma unroll 1
    for (int first = 0; first < kWarp; first += kAtOnce) {
        int64_t found[kAtOnce];
#pragma unroll
        for (int k = 0; k < kAtOnce; k++) {
            const unsigned slot = slot_of(first + k);
            found[k] = slot + (slot < a_count ? m.a_first + a_start : m.b_first + b_start);
            if (tile.labels != nullptr && (first + k) * kMergeThreads < own_count)
                found[k] = __ldg(tile.labels + found[k]);
        }
#pragma unroll
        for (int k = 0; k < kAtOnce; k++)
            if ((first + k) * kMergeThreads < own_count)
                positions[(first + k) * kMergeThreads] = found[k];
    }
}

template <class Tiles> cudaError_t merge_all(const Tiles &tiles, cudaStream_t stream) {
    if (cudaError_t error = launch(find_splits<Tiles>, gp_ceil_div(tiles.count, kMergeThreads),
                                   kMergeThreads, 0, stream, tiles))
        return error;
    return by_width(tiles.ordering, [&](auto word) {
        return launch(merge_tiles<decltype(word), Tiles>, tiles.count, kMergeThreads, 0, stream,
                      tiles, true);
    });
}

} // namespace gp
