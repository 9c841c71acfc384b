// Stream compaction: keeping some elements, in order.
//
// The size of the result is known only afterwards. So a sample gives an estimate, the lists are
// made that large and filled in one pass, and they are then shortened. The pass is repeated if the
// estimate proves too small. A caller that knows the count skips all of that, and the wait too.
#ifndef GP_RUNTIME_OPS_COMPACT_H
#define GP_RUNTIME_OPS_COMPACT_H

#include "runtime/ops/run.h"

// Two more slots: for a list that is not wanted, and for one that the caller has made.
enum { GP_UNWANTED = GP_HOST_SCRATCH - 1, GP_GIVEN = GP_HOST_SCRATCH - 2 };

#define GP_UNKNOWN_COUNT ((int64_t)-1)

// A test that no range of bits can express. Its map turns each chunk of the mask into bools.
typedef struct gp_comparison {
    gp_map_spec map;
    gp_dtype reads;
    const char *scalar; // NULL, or the map's second input, in the engine's memory
} gp_comparison;

typedef struct gp_compaction {
    gp_compact_spec spec;
    const gp_tensor *array;          // read in C order
    const gp_tensor *mask;           // if the spec is masked; if it is shorter, the rest is dropped
    const gp_comparison *comparison; // or NULL
    int slots[GP_LISTS];             // given lists are dense, and need a known count
    int64_t lead;                    // elements to leave free at the start of a list
    int64_t limit;                   // of the survivors to keep

    int64_t count; // of all survivors, kept or not; it starts as GP_UNKNOWN_COUNT or as that number
    gp_tensor lists[GP_LISTS];
} gp_compaction;

// Sets up a compaction of the elements that are not zero, or whose element of a mask is not.
void gp_compaction_start(gp_compaction *c, const gp_tensor *array, const gp_tensor *mask,
                         int values_slot, int positions_slot);

// The first leaves the lists as long as they were made. If the spec drains, nothing fails once
// that has begun.
gp_status gp_collect(gp_run *run, const gp_queue *queue, gp_compaction *c);
gp_status gp_compact(gp_run *run, const gp_queue *queue, gp_compaction *c);

// The slices along an axis whose element of the 1-d mask is true, which is no longer than the axis.
// `count` is their number, as in gp_compaction.
gp_status gp_compress(gp_run *run, const gp_queue *queue, const gp_tensor *mask,
                      const gp_tensor *array, int axis, int slot, int64_t *count,
                      gp_tensor *result);

// ---- The algorithms of nonzero, flatnonzero and argwhere, of compress, and of select_if ----

typedef struct gp_nonzero_arguments {
    gp_tensor array;
    bool is_flat;
} gp_nonzero_arguments;

gp_status gp_nonzero(gp_run *run, const void *arguments);

// The argument is a tensor. The result has a row for each of its axes, so it is NumPy's transposed.
gp_status gp_argwhere(gp_run *run, const void *arguments);

typedef struct gp_compress_arguments {
    gp_tensor array, mask;
    bool flattens;
    int axis;
} gp_compress_arguments;

gp_status gp_compress_checked(gp_run *run, const void *arguments);

typedef struct gp_select_arguments {
    gp_tensor array, scalar;
    gp_map_spec map;
    gp_dtype reads[GP_MAX_INPUTS];
    bool wants_positions;
} gp_select_arguments;

gp_status gp_select_if(gp_run *run, const void *arguments);

#endif
