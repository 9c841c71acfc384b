// The tables of core/fold.h as vectorised loops over consecutive values. Everything else in the CPU
// engine is written once, in terms of these.
#ifndef GP_CPU_LOOPS_H
#define GP_CPU_LOOPS_H

#include "core/work.h"

typedef struct gp_monoid_loops {
    int size; // of an accumulator
    bool exact, recurs;
    // out[k] = left[k] combined with right[k]. `out` may be either of them.
    void (*join)(void *out, const void *left, const void *right, int64_t count);
    void (*finish)(char *out, int64_t stride, const void *totals, int64_t count,
                   const gp_fold_params *params);
    // Combines nodes[k] on the left of values[k]. Unlike `join`, it may leave a product
    // unnormalised (gp_attach in core/scaled.h), so the values must be results of a scan, and not
    // nodes.
    void (*attach)(void *values, const void *nodes, int64_t count);
    // Scans in place. There must be room for `count` rounded up to GP_SCAN_GROUP values.
    void (*prefix)(void *values, int64_t count);
    // Attaches each of the nodes in turn to every value.
    void (*spread)(void *values, int64_t count, const void *const *nodes, int node_count);
    // Scans rows [first, end) of `width` values in place, as if the rows before them were not
    // there. With `only_last`, the other rows are left undefined.
    void (*piece)(void *values, int64_t first, int64_t end, int64_t width, bool only_last);
    // The total of each segment of one column, with the bits that `piece` gives its last row.
    // `ends` has each one's last row. `tree` has room for twice `leaves` values, a power of two,
    // and its second half has the column.
    void (*totals)(void *out, void *tree, int64_t leaves, const uint16_t *ends, int count);
} gp_monoid_loops;

enum { GP_SCAN_GROUP = 32 };

typedef struct gp_fold_loops {
    const gp_monoid_loops *monoid;
    int size; // of an input element
    int operands;
    // Turns elements into accumulators. Element k is at position first + k * step of its line.
    void (*lift)(void *out, const void *x, const void *y, int64_t count, int64_t first,
                 int64_t step, const gp_fold_params *params);
    // Reduces at most a gp_block of consecutive elements of a line, which start at position
    // `first`.
    void (*total)(void *out, const void *x, const void *y, int64_t count, int64_t first,
                  const gp_fold_params *params);
} gp_fold_loops;

typedef struct gp_scan_loops {
    int size; // of a result element
    void (*lower)(void *out, const void *values, int64_t count, const gp_fold_params *params);
} gp_scan_loops;

extern const gp_fold_loops gp_cpu_folds[GP_FOLD_COUNT];
extern const gp_scan_loops gp_cpu_scans[GP_FOLD_COUNT];

#endif
