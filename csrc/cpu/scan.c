// Scan along one axis, a tile (panel.h) at a time.
#include <string.h>

#include "cpu/operator.h"
#include "cpu/scan_floats.h"

// Whether the result so far is too large to stay in the cache, so that reading its lines before
// they are overwritten would be a waste.
static bool streams(const gp_panels *panels) {
    const gp_chunk *chunk = panels->chunk;
    const int64_t count = gp_volume(chunk->extent) + chunk->position * chunk->extent[GP_INNER];
    return panels->along && panels->axis == GP_INNER &&
           count * gp_cpu_scans[panels->spec->fold].size >= 16 * GP_MIB;
}

// Writes `count` results from (line, position) on, along the line or across the panel.
static void store(const gp_panels *panels, const gp_tile *tile, int64_t line, int64_t position,
                  int64_t count, const void *values) {
    const gp_scan_loops *scan = &gp_cpu_scans[panels->spec->fold];
    const gp_span *span = &panels->chunk->out;
    const int64_t stride = span->stride[panels->along ? GP_LENGTH : panels->axis];
    char *out = gp_tile_at(panels, tile, span, line, position);
    gp_block lowered;
    const bool is_direct = stride == scan->size && !streams(panels);
    scan->lower(is_direct ? out : lowered.bytes, values, count, &panels->spec->params);
    if (stride != scan->size)
        gp_cpu_move(out, stride, lowered.bytes, scan->size, count, scan->size);
    else if (!is_direct)
        gp_cpu_stream(out, lowered.bytes, count * scan->size, false);
}

// Combines the nodes into `row`, which is then the exclusive scan at the position after them.
static void join_nodes(const gp_panels *panels, const gp_nodes *nodes, void *row, int64_t width) {
    const int size = panels->monoid->size;
    if (nodes->count <= 0)
        gp_cpu_move(row, size, (const char *)panels->spec->params.initial, 0, width, size);
    else
        memcpy(row, nodes->rows[0], width * size);
    for (int k = 1; k < nodes->count; k++) panels->monoid->attach(row, nodes->rows[k], width);
}

// Scans one position of every line, and leaves its elements in `totals`.
static void scan_across(const gp_panels *panels, const gp_tile *tile, int64_t position,
                        const gp_nodes *nodes, char *totals) {
    gp_block row;
    gp_tile_lift(panels, tile, 0, position, tile->width, totals);
    if (panels->spec->exclusive) {
        join_nodes(panels, nodes, &row, tile->width);
    } else {
        memcpy(&row, totals, tile->width * panels->monoid->size);
        for (int k = 0; k < nodes->count; k++)
            panels->monoid->attach(&row, nodes->rows[k], tile->width);
    }
    store(panels, tile, 0, position, tile->width, &row);
}

// Scans a block of one line, and leaves its total in `total`.
static void scan_along(const gp_panels *panels, const gp_tile *tile, int64_t line, int64_t position,
                       const gp_nodes *rows, char *total) {
    const gp_monoid_loops *monoid = panels->monoid;
    const int64_t size = monoid->size;
    const int64_t count = gp_min(panels->step, tile->length - position);
    // The first block is room for one value before the others, for an exclusive scan.
    gp_block blocks[2];
    char *values = (char *)blocks + sizeof(gp_block);
    gp_nodes nodes;
    nodes.count = rows->count;
    for (int k = 0; k < nodes.count; k++) nodes.rows[k] = (const char *)rows->rows[k] + line * size;
    char *before = values - size;
    if (panels->spec->exclusive) join_nodes(panels, &nodes, before, 1);

    const gp_float_scan scan_floats = gp_float_scan_for(panels->spec->fold);
    if (scan_floats != NULL) {
        const gp_span *in = &panels->chunk->in[0];
        const char *x = gp_side_by_side(gp_tile_at(panels, tile, in, line, position),
                                        in->stride[GP_LENGTH], count, (int)size, values);
        scan_floats(values, x, count, &nodes, total,
                    tile->ahead == NULL ? values : tile->ahead + position * size);
    } else {
        gp_tile_lift(panels, tile, line, position, count, values);
        memset(values + count * size, 0, (-count & (GP_SCAN_GROUP - 1)) * size);
        monoid->prefix(values, count);
        memcpy(total, values + (count - 1) * size, size);
        monoid->spread(values, count, nodes.rows, nodes.count);
    }
    store(panels, tile, line, position, count, panels->spec->exclusive ? before : values);
}

// An inclusive sum of integers, whose results need no lowering, goes straight to a dense result.
// Elements of 64 bits need no lifting either. False for any other scan.
static bool sum_directly(const gp_panels *panels, const gp_tile *tile, int64_t line,
                         int64_t position, int64_t count, bool continues, uint64_t *running,
                         uint64_t *room) {
    const gp_span *in = &panels->chunk->in[0], *out = &panels->chunk->out;
    if (panels->monoid != gp_cpu_folds[GP_FOLD_add_u64].monoid || panels->spec->exclusive ||
        out->stride[GP_LENGTH] != sizeof *room || streams(panels))
        return false;
    const uint64_t *from = room;
    if (panels->spec->fold == GP_FOLD_add_u64 && in->stride[GP_LENGTH] == sizeof *room)
        from = (const uint64_t *)gp_tile_at(panels, tile, in, line, position);
    else
        gp_tile_lift(panels, tile, line, position, count, room);
    uint64_t *to = (uint64_t *)gp_tile_at(panels, tile, out, line, position);
    uint64_t sum = continues ? *running : 0;
#pragma GCC unroll 8
    for (int64_t k = 0; k < count; k++) to[k] = sum += from[k];
    *running = sum;
    return true;
}

// An exact monoid needs no tree: each step goes on from the `running` value of every line.
static void scan_exactly(const gp_panels *panels, const gp_tile *tile, const gp_nodes *outer) {
    const gp_monoid_loops *monoid = panels->monoid;
    const int64_t size = monoid->size, width = tile->width;
    const bool exclusive = panels->spec->exclusive;
    gp_block running, blocks[2];
    char *values = (char *)blocks + sizeof(gp_block);
    join_nodes(panels, outer, &running, width);
    for (int64_t position = 0; position < tile->length; position += panels->step) {
        const bool continues = position > 0 || outer->count > 0;
        const int64_t count = gp_min(panels->step, tile->length - position);
        for (int64_t line = 0; panels->along && line < width; line++) {
            if (tile->ahead != NULL)
                gp_prefetch(tile->ahead + position * panels->fold->size,
                            count * panels->fold->size);
            if (sum_directly(panels, tile, line, position, count, continues,
                             (uint64_t *)&running + line, (uint64_t *)values))
                continue;
            char *before = memcpy(values - size, running.bytes + line * size, size);
            gp_tile_lift(panels, tile, line, position, count, values);
            monoid->prefix(continues ? before : values, count + continues);
            memcpy(running.bytes + line * size, values + (count - 1) * size, size);
            store(panels, tile, line, position, count, exclusive ? before : values);
        }
        if (panels->along) continue;
        gp_tile_lift(panels, tile, 0, position, width, values);
        if (exclusive) store(panels, tile, 0, position, width, &running);
        if (continues)
            monoid->join(&running, &running, values, width);
        else
            memcpy(&running, values, width * size);
        if (!exclusive) store(panels, tile, 0, position, width, &running);
    }
    gp_tile_leave_carry(panels, tile, &running);
}

static void scan_in_order(const gp_panels *panels, const gp_tile *tile, const gp_nodes *outer) {
    static _Thread_local gp_ladder ladder;
    const int64_t steps = gp_ceil_div(tile->length, panels->step);
    for (int64_t step = 0; step < steps; step++) {
        gp_nodes nodes;
        nodes.count = 0;
        gp_ladder_nodes(&ladder, step, &nodes);
        for (int k = 0; k < outer->count; k++) nodes.rows[nodes.count++] = outer->rows[k];
        char *totals = gp_ladder_rung(&ladder, step);
        if (!panels->along) scan_across(panels, tile, step, &nodes, totals);
        for (int64_t line = 0; panels->along && line < tile->width; line++)
            scan_along(panels, tile, line, step * panels->step, &nodes,
                       totals + line * panels->monoid->size);
        gp_ladder_climb(panels, &ladder, step, tile->width);
    }
    gp_tile_leave_carry(panels, tile, gp_ladder_rung(&ladder, steps - 1));
}

static void scan_tile(const gp_panels *panels, const gp_tile *tile) {
    gp_block room;
    gp_nodes outer;
    outer.count = 0;
    gp_tile_nodes(panels, tile, &outer);
    gp_chunk_nodes(panels, tile, &outer, &room);
    (panels->monoid->exact ? scan_exactly : scan_in_order)(panels, tile, &outer);
    if (streams(panels)) gp_cpu_end_streaming();
}

static gp_status scan_panels(gp_panels *panels) {
    return panels->monoid->recurs ? gp_cpu_recurrence(panels)
                                  : gp_panels_look_back(panels, scan_tile);
}

gp_status gp_cpu_scan(const gp_fold_spec *spec, const gp_chunk *chunk) {
    if (spec->custom[0] != NULL) return gp_cpu_fold_operator(spec, chunk, GP_SCANS);
    return gp_run_on_panels(spec, chunk, scan_panels);
}
