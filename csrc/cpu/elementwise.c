// A *patch* is what one call of the loop covers: a stretch of a long row, or several short rows.
// Operands whose part of it is not consecutive are gathered, and one that repeats only once.
#include "cpu/elementwise.h"

#include <stdlib.h>

enum { PLANES, ROWS, COLUMNS };

// In elements. A row of LONG_ROW pays for a call of its own, and a plane of SMALL_PLANE does not.
enum { LONG_ROW = 128, SMALL_PLANE = 64, TRANSPOSED_WIDTH = 32 };

typedef struct patches {
    gp_elementwise work; // whose strides follow `extent`
    int64_t extent[GP_RANK], count[GP_RANK];
    int64_t height, width; // of a full patch
    int64_t batch;         // patches in a task
} patches;

static void swap_axes(patches *p, int a, int b) {
    const int64_t extent = p->extent[a];
    p->extent[a] = p->extent[b];
    p->extent[b] = extent;
    for (int k = 0; k <= p->work.input_count; k++) {
        int64_t *strides = p->work.operands[k].span.stride;
        const int64_t stride = strides[a];
        strides[a] = strides[b];
        strides[b] = stride;
    }
}

static bool continues(const patches *p, int outer, int inner) {
    for (int k = 0; k <= p->work.input_count; k++) {
        const int64_t *strides = p->work.operands[k].span.stride;
        if (strides[outer] != strides[inner] * p->extent[inner]) return false;
    }
    return true;
}

// Merges the axes that every operand lets it, and leaves those of extent 1 outermost.
static void simplify(patches *p) {
    for (int axis = ROWS, inner = COLUMNS; axis >= PLANES; axis--) {
        if (p->extent[axis] == 1) continue;
        if (p->extent[inner] == 1) {
            swap_axes(p, axis, inner);
        } else if (continues(p, axis, inner)) {
            p->extent[inner] *= p->extent[axis];
            p->extent[axis] = 1;
        } else {
            swap_axes(p, axis, --inner);
        }
    }
    if (p->extent[ROWS] * p->extent[COLUMNS] < SMALL_PLANE && p->extent[PLANES] > p->extent[ROWS])
        swap_axes(p, PLANES, ROWS);
}

static bool has_transposed_operand(const patches *p) {
    for (int k = 0; k <= p->work.input_count && p->extent[ROWS] >= TRANSPOSED_WIDTH / 4; k++) {
        const int64_t *strides = p->work.operands[k].span.stride;
        if (strides[ROWS] == p->work.operands[k].size && labs(strides[COLUMNS]) > strides[ROWS])
            return true;
    }
    return false;
}

// What a task has gathered for an input. Patches that start at one address have the same elements,
// as far as the smaller goes.
typedef struct gathered {
    const char *from;
    int64_t width, height;
} gathered;

static void run_patch(const patches *p, const int64_t index[GP_RANK], gp_block *rooms,
                      gathered *have) {
    const int64_t row = index[ROWS] * p->height, column = index[COLUMNS] * p->width;
    const int64_t height = gp_min(p->height, p->extent[ROWS] - row);
    const int64_t width = gp_min(p->width, p->extent[COLUMNS] - column);
    gp_matrix own;
    const void *at[1 + GP_MAX_INPUTS] = {0};
    for (int k = p->work.input_count; k >= 0; k--) {
        const gp_span *span = &p->work.operands[k].span;
        const int size = p->work.operands[k].size;
        own = (gp_matrix){span->data + index[PLANES] * span->stride[PLANES] +
                              row * span->stride[ROWS] + column * span->stride[COLUMNS],
                          span->stride[ROWS], span->stride[COLUMNS]};
        const bool is_dense = own.stride == size && (height == 1 || own.row_stride == width * size);
        at[k] = is_dense ? own.data : rooms[k].bytes;
        if (is_dense || k == 0) continue;
        if (have[k].from == own.data && have[k].height >= height &&
            (height == 1 ? have[k].width >= width : have[k].width == width))
            continue;
        have[k] = (gathered){own.data, width, height};
        gp_cpu_move_rows((gp_matrix){rooms[k].bytes, width * size, size}, own, height, width, size);
    }
    p->work.loop(p->work.spec, (void *)at[0], at + 1, height * width);
    const int size = p->work.operands[0].size;
    if (at[0] == rooms->bytes)
        gp_cpu_move_rows(own, (gp_matrix){rooms->bytes, width * size, size}, height, width, size);
}

static void run_batch(void *context, int64_t batch) {
    const patches *p = context;
    gp_block rooms[1 + GP_MAX_INPUTS];
    gathered have[1 + GP_MAX_INPUTS] = {{0}};
    const int64_t first = batch * p->batch, row = first / p->count[COLUMNS];
    int64_t index[GP_RANK] = {row / p->count[ROWS], row % p->count[ROWS],
                              first % p->count[COLUMNS]};
    for (int64_t left = gp_min(p->batch, gp_volume(p->count) - first); left > 0; left--) {
        run_patch(p, index, rooms, have);
        for (int axis = COLUMNS; axis >= PLANES && ++index[axis] == p->count[axis]; axis--)
            index[axis] = 0;
    }
}

void gp_run_elementwise(const gp_elementwise *work, const int64_t extent[GP_RANK]) {
    if (gp_volume(extent) == 0) return;
    patches p = {*work, .extent = {extent[0], extent[1], extent[2]}};
    simplify(&p);
    int64_t widest = 1;
    for (int k = 0; k <= work->input_count; k++) widest = gp_max(widest, work->operands[k].size);
    const int64_t most = GP_BLOCK_BYTES / widest;
    const int64_t task_bytes = gp_task_bytes(gp_volume(extent) * widest);
    const bool needs_room =
        work->input_count > 0 || p.work.operands->span.stride[COLUMNS] != widest;
    p.width = gp_min(p.extent[COLUMNS], needs_room ? most : task_bytes / widest);
    if (has_transposed_operand(&p))
        p.width = gp_min(p.width, gp_max(TRANSPOSED_WIDTH, most / p.extent[ROWS]));
    const bool is_long = p.width > most || (p.width == p.extent[COLUMNS] && p.width >= LONG_ROW);
    p.height = is_long ? 1 : gp_min(most / p.width, p.extent[ROWS]);
    p.count[PLANES] = p.extent[PLANES];
    p.count[ROWS] = gp_ceil_div(p.extent[ROWS], p.height);
    p.count[COLUMNS] = gp_ceil_div(p.extent[COLUMNS], p.width);
    p.batch = task_bytes / (p.height * p.width * widest);
    gp_parallel_for(gp_ceil_div(gp_volume(p.count), p.batch), run_batch, &p);
}
