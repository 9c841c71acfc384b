#include "runtime/ops/table.h"

#include <float.h>

#include "runtime/ops/passes.h"

gp_status gp_check_terms(int64_t terms) {
    if (terms <= GP_MOST_TERMS) return GP_OK;
    return gp_fail(GP_BAD_VALUE, "fewer than 2**60 terms can be added, not %lld", (long long)terms);
}

void gp_choose_update(gp_count_spec *spec, gp_dtype weights, gp_dtype target) {
    const bool is_float = gp_dtype_is_inexact(target);
    const bool fits_f32 = weights == GP_F32 || gp_dtype_size(weights) <= 2;
    spec->update = is_float ? GP_RAISE_PEAK : GP_ADD_INTEGER;
    spec->weights = !is_float ? GP_I64 : fits_f32 ? GP_F32 : GP_F64;
}

void gp_choose_words(gp_table *table, int64_t terms, gp_dtype target) {
    if (gp_dtype_is_inexact(target))
        gp_choose_digits(table, terms, target == GP_F64 ? DBL_MANT_DIG : FLT_MANT_DIG);
}

void gp_view_parts(gp_tensor *t, bool both) {
    t->dtype = t->dtype == GP_C64 ? GP_F32 : GP_F64;
    if (!both) return;
    gp_tensor_insert(t, t->ndim, 2);
    t->strides[t->ndim - 1] = gp_dtype_size(t->dtype);
}

// The words and then the peaks are one array.
void gp_point_table_at(gp_table *table, const gp_tensor *memory) {
    table->words = (uint64_t *)memory->data;
    if (table->word_count > 1) table->peaks = (uint32_t *)(table->words + gp_words_in(table));
}

gp_status gp_make_table(gp_run *run, gp_table *table, gp_edge_list *edges, int slot,
                        gp_tensor *memory) {
    const int64_t length =
        gp_words_in(table) + (table->word_count > 1 ? gp_ceil_div(table->cells, 2) : 0);
    GP_TRY(gp_run_new(run, slot, GP_I64, 1, &length, memory));
    gp_point_table_at(table, memory);
    if (edges == NULL) return gp_pass_fill(run, (gp_value){{0}}, memory);
    edges->words = table->words;
    edges->word_count = length;
    return run->queue.engine->edges(&run->queue, edges);
}

void gp_aim_flush(gp_flush *flush, const gp_tensor *target) {
    *flush = (gp_flush){.swapped = target->swapped,
                        .misaligned = !gp_tensor_is_plain(target),
                        .dtype = target->dtype,
                        .target = target->data,
                        .ndim = target->ndim};
    for (int dim = 0; dim < target->ndim; dim++) {
        flush->dims[dim].size = target->shape[dim];
        flush->dims[dim].stride = target->strides[dim];
    }
}

gp_status gp_bring_table(gp_run *run, const gp_queue *queue, gp_table *table, gp_tensor *memory,
                         gp_flush *flush) {
    GP_TRY(gp_run_bring_dense(run, queue, memory));
    gp_point_table_at(table, memory);
    flush->table.words = table->words;
    flush->table.peaks = table->peaks;
    return GP_OK;
}

gp_status gp_bring_rows(gp_run *run, const gp_queue *queue, gp_tensor *rows, gp_flush *flush) {
    if (rows == NULL) return GP_OK;
    GP_TRY(gp_run_bring_dense(run, queue, rows));
    flush->rows = (const int64_t *)rows->data;
    return GP_OK;
}
