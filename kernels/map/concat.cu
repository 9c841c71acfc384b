// Concatenation. A block fills a tile of consecutive units of the result, whichever parts they come
// from, so stores are coalesced however narrow or misaligned the parts are.
#include "../common/elementwise_tile.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256;

// Where column 0 of the band would be in a part's first row, and the step between its rows.
struct alignas(16) Source {
    int64_t origin, stride;
};

// Columns count *units*: the most bytes, up to 16, to which every row of every part is aligned.
struct ConcatArgs {
    char *to;
    int64_t count; // of units
    int64_t gap;   // in bytes, from the end of one of the band's rows to the start of the next
    int width;
    Period period;
    int slots; // a power of two. Those beyond the last part start past every column.
    int starts[GP_MOST_PARTS];
    Source sources[GP_MOST_PARTS];
};

template <int Bytes> constexpr int kItems = least(64 / Bytes, 16);

template <int Bytes>
__device__ __forceinline__ const Unit<Bytes> *unit_of(Source source, int64_t row, int column) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto *unit = reinterpret_cast<const Unit<Bytes> *>(source.origin + row * source.stride +
                                                             int64_t(column) * Bytes);
    __builtin_assume(__isGlobal(unit));
    return unit;
}

template <int Bytes>
__global__ void __launch_bounds__(kThreads) concat_tiles(const __grid_constant__ ConcatArgs args) {
    constexpr int kCount = kItems<Bytes>, kTile = kThreads * kCount;
    static_assert(kTile <= Period::kLongest && GP_MOST_PARTS <= kThreads);
    // Threads look up different parts, which the constant cache would serve one at a time.
    __shared__ int starts[GP_MOST_PARTS];
    __shared__ Source sources[GP_MOST_PARTS];
    const int thread = threadIdx.x;
    const int64_t first = int64_t(blockIdx.x) * kTile;
    const int64_t first_row = int64_t(uint64_t(first) / unsigned(args.width));
    const int first_column = int(first - first_row * args.width);
    const int room = int(gp_min(args.count - first, kTile));
    char *to = args.to + (first + thread) * Bytes + first_row * args.gap;
    Unit<Bytes> items[kCount];

    // Where parts are wide, most tiles lie in one row of one part, and are plain copies.
    int part = 0;
#pragma unroll 1
    for (int half = args.slots / 2; half > 0; half /= 2)
        if (first_column >= args.starts[part + half]) part += half;
    const int end = part + 1 < args.slots ? min(args.starts[part + 1], args.width) : args.width;
    if (end - first_column >= kTile) {
        const Unit<Bytes> *from = unit_of<Bytes>(args.sources[part], first_row, first_column);
#pragma unroll
        for (int k = 0; k < kCount; k++) items[k] = from[thread + k * kThreads];
#pragma unroll
        for (int k = 0; k < kCount; k++)
            reinterpret_cast<Unit<Bytes> *>(to)[k * kThreads] = items[k];
        return;
    }

    if (thread < args.slots) {
        const Source source = args.sources[thread];
        starts[thread] = args.starts[thread];
        sources[thread] = {source.origin + first_row * source.stride, source.stride};
    }
    __syncthreads();

    const unsigned phase = args.period.phase(args.width - first_column);
    unsigned rows[kCount];
    int columns[kCount], parts[kCount] = {};
#pragma unroll
    for (int k = 0; k < kCount; k++) {
        // Items past the end load the last unit again, so that no load needs a branch.
        const int steps = min(thread + k * kThreads, room - 1);
        rows[k] = args.period.wraps(phase + steps);
        columns[k] = first_column + steps - int(rows[k]) * args.width;
    }
#pragma unroll 1
    for (int half = args.slots / 2; half > 0; half /= 2)
#pragma unroll
        for (int k = 0; k < kCount; k++)
            if (columns[k] >= starts[parts[k] + half]) parts[k] += half;

#pragma unroll
    for (int k = 0; k < kCount; k++)
        items[k] = *unit_of<Bytes>(sources[parts[k]], rows[k], columns[k]);
#pragma unroll
    for (int k = 0; k < kCount; k++)
        if (thread + k * kThreads < room)
            *reinterpret_cast<Unit<Bytes> *>(to + k * kThreads * Bytes + rows[k] * args.gap) =
                items[k];
}

// `addresses` has every bit that is set in an address, a stride or a width.
template <int Bytes>
cudaError_t concat_as(const gp_band &band, uint64_t addresses, cudaStream_t stream) {
    if constexpr (Bytes > 1)
        if (addresses % Bytes != 0) return concat_as<Bytes / 2>(band, addresses, stream);
    const int width = int(band.width / Bytes);
    ConcatArgs args{band.to, band.rows * width, band.stride - band.width,
                    width,   Period(width),     1 << gp_ceil_log2(band.count)};
    int64_t start = 0;
    for (int k = 0; k < band.count; start += band.parts[k++].width) {
        args.starts[k] = int(start / Bytes);
        args.sources[k] = {intptr_t(band.parts[k].from) - start, band.parts[k].stride};
    }
    for (int k = band.count; k < args.slots; k++) args.starts[k] = INT32_MAX;
    return launch(concat_tiles<Bytes>, gp_ceil_div(args.count, kThreads * kItems<Bytes>), kThreads,
                  0, stream, args);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_concat(const gp_band *band, cudaStream_t stream) {
    uint64_t addresses = uintptr_t(band->to), strides = band->stride;
    for (int k = 0; k < band->count; k++) {
        addresses |= uintptr_t(band->parts[k].from) | band->parts[k].width;
        strides |= band->parts[k].stride;
    }
    return gp::concat_as<GP_WIDEST_ELEMENT>(*band, addresses | (band->rows > 1 ? strides : 0),
                                            stream);
}
