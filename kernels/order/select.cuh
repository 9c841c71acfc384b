// What the kernels of selection share (core/select.h). A `Key` is 64 bits wide for elements of 8
// bytes and else 32, so each kernel has two instances.
#pragma once

#include "../common/launch.cuh"
#include "../common/warp.cuh"
#include "core/sift.h"

namespace gp {

using Count = unsigned long long;

// Gives work(a Key for these elements).
template <class Work> cudaError_t by_key_width(const gp_keying &keying, Work work) {
    if (keying.key.size == 8) return work(uint64_t());
    return work(uint32_t());
}

// The bits of the first `count` elements that are `step` bytes apart, and zeros for the other
// items.
template <class Key, int N>
__device__ __forceinline__ void load_elements(Key (&items)[N], const char *from, int64_t step,
                                              int count, int size) {
    const auto load = [&](auto word) {
#pragma unroll
        for (int k = 0; k < N; k++, from += step)
            items[k] = k < count ? __ldg(reinterpret_cast<const decltype(word) *>(from)) : 0;
    };
    if (sizeof(Key) == 8 || size == 4) return load(Key());
    if (size == 2) return load(uint16_t());
    load(uint8_t());
}

template <class Key, int N>
__device__ __forceinline__ void keys_of(const Key (&elements)[N], Key (&keys)[N],
                                        const gp_key &key) {
    const auto convert = [&](auto key_of) {
#pragma unroll
        for (int k = 0; k < N; k++) keys[k] = Key(key_of(elements[k]));
    };
    if (sizeof(Key) == 8)
        convert([&](Key x) { return gp_key64(x, &key); });
    else if (key.size == 4)
        convert([&](Key x) { return gp_key32(x, &key); });
    else if (key.size == 2)
        convert([&](Key x) { return gp_key16(x, &key); });
    else
        convert([&](Key x) { return gp_key8(x, &key); });
}

// All loads come before the first use, so that their latencies overlap.
template <class Key, int N>
__device__ __forceinline__ void load_keys(Key (&keys)[N], const char *from, int64_t step, int count,
                                          const gp_key &key) {
    load_elements(keys, from, step, count, key.size);
    keys_of(keys, keys, key);
}

// How many of a thread's N items exist, if they are `Threads` apart and `left` elements remain from
// its first one on.
template <int N, int Threads> __device__ __forceinline__ int items_within(int64_t left) {
    return (int(gp_min(gp_max(left, 0), N * Threads)) + Threads - 1) / Threads;
}

// These two are long, so the kernels of a file share one copy.
inline __device__ __attribute__((noinline)) gp_neighbours neighbours_of(const gp_selecting &s,
                                                                        int64_t k, int64_t valid) {
    return gp_neighbours_of(&s.wanted, k, valid, s.lines.length);
}

inline __device__ __attribute__((noinline)) void store_quantile(const gp_selecting &s, int64_t line,
                                                                int64_t k, gp_neighbours n,
                                                                uint64_t lower, uint64_t upper) {
    gp_store_quantile(&s, line, k, n, lower, upper);
}

// A sift of `count` lines from `first` on (sift.cu). The spec's arrays are those of the first line,
// and each other line's follow at the pitches below, or for `kept` at the capacity.
constexpr int kSplitterPitch = GP_MOST_SPLITTERS_ON_GPU + 1, kCountPitch = 2 * kSplitterPitch;

cudaError_t sift_lines(const gp_sifting &spec, const gp_strided_lines &lines, int64_t first,
                       int64_t count, cudaStream_t stream);

// Selection from lines that are too long for a block (select_long.cu).
size_t long_selection_bytes(const gp_selecting &s);
cudaError_t select_from_long_lines(const gp_selecting &s, char *scratch, cudaStream_t stream);

} // namespace gp
