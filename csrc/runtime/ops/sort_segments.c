#include "runtime/ops/sort_segments.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/offsets.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/passes.h"

// A survey on the host, and the long segments that follow it in one block of scratch.
typedef struct findings {
    gp_segment_survey survey;
    gp_segment long_segments[];
} findings;

// Starts a spec for `length` elements from `first` on, and surveys its offsets where they are.
// Those are dense int32 or int64.
static gp_status survey(gp_run *run, const gp_segment_sort_arguments *a, const gp_tensor *offsets,
                        int64_t first, int64_t length, gp_segment_sorting *s) {
    const gp_queue *queue = gp_queue_near(run, offsets);
    const int64_t words =
        (int64_t)((sizeof(findings) + gp_most_long_segments(length) * sizeof(gp_segment)) /
                  sizeof(int64_t));
    gp_tensor block;
    GP_TRY(gp_run_new(run, gp_scratch_near(offsets), GP_I64, 1, &words, &block));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &block));
    *s = (gp_segment_sorting){.ordering = gp_ordering_with_nans_last(a->line.dtype, a->descending),
                              .offsets = offsets->data,
                              .wide = offsets->dtype == GP_I64,
                              .segments = offsets->shape[0] - 1,
                              .length = length,
                              .first = first,
                              .survey = &((findings *)block.data)->survey,
                              .long_segments = ((findings *)block.data)->long_segments,
                              .progress = &run->progress};
    GP_TRY(queue->engine->sort_segments(queue, s));
    GP_TRY(gp_run_bring(run, gp_queue_near(run, &(gp_tensor){.on_host = true}), &block));
    s->surveyed = &((findings *)block.data)->survey;
    s->long_segments = ((findings *)block.data)->long_segments;
    return s->surveyed->is_bad ? gp_refuse_fall(run, &a->offsets) : GP_OK;
}

static gp_status sort_long_segment(gp_run *run, const gp_segment_sorting *s, gp_segment segment,
                                   const gp_tensor *out) {
    gp_tensor to = *out;
    gp_tensor_slice(&to, 0, segment.start, segment.length);
    const gp_sorting sorting = {.ordering = s->ordering,
                                .rows = 1,
                                .length = segment.length,
                                .count = segment.length,
                                .from = s->from + segment.start * s->ordering.size,
                                .values = s->values == NULL ? NULL : to.data,
                                .positions = s->values == NULL ? (int64_t *)to.data : NULL,
                                .progress = &run->progress};
    const int64_t first = s->first + segment.start;
    if (s->positions != NULL) GP_TRY(gp_check_positions_fit(run, segment.length));
    GP_TRY(run->queue.engine->sort(&run->queue, &sorting));
    if (s->positions == NULL || first == 0) return GP_OK;
    return gp_pass_compute_with(run, GP_DO_ADD, &to, first, &to);
}

// After the survey. The line and `out` are dense on the engine, like the spec's offsets.
static gp_status sort_surveyed(gp_run *run, int list, gp_segment_sorting *s, const gp_tensor *line,
                               const gp_tensor *out) {
    s->from = line->data;
    s->values = list == GP_VALUES ? out->data : NULL;
    s->positions = list == GP_VALUES ? NULL : (int64_t *)out->data;
    GP_TRY(run->queue.engine->sort_segments(&run->queue, s));
    for (int64_t k = 0; k < gp_min(s->surveyed->long_count, gp_most_long_segments(s->length)); k++)
        GP_TRY(sort_long_segment(run, s, s->long_segments[k], out));
    return GP_OK;
}

gp_status gp_sort_short_segments(gp_run *run, const gp_tensor *line, const gp_tensor *offsets,
                                 const gp_tensor *out, gp_long_segments *left) {
    const gp_segment_sort_arguments a = {*line, *offsets, .list = GP_VALUES};
    gp_segment_sorting s;
    GP_TRY(survey(run, &a, offsets, 0, line->shape[0], &s));
    s.from = line->data;
    s.values = out->data;
    *left = (gp_long_segments){s.long_segments, s.surveyed->long_count};
    return run->queue.engine->sort_segments(&run->queue, &s);
}

gp_status gp_order_segments(gp_run *run, const gp_tensor *line, const gp_tensor *offsets,
                            int64_t first, gp_ordering ordering, const gp_tensor *out) {
    const gp_segment_sort_arguments a = {*line, *offsets, .list = GP_POSITIONS};
    gp_segment_sorting s;
    GP_TRY(survey(run, &a, offsets, first, line->shape[0], &s));
    s.ordering = ordering;
    return sort_surveyed(run, GP_POSITIONS, &s, line, out);
}

// ---- Host arrays ----

typedef struct streaming {
    const gp_segment_sort_arguments *a;
    const gp_segment_sorting *all; // with the offsets on the host
    gp_tensor offsets, result;
    int64_t most;
} streaming;

// The last offset in [index, end] that is at most `element`, as that of `index` is.
static int64_t last_offset_within(const gp_segment_sorting *s, int64_t index, int64_t end,
                                  int64_t element) {
    for (int64_t left = end - index; left > 0; left /= 2)
        if (gp_segment_start(s, index + 1 + left / 2) <= (uint64_t)element)
            index += left - left / 2;
    return index;
}

// A batch starts with a segment that is not empty. If that is too long, it is alone, with no
// inputs.
static gp_status plan_batch(void *context, gp_batch *batch) {
    const streaming *t = context;
    const gp_segment_sorting *s = t->all;
    const int64_t index = last_offset_within(s, 0, s->segments - 1, batch->first);
    const int64_t end =
        last_offset_within(s, index, gp_min(index + t->most, s->segments), batch->first + t->most);
    const uint64_t stop = gp_segment_start(s, gp_max(end, index + 1));
    if (stop <= (uint64_t)batch->first || stop > (uint64_t)s->length)
        return gp_fail(GP_BAD_VALUE, "the offsets changed while the segments were being sorted");
    batch->count = (int64_t)stop - batch->first;
    batch->inputs = end > index ? 2 : 0;
    batch->from[0] = t->a->line;
    batch->from[1] = t->offsets;
    gp_tensor_slice(&batch->from[0], 0, batch->first, batch->count);
    gp_tensor_slice(&batch->from[1], 0, index, end + 1 - index);
    for (int k = 0; k < 2; k++) batch->reads[k] = batch->from[k].dtype;
    return GP_OK;
}

static gp_status sort_alone(gp_run *run, const streaming *t, const gp_batch *batch) {
    // Merging the sorted runs looks at single elements.
    gp_tensor keys = batch->from[0];
    if (gp_is_virtual(keys.data)) GP_TRY(gp_run_bring(run, gp_queue_near(run, &keys), &keys));
    const gp_line_ordering o = {
        .keys = &keys, .count = 1, .descending = t->a->descending, .list = t->a->list};
    gp_tensor to = t->result;
    gp_tensor_slice(&to, 0, batch->first, batch->count);
    GP_TRY(gp_order_in_batches(run, &o, INT64_MAX, &to));
    GP_TRY(gp_run_free_copy(run, &keys, &batch->from[0]));
    if (o.list == GP_VALUES) return GP_OK;
    return gp_pass_compute_with(run, GP_DO_ADD, &to, t->all->first + batch->first, &to);
}

static gp_status sort_batch(gp_run *run, void *context, gp_batch *batch) {
    const streaming *t = context;
    if (batch->inputs == 0) return sort_alone(run, t, batch);
    batch->outputs = 1;
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, &t->result, 1, &batch->count, batch->out));
    const struct gp_block_of_scratch *mark = run->scratch;
    gp_segment_sorting s;
    GP_TRY(survey(run, t->a, &batch->in[1], t->all->first + batch->first, batch->count, &s));
    GP_TRY(sort_surveyed(run, t->a->list, &s, &batch->in[0], batch->out));
    GP_TRY(gp_run_free_since(run, mark));
    GP_TRY(gp_run_free(run, &batch->in[0]));
    return gp_run_free(run, &batch->in[1]);
}

// NOLINTNEXTLINE(readability-non-const-parameter): other attempts lower it
static gp_status sort_in_batches(gp_run *run, void *context, int64_t *most) {
    streaming *t = context;
    t->most = *most;
    const gp_batching batching = {t->all->length, t, plan_batch, sort_batch, .results = &t->result};
    return gp_run_batches(run, &batching);
}

gp_status gp_sort_segments(gp_run *run, const void *arguments) {
    gp_segment_sort_arguments covered = *(const gp_segment_sort_arguments *)arguments;
    const gp_segment_sort_arguments *a = &covered;
    gp_cover cover;
    GP_TRY(gp_find_cover(run, &a->offsets, a->line.shape[0], &cover));
    gp_tensor_slice(&covered.line, 0, cover.base, cover.length);
    const int64_t length = cover.length;
    gp_segment_sorting all;
    streaming t = {.a = a, .all = &all, .offsets = a->offsets, .result = a->line};
    if (a->list == GP_POSITIONS) t.result.dtype = GP_I64;
    GP_TRY(gp_new_batched_result(run, 0, &t.result));
    GP_TRY(gp_prepare_offsets(run, gp_scratch_near(&t.result), cover.base + length, &t.offsets));
    GP_TRY(survey(run, a, &t.offsets, cover.base, length, &all));
    if (length == 0) return GP_OK;
    gp_tensor line = a->line;
    if (run->on_host && (!gp_engine_holds_results(run) || !gp_tensor_is_dense(&line) ||
                         gp_is_over_batch_limit(run, length))) {
        const int bytes =
            all.ordering.size + gp_dtype_size(t.result.dtype) + gp_dtype_size(t.offsets.dtype);
        return gp_shrink_until_it_fits(run, gp_streamed_batch(run, bytes, length), &t,
                                       sort_in_batches);
    }
    GP_TRY(gp_run_bring_dense(run, &run->queue, &line));
    return sort_surveyed(run, a->list, &all, &line, &t.result);
}
