// The steps of core/window.h for many groups at once, in loops that vectorise. Each *lane* has one
// group, all of whose elements and windows are at hand: the next along a row, or in the next
// column.
#ifndef GP_CPU_WINDOW_LANES_H
#define GP_CPU_WINDOW_LANES_H

#include "core/window.h"

enum { GP_WINDOW_LANES = 32 };

// The first lane, and the steps from each to the next: in groups, which is 0 for columns, and in
// bytes of the lines. The nodes of neighbouring columns are neighbours.
typedef struct gp_lanes {
    int count;
    int64_t group, group_step;
    gp_line in, out;
    gp_tree tree;
    int64_t in_step, out_step;
} gp_lanes;

typedef struct gp_lane_loops {
    void (*make_leaves)(const gp_rolling *r, const gp_lanes *lanes);
    void (*roll)(const gp_rolling *r, const gp_lanes *lanes);
} gp_lane_loops;

// For each gp_window_fold.
extern const gp_lane_loops gp_window_lanes[];

#endif
