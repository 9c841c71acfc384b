// Remappings (core/remap.h). A thread gathers packs of neighbouring elements of the result, and
// stores each in one access. Only the first element of a pack, and of a row, costs any division.
#include "comb.cuh"
#include "core/remap.h"

namespace gp {
namespace {

constexpr int kThreads = 256, kPacks = 4;
template <int Bytes> constexpr int kPack = least(16 / Bytes, 4);

// Nearly all arrays take 32-bit indices and have few dimensions, which keeps the arguments short.
template <class Index> constexpr int kMostDims = sizeof(Index) == 4 ? 6 : GP_MAX_DIMS;

template <class Index> struct RemapArgs {
    const char *from;
    char *to;
    Index count, lowest, highest;
    gp_border border;
    int ndim;
    gp_value constant, uniform;
    struct Dim {
        int64_t stride;
        Index size, shift, source_size;
        int slope;
        gp_divisor divisor;
    } dims[kMostDims<Index>]; // from the innermost
};
static_assert(sizeof(RemapArgs<int64_t>) <= 4096);

// Where an element comes from, going by the dimensions that have been taken into account.
template <class Index> struct Source {
    const char *address;
    Index diagonal;
    bool exists;

    __device__ __forceinline__ Source along(const RemapArgs<Index> &args, int dim, Index i) const {
        const auto &d = args.dims[dim];
        Index own = i - d.shift;
        if (args.border == GP_WRAPPED_BORDER && own < 0) own += d.source_size;
        const Index nearest = min(max(own, Index(0)), d.source_size - 1);
        return {address + nearest * d.stride, diagonal + i * d.slope,
                exists && (nearest == own || args.border != GP_CONSTANT_BORDER)};
    }
};

// Leaves the quotient in `n`, and gives the remainder.
template <class Index, class Dim> __device__ __forceinline__ Index divide(Index &n, const Dim &by) {
    const Index whole = n;
    n = sizeof(Index) == 4 ? Index(gp_quotient(uint32_t(whole), by.divisor)) : whole / by.size;
    return whole - n * by.size;
}

template <class Index>
__device__ __forceinline__ Source<Index> source_of_row(const RemapArgs<Index> &args, Index row) {
    Source<Index> source{args.from, 0, true};
#pragma unroll 1
    for (int dim = 1; dim < args.ndim; dim++)
        source = source.along(args, dim, divide(row, args.dims[dim]));
    return source;
}

template <int Bytes, class Index>
__global__ void __launch_bounds__(kThreads) remap(const __grid_constant__ RemapArgs<Index> args) {
    using Element = Unit<Bytes>;
    constexpr int kCount = kPack<Bytes>, kPitch = kThreads * kCount;
    const Index first = Index(blockIdx.x) * (kPacks * kPitch) + Index(threadIdx.x) * kCount;
    const Element constant = *reinterpret_cast<const Element *>(&args.constant);
    const Element uniform = *reinterpret_cast<const Element *>(&args.uniform);
    Pack<Element, kCount> packs[kPacks];
#pragma unroll
    for (int p = 0; p < kPacks; p++) {
        Index row = first + p * kPitch;
        if (row >= args.count) break;
        Index column = divide(row, args.dims[0]);
        Source<Index> start = source_of_row(args, row);
        // Beyond the last row, the indices wrap around to the first.
#pragma unroll
        for (int k = 0; k < kCount; k++, column++) {
            if (k > 0 && column == args.dims[0].size)
                column = 0, start = source_of_row(args, ++row);
            const Source<Index> s = start.along(args, 0, column);
            const bool is_kept =
                s.exists && s.diagonal >= args.lowest && s.diagonal <= args.highest;
            packs[p].item[k] = is_kept ? uniform : constant;
            if (is_kept && args.from != nullptr)
                packs[p].item[k] = *reinterpret_cast<const Element *>(s.address);
        }
    }
#pragma unroll
    for (int p = 0; p < kPacks; p++) {
        Element *to = reinterpret_cast<Element *>(args.to) + first + p * kPitch;
        const Index room = args.count - (first + p * kPitch);
        if (room >= kCount) {
            Unit<kCount * Bytes> whole;
            memcpy(&whole, &packs[p], sizeof whole);
            *reinterpret_cast<decltype(whole) *>(to) = whole;
        } else {
#pragma unroll
            for (int k = 0; k < kCount - 1; k++)
                if (k < room) to[k] = packs[p].item[k];
        }
    }
}

// ---- Triangles of matrices with short rows, where most packs would span two ----

constexpr int kLeastPackedRow = 256, kTeeth = 8;

enum { kFrom, kTo, kDiagonal, kArrays };

struct TriangleArgs {
    const char *from;
    char *to;
    int lowest, highest;
    gp_value constant;
    Combs<int64_t, kArrays, kMostDims<int32_t>, kTeeth> combs;
};

template <int Bytes>
__global__ void __launch_bounds__(kCombThreads)
    keep_diagonals(const __grid_constant__ TriangleArgs args) {
    using Element = Unit<Bytes>;
    int64_t offsets[kArrays];
    const int teeth = args.combs.locate(offsets);
    const int64_t(&step)[kArrays] = args.combs.step;
    const char *from = args.from + offsets[kFrom];
    char *to = args.to + offsets[kTo];
    Element items[kTeeth];
#pragma unroll
    for (int k = 0; k < kTeeth; k++, from += step[kFrom]) {
        const int diagonal = int(offsets[kDiagonal] + k * step[kDiagonal]);
        items[k] = *reinterpret_cast<const Element *>(&args.constant);
        if (k < teeth && diagonal >= args.lowest && diagonal <= args.highest)
            items[k] = *reinterpret_cast<const Element *>(from);
    }
#pragma unroll
    for (int k = 0; k < kTeeth; k++, to += step[kTo])
        if (k < teeth) *reinterpret_cast<Element *>(to) = items[k];
}

// A remapping that has slopes shifts nothing.
template <int Bytes> cudaError_t copy_triangles(const RemapArgs<int32_t> &r, cudaStream_t stream) {
    StridedDim<kArrays> dims[kMostDims<int32_t>] = {};
    int64_t stride = Bytes;
    for (int d = 0; d < r.ndim; stride *= r.dims[d++].size)
        dims[d] = {r.dims[d].size, {r.dims[d].stride, stride, r.dims[d].slope}};
    const TriangleArgs args{r.from, r.to, r.lowest, r.highest, r.constant, {dims, r.ndim}};
    return launch(keep_diagonals<Bytes>, args.combs.blocks(), kCombThreads, 0, stream, args);
}

template <int Bytes, class Index>
cudaError_t remap_as(const gp_remapping &r, int64_t count, cudaStream_t stream) {
    if constexpr (Bytes > 1)
        if (r.size < Bytes) return remap_as<Bytes / 2, Index>(r, count, stream);
    const auto diagonal = [&](int64_t given) {
        return Index(gp_min(gp_max(given, -count), count));
    };
    RemapArgs<Index> args{r.from,   r.to,   Index(count), diagonal(r.lowest), diagonal(r.highest),
                          r.border, r.ndim, r.constant,   r.uniform};
    bool has_slopes = false;
    for (int dim = 0; dim < r.ndim; dim++) {
        const gp_remapped_dim &d = r.dims[r.ndim - 1 - dim];
        args.dims[dim] = {d.stride, Index(d.size), Index(d.shift), Index(d.source_size), d.slope};
        if (sizeof(Index) == 4 && d.size > 1) args.dims[dim].divisor = gp_divisor_of(d.size);
        has_slopes |= d.slope != 0;
    }
    if constexpr (sizeof(Index) == 4)
        if (has_slopes && r.from != nullptr && args.dims[0].size < kLeastPackedRow)
            return copy_triangles<Bytes>(args, stream);
    return launch(remap<Bytes, Index>, gp_ceil_div(count, kThreads * kPacks * kPack<Bytes>),
                  kThreads, 0, stream, args);
}

} // namespace
} // namespace gp

// The result is a new array, and so is aligned for packs.
cudaError_t gp_kernel_remap(const gp_remapping *r, cudaStream_t stream) {
    int64_t count = 1;
    for (int dim = 0; dim < r->ndim; dim++) count *= r->dims[dim].size;
    return count <= INT32_MAX / 2 && r->ndim <= gp::kMostDims<int32_t>
               ? gp::remap_as<GP_WIDEST_ELEMENT, int32_t>(*r, count, stream)
               : gp::remap_as<GP_WIDEST_ELEMENT, int64_t>(*r, count, stream);
}
