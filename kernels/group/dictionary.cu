// Inserting keys into a dictionary, and finding them there (core/dictionary.h).
//
// A thread has several keys at once, and probes for all of them in each *round*, so their trips to
// the L2 cache overlap.
#include "../common/launch.cuh"
#include "../common/relaxed.cuh"
#include "core/dictionary.h"

namespace gp {
namespace {

constexpr int kThreads = 512, kItems = 4, kTile = kThreads * kItems;
constexpr unsigned kAllItems = (1 << kItems) - 1;

// A thread's keys. Rows past the end repeat the last one, which does no harm.
struct Keys {
    unsigned first;
    uint64_t keys[kItems] = {};

    __device__ __forceinline__ unsigned row(int k, const gp_coding &c) const {
        return min(first + k * kThreads, c.rows - 1);
    }

    template <class Element>
    __device__ __forceinline__ void join(const gp_key_part &part, const unsigned (&rows)[kItems]) {
        Element elements[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++)
            elements[k] = __ldcs(reinterpret_cast<const Element *>(part.data) + rows[k]);
#pragma unroll
        for (int k = 0; k < kItems; k++)
            keys[k] |= gp_canonical_bits(elements[k], &part) << 8 * part.offset;
    }

    // kPlain is for keys that are one column of 64-bit integers, and no sample.
    template <bool kPlain> __device__ __forceinline__ void load(const gp_coding &c, unsigned tile) {
        first = tile * kTile + threadIdx.x;
        unsigned rows[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            rows[k] = row(k, c);
            if (kPlain)
                keys[k] = __ldcs(reinterpret_cast<const uint64_t *>(c.parts->data) + rows[k]);
        }
        if (kPlain) return;
        if (c.population != 0)
#pragma unroll
            for (unsigned &row : rows) row = gp_sampled_row(&c, row);
#pragma unroll 1
        for (int p = 0; p < c.part_count; p++) {
            const gp_key_part &part = c.parts[p];
            if (part.size == 8) join<uint64_t>(part, rows);
            if (part.size == 4) join<uint32_t>(part, rows);
            if (part.size == 2) join<uint16_t>(part, rows);
            if (part.size == 1) join<uint8_t>(part, rows);
        }
    }

    template <class Answer, class Get>
    __device__ __forceinline__ void answer(const gp_coding &c, Get get) const {
#pragma unroll
        for (int k = 0; k < kItems; k++)
            if (first + k * kThreads < c.rows)
                __stcs(reinterpret_cast<Answer *>(c.answers) + first + k * kThreads,
                       Answer(get(k)));
    }
};

// ---- Inserting ----

// A block keeps the first keys that it meets in shared memory, so few keys and popular ones never
// reach the table. A key may take either of two entries, and none is evicted.
struct Cache {
    static constexpr unsigned kEntries = 4096;
    uint64_t hashes[kEntries];
    unsigned codes[kEntries]; // as in the table

    __device__ void clear() {
#pragma unroll
        for (unsigned first = 0; first < kEntries; first += kThreads)
            hashes[first + threadIdx.x] = GP_VACANT, codes[first + threadIdx.x] = 0;
        __syncthreads();
    }

    // The key's code plus 1, or 0. With no need of the code, any other number may stand for it.
    __device__ __forceinline__ unsigned find(uint64_t hash, bool wants_code, bool &has_room) {
        unsigned entry = unsigned(hash) % kEntries;
        uint64_t held = shared_word(hashes[entry]);
        if (held != hash) held = shared_word(hashes[entry ^= 1]);
        has_room |= held == GP_VACANT;
        if (held != hash || hash == GP_VACANT) return 0;
        return wants_code ? shared_word(codes[entry]) : 1;
    }

    __device__ __forceinline__ void keep(uint64_t hash, unsigned code) {
        unsigned entry = unsigned(hash) % kEntries;
        uint64_t held = atomicCAS(for_atomics(&hashes[entry]), GP_VACANT, hash);
        if (held != GP_VACANT && held != hash)
            held = atomicCAS(for_atomics(&hashes[entry ^= 1]), GP_VACANT, hash);
        if (held == GP_VACANT) shared_word(codes[entry]) = code;
    }
};

// Gives a code to the key for which this thread has taken a slot. False if the dictionary is full.
__device__ __forceinline__ bool enrol(const gp_coding &c, unsigned slot, uint64_t hash,
                                      unsigned row) {
    const gp_dictionary &d = c.dictionary;
    const unsigned code = c.mode == GP_RESTORE ? row : atomicAdd(d.state + GP_KEY_COUNT, 1);
    store_relaxed(d.codes + slot, code + 1);
    if (c.mode == GP_INSERT && code < d.capacity) d.keys[code] = gp_unscramble(hash) ^ d.seed;
    return code < d.capacity;
}

// Finds or takes a slot for each key that has a bit in `pending`, and puts it in `places`. The
// whole warp takes part, and gets false if it must stop.
__device__ __forceinline__ bool take_slots(const gp_coding &c, const Keys &keys,
                                           const uint64_t (&hashes)[kItems], unsigned pending,
                                           unsigned (&places)[kItems]) {
    const gp_dictionary &d = c.dictionary;
    bool stops = false;
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        stops |= hashes[k] == GP_VACANT;
        if (pending >> k & 1) places[k] = gp_home_bucket(&d, hashes[k]);
    }
    if (__any_sync(~0U, stops)) return false;
#pragma unroll 1
    for (int round = 0; round < GP_MOST_PROBES; round++) {
        ulonglong2 buckets[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++)
            if (pending >> k & 1)
                buckets[k] = load_relaxed(reinterpret_cast<ulonglong2 *>(d.slots) + places[k]);
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            if (!(pending >> k & 1)) continue;
            const bool is_second = buckets[k].x != hashes[k] && buckets[k].x != GP_VACANT;
            const unsigned slot = GP_BUCKET_SLOTS * places[k] + is_second;
            uint64_t held = is_second ? buckets[k].y : buckets[k].x;
            if (held == GP_VACANT) {
                held = atomicCAS(for_atomics(d.slots + slot), GP_VACANT, hashes[k]);
                if (held == GP_VACANT) {
                    held = hashes[k];
                    stops |= !enrol(c, slot, held, keys.row(k, c));
                }
            }
            // A thread that lost the first slot to another key reads the bucket again.
            if (held == hashes[k])
                places[k] = slot, pending ^= 1 << k;
            else if (is_second)
                places[k] = gp_next_bucket(&d, places[k]);
        }
        if (!__any_sync(~0U, pending != 0)) return !__any_sync(~0U, stops);
    }
    return false;
}

// Replaces each slot with its code plus 1. The thread that took it, in another warp, may not have
// stored that yet.
__device__ __forceinline__ void await_codes(const gp_dictionary &d, unsigned wanted,
                                            unsigned (&places)[kItems]) {
    unsigned codes[kItems];
#pragma unroll
    for (int k = 0; k < kItems; k++)
        codes[k] = wanted >> k & 1 ? load_relaxed(d.codes + places[k]) : places[k];
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        while (codes[k] == 0) codes[k] = load_relaxed(d.codes + places[k]);
        places[k] = codes[k];
    }
}

template <bool kPlain>
__global__ void __launch_bounds__(kThreads, 2) insert_keys(const __grid_constant__ gp_coding c) {
    __shared__ Cache cache;
    cache.clear();
    const bool wants_codes = c.answers != nullptr;
    // A block's tiles are neighbours, so that of sorted keys it meets only its share.
    const unsigned tiles = (c.rows + kTile - 1) / kTile, each = (tiles + gridDim.x - 1) / gridDim.x;
    const unsigned end = min((blockIdx.x + 1) * each, tiles);
#pragma unroll 1
    for (unsigned tile = blockIdx.x * each; tile < end; tile++) {
        Keys keys;
        keys.load<kPlain>(c, tile);
        uint64_t hashes[kItems];
        unsigned codes[kItems], missed = 0;
        bool has_room = false;
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            hashes[k] = gp_hash_of(&c.dictionary, keys.keys[k]);
            codes[k] = cache.find(hashes[k], wants_codes, has_room);
            missed |= (codes[k] == 0) << k;
        }
        if (__any_sync(~0U, missed != 0)) {
            if (!take_slots(c, keys, hashes, missed, codes))
                return store_relaxed(c.dictionary.state + GP_HAS_STOPPED, 1);
            if (wants_codes) await_codes(c.dictionary, missed, codes);
#pragma unroll
            for (int k = 0; k < kItems; k++)
                if (has_room && missed >> k & 1) cache.keep(hashes[k], codes[k]);
        }
        if (wants_codes) keys.answer<unsigned>(c, [&](int k) { return codes[k] - 1; });
    }
}

// ---- Finding. Nothing writes the table, so the L1 cache serves popular keys. ----

// A block copies a table with up to this many buckets into shared memory.
constexpr unsigned kMostSharedBuckets = 2048;

template <bool kPlain, bool kShared>
__global__ void __launch_bounds__(kThreads, kPlain ? blocks_that_fit(3, kThreads) : 2)
    find_keys(const __grid_constant__ gp_coding c) {
    extern __shared__ ulonglong2 copy[];
    const gp_dictionary &d = c.dictionary;
    const auto *table = reinterpret_cast<const ulonglong2 *>(d.slots);
    if (kShared) {
        for (unsigned k = threadIdx.x; k < d.buckets; k += kThreads) copy[k] = table[k];
        __syncthreads();
    }
#pragma unroll 1
    for (unsigned tile = blockIdx.x; tile * kTile < c.rows; tile += gridDim.x) {
        Keys keys;
        keys.load<kPlain>(c, tile);
        uint64_t hashes[kItems];
        unsigned places[kItems], found = 0;
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            hashes[k] = gp_hash_of(&d, keys.keys[k]);
            places[k] = gp_home_bucket(&d, hashes[k]);
        }
#pragma unroll 1
        for (unsigned pending = kAllItems; pending != 0;) {
            ulonglong2 buckets[kItems];
#pragma unroll
            for (int k = 0; k < kItems; k++)
                if (pending >> k & 1)
                    buckets[k] = kShared ? copy[places[k]] : __ldg(table + places[k]);
#pragma unroll
            for (int k = 0; k < kItems; k++) {
                if (!(pending >> k & 1)) continue;
                const bool is_second = buckets[k].x != hashes[k];
                const bool matches = !is_second || buckets[k].y == hashes[k];
                if (matches && hashes[k] != GP_VACANT) found |= 1 << k;
                if (matches || buckets[k].y == GP_VACANT)
                    places[k] = GP_BUCKET_SLOTS * places[k] + is_second, pending ^= 1 << k;
                else
                    places[k] = gp_next_bucket(&d, places[k]);
            }
        }
        if (c.mode != GP_FIND_CODE) {
            if (c.mode == GP_FIND_ABSENT) found = ~found;
            keys.answer<uint8_t>(c, [&](int k) { return found >> k & 1; });
            continue;
        }
#pragma unroll
        for (int k = 0; k < kItems; k++)
            places[k] = found >> k & 1 ? __ldg(d.codes + places[k]) : 0;
        keys.answer<unsigned>(c, [&](int k) { return places[k] - 1; });
    }
}

template <bool kPlain> cudaError_t launch_coding(const gp_coding &c, cudaStream_t stream) {
    const bool finds = c.mode >= GP_FIND_CODE;
    const bool is_shared = finds && c.dictionary.buckets <= kMostSharedBuckets;
    const auto kernel = !finds      ? insert_keys<kPlain>
                        : is_shared ? find_keys<kPlain, true>
                                    : find_keys<kPlain, false>;
    const size_t bytes = is_shared ? c.dictionary.buckets * sizeof(ulonglong2) : 0;
    int resident = 0;
    if (cudaError_t error = resident_blocks(kernel, kThreads, bytes, resident)) return error;
    return launch(kernel, gp_min(gp_ceil_div(c.rows, kTile), resident), kThreads, bytes, stream, c);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_encode(const gp_coding *c, cudaStream_t stream) {
    const bool is_plain = c->parts->size == 8 && c->parts->magnitude == 0 && c->population == 0;
    return (is_plain ? gp::launch_coding<true> : gp::launch_coding<false>)(*c, stream);
}
