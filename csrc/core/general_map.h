// A *general map* is a map or a fused formula on arrays that do not suit its own kernel: they have
// other dtypes than it works in, or are not dense. One GPU kernel then reads them where they are,
// and converts in registers.
#ifndef GP_CORE_GENERAL_MAP_H
#define GP_CORE_GENERAL_MAP_H

#include "core/formula.h"

enum { GP_MOST_GENERAL_DIMS = 6 };

typedef struct gp_general_array {
    char *data;
    gp_dtype stored, worked; // in memory, and as the map takes or gives it
    // In elements. No element is 2^31 or more of them from `data`.
    int32_t strides[GP_MOST_GENERAL_DIMS];
} gp_general_array;

// There are fewer than 2^31 elements, and the innermost dimension is the first.
typedef struct gp_general_map {
    const gp_map_spec *map; // one of these two is NULL
    const gp_fused_formula *formula;
    int word; // see GP_GENERAL_WORD
    int ndim;
    int32_t shape[GP_MOST_GENERAL_DIMS];
    gp_general_array in[GP_MAX_INPUTS], out;
} gp_general_map;

// The kernel holds each element in a *word* of this many bytes, which depends on the numbers that
// the map takes. No stored element may be larger.
#define GP_GENERAL_WORD(numbers, size) ((numbers) == GP_COMPLEXES ? 16 : (size) < 4 ? 4 : (size))

// To bound the kernels' size and the time to compile them, only these maps have all their
// functions. The others have the cheap ones, and division.
#define GP_WHOLE_GENERAL_MAPS(X) X(compute_i32) X(compute_i64) X(compute_f32) X(compute_f64)

static inline bool gp_general_map_has(const gp_map_spec *spec) {
    if (spec->step < GP_FIRST_SLOW_STEP || spec->step == GP_DO_DIVIDE) return true;
    // It does not check for negative exponents.
    if (spec->step == GP_DO_POWER && spec->map < GP_MAP_compute_f16 && spec->operands[1].is_array)
        return false;
#define GP_IS_WHOLE(name) spec->map == GP_MAP_##name ||
    return GP_WHOLE_GENERAL_MAPS(GP_IS_WHOLE) false;
}

#define GP_GENERAL_REAL(dtype) ((dtype) <= GP_F64 || (dtype) == GP_BF16)

static inline bool gp_general_map_converts(gp_dtype from, gp_dtype to) {
    return from == to || (from == GP_C64 && to == GP_C128) ||
           (GP_GENERAL_REAL(from) && to <= GP_BF16);
}

#endif
