// Evenly spaced numbers.
#include "core/sequence.h"
#include "cpu/internal.h"

// AVX2 converts only 32-bit integers to floats, so an index is the sum of a task's first and a
// short one. That is exact in a double.
#define INDEX_uint64_t(first, k) ((uint64_t)(first) + (uint32_t)(k))
#define INDEX_double(first, k) ((double)(first) + (double)(k))
#define INDEX_float(first, k) ((float)INDEX_double(first, k))

#define DEFINE_LOOP(name, worked, Worked, stored, Stored, convert)                                 \
    GP_VECTORISED static void fill_##name(const gp_sequence *s, int64_t start, int count,          \
                                          void *out) {                                             \
        Worked first, step, exact;                                                                 \
        memcpy(&first, &s->first, sizeof first);                                                   \
        memcpy(&step, &s->step, sizeof step);                                                      \
        for (int k = 0; k < count; k++)                                                            \
            ((Stored *)out)[k] = convert(INDEX_##Worked(start, k) * step + first);                 \
        for (int term = 0; term < GP_EXACT_TERMS; term++) {                                        \
            const int64_t k = s->exact[term].index - start;                                        \
            memcpy(&exact, &s->exact[term].value, sizeof exact);                                   \
            if (k >= 0 && k < count) ((Stored *)out)[k] = convert(exact);                          \
        }                                                                                          \
    }
GP_SEQUENCES(DEFINE_LOOP) // NOLINT(bugprone-macro-parentheses)

typedef struct filling {
    const gp_sequence *sequence;
    const gp_chunk *chunk;
    int64_t step; // elements in a task
} filling;

static void fill_task(void *context, int64_t task) {
    const filling *f = context;
    const gp_sequence *s = f->sequence;
    const int64_t done = task * f->step;
    const int count = (int)gp_min(f->step, f->chunk->extent[GP_LENGTH] - done);
    char *out = f->chunk->out.data + done * gp_dtype_size(s->stored);
#define CALL_LOOP(name, own_worked, Worked, own_stored, ...)                                       \
    if (s->worked == (own_worked) && s->stored == (own_stored))                                    \
        fill_##name(s, f->chunk->position + done, count, out);
    GP_SEQUENCES(CALL_LOOP)
}

gp_status gp_cpu_sequence(const gp_sequence *spec, const gp_chunk *chunk) {
    filling f = {spec, chunk, GP_TASK_BYTES / gp_dtype_size(spec->stored)};
    gp_parallel_for(gp_ceil_div(chunk->extent[GP_LENGTH], f.step), fill_task, &f);
    return GP_OK;
}
