// Counting a long line's keys between splitters, and keeping those in the wanted gaps.
#include "core/sift.h"
#include "cpu/keys.h"
#include "cpu/rows.h"

enum { TASK_ELEMENTS = 1 << 15 };

typedef struct sieve {
    const gp_sifting *spec;
    const gp_chunk *chunk;
    int span; // a power of two, to which these are padded
    uint64_t splitters[GP_MOST_SPLITTERS + 1];
    uint8_t keeps[2 * (GP_MOST_SPLITTERS + 1)]; // for each cell
} sieve;

// One task's counts, and the keys that it has yet to append.
typedef struct tally {
    uint32_t counts[2 * (GP_MOST_SPLITTERS + 1)];
    uint64_t staged[2 * GP_BLOCK_KEYS];
    int staged_count;
    uint64_t random;
} tally;

static void append_staged(const gp_sifting *s, tally *t) {
    t->random = gp_scramble(t->random + 1);
    const int64_t first = (int64_t)(t->random % (uint64_t)s->step);
    const int64_t count = gp_ceil_div(t->staged_count - first, s->step);
    const int64_t start = __atomic_fetch_add(&s->counts[GP_KEPT_COUNT], count, __ATOMIC_RELAXED);
    const int size = gp_dtype_size(gp_key_dtype(&s->keying));
    for (int64_t k = 0; k < gp_min(count, s->capacity - start); k++)
        gp_store_bits(s->kept + (start + k) * size, t->staged[first + k * s->step], size);
    t->staged_count = 0;
}

// Most keys usually lie below the first bracket or above the last. Those are counted with vectors
// and dropped, which spares them the search. Gives how many are left, in `keys`.
static int drop_outskirts(const gp_sifting *s, tally *t, const char *words, int count,
                          uint64_t *keys) {
    const int last = s->splitter_count - 1, size = gp_word_size(&s->keying.key);
    if (last == 0 || s->keeps[0] || s->keeps[last]) {
        for (int k = 0; k < count; k++) keys[k] = gp_key_at(words, k, size);
        return count;
    }
    const gp_key_range inside = {s->splitters[0], s->splitters[last - 1]};
    uint64_t marks[GP_BLOCK_MARKS];
    gp_mark_words(words, size, count, inside, marks);
    int kept = 0;
    for (int at = 0; at < count; at += 64)
        for (uint64_t word = marks[at / 64]; word != 0; word &= word - 1)
            keys[kept++] = gp_key_at(words, at + __builtin_ctzll(word), size);
    const uint64_t top = s->splitters[last];
    if (inside.low > 0)
        t->counts[0] += gp_count_words(words, size, count, (gp_key_range){0, inside.low - 1});
    t->counts[2 * (size_t)last] +=
        gp_count_words(words, size, count, (gp_key_range){inside.high + 1, top - 1});
    t->counts[2 * last + 1] += gp_count_words(words, size, count, (gp_key_range){top, top});
    return kept;
}

// The binary searches advance together, so that none waits for its own last step.
static void sift_block(const sieve *v, tally *t, const uint64_t *keys, int count) {
    uint32_t gaps[GP_BLOCK_KEYS];
    memset(gaps, 0, count * sizeof *gaps);
    for (uint32_t half = v->span / 2; half > 0; half /= 2)
        for (int k = 0; k < count; k++)
            gaps[k] += (v->splitters[gaps[k] + half - 1] < keys[k]) * half;
    int staged = t->staged_count;
    for (int k = 0; k < count; k++) {
        const uint32_t cell = 2 * gaps[k] + (v->splitters[gaps[k]] == keys[k]);
        t->counts[cell]++;
        t->staged[staged] = keys[k];
        staged += v->keeps[cell];
    }
    t->staged_count = staged;
}

static void run_task(void *context, int64_t index) {
    const sieve *v = context;
    const gp_sifting *s = v->spec;
    const gp_span in = v->chunk->in[0];
    const int64_t start = index * TASK_ELEMENTS;
    const int64_t end = gp_min(start + TASK_ELEMENTS, v->chunk->extent[GP_LENGTH]);
    tally t;
    memset(t.counts, 0, sizeof *t.counts * 2 * v->span);
    t.staged_count = 0;
    t.random = s->seed + v->chunk->position + start;
    for (int64_t first = start; first < end; first += GP_BLOCK_KEYS) {
        _Alignas(GP_CACHE_LINE) uint64_t keys[GP_BLOCK_KEYS];
        const int count = (int)gp_min(GP_BLOCK_KEYS, end - first);
        gp_block words;
        gp_read_words(&s->keying.key, in.data + first * in.stride[GP_LENGTH], in.stride[GP_LENGTH],
                      count, words.bytes);
        sift_block(v, &t, keys, drop_outskirts(s, &t, words.bytes, count, keys));
        if (t.staged_count >= GP_BLOCK_KEYS) append_staged(s, &t);
    }
    append_staged(s, &t);
    for (int cell = 0; cell < 2 * s->splitter_count; cell++)
        if (t.counts[cell] != 0)
            __atomic_fetch_add(&s->counts[GP_FIRST_CELL + cell], t.counts[cell], __ATOMIC_RELAXED);
}

gp_status gp_cpu_sift(const gp_sifting *spec, const gp_chunk *chunk) {
    sieve v;
    v.spec = spec;
    v.chunk = chunk;
    v.span = 1 << gp_bit_length(spec->splitter_count);
    for (size_t k = 0; k < (size_t)v.span; k++) {
        const bool exists = k < (size_t)spec->splitter_count;
        v.splitters[k] = exists ? spec->splitters[k] : UINT64_MAX;
        v.keeps[2 * k] = exists && spec->keeps[k];
        v.keeps[2 * k + 1] = false;
    }
    const int64_t tasks = gp_ceil_div(chunk->extent[GP_LENGTH], TASK_ELEMENTS);
    return gp_run_in_waves_of(64 * (int64_t)gp_thread_count(), chunk->progress, tasks, run_task,
                              &v);
}
