// The maps of core/map.h as vectorised loops over consecutive elements.
#ifndef GP_CPU_MAP_LOOPS_H
#define GP_CPU_MAP_LOOPS_H

#include "core/work.h"

// The result is apart from each operand or the same as it.
typedef void (*gp_map_function)(int step, void *out, const void *const *in, int64_t count);

typedef struct gp_map_loop {
    gp_map_function run; // or NULL, for a map that map.c composes of others
    int operand_size, result_size;
    gp_map_kind kind;
    gp_numbers numbers;
} gp_map_loop;

extern const gp_map_loop gp_cpu_maps[GP_MAP_COUNT];

// Whether a real function works on its operands' bits. Only these have loops for 16-bit floats.
bool gp_step_takes_bits(int step);

// The comparisons of integers, float32 and float64, whose step is a set of relations.
void gp_cpu_compare(gp_dtype dtype, int relations, uint8_t *out, const void *const *in,
                    int64_t count);

// Keeps the first operand between the other two, for integers, float32 or float64.
void gp_cpu_clip(gp_dtype dtype, void *out, const void *const *in, int64_t count);

#endif
