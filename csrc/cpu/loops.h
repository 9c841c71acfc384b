// The tables of core/fold.h as vectorised loops over consecutive values. Everything else in the CPU
// engine is written once, in terms of these.
#ifndef GP_CPU_LOOPS_H
#define GP_CPU_LOOPS_H

#include "core/work.h"

// *Plain* products of floats, which only this engine has. They keep no exponent apart, and give the
// bits of scaled ones (core/scaled.h) unless some step overflows or underflows.
// clang-format off
#define GP_PLAIN_MONOIDS(X)                                                                        \
    X(plain_f32, float, GP_ORDERED, a * b, *(float *)out = gp_f32_from_f32(a))                     \
    X(plain_f64, double, GP_ORDERED, a * b, *(double *)out = gp_f64_from_f64(a))
#define GP_PLAIN_FOLDS(X) X(plain_f32, float, 1, plain_f32, x) X(plain_f64, double, 1, plain_f64, x)
#define GP_PLAIN_SCANS(X)                                                                          \
    X(plain_f32, plain_f32, float, gp_f32_from_f32(a))                                             \
    X(plain_f64, plain_f64, double, gp_f64_from_f64(a))
// clang-format on
GP_PLAIN_MONOIDS(GP_DEFINE_MONOID)
GP_PLAIN_FOLDS(GP_DEFINE_LIFT)
GP_PLAIN_SCANS(GP_DEFINE_LOWER)
enum { GP_FOLD_plain_f32 = GP_FOLD_COUNT, GP_FOLD_plain_f64, GP_CPU_FOLD_COUNT };

// The folds whose tiles are totalled by totals.h, so that most have no `total` here.
#define GP_FOLD_IS_IN(fold, first, last)                                                           \
    ((int)(fold) >= GP_FOLD_##first && (int)(fold) <= GP_FOLD_##last)
#define GP_FOLD_COUNTS(fold) GP_FOLD_IS_IN(fold, count8, count64)
#define GP_FOLD_FINDS_KEYS(fold)                                                                   \
    (GP_FOLD_IS_IN(fold, max8, max64) || GP_FOLD_IS_IN(fold, best8, bounds64))

// Only the monoids of scans have the loops from `attach` on, and only those of segments the last
// two.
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

extern const gp_fold_loops gp_cpu_folds[GP_CPU_FOLD_COUNT];
extern const gp_scan_loops gp_cpu_scans[GP_CPU_FOLD_COUNT];

#endif
