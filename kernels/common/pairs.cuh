// Rounding two floats to a *pair* of 16-bit floats in one register. bfloat16 needs sm_80.
#pragma once

namespace gp {

template <bool IsBf16> __device__ __forceinline__ unsigned pair_of(float low, float high) {
    unsigned pair;
    if constexpr (IsBf16)
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
#if __CUDA_ARCH__ >= 800
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
        asm("{.reg .b16 low, high; cvt.rn.f16.f32 low, %2; cvt.rn.f16.f32 high, %1; "
            "mov.b32 %0, {low, high};}"
            : "=r"(pair)
            : "f"(high), "f"(low));
#endif
    return pair;
}

} // namespace gp
