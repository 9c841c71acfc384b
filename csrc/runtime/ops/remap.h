// Shifted, padded, repeated and triangular copies of an array. Each fills `out`, a new dense array
// that lies with the source, and keeps every bit.
#ifndef GP_RUNTIME_OPS_REMAP_H
#define GP_RUNTIME_OPS_REMAP_H

#include "core/remap.h"
#include "runtime/ops/run.h"

// `pad` and `roll` (see core/remap.h).
typedef struct gp_shift_arguments {
    gp_tensor array, out;
    int64_t shifts[GP_MAX_DIMS];
    gp_border border;
    gp_value constant;
} gp_shift_arguments;

gp_status gp_shift_array(gp_run *run, const void *arguments);

// Keeps the diagonals from `lowest` to `highest` of the last two dimensions, and makes the rest
// zero. If one is kept, the array may be just that diagonal, or have no data to make it all ones.
typedef struct gp_diagonals_arguments {
    gp_tensor array, out;
    int64_t lowest, highest;
} gp_diagonals_arguments;

gp_status gp_keep_diagonals(gp_run *run, const void *arguments);

// The element of that diagonal. For times it is one tick.
gp_value gp_one_of(gp_dtype dtype);

// Both have the same number of dimensions, and each size of `out` is a multiple of the array's.
typedef struct gp_tile_arguments {
    gp_tensor array, out;
} gp_tile_arguments;

gp_status gp_tile_array(gp_run *run, const void *arguments);

#endif
