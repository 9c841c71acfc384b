// Searching a sorted table for keys of another dtype or unit, with no rounding.
//
// A key is replaced by a *neighbour*: a value of the table's dtype, with no other such value
// between the two. A key above its neighbour goes after the neighbour's ties, and one below goes
// before.
#ifndef GP_CORE_SEARCH_H
#define GP_CORE_SEARCH_H

#include <math.h>

#include "core/monoid.h"
#include "core/real.h"
#include "core/sort.h"
#include "core/units.h"

typedef struct gp_neighbour {
    uint64_t bits;
    bool right;    // the elements that tie with it come before the key
    bool is_exact; // it equals the key
} gp_neighbour;

// ---- Dtypes and units ----

// Whether every value of one dtype is also one of the other, as far as is quick to tell.
GP_INLINE bool gp_converts_exactly(gp_dtype from, gp_dtype to) {
    if (from == to || from == GP_TIME || to == GP_TIME) return from == to;
    const char kind = gp_dtype_kind(from);
    const char wider_kind = gp_dtype_kind(to);
    return gp_dtype_size(to) > gp_dtype_size(from) &&
           (wider_kind == 'f' || wider_kind == kind || kind == 'b' ||
            (kind == 'u' && wider_kind == 'i'));
}

// The dtype of 64 bits in which an engine reads keys to find their neighbours.
GP_INLINE gp_dtype gp_foreign_dtype(gp_dtype keys) {
    if (keys == GP_U64 || keys == GP_TIME) return keys;
    return gp_dtype_kind(keys) == 'f' ? GP_F64 : GP_I64;
}

#define GP_SAME_UNIT ((gp_unit_change){.numerator = 1, .denominator = 1})

GP_INLINE bool gp_changes_unit(gp_unit_change c) {
    return c.months_in != 0 || c.numerator != c.denominator || c.months_out != 0;
}

GP_INLINE gp_unit_change gp_reversed_unit_change(gp_unit_change c) {
    const gp_unit_change reversed = {c.months_out, c.denominator, c.numerator, c.months_in};
    return reversed;
}

// ---- Neighbours. A key has the bits of an int64, a uint64, a float64 or a time. ----

// NaN and NaT count as more than any integer.
GP_INLINE gp_floor gp_floor_of_key(uint64_t key, const gp_search_spec *s) {
    gp_floor x = {(gp_i128)1 << 64, false};
    if (s->keys == GP_F64) {
        const double value = gp_f64_of_bits(key);
        const double whole = floor(value);
        if (whole < 0x1p64)
            x.whole = whole >= 0         ? (gp_i128)(uint64_t)whole
                      : whole >= -0x1p63 ? (gp_i128)(int64_t)whole
                                         : -x.whole;
        x.has_fraction = whole != value;
    } else if (s->keys != GP_TIME) {
        x.whole = s->keys == GP_U64 ? (gp_i128)key : (gp_i128)(int64_t)key;
    } else if ((int64_t)key != INT64_MIN) {
        x = gp_in_unit((int64_t)key, &s->unit);
    }
    return x;
}

GP_INLINE gp_neighbour gp_whole_neighbour(uint64_t key, const gp_search_spec *s) {
    gp_neighbour near = {key, s->right, false};
    if (s->dtype == GP_TIME && (int64_t)key == INT64_MIN) return near;
    const char kind = gp_dtype_kind(s->dtype);
    const bool is_signed = kind == 'i' || kind == 'm';
    const gp_i128 high = kind == 'b' ? 1 : ((gp_i128)1 << (8 * s->ordering.size - is_signed)) - 1;
    const gp_i128 low = is_signed ? -high - (kind == 'i') : 0;
    const gp_floor x = gp_floor_of_key(key, s);
    near.bits = (uint64_t)(x.whole < low ? low : x.whole > high ? high : x.whole);
    near.right = x.whole >= low && (x.whole > high || x.has_fraction || s->right);
    near.is_exact = x.whole >= low && x.whole <= high && !x.has_fraction;
    return near;
}

GP_INLINE gp_neighbour gp_float_neighbour(uint64_t key, const gp_search_spec *s) {
    gp_neighbour near = {0, s->right, true};
    double value = gp_f64_of_bits(key);
    if (s->keys != GP_F64) {
        const bool is_negative = s->keys == GP_I64 && (int64_t)key < 0;
        const uint64_t magnitude = is_negative ? 0 - key : key;
        value = (double)magnitude;
        const bool grew = value >= 0x1p64 || (uint64_t)value > magnitude;
        near.is_exact = !grew && (uint64_t)value == magnitude;
        if (!near.is_exact) near.right = grew == is_negative;
        if (is_negative) value = -value;
    }
    near.bits = gp_bits_of_real(value, s->dtype);
    const double rounded = gp_real_of_bits(near.bits, s->dtype);
    if (value < rounded || value > rounded) near.right = value > rounded;
    near.is_exact = near.is_exact && value == rounded;
    return near;
}

GP_INLINE gp_neighbour gp_neighbour_of(uint64_t key, const gp_search_spec *s) {
    return gp_dtype_kind(s->dtype) == 'f' ? gp_float_neighbour(key, s) : gp_whole_neighbour(key, s);
}

// Whether an ascending radix key is that of NaN or NaT, which equals nothing.
GP_INLINE bool gp_is_key_of_nan(uint64_t radix_key, const gp_search_spec *s) {
    return (gp_dtype_kind(s->dtype) == 'f' || s->dtype == GP_TIME) &&
           radix_key == UINT64_MAX >> (64 - 8 * s->ordering.size);
}

// ---- cast_exactly ----

// Writes each key's neighbour. A bool of `is_exact` is cleared if that does not equal the key, and
// else left as it is. Of the search, only the two dtypes, the size and the unit matter.
typedef struct gp_exact_cast {
    gp_search_spec search;
    int64_t count; // at least 1
    const uint64_t *from;
    char *to;
    uint8_t *is_exact;
} gp_exact_cast;

GP_INLINE void gp_cast_one_exactly(const gp_exact_cast *c, int64_t index) {
    const gp_neighbour near = gp_neighbour_of(c->from[index], &c->search);
    const int size = c->search.ordering.size;
    gp_store_bits(c->to + index * size, near.bits, size);
    if (!near.is_exact) c->is_exact[index] = false;
}

#endif
