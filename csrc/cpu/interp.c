// Linear interpolation in a table, a strip at a time.
#include "core/interp.h"

#include "cpu/strips.h"

enum { BLOCK = GP_BLOCK_BYTES / sizeof(double) };

static void interp_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    const gp_interp_table t = *(const gp_interp_table *)spec; // a copy, which no store can change
    const int count = (int)strip->count;
    gp_block room;
    const double *given = (const double *)gp_read_strip(strip, chunk->in, sizeof *given, &room);
    double x[BLOCK];
    int64_t points[BLOCK];
    for (int k = 0; k < count; k++) x[k] = gp_within_period(given[k], t.period);
    gp_find_points(&t, count, x, points);
    char *out = gp_strip_at(strip, &chunk->out);
    for (int k = 0; k < count; k++, out += chunk->out.stride[strip->axis])
        for (int part = 0; part < t.parts; part++)
            ((double *)out)[part] = gp_interp_part(&t, x[k], points[k], part);
}

gp_status gp_cpu_interp(const gp_interp_table *spec, const gp_chunk *chunk) {
    gp_visit_strips(spec, chunk, chunk->extent, sizeof(double), interp_strip);
    return GP_OK;
}
