// If a slot has overflowed, this sorts the row again. That is so rare that what matters is its cost
// when it is not needed, which is one launch. CUB's sort cannot be skipped without a wait.
//
// It is a merge sort of positions, in which each finds its place by a binary search of the other
// run. Blocks take tickets for the tiles of all passes in order, and wait for the pass before.
#pragma once

#include "plan.cuh"

namespace gp::sample {

template <class Word>
__device__ __forceinline__ void merge_position(const Plan &plan, int pass, uint32_t at) {
    const Row &row = plan.row;
    const uint32_t length = row.length, run = 1U << pass;
    const int passes_left = row.position_bits - 1 - pass;
    // The passes alternate between the groups' slots and a result, which the last one does not
    // read.
    auto *slots = reinterpret_cast<uint32_t *>(plan.group_slots);
    auto *result = row.positions != nullptr ? reinterpret_cast<uint32_t *>(row.positions)
                                            : reinterpret_cast<uint32_t *>(row.values);
    const volatile uint32_t *from = passes_left % 2 == 0 ? slots : result;
    const auto *elements = reinterpret_cast<const Word *>(row.from);
    // Positions are not to be trusted if the input changed while it was being sorted.
    const auto position_at = [&](uint32_t k) {
        return pass == 0 ? k : min(uint32_t(from[k]), length - 1);
    };

    const uint32_t position = position_at(at), other = (at ^ run) & -run;
    const Word key = radix_key_of(elements[position], row.ordering);
    uint32_t passed = 0;
    for (uint32_t step = run; step > 0; step /= 2) {
        if (passed + step > run || other + passed + step > length) continue;
        const Word met =
            radix_key_of(elements[position_at(other + passed + step - 1)], row.ordering);
        if (other < at ? met <= key : met < key) passed += step;
    }
    const uint32_t place = (at & ~run) + passed;
    if (passes_left > 0) {
        (passes_left % 2 == 0 ? result : slots)[place] = position;
        return;
    }
    if (row.positions != nullptr) row.positions[place] = position;
    if (row.values != nullptr) reinterpret_cast<Word *>(row.values)[place] = elements[position];
}

template <class Word>
__global__ void __launch_bounds__(kThreads) rescue(const __grid_constant__ Plan plan) {
    constexpr uint32_t kTile = 8 * kThreads;
    __shared__ uint32_t ticket;
    State &state = *plan.state;
    const uint32_t length = plan.row.length, tiles = (length + kTile - 1) / kTile;
    await_previous_kernel();
    if (!state.overflowed) return;
    while (true) {
        if (threadIdx.x == 0) {
            ticket = atomicAdd(&state.tickets, 1);
            const uint32_t earlier = min(ticket / tiles, plan.row.position_bits - 1) * tiles;
            while (*static_cast<volatile uint32_t *>(&state.finished) < earlier) __nanosleep(100);
            __threadfence();
        }
        __syncthreads();
        const uint32_t pass = ticket / tiles, first = ticket % tiles * kTile;
        if (pass >= plan.row.position_bits) return;
        for (uint32_t at = first + threadIdx.x; at < min(first + kTile, length); at += kThreads)
            merge_position<Word>(plan, pass, at);
        __syncthreads();
        if (threadIdx.x == 0) __threadfence(), atomicAdd(&state.finished, 1);
    }
}

} // namespace gp::sample
