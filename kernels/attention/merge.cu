// The kernel that merges attention's partials into its result.
//
// A block takes 128 channels of one row and head. Each warp merges four neighbouring partials, and
// the first warp merges those results in order. If the partials were of single splits, the warps
// have made the bundles, and it first merges those in fours too. So the bits depend on neither the
// number of warps nor the bundling.
#include "plan.cuh"

namespace gp {
namespace {

constexpr int kSlab = 4 * kWarp, kMostWarps = 32;
// About as many as an H100 holds at once.
constexpr int64_t kWarpsInAll = 4096;

struct MergeArgs : gp_attention {
    int slabs;
};

// A partial, of which a lane has four channels.
struct State {
    float largest = -INFINITY, total = 0;
    float4 weighted = {};

    __device__ __forceinline__ void absorb(const State &next) {
        const Merge merge(largest, next.largest);
        largest = merge.largest, total = merge(total, next.total);
        weighted = {merge(weighted.x, next.weighted.x), merge(weighted.y, next.weighted.y),
                    merge(weighted.z, next.weighted.z), merge(weighted.w, next.weighted.w)};
    }
};

__device__ __forceinline__ State merge_all(const State (&states)[GP_BUNDLE]) {
    State merged = states[0];
#pragma unroll
    for (int k = 1; k < GP_BUNDLE; k++) merged.absorb(states[k]);
    return merged;
}

// Merges the first GP_BUNDLE of `count` partials, with all of their loads in flight at once.
__device__ __forceinline__ State merge_few(const float *partials, int count, int pitch,
                                           int channel) {
    State states[GP_BUNDLE];
#pragma unroll
    for (int k = 0; k < GP_BUNDLE; k++) {
        if (k >= count) continue;
        const float *partial = partials + k * pitch;
        const float2 header = *reinterpret_cast<const float2 *>(partial + GP_LARGEST);
        states[k] = {header.x, header.y,
                     *reinterpret_cast<const float4 *>(partial + GP_WEIGHTED + channel)};
    }
    return merge_all(states);
}

// `item.number` is the new token's place in its sequence.
__device__ __forceinline__ void merge_slab(const gp_attention &a, Item item, int head, int slab) {
    __shared__ float2 headers[kMostWarps];
    // One for each thread. With more than it needs, a multiprocessor would give up L1 cache, and
    // keep that setting for a decoding kernel that starts early: 8% slower on an H200.
    extern __shared__ float4 sums[];
    const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp, warps = blockDim.x / kWarp;
    const int channel = slab * kSlab + 4 * lane, pitch = gp_partial_floats(&a);
    const gp_reach reach = gp_reach_of(&a, item.sequence);
    const int64_t count = gp_partials_of(&a, &reach);
    const bool has_splits = reach.tokens == 1 && !gp_is_bundled(&a, &reach);
    const float *partials = gp_partial_at(&a, item.sequence, head, item.number * count);
    const float scale = gp_scale_of(&a.pages.values, head / a.group);
    const int64_t row = reach.row + item.number;
    char *out = gp_vector_at(&a.out, row, head, channel);
    follow_previous_kernel();

    State merged;
    merged.total = reach.is_bad ? NAN : 0;
    for (int64_t first = 0; first < count; first += warps * GP_BUNDLE) {
        const int left = gp_min(count - first, warps * GP_BUNDLE), own = warp * GP_BUNDLE;
        if (own < left) {
            const State few = merge_few(partials + (first + own) * pitch, left - own, pitch,
                                        min(channel, a.pages.head_size - 4));
            if (lane == 0) headers[warp] = {few.largest, few.total};
            sums[threadIdx.x] = few.weighted;
        }
        __syncthreads();
        const int results = warp == 0 ? (left + GP_BUNDLE - 1) / GP_BUNDLE : 0;
        for (int k = 0; k < results; k += GP_BUNDLE) {
            State few[GP_BUNDLE];
#pragma unroll
            for (int n = 0; n < GP_BUNDLE; n++)
                if (k + n < results)
                    few[n] = {headers[k + n].x, headers[k + n].y, sums[(k + n) * kWarp + lane]};
            if (has_splits) {
                merged.absorb(merge_all(few));
            } else {
#pragma unroll
                for (const State &next : few) merged.absorb(next);
            }
        }
        __syncthreads();
    }

    if (warp > 0 || channel >= a.pages.head_size) return;
    const float factor = gp_attended(1, merged.total, scale);
    const float weighted[] = {merged.weighted.x, merged.weighted.y, merged.weighted.z,
                              merged.weighted.w};
    // Adding 0 drops the sign of a zero, which is all that a merge with an empty state can change.
    const auto write = [&](gp_dtype dtype) {
#pragma unroll
        for (int k = 0; k < 4; k++)
            gp_write_float(out + k * a.out.channel, dtype, (weighted[k] + 0.0F) * factor);
    };
    a.out.dtype == GP_F16 ? write(GP_F16) : a.out.dtype == GP_BF16 ? write(GP_BF16) : write(GP_F32);
    if (channel == 0) gp_write_lse(&a, row, head, merged.largest, merged.total);
    if (channel == 0 && reach.is_bad)
        gp_record_error(a.errors, GP_BAD_LENGTH, gp_integer_at(&a.lengths, item.sequence, 0));
}

// It reads the plan and the tables before it waits for the partials. That is safe because the
// decoding kernel admits this one only after its own wait.
__global__ void __launch_bounds__(kMostWarps *kWarp)
    merge_splits(const __grid_constant__ MergeArgs a) {
    const int64_t each = gp_query_heads(&a) * int64_t(a.slabs);
    for (int64_t number = blockIdx.x;; number += gridDim.x) {
        const int64_t row = number / each;
        const unsigned within = number - row * each;
        Item item = {a.first + row, 0};
        if (a.offsets.data == nullptr ? row >= a.count : !find_item(a, kMerging, row, item)) break;
        merge_slab(a, item, within / a.slabs, within % a.slabs);
    }
    await_previous_kernel(); // or with no work, later kernels could overtake the earlier stages
}

} // namespace

cudaError_t merge_partials(const gp_attention &a, cudaStream_t stream) {
    const MergeArgs args{a, int(gp_ceil_div(a.pages.head_size, kSlab))};
    const int64_t rows = a.offsets.data == nullptr ? a.count : a.rows;
    const int64_t items = rows * gp_query_heads(&a) * args.slabs;
    int warps = gp_min(gp_ceil_div(a.most_partials, GP_BUNDLE), gp_ceil_div(kWarpsInAll, items));
    // Bundles that the warps make must come in whole fours, if a sequence can have more than one.
    if (gp_min(a.most_partials, a.most_unbundled) > GP_BUNDLE)
        warps = gp_round_up(warps, GP_BUNDLE);
    const int threads = least(warps, kMostWarps) * kWarp;
    return launch(merge_splits, gp_min(items, kWarpsInAll * kWarp / threads), threads,
                  threads * sizeof(float4), stream, args, true);
}

} // namespace gp
