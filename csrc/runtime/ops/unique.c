#include "runtime/ops/unique.h"

#include "runtime/binning.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/runs.h"
#include "runtime/ops/sort.h"

// As gp_first_of_runs, but a result for the host is compacted on the GPU and then downloaded.
static gp_status deliver_firsts(gp_run *run, const gp_tensor *flags, const gp_tensor *list,
                                int slot, int64_t *count) {
    gp_tensor starts = *flags, firsts;
    starts.shape[0]--;
    GP_TRY(gp_compress(run, &run->queue, &starts, list, 0, gp_working_slot(run, slot, 1, 0), count,
                       &firsts));
    return gp_deliver_lines(run, slot, 0, &firsts);
}

// out[order[k]] = values[k], for int64 lines and a permutation. The engine adds each to a zero.
static gp_status scatter(gp_run *run, const gp_tensor *order, const gp_tensor *values,
                         const gp_tensor *out) {
    const int64_t size = order->shape[0];
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, out));
    const gp_count_spec spec = {
        .bins = gp_bins_for_keys(GP_I64, size, false),
        .update = GP_ADD_INTEGER,
        .weights = GP_I64,
        .table = {.words = (uint64_t *)out->data, .cells = size, .width = 1, .word_count = 1}};
    gp_job job;
    gp_job_start(&job, &run->queue, 2);
    job.primitive = run->queue.engine->count;
    job.spec = &spec;
    job.accumulates = true;
    gp_group_operand(order, &size, 0, 1, &job.in[0]);
    gp_group_operand(values, &size, 0, 1, &job.in[1]);
    return gp_run_job(run, &job);
}

// A sorted element's run has as its number the count of the runs that end before it. Each number
// goes to where its element came from.
static gp_status deliver_inverse(gp_run *run, const gp_tensor *array, const gp_tensor *flags,
                                 const gp_tensor *order, int slot) {
    const int last = array->ndim - 1;
    gp_tensor ends = *flags, numbers, inverse;
    gp_tensor_slice(&ends, 0, 1, order->shape[0]);
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, order->shape, &numbers));
    GP_TRY(gp_pass_prefix_sum(run, &ends, true, &numbers));
    GP_TRY(gp_run_new(run, gp_working_slot(run, slot, array->ndim, last), GP_I64, array->ndim,
                      array->shape, &inverse));
    if (order->shape[0] > 0) GP_TRY(scatter(run, order, &numbers, &inverse));
    GP_TRY(gp_run_free(run, &numbers));
    return gp_deliver_lines(run, slot, last, &inverse);
}

// Finds the boundaries again, with the comparison for which a NaN differs from itself.
static gp_status part_nans(gp_run *run, const gp_tensor *sorted, const gp_tensor *flags) {
    if (sorted->shape[0] < 2) return GP_OK;
    gp_tensor earlier = *sorted, later = *sorted, between = *flags;
    const int64_t pairs = sorted->shape[0] - 1;
    gp_tensor_slice(&earlier, 0, 0, pairs);
    gp_tensor_slice(&later, 0, 1, pairs);
    gp_tensor_slice(&between, 0, 1, pairs);
    const gp_map_spec differ = {gp_testing_map(sorted->dtype),
                                GP_LESS | GP_GREATER | GP_UNORDERED,
                                {{.is_array = true}, {.is_array = true, .input = 1}}};
    return gp_pass_map(run, &run->queue, &differ, 2, (const gp_tensor *[]){&earlier, &later},
                       (gp_dtype[]){sorted->dtype, sorted->dtype}, &between);
}

gp_status gp_unique(gp_run *run, const void *arguments) {
    const gp_unique_arguments *a = arguments;
    gp_tensor line = a->array, sorted[GP_LISTS], flags;
    const gp_tensor *values = &sorted[GP_VALUES], *order = &sorted[GP_POSITIONS];
    const bool needs_order = a->wants_index || a->wants_inverse;
    const int slots[] = {
        [GP_VALUES] = GP_SCRATCH, [GP_POSITIONS] = needs_order ? GP_SCRATCH : GP_UNWANTED};
    GP_TRY(gp_flatten_to_line(run, &run->queue, &line));
    GP_TRY(
        gp_sort_lines(run, &line, gp_ordering_of(line.dtype, false), line.shape[0], slots, sorted));
    GP_TRY(gp_find_boundaries(run, values, 1, &flags));
    if (a->nans_differ && (gp_dtype_is_inexact(line.dtype) || line.dtype == GP_TIME))
        GP_TRY(part_nans(run, values, &flags));

    int slot = 0;
    int64_t count = GP_UNKNOWN_COUNT;
    GP_TRY(deliver_firsts(run, &flags, values, slot++, &count));
    GP_TRY(gp_run_free(run, values));
    if (a->wants_index) GP_TRY(deliver_firsts(run, &flags, order, slot++, &count));
    if (a->wants_inverse) GP_TRY(deliver_inverse(run, &a->array, &flags, order, slot++));
    if (needs_order) GP_TRY(gp_run_free(run, order));
    return a->wants_counts ? gp_lengths_of_runs(run, &run->queue, &flags, slot, count) : GP_OK;
}
