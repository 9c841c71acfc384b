#include "runtime/ops/merge.h"

#include "core/merge.h"
#include "runtime/ops/batches.h"
#include "runtime/ops/cuts.h"

typedef struct merger {
    const gp_merge_arguments *a;
    gp_ordering ordering;
    gp_sorted_run runs[2];
    int64_t most;
    gp_tensor results[GP_LISTS];
} merger;

// `lines` are dense on the engine, and are the stretches from each run's `first` on.
static gp_status merge_into(gp_run *run, const merger *m, const gp_tensor *lines,
                            const gp_tensor *lists) {
    const gp_merging merging = {
        .ordering = m->ordering,
        .a = lines[0].data,
        .b = lines[1].data,
        .a_length = lines[0].shape[0],
        .b_length = lines[1].shape[0],
        .values = lists[GP_VALUES].data,
        .positions = m->a->wants_positions ? (int64_t *)lists[GP_POSITIONS].data : NULL,
        .a_first = m->runs[0].first,
        .b_first = m->a->lines[0].shape[0] + m->runs[1].first,
        .progress = &run->progress};
    return run->queue.engine->merge(&run->queue, &merging);
}

static gp_status plan_batch(void *context, gp_batch *batch) {
    merger *m = context;
    batch->count = gp_min(m->most, m->results->shape[0] - batch->first);
    batch->inputs = 2;
    gp_cut_runs(m->runs, 2, m->a->dtype, &m->ordering, batch->count);
    for (int k = 0; k < 2; k++) {
        batch->from[k] = m->a->lines[k];
        gp_tensor_slice(&batch->from[k], 0, m->runs[k].first, m->runs[k].cut - m->runs[k].first);
        batch->reads[k] = m->a->dtype;
    }
    return GP_OK;
}

static gp_status merge_batch(gp_run *run, void *context, gp_batch *batch) {
    const merger *m = context;
    batch->outputs = 1 + m->a->wants_positions;
    for (int k = 0; k < batch->outputs; k++)
        GP_TRY(gp_run_new_like(run, GP_SCRATCH, &m->results[k], 1, &batch->count, &batch->out[k]));
    GP_TRY(merge_into(run, m, batch->in, batch->out));
    GP_TRY(gp_run_free(run, &batch->in[0]));
    return gp_run_free(run, &batch->in[1]);
}

// NOLINTNEXTLINE(readability-non-const-parameter): other attempts lower it
static gp_status merge_in_batches(gp_run *run, void *context, int64_t *most) {
    merger *m = context;
    m->most = *most;
    for (int k = 0; k < 2; k++)
        m->runs[k] = (gp_sorted_run){.keys = &m->a->lines[k], .end = m->a->lines[k].shape[0]};
    const gp_batching batching = {m->results->shape[0], m, plan_batch, merge_batch,
                                  .results = m->results};
    return gp_run_batches(run, &batching);
}

gp_status gp_merge(gp_run *run, const void *arguments) {
    const gp_merge_arguments *a = arguments;
    gp_tensor lines[] = {a->lines[0], a->lines[1]};
    const int64_t length =
        lines[0].shape[0] + gp_min(lines[1].shape[0], INT64_MAX - lines[0].shape[0]);
    merger m = {.a = a, .ordering = gp_ordering_of(a->dtype, false)};
    for (int list = 0; list <= a->wants_positions; list++) {
        m.results[list] = (gp_tensor){.dtype = list == GP_VALUES ? a->dtype : GP_I64,
                                      .unit = a->unit,
                                      .ndim = 1,
                                      .shape = {length}};
        GP_TRY(gp_new_batched_result(run, list, &m.results[list]));
    }
    if (length == 0) return GP_OK;
    bool is_ready = gp_engine_holds_results(run) && !gp_is_over_batch_limit(run, length);
    for (int k = 0; k < 2; k++)
        is_ready = is_ready && lines[k].dtype == a->dtype && gp_tensor_is_dense(&lines[k]);
    if (run->on_host && !is_ready) {
        const int bytes = 2 * m.ordering.size + a->wants_positions * (int)sizeof(int64_t);
        return gp_shrink_until_it_fits(run, gp_streamed_batch(run, bytes, length), &m,
                                       merge_in_batches);
    }
    for (int k = 0; k < 2; k++) {
        GP_TRY(gp_run_bring_as(run, &run->queue, a->dtype, &lines[k]));
        GP_TRY(gp_run_bring_dense(run, &run->queue, &lines[k]));
    }
    return merge_into(run, &m, lines, m.results);
}
