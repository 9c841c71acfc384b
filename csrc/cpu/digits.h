// The steps of a sum of floats (core/count.h), for a block of terms or cells at a time.
//
// Each is cut into loops with no branch on the data: those that scatter nothing are vectorised, and
// the others know their addresses early, so that their cache misses overlap.
#ifndef GP_CPU_DIGITS_H
#define GP_CPU_DIGITS_H

#include "cpu/locate.h"

// `count` is at most GP_LOCATED_BLOCK. The terms are dense float32 or float64, and one whose cell
// is negative is left out.
typedef struct gp_terms {
    const int64_t *cells;
    const void *values;
    gp_dtype dtype;
    int64_t count;
} gp_terms;

void gp_raise_peaks(uint32_t *peaks, gp_terms terms);
void gp_add_digits(const gp_table *table, gp_terms terms);

// What gp_sum_of_digits gives for consecutive cells, or -0.0 for one that has no peak.
void gp_sum_digits(const gp_table *table, int64_t first, int64_t count, double *sums);

// Adds such sums to plain elements of a target, which are `stride` bytes apart. `places` is NULL,
// or has the index of each sum's element.
void gp_add_sums(char *target, int64_t stride, const int64_t *places, gp_dtype dtype,
                 const double *sums, int64_t count);

#endif
