// Cutting (outer, length, inner) into chunks, as core/work.h describes them.
#ifndef GP_RUNTIME_CHUNKING_H
#define GP_RUNTIME_CHUNKING_H

#include "runtime/operand.h"

// A wide array is cut into *strips* of columns, so that a chunk has at least this many rows. That
// keeps the carry small relative to the chunk. The segmented kernels also need this many rows to
// fill a GPU thread's run (kernels/common/tiling.cuh).
enum { GP_LEAST_ROWS = 64 };

typedef struct gp_chunking {
    int64_t extent[GP_RANK]; // of the whole
    int64_t side[GP_RANK];   // of a full chunk
    int64_t count[GP_RANK];
} gp_chunking;

// Each chunk has these sides, as far as the whole goes.
gp_chunking gp_chunking_of_sides(const int64_t extent[GP_RANK], const int64_t side[GP_RANK]);

// No chunk has more than `most_elements`. No extent may be zero.
gp_chunking gp_chunking_of(const int64_t extent[GP_RANK], int64_t most_elements);

// The same with at least this many rows, or all there are, even if that makes a chunk larger.
gp_chunking gp_chunking_with_rows(const int64_t extent[GP_RANK], int64_t most_elements,
                                  int64_t least_rows);

// Each chunk has this many columns, and no more rows than `most_rows`.
gp_chunking gp_chunking_of_strips(const int64_t extent[GP_RANK], int64_t columns,
                                  int64_t most_rows);

// Each chunk has whole lines: at least one, and else no more than `most_elements`.
gp_chunking gp_chunking_of_lines(const int64_t extent[GP_RANK], int64_t most_elements);

// The box of chunk `index`. The pieces of a line come one after another, so only one strip needs a
// carry at a time.
gp_box gp_chunking_box(const gp_chunking *chunking, int64_t index);

#endif
