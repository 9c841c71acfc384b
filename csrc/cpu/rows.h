// Dealing the rows of a sort or a selection out to the thread pool. A thread takes short rows
// whole, and all threads share the parts of a long one.
#ifndef GP_CPU_ROWS_H
#define GP_CPU_ROWS_H

#include "cpu/internal.h"

typedef struct gp_row {
    const gp_sorting *sorting;
    const char *from;
    char *values;
    int64_t *positions;
    int64_t rows; // more than 1 in a *batch* of short ones, which is a single part
    int64_t parts, part_length, part_counters;
    int64_t *counters; // `part_counters` for each part
    char *spare;       // `spare_size` bytes for each element
} gp_row;

GP_INLINE int64_t *gp_counters_of(const gp_row *row, int64_t part) {
    return row->counters + part * row->part_counters;
}

typedef struct gp_stretch {
    int64_t first, count;
} gp_stretch;

GP_INLINE gp_stretch gp_part_of(const gp_row *row, int64_t part) {
    const int64_t first = part * row->part_length;
    return (gp_stretch){first, gp_min(row->part_length, row->rows * row->sorting->length - first)};
}

// `work` can fail only through gp_visit_parts.
gp_status gp_visit_rows(const gp_sorting *sorting, int part_counters, int spare_size,
                        gp_status (*work)(const gp_row *row));

// The same, in batches of as many rows as have up to `batch_length` elements.
gp_status gp_visit_batches(const gp_sorting *sorting, int batch_length, int part_counters,
                           int spare_size, gp_status (*work)(const gp_row *row));

// As gp_parallel_for, but the caller may interrupt it between waves of tasks.
gp_status gp_run_in_waves(struct gp_progress *progress, int64_t count,
                          void (*task)(void *context, int64_t index), void *context);

// The same, in waves of `at_once` tasks. So no two that run together share `index % at_once`.
gp_status gp_run_in_waves_of(int64_t at_once, struct gp_progress *progress, int64_t count,
                             void (*task)(void *context, int64_t index), void *context);

// Fails only if the row has several parts, and the caller interrupts it.
gp_status gp_visit_parts(const gp_row *row, void (*task)(void *context, int64_t part),
                         void *context);

enum { GP_BLOCK_RADIX_KEYS = GP_BLOCK_BYTES / sizeof(uint64_t) };

// The radix keys of consecutive elements.
void gp_read_radix_keys(const gp_ordering *ordering, const char *from, int64_t count,
                        uint64_t *restrict radix_keys);

// Reads one part of a row's elements, a block at a time. `first` and `count` say which were read.
typedef struct gp_reader {
    const gp_ordering *ordering;
    const char *elements;
    int64_t first, count, end;
    _Alignas(GP_CACHE_LINE) uint64_t radix_keys[GP_BLOCK_RADIX_KEYS];
} gp_reader;

void gp_reader_start(gp_reader *reader, const gp_row *row, const char *elements, int64_t part);
bool gp_reader_next(gp_reader *reader);

#endif
