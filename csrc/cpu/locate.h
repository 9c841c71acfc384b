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

// At most GP_LOCATED_BLOCK cells of a table that has `limit`. The list may be the user's own keys,
// which another thread may change, so each is checked as it is read.
typedef struct gp_cells {
    const int64_t *list;
    int64_t count;
    uint64_t limit, from_end; // which is 0, or `limit` if negative ones count from the end
} gp_cells;

// The bins of keys or values that are `stride` bytes apart, which are listed in `room`.
gp_cells gp_list_cells(const gp_bins *bins, const char *from, int64_t stride, int64_t count,
                       int64_t *room);

// The same, but keys of int64 are their own cells.
gp_cells gp_find_cells(const gp_bins *bins, const char *from, int64_t stride, int64_t count,
                       int64_t *room);

GP_INLINE bool gp_read_four_cells(gp_cells cells, int64_t first, uint64_t four[4]) {
    for (int k = 0; k < 4; k++) {
        four[k] = cells.list[first + k];
        // Or GCC would take their maximum in a vector, which takes longer than four branches.
        __asm__ volatile("" : "+r"(four[k]));
        if (__builtin_expect(four[k] >= cells.limit, false)) return false;
    }
    return true;
}

// Runs the statement for each entry `k` that names a `cell`. Four entries are read before any of
// their stores. Where speculative store bypass is disabled, as in many virtual machines, a load
// waits for the addresses of all earlier stores, and this made counting twice as fast on an EPYC.
// clang-format off
#define GP_EACH_CELL(cells, ...)                                                                   \
    for (int64_t first_ = 0; first_ < (cells).count; first_ += 4) {                                \
        for (; first_ + 4 <= (cells).count; first_ += 4) {                                         \
            uint64_t four_[4];                                                                     \
            if (!gp_read_four_cells(cells, first_, four_)) break;                                  \
            _Pragma("GCC unroll 4") for (int j_ = 0; j_ < 4; j_++) {                               \
                const int64_t k __attribute__((unused)) = first_ + j_;                             \
                const uint64_t cell = four_[j_];                                                   \
                __VA_ARGS__;                                                                       \
            }                                                                                      \
        }                                                                                          \
        _Pragma("GCC unroll 1") for (int64_t k = first_; k < gp_min(first_ + 4, (cells).count); k++) { \
            uint64_t cell = (cells).list[k];                                                       \
            if (cell >= (cells).limit) cell += (cells).from_end;                                   \
            if (cell < (cells).limit) __VA_ARGS__;                                                 \
        }                                                                                          \
    }
// clang-format on

// As gp_side_by_side, for a stream of blocks.
static inline const void *gp_dense_block(const char *from, int64_t stride, int64_t count, int size,
                                         void *room) {
    if (stride == size) gp_read_ahead(from, count * size);
    return gp_side_by_side(from, stride, count, size, room);
}

// Among how many threads to share elements, if each needs a private copy of a table of `words`.
static inline int64_t gp_counting_tasks(int64_t elements, int64_t words) {
    enum { LEAST_HITS = 4 }; // a copy pays where this many elements go to each of its words
    const int64_t least = gp_max(LEAST_HITS * words, GP_TASK_BYTES / sizeof(int64_t));
    return gp_max(gp_min(elements / least, gp_thread_count()), 1);
}

#endif
