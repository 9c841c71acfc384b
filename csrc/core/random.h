// The spec of a *draw*: filling an array with random numbers, and advancing their generator.
//
// A generator lives in its engine's memory, and only draws read and write it. So the host never
// waits to learn how many words a draw used, and each replay of a CUDA graph gets new numbers.
#ifndef GP_CORE_RANDOM_H
#define GP_CORE_RANDOM_H

#include "core/dtype.h"

typedef struct gp_u128 {
    uint64_t low, high;
} gp_u128;

// A place in PCG64's sequence of 64-bit *words*. As in NumPy, a 32-bit draw takes the low *half* of
// a word, and leaves the high one as the *spare* for the next 32-bit draw. Others pass it by.
typedef struct gp_cursor {
    gp_u128 state;
    uint32_t spare, has_spare;
} gp_cursor;

// gpuprim/random/_seeding.py writes and reads this as an array of uint64.
typedef struct gp_generator {
    gp_u128 increment;
    gp_cursor cursor;
    // Within a kernel: the cursor that it will leave, and how many of its blocks have finished.
    gp_cursor next;
    uint32_t finished_blocks;
} gp_generator;

// gpuprim/random/_draws.py knows these by their numbers.
typedef enum gp_distribution {
    GP_DRAW_UNIFORM_F32,
    GP_DRAW_UNIFORM_F64,
    GP_DRAW_NORMAL_F32,
    GP_DRAW_NORMAL_F64,
    GP_DRAW_EXPONENTIAL_F64,
    GP_DRAW_INTEGERS,      // from `low` to `low + span`, inclusive
    GP_DRAW_INTEGERS_UPTO, // replaces each uint64 with one from 0 to itself, inclusive
    GP_DRAW_SHUFFLED_TIES, // shuffles each run of int64s whose `keys` are equal
} gp_distribution;

typedef struct gp_draw {
    gp_distribution distribution;
    gp_generator *generator;
    char *out;            // dense
    int size;             // of an element
    int64_t count;        // at least 1
    double offset, scale; // both finite: a float64 x is stored as offset + scale * x
    uint64_t low, span;   // `low` wraps around, and `span` is at least 1
    const uint32_t *keys;
} gp_draw;

#endif
