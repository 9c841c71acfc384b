// The methods of the CPU's sort. Each fills the lists of a whole row, or of a batch of them.
#ifndef GP_CPU_SORT_H
#define GP_CPU_SORT_H

#include "cpu/rows.h"

typedef struct gp_sort_method {
    gp_status (*work)(const gp_row *row);
    int batch_length, part_counters, spare_size; // as gp_visit_batches takes them
} gp_sort_method;

// For elements of 1 or 2 bytes. The first turns to the second for long rows.
gp_sort_method gp_narrow_method(const gp_sorting *sorting);
gp_sort_method gp_radix_method(const gp_sorting *sorting);

// For wider ones: the first if no positions are wanted, and else the second.
gp_sort_method gp_values_method(void);
gp_sort_method gp_positions_method(const gp_sorting *sorting);

// Takes a single row whose list of positions holds signed keys. If few are distinct it puts the
// positions there, and else it leaves the keys. It needs 2 spare bytes, and these counters.
enum { GP_FEW_SLOTS = 1024, GP_FEW_COUNTERS = 1 + 2 * GP_FEW_SLOTS };
gp_status gp_sort_few_keys(const gp_row *row, bool *were_few);

#endif
