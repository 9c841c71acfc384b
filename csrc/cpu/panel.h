// What the CPU's reductions, scans and recurrences share: cutting a chunk into tasks, and building
// the tree of core/order.h over them.
//
// A *panel* is a few neighbouring lines, and a *tile* is a power-of-two stretch of a panel. A tile
// is worked through in *steps*. Long rows are vectorised along the line, and a step is a block of
// positions. Columns and short rows are vectorised across the panel, and a step is one position.
// Either way the values that the tree joins are *rows*: one accumulator for each line of the panel.
#ifndef GP_CPU_PANEL_H
#define GP_CPU_PANEL_H

#include "core/order.h"
#include "cpu/internal.h"
#include "cpu/loops.h"

// A tile has at most 2^GP_TILE_LEVELS steps, and a line at most 2^63 elements.
enum { GP_TILE_LEVELS = 12, GP_MOST_NODES = 65 };

// One tile of one panel.
typedef struct gp_tile {
    int64_t panel, number;
    int64_t start[GP_RANK];
    int64_t width, length;
    // NULL, or consecutive elements that this thread will read next, and should prefetch.
    const char *ahead;
} gp_tile;

struct gp_panels;
typedef void (*gp_tile_totaller)(const struct gp_panels *panels, const gp_tile *tile, void *row);

typedef struct gp_panels {
    const gp_fold_spec *spec;
    const gp_chunk *chunk;
    const gp_fold_loops *fold;
    const gp_monoid_loops *monoid;
    bool along;                   // whether loops run along a line, or else across the panel
    int axis;                     // along which the lines of a panel are neighbours
    int64_t width;                // of a full panel
    int64_t step;                 // positions that are joined into one row
    int64_t tile;                 // positions in a full tile
    int64_t tiles, strips, count; // tiles in a panel, panels along `axis`, and panels in all
    int64_t batch;                // tiles in one task
    // The nodes of the tiles, in place (see order.h): row[panel][tile].
    char *nodes;
    // Writes the total of one step of a tile to `row`.
    void (*total_step)(const struct gp_panels *panels, const gp_tile *tile, int64_t step,
                       char *row);
    // The same for a whole tile. It is gp_tile_total, or one of totals.h.
    gp_tile_totaller total_tile;
    void *context;
    // NULL, or is set if any step overflows or underflows.
    _Atomic bool *left_range;
} gp_panels;

// Nodes, nearest first, each of them a row.
typedef struct gp_nodes {
    int count;
    const void *rows[GP_MOST_NODES];
} gp_nodes;

// A *ladder* keeps the nodes of the steps within a tile, by level (see order.h). It is too large
// for a small thread's stack.
typedef struct gp_ladder {
    gp_block rows[GP_TILE_LEVELS + 1];
} gp_ladder;

gp_panels gp_panels_of(const gp_fold_spec *spec, const gp_chunk *chunk);

typedef void (*gp_tile_task)(const gp_panels *panels, const gp_tile *tile);

// Calls `task` on the thread pool, for every tile or for the last one of each panel.
void gp_panels_visit(const gp_panels *panels, bool only_last, gp_tile_task task);

// Totals every tile, and builds the tree over them in `nodes`. The caller must pass that to
// gp_host_release.
gp_status gp_panels_total(gp_panels *panels);

// Calls `task` for every tile, once the nodes before the tile are there. That takes one pass over
// memory, by decoupled look-back: a thread totals its tile, waits for the earlier ones, and runs
// the task while the tile is still in its cache.
gp_status gp_panels_look_back(gp_panels *panels, gp_tile_task task);

// Calls `run` on the chunk's panels. A product of floats tries plain arithmetic first (loops.h).
gp_status gp_run_on_panels(const gp_fold_spec *spec, const gp_chunk *chunk,
                           gp_status (*run)(gp_panels *panels));

// Whether this thread's arithmetic has overflowed or underflowed since it last asked.
bool gp_take_range_flags(void);

char *gp_tile_at(const gp_panels *panels, const gp_tile *tile, const gp_span *span, int64_t line,
                 int64_t position);

// Lifts `count` elements from (line, position) on, along the line or across the panel.
void gp_tile_lift(const gp_panels *panels, const gp_tile *tile, int64_t line, int64_t position,
                  int64_t count, void *out);

// These write the total of a step, or of the tile, to `row`.
void gp_step_total(const gp_panels *panels, const gp_tile *tile, int64_t step, char *row);
void gp_tile_total(const gp_panels *panels, const gp_tile *tile, void *row);

// These append to `nodes` those that precede a step within its tile, a tile within its chunk, and
// the chunk within its line. The third ends with `initial`, if there is one, as a row in `room`.
void gp_ladder_nodes(const gp_ladder *ladder, int64_t step, gp_nodes *nodes);
void gp_tile_nodes(const gp_panels *panels, const gp_tile *tile, gp_nodes *nodes);
void gp_chunk_nodes(const gp_panels *panels, const gp_tile *tile, gp_nodes *nodes, gp_block *room);

// The row in which to put a step's total. gp_ladder_climb then makes it a node.
static inline char *gp_ladder_rung(gp_ladder *ladder, int64_t step) {
    return ladder->rows[gp_node_level(step)].bytes;
}
void gp_ladder_climb(const gp_panels *panels, gp_ladder *ladder, int64_t step, int64_t width);

// Combines the nodes on the left of `row`.
void gp_nodes_apply(const gp_panels *panels, const gp_nodes *nodes, void *row, int64_t width);

// Stores the node that ends with this chunk in the carry, for later chunks. `row` is the chunk's
// total.
void gp_tile_pass_on(const gp_panels *panels, const gp_tile *tile, const void *row);

// The same after a scan. It does nothing unless this is a panel's last tile and more chunks follow.
// `row` is overwritten. It must be the tile's total, unless the panels have `nodes`.
void gp_tile_leave_carry(const gp_panels *panels, const gp_tile *tile, void *row);

// The total of the chunk, from the nodes that gp_panels_total left for a panel's last tile.
void gp_panel_total(const gp_panels *panels, const gp_tile *last, void *row);

// Reduces the chunk.
gp_status gp_panels_reduce(gp_panels *panels);

// The scan of a recurrence, whose steps are its groups (see order.h).
gp_status gp_cpu_recurrence(gp_panels *panels);

#endif
