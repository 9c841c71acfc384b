// A *program* is a list of elementwise instructions, each of which makes one *value* from earlier
// ones. Its *leaves* are the arrays that it loads. Lazy expressions run as programs, a chunk at a
// time (runtime/fusion.h).
//
// Every instruction is one of the engine's own maps or casts, so there are two ways to run a
// program, and they give the same bits:
//
//   stepwise:  one entry of the engine for each instruction, through scratch (runtime/steps.h).
//              This takes any program. The CPU does it for one cache-sized block after another.
//   in tiles:  one GPU kernel, which keeps a tile of each live value in shared memory
//              (kernels/fold/program.cu). This takes the programs that gp_tile_word_size accepts.
#ifndef GP_CORE_PROGRAM_H
#define GP_CORE_PROGRAM_H

#include "core/work.h"

typedef enum gp_opcode {
    GP_OP_LOAD,
    GP_OP_CAST,
    GP_OP_MAP,
    GP_OP_TIMES,
    GP_OP_PART,    // the real or the imaginary parts of complex numbers
    GP_OP_COMPLEX, // the complex numbers that have two values as their parts
} gp_opcode;

typedef struct gp_instruction {
    gp_opcode opcode;
    gp_dtype dtype; // of its value
    int input_count;
    int inputs[GP_MAX_INPUTS];     // the instructions that make them
    gp_dtype reads[GP_MAX_INPUTS]; // the dtypes in which it takes them
    union {
        int leaf;
        int part; // 0 for the real one
        gp_map_spec map;
        gp_times_spec times;
    } spec;
    // Register allocation fills these in. A *slot* holds one value at a time.
    int slot, last_use, next_free;
} gp_instruction;

typedef struct gp_program {
    gp_instruction *instructions;
    int count, leaf_count, slot_count;
    int widest;         // the size of its widest dtype
    int word_size;      // of an element of a tile, or 0 if it runs stepwise
    bool loads_at_once; // in tiles: every leaf has a slot of its own from the start
    int output_count;
    int outputs[GP_MAX_INPUTS]; // instructions
    // For the chunk at hand:
    const gp_span *leaves;
    gp_span results[GP_MAX_INPUTS]; // where the outputs go
    const gp_fold_spec *fold;       // for the entry `reduce_program`, whose operands they are
} gp_program;

// ---- What runs in tiles ----

// An element of a tile is a *word* of 4 or 8 bytes, with a narrower value in its low bits. The
// limits keep the kernel within 48 KB of shared memory and 4 KB of arguments.
enum { GP_MOST_TILE_SLOTS = 5, GP_MOST_TILE_LEAVES = 8, GP_MOST_TILE_INSTRUCTIONS = 48 };

// These lists are short of everything, to bound the kernel's size and the time to compile it.
// clang-format off
// X(map, whether it has the costly functions too)
#define GP_TILE_MAPS(X)                                                                            \
    X(compute_b8, false) X(compute_i32, true) X(compute_i64, true) X(compute_f32, true)            \
    X(compute_f64, true) X(compute_f16, false) X(compute_bf16, false)                              \
    X(classify_f32, false) X(classify_f64, false)                                                  \
    X(test_b8, false) X(test_i8, false) X(test_u8, false) X(test_i16, false) X(test_u16, false)    \
    X(test_i32, false) X(test_u32, false) X(test_i64, false) X(test_u64, false)                    \
    X(test_f16, false) X(test_bf16, false) X(test_f32, false) X(test_f64, false)                   \
    X(test_time, false)                                                                            \
    X(clip_i32, false) X(clip_i64, false) X(clip_f32, false) X(clip_f64, false)                    \
    X(choose8, false) X(choose16, false) X(choose32, false) X(choose64, false)

// X(fold, the size of the words whose kernel has it, or 0 for both)
#define GP_TILE_FOLDS(X)                                                                           \
    X(count8, 0) X(add_f16, 4) X(add_bf16, 4) X(add_i32, 4)                                        \
    X(add_f32, 4) X(max32, 4) X(best32, 4) X(bounds32, 4) X(tally_f32, 4) X(moments_f32, 4)        \
    X(dot_f32, 4) X(masked_f32, 4) X(masked_max32, 4) X(sparse_f32, 4) X(add_u64, 8)               \
    X(add_f64, 8) X(max64, 8) X(best64, 8) X(bounds64, 8) X(tally_f64, 8) X(moments_f64, 8)        \
    X(dot_f64, 8) X(masked_f64, 8) X(masked_max64, 8) X(sparse_f64, 8)
// clang-format on

#define GP_TILE_CASTS_FROM(dtype) ((dtype) <= GP_F64 || (dtype) == GP_BF16)
#define GP_TILE_CASTS_TO(dtype)                                                                    \
    ((dtype) == GP_BOOL || (dtype) == GP_I32 || (dtype) == GP_I64 ||                               \
     ((dtype) >= GP_F16 && GP_TILE_CASTS_FROM(dtype)))

// Such a power has to be checked for negative exponents.
static inline bool gp_may_raise(const gp_instruction *i) {
    return i->opcode == GP_OP_MAP && gp_dtype_kind(i->dtype) == 'i' &&
           i->spec.map.map == gp_computing_map(i->dtype) && i->spec.map.step == GP_DO_POWER &&
           i->spec.map.operands[1].is_array;
}

static inline bool gp_runs_in_tiles(const gp_instruction *i) {
    if (i->opcode == GP_OP_CAST)
        return GP_TILE_CASTS_FROM(i->reads[0]) && GP_TILE_CASTS_TO(i->dtype);
    if (i->opcode != GP_OP_MAP || gp_may_raise(i)) return i->opcode == GP_OP_LOAD;
#define GP_HAS_MAP(name, is_whole)                                                                 \
    if (i->spec.map.map == GP_MAP_##name)                                                          \
        return (is_whole) || i->spec.map.step < GP_FIRST_SLOW_STEP;
    GP_TILE_MAPS(GP_HAS_MAP)
    return false;
}

// The size of the words in which the kernel can run the program if it has slots enough, or 0.
static inline int gp_tile_word_size(const gp_program *p) {
    bool fits = p->count <= GP_MOST_TILE_INSTRUCTIONS && p->leaf_count <= GP_MOST_TILE_LEAVES &&
                p->widest <= 8;
    for (int k = 0; fits && k < p->count; k++) fits = gp_runs_in_tiles(&p->instructions[k]);
    return fits ? (int)gp_max(p->widest, 4) : 0;
}

static inline bool gp_tiles_have_fold(gp_fold fold, int word_size) {
#define GP_HAS_FOLD(name, size)                                                                    \
    if (fold == GP_FOLD_##name) return (size) == 0 ? word_size > 0 : word_size == (size);
    GP_TILE_FOLDS(GP_HAS_FOLD)
    return false;
}

#endif
