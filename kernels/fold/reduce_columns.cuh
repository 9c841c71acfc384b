// Reduction without shared memory: a thread reduces one piece of one line, straight from global
// memory. It needs no alignment and no power-of-two sides, but its loads coalesce only if
// neighbouring threads have neighbouring columns. A view may have no wraps along its lines.
#pragma once

#include "../common/hints.cuh"
#include "reduce_tiles.cuh"

namespace gp {

// Narrower elements would make loads too small, and wider accumulators would take too many
// registers. These kernels take long to compile, so the less common folds go without.
template <class Fold>
constexpr bool kHasColumnKernels = sizeof(typename Fold::Element) >= 4 &&
                                   sizeof(typename Fold::Acc) <= 16 && !kIsMasked<Fold> &&
                                   !kTakesExp<Fold> &&
                                   !std::is_same_v<typename Fold::Acc, gp_bounds32> &&
                                   !std::is_same_v<typename Fold::Acc, gp_bounds64>;

// In tiles, lines of a few narrow elements take several times as long as their memory does.
template <class Fold>
constexpr bool kHasShortKernel =
    kHasColumnKernels<Fold> ||
    kIsOneOf<Fold, Fold_add_f16, Fold_add_bf16, Fold_add_u8, Fold_add_i8, Fold_add_i16, Fold_count8,
             Fold_count16, Fold_max8, Fold_max16>;

// Blocks of long columns are wide, since neighbouring blocks both read the burst of memory between
// them if rows are misaligned.
constexpr int kColumnThreads = 256, kShortThreads = 128;
template <class Fold> constexpr int kColumnBlocks = sizeof(typename Fold::Element) > 4 ? 3 : 4;
template <class Fold> constexpr int kShortBlocks = sizeof(typename Fold::Element) > 4 ? 5 : 8;

// A piece has 2^kLeastPieceBits to 2^kMostPieceBits elements. Within that range, its length is
// chosen to give about 2^kBusyBits threads, which saturate an H100's memory.
constexpr int kLeastPieceBits = 7, kMostPieceBits = 8, kBusyBits = 16;

// The elements that a thread has in flight: rows of one piece, or of several short lines.
template <class Fold>
constexpr int kInFlight = least(128 / (Fold::kOperands * sizeof(typename Fold::Element)), 16);
constexpr int kShortLine = 4;
template <class Fold> constexpr int kShortWidth = kShortThreads *kInFlight<Fold> / kShortLine;

// One thread's piece of a line.
template <class Fold> struct Column {
    using Acc = typename Fold::Acc;
    using Element = typename Fold::Element;
    const ReduceArgs<Fold> &args;
    int64_t outer, piece, inner;
    int length; // or 0 beyond the chunk

    template <int Rows> struct Batch {
        Element items[Fold::kOperands][Rows] = {};
        int first, count;
    };

    template <int Rows, bool Dense = false>
    __device__ __forceinline__ Batch<Rows> load(int first) const {
        Batch<Rows> batch;
        batch.first = first, batch.count = length - first;
#pragma unroll
        for (int operand = 0; operand < Fold::kOperands; operand++) {
            const gp_span &span = args.in[operand].span;
            const char *from = at(span, start() + first) + jumps(operand);
#pragma unroll
            for (int k = 0; k < Rows; k++, from += span.stride[GP_LENGTH])
                if (k >= batch.count)
                    continue;
                else if constexpr (Dense && !kIsLaterPass<Fold>)
                    batch.items[operand][k] = load_with_neighbours<Element>(from);
                else
                    batch.items[operand][k] = *reinterpret_cast<const Element *>(from);
        }
        return batch;
    }

    template <int Rows> __device__ __forceinline__ Acc total_of(const Batch<Rows> &batch) const {
        Acc lifted[Rows];
#pragma unroll
        for (int k = 0; k < Rows; k++)
            lifted[k] =
                Fold::lift(batch.items[0][k], batch.items[Fold::kOperands - 1][k], k, args.params);
        Acc total = tree_of<Fold>(lifted, batch.count);
        if constexpr (kFindsPosition<Fold>) total.index += args.position + start() + batch.first;
        return total;
    }

    __device__ __forceinline__ Acc total() const {
        constexpr int kRows = kInFlight<Fold>;
        Ladder<Fold, kMostPieceBits - log2_of(kRows)> ladder;
#pragma unroll 1
        for (int batch = 0;; batch++) {
            const Acc own = total_of(!kIsLaterPass<Fold> && args.has_dense_rows
                                         ? load<kRows, true>(batch * kRows)
                                         : load<kRows>(batch * kRows));
            const bool ends = (batch + 1) * kRows >= length;
            const int absorbed = ends ? batch : ladder.absorbed_by(batch);
            const Acc sum = ladder.climb(own, absorbed, absorbed + 1);
            if (ends) return sum;
        }
    }

    __device__ __forceinline__ void finish(Acc sum) const {
        if (length > 0) deliver(args, sum, inner, at(args.out, piece));
    }

  private:
    __device__ int64_t start() const { return piece << args.tiling.bits[GP_LENGTH]; }

    __device__ int64_t jumps(int operand) const {
        if (kIsLaterPass<Fold> || !args.has_views) return 0;
        const gp_wraps *along = args.views[operand].along;
        return gp_jumps(&along[GP_OUTER], unsigned(outer)) +
               gp_jumps(&along[GP_INNER], unsigned(inner));
    }

    __device__ char *at(const gp_span &span, int64_t position) const {
        return span.data + outer * span.stride[GP_OUTER] + position * span.stride[GP_LENGTH] +
               inner * span.stride[GP_INNER];
    }
};

// Threads are numbered as the totals of their pieces lie in a C-ordered array.
template <class Fold>
__global__ void __launch_bounds__(kColumnThreads, kColumnBlocks<Fold>)
    reduce_columns(const __grid_constant__ ReduceArgs<Fold> args) {
    const Tiling &t = args.tiling;
    const uint64_t number = uint64_t(blockIdx.x) * kColumnThreads + threadIdx.x;
    const uint64_t row = number / t.extent[GP_INNER];
    const int64_t outer = row / t.count[GP_LENGTH], piece = row - outer * t.count[GP_LENGTH];
    const int64_t left =
        outer < t.extent[GP_OUTER] ? t.extent[GP_LENGTH] - (piece << t.bits[GP_LENGTH]) : 0;
    const Column<Fold> column{args, outer, piece, int64_t(number - row * t.extent[GP_INNER]),
                              int(gp_min(left, 1 << t.bits[GP_LENGTH]))};
    if (t.count[GP_LENGTH] > 1) admit_next_kernel();
    if constexpr (kIsLaterPass<Fold>) await_previous_kernel();
    column.finish(column.total());
}

// A block takes kShortWidth whole lines.
template <class Fold>
__global__ void __launch_bounds__(kShortThreads, kShortBlocks<Fold>)
    reduce_short_columns(const __grid_constant__ ReduceArgs<Fold> args) {
    constexpr int kLines = kInFlight<Fold> / kShortLine;
    const Tiling &t = args.tiling;
    const unsigned outer = blockIdx.x / t.count[GP_INNER];
    const int64_t first = int64_t(blockIdx.x % t.count[GP_INNER]) * kShortWidth<Fold> + threadIdx.x;
    const auto column = [&](int k) {
        const int64_t inner = first + k * kShortThreads;
        return Column<Fold>{args, outer, 0, inner,
                            inner < t.extent[GP_INNER] ? int(t.extent[GP_LENGTH]) : 0};
    };
    typename Column<Fold>::template Batch<kShortLine> batches[kLines];
#pragma unroll
    for (int k = 0; k < kLines; k++) batches[k] = column(k).template load<kShortLine>(0);
#pragma unroll
    for (int k = 0; k < kLines; k++) column(k).finish(column(k).total_of(batches[k]));
}

template <class Fold> bool has_short_columns(const int64_t extent[GP_RANK]) {
    return !kIsLaterPass<Fold> && extent[GP_LENGTH] <= kShortLine &&
           extent[GP_INNER] >= kShortWidth<Fold>;
}

// Only short columns are cut along GP_INNER.
template <class Fold> Tiling column_tiling(const int64_t extent[GP_RANK]) {
    const int bits =
        least(most(gp_ceil_log2(gp_volume(extent)) - kBusyBits, kLeastPieceBits), kMostPieceBits);
    return {{extent[GP_OUTER], extent[GP_LENGTH], extent[GP_INNER]},
            {0, bits, 0},
            {0, unsigned(gp_ceil_div(extent[GP_LENGTH], 1 << bits)),
             unsigned(gp_ceil_div(extent[GP_INNER], kShortWidth<Fold>))}};
}

template <class Fold>
cudaError_t launch_columns(const ReduceArgs<Fold> &args, cudaStream_t stream) {
    const Tiling &t = args.tiling;
    const auto launch_short = [&](auto kernel) {
        return launch(kernel, t.extent[GP_OUTER] * t.count[GP_INNER], kShortThreads, 0, stream,
                      args);
    };
    if constexpr (kHasColumnKernels<Fold>) {
        if constexpr (!kIsLaterPass<Fold>)
            if (has_short_columns<Fold>(t.extent)) return launch_short(reduce_short_columns<Fold>);
        const int64_t pieces = t.extent[GP_OUTER] * t.count[GP_LENGTH] * t.extent[GP_INNER];
        return launch(reduce_columns<Fold>, gp_ceil_div(pieces, kColumnThreads), kColumnThreads, 0,
                      stream, args, kIsLaterPass<Fold>);
    } else {
        return launch_short(reduce_short_columns<Fold>);
    }
}

} // namespace gp
