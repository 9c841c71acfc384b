// What take and put share: turning a selection into the engines' indexed copies (core/take.h).
#ifndef GP_RUNTIME_OPS_INDEXED_H
#define GP_RUNTIME_OPS_INDEXED_H

#include "runtime/ops/run.h"
#include "runtime/ops/selection.h"

enum { GP_STARTS, GP_LISTED, GP_FIRST_INDEX };

// A copy whose walks are still tensors, all of one shape, which can be cut into pieces.
typedef struct gp_indexed {
    gp_indexed_copy copy;
    int count;
    gp_tensor tensors[GP_FIRST_INDEX + GP_MOST_INDICES];
} gp_indexed;

// The selection is not empty, and `listed` has its shape. If there are more than GP_MOST_INDICES
// indices, they have been checked, and some are joined into one in scratch.
gp_status gp_indexed_start(gp_run *run, const gp_selection *s, const gp_tensor *listed,
                           gp_indexed *x);

// ---- Inputs: the indices, and a put's values ----

// The dtype in which the engine reads tensor `k`, and whether it can read it as it is.
gp_dtype gp_indexed_dtype(const gp_indexed *x, int k);
bool gp_indexed_is_ready(const gp_queue *queue, const gp_indexed *x, int k);

// The number of its elements, less the repeats of broadcasting.
int64_t gp_indexed_distinct(const gp_indexed *x, int k);

// Copies those to scratch, unless it is ready. A few bytes of the host travel as kernel arguments,
// so that nothing waits.
enum { GP_MOST_INLINE_BYTES = 4000 };
gp_status gp_indexed_bring(gp_run *run, const gp_queue *queue, gp_indexed *x, int k);

// ---- Pieces ----

// The elements in a piece that needs scratch, or that the CPU does between looks for Ctrl-C.
int64_t gp_indexed_chunk(const gp_indexed *x);

// Whether all of it is within the limits of one copy.
bool gp_indexed_is_one_copy(const gp_indexed *x);

// Calls `work` for each piece in C order. A piece has at most `most` elements, and is within the
// limits of one copy. Its scratch is freed after it.
typedef gp_status (*gp_piece_work)(gp_run *run, const gp_queue *queue, gp_indexed *piece);
gp_status gp_indexed_each_piece(gp_run *run, const gp_queue *queue, const gp_indexed *x,
                                int64_t most, gp_piece_work work);

// Makes the last dimension part of each position, if that is a contiguous row on both sides.
void gp_indexed_join_rows(gp_indexed *piece);

// Fills in the copy's count and walks.
void gp_indexed_finish(gp_indexed *piece);
void gp_walk_of(const gp_tensor *tensor, gp_walk *walk);

#endif
