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

// A class ends below a pivot, or with it, and the last has no end. Gives the keys beyond that end.
static gp_key_range beyond(const part *p, int which) {
    const gp_key_range none = {1, 0};
    if (which == 2 * p->spec->pivot_count) return none;
    const gp_pivot pivot = p->pivots[which / 2];
    if (which % 2 == 0) return (gp_key_range){pivot.low, UINT64_MAX};
    return pivot.high == UINT64_MAX ? none : (gp_key_range){pivot.high + 1, UINT64_MAX};
}

static void count_block(part *p, const char *words, int count) {
    int64_t left = count;
    for (int which = 0; left > 0; which++) {
        const int size = gp_word_size(&p->spec->key);
        const int64_t later = gp_min(gp_count_words(words, size, count, beyond(p, which)), left);
        p->next[which] += left - later;
        left = later;
    }
}

GP_VECTORISED static void place_block(part *p, const char *words, int64_t first, int count) {
    // `left` marks the keys of no earlier class.
    uint64_t left[GP_BLOCK_MARKS], marks[GP_BLOCK_MARKS];
    memset(left, -1, sizeof left);
    if (count % 64 != 0) left[count / 64] = (1ULL << count % 64) - 1;
    for (int which = 0, unplaced = count; unplaced > 0; which++) {
        gp_mark_words(words, gp_word_size(&p->spec->key), count, beyond(p, which), marks);
        int members = 0;
        for (int k = 0; k * 64 < count; k++) {
            marks[k] = left[k] & ~marks[k];
            left[k] &= ~marks[k];
            members += __builtin_popcountll(marks[k]);
        }
        // They overrun the row only if another thread has changed it since it was counted.
        if (members > 0 && p->next[which] + members <= p->spec->length)
            place_marked(p, first, count, marks, members, p->next[which]);
        p->next[which] += members;
        unplaced -= members;
    }
}

static void visit(part *p, bool places) {
    const gp_partitioning *s = p->spec;
    const int size = s->key.size;
    gp_block words;
    for (int64_t first = p->start; first < p->end; first += GP_BLOCK_KEYS) {
        const int count = (int)gp_min(GP_BLOCK_KEYS, p->end - first);
        gp_read_words(&s->key, s->from + (p->row * s->length + first) * size, size, count,
                      words.bytes);
        if (places)
            place_block(p, words.bytes, first, count);
        else
            count_block(p, words.bytes, count);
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
