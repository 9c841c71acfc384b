// Relaxed accesses, for words that other threads may write meanwhile. Plain ones would be a data
// race. Those of global memory go to the L2 cache, and so never see a stale copy in L1.
#pragma once

#include <stdint.h>

namespace gp {

__device__ __forceinline__ unsigned load_relaxed(const unsigned *word) {
    unsigned value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word));
    return value;
}

__device__ __forceinline__ uint64_t load_relaxed(const uint64_t *word) {
    uint64_t value;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(word));
    return value;
}

// Two words in one access, each of which is read whole.
__device__ __forceinline__ ulonglong2 load_relaxed(const ulonglong2 *words) {
    ulonglong2 value;
    asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(value.x), "=l"(value.y)
                 : "l"(words));
    return value;
}

__device__ __forceinline__ void store_relaxed(unsigned *word, unsigned value) {
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(word), "r"(value));
}

__device__ __forceinline__ void store_relaxed(uint64_t *word, uint64_t value) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(word), "l"(value));
}

// The same for a word of shared memory.
template <class T> __device__ __forceinline__ volatile T &shared_word(T &word) { return word; }

// CUDA's 64-bit atomics take this type, which is not uint64_t.
__device__ __forceinline__ unsigned long long *for_atomics(uint64_t *word) {
    return reinterpret_cast<unsigned long long *>(word);
}

} // namespace gp
