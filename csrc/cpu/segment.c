// Segmented reduction and scan (see core/segment.h), by reduce-then-scan. A chunk is cut into
// *tiles* of a few columns and a power of two of rows, and the tiles of the same columns form a
// *strip*. A first pass makes each tile's node, and a second writes the results while the chunk is
// still in the cache.
#include <string.h>

#include "core/order.h"
#include "cpu/internal.h"
#include "cpu/lookup.h"
#include "cpu/loops.h"
#include "cpu/operator.h"
#include "runtime/host_memory.h"

// Two tiles lie on the stack, which may be a small thread's.
enum { ROW_BYTES = 256, TILE_BYTES = ROW_BYTES * GP_ENDS_IN_WORD, MOST_NODES = 64 };
enum { MOST_ROWS = GP_BLOCK_BYTES / sizeof(float), ENDS_AT_ONCE = 4 };

typedef struct segment_work {
    const gp_fold_spec *spec;
    const gp_chunk *chunk;
    const gp_fold_loops *fold;
    const gp_scan_loops *scan;
    const gp_monoid_loops *monoid;
    bool reduces, finds_positions;
    int64_t size, width, rows; // of an accumulator, and of a full tile
    int64_t strips, pieces, batch;
    // The nodes of the tiles, in place (see order.h): [strip][piece].
    char *values;
    uint32_t *marks;
    _Atomic bool *has_bad_index;
    void (*visit)(const struct segment_work *work, int64_t index);
} segment_work;

typedef struct node {
    char *values;
    uint32_t *marks;
} node;

typedef struct tile {
    int64_t strip, piece, column, row, width, rows;
    int end_count;
    uint16_t ends[MOST_ROWS + ENDS_AT_ONCE];
} tile;

// Accumulators, with room for a row before them.
typedef struct tile_values {
    _Alignas(GP_CACHE_LINE) char bytes[ROW_BYTES + TILE_BYTES];
} tile_values;

static void open_tile(const segment_work *w, int64_t index, tile *t) {
    t->strip = index % w->strips;
    t->piece = index / w->strips;
    t->column = t->strip * w->width;
    t->row = t->piece * w->rows;
    t->width = gp_min(w->width, w->chunk->extent[GP_INNER] - t->column);
    t->rows = gp_min(w->rows, w->chunk->extent[GP_LENGTH] - t->row);
}

static uint32_t ends_from(const segment_work *w, const tile *t, int64_t row) {
    const gp_span *ends = &w->chunk->in[1];
    return *(const uint32_t *)(ends->data +
                               ((t->row + row) >> GP_END_BITS) * ends->stride[GP_LENGTH]);
}

// Gives the row after the last end, or 0.
GP_VECTORISED static int64_t count_ends(const segment_work *w, tile *t) {
    int64_t after = 0;
    int count = 0;
    for (int64_t row = 0; row < t->rows; row += GP_ENDS_IN_WORD) {
        const uint32_t bits = ends_from(w, t, row);
        count += gp_count_bits(bits);
        after = bits == 0 ? after : row + gp_bit_length(bits);
    }
    t->end_count = count;
    return after;
}

// Writing a few too many is faster than a loop that ends at random. The next word's replace them.
GP_VECTORISED static void list_ends(const segment_work *w, tile *t) {
    uint16_t *next = t->ends;
    for (int64_t row = 0; row < t->rows; row += GP_ENDS_IN_WORD) {
        uint32_t bits = ends_from(w, t, row);
        uint16_t *at = next;
        for (next += gp_count_bits(bits); bits != 0;)
            for (int k = 0; k < ENDS_AT_ONCE; k++, bits &= bits - 1)
                *at++ = (uint16_t)(row + __builtin_ctz(bits | 1U << 31));
    }
    t->end_count = (int)(next - t->ends);
}

static node tile_node(const segment_work *w, int64_t strip, int64_t piece) {
    const int64_t index = strip * w->pieces + piece;
    return (node){w->values + index * w->width * w->size, w->marks + index};
}

// Each level of the carry has a row of values, and then a row of marks.
static node carry_node(const segment_work *w, int64_t strip, int level) {
    const int64_t half = w->chunk->extent[GP_INNER] * w->size;
    char *at = (char *)w->chunk->carry + half * 2 * level + strip * w->width * w->size;
    return (node){at, (uint32_t *)(at + half)};
}

static void join(const segment_work *w, node left, node right, int64_t width) {
    if (gp_reaches(*left.marks, *right.marks))
        w->monoid->join(right.values, left.values, right.values, width);
    *right.marks = gp_join_marks(*left.marks, *right.marks);
}

static gp_matrix rows_at(gp_span span, int64_t row, int64_t column) {
    return (gp_matrix){span.data + row * span.stride[GP_LENGTH] + column * span.stride[GP_INNER],
                       span.stride[GP_LENGTH], span.stride[GP_INNER]};
}

static gp_matrix dense_rows(char *data, int64_t width, int64_t size) {
    return (gp_matrix){data, width * size, size};
}

// Rows [first, end) of the tile's elements, which are gathered in `room` unless they are dense.
static const char *read_rows(const segment_work *w, const tile *t, int64_t first, int64_t end,
                             tile_values *room) {
    const int size = w->fold->size;
    if (w->spec->lookup.table != NULL) {
        if (gp_cpu_look_up(w->spec, w->chunk, t->row + first, end - first, size, room->bytes))
            return room->bytes;
        *w->has_bad_index = true;
        return memset(room->bytes, 0, (end - first) * size);
    }
    const gp_matrix from = rows_at(w->chunk->in[0], t->row + first, t->column);
    if (from.row_stride == t->width * size && (t->width == 1 || from.stride == size))
        return from.data;
    gp_cpu_move_rows(dense_rows(room->bytes, t->width, size), from, end - first, t->width, size);
    return room->bytes;
}

static void lift_rows(const segment_work *w, const tile *t, int64_t first, int64_t end,
                      char *values, tile_values *room) {
    const char *x = read_rows(w, t, first, end, room);
    // The elements of a row share one position, so where that matters rows go one at a time.
    const int64_t rows = w->finds_positions && t->width > 1 ? 1 : end - first;
    for (int64_t row = first; row < end; row += rows, x += rows * t->width * w->fold->size)
        w->fold->lift(values + row * t->width * w->size, x, x, rows * t->width,
                      w->chunk->position + t->row + row, t->width == 1, &w->spec->params);
}

static void make_node(const segment_work *w, int64_t index) {
    tile t;
    tile_values values;
    tile_values room;
    open_tile(w, index, &t);
    const node own = tile_node(w, t.strip, t.piece);
    const int64_t first = count_ends(w, &t);
    *own.marks = gp_marks_of(t.end_count, first == t.rows);
    if (first == t.rows) return;
    if (first == 0 && w->width == 1) {
        const char *x = read_rows(w, &t, 0, t.rows, &values);
        w->fold->total(own.values, x, x, t.rows, w->chunk->position + t.row, &w->spec->params);
        return;
    }
    lift_rows(w, &t, first, t.rows, values.bytes, &room);
    w->monoid->piece(values.bytes, first, t.rows, t.width, true);
    memcpy(own.values, values.bytes + (t.rows - 1) * t.width * w->size, t.width * w->size);
}

// A tile's *lead* is what precedes it: the nodes whose values belong to its first segment, nearest
// first, and the marks of all earlier nodes together.
typedef struct lead {
    const void *nodes[MOST_NODES];
    int count;
    uint32_t marks;
} lead;

static void meet(lead *l, node n) {
    if (gp_reaches(*n.marks, l->marks)) l->nodes[l->count++] = n.values;
    l->marks = gp_join_marks(*n.marks, l->marks);
}

// Fills in the lead, and gives the number of ends before the tile in its chunk.
static int64_t find_lead(const segment_work *w, const tile *t, lead *l) {
    l->count = 0;
    l->marks = 0;
    for (int64_t piece = t->piece; piece != 0; piece = gp_next_node(piece))
        meet(l, tile_node(w, t->strip, piece - 1));
    const int64_t ends = l->marks >> GP_MARK_BITS;
    for (int64_t piece = w->chunk->piece; piece != 0; piece = gp_next_node(piece))
        meet(l, carry_node(w, t->strip, gp_lowest_bit(piece)));
    return ends;
}

static void apply_lead(const segment_work *w, const lead *l, int first, char *values, int64_t rows,
                       int64_t width) {
    if (width == 1) w->monoid->spread(values, rows, l->nodes + first, l->count - first);
    for (char *row = values; width > 1 && row < values + rows * width * w->size;
         row += width * w->size)
        for (int k = first; k < l->count; k++) w->monoid->join(row, l->nodes[k], row, width);
}

static void write_rows(const segment_work *w, gp_matrix to, const char *values, int64_t rows,
                       int64_t width, tile_values *room) {
    w->scan->lower(room->bytes, values, rows * width, &w->spec->params);
    gp_cpu_move_rows(to, dense_rows(room->bytes, width, w->scan->size), rows, width, w->scan->size);
}

// Writes a row for each segment that ends in the tile. The first may still lack its lead.
static void total_segments(const segment_work *w, const tile *t, tile_values *values,
                           tile_values *room) {
    char *totals = values->bytes;
    const int64_t bytes = t->width * w->size, rows = t->ends[t->end_count - 1] + 1;
    if (w->width == 1) {
        _Static_assert(TILE_BYTES >= 2 * GP_BLOCK_BYTES, "the tree fits");
        lift_rows(w, t, 0, rows, room->bytes + w->rows * bytes, values);
        w->monoid->totals(totals, room->bytes, w->rows, t->ends, t->end_count);
        return;
    }
    lift_rows(w, t, 0, rows, totals, room);
    for (int64_t k = 0, first = 0; k < t->end_count; first = t->ends[k++] + 1) {
        if (first < t->ends[k]) w->monoid->piece(totals, first, t->ends[k] + 1, t->width, true);
        memmove(totals + k * bytes, totals + t->ends[k] * bytes, bytes);
    }
}

static void reduce_tile(const segment_work *w, int64_t index) {
    tile t;
    open_tile(w, index, &t);
    list_ends(w, &t);
    if (t.end_count == 0) return;
    lead l;
    const int64_t rank = find_lead(w, &t, &l);
    tile_values values;
    tile_values room;
    total_segments(w, &t, &values, &room);
    apply_lead(w, &l, 0, values.bytes, 1, t.width);
    const gp_fold_params *params = &w->spec->params;
    w->monoid->spread(values.bytes, t.end_count * t.width, (const void *[]){params->initial},
                      params->has_initial);
    const gp_lists *kept = &w->chunk->kept;
    const int64_t size = w->scan->size;
    const gp_span all = {kept->data[GP_VALUES], {0, w->chunk->extent[GP_INNER] * size, size}};
    if (rank + t.end_count <= kept->capacity)
        write_rows(w, rows_at(all, rank, t.column), values.bytes, t.end_count, t.width, &room);
}

// Turns an inclusive scan into an exclusive one that starts one row before `values`: each end's row
// becomes `initial`, and the row before the first gets the lead.
static void shift_in_starts(const segment_work *w, const tile *t, const lead *l, char *values) {
    const int64_t bytes = t->width * w->size;
    for (int k = -1; k < t->end_count; k++)
        gp_cpu_move(values + (k < 0 ? -1 : t->ends[k]) * bytes, w->size,
                    (const char *)w->spec->params.initial, 0, t->width, (int)w->size);
    if (l->count <= 0) return;
    memcpy(values - bytes, l->nodes[0], bytes);
    apply_lead(w, l, 1, values - bytes, 1, t->width);
}

static void scan_tile(const segment_work *w, int64_t index) {
    tile t;
    lead l;
    tile_values scanned;
    tile_values room;
    char *values = scanned.bytes + ROW_BYTES;
    open_tile(w, index, &t);
    list_ends(w, &t);
    find_lead(w, &t, &l);
    lift_rows(w, &t, 0, t.rows, values, &room);
    for (int64_t k = 0, first = 0; first < t.rows; k++) {
        const int64_t end = k < t.end_count ? t.ends[k] + 1 : t.rows;
        if (end - first == w->rows && w->width == 1)
            w->monoid->prefix(values, end);
        else if (end - first > 1)
            w->monoid->piece(values, first, end, t.width, false);
        if (k == 0) apply_lead(w, &l, 0, values, end, t.width);
        first = end;
    }
    if (w->spec->exclusive) shift_in_starts(w, &t, &l, values);
    write_rows(w, rows_at(w->chunk->out, t.row, t.column),
               w->spec->exclusive ? values - t.width * w->size : values, t.rows, t.width, &room);
}

static void visit_batch(void *context, int64_t batch) {
    const segment_work *w = context;
    const int64_t end = gp_min((batch + 1) * w->batch, w->strips * w->pieces);
    for (int64_t index = batch * w->batch; index < end; index++) w->visit(w, index);
}

static void visit_tiles(segment_work *w, void (*visit)(const segment_work *work, int64_t index)) {
    w->visit = visit;
    gp_parallel_for(gp_ceil_div(w->strips * w->pieces, w->batch), visit_batch, w);
}

// Joins the tiles' nodes into larger ones, and stores the chunk's node in the carry.
static void build_nodes(const segment_work *w, int64_t strip) {
    const int64_t width = gp_min(w->width, w->chunk->extent[GP_INNER] - strip * w->width);
    for (int64_t piece = 1; piece < w->pieces; piece += 2)
        for (int level = 0; level < gp_node_level(piece); level++)
            join(w, tile_node(w, strip, piece - ((int64_t)1 << level)), tile_node(w, strip, piece),
                 width);
    if (w->chunk->last) return;
    const int top = gp_node_level(w->chunk->piece);
    const node whole = tile_node(w, strip, w->pieces - 1);
    const node next = carry_node(w, strip, top);
    memcpy(next.values, whole.values, width * w->size);
    *next.marks = *whole.marks;
    for (int level = 0; level < top; level++) join(w, carry_node(w, strip, level), next, width);
}

gp_status gp_cpu_segment(const gp_fold_spec *spec, const gp_chunk *chunk) {
    if (spec->custom[0] != NULL) return gp_cpu_fold_operator(spec, chunk, GP_FOLDS_SEGMENTS);
    segment_work w = {.spec = spec, .chunk = chunk, .reduces = chunk->kept.data[GP_VALUES] != NULL};
    _Atomic bool has_bad_index = false;
    w.has_bad_index = &has_bad_index;
    w.finds_positions = spec->fold == GP_FOLD_best32 || spec->fold == GP_FOLD_best64;
    w.fold = &gp_cpu_folds[w.spec->fold];
    w.scan = &gp_cpu_scans[w.spec->fold];
    w.monoid = w.fold->monoid;
    w.size = w.monoid->size;
    w.width = gp_min(chunk->extent[GP_INNER], ROW_BYTES / w.size);
    w.rows = gp_max(gp_floor_pow2(GP_BLOCK_BYTES / (w.width * w.size)), GP_ENDS_IN_WORD);
    w.strips = gp_ceil_div(chunk->extent[GP_INNER], w.width);
    w.pieces = gp_ceil_div(chunk->extent[GP_LENGTH], w.rows);
    w.batch = GP_TASK_BYTES / (w.rows * w.width * w.size);
    const int64_t value_bytes = w.strips * w.pieces * w.width * w.size;
    GP_TRY(
        gp_host_allocate(value_bytes + w.strips * w.pieces * sizeof *w.marks, (void **)&w.values));
    w.marks = (uint32_t *)(w.values + value_bytes);

    visit_tiles(&w, make_node);
    for (int64_t strip = 0; strip < w.strips; strip++) build_nodes(&w, strip);
    visit_tiles(&w, w.reduces ? reduce_tile : scan_tile);
    for (int64_t piece = w.pieces; w.reduces && piece != 0; piece = gp_next_node(piece))
        *chunk->kept.count += *tile_node(&w, 0, piece - 1).marks >> GP_MARK_BITS;
    gp_host_release(w.values);
    return has_bad_index ? gp_fail(GP_BAD_INDEX, "an index is out of bounds") : GP_OK;
}
