// Prefill on tensor cores, for 16-bit queries. The tiles hold the query's dtype, to which float8
// converts exactly.
#include "mma.cuh"
#include "prefill.cuh"

#if __CUDA_ARCH__ < 800
#pragma nv_diag_suppress 177 // the kernels for bfloat16 are empty there, so their parts go unused
#endif

namespace gp {
namespace {

// The `Math` for prefill.cuh. With `Copies` the caches have the query's dtype and dense rows, which
// are copied asynchronously. Others pass through registers, to be converted or transposed.
// A warp has `Bands` times 16 queries, which makes no difference to their bits.
template <bool IsBf16, int Channels, bool Copies, int Bands> struct TensorMath {
#if __CUDA_ARCH__ >= 800
    static constexpr bool kExists = true;
#else
    static constexpr bool kExists = !IsBf16;
#endif
    static constexpr int kChannels = Channels, kBands = Bands, kWarps = 4;
    static constexpr int kStep = Channels > 128 ? 32 : 64;
    static constexpr int kResident = Channels > 128 || Bands > 1 ? 2 : 3;
    static constexpr int kWarpKeys = kStep / kWarps;
    using Tile = SharedTile<2 * Channels>;
    using Scores = Fragments<kBands, kStep>;

    // vLLM's values have the tokens of a channel side by side.
    static __host__ __device__ bool loads_columns(const gp_attention &a) {
        return !Copies && a.pages.values.channel != gp_dtype_size(a.pages.dtype);
    }

    template <int Rows>
    static __device__ __forceinline__ void copy(Tile to, const RowSource &from, int head_size) {
        each_chunk<Rows>(
            to, from, head_size / 8, [&](int, const char *row, int chunk, char *place) {
                start_copy(reinterpret_cast<uint4 *>(place),
                           reinterpret_cast<const uint4 *>(row + chunk * from.array.chunk));
            });
    }

    static __device__ __forceinline__ uint4 widen(uint2 eight, gp_dtype dtype) {
        const unsigned words[] = {eight.x, eight.y};
        unsigned pairs[4];
#pragma unroll
        for (int n = 0; n < 4; n++) {
            pairs[n] = dtype == GP_E4M3 ? pair_in<GP_E4M3>(words, n) : pair_in<GP_E5M2>(words, n);
            if constexpr (IsBf16) {
                const float2 two = floats_of(pairs[n], false);
                pairs[n] = pair_of<true>(two.x, two.y);
            }
        }
        return {pairs[0], pairs[1], pairs[2], pairs[3]};
    }

    static __device__ __forceinline__ void convert(Tile to, const RowSource &from, int head_size) {
        uint2 held[kWarpKeys * Tile::kChunks / kWarp] = {};
        each_chunk<kWarpKeys>(
            to, from, head_size / 8, [&](int n, const char *row, int chunk, char *) {
                held[n] =
                    __ldg(reinterpret_cast<const uint2 *>(row + chunk / 2 * from.array.chunk) +
                          chunk % 2);
            });
        each_chunk<kWarpKeys>(to, from, head_size / 8, [&](int n, const char *, int, char *place) {
            *reinterpret_cast<uint4 *>(place) = widen(held[n], from.dtype);
        });
    }

    // A lane loads eight tokens of two channels. Those that are not wanted may hold NaN.
    template <bool IsFloat8>
    static __device__ __forceinline__ void transpose(Tile to, const RowSource &from,
                                                     int head_size) {
        using Eight = std::conditional_t<IsFloat8, uint2, uint4>;
        constexpr int kEach = Channels / 2 / kWarp, kLoads = kWarpKeys / 8 * kEach;
        const int lane = threadIdx.x % kWarp;
        Eight held[kLoads][2] = {};
#pragma unroll
        for (int n = 0; n < kLoads; n++) {
            const char *tokens = from.array.data + __shfl_sync(~0U, from.offset, n / kEach * 8);
            const int channel = 2 * (n % kEach * kWarp + lane);
#pragma unroll
            for (int k = 0; k < 2; k++)
                if (channel < head_size)
                    held[n][k] = __ldg(reinterpret_cast<const Eight *>(
                        tokens + (channel + k) * from.array.channel));
        }
#pragma unroll
        for (int n = 0; n < kLoads; n++) {
            uint4 x, y;
            if constexpr (IsFloat8)
                x = widen(held[n][0], from.dtype), y = widen(held[n][1], from.dtype);
            else
                x = held[n][0], y = held[n][1];
            const unsigned even[] = {x.x, x.y, x.z, x.w}, odd[] = {y.x, y.y, y.z, y.w};
#pragma unroll
            for (int k = 0; k < 8; k++) {
                const int row = n / kEach * 8 + k;
                const unsigned pair = __byte_perm(even[k / 2], odd[k / 2], k % 2 ? 0x7632 : 0x5410);
                reinterpret_cast<unsigned *>(to.at(k, lane / 4, row - k, n % kEach * 8))[lane % 4] =
                    row >= from.first && row < from.end ? pair : 0;
            }
        }
    }

    static __device__ __forceinline__ void load_queries(Tile to, const RowSource &from,
                                                        int head_size) {
        copy<16 * kBands>(to, from, head_size);
    }

    template <bool AreValues>
    static __device__ __forceinline__ void load(Tile to, const RowSource &from,
                                                const gp_attention &a) {
        const bool is_float8 = !Copies && from.dtype != a.query.dtype;
        const int size = a.pages.head_size;
        if (AreValues && loads_columns(a))
            is_float8 ? transpose<true>(to, from, size) : transpose<false>(to, from, size);
        else if (is_float8)
            convert(to, from, size);
        else
            copy<kWarpKeys>(to, from, size);
    }

    static __device__ __forceinline__ void multiply_keys(Scores &scores, Tile queries, Tile keys,
                                                         int) {
        const int lane = threadIdx.x % kWarp;
#pragma unroll
        for (int chunk = 0; chunk < Tile::kChunks; chunk += 2) {
            uint4 bands[kBands];
#pragma unroll
            for (int b = 0; b < kBands; b++)
                bands[b] = load_matrices<false>(queries.at(lane % 16, lane / 16, 16 * b, chunk));
#pragma unroll
            for (int n = 0; n < kStep / 8; n += 2) {
                const uint4 k = load_matrices<false>(
                    keys.at(lane / 16 * 8 + lane % 8, lane / 8 % 2, 8 * n, chunk));
#pragma unroll
                for (int b = 0; b < kBands; b++) {
                    multiply<IsBf16>(scores.parts[b][n], bands[b], {k.x, k.y});
                    multiply<IsBf16>(scores.parts[b][n + 1], bands[b], {k.z, k.w});
                }
            }
        }
    }

    // The weights come out of the first product in the very layout that the second takes them in.
    static __device__ __forceinline__ void add_values(Fragments<kBands, Channels> &weighted,
                                                      const Scores &weights, Tile values, int) {
        const int lane = threadIdx.x % kWarp;
#pragma unroll
        for (int n = 0; n < kStep / 8; n += 2) {
            uint4 bands[kBands];
#pragma unroll
            for (int b = 0; b < kBands; b++) {
                const float *x = weights.parts[b][n], *y = weights.parts[b][n + 1];
                bands[b] = {pair_of<IsBf16>(x[0], x[1]), pair_of<IsBf16>(x[2], x[3]),
                            pair_of<IsBf16>(y[0], y[1]), pair_of<IsBf16>(y[2], y[3])};
            }
#pragma unroll
            for (int chunk = 0; chunk < Tile::kChunks; chunk += 2) {
                const uint4 v = load_matrices<true>(values.at(lane % 16, lane / 16, 8 * n, chunk));
#pragma unroll
                for (int b = 0; b < kBands; b++) {
                    multiply<IsBf16>(weighted.parts[b][chunk], bands[b], {v.x, v.y});
                    multiply<IsBf16>(weighted.parts[b][chunk + 1], bands[b], {v.z, v.w});
                }
            }
        }
    }

    static __device__ __forceinline__ void store(const gp_vectors &, char *out, int channel,
                                                 float x, float y) {
        reinterpret_cast<unsigned *>(out)[channel / 2] = pair_of<IsBf16>(x, y);
    }
};

template <bool IsBf16, int Channels = 64>
cudaError_t prefill(const gp_attention &a, cudaStream_t stream) {
    if constexpr (Channels < GP_MOST_HEAD_SIZE)
        if (a.pages.head_size > Channels) return prefill<IsBf16, 2 * Channels>(a, stream);
    // With two bands, each key that a warp reads from shared memory serves twice the queries: on an
    // H100 a long prompt is 12% faster. With one, a few draft tokens keep twice the warps busy.
    constexpr int kMostBands = Channels > 128 ? 1 : 2;
    using General = TensorMath<IsBf16, Channels, false, kMostBands>;
    using Narrow = TensorMath<IsBf16, Channels, true, 1>;
    if (a.pages.dtype != a.query.dtype || General::loads_columns(a))
        return launch_prefill<General>(a, stream);
    if (a.rows * a.group <= a.sequences * Prefill<Narrow>::kRows)
        return launch_prefill<Narrow>(a, stream);
    return launch_prefill<TensorMath<IsBf16, Channels, true, kMostBands>>(a, stream);
}

} // namespace

cudaError_t prefill_on_tensor_cores(const gp_attention &a, cudaStream_t stream) {
    return a.query.dtype == GP_BF16 ? prefill<true>(a, stream) : prefill<false>(a, stream);
}

} // namespace gp
