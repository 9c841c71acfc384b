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

// How the L2 cache treats keys and values, from sm_90 on. If they cannot all fit, they are the
// first to leave, so that the partials stay: 5% faster on an H100 at 64 MB. But while they do fit,
// that would cost a repeated call a fifth of its speed.
__device__ __forceinline__ uint64_t cache_policy(const gp_attention &a) {
    uint64_t first = 0, normal = 0;
#if __CUDA_ARCH__ >= 900
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal));
#endif
    return a.overflows_cache ? first : normal;
}

// Leaves the words as they are unless `exists`. With the test inside the instruction, the compiler
// shares the work on addresses among neighbouring loads.
template <int Words>
__device__ __forceinline__ void load(unsigned (&w)[Words], const char *from, bool exists,
                                     uint64_t policy) {
#define GP_IF(test) "{.reg .pred p; setp.ne.b32 p, " test ", 0; @p ld.global.nc.L1::no_allocate."
#if __CUDA_ARCH__ >= 900
#define GP_LOAD(what, test, policy) GP_IF(test) "L2::cache_hint.L2::128B." what ", " policy ";}"
#else
#define GP_LOAD(what, test, policy) GP_IF(test) "L2::128B." what ";}"
#endif
#define GP_INPUTS "l"(from), "r"(int(exists)), "l"(policy)
    if constexpr (Words == 4)
        asm volatile(GP_LOAD("v4.b32 {%0,%1,%2,%3}, [%4]", "%5", "%6")
                     : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
                     : GP_INPUTS);
    else if constexpr (Words == 2)
        asm volatile(GP_LOAD("v2.b32 {%0,%1}, [%2]", "%3", "%4")
                     : "+r"(w[0]), "+r"(w[1])
                     : GP_INPUTS);
    else
        asm volatile(GP_LOAD("b32 %0, [%1]", "%2", "%3") : "+r"(w[0]) : GP_INPUTS);
}

// Hides how an address was made. Otherwise the compiler turns a chain of additions into one 64-bit
// offset for each load, and keeps them all in registers.
__device__ __forceinline__ const char *advanced(const char *address, int64_t bytes) {
    asm("add.s64 %0, %0, %1;" : "+l"(address) : "l"(bytes));
    return address;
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
                                          const char *const *tokens, Lane lane, int first,
                                          uint64_t policy) {
#pragma unroll
        for (int k = 0; k < 2; k++) {
            const char *at = tokens[first + lane.token() + 2 * k] + lane.t * pages.keys.chunk;
#pragma unroll
            for (int n = 0; n < Channels / kEach / 4; n++, at = advanced(at, 4 * pages.keys.chunk))
                load(words[k][n], at, lane.t * kEach < pages.head_size - 4 * n * kEach, policy);
        }
    }

    __device__ __forceinline__ uint4 operand(int n) const {
        const int chunk = n / (kEach / 4), pair = n % (kEach / 4) * 2;
        return {pair_in<Dtype>(words[0][chunk], pair), pair_in<Dtype>(words[1][chunk], pair),
                pair_in<Dtype>(words[0][chunk], pair + 1),
                pair_in<Dtype>(words[1][chunk], pair + 1)};
    }
};

// Where a channel's sums are: in the n-th product, and in one of the two rows of the lanes of group
// g.
struct Holder {
    int n, g, row;
};

// Values whose channels are neighbours. A lane loads chunks of four tokens, and pairs those up.
template <gp_dtype Dtype, int Channels> struct ValueRows {
    static constexpr int kGrain = 1, kEach = GP_CHUNK_OF_CHANNELS / size_of(Dtype);
    unsigned words[4][Channels / kEach / 8][4] = {};

    static __device__ Holder holder(int channel) {
        const int chunk = channel / kEach;
        return {chunk / 8 * (kEach / 2) + channel % kEach / 2, chunk % 8, channel % 2};
    }

    __device__ __forceinline__ void fetch(const gp_pages &pages, const Split &split,
                                          const char *const *tokens, Lane lane, int first,
                                          uint64_t policy) {
#pragma unroll
        for (int k = 0; k < 4; k++) {
            const char *at = tokens[first + 4 * lane.t + k] + lane.g * GP_CHUNK_OF_CHANNELS;
#pragma unroll
            for (int n = 0; n < Channels / kEach / 8; n++)
                load(words[k][n], at + 8 * n * GP_CHUNK_OF_CHANNELS,
                     lane.g * kEach < pages.head_size - 8 * n * kEach, policy);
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

    static __device__ Holder holder(int channel) {
        return {channel / 16, channel % 8, channel / 8 % 2};
    }

    __device__ __forceinline__ void fetch(const gp_pages &pages, const Split &split,
                                          const char *const *tokens, Lane lane, int first,
                                          uint64_t policy) {
        const int token = first + 4 * lane.t;
        const char *at = tokens[token] + lane.g * pages.values.channel;
#pragma unroll
        for (int n = 0; n < Channels / 8; n++, at = advanced(at, 8 * pages.values.channel))
            load(words[n], at, 8 * n < pages.head_size, policy);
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
    using Memory = SplitMemory<kHeads, Channels>;
    const Lane lane;
    const uint64_t policy;
    OwnKeys keys;
    Values values;
    uint2 queries[kProducts] = {};
    float scales[2], slopes[2];

    __device__ __forceinline__ TensorWarp(const gp_attention &a, const Split &split)
        : policy(cache_policy(a)) {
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

    // In shared memory each lane keeps its four sums of a product together. Neighbouring products
    // are swizzled, so that they are in different banks when the block reads a head's channels.
    static __device__ int slot(int n, int lane) { return n * kWarp + (lane ^ n % 4); }

    static __device__ int place(int h, int channel) {
        const Holder at = Values::holder(channel);
        return slot(at.n, 4 * at.g + h / 2) * 4 + at.row * 2 + h % 2;
    }

    // The online softmax of a strand. Each lane has a part of the totals.
    struct Strand {
        float largest[2] = {-INFINITY, -INFINITY}, totals[2] = {}, weighted[kProducts][4] = {};
    };

    // Software pipelining: the keys of the next step, if there is one, and then its values, are
    // loaded as soon as their registers are free.
    __device__ __forceinline__ void step(const gp_attention &a, const Split &split, const Memory &s,
                                         Strand &strand, int first, bool has_next) {
        // Two chains of products, so that each need not wait for the last.
        float scores[4] = {}, others[4] = {}, factors[2];
#pragma unroll
        for (int n = 0; n < kProducts; n++)
            multiply<kIsBf16>(n % 2 ? others : scores, keys.operand(n), queries[n]);
        if (has_next) keys.fetch(a.pages, split, s.tokens[kKeys], lane, first + kStep, policy);
#pragma unroll
        for (int k = 0; k < 4; k++) scores[k] = (scores[k] + others[k]) * scales[k % 2];
        split.score(
            a, scores, [&](int k) { return slopes[k % 2]; },
            [&](int k) { return first + lane.token() + k / 2 * 2; });
#pragma unroll
        for (int h = 0; h < 2; h++) {
            float &x = scores[h], &y = scores[h + 2], &largest = strand.largest[h];
            const float most = fmaxf(largest, warp_all(fmaxf(x, y), 4, kWarp, Larger()));
            factors[h] = weight_of(largest, most);
            x = weight_of(x, most), y = weight_of(y, most);
            strand.totals[h] = fmaf(strand.totals[h], factors[h], x + y), largest = most;
        }
        const uint2 weights{transposed(pair_of<kIsBf16>(scores[0], scores[1])),
                            transposed(pair_of<kIsBf16>(scores[2], scores[3]))};
#pragma unroll
        for (int n = 0; n < kProducts; n++) {
#pragma unroll
            for (int k = 0; k < 4; k++) strand.weighted[n][k] *= factors[k % 2];
            multiply<kIsBf16>(strand.weighted[n],
                              {values.pair(n, 0, 0), values.pair(n, 1, 0), values.pair(n, 0, 2),
                               values.pair(n, 1, 2)},
                              weights);
        }
        if (has_next) values.fetch(a.pages, split, s.tokens[kValues], lane, first + kStep, policy);
    }

    __device__ __forceinline__ void finish(Memory &s, const Strand &strand) const {
        const auto absorb = [&](int h) {
            return s.absorb(2 * lane.t + h, strand.largest[h],
                            warp_all(strand.totals[h], 4, kWarp, Sum()), lane.g == 0);
        };
        const Merge even = absorb(0), odd = absorb(1);
#pragma unroll
        for (int n = 0; n < kProducts; n++) {
            float4 &sums = reinterpret_cast<float4 *>(
                s.weighted[threadIdx.x / kWarp])[slot(n, threadIdx.x % kWarp)];
            const float4 old = sums;
            const float *x = strand.weighted[n];
            sums = {even(old.x, x[0]), odd(old.y, x[1]), even(old.z, x[2]), odd(old.w, x[3])};
        }
    }

    __device__ __forceinline__ void run(const gp_attention &a, const Split &split, Memory &s) {
#if __CUDA_ARCH__ >= 800
        int first = split.own_first(kStep);
        const int end = split.own_end();
        if (first >= end) return;
        keys.fetch(a.pages, split, s.tokens[kKeys], lane, first, policy);
        values.fetch(a.pages, split, s.tokens[kValues], lane, first, policy);
        if (size_of(Dtype) == 1 && a.query.dtype == GP_BF16) narrow_queries();
#pragma unroll 1
        for (int stop = split.end_of_strand(first); first < end;
             stop = min(stop + split.strand, end)) {
            Strand strand;
#pragma unroll 1
            do step(a, split, s, strand, first, first + kStep < end);
            while ((first += kStep) < stop);
            finish(s, strand);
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
