#include "runtime/ops/segment.h"

#include "runtime/chunking.h"
#include "runtime/ops/gathering.h"
#include "runtime/ops/offsets.h"
#include "runtime/ops/passes.h"
#include "runtime/readback.h"

// Totals leave a chunk in whole rows, so wider rows of a host array are reduced a strip at a time.
enum { MOST_STREAMED_COLUMNS = 1 << 14 };

gp_status gp_new_folded_rows(gp_run *run, const gp_segment_fold *fold, int slot, int64_t count,
                             gp_tensor *rows) {
    *rows = fold->values;
    rows->dtype = fold->result;
    rows->unit = fold->unit;
    rows->shape[0] = count;
    return gp_run_new_like(run, slot, rows, rows->ndim, rows->shape, rows);
}

// ---- The pass over the values ----

// Fills in all of the job but its output.
static void start_job(const gp_run *run, const gp_segment_fold *fold, const gp_tensor *values,
                      const gp_tensor *ends, gp_job *job) {
    gp_job_start(job, &run->queue, 2);
    job->primitive = run->queue.engine->segment;
    job->spec = &fold->recipe.spec;
    job->carry_size = 2 * fold->recipe.accumulator_size; // a value, and room for its marks
    job->least_chunk = GP_LEAST_ROWS;
    gp_group_operand(values, values->shape, 0, 1, &job->in[0]);
    job->in[0].engine_dtype = fold->recipe.reads;
    gp_operand_convert_via(&job->in[0], fold->via);
    gp_group_operand(ends, ends->shape, 0, 1, &job->in[1]);
    gp_operand_append(&job->in[1], GP_INNER, gp_operand_extent(&job->in[0], GP_INNER), 0);
    job->in[1].packing = GP_END_BITS;
}

gp_status gp_pass_segmented_scan(gp_run *run, const gp_segment_fold *fold, const gp_tensor *ends,
                                 const gp_tensor *out) {
    if (gp_tensor_size(out) == 0) return GP_OK;
    gp_job job;
    start_job(run, fold, &fold->values, ends, &job);
    gp_group_operand(out, out->shape, 0, 1, &job.out);
    job.out.engine_dtype = fold->recipe.writes;
    return gp_run_job(run, &job);
}

static gp_status reduce_chunk(const gp_queue *queue, const void *spec, const gp_chunk *chunk) {
    const gp_segment_fold *fold = spec;
    if (fold->gathering != NULL) return gp_reduce_gathered(queue, fold, chunk);
    return queue->engine->segment(queue, &fold->recipe.spec, chunk);
}

// For a recipe that writes a wider dtype than the result's. The host does not know yet how many
// totals a GPU finds in the chunk, so all the rows that it could fill are converted. The next
// chunk's totals replace those that it did not fill.
static gp_status reduce_and_narrow(const gp_queue *queue, const void *spec, const gp_chunk *chunk) {
    const gp_segment_fold *fold = spec;
    const gp_cast_spec cast = {fold->recipe.writes, fold->result};
    const gp_engine *engine = queue->engine;
    const int64_t width =
        fold->gathering != NULL ? gp_row_width(&fold->values) : chunk->extent[GP_INNER];
    int64_t rows = gp_min(chunk->extent[GP_LENGTH], chunk->kept.capacity);
    const size_t bytes = gp_max(rows, 1) * width * gp_dtype_size(cast.from);
    void *totals = NULL;
    GP_TRY(engine->allocate(queue, bytes, &totals));
    gp_chunk wide = *chunk;
    wide.kept.data[GP_VALUES] = totals;
    gp_status status = reduce_chunk(queue, fold, &wide);
    if (engine->transport == NULL) rows = gp_min(rows, *chunk->kept.count);
    const gp_chunk narrow = {.extent = {1, rows, width},
                             .in = {{.data = totals}},
                             .out.data = chunk->kept.data[GP_VALUES]};
    if (status == GP_OK && rows > 0) status = engine->cast(queue, &cast, &narrow);
    return gp_first_failure(status, engine->release(queue, totals, bytes));
}

static gp_status reduce_rows(gp_run *run, const gp_segment_fold *fold, const gp_tensor *values,
                             const gp_tensor *ends, const gp_tensor *totals) {
    gp_job job;
    const int64_t width = gp_row_width(values);
    if (fold->gathering != NULL) {
        gp_start_gathering_job(run, fold, ends, &job);
    } else {
        start_job(run, fold, values, ends, &job);
        job.least_chunk *= width;
    }
    gp_sink sink = {.data = {totals->data},
                    .size = {width * gp_dtype_size(fold->result)},
                    .capacity = totals->shape[0],
                    .on_host = totals->on_host,
                    .unwanted = true};
    job.sink = &sink;
    job.primitive = fold->recipe.writes != fold->result ? reduce_and_narrow : reduce_chunk;
    job.spec = fold;
    return gp_run_job(run, &job);
}

static gp_status reduce_strips(gp_run *run, const gp_segment_fold *fold, const gp_tensor *ends,
                               const gp_tensor *totals) {
    const int64_t columns =
        gp_min(gp_max(2 * GP_HOST_PIECE / totals->shape[0], 1), MOST_STREAMED_COLUMNS);
    for (gp_pieces p = gp_first_piece(totals, 1, totals->ndim, columns); p.size > 0;
         gp_next_piece(&p)) {
        gp_tensor strip = *totals, found;
        gp_tensor_take_piece(&strip, &p);
        GP_TRY(
            gp_run_new_like(run, gp_scratch_near(totals), totals, strip.ndim, strip.shape, &found));
        strip = fold->values;
        gp_tensor_take_piece(&strip, &p);
        GP_TRY(reduce_rows(run, fold, &strip, ends, &found));
        strip = *totals;
        gp_tensor_take_piece(&strip, &p);
        GP_TRY(gp_run_copy(run, &found, &strip));
        GP_TRY(gp_run_free(run, &found));
    }
    return GP_OK;
}

gp_status gp_pass_totals(gp_run *run, const gp_segment_fold *fold, const gp_tensor *ends,
                         const gp_tensor *totals) {
    const gp_tensor *values = &fold->values;
    if (gp_tensor_size(values) == 0 || gp_tensor_size(totals) == 0) return GP_OK;
    if (fold->gathering == NULL && values->on_host && gp_row_width(values) > MOST_STREAMED_COLUMNS)
        return reduce_strips(run, fold, ends, totals);
    return reduce_rows(run, fold, values, ends, totals);
}

// ---- With the check ----

// A call's work on the rows of one cover.
typedef struct attempt {
    const gp_segment_arguments *arguments;
    gp_status (*pass)(gp_run *run, const struct attempt *t, const gp_tensor *ends);
    bool scans;
    gp_cover cover;
    gp_tensor out;
    gp_marking marking;
    uint32_t findings[GP_FINDINGS];
} attempt;

static void reverse_rows(gp_tensor *rows) {
    rows->data += gp_max(rows->shape[0] - 1, 0) * rows->strides[0];
    rows->strides[0] = -rows->strides[0];
}

static gp_status scan_cover(gp_run *run, const attempt *t, const gp_tensor *ends) {
    gp_segment_fold fold = t->arguments->fold;
    gp_tensor out = t->out;
    gp_tensor_slice(&fold.values, 0, t->cover.base, t->cover.length);
    if (t->arguments->reverse) {
        reverse_rows(&fold.values);
        reverse_rows(&out);
    }
    return gp_pass_segmented_scan(run, &fold, ends, &out);
}

static gp_status reduce_cover(gp_run *run, const attempt *t, const gp_tensor *ends) {
    gp_segment_fold fold = t->arguments->fold;
    gp_tensor_slice(&fold.values, 0, t->cover.base, t->cover.length);
    if (fold.gathering != NULL) GP_TRY(gp_prepare_gathering(run, t->cover.base, &fold));
    return gp_pass_totals(run, &fold, ends, &t->out);
}

static gp_status new_result(gp_run *run, const gp_segment_arguments *a, int64_t rows,
                            gp_tensor *result) {
    if (a->out == NULL) return gp_new_folded_rows(run, &a->fold, 0, rows, result);
    *result = *a->out;
    return GP_OK;
}

// Marks the ends, and runs the pass over them. Bad offsets cannot cause an out-of-bounds access, so
// on a GPU the pass is queued before the check's result is read, and runs while the host waits.
static gp_status check_and_run(gp_run *run, attempt *t) {
    const gp_segment_arguments *a = t->arguments;
    gp_tensor ends;
    GP_TRY(new_result(run, a, t->scans ? t->cover.length : a->offsets.shape[0] - 1, &t->out));
    gp_readback readback;
    GP_TRY(gp_mark_ends(run, &a->offsets, t->cover, a->reverse, &t->marking, &ends,
                        run->on_host ? NULL : &readback));
    if (run->on_host) {
        memcpy(t->findings, t->marking.findings, sizeof t->findings);
        if (!t->findings[GP_BAD_OFFSETS]) GP_TRY(t->pass(run, t, &ends));
    } else {
        const gp_status status = t->pass(run, t, &ends);
        GP_TRY(gp_first_failure(status, gp_readback_finish(&readback, t->findings)));
    }
    return gp_run_free(run, &ends);
}

// Offsets on a GPU are first taken to cover all rows, which spares a wait. That is not so
// with indices, since one that they leave out must raise no error.
static gp_status fold_segments(gp_run *run, attempt *t) {
    const gp_segment_arguments *a = t->arguments;
    const int64_t rows = a->fold.values.shape[0];
    t->cover.length = rows;
    if (!a->offsets.on_host && a->fold.gathering == NULL) {
        GP_TRY(check_and_run(run, t));
        if (!t->findings[GP_BAD_OFFSETS]) return GP_OK;
    }
    GP_TRY(gp_find_cover(run, &a->offsets, rows, &t->cover));
    GP_TRY(check_and_run(run, t));
    return t->findings[GP_BAD_OFFSETS] ? gp_refuse_fall(run, &a->offsets) : GP_OK;
}

// ---- Without the check ----

// Runs the pass over all rows, with padded offsets. The attempt has its `out`.
static gp_status pad_and_run(gp_run *run, attempt *t, int zeros) {
    const gp_segment_arguments *a = t->arguments;
    gp_tensor padded, ends;
    t->cover.length = a->fold.values.shape[0];
    GP_TRY(gp_pad_offsets(run, gp_scratch_near(&a->offsets), &a->offsets, t->cover.length, zeros,
                          &padded));
    GP_TRY(gp_mark_ends(run, &padded, t->cover, a->reverse, &t->marking, &ends, NULL));
    GP_TRY(t->pass(run, t, &ends));
    return gp_run_free(run, &ends);
}

// The host waits between the chunks of a reduction, to learn where the next one's totals go. So
// this makes values on a GPU one chunk, which the engine can read as it is.
static gp_status make_one_chunk(gp_run *run, gp_segment_fold *fold) {
    gp_tensor *values = &fold->values, matrix = *values;
    if (values->on_host || fold->gathering != NULL || gp_tensor_size(values) == 0) return GP_OK;
    if (values->dtype == fold->via && fold->via == fold->recipe.reads &&
        gp_tensor_is_plain(values) &&
        gp_tensor_reshape(&matrix, 2, (int64_t[]){values->shape[0], gp_row_width(values)}))
        return GP_OK;
    if (fold->via != fold->recipe.reads)
        GP_TRY(gp_run_bring_as(run, &run->queue, fold->via, values));
    fold->via = fold->recipe.reads;
    return gp_run_bring_dense_as(run, &run->queue, fold->via, values);
}

// A GPU can leave out whole batches of segments as it spreads the totals, so there the padding
// before the first offset is a batch. The host spreads them in place, and copies those it wants.
GP_OUTLINE gp_status reduce_unchecked(gp_run *run, const gp_segment_arguments *given) {
    gp_segment_arguments a = *given;
    const int64_t segments = a.offsets.shape[0] - 1;
    const gp_value identity = a.finds_positions ? gp_integer_as(GP_I64, -1) : a.identity;
    attempt t = {&a, reduce_cover, .scans = false};
    gp_tensor out;
    GP_TRY(new_result(run, &a, segments, &out));
    if (gp_tensor_size(&out) == 0) return GP_OK;
    GP_TRY(make_one_chunk(run, &a.fold));
    GP_TRY(gp_new_folded_rows(run, &a.fold, gp_scratch_near(&out), segments + 2, &t.out));
    GP_TRY(pad_and_run(run, &t, out.on_host ? 1 : GP_BATCH));
    if (!out.on_host) return gp_spread_totals(run, &t.marking, identity, 1, &t.out, &out);
    GP_TRY(gp_spread_totals(run, &t.marking, identity, 0, &t.out, &t.out));
    const gp_tensor wanted = gp_rows_of(&t.out, 1, segments);
    return gp_run_copy(run, &wanted, &out);
}

// ---- The algorithms ----

gp_status gp_segmented_scan(gp_run *run, const void *arguments) {
    const gp_segment_arguments *a = arguments;
    attempt t = {a, scan_cover, .scans = true};
    if (a->checks) return fold_segments(run, &t);
    GP_TRY(new_result(run, a, a->fold.values.shape[0], &t.out));
    return pad_and_run(run, &t, 1);
}

// Makes room to spread totals that are on a GPU: a new result, or scratch to move them to.
static gp_status separate(gp_run *run, const gp_segment_arguments *a, gp_tensor *totals,
                          gp_tensor *out) {
    if (a->out == NULL) return gp_new_folded_rows(run, &a->fold, 1, out->shape[0], out);
    GP_TRY(gp_new_folded_rows(run, &a->fold, GP_SCRATCH, out->shape[0], totals));
    return gp_run_copy(run, out, totals);
}

// It is not inlined, so that its tensors are not on the stack while the pass runs.
GP_OUTLINE gp_status finish_totals(gp_run *run, attempt *t) {
    const gp_segment_arguments *a = t->arguments;
    const bool has_empty = t->findings[GP_HAS_EMPTY];
    if (has_empty && a->lacks_identity)
        return gp_fail(GP_BAD_VALUE, "an empty segment needs an identity or an initial value, and "
                                     "the Operator has neither");
    // Positions count from the base until the end.
    const int64_t shift = a->finds_positions ? t->cover.base : 0;
    const gp_value identity = a->finds_positions ? gp_integer_as(GP_I64, -1 - shift) : a->identity;
    gp_tensor out = t->out;
    if (has_empty && gp_tensor_size(&out) > 0) {
        if (!out.on_host) GP_TRY(separate(run, a, &t->out, &out));
        GP_TRY(gp_spread_totals(run, &t->marking, identity, 0, &t->out, &out));
    }
    return shift == 0 ? GP_OK : gp_pass_compute_with(run, GP_DO_ADD, &out, shift, &out);
}

gp_status gp_segmented_reduce(gp_run *run, const void *arguments) {
    const gp_segment_arguments *a = arguments;
    if (!a->checks) return reduce_unchecked(run, a);
    attempt t = {a, reduce_cover, .scans = false};
    GP_TRY(fold_segments(run, &t));
    return finish_totals(run, &t);
}
