// Counting into a *grid* of cells: one that has bins along several axes, or bins for each line.
#ifndef GP_CORE_GRID_H
#define GP_CORE_GRID_H

#include "core/work.h"

// ---- Each line alone ----

// The counters of a line, with one more for what has no bin, fit in any GPU's shared memory.
enum { GP_MOST_LINE_BINS = 12287 };

// The chunk's output is the int64 count of each line's first bin. The first piece of a line
// overwrites its counts, and later ones add to them.
typedef struct gp_line_counting {
    gp_bins bins;
    int size;       // of each line's counts, of which those past the last bin are 0
    int64_t stride; // from one bin to the next, in bytes
} gp_line_counting;

// A chunk whose output is all of the counts of this one's lines, for a map that has no input.
static inline gp_chunk gp_counts_of_lines(const gp_line_counting *spec, const gp_chunk *chunk) {
    gp_chunk counts = *chunk;
    counts.extent[GP_LENGTH] = spec->size;
    counts.out.stride[GP_LENGTH] = spec->stride;
    return counts;
}

// ---- Points ----

// With more coordinates, gp_points would not fit in a kernel's arguments.
enum { GP_MOST_COORDINATES = 24 };

// So 32 bits hold any count.
#define GP_MOST_POINTS ((int64_t)1 << 31)

typedef struct gp_coordinate {
    gp_bins bins;
    int64_t step;     // from one bin to the next, in cells
    const char *data; // the first point's, in the dtype that the locator reads
    int64_t stride;
} gp_coordinate;

// A point's cell is the sum of each coordinate's bin times its step. It has none if any coordinate
// has no bin. `locate` lists the cells, and `count_points` adds 1 to each.
typedef struct gp_points {
    int64_t count, cells;
    uint64_t *counts; // for count_points, one for each cell
    int64_t *found;   // for locate, one for each point: its cell, or GP_NO_BIN
    // Unless `length` is 0, the points are the elements from `first` on of an array of the shape
    // (outer, length, inner). The grid is then (outer, bins, inner), with bins for each line.
    int64_t first, length, inner, outer_step;
    int rank;
    gp_coordinate coordinates[GP_MOST_COORDINATES];
} gp_points;

// The cell of the first bin of the line that point k is in.
GP_INLINE int64_t gp_line_of_point(const gp_points *p, int64_t k) {
    const uint64_t element = p->first + k;
    const uint64_t row = element / p->inner;
    return (int64_t)(row / p->length * p->outer_step + (element - row * p->inner));
}

#endif
