// The kernel that checks attention's offsets and lengths, and makes its plan (plan.cuh).
#include "plan.cuh"

#include "../common/block.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256;

struct PlanArgs : gp_attention {
    int tile_rows;
};

// With a bad offset no row has an owner, so the whole result is NaN and there is no other work.
__device__ __forceinline__ bool refuse_bad_offsets(const gp_attention &a) {
    bool is_bad = false;
    for (int64_t k = threadIdx.x; k <= a.sequences && !is_bad; k += kThreads)
        if ((is_bad = gp_is_bad_offset(&a, k))) gp_record_error(a.errors, GP_BAD_QUERY_OFFSET, k);
    if (!__syncthreads_or(is_bad)) return false;
    const int heads = gp_query_heads(&a);
    for (int64_t k = threadIdx.x / kWarp; k < a.rows * heads && a.first == 0;
         k += kThreads / kWarp) {
        for (int channel = threadIdx.x % kWarp; channel < a.pages.head_size; channel += kWarp)
            gp_write_float(gp_vector_at(&a.out, k / heads, k % heads, channel), a.out.dtype, NAN);
        if (threadIdx.x % kWarp == 0) gp_write_lse(&a, k / heads, k % heads, NAN, NAN);
    }
    return true;
}

__global__ void __launch_bounds__(kThreads) plan_attention(const __grid_constant__ PlanArgs a) {
    __shared__ int64_t totals[kThreads / kWarp];
    follow_previous_kernel();
    const bool is_refused = a.offsets.data != nullptr && refuse_bad_offsets(a);
    int64_t before[kStages] = {};
    for (int64_t first = 0; first <= a.count; first += kThreads) {
        const int64_t own = first + threadIdx.x;
        int64_t items[kStages] = {};
        if (own < a.count && !is_refused) {
            const gp_reach reach = gp_reach_of(&a, a.first + own);
            if (reach.is_bad)
                gp_record_error(a.errors, GP_BAD_LENGTH,
                                gp_integer_at(&a.lengths, a.first + own, 0));
            if (reach.tokens == 1)
                items[kDecoding] = gp_partials_of(&a, &reach);
            else
                items[kPrefill] = reach.splits * gp_ceil_div(reach.tokens * a.group, a.tile_rows);
            if (reach.tokens == 1 || reach.splits != 1) items[kMerging] = reach.tokens;
        }
#pragma unroll
        for (int stage = 0; stage < kStages; stage++) {
            const Sums<int64_t> sums = block_prefix_sum(items[stage], totals);
            if (own <= a.count) starts_of(a, Stage(stage))[own] = before[stage] + sums.before;
            before[stage] += sums.total;
        }
    }
    if (threadIdx.x < kStages) *counter_of(a, Stage(threadIdx.x)) = 0;
}

} // namespace

cudaError_t make_plan(const gp_attention &a, int tile_rows, cudaStream_t stream) {
    return launch(plan_attention, 1, kThreads, 0, stream, PlanArgs{a, tile_rows}, true);
}

// Asking takes about as long as a launch, so each thread keeps its latest answer.
cudaError_t compiled_architecture(int &architecture) {
    static thread_local int latest_device = -1, latest;
    int device = 0;
    if (cudaError_t error = cudaGetDevice(&device)) return error;
    if (device != latest_device) {
        cudaFuncAttributes compiled;
        if (cudaError_t error = cudaFuncGetAttributes(&compiled, plan_attention)) return error;
        latest_device = device, latest = compiled.ptxVersion;
    }
    architecture = latest;
    return cudaSuccess;
}

} // namespace gp
