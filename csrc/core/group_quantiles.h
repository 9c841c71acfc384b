// The quantiles of groups whose values have been sorted, as gp_interpolation (select.h) needs them.
#ifndef GP_CORE_GROUP_QUANTILES_H
#define GP_CORE_GROUP_QUANTILES_H

#include "core/select.h"

// There is a dense line for each column of the values, in which each group is a segment. A *cell*
// is one column of one group. Quantile k of a cell is element k * pitch + cell of the output.
typedef struct gp_group_interpolation {
    gp_selecting of_sorted;
    const int64_t *offsets; // which rise, within a line
    int64_t longest;        // longer groups are not sorted, and are left out
} gp_group_interpolation;

// Stores quantiles [first, last) of one cell. An empty group gives NaN, or 0 in a dtype with none.
GP_INLINE void gp_read_quantiles_of_cell(const gp_group_interpolation *spec, int64_t cell,
                                         int64_t first, int64_t last) {
    gp_selecting s = spec->of_sorted;
    const int64_t group = s.lines.count == 1 ? cell : cell / s.lines.count;
    const int64_t start = spec->offsets[group];
    const int size = gp_dtype_size(s.wanted.result);
    s.lines.data += (cell - group * s.lines.count) * s.lines.inner_stride + start * s.lines.stride;
    s.lines.length = spec->offsets[group + 1] - start;
    s.out += cell * size;
    if (s.lines.length > spec->longest) return;
    if (s.lines.length > 0 || s.wanted.result == GP_TIME || gp_dtype_is_inexact(s.wanted.result))
        gp_read_quantiles(&s, 0, first, last);
    else
        for (int64_t k = first; k < last; k++) gp_store_bits(s.out + k * s.pitch * size, 0, size);
}

#endif
