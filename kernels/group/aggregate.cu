// Adding a batch of rows to accumulators (core/aggregate.h). One kernel raises and the other adds.
#include "cell_cache.cuh"
#include "core/aggregate.h"

namespace gp {
namespace {

constexpr int kThreads = 1024, kItems = 4, kTile = kThreads * kItems;
// A block ends after this many tiles, so that its cache follows the data.
constexpr int kMostBlockTiles = 128;
// What is left of a multiprocessor's memory is its L1 cache, which holds the loads in flight.
constexpr int kMostSharedBytes = 128 * 1024;

// The kernels are compiled for float32, for float64, and for any dtype as this stands for.
constexpr gp_dtype kAnyDtype = GP_BOOL;

using Cache = CellCache<kThreads>;

struct Args {
    gp_aggregation batch;
    gp_accumulator accumulator;
    CacheShape cache;
    unsigned elements, tiles, block_tiles;
    bool backward;    // the last rows come first
    bool raises_word; // of the rows that have their cell's peak, instead of the peak
    int64_t *errors;
};

template <gp_dtype kDtype> __device__ __forceinline__ gp_dtype dtype_in(const Args &args) {
    return kDtype == kAnyDtype ? args.batch.values.dtype : kDtype;
}

// A thread's elements of a tile. One that is to be left out has no cell.
template <gp_dtype kDtype> struct Items {
    unsigned cells[kItems], rows[kItems];
    gp_datum data[kItems];

    template <class T>
    static __device__ __forceinline__ void gather(const char *from,
                                                  const unsigned (&places)[kItems], int step,
                                                  int offset, uint64_t (&to)[kItems]) {
#pragma unroll
        for (int k = 0; k < kItems; k++)
            to[k] = __ldcs(reinterpret_cast<const T *>(from) + (places[k] * step + offset));
    }

    static __device__ __forceinline__ void load_part(const Args &args,
                                                     const unsigned (&places)[kItems], int part,
                                                     uint64_t (&to)[kItems]) {
        const gp_dtype dtype = dtype_in<kDtype>(args);
        const char *from = args.batch.values.data;
        if (kDtype == kAnyDtype && from == nullptr) return;
        if (gp_part_size(dtype) == 4)
            return gather<uint32_t>(from, places, gp_part_count(dtype), part, to);
        gather<uint64_t>(from, places, gp_part_count(dtype), part, to);
    }

    __device__ __forceinline__ Items(const Args &args, unsigned tile) {
        const gp_aggregation &b = args.batch;
        const gp_dtype dtype = dtype_in<kDtype>(args);
        const unsigned first = tile * kTile + threadIdx.x, last = args.elements - 1;
        const int part = kDtype == kAnyDtype ? args.accumulator.part : 0;
        unsigned places[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            places[k] = min(first + k * kThreads, last);
            rows[k] = places[k] = args.backward ? last - places[k] : places[k];
        }
        if (b.values.width > 1)
#pragma unroll
            for (unsigned &row : rows) row /= b.values.width;
        uint64_t codes[kItems], bits[kItems] = {}, others[kItems] = {};
        load_part(args, places, part, bits);
        if (gp_part_count(dtype) == 2) load_part(args, places, 1 - part, others);
        if (b.code_size == 4)
            gather<int32_t>(b.codes, rows, 1, 0, codes);
        else
            gather<int64_t>(b.codes, rows, 1, 0, codes);
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            data[k] = gp_datum_of(bits[k], others[k], dtype);
            const bool is_known = codes[k] < b.groups;
            if (!is_known && b.checks_codes) gp_record_error(args.errors, GP_BAD_CODE, codes[k]);
            const bool counts =
                is_known && first + k * kThreads <= last && !(b.values.skips_nan && data[k].is_nan);
            cells[k] =
                counts ? (unsigned(codes[k]) - rows[k]) * b.values.width + places[k] : kNoCell;
        }
    }
};

template <class Use> __device__ __forceinline__ void for_own_tiles(const Args &args, Use use) {
    const unsigned first = blockIdx.x * args.block_tiles;
#pragma unroll 1
    for (unsigned tile = first; tile < min(first + args.block_tiles, args.tiles); tile++) use(tile);
}

// ---- Raising. Few values raise anything, and reading a word is cheaper than an atomic update.
// ----

__device__ __forceinline__ uint64_t *raised_words(const Args &args) {
    return args.raises_word ? args.accumulator.words : args.accumulator.peaks;
}

__device__ __forceinline__ void raise_cell(const Args &args, unsigned cell, uint64_t to) {
    if (args.raises_word || args.accumulator.words == nullptr) {
        atomicMax(for_atomics(raised_words(args) + cell), to); // whose result nobody waits for
        return;
    }
    const uint64_t from = atomicMax(for_atomics(args.accumulator.peaks + cell), to);
    if (from < to) gp_clear_for_rise(&args.accumulator, cell, from, to);
}

template <gp_dtype kDtype>
__global__ void __launch_bounds__(kThreads) raise_cells(const __grid_constant__ Args args) {
    extern __shared__ uint64_t memory[];
    const Cache cache(args.cache, memory);
    const gp_accumulator &a = args.accumulator;
    unsigned highest_level = 0;
    for_own_tiles(args, [&](unsigned tile) {
        const Items<kDtype> items(args, tile);
        uint64_t wanted[kItems], known[kItems];
        unsigned slots[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const int64_t row = args.batch.first_row + items.rows[k];
            wanted[k] = gp_peak_for(a.measure, items.data[k], dtype_in<kDtype>(args), row);
            if (items.cells[k] == kNoCell) wanted[k] = 0;
            highest_level = max(highest_level, unsigned(wanted[k]));
        }
        if (args.raises_word) {
#pragma unroll
            for (int k = 0; k < kItems; k++)
                known[k] = items.cells[k] == kNoCell ? 1 : __ldg(a.peaks + items.cells[k]);
#pragma unroll
            for (int k = 0; k < kItems; k++)
                wanted[k] = wanted[k] != known[k]
                                ? 0
                                : gp_word_for(a.measure, items.data[k],
                                              args.batch.first_row + items.rows[k]);
        }
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            known[k] = 0;
            if (wanted[k] == 0) continue;
            slots[k] = cache.find(items.cells[k]);
            known[k] = slots[k] == kNoSlot ? load_relaxed(raised_words(args) + items.cells[k])
                                           : shared_word(cache.peak(slots[k]));
        }
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            if (wanted[k] <= known[k]) continue;
            if (slots[k] == kNoSlot)
                raise_cell(args, items.cells[k], wanted[k]);
            else
                atomicMax(for_atomics(&cache.peak(slots[k])), wanted[k]);
        }
    });
    cache.flush([&](uint64_t so_far, unsigned slot, int) { return max(so_far, cache.peak(slot)); },
                [&](unsigned cell, int, uint64_t peak) { raise_cell(args, cell, peak); });
    if (!gp_has_window(a.measure)) return;
    highest_level =
        warp_all(highest_level, 1, kWarp, [](unsigned x, unsigned y) { return max(x, y); });
    if (threadIdx.x % kWarp == 0 && highest_level > load_relaxed(a.highest_level))
        atomicMax(for_atomics(a.highest_level), highest_level);
}

// ---- Adding ----

// The L2 cache works on a 32-byte sector at a time, whatever the number of words that a request has
// in it. So neighbouring lanes add the digits of one term, and the warp takes its terms in turns.
template <int kWords>
__device__ __forceinline__ void add_together(uint64_t *words, unsigned cell,
                                             const gp_digits &digits) {
    const unsigned lane = threadIdx.x % kWarp, own = lane % kWords;
    const unsigned heading = 2 * digits.bin + digits.negative;
#pragma unroll
    for (int turn = 0; turn < kWords; turn++) {
        const int source = turn * (kWarp / kWords) + lane / kWords;
        const unsigned its_cell = __shfl_sync(~0U, cell, source);
        const unsigned its_heading = __shfl_sync(~0U, heading, source);
        unsigned digit = 0;
#pragma unroll
        for (int k = 0; k < gp_digit_count(kWords); k++) {
            const unsigned its_digit = __shfl_sync(~0U, digits.digit[k], source);
            if (k == own) digit = its_digit;
        }
        if (its_cell != kNoCell && digit != 0)
            atomicAdd(
                for_atomics(words + size_t(its_cell) * kWords + (its_heading / 2 + own) % kWords),
                gp_signed_digit(digit, its_heading & 1));
    }
}

// `safe_bin` is within every cell's window, or above it.
template <int kWords>
__device__ __forceinline__ void add_term(const gp_accumulator &a, const Cache &cache, bool has_tags,
                                         unsigned cell, gp_term term, int safe_bin) {
    gp_digits digits = gp_digits_of(term, kWords);
    if (term.magnitude == 0) cell = kNoCell;
    if (digits.bin < safe_bin && cell != kNoCell) {
        const int lowest = gp_lowest_bin(__ldg(a.peaks + cell), kWords);
#pragma unroll
        for (int k = 0; k < gp_digit_count(kWords); k++)
            if (digits.bin + k < lowest) digits.digit[k] = 0;
    }
    const unsigned slot = cache.find(cell);
    if (slot != kNoSlot) {
#pragma unroll
        for (int k = 0; k < gp_digit_count(kWords); k++)
            if (digits.digit[k] != 0)
                cache.add(slot, (digits.bin + k) & (kWords - 1),
                          gp_signed_digit(digits.digit[k], digits.negative));
        cell = kNoCell;
    }
    if (has_tags && __any_sync(~0U, cell != kNoCell)) add_together<kWords>(a.words, cell, digits);
}

template <gp_dtype kDtype, int kWords>
__global__ void __launch_bounds__(kThreads) add_to_cells(const __grid_constant__ Args args) {
    extern __shared__ uint64_t memory[];
    const Cache cache(args.cache, memory);
    const gp_accumulator &a = args.accumulator;
    const int safe_bin = a.peaks == nullptr ? 0 : gp_lowest_bin(*a.highest_level, kWords);
    for_own_tiles(args, [&](unsigned tile) {
        const Items<kDtype> items(args, tile);
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            if constexpr (kWords > 1) {
                add_term<kWords>(a, cache, args.cache.has_tags, items.cells[k],
                                 gp_term_of(items.data[k], dtype_in<kDtype>(args)), safe_bin);
            } else if (items.cells[k] != kNoCell) {
                const uint64_t amount = gp_word_for(a.measure, items.data[k], 0);
                if (const unsigned slot = cache.find(items.cells[k]); slot != kNoSlot)
                    cache.add(slot, 0, amount);
                else
                    atomicAdd(for_atomics(a.words + items.cells[k]), amount);
            }
        }
    });
    cache.flush(
        [&](uint64_t so_far, unsigned slot, int word) { return so_far + cache.sum(slot, word); },
        [&](unsigned cell, int word, uint64_t sum) {
            atomicAdd(for_atomics(a.words + size_t(cell) * kWords + word), sum);
        });
}

// ---- Launching ----

// A multiprocessor holds one block, so the blocks come in whole waves.
cudaError_t launch_pass(void (*kernel)(Args), Args args, int words, cudaStream_t stream) {
    int device = 0, processors = 0, most_bytes = 0;
    if (cudaError_t error = cudaGetDevice(&device)) return error;
    if (cudaError_t error =
            cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device))
        return error;
    if (cudaError_t error =
            cudaDeviceGetAttribute(&most_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device))
        return error;
    most_bytes = least(most_bytes, kMostSharedBytes);
    if (cudaError_t error =
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes))
        return error;
    const int64_t waves = gp_ceil_div(args.tiles, processors * kMostBlockTiles);
    args.block_tiles = gp_ceil_div(args.tiles, processors * waves);
    args.cache = CacheShape::fitting(int64_t(args.batch.groups) * args.batch.values.width, words,
                                     args.block_tiles * kTile / 4, most_bytes);
    return launch(kernel, gp_ceil_div(args.tiles, args.block_tiles), kThreads, args.cache.bytes(),
                  stream, args);
}

template <gp_dtype kDtype> cudaError_t accumulate(Args args, cudaStream_t stream) {
    const gp_measure m = args.accumulator.measure;
    if (args.accumulator.peaks != nullptr) {
        // Rows often rise, and then only those that come first raise anything.
        args.backward = m == GP_HIGHEST || m == GP_HIGHEST_ROW || m == GP_LAST_VALUE;
        if (cudaError_t error = launch_pass(raise_cells<kDtype>, args, 1, stream)) return error;
        args.backward = false;
    }
    const int words = gp_word_count(m);
    if (words == 0) return cudaSuccess;
    args.raises_word = gp_picks_row(m);
    return launch_pass(args.raises_word        ? raise_cells<kDtype>
                       : words == 1            ? add_to_cells<kAnyDtype, 1>
                       : words == GP_SUM_WORDS ? add_to_cells<kDtype, GP_SUM_WORDS>
                                               : add_to_cells<kDtype, GP_SQUARE_WORDS>,
                       args, words, stream);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_aggregate(const gp_aggregation *batch, cudaStream_t stream) {
    using namespace gp;
    for (int k = 0; k < batch->count; k++) {
        Args args{*batch, batch->accumulators[k]};
        gp_values &values = args.batch.values;
        if (args.accumulator.measure == GP_COUNTING && !values.skips_nan) values.data = nullptr;
        args.elements = batch->rows * values.width;
        args.tiles = gp_ceil_div(args.elements, kTile);
        args.errors = gp_error_word;
        const gp_dtype dtype = values.data == nullptr ? kAnyDtype : values.dtype;
        if (cudaError_t error = (dtype == GP_F64   ? accumulate<GP_F64>
                                 : dtype == GP_F32 ? accumulate<GP_F32>
                                                   : accumulate<kAnyDtype>)(args, stream))
            return error;
    }
    return cudaSuccess;
}
