// Partitioning rows around their *pivots*, which are some of their order statistics. Elements fall
// into *classes*: below the first pivot, equal to it, between it and the next, and so on. The
// result has the classes in that order, and each one's elements in the order in which they came.
#ifndef GP_CORE_PARTITION_H
#define GP_CORE_PARTITION_H

#include "core/select.h"

// A GPU counts a class in each lane of a warp.
enum { GP_MOST_PIVOTS = 15, GP_MOST_CLASSES = 2 * GP_MOST_PIVOTS + 1 };

// Dense rows, in parts. A row of one part is done in one step. Otherwise a first step only counts
// each part's classes into the table, and a second takes their prefix sums there as its places.
typedef struct gp_partitioning {
    gp_key key;
    int64_t rows, length, parts, part_length;
    const char *from;
    int pivot_count;
    const char *pivots; // as (pivot, row)
    int64_t *table;     // as (row, class, part)
    bool only_counts;
    char *values;                 // the result is either these,
    int64_t *positions;           // or these
    struct gp_progress *progress; // for an engine that finishes before it returns
} gp_partitioning;

// The keys that equal a pivot: one, or those of both zeros. A key's class is the number of pivots
// whose `low` it reaches, plus the number whose `high` it exceeds.
typedef struct gp_pivot {
    uint64_t low, high;
} gp_pivot;

GP_INLINE gp_pivot gp_pivot_of(const gp_partitioning *p, int64_t row, int k) {
    const gp_key *key = &p->key;
    const uint64_t bits = gp_load_bits(p->pivots + (k * p->rows + row) * key->size, key->size);
    const bool is_zero = key->magnitude != 0 && (bits & key->magnitude) == 0;
    const uint64_t high = gp_key_of_bits(is_zero ? 0 : bits, key);
    const gp_pivot pivot = {high - is_zero, high};
    return pivot;
}

GP_INLINE int64_t *gp_table_entry(const gp_partitioning *p, int64_t row, int which, int64_t part) {
    return p->table + (row * (2 * p->pivot_count + 1) + which) * p->parts + part;
}

#endif
