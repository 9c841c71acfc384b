// The kernel that merges attention's partials into its result.
//
// A block takes 128 channels of one row and head. Its warps each merge a *run* of 16 splits, with
// all of their loads in flight at once, and the first warp merges the runs in order. So the bits do
// not depend on the number of warps.
#include "plan.cuh"

namespace gp {
namespace {

constexpr int kRun = 16, kSlab = 4 * kWarp, kMostWarps = 16;
// About as many as an H100 holds at once.
constexpr int64_t kWarpsInAll = 2048;

struct MergeArgs : gp_attention {
    int slabs;
};

// A partial, of which a lane has four channels.
struct State {
    float largest = -INFINITY, total = 0;
    float4 weighted = {};

    __device__ void add(float factor, const float4 &x) {
        weighted = {fmaf(factor, x.x, weighted.x), fmaf(factor, x.y, weighted.y),
                    fmaf(factor, x.z, weighted.z), fmaf(factor, x.w, weighted.w)};
    }
};

__device__ __forceinline__ State merge_run(const float *partials, int count, int pitch,
                                           int channel) {
    const int own = threadIdx.x % kRun;
    float2 header = {-INFINITY, 0};
    if (own < count)
        header = *reinterpret_cast<const float2 *>(partials + own * pitch + GP_LARGEST);
    float4 xs[kRun] = {};
#pragma unroll
    for (int k = 0; k < kRun; k++)
        if (k < count)
            xs[k] = *reinterpret_cast<const float4 *>(partials + k * pitch + GP_WEIGHTED + channel);
    State run;
    run.largest = warp_all(header.x, 1, kRun, Larger());
    const float factor = weight_of(header.x, run.largest);
    run.total = warp_all(factor * header.y, 1, kRun, Sum());
#pragma unroll
    for (int k = 0; k < kRun; k++) run.add(__shfl_sync(~0U, factor, k), xs[k]);
    return run;
}

// `item.number` is the new token's place in its sequence.
__device__ __forceinline__ void merge_slab(const gp_attention &a, Item item, int head, int slab) {
    __shared__ float2 headers[kMostWarps];
    __shared__ float4 sums[kMostWarps][kWarp];
    const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp, warps = blockDim.x / kWarp;
    const int channel = slab * kSlab + 4 * lane, pitch = gp_partial_floats(&a);
    const gp_reach reach = gp_reach_of(&a, item.sequence);
    const float *partials = gp_partial_at(&a, item.sequence, head, item.number * reach.splits);
    const float scale = gp_scale_of(&a.pages.values, head / a.group);
    follow_previous_kernel();

    State merged;
    merged.total = reach.is_bad ? NAN : 0;
    for (int64_t first = 0; first < reach.splits; first += warps * kRun) {
        const int left = gp_min(reach.splits - first, warps * kRun);
        if (warp * kRun < left) {
            const State run =
                merge_run(partials + (first + warp * kRun) * pitch, left - warp * kRun, pitch,
                          min(channel, a.pages.head_size - 4));
            if (lane == 0) headers[warp] = {run.largest, run.total};
            sums[warp][lane] = run.weighted;
        }
        __syncthreads();
        for (int k = 0; k * kRun < left && warp == 0; k++) {
            State both;
            both.largest = fmaxf(merged.largest, headers[k].x);
            const float old = weight_of(merged.largest, both.largest);
            const float added = weight_of(headers[k].x, both.largest);
            both.total = fmaf(old, merged.total, added * headers[k].y);
            both.add(old, merged.weighted), both.add(added, sums[k][lane]);
            merged = both;
        }
        __syncthreads();
    }

    if (warp > 0 || channel >= a.pages.head_size) return;
    const int64_t row = reach.row + item.number;
    const float weighted[] = {merged.weighted.x, merged.weighted.y, merged.weighted.z,
                              merged.weighted.w};
#pragma unroll
    for (int k = 0; k < 4; k++)
        gp_write_float(gp_vector_at(&a.out, row, head, channel + k), a.out.dtype,
                       gp_attended(weighted[k], merged.total, scale));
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
    const int64_t blocks = gp_min(rows * gp_query_heads(&a) * args.slabs, kWarpsInAll);
    const int warps =
        gp_min(gp_min(gp_ceil_div(a.most_partials, kRun), kMostWarps), kWarpsInAll / blocks);
    return launch(merge_splits, blocks, warps * kWarp, 0, stream, args, true);
}

} // namespace gp
