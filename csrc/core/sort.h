// Ordering. An element's *radix key* is an unsigned integer of its own width that rises along a
// sorted line. -0.0 ties with +0.0, and all NaNs tie with each other. Radix keys are worked out
// wherever they are needed and never stored, so elements keep their bits.
#ifndef GP_CORE_SORT_H
#define GP_CORE_SORT_H

#include "core/key.h"

typedef struct gp_ordering {
    // A negative float is negated by inverting its `magnitude` and adding `one`.
    uint64_t magnitude, one;
    uint64_t offset; // brings the lowest value to 0, which wraps negative NaNs and NaT to the top
    uint64_t top;    // all above this tie with it
    uint64_t lift, invert; // give whatever comes last a radix key with every bit set
    uint64_t last;         // an element with that radix key
    int size;
} gp_ordering;

#define GP_RADIX_KEY(bits)                                                                         \
    GP_INLINE uint##bits##_t gp_radix_key##bits(uint##bits##_t x, const gp_ordering *o) {          \
        typedef uint##bits##_t word;                                                               \
        const word negative = (word)((int##bits##_t)x >> ((bits)-1));                              \
        const word value = (word)(gp_mirror##bits(x, o->magnitude) + (negative & (word)o->one) +   \
                                  (word)o->offset);                                                \
        const word tied = value < (word)o->top ? value : (word)o->top;                             \
        return (word)((word)(tied + (word)o->lift) ^ (word)o->invert);                             \
    }
GP_RADIX_KEY(8)
GP_RADIX_KEY(16)
GP_RADIX_KEY(32)
GP_RADIX_KEY(64)

// NaN and NaT count as largest, so they come first when it is descending.
GP_INLINE gp_ordering gp_ordering_of(gp_dtype dtype, bool descending) {
    const gp_key key = gp_ordering_key(dtype, false, true);
    const uint64_t sign = 1ULL << (8 * key.size - 1);
    const char kind = gp_dtype_kind(dtype);
    const bool is_float = kind == 'f';
    gp_ordering o;
    o.size = key.size;
    o.magnitude = key.magnitude;
    o.one = is_float;
    o.offset = is_float ? key.infinity : kind == 'i' ? sign : kind == 'm' ? sign - 1 : 0;
    o.top = is_float ? 2 * key.infinity + 1 : kind == 'b' ? 1 : UINT64_MAX;
    o.lift = descending ? 0 : ~o.top;
    o.invert = descending ? UINT64_MAX : 0;
    o.last = !descending ? o.top - o.offset : is_float ? sign | key.infinity : 0 - o.offset;
    return o;
}

// The order of a sort, in which NaN and NaT come last in either direction.
GP_INLINE gp_ordering gp_ordering_with_nans_last(gp_dtype dtype, bool descending) {
    gp_ordering o = gp_ordering_of(dtype, descending);
    if (descending && (gp_dtype_kind(dtype) == 'f' || dtype == GP_TIME)) {
        o.lift = 0 - o.top; // wraps them round to 0, before all bits are inverted
        o.last = o.top - o.offset;
    }
    return o;
}

// Dense rows, each ordered on its own, with ties in the order in which they came. A sort gives the
// first `count` elements of each sorted row. A selection (topk) gives the same ones, unsorted.
typedef struct gp_sorting {
    gp_ordering ordering;
    int64_t rows, length, count; // none is 0
    const char *from;
    char *values;                 // a sort may go without these,
    int64_t *positions;           // or without these
    struct gp_progress *progress; // for an engine that finishes before it returns
} gp_sorting;

// A sort of rows that are longer than this must give the whole of them.
enum { GP_LONGEST_PARTIAL_SORT = 4096 };

// A GPU sorts rows of middling length together, up to this many elements at once. Each then has a
// 32-bit tag with its row and column, in three copies: the input, the output and CUB's spare one.
enum { GP_MOST_SORTED_TOGETHER = 1 << 25, GP_BATCH_TAG_BYTES = 3 * sizeof(uint32_t) };

// A GPU sorts positions as 32-bit integers.
#define GP_MOST_SORTED_POSITIONS ((int64_t)UINT32_MAX)

// What a search of a sorted table gives for each key.
typedef enum gp_search_answer {
    GP_PLACE,      // the number of elements that come before it, as an int64
    GP_IS_THERE,   // a bool: whether an element equals it, which none does for NaN and NaT
    GP_IS_MISSING, // the opposite
} gp_search_answer;

typedef struct gp_search_spec {
    gp_ordering ordering;
    const char *table;
    int64_t length, step; // in elements
    gp_search_answer answer;
    bool right; // ties count too; only for GP_PLACE
    // Keys have the table's dtype, unless they are `foreign`: see search.h.
    bool foreign;
    gp_dtype dtype, keys;
    gp_unit_change unit;
} gp_search_spec;

#endif
