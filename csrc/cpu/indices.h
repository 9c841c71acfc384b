// Checking a block of indices with vectors, so that the loop which uses them has no branch, and
// many cache misses in flight.
#ifndef GP_CPU_INDICES_H
#define GP_CPU_INDICES_H

#include "cpu/internal.h"

// Consecutive indices of 4 or 8 bytes, for an axis of this length. A negative one has `from_end`
// added to it.
typedef struct gp_indices {
    const void *data;
    int size;
    int64_t count, length, from_end;
} gp_indices;

// Whether all are then inside the axis. Unless `copy` is NULL it gets them, which another thread
// can no longer change. It may be their own memory if they have 8 bytes.
bool gp_check_block(gp_indices indices, int64_t *copy);

#endif
