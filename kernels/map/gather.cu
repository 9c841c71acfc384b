// The usual gather: one index of 32 or 64 bits, along one axis, into a dense list.
//
// The general kernel's loops over dimensions and indices cost more than moving a small element
// does, and its arguments take over 2 KB. Here there are no such loops, and strides have 32 bits.
#include "take.cuh"

namespace gp {
namespace {

using Positions = unsigned[kMoveItems];

struct ShortWalk {
    static constexpr int kMostDims = 3;
    const char *data;
    unsigned first;
    int ndim;
    gp_walk_dim dims[kMostDims];

    static bool suits(const gp_walk &walk) {
        bool fits = walk.ndim <= kMostDims;
        for (int dim = 0; dim < walk.ndim; dim++)
            fits = fits && walk.dims[dim].stride == int32_t(walk.dims[dim].stride);
        return fits;
    }

    explicit ShortWalk(const gp_walk &walk)
        : data(walk.data), first(walk.first), ndim(walk.ndim), dims{} {
        for (int dim = 0; dim < ndim; dim++) dims[dim] = walk.dims[dim];
        for (int dim = 1; dim < ndim; dim++) invert(dims[dim]);
    }

    __device__ __forceinline__ void find(const Positions &positions,
                                         const char *(&at)[kMoveItems]) const {
        const auto offset = [&](int dim, unsigned steps) {
            return int64_t(int32_t(steps)) * int32_t(dims[dim].stride);
        };
        Positions rest;
#pragma unroll
        for (int k = 0; k < kMoveItems; k++) rest[k] = first + positions[k], at[k] = data;
#pragma unroll
        for (int dim = kMostDims - 1; dim > 0; dim--) {
            if (dim >= ndim) continue;
#pragma unroll
            for (int k = 0; k < kMoveItems; k++) at[k] += offset(dim, divide(rest[k], dims[dim]));
        }
#pragma unroll
        for (int k = 0; k < kMoveItems; k++) at[k] += offset(0, rest[k]);
    }
};

struct GatherArgs {
    unsigned units;
    gp_walk_dim row; // the units of one position
    ShortWalk starts, index;
    int64_t length, from_end, stride; // of the indexed axis
    char *list;                       // NULL to check the indices only
    gp_index_report report;
};

template <int Bytes, class Index>
__global__ void __launch_bounds__(kMoveThreads, blocks_that_fit(6, kMoveThreads))
    gather_units(const __grid_constant__ GatherArgs args) {
    const unsigned first = blockIdx.x * kMoveThreads * kMoveItems + threadIdx.x;
    Positions positions, within;
    // An item past the end loads the last unit, and stores nothing.
#pragma unroll
    for (int k = 0; k < kMoveItems; k++) {
        positions[k] = min(first + k * kMoveThreads, args.units - 1);
        within[k] = divide(positions[k], args.row) * Bytes;
    }
    const char *at[kMoveItems];
    int64_t values[kMoveItems];
    args.index.find(positions, at);
#pragma unroll
    for (int k = 0; k < kMoveItems; k++) values[k] = *reinterpret_cast<const Index *>(at[k]);
    args.starts.find(positions, at);
    bool is_bad = false;
#pragma unroll
    for (int k = 0; k < kMoveItems; k++) {
        if (uint64_t(values[k]) < uint64_t(args.length)) continue;
        if (values[k] < 0) values[k] += args.from_end;
        is_bad |= uint64_t(values[k]) >= uint64_t(args.length);
        values[k] = gp_min(gp_max(values[k], 0), args.length - 1);
    }
    if (is_bad) report_bad(args.report);
    if (args.list == nullptr) return report_checked(args.report);

    Unit<Bytes> items[kMoveItems];
#pragma unroll
    for (int k = 0; k < kMoveItems; k++)
        items[k] =
            *reinterpret_cast<const Unit<Bytes> *>(at[k] + values[k] * args.stride + within[k]);
    report_checked(args.report);
#pragma unroll
    for (int k = 0; k < kMoveItems; k++)
        if (first + k * kMoveThreads < args.units)
            (reinterpret_cast<Unit<Bytes> *>(args.list) + first)[k * kMoveThreads] = items[k];
}

template <class Index> auto kernel_for(int width) {
    void (*const kernels[])(GatherArgs) = {gather_units<1, Index>, gather_units<2, Index>,
                                           gather_units<4, Index>, gather_units<8, Index>,
                                           gather_units<16, Index>};
    return kernels[width];
}

} // namespace

bool is_plain_gather(const gp_indexed_copy &copy) {
    const gp_index_walk &index = copy.indices[0];
    const bool is_dense = copy.listed.ndim == 1 && copy.listed.first == 0 &&
                          (copy.count == 1 || copy.listed.dims[0].stride == copy.size);
    return copy.index_count == 1 && copy.axis_count <= 1 &&
           (index.dtype == GP_I32 || index.dtype == GP_I64) &&
           (copy.mode == GP_FROM_END || copy.mode == GP_CLIP) && (is_dense || copy.size == 0) &&
           ShortWalk::suits(copy.starts) && ShortWalk::suits(index.walk);
}

cudaError_t gather(const gp_indexed_copy &copy, cudaStream_t stream) {
    const gp_index_walk &index = copy.indices[0];
    const int width = unit_bits(copy);
    const unsigned row = unsigned(gp_max(copy.size >> width, 1));
    GatherArgs args{unsigned(copy.count) * row,
                    {0, row, 0},
                    ShortWalk(copy.starts),
                    ShortWalk(index.walk),
                    index.length,
                    gp_from_end(&copy, &index),
                    copy.axis_count == 0 ? 0 : copy.axes[0].stride,
                    copy.size == 0 ? nullptr : copy.listed.data,
                    copy.report};
    invert(args.row);
    return launch(index.dtype == GP_I32 ? kernel_for<int32_t>(width) : kernel_for<int64_t>(width),
                  gp_ceil_div(args.units, kMoveThreads * kMoveItems), kMoveThreads, 0, stream,
                  args);
}

} // namespace gp
