// Quantiles of lines that fit in a thread's cache, by a vectorised quickselect of their keys.
#include <stdlib.h>

#include "cpu/keys.h"
#include "cpu/quicksort.h"
#include "runtime/host_memory.h"

// A task takes about this many elements, and a line costs as much as LINE_ELEMENTS more. Lines that
// are not consecutive are gathered in *strips* of neighbours, a few rows at a time.
enum { TASK_ELEMENTS = 1 << 15, LINE_ELEMENTS = 32, WIDEST_STRIP = 16, STRIP_ROWS = 64 };

#define MOST_SCRATCH (64 * GP_MIB)

static void insert(int64_t *ranks, int count, int64_t rank) {
    for (; count > 0 && ranks[count - 1] > rank; count--) ranks[count] = ranks[count - 1];
    ranks[count] = rank;
}

// What is asked of a line that has `valid` numbers. Most lines have as many as the one before.
typedef struct requests {
    int64_t valid;
    gp_neighbours neighbours[GP_FEW_QUANTILES];
    int64_t ranks[2 * GP_FEW_QUANTILES];
    int count;
} requests;

static void make_requests(const gp_selecting *s, int64_t valid, requests *r) {
    r->valid = valid;
    r->count = 0;
    for (int k = 0; k < s->wanted.count; k++) {
        const gp_neighbours n = gp_neighbours_of(&s->wanted, k, valid, s->lines.length);
        r->neighbours[k] = n;
        if (n.lower < 0) continue;
        insert(r->ranks, r->count++, n.lower);
        insert(r->ranks, r->count++, n.upper);
    }
}

// NaNs stay among the keys, above every rank that is asked for.
static void select_line(const gp_selecting *s, const gp_sort_steps *steps, int64_t line,
                        const char *elements, char *words, requests *r) {
    const int64_t length = s->lines.length;
    gp_read_words(&s->keying.key, elements, s->keying.key.size, length, words);
    const int64_t valid =
        gp_count_words(words, steps->size, length, (gp_key_range){0, s->keying.highest});
    if (valid != r->valid) make_requests(s, valid, r);
    gp_quickselect(steps, words, length, r->ranks, r->count);
    for (int k = 0; k < s->wanted.count; k++) {
        const gp_neighbours n = r->neighbours[k];
        gp_store_quantile(s, line, k, n, n.lower < 0 ? 0 : gp_key_at(words, n.lower, steps->size),
                          n.lower < 0 ? 0 : gp_key_at(words, n.upper, steps->size));
    }
}

// The tasks of a wave each have a slot of scratch memory, for a line of words and then a strip.
typedef struct work {
    const gp_selecting *spec;
    const gp_sort_steps *steps;
    int64_t slots, slot_bytes, task_lines, strip;
    int64_t pitch; // of a line, padded so that a strip's lines use different cache sets
    char *scratch;
} work;

static void run_task(void *context, int64_t task) {
    const work *w = context;
    const gp_strided_lines *lines = &w->spec->lines;
    const int size = w->spec->keying.key.size;
    char *words = w->scratch + task % w->slots * w->slot_bytes, *strip = words + w->pitch;
    const int64_t end = gp_min((task + 1) * w->task_lines, lines->count);
    requests asked;
    make_requests(w->spec, lines->length, &asked);
    for (int64_t first = task * w->task_lines, width = 1; first < end; first += width) {
        char *from = (char *)gp_start_of_line(lines, first);
        if (lines->stride == size) {
            select_line(w->spec, w->steps, first, from, words, &asked);
            continue;
        }
        width = gp_min(gp_min(w->strip, end - first), lines->inner - first % lines->inner);
        for (int64_t row = 0; row < lines->length; row += STRIP_ROWS)
            gp_cpu_move_rows(
                (gp_matrix){strip + row * size, w->pitch, size},
                (gp_matrix){from + row * lines->stride, lines->inner_stride, lines->stride}, width,
                gp_min(STRIP_ROWS, lines->length - row), size);
        for (int64_t k = 0; k < width; k++)
            select_line(w->spec, w->steps, first + k, strip + k * w->pitch, words, &asked);
    }
}

gp_status gp_cpu_select(const gp_selecting *spec) {
    const gp_strided_lines *lines = &spec->lines;
    const bool are_columns = lines->inner > 1 && labs(lines->inner_stride) < labs(lines->stride);
    work w = {spec, .steps = gp_sort_steps_for(gp_word_size(&spec->keying.key))};
    w.pitch =
        gp_round_up(lines->length * w.steps->size, 2 * (int64_t)GP_CACHE_LINE) + GP_CACHE_LINE;
    w.strip = are_columns ? gp_min(GP_LONGEST_CACHED_LINE / lines->length, WIDEST_STRIP) : 1;
    w.strip = gp_min(w.strip, lines->inner);
    w.task_lines = gp_round_up(gp_ceil_div(TASK_ELEMENTS, lines->length + LINE_ELEMENTS), w.strip);
    w.slot_bytes = (w.strip + 1) * w.pitch;
    const int64_t tasks = gp_ceil_div(lines->count, w.task_lines);
    w.slots = gp_min(gp_min(4 * (int64_t)gp_thread_count(), MOST_SCRATCH / w.slot_bytes), tasks);
    void *scratch = NULL;
    GP_TRY(gp_host_allocate(w.slots * w.slot_bytes, &scratch));
    w.scratch = scratch;
    const gp_status status = gp_run_in_waves_of(w.slots, spec->progress, tasks, run_task, &w);
    gp_host_release(scratch);
    return status;
}
