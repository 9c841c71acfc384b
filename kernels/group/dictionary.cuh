// Loading keys, and inserting them into a dictionary (core/dictionary.h).
//
// A thread has several keys at once, and probes for all of them in each *round*, so their trips to
// the L2 cache overlap.
#pragma once

#include "../common/relaxed.cuh"
#include "core/dictionary.h"

namespace gp {

// ---- Loading ----

// Whether the keys are one column of 64-bit integers, and no sample.
__host__ __device__ inline bool has_plain_keys(const gp_coding &c) {
    return c.parts->size == 8 && c.parts->magnitude == 0 && c.population == 0;
}

template <class Element, int kItems>
__device__ __forceinline__ void join_part(const gp_key_part &part, const unsigned (&rows)[kItems],
                                          uint64_t (&keys)[kItems]) {
    Element elements[kItems];
#pragma unroll
    for (int k = 0; k < kItems; k++)
        elements[k] = __ldcs(reinterpret_cast<const Element *>(part.data) + rows[k]);
#pragma unroll
    for (int k = 0; k < kItems; k++)
        keys[k] |= gp_canonical_bits(elements[k], &part) << 8 * part.offset;
}

template <int kItems>
__device__ __forceinline__ void load_keys(const gp_coding &c, bool is_plain,
                                          const unsigned (&given)[kItems],
                                          uint64_t (&keys)[kItems]) {
    if (is_plain) {
#pragma unroll
        for (int k = 0; k < kItems; k++)
            keys[k] = __ldcs(reinterpret_cast<const uint64_t *>(c.parts->data) + given[k]);
        return;
    }
    unsigned rows[kItems];
#pragma unroll
    for (int k = 0; k < kItems; k++) rows[k] = given[k], keys[k] = 0;
    if (c.population != 0)
#pragma unroll
        for (unsigned &row : rows) row = gp_sampled_row(&c, row);
#pragma unroll 1
    for (int p = 0; p < c.part_count; p++) {
        const gp_key_part &part = c.parts[p];
        if (part.size == 8) join_part<uint64_t>(part, rows, keys);
        if (part.size == 4) join_part<uint32_t>(part, rows, keys);
        if (part.size == 2) join_part<uint16_t>(part, rows, keys);
        if (part.size == 1) join_part<uint8_t>(part, rows, keys);
    }
}

// ---- The table ----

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
template <int kItems, class RowOf>
__device__ __forceinline__ bool take_slots(const gp_coding &c, RowOf row_of,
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
                    stops |= !enrol(c, slot, held, row_of(k));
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
template <int kItems>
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

// ---- In front of the table ----

// A block keeps the first keys that it meets in shared memory, so few keys and popular ones never
// reach the table. A key may take either of two entries, and none is evicted. It is *salted*, or
// XORed with the seed, and then only the key that the table refuses is GP_VACANT.
class KeyCache {
    static constexpr int kBits = 12;
    uint64_t salted_keys[1 << kBits];
    unsigned codes[1 << kBits]; // as in the table

    // A third of the work of the table's hash.
    static __device__ __forceinline__ unsigned entry_for(uint64_t salted) {
        const unsigned mixed =
            unsigned(salted) * 0x9e3779b9U + unsigned(salted >> 32) * 0x85ebca6bU;
        return (mixed ^ mixed >> 15) * 0xc2b2ae35U >> (32 - kBits);
    }

  public:
    // The block must synchronise before it uses the cache.
    __device__ void clear() {
        for (unsigned k = threadIdx.x; k < 1 << kBits; k += blockDim.x)
            salted_keys[k] = GP_VACANT, codes[k] = 0;
    }

    // The key's code plus 1, or 0. With no need of the code, any other number may stand for it.
    __device__ __forceinline__ unsigned find(uint64_t salted, bool wants_code, bool &has_room) {
        unsigned entry = entry_for(salted);
        uint64_t held = shared_word(salted_keys[entry]);
        if (held != salted) held = shared_word(salted_keys[entry ^= 1]);
        has_room |= held == GP_VACANT;
        if (wants_code)
            return held == salted && salted != GP_VACANT ? shared_word(codes[entry]) : 0;
        return held == salted && salted != GP_VACANT;
    }

    __device__ __forceinline__ void keep(uint64_t salted, unsigned code) {
        unsigned entry = entry_for(salted);
        uint64_t held = atomicCAS(for_atomics(&salted_keys[entry]), GP_VACANT, salted);
        if (held != GP_VACANT && held != salted)
            held = atomicCAS(for_atomics(&salted_keys[entry ^= 1]), GP_VACANT, salted);
        if (held == GP_VACANT) shared_word(codes[entry]) = code;
    }
};

// Inserts the keys that the cache lacked, which have a bit in `missed`, and sets their `codes` as
// KeyCache::find does. The whole warp takes part. If it must stop, it says so and gets false.
template <int kItems, class RowOf>
__device__ __forceinline__ bool insert_missed(const gp_coding &c, KeyCache &cache, bool has_room,
                                              RowOf row_of, const uint64_t (&salted)[kItems],
                                              unsigned missed, bool wants_codes,
                                              unsigned (&codes)[kItems]) {
    uint64_t hashes[kItems];
#pragma unroll
    for (int k = 0; k < kItems; k++) hashes[k] = gp_scramble(salted[k]);
    if (!take_slots(c, row_of, hashes, missed, codes)) {
        store_relaxed(c.dictionary.state + GP_HAS_STOPPED, 1);
        return false;
    }
    if (wants_codes) await_codes(c.dictionary, missed, codes);
#pragma unroll
    for (int k = 0; k < kItems; k++)
        if (has_room && missed >> k & 1) cache.keep(gp_unscramble(hashes[k]), codes[k]);
    return true;
}

} // namespace gp
