// Reduction along one axis. Threads total the tiles (panel.h), and then finish each panel from
// those.
#include "cpu/operator.h"
#include "cpu/totals.h"
#include "runtime/host_memory.h"

// `total` is that of the chunk, and is overwritten.
static void finish_panel(const gp_panels *panels, const gp_tile *last, void *total) {
    if (!panels->chunk->last) {
        gp_tile_pass_on(panels, last, total);
        return;
    }
    gp_block initial;
    gp_nodes nodes;
    nodes.count = 0;
    gp_chunk_nodes(panels, last, &nodes, &initial);
    gp_nodes_apply(panels, &nodes, total, last->width);
    const gp_span *out = &panels->chunk->out;
    panels->monoid->finish(gp_tile_at(panels, last, out, 0, -last->start[GP_LENGTH]),
                           out->stride[panels->axis], total, last->width, &panels->spec->params);
}

static void reduce_panel(const gp_panels *panels, const gp_tile *last) {
    gp_block total;
    if (panels->tiles == 1)
        panels->total_tile(panels, last, &total);
    else
        gp_panel_total(panels, last, &total);
    finish_panel(panels, last, &total);
}

gp_status gp_panels_reduce(gp_panels *panels) {
    if (panels->tiles > 1) GP_TRY(gp_panels_total(panels));
    gp_panels_visit(panels, true, reduce_panel);
    gp_host_release(panels->nodes);
    return GP_OK;
}

// ---- Stopping early ----

typedef struct settling {
    gp_tile_totaller total_tile;
    _Atomic int64_t tile; // one that settles the result
} settling;

// The tiles after that get the total 0, which leaves a settled result as it is.
static void total_unless_settled(const gp_panels *panels, const gp_tile *tile, void *row) {
    settling *s = panels->context;
    if (tile->number > s->tile) {
        memset(row, 0, panels->monoid->size);
        return;
    }
    s->total_tile(panels, tile, row);
    if (gp_total_settles(panels, row, tile->length) && tile->number < s->tile)
        s->tile = tile->number;
}

// Whether earlier chunks or the first few elements settle it, so that no thread need be woken.
// `total` then stands for the chunk's.
static bool is_settled_at_once(const gp_panels *panels, gp_value *total) {
    enum { PROBED = 256 };
    const gp_chunk *chunk = panels->chunk;
    for (int64_t piece = chunk->piece; piece != 0; piece = gp_next_node(piece)) {
        const int64_t level = gp_lowest_bit(piece);
        if (gp_total_settles(panels, (char *)chunk->carry + level * panels->monoid->size,
                             chunk->position / chunk->piece << level))
            return true;
    }
    if (chunk->extent[GP_LENGTH] < 8 * (int64_t)PROBED) return false;
    panels->total_tile(panels, &(gp_tile){.width = 1, .length = PROBED}, total);
    return gp_total_settles(panels, total, PROBED);
}

// For a chunk of one line.
static gp_status reduce_until_settled(const gp_fold_spec *spec, const gp_chunk *chunk) {
    gp_panels panels = gp_panels_of(spec, chunk);
    gp_value total = {{0}};
    if (is_settled_at_once(&panels, &total)) {
        finish_panel(&panels, &(gp_tile){.width = 1}, &total);
        return GP_OK;
    }
    settling s = {panels.total_tile, INT64_MAX};
    panels.total_tile = total_unless_settled;
    panels.context = &s;
    return gp_panels_reduce(&panels);
}

// ---- The whole ----

static void flip(gp_span *span, int64_t lines) {
    if (span->data == NULL) return;
    span->data += (lines - 1) * span->stride[GP_INNER];
    span->stride[GP_INNER] = -span->stride[GP_INNER];
}

// Loops read forward, so lines that lie backward are taken from the last. Those of a carry keep
// their order.
static void turn_forward(gp_chunk *chunk) {
    if (chunk->in[0].stride[GP_INNER] >= 0 || chunk->piece > 0 || !chunk->last) return;
    for (int k = 0; k < 2; k++) flip(&chunk->in[k], chunk->extent[GP_INNER]);
    flip(&chunk->out, chunk->extent[GP_INNER]);
}

gp_status gp_cpu_reduce(const gp_fold_spec *spec, const gp_chunk *chunk) {
    if (spec->custom[0] != NULL) return gp_cpu_fold_operator(spec, chunk, GP_REDUCES);
    gp_chunk own = *chunk;
    turn_forward(&own);
    if (gp_volume(own.extent) == own.extent[GP_LENGTH] && gp_fold_may_settle(spec))
        return reduce_until_settled(spec, &own);
    return gp_run_on_panels(spec, &own, gp_panels_reduce);
}

size_t gp_accumulator_size(gp_fold fold) { return gp_cpu_folds[fold].monoid->size; }

void gp_lift_value(const gp_fold_spec *spec, const gp_value *element, void *accumulator) {
    gp_cpu_folds[spec->fold].lift(accumulator, element, element, 1, 0, 0, &spec->params);
}

gp_value gp_finish_value(const gp_fold_spec *spec, const void *accumulator) {
    gp_value element = {{0}};
    gp_cpu_folds[spec->fold].monoid->finish((char *)&element, 0, accumulator, 1, &spec->params);
    return element;
}
