// The steps of core/count.h in floating point, which a CPU does in fewer instructions than the
// shifts. Scaling by a power of two, truncating and taking the rest are all exact, so the bits are
// the same.
#ifndef GP_CPU_DIGITS_H
#define GP_CPU_DIGITS_H

#include "cpu/internal.h"

// For exponents of normal numbers.
GP_INLINE double gp_two_to(int64_t exponent) {
    return gp_f64_of_bits((uint64_t)(exponent + GP_PEAK_BIAS + 1) << GP_FRACTION_BITS);
}

// Whether the power of two that a first digit counts, and its inverse, are normal numbers.
GP_INLINE bool gp_is_usual_peak(uint32_t peak) {
    enum { LOWEST = 64 };
    return peak - LOWEST < GP_INFINITE_PEAK - LOWEST;
}

// Adds a term's digits to a cell's words, which are `stride` words apart.
GP_INLINE void gp_add_digits(uint64_t *words, int64_t stride, int word_count, int digit_bits,
                             double term, uint32_t peak) {
    if (__builtin_expect(!gp_is_usual_peak(peak), 0)) {
        for (int word = 0; word < word_count; word++)
            words[word * stride] += gp_digit_of(gp_f64_bits(term), peak, word, digit_bits);
        return;
    }
    double rest = term * gp_two_to(digit_bits + GP_PEAK_BIAS - (int64_t)peak);
    for (int word = 0; word < word_count; word++) {
        const int64_t digit = (int64_t)rest;
        words[word * stride] += (uint64_t)digit;
        rest = (rest - (double)digit) * gp_two_to(digit_bits);
    }
}

// As gp_sum_of_digits.
GP_INLINE double gp_join_digits(const uint64_t *words, int64_t stride, int word_count,
                                int digit_bits, uint32_t peak) {
    double sum = (double)(int64_t)words[(word_count - 1) * stride];
    for (int word = word_count - 2; word >= 0; word--)
        sum = sum * gp_two_to(-digit_bits) + (double)(int64_t)words[word * stride];
    const int exponent = (int)peak - GP_PEAK_BIAS - digit_bits;
    if (__builtin_expect(gp_is_usual_peak(peak), 1)) return sum * gp_two_to(exponent);
    if (peak != GP_INFINITE_PEAK) return ldexp(sum, exponent);
    return (words[0] != 0 ? INFINITY : 0.0) + (words[stride] != 0 ? -INFINITY : 0.0);
}

// The element is plain.
GP_INLINE void gp_add_to_real(char *at, gp_dtype dtype, double sum) {
    if (dtype == GP_F64)
        *(double *)at = gp_f64_from_f64(*(double *)at + sum);
    else if (dtype == GP_F32)
        *(float *)at = gp_f32_from_f64(*(float *)at + sum);
    else
        *(uint16_t *)at =
            (uint16_t)gp_bits_of_real(gp_real_of_bits(*(uint16_t *)at, dtype) + sum, dtype);
}

// Inlines a function even though it is long, so that it is compiled for constant arguments.
#define GP_SPECIALISED static inline __attribute__((always_inline))

GP_INLINE double gp_term_at(const char *at, gp_dtype dtype) {
    return dtype == GP_F32 ? *(const float *)at : *(const double *)at;
}

#endif
