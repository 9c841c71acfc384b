// The hash table behind group_reduce, group_scan, join, isin and unique. A *dictionary* gives each
// distinct key a *code*: 0, 1, 2 and so on, in whatever order threads meet them.
//
// It uses open addressing, with linear probing over *buckets* of two slots, and is at most half
// full. A slot holds its key's hash, which no other key has. The hash has a random seed, so no keys
// can be chosen to collide. An insertion that is unlucky all the same *stops*, as one does that
// finds the dictionary full, and the host then builds it again (runtime/ops/coder.h).
#ifndef GP_CORE_DICTIONARY_H
#define GP_CORE_DICTIONARY_H

#include "core/hash.h"
#include "core/monoid.h"

enum { GP_BUCKET_SLOTS = 2, GP_VACANT = 0, GP_NO_CODE = -1 };

// With a random hash, fewer than one insertion in 10^20 tries this many buckets.
enum { GP_MOST_PROBES = 128 };

// The words of a dictionary's state. The count may pass the capacity when it stops.
enum { GP_KEY_COUNT, GP_HAS_STOPPED, GP_STATE_WORDS };

typedef struct gp_dictionary {
    uint64_t *slots; // a hash, or GP_VACANT
    uint32_t
        *codes;     // of each slot, plus 1. It is 0 until the thread that took the slot has set it.
    uint64_t *keys; // by code
    uint32_t *state;
    uint32_t buckets, capacity;
    uint64_t seed;
} gp_dictionary;

// A key whose hash is GP_VACANT is never in the dictionary: its insertion stops.
GP_INLINE uint64_t gp_hash_of(const gp_dictionary *d, uint64_t key) {
    return gp_scramble(key ^ d->seed);
}

GP_INLINE uint32_t gp_home_bucket(const gp_dictionary *d, uint64_t hash) {
    return (uint32_t)((hash >> 32) * d->buckets >> 32);
}

GP_INLINE uint32_t gp_next_bucket(const gp_dictionary *d, uint32_t bucket) {
    return bucket + 1 == d->buckets ? 0 : bucket + 1;
}

// ---- Keys. A key is 64 bits, which hold an element of each of its *parts*. ----

typedef struct gp_key_part {
    const char *data; // a dense column
    int size, offset; // in bytes: of an element, and of its place in the key
    // Elements that are equal must have the same bits. If `magnitude` is not 0, those whose bits
    // under it are 0 become 0, and those whose bits there exceed `infinity` become `nan`.
    uint64_t magnitude, infinity, nan;
} gp_key_part;

// Both zeros are one key, as are all NaNs, and all bools that are true.
GP_INLINE gp_key_part gp_key_part_of(gp_dtype dtype, const char *data, int offset) {
    const gp_key key = gp_ordering_key(dtype, false, true);
    gp_key_part part = {data, key.size, offset, key.magnitude, key.infinity, key.nan};
    if (dtype == GP_BOOL) part.magnitude = UINT8_MAX, part.nan = 1;
    return part;
}

GP_INLINE uint64_t gp_canonical_bits(uint64_t bits, const gp_key_part *part) {
    const uint64_t magnitude = bits & part->magnitude;
    if (part->magnitude == 0) return bits;
    return magnitude == 0 ? 0 : magnitude > part->infinity ? part->nan : bits;
}

// ---- encode ----

typedef enum gp_coding_mode {
    GP_INSERT,      // adds the keys that are new. Any answers are int32 codes.
    GP_RESTORE,     // fills an empty table from its own `keys`, which keep their codes
    GP_FIND_CODE,   // answers with an int32 code, or GP_NO_CODE
    GP_FIND_THERE,  // answers with a bool
    GP_FIND_ABSENT, // the opposite
} gp_coding_mode;

enum { GP_MOST_KEY_PARTS = sizeof(uint64_t), GP_MOST_CODED_ROWS = 1 << 30 };

// If it stops, the answers mean nothing, and the table must be restored from its first
// min(count, capacity) keys.
typedef struct gp_coding {
    gp_dictionary dictionary;
    gp_coding_mode mode;
    int part_count;
    gp_key_part parts[GP_MOST_KEY_PARTS];
    uint32_t rows;       // at least 1
    uint32_t population; // if not 0, the rows are a random sample of this many
    char *answers;       // for each row, or NULL
} gp_coding;

GP_INLINE uint32_t gp_sampled_row(const gp_coding *c, uint32_t row) {
    return (uint32_t)((gp_scramble(row + c->dictionary.seed) >> 32) * c->population >> 32);
}

#endif
