// Prefill in plain float32, for the dtypes that tensor cores cannot take.
#include "prefill.cuh"

namespace gp {
namespace {

// The `Math` for prefill.cuh. It reads any dtype and layout, into tiles of float32.
template <int Channels> struct PlainMath {
    static constexpr bool kExists = true;
    static constexpr int kChannels = Channels, kBands = 1, kResident = 2;
    static constexpr int kWarps = Channels > 128 ? 2 : 4, kStep = 8 * kWarps;
    using Tile = SharedTile<4 * Channels>;
    using Scores = Fragments<kBands, kStep>;

    static __device__ bool loads_columns(const gp_attention &) { return false; }

    // The loop stays rolled, and holds the test of the dtype, to keep the kernel small.
    template <int Rows>
    static __device__ __forceinline__ void widen(Tile to, const RowSource &from, int head_size) {
        const int lane = threadIdx.x % kWarp, size = gp_dtype_size(from.dtype);
        const char *own = from.array.data + __shfl_sync(~0U, from.offset, lane / (kWarp / Rows));
#pragma unroll 2
        for (int chunk = lane % (kWarp / Rows); chunk < head_size / 4; chunk += kWarp / Rows) {
            const char *at = own + gp_channel_offset(&from.array, size, 4 * chunk);
            const auto four = [&](gp_dtype dtype) {
                const int64_t next = from.array.channel;
                return float4{gp_read_float(at, dtype), gp_read_float(at + next, dtype),
                              gp_read_float(at + 2 * next, dtype),
                              gp_read_float(at + 3 * next, dtype)};
            };
            *reinterpret_cast<float4 *>(to.at(lane / (kWarp / Rows), chunk)) =
                from.dtype == GP_F32    ? four(GP_F32)
                : from.dtype == GP_F16  ? four(GP_F16)
                : from.dtype == GP_BF16 ? four(GP_BF16)
                : from.dtype == GP_E4M3 ? four(GP_E4M3)
                                        : four(GP_E5M2);
        }
    }

    static __device__ __forceinline__ void load_queries(Tile to, const RowSource &from,
                                                        int head_size) {
        widen<16>(to, from, head_size);
    }

    template <bool>
    static __device__ __forceinline__ void load(Tile to, const RowSource &from,
                                                const gp_attention &a) {
        widen<kStep / kWarps>(to, from, a.pages.head_size);
    }

    static __device__ __forceinline__ void multiply_keys(Scores &scores, Tile queries, Tile keys,
                                                         int head_size) {
        const int g = threadIdx.x % kWarp / 4, t = threadIdx.x % 4;
#pragma unroll 2
        for (int chunk = 0; chunk < head_size / 4; chunk++) {
            const auto four = [&](Tile tile, int row, int later_rows) {
                return *reinterpret_cast<const float4 *>(tile.at(row, chunk, later_rows));
            };
#pragma unroll
            for (int r = 0; r < 2; r++) {
                const float4 q = four(queries, g, 8 * r);
                scores.each(r, [&](float &x, int column) {
                    const float4 k = four(keys, 2 * t + column % 8, column & -8);
                    x += fmaf(q.w, k.w, fmaf(q.z, k.z, fmaf(q.y, k.y, q.x * k.x)));
                });
            }
        }
    }

    static __device__ __forceinline__ void add_values(Fragments<kBands, Channels> &weighted,
                                                      Scores &weights, Tile values, int head_size) {
        const int t = threadIdx.x % 4;
        // Each of a row's four lanes in turn shares its weights.
#pragma unroll 1
        for (int owner = 0; owner < 4; owner++) {
            float shares[2][2 * Scores::kPairs];
#pragma unroll
            for (int n = 0; n < 4 * Scores::kPairs; n++)
                shares[n % 2][n / 2] =
                    __shfl_sync(~0U, weights.at(n % 2, n / 4, n / 2 % 2), owner, 4);
#pragma unroll
            for (int n = 0; n < Channels / 8; n++) {
                if (n % 4 == 0 && 8 * n >= head_size) break;
#pragma unroll
                for (int key = 0; key < 2 * Scores::kPairs; key++) {
                    const float2 v = reinterpret_cast<const float2 *>(
                        values.at(2 * owner + key % 2, t / 2, key / 2 * 8, 2 * n))[t % 2];
#pragma unroll
                    for (int r = 0; r < 2; r++) {
                        weighted.at(r, n, 0) = fmaf(shares[r][key], v.x, weighted.at(r, n, 0));
                        weighted.at(r, n, 1) = fmaf(shares[r][key], v.y, weighted.at(r, n, 1));
                    }
                }
            }
        }
    }

    static __device__ __forceinline__ void store(const gp_vectors &array, char *out, int channel,
                                                 float x, float y) {
        gp_write_float(out + channel * array.channel, array.dtype, x);
        gp_write_float(out + (channel + 1) * array.channel, array.dtype, y);
    }
};

} // namespace

cudaError_t prefill_plainly(const gp_attention &a, cudaStream_t stream) {
    return a.pages.head_size > 128 ? launch_prefill<PlainMath<256>>(a, stream)
                                   : launch_prefill<PlainMath<128>>(a, stream);
}

} // namespace gp
