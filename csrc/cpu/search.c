// Binary searches of a sorted table.
#include "core/search.h"
#include "cpu/strips.h"

// This many searches advance together, so that their cache misses overlap.
enum { TOGETHER = 32 };

#define DESCEND(width, right)                                                                      \
    for (int64_t left = s.length; left > 0; left /= 2)                                             \
        for (int64_t k = 0; k < count; k++) {                                                      \
            const uint##width##_t met =                                                            \
                gp_radix_key##width(table[(found[k] + left / 2) * s.step], &s.ordering);           \
            const int64_t is_before = (met < radix_keys[k]) | ((right) & (met == radix_keys[k]));  \
            found[k] += -is_before & (left - left / 2);                                            \
            __builtin_prefetch(table + (found[k] + left / 4) * s.step);                            \
        }

#define SEARCH(width)                                                                              \
    static void search##width(const gp_search_spec *spec, const char *from, int64_t stride,        \
                              int64_t count, int64_t *restrict found) {                            \
        const gp_search_spec s = *spec;                                                            \
        const uint##width##_t *table = (const uint##width##_t *)s.table;                           \
        uint##width##_t radix_keys[TOGETHER];                                                      \
        bool rights[TOGETHER], exact[TOGETHER];                                                    \
        for (int64_t k = 0; k < count; k++) {                                                      \
            const char *key = from + k * stride;                                                   \
            const gp_neighbour near =                                                              \
                s.foreign ? gp_neighbour_of(*(const uint64_t *)key, spec)                          \
                          : (gp_neighbour){*(const uint##width##_t *)key, s.right, true};          \
            radix_keys[k] = gp_radix_key##width((uint##width##_t)near.bits, &s.ordering);          \
            rights[k] = near.right;                                                                \
            exact[k] = near.is_exact;                                                              \
        }                                                                                          \
        if (s.foreign) {                                                                           \
            DESCEND(width, rights[k])                                                              \
        } else if (s.right) {                                                                      \
            DESCEND(width, true)                                                                   \
        } else {                                                                                   \
            DESCEND(width, false)                                                                  \
        }                                                                                          \
        for (int64_t k = 0; k < count && s.answer != GP_PLACE; k++) {                              \
            const bool is_there =                                                                  \
                exact[k] && found[k] < s.length &&                                                 \
                gp_radix_key##width(table[found[k] * s.step], &s.ordering) == radix_keys[k] &&     \
                !gp_is_key_of_nan(radix_keys[k], spec);                                            \
            found[k] = is_there == (s.answer == GP_IS_THERE);                                      \
        }                                                                                          \
    }
SEARCH(8)
SEARCH(16)
SEARCH(32)
SEARCH(64)

static void search_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    static void (*const searches[])(const gp_search_spec *, const char *, int64_t, int64_t,
                                    int64_t *) = {search8, search16, search32, search64};
    const gp_search_spec *s = spec;
    const int64_t stride = chunk->in[0].stride[strip->axis];
    const int64_t out_stride = chunk->out.stride[strip->axis];
    for (int64_t first = 0; first < strip->count; first += TOGETHER) {
        const int64_t count = gp_min(TOGETHER, strip->count - first);
        int64_t found[TOGETHER] = {0};
        searches[gp_ceil_log2(s->ordering.size)](
            s, gp_strip_at(strip, &chunk->in[0]) + first * stride, stride, count, found);
        // A bool is the first byte of its int64.
        gp_cpu_move(gp_strip_at(strip, &chunk->out) + first * out_stride, out_stride,
                    (const char *)found, sizeof *found, count,
                    s->answer == GP_PLACE ? sizeof *found : 1);
    }
}

gp_status gp_cpu_search(const gp_search_spec *spec, const gp_chunk *chunk) {
    gp_visit_strips(spec, chunk, chunk->extent, sizeof(int64_t), search_strip);
    return GP_OK;
}

// ---- Neighbours alone ----

enum { TASK_KEYS = GP_TASK_BYTES / sizeof(uint64_t) };

static void cast_task(void *context, int64_t task) {
    const gp_exact_cast c = *(const gp_exact_cast *)context;
    const int64_t end = gp_min((task + 1) * TASK_KEYS, c.count);
    for (int64_t k = task * TASK_KEYS; k < end; k++) gp_cast_one_exactly(&c, k);
}

gp_status gp_cpu_cast_exactly(const gp_exact_cast *spec) {
    gp_parallel_for(gp_ceil_div(spec->count, TASK_KEYS), cast_task, (void *)spec);
    return GP_OK;
}
