// Counting and scatter-adding with privatisation: blocks keep their updates in shared memory as far
// as they can, so that a popular bin costs no more than any other.
#include "../common/elementwise_tile.cuh"
#include "../common/relaxed.cuh"
#include "../common/warp.cuh"
#include "cache.cuh"
#include "locator.cuh"

namespace gp {
namespace {

constexpr int kPack = 4;
constexpr int kSharedBytes = 48 * 1024;

struct CountArgs {
    Elements elements;
    Route keys;
    gp_span weights;
    gp_count_spec spec;
    int64_t position, column;
    int64_t tiles, block_tiles;
    int copy_bits;
};

// ---- Few bins: every block has all of the counters ----

using FewTile = ElementwiseTile<kPack, 4>;
constexpr int kMostFewBins = kSharedBytes / sizeof(unsigned) - 1;

// Lanes have copies of the counters in banks of their own, as many as fit. What has no bin goes to
// one more counter.
template <class Locator>
__global__ void __launch_bounds__(kElementwiseThreads)
    count_few(const __grid_constant__ CountArgs args) {
    using Element = typename Locator::Element;
    constexpr int kCount = FewTile::kItems;
    extern __shared__ unsigned counters[];
    const unsigned bins = unsigned(args.spec.bins.count), copies = 1 << args.copy_bits;
    for (unsigned k = threadIdx.x; k < bins * copies; k += kElementwiseThreads) counters[k] = 0;
    __syncthreads();
    unsigned *own = counters + (threadIdx.x & (copies - 1));
    auto tally = [&](unsigned bin) { atomicAdd(own + min(bin, bins) * copies, 1); };
#pragma unroll 1
    for (int64_t number = blockIdx.x; number < args.tiles; number += gridDim.x) {
        const FewTile tile(args.elements, number);
        Element items[kCount];
        tile.load(args.keys, items);
        if (!tile.packed) {
#pragma unroll
            for (int k = 0; k < kCount; k++)
                if (tile.has(k)) tally(Locator::locate(items[k], args.spec.bins));
            continue;
        }
        // One branch for a whole pack keeps up with the memory.
#pragma unroll
        for (int first = 0; first < kCount; first += kPack) {
            int found[kPack], lowest = 0;
#pragma unroll
            for (int k = 0; k < kPack; k++) {
                found[k] = Locator::guess(items[first + k], args.spec.bins);
                lowest = min(lowest, found[k]);
                tally(found[k]);
            }
            if (lowest != GP_UNSURE) continue;
#pragma unroll
            for (int k = 0; k < kPack; k++)
                if (found[k] == GP_UNSURE) tally(Locator::locate(items[first + k], args.spec.bins));
        }
    }
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < bins; bin += kElementwiseThreads) {
        unsigned sum = 0;
        for (unsigned copy = 0; copy < copies; copy++)
            sum += counters[bin * copies + ((copy + bin) & (copies - 1))];
        if (sum != 0) add_to(args.spec.table.words + bin, sum);
    }
}

// ---- Any table: every block has a cache of it ----

constexpr int kItems = 8, kAnyTile = kItems * kElementwiseThreads;

// Where a thread's elements are. It is leaner than an ElementwiseTile, since there is one outer
// index.
struct Places {
    int64_t row, column, width;                          // of the first
    int hop_rows = kElementwiseThreads, hop_columns = 0; // from one item to the next
    int present; // item k exists if k * kElementwiseThreads is below this

    __device__ Places(const Elements &all, int64_t tile)
        : row(tile * kAnyTile + threadIdx.x), column(0), width(all.extent[GP_INNER]),
          present(int(gp_min(all.count - row, kAnyTile))) {
        if (width == 1) return;
        column = row % width, row /= width;
        hop_rows = all.period[GP_INNER].wraps(kElementwiseThreads);
        hop_columns = kElementwiseThreads - hop_rows * all.period[GP_INNER].length;
    }

    // Calls use(k, its offset along the rows, its column).
    template <class Use> __device__ __forceinline__ void visit(int64_t stride, Use use) const {
        int64_t offset = row * stride, at = column;
        // Or the compiler would keep every item's place in registers from one visit to the next.
        asm volatile("" : "+l"(at));
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            if (k * kElementwiseThreads < present) use(k, offset, at);
            offset += hop_rows * stride, at += hop_columns;
            if (at >= width) at -= width, offset += stride;
        }
    }

    template <class T>
    __device__ __forceinline__ void load(const gp_span &span, T (&items)[kItems]) const {
        if (width > 1)
            return visit(span.stride[GP_LENGTH], [&](int k, int64_t offset, int64_t at) {
                items[k] = __ldcs(
                    reinterpret_cast<const T *>(span.data + offset + at * span.stride[GP_INNER]));
            });
        const char *from = span.data + row * span.stride[GP_LENGTH];
#pragma unroll
        for (int k = 0; k < kItems; k++, from += kElementwiseThreads * span.stride[GP_LENGTH])
            if (k * kElementwiseThreads < present)
                items[k] = __ldcs(reinterpret_cast<const T *>(from));
    }
};

// A thread's elements. A cell is negative where there is nothing to do.
struct Updates {
    int64_t cells[kItems];
    uint64_t weights[kItems] = {};

    __device__ __forceinline__ void load_weights(const Places &places, const CountArgs &args) {
        if (args.spec.weights != GP_F32) return places.load(args.weights, weights);
        float narrow[kItems] = {};
        places.load(args.weights, narrow);
#pragma unroll
        for (int k = 0; k < kItems; k++) weights[k] = gp_f64_bits(narrow[k]);
    }

    template <class Locator>
    __device__ __forceinline__ void find_cells(const Places &places, const CountArgs &args,
                                               bool has_weights) {
        typename Locator::Element items[kItems] = {};
        places.load(args.keys, items);
        if (has_weights) load_weights(places, args);
#pragma unroll
        for (int k = 0; k < kItems; k++)
            cells[k] = k * kElementwiseThreads < places.present
                           ? Locator::locate(items[k], args.spec.bins)
                           : GP_NO_BIN;
        if (args.spec.table.width == 1) return;
        places.visit(0, [&](int k, int64_t, int64_t column) {
            if (cells[k] >= 0) cells[k] = cells[k] * args.spec.table.width + args.column + column;
        });
    }

    // Successive items with one cell make one update.
    template <bool kIncrements = false, class Amount>
    __device__ __forceinline__ void add(Cache &cache, const gp_table &table, int64_t offset,
                                        Amount amount) const {
        uint64_t sum = 0;
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            sum += amount(k);
            if (k + 1 < kItems && cells[k + 1] == cells[k]) continue;
            if (sum != 0 && cells[k] >= 0) cache.add<kIncrements>(table, offset + cells[k], sum);
            sum = 0;
        }
    }

    __device__ __forceinline__ void add_digits(Cache &cache, const gp_table &table) const {
        unsigned peaks[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++)
            peaks[k] = cells[k] < 0 ? 0 : __ldg(table.peaks + cells[k]);
#pragma unroll 1
        for (int word = 0; word < table.word_count; word++)
            add(cache, table, word * table.cells,
                [&](int k) { return gp_digit_of(weights[k], peaks[k], word, table.digit_bits); });
    }

    // Few terms raise a peak, and reading it is cheaper than an atomic update.
    __device__ __forceinline__ void raise_peaks(Cache &cache, const gp_table &table) const {
        unsigned slots[kItems], known[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            slots[k] = cells[k] < 0 ? 0 : cache.find(cells[k]);
            known[k] = cells[k] < 0                 ? GP_INFINITE_PEAK
                       : slots[k] == Cache::kVacant ? load_relaxed(table.peaks + cells[k])
                                                    : shared_word(cache.low[slots[k]]);
        }
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const unsigned peak = gp_peak_of(weights[k]);
            if (peak <= known[k]) continue;
            if (slots[k] == Cache::kVacant)
                atomicMax(table.peaks + cells[k], peak);
            else
                atomicMax(&cache.low[slots[k]], peak);
        }
    }
};

// Plain counts have a kernel of their own, since with the code for weights it would spill
// registers.
template <class Locator, bool kIncrements>
__global__ void __launch_bounds__(kElementwiseThreads, 4)
    count_any(const __grid_constant__ CountArgs args) {
    __shared__ Cache cache;
    const gp_count_spec &spec = args.spec;
    cache.clear();
    const int64_t first = blockIdx.x * args.block_tiles;
#pragma unroll 1
    for (int64_t tile = first; tile < gp_min(first + args.block_tiles, args.tiles); tile++) {
        const Places places(args.elements, tile);
        Updates updates;
        updates.find_cells<Locator>(places, args, !kIncrements && spec.update != GP_CLAIM);
        if constexpr (kIncrements) {
            updates.add<true>(cache, spec.table, 0, [](int) { return 1; });
        } else if (spec.update == GP_RAISE_PEAK) {
            updates.raise_peaks(cache, spec.table);
        } else if (spec.update == GP_ADD_DIGITS) {
            updates.add_digits(cache, spec.table);
        } else if (spec.update == GP_ADD_INTEGER) {
            updates.add(cache, spec.table, 0, [&](int k) { return updates.weights[k]; });
        } else {
#pragma unroll
            for (int k = 0; k < kItems; k++)
                if (updates.cells[k] >= 0)
                    store_relaxed(spec.table.words + updates.cells[k],
                                  args.position + places.row + k * kElementwiseThreads);
        }
    }
    cache.flush<kIncrements>(spec.table, spec.update);
}

constexpr int kEdgeItems = 4, kEdgeTile = kEdgeItems * kElementwiseThreads;

__global__ void __launch_bounds__(kElementwiseThreads)
    write_edges(const __grid_constant__ gp_edge_list list) {
#pragma unroll
    for (int k = 0; k < kEdgeTile; k += kElementwiseThreads)
        gp_write_edge_list(&list, int64_t(blockIdx.x) * kEdgeTile + k + threadIdx.x);
}

__global__ void __launch_bounds__(kElementwiseThreads)
    flush_cells(const __grid_constant__ gp_flush flush) {
    const int64_t cell = int64_t(blockIdx.x) * kElementwiseThreads + threadIdx.x;
    if (cell < flush.table.cells) gp_flush_cell(&flush, cell);
}

cudaError_t launch_few(void (*kernel)(CountArgs), CountArgs &args, cudaStream_t stream) {
    const int counters = int(args.spec.bins.count) + 1;
    args.copy_bits = least(log2_of((kMostFewBins + 1) / counters), kWarpBits);
    args.tiles = gp_ceil_div(args.elements.count, FewTile::kTile);
    const size_t bytes = counters * sizeof(unsigned) << args.copy_bits;
    int resident = 0;
    if (cudaError_t error = resident_blocks(kernel, kElementwiseThreads, bytes, resident))
        return error;
    // No block counts 2^32 elements.
    const int64_t blocks = gp_max(gp_min(args.tiles, resident), (args.elements.count >> 31) + 1);
    return launch(kernel, blocks, kElementwiseThreads, bytes, stream, args);
}

cudaError_t launch_any(void (*kernel)(CountArgs), CountArgs &args, cudaStream_t stream) {
    int resident = 0;
    if (cudaError_t error = resident_blocks(kernel, kElementwiseThreads, 0, resident)) return error;
    args.tiles = gp_ceil_div(args.elements.count, kAnyTile);
    args.block_tiles = Cache::block_tiles(args.tiles, resident);
    return launch(kernel, gp_ceil_div(args.tiles, args.block_tiles), kElementwiseThreads, 0, stream,
                  args);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_count(const gp_count_spec *spec, const gp_chunk *chunk, cudaStream_t stream) {
    using namespace gp;
#define GP_LIST(name, dtype, element, ...)                                                         \
    {sizeof(element), count_few<Locator_##name>, count_any<Locator_##name, true>,                  \
     count_any<Locator_##name, false>},
    const struct {
        int size;
        void (*few)(CountArgs), (*many)(CountArgs), (*any)(CountArgs);
    } locators[] = {GP_LOCATORS(GP_LIST)};
    const auto &locator = locators[spec->bins.locator];
    const Elements all(chunk->extent);
    CountArgs args{
        all,          all.route(chunk->in[0], locator.size), chunk->in[1], *spec, chunk->position,
        chunk->column};
    args.elements.dense = args.keys.is_dense(locator.size * kPack);
    if (spec->update != GP_INCREMENT) return launch_any(locator.any, args, stream);
    const bool few = spec->table.width == 1 && spec->table.cells <= kMostFewBins;
    return few ? launch_few(locator.few, args, stream) : launch_any(locator.many, args, stream);
}

cudaError_t gp_kernel_flush(const gp_flush *flush, cudaStream_t stream) {
    return gp::launch(gp::flush_cells, gp_ceil_div(flush->table.cells, gp::kElementwiseThreads),
                      gp::kElementwiseThreads, 0, stream, *flush);
}

cudaError_t gp_kernel_edges(const gp_edge_list *list, cudaStream_t stream) {
    return gp::launch(gp::write_edges, gp_ceil_div(gp_edge_list_length(list), gp::kEdgeTile),
                      gp::kElementwiseThreads, 0, stream, *list);
}
