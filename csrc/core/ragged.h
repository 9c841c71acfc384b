// *Ragged* data is a flat array that `offsets` cut into segments: segment s has the elements from
// offsets[s] up to offsets[s + 1].
#ifndef GP_CORE_RAGGED_H
#define GP_CORE_RAGGED_H

#include "core/errors.h"
#include "core/monoid.h"

// Offsets, starts or stops, as dense int32 or int64. Without `data`, they are all 0.
typedef struct gp_bounds {
    const void *data;
    bool wide;
} gp_bounds;

GP_INLINE int64_t gp_bound_at(gp_bounds list, int64_t index) {
    if (list.data == NULL) return 0;
    return list.wide ? ((const int64_t *)list.data)[index] : ((const int32_t *)list.data)[index];
}

// ---- enumerate ----

// Tells each of a stretch of elements which segment it is in, or where in that. This is a
// *load-balancing search*: the work is split by elements, so its speed does not depend on the
// segments' lengths.
//
// An element's segment is the last one that starts at or before it. Offsets that fall give some
// segment, and do no harm unless places are looked up in a `table`.
typedef struct gp_enumeration {
    gp_bounds offsets;    // one for each segment
    int64_t segments;     // at least 1
    int64_t first, count; // the stretch, counted from the first offset. It is not empty.
    // An element's *number* is its segment plus `first_id`, or else its place in the segment plus
    // the segment's element of `starts`.
    bool gives_places;
    int64_t first_id;
    gp_bounds starts;
    const char *table; // unless this is NULL, each number is replaced with its element there
    int size;          // of those, and of the dense results: 1, 2, 4 or 8
    char *out;
} gp_enumeration;

// The sum wraps, so that no offsets can overflow it.
GP_INLINE int64_t gp_element_of(const gp_enumeration *e, int64_t index) {
    return (int64_t)((uint64_t)gp_bound_at(e->offsets, 0) + e->first + index);
}

// An element's segment, given that it is one of the `count` from `low` on.
GP_INLINE int64_t gp_segment_among(gp_bounds offsets, int64_t low, int64_t count, int64_t element) {
    for (; count > 1; count -= count / 2)
        if (gp_bound_at(offsets, low + count / 2) <= element) low += count / 2;
    return low;
}

GP_INLINE uint64_t gp_place_of(const gp_enumeration *e, int64_t segment, uint64_t element) {
    return element + gp_bound_at(e->starts, segment) - gp_bound_at(e->offsets, segment);
}

// ---- check_ranges ----

// What a check finds. Each word starts as 0, and the first two keep the highest ~position.
enum { GP_FIRST_BAD, GP_FIRST_LONG, GP_SPANNED, GP_CHECK_WORDS };

// Checks ranges. Segments are those from each offset to the next.
typedef struct gp_range_check {
    gp_bounds starts, stops;
    int64_t count;                        // at least 1
    bool unsigned_starts, unsigned_stops; // so one that is negative is bad
    uint64_t longest;                     // a range that is longer is *long*
    int64_t *lengths;                     // or NULL. That of a bad range is 0.
    // A GPU records errors instead if these are NULL: the kind for a bad range, GP_LONG_SEGMENT,
    // and GP_WRONG_SIZE unless the ranges span `size` or that is negative.
    uint64_t *findings;
    gp_error_kind kind;
    int64_t size;
} gp_range_check;

// Writes its length, and gives GP_FIRST_BAD, GP_FIRST_LONG or else GP_CHECK_WORDS.
GP_INLINE int gp_check_range(const gp_range_check *c, int64_t index, int64_t start, int64_t stop) {
    const uint64_t length = (uint64_t)stop - start;
    const bool is_bad = stop < start || length > INT64_MAX || (c->unsigned_starts && start < 0) ||
                        (c->unsigned_stops && stop < 0);
    if (c->lengths != NULL) c->lengths[index] = is_bad ? 0 : (int64_t)length;
    return is_bad ? GP_FIRST_BAD : length > c->longest ? GP_FIRST_LONG : GP_CHECK_WORDS;
}

// From the first start to the last stop.
GP_INLINE int64_t gp_spanned_by(const gp_range_check *c) {
    return (int64_t)((uint64_t)gp_bound_at(c->stops, c->count - 1) - gp_bound_at(c->starts, 0));
}

#endif
