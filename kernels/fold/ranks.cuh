// The *rank* of each tile of a segmented reduction: the number of segment ends before it, which is
// the output row of its first total.
//
// A small kernel finds the ranks first, by a popcount of the ends and a prefix sum with look-back.
// The reduction's tiles then need not wait for each other to learn where their totals go. A *piece*
// here is the positions that one of those tiles covers.
#pragma once

#include "../common/lookback.cuh"
#include "fold.cuh"

namespace gp {

class Ranks {
  public:
    static constexpr int kWarps = 8, kThreads = kWarps * kWarp, kWarpPieces = kWarp / kWarps;

  private:
    using CountBoard = Board<Monoid_add_u32, kThreads, true>;

    gp_span ends;
    int64_t words;
    int piece_bits;
    unsigned pieces;
    Tiling blocks; // of kWarp pieces
    CountBoard board;
    unsigned *ranks;

    // This lane's part of the count of a piece's ends.
    __device__ __forceinline__ unsigned lane_share(unsigned piece) const {
        const int64_t start = int64_t(piece) << piece_bits, first = start >> GP_END_BITS;
        const int count = int(gp_min(words - first, most((1 << piece_bits) >> GP_END_BITS, 1)));
        const unsigned own = piece_bits < GP_END_BITS
                                 ? ((1U << (1 << piece_bits)) - 1) << start % GP_ENDS_IN_WORD
                                 : ~0U;
        unsigned found = 0;
#pragma unroll
        for (int k = 0; k < kMostLaneWords; k++) {
            const int word = k * kWarp + threadIdx.x % kWarp;
            if (word < count)
                found += __popc(*reinterpret_cast<const unsigned *>(
                                    ends.data + (first + word) * ends.stride[GP_LENGTH]) &
                                own);
        }
        return found;
    }

  public:
    static constexpr int kMostLaneWords = 8, kMostPiece = kMostLaneWords * kWarp * GP_ENDS_IN_WORD;

    Ranks(const Tiling &tiling, const gp_span &span, char *memory)
        : ends(span), words(gp_ceil_div(tiling.extent[GP_LENGTH], GP_ENDS_IN_WORD)),
          piece_bits(tiling.bits[GP_LENGTH]), pieces(tiling.count[GP_LENGTH]),
          blocks{{}, {}, {1, unsigned(gp_ceil_div(pieces, kWarp)), 1}, 0, 0}, board(blocks, memory),
          ranks(reinterpret_cast<unsigned *>(memory + cleared_bytes())) {}

    // This many bytes at the start of its memory must be cleared before find().
    size_t cleared_bytes() const { return board.bytes(blocks); }

    size_t bytes() const { return pieces > 1 ? cleared_bytes() + pieces * sizeof(unsigned) : 0; }

    int64_t block_count() const { return blocks.tiles(); }

    // A piece's rank, for the kernel that follows find(), which may be launched `early`. A single
    // piece needs no find().
    __device__ unsigned of(unsigned piece) const {
        if (pieces == 1) return 0;
        await_previous_kernel();
        return __ldcg(ranks + piece);
    }

    __device__ __forceinline__ void find() const {
        __shared__ unsigned ticket, counts[kWarp], nodes[32];
        const unsigned block = board.draw(ticket), lane = threadIdx.x % kWarp;
        const unsigned first = threadIdx.x / kWarp * kWarpPieces;
        unsigned shares[kWarpPieces];
#pragma unroll
        for (int k = 0; k < kWarpPieces; k++) shares[k] = lane_share(block * kWarp + first + k);
#pragma unroll
        for (int k = 0; k < kWarpPieces; k++) {
            const unsigned count = warp_prefix_sum(shares[k]);
            if (lane == kWarp - 1) counts[first + k] = count;
        }
        __syncthreads();
        unsigned rank = warp_prefix_sum(counts[lane]);
        if (board.tiers > 0) {
            if (threadIdx.x == kWarp - 1) board.entry(0, 0, block, 0)->post(rank);
            board.gather(0, block, nodes);
        }
        for (int k = 0; k < __popc(block); k++) rank += nodes[k];
        if (threadIdx.x < kWarp && block * kWarp + lane < pieces)
            ranks[block * kWarp + lane] = rank - counts[lane];
    }
};

} // namespace gp
