// Decoding on tensor cores, for 16-bit queries, from sm_80 on.
//
// A warp takes 16 tokens at a step of an online softmax: scores = keys @ queries, and weighted +=
// values.T @ weights, with eight query heads as the columns. The inner axis of a product can be
// permuted freely if both operands agree, so each lane loads whole 16-byte chunks straight into its
// mma fragments, with no shared memory between. Lane 4 * g + t has the scores of two tokens for
// heads 2t and 2t + 1.
#include "decode.cuh"
#include "mma.cuh"

#if __CUDA_ARCH__ < 800
#pragma nv_diag_suppress 177 // the kernels are empty there, so their parts go unused
#endif

namespace gp {
namespace {

constexpr int kStep = 16;

template <int Words> __device__ __forceinline__ void load(unsigned (&w)[Words], const char *from) {
#define GP_LOAD "ld.global.nc.L1::no_allocate.L2::128B."
    if constexpr (Words == 4)
        asm volatile(GP_LOAD "v4.b32 {%0,%1,%2,%3}, [%4];"
                     : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                     : "l"(from));
    else if constexpr (Words == 2)
        asm volatile(GP_LOAD "v2.b32 {%0,%1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(from));
    else
        asm volatile(GP_LOAD "b32 %0, [%1];" : "=r"(w[0]) : "l"(from));
}

__host__ __device__ constexpr int size_of(gp_dtype dtype) { return dtype >= GP_E4M3 ? 1 : 2; }

// A lane's coordinates in an mma fragment: its group g of four lanes, and its place t in the group.
struct Lane {
    int g = threadIdx.x % kWarp / 4, t = threadIdx.x % 4;

    // The lane has the keys of tokens token() and token() + 2. In this order, the second product
    // needs the values of four consecutive tokens, from 4 * t on, in each lane.
    __device__ int token() const { return g / 2 * 4 + g % 2; }
};

template <gp_dtype Dtype, int Channels> struct Keys {
    static constexpr int kEach = GP_CHUNK_OF_CHANNELS / size_of(Dtype);
    unsigned words[2][Channels / kEach / 4][4] = {}; // channels past the head size stay 0

    // Where the lane's four channels of the n-th product start.
    static __device__ int channel(Lane lane, int n) {
        return (n / (kEach / 4) * 4 + lane.t) * kEach + n % (kEach / 4) * 4;
    }

    __device__ __forceinline__ void fetch(const gp_pages &pages, const Split &split,
                                          const int64_t *offsets, Lane lane, int first) {
#pragma unroll
        for (int k = 0; k < 2; k++) {
            const int64_t offset = offsets[first + lane.token() + 2 * k];
#pragma unroll
            for (int n = 0; n < Channels / kEach / 4; n++)
                if ((4 * n + lane.t) * kEach < pages.head_size)
                    load(words[k][n], pages.keys.data + lane.t * pages.keys.chunk + offset +
                                          4 * n * pages.keys.chunk);
        }
    }

    __device__ __forceinline__ uint4 operand(int n) const {
        const int chunk = n / (kEach / 4), pair = n % (kEach / 4) * 2;
        return {pair_in<Dtype>(words[0][chunk], pair), pair_in<Dtype>(words[1][chunk], pair),
                pair_in<Dtype>(words[0][chunk], pair + 1),
                pair_in<Dtype>(words[1][chunk], pair + 1)};
    }
};

// Values whose channels are neighbours. A lane loads chunks of four tokens, and pairs those up.
template <gp_dtype Dtype, int Channels> struct ValueRows {
    static constexpr int kGrain = 1, kEach = GP_CHUNK_OF_CHANNELS / size_of(Dtype);
    unsigned words[4][Channels / kEach / 8][4] = {};

    // The channel of one of the lane's two rows in the n-th product.
    static __device__ int channel(Lane lane, int n, int row) {
        return (n / (kEach / 2) * 8 + lane.g) * kEach + n % (kEach / 2) * 2 + row;
    }

    __device__ __forceinline__ void fetch(const gp_pages &pages, const Split &split,
                                          const int64_t *offsets, Lane lane, int first) {
#pragma unroll
        for (int k = 0; k < 4; k++) {
            const int64_t offset = offsets[first + 4 * lane.t + k];
#pragma unroll
            for (int n = 0; n < Channels / kEach / 8; n++)
                if ((8 * n + lane.g) * kEach < pages.head_size)
                    load(words[k][n],
                         pages.values.data + offset + (8 * n + lane.g) * GP_CHUNK_OF_CHANNELS);
        }
    }

    __device__ __forceinline__ unsigned pair(int n, int row, int token) const {
        const int chunk = n / (kEach / 2), word = n % (kEach / 2) / (kEach / 8);
        const unsigned x = words[token][chunk][word], y = words[token + 1][chunk][word];
        if constexpr (size_of(Dtype) == 2) return __byte_perm(x, y, row ? 0x7632 : 0x5410);
        const unsigned mixed = __byte_perm(x, y, n % 2 ? 0x7362 : 0x5140);
        return pair_in<Dtype>(&mixed, row);
    }
};

// Values whose tokens are neighbours, as in vLLM's layout. A lane loads four tokens of a channel.
template <gp_dtype Dtype, int Channels> struct ValueColumns {
    static constexpr int kGrain = 4;
    unsigned words[Channels / 8][size_of(Dtype)] = {};
    unsigned masks[2]; // zero the slots outside the split's range, which may hold NaN

    static __device__ int channel(Lane lane, int n, int row) { return 16 * n + 8 * row + lane.g; }

    __device__ __forceinline__ void fetch(const gp_pages &pages, const Split &split,
                                          const int64_t *offsets, Lane lane, int first) {
        const int token = first + 4 * lane.t;
        const int64_t offset = offsets[token];
#pragma unroll
        for (int n = 0; n < Channels / 8; n++)
            if (8 * n < pages.head_size)
                load(words[n], pages.values.data + lane.g * pages.values.channel + offset +
                                   8 * n * pages.values.channel);
#pragma unroll
        for (int k = 0; k < 2; k++)
            masks[k] = (split.counts(token + 2 * k) ? 0xffffU : 0) |
                       (split.counts(token + 2 * k + 1) ? 0xffff0000U : 0);
    }

    __device__ __forceinline__ unsigned pair(int n, int row, int token) const {
        return pair_in<Dtype>(words[2 * n + row], token / 2) & masks[token / 2];
    }
};

// The `Warp` for decode.cuh.
template <gp_dtype Dtype, int Channels, class Values> struct TensorWarp {
    static constexpr int kHeads = 8, kChannels = Channels, kGrain = Values::kGrain;
    static constexpr int kResident = Channels > 128 ? 1 : Channels *size_of(Dtype) > 128 ? 3 : 4;
    static constexpr int kProducts = Channels / 16;
    static constexpr bool kIsBf16 = Dtype == GP_BF16;
    using OwnKeys = Keys<Dtype, Channels>;
    const Lane lane;
    uint2 queries[kProducts] = {};
    float scales[2], slopes[2];

    __device__ __forceinline__ TensorWarp(const gp_attention &a, const Split &split) {
        const char *query = gp_vector_at(&a.query, split.row, split.head + lane.g, 0);
#pragma unroll
        for (int n = 0; n < kProducts; n++)
            if (lane.g < split.heads && OwnKeys::channel(lane, n) < a.pages.head_size)
                queries[n] =
                    *reinterpret_cast<const uint2 *>(query + 2 * OwnKeys::channel(lane, n));
#pragma unroll
        for (int h = 0; h < 2; h++)
            scales[h] = gp_dot_scale(&a, split.kv_head), slopes[h] = split.slope(a, 2 * lane.t + h);
    }

    // float8 keys are multiplied as float16. So a bfloat16 query is divided by a power of two that
    // brings it into that range, and the scale makes up for it.
    __device__ __forceinline__ void narrow_queries() {
        float largest = 0;
#pragma unroll
        for (const uint2 &query : queries) {
            const float2 x = floats_of(query.x, true), y = floats_of(query.y, true);
            largest =
                fmaxf(largest, fmaxf(fmaxf(fabsf(x.x), fabsf(x.y)), fmaxf(fabsf(y.x), fabsf(y.y))));
        }
        largest = warp_all(largest, 1, 4, Larger());
        const float power = gp_f32_of_bits((max(gp_f32_bits(largest) >> 23, 16U) - 15) << 23);
        const float inverse = 1 / power;
#pragma unroll
        for (uint2 &query : queries) {
            const float2 x = floats_of(query.x, true), y = floats_of(query.y, true);
            query = {pair_of<false>(x.x * inverse, x.y * inverse),
                     pair_of<false>(y.x * inverse, y.y * inverse)};
        }
#pragma unroll
        for (int h = 0; h < 2; h++) scales[h] *= __shfl_sync(~0U, power, (2 * lane.t + h) * 4);
    }

    __device__ __forceinline__ void run(const gp_attention &a, const Split &split,
                                        SplitMemory<kHeads, Channels> &s) {
#if __CUDA_ARCH__ >= 800
        const int warp = threadIdx.x / kWarp, end = split.end;
        int first = (split.first / kStep + warp) * kStep;
        OwnKeys keys;
        Values values;
        if (first < end) {
            keys.fetch(a.pages, split, s.offsets[kKeys], lane, first);
            values.fetch(a.pages, split, s.offsets[kValues], lane, first);
        }
        if (size_of(Dtype) == 1 && a.query.dtype == GP_BF16) narrow_queries();
        float largest[2] = {-INFINITY, -INFINITY}, totals[2] = {}, weighted[kProducts][4] = {};

        // Software pipelining: the next step's keys, and then its values, are loaded as soon as
        // their registers are free.
#pragma unroll 1
        for (int next; first < end; first = next) {
            next = first + kSplitWarps * kStep;
            // Two chains of products, so that each need not wait for the last.
            float scores[4] = {}, others[4] = {}, factors[2];
#pragma unroll
            for (int n = 0; n < kProducts; n++)
                multiply<kIsBf16>(n % 2 ? others : scores, keys.operand(n), queries[n]);
            if (next < end) keys.fetch(a.pages, split, s.offsets[kKeys], lane, next);
#pragma unroll
            for (int k = 0; k < 4; k++) scores[k] = (scores[k] + others[k]) * scales[k % 2];
            split.score(
                a, scores, [&](int k) { return slopes[k % 2]; },
                [&](int k) { return first + lane.token() + k / 2 * 2; });
#pragma unroll
            for (int h = 0; h < 2; h++) {
                float &x = scores[h], &y = scores[h + 2];
                const float most = fmaxf(largest[h], warp_all(fmaxf(x, y), 4, kWarp, Larger()));
                factors[h] = weight_of(largest[h], most);
                x = weight_of(x, most), y = weight_of(y, most);
                totals[h] = fmaf(totals[h], factors[h], x + y), largest[h] = most;
            }
            const uint2 weights{transposed(pair_of<kIsBf16>(scores[0], scores[1])),
                                transposed(pair_of<kIsBf16>(scores[2], scores[3]))};
#pragma unroll
            for (int n = 0; n < kProducts; n++) {
#pragma unroll
                for (int k = 0; k < 4; k++) weighted[n][k] *= factors[k % 2];
                multiply<kIsBf16>(weighted[n],
                                  {values.pair(n, 0, 0), values.pair(n, 1, 0), values.pair(n, 0, 2),
                                   values.pair(n, 1, 2)},
                                  weights);
            }
            if (next < end) values.fetch(a.pages, split, s.offsets[kValues], lane, next);
        }

        __syncthreads();
#pragma unroll
        for (int h = 0; h < 2; h++) {
            const int head = 2 * lane.t + h;
            const float total = warp_all(totals[h], 4, kWarp, Sum());
            if (lane.g == 0) s.largest[warp][head] = largest[h], s.totals[warp][head] = total;
#pragma unroll
            for (int n = 0; n < 2 * kProducts; n++)
                s.weighted[warp][head][Values::channel(lane, n / 2, n % 2)] =
                    weighted[n / 2][n % 2 * 2 + h];
        }
#endif
    }
};

template <gp_dtype Dtype, int Channels>
cudaError_t decode(const gp_attention &a, cudaStream_t stream) {
    if constexpr (Channels < GP_MOST_HEAD_SIZE)
        if (a.pages.head_size > Channels) return decode<Dtype, 2 * Channels>(a, stream);
    if (a.pages.values.channel == size_of(Dtype))
        return launch_decoding<TensorWarp<Dtype, Channels, ValueRows<Dtype, Channels>>>(a, stream);
    return launch_decoding<TensorWarp<Dtype, Channels, ValueColumns<Dtype, Channels>>>(a, stream);
}

} // namespace

cudaError_t decode_on_tensor_cores(const gp_attention &a, cudaStream_t stream) {
    switch (a.pages.dtype) {
    case GP_F16: return decode<GP_F16, 64>(a, stream);
    case GP_BF16: return decode<GP_BF16, 64>(a, stream);
    case GP_E4M3: return decode<GP_E4M3, 128>(a, stream);
    default: return decode<GP_E5M2, 128>(a, stream);
    }
}

} // namespace gp
