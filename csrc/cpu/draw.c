// Draws that use a known number of words, so that each task can jump to its own.
#include "cpu/words.h"

typedef struct drawing {
    gp_draw draw;
    gp_pcg start;
} drawing;

// The floats of `count` words, which take as many bytes. GP_DRAW_NORMAL_F64 needs an even count.
GP_FUSED static void make_floats(const gp_draw *d, const gp_words *restrict block, int64_t count,
                                 void *restrict out) {
    const uint64_t *words = block->words;
    const double offset = d->offset, scale = d->scale;
    float *floats = out;
    double *doubles = out;
    switch (d->distribution) {
    case GP_DRAW_UNIFORM_F32:
        for (int64_t k = 0; k < 2 * count; k++) floats[k] = gp_uniform_f32(block->halves[k]);
        break;
    case GP_DRAW_UNIFORM_F64:
        for (int64_t k = 0; k < count; k++) doubles[k] = offset + scale * gp_uniform_f64(words[k]);
        break;
    case GP_DRAW_NORMAL_F32:
        for (int64_t k = 0; k < count; k++) gp_normal_pair_f32(words[k], floats + 2 * k);
        break;
    case GP_DRAW_NORMAL_F64:
        for (int64_t k = 0; k < count / 2; k++) {
            double pair[2];
            gp_normal_pair_f64(words[2 * k], words[2 * k + 1], pair);
            doubles[2 * k] = offset + scale * pair[0];
            doubles[2 * k + 1] = offset + scale * pair[1];
        }
        break;
    default:
        for (int64_t k = 0; k < count; k++)
            doubles[k] = offset + scale * gp_exponential_f64(words[k]);
    }
}

static void draw_task(void *context, int64_t task) {
    const drawing *all = context;
    const gp_draw *d = &all->draw;
    const int64_t first = task * GP_TASK_WORDS;
    const int64_t end = gp_min(first + GP_TASK_WORDS, gp_words_used(d, (gp_cursor){0}));
    gp_pcg pcg = gp_pcg_after(all->start, gp_jump_of(first));
    if (d->distribution >= GP_DRAW_INTEGERS_UPTO) {
        gp_draw_in_place(d, pcg, first / 2, end / 2);
        return;
    }
    for (int64_t at = first; at < end; at += GP_BLOCK_WORDS) {
        const int64_t count = gp_min(GP_BLOCK_WORDS, end - at), room = d->count * d->size - 8 * at;
        gp_words block, overflowing;
        gp_take_words(&pcg, count, &block);
        make_floats(d, &block, count, room < 8 * count ? (char *)&overflowing : d->out + 8 * at);
        if (room < 8 * count) memcpy(d->out + 8 * at, &overflowing, room);
    }
}

gp_status gp_cpu_draw(const gp_draw *d) {
    gp_cursor *cursor = &d->generator->cursor;
    drawing rest = {*d, gp_pcg_of(d->generator)};
    if (d->distribution == GP_DRAW_UNIFORM_F32 && cursor->has_spare) {
        *(float *)d->out = gp_uniform_f32(cursor->spare);
        rest.draw.out += sizeof(float);
        rest.draw.count--;
    }
    const int64_t words = gp_words_used(d, *cursor);
    gp_parallel_for(gp_ceil_div(words, GP_TASK_WORDS), draw_task, &rest);
    *cursor = gp_cursor_after_draw(d, *cursor, gp_pcg_after(rest.start, gp_jump_of(words)));
    return GP_OK;
}
