// Selection: the specs of the entries that find order statistics without sorting.
//
// Elements are compared by gp_key (key.h), under which -0.0 comes before 0.0 and all NaNs tie at
// the top. Every other element has a key of its own, so a result's bits depend only on which
// elements a line has, and not on their order or on how they were searched.
#ifndef GP_CORE_SELECT_H
#define GP_CORE_SELECT_H

#include "core/key.h"
#include "core/monoid.h"
#include "core/quantile.h"

// ---- Keys ----

typedef struct gp_keying {
    gp_key key;
    uint64_t highest; // of the keys that are not NaN's
} gp_keying;

GP_INLINE gp_keying gp_keying_of(gp_dtype dtype) {
    gp_keying k = {gp_ordering_key(dtype, false, true), 0};
    const bool has_nan = gp_dtype_kind(dtype) == 'f' || dtype == GP_TIME;
    k.highest = (k.key.top & UINT64_MAX >> (64 - 8 * k.key.size)) - has_nan;
    return k;
}

// Keys are stored in 32 or 64 bits.
GP_INLINE gp_dtype gp_key_dtype(const gp_keying *k) { return k->key.size == 8 ? GP_U64 : GP_U32; }

GP_INLINE uint64_t gp_key_of_bits(uint64_t bits, const gp_key *k) {
    if (k->size == 8) return gp_key64(bits, k);
    if (k->size == 4) return gp_key32((uint32_t)bits, k);
    return k->size == 2 ? gp_key16((uint16_t)bits, k) : gp_key8((uint8_t)bits, k);
}

GP_INLINE uint64_t gp_bits_of_key(uint64_t key, const gp_key *k) {
    if (k->size == 8) return gp_unkey64(key, k);
    if (k->size == 4) return gp_unkey32((uint32_t)key, k);
    return k->size == 2 ? gp_unkey16((uint32_t)key, k) : gp_unkey8((uint32_t)key, k);
}

// ---- select: the quantiles of lines in the engine's memory ----

// `count` lines on a grid, `inner` to a row of it. Strides are in bytes.
typedef struct gp_strided_lines {
    const char *data;
    int64_t count, inner, length; // none is 0
    int64_t outer_stride, inner_stride, stride;
} gp_strided_lines;

GP_INLINE const char *gp_start_of_line(const gp_strided_lines *lines, int64_t line) {
    const int64_t outer = line < lines->inner ? 0 : line / lines->inner;
    return lines->data + outer * lines->outer_stride +
           (line - outer * lines->inner) * lines->inner_stride;
}

// The CPU's select takes at most this many quantiles at once, of lines up to this length.
enum { GP_FEW_QUANTILES = 16, GP_LONGEST_CACHED_LINE = 1 << 17 };

typedef struct gp_selecting {
    gp_quantiles wanted; // whose q is in the engine's memory
    gp_keying keying;
    gp_strided_lines lines;
    char *out; // quantile k of a line is element k * pitch + line
    int64_t pitch;
    struct gp_progress *progress; // for an engine that finishes before it returns
} gp_selecting;

// Interpolates between the keys that were found, and stores the result.
GP_INLINE void gp_store_quantile(const gp_selecting *s, int64_t line, int64_t k, gp_neighbours n,
                                 uint64_t lower, uint64_t upper) {
    const int size = gp_dtype_size(s->wanted.result);
    gp_store_bits(s->out + (k * s->pitch + line) * size,
                  gp_interpolate(&s->wanted, n, gp_bits_of_key(lower, &s->keying.key),
                                 gp_bits_of_key(upper, &s->keying.key)),
                  size);
}

// ---- interpolate: the same, of lines that have been sorted ----

// Floats are sorted by their bits, as unsigned integers, because a sort of floats ties the zeros.
// That gives four runs: from 0.0 up, NaNs, from -0.0 down, and NaNs again.
typedef struct gp_interpolation {
    gp_selecting of_sorted;
} gp_interpolation;

// How many elements of a line that is sorted as unsigned integers, after adding `bias`, are at most
// `bound`.
GP_INLINE int64_t gp_count_up_to(const gp_strided_lines *lines, const char *line, int size,
                                 uint64_t bias, uint64_t bound) {
    int64_t low = 0, high = lines->length;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (gp_load_bits(line + middle * lines->stride, size) + bias <= bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Stores quantiles [first, last) of one line.
GP_INLINE void gp_read_quantiles(const gp_selecting *s, int64_t line, int64_t first, int64_t last) {
    const gp_strided_lines *lines = &s->lines;
    const gp_key *key = &s->keying.key;
    const char *sorted = gp_start_of_line(lines, line);
    const uint64_t sign = key->magnitude + 1;
    int64_t valid = lines->length, negatives = 0, end = 0; // of the run of negative floats
    if (s->wanted.dtype == GP_TIME)
        valid = gp_count_up_to(lines, sorted, key->size, INT64_MAX, s->keying.highest);
    if (key->magnitude != 0) {
        end = gp_count_up_to(lines, sorted, key->size, 0, sign | key->infinity);
        negatives = end - gp_count_up_to(lines, sorted, key->size, 0, sign - 1);
        valid = negatives + gp_count_up_to(lines, sorted, key->size, 0, key->infinity);
    }
    for (int64_t k = first; k < last; k++) {
        const gp_neighbours n = gp_neighbours_of(&s->wanted, k, valid, lines->length);
        uint64_t keys[2] = {0, 0};
        for (int side = 0; side < 2 && n.lower >= 0; side++) {
            const int64_t rank = side ? n.upper : n.lower;
            const int64_t place = rank < negatives ? end - 1 - rank : rank - negatives;
            keys[side] =
                gp_key_of_bits(gp_load_bits(sorted + place * lines->stride, key->size), key);
        }
        gp_store_quantile(s, line, k, n, keys[0], keys[1]);
    }
}

#endif
