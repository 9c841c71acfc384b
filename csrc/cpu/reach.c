// How far each window reaches (core/reach.h). A task searches for its first position's segment and
// window, and both then only move forward.
#include "core/reach.h"

#include "cpu/internal.h"

enum { TASK_POSITIONS = GP_TASK_BYTES / sizeof(uint64_t) };

static void reach_task(void *context, int64_t task) {
    const gp_reaching r = *(const gp_reaching *)context;
    const int64_t start = r.first + task * TASK_POSITIONS,
                  end = gp_min(start + TASK_POSITIONS, r.first + r.count);
    uint64_t found[GP_REACH_WORDS] = {0};
    int64_t passed = gp_offsets_up_to(&r, start);
    int64_t first = gp_first_in_span(
        &r, gp_max(gp_min(gp_segment_start(&r, passed), start), start - r.before), start);
    for (int64_t at = start; at < end; at++) {
        for (; passed < r.offset_count && gp_bound_at(r.offsets, passed) <= at; passed++)
            first = at;
        first = gp_max(first, at - r.before);
        while (r.times != NULL && first < at &&
               !gp_is_within_span(&r, gp_time_at(&r, first), gp_time_at(&r, at)))
            first++;
        const int finding = gp_note_reach(&r, at, passed, first);
        const uint64_t value = finding == GP_FURTHEST ? (uint64_t)(at - first) : ~(uint64_t)at;
        if (value > found[finding]) found[finding] = value;
    }
    for (int k = 0; r.findings != NULL && k < GP_REACH_WORDS; k++)
        gp_raise_word(&r.findings[k], found[k]);
}

gp_status gp_cpu_reach(const gp_reaching *spec) {
    gp_parallel_for(gp_ceil_div(spec->count, TASK_POSITIONS), reach_task, (void *)spec);
    return GP_OK;
}
