// Reading elements as the keys of a selection (core/select.h).
#ifndef GP_CPU_KEYS_H
#define GP_CPU_KEYS_H

#include "core/select.h"
#include "cpu/internal.h"

enum { GP_BLOCK_KEYS = GP_BLOCK_BYTES / sizeof(uint64_t), GP_BLOCK_MARKS = GP_BLOCK_KEYS / 64 };

// `count` elements that are `stride` bytes apart.
void gp_read_keys(const gp_key *key, const char *from, int64_t stride, int64_t count,
                  uint64_t *keys);

// Writes a word for each 64 keys, with a bit set for each key from `low` to `high`. That takes
// vectors, and a loop over the bits then has no branch that depends on a single key.
void gp_mark_keys(const uint64_t *keys, int count, uint64_t low, uint64_t high, uint64_t *marks);

// Moves the keys from `low` to `high` to the front, and gives their number.
int gp_keep_keys(uint64_t *keys, int count, uint64_t low, uint64_t high);

#endif
