// The load-balancing search of core/ragged.h, and the check of its ranges. Each task has as many
// elements as the others.
#include "core/ragged.h"
#include "cpu/internal.h"

enum { TASK_ELEMENTS = GP_TASK_BYTES / (2 * sizeof(int64_t)), BLOCK = 512, SHORT = 4 };

// ---- enumerate ----

// An element's segment, which is not before `low`. Strides that double pass over empty ones.
GP_INLINE int64_t gallop(const gp_enumeration *e, int64_t low, int64_t element) {
    int64_t stride = 1;
    for (; low + stride < e->segments && gp_bound_at(e->offsets, low + stride) <= element;
         stride *= 2)
        low += stride;
    return gp_segment_among(e->offsets, low, gp_min(stride, e->segments - low), element);
}

// Fills in a block's segments, from that of its first element. Each segment marks its start, so no
// branch depends on their lengths, unless so many are empty that searching is quicker.
static void find_segments(const gp_enumeration *e, int64_t low, int64_t first, int count,
                          int64_t *segments) {
    const int64_t high = gallop(e, low, (int64_t)((uint64_t)first + count - 1));
    if (high - low > (int64_t)SHORT * BLOCK) {
        for (int k = 0; k < count; k++)
            segments[k] = low = gallop(e, low, (int64_t)((uint64_t)first + k));
        return;
    }
    for (int k = 0; k < count; k++) segments[k] = low;
    for (int64_t segment = low + 1; segment <= high; segment++)
        segments[((uint64_t)gp_bound_at(e->offsets, segment) - first) % BLOCK] = segment;
    if (high == low) return;
    for (int k = 0; k < count; k++) segments[k] = low = gp_max(low, segments[k]);
}

// `size` is a constant.
GP_INLINE void store_as(char *restrict out, const char *table, int64_t size, int count,
                        const int64_t *numbers) {
    for (int k = 0; k < count; k++)
        gp_store_bits(out + k * size,
                      table == NULL ? (uint64_t)numbers[k]
                                    : gp_load_bits(table + numbers[k] * size, (int)size),
                      (int)size);
}

GP_VECTORISED static void store(const gp_enumeration *e, int64_t index, int count,
                                const int64_t *numbers) {
    char *out = e->out + index * e->size;
    switch (e->size) {
    case 1: store_as(out, e->table, 1, count, numbers); break;
    case 2: store_as(out, e->table, 2, count, numbers); break;
    case 4: store_as(out, e->table, 4, count, numbers); break;
    default: store_as(out, e->table, 8, count, numbers);
    }
}

static void enumerate_task(void *context, int64_t task) {
    const gp_enumeration e = *(const gp_enumeration *)context;
    const int64_t end = gp_min((task + 1) * TASK_ELEMENTS, e.count);
    int64_t numbers[BLOCK];
    for (int64_t index = task * TASK_ELEMENTS, low = 0; index < end; index += BLOCK) {
        const int count = (int)gp_min(end - index, BLOCK);
        const int64_t first = gp_element_of(&e, index);
        find_segments(&e, gallop(&e, low, first), first, count, numbers);
        low = numbers[count - 1];
        for (int k = 0; k < count; k++)
            numbers[k] = e.gives_places ? (int64_t)gp_place_of(&e, numbers[k], (uint64_t)first + k)
                                        : e.first_id + numbers[k];
        store(&e, index, count, numbers);
    }
}

gp_status gp_cpu_enumerate(const gp_enumeration *spec) {
    gp_parallel_for(gp_ceil_div(spec->count, TASK_ELEMENTS), enumerate_task, (void *)spec);
    return GP_OK;
}

// ---- check_ranges ----

static void check_task(void *context, int64_t task) {
    const gp_range_check c = *(const gp_range_check *)context;
    uint64_t found[GP_CHECK_WORDS + 1] = {0};
    for (int64_t k = gp_min((task + 1) * TASK_ELEMENTS, c.count) - 1; k >= task * TASK_ELEMENTS;
         k--)
        found[gp_check_range(&c, k, gp_bound_at(c.starts, k), gp_bound_at(c.stops, k))] = ~k;
    for (int finding = 0; finding < GP_SPANNED; finding++)
        gp_raise_word(c.findings + finding, found[finding]);
}

gp_status gp_cpu_check_ranges(const gp_range_check *spec) {
    spec->findings[GP_SPANNED] = gp_spanned_by(spec);
    gp_parallel_for(gp_ceil_div(spec->count, TASK_ELEMENTS), check_task, (void *)spec);
    return GP_OK;
}
