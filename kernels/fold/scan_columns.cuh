// A scan without shared memory or look-back, for many whole columns: a thread scans one from end to
// end, straight from global memory. Like reduce_columns.cuh, it needs no alignment and no
// power-of-two sides.
#pragma once

#include "../common/hints.cuh"
#include "run_scan.cuh"

namespace gp {

// Narrower elements would make loads too small, and wider accumulators would take too many
// registers.
template <class Scan>
constexpr bool kScansColumns =
    !Scan::Fold::kRecurs && sizeof(typename Scan::Source::Element) >= 4 &&
    sizeof(typename Scan::Acc) <= 16;

// A thread keeps a node for each level in registers, which limits a column to 2^kColumnLevels
// stretches.
constexpr int kColumnThreads = 256, kColumnBlocks = 2, kColumnLevels = 9;
template <class Scan> constexpr int kColumnStretch = sizeof(typename Scan::Acc) > 4 ? 8 : 16;

struct ColumnScanArgs {
    int64_t lines, width;
    int length;
    gp_span in, out;
    bool exclusive;
    gp_fold_params params;
};

template <class Scan>
__global__ void __launch_bounds__(kColumnThreads, kColumnBlocks)
    scan_columns(const __grid_constant__ ColumnScanArgs args) {
    using Acc = typename Scan::Acc;
    using Element = typename Scan::Source::Element;
    constexpr int N = kColumnStretch<Scan>;
    const int64_t line = int64_t(blockIdx.x) * kColumnThreads + threadIdx.x;
    const int length = line < args.lines ? args.length : 0;
    const int64_t outer = line / args.width, inner = line - outer * args.width;
    const auto start_of = [&](const gp_span &span) {
        return span.data + outer * span.stride[GP_OUTER] + inner * span.stride[GP_INNER];
    };
    char *from = start_of(args.in), *to = start_of(args.out);

    // The next stretch loads while this one is scanned and stored.
    Element next[N] = {};
    const auto load = [&](int first) {
#pragma unroll
        for (int k = 0; k < N; k++, from += args.in.stride[GP_LENGTH])
            if (k < length - first) next[k] = load_with_neighbours<Element>(from);
    };
    const auto rewrite = [&](int first, auto change) {
        Acc values[N];
#pragma unroll
        for (int k = 0; k < N; k++)
            values[k] = Scan::Source::lift(next[k], next[k], 0, args.params);
        load(first + N);
        change(values);
        // Neighbouring warps share bursts of memory, which are moved twice if they drift apart.
        __syncthreads();
#pragma unroll
        for (int k = 0; k < N; k++, to += args.out.stride[GP_LENGTH])
            if (k < length - first)
                *reinterpret_cast<typename Scan::Result *>(to) =
                    Scan::lower(values[k], args.params);
    };
    const auto visit_initial = [&](auto apply) {
        if (!Scan::Fold::kExact && args.params.has_initial) apply(initial_of<Acc>(args.params));
    };
    load(0);
    RunScanner<Scan>::template scan_stretches<N, kColumnLevels>(
        args.length, args.params, args.exclusive, visit_initial, rewrite);
}

// Whether the chunk has whole columns that this kernel can take, and enough to keep memory busy.
template <class Scan> bool has_many_columns(const gp_chunk &chunk) {
    const int64_t length = chunk.extent[GP_LENGTH], width = chunk.extent[GP_INNER];
    return chunk.piece == 0 && chunk.last && width >= kWarp && 2 * length > kColumnStretch<Scan> &&
           length <= kColumnStretch<Scan> << kColumnLevels &&
           chunk.extent[GP_OUTER] * width >= kColumnThreads * multiprocessors() &&
           has_dense_rows(chunk.in[0], chunk.extent, sizeof(typename Scan::Source::Element));
}

template <class Scan>
cudaError_t launch_columns(const gp_fold_spec &spec, const gp_chunk &chunk, cudaStream_t stream) {
    const int64_t lines = chunk.extent[GP_OUTER] * chunk.extent[GP_INNER];
    return launch(scan_columns<Scan>, gp_ceil_div(lines, kColumnThreads), kColumnThreads, 0, stream,
                  ColumnScanArgs{lines, chunk.extent[GP_INNER], int(chunk.extent[GP_LENGTH]),
                                 chunk.in[0], chunk.out, spec.exclusive, spec.params});
}

} // namespace gp
