// Updating a table in global memory, so that a popular cell costs no more than any other.
#pragma once

#include "../common/elementwise_tile.cuh"

namespace gp {

// In a kernel that has a fence, atomicAdd becomes the instruction that returns the old value, even
// if that is unused. These are always the one that does not. `word` is in global memory.
__device__ __forceinline__ void add_to(uint64_t *word, uint64_t amount) {
    asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(word), "l"(amount));
}

__device__ __forceinline__ void add_to(unsigned *word, unsigned amount) {
    asm volatile("red.relaxed.gpu.global.add.u32 [%0], %1;" ::"l"(word), "r"(amount));
}

// Only a table of counts or integers can be narrow, so other updates are spared the test.
template <bool kMayBeNarrow>
__device__ __forceinline__ void add_to(const gp_table &table, int64_t index, uint64_t amount) {
    if (kMayBeNarrow && table.narrow)
        add_to(reinterpret_cast<unsigned *>(table.words) + index, unsigned(amount));
    else
        add_to(table.words + index, amount);
}

// A block's direct-mapped cache in shared memory, with no eviction: a slot belongs to the first
// word that asks for it. Popular words tend to come first, and the rest go to global atomics.
struct Cache {
    static constexpr unsigned kSlots = 2048, kVacant = ~0U;
    // Shared memory has no 64-bit addition, so halves carry into each other.
    unsigned tags[kSlots], low[kSlots], high[kSlots];

    // The tiles for each block, in whole waves. They are few, so that the cache follows the data.
    static int64_t block_tiles(int64_t tiles, int64_t resident_blocks) {
        constexpr int kMost = 128;
        return gp_ceil_div(tiles, resident_blocks * gp_ceil_div(tiles, resident_blocks * kMost));
    }

    __device__ void clear() {
        for (unsigned slot = threadIdx.x; slot < kSlots; slot += kElementwiseThreads)
            tags[slot] = kVacant, low[slot] = high[slot] = 0;
        __syncthreads();
    }

    // The slot that holds the index from now on, or kVacant. Neighbours do not collide, and nor do
    // multiples of a power of two.
    __device__ __forceinline__ unsigned find(uint64_t index) {
        const unsigned tag = unsigned(index),
                       slot = (tag + (tag / kSlots * 0x9e3779b9U >> 21)) % kSlots;
        if (index >= kVacant) return kVacant;
        unsigned owner = *static_cast<volatile unsigned *>(&tags[slot]);
        if (owner == kVacant) owner = atomicCAS(&tags[slot], kVacant, tag);
        return owner == kVacant || owner == tag ? slot : kVacant;
    }

    template <bool kMayBeNarrow>
    __device__ __forceinline__ void add(const gp_table &table, int64_t index, uint64_t amount) {
        const unsigned slot = find(index);
        if (slot == kVacant) return add_to<kMayBeNarrow>(table, index, amount);
        const unsigned lower = unsigned(amount);
        const unsigned upper = unsigned(amount >> 32) + (atomicAdd(&low[slot], lower) > ~lower);
        if (upper != 0) atomicAdd(&high[slot], upper);
    }

    template <bool kMayBeNarrow> __device__ void flush(const gp_table &table, gp_update update) {
        __syncthreads();
        for (unsigned slot = threadIdx.x; slot < kSlots; slot += kElementwiseThreads) {
            if (tags[slot] == kVacant) continue;
            if (update == GP_RAISE_PEAK)
                atomicMax(table.peaks + tags[slot], low[slot]);
            else
                add_to<kMayBeNarrow>(table, tags[slot], uint64_t(high[slot]) << 32 | low[slot]);
        }
    }
};

} // namespace gp
