// What the CPU engine's ways of counting share: finding the bins of a block of keys or values.
#ifndef GP_CPU_LOCATE_H
#define GP_CPU_LOCATE_H

#include "cpu/internal.h"

enum { GP_LOCATED_BLOCK = GP_BLOCK_BYTES / sizeof(int64_t) }; // elements

// For each gp_locator. The elements are dense, and one that has no bin gets GP_NO_BIN.
typedef struct gp_cpu_locator {
    int size; // of an element
    void (*locate)(int64_t *found, const void *from, int64_t count, const gp_bins *bins);
} gp_cpu_locator;

extern const gp_cpu_locator gp_cpu_locators[];

// The elements where they are if they are dense, and else a copy in `room`.
static inline const void *gp_dense_block(const char *from, int64_t stride, int64_t count, int size,
                                         gp_block *room) {
    if (stride != size)
        gp_cpu_move(room->bytes, size, from, stride, count, size);
    else
        gp_read_ahead(from, count * size);
    return stride == size ? from : room->bytes;
}

// Among how many threads to share elements, if each needs a private copy of a table of `words`.
static inline int64_t gp_counting_tasks(int64_t elements, int64_t words) {
    enum { LEAST_HITS = 4 }; // a copy pays where this many elements go to each of its words
    const int64_t least = gp_max(LEAST_HITS * words, GP_TASK_BYTES / sizeof(int64_t));
    return gp_max(gp_min(elements / least, gp_thread_count()), 1);
}

#endif
