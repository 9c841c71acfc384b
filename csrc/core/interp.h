// Linear interpolation in a table of points, with the steps and so the bits of np.interp.
#ifndef GP_CORE_INTERP_H
#define GP_CORE_INTERP_H

#include <math.h>

#include "core/bits.h"

// The chunk is one line of float64, and its output is float64 or complex128.
typedef struct gp_interp_table {
    const double *xs; // which do not fall
    const double *ys; // [point][part]
    int64_t length;   // at least 1
    int parts;        // 2 for complex numbers, and else 1
    // The values before the first point and after the last, where they are not those points' own.
    bool has_left, has_right;
    double left[2], right[2];
    double period; // 0, or what each x is first reduced by
} gp_interp_table;

GP_INLINE double gp_within_period(double x, double period) {
    if (period == 0) return x;
    const double rest = fmod(x, period);
    return rest != rest ? NAN : rest < 0 ? rest + period : fabs(rest);
}

// For each x, the last point that is not after it, or else the first. The searches keep in step, so
// that their loads overlap.
GP_INLINE void gp_find_points(const gp_interp_table *t, int count, const double *x,
                              int64_t *points) {
    for (int k = 0; k < count; k++) points[k] = 0;
    for (int64_t left = t->length; left > 1; left -= left / 2)
        for (int k = 0; k < count; k++)
            points[k] += left / 2 & -(int64_t)(t->xs[points[k] + left / 2] <= x[k]);
}

// One part of the value at x, whose point has been found.
GP_INLINE double gp_interp_part(const gp_interp_table *t, double x, int64_t point, int part) {
    const double *xs = t->xs + point, *ys = t->ys + point * t->parts + part;
    const bool is_last = point == t->length - 1;
    if (x != x && t->length > 1) return part == 0 ? x : 0;
    if (x < xs[0]) return t->has_left ? t->left[part] : ys[0];
    if (is_last) return x > xs[0] && t->has_right ? t->right[part] : ys[0];
    if (x == xs[0]) return ys[0];
    const double next = ys[t->parts], rise = next - ys[0], run = xs[1] - xs[0];
    const double slope = t->parts == 1 ? rise / run : rise * (1 / run);
    // An infinity may give NaN from one end, and not from the other.
    double y = slope * (x - xs[0]) + ys[0];
    if (y != y) y = slope * (x - xs[1]) + next;
    return y == y ? y : ys[0] == next ? ys[0] : NAN;
}

#endif
