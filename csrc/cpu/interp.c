// Linear interpolation in a table, a strip at a time.
#include "core/interp.h"

#include "cpu/strips.h"

enum { BLOCK = GP_BLOCK_BYTES / sizeof(double), TOGETHER = 32 };

// As gp_find_points. While the lowest and the highest x take the same turns, so do all the others,
// so sorted ones share most of their search.
static void find_points(gp_interp_table t, int count, const double *x, int64_t *points) {
    double lowest = INFINITY, highest = -INFINITY;
    bool has_nan = false;
    for (int k = 0; k < count; k++) {
        lowest = lowest < x[k] ? lowest : x[k];
        highest = highest > x[k] ? highest : x[k];
        has_nan |= x[k] != x[k];
    }
    const double *xs = t.xs;
    for (; t.length > 1 && !has_nan; t.length -= t.length / 2) {
        const double met = t.xs[t.length / 2];
        if (met > lowest && met <= highest) break;
        if (met <= lowest) t.xs += t.length / 2;
    }
    gp_find_points(&t, count, x, points);
    for (int k = 0; k < count; k++) points[k] += t.xs - xs;
}

static void interp_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    const gp_interp_table t = *(const gp_interp_table *)spec; // a copy, which no store can change
    const int count = (int)strip->count;
    gp_block room;
    const double *given = (const double *)gp_read_strip(strip, chunk->in, sizeof *given, &room);
    double x[BLOCK];
    int64_t points[BLOCK];
    for (int k = 0; k < count; k++) x[k] = gp_within_period(given[k], t.period);
    for (int k = 0; k < count; k += TOGETHER)
        find_points(t, (int)gp_min(count - k, TOGETHER), x + k, points + k);
    char *out = gp_strip_at(strip, &chunk->out);
    const int64_t stride = chunk->out.stride[strip->axis];
    if (t.parts == 1)
        for (int k = 0; k < count; k++)
            *(double *)(out + k * stride) = gp_interp_part(&t, x[k], points[k], 0);
    else
        for (int k = 0; k < 2 * count; k++)
            ((double *)(out + k / 2 * stride))[k % 2] =
                gp_interp_part(&t, x[k / 2], points[k / 2], k % 2);
}

gp_status gp_cpu_interp(const gp_interp_table *spec, const gp_chunk *chunk) {
    gp_visit_strips(spec, chunk, chunk->extent, sizeof(double), interp_strip);
    return GP_OK;
}
