// Short fixed windows, each added up on its own. Neighbouring threads take neighbouring results, so
// stores are coalesced and no thread idles, however short the lines or narrow the columns are.
#pragma once

#include "../map/comb.cuh"
#include "window.cuh"

namespace gp {

// The longest window that it takes, which needs no tree.
constexpr int kMostEach = 48, kEachItems = 4;
static_assert(kMostEach - GP_GROUP < GP_LEAST_TREE_RANGE);

enum { kEachIn, kEachOut, kEachPosition, kEachArrays };

struct EachArgs {
    const char *in;
    char *out;
    int64_t stride;    // of the input, along its lines
    int before, after; // the window's reach
    int first, end;    // what can be read, counted from the chunk's first position
    int phase;         // of the first window's end, in its group
    gp_window_params params;
    Combs<int64_t, kEachArrays, GP_RANK, kEachItems> combs;
};

// The windows of a thread's teeth. Positions count from each one's own.
template <class Fold> struct Windows {
    using Acc = typename Fold::Acc;
    const EachArgs &args;
    const char *own[kEachItems];
    int low[kEachItems], high[kEachItems]; // the part that exists

    // Adds to each total the part of its window from bounds(k).x up to bounds(k).y.
    template <bool Backward, class Bounds>
    __device__ __forceinline__ void add(Acc (&totals)[kEachItems], Bounds bounds) const {
        const char *at[kEachItems];
        int counts[kEachItems], longest = 0;
#pragma unroll
        for (int k = 0; k < kEachItems; k++) {
            const int first = max(bounds(k).x, low[k]), end = min(bounds(k).y, high[k]);
            at[k] = own[k] + (Backward ? end - 1 : first) * args.stride;
            counts[k] = end - first, longest = max(longest, counts[k]);
        }
#pragma unroll 1
        for (int done = 0; done < longest; done++) {
            typename Fold::Element items[kEachItems] = {};
#pragma unroll
            for (int k = 0; k < kEachItems; at[k++] += Backward ? -args.stride : args.stride)
                if (done < counts[k])
                    items[k] = *reinterpret_cast<const typename Fold::Element *>(at[k]);
#pragma unroll
            for (int k = 0; k < kEachItems; k++)
                if (done < counts[k])
                    totals[k] = Fold::with(totals[k], items[k], Backward, &args.params);
        }
    }
};

// The order is that of gp_roll_<fold>: the core, the start backward from there, and then the end.
// A window that is shorter than a group is all core.
template <class Fold>
__global__ void __launch_bounds__(kCombThreads) roll_each(const __grid_constant__ EachArgs args) {
    int64_t offsets[kEachArrays];
    const int teeth = args.combs.locate(offsets);
    const int64_t(&step)[kEachArrays] = args.combs.step;
    const int length = args.before + args.after + 1;
    const bool has_ends = length >= GP_GROUP;
    Windows<Fold> windows{args};
    typename Fold::Acc totals[kEachItems];
    int2 cores[kEachItems];
#pragma unroll
    for (int k = 0; k < kEachItems; k++) {
        const int position = int(offsets[kEachPosition] + k * step[kEachPosition]);
        windows.own[k] = args.in + offsets[kEachIn] + k * step[kEachIn];
        windows.low[k] = max(-args.before, args.first - position);
        windows.high[k] = min(args.after + 1, args.end - position);
        // With too few elements, the result does not depend on them.
        if (k >= teeth || unsigned(windows.high[k] - windows.low[k]) < args.params.min_count)
            windows.high[k] = windows.low[k];
        cores[k] = {-args.before, args.after + 1};
        if (has_ends) {
            const int group = args.after - int(unsigned(position + args.phase) % GP_GROUP);
            cores[k] = {group - length + GP_GROUP, group};
        }
        totals[k] = Fold::none();
    }
    windows.template add<false>(totals, [&](int k) { return cores[k]; });
    if (has_ends) {
        windows.template add<true>(totals, [&](int k) { return int2{-length, cores[k].x}; });
        typename Fold::Acc ends[kEachItems];
#pragma unroll
        for (auto &end : ends) end = Fold::none();
        windows.template add<false>(ends, [&](int k) { return int2{cores[k].y, length}; });
#pragma unroll
        for (int k = 0; k < kEachItems; k++) totals[k] = Fold::both(totals[k], ends[k]);
    }
    char *out = args.out + offsets[kEachOut];
#pragma unroll
    for (int k = 0; k < kEachItems; k++, out += step[kEachOut])
        if (k < teeth)
            *reinterpret_cast<typename Fold::Result *>(out) =
                Fold::result_of(totals[k], &args.params);
}

// The chunk has at most 2^30 elements.
template <class Fold>
cudaError_t roll_each_window(const gp_rolling &spec, const gp_chunk &chunk, cudaStream_t stream) {
    StridedDim<kEachArrays> dims[GP_RANK] = {{1}};
    int count = 0;
    for (int axis = GP_INNER; axis >= GP_OUTER; axis--)
        if (chunk.extent[axis] > 1)
            dims[count++] = {chunk.extent[axis],
                             {chunk.in[0].stride[axis], chunk.out.stride[axis], axis == GP_LENGTH}};
    const gp_positions own = gp_written_by(&spec, &chunk), read = gp_read_by(&spec, &chunk);
    const EachArgs args{chunk.in[0].data,
                        chunk.out.data,
                        chunk.in[0].stride[GP_LENGTH],
                        int(spec.before),
                        int(spec.after),
                        int(read.first - own.first),
                        int(read.end - own.first),
                        int((own.first + spec.after) % GP_GROUP),
                        spec.params,
                        {dims, most(count, 1)}};
    return launch(roll_each<Fold>, args.combs.blocks(), kCombThreads, 0, stream, args);
}

} // namespace gp
