// Listing the positions of each key together, for add_rows.cu. It is a counting sort with no scan
// and no stable order, which sums of digits do not need: each list takes its room from one cursor.
//
// A *short* list is summed by one thread for each cell. A longer one is cut into *pieces*, which
// meet in a row of a small table.
#pragma once

#include "../common/block.cuh"
#include "../common/launch.cuh"
#include "../common/relaxed.cuh"
#include "core/add_rows.h"
#include "keys.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256;
constexpr unsigned kLongestShort = 128;

// A stretch of `order`. Its row is the target's for a short list, and the table's for a piece.
struct alignas(16) Stretch {
    int64_t row;
    unsigned start, count;
};

struct Lists {
    static constexpr unsigned kNoSlot = ~0U;
    struct alignas(8) Slot {
        unsigned start, count;
    };
    struct alignas(8) Place {
        unsigned slot, rank;
    };
    struct Totals {
        uint64_t cursors; // the short lists so far, above the positions
        unsigned pieces;
    };

    gp_bins bins;
    const char *keys;
    int64_t key_stride;
    unsigned count;
    // Each key has a slot: its bin, or if most bins are unused, one of a hash table of these bits.
    int hash_bits;

    // These three start as zeros.
    Totals *totals;
    Slot *slots;
    uint64_t *tags; // of the hash table: a bin plus 1

    Place *places;   // for each position
    unsigned *order; // the lists, one after another
    Stretch *shorts, *pieces;
    int64_t *long_rows; // of the target, for the rows of the table

    __device__ unsigned short_count() const { return unsigned(totals->cursors >> 32); }

    // No two long lists start so close together as to share one.
    static __device__ unsigned table_row(const Slot &slot) { return slot.start / kLongestShort; }

    __device__ unsigned find_slot(unsigned position) const {
        const int64_t bin = gp_sure_bin_key(load_key(keys + position * key_stride, bins), &bins);
        if (bin == GP_NO_BIN) return kNoSlot;
        if (hash_bits == 0) return unsigned(bin);
        constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
        const uint64_t tag = bin + 1, mixed = tag * kGoldenRatio;
        for (uint64_t probe = (mixed ^ mixed >> 32) * kGoldenRatio >> 32;; probe++) {
            const unsigned slot = unsigned(probe & ((1ULL << hash_bits) - 1));
            uint64_t held = load_relaxed(tags + slot);
            if (held == 0) held = atomicCAS(for_atomics(tags + slot), 0ULL, tag);
            if (held == 0 || held == tag) return slot;
        }
    }
};

// Lanes with the same key take their ranks together, so that a popular key costs few atomics.
__global__ void __launch_bounds__(kThreads) rank_keys(const __grid_constant__ Lists l) {
    const unsigned position = blockIdx.x * kThreads + threadIdx.x;
    const unsigned slot = position < l.count ? l.find_slot(position) : Lists::kNoSlot;
    const unsigned peers = __match_any_sync(~0U, slot);
    const unsigned before = __popc(peers & ((1U << threadIdx.x % kWarp) - 1));
    unsigned first = 0;
    if (before == 0 && slot != Lists::kNoSlot)
        first = atomicAdd(&l.slots[slot].count, __popc(peers));
    first = __shfl_sync(~0U, first, __ffs(int(peers)) - 1);
    if (position < l.count) l.places[position] = {slot, first + before};
}

// The position of rank 0 makes room for its list.
__global__ void __launch_bounds__(kThreads) start_lists(const __grid_constant__ Lists l) {
    __shared__ uint64_t warp_totals[kThreads / kWarp], earlier;
    const unsigned position = blockIdx.x * kThreads + threadIdx.x;
    const Lists::Place place = position < l.count ? l.places[position] : Lists::Place{0, 1};
    const bool leads = place.rank == 0 && place.slot != Lists::kNoSlot;
    const unsigned count = leads ? l.slots[place.slot].count : 0;
    const bool is_short = leads && count <= kLongestShort;
    const Sums<uint64_t> sums = block_prefix_sum(uint64_t(is_short) << 32 | count, warp_totals);
    if (threadIdx.x == 0) earlier = atomicAdd(for_atomics(&l.totals->cursors), sums.total);
    __syncthreads();
    if (!leads) return;
    const uint64_t cursors = earlier + sums.before;
    const Lists::Slot slot{unsigned(cursors), count};
    const int64_t row = l.hash_bits == 0 ? place.slot : int64_t(l.tags[place.slot] - 1);
    l.slots[place.slot].start = slot.start;
    if (is_short)
        l.shorts[cursors >> 32] = {row, slot.start, count};
    else
        l.long_rows[Lists::table_row(slot)] = row;
}

__global__ void __launch_bounds__(kThreads) fill_lists(const __grid_constant__ Lists l) {
    const unsigned position = blockIdx.x * kThreads + threadIdx.x;
    if (position >= l.count) return;
    const Lists::Place place = l.places[position];
    if (place.slot == Lists::kNoSlot) return;
    const Lists::Slot slot = l.slots[place.slot];
    l.order[slot.start + place.rank] = position;
    if (slot.count > kLongestShort && place.rank % kLongestShort == 0)
        l.pieces[atomicAdd(&l.totals->pieces, 1)] = {Lists::table_row(slot),
                                                     slot.start + place.rank,
                                                     min(slot.count - place.rank, kLongestShort)};
}

} // namespace
} // namespace gp
