// Exponentially weighted means as scans. Each accumulator sums up a stretch of a line, in which the
// weight of all that came before shrinks by one factor, the *decay*, at every position. A NaN adds
// no value, but takes its position.
#ifndef GP_CORE_SMOOTHING_H
#define GP_CORE_SMOOTHING_H

#include <math.h>

#include "core/dtype.h"

// From `from` towards `to`. No weight is truly 0, so an infinity is never forgotten.
GP_INLINE double gp_blend(double from, double share_of_from, double to, double share_of_to) {
    if (from - from != 0 || to - to != 0) return from + to;
    return from == to ? to : from * share_of_from + to * share_of_to;
}

// ---- pandas' adjust=True: the mean of all values so far, each weighted by its age ----

typedef struct __attribute__((aligned(16))) gp_weighed {
    double mean;
    double weight;     // of the values, where the last one's is 1; or 0 if there is none
    double lead, tail; // the decay up to the last value, and after it
} gp_weighed;

GP_INLINE gp_weighed gp_make_weighed(double x, double decay) {
    const gp_weighed value = {x, 1, decay, 1}, gap = {x, 0, 1, decay};
    return x == x ? value : gap;
}

GP_INLINE gp_weighed gp_merge_weighed(gp_weighed a, gp_weighed b) {
    if (b.weight == 0) {
        a.tail *= b.tail;
        return a;
    }
    const double between = a.tail * b.lead, old = a.weight * between, share = 1 / (old + b.weight);
    if (a.weight > 0) b.mean = gp_blend(a.mean, old * share, b.mean, b.weight * share);
    b.weight += old;
    b.lead = a.lead * between;
    return b;
}

// ---- adjust=False: each value has the weight alpha, and the mean so far the decay since the last
// ----

// The mean at a stretch's end is a blend of the mean at its first value and of its later values.
typedef struct __attribute__((aligned(16))) gp_smoothed {
    double first, first_share; // its first value, or NaN if there is none
    double later, later_share; // the weighted mean of the others
    double lead;               // the decay up to the first value, over alpha
    double tail;               // the decay after the last
} gp_smoothed;

GP_INLINE gp_smoothed gp_make_smoothed(double x, double alpha) {
    const gp_smoothed one = {x, 1, x, 0, (1 - alpha) / alpha, x == x ? 1 : 1 - alpha};
    return one;
}

GP_INLINE gp_smoothed gp_merge_smoothed(gp_smoothed a, gp_smoothed b) {
    if (b.first != b.first) {
        a.tail *= b.tail;
        return a;
    }
    b.lead *= a.tail;
    if (a.first != a.first) return b;
    // b's first value shares its place with a's mean.
    const double taken = 1 / (b.lead + 1), left = b.lead < 1 ? b.lead * taken : 1 - taken;
    const double own = b.first_share * taken, kept = b.first_share * left;
    const double of_b = own + b.later_share, of_a = a.later_share * kept, all = of_a + of_b;
    if (of_b > 0) b.later = gp_blend(b.first, own / of_b, b.later, b.later_share / of_b);
    a.later = all > 0 ? gp_blend(a.later, of_a / all, b.later, of_b / all)
                      : gp_blend(a.later, 0, b.later, 1);
    a.later_share = all;
    a.first_share *= kept;
    a.tail = b.tail;
    return a;
}

GP_INLINE double gp_mean_of_smoothed(gp_smoothed a) {
    return gp_blend(a.first, a.first_share, a.later, a.later_share);
}

#endif
