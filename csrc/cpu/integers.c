// Random integers by rejection, in NumPy's order.
//
// No step here looks at more candidates than there are elements left to fill, so none is ever put
// back. Threads work in *rounds*: each task keeps the accepted candidates of its words in scratch
// that stays in the cache, and stores them once the counts of all tasks have given it a place.
#include "cpu/words.h"
#include "runtime/host_memory.h"

enum { TASK_BLOCKS = GP_TASK_WORDS / GP_BLOCK_WORDS, TASKS_FOR_A_THREAD = 4 };

typedef struct share {
    gp_words blocks[TASK_BLOCKS];
    int64_t counts[TASK_BLOCKS]; // of accepted candidates, which are at the front of each block
    int64_t place;               // in the result
} share;

typedef struct sampling {
    const gp_draw *draw;
    uint64_t threshold;
    int64_t per_word; // candidates
    gp_pcg start;
    share *shares; // one for each task of a round
} sampling;

// Moves the accepted candidates to the front, and gives their number.
GP_VECTORISED static int64_t keep_accepted(const sampling *s, gp_words *block, int64_t candidates) {
    const uint64_t span = s->draw->span, threshold = s->threshold;
    int64_t kept = 0;
    if (threshold == 0) return candidates;
    if (!gp_takes_halves(span)) {
        for (int64_t k = 0; k < candidates; k++)
            kept += gp_accepts_u64(block->words[kept] = block->words[k], span, threshold);
        return kept;
    }
    // A small range seldom rejects any, and this loop vectorises.
    uint32_t accepted = 0;
    for (int64_t k = 0; k < candidates; k++)
        accepted += gp_accepts_u32(block->halves[k], span, threshold);
    if (accepted == candidates) return candidates;
    for (int64_t k = 0; k < candidates; k++)
        kept += gp_accepts_u32(block->halves[kept] = block->halves[k], span, threshold);
    return kept;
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
    const int64_t count = keep_accepted(s, block, candidates);
    store(s->draw, block, count, s->draw->out + place * s->draw->size);
    return place + count;
}

static void generate_task(void *context, int64_t task) {
    const sampling *s = context;
    share *mine = &s->shares[task];
    gp_pcg pcg = gp_pcg_after(s->start, gp_jump_of(task * GP_TASK_WORDS));
    for (int k = 0; k < TASK_BLOCKS; k++) {
        gp_take_words(&pcg, GP_BLOCK_WORDS, &mine->blocks[k]);
        mine->counts[k] = keep_accepted(s, &mine->blocks[k], GP_BLOCK_WORDS * s->per_word);
    }
}

static void store_task(void *context, int64_t task) {
    const sampling *s = context;
    const share *mine = &s->shares[task];
    for (int64_t k = 0, place = mine->place; k < TASK_BLOCKS; place += mine->counts[k++])
        store(s->draw, &mine->blocks[k], mine->counts[k], s->draw->out + place * s->draw->size);
}

static int64_t run_round(sampling *s, int64_t tasks, int64_t place) {
    gp_parallel_for(tasks, generate_task, s);
    for (share *each = s->shares; each < s->shares + tasks; each++) {
        each->place = place;
        for (int k = 0; k < TASK_BLOCKS; k++) place += each->counts[k];
    }
    gp_parallel_for(tasks, store_task, s);
    s->start = gp_pcg_after(s->start, gp_jump_of(tasks * GP_TASK_WORDS));
    return place;
}

// For the next round, with this many elements left. Fewer than two are not worth one.
static int64_t tasks_for(const sampling *s, int64_t left, int64_t most) {
    const int64_t tasks = gp_min(left / s->per_word / GP_TASK_WORDS, most);
    return tasks > 1 ? tasks : 0;
}

gp_status gp_cpu_integers(const gp_draw *d) {
    const bool takes_halves = gp_takes_halves(d->span);
    const int64_t threads = gp_thread_count();
    sampling s = {d, gp_threshold_of(d->span), takes_halves ? 2 : 1, gp_pcg_of(d->generator), NULL};
    const int64_t most = threads > 1 ? tasks_for(&s, d->count, TASKS_FOR_A_THREAD * threads) : 0;
    if (most > 0) GP_TRY(gp_host_allocate(most * sizeof(share), (void **)&s.shares));
    gp_cursor cursor = d->generator->cursor;
    for (int64_t place = 0; place < d->count;) {
        const int64_t left = d->count - place, tasks = tasks_for(&s, left, most);
        int64_t candidates = 0;
        gp_words block;
        if (takes_halves && cursor.has_spare) {
            block.halves[0] = cursor.spare;
            place = deliver(&s, &block, 1, place);
        } else if (tasks > 0) {
            place = run_round(&s, tasks, place);
        } else {
            candidates = gp_min(left, GP_BLOCK_WORDS * s.per_word);
            gp_take_words(&s.start, gp_ceil_div(candidates, s.per_word), &block);
            place = deliver(&s, &block, candidates, place);
        }
        cursor = takes_halves ? gp_cursor_after_halves(candidates, s.start)
                              : gp_cursor_after_words(cursor, s.start);
    }
    if (most > 0) gp_host_release(s.shares);
    d->generator->cursor = cursor;
    return GP_OK;
}
