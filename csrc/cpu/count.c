// Counting and scatter-adding. Each thread fills a private copy of a small table, and the copies
// are then merged. One thread alone fills a large table.
#include <string.h>

#include "cpu/digits.h"
#include "runtime/host_memory.h"

enum { BLOCK = GP_LOCATED_BLOCK };

typedef struct count_work {
    const gp_count_spec *spec;
    const gp_chunk *chunk;
    int64_t tasks, words; // of a table
    uint64_t *copies;     // for each task but the first
} count_work;

// Elements that are consecutive along one axis.
typedef struct stretch {
    int64_t row, column, count;
    int axis;
} stretch;

static const char *start_of(const gp_span *span, const stretch *s) {
    return span->data + s->row * span->stride[GP_LENGTH] + s->column * span->stride[GP_INNER];
}

// `copy` is NULL, or stands in for the part of the table that the update changes.
static void add_weights(const gp_count_spec *spec, uint64_t *copy, gp_terms terms) {
    gp_table table = spec->table;
    if (copy != NULL) table.words = copy;
    if (spec->update == GP_RAISE_PEAK) {
        gp_raise_peaks(copy != NULL ? (uint32_t *)copy : table.peaks, terms);
    } else if (spec->update == GP_ADD_DIGITS) {
        gp_add_digits(&table, terms);
    } else if (table.narrow) {
        // Only the low half of a wider weight matters, which comes first.
        const int halves = gp_dtype_size(terms.dtype) / 4;
        uint32_t *sums = (uint32_t *)table.words;
        GP_EACH_CELL(terms.cells, sums[cell] += ((const uint32_t *)terms.values)[k * halves])
    } else {
        GP_EACH_CELL(terms.cells, table.words[cell] += ((const uint64_t *)terms.values)[k])
    }
}

static gp_cells find_cells(const count_work *work, const stretch *s, int64_t room[BLOCK]) {
    const gp_bins *bins = &work->spec->bins;
    const gp_span *keys = &work->chunk->in[0];
    const int64_t width = work->spec->table.width, stride = keys->stride[s->axis];
    if (width == 1) return gp_find_cells(bins, start_of(keys, s), stride, s->count, room);
    gp_list_cells(bins, start_of(keys, s), stride, s->count, room);
    const int64_t column = work->chunk->column + s->column, step = s->axis == GP_INNER;
    for (int64_t k = 0, count = s->count; k < count; k++)
        if (room[k] >= 0) room[k] = room[k] * width + column + k * step;
    return (gp_cells){room, s->count, work->spec->table.cells, 0};
}

static void count_stretch(const count_work *work, const stretch *s, uint64_t *copy) {
    const gp_count_spec *spec = work->spec;
    const gp_chunk *chunk = work->chunk;
    int64_t listed[BLOCK];
    const gp_cells cells = find_cells(work, s, listed);
    uint64_t *words = copy != NULL ? copy : spec->table.words;
    if (spec->update == GP_INCREMENT && spec->table.narrow) {
        GP_EACH_CELL(cells, ((uint32_t *)words)[cell]++)
    } else if (spec->update == GP_INCREMENT) {
        GP_EACH_CELL(cells, words[cell]++)
    } else if (spec->update == GP_CLAIM) {
        GP_EACH_CELL(cells, words[cell] = chunk->position + s->row + k)
    } else {
        gp_block room;
        const void *weights =
            gp_dense_block(start_of(&chunk->in[1], s), chunk->in[1].stride[s->axis], s->count,
                           gp_dtype_size(spec->weights), &room);
        add_weights(spec, copy, (gp_terms){cells, weights, spec->weights});
    }
}

static void count_task(void *context, int64_t task) {
    const count_work *work = context;
    const int64_t *extent = work->chunk->extent;
    const int64_t share = gp_ceil_div(extent[GP_LENGTH], work->tasks);
    const int64_t end = gp_min((task + 1) * share, extent[GP_LENGTH]);
    uint64_t *copy = task == 0 ? NULL : work->copies + (task - 1) * work->words;
    if (copy != NULL) memset(copy, 0, work->words * sizeof *copy);
    const bool along = extent[GP_INNER] < 16;
    for (int64_t row = task * share; row < end; row += along ? BLOCK : 1)
        for (int64_t column = 0; column < extent[GP_INNER]; column += along ? 1 : BLOCK) {
            const stretch s = {row, column,
                               gp_min(along ? end - row : extent[GP_INNER] - column, BLOCK),
                               along ? GP_LENGTH : GP_INNER};
            count_stretch(work, &s, copy);
        }
}

GP_VECTORISED static void merge(const gp_count_spec *spec, const uint64_t *copy) {
    const gp_table t = spec->table;
    const uint32_t *halves = (const uint32_t *)copy;
    if (spec->update == GP_RAISE_PEAK)
        for (int64_t k = 0; k < t.cells; k++) t.peaks[k] = (uint32_t)gp_max(t.peaks[k], halves[k]);
    else if (t.narrow)
        for (int64_t k = 0; k < t.cells; k++) ((uint32_t *)t.words)[k] += halves[k];
    else
        for (int64_t k = 0; k < gp_words_in(&t); k++) t.words[k] += copy[k];
}

gp_status gp_cpu_count(const gp_count_spec *spec, const gp_chunk *chunk) {
    count_work work = {.spec = spec, .chunk = chunk, .tasks = 1};
    // Copies do not share a cache line.
    work.words = gp_round_up(gp_words_in(&spec->table) + 1, GP_CACHE_LINE / sizeof(uint64_t));
    if (spec->update != GP_CLAIM)
        work.tasks = gp_counting_tasks(gp_volume(chunk->extent), work.words);
    if (work.tasks > 1)
        GP_TRY(gp_host_allocate((work.tasks - 1) * work.words * sizeof(uint64_t),
                                (void **)&work.copies));
    gp_parallel_for(work.tasks, count_task, &work);
    for (int64_t task = 1; task < work.tasks; task++)
        merge(spec, work.copies + (task - 1) * work.words);
    gp_host_release(work.copies);
    return GP_OK;
}

enum { TASK_CELLS = GP_TASK_BYTES / sizeof(uint64_t) };

// The stride between the targets of consecutive cells, if they are digits and it is always the
// same. Otherwise 0.
static int64_t stride_of_sums(const gp_flush *f) {
    if (f->table.peaks == NULL || f->rows != NULL || f->repeats != 1 || f->swapped || f->misaligned)
        return 0;
    int64_t size = f->dims[0].size;
    for (int dim = 1; dim < f->ndim; size *= f->dims[dim++].size)
        if (f->dims[dim - 1].stride != f->dims[dim].size * f->dims[dim].stride) return 0;
    return f->table.cells <= size ? f->dims[f->ndim - 1].stride : 0;
}

static void flush_task(void *context, int64_t task) {
    const gp_flush *flush = context;
    const int64_t first = task * TASK_CELLS, end = gp_min(first + TASK_CELLS, flush->table.cells);
    const int64_t stride = stride_of_sums(flush);
    if (stride != 0)
        gp_flush_digits(&flush->table, first, end, flush->target, stride, flush->dtype);
    else
        for (int64_t cell = first; cell < end; cell++) gp_flush_cell(flush, cell);
}

gp_status gp_cpu_flush(const gp_flush *spec) {
    gp_parallel_for(gp_ceil_div(spec->table.cells, TASK_CELLS), flush_task, (void *)spec);
    return GP_OK;
}

static void edges_task(void *context, int64_t task) {
    const gp_edge_list list = *(const gp_edge_list *)context;
    const int64_t end = gp_min((task + 1) * TASK_CELLS, gp_edge_list_length(&list));
    for (int64_t k = task * TASK_CELLS; k < end; k++) gp_write_edge_list(&list, k);
}

gp_status gp_cpu_edges(const gp_edge_list *spec) {
    gp_parallel_for(gp_ceil_div(gp_edge_list_length(spec), TASK_CELLS), edges_task, (void *)spec);
    return GP_OK;
}
