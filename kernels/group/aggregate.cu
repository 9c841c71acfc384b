// Adding a batch of rows to accumulators (core/aggregate.h). One kernel raises and the other adds.
#include "pass.cuh"

namespace gp {
namespace {

constexpr int kThreads = kPassThreads, kItems = kPassItems, kTile = kPassTile;
// A block ends after this many tiles, so that its cache follows the data.
constexpr int kMostBlockTiles = 128;
// What is left of a multiprocessor's memory is its L1 cache, which holds the loads in flight.
constexpr int kMostCellBytes = 128 * 1024;

using Cache = CellCache<kThreads>;

// ---- The range of the terms ----

struct Range {
    unsigned level = 0, depth = 0;

    __device__ __forceinline__ void include(const gp_term &term) {
        if (term.magnitude == 0) return;
        level = max(level, term.level);
        depth = max(depth, GP_INFINITE_LEVEL - (term.place >> 5));
    }

    // The infinite level is never common, since it marks the cells that have a NaN or an infinity.
    __device__ __forceinline__ bool fits_a_window() const {
        return level < GP_INFINITE_LEVEL && level + depth < GP_INFINITE_LEVEL + GP_SUM_WORDS;
    }

    static __device__ __forceinline__ Range of_all(const gp_accumulator &a) {
        const ulonglong2 all = load_relaxed(reinterpret_cast<const ulonglong2 *>(a.range));
        return {unsigned(all.x), unsigned(all.y)};
    }

    // The warp's lanes add theirs to the accumulator's range, and get that.
    __device__ __forceinline__ void share(const gp_accumulator &a) {
        const auto larger = [](unsigned x, unsigned y) { return max(x, y); };
        const Range all = threadIdx.x % kWarp == 0 ? of_all(a) : Range{};
        level = warp_all(max(level, all.level), 1, kWarp, larger);
        depth = warp_all(max(depth, all.depth), 1, kWarp, larger);
        if (threadIdx.x % kWarp != 0) return;
        if (level > all.level) atomicMax(for_atomics(a.range + GP_HIGHEST_LEVEL), level);
        if (depth > all.depth) atomicMax(for_atomics(a.range + GP_GREATEST_DEPTH), depth);
    }
};

__device__ __forceinline__ bool is_needless(const Pass &pass) {
    return pass.attempt == Attempt::kSecond && Range::of_all(pass.accumulator).fits_a_window();
}

// After the first attempt: gives every cell the common level, or else empties it again. With keys
// there is no second attempt.
__global__ void __launch_bounds__(kThreads) end_first_attempt(const __grid_constant__ Pass pass) {
    const gp_accumulator &a = pass.accumulator;
    const Range range = Range::of_all(a);
    const int64_t cell = int64_t(blockIdx.x) * kThreads + threadIdx.x,
                  words = gp_word_count(a.measure);
    if (cell >= int64_t(pass.batch.groups) * pass.batch.values.width) return;
    if (range.fits_a_window())
        a.peaks[cell] = range.level;
    else if (pass.batch.keys != nullptr)
        store_relaxed(pass.coding.dictionary.state + GP_HAS_STOPPED, 1);
    else
        for (int k = 0; k < words; k++) a.words[cell * words + k] = 0;
}

// ---- Raising. Few values raise anything, and a read is cheaper than an atomic update. ----

__device__ __forceinline__ uint64_t *raised_words(const Pass &pass) {
    return pass.raises_word ? pass.accumulator.words : pass.accumulator.peaks;
}

__device__ __forceinline__ void raise_cell(const Pass &pass, unsigned cell, uint64_t to) {
    if (pass.raises_word || pass.accumulator.words == nullptr) {
        atomicMax(for_atomics(raised_words(pass) + cell), to); // whose result nobody waits for
        return;
    }
    const uint64_t from = atomicMax(for_atomics(pass.accumulator.peaks + cell), to);
    if (from < to) gp_clear_for_rise(&pass.accumulator, cell, from, to);
}

template <gp_dtype kDtype>
__global__ void __launch_bounds__(kThreads) raise_cells(const __grid_constant__ Pass pass) {
    extern __shared__ uint64_t memory[];
    if (is_needless(pass)) return;
    const Block<kDtype, false> block(pass, memory);
    const Cache &cache = block.cells;
    const gp_accumulator &a = pass.accumulator;
    Range range;
    block.for_each_tile([&](const Items<kDtype> &items, unsigned) {
        uint64_t wanted[kItems], known[kItems];
        unsigned slots[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const int64_t row = pass.batch.first_row + items.rows[k];
            wanted[k] = gp_peak_for(a.measure, items.data[k], dtype_in<kDtype>(pass), row);
            if (items.cells[k] == kNoCell) wanted[k] = 0;
            range.level = max(range.level, unsigned(wanted[k]));
        }
        if (pass.raises_word) {
#pragma unroll
            for (int k = 0; k < kItems; k++)
                known[k] = items.cells[k] == kNoCell ? 1 : __ldg(a.peaks + items.cells[k]);
#pragma unroll
            for (int k = 0; k < kItems; k++)
                wanted[k] = wanted[k] != known[k]
                                ? 0
                                : gp_word_for(a.measure, items.data[k],
                                              pass.batch.first_row + items.rows[k]);
        }
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            known[k] = 0;
            if (wanted[k] == 0) continue;
            slots[k] = cache.find(items.cells[k]);
            known[k] = slots[k] == kNoSlot ? load_relaxed(raised_words(pass) + items.cells[k])
                                           : shared_word(cache.peak(slots[k]));
        }
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            if (wanted[k] <= known[k]) continue;
            if (slots[k] == kNoSlot)
                raise_cell(pass, items.cells[k], wanted[k]);
            else
                atomicMax(for_atomics(&cache.peak(slots[k])), wanted[k]);
        }
        return true;
    });
    cache.flush([&](uint64_t so_far, unsigned slot, int) { return max(so_far, cache.peak(slot)); },
                [&](unsigned cell, int, uint64_t peak) { raise_cell(pass, cell, peak); });
    if (gp_has_window(a.measure)) range.share(a);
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
__device__ __forceinline__ void add_term(const gp_accumulator &a, const Cache &cache, unsigned cell,
                                         gp_term term, int safe_bin) {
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
            cache.add_digit(slot, (digits.bin + k) & (kWords - 1), digits.digit[k],
                            digits.negative);
        cell = kNoCell;
    }
    if (__any_sync(~0U, cell != kNoCell)) add_together<kWords>(a.words, cell, digits);
}

// The usual tile, in which every float is finite, every cell has a slot and no digit is dropped.
// It has no branch, and takes a third of the instructions. False if this is no such tile.
template <int kWords, gp_dtype kDtype>
__device__ __forceinline__ bool add_plainly(const Cache &cache, const Items<kDtype> &items,
                                            Range &range) {
    bool is_plain = true;
    unsigned cells[kItems];
    uint64_t bits[kItems];
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        const bool counts = items.cells[k] != kNoCell;
        cells[k] = counts ? items.cells[k] : 0;
        bits[k] = counts ? items.data[k].bits : 0;
        is_plain &= (cells[k] < cache.direct_cells()) & gp_is_finite_bits(bits[k]);
    }
    if (!__all_sync(~0U, is_plain)) return false;
    constexpr int kNoPlace = GP_INFINITE_LEVEL * GP_BIN_BITS;
    int highest = 0, lowest = kNoPlace;
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        const gp_term term = gp_term_of_finite(bits[k]);
        const gp_digits digits = gp_digits_of(term, kWords);
        highest = max(highest, term.place);
        lowest = min(lowest, term.magnitude == 0 ? kNoPlace : term.place);
#pragma unroll
        for (int d = 0; d < gp_digit_count(kWords); d++)
            cache.add_digit(cache.own_copy(cells[k]), (digits.bin + d) & (kWords - 1),
                            digits.digit[d], digits.negative);
    }
    range.include({lowest != kNoPlace, lowest, gp_level_of_float(highest)});
    return true;
}

template <gp_dtype kDtype, bool kKeyed, int kWords>
__global__ void __launch_bounds__(kThreads) add_to_cells(const __grid_constant__ Pass pass) {
    // All warps share their ranges through one word, which would be slow for every tile.
    constexpr int kTilesBetweenShares = 16;
    extern __shared__ uint64_t memory[];
    if (is_needless(pass)) return;
    const Block<kDtype, kKeyed> block(pass, memory);
    const Cache &cache = block.cells;
    const gp_accumulator &a = pass.accumulator;
    const bool tries = kWords > 1 && pass.attempt == Attempt::kCommonWindow;
    const int safe_bin =
        a.peaks == nullptr || tries ? 0 : gp_lowest_bin(a.range[GP_HIGHEST_LEVEL], kWords);
    Range range;
    const auto add_each = [&](const Items<kDtype> &items) {
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            if constexpr (kWords > 1) {
                const gp_term term = gp_term_of(items.data[k], dtype_in<kDtype>(pass));
                if (items.cells[k] != kNoCell) range.include(term);
                add_term<kWords>(a, cache, items.cells[k], term, safe_bin);
            } else if (items.cells[k] != kNoCell) {
                const uint64_t amount = gp_word_for(a.measure, items.data[k], 0);
                if (const unsigned slot = cache.find(items.cells[k]); slot != kNoSlot)
                    cache.add(slot, 0, amount);
                else
                    atomicAdd(for_atomics(a.words + items.cells[k]), amount);
            }
        }
    };
    const bool may_be_plain = kDtype != kAnyDtype && tries && !pass.cache.has_tags;
    block.for_each_tile([&](const Items<kDtype> &items, unsigned tile) {
        if (!may_be_plain || !add_plainly<kWords>(cache, items, range)) add_each(items);
        if (!tries || tile % kTilesBetweenShares != 0) return true;
        range.share(a);
        return range.fits_a_window();
    });
    if (tries) range.share(a);
    cache.flush(
        [&](uint64_t so_far, unsigned slot, int word) { return so_far + cache.sum(slot, word); },
        [&](unsigned cell, int word, uint64_t sum) {
            atomicAdd(for_atomics(a.words + size_t(cell) * kWords + word), sum);
        });
}

// ---- Launching ----

// A multiprocessor holds one block, so the blocks come in whole waves.
cudaError_t launch_pass(void (*kernel)(Pass), Pass pass, int words, cudaStream_t stream) {
    int most_bytes = 0;
    if (cudaError_t error = most_shared_bytes(most_bytes)) return error;
    const gp_aggregation &b = pass.batch;
    const int key_bytes = b.keys == nullptr ? 0 : sizeof(KeyCache);
    most_bytes = least(most_bytes, kMostCellBytes + key_bytes);
    if (cudaError_t error =
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes))
        return error;
    const int processors = most(multiprocessors(), 1);
    const int64_t waves = gp_ceil_div(pass.tiles, processors * kMostBlockTiles);
    pass.block_tiles = gp_ceil_div(pass.tiles, processors * waves);
    const int64_t cells = b.keys == nullptr ? int64_t(b.groups) * b.values.width : b.likely_groups;
    pass.cache =
        CacheShape::fitting(cells, words, pass.block_tiles * kTile / 4, most_bytes - key_bytes);
    return launch(kernel, gp_ceil_div(pass.tiles, pass.block_tiles), kThreads,
                  key_bytes + pass.cache.bytes(), stream, pass);
}

template <gp_dtype kDtype, bool kKeyed> auto adding_kernel(int words) {
    if (words == 1) return add_to_cells<kAnyDtype, kKeyed, 1>;
    return words == GP_SUM_WORDS ? add_to_cells<kDtype, kKeyed, GP_SUM_WORDS>
                                 : add_to_cells<kDtype, false, GP_SQUARE_WORDS>;
}

template <gp_dtype kDtype> cudaError_t accumulate(Pass pass, cudaStream_t stream) {
    const gp_measure m = pass.accumulator.measure;
    const int words = gp_word_count(m);
    const bool is_keyed = pass.batch.keys != nullptr;
    const auto raise = raise_cells<kDtype>;
    const auto add =
        is_keyed ? adding_kernel<kDtype, true>(words) : adding_kernel<kDtype, false>(words);
    if (pass.batch.is_whole && gp_has_window(m) && pass.accumulator.peaks != nullptr) {
        const int64_t cells = int64_t(pass.batch.groups) * pass.batch.values.width;
        pass.attempt = Attempt::kCommonWindow;
        if (cudaError_t error = launch_pass(add, pass, words, stream)) return error;
        if (cudaError_t error =
                launch(end_first_attempt, gp_ceil_div(cells, kThreads), kThreads, 0, stream, pass))
            return error;
        if (is_keyed) return cudaSuccess;
        pass.attempt = Attempt::kSecond;
    }
    if (pass.accumulator.peaks != nullptr) {
        // Rows often rise, and then only those that come first raise anything.
        pass.backward = m == GP_HIGHEST || m == GP_HIGHEST_ROW || m == GP_LAST_VALUE;
        if (cudaError_t error = launch_pass(raise, pass, 1, stream)) return error;
        pass.backward = false;
    }
    if (words == 0) return cudaSuccess;
    pass.raises_word = gp_picks_row(m);
    return launch_pass(pass.raises_word ? raise : add, pass, words, stream);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_aggregate(const gp_aggregation *batch, cudaStream_t stream) {
    using namespace gp;
    for (int k = 0; k < batch->count; k++) {
        Pass pass{*batch, batch->accumulators[k]};
        if (batch->keys != nullptr) pass.coding = *batch->keys;
        gp_values &values = pass.batch.values;
        if (pass.accumulator.measure == GP_COUNTING && !values.skips_nan) values.data = nullptr;
        pass.elements = batch->rows * values.width;
        pass.tiles = gp_ceil_div(pass.elements, kTile);
        pass.errors = batch->left_out != nullptr ? batch->left_out : gp_error_word;
        const gp_dtype dtype = values.data == nullptr ? kAnyDtype : values.dtype;
        if (cudaError_t error = (dtype == GP_F64   ? accumulate<GP_F64>
                                 : dtype == GP_F32 ? accumulate<GP_F32>
                                                   : accumulate<kAnyDtype>)(pass, stream))
            return error;
    }
    return cudaSuccess;
}
