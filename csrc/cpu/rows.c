#include "cpu/rows.h"

#include "runtime/host_memory.h"
#include "runtime/progress.h"

// In elements. A task of short rows has about as many as the least part.
enum { LEAST_PART = 1 << 15, MOST_PART = 1 << 20, LONGEST_WHOLE_ROW = 1 << 17 };

// Ctrl-C is checked for between *waves* of tasks.
static int64_t wave_tasks(void) { return 4 * (int64_t)gp_thread_count(); }

typedef struct wave {
    void (*task)(void *context, int64_t index);
    void *context;
    int64_t first;
} wave;

static void run_in_wave(void *context, int64_t index) {
    const wave *w = context;
    w->task(w->context, w->first + index);
}

gp_status gp_run_in_waves_of(int64_t at_once, gp_progress *progress, int64_t count,
                             void (*task)(void *, int64_t), void *context) {
    for (wave w = {task, context, 0}; w.first < count; w.first += at_once) {
        gp_parallel_for(gp_min(at_once, count - w.first), run_in_wave, &w);
        GP_TRY(gp_progress_check(progress));
    }
    return GP_OK;
}

gp_status gp_run_in_waves(gp_progress *progress, int64_t count, void (*task)(void *, int64_t),
                          void *context) {
    return gp_run_in_waves_of(wave_tasks(), progress, count, task, context);
}

gp_status gp_visit_parts(const gp_row *row, void (*task)(void *, int64_t), void *context) {
    if (row->parts > 1) return gp_run_in_waves(row->sorting->progress, row->parts, task, context);
    task(context, 0);
    return GP_OK;
}

// The tasks of a wave each have a slot of scratch memory.
typedef struct visit {
    const gp_sorting *sorting;
    gp_status (*work)(const gp_row *row);
    int64_t parts, part_length, part_counters, batch_rows, task_rows;
    int64_t slots, slot_bytes, counter_bytes;
    char *scratch;
} visit;

static gp_status visit_row(const visit *v, int64_t index, int64_t slot) {
    const gp_sorting *s = v->sorting;
    const int64_t size = s->ordering.size;
    char *scratch = v->scratch + slot * v->slot_bytes;
    const gp_row row = {
        .sorting = s,
        .from = s->from + index * s->length * size,
        .values = s->values == NULL ? NULL : s->values + index * s->count * size,
        .positions = s->positions == NULL ? NULL : s->positions + index * s->count,
        .rows = gp_min(v->batch_rows, s->rows - index),
        .parts = v->parts,
        .part_length = v->part_length,
        .part_counters = v->part_counters,
        .counters = (int64_t *)scratch,
        .spare = scratch + v->counter_bytes,
    };
    return v->work(&row);
}

static void visit_short_rows(void *context, int64_t task) {
    const visit *v = context;
    const int64_t end = gp_min((task + 1) * v->task_rows, v->sorting->rows);
    for (int64_t index = task * v->task_rows; index < end; index += v->batch_rows)
        (void)visit_row(v, index, task % v->slots);
}

gp_status gp_visit_rows(const gp_sorting *s, int part_counters, int spare_size,
                        gp_status (*work)(const gp_row *row)) {
    return gp_visit_batches(s, 1, part_counters, spare_size, work);
}

gp_status gp_visit_batches(const gp_sorting *s, int batch_length, int part_counters, int spare_size,
                           gp_status (*work)(const gp_row *row)) {
    visit v = {.sorting = s, .work = work, .part_counters = part_counters};
    v.batch_rows = gp_max(batch_length / s->length, 1);
    const int64_t elements = v.part_length = v.batch_rows * s->length;
    // Threads that would have no row to themselves share shorter ones too.
    if (s->length > (2 * s->rows <= gp_thread_count() ? LEAST_PART : LONGEST_WHOLE_ROW))
        v.part_length = gp_min(gp_max(gp_ceil_div(s->length, wave_tasks()), LEAST_PART), MOST_PART);
    v.parts = gp_ceil_div(s->length, v.part_length);
    v.task_rows = gp_ceil_div(LEAST_PART, elements) * v.batch_rows;
    const int64_t tasks = gp_ceil_div(s->rows, v.task_rows);
    v.slots = v.parts > 1 ? 1 : gp_min(tasks, wave_tasks());
    v.counter_bytes = v.parts * part_counters * (int64_t)sizeof(int64_t);
    v.slot_bytes = gp_round_up(v.counter_bytes + elements * spare_size, GP_CACHE_LINE);
    void *scratch = NULL;
    GP_TRY(gp_host_allocate(v.slots * v.slot_bytes, &scratch));
    v.scratch = scratch;

    gp_status status = GP_OK;
    if (v.parts == 1)
        status = gp_run_in_waves_of(v.slots, s->progress, tasks, visit_short_rows, &v);
    for (int64_t index = 0; v.parts > 1 && index < s->rows && status == GP_OK; index++)
        status = visit_row(&v, index, 0);
    gp_host_release(scratch);
    return status;
}

void gp_reader_start(gp_reader *reader, const gp_row *row, const char *elements, int64_t part) {
    reader->ordering = &row->sorting->ordering;
    reader->elements = elements;
    reader->first = part * row->part_length;
    reader->count = 0;
    reader->end = gp_min(reader->first + row->part_length, row->sorting->length);
}

#define EACH_RADIX_KEY(bits)                                                                       \
    for (int64_t k = 0; 8 * o.size == (bits) && k < count; k++)                                    \
        radix_keys[k] = gp_radix_key##bits(((const uint##bits##_t *)from)[k], &o);

GP_VECTORISED void gp_read_radix_keys(const gp_ordering *ordering, const char *from, int64_t count,
                                      uint64_t *restrict radix_keys) {
    const gp_ordering o = *ordering;
    EACH_RADIX_KEY(8)
    EACH_RADIX_KEY(16)
    EACH_RADIX_KEY(32)
    EACH_RADIX_KEY(64)
}

bool gp_reader_next(gp_reader *reader) {
    reader->first += reader->count;
    reader->count = gp_min(GP_BLOCK_RADIX_KEYS, reader->end - reader->first);
    if (reader->count == 0) return false;
    gp_read_radix_keys(reader->ordering, reader->elements + reader->first * reader->ordering->size,
                       reader->count, reader->radix_keys);
    return true;
}
