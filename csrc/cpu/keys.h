// Reading elements as the keys of a selection (core/select.h).
#ifndef GP_CPU_KEYS_H
#define GP_CPU_KEYS_H

#include "core/select.h"
#include "cpu/internal.h"

enum { GP_BLOCK_KEYS = GP_BLOCK_BYTES / sizeof(uint64_t), GP_BLOCK_MARKS = GP_BLOCK_KEYS / 64 };

// In memory a key is a *word* (quicksort.h) of this size, with its top bit inverted.
GP_INLINE int gp_word_size(const gp_key *key) { return key->size == 8 ? 8 : 4; }

GP_INLINE uint64_t gp_key_at(const char *words, int64_t index, int size) {
    return gp_load_bits(words + index * size, size) ^ 1ULL << (8 * size - 1);
}

// `count` elements that are `stride` bytes apart, and no more than GP_BLOCK_KEYS if that leaves
// gaps.
void gp_read_words(const gp_key *key, const char *from, int64_t stride, int64_t count, char *words);

typedef struct gp_key_range {
    uint64_t low, high; // the first and the last key in it
} gp_key_range;

int64_t gp_count_words(const char *words, int size, int64_t count, gp_key_range range);

// For at most GP_BLOCK_KEYS words, sets the bit of each one that is in the range, and clears the
// others. That takes vectors, and a loop over the bits then has no branch on a single key.
void gp_mark_words(const char *words, int size, int count, gp_key_range range, uint64_t *marks);

#endif
