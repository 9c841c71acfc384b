// Counting and scatter-adding: tables of integers, which come out the same in any order of updates.
//
// Floats take two passes. The first finds each cell's *peak*, the largest exponent among its terms.
// The second cuts each term into fixed-point *digits* below that peak, and adds them as integers.
// (This is pre-rounding to a common exponent, as in reproducible summation.)
// A cell thus has a scale of its own, and a small one is as accurate as a huge neighbour.
#ifndef GP_CORE_COUNT_H
#define GP_CORE_COUNT_H

#include "core/bins.h"
#include "core/monoid.h"
#include "core/real.h"

typedef enum gp_update {
    GP_INCREMENT,
    GP_CLAIM, // store the position of any one of the bin's elements
    GP_ADD_INTEGER,
    GP_RAISE_PEAK,
    GP_ADD_DIGITS,
} gp_update;

// A bin is a row of `width` cells.
typedef struct gp_table {
    uint64_t *words; // [word][cell], the most significant first
    uint32_t *peaks;
    int64_t cells, width;
    int word_count, digit_bits;
    bool narrow; // each word is two 32-bit cells, for GP_INCREMENT or GP_ADD_INTEGER
} gp_table;

// Without the peaks.
GP_INLINE int64_t gp_words_in(const gp_table *table) {
    return table->narrow ? gp_ceil_div(table->cells, 2) : table->word_count * table->cells;
}

// The inputs are keys or values, and then weights: float32, float64, int64 or, for a narrow table,
// int32. There is one outer index, and GP_INNER runs along a bin's row.
typedef struct gp_count_spec {
    gp_bins bins;
    gp_update update;
    gp_dtype weights;
    gp_table table;
} gp_count_spec;

// A peak is a float64's biased exponent, and at least 1. A cell with no term but -0.0 has none.
enum { GP_FRACTION_BITS = 52, GP_NO_PEAK = 0, GP_INFINITE_PEAK = 2047, GP_PEAK_BIAS = 1022 };

// Beyond this, a word has no room for a digit beside its carries.
#define GP_MOST_TERMS (((int64_t)1 << 60) - 1)

// No sum of `terms` digits overflows, and all that the digits leave out is below half an ulp of the
// peak at this precision.
GP_INLINE void gp_choose_digits(gp_table *table, int64_t terms, int precision) {
    const int spare = gp_bit_length(terms | 1);
    table->digit_bits = 63 - spare;
    table->word_count = (int)gp_max(gp_ceil_div(spare + precision + 2, table->digit_bits), 2);
}

GP_INLINE uint32_t gp_peak_of(uint64_t bits) {
    const uint32_t exponent = (uint32_t)(bits >> GP_FRACTION_BITS) & GP_INFINITE_PEAK;
    return exponent > 0 ? exponent : bits != 1ULL << 63;
}

// Under an infinite peak, word 0 counts the terms that are inf or NaN, and word 1 -inf or NaN.
GP_INLINE uint64_t gp_digit_of(uint64_t bits, uint32_t peak, int word, int digit_bits) {
    const uint64_t one = 1ULL << GP_FRACTION_BITS;
    const uint64_t fraction = bits & (one - 1);
    const int exponent = (int)(bits >> GP_FRACTION_BITS) & GP_INFINITE_PEAK;
    const int negative = (int)(bits >> 63);
    if (peak == GP_INFINITE_PEAK)
        return exponent == GP_INFINITE_PEAK && (fraction != 0 || negative == word);
    const uint64_t whole = exponent > 0 ? fraction | one : fraction;
    const int shift =
        (word + 1) * digit_bits - (GP_FRACTION_BITS + 1) - ((int)peak - exponent - (exponent == 0));
    if (shift <= -64 || shift >= 64) return 0;
    const uint64_t digit =
        (shift < 0 ? whole >> -shift : whole << shift) & ((1ULL << digit_bits) - 1);
    return negative ? 0 - digit : digit;
}

// Adds a table to an array of a real dtype, whose first dimension has the bins.
typedef struct gp_flush {
    gp_table table;
    const int64_t *rows; // of the target for each bin, counting from the end if negative; or NULL
    int64_t repeats;     // each term in the table stands for this many
    // Where all terms are one value, the table only counts them. These are its bits as an int64, or
    // for a target of floats as a float64. The table's digits are then set, but it has no peaks.
    uint64_t amount;
    bool swapped, misaligned; // the target's elements
    gp_dtype dtype;
    char *target;
    int ndim;
    struct {
        int64_t size, stride;
    } dims[GP_MAX_DIMS];
} gp_flush;

// NULL for a row that is out of range, as it may be if the indices changed after they were checked.
GP_INLINE char *gp_flush_target(const gp_flush *s, int64_t cell) {
    char *at = s->target;
    for (int dim = s->ndim - 1; dim > 0; cell /= s->dims[dim--].size)
        at += cell % s->dims[dim].size * s->dims[dim].stride;
    const int64_t row = s->rows == NULL ? cell : s->rows[cell];
    if (row < -s->dims[0].size || row >= s->dims[0].size) return NULL;
    return at + (row < 0 ? row + s->dims[0].size : row) * s->dims[0].stride;
}

GP_INLINE uint32_t gp_peak_of_cell(const gp_flush *s, int64_t cell) {
    if (s->table.peaks != NULL) return s->table.peaks[cell];
    return s->table.words[cell] == 0 ? (uint32_t)GP_NO_PEAK : gp_peak_of(s->amount);
}

// A count times a digit is what adding that digit so often gives, so the bits are the same.
GP_INLINE uint64_t gp_word_of_cell(const gp_flush *s, int64_t cell, uint32_t peak, int word) {
    const gp_table *t = &s->table;
    const uint64_t once = t->peaks != NULL
                              ? t->words[word * t->cells + cell]
                              : t->words[cell] * gp_digit_of(s->amount, peak, word, t->digit_bits);
    return once * (uint64_t)s->repeats;
}

GP_INLINE double gp_sum_of_digits(const gp_flush *s, int64_t cell, uint32_t peak) {
    if (peak == GP_INFINITE_PEAK)
        return (gp_word_of_cell(s, cell, peak, 0) != 0 ? INFINITY : 0.0) +
               (gp_word_of_cell(s, cell, peak, 1) != 0 ? -INFINITY : 0.0);
    const double base = (double)(1ULL << s->table.digit_bits);
    double sum = 0;
    for (int word = s->table.word_count - 1; word >= 0; word--)
        sum = sum / base + (double)(int64_t)gp_word_of_cell(s, cell, peak, word);
    return ldexp(sum, (int)peak - GP_PEAK_BIAS - s->table.digit_bits);
}

// Both engines are little-endian.
GP_INLINE uint64_t gp_load_target(const gp_flush *s, const char *at, int size) {
    if (!s->swapped && !s->misaligned) return gp_load_bits(at, size);
    uint64_t bits = 0;
    for (int k = 0; k < size; k++)
        bits |= (uint64_t)(uint8_t)at[s->swapped ? size - 1 - k : k] << 8 * k;
    return bits;
}

GP_INLINE void gp_store_target(const gp_flush *s, char *at, uint64_t bits, int size) {
    if (!s->swapped && !s->misaligned)
        gp_store_bits(at, bits, size);
    else
        for (int k = 0; k < size; k++) at[s->swapped ? size - 1 - k : k] = (char)(bits >> 8 * k);
}

// A cell that nothing was added to leaves the target alone, so several may name one row.
GP_INLINE void gp_flush_cell(const gp_flush *s, int64_t cell) {
    const bool is_float = gp_dtype_is_inexact(s->dtype);
    const uint32_t peak = is_float ? gp_peak_of_cell(s, cell) : 0;
    if (is_float ? peak == GP_NO_PEAK : s->table.words[cell] == 0) return;
    char *at = gp_flush_target(s, cell);
    if (at == NULL) return;
    const int size = gp_dtype_size(s->dtype);
    const uint64_t old = gp_load_target(s, at, size);
    const uint64_t sum =
        is_float ? gp_bits_of_real(gp_real_of_bits(old, s->dtype) + gp_sum_of_digits(s, cell, peak),
                                   s->dtype)
                 : old + s->table.words[cell] * s->amount * (uint64_t)s->repeats;
    gp_store_target(s, at, s->dtype == GP_BOOL ? sum != 0 : sum, size);
}

#endif
