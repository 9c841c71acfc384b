// Sums that no order of their terms can change, by binned summation in one pass.
//
// Every number lies on one long fixed-point scale, which is cut into *bins* of 32 bits. A term is
// cut there into *digits*, and a sum has a 64-bit *word* for each bin, to which digits are added as
// integers. It keeps only a *window* of four bins. The highest is its *level*: the bin of its
// largest term's leading bit. So it has at least 97 bits from that bit down, and is exact unless a
// term has bits below those.
//
// Nothing is carried from one word to the next until the end. A word thus depends on its own bin
// alone, and when a larger term raises the level, the words that leave the window are dropped as if
// they had never been kept. The words are a ring: bin b is in word b % 4.
//
// A sum of squares is the same on a scale twice as long, with a window of eight.
#ifndef GP_CORE_DIGITS_H
#define GP_CORE_DIGITS_H

#include <math.h>

#include "core/bits.h"
#include "core/convert.h"

enum {
    GP_BIN_BITS = 32,
    GP_SUM_WORDS = 4,
    GP_SQUARE_WORDS = 2 * GP_SUM_WORDS,
    GP_MOST_DIGITS = 5, // of a square; a term has 3
    // The place of 1 on the scale, which leaves room for a window below the least float64.
    GP_UNIT_PLACE = 37 * GP_BIN_BITS,
    GP_INTEGER_LEVEL = GP_UNIT_PLACE / GP_BIN_BITS + GP_SUM_WORDS - 1,
    // Far above every finite number. Its bin counts terms that are -inf or NaN, and the one below
    // those that are inf or NaN.
    GP_INFINITE_LEVEL = 80,
};

// A word takes this many digits. Its upper half must then be moved to its *carry*, which is a
// second word of the same bin.
#define GP_TERMS_BETWEEN_CARRIES ((int64_t)1 << 30)

// ---- Terms ----

typedef struct gp_term {
    uint64_t magnitude;
    int place; // of its lowest bit
    int level; // 0 for a float that is zero
    bool negative;
} gp_term;

GP_INLINE gp_term gp_infinite_term(bool is_above, bool is_below) {
    const gp_term term = {(uint64_t)is_below << GP_BIN_BITS | is_above,
                          (GP_INFINITE_LEVEL - 1) * GP_BIN_BITS, GP_INFINITE_LEVEL, false};
    return term;
}

// The level of a float that is not zero, whose lowest bit has this place.
GP_INLINE int gp_level_of_float(int place) { return (place + 52) >> 5; }

GP_INLINE gp_term gp_term_of_finite(uint64_t bits) {
    const uint64_t one = 1ULL << 52, fraction = bits & (one - 1);
    const int exponent = (int)(bits >> 52) & 2047;
    gp_term term = {exponent > 0 ? fraction | one : fraction,
                    (exponent > 0 ? exponent : 1) - 1075 + GP_UNIT_PLACE, 0,
                    (int32_t)(bits >> 32) < 0};
    if (term.magnitude != 0) term.level = gp_level_of_float(term.place);
    return term;
}

GP_INLINE bool gp_is_finite_bits(uint64_t bits) {
    return ((uint32_t)(bits >> 32) & 0x7ff00000) != 0x7ff00000;
}

GP_INLINE gp_term gp_term_of_float(uint64_t bits) {
    if (gp_is_finite_bits(bits)) return gp_term_of_finite(bits);
    const bool is_nan = bits << 12 != 0, negative = bits >> 63;
    return gp_infinite_term(is_nan || !negative, is_nan || negative);
}

GP_INLINE gp_term gp_term_of_integer(uint64_t bits, bool is_signed) {
    const bool negative = is_signed && bits >> 63;
    const gp_term term = {negative ? 0 - bits : bits, GP_UNIT_PLACE, GP_INTEGER_LEVEL, negative};
    return term;
}

// ---- Digits. `words` is GP_SUM_WORDS for a term, and GP_SQUARE_WORDS for its square. ----

typedef struct gp_digits {
    uint32_t digit[GP_MOST_DIGITS]; // the lowest first
    int bin;                        // of that one
    bool negative;
} gp_digits;

GP_INLINE int gp_digit_count(int words) { return words == GP_SUM_WORDS ? 3 : GP_MOST_DIGITS; }

GP_INLINE int gp_lowest_bin(uint64_t level, int words) {
    return ((int)level - (GP_SUM_WORDS - 1)) * (words / GP_SUM_WORDS);
}

// The upper half of two limbs that are shifted left.
GP_INLINE uint32_t gp_funnel(uint32_t upper, uint32_t lower, int shift) {
#ifdef __CUDA_ARCH__
    return __funnelshift_l(lower, upper, shift);
#else
    return (uint32_t)(((uint64_t)upper << 32 | lower) << (shift & (GP_BIN_BITS - 1)) >> 32);
#endif
}

GP_INLINE gp_digits gp_digits_of(gp_term term, int words) {
    const bool squares = words == GP_SQUARE_WORDS;
    const int place = squares ? 2 * term.place : term.place;
    const unsigned __int128 square = (unsigned __int128)term.magnitude * term.magnitude;
    const uint64_t low = squares ? (uint64_t)square : term.magnitude;
    const uint64_t high = squares ? (uint64_t)(square >> 64) : 0;
    const gp_digits digits = {{gp_funnel(low, 0, place), gp_funnel(low >> 32, low, place),
                               gp_funnel(high, low >> 32, place),
                               gp_funnel(high >> 32, high, place), gp_funnel(0, high >> 32, place)},
                              place >> 5,
                              term.negative && !squares};
    return digits;
}

GP_INLINE uint64_t gp_signed_digit(uint32_t digit, bool negative) {
    return negative ? 0 - (uint64_t)digit : digit;
}

// ---- From words to a float ----

#ifdef __CUDA_ARCH__
#define GP_UNROLLED _Pragma("unroll")
#else
#define GP_UNROLLED
#endif

// A magnitude in 32-bit *limbs*, the lowest first. Each function takes a constant count of them, so
// on a GPU they stay in registers. That count is 2 more than the words, for up to 2^63 terms.
enum { GP_SUM_LIMBS = GP_SUM_WORDS + 2, GP_MOST_LIMBS = 2 * GP_SUM_LIMBS };

typedef struct gp_limbs {
    uint32_t limb[GP_MOST_LIMBS];
    bool negative;
} gp_limbs;

// The words and carries are in the order of their bins.
GP_INLINE gp_limbs gp_limbs_of(const uint64_t *words, const uint64_t *carries, int count) {
    gp_limbs x = {{0}, false};
    int64_t rest = 0;
    GP_UNROLLED
    for (int k = 0; k < count + 2; k++, rest >>= GP_BIN_BITS) {
        if (k < count) rest += (int64_t)words[k];
        if (k > 0 && k <= count) rest += (int64_t)carries[k - 1];
        x.limb[k] = (uint32_t)rest;
    }
    x.negative = rest < 0;
    uint64_t inverted = x.negative;
    GP_UNROLLED
    for (int k = 0; k < count + 2; k++, inverted >>= GP_BIN_BITS) {
        inverted += x.negative ? ~x.limb[k] : x.limb[k];
        x.limb[k] = (uint32_t)inverted;
    }
    return x;
}

GP_INLINE gp_limbs gp_multiply_limbs(const gp_limbs *a, int a_count, const gp_limbs *b,
                                     int b_count) {
    gp_limbs product = {{0}, false};
    GP_UNROLLED
    for (int i = 0; i < a_count; i++) {
        uint64_t rest = 0;
        GP_UNROLLED
        for (int j = 0; j < b_count; j++, rest >>= GP_BIN_BITS) {
            rest += (uint64_t)a->limb[i] * b->limb[j] + product.limb[i + j];
            product.limb[i + j] = (uint32_t)rest;
        }
        product.limb[i + b_count] = (uint32_t)rest;
    }
    return product;
}

// bits * 2^exponent, where the top bit is set unless all are 0. It is *rounded to odd*: the lowest
// bit is set if anything was cut off, so that one more rounding gives what the whole number would.
typedef struct gp_leading_bits {
    uint64_t bits;
    int exponent;
} gp_leading_bits;

GP_INLINE gp_leading_bits gp_leading_bits_of(const gp_limbs *x, int count, int exponent) {
    uint32_t top = 0, second = 0, third = 0, cut = 0, lower = 0;
    int highest = 0;
    GP_UNROLLED
    for (int k = 0; k < count; k++) {
        if (k > 2) lower |= x->limb[k - 3];
        if (x->limb[k] == 0) continue;
        top = x->limb[k], highest = k, cut = lower;
        if (k > 0) second = x->limb[k - 1];
        if (k > 1) third = x->limb[k - 2];
    }
    const int shift = GP_BIN_BITS - gp_bit_length(top | 1);
    const uint64_t rest = (uint64_t)third << shift;
    const gp_leading_bits leading = {((uint64_t)top << 32 | second) << shift | rest >> 32 |
                                         ((cut | (uint32_t)rest) != 0),
                                     exponent + (highest - 1) * GP_BIN_BITS - shift};
    return leading;
}

// The leading bits as a float64, which is rounded to odd again if it is to be narrowed further.
GP_INLINE double gp_round_bits(uint64_t bits, bool narrows) {
    const uint64_t extra = (1 << 11) - 1;
    return (double)(narrows && (bits & extra) != 0 ? (bits & ~extra) | (extra + 1) : bits);
}

// The quotient is corrected by its remainder, so the mean of equal terms is that term.
GP_INLINE double gp_divide_bits(uint64_t bits, double count) {
    const uint64_t extra = (1 << 11) - 1;
    const double high = (double)(bits & ~extra), quotient = high / count;
    return quotient + (fma(-quotient, count, high) + (double)(bits & extra)) / count;
}

// count * (the sum of squares) - (the sum)^2, exactly. Digits are dropped only from terms that are
// far smaller than the largest, and it is then far too large for that to make it negative.
GP_INLINE gp_limbs gp_spread_of(const gp_limbs *sum, const gp_limbs *squares, uint64_t count) {
    const gp_limbs n = {{(uint32_t)count, (uint32_t)(count >> 32)}, false};
    const gp_limbs less = gp_multiply_limbs(sum, GP_SUM_LIMBS, sum, GP_SUM_LIMBS);
    gp_limbs spread = gp_multiply_limbs(&n, 2, squares, GP_SQUARE_WORDS + 2);
    int64_t rest = 0;
    GP_UNROLLED
    for (int k = 0; k < GP_MOST_LIMBS; k++, rest >>= GP_BIN_BITS) {
        rest += (int64_t)spread.limb[k] - less.limb[k];
        spread.limb[k] = (uint32_t)rest;
    }
    return spread;
}

#endif
