// Merging two sorted arrays by *merge path* (Odeh, Green, Mwassi, Shmueli and Birk). The first d
// elements of the result are the first i of `a` and the first d - i of `b`. That i is the *split*
// of *diagonal* d, and a binary search finds it, so any stretch of the result can be made alone.
//
// For arrays that are not sorted, the result is some of their elements, and nothing is read or
// written out of bounds.
#ifndef GP_CORE_MERGE_H
#define GP_CORE_MERGE_H

#include "core/bits.h"
#include "core/sort.h"

// All arrays are dense. On a tie, the element of `a` comes first.
typedef struct gp_merging {
    gp_ordering ordering;
    const char *a, *b;
    int64_t a_length, b_length;
    char *values;                 // a merge may go without these,
    int64_t *positions;           // or without these
    int64_t a_first, b_first;     // the positions of a[0] and b[0]
    struct gp_progress *progress; // for an engine that finishes before it returns
} gp_merging;

GP_INLINE uint64_t gp_radix_key_of_bits(uint64_t element, const gp_ordering *o) {
    if (o->size == 1) return gp_radix_key8((uint8_t)element, o);
    if (o->size == 2) return gp_radix_key16((uint16_t)element, o);
    if (o->size == 4) return gp_radix_key32((uint32_t)element, o);
    return gp_radix_key64(element, o);
}

GP_INLINE uint64_t gp_radix_key_at(const char *elements, int64_t index, const gp_ordering *o) {
    if (o->size == 1) return gp_radix_key8(((const uint8_t *)elements)[index], o);
    if (o->size == 2) return gp_radix_key16(((const uint16_t *)elements)[index], o);
    if (o->size == 4) return gp_radix_key32(((const uint32_t *)elements)[index], o);
    return gp_radix_key64(((const uint64_t *)elements)[index], o);
}

// It finds one bit of the split at a time. Searches for neighbouring diagonals then start with the
// same elements, which stay in the cache.
GP_INLINE int64_t gp_merge_split(const gp_merging *m, int64_t diagonal) {
    const int64_t least = diagonal - m->b_length, most = gp_min(diagonal, m->a_length);
    int64_t split = 0;
    for (int64_t step = gp_floor_pow2(most); step > 0; step /= 2) {
        const int64_t more = split + step;
        if (more > most) continue;
        if (more <= least || gp_radix_key_at(m->a, more - 1, &m->ordering) <=
                                 gp_radix_key_at(m->b, diagonal - more, &m->ordering))
            split = more;
    }
    return split;
}

// How many of the `count` elements between two diagonals come from `a`. Only arrays that are not
// sorted have splits that need the clamp, which keeps both stretches within their arrays.
GP_INLINE int64_t gp_merge_share(int64_t split, int64_t next_split, int64_t count) {
    return gp_min(gp_max(next_split - split, 0), count);
}

#endif
