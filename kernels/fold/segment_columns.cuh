// A segmented reduction of a few wide rows, without shared memory or look-back. A thread takes one
// column of the segments that end in one word of the ends (see core/segment.h), and reads them
// straight from global memory, a *batch* of rows at a time.
#pragma once

#include "../common/warp.cuh"
#include "run_segments.cuh"

namespace gp {

constexpr int kStripColumns = 256;

// A thread keeps a node for each level in registers, which limits the rows to 2^Levels batches.
template <int Rows, int Levels> struct Batches {
    static constexpr int kRows = Rows, kLevels = Levels, kMostRows = Rows << Levels;
};
using LongBatches = Batches<16, 8>;
using ShortBatches = Batches<4, 1>;

// Wider accumulators would take too many registers.
template <class Scan> constexpr bool kReducesSegmentColumns = sizeof(typename Scan::Acc) <= 8;

struct SegmentColumnArgs {
    gp_span in, ends;
    gp_lists kept;
    int64_t width;
    unsigned strips; // the blocks that share a word
    gp_fold_params params;

    __device__ unsigned word(int number) const {
        return *reinterpret_cast<const unsigned *>(ends.data + number * ends.stride[GP_LENGTH]);
    }
};

// The position after the last end in a word, which must have one.
__device__ __forceinline__ int after_ends(int word, unsigned ends) {
    return (word + 1) * GP_ENDS_IN_WORD - __clz(int(ends));
}

// Reduces the segments from `start` on that end in this word, and writes their totals from `out`
// on.
template <class Scan, class Batching>
__device__ __forceinline__ void reduce_column(const SegmentColumnArgs &args, const char *column,
                                              int start, int word, unsigned ends,
                                              typename Scan::Result *out) {
    using Fold = typename Scan::Fold;
    using Acc = typename Scan::Acc;
    using Element = typename Scan::Source::Element;
    constexpr int kBatchRows = Batching::kRows;
    const int end = after_ends(word, ends);
    Ladder<Fold, Batching::kLevels> ladder;
    int open = 0; // the levels whose nodes belong to the segment that has not ended yet
#pragma unroll 1
    for (int first = start & -kBatchRows; first < end; first += kBatchRows) {
        Element items[kBatchRows] = {};
        const char *from = column + first * args.in.stride[GP_LENGTH];
#pragma unroll
        for (int k = 0; k < kBatchRows; k++, from += args.in.stride[GP_LENGTH])
            if (k < end - first) items[k] = *reinterpret_cast<const Element *>(from);
        Acc values[kBatchRows];
#pragma unroll
        for (int k = 0; k < kBatchRows; k++)
            values[k] = Scan::Source::lift(items[k], items[k], 0, args.params);
        const unsigned own = first >> GP_END_BITS == word
                                 ? ends >> first % GP_ENDS_IN_WORD & ((1 << kBatchRows) - 1)
                                 : 0;
        scan_segments<Fold>(values, first < start ? 1U << (start - 1 - first) : own);
#pragma unroll 1
        for (unsigned rest = own; rest != 0; rest &= rest - 1, open = 0, out += args.width) {
            Acc total = values[0];
#pragma unroll
            for (int k = 1; k < kBatchRows; k++)
                if ((rest & -rest) == 1U << k) total = values[k];
            if (open != 0) total = ladder.climb(total, open);
            if (args.params.has_initial) total = Fold::combine(initial_of<Acc>(args.params), total);
            *out = Scan::lower(total, args.params);
        }
        if (own >> (kBatchRows - 1)) continue;
        const int absorbed = ladder.absorbed_by(first / kBatchRows);
        ladder.climb(values[kBatchRows - 1], absorbed & open, absorbed + 1);
        open = (open & ~absorbed) | (absorbed + 1);
    }
}

template <class Scan, class Batching>
__global__ void __launch_bounds__(kStripColumns)
    reduce_segment_columns(const __grid_constant__ SegmentColumnArgs args) {
    const int word = blockIdx.x / args.strips;
    const int64_t column = int64_t(blockIdx.x % args.strips) * kStripColumns + threadIdx.x;
    const unsigned ends = args.word(word);
    int rank = 0, start = 0; // of the first segment that ends in this word
    if constexpr (Batching::kMostRows > GP_ENDS_IN_WORD) {
        for (int earlier = threadIdx.x % kWarp; earlier < word; earlier += kWarp)
            if (const unsigned bits = args.word(earlier))
                rank += __popc(bits), start = after_ends(earlier, bits);
        rank = warp_all(rank, 1, kWarp, Sum());
        start = warp_all(start, 1, kWarp, [](int a, int b) { return max(a, b); });
    }
    const int count = rank + __popc(ends);
    if (args.kept.count != nullptr && blockIdx.x == gridDim.x - 1 && threadIdx.x == 0)
        *args.kept.count = count;
    if (ends == 0 || column >= args.width || count > args.kept.capacity) return;
    auto *totals = reinterpret_cast<typename Scan::Result *>(args.kept.data[GP_VALUES]);
    reduce_column<Scan, Batching>(args, args.in.data + column * args.in.stride[GP_INNER], start,
                                  word, ends, totals + rank * args.width + column);
}

// One thread may get all the rows, so these must be few, or so wide that memory stays busy.
template <class Scan> bool has_few_wide_rows(const gp_chunk &chunk) {
    constexpr int kFewRows = 128, kLeastWidth = 256, kBusyRowBytes = 64 * 1024;
    const int64_t rows = chunk.extent[GP_LENGTH], width = chunk.extent[GP_INNER];
    const bool is_busy = width * sizeof(typename Scan::Source::Element) >= kBusyRowBytes;
    return chunk.piece == 0 && chunk.last && width >= kLeastWidth &&
           rows <= (is_busy ? LongBatches::kMostRows : kFewRows);
}

template <class Scan>
cudaError_t launch_segment_columns(const gp_fold_spec &spec, const gp_chunk &chunk,
                                   cudaStream_t stream) {
    const int64_t width = chunk.extent[GP_INNER], strips = gp_ceil_div(width, kStripColumns);
    const bool is_short = chunk.extent[GP_LENGTH] <= ShortBatches::kMostRows;
    return launch(is_short ? reduce_segment_columns<Scan, ShortBatches>
                           : reduce_segment_columns<Scan, LongBatches>,
                  strips * gp_ceil_div(chunk.extent[GP_LENGTH], GP_ENDS_IN_WORD), kStripColumns, 0,
                  stream,
                  SegmentColumnArgs{chunk.in[0], chunk.in[1], chunk.kept, width, unsigned(strips),
                                    spec.params});
}

} // namespace gp
