// From the cells of accumulators (aggregate.h) to group_reduce's results.
#ifndef GP_CORE_FINISH_GROUPS_H
#define GP_CORE_FINISH_GROUPS_H

#include "core/aggregate.h"
#include "core/real.h"

// A result is the measure itself, or is worked out from an exact sum and a count.
typedef enum gp_formula {
    GP_AS_MEASURED,
    GP_SUMMED,
    GP_AVERAGE,
    GP_VARIANCE,
    GP_DEVIATION
} gp_formula;

typedef struct gp_finishing {
    gp_formula formula;
    gp_accumulator measured[2], squares[2]; // for each part
    gp_accumulator counts;                  // for an average, a variance, and an extreme of times
    double ddof;
    gp_values values; // its data is there only with `offsets`
    int64_t groups;
    const int64_t *codes;   // of each group; NULL if that is its own number, or with `offsets`
    const int64_t *offsets; // NULL, or where each group's sorted rows start, and then their end
    const int64_t *rows;    // with those: the number that each sorted row had
    // Also with those: a *short* group has up to 2^short_bits rows. It has no cell, and is measured
    // from its rows. A longer one has the code offset >> short_bits, which no other has.
    int short_bits;
    gp_dtype dtype; // of the result, or of each of its parts
    char *out;      // [group][column][part]
} gp_finishing;

// ---- One cell ----

// A window's words are in the order of their bins.
typedef struct gp_cell {
    uint64_t peak, words[GP_SQUARE_WORDS], carries[GP_SQUARE_WORDS];
} gp_cell;

// Where a cell is: at `index` in the accumulators, or if that is negative in rows [first, end).
typedef struct gp_cell_source {
    int64_t index, first, end, column;
} gp_cell_source;

GP_INLINE gp_cell_source gp_source_of(const gp_finishing *f, int64_t element) {
    const int64_t width = f->values.width, group = width == 1 ? element : element / width;
    gp_cell_source s = {f->codes == NULL ? group : f->codes[group], 0, 0, element - group * width};
    if (f->offsets != NULL) {
        s.first = f->offsets[group], s.end = f->offsets[group + 1];
        s.index = s.end - s.first > 1 << f->short_bits ? s.first >> f->short_bits : -1;
    }
    s.index = s.index * width + s.column;
    return s;
}

GP_INLINE void gp_add_to_window(gp_cell *cell, gp_term term, int words) {
    const gp_digits digits = gp_digits_of(term, words);
    const int first = digits.bin - gp_lowest_bin(cell->peak, words);
    GP_UNROLLED
    for (int word = 0; word < words; word++) {
        uint32_t digit = 0;
        GP_UNROLLED
        for (int k = 0; k < gp_digit_count(words); k++)
            if (first + k == word) digit = digits.digit[k];
        cell->words[word] += gp_signed_digit(digit, digits.negative);
    }
}

// `window` is a constant: the measure's number of words if it has a window, and else 0.
GP_INLINE gp_cell gp_measure_rows(const gp_finishing *f, const gp_accumulator *a,
                                  const gp_cell_source *s, int window) {
    const gp_values *v = &f->values;
    const gp_measure m = window == 0 ? a->measure : GP_EXACT_SUM;
    gp_cell cell = {0, {0}, {0}};
    for (int pass = m < GP_EXACT_SUM; pass <= (gp_word_count(m) > 0); pass++)
        for (int64_t row = s->first; row < s->end; row++) {
            const gp_datum x = gp_datum_at(v->data, v->dtype, row * v->width + s->column, a->part);
            if (v->skips_nan && x.is_nan) continue;
            const uint64_t peak = gp_peak_for(m, x, v->dtype, row), word = gp_word_for(m, x, row);
            if (pass == 0)
                cell.peak = peak > cell.peak ? peak : cell.peak;
            else if (window > 0)
                gp_add_to_window(&cell, gp_term_of(x, v->dtype), window);
            else if (!gp_picks_row(m))
                cell.words[0] += word;
            else if (peak == cell.peak && word > cell.words[0])
                cell.words[0] = word;
        }
    return cell;
}

GP_INLINE gp_cell gp_cell_of(const gp_finishing *f, const gp_accumulator *a,
                             const gp_cell_source *s, int window) {
    if (s->index < 0) return gp_measure_rows(f, a, s, window);
    gp_cell cell = {gp_level_of(a, s->index), {0}, {0}};
    if (window == 0 && a->words != NULL) cell.words[0] = a->words[s->index];
    GP_UNROLLED
    for (int k = 0; k < window; k++) {
        const int64_t at =
            s->index * window + ((gp_lowest_bin(cell.peak, window) + k) & (window - 1));
        cell.words[k] = a->words[at];
        if (a->carries != NULL) cell.carries[k] = a->carries[at];
    }
    return cell;
}

GP_INLINE uint64_t gp_count_of(const gp_finishing *f, const gp_cell_source *s) {
    if (f->offsets != NULL && !f->values.skips_nan) return s->end - s->first;
    return gp_cell_of(f, &f->counts, s, 0).words[0];
}

// ---- Results, as the bits of the result's dtype ----

#define GP_NOT_A_TIME (1ULL << 63)

// An integer beyond the dtype's range is the extreme of an empty group.
GP_INLINE uint64_t gp_narrow_datum(uint64_t bits, const gp_finishing *f) {
    if (gp_has_floats(f->values.dtype)) return gp_bits_of_real(gp_f64_of_bits(bits), f->dtype);
    const int size = gp_dtype_size(f->dtype), is_signed = gp_dtype_kind(f->dtype) == 'i';
    if (size == sizeof bits) return bits;
    const int64_t high = f->dtype == GP_BOOL ? 1 : ((int64_t)1 << (8 * size - is_signed)) - 1;
    return (uint64_t)gp_max(gp_min((int64_t)bits, high), is_signed ? -high - 1 : 0);
}

GP_INLINE uint64_t gp_as_measured(const gp_finishing *f, const gp_cell_source *s, int part) {
    const gp_measure m = f->measured->measure;
    const gp_dtype dtype = f->values.dtype;
    const gp_cell cell = gp_cell_of(f, &f->measured[part], s, 0);
    const uint64_t word = cell.words[0];
    if (m < GP_EXACT_SUM) return word;
    if (m == GP_SOME_TRUE || m == GP_SOME_FALSE) return cell.peak == (m == GP_SOME_TRUE);
    if (m == GP_HIGHEST_ROW || m == GP_LOWEST_ROW)
        return f->rows != NULL && word != 0 ? (uint64_t)f->rows[~word] : ~word;
    if (gp_picks_row(m)) {
        const uint64_t none = gp_has_floats(dtype) ? GP_NAN_F64
                              : dtype == GP_TIME   ? GP_NOT_A_TIME
                                                   : 0;
        return gp_narrow_datum(cell.peak == 0 ? none : word, f);
    }
    if (dtype == GP_TIME && gp_count_of(f, s) == 0) return GP_NOT_A_TIME;
    return gp_narrow_datum(gp_bits_of_key(cell.peak, dtype, m == GP_LOWEST), f);
}

// A mean rounds toward zero. A result beyond the range of times is NaT.
GP_INLINE uint64_t gp_duration_of(const gp_limbs *sum, uint64_t count) {
    unsigned __int128 ticks = 0;
    GP_UNROLLED
    for (int k = GP_SUM_WORDS - 1; k >= 0; k--) ticks = ticks << GP_BIN_BITS | sum->limb[k];
    if (count == 0 || (ticks /= count) > INT64_MAX) return GP_NOT_A_TIME;
    return sum->negative ? 0 - (uint64_t)ticks : (uint64_t)ticks;
}

// The power of two that the lowest bit of a sum's window stands for.
GP_INLINE int gp_exponent_of_window(uint64_t level) {
    return gp_lowest_bin(level, GP_SUM_WORDS) * GP_BIN_BITS - GP_UNIT_PLACE;
}

GP_INLINE uint64_t gp_total_or_average(const gp_finishing *f, const gp_cell_source *s, int part) {
    const gp_cell cell = gp_cell_of(f, &f->measured[part], s, GP_SUM_WORDS);
    const gp_limbs sum = gp_limbs_of(cell.words, cell.carries, GP_SUM_WORDS);
    const uint64_t count = f->formula == GP_AVERAGE ? gp_count_of(f, s) : 1;
    if (f->dtype == GP_TIME)
        return cell.peak == GP_INFINITE_LEVEL ? GP_NOT_A_TIME : gp_duration_of(&sum, count);
    if (cell.peak == GP_INFINITE_LEVEL)
        return gp_bits_of_real(((cell.words[2] | cell.carries[2]) != 0 ? INFINITY : 0.0) +
                                   ((cell.words[3] | cell.carries[3]) != 0 ? -INFINITY : 0.0),
                               f->dtype);
    const gp_leading_bits x =
        gp_leading_bits_of(&sum, GP_SUM_LIMBS, gp_exponent_of_window(cell.peak));
    const double scaled = count == 1 ? gp_round_bits(x.bits, f->dtype != GP_F64)
                                     : gp_divide_bits(x.bits, (double)count);
    return gp_bits_of_real(ldexp(sum.negative ? -scaled : scaled, x.exponent), f->dtype);
}

// The exponent is kept apart until the end, so a deviation is finite even where a variance is not.
GP_INLINE uint64_t gp_variance_or_deviation(const gp_finishing *f, const gp_cell_source *s) {
    const uint64_t count = gp_count_of(f, s);
    double spread = 0;
    int exponent = -4 * GP_UNIT_PLACE; // which stays even
    for (int part = 0; part < gp_part_count(f->values.dtype); part++) {
        gp_cell cell = gp_cell_of(f, &f->measured[part], s, GP_SUM_WORDS);
        if (cell.peak == GP_INFINITE_LEVEL) return gp_bits_of_real(NAN, f->dtype);
        const gp_limbs sum = gp_limbs_of(cell.words, cell.carries, GP_SUM_WORDS);
        cell = gp_cell_of(f, &f->squares[part], s, GP_SQUARE_WORDS);
        const gp_limbs squares = gp_limbs_of(cell.words, cell.carries, GP_SQUARE_WORDS);
        const gp_limbs exact = gp_spread_of(&sum, &squares, count);
        const gp_leading_bits x =
            gp_leading_bits_of(&exact, GP_MOST_LIMBS, 2 * gp_exponent_of_window(cell.peak));
        if (x.bits == 0) continue;
        const int common = (int)gp_max(exponent, x.exponent & ~1);
        spread = ldexp(spread, exponent - common) + ldexp((double)x.bits, x.exponent - common);
        exponent = common;
    }
    const double freedom = (double)count - f->ddof;
    if (freedom <= 0 && f->values.skips_nan) return gp_bits_of_real(NAN, f->dtype);
    spread /= (double)count * (freedom <= 0 ? 0 : freedom);
    return gp_bits_of_real(f->formula == GP_VARIANCE ? ldexp(spread, exponent)
                                                     : ldexp(sqrt(spread), exponent / 2),
                           f->dtype);
}

// The parts of each element of the result.
GP_INLINE int gp_result_parts(gp_formula formula, gp_measure m, gp_dtype values) {
    const bool is_a_value = formula == GP_AS_MEASURED ? m >= GP_FIRST_VALUE : formula <= GP_AVERAGE;
    return is_a_value ? gp_part_count(values) : 1;
}

// `family` is a constant: GP_AS_MEASURED, GP_SUMMED for a total or an average, or else GP_VARIANCE.
GP_INLINE void gp_finish_element(const gp_finishing *f, gp_formula family, int64_t element) {
    const gp_cell_source s = gp_source_of(f, element);
    const int size = gp_dtype_size(f->dtype);
    const int parts = gp_result_parts(family, f->measured->measure, f->values.dtype);
    for (int part = 0; part < parts; part++)
        gp_store_bits(f->out + (element * parts + part) * size,
                      family == GP_AS_MEASURED ? gp_as_measured(f, &s, part)
                      : family == GP_SUMMED    ? gp_total_or_average(f, &s, part)
                                               : gp_variance_or_deviation(f, &s),
                      size);
}

#endif
