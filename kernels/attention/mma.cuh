// The tensor cores' instructions (mma.sync) for 16-bit floats, which a register holds in *pairs*.
// bfloat16 needs sm_80.
#pragma once

#include "../common/pairs.cuh"
#include "core/convert.h"

namespace gp {

// sums += a (16 by 16) times b (16 by 8)
template <bool IsBf16>
__device__ __forceinline__ void multiply(float (&sums)[4], const uint4 &a, const uint2 &b) {
#define GP_SUMS "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
#if __CUDA_ARCH__ >= 800
#define GP_MMA(type)                                                                               \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, "              \
        "{%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                                                   \
        : GP_SUMS                                                                                  \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
    if constexpr (IsBf16)
        GP_MMA("bf16");
    else
        GP_MMA("f16");
#else
#define GP_HALF_MMA(upper, lower, column)                                                          \
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "          \
        "{%0,%1,%2,%3};"                                                                           \
        : GP_SUMS                                                                                  \
        : "r"(upper), "r"(lower), "r"(column))
    static_assert(!IsBf16);
    GP_HALF_MMA(a.x, a.y, b.x);
    GP_HALF_MMA(a.z, a.w, b.y);
#endif
}

__device__ __forceinline__ float2 floats_of(unsigned pair, bool is_bf16) {
    const uint16_t low = pair, high = pair >> 16;
    return is_bf16 ? float2{gp_widen_bf16(low), gp_widen_bf16(high)}
                   : float2{gp_widen_f16(low), gp_widen_f16(high)};
}

// The n-th two neighbouring elements of some words, as a pair. float8 becomes float16.
template <gp_dtype Dtype>
__device__ __forceinline__ unsigned pair_in(const unsigned *words, int n) {
    if constexpr (Dtype == GP_E5M2) {
        return __byte_perm(words[n / 2], 0, n % 2 ? 0x3424 : 0x1404);
    } else if constexpr (Dtype == GP_E4M3) {
        const uint16_t two = words[n / 2] >> n % 2 * 16;
#if __CUDA_ARCH__ >= 890
        unsigned pair;
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(two));
        return pair;
#else
        return pair_of<false>(gp_widen_e4m3(uint8_t(two)), gp_widen_e4m3(two >> 8));
#endif
    } else {
        return words[n];
    }
}

// An 8 by 8 matrix, of which each lane has a pair.
__device__ __forceinline__ unsigned transposed(unsigned pair) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
    return pair;
}

// Loads four such matrices from shared memory. Each lane gives the address of one of their rows.
template <bool Transposes> __device__ __forceinline__ uint4 load_matrices(const char *row) {
    uint4 m;
#define GP_LDMATRIX(how)                                                                           \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];"            \
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)                                      \
                 : "r"(unsigned(__cvta_generic_to_shared(row)))                                    \
                 : "memory")
    if constexpr (Transposes)
        GP_LDMATRIX(".trans");
    else
        GP_LDMATRIX("");
    return m;
}

} // namespace gp
