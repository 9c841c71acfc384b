// A stable partition (core/partition.h). A warp takes a part of a row, and ranks 32 elements at a
// time with ballots. Lane k holds pivot k, and the count or the next place of class k.
#include "core/partition.h"
#include "select.cuh"

namespace gp {
namespace {

constexpr int kThreads = 128, kItems = 8;

template <class Key>
__global__ void __launch_bounds__(kThreads) partition(const __grid_constant__ gp_partitioning p) {
    const int64_t index = (int64_t(blockIdx.x) * kThreads + threadIdx.x) / kWarp;
    const int64_t row = index / p.parts, part = index - row * p.parts, start = part * p.part_length;
    if (row >= p.rows) return;
    const int lane = threadIdx.x % kWarp, size = sizeof(Key) == 8 ? 8 : p.key.size;
    const int length = int(gp_min(p.part_length, p.length - start));
    const int classes = 2 * p.pivot_count + 1, class_bits = gp_bit_length(classes);
    const char *from = p.from + (row * p.length + start) * size;
    const gp_pivot pivot = lane < p.pivot_count ? gp_pivot_of(&p, row, lane) : gp_pivot{};
    int64_t *entry = p.parts > 1 && lane < classes ? gp_table_entry(&p, row, lane, part) : nullptr;

    bool places = p.parts > 1 && !p.only_counts;
    int64_t next = places && entry != nullptr ? *entry : 0;
#pragma unroll 1
    for (;; places = true) {
#pragma unroll 1
        for (int done = 0; done < length; done += kItems * kWarp) {
            const int count = items_within<kItems, kWarp>(length - done - lane);
            Key elements[kItems], keys[kItems];
            load_elements(elements, from + int64_t(done + lane) * size, kWarp * size, count, size);
            keys_of(elements, keys, p.key);
            int kinds[kItems] = {};
#pragma unroll 1
            for (int j = 0; j < p.pivot_count; j++) {
                const Key low = __shfl_sync(~0U, Key(pivot.low), j),
                          high = __shfl_sync(~0U, Key(pivot.high), j);
#pragma unroll
                for (int k = 0; k < kItems; k++) kinds[k] += (keys[k] >= low) + (keys[k] > high);
            }
            // For each item, the lanes in which it has this lane's class.
            unsigned members[kItems];
#pragma unroll
            for (int k = 0; k < kItems; k++) members[k] = __ballot_sync(~0U, k < count);
#pragma unroll 1
            for (int bit = 1; bit < 1 << class_bits; bit *= 2)
#pragma unroll
                for (int k = 0; k < kItems; k++)
                    members[k] &= __ballot_sync(~0U, kinds[k] & bit) ^ (lane & bit ? 0 : ~0U);
#pragma unroll
            for (int k = 0; k < kItems; next += __popc(members[k++])) {
                if (!places) continue;
                const unsigned peers = __shfl_sync(~0U, members[k], kinds[k]);
                const int64_t place =
                    __shfl_sync(~0U, next, kinds[k]) + __popc(peers & ((1U << lane) - 1));
                // A place is past the end only if the input has changed since it was counted.
                if (k >= count || place >= p.length) continue;
                const int64_t to = row * p.length + place, own = done + k * kWarp + lane;
                if (p.positions != nullptr)
                    p.positions[to] = start + own;
                else
                    gp_store_bits(p.values + to * size, elements[k], size);
            }
        }
        if (places || p.only_counts) break;
        next = warp_prefix_sum(next) - next;
    }
    if (p.only_counts && entry != nullptr) *entry = next;
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_partition_scratch(const gp_partitioning *, size_t *bytes) {
    *bytes = 0;
    return cudaSuccess;
}

cudaError_t gp_kernel_partition(const gp_partitioning *p, void *, size_t, cudaStream_t stream) {
    using namespace gp;
    const int64_t blocks = gp_ceil_div(p->rows * p->parts, kThreads / kWarp);
    return launch(p->key.size == 8 ? partition<uint64_t> : partition<uint32_t>, blocks, kThreads, 0,
                  stream, *p);
}
