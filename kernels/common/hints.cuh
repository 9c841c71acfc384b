// Loads with a hint for the L2 cache.
#pragma once

#include "basics.cuh"

namespace gp {

// A load of 4, 8 or 16 bytes that brings the 256 around them into the cache, from sm_80 on. Memory
// serves one such request faster than the several that misaligned warps would make.
template <class T> __device__ __forceinline__ T load_with_neighbours(const void *from) {
#if __CUDA_ARCH__ >= 800
    static_assert(alignof(T) == sizeof(T));
    unsigned w[sizeof(T) / 4];
    if constexpr (sizeof(T) == 4)
        asm volatile("ld.global.L2::256B.b32 %0, [%1];" : "=r"(w[0]) : "l"(from));
    else if constexpr (sizeof(T) == 8)
        asm volatile("ld.global.L2::256B.v2.b32 {%0, %1}, [%2];"
                     : "=r"(w[0]), "=r"(w[1])
                     : "l"(from));
    else
        asm volatile("ld.global.L2::256B.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                     : "l"(from));
    T value;
    memcpy(&value, w, sizeof value);
    return value;
#else
    return *static_cast<const T *>(from);
#endif
}

#ifndef __CUDACC_RTC__
// Whether most of what load_with_neighbours() brings in from the rows of this span is wanted.
inline bool has_dense_rows(const gp_span &span, const int64_t extent[GP_RANK], int size) {
    const int64_t row = extent[GP_INNER] * size;
    return gp_max(span.stride[GP_INNER], -span.stride[GP_INNER]) == size &&
           (row >= 1024 || span.stride[GP_LENGTH] == row);
}
#endif

} // namespace gp
