// Copying between any two layouts on the device, and uploading a few bytes as kernel arguments.
#include "comb.cuh"
#include "transpose.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256;
constexpr int kItems = 8;

// Larger copies are made in parts, so that gp_quotient can find an element's coordinates.
constexpr int64_t kMostElements = int64_t(1) << 30;
constexpr int kMostDims = log2_of(kMostElements);

enum { kFrom, kTo, kArrays };

struct CopyArgs {
    const char *from;
    char *to;
    Combs<int64_t, kArrays, kMostDims, kItems> combs;
};

template <int Bytes>
__global__ void __launch_bounds__(kCombThreads)
    copy_elements(const __grid_constant__ CopyArgs args) {
    int64_t offsets[kArrays];
    const int teeth = args.combs.locate(offsets);
    const char *from = args.from + offsets[kFrom];
    char *to = args.to + offsets[kTo];
    Unit<Bytes> items[kItems];
#pragma unroll
    for (int k = 0; k < kItems; k++, from += args.combs.step[kFrom])
        if (k < teeth) items[k] = *reinterpret_cast<const Unit<Bytes> *>(from);
#pragma unroll
    for (int k = 0; k < kItems; k++, to += args.combs.step[kTo])
        if (k < teeth) *reinterpret_cast<Unit<Bytes> *>(to) = items[k];
}

CopyArgs arguments_for(const gp_copy &copy) {
    StridedDim<kArrays> dims[kMostDims] = {{1}};
    int count = 0;
    for (const gp_copy_dim *dim = copy.dims + copy.ndim; dim-- > copy.dims;)
        if (dim->size > 1) dims[count++] = {dim->size, {dim->from_stride, dim->to_stride}};
    return {copy.from, copy.to, {dims, most(count, 1)}};
}

template <int Bytes>
__global__ void __launch_bounds__(Transpose::threads())
    transpose_tiles(const __grid_constant__ Transpose transpose) {
    transpose.move_tile<Unit<Bytes>>();
}

// It changes `copy` to describe each part in turn, and restores it.
template <int Bytes> cudaError_t copy_in_parts(gp_copy &copy, cudaStream_t stream) {
    int64_t count = 1;
    for (int dim = 0; dim < copy.ndim; dim++) count *= copy.dims[dim].size;
    if (count <= kMostElements) {
        const CopyArgs args = arguments_for(copy);
        return launch(copy_elements<Bytes>, args.combs.blocks(), kCombThreads, 0, stream, args);
    }
    gp_copy_dim *outer = copy.dims;
    while (outer->size == 1) outer++;
    const int64_t size = outer->size, half = size / 2;
    outer->size = half;
    cudaError_t error = copy_in_parts<Bytes>(copy, stream);
    outer->size = size - half;
    copy.from += half * outer->from_stride, copy.to += half * outer->to_stride;
    if (error == cudaSuccess) error = copy_in_parts<Bytes>(copy, stream);
    copy.from -= half * outer->from_stride, copy.to -= half * outer->to_stride;
    outer->size = size;
    return error;
}

template <int Bytes> cudaError_t copy_as(gp_copy &copy, cudaStream_t stream) {
    if constexpr (Bytes > 1)
        if (copy.size < Bytes) return copy_as<Bytes / 2>(copy, stream);
    if (const Transpose transpose(copy); transpose.tiles > 0)
        return launch(transpose_tiles<Bytes>, transpose.tiles, Transpose::threads(), 0, stream,
                      transpose);
    return copy_in_parts<Bytes>(copy, stream);
}

// Splits misaligned elements into aligned parts, along a new dimension.
void narrow(gp_copy &copy) {
    uint64_t addresses = uintptr_t(copy.from) | uintptr_t(copy.to) | copy.size;
    for (int dim = 0; dim < copy.ndim; dim++)
        addresses |= copy.dims[dim].from_stride | copy.dims[dim].to_stride;
    const int part = int(addresses & -addresses);
    if (part < copy.size) copy.dims[copy.ndim++] = {copy.size / part, part, part};
    copy.size = part;
}

// Joins pairs of neighbouring elements into one, if the layouts keep them together and aligned.
bool widen(gp_copy &copy) {
    gp_copy_dim &row = copy.dims[copy.ndim - 1];
    if (row.from_stride != copy.size || row.to_stride != copy.size || row.size % 2 != 0)
        return false;
    uint64_t addresses = uintptr_t(copy.from) | uintptr_t(copy.to);
    for (int dim = 0; dim < copy.ndim - 1; dim++)
        addresses |= copy.dims[dim].from_stride | copy.dims[dim].to_stride;
    if (addresses % (2 * copy.size) != 0) return false;
    copy.size *= 2;
    row = {row.size / 2, copy.size, copy.size};
    return true;
}

// Sized for the 4 KB of kernel arguments that every GPU accepts.
struct InlineUploadArgs {
    char *to;
    int count;
    char bytes[4080];
};

__global__ void __launch_bounds__(kThreads)
    upload_inline(const __grid_constant__ InlineUploadArgs args) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < args.count) args.to[at] = args.bytes[at];
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_upload_inline(const gp_inline_upload *upload, cudaStream_t stream) {
    gp::InlineUploadArgs args;
    for (int64_t done = 0; done < upload->bytes; done += args.count) {
        args.to = upload->to + done;
        args.count = int(gp_min(upload->bytes - done, sizeof args.bytes));
        memcpy(args.bytes, upload->from + done, args.count);
        if (cudaError_t error = gp::launch(gp::upload_inline, gp_ceil_div(args.count, gp::kThreads),
                                           gp::kThreads, 0, stream, args))
            return error;
    }
    return cudaSuccess;
}

cudaError_t gp_kernel_copy(const gp_copy *copy, cudaStream_t stream) {
    gp_copy units = *copy;
    gp::narrow(units);
    while (units.size < GP_WIDEST_ELEMENT && gp::widen(units)) {
    }
    return gp::copy_as<GP_WIDEST_ELEMENT>(units, stream);
}

cudaError_t gp_kernel_probe(void) {
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, gp::copy_elements<1>);
}

int64_t gp_kernel_launches(void) { return gp::launches.load(std::memory_order_relaxed); }
