// Reading elements as the keys of a selection (core/select.h).
#ifndef GP_CPU_KEYS_H
#define GP_CPU_KEYS_H

#include "core/select.h"
#include "cpu/internal.h"

// `count` elements that are `stride` bytes apart.
void gp_read_keys(const gp_key *key, const char *from, int64_t stride, int64_t count,
                  uint64_t *keys);

#endif
