#include "runtime/ops/count.h"

#include <string.h>

#include "runtime/binning.h"
#include "runtime/ops/compact.h"
#include "runtime/ops/count_lines.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/table.h"
#include "runtime/ops/take.h"

// A table with more cells than this competes for the last cache, so given this many values for each
// it pays to count in 32 bits and widen the counts afterwards.
enum { MOST_WIDE_CELLS = 1 << 21, VALUES_TO_NARROW = 2 };

// With this many rows for each index, add_at's table has a row for each index instead.
enum { SPARSE = 4 };

// ---- Filling a table ----

// One pass over the keys, and the weights if there are any.
typedef struct table_pass {
    const gp_queue *queue;
    gp_count_spec spec;
    int input_count;
    gp_tensor *in[2];
    int lead;                   // the dimensions that choose a bin; the others run along its row
    int64_t shape[GP_MAX_DIMS]; // to which the inputs broadcast
} table_pass;

static table_pass counting(const gp_queue *queue, gp_tensor *keys, gp_bins bins, int64_t cells) {
    table_pass pass = {.queue = queue,
                       .spec = {.bins = bins,
                                .update = GP_INCREMENT,
                                .table = {.cells = cells, .width = 1, .word_count = 1}},
                       .input_count = 1,
                       .in = {keys},
                       .lead = keys->ndim};
    memcpy(pass.shape, keys->shape, keys->ndim * sizeof *pass.shape);
    return pass;
}

static gp_status fill_table(gp_run *run, table_pass *pass) {
    int64_t size = pass->spec.bins.count > 0;
    for (int dim = 0; dim < pass->in[0]->ndim; dim++) size *= pass->shape[dim] > 0;
    for (int dim = 0; dim < pass->in[0]->ndim; dim++)
        if (__builtin_mul_overflow(size, pass->shape[dim], &size))
            return gp_fail(GP_BAD_VALUE, "there are over 2**63 values to add");
    if (size == 0) return GP_OK;
    gp_job job;
    gp_job_start(&job, pass->queue, pass->input_count);
    job.primitive = pass->queue->engine->count;
    job.spec = &pass->spec;
    job.accumulates = true;
    for (int k = 0; k < pass->input_count; k++) {
        gp_tensor *in = pass->in[k];
        const gp_dtype reads = k == 0 ? gp_bins_read(&pass->spec.bins) : pass->spec.weights;
        if (in->dtype == GP_U64 && reads == GP_I64) in->dtype = GP_I64;
        if (gp_tensor_size(in) < size) GP_TRY(gp_run_prepare_repeated(run, pass->queue, reads, in));
        gp_group_operand(in, pass->shape, 0, pass->lead, &job.in[k]);
        job.in[k].engine_dtype = reads;
    }
    GP_TRY(gp_run_job(run, &job));
    if (pass->spec.update != GP_RAISE_PEAK) return GP_OK;
    pass->spec.update = GP_ADD_DIGITS;
    return gp_run_job(run, &job);
}

gp_status gp_count(gp_run *run, gp_tally *tally, int64_t length, int slot, gp_tensor *counts) {
    const int64_t size = gp_tensor_size(&tally->keys);
    gp_tensor_unbroadcast(&tally->keys);
    const int64_t distinct = gp_tensor_size(&tally->keys);
    table_pass pass = counting(&run->queue, &tally->keys, tally->bins, length);
    gp_table *table = &pass.spec.table;
    table->narrow =
        length > MOST_WIDE_CELLS && distinct / VALUES_TO_NARROW >= length && distinct <= UINT32_MAX;
    const bool is_direct = !table->narrow && gp_engine_holds_results(run);
    GP_TRY(gp_make_table(run, table, tally->edges, is_direct ? slot : GP_SCRATCH, counts));
    GP_TRY(fill_table(run, &pass));
    if (!is_direct) {
        gp_tensor found = *counts;
        found.dtype = table->narrow ? GP_U32 : GP_I64;
        gp_tensor_lay_out(&found, 1, &length);
        GP_TRY(gp_run_new(run, slot, GP_I64, 1, &length, counts));
        GP_TRY(gp_run_copy(run, &found, counts));
        GP_TRY(gp_run_free(run, &found));
    }
    if (distinct == size) return GP_OK;
    return gp_pass_compute_with(run, GP_DO_MULTIPLY, counts, size / distinct, counts);
}

// ---- Adding weights ----

// A view of the real parts of complex numbers, or of both parts along one more dimension.
static void view_parts(gp_tensor *t, bool both) {
    t->dtype = t->dtype == GP_C64 ? GP_F32 : GP_F64;
    if (!both) return;
    gp_tensor_insert(t, t->ndim, 2);
    t->strides[t->ndim - 1] = gp_dtype_size(t->dtype);
}

static gp_status check_rank(int ndim) {
    if (ndim <= GP_MAX_DIMS) return GP_OK;
    return gp_fail(GP_BAD_VALUE, "the values to add would have %d dimensions, and the most is %d",
                   ndim, GP_MAX_DIMS);
}

// Along a dimension where the keys and the weights both repeat, they are added once. Gives the
// number by which the sums must then be multiplied.
static int64_t leave_out_repeats(table_pass *pass) {
    int64_t repeats = 1;
    for (int dim = 0; dim < pass->lead; dim++) {
        if (pass->in[0]->shape[dim] > 1 || pass->in[1]->shape[dim] > 1) continue;
        repeats *= pass->shape[dim];
        pass->shape[dim] = 1;
    }
    return repeats;
}

// A single weight on the host is not read for each key: the keys are counted, and the flush
// multiplies by it.
static gp_status choose_update(gp_run *run, table_pass *pass, int64_t terms, gp_flush *flush) {
    const gp_tensor *weights = pass->in[1];
    const bool is_float = gp_dtype_is_inexact(flush->dtype);
    gp_value amount = gp_integer_as(weights->dtype, 1);
    if (weights->on_host && gp_tensor_size(weights) == 1 && flush->ndim == 1) {
        GP_TRY(gp_run_read(run, weights, &amount));
    } else {
        pass->input_count = 2;
        gp_choose_update(&pass->spec, weights->dtype, flush->dtype);
    }
    amount = gp_convert_value(amount, weights->dtype, is_float ? GP_F64 : GP_I64);
    memcpy(&flush->amount, &amount, sizeof flush->amount);
    flush->table = pass->spec.table;
    gp_choose_words(&flush->table, terms, flush->dtype);
    if (pass->input_count == 2) pass->spec.table = flush->table;
    return GP_OK;
}

gp_status gp_accumulate(gp_run *run, gp_tally *tally, const gp_tensor *target) {
    gp_tensor *keys = &tally->keys, *weights = &tally->weights, real = *target;
    const bool has_parts = gp_dtype_kind(weights->dtype) == 'c';
    GP_TRY(check_rank((int)gp_max(weights->ndim, real.ndim) + has_parts));
    if (gp_dtype_kind(real.dtype) == 'c') view_parts(&real, has_parts);
    if (has_parts) view_parts(weights, true);
    const int64_t terms = gp_tensor_size(keys); // for each column of the target
    GP_TRY(gp_check_terms(terms));

    table_pass pass = counting(&run->queue, keys, tally->bins, tally->bins.count);
    pass.in[1] = weights;
    for (int dim = 1; dim < real.ndim; dim++) {
        pass.shape[keys->ndim] = real.shape[dim];
        pass.spec.table.width *= real.shape[dim];
        gp_tensor_insert(keys, keys->ndim, 1);
    }
    pass.spec.table.cells *= pass.spec.table.width;
    if (pass.spec.table.cells == 0 || (terms == 0 && tally->edges == NULL)) return GP_OK;
    gp_tensor_unbroadcast(keys);
    gp_tensor_unbroadcast(weights);
    gp_flush flush;
    gp_aim_flush(&flush, &real);
    flush.repeats = terms == 0 ? 1 : leave_out_repeats(&pass);
    GP_TRY(choose_update(run, &pass, terms, &flush));
    gp_tensor memory;
    GP_TRY(gp_make_table(run, &pass.spec.table, tally->edges, GP_SCRATCH, &memory));
    GP_TRY(fill_table(run, &pass));

    const gp_queue *queue = gp_queue_near(run, target);
    GP_TRY(gp_bring_table(run, queue, &pass.spec.table, &memory, &flush));
    if (tally->rows != NULL) {
        GP_TRY(gp_run_bring_dense(run, queue, tally->rows));
        flush.rows = (const int64_t *)tally->rows->data;
    }
    if (tally->updates) run->caller.begin_update(run->caller.context);
    GP_TRY(queue->engine->flush(queue, &flush));
    return gp_run_free(run, &memory);
}

gp_status gp_total_weights(gp_run *run, gp_tally *tally, gp_dtype dtype, int64_t length, int slot,
                           gp_tensor *totals) {
    GP_TRY(gp_run_new(run, slot, dtype, 1, &length, totals));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, totals));
    return gp_accumulate(run, tally, totals);
}

// ---- bincount ----

// Waits. Negative keys come out above all others, so one pass checks both ends.
static gp_status largest_unsigned(gp_run *run, const gp_tensor *keys, uint64_t *largest) {
    gp_tensor bits = *keys;
    if (gp_dtype_kind(bits.dtype) == 'i') bits.dtype = (gp_dtype)(bits.dtype + GP_U8 - GP_I8);
    gp_value found;
    GP_TRY(gp_reduce_to_values(run, &bits, 1, &(gp_operation){GP_MAX}, &found));
    found = gp_convert_value(found, bits.dtype, GP_U64);
    memcpy(largest, &found, sizeof *largest);
    return GP_OK;
}

static gp_status refuse_negative(gp_run *run, const gp_tensor *keys) {
    gp_value found;
    GP_TRY(gp_reduce_to_values(run, keys, 1, &(gp_operation){GP_MIN}, &found));
    found = gp_convert_value(found, keys->dtype, GP_I64);
    long long lowest = 0;
    memcpy(&lowest, &found, sizeof lowest);
    return gp_fail(GP_BAD_VALUE, "bincount takes no negative keys without length=, but one is %lld",
                   lowest);
}

gp_status gp_bincount(gp_run *run, const void *arguments) {
    const gp_bincount_arguments *a = arguments;
    const bool is_empty = gp_tensor_size(&a->keys) == 0;
    long double bins = a->length; // which may become 2^64
    if (!a->has_length && !is_empty) {
        uint64_t largest = 0;
        GP_TRY(largest_unsigned(run, &a->keys, &largest));
        if (gp_dtype_kind(a->keys.dtype) == 'i' &&
            largest >> (8 * gp_dtype_size(a->keys.dtype) - 1))
            return refuse_negative(run, &a->keys);
        bins = fmaxl(bins, (long double)largest + 1);
    }
    if (bins >= GP_TOO_MANY_BINS)
        return gp_fail(GP_OUT_OF_MEMORY, "%.0Lf bins would take %.0Lf bytes", bins, 8 * bins);
    const int64_t length = (int64_t)bins;
    gp_tally tally = {.keys = a->keys,
                      .weights = a->weights,
                      .bins = gp_bins_for_keys(a->keys.dtype, length, false)};
    // NumPy's weighted count of nothing is an integer.
    const bool sums = a->has_weights && (a->keys.shape[a->axis] > 0 || a->has_length);
    if (a->keys.ndim > 1)
        return gp_count_lines(run, 0,
                              &(gp_line_tally){.keys = &a->keys,
                                               .weights = sums ? &a->weights : NULL,
                                               .axis = a->axis,
                                               .bins = tally.bins,
                                               .size = length,
                                               .dtype = sums ? GP_F64 : GP_I64});
    gp_tensor result;
    if (!sums) return gp_count(run, &tally, length, 0, &result);
    return gp_total_weights(run, &tally, GP_F64, length, 0, &result);
}

// ---- add_at ----

static gp_status list_positions(gp_run *run, gp_tensor *mask) {
    gp_compaction c;
    gp_compaction_start(&c, mask, NULL, GP_UNWANTED, gp_scratch_near(mask));
    GP_TRY(gp_compact(run, gp_queue_near(run, mask), &c));
    *mask = c.lists[GP_POSITIONS];
    return GP_OK;
}

static gp_status check_indices(gp_run *run, const gp_tensor *indices, int64_t length) {
    if (gp_tensor_size(indices) == 0) return GP_OK;
    uint64_t largest = 0;
    GP_TRY(largest_unsigned(run, indices, &largest));
    return largest < (uint64_t)length ? GP_OK : gp_check_indices(run, indices, length, 0);
}

// Gives the values as many dimensions as target[indices] has.
static gp_status align_values(const gp_tensor *target, const gp_tensor *indices,
                              gp_tensor *values) {
    const int ndim = indices->ndim + target->ndim - 1;
    GP_TRY(check_rank(ndim));
    int64_t shape[GP_MAX_DIMS];
    memcpy(shape, indices->shape, indices->ndim * sizeof *shape);
    memcpy(shape + indices->ndim, target->shape + 1, (target->ndim - 1) * sizeof *shape);
    char given[GP_SHAPE_TEXT], wanted[GP_SHAPE_TEXT];
    if (!gp_tensor_broadcasts_to(values, ndim, shape))
        return gp_fail(GP_BAD_VALUE, "values of shape %s do not broadcast to %s",
                       gp_shape_text(values->ndim, values->shape, given),
                       gp_shape_text(ndim, shape, wanted));
    while (values->ndim < ndim) gp_tensor_insert(values, 0, 1);
    return GP_OK;
}

// Makes `rows` a flat int64 copy of the indices. Each index then becomes the position in that copy
// of one of its occurrences: whichever was the last to claim its row of the target.
static gp_status renumber(gp_run *run, int64_t length, gp_tensor *indices, gp_tensor *rows) {
    const gp_queue *queue = gp_queue_near(run, indices);
    const int slot = gp_scratch_near(indices);
    GP_TRY(gp_run_new(run, slot, GP_I64, indices->ndim, indices->shape, rows));
    GP_TRY(gp_run_copy(run, indices, rows));
    gp_tensor claims;
    GP_TRY(gp_run_new(run, slot, GP_I64, 1, &length, &claims));
    table_pass pass = counting(queue, rows, gp_bins_for_keys(GP_I64, length, true), length);
    pass.spec.update = GP_CLAIM;
    gp_point_table_at(&pass.spec.table, &claims);
    GP_TRY(fill_table(run, &pass));
    GP_TRY(gp_run_new(run, slot, GP_I64, rows->ndim, rows->shape, indices));
    GP_TRY(gp_gather(run, queue, &claims, rows, 0, GP_WRAP, indices));
    gp_tensor_flatten(rows);
    return gp_run_free(run, &claims);
}

gp_status gp_add_at(gp_run *run, const void *arguments) {
    const gp_add_at_arguments *a = arguments;
    gp_tally tally = {.keys = a->indices, .weights = a->values, .updates = true};
    gp_tensor *keys = &tally.keys, rows;
    int64_t bins = a->target.shape[0];
    GP_TRY(keys->dtype == GP_BOOL ? list_positions(run, keys) : check_indices(run, keys, bins));
    GP_TRY(align_values(&a->target, keys, &tally.weights));
    const int64_t size = gp_tensor_size(keys);
    if (size == 0 || gp_tensor_size(&a->target) == 0) return GP_OK;
    if (size < gp_ceil_div(bins, SPARSE)) {
        GP_TRY(renumber(run, bins, keys, &rows));
        tally.rows = &rows;
        bins = size;
    }
    tally.bins = gp_bins_for_keys(keys->dtype, bins, true);
    return gp_accumulate(run, &tally, &a->target);
}
