// A *source* makes the elements that have virtual addresses (tensor.h). It is a lazy expression, or
// an array on disk, which is only ever a leaf of one.
#ifndef GP_RUNTIME_SOURCE_H
#define GP_RUNTIME_SOURCE_H

#include "core/program.h"
#include "runtime/slabs.h"

typedef struct gp_source {
    gp_tensor whole; // all its elements, in C order from GP_VIRTUAL on
    gp_file *file;   // or NULL for an expression, which has the rest
    // Each has the shape of `whole`, and is in memory or is a view of a file.
    gp_tensor *leaves;
    // The last is its value. An input's dtype may differ from the one in which it is read.
    gp_instruction *instructions;
    int leaf_count, count;
} gp_source;

// Finishes an expression whose `whole` has any dense strides, and whose leaves broadcast to it. Its
// dimensions are put in the order of memory, and merged wherever every leaf allows.
void gp_source_arrange(gp_source *source);

// Whether making its elements can fail half-way, with everything else in order.
bool gp_source_may_fail(const gp_source *source);

// Does a copy whose `from` is virtual: of a file's elements, or else of those of the expression's
// leaf that lie at the same indices.
gp_status gp_source_copy(const gp_queue *queue, const gp_source *source, int leaf,
                         const gp_copy *copy);

#endif
