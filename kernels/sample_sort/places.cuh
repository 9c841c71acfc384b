// Where each bucket goes in the result, and the long runs of ties between them.
#pragma once

#include "plan.cuh"

namespace gp::sample {

// A block for each group of the batch finds its buckets' places in the result.
template <class Item>
__global__ void __launch_bounds__(kThreads) place_buckets(const __grid_constant__ Plan plan) {
    __shared__ uint32_t totals[kWarps];
    const int group = plan.first_group + blockIdx.x, way = threadIdx.x;
    const Tally &of_row = plan.tallies[plan.groups], &of_group = plan.tallies[group];
    await_previous_kernel();
    const uint32_t earlier = way < group ? of_row.moved[way] + of_row.ties[way] : 0;
    Bucket bucket{0, way == 0 ? of_row.ties[group] : of_group.ties[way], of_group.moved[way]};
    bucket.start = block_prefix_sum(earlier, totals).total;
    bucket.start += block_prefix_sum(bucket.ties + bucket.size, totals).before;
    if (way >= plan.ways) return;

    const uint32_t index = group * plan.ways + way, end = bucket.start + bucket.ties + bucket.size;
    if (of_row.moved[group] > plan.group_room || bucket.size > kBucketRoom<Item> ||
        end > plan.limit) {
        atomicOr(&plan.state->overflowed, 1);
        bucket = {};
    }
    // The bucket's own block writes the last few ties.
    const uint32_t fills = bucket.ties / Fill::kLength;
    Fill *fill = plan.fills + (fills == 0 ? 0 : atomicAdd(&plan.state->fills, fills));
    for (; bucket.ties >= Fill::kLength;
         bucket.ties -= Fill::kLength, bucket.start += Fill::kLength)
        *fill++ = {index, bucket.start};
    plan.buckets[index] = bucket;
}

template <class Kind>
__global__ void __launch_bounds__(kThreads) write_fills(const __grid_constant__ Plan plan) {
    await_previous_kernel();
    for (uint32_t index = blockIdx.x; index < plan.state->fills; index += gridDim.x) {
        const Fill fill = plan.fills[index];
        const auto item = plan.splitter_items<typename Kind::Item>()[fill.bucket];
        for (uint32_t k = threadIdx.x; k < Fill::kLength; k += kThreads)
            Kind::write(plan.row, fill.start + k, item);
    }
}

} // namespace gp::sample
