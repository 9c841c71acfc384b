// Between flat indices and coordinates, a strip at a time.
#include "core/ravel.h"

#include "core/divisor.h"
#include "cpu/indices.h"
#include "cpu/strips.h"

GP_INLINE uint32_t quotient(uint32_t dividend, int64_t value, gp_divisor divisor) {
    return value == 1 ? dividend : gp_quotient(dividend, divisor);
}

// The usual strip has dense sums and every index inside its axis, and its loops are vectorised.
// For any other this does nothing, and gives false. `out` may be `sums` or the indices.
GP_VECTORISED static bool ravel_inside(gp_raveling s, const char *given, const int64_t *sums,
                                       int64_t *out, int64_t count) {
    int64_t indices[GP_BLOCK_BYTES / sizeof(int64_t)];
    if (!gp_check_block((gp_indices){given, gp_dtype_size(s.dtype), count, s.length, 0}, indices) ||
        (s.ignores_bad && sums != NULL) || (s.unravels > 0 && s.length > INT32_MAX))
        return false;
    if (s.unravels > 0) {
        const gp_divisor by_weight = gp_divisor_of(gp_max(s.weight, 2)),
                         by_size = gp_divisor_of(gp_max(s.unravels, 2));
        for (int64_t k = 0; k < count; k++) {
            const uint32_t rest = quotient((uint32_t)indices[k], s.weight, by_weight);
            out[k] = rest - quotient(rest, s.unravels, by_size) * (uint32_t)s.unravels;
        }
    } else if (sums == NULL) {
        for (int64_t k = 0; k < count; k++) out[k] = s.origin + indices[k] * s.weight;
    } else {
        GP_INDEPENDENT
        for (int64_t k = 0; k < count; k++) out[k] = sums[k] + indices[k] * s.weight;
    }
    return true;
}

static void ravel_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    // These are copies, which no store can change.
    const gp_raveling s = *(const gp_raveling *)spec;
    const gp_span indices = chunk->in[0], sums = chunk->in[1], out = chunk->out;
    const int64_t first = strip->start[GP_LENGTH], end = first + strip->count;
    gp_block room;
    if (out.data != NULL && out.stride[GP_LENGTH] == sizeof(int64_t) &&
        (sums.data == NULL || sums.stride[GP_LENGTH] == sizeof(int64_t)) &&
        ravel_inside(s, gp_read_strip(strip, &indices, gp_dtype_size(s.dtype), &room),
                     sums.data == NULL ? NULL : (const int64_t *)sums.data + first,
                     (int64_t *)out.data + first, strip->count))
        return;
    for (int64_t k = first; k < end; k++) {
        const int64_t index = gp_read_index(&s, &indices, k);
        if (gp_is_bad_index(&s, index))
            gp_raise_word(s.first_bad, ~(uint64_t)(chunk->position + k));
        if (out.data != NULL)
            *(int64_t *)(out.data + k * out.stride[GP_LENGTH]) =
                gp_ravel_step(&s, index, gp_sum_so_far(&s, &sums, k));
    }
}

gp_status gp_cpu_ravel(const gp_raveling *spec, const gp_chunk *chunk) {
    gp_visit_strips(spec, chunk, chunk->extent, sizeof(int64_t), ravel_strip);
    return GP_OK;
}

// ---- Several axes at once ----

enum { TASK_INDICES = 1 << 14, BLOCK = GP_BLOCK_BYTES / sizeof(int64_t) };

GP_VECTORISED static void split_off(int64_t *restrict flat, int64_t count, int64_t size,
                                    int64_t *restrict coordinates) {
    int64_t bits = size;
    for (int64_t k = 0; k < count; k++) bits |= flat[k];
    const gp_divisor divisor = gp_divisor_of(gp_min(gp_max(size, 2), INT32_MAX));
    for (int64_t k = 0; bits <= INT32_MAX && k < count; k++) {
        const uint32_t rest = quotient((uint32_t)flat[k], size, divisor);
        coordinates[k] = (uint32_t)flat[k] - rest * (uint32_t)size;
        flat[k] = rest;
    }
    for (int64_t k = 0; bits > INT32_MAX && k < count; k++) {
        coordinates[k] = flat[k] % size;
        flat[k] /= size;
    }
}

static void unravel_task(void *context, int64_t task) {
    const gp_unraveling *s = context;
    const int64_t end = gp_min((task + 1) * TASK_INDICES, s->count);
    for (int64_t first = task * TASK_INDICES; first < end; first += BLOCK)
        for (int axis = 0; axis < s->axis_count; axis++)
            split_off(s->flat + first, gp_min(BLOCK, end - first), s->axes[axis].size,
                      s->axes[axis].coordinates + first);
}

gp_status gp_cpu_unravel(const gp_unraveling *spec) {
    gp_parallel_for(gp_ceil_div(spec->count, TASK_INDICES), unravel_task, (void *)spec);
    return GP_OK;
}
