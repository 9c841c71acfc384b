// Counting points, or summing their weights, in a grid (see core/grid.h).
#ifndef GP_RUNTIME_OPS_POINTS_H
#define GP_RUNTIME_OPS_POINTS_H

#include "core/grid.h"
#include "runtime/ops/run.h"

typedef struct gp_sample {
    int rank;
    // One for each coordinate, all of one shape. Or a single matrix, with a row for each point.
    const gp_tensor *columns;
    bool is_matrix;
    const gp_tensor *weights; // NULL, or a real one for each point
} gp_sample;

gp_tensor gp_column_of(const gp_sample *sample, int axis);

// Fills a real target, whose elements in C order are the cells. Of `grid`, the caller sets the
// rank, each coordinate's bins and step, and the shape of any lines.
gp_status gp_total_points(gp_run *run, const gp_sample *sample, gp_points *grid,
                          const gp_tensor *target);

#endif
