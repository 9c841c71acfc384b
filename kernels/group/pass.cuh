// A *pass* of a kernel over a batch of rows (core/aggregate.h), for one accumulator: how a block
// reads its elements, and learns their cells.
#pragma once

#include "../common/prefetch.cuh"
#include "cell_cache.cuh"
#include "core/aggregate.h"
#include "dictionary.cuh"

namespace gp {

// On an H100, 2 items a thread make a sum 17% slower, and 768 threads with 6 each 5%.
constexpr int kPassThreads = 1024, kPassItems = 4, kPassTile = kPassThreads * kPassItems;

// The kernels are compiled for float32, for float64, and for any dtype as this stands for.
constexpr gp_dtype kAnyDtype = GP_BOOL;

enum class Attempt {
    kOnly,
    kCommonWindow, // which finds the range of the terms, and stops once that is too wide
    kSecond,       // which has nothing to do if that sufficed
};

struct Pass {
    gp_aggregation batch;
    gp_accumulator accumulator;
    gp_coding coding; // if the batch has keys
    CacheShape cache;
    unsigned elements, tiles, block_tiles;
    Attempt attempt;
    bool backward;    // the last rows come first
    bool raises_word; // of the rows that have their cell's peak, instead of the peak
    int64_t *errors;
};

template <gp_dtype kDtype> __device__ __forceinline__ gp_dtype dtype_in(const Pass &pass) {
    return kDtype == kAnyDtype ? pass.batch.values.dtype : kDtype;
}

// A thread's elements of a tile. One that is to be left out has no cell.
template <gp_dtype kDtype> struct Items {
    static constexpr int kItems = kPassItems;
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

    static __device__ __forceinline__ void load_part(const Pass &pass,
                                                     const unsigned (&places)[kItems], int part,
                                                     uint64_t (&to)[kItems]) {
        const gp_dtype dtype = dtype_in<kDtype>(pass);
        const char *from = pass.batch.values.data;
        if (kDtype == kAnyDtype && from == nullptr) return;
        if (gp_part_size(dtype) == 4)
            return gather<uint32_t>(from, places, gp_part_count(dtype), part, to);
        gather<uint64_t>(from, places, gp_part_count(dtype), part, to);
    }

    // Few keys miss the cache, so a lane inserts one at a time, which takes fewer registers.
    __device__ __forceinline__ bool code_keys(const gp_coding &c, KeyCache &cache) {
        uint64_t salted[kItems];
        load_keys(c, has_plain_keys(c), rows, salted);
        unsigned missed = 0;
        bool has_room = false;
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            cells[k] = cache.find(salted[k] ^= c.dictionary.seed, true, has_room) - 1;
            missed |= (cells[k] == kNoCell) << k;
        }
#pragma unroll 1
        for (; __any_sync(~0U, missed != 0); missed &= missed - 1) {
            const unsigned own = missed & -missed;
            uint64_t key[1] = {salted[0]};
            unsigned code[1] = {1};
#pragma unroll
            for (int k = 1; k < kItems; k++) key[0] = own >> k & 1 ? salted[k] : key[0];
            if (!insert_missed(
                    c, cache, true, [](int) { return 0U; }, key, own != 0, true, code))
                return false;
#pragma unroll
            for (int k = 0; k < kItems; k++) cells[k] = own >> k & 1 ? code[0] - 1 : cells[k];
        }
        return true;
    }

    __device__ __forceinline__ void read_codes(const Pass &pass, const unsigned (&places)[kItems]) {
        const gp_aggregation &b = pass.batch;
        if (b.values.width > 1)
#pragma unroll
            for (unsigned &row : rows) row /= b.values.width;
        uint64_t codes[kItems];
        if (b.code_size == 4)
            gather<int32_t>(b.codes, rows, 1, 0, codes);
        else
            gather<int64_t>(b.codes, rows, 1, 0, codes);
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const bool is_known = codes[k] < b.groups;
            if (!is_known && b.checks_codes) gp_record_error(pass.errors, GP_BAD_CODE, codes[k]);
            cells[k] =
                is_known ? (unsigned(codes[k]) - rows[k]) * b.values.width + places[k] : kNoCell;
        }
    }

    // `keys` matters only if the batch `is_keyed`. False if their dictionary has stopped.
    __device__ __forceinline__ bool load(const Pass &pass, unsigned tile, KeyCache &keys,
                                         bool is_keyed) {
        const gp_dtype dtype = dtype_in<kDtype>(pass);
        const unsigned first = tile * kPassTile + threadIdx.x, last = pass.elements - 1;
        const int part = kDtype == kAnyDtype ? pass.accumulator.part : 0;
        unsigned places[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            places[k] = min(first + k * kPassThreads, last);
            rows[k] = places[k] = pass.backward ? last - places[k] : places[k];
        }
        uint64_t bits[kItems] = {}, others[kItems] = {};
        // Values of any dtype would take too many registers while keys are inserted.
        const bool codes_first = is_keyed && kDtype == kAnyDtype;
        if (codes_first && !code_keys(pass.coding, keys)) return false;
        load_part(pass, places, part, bits);
        if (gp_part_count(dtype) == 2) load_part(pass, places, 1 - part, others);
        if (!is_keyed) read_codes(pass, places);
        if (is_keyed && !codes_first && !code_keys(pass.coding, keys)) return false;
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            data[k] = gp_datum_of(bits[k], others[k], dtype);
            if (first + k * kPassThreads > last ||
                (pass.batch.values.skips_nan && data[k].is_nan) ||
                (is_keyed && cells[k] >= pass.batch.groups))
                cells[k] = kNoCell;
        }
        return true;
    }
};

// The caches in a block's shared memory, and its tiles.
template <gp_dtype kDtype, bool kKeyed> class Block {
    const Pass &pass;
    KeyCache *const keys;

    static __device__ __forceinline__ uint64_t *after_keys(uint64_t *memory) {
        if (kKeyed) reinterpret_cast<KeyCache *>(memory)->clear();
        return memory + kKeyed * sizeof(KeyCache) / sizeof *memory;
    }

    // A block is alone on its multiprocessor, and has no loads in flight while it adds. This makes
    // it 3% faster on an H100, but as much slower if its cells compete for the L2 cache.
    __device__ __forceinline__ void prefetch(unsigned tile) const {
        const auto of_array = [&](const char *array, unsigned size) {
            const char *from = array + size_t(tile) * kPassTile * size;
            prefetch_bytes(from - uintptr_t(from) % 16, kPassTile * size);
        };
        const gp_aggregation &b = pass.batch;
        const gp_dtype dtype = dtype_in<kDtype>(pass);
        if (b.values.data != nullptr)
            of_array(b.values.data, gp_part_size(dtype) * gp_part_count(dtype));
        of_array(kKeyed ? pass.coding.parts->data : b.codes,
                 kKeyed ? pass.coding.parts->size : b.code_size);
    }

  public:
    const CellCache<kPassThreads> cells;

    __device__ __forceinline__ Block(const Pass &pass, uint64_t *memory)
        : pass(pass), keys(reinterpret_cast<KeyCache *>(memory)),
          cells(pass.cache, after_keys(memory)) {}

    // Calls use(items, tile) until that gives the warp false.
    template <class Use> __device__ __forceinline__ void for_each_tile(Use use) const {
        const unsigned first = blockIdx.x * pass.block_tiles;
        const unsigned end = min(first + pass.block_tiles, pass.tiles);
        const bool prefetches =
            !pass.cache.has_tags && !pass.backward && pass.batch.values.width == 1;
#pragma unroll 1
        for (unsigned tile = first; tile < end; tile++) {
            if (prefetches && tile + 2 < end) prefetch(tile + 1);
            Items<kDtype> items;
            if (!items.load(pass, tile, *keys, kKeyed) || !use(items, tile)) return;
        }
    }
};

} // namespace gp
