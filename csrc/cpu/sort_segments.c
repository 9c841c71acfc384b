// Sorting segments (core/sort_segments.h). A task takes the segments that start in its stretch of
// the array, and gives neighbours of one length to the sort of rows together.
#include <stdatomic.h>

#include "core/merge.h"
#include "core/sort_segments.h"
#include "cpu/rows.h"
#include "runtime/host_memory.h"
#include "runtime/progress.h"

enum { TASK_ELEMENTS = 1 << 15, TASK_SEGMENTS = 1 << 16 };

// Up to this length, a segment takes less time to sort here than a sort of rows takes to start,
// unless there are many of its length in a row.
enum { TINY = 16, MANY = 8 };

static void survey_some(void *context, int64_t task) {
    const gp_segment_sorting s = *(const gp_segment_sorting *)context;
    const int64_t end = gp_min((task + 1) * TASK_SEGMENTS, s.segments);
    bool is_bad = false;
    for (int64_t index = task * TASK_SEGMENTS; index < end; index++) {
        const gp_segment segment = gp_segment_at(&s, index);
        is_bad |= segment.length < 0;
        if (segment.length > GP_LONGEST_SHORT_SEGMENT) gp_list_long_segment(&s, segment);
    }
    if (is_bad) gp_add_to_survey(&s.survey->is_bad, 1);
}

typedef struct work {
    const gp_segment_sorting *sorting;
    // Task k writes only from limits[k] to limits[k + 1]. Another thread may change the offsets,
    // and two sorts in the same memory would lead each other out of it.
    int64_t *limits;
    _Atomic bool lacks_memory;
} work;

// An element's place is the number of those that precede it.
GP_INLINE void sort_tiny(const gp_segment_sorting *s, gp_segment segment, size_t size) {
    uint64_t radix_keys[TINY];
    for (int k = 0; k < segment.length; k++)
        radix_keys[k] = gp_radix_key_at(s->from, segment.start + k, &s->ordering);
    for (int k = 0; k < segment.length; k++) {
        int64_t place = segment.start;
        for (int other = 0; other < segment.length; other++)
            place += (radix_keys[other] < radix_keys[k]) |
                     ((radix_keys[other] == radix_keys[k]) & (other < k));
        if (s->values != NULL)
            memcpy(s->values + place * size, s->from + (segment.start + k) * size, size);
        else
            s->positions[place] = s->first + segment.start + k;
    }
}

static gp_status sort_rows(const gp_segment_sorting *s, gp_segment first, int64_t rows) {
    gp_progress unwatched = {0};
    const gp_sorting sorting = {
        .ordering = s->ordering,
        .rows = rows,
        .length = first.length,
        .count = first.length,
        .from = s->from + first.start * s->ordering.size,
        .values = s->values == NULL ? NULL : s->values + first.start * s->ordering.size,
        .positions = s->positions == NULL ? NULL : s->positions + first.start,
        .progress = &unwatched};
    GP_TRY(gp_cpu_sort(&sorting));
    for (int64_t at = 0; s->positions != NULL && at < rows * first.length; at += first.length)
        for (int64_t k = 0; k < first.length; k++)
            sorting.positions[at + k] += s->first + first.start + at;
    return GP_OK;
}

// The first segment that starts at this element or after it.
static int64_t segment_from(const gp_segment_sorting *s, int64_t element) {
    int64_t index = 0;
    for (int64_t left = s->segments; left > 0; left /= 2)
        if (gp_segment_start(s, index + left / 2) < (uint64_t)element) index += left - left / 2;
    return index;
}

static void sort_some(void *context, int64_t task) {
    work *w = context;
    const gp_segment_sorting s = *w->sorting;
    const int64_t end = segment_from(&s, gp_min((task + 1) * TASK_ELEMENTS, s.length));
    const int64_t low = w->limits[task], high = w->limits[task + 1];
    for (int64_t index = segment_from(&s, task * TASK_ELEMENTS), rows = 1; index < end;
         index += rows, rows = 1) {
        const gp_segment segment = gp_segment_at(&s, index);
        if (segment.length <= 0 || segment.length > GP_LONGEST_SHORT_SEGMENT) continue;
        if (segment.start < low || segment.start + segment.length > high) continue;
        while (index + rows < end && segment.start + (rows + 1) * segment.length <= high &&
               gp_segment_at(&s, index + rows).length == segment.length)
            rows++;
        if (segment.length > TINY || rows >= MANY) {
            if (sort_rows(&s, segment, rows) != GP_OK) w->lacks_memory = true;
            continue;
        }
        rows = 1;
        if (s.ordering.size == 8) sort_tiny(&s, segment, 8);
        if (s.ordering.size == 4) sort_tiny(&s, segment, 4);
        if (s.ordering.size < 4) sort_tiny(&s, segment, s.ordering.size);
    }
}

gp_status gp_cpu_sort_segments(const gp_segment_sorting *spec) {
    if (spec->surveyed == NULL) {
        spec->survey->is_bad = !gp_segments_cover_all(spec);
        return gp_run_in_waves(spec->progress, gp_ceil_div(spec->segments, TASK_SEGMENTS),
                               survey_some, (void *)spec);
    }
    const int64_t tasks = gp_ceil_div(spec->length, TASK_ELEMENTS);
    void *limits = NULL;
    GP_TRY(gp_host_allocate((tasks + 1) * (int64_t)sizeof(int64_t), &limits));
    work w = {spec, limits, false};
    w.limits[0] = 0;
    w.limits[tasks] = spec->length;
    for (int64_t task = 1; task < tasks; task++) {
        const uint64_t start = gp_segment_start(spec, segment_from(spec, task * TASK_ELEMENTS));
        w.limits[task] = gp_min(gp_max((int64_t)start, w.limits[task - 1]), spec->length);
    }
    const gp_status status = gp_run_in_waves(spec->progress, tasks, sort_some, &w);
    gp_host_release(limits);
    if (status != GP_OK || !w.lacks_memory) return status;
    return gp_fail(GP_OUT_OF_MEMORY, "could not allocate host memory to sort a segment");
}
