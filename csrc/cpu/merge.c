// Merging by merge path (core/merge.h). Each task makes one stretch of the result.
//
// Each step of a merge waits for the loads that the step before it chose. So a task cuts its
// stretch into *lanes*, and takes a step of each in turn.
#include "core/merge.h"
#include "cpu/rows.h"

enum { LANES = 4, LANE_ELEMENTS = 1 << 14, TASK_ELEMENTS = LANES * LANE_ELEMENTS };

// What is left of a lane. Its next element goes to the place a + b of the result.
typedef struct lane {
    int64_t a, b, a_end, b_end;
} lane;

// Merges until one of the lanes has used up one of its arrays. The choice of an element is
// unpredictable, so it is made without a branch.
GP_INLINE void merge_lanes(const gp_merging *m, lane *lanes, int count, size_t size) {
    for (;;) {
        int64_t steps = LANE_ELEMENTS;
        for (const lane *l = lanes; l < lanes + count; l++)
            steps = gp_min(steps, gp_min(l->a_end - l->a, l->b_end - l->b));
        if (steps == 0) return;
        for (; steps > 0; steps--)
#pragma GCC unroll 4
            for (int k = 0; k < count; k++) {
                lane *l = &lanes[k];
                const int64_t place = l->a + l->b;
                uint64_t x = 0, y = 0;
                memcpy(&x, m->a + l->a * size, size);
                memcpy(&y, m->b + l->b * size, size);
                const int64_t takes_b =
                    gp_radix_key_of_bits(y, &m->ordering) < gp_radix_key_of_bits(x, &m->ordering);
                const int64_t from_a = m->a_first + l->a, from_b = m->b_first + l->b;
                x ^= (x ^ y) & -takes_b;
                if (m->values != NULL) memcpy(m->values + place * size, &x, size);
                if (m->positions != NULL)
                    m->positions[place] = from_a ^ ((from_a ^ from_b) & -takes_b);
                l->a += 1 - takes_b;
                l->b += takes_b;
            }
    }
}

// For a lane that has only one array left.
static void copy_rest(const gp_merging *m, const lane *l) {
    const bool is_a = l->a < l->a_end;
    const int64_t place = l->a + l->b, count = l->a_end + l->b_end - place, size = m->ordering.size;
    if (m->values != NULL)
        memcpy(m->values + place * size, is_a ? m->a + l->a * size : m->b + l->b * size,
               count * size);
    for (int64_t k = 0; m->positions != NULL && k < count; k++)
        m->positions[place + k] = (is_a ? m->a_first + l->a : m->b_first + l->b) + k;
}

GP_INLINE void merge_as(const gp_merging *spec, const lane *given, int size) {
    gp_merging m = *spec;
    m.ordering.size = size; // a constant from here on
    lane lanes[LANES];
    memcpy(lanes, given, sizeof lanes);
    merge_lanes(&m, lanes, LANES, size);
    for (int k = 0; k < LANES; k++) {
        lane alone = lanes[k];
        merge_lanes(&m, &alone, 1, size);
        copy_rest(spec, &alone);
    }
}

static void merge_stretch(void *context, int64_t task) {
    const gp_merging *m = context;
    const int64_t length = m->a_length + m->b_length;
    lane lanes[LANES];
    int64_t first = task * TASK_ELEMENTS, split = gp_merge_split(m, first);
    for (lane *l = lanes; l < lanes + LANES; l++) {
        const int64_t count = gp_min(length - first, LANE_ELEMENTS);
        const int64_t next = gp_merge_split(m, first + count);
        const int64_t a_end = split + gp_merge_share(split, next, count);
        *l = (lane){split, first - split, a_end, first + count - a_end};
        first += count;
        split = next;
    }
    if (m->ordering.size == 1) merge_as(m, lanes, 1);
    if (m->ordering.size == 2) merge_as(m, lanes, 2);
    if (m->ordering.size == 4) merge_as(m, lanes, 4);
    if (m->ordering.size == 8) merge_as(m, lanes, 8);
}

gp_status gp_cpu_merge(const gp_merging *spec) {
    return gp_run_in_waves(spec->progress,
                           gp_ceil_div(spec->a_length + spec->b_length, TASK_ELEMENTS),
                           merge_stretch, (void *)spec);
}
