// softmax of *tiny* lines, which a thread keeps in its registers. Neighbouring threads take
// neighbouring columns.
#pragma once

#include "softmax.cuh"

namespace gp {

// A thread has room for this many elements, of one line or of several.
constexpr int kTinyThreads = 256, kMostTiny = 8;

inline bool has_tiny_lines(const gp_chunk &chunk) {
    return chunk.in[1].data == nullptr && chunk.extent[GP_LENGTH] <= kMostTiny;
}

struct TinyArgs {
    gp_span in, out;
    int64_t lines, columns;
    gp_divisor by_columns; // if there are several, and fewer than 2^31 lines
    int length;
    gp_fold_params params;
};

// `Room` is a power of two that is at least the length.
template <class Softmax, int Room> __device__ __forceinline__ void take_tiny(const TinyArgs &args) {
    using Fold = typename Softmax::Fold;
    using Element = typename Softmax::Element;
    constexpr int kLines = kMostTiny / Room;
    const int64_t first = int64_t(blockIdx.x) * (kLines * kTinyThreads) + threadIdx.x;
    const auto exists = [&](int k) { return k == 0 || k < args.length; };
    Element items[kLines][Room];
    char *targets[kLines];
#pragma unroll
    for (int j = 0; j < kLines; j++) {
        // Threads beyond the last line read that one.
        const int64_t line = gp_min(first + j * kTinyThreads, args.lines - 1);
        const int64_t outer = args.by_columns.multiplier != 0
                                  ? gp_quotient(uint32_t(line), args.by_columns)
                              : args.columns == 1 ? line
                                                  : line / args.columns;
        const auto start = [&](const gp_span &span) {
            return span.data + outer * span.stride[GP_OUTER] +
                   (line - outer * args.columns) * span.stride[GP_INNER];
        };
        const char *from = start(args.in);
        targets[j] = start(args.out);
#pragma unroll
        for (int k = 0; k < Room; k++, from += args.in.stride[GP_LENGTH])
            items[j][k] = exists(k) ? *reinterpret_cast<const Element *>(from)
                                    : padding_of<Element>(args.params);
    }
    const auto finish = [&](bool takes_log) {
#pragma unroll
        for (int j = 0; j < kLines; j++) {
            if (first + j * kTinyThreads >= args.lines) break;
            typename Fold::Acc terms[Room];
#pragma unroll
            for (int k = 0; k < Room; k++)
                terms[k] = Fold::lift(items[j][k], items[j][k], k, args.params);
            const auto normaliser = Softmax::normaliser(tree_of<Fold>(terms, Room), takes_log);
#pragma unroll
            for (int k = 0; k < Room; k++, targets[j] += args.out.stride[GP_LENGTH])
                if (exists(k))
                    *reinterpret_cast<Element *>(targets[j]) =
                        Softmax::apply(items[j][k], normaliser, takes_log, args.params);
        }
    };
    args.params.ending == GP_END_LOG_SOFTMAX ? finish(true) : finish(false);
}

template <class Softmax>
__global__ void __launch_bounds__(kTinyThreads)
    softmax_tiny(const __grid_constant__ TinyArgs args) {
    if (args.length <= 2)
        take_tiny<Softmax, 2>(args);
    else if (args.length <= 4)
        take_tiny<Softmax, 4>(args);
    else
        take_tiny<Softmax, kMostTiny>(args);
}

template <class Softmax>
cudaError_t normalise_tiny_lines(const gp_fold_spec &spec, const gp_chunk &chunk,
                                 cudaStream_t stream) {
    const int64_t columns = chunk.extent[GP_INNER], lines = chunk.extent[GP_OUTER] * columns;
    TinyArgs args{chunk.in[0], chunk.out, lines, columns, {}, int(chunk.extent[GP_LENGTH]),
                  spec.params};
    if (columns > 1 && lines <= INT32_MAX) args.by_columns = gp_divisor_of(columns);
    const int each = kTinyThreads * kMostTiny >> most(gp_ceil_log2(args.length), 1);
    return launch(softmax_tiny<Softmax>, gp_ceil_div(lines, each), kTinyThreads, 0, stream, args);
}

} // namespace gp
