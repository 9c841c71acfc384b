#include "cpu/digits.h"

enum { BLOCK = GP_LOCATED_BLOCK };

#define SIGN (1ULL << 63)

// The bits of the terms as float64.
GP_INLINE const uint64_t *widened(gp_terms terms, uint64_t room[BLOCK]) {
    if (terms.dtype != GP_F32) return terms.values;
    for (int64_t k = 0; k < terms.count; k++)
        room[k] = gp_f64_bits(((const float *)terms.values)[k]);
    return room;
}

GP_INLINE int64_t exponent_of(uint64_t bits) {
    return (int64_t)(bits << 1 >> (GP_FRACTION_BITS + 1));
}

GP_VECTORISED void gp_raise_peaks(uint32_t *peaks, gp_terms terms) {
    uint64_t room[BLOCK];
    const uint64_t *bits = widened(terms, room);
    uint32_t tops[BLOCK];
    for (int64_t k = 0; k < terms.count; k++) {
        const int64_t exponent = exponent_of(bits[k]);
        tops[k] = (uint32_t)(exponent + ((exponent == 0) & (bits[k] != SIGN)));
    }
    for (int64_t k = 0; k < terms.count; k++) {
        const int64_t cell = terms.cells[k];
        if (cell < 0) continue;
        // A compiler would make a plain maximum a branch around the store.
        const int32_t rise = (int32_t)(tops[k] - peaks[cell]);
        peaks[cell] += (uint32_t)(rise & ~(rise >> 31));
    }
}

// These give 0 for a shift outside [0, 64).
GP_INLINE uint64_t shifted_down(uint64_t bits, int64_t shift) {
    return bits >> (shift & 63) & (0 - (uint64_t)((shift & -64) == 0));
}

GP_INLINE uint64_t shifted_up(uint64_t bits, int64_t shift) {
    return bits << (shift & 63) & (0 - (uint64_t)((shift & -64) == 0));
}

// As gp_digit_of under a finite peak, for a term that is already taken apart.
GP_INLINE uint64_t digit_of(uint64_t whole, int64_t depth, uint64_t negative, int word,
                            int digit_bits) {
    const int64_t shift = depth + (GP_FRACTION_BITS + 1) - (int64_t)(word + 1) * digit_bits;
    const uint64_t digit =
        (shifted_down(whole, shift) | shifted_up(whole, -shift)) & ((1ULL << digit_bits) - 1);
    return (digit ^ negative) - negative;
}

// Adds two words' digits, or only the first's if `high` is the last word.
GP_INLINE void add_digits_from(const gp_table *t, gp_terms terms, const uint64_t *bits,
                               const uint32_t *peaks, int high, bool has_low, bool is_finite) {
    const uint64_t one = 1ULL << GP_FRACTION_BITS;
    uint64_t highs[BLOCK], lows[BLOCK];
    for (int64_t k = 0; k < terms.count; k++) {
        const int64_t exponent = exponent_of(bits[k]);
        const uint64_t is_subnormal = 0 - (uint64_t)(exponent == 0);
        const uint64_t whole = (bits[k] & (one - 1)) | (one & ~is_subnormal),
                       negative = 0 - (bits[k] >> 63);
        const int64_t depth = (int64_t)peaks[k] - exponent + (int64_t)is_subnormal;
        highs[k] = digit_of(whole, depth, negative, high, t->digit_bits);
        if (has_low) lows[k] = digit_of(whole, depth, negative, high + 1, t->digit_bits);
    }
    for (int64_t k = 0; !is_finite && k < terms.count; k++) {
        highs[k] = gp_digit_of(bits[k], peaks[k], high, t->digit_bits);
        lows[k] = gp_digit_of(bits[k], peaks[k], high + 1, t->digit_bits);
    }
    uint64_t *high_words = t->words + high * t->cells, *low_words = high_words + t->cells;
    for (int64_t k = 0; k < terms.count; k++) {
        const int64_t cell = terms.cells[k];
        if (cell < 0) continue;
        high_words[cell] += highs[k];
        if (has_low) low_words[cell] += lows[k];
    }
}

GP_VECTORISED void gp_add_digits(const gp_table *table, gp_terms terms) {
    const gp_table t = *table; // a copy, which no store can change
    uint64_t room[BLOCK];
    const uint64_t *bits = widened(terms, room);
    uint32_t peaks[BLOCK], highest = 0;
    for (int64_t k = 0; k < terms.count; k++) peaks[k] = t.peaks[gp_max(terms.cells[k], 0)];
    for (int64_t k = 0; k < terms.count; k++) highest = highest > peaks[k] ? highest : peaks[k];
    const bool is_finite = highest < GP_INFINITE_PEAK;
    int word = 0;
    for (; word + 1 < t.word_count; word += 2)
        add_digits_from(&t, terms, bits, peaks, word, true, is_finite);
    if (word < t.word_count) add_digits_from(&t, terms, bits, peaks, word, false, is_finite);
}

// For exponents of normal numbers.
GP_INLINE double two_to(int64_t exponent) {
    return gp_f64_of_bits((uint64_t)(exponent + GP_PEAK_BIAS + 1) << GP_FRACTION_BITS);
}

// AVX2 cannot convert an int64. Each half is made a float64's fraction, and their sum rounds once.
GP_INLINE double real_of_word(uint64_t word) {
    const double high = gp_f64_of_bits(gp_f64_bits(0x1p84) | (word ^ SIGN) >> 32);
    const double low = gp_f64_of_bits(gp_f64_bits(0x1p52) | (word & UINT32_MAX));
    return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

GP_VECTORISED void gp_sum_digits(const gp_table *table, int64_t first, int64_t count,
                                 double *restrict sums) {
    // From this peak on, the power of two that a first digit counts is a normal number.
    enum { LOWEST_USUAL_PEAK = 64 };
    const gp_table t = *table;
    const uint32_t *peaks = t.peaks + first;
    const uint64_t *words = t.words + (t.word_count - 1) * t.cells + first;
    const double step = two_to(-t.digit_bits);
    for (int64_t k = 0; k < count; k++) sums[k] = real_of_word(words[k]);
    for (int word = t.word_count - 2; word >= 0; word--) {
        words -= t.cells;
        for (int64_t k = 0; k < count; k++) sums[k] = sums[k] * step + real_of_word(words[k]);
    }
    int64_t has_unusual = 0;
    for (int64_t k = 0; k < count; k++) {
        const int64_t peak = peaks[k];
        const int64_t is_usual = (peak >= LOWEST_USUAL_PEAK) & (peak < GP_INFINITE_PEAK);
        const double sum = sums[k] * two_to((peak - GP_PEAK_BIAS - t.digit_bits) & -is_usual);
        sums[k] = peak == GP_NO_PEAK ? -0.0 : sum;
        has_unusual |= (is_usual ^ 1) & (peak != GP_NO_PEAK);
    }
    for (int64_t k = 0; has_unusual && k < count; k++) {
        if (peaks[k] == GP_INFINITE_PEAK)
            sums[k] =
                (words[k] != 0 ? INFINITY : 0.0) + (words[k + t.cells] != 0 ? -INFINITY : 0.0);
        else if (peaks[k] != GP_NO_PEAK && peaks[k] < LOWEST_USUAL_PEAK)
            sums[k] = ldexp(sums[k], (int)peaks[k] - GP_PEAK_BIAS - t.digit_bits);
    }
}

// With no peak an element keeps its bits, even those of a NaN.
GP_INLINE void add_sum(char *at, gp_dtype dtype, double sum) {
    const uint64_t keeps = 0 - (uint64_t)(gp_f64_bits(sum) == SIGN);
    const int size = gp_dtype_size(dtype);
    const uint64_t old = gp_load_bits(at, size);
    const uint64_t bits = gp_bits_of_real(gp_real_of_bits(old, dtype) + sum, dtype);
    gp_store_bits(at, (old & keeps) | (bits & ~keeps), size);
}

GP_INLINE void add_sums_as(char *restrict target, int64_t stride, const int64_t *places,
                           gp_dtype dtype, const double *sums, int64_t count) {
    const int size = gp_dtype_size(dtype);
    if (places == NULL && stride == size && size >= 4)
        for (int64_t k = 0; k < count; k++) add_sum(target + k * size, dtype, sums[k]);
    else
        for (int64_t k = 0; k < count; k++)
            add_sum(target + (places == NULL ? k : places[k]) * stride, dtype, sums[k]);
}

GP_VECTORISED void gp_add_sums(char *target, int64_t stride, const int64_t *places, gp_dtype dtype,
                               const double *sums, int64_t count) {
    if (dtype == GP_F32)
        add_sums_as(target, stride, places, GP_F32, sums, count);
    else if (dtype == GP_F64)
        add_sums_as(target, stride, places, GP_F64, sums, count);
    else
        add_sums_as(target, stride, places, dtype == GP_F16 ? GP_F16 : GP_BF16, sums, count);
}
