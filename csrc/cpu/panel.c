// Visiting tiles, totalling them, and keeping their nodes.
#include "cpu/panel.h"

#include <string.h>

#include "runtime/host_memory.h"

static gp_tile tile_of(const gp_panels *p, int64_t panel, int64_t number) {
    const int64_t *extent = p->chunk->extent;
    const int64_t columns = p->axis == GP_INNER ? p->strips : extent[GP_INNER];
    gp_tile s = {
        panel, number, {panel / columns, number * p->tile, panel % columns}, .ahead = NULL};
    s.start[p->axis] *= p->width;
    s.width = gp_min(p->width, extent[p->axis] - s.start[p->axis]);
    s.length = gp_min(p->tile, extent[GP_LENGTH] - s.start[GP_LENGTH]);
    return s;
}

typedef struct visit {
    const gp_panels *panels;
    gp_tile_task task;
    int64_t first, tiles; // of each panel
} visit;

static void visit_batch(void *context, int64_t batch) {
    const visit *v = context;
    const gp_panels *p = v->panels;
    const int64_t end = gp_min((batch + 1) * p->batch, p->count * v->tiles);
    if (p->left_range != NULL) (void)gp_take_range_flags();
    for (int64_t index = batch * p->batch; index < end; index++) {
        gp_tile tile = tile_of(p, index / v->tiles, v->first + index % v->tiles);
        v->task(p, &tile);
    }
    if (p->left_range != NULL && gp_take_range_flags()) *p->left_range = true;
}

void gp_panels_visit(const gp_panels *panels, bool only_last, gp_tile_task task) {
    int64_t first = only_last ? panels->tiles - 1 : 0;
    visit v = {panels, task, first, panels->tiles - first};
    gp_parallel_for(gp_ceil_div(panels->count * v.tiles, panels->batch), visit_batch, &v);
}

char *gp_tile_at(const gp_panels *panels, const gp_tile *tile, const gp_span *span, int64_t line,
                 int64_t position) {
    int64_t offset = line * span->stride[panels->axis] + position * span->stride[GP_LENGTH];
    for (int axis = 0; axis < GP_RANK; axis++) offset += tile->start[axis] * span->stride[axis];
    return span->data + offset;
}

// The inputs of one loop, as consecutive elements.
typedef struct stretch {
    gp_block gathered[2];
    const char *x, *y; // which are the same if there is one operand
    int operands;
    int64_t first; // position in the line
} stretch;

#define WIDEN_MASK(element, widened)                                                               \
    for (int64_t k = 0; size == sizeof(element) && k < count; k++) ((element *)out)[k] = widened;

GP_VECTORISED static void widen_mask(void *restrict out, int size, const uint8_t *mask,
                                     int64_t count) {
    WIDEN_MASK(uint32_t, mask[k])
    WIDEN_MASK(uint64_t, mask[k])
    WIDEN_MASK(gp_c128, gp_make_c128(mask[k], 0))
}

static const char *read_mask(const gp_panels *panels, const char *mask, int64_t stride,
                             int64_t count, gp_block *room) {
    gp_block gathered;
    widen_mask(room, panels->fold->size,
               (const uint8_t *)gp_side_by_side(mask, stride, count, 1, &gathered), count);
    return room->bytes;
}

static void read_stretch(const gp_panels *panels, const gp_tile *tile, int64_t line,
                         int64_t position, int64_t count, stretch *s) {
    const gp_fold_loops *fold = panels->fold;
    s->x = s->y = NULL;
    const bool is_masked = gp_fold_is_masked(panels->spec->fold);
    s->operands = is_masked && !panels->spec->params.has_mask ? 1 : fold->operands;
    for (int k = 0; k < s->operands; k++) {
        const gp_span *span = &panels->chunk->in[k];
        const int64_t stride = span->stride[panels->along ? GP_LENGTH : panels->axis];
        s->y = gp_tile_at(panels, tile, span, line, position);
        if (is_masked && k == 1) {
            s->y = read_mask(panels, s->y, stride, count, &s->gathered[k]);
        } else if (stride != fold->size) {
            gp_cpu_move(s->gathered[k].bytes, fold->size, s->y, stride, count, fold->size);
            s->y = s->gathered[k].bytes;
        } else if (!panels->along) {
            // The next row of the panel may be many pages away.
            gp_prefetch(s->y + span->stride[GP_LENGTH], count * stride);
        }
        if (k == 0) s->x = s->y;
    }
    s->first = panels->chunk->position + tile->start[GP_LENGTH] + position;
}

void gp_tile_lift(const gp_panels *panels, const gp_tile *tile, int64_t line, int64_t position,
                  int64_t count, void *out) {
    stretch s;
    read_stretch(panels, tile, line, position, count, &s);
    panels->fold->lift(out, s.x, s.y, count, s.first, panels->along, &panels->spec->params);
}

void gp_ladder_nodes(const gp_ladder *ladder, int64_t step, gp_nodes *nodes) {
    for (; step != 0; step = gp_next_node(step))
        nodes->rows[nodes->count++] = ladder->rows[gp_lowest_bit(step)].bytes;
}

void gp_ladder_climb(const gp_panels *panels, gp_ladder *ladder, int64_t step, int64_t width) {
    char *node = gp_ladder_rung(ladder, step);
    for (int level = 0; level < gp_node_level(step); level++)
        panels->monoid->join(node, ladder->rows[level].bytes, node, width);
}

void gp_nodes_apply(const gp_panels *panels, const gp_nodes *nodes, void *row, int64_t width) {
    for (int k = 0; k < nodes->count; k++) panels->monoid->join(row, nodes->rows[k], row, width);
}

void gp_step_total(const gp_panels *panels, const gp_tile *tile, int64_t step, char *row) {
    const int64_t position = step * panels->step;
    if (!panels->along) {
        gp_tile_lift(panels, tile, 0, position, tile->width, row);
        return;
    }
    const int64_t count = gp_min(panels->step, tile->length - position);
    const gp_span *in = panels->chunk->in;
    stretch s;
    for (int64_t line = 0; line < tile->width; line++) {
        if (line > 0 && s.x != s.gathered[0].bytes && s.y != s.gathered[1].bytes) {
            s.x += in[0].stride[panels->axis];
            s.y += in[s.operands - 1].stride[panels->axis];
        } else {
            read_stretch(panels, tile, line, position, count, &s);
        }
        panels->fold->total(row + line * panels->monoid->size, s.x, s.y, count, s.first,
                            &panels->spec->params);
    }
}

void gp_tile_total(const gp_panels *panels, const gp_tile *tile, void *row) {
    const int64_t last = (tile->length - 1) / panels->step;
    static _Thread_local gp_ladder ladder;
    for (int64_t step = 0; step < last; step++) {
        panels->total_step(panels, tile, step, gp_ladder_rung(&ladder, step));
        gp_ladder_climb(panels, &ladder, step, tile->width);
    }
    panels->total_step(panels, tile, last, row);
    gp_nodes nodes;
    nodes.count = 0;
    gp_ladder_nodes(&ladder, last, &nodes);
    gp_nodes_apply(panels, &nodes, row, tile->width);
}

static char *node_row(const gp_panels *p, int64_t panel, int64_t number) {
    return p->nodes + (panel * p->tiles + number) * p->width * p->monoid->size;
}

static void store_total(const gp_panels *panels, const gp_tile *tile) {
    panels->total_tile(panels, tile, node_row(panels, tile->panel, tile->number));
}

// Turns a tile's total into the largest node that ends with it.
static void build_node(const gp_panels *p, const gp_tile *tile, int64_t number) {
    char *row = node_row(p, tile->panel, number);
    for (int level = 0; level < gp_node_level(number); level++)
        p->monoid->join(row, node_row(p, tile->panel, number - ((int64_t)1 << level)), row,
                        tile->width);
}

static void build_nodes(const gp_panels *p, const gp_tile *last) {
    for (int64_t number = 1; number <= last->number; number += 2) build_node(p, last, number);
}

static int64_t node_bytes(const gp_panels *p) {
    return p->count * p->tiles * p->width * p->monoid->size;
}

gp_status gp_panels_total(gp_panels *panels) {
    void *nodes = NULL;
    GP_TRY(gp_host_allocate(node_bytes(panels), &nodes));
    panels->nodes = nodes;
    gp_panels_visit(panels, false, store_total);
    gp_panels_visit(panels, true, build_nodes);
    return GP_OK;
}

typedef struct lookout {
    const gp_panels *panels;
    gp_tile_task task;
    _Atomic bool *ready;     // for each node
    _Atomic int64_t claimed; // tiles
} lookout;

// Publishes the tile's node, and waits for the ones before the tile.
static void look_back(const lookout *l, const gp_tile *tile) {
    const gp_panels *p = l->panels;
    _Atomic bool *ready = l->ready + tile->panel * p->tiles;
    const int64_t number = tile->number;
    const bool is_needed = number < p->tiles - 1 || !p->chunk->last;
    if (is_needed) store_total(p, tile);
    // Its own node needs only the nearest ones, and later tiles may be waiting for it.
    int64_t rest = number;
    for (; rest > gp_next_node(number + 1); rest = gp_next_node(rest))
        for (int tries = 0; !ready[rest - 1];) gp_wait_a_moment(&tries);
    if (is_needed) build_node(p, tile, number);
    ready[number] = true;
    for (; rest != 0; rest = gp_next_node(rest))
        for (int tries = 0; !ready[rest - 1];) gp_wait_a_moment(&tries);
}

// Tiles are claimed in order, by a thread that has nothing more to wait for, so every wait ends. A
// thread claims its next tile before it runs the task, which can then prefetch that.
static void take_tiles(void *context, int64_t unused) {
    lookout *l = context;
    const gp_panels *p = l->panels;
    const gp_span *in = &p->chunk->in[0];
    const int64_t count = p->count * p->tiles;
    if (p->left_range != NULL) (void)gp_take_range_flags();
    for (int64_t index = l->claimed++; index < count;) {
        gp_tile tile = tile_of(p, index / p->tiles, index % p->tiles);
        look_back(l, &tile);
        index = l->claimed++;
        const gp_tile next = tile_of(p, index / p->tiles, index % p->tiles);
        if (index < count && p->width == 1 && in->stride[GP_LENGTH] == p->fold->size)
            tile.ahead = gp_tile_at(p, &next, in, 0, 0);
        l->task(p, &tile);
    }
    if (p->left_range != NULL && gp_take_range_flags()) *p->left_range = true;
}

gp_status gp_panels_look_back(gp_panels *panels, gp_tile_task task) {
    // An exact scan does not come by its tile's total, which a carry needs.
    if (panels->tiles == 1 && (panels->chunk->last || !panels->monoid->exact)) {
        gp_panels_visit(panels, false, task);
        return GP_OK;
    }
    const int64_t count = panels->count * panels->tiles;
    void *nodes = NULL;
    GP_TRY(gp_host_allocate(node_bytes(panels) + count, &nodes));
    panels->nodes = nodes;
    lookout l = {panels, task, memset(panels->nodes + node_bytes(panels), 0, count), 0};
    gp_parallel_for(gp_min(gp_ceil_div(count, panels->batch), gp_thread_count()), take_tiles, &l);
    gp_host_release(nodes);
    return GP_OK;
}

static void append_tile_nodes(const gp_panels *p, int64_t panel, int64_t number, gp_nodes *nodes) {
    for (; number != 0; number = gp_next_node(number))
        nodes->rows[nodes->count++] = node_row(p, panel, number - 1);
}

void gp_tile_nodes(const gp_panels *panels, const gp_tile *tile, gp_nodes *nodes) {
    append_tile_nodes(panels, tile->panel, tile->number, nodes);
}

void gp_panel_total(const gp_panels *panels, const gp_tile *last, void *row) {
    gp_nodes nodes;
    nodes.count = 0;
    append_tile_nodes(panels, last->panel, gp_next_node(panels->tiles), &nodes);
    memcpy(row, node_row(panels, last->panel, last->number), last->width * panels->monoid->size);
    gp_nodes_apply(panels, &nodes, row, last->width);
}

// A chunk with a carry has one outer index, so its panels lie along GP_INNER.
static char *carry_row(const gp_panels *p, const gp_tile *tile, int level) {
    int64_t index = level * p->chunk->extent[GP_INNER] + tile->start[GP_INNER];
    return (char *)p->chunk->carry + index * p->monoid->size;
}

void gp_chunk_nodes(const gp_panels *panels, const gp_tile *tile, gp_nodes *nodes, gp_block *room) {
    const gp_fold_params *params = &panels->spec->params;
    const int size = panels->monoid->size;
    for (int64_t piece = panels->chunk->piece; piece != 0; piece = gp_next_node(piece))
        nodes->rows[nodes->count++] = carry_row(panels, tile, gp_lowest_bit(piece));
    if (!params->has_initial) return;
    gp_cpu_move(room->bytes, size, (const char *)params->initial, 0, tile->width, size);
    nodes->rows[nodes->count++] = room;
}

void gp_tile_pass_on(const gp_panels *panels, const gp_tile *tile, const void *row) {
    const int top = gp_node_level(panels->chunk->piece);
    char *node = carry_row(panels, tile, top);
    memcpy(node, row, tile->width * panels->monoid->size);
    for (int level = 0; level < top; level++)
        panels->monoid->join(node, carry_row(panels, tile, level), node, tile->width);
}

void gp_tile_leave_carry(const gp_panels *panels, const gp_tile *tile, void *row) {
    if (panels->chunk->last || tile->number < panels->tiles - 1) return;
    if (panels->nodes != NULL) gp_panel_total(panels, tile, row);
    gp_tile_pass_on(panels, tile, row);
}
