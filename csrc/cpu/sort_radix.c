// The sort of elements of 1 or 2 bytes: a radix sort, least digit first, of just the bits in which
// a row's radix keys differ.
#include <string.h>

#include "cpu/sort.h"

// A digit has about as many values as the row has elements.
enum { LEAST_DIGIT_BITS = 8, MOST_DIGIT_BITS = 11, COUNTERS = 1 << MOST_DIGIT_BITS };

// One move of a row's elements, to the places that their digits give.
typedef struct pass {
    const gp_row *row;
    uint64_t lowest, mask;
    int shift;
    const char *from;
    const int64_t *positions_from; // NULL while they are 0, 1, 2...
    char *to;
    int64_t *positions_to;
} pass;

#define MOVE_EACH(bits, place)                                                                     \
    for (int64_t k = 0; 8 * size == (bits) && k < count; k++) {                                    \
        const int64_t at = (place);                                                                \
        if (p.to != NULL) {                                                                        \
            ((uint##bits##_t *)p.to)[at] = ((const uint##bits##_t *)p.from)[first + k];            \
            __builtin_prefetch(p.to + at * ((bits) / 8) + GP_CACHE_LINE, 1, 2);                    \
        }                                                                                          \
        if (p.positions_to != NULL) {                                                              \
            p.positions_to[at] =                                                                   \
                p.positions_from == NULL ? first + k : p.positions_from[first + k];                \
            __builtin_prefetch((char *)(p.positions_to + at) + GP_CACHE_LINE, 1, 2);               \
        }                                                                                          \
    }
#define MOVE_ALL(place) MOVE_EACH(8, place) MOVE_EACH(16, place)

typedef struct spread {
    uint64_t lowest, highest;
    uint64_t any, all; // the bits that are set in any radix key, and in all of them
} spread;

static const spread no_spread = {UINT64_MAX, 0, 0, UINT64_MAX};

GP_INLINE spread widened(spread a, spread b) {
    return (spread){a.lowest < b.lowest ? a.lowest : b.lowest,
                    a.highest > b.highest ? a.highest : b.highest, a.any | b.any, a.all & b.all};
}

GP_VECTORISED static void survey_part(void *context, int64_t part) {
    const gp_row *row = context;
    spread found = no_spread;
    gp_reader reader;
    for (gp_reader_start(&reader, row, row->from, part); gp_reader_next(&reader);)
        for (int64_t k = 0; k < reader.count; k++) {
            const uint64_t radix_key = reader.radix_keys[k];
            found = widened(found, (spread){radix_key, radix_key, radix_key, radix_key});
        }
    memcpy(gp_counters_of(row, part), &found, sizeof found);
}

static void count_part(void *context, int64_t part) {
    const pass p = *(const pass *)context;
    int64_t *counts = memset(gp_counters_of(p.row, part), 0, (p.mask + 1) * sizeof *counts);
    gp_reader reader;
    for (gp_reader_start(&reader, p.row, p.from, part); gp_reader_next(&reader);)
        for (int64_t k = 0, count = reader.count; k < count; k++)
            counts[(reader.radix_keys[k] - p.lowest) >> p.shift & p.mask]++;
}

// Turns each count into the place of the first element that has its part and its digit. After a
// part's places come the ones at which they should end.
static void find_places(const gp_row *row, int64_t digits) {
    int64_t next[COUNTERS];
    memset(next, 0, digits * sizeof *next);
    for (int64_t part = 0; part < row->parts; part++) {
        const int64_t *counts = gp_counters_of(row, part);
        for (int64_t digit = 0; digit < digits; digit++) next[digit] += counts[digit];
    }
    for (int64_t digit = 0, before = 0; digit < digits; digit++) {
        const int64_t count = next[digit];
        next[digit] = before;
        before += count;
    }
    for (int64_t part = 0; part < row->parts; part++) {
        int64_t *counts = gp_counters_of(row, part);
        for (int64_t digit = 0; digit < digits; digit++) {
            const int64_t count = counts[digit];
            counts[digit] = next[digit];
            next[digit] += count;
            counts[digits + digit] = next[digit];
        }
    }
}

static void move_part(void *context, int64_t part) {
    const pass p = *(const pass *)context;
    const int size = p.row->sorting->ordering.size;
    // Another thread may have written to the input since it was counted.
    const int64_t last = p.row->sorting->length - 1;
    int64_t *places = gp_counters_of(p.row, part);
    gp_reader reader;
    for (gp_reader_start(&reader, p.row, p.from, part); gp_reader_next(&reader);) {
        const int64_t first = reader.first;
        const int64_t count = reader.count;
        MOVE_ALL(gp_min(places[(reader.radix_keys[k] - p.lowest) >> p.shift & p.mask]++, last))
    }
}

// It is not, if another thread wrote to the input in between.
static bool moved_as_counted(const pass *p) {
    const int64_t digits = (int64_t)p->mask + 1;
    for (int64_t part = 0; part < p->row->parts; part++) {
        const int64_t *places = gp_counters_of(p->row, part);
        if (memcmp(places, places + digits, digits * sizeof *places) != 0) return false;
    }
    return true;
}

static gp_status move_by_digit(pass *p) {
    GP_TRY(gp_visit_parts(p->row, count_part, p));
    find_places(p->row, (int64_t)p->mask + 1);
    return gp_visit_parts(p->row, move_part, p);
}

static gp_status sort_by_digits(const gp_row *row) {
    GP_TRY(gp_visit_parts(row, survey_part, (void *)row));
    spread found = no_spread;
    for (int64_t part = 0; part < row->parts; part++)
        found = widened(found, *(const spread *)gp_counters_of(row, part));
    const bool differ = found.lowest != found.highest;
    const int first_bit = differ ? __builtin_ctzll(found.any ^ found.all) : 0;
    const int bits = differ ? 64 - __builtin_clzll(found.highest - found.lowest) - first_bit : 1;
    const int64_t length = row->sorting->length;
    const int64_t widest = gp_min(gp_max(gp_bit_length(length), LEAST_DIGIT_BITS), MOST_DIGIT_BITS);
    const int64_t passes = gp_ceil_div(bits, widest);
    const int digit_bits = (int)gp_ceil_div(bits, passes);

    // The passes alternate between two sides, and end on the first.
    int64_t *positions[] = {row->positions, row->positions ? (int64_t *)row->spare : NULL};
    char *spare = row->spare + (row->positions ? length * sizeof(int64_t) : 0);
    char *elements[] = {row->values ? row->values : spare + length * row->sorting->ordering.size,
                        spare};
    pass p = {row, found.lowest, (1ULL << digit_bits) - 1, first_bit, row->from, NULL, NULL, NULL};
    for (int64_t left = passes - 1; left >= 0; left--) {
        p.to = left == 0 ? row->values : elements[left % 2];
        p.positions_to = positions[left % 2];
        GP_TRY(move_by_digit(&p));
        if (p.from == row->from && !moved_as_counted(&p)) {
            // Some places were filled twice and others never. A pass by no digit fills each once.
            pass plain = p;
            plain.mask = 0;
            GP_TRY(move_by_digit(&plain));
        }
        p.from = p.to;
        p.positions_from = p.positions_to;
        p.shift += digit_bits;
    }
    return GP_OK;
}

gp_sort_method gp_radix_method(const gp_sorting *s) {
    // The passes need a second side for each list, and both sides for elements that are not wanted.
    const int spare =
        (s->values ? 1 : 2) * s->ordering.size + (s->positions ? (int)sizeof(int64_t) : 0);
    return (gp_sort_method){sort_by_digits, 1, 2 * COUNTERS, spare};
}
