// Warp-wide scans and reductions, by shuffles. Every lane of the warp must take part in each call.
#pragma once

#include <string.h>

namespace gp {

constexpr int kWarpBits = 5;
constexpr int kWarp = 1 << kWarpBits;

// Moves a value of any type between lanes, with shuffle(word) for each of its words.
template <class T, class Shuffle>
__device__ __forceinline__ T shuffle_words(T value, Shuffle shuffle) {
    unsigned words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (unsigned &word : words) word = shuffle(word);
    memcpy(&value, words, sizeof(T));
    return value;
}

// The value held by the lane `distance` below, or the lane's own if there is none.
template <class T> __device__ __forceinline__ T shuffle_up(T value, int distance) {
    return shuffle_words(value, [=](unsigned word) { return __shfl_up_sync(~0U, word, distance); });
}

// The inclusive prefix sum over the warp, by a Kogge-Stone scan. That is not the order of
// core/order.h, so it is for integers.
template <class T> __device__ __forceinline__ T warp_prefix_sum(T value) {
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
        const T left = shuffle_up(value, distance);
        if (threadIdx.x % kWarp >= distance) value += left;
    }
    return value;
}

// A butterfly all-reduce: combines the lanes whose numbers differ by `first`, twice that and so on
// below `end`, and gives them all the result. The operator must commute.
template <class T, class Combine>
__device__ __forceinline__ T warp_all(T value, int first, int end, Combine combine) {
#pragma unroll
    for (int distance = first; distance < end; distance *= 2)
        value = combine(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}

struct Sum {
    template <class T> __device__ T operator()(T x, T y) const { return x + y; }
};

// One thread's place in the tree of core/order.h, where each thread holds one *piece* of a line.
// The pieces of a line are 2^shift threads apart, and the first `count` of its 2^levels pieces
// exist.
struct TreePlace {
    int shift, levels, count;

    __device__ int piece() const { return (threadIdx.x >> shift) & ((1 << levels) - 1); }

    // Joins this thread's node of `level` with the one before it, if together they make a node.
    template <class Monoid, class Acc, class GetLeft>
    __device__ __forceinline__ Acc join(Acc right, int level, GetLeft get_left) const {
        int span = (2 << level) - 1;
        if ((piece() & span) != span) return right;
        Acc left = get_left();
        return piece() - (span >> 1) < count ? Monoid::combine(left, right) : left;
    }
};

// Builds the levels of the tree that lie within a warp. Each thread gets the largest node that ends
// with its piece (see order.h), so short lines take a part of the warp each.
template <class Monoid, class Acc>
__device__ __forceinline__ Acc warp_tree(Acc value, const TreePlace &place) {
    int levels = min(place.levels, kWarpBits - place.shift);
#pragma unroll 1
    for (int level = 0; level < levels; level++) {
        Acc left = shuffle_up(value, 1 << (place.shift + level));
        value = place.join<Monoid>(value, level, [&] { return left; });
    }
    return value;
}

} // namespace gp
