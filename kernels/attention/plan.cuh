// How attention's work is shared out among blocks; core/attention.h defines the terms.
//
// Only the GPU knows the offsets and lengths, so a first kernel makes a *plan*: for each stage, the
// prefix sum of the sequences' items of work. The stage's blocks then stay resident, and draw
// tickets for items from a counter. A small batch without offsets needs no plan (`plan` is then
// NULL), and gets a block for each partial that its block tables could hold.
#pragma once

#include "../common/launch.cuh"
#include "../common/warp.cuh"
#include "core/attention.h"

namespace gp {

enum Stage {
    kDecoding, // the splits or bundles of sequences with one new token (decode.cuh)
    kPrefill,  // each tile of queries of the other sequences, for each split (prefill.cuh)
    kMerging,  // the rows that prefill does not finish itself (merge.cu)
    kStages
};

// A stage's part of the plan is its counter, and then where each sequence's items start.
__device__ __forceinline__ int64_t *counter_of(const gp_attention &a, Stage stage) {
    return a.plan + stage * (a.count + 2);
}

__device__ __forceinline__ int64_t *starts_of(const gp_attention &a, Stage stage) {
    return counter_of(a, stage) + 1;
}

struct Item {
    int64_t sequence, number; // the number counts within the sequence
};

// Finds an item by its running number, or gives false past the last one. The whole warp takes
// part, in a search that goes 32 ways at a step.
__device__ __forceinline__ bool find_item(const gp_attention &a, Stage stage, int64_t number,
                                          Item &item) {
    const int64_t *starts = starts_of(a, stage);
    if (number >= starts[a.count]) return false;
    int low = 0;
    for (int high = a.count; high - low > 1;) {
        const int step = (high - low - 1) / kWarp + 1, own = low + (threadIdx.x % kWarp + 1) * step;
        low += step * __popc(__ballot_sync(~0U, own < high && starts[own] <= number));
        high = min(low + step, high);
    }
    item = {a.first + low, number - starts[low]};
    return true;
}

// A block's first ticket is its own number, and this gives the later ones. The whole block takes
// part. `shared` may be any word of shared memory, and all of that is free again on return.
__device__ __forceinline__ unsigned next_ticket(const gp_attention &a, Stage stage,
                                                unsigned *shared) {
    __syncthreads();
    if (threadIdx.x == 0)
        *shared = gridDim.x + atomicAdd(reinterpret_cast<unsigned *>(counter_of(a, stage)), 1);
    __syncthreads();
    const unsigned ticket = __shfl_sync(~0U, *shared, 0); // so the compiler knows that lanes agree
    __syncthreads();
    return ticket;
}

// For a kernel that is launched early, and lets the next one be.
__device__ __forceinline__ void follow_previous_kernel() {
    await_previous_kernel();
    admit_next_kernel();
}

struct Larger {
    __device__ float operator()(float x, float y) const { return fmaxf(x, y); }
};

constexpr float kLog2E = 1.44269504F, kLn2 = 0.693147181F;

// One instruction. Results below the normal range become 0.
__device__ __forceinline__ float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ __forceinline__ float weight_of(float score, float largest) {
    return fast_exp2((score - gp_baseline(largest)) * kLog2E);
}

// The merge of two states of an online softmax, which have these largest scores. Every kernel
// merges in this way, so that it does not matter to the bits which of them does.
struct Merge {
    float largest, old_weight, new_weight;

    __device__ Merge(float old, float next)
        : largest(fmaxf(old, next)), old_weight(weight_of(old, largest)),
          new_weight(weight_of(next, largest)) {}

    // For the totals, and for each channel's weighted sums.
    __device__ float operator()(float old, float next) const {
        return fmaf(old_weight, old, new_weight * next);
    }
};

// `tile_rows` is the number of queries in a tile of prefill.
cudaError_t make_plan(const gp_attention &a, int tile_rows, cudaStream_t stream);

// The architecture that the code for the current GPU was compiled for, such as 80.
cudaError_t compiled_architecture(int &architecture);

// The stages. Prefill comes first and makes the plan, which depends on the size of its tiles.
cudaError_t prefill_on_tensor_cores(const gp_attention &a, cudaStream_t stream);
cudaError_t prefill_plainly(const gp_attention &a, cudaStream_t stream);
cudaError_t decode_on_tensor_cores(const gp_attention &a, cudaStream_t stream);
cudaError_t decode_plainly(const gp_attention &a, cudaStream_t stream);
cudaError_t merge_partials(const gp_attention &a, cudaStream_t stream);

} // namespace gp
