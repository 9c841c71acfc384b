// What the kernels of random numbers share: jumping to a word, and advancing the generator.
#pragma once

#include "../common/launch.cuh"
#include "core/variates.h"

namespace gp {
namespace {

constexpr int kDrawThreads = 256;

// The jump for each digit, at each place, of a number of steps below 2^48.
struct JumpTable {
    static constexpr int kDigitBits = 6, kDigits = 1 << kDigitBits, kPlaces = 8;
    gp_jump jumps[kPlaces][kDigits];
};

constexpr JumpTable make_jump_table() {
    JumpTable table{};
    for (int place = 0; place < JumpTable::kPlaces; place++) {
        const gp_jump unit = gp_jump_of(uint64_t(1) << place * JumpTable::kDigitBits);
        gp_jump *row = table.jumps[place];
        row[0] = gp_jump_of(0);
        for (int digit = 1; digit < JumpTable::kDigits; digit++)
            row[digit] = gp_join_jumps(row[digit - 1], unit);
    }
    return table;
}

__device__ const JumpTable jump_table = make_jump_table();

__device__ __forceinline__ gp_pcg skip(gp_pcg pcg, uint64_t words) {
#pragma unroll 1
    for (int place = 0; words != 0; place++, words >>= JumpTable::kDigitBits)
        pcg = gp_pcg_after(pcg, jump_table.jumps[place][words % JumpTable::kDigits]);
    return pcg;
}

// Every Stride-th word, for the cost of one step each: the LCG that leapfrogs the others.
template <int Stride> struct Leapfrog {
    gp_uint128 state, addend;

    // It begins with the word of the step that led to `pcg`.
    __device__ explicit Leapfrog(gp_pcg pcg) : state(pcg.state) {
        constexpr gp_uint128 series = gp_jump_of(Stride).series;
        addend = series * pcg.increment;
    }

    __device__ __forceinline__ gp_uint128 next_state() {
        constexpr gp_uint128 power = gp_jump_of(Stride).power;
        const gp_uint128 current = state;
        state = state * power + addend;
        return current;
    }
};

// Every thread calls this last, and one of them has set the generator's `next` by then. The last
// block to get here makes that the cursor, which no block can still be about to read.
__device__ __forceinline__ void advance(gp_generator *generator) {
    __syncthreads();
    if (threadIdx.x != 0) return;
    if (gridDim.x > 1) {
        __threadfence();
        if (atomicInc(&generator->finished_blocks, gridDim.x - 1) != gridDim.x - 1) return;
        __threadfence();
    }
    const volatile gp_cursor &next = generator->next;
    generator->cursor = {{next.state.low, next.state.high}, next.spare, next.has_spare};
}

} // namespace
} // namespace gp
