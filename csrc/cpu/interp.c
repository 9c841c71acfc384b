// Linear interpolation in a table, a strip at a time.
#include "core/interp.h"

#include "cpu/strips.h"

enum { BLOCK = 128, TOGETHER = 32, LONGEST_COUNTED = 49 };

// As gp_find_points. If every x is between the first and the last, as sorted ones are, then all
// take the same turns while those two do.
GP_INLINE void find_together(gp_interp_table t, int count, const double *x, int64_t *points) {
    const double first = x[0], last = x[count - 1];
    const double lowest = first < last ? first : last, highest = first < last ? last : first;
    int64_t between = 0;
    for (int k = 0; k < count; k++) between += (x[k] >= lowest) & (x[k] <= highest);
    const double *xs = t.xs;
    for (; t.length > 1 && between == count; t.length -= t.length / 2) {
        const double met = t.xs[t.length / 2];
        if (met > lowest && met <= highest) break;
        if (met <= lowest) t.xs += t.length / 2;
    }
    gp_find_points(&t, count, x, points);
    for (int k = 0; k < count; k++) points[k] += t.xs - xs;
}

GP_VECTORISED static void find_points(const gp_interp_table *t, int count, const double *x,
                                      int64_t *restrict points) {
    int done = 0;
    for (; done + TOGETHER <= count; done += TOGETHER)
        find_together(*t, TOGETHER, x + done, points + done);
    gp_find_points(t, count - done, x + done, points + done);
}

// In a short table that does not fall, a point's number is that of the later ones which are not
// after x. Vectors count those sooner than a search finds it.
GP_VECTORISED static void count_points(const gp_interp_table *t, int count, const double *x,
                                       int64_t *restrict points) {
    memset(points, 0, count * sizeof *points);
    for (int64_t first = 1; first < t->length; first += 4) {
        double xs[4];
        for (int k = 0; k < 4; k++) xs[k] = first + k < t->length ? t->xs[first + k] : NAN;
        for (int k = 0; k < count; k++)
            points[k] += (int64_t)(xs[0] <= x[k]) + (int64_t)(xs[1] <= x[k]) +
                         (int64_t)(xs[2] <= x[k]) + (int64_t)(xs[3] <= x[k]);
    }
}

// As gp_interp_part for real values and at least two points, with no branch. Any NaN that it gives
// may be wrong, so it says whether there is one.
GP_VECTORISED static bool interpolate_reals(const gp_interp_table *t, int count, const double *x,
                                            const int64_t *points, double *restrict y) {
    const int64_t last = t->length - 1;
    const double *xs = t->xs, *ys = t->ys, last_x = xs[last], last_y = ys[last];
    const double right = t->has_right ? t->right[0] : last_y, left = t->left[0];
    const bool has_left = t->has_left;
    double ends[2][BLOCK][2]; // the x and the y of each line
    for (int k = 0; k < count; k++) {
        const int64_t point = gp_min(points[k], last - 1);
        memcpy(ends[0][k], xs + point, sizeof **ends);
        memcpy(ends[1][k], ys + point, sizeof **ends);
    }
    int64_t has_nan = 0;
    for (int k = 0; k < count; k++) {
        const double x0 = ends[0][k][0], y0 = ends[1][k][0], at = x[k];
        const double slope = (ends[1][k][1] - y0) / (ends[0][k][1] - x0);
        const double inside = at == x0 ? y0 : slope * (at - x0) + y0;
        const double before = has_left ? left : y0, after = at > last_x ? right : last_y;
        const double value = points[k] == last ? after : at < x0 ? before : inside;
        has_nan |= value != value;
        y[k] = value;
    }
    return has_nan;
}

typedef struct interpolation {
    gp_interp_table table;
    bool counts;
} interpolation;

static void interp_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    const interpolation *work = spec;
    const gp_interp_table t = work->table; // a copy, which no store can change
    const int count = (int)strip->count;
    double room[BLOCK], y[BLOCK];
    gp_block gathered;
    const double *x = (const double *)gp_read_strip(strip, chunk->in, sizeof *x, &gathered);
    for (int k = 0; t.period != 0 && k < count; k++) room[k] = gp_within_period(x[k], t.period);
    if (t.period != 0) x = room;
    int64_t points[BLOCK];
    (work->counts ? count_points : find_points)(&t, count, x, points);
    char *out = gp_strip_at(strip, &chunk->out);
    const int64_t stride = chunk->out.stride[strip->axis];
    if (t.parts > 1 || t.length == 1) {
        for (int k = 0; k < count; k++)
            for (int part = 0; part < t.parts; part++)
                ((double *)(out + k * stride))[part] = gp_interp_part(&t, x[k], points[k], part);
        return;
    }
    if (interpolate_reals(&t, count, x, points, y))
        for (int k = 0; k < count; k++)
            if (y[k] != y[k]) y[k] = gp_interp_part(&t, x[k], points[k], 0);
    gp_cpu_move(out, stride, (const char *)y, sizeof *y, count, sizeof *y);
}

gp_status gp_cpu_interp(const gp_interp_table *spec, const gp_chunk *chunk) {
    interpolation work = {*spec, spec->length <= LONGEST_COUNTED};
    for (int64_t k = 1; work.counts && k < spec->length; k++)
        work.counts = spec->xs[k - 1] <= spec->xs[k];
    gp_visit_strips(&work, chunk, chunk->extent, GP_BLOCK_BYTES / BLOCK, interp_strip);
    return GP_OK;
}
