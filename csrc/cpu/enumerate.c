// The load-balancing search of core/ragged.h. Each task has as many elements as the others.
#include "core/ragged.h"
#include "cpu/internal.h"

enum { TASK_ELEMENTS = GP_TASK_BYTES / (2 * sizeof(int64_t)) };

// An element's segment, which is not before `low`. Strides that double pass over empty ones.
static int64_t gallop(const gp_enumeration *e, int64_t low, int64_t element) {
    int64_t stride = 1;
    for (; low + stride < e->segments && e->offsets[low + stride] <= element; stride *= 2)
        low += stride;
    return gp_segment_among(e->offsets, low, gp_min(stride, e->segments - low), element);
}

static void enumerate_task(void *context, int64_t task) {
    const gp_enumeration e = *(const gp_enumeration *)context;
    const int64_t end = gp_min((task + 1) * TASK_ELEMENTS, e.count);
    for (int64_t k = task * TASK_ELEMENTS, segment = 0; k < end; k++) {
        segment = gallop(&e, segment, e.first + k);
        if (e.ids != NULL) e.ids[k] = e.first_id + segment;
        if (e.places != NULL) e.places[k] = gp_place_in_segment(&e, segment, e.first + k);
    }
}

gp_status gp_cpu_enumerate(const gp_enumeration *spec) {
    gp_parallel_for(gp_ceil_div(spec->count, TASK_ELEMENTS), enumerate_task, (void *)spec);
    return GP_OK;
}
