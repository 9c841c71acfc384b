// Random integers by rejection, in NumPy's order.
//
// No step here looks at more candidates than there are elements left to fill, so none is ever put
// back. Threads work in *rounds*: each task counts what its words yield, and then writes that.
#include "cpu/words.h"

enum { MOST_TASKS = 256 };

typedef struct sampling {
    const gp_draw *draw;
    uint64_t threshold;
    int per_word; // candidates
    gp_pcg start;
    int64_t places[MOST_TASKS]; // what each task of a round yields, and then where that goes
} sampling;

GP_VECTORISED static int64_t count_accepted(const sampling *s, const gp_words *block,
                                            int64_t candidates) {
    const uint64_t span = s->draw->span, threshold = s->threshold;
    if (threshold == 0) return candidates;
    uint32_t count = 0;
    if (gp_takes_halves(span))
        for (int64_t k = 0; k < candidates; k++)
            count += gp_accepts_u32(block->halves[k], span, threshold);
    else
        for (int64_t k = 0; k < candidates; k++)
            count += gp_accepts_u64(block->words[k], span, threshold);
    return count;
}

// Moves the accepted candidates to the front.
static void drop_rejected(const sampling *s, gp_words *block, int64_t candidates) {
    const uint64_t span = s->draw->span, threshold = s->threshold;
    if (gp_takes_halves(span))
        for (int64_t k = 0, kept = 0; k < candidates; k++)
            kept += gp_accepts_u32(block->halves[kept] = block->halves[k], span, threshold);
    else
        for (int64_t k = 0, kept = 0; k < candidates; k++)
            kept += gp_accepts_u64(block->words[kept] = block->words[k], span, threshold);
}

#define STORE(Out, bounded, candidates)                                                            \
    for (int64_t k = 0; k < count; k++)                                                            \
    ((Out *)out)[k] = (Out)(low + bounded((candidates)[k], span))

GP_VECTORISED static void store(const gp_draw *d, const gp_words *restrict block, int64_t count,
                                void *restrict out) {
    const uint64_t low = d->low, span = d->span;
    switch (gp_takes_halves(span) ? d->size : 0) {
    case 1: STORE(uint8_t, gp_bounded_u32, block->halves); break;
    case 2: STORE(uint16_t, gp_bounded_u32, block->halves); break;
    case 4: STORE(uint32_t, gp_bounded_u32, block->halves); break;
    case 8: STORE(uint64_t, gp_bounded_u32, block->halves); break;
    default: STORE(uint64_t, gp_bounded_u64, block->words);
    }
}

// Writes what the candidates yield from element `place` on, and gives the place after that.
static int64_t deliver(const sampling *s, gp_words *block, int64_t candidates, int64_t place) {
    const int64_t count = count_accepted(s, block, candidates);
    if (count < candidates) drop_rejected(s, block, candidates);
    store(s->draw, block, count, s->draw->out + place * s->draw->size);
    return place + count;
}

static void count_task(void *context, int64_t task) {
    sampling *s = context;
    gp_pcg pcg = gp_pcg_after(s->start, gp_jump_of(task * GP_TASK_WORDS));
    int64_t count = 0;
    for (int at = 0; at < GP_TASK_WORDS; at += GP_BLOCK_WORDS) {
        gp_words block;
        if (s->threshold > 0) gp_take_words(&pcg, GP_BLOCK_WORDS, &block);
        count += count_accepted(s, &block, (int64_t)GP_BLOCK_WORDS * s->per_word);
    }
    s->places[task] = count;
}

static void write_task(void *context, int64_t task) {
    const sampling *s = context;
    gp_pcg pcg = gp_pcg_after(s->start, gp_jump_of(task * GP_TASK_WORDS));
    int64_t place = s->places[task];
    for (int at = 0; at < GP_TASK_WORDS; at += GP_BLOCK_WORDS) {
        gp_words block;
        gp_take_words(&pcg, GP_BLOCK_WORDS, &block);
        place = deliver(s, &block, (int64_t)GP_BLOCK_WORDS * s->per_word, place);
    }
}

static int64_t run_round(sampling *s, int64_t tasks, int64_t place) {
    gp_parallel_for(tasks, count_task, s);
    for (int64_t task = 0; task < tasks; task++) {
        const int64_t count = s->places[task];
        s->places[task] = place;
        place += count;
    }
    gp_parallel_for(tasks, write_task, s);
    s->start = gp_pcg_after(s->start, gp_jump_of(tasks * GP_TASK_WORDS));
    return place;
}

gp_status gp_cpu_integers(const gp_draw *d) {
    const bool takes_halves = gp_takes_halves(d->span), has_threads = gp_thread_count() > 1;
    sampling s = {d, gp_threshold_of(d->span), takes_halves ? 2 : 1, gp_pcg_of(d->generator), {0}};
    gp_cursor cursor = d->generator->cursor;
    for (int64_t place = 0; place < d->count;) {
        const int64_t left = d->count - place, tasks = left / s.per_word / GP_TASK_WORDS;
        int64_t candidates = 0;
        gp_words block;
        if (takes_halves && cursor.has_spare) {
            block.halves[0] = cursor.spare;
            place = deliver(&s, &block, 1, place);
        } else if (tasks > 1 && has_threads) {
            place = run_round(&s, gp_min(tasks, MOST_TASKS), place);
        } else {
            candidates = gp_min(left, (int64_t)GP_BLOCK_WORDS * s.per_word);
            gp_take_words(&s.start, gp_ceil_div(candidates, s.per_word), &block);
            place = deliver(&s, &block, candidates, place);
        }
        cursor = takes_halves ? gp_cursor_after_halves(candidates, s.start)
                              : gp_cursor_after_words(cursor, s.start);
    }
    d->generator->cursor = cursor;
    return GP_OK;
}
