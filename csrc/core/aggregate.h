// What group_reduce gathers about each group, in ways that no order of the rows can change.
//
// A *cell* is one group's share of one column of the values. An *accumulator* holds one *measure*
// of every cell, as a *peak* that only rises, as *words* that are integers, or as both:
//
//   measure              peak                          words
//   a count, or a sum    -                             the sum, which wraps
//     of integers
//   an exact sum         its level                     its window (digits.h)
//   min, max, any, all   the winner's key              -
//   their rows           the winner's key              the highest ~row with that key
//   first, last          ~row, or row + 1              that row's value
//
// Words are about their peak, so a rise clears those that it outdates. A GPU therefore takes each
// batch twice: to raise the peaks, and then to update the words. All start as 0.
//
// As a rule, one window holds every digit of every group. All sums are then exact, whichever levels
// they have. So if no other rows will come, a GPU first tries adding with that *common window*.
#ifndef GP_CORE_AGGREGATE_H
#define GP_CORE_AGGREGATE_H

#include "core/dictionary.h"
#include "core/digits.h"
#include "core/monoid.h"

// ---- Values ----

// Dense rows of float32, float64, int32, int64, uint64, times or complex numbers. Without `data`,
// they are all 0.
typedef struct gp_values {
    const char *data;
    gp_dtype dtype;
    uint32_t width;
    bool skips_nan;
} gp_values;

// A value in 64 bits: a float64, an int64, a uint64 or a time. Of a complex number it is one
// *part*, but the two flags are those of the whole.
typedef struct gp_datum {
    uint64_t bits;
    bool is_nan, is_true;
} gp_datum;

GP_INLINE int gp_part_count(gp_dtype dtype) { return 1 + (dtype == GP_C64 || dtype == GP_C128); }

GP_INLINE int gp_part_size(gp_dtype dtype) {
    return dtype == GP_F32 || dtype == GP_I32 || dtype == GP_C64 ? 4 : 8;
}

GP_INLINE bool gp_has_floats(gp_dtype dtype) { return dtype >= GP_F32 && dtype <= GP_C128; }

// `other` is a complex number's other part, and else 0.
GP_INLINE gp_datum gp_datum_of(uint64_t bits, uint64_t other, gp_dtype dtype) {
    if (!gp_has_floats(dtype)) {
        const gp_datum whole = {dtype == GP_I32 ? (uint64_t)(int32_t)bits : bits,
                                dtype == GP_TIME && bits == 1ULL << 63, bits != 0};
        return whole;
    }
    const bool is_narrow = gp_part_size(dtype) == 4;
    const double x = is_narrow ? gp_f32_of_bits((uint32_t)bits) : gp_f64_of_bits(bits);
    const double y = is_narrow ? gp_f32_of_bits((uint32_t)other) : gp_f64_of_bits(other);
    const gp_datum real = {gp_f64_bits(x), x != x || y != y, x != 0 || y != 0};
    return real;
}

GP_INLINE gp_datum gp_datum_at(const char *data, gp_dtype dtype, int64_t element, int part) {
    const int64_t size = gp_part_size(dtype), index = element * gp_part_count(dtype) + part;
    if (data == NULL) return gp_datum_of(0, 0, dtype);
    return gp_datum_of(
        gp_load_bits(data + index * size, (int)size),
        gp_part_count(dtype) == 2 ? gp_load_bits(data + (index ^ 1) * size, (int)size) : 0, dtype);
}

GP_INLINE gp_term gp_term_of(gp_datum x, gp_dtype dtype) {
    if (gp_has_floats(dtype)) return gp_term_of_float(x.bits);
    return x.is_nan ? gp_infinite_term(true, true) : gp_term_of_integer(x.bits, dtype != GP_U64);
}

// ---- Measures ----

typedef enum gp_measure {
    GP_COUNTING,
    GP_WRAPPING_SUM,
    GP_EXACT_SUM,
    GP_SQUARES,
    GP_HIGHEST,
    GP_LOWEST,
    GP_SOME_TRUE,
    GP_SOME_FALSE,
    GP_HIGHEST_ROW,
    GP_LOWEST_ROW,
    GP_FIRST_VALUE,
    GP_LAST_VALUE,
    GP_MEASURE_COUNT
} gp_measure;

GP_INLINE bool gp_has_window(gp_measure m) { return m == GP_EXACT_SUM || m == GP_SQUARES; }

// Whether its word is that of a row which has the peak.
GP_INLINE bool gp_picks_row(gp_measure m) { return m >= GP_HIGHEST_ROW; }

GP_INLINE int gp_word_count(gp_measure m) {
    if (gp_has_window(m)) return m == GP_EXACT_SUM ? GP_SUM_WORDS : GP_SQUARE_WORDS;
    return m < GP_EXACT_SUM || gp_picks_row(m);
}

// Sums of integers need none, as their level is always GP_INTEGER_LEVEL.
GP_INLINE bool gp_has_peak(gp_measure m, gp_dtype dtype) {
    return gp_has_window(m) ? gp_has_floats(dtype) || dtype == GP_TIME : m > GP_SQUARES;
}

// The highest value has the highest key, or with `lowest` the lowest does. NaN and NaT beat all.
GP_INLINE uint64_t gp_key_of_datum(gp_datum x, gp_dtype dtype, bool lowest, bool zeros_tie) {
    const uint64_t sign = dtype == GP_U64 ? 0 : 1ULL << 63;
    if (x.is_nan) return UINT64_MAX;
    if (gp_has_floats(dtype)) x.bits = zeros_tie && !x.is_true ? 0 : gp_mirror64(x.bits, sign - 1);
    return lowest ? ~(x.bits ^ sign) : (x.bits ^ sign) - (dtype == GP_TIME);
}

GP_INLINE uint64_t gp_bits_of_key(uint64_t key, gp_dtype dtype, bool lowest) {
    const uint64_t sign = dtype == GP_U64 ? 0 : 1ULL << 63;
    const uint64_t bits = (lowest ? ~key : key + (dtype == GP_TIME)) ^ sign;
    return gp_has_floats(dtype) ? gp_mirror64(bits, sign - 1) : bits; // 0 and ~0 give NaNs
}

// What a value would raise its cell's peak to.
GP_INLINE uint64_t gp_peak_for(gp_measure m, gp_datum x, gp_dtype dtype, int64_t row) {
    if (m <= GP_SQUARES) return gp_term_of(x, dtype).level;
    if (m >= GP_FIRST_VALUE) return m == GP_FIRST_VALUE ? ~row : row + 1;
    if (m == GP_SOME_TRUE || m == GP_SOME_FALSE) return x.is_true == (m == GP_SOME_TRUE);
    return gp_key_of_datum(x, dtype, m == GP_LOWEST || m == GP_LOWEST_ROW, gp_picks_row(m));
}

// For a measure with one word: what a value adds to that, or if it picks a row raises it to.
GP_INLINE uint64_t gp_word_for(gp_measure m, gp_datum x, uint64_t row) {
    return m == GP_COUNTING ? 1 : m == GP_HIGHEST_ROW || m == GP_LOWEST_ROW ? ~row : x.bits;
}

// ---- Accumulators ----

// The words of a `range`, which only rise. A *depth* is GP_INFINITE_LEVEL less a digit's bin.
enum { GP_HIGHEST_LEVEL, GP_GREATEST_DEPTH, GP_RANGE_WORDS };

typedef struct gp_accumulator {
    gp_measure measure;
    int part;
    uint64_t *peaks;   // [cell], or NULL
    uint64_t *words;   // [cell][word], or NULL
    uint64_t *carries; // the same, for a window that may get over GP_TERMS_BETWEEN_CARRIES terms
    // A GPU keeps the range of all terms here. A term that is within the highest level's window is
    // within its own cell's, whose level it then need not read.
    uint64_t *range;
} gp_accumulator;

GP_INLINE uint64_t gp_level_of(const gp_accumulator *a, int64_t cell) {
    return a->peaks == NULL ? (uint64_t)GP_INTEGER_LEVEL : a->peaks[cell];
}

// Clears what a rise of a cell's peak outdates. In a window, those words now have the new bins.
GP_INLINE void gp_clear_for_rise(const gp_accumulator *a, int64_t cell, uint64_t from,
                                 uint64_t to) {
    if (gp_picks_row(a->measure)) a->words[cell] = 0;
    if (!gp_has_window(a->measure) || from == 0) return;
    const int words = gp_word_count(a->measure), first = gp_lowest_bin(from, words);
    for (int bin = first; bin < gp_lowest_bin(to, words) && bin < first + words; bin++) {
        a->words[cell * words + (bin & (words - 1))] = 0;
        if (a->carries != NULL) a->carries[cell * words + (bin & (words - 1))] = 0;
    }
}

// ---- aggregate ----

// A GPU numbers cells, and the elements of a batch, in 32 bits.
#define GP_MOST_CELLS ((int64_t)UINT32_MAX - 1)
enum { GP_MOST_AGGREGATED = 1 << 30 };

// Adds a batch of rows to each accumulator. A row whose code is not below `groups` is left out.
typedef struct gp_aggregation {
    const gp_accumulator *accumulators;
    int count;
    gp_values values;
    const char *codes; // for each row: dense int32 or int64
    int code_size;
    bool checks_codes; // so one that is left out is an error
    // NULL, or a word that becomes non-zero in place of that error. Rows may then be missing.
    int64_t *left_out;
    uint32_t groups, rows;
    int64_t first_row; // the number of the batch's first, among all rows
    bool is_whole;     // the cells are empty, and will get no other rows and be merged with none
    // For a GPU, instead of `codes`: keys that each pass inserts as it goes. The batch must be
    // whole, of width 1, and only for counts and sums. Most keys have codes below `likely_groups`.
    // If the dictionary stops, as it also does for want of a common window, the cells mean nothing.
    const gp_coding *keys;
    uint32_t likely_groups;
} gp_aggregation;

#endif
