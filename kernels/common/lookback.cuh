// Decoupled look-back in a fixed order: how a tile learns the nodes that precede it (see
// core/order.h) within a single pass.
//
// In the usual form a tile adds up its predecessors' totals until it meets a finished prefix, so
// the order of the additions depends on timing. Here tiles publish only totals, and floats get the
// same bits on every run.
//
// Each tile *posts* its total on the *board*, an array in global memory with several *tiers*. The
// tile that ends an aligned group of 2^radix_bits posts the group's total on the next tier, and so
// on. A tile polls one group of each tier and rebuilds its nodes from those entries. No tile waits
// for another's prefix, so there is no chain: the longest wait is one hop a tier. A hop takes 2 us
// on a busy H100, so groups are as large as a warp can read at once.
//
// A tile's number along its lines is its *piece*. The tiles of the same lines form a *strip*, which
// has a part of the board to itself, with a *column* for each line.
#pragma once

#include "core/order.h"
#include "tiling.cuh"
#include "warp.cuh"

namespace gp {

// One value on the board. Each 32 bits of it share a 64-bit word with a ready flag, so a word is
// written and read atomically, no fence is needed, and no value can be mistaken for an empty entry.
// If the size is a multiple of 12 bytes, the last third goes beside the flags, 16 bits to a word,
// which keeps the number of words a power of two.
template <class Acc> struct Entry {
    static constexpr int kHalves = sizeof(Acc) / 4;
    static constexpr bool kPacksTail = kHalves % 3 == 0;
    static constexpr int kWords = kPacksTail ? kHalves / 3 * 2 : kHalves;
    static_assert(1 << log2_of(kWords) == kWords);
    unsigned long long words[kWords];

    __device__ void post(Acc value) {
        unsigned halves[kHalves];
        memcpy(halves, &value, sizeof value);
#pragma unroll
        for (int k = 0; k < kWords; k++) {
            unsigned high = 1;
            if constexpr (kPacksTail) high |= halves[kWords + k / 2] >> (k % 2 * 16) << 16;
            asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(words + k),
                         "l"((unsigned long long)high << 32 | halves[k])
                         : "memory");
        }
    }

    __device__ void copy_from(const Entry *board) {
#pragma unroll
        for (int k = 0; k < kWords; k++)
            asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                         : "=l"(words[k])
                         : "l"(board->words + k)
                         : "memory");
    }

    __device__ void set_posted(bool posted) {
#pragma unroll
        for (auto &word : words) word = (unsigned long long)posted << 32;
    }

    // The lowest bit is set if every word has been posted.
    __device__ unsigned flags() const {
        unsigned all = ~0U;
#pragma unroll
        for (auto word : words) all &= unsigned(word >> 32);
        return all;
    }

    __device__ bool is_posted() const { return flags() & 1; }

    __device__ Acc value() const {
        unsigned halves[kHalves];
#pragma unroll
        for (int k = 0; k < kWords; k++) halves[k] = unsigned(words[k]);
        if constexpr (kPacksTail) {
#pragma unroll
            for (int k = 0; k < kWords; k += 2)
                halves[kWords + k / 2] = unsigned(words[k] >> 48) | unsigned(words[k + 1] >> 48)
                                                                        << 16;
        }
        Acc value;
        memcpy(&value, halves, sizeof value);
        return value;
    }
};

// The board must be cleared before each launch. `Lean` is for a kernel that has few registers or
// instructions to spare (see read_batch).
template <class Monoid, int Threads, bool Lean = false> struct Board {
    using Acc = typename Monoid::Acc;
    // A thread reads a *batch* of consecutive entries of one column. If a warp has more lanes than
    // there are columns, the other lanes read further batches.
    static constexpr int kBatch = least(8, 16 / Entry<Acc>::kWords);
    static constexpr int kBatchBits = log2_of(kBatch);
    static constexpr size_t kHeaderBytes = kLineBytes;
    // Entries are padded so that no two tiles post to one 32-byte sector. That made a scan 1 to 4%
    // faster.
    static constexpr int kLeastPitchBits = most(5 - log2_of(sizeof(Entry<Acc>)), 0);
    static constexpr int kPollNanoseconds = 100;

    unsigned *tickets;
    Entry<Acc> *entries;
    int column_bits, pitch_bits, lane_bits, radix_bits, tiers;
    unsigned last_piece;
    int64_t strip_entries = 0; // for each strip of tiles that share their lines

    Board(const Tiling &tiling, char *memory)
        : tickets(reinterpret_cast<unsigned *>(memory)),
          entries(reinterpret_cast<Entry<Acc> *>(memory + kHeaderBytes)),
          column_bits(tiling.bits[GP_INNER]), pitch_bits(most(column_bits, kLeastPitchBits)),
          last_piece(tiling.count[GP_LENGTH] - 1) {
        int piece_bits = gp_bit_length(last_piece);
        lane_bits = most(least(kWarpBits - column_bits, piece_bits - kBatchBits), 0);
        radix_bits = kBatchBits + lane_bits;
        tiers = int(gp_ceil_div(piece_bits, radix_bits));
        for (int tier = 0; tier < tiers; tier++) strip_entries += tier_entries(tier);
    }

    size_t bytes(const Tiling &tiling) const {
        int64_t strips = int64_t(tiling.count[GP_OUTER]) * tiling.count[GP_INNER];
        return tiers == 0 ? 0 : kHeaderBytes + strips * strip_entries * sizeof(Entry<Acc>);
    }

#ifndef __CUDACC_RTC__
    cudaError_t clear(const Tiling &tiling, cudaStream_t stream) const {
        return tiers == 0 ? cudaSuccess : cudaMemsetAsync(tickets, 0, bytes(tiling), stream);
    }
#endif

    // The size of the array of nodes that gather() fills.
    size_t node_bytes() const { return (gp_bit_length(last_piece) * sizeof(Acc)) << column_bits; }

    // Gives the block its tile, from an atomic counter and not from blockIdx. Every tile that it
    // may wait for is then already running, so look-back cannot deadlock.
    __device__ unsigned draw(unsigned &shared_ticket) const {
        if (tiers == 0) return blockIdx.x;
        if (threadIdx.x == 0) shared_ticket = atomicAdd(tickets, 1);
        __syncthreads();
        return shared_ticket;
    }

    // A group is stored transposed, so that the entries which a warp reads in one instruction are
    // neighbours, and the read is coalesced.
    __device__ Entry<Acc> *entry(int64_t strip, int tier, unsigned index, int column) const {
        int64_t before = strip * strip_entries;
#pragma unroll 1
        for (int lower = 0; lower < tier; lower++) before += tier_entries(lower);
        unsigned digit = index & ((1 << radix_bits) - 1);
        unsigned place =
            index - digit + ((digit & (kBatch - 1)) << lane_bits) + (digit >> kBatchBits);
        return entries + before + (int64_t(place) << pitch_bits) + column;
    }

    // Prefetches into L2 the entries that a piece will post, which the input has evicted since they
    // were cleared. On an H100 this gains 3% for float32 and 9% for int8.
    __device__ void warm_up(int64_t strip, unsigned piece) const {
        if (threadIdx.x >> column_bits != 0) return;
#pragma unroll 1
        for (int tier = 0; tier < tiers && gp_node_level(piece) >= tier * radix_bits; tier++)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(
                entry(strip, tier, piece >> (tier * radix_bits), threadIdx.x)));
    }

    // Whether this tile ends a group. It then posts the group's total in gather(), so other tiles
    // wait for that call.
    __device__ bool relays(unsigned piece) const { return gp_node_level(piece) >= radix_bits; }

    // Waits for the total of one tile.
    __device__ Acc await(int64_t strip, unsigned piece, int column) const {
        const Entry<Acc> *posted = entry(strip, 0, piece, column);
        Entry<Acc> copy;
        for (copy.copy_from(posted); !copy.is_posted(); copy.copy_from(posted))
            __nanosleep(kPollNanoseconds);
        return copy.value();
    }

    // Writes the nodes of `piece` to nodes[k][column], nearest first, and posts the groups that the
    // piece ends. Every thread must call this, after the tile's own totals were posted.
    __device__ __forceinline__ void gather(int64_t strip, unsigned piece, Acc *nodes) const {
        const int tier_bits = max(column_bits, kWarpBits);
#pragma unroll 1
        for (int tier = threadIdx.x >> tier_bits; tier < tiers; tier += Threads >> tier_bits)
            gather_tier(strip, piece, tier, threadIdx.x & ((1 << tier_bits) - 1), nodes);
        __syncthreads();
    }

  private:
    __host__ __device__ int64_t tier_entries(int tier) const {
        int64_t groups = (uint64_t(last_piece) >> ((tier + 1) * radix_bits)) + 1;
        return groups << (radix_bits + pitch_bits);
    }

    // Polls until the first `wanted` entries of a batch have been posted. On an H100, the first
    // loop is up to 6% faster for plain sums and compaction. The lean one gains 10% for a segmented
    // scan, and 18% for complex128.
    __device__ __forceinline__ void read_batch(const Entry<Acc> *first, int wanted,
                                               Acc (&values)[kBatch]) const {
        Entry<Acc> batch[kBatch] = {};
        const auto read = [&](int k) {
            batch[k].copy_from(first + (k << (lane_bits + pitch_bits)));
        };
        if constexpr (!Lean && Entry<Acc>::kWords <= 2) {
#pragma unroll
            for (int k = 0; k < kBatch; k++) batch[k].set_posted(k >= wanted);
            for (bool complete = wanted <= 0; !complete;) {
#pragma unroll
                for (int k = 0; k < kBatch; k++)
                    if (!batch[k].is_posted()) read(k);
                complete = true;
#pragma unroll
                for (int k = 0; k < kBatch; k++) complete &= batch[k].is_posted();
                if (!complete) __nanosleep(kPollNanoseconds);
            }
        } else {
            for (;; __nanosleep(kPollNanoseconds)) {
#pragma unroll
                for (int k = 0; k < kBatch; k++)
                    if (k < wanted && (Entry<Acc>::kWords > 1 || !batch[k].is_posted())) read(k);
                unsigned posted = 1;
#pragma unroll
                for (int k = 0; k < kBatch; k++)
                    if (k < wanted) posted &= batch[k].flags();
                if (posted) break;
            }
        }
#pragma unroll
        for (int k = 0; k < kBatch; k++) values[k] = batch[k].value();
    }

    __device__ __forceinline__ void gather_tier(int64_t strip, unsigned piece, int tier, int thread,
                                                Acc *nodes) const {
        const int radix = 1 << radix_bits, low_bit = tier * radix_bits;
        const int column = thread & ((1 << column_bits) - 1),
                  first = thread >> column_bits << kBatchBits;
        const unsigned index = piece >> low_bit;
        const int digit = index & (radix - 1);
        const bool ends_group = tier + 1 < tiers && gp_node_level(piece) >= low_bit + radix_bits;
        Acc values[kBatch];
        read_batch(entry(strip, tier, index - digit + (first & (radix - 1)), column),
                   digit + ends_group - first, values);

        // Each value becomes the largest node that ends with its entry.
#pragma unroll
        for (int half = 1; half < kBatch; half *= 2)
#pragma unroll
            for (int k = 2 * half - 1; k < kBatch; k += 2 * half)
                values[k] = Monoid::combine(values[k - half], values[k]);
        Acc &last = values[kBatch - 1];
        last = warp_tree<Monoid>(last, TreePlace{column_bits, lane_bits, kWarp});
        if (ends_group && first + kBatch == radix)
            entry(strip, tier + 1, index >> radix_bits, column)->post(last);

        // Each set bit of `digit` names one node. Those of the low levels lie within a batch, and
        // the others end one.
        auto keep = [&](int level, Acc node) {
            int nearer = __popc(piece & ((1U << (low_bit + level)) - 1));
            nodes[(nearer << column_bits) + column] = node;
        };
        if ((digit & -kBatch) == first) {
#pragma unroll
            for (int level = 0; level < kBatchBits; level++) {
                Acc node = values[(1 << level) - 1];
#pragma unroll
                for (int end = 3 << level; end < kBatch; end += 2 << level)
                    if (digit - first >= end) node = values[end - 1];
                if (digit >> level & 1) keep(level, node);
            }
        }
        const int level = __ffs(first + kBatch) - 1;
        if (digit >> level << level == first + kBatch) keep(level, last);
    }
};

} // namespace gp
