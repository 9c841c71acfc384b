// The steps of a sum of floats (core/count.h), for a block of terms or cells at a time.
#ifndef GP_CPU_DIGITS_H
#define GP_CPU_DIGITS_H

#include "cpu/locate.h"

// The values are dense float32 or float64, one for each cell.
typedef struct gp_terms {
    gp_cells cells;
    const void *values;
    gp_dtype dtype;
} gp_terms;

void gp_raise_peaks(uint32_t *peaks, gp_terms terms);
void gp_add_digits(const gp_table *table, gp_terms terms);

// What gp_sum_of_digits gives for consecutive cells, or -0.0 for one that has no peak.
void gp_sum_digits(const gp_table *table, int64_t first, int64_t count, double *sums);

// Adds such sums to plain elements of a target, which are `stride` bytes apart. `places` is NULL,
// or has the index of each sum's element.
void gp_add_sums(char *target, int64_t stride, const int64_t *places, gp_dtype dtype,
                 const double *sums, int64_t count);

// Both steps for the cells [first, end). `target` is the element of cell 0.
void gp_flush_digits(const gp_table *table, int64_t first, int64_t end, char *target,
                     int64_t stride, gp_dtype dtype);

#endif
