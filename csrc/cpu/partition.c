// A stable partition (core/partition.h). A task takes a part of a row, or several short rows.
#include "core/partition.h"
#include "cpu/keys.h"
#include "runtime/progress.h"

enum { BLOCK_KEYS = GP_BLOCK_BYTES / sizeof(uint64_t) };

// One part of a row.
typedef struct part {
    const gp_partitioning *spec;
    int64_t row, start, end;
    gp_pivot pivots[GP_MOST_PIVOTS];
    int64_t next[GP_MOST_CLASSES]; // each class's count, or its next place
} part;

GP_VECTORISED static void classify(const part *p, const uint64_t *keys, int count,
                                   uint64_t *restrict classes) {
    memset(classes, 0, count * sizeof *classes);
    for (int j = 0; j < p->spec->pivot_count; j++) {
        const gp_pivot pivot = p->pivots[j];
        for (int k = 0; k < count; k++)
            classes[k] += (uint64_t)(keys[k] >= pivot.low) + (uint64_t)(keys[k] > pivot.high);
    }
}

GP_VECTORISED static void count_classes(part *p, const uint64_t *classes, int count) {
    for (uint64_t which = 0; which <= 2 * (uint64_t)p->spec->pivot_count; which++) {
        int64_t members = 0;
        for (int k = 0; k < count; k++) members += classes[k] == which;
        p->next[which] += members;
    }
}

// A place is past the end only if another thread has changed the input since it was counted.
#define PLACE(type, to, value)                                                                     \
    for (int k = 0; k < count; k++) {                                                              \
        const int64_t place = p->next[classes[k]]++;                                               \
        if (place < length) ((type *)(to))[place] = value;                                         \
    }

static void place_block(part *p, int64_t first, const uint64_t *classes, int count) {
    const gp_partitioning *s = p->spec;
    const int64_t length = s->length, size = s->key.size;
    if (s->positions != NULL) {
        int64_t *positions = s->positions + p->row * length;
        PLACE(int64_t, positions, first + k)
        return;
    }
    const char *from = s->from + (p->row * length + first) * size;
    char *values = s->values + p->row * length * size;
    if (size == 1) PLACE(uint8_t, values, ((const uint8_t *)from)[k])
    if (size == 2) PLACE(uint16_t, values, ((const uint16_t *)from)[k])
    if (size == 4) PLACE(uint32_t, values, ((const uint32_t *)from)[k])
    if (size == 8) PLACE(uint64_t, values, ((const uint64_t *)from)[k])
}

static void visit(part *p, bool places) {
    const gp_partitioning *s = p->spec;
    const int size = s->key.size;
    _Alignas(GP_CACHE_LINE) uint64_t keys[BLOCK_KEYS], classes[BLOCK_KEYS];
    for (int64_t first = p->start; first < p->end; first += BLOCK_KEYS) {
        const int count = (int)gp_min(BLOCK_KEYS, p->end - first);
        gp_read_keys(&s->key, s->from + (p->row * s->length + first) * size, size, count, keys);
        classify(p, keys, count, classes);
        if (places)
            place_block(p, first, classes, count);
        else
            count_classes(p, classes, count);
    }
}

static void run_part(const gp_partitioning *s, int64_t index) {
    const int64_t row = index / s->parts, number = index % s->parts,
                  start = number * s->part_length;
    const int classes = 2 * s->pivot_count + 1;
    part p = {s, row, start, .end = gp_min(start + s->part_length, s->length)};
    for (int j = 0; j < s->pivot_count; j++) p.pivots[j] = gp_pivot_of(s, row, j);
    if (s->parts == 1 || s->only_counts) visit(&p, false);
    for (int64_t which = 0, before = 0; which < classes; which++) {
        const int64_t count = p.next[which];
        if (s->only_counts) *gp_table_entry(s, row, (int)which, number) = count;
        p.next[which] = s->parts == 1 ? before : *gp_table_entry(s, row, (int)which, number);
        before += count;
    }
    if (!s->only_counts) visit(&p, true);
}

typedef struct wave {
    const gp_partitioning *spec;
    int64_t first, task_parts, parts;
} wave;

static void run_task(void *context, int64_t task) {
    const wave *w = context;
    const int64_t first = w->first + task * w->task_parts;
    for (int64_t index = first; index < gp_min(first + w->task_parts, w->parts); index++)
        run_part(w->spec, index);
}

gp_status gp_cpu_partition(const gp_partitioning *spec) {
    wave w = {spec, 0, gp_max(spec->part_length / spec->length, 1), spec->rows * spec->parts};
    const int64_t at_once = 16 * (int64_t)gp_thread_count();
    for (; w.first < w.parts; w.first += at_once * w.task_parts) {
        gp_parallel_for(gp_min(at_once, gp_ceil_div(w.parts - w.first, w.task_parts)), run_task,
                        &w);
        GP_TRY(gp_progress_check(spec->progress));
    }
    return GP_OK;
}
