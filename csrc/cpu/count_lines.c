// Counting each line alone. A task counts a box of neighbouring lines in counters that stay in the
// cache, and then writes them out. If the boxes are few, several tasks share the length of each.
#include <string.h>

#include "core/grid.h"
#include "cpu/locate.h"

enum { BLOCK = GP_LOCATED_BLOCK, COUNTERS = 1 << 14 };
enum { ATOMIC_COST = 8 }; // of adding a counter to shared counts, in plain additions
enum { ROWS_AHEAD = 16 }; // how far a strip of columns is prefetched

typedef struct count_work {
    const gp_line_counting *spec;
    const gp_chunk *chunk;
    int64_t side[GP_RANK], boxes[GP_RANK];
} count_work;

static char *address(const gp_span *span, const int64_t start[GP_RANK]) {
    char *at = span->data;
    for (int axis = 0; axis < GP_RANK; axis++) at += start[axis] * span->stride[axis];
    return at;
}

// The elements of a box of up to BLOCK, in C order.
static const void *gather(const gp_span *span, const gp_box *box, int size, gp_block *room) {
    const char *from = address(span, box->start);
    const int64_t *extent = box->extent, *stride = span->stride;
    const int64_t rows = extent[GP_LENGTH], row_bytes = extent[GP_INNER] * size;
    const bool has_dense_rows = extent[GP_INNER] == 1 || stride[GP_INNER] == size;
    if (has_dense_rows && (rows == 1 || stride[GP_LENGTH] == row_bytes) &&
        (extent[GP_OUTER] == 1 || stride[GP_OUTER] == rows * row_bytes))
        return gp_dense_block(from, size, gp_volume(extent), size, room);
    char *to = room->bytes;
    for (int64_t outer = 0; outer < extent[GP_OUTER]; outer++, from += stride[GP_OUTER]) {
        for (int64_t k = 0; has_dense_rows && rows <= extent[GP_INNER] && k < rows; k++)
            gp_prefetch(from + (k + ROWS_AHEAD) * stride[GP_LENGTH], row_bytes);
        gp_cpu_move_rows((gp_matrix){to, row_bytes, size},
                         (gp_matrix){(char *)from, stride[GP_LENGTH], stride[GP_INNER]}, rows,
                         extent[GP_INNER], size);
        to += rows * row_bytes;
    }
    return room->bytes;
}

// The counters are [outer][1 + bin][inner], so GP_NO_BIN has some too.
static void count_block(const count_work *work, const gp_box *block, uint32_t *counters) {
    const gp_line_counting *spec = work->spec;
    const gp_cpu_locator *locator = &gp_cpu_locators[spec->bins.locator];
    const int64_t rows = block->extent[GP_LENGTH], width = block->extent[GP_INNER];
    gp_block room;
    int64_t bins[BLOCK];
    locator->locate(bins, gather(&work->chunk->in[0], block, locator->size, &room),
                    gp_volume(block->extent), &spec->bins);
    const int64_t *bin = bins;
    for (int64_t outer = 0; outer < block->extent[GP_OUTER]; outer++) {
        uint32_t *own = counters + (outer * (spec->size + 1) + 1) * width;
        for (int64_t row = 0; width == 1 && row < rows; row++) own[*bin++]++;
        for (int64_t row = 0; width > 1 && row < rows; row++)
            for (int64_t column = 0; column < width; column++) own[*bin++ * width + column]++;
    }
}

typedef enum writing { STORE, ADD, ADD_ATOMICALLY } writing;

static inline void write_run(char *to, int64_t stride, const uint32_t *from, int64_t count,
                             writing how) {
    for (int64_t k = 0; how == STORE && k < count; k++) *(int64_t *)(to + k * stride) = from[k];
    for (int64_t k = 0; how == ADD && k < count; k++) *(int64_t *)(to + k * stride) += from[k];
    for (int64_t k = 0; how == ADD_ATOMICALLY && k < count; k++)
        __atomic_fetch_add((int64_t *)(to + k * stride), from[k], __ATOMIC_RELAXED);
}

static void write_counts(const count_work *work, const gp_box *box, const uint32_t *counters,
                         writing how) {
    const gp_span *out = &work->chunk->out;
    const int64_t size = work->spec->size, stride = work->spec->stride;
    const int64_t width = box->extent[GP_INNER];
    char *to = address(out, (int64_t[]){box->start[GP_OUTER], 0, box->start[GP_INNER]});
    for (int64_t outer = 0; outer < box->extent[GP_OUTER]; outer++, to += out->stride[GP_OUTER]) {
        const uint32_t *own = counters + (outer * (size + 1) + 1) * width;
        if (width == 1) write_run(to, stride, own, size, how);
        for (int64_t bin = 0; width > 1 && bin < size; bin++)
            write_run(to + bin * stride, out->stride[GP_INNER], own + bin * width, width, how);
    }
}

static void count_task(void *context, int64_t task) {
    const count_work *work = context;
    gp_box box;
    for (int axis = GP_INNER; axis >= GP_OUTER; task /= work->boxes[axis--]) {
        box.start[axis] = task % work->boxes[axis] * work->side[axis];
        box.extent[axis] = gp_min(work->side[axis], work->chunk->extent[axis] - box.start[axis]);
    }
    const int64_t lines = box.extent[GP_OUTER], length = box.extent[GP_LENGTH];
    const int64_t pitch = (work->spec->size + 1) * box.extent[GP_INNER];
    uint32_t counters[COUNTERS];
    memset(counters, 0, lines * pitch * sizeof *counters);
    const int64_t rows = gp_min(length, BLOCK / box.extent[GP_INNER]);
    const int64_t together = BLOCK / (rows * box.extent[GP_INNER]);
    for (int64_t outer = 0; outer < lines; outer += together)
        for (int64_t row = 0; row < length; row += rows) {
            const gp_box block = {
                {box.start[GP_OUTER] + outer, box.start[GP_LENGTH] + row, box.start[GP_INNER]},
                {gp_min(together, lines - outer), gp_min(rows, length - row),
                 box.extent[GP_INNER]}};
            count_block(work, &block, counters + outer * pitch);
        }
    write_counts(work, &box, counters,
                 work->boxes[GP_LENGTH] > 1  ? ADD_ATOMICALLY
                 : work->chunk->position > 0 ? ADD
                                             : STORE);
}

// The pipeline gives this engine chunks of at most 2^30 elements, so no counter overflows.
gp_status gp_cpu_count_lines(const gp_line_counting *spec, const gp_chunk *chunk) {
    const int64_t *extent = chunk->extent, lines = COUNTERS / (spec->size + 1);
    count_work work = {.spec = spec, .chunk = chunk};
    int64_t *side = work.side, *boxes = work.boxes;
    boxes[GP_INNER] = gp_ceil_div(extent[GP_INNER], gp_min(lines, BLOCK));
    side[GP_INNER] = gp_ceil_div(extent[GP_INNER], boxes[GP_INNER]);
    const int64_t elements = extent[GP_LENGTH] * side[GP_INNER]; // for one outer index
    side[GP_OUTER] = gp_min(lines / side[GP_INNER],
                            gp_ceil_div(GP_TASK_BYTES / (int64_t)sizeof(int32_t), elements));
    boxes[GP_OUTER] = gp_ceil_div(extent[GP_OUTER], side[GP_OUTER]);
    const int64_t pieces =
        gp_min(gp_counting_tasks(elements, ATOMIC_COST * side[GP_INNER] * spec->size),
               gp_ceil_div(gp_thread_count(), boxes[GP_OUTER] * boxes[GP_INNER]));
    side[GP_LENGTH] = gp_ceil_div(extent[GP_LENGTH], pieces);
    for (int axis = 0; axis < GP_RANK; axis++) boxes[axis] = gp_ceil_div(extent[axis], side[axis]);
    if (boxes[GP_LENGTH] > 1 && chunk->position == 0) {
        const gp_map_spec zeros = gp_filling(GP_I64, (gp_value){{0}});
        const gp_chunk counts = gp_counts_of_lines(spec, chunk);
        GP_TRY(gp_cpu_map(&zeros, &counts));
    }
    gp_parallel_for(gp_volume(boxes), count_task, &work);
    return GP_OK;
}
