// *Ragged* data is a flat array that `offsets` cut into segments: segment s has the elements from
// offsets[s] up to offsets[s + 1].
#ifndef GP_CORE_RAGGED_H
#define GP_CORE_RAGGED_H

#include "core/dtype.h"

// Tells each of a stretch of elements which segment it is in, and where. This is a *load-balancing
// search*: the work is split by elements, so its speed does not depend on the segments' lengths.
//
// An element's segment is the last one that starts at or before it, or else the first. Offsets that
// fall give some segment, and do no harm unless there is a `table`.
typedef struct gp_enumeration {
    const int64_t *offsets; // one for each segment
    int64_t segments;       // at least 1
    int64_t first, count;   // the stretch, which is not empty
    // Either result may be NULL. Each has `count` elements.
    int64_t *ids; // the segment, plus `first_id`
    int64_t first_id;
    // The place in the segment. If there are `starts`, the segment's is added. If there is a
    // `table`, the result is what that has there.
    int64_t *places;
    const int64_t *starts, *table;
} gp_enumeration;

// An element's segment, given that it is one of the `count` from `low` on.
GP_INLINE int64_t gp_segment_among(const int64_t *offsets, int64_t low, int64_t count,
                                   int64_t element) {
    for (; count > 1; count -= count / 2)
        if (offsets[low + count / 2] <= element) low += count / 2;
    return low;
}

GP_INLINE int64_t gp_place_in_segment(const gp_enumeration *e, int64_t segment, int64_t element) {
    const uint64_t start = e->starts == NULL ? 0 : e->starts[segment];
    const int64_t place = (int64_t)(start + element - e->offsets[segment]);
    return e->table == NULL ? place : e->table[place];
}

#endif
