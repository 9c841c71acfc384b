// Short fixed windows, each added up on its own. Neighbouring threads take neighbouring results, so
// stores are coalesced and no thread idles, however short the lines or narrow the columns are.
#pragma once

#include "../map/comb.cuh"
#include "window.cuh"

namespace gp {

enum { kEachIn, kEachOut, kEachPosition, kEachArrays };

template <class Fold> constexpr int kEachItems = sizeof(typename Fold::Acc) <= 16 ? 8 : 4;

// Strides and offsets count elements.
template <class Fold> struct EachArgs {
    const typename Fold::Element *in;
    typename Fold::Result *out;
    int stride;         // of the input, along its lines
    int before, length; // of a window
    int first, end;     // what can be read, counted from the chunk's first position
    gp_window_params params;
    Combs<unsigned, kEachArrays, GP_RANK, kEachItems<Fold>> combs;
};

// A window is shorter than a group, so its order is that of its elements (see gp_roll_<fold>).
// Without room for so many registers, the compiler waits for each load before it starts the next.
template <class Fold>
__global__ void __launch_bounds__(kCombThreads, sizeof(typename Fold::Acc) <= 8 ? 4 : 3)
    roll_each(const __grid_constant__ EachArgs<Fold> args) {
    constexpr int kItems = kEachItems<Fold>;
    unsigned offsets[kEachArrays];
    const int teeth = args.combs.locate(offsets);
    const auto at = [&](int array, int k) {
        return int(offsets[array] + k * args.combs.step[array]);
    };

    // So that the loop tests nothing, the first whole window stands in for one that is cut short.
    int starts[kItems];
    unsigned whole = 0;
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        const unsigned place = unsigned(at(kEachPosition, k)) - unsigned(args.first + args.before);
        const bool is_whole = k < teeth && place <= unsigned(args.end - args.first - args.length);
        starts[k] =
            is_whole ? at(kEachIn, k) - args.before * args.stride : args.first * args.stride;
        if (is_whole) whole |= 1U << k;
    }
    typename Fold::Acc totals[kItems];
#pragma unroll
    for (auto &total : totals) total = Fold::none();
    const auto *in = args.in;
#pragma unroll 1
    for (int left = whole == 0 ? 0 : args.length; left > 0; left--, in += args.stride) {
        typename Fold::Element items[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) items[k] = in[starts[k]];
#pragma unroll
        for (int k = 0; k < kItems; k++)
            totals[k] = Fold::with(totals[k], items[k], false, &args.params);
    }
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        const auto result =
            Fold::result_of(whole >> k & 1 ? totals[k] : Fold::none(), &args.params);
        if (k < teeth) args.out[at(kEachOut, k)] = result;
    }
    // By default a window that is cut short has too few values, whatever they are.
    if (args.params.min_count >= unsigned(args.length)) return;
#pragma unroll 1
    for (int k = 0; k < min(teeth, kItems); k++) {
        if (whole >> k & 1) continue;
        const int position = at(kEachPosition, k);
        const int end = min(args.length - args.before, args.end - position);
        auto total = Fold::none();
#pragma unroll 1
        for (int j = max(-args.before, args.first - position); j < end; j++)
            total =
                Fold::with(total, args.in[at(kEachIn, k) + j * args.stride], false, &args.params);
        args.out[at(kEachOut, k)] = Fold::result_of(total, &args.params);
    }
}

// Whether the kernel can take a chunk: a window fits in what can be read, and offsets in 32 bits.
template <class Fold> bool can_roll_each(const gp_rolling &spec, const gp_chunk &chunk) {
    const gp_positions read = gp_read_by(&spec, &chunk);
    const int64_t window = gp_window_length(&spec);
    if (spec.behind != nullptr || window >= GP_GROUP || window > read.end - read.first)
        return false;
    int64_t reach = gp_volume(chunk.extent);
    for (int axis = 0; axis < GP_RANK; axis++)
        reach += (chunk.extent[axis] - 1 + (axis == GP_LENGTH ? window : 0)) *
                 gp_max(std::abs(chunk.in[0].stride[axis]) / sizeof(typename Fold::Element),
                        std::abs(chunk.out.stride[axis]) / sizeof(typename Fold::Result));
    return reach <= INT32_MAX;
}

template <class Fold>
cudaError_t roll_each_window(const gp_rolling &spec, const gp_chunk &chunk, cudaStream_t stream) {
    using Element = typename Fold::Element;
    using Result = typename Fold::Result;
    constexpr int kIn = sizeof(Element), kOut = sizeof(Result);
    StridedDim<kEachArrays> dims[GP_RANK] = {{1}};
    int count = 0;
    for (int axis = GP_INNER; axis >= GP_OUTER; axis--)
        if (chunk.extent[axis] > 1)
            dims[count++] = {
                chunk.extent[axis],
                {chunk.in[0].stride[axis] / kIn, chunk.out.stride[axis] / kOut, axis == GP_LENGTH}};
    const gp_positions own = gp_written_by(&spec, &chunk), read = gp_read_by(&spec, &chunk);
    const EachArgs<Fold> args{reinterpret_cast<const Element *>(chunk.in[0].data),
                              reinterpret_cast<Result *>(chunk.out.data),
                              int(chunk.in[0].stride[GP_LENGTH] / kIn),
                              int(spec.before),
                              int(gp_window_length(&spec)),
                              int(read.first - own.first),
                              int(read.end - own.first),
                              spec.params,
                              {dims, most(count, 1)}};
    return launch(roll_each<Fold>, args.combs.blocks(), kCombThreads, 0, stream, args);
}

} // namespace gp
