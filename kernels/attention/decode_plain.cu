// Decoding in plain float32, where tensor cores cannot do it (decode_mma.cu).
#include "decode.cuh"

namespace gp {
namespace {

// A `Warp` for decode.cuh that takes any dtype and layout. Its lanes divide the channels. Each
// step takes eight tokens and four query heads, leaves one score in lane 4 * token + head, and
// updates an online softmax.
template <gp_dtype Dtype, int Channels> struct PlainWarp {
    static constexpr int kHeads = 4, kChannels = Channels, kGrain = 1;
    static constexpr int kResident = Channels > 128 ? 2 : 3;
    static constexpr int kStep = kWarp / kHeads, kEach = Channels / kWarp;
    using Rows = float[kStep][kEach];
    uint32_t elements[kHeads * kEach]; // of the queries
    float scale, slope;

    __device__ __forceinline__ PlainWarp(const gp_attention &a, const Split &split)
        : scale(gp_dot_scale(&a, split.kv_head)), slope(split.slope(a, threadIdx.x % kHeads)) {
        read_all<uint16_t>(elements, a.query.dtype == GP_F32, [&](int n) {
            return gp_vector_at(&a.query, split.row, split.head + min(n / kEach, split.heads - 1),
                                min(channel(n), a.pages.head_size - 1));
        });
    }

    static __device__ int channel(int n) { return n % kEach * kWarp + threadIdx.x % kWarp; }

    static __device__ int place(int h, int channel) { return h * Channels + channel; }

    static __device__ __forceinline__ void fetch(const gp_pages &pages, const gp_cache &cache,
                                                 const char *const *tokens, Rows &rows) {
        const int lane = threadIdx.x % kWarp, size = gp_dtype_size(Dtype);
        const int64_t own = gp_channel_offset(&cache, size, lane);
        const int64_t step = gp_channel_offset(&cache, size, kWarp);
#pragma unroll
        for (int n = 0; n < kStep * kEach; n++) {
            const char *at = tokens[n / kEach] + own + n % kEach * step;
            __builtin_assume(__isGlobal(at));
            rows[n / kEach][n % kEach] =
                channel(n) < pages.head_size ? gp_read_float(at, Dtype) : 0;
        }
    }

    // Gives lane n the sum of every lane's terms[n]: a reduce-scatter by recursive halving.
    template <int Half = kWarp / 2>
    static __device__ __forceinline__ float own_sum(float (&terms)[kWarp]) {
        const bool is_upper = (threadIdx.x & Half) != 0;
#pragma unroll
        for (int n = 0; n < Half; n++) {
            const float low = terms[n], high = terms[n + Half];
            terms[n] = (is_upper ? high : low) + __shfl_xor_sync(~0U, is_upper ? low : high, Half);
        }
        if constexpr (Half > 1) own_sum<Half / 2>(terms);
        return terms[0];
    }

    __device__ __forceinline__ void run(const gp_attention &a, const Split &split,
                                        SplitMemory<kHeads, Channels> &s) const {
        float queries[kHeads][kEach];
#pragma unroll
        for (int n = 0; n < kHeads * kEach; n++) {
            const float x = a.query.dtype == GP_F32   ? gp_f32_of_bits(elements[n])
                            : a.query.dtype == GP_F16 ? gp_widen_f16(elements[n])
                                                      : gp_widen_bf16(elements[n]);
            queries[n / kEach][n % kEach] = channel(n) < a.pages.head_size ? x : 0;
        }
#pragma unroll 1
        for (int first = split.own_first(kStep); first < split.own_end();) {
            const int end = split.end_of_strand(first);
            run_strand(a, split, s, queries, first, end);
            first = end;
        }
    }

    __device__ __forceinline__ void run_strand(const gp_attention &a, const Split &split,
                                               SplitMemory<kHeads, Channels> &s,
                                               const float (&queries)[kHeads][kEach], int first,
                                               int end) const {
        const int lane = threadIdx.x % kWarp;
        float largest = -INFINITY, total = 0, weighted[kHeads][kEach] = {};
#pragma unroll 1
        for (; first < end; first += kStep) {
            Rows keys, values;
            fetch(a.pages, a.pages.keys, s.tokens[kKeys] + first, keys);
            fetch(a.pages, a.pages.values, s.tokens[kValues] + first, values);
            float dots[kWarp] = {};
#pragma unroll
            for (int k = 0; k < kEach; k++)
#pragma unroll
                for (int n = 0; n < kWarp; n++)
                    dots[n] = fmaf(keys[n / kHeads][k], queries[n % kHeads][k], dots[n]);
            float scores[] = {own_sum(dots) * scale};
            split.score(
                a, scores, [&](int) { return slope; }, [&](int) { return first + lane / kHeads; });
            const float score = scores[0];
            const float most = fmaxf(largest, warp_all(score, kHeads, kWarp, Larger()));
            const float factor = expf(largest - gp_baseline(most));
            const float weight = expf(score - gp_baseline(most));
            total = fmaf(total, factor, weight), largest = most;
#pragma unroll
            for (int n = 0; n < kWarp; n++) {
                const float old = n < kHeads ? __shfl_sync(~0U, factor, n) : 1;
                const float share = __shfl_sync(~0U, weight, n);
#pragma unroll
                for (int k = 0; k < kEach; k++) {
                    float &sum = weighted[n % kHeads][k];
                    sum = fmaf(share, values[n / kHeads][k], n < kHeads ? sum * old : sum);
                }
            }
        }
        total = warp_all(total, kHeads, kWarp, Sum());
        const Merge own = s.absorb(lane % kHeads, largest, total, lane < kHeads);
#pragma unroll
        for (int h = 0; h < kHeads; h++) {
            const Merge merge =
                shuffle_words(own, [=](unsigned word) { return __shfl_sync(~0U, word, h); });
#pragma unroll
            for (int k = 0; k < kEach; k++) {
                float &sum = s.weighted[threadIdx.x / kWarp][place(h, channel(k))];
                sum = merge(sum, weighted[h][k]);
            }
        }
    }
};

template <gp_dtype Dtype> cudaError_t decode(const gp_attention &a, cudaStream_t stream) {
    return a.pages.head_size > 128 ? launch_decoding<PlainWarp<Dtype, 256>>(a, stream)
                                   : launch_decoding<PlainWarp<Dtype, 128>>(a, stream);
}

} // namespace

cudaError_t decode_plainly(const gp_attention &a, cudaStream_t stream) {
    switch (a.pages.dtype) {
    case GP_F32: return decode<GP_F32>(a, stream);
    case GP_F16: return decode<GP_F16>(a, stream);
    case GP_BF16: return decode<GP_BF16>(a, stream);
    case GP_E4M3: return decode<GP_E4M3>(a, stream);
    default: return decode<GP_E5M2>(a, stream);
    }
}

} // namespace gp
