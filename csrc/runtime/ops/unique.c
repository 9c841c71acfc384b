#include "runtime/ops/unique.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/runs.h"
#include "runtime/ops/unique_hashed.h"

// Hashing copies a longer view a batch at a time, and may need no more memory than that.
enum { MOST_COPIED_AHEAD = 1 << 28 };

// As gp_first_of_runs, but a result for the host is compacted on the GPU and then downloaded.
static gp_status deliver_firsts(gp_run *run, const gp_tensor *flags, const gp_tensor *list,
                                int slot, int64_t *count) {
    gp_tensor starts = *flags, firsts;
    starts.shape[0]--;
    GP_TRY(gp_compress(run, &run->queue, &starts, list, 0, gp_working_slot(run, slot, 1, 0), count,
                       &firsts));
    return gp_deliver_lines(run, slot, 0, &firsts);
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
    GP_TRY(gp_unsort(run, order, &numbers, &inverse));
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

// Makes the results from the sorted lists, which are scratch of the run's engine.
static gp_status deliver_all(gp_run *run, const gp_unique_arguments *a, const gp_tensor *sorted) {
    const gp_tensor *values = &sorted[GP_VALUES], *order = &sorted[GP_POSITIONS];
    if (!gp_unique_needs_order(a) && !gp_unique_parts_nans(a) && gp_can_list_runs(run, values))
        return gp_list_runs(run, values, a->wants_counts);
    gp_tensor flags;
    GP_TRY(gp_find_boundaries(run, values, 1, &flags));
    if (gp_unique_parts_nans(a)) GP_TRY(part_nans(run, values, &flags));

    int slot = 0;
    int64_t count = GP_UNKNOWN_COUNT;
    GP_TRY(deliver_firsts(run, &flags, values, slot++, &count));
    GP_TRY(gp_run_free(run, values));
    if (a->wants_index) GP_TRY(deliver_firsts(run, &flags, order, slot++, &count));
    if (a->wants_inverse) GP_TRY(deliver_inverse(run, &a->array, &flags, order, slot++));
    if (gp_unique_needs_order(a)) GP_TRY(gp_run_free(run, order));
    return a->wants_counts ? gp_lengths_of_runs(run, &run->queue, &flags, slot, count) : GP_OK;
}

static gp_status find_whole(gp_run *run, const gp_unique_arguments *a) {
    gp_tensor line = a->array, sorted[GP_LISTS];
    const int slots[] = {[GP_VALUES] = GP_SCRATCH,
                         [GP_POSITIONS] = gp_unique_needs_order(a) ? GP_SCRATCH : GP_UNWANTED};
    GP_TRY(gp_flatten_to_line(run, &run->queue, &line));
    // Hashing and sorting would each make this copy.
    if (!line.on_host && gp_tensor_is_plain(&line) && line.shape[0] <= MOST_COPIED_AHEAD)
        GP_TRY(gp_run_bring_dense(run, &run->queue, &line));
    bool is_done = false;
    GP_TRY(gp_unique_by_hashing(run, a, &line, &is_done));
    if (is_done) return GP_OK;
    GP_TRY(
        gp_sort_lines(run, &line, gp_ordering_of(line.dtype, false), line.shape[0], slots, sorted));
    return deliver_all(run, a, sorted);
}

// The run's engine sorts. What is left is too light to repay more trips, so `on_cpu` does it, and
// owns the lists.
static gp_status find_in_batches(gp_run *run, gp_run *on_cpu, const gp_unique_arguments *a,
                                 bool has_tried_hashing) {
    gp_tensor line = a->array, sorted[GP_LISTS];
    GP_TRY(gp_flatten_to_line(on_cpu, &on_cpu->queue, &line));
    bool is_done = false;
    if (!has_tried_hashing) GP_TRY(gp_unique_by_hashing(run, a, &line, &is_done));
    if (is_done) return GP_OK;
    // Merging the sorted runs looks at single elements.
    if (gp_is_virtual(line.data)) GP_TRY(gp_run_bring(on_cpu, &on_cpu->queue, &line));
    const gp_line_ordering o = {
        .keys = &line, .count = 1, .list = gp_unique_needs_order(a) ? GP_POSITIONS : GP_VALUES};
    sorted[o.list] = line;
    if (gp_unique_needs_order(a)) sorted[o.list].dtype = GP_I64;
    GP_TRY(gp_new_batched_result(on_cpu, GP_HOST_SCRATCH, &sorted[o.list]));
    GP_TRY(gp_order_in_batches(run, &o, gp_ceil_div(line.shape[0], 2), &sorted[o.list]));
    if (gp_unique_needs_order(a))
        GP_TRY(gp_pick_from_lines(on_cpu, &line, &sorted[GP_POSITIONS], GP_SCRATCH,
                                  &sorted[GP_VALUES]));
    return deliver_all(on_cpu, a, sorted);
}

gp_status gp_unique(gp_run *run, const void *arguments) {
    const gp_unique_arguments *a = arguments;
    const int64_t size = gp_tensor_size(&a->array);
    bool has_tried_hashing = false;
    if (!gp_needs_batches(run, size, size, gp_unique_needs_order(a))) {
        const gp_status status = find_whole(run, a);
        if (size < 2 || !gp_lacked_room(run, status, size)) return status;
        GP_TRY(gp_run_free_since(run, NULL));
        gp_tensor view = a->array; // if it needs a copy, that may be what had no room
        has_tried_hashing = gp_tensor_flatten(&view);
    }
    gp_run on_cpu = {.queue = *gp_queue_near(run, &a->array),
                     .on_host = true,
                     .caller = run->caller,
                     .progress = run->progress};
    const gp_status status = find_in_batches(run, &on_cpu, a, has_tried_hashing);
    return gp_first_failure(status, gp_run_free_since(&on_cpu, NULL));
}
