// How far each window reaches (window.h) if it is a span of times, or stays within a segment.
#ifndef GP_CORE_REACH_H
#define GP_CORE_REACH_H

#include "core/ragged.h"

// What is found along the way. Each word starts as 0, and the first two keep the highest ~position.
enum { GP_FIRST_UNSORTED, GP_FIRST_MISSING, GP_FURTHEST, GP_REACH_WORDS };

typedef struct gp_reaching {
    int64_t first, count;  // the positions, of which there is at least one
    int64_t before, after; // no window reaches further
    // NULL, or dense times from the position `first_time` on: int64, uint64, float64 or GP_TIME.
    const uint64_t *times;
    int64_t first_time;
    gp_dtype dtype;
    uint64_t most_ticks;    // by which an integer time may be earlier
    double span, span_rest; // a float must be earlier by less than their sum
    // Any number that never fall. What precedes the first and what follows the last are segments
    // too.
    gp_bounds offsets;
    int64_t offset_count;
    uint32_t *behind, *ahead; // for each position; either may be NULL
    uint64_t *findings;       // or NULL
} gp_reaching;

GP_INLINE uint64_t gp_time_at(const gp_reaching *r, int64_t position) {
    return r->times[position - r->first_time];
}

GP_INLINE bool gp_is_missing_time(const gp_reaching *r, uint64_t time) {
    const double real = gp_f64_of_bits(time);
    return r->dtype == GP_F64 ? real - real != 0 : r->dtype == GP_TIME && time == 1ULL << 63;
}

GP_INLINE bool gp_is_earlier(const gp_reaching *r, uint64_t a, uint64_t b) {
    if (r->dtype == GP_F64) return gp_f64_of_bits(a) < gp_f64_of_bits(b);
    return r->dtype == GP_U64 ? a < b : (int64_t)a < (int64_t)b;
}

// Exactly: a difference of floats that rounds to the span is decided by its error (Knuth's TwoSum).
GP_INLINE bool gp_is_within_span(const gp_reaching *r, uint64_t earlier, uint64_t later) {
    if (r->dtype != GP_F64) return later - earlier <= r->most_ticks;
    const double a = gp_f64_of_bits(later), b = -gp_f64_of_bits(earlier), gap = a + b;
    if (gap != r->span || gap == INFINITY) return gap <= r->span;
    const double of_b = gap - a;
    return (a - (gap - of_b)) + (b - of_b) < r->span_rest;
}

// The number of offsets up to a position, so that its segment ends at the next one.
GP_INLINE int64_t gp_offsets_up_to(const gp_reaching *r, int64_t position) {
    if (r->offset_count == 0 || gp_bound_at(r->offsets, 0) > position) return 0;
    return gp_segment_among(r->offsets, 0, r->offset_count, position) + 1;
}

GP_INLINE int64_t gp_segment_start(const gp_reaching *r, int64_t passed) {
    return passed == 0 ? 0 : gp_bound_at(r->offsets, passed - 1);
}

// The first position of a window, which is not before `low`. The steps double, and then halve.
GP_INLINE int64_t gp_first_in_span(const gp_reaching *r, int64_t low, int64_t position) {
    if (r->times == NULL) return low;
    const uint64_t own = gp_time_at(r, position);
    int64_t step = 1;
    for (; position - step >= low && gp_is_within_span(r, gp_time_at(r, position - step), own);
         step *= 2)
        position -= step;
    for (step /= 2; step > 0; step /= 2)
        if (position - step >= low && gp_is_within_span(r, gp_time_at(r, position - step), own))
            position -= step;
    return position;
}

// Stores the reach of a position whose window starts at `first`, and gives what is wrong with its
// time, or else GP_FURTHEST.
GP_INLINE int gp_note_reach(const gp_reaching *r, int64_t position, int64_t passed, int64_t first) {
    const int64_t end = passed < r->offset_count ? gp_bound_at(r->offsets, passed) : INT64_MAX;
    if (r->behind != NULL) r->behind[position - r->first] = (uint32_t)(position - first);
    if (r->ahead != NULL)
        r->ahead[position - r->first] =
            (uint32_t)gp_min(gp_min(r->after, gp_max(end - position, 1) - 1), UINT32_MAX);
    if (r->findings == NULL) return GP_FURTHEST;
    const uint64_t own = gp_time_at(r, position);
    if (gp_is_missing_time(r, own)) return GP_FIRST_MISSING;
    const bool falls = position > gp_segment_start(r, passed) &&
                       gp_is_earlier(r, own, gp_time_at(r, position - 1));
    return falls ? GP_FIRST_UNSORTED : GP_FURTHEST;
}

#endif
