// An array of any layout, seen as (outer, length, inner).
#ifndef GP_RUNTIME_OPERAND_H
#define GP_RUNTIME_OPERAND_H

#include "core/view.h"
#include "runtime/engine.h"

// Each of the three axes is a group of the array's dimensions, flattened in C order.
typedef struct gp_operand {
    char *data;
    gp_dtype dtype;
    gp_dtype engine_dtype; // what the primitive reads or writes; the pipeline converts
    bool converts_twice;   // the conversion passes through `via`, a third dtype
    gp_dtype via;
    bool swapped; // not in native byte order
    bool on_host;
    int packing; // an element stands for 2^packing positions of the line, as packed bits do
    // The *halo* of an input: each chunk also has this many positions before and after it along the
    // line, as far as the line goes. Its span still starts at its own first position. No output may
    // overlap an input that has a halo.
    int64_t halo_before, halo_after;
    // If `data` is virtual: what makes its elements. `leaf` is GP_WHOLE_SOURCE, or else a leaf of
    // that expression, whose elements at the same places it stands for.
    const struct gp_source *source;
    int leaf;
    int end[GP_RANK]; // of each group in `dims`
    struct {
        int64_t size, stride;
    } dims[GP_MAX_DIMS];
} gp_operand;

enum { GP_WHOLE_SOURCE = -1 };

typedef struct gp_box {
    int64_t start[GP_RANK], extent[GP_RANK];
} gp_box;

// Appends a dimension to `axis`, merging it with the one before if it can. `end` starts as zeros,
// and axes are filled in order.
void gp_operand_append(gp_operand *operand, int axis, int64_t size, int64_t stride);

// Makes the elements pass through `dtype` on their way to or from `engine_dtype`, which is set.
void gp_operand_convert_via(gp_operand *operand, gp_dtype dtype);

int64_t gp_operand_extent(const gp_operand *operand, int axis);
int64_t gp_operand_bytes(const gp_operand *operand);

// Whether the two put each element in the same place.
bool gp_operands_coincide(const gp_operand *a, const gp_operand *b);

// Whether its elements are in memory, aligned and in native byte order.
bool gp_operand_is_plain(const gp_operand *operand);

// Whether an engine can use the operand in place, through gp_operand_span: it is plain, and has one
// stride for each axis.
bool gp_operand_is_span(const gp_operand *operand);
gp_span gp_operand_span(const gp_operand *operand, const gp_box *box);

// Whether a span and a gp_view together describe it, as they do any span.
bool gp_operand_is_view(const gp_operand *operand);
gp_view gp_operand_view(const gp_operand *operand, const gp_box *box);

// Whether its last dimension that moves has the least stride, so that reads in order coalesce.
bool gp_operand_follows_memory(const gp_operand *operand);

// Whether it is a span that is C-contiguous as (outer, length, inner).
bool gp_operand_is_dense(const gp_operand *operand);

gp_span gp_dense_span(char *data, const int64_t extent[GP_RANK], int element_size);

// Describes all its elements as the source of a copy.
void gp_operand_as_copy(const gp_operand *operand, gp_copy *copy);

// Merges the dimensions that both layouts keep together, and drops those of size 1. One remains.
void gp_simplify_copy(gp_copy *copy);

enum { GP_GATHER = 0, GP_SCATTER = 1, GP_STREAMING = 2 };

// Copies a box of the operand to dense, native elements, or back with GP_SCATTER. It may be a file
// or a leaf, but no whole expression.
gp_status gp_operand_copy(const gp_queue *queue, const gp_operand *operand, const gp_box *box,
                          char *dense, int flags);

#endif
