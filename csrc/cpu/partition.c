// A stable partition (core/partition.h). A task takes a part of a row, or several short rows.
#include "core/partition.h"
#include "cpu/keys.h"
#include "cpu/quicksort.h"

// One part of a row.
typedef struct part {
    const gp_partitioning *spec;
    int64_t row, start, end;
    gp_pivot pivots[GP_MOST_PIVOTS];
    int64_t next[GP_MOST_CLASSES]; // each class's count, or its next place
} part;

#define PLACE(type, to, value)                                                                     \
    for (int at = 0; at < count; at += 64)                                                         \
        for (uint64_t word = marks[at / 64]; word != 0; word &= word - 1) {                        \
            const int64_t k = first + at + __builtin_ctzll(word);                                  \
            ((type *)(to))[place++] = value;                                                       \
        }

// Vectors are quicker than a loop over the marks, if at least one element in this many has one.
enum { SPARSEST_FOR_VECTORS = 8 };

// Writes the marked ones of a block's elements, which are `members` in all, from `place` on.
static void place_marked(const part *p, int64_t first, int count, const uint64_t *marks,
                         int members, int64_t place) {
    const gp_partitioning *s = p->spec;
    const int64_t start = p->row * s->length;
    const int size = s->positions != NULL ? 0 : s->key.size;
    const char *from = s->from;
    char *to = s->positions != NULL ? (char *)s->positions : s->values;
    first += start, place += start;
    if (size >= 4 && members * SPARSEST_FOR_VECTORS >= count) {
        // The step writes whole vectors, and what follows this class's places is another's.
        _Alignas(GP_CACHE_LINE) uint64_t kept[GP_BLOCK_KEYS];
        gp_sort_steps_for(size)->keep_marked((char *)kept, from + first * size, count, marks);
        memcpy(to + place * size, kept, (size_t)members * size);
        return;
    }
    if (size == 0) PLACE(int64_t, to, k - start)
    if (size == 1) PLACE(uint8_t, to, ((const uint8_t *)from)[k])
    if (size == 2) PLACE(uint16_t, to, ((const uint16_t *)from)[k])
    if (size == 4) PLACE(uint32_t, to, ((const uint32_t *)from)[k])
    if (size == 8) PLACE(uint64_t, to, ((const uint64_t *)from)[k])
}

// Marks a block's keys of one class, and gives their number. `left` marks those of no earlier
// class.
static int mark_class(const part *p, int which, const uint64_t *keys, int count, uint64_t *left,
                      uint64_t *marks) {
    // A class ends below a pivot, or with it. The last has no end.
    const bool is_last = which == 2 * p->spec->pivot_count, ends_below = which % 2 == 0;
    if (!is_last) {
        const gp_pivot pivot = p->pivots[which / 2];
        gp_mark_keys(keys, count, ends_below ? pivot.low : 0, ends_below ? UINT64_MAX : pivot.high,
                     marks);
    }
    int members = 0;
    for (int k = 0; k * 64 < count; k++) {
        marks[k] = left[k] & (is_last ? UINT64_MAX : ends_below ? ~marks[k] : marks[k]);
        left[k] &= ~marks[k];
        members += __builtin_popcountll(marks[k]);
    }
    return members;
}

static void visit(part *p, bool places) {
    const gp_partitioning *s = p->spec;
    const int size = s->key.size;
    _Alignas(GP_CACHE_LINE) uint64_t keys[GP_BLOCK_KEYS];
    for (int64_t first = p->start; first < p->end; first += GP_BLOCK_KEYS) {
        const int count = (int)gp_min(GP_BLOCK_KEYS, p->end - first);
        gp_read_keys(&s->key, s->from + (p->row * s->length + first) * size, size, count, keys);
        uint64_t left[GP_BLOCK_MARKS], marks[GP_BLOCK_MARKS];
        memset(left, -1, sizeof left);
        if (count % 64 != 0) left[count / 64] = (1ULL << count % 64) - 1;
        for (int which = 0; which <= 2 * s->pivot_count; which++) {
            const int members = mark_class(p, which, keys, count, left, marks);
            // They overrun the row only if another thread has changed it since it was counted.
            if (places && p->next[which] + members <= s->length)
                place_marked(p, first, count, marks, members, p->next[which]);
            p->next[which] += members;
        }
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

static int64_t task_parts(const gp_partitioning *s) {
    return gp_max(s->part_length / s->length, 1);
}

static void run_task(void *context, int64_t task) {
    const gp_partitioning *s = context;
    const int64_t end = gp_min((task + 1) * task_parts(s), s->rows * s->parts);
    for (int64_t index = task * task_parts(s); index < end; index++) run_part(s, index);
}

gp_status gp_cpu_partition(const gp_partitioning *spec) {
    const int64_t tasks = gp_ceil_div(spec->rows * spec->parts, task_parts(spec));
    return gp_run_in_waves_of(16 * (int64_t)gp_thread_count(), spec->progress, tasks, run_task,
                              (void *)spec);
}
