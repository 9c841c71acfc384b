#include "runtime/ops/count.h"

#include <string.h>

#include "core/add_rows.h"
#include "runtime/binning.h"
#include "runtime/ops/add_in_place.h"
#include "runtime/ops/batches.h"
#include "runtime/ops/count_lines.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/table.h"

// A table with more cells than this competes for the last cache, so given this many values for each
// it pays to count in 32 bits and widen the counts afterwards.
enum { MOST_WIDE_CELLS = 1 << 21, VALUES_TO_NARROW = 2 };

// ---- Filling a table ----

// One pass over the keys, and the weights if there are any.
typedef struct table_pass {
    const gp_queue *queue;
    gp_count_spec spec;
    int input_count;
    gp_tensor *in[2];
    const gp_coordinates *coordinates; // as in gp_tally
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

static gp_status update_table(gp_run *run, table_pass *pass) {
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
    return gp_run_job(run, &job);
}

// The keys are the coordinates' flat indices, which are made a piece at a time.
static gp_status update_by_coordinates(gp_run *run, table_pass *pass) {
    const gp_tensor *first = pass->coordinates->indices;
    const int ndim = pass->in[0]->ndim;
    for (gp_pieces p = gp_first_piece(first, 0, first->ndim, gp_elements_at_once(run)); p.size > 0;
         gp_next_piece(&p)) {
        const struct gp_block_of_scratch *mark = run->scratch;
        gp_tensor keys, weights = *pass->in[1];
        GP_TRY(gp_ravel_to_scratch(run, pass->queue, pass->coordinates, &p, &keys));
        gp_tensor_broadcast(&weights, ndim, pass->shape);
        gp_tensor_take_piece(&weights, &p);
        gp_tensor_unbroadcast(&weights);
        table_pass part = *pass;
        memcpy(part.shape, keys.shape, keys.ndim * sizeof *part.shape);
        while (keys.ndim < ndim) gp_tensor_insert(&keys, keys.ndim, 1);
        part.in[0] = &keys;
        part.in[1] = &weights;
        GP_TRY(update_table(run, &part));
        GP_TRY(gp_run_free_since(run, mark));
    }
    return GP_OK;
}

static gp_status fill_table(gp_run *run, table_pass *pass) {
    gp_status (*const update)(gp_run *, table_pass *) =
        pass->coordinates == NULL ? update_table : update_by_coordinates;
    GP_TRY(update(run, pass));
    if (pass->spec.update != GP_RAISE_PEAK) return GP_OK;
    pass->spec.update = GP_ADD_DIGITS;
    return update(run, pass);
}

gp_status gp_claim_bins(gp_run *run, gp_tensor *keys, int64_t length, gp_tensor *claims) {
    GP_TRY(gp_run_new(run, gp_scratch_near(keys), GP_I64, 1, &length, claims));
    const gp_bins bins = gp_bins_for_keys(GP_I64, length, false);
    table_pass pass = counting(gp_queue_near(run, keys), keys, bins, length);
    pass.spec.update = GP_CLAIM;
    gp_point_table_at(&pass.spec.table, claims);
    return fill_table(run, &pass);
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

gp_status gp_check_rank(int ndim) {
    if (ndim <= GP_MAX_DIMS) return GP_OK;
    return gp_fail(GP_BAD_VALUE, "the values would have %d dimensions, and the most is %d", ndim,
                   GP_MAX_DIMS);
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

// One window for all cells (core/add_rows.h) is worth a try and a wait if the terms are very many,
// and the cells too many for a block's cache. Tests that limit the batches get few terms tried too.
static bool suits_one_window(const gp_run *run, const table_pass *pass, const gp_flush *flush) {
    enum { LEAST_TERMS = 1 << 24, LEAST_CELLS = 1 << 14, LEAST_TESTED_TERMS = 1 << 14 };
    const gp_tensor *keys = pass->in[0], *weights = pass->in[1];
    const gp_table *table = &pass->spec.table;
    return !run->on_host && pass->spec.update == GP_RAISE_PEAK && pass->coordinates == NULL &&
           flush->repeats == 1 && table->width == 1 && table->cells >= LEAST_CELLS &&
           keys->ndim == 1 && keys->shape[0] == weights->shape[0] &&
           keys->shape[0] >= (gp_batch_limit > 0 ? LEAST_TESTED_TERMS : LEAST_TERMS) &&
           !keys->on_host && gp_tensor_is_plain(keys) &&
           (keys->dtype == GP_I32 || keys->dtype == GP_I64) && !weights->on_host &&
           gp_tensor_is_plain(weights) && weights->dtype == GP_F32;
}

// If the pass gives up, the table is cleared again.
static gp_status try_one_window(gp_run *run, const table_pass *pass, const gp_flush *flush,
                                const gp_tensor *memory, bool *is_filled) {
    const gp_tensor *keys = pass->in[0], *weights = pass->in[1];
    gp_tensor flag;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U32, 0, NULL, &flag));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &flag));
    gp_window_addition spec = {{.count = keys->shape[0],
                                .bins = pass->spec.bins,
                                .keys = keys->data,
                                .key_stride = keys->strides[0],
                                .dtype = GP_F32,
                                .values = weights->data,
                                .row_stride = weights->strides[0],
                                .flush = *flush},
                               (uint32_t *)flag.data};
    spec.terms.flush.table = pass->spec.table;
    GP_TRY(run->queue.engine->add_in_window(&run->queue, &spec));
    uint32_t gave_up = 0;
    GP_TRY(gp_run_read(run, &flag, &gave_up));
    *is_filled = !gave_up;
    return gave_up ? gp_pass_fill(run, (gp_value){{0}}, memory) : GP_OK;
}

gp_status gp_accumulate(gp_run *run, gp_tally *tally, const gp_tensor *target) {
    gp_tensor *keys = &tally->keys, *weights = &tally->weights, real = *target;
    const bool has_parts = gp_dtype_kind(weights->dtype) == 'c';
    GP_TRY(gp_check_rank((int)gp_max(weights->ndim, real.ndim) + has_parts));
    if (gp_dtype_kind(real.dtype) == 'c') gp_view_parts(&real, has_parts);
    if (has_parts) gp_view_parts(weights, true);
    const int64_t terms = gp_tensor_size(keys); // for each column of the target
    GP_TRY(gp_check_terms(terms));

    table_pass pass = counting(&run->queue, keys, tally->bins, tally->bins.count);
    pass.in[1] = weights;
    pass.coordinates = tally->coordinates;
    for (int dim = pass.coordinates == NULL ? 1 : pass.coordinates->count; dim < real.ndim; dim++) {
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
    bool is_filled = false;
    if (tally->may_wait && tally->rows == NULL && !target->on_host &&
        suits_one_window(run, &pass, &flush))
        GP_TRY(try_one_window(run, &pass, &flush, &memory, &is_filled));
    if (!is_filled) GP_TRY(fill_table(run, &pass));

    const gp_queue *queue = gp_queue_near(run, target);
    GP_TRY(gp_bring_table(run, queue, &pass.spec.table, &memory, &flush));
    GP_TRY(gp_bring_rows(run, queue, tally->rows, &flush));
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
    GP_TRY(gp_run_new(run, 0, GP_F64, 1, &length, &result));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &result));
    const gp_coordinates keys = {1, &tally.keys, .axes = {{.size = length, .weight = 1}}};
    bool is_done = is_empty || length == 0;
    if (!is_done)
        GP_TRY(gp_add_in_place(run, &keys, &a->weights, &result, GP_COUNTS_KEYS, &is_done));
    tally.may_wait = !a->has_length;
    return is_done ? GP_OK : gp_accumulate(run, &tally, &result);
}
