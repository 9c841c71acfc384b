// Linear recurrences (see core/affine.h). A step of a tile (panel.h) is one group of each of its
// lines: the tree gives the value before the group, and a serial loop goes on from there.
#include <string.h>

#include "cpu/panel.h"

// This many lines are interleaved, which hides the latency of each one's chain of dependent steps.
enum { LANES = 16 };

typedef struct strided {
    char *data;
    int64_t position, line;
} strided;

typedef struct groups {
    strided terms, factors, out;
    int64_t length, width;
} groups;

typedef struct recurrence_loops {
    void (*total)(const groups *g, void *totals);
    void (*solve)(const groups *g, const void *before);
    void (*advance)(void *after, const void *nodes, const void *before, int64_t width);
} recurrence_loops;

#define AT(type, array, k, lane)                                                                   \
    (*(gp_wide_##type *)((array).data + (k) * (array).position + (lane) * (array).line))

// Calls `function` on all the lines, with a constant number of them each time.
#define IN_LANES(function, g, row)                                                                 \
    int64_t first = 0;                                                                             \
    for (; first + LANES <= (g).width; first += LANES) function(g, first, LANES, row);             \
    for (; first + 2 <= (g).width; first += 2) function(g, first, 2, row);                         \
    if (first < (g).width) function(g, first, 1, row);

#define DEFINE_LOOPS(type)                                                                         \
    GP_INLINE void total_lanes_##type(groups g, int64_t first, int lanes,                          \
                                      gp_affine_##type *totals) {                                  \
        gp_group_##type sums[LANES];                                                               \
        for (int n = 0; n < lanes; n++)                                                            \
            sums[n] = gp_group_start_##type(AT(type, g.factors, 0, first + n),                     \
                                            AT(type, g.terms, 0, first + n));                      \
        for (int64_t k = 1; k < g.length; k++)                                                     \
            for (int n = 0; n < lanes; n++)                                                        \
                sums[n] = gp_group_add_##type(sums[n], AT(type, g.factors, k, first + n),          \
                                              AT(type, g.terms, k, first + n));                    \
        for (int n = 0; n < lanes; n++) {                                                          \
            const bool lost = gp_group_lost_##type(sums[n]);                                       \
            gp_affine_##type total =                                                               \
                lost ? gp_unit_##type(sums[n].offset) : gp_group_total_##type(sums[n]);            \
            for (int64_t k = 0; lost && k < g.length; k++)                                         \
                total = gp_refactor_##type(total, AT(type, g.factors, k, first + n));              \
            totals[first + n] = total;                                                             \
        }                                                                                          \
    }                                                                                              \
    GP_INLINE void solve_lanes_##type(groups g, int64_t first, int lanes,                          \
                                      const gp_wide_##type *before) {                              \
        gp_parts_##type y[LANES];                                                                  \
        for (int n = 0; n < lanes; n++) y[n] = gp_parts_start_##type(before[first + n]);           \
        for (int64_t k = 0; k < g.length; k++)                                                     \
            for (int n = 0; n < lanes; n++) {                                                      \
                y[n] = gp_parts_step_##type(y[n], AT(type, g.factors, k, first + n),               \
                                            AT(type, g.terms, k, first + n));                      \
                AT(type, g.out, k, first + n) = gp_parts_sum_##type(y[n]);                         \
            }                                                                                      \
    }                                                                                              \
    GP_VECTORISED static void total_##type(const groups *g, void *totals){IN_LANES(                \
        total_lanes_##type, *g,                                                                    \
        totals)} GP_VECTORISED static void solve_##type(const groups *g, const void *before) {     \
        IN_LANES(solve_lanes_##type, *g, before)                                                   \
    }                                                                                              \
    static void advance_##type(void *after, const void *nodes, const void *before,                 \
                               int64_t width) {                                                    \
        for (int64_t n = 0; n < width; n++)                                                        \
            ((gp_wide_##type *)after)[n] = gp_advance_##type(((const gp_affine_##type *)nodes)[n], \
                                                             ((const gp_wide_##type *)before)[n]); \
    }
DEFINE_LOOPS(f32)
DEFINE_LOOPS(f64)
DEFINE_LOOPS(c64)
DEFINE_LOOPS(c128)
DEFINE_LOOPS(word)

#define LIST_LOOPS(name, type, ...) [GP_FOLD_##name] = {total_##type, solve_##type, advance_##type},
static const recurrence_loops loops[GP_FOLD_COUNT] = {GP_RECURRENCES(LIST_LOOPS)};

static strided strided_of(const gp_panels *panels, const gp_tile *tile, const gp_span *span,
                          int64_t position) {
    return (strided){gp_tile_at(panels, tile, span, 0, position), span->stride[GP_LENGTH],
                     span->stride[panels->axis]};
}

static groups groups_of(const gp_panels *panels, const gp_tile *tile, int64_t step) {
    const gp_chunk *chunk = panels->chunk;
    const int64_t position = step * panels->step;
    const strided constant = {(char *)&panels->spec->params.factor, 0, 0};
    return (groups){strided_of(panels, tile, &chunk->in[0], position),
                    panels->fold->operands == 1 ? constant
                                                : strided_of(panels, tile, &chunk->in[1], position),
                    strided_of(panels, tile, &chunk->out, position),
                    gp_min(panels->step, tile->length - position), tile->width};
}

static void total_step(const gp_panels *panels, const gp_tile *tile, int64_t step, char *row) {
    const groups g = groups_of(panels, tile, step);
    loops[panels->spec->fold].total(&g, row);
}

// Each line's value before the tile.
static void find_start(const gp_panels *panels, const gp_tile *tile, gp_block *start) {
    const int size = panels->fold->size;
    const gp_span constant = {(char *)panels->spec->params.initial, {0}};
    const gp_span *own = &panels->chunk->in[panels->fold->operands];
    const gp_span *initial = own->data != NULL ? own : &constant;
    gp_cpu_move(start->bytes, size, gp_tile_at(panels, tile, initial, 0, 0),
                initial->stride[panels->axis], tile->width, size);
    gp_nodes nodes;
    nodes.count = 0;
    gp_tile_nodes(panels, tile, &nodes);
    gp_chunk_nodes(panels, tile, &nodes, NULL);
    for (int k = nodes.count - 1; k >= 0; k--)
        loops[panels->spec->fold].advance(start, nodes.rows[k], start, tile->width);
}

static void solve_tile(const gp_panels *panels, const gp_tile *tile) {
    const recurrence_loops *own = &loops[panels->spec->fold];
    static _Thread_local gp_ladder ladder;
    // Row k holds the values after the k farthest nodes of the step.
    static _Thread_local gp_ladder values;
    find_start(panels, tile, &values.rows[0]);
    const int64_t steps = gp_ceil_div(tile->length, panels->step);
    for (int64_t step = 0; step < steps; step++) {
        gp_block *before = &values.rows[gp_count_bits((uint32_t)step)];
        if (step > 0)
            own->advance(before, &ladder.rows[gp_lowest_bit(step)], before - 1, tile->width);
        const groups g = groups_of(panels, tile, step);
        if (step + 1 < steps || !panels->chunk->last) {
            own->total(&g, gp_ladder_rung(&ladder, step));
            gp_ladder_climb(panels, &ladder, step, tile->width);
        }
        own->solve(&g, before);
    }
    gp_tile_leave_carry(panels, tile, gp_ladder_rung(&ladder, steps - 1));
}

gp_status gp_cpu_recurrence(gp_panels *panels) {
    panels->total_step = total_step;
    return gp_panels_look_back(panels, solve_tile);
}
