// Loading a tile of a variance's elements from a narrower dtype (`widens` in gp_fold_spec). An
// integer goes into the mantissa of 2^23 or 2^52, which spares the slow conversion.
#pragma once

#include "fold.cuh"

namespace gp {

template <class Fold>
constexpr bool kMayWiden = kIsOneOf<Fold, Fold_moments_f32, Fold_moments_f64, Fold_moments_c128>;

template <class Shape>
__device__ __forceinline__ void load_widened(Fold_moments_c128, const Tile<Shape> &tile,
                                             const Traffic &traffic, gp_dtype,
                                             unsigned char *shared, Wrapped layout) {
    tile.template load_as<gp_c64>(
        traffic, shared, [](gp_c64 z) { return gp_make_c128(z.re, z.im); }, layout);
}

template <class Shape>
__device__ __forceinline__ void load_widened(Fold_moments_f64, const Tile<Shape> &tile,
                                             const Traffic &traffic, gp_dtype dtype,
                                             unsigned char *shared, Wrapped layout) {
    const unsigned sign = dtype == GP_I32 ? 1U << 31 : 0;
    const auto in_mantissa = [](unsigned x) { return __hiloint2double(0x43300000, int(x)); };
    tile.template load_as<unsigned>(
        traffic, shared, [&](unsigned x) { return in_mantissa(x ^ sign) - in_mantissa(sign); },
        layout);
}

template <class Shape>
__device__ __forceinline__ void load_widened(Fold_moments_f32, const Tile<Shape> &tile,
                                             const Traffic &traffic, gp_dtype dtype,
                                             unsigned char *shared, Wrapped layout) {
    const bool is_float = dtype == GP_F16 || dtype == GP_BF16;
    const unsigned sign = dtype == GP_I8 ? 0x80 : dtype == GP_I16 ? 0x8000 : 0;
    const unsigned top = dtype == GP_BOOL ? 1 : 0xff;
    const auto whole = [&](unsigned x) {
        return __uint_as_float(0x4b000000 | (x ^ sign)) - __uint_as_float(0x4b000000 | sign);
    };
    if (gp_dtype_size(dtype) == 1)
        tile.template load_as<uint8_t>(
            traffic, shared, [&](uint8_t x) { return whole(min(unsigned(x), top)); }, layout);
    else
        tile.template load_as<uint16_t>(
            traffic, shared,
            [&](uint16_t x) { return is_float ? gp_widen_half(x, dtype) : whole(x); }, layout);
}

} // namespace gp
