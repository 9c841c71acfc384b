#include "cpu/digits.h"

enum { BLOCK = GP_LOCATED_BLOCK };

#define SIGN (1ULL << 63)

// From this peak on, the power of two that a first digit counts is a normal number, and so is its
// inverse.
enum { LOWEST_USUAL_PEAK = 64 };

GP_INLINE bool is_usual(uint32_t peak) {
    return peak - LOWEST_USUAL_PEAK < GP_INFINITE_PEAK - LOWEST_USUAL_PEAK;
}

// For exponents of normal numbers.
GP_INLINE double two_to(int64_t exponent) {
    return gp_f64_of_bits((uint64_t)(exponent + GP_PEAK_BIAS + 1) << GP_FRACTION_BITS);
}

// As gp_peak_of, in 32-bit lanes, given whether the value is -0.0.
GP_INLINE uint32_t peak_of(double term, bool is_negative_zero) {
    const uint32_t exponent = (uint32_t)(gp_f64_bits(term) >> 32) << 1 >> (GP_FRACTION_BITS - 31);
    return exponent + ((exponent == 0) & !is_negative_zero);
}

// A compiler would make a plain maximum a branch around the store.
GP_INLINE void raise_peak(uint32_t *peak, uint32_t top) {
    const int32_t rise = (int32_t)(top - *peak);
    *peak += (uint32_t)(rise & ~(rise >> 31));
}

GP_VECTORISED void gp_raise_peaks(uint32_t *peaks, gp_terms terms) {
    const gp_cells cells = terms.cells;
    const float *singles = terms.values;
    const double *doubles = terms.values;
    uint32_t tops[BLOCK];
    for (int64_t k = 0; terms.dtype == GP_F32 && k < cells.count; k++)
        tops[k] = peak_of(singles[k], gp_f32_bits(singles[k]) == SIGN >> 32);
    for (int64_t k = 0; terms.dtype != GP_F32 && k < cells.count; k++)
        tops[k] = peak_of(doubles[k], gp_f64_bits(doubles[k]) == SIGN);
    GP_EACH_CELL(cells, raise_peak(peaks + cell, tops[k]))
}

__attribute__((noinline, cold)) static void add_unusual(const gp_table *t, uint64_t cell,
                                                        double term) {
    for (int word = 0; word < t->word_count; word++)
        t->words[word * t->cells + cell] +=
            gp_digit_of(gp_f64_bits(term), t->peaks[cell], word, t->digit_bits);
}

// Once a term is scaled by a power of two, its whole part is its first digit, and its fraction has
// the others. Every step is exact, unless the term is too small to have any digit.
GP_INLINE void add_term(const gp_table *table, gp_table t, uint64_t cell, double term) {
    const uint32_t peak = t.peaks[cell];
    if (!is_usual(peak)) {
        add_unusual(table, cell, term);
        return;
    }
    term *= two_to(GP_PEAK_BIAS + t.digit_bits - (int64_t)peak);
    for (int word = 0; word < t.word_count; word++) {
        const int64_t digit = (int64_t)term;
        (t.words + word * t.cells)[cell] += (uint64_t)digit;
        term = (term - (double)digit) * two_to(t.digit_bits);
    }
}

GP_VECTORISED void gp_add_digits(const gp_table *table, gp_terms terms) {
    gp_table t = *table; // a copy, which no store can change
    const gp_cells cells = terms.cells;
    double widened[BLOCK];
    for (int64_t k = 0; terms.dtype == GP_F32 && k < cells.count; k++)
        widened[k] = ((const float *)terms.values)[k];
    const double *values = terms.dtype == GP_F32 ? widened : terms.values;
    if (t.word_count > 2) {
        GP_EACH_CELL(cells, add_term(table, t, cell, values[k]))
    } else {
        t.word_count = 2;
        GP_EACH_CELL(cells, add_term(table, t, cell, values[k]))
    }
}

// AVX2 cannot convert an int64. Each half is made a float64's fraction, and their sum rounds once.
GP_INLINE double real_of_word(uint64_t word) {
    const double high = gp_f64_of_bits(gp_f64_bits(0x1p84) | (word ^ SIGN) >> 32);
    const double low = gp_f64_of_bits(gp_f64_bits(0x1p52) | (word & UINT32_MAX));
    return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

GP_VECTORISED void gp_sum_digits(const gp_table *table, int64_t first, int64_t count,
                                 double *restrict sums) {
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
        const int64_t usual = is_usual(peaks[k]);
        const double sum = sums[k] * two_to((peak - GP_PEAK_BIAS - t.digit_bits) & -usual);
        sums[k] = peak == GP_NO_PEAK ? -0.0 : sum;
        has_unusual |= (usual ^ 1) & (peak != GP_NO_PEAK);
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

void gp_flush_digits(const gp_table *table, int64_t first, int64_t end, char *target,
                     int64_t stride, gp_dtype dtype) {
    for (; first < end; first += BLOCK) {
        double sums[BLOCK];
        const int64_t count = gp_min(end - first, BLOCK);
        gp_sum_digits(table, first, count, sums);
        gp_add_sums(target + first * stride, stride, NULL, dtype, sums, count);
    }
}
