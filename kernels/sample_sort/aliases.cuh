// Sorted keys give +0.0 for both zeros, and np.nan for all NaNs. If the row has other bits for
// either, a stable compaction copies all its zeros and NaNs over those.
#pragma once

#include "plan.cuh"

namespace gp::sample {

// Each warp has a stretch of the row, which is a whole number of the first scatter's tiles.
constexpr int kAliasBlocks = kStretches / kWarps;

// The first scatter's threads call this with their elements of the tile at `start`.
template <class Kind, class Word, int N>
__device__ __forceinline__ void note_aliases(const Plan &plan, uint32_t start,
                                             const Word (&elements)[N]) {
    const Row &row = plan.row;
    bool any = false, is_lost = false;
#pragma unroll
    for (Word element : elements) any |= Kind::is_zero_or_nan(row, element);
    if (!__any_sync(~0U, any)) return;
#pragma unroll
    for (Word element : elements)
        is_lost |= Kind::is_zero_or_nan(row, element) & (element != 0) & (element != Word(row.nan));
    is_lost = __any_sync(~0U, is_lost);
    if (threadIdx.x % kWarp != 0) return;
    plan.state->has_zero_or_nan[start / plan.stretch] = true;
    // Reading first spares writes that would all go to one address.
    volatile uint32_t &has_aliases = plan.state->has_aliases;
    if (is_lost && !has_aliases) has_aliases = true;
}

// For the zeros and for the NaNs: their place in the result, and how many each warp's stretch has.
struct Aliases {
    uint32_t starts[2], counts[kStretches][2];
};

// Without `Writes` it finds the counts and places, and with it copies the elements.
template <class Word, bool Writes>
__global__ void __launch_bounds__(kThreads) restore_aliases(const __grid_constant__ Plan plan) {
    constexpr int kRows = 8;
    await_previous_kernel();
    if (!plan.state->has_aliases || plan.state->overflowed) return;
    const Row &row = plan.row;
    Aliases &aliases = *reinterpret_cast<Aliases *>(plan.group_slots);
    Word *values = reinterpret_cast<Word *>(row.values);
    const Word keys[] = {radix_key_of(Word(0), row.ordering), Word(row.nan_key)};
    const uint32_t warp = blockIdx.x * kWarps + threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    const uint32_t length = row.length, stretch = plan.stretch;
    const uint32_t end = plan.state->has_zero_or_nan[warp] ? min(length, (warp + 1) * stretch) : 0;

    uint32_t next[2] = {};
    if constexpr (Writes) {
        if (aliases.counts[warp][0] + aliases.counts[warp][1] == 0) return;
#pragma unroll
        for (int kind = 0; kind < 2; kind++) {
            for (uint32_t k = lane; k < warp; k += kWarp) next[kind] += aliases.counts[k][kind];
            next[kind] = aliases.starts[kind] + warp_all(next[kind], 1, kWarp, Sum());
        }
    } else if (warp == 0 && lane < 2) {
        uint32_t below = 0;
        for (uint32_t step = 1U << 30; step > 0; step /= 2)
            if (below + step <= length && radix_key_of(values[below + step - 1], row.ordering) <
                                              (lane == 0 ? keys[0] : keys[1]))
                below += step;
        aliases.starts[lane] = below;
    }

    for (uint32_t first = warp * stretch; first < end; first += kRows * kWarp) {
        Word elements[kRows];
#pragma unroll
        for (int k = 0; k < kRows; k++) { // a 1 is neither a zero nor a NaN
            const uint32_t at = first + k * kWarp + lane;
            elements[k] = at < end ? reinterpret_cast<const Word *>(row.from)[at] : 1;
        }
#pragma unroll
        for (Word element : elements) {
            const Word size = element & Word(row.ordering.magnitude);
            const bool matches[] = {size == 0, size > Word(row.ordering.offset)};
#pragma unroll
            for (int kind = 0; kind < 2; kind++) {
                const uint32_t lanes = __ballot_sync(~0U, matches[kind]);
                const uint32_t at = next[kind] + __popc(lanes & ((1U << lane) - 1));
                // The bound matters only if the input changed while it was being sorted.
                if (Writes && matches[kind] && at < length) values[at] = element;
                next[kind] += __popc(lanes);
            }
        }
    }
    if (!Writes && lane < 2) aliases.counts[warp][lane] = lane == 0 ? next[0] : next[1];
}

} // namespace gp::sample
