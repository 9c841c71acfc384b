// Adding a batch of rows to accumulators, and working out results from them (core/aggregate.h).
#include "core/finish_groups.h"
#include "cpu/internal.h"

static void update_cell(const gp_accumulator *a, int64_t cell, gp_datum x, gp_dtype dtype,
                        int64_t row) {
    const gp_measure m = a->measure;
    const uint64_t peak = gp_peak_for(m, x, dtype, row), word = gp_word_for(m, x, row);
    if (a->peaks != NULL && peak > a->peaks[cell]) {
        gp_clear_for_rise(a, cell, a->peaks[cell], peak);
        a->peaks[cell] = peak;
    }
    if (m < GP_EXACT_SUM) a->words[cell] += word;
    if (gp_picks_row(m) && peak == a->peaks[cell] && word > a->words[cell]) a->words[cell] = word;
    if (!gp_has_window(m)) return;
    const int words = gp_word_count(m), lowest = gp_lowest_bin(gp_level_of(a, cell), words);
    const gp_digits digits = gp_digits_of(gp_term_of(x, dtype), words);
    for (int k = 0; k < gp_digit_count(words); k++)
        if (digits.bin + k >= lowest)
            a->words[cell * words + ((digits.bin + k) & (words - 1))] +=
                gp_signed_digit(digits.digit[k], digits.negative);
}

gp_status gp_cpu_aggregate(const gp_aggregation *b) {
    const gp_values *v = &b->values;
    for (int64_t row = 0; row < b->rows; row++) {
        const int64_t code =
            b->code_size == 4 ? ((const int32_t *)b->codes)[row] : ((const int64_t *)b->codes)[row];
        if ((uint64_t)code >= b->groups) {
            if (!b->checks_codes) continue;
            return gp_fail(GP_BAD_INDEX, "the key %lld in row %lld is no code below length=%u",
                           (long long)code, (long long)(b->first_row + row), b->groups);
        }
        for (const gp_accumulator *a = b->accumulators; a < b->accumulators + b->count; a++)
            for (int64_t column = 0; column < v->width; column++) {
                const gp_datum x = gp_datum_at(v->data, v->dtype, row * v->width + column, a->part);
                if (!v->skips_nan || !x.is_nan)
                    update_cell(a, code * v->width + column, x, v->dtype, b->first_row + row);
            }
    }
    return GP_OK;
}

enum { TASK_ELEMENTS = 4096 };

GP_FUSED static void finish_task(void *context, int64_t task) {
    const gp_finishing *f = context;
    const int64_t end = gp_min((task + 1) * TASK_ELEMENTS, f->groups * f->values.width);
    for (int64_t element = task * TASK_ELEMENTS; element < end; element++) {
        if (f->formula == GP_AS_MEASURED)
            gp_finish_element(f, GP_AS_MEASURED, element);
        else if (f->formula <= GP_AVERAGE)
            gp_finish_element(f, GP_SUMMED, element);
        else
            gp_finish_element(f, GP_VARIANCE, element);
    }
}

gp_status gp_cpu_finish_groups(const gp_finishing *spec) {
    gp_parallel_for(gp_ceil_div(spec->groups * spec->values.width, TASK_ELEMENTS), finish_task,
                    (void *)spec);
    return GP_OK;
}
