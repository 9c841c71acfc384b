// Merging by merge path (core/merge.h). Each task makes one stretch of the result.
#include "core/merge.h"
#include "cpu/rows.h"

enum { TASK_ELEMENTS = 1 << 16 };

// The choice of an element is unpredictable, so it is made without a branch.
#define MERGE_WORDS(bits)                                                                          \
    static void merge##bits(const gp_merging m) {                                                  \
        const uint##bits##_t *a = (const void *)m.a, *b = (const void *)m.b;                       \
        uint##bits##_t *values = (void *)m.values;                                                 \
        int64_t i = 0, j = 0;                                                                      \
        while (i < m.a_length && j < m.b_length) {                                                 \
            const uint##bits##_t x = a[i], y = b[j];                                               \
            const int64_t takes_b =                                                                \
                gp_radix_key##bits(y, &m.ordering) < gp_radix_key##bits(x, &m.ordering);           \
            const int64_t from_a = m.a_first + i, from_b = m.b_first + j;                          \
            if (values != NULL) values[i + j] = x ^ ((x ^ y) & (uint##bits##_t)(0 - takes_b));     \
            if (m.positions != NULL) m.positions[i + j] = from_a ^ ((from_a ^ from_b) & -takes_b); \
            i += 1 - takes_b;                                                                      \
            j += takes_b;                                                                          \
        }                                                                                          \
        const bool is_a = i < m.a_length;                                                          \
        const int64_t done = i + j, left = m.a_length + m.b_length - done;                         \
        if (values != NULL) memcpy(values + done, is_a ? a + i : b + j, left * sizeof *values);    \
        for (int64_t k = 0; m.positions != NULL && k < left; k++)                                  \
            m.positions[done + k] = (is_a ? m.a_first + i : m.b_first + j) + k;                    \
    }
MERGE_WORDS(8)
MERGE_WORDS(16)
MERGE_WORDS(32)
MERGE_WORDS(64)

static void merge_stretch(void *context, int64_t task) {
    gp_merging m = *(const gp_merging *)context;
    const int size = m.ordering.size;
    const int64_t first = task * TASK_ELEMENTS;
    const int64_t count = gp_min(m.a_length + m.b_length - first, TASK_ELEMENTS);
    const int64_t split = gp_merge_split(&m, first);
    m.a_length = gp_merge_share(split, gp_merge_split(&m, first + count), count);
    m.b_length = count - m.a_length;
    m.a += split * size;
    m.a_first += split;
    m.b += (first - split) * size;
    m.b_first += first - split;
    if (m.values != NULL) m.values += first * size;
    if (m.positions != NULL) m.positions += first;
    (size == 1 ? merge8 : size == 2 ? merge16 : size == 4 ? merge32 : merge64)(m);
}

gp_status gp_cpu_merge(const gp_merging *spec) {
    return gp_run_in_waves(spec->progress,
                           gp_ceil_div(spec->a_length + spec->b_length, TASK_ELEMENTS),
                           merge_stretch, (void *)spec);
}
