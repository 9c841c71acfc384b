#include "runtime/ops/sort.h"

#include "runtime/binning.h"
#include "runtime/ops/enumerate.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/take.h"

// A host tensor is uploaded as it lies, since a GPU transposes much faster than the host.
static gp_status make_dense(gp_run *run, const gp_queue *queue, gp_tensor *tensor) {
    const gp_tensor given = *tensor;
    if (tensor->on_host && gp_is_on_gpu(queue)) {
        GP_TRY(gp_run_bring(run, queue, tensor));
        GP_TRY(gp_run_free(run, &given));
    }
    const gp_tensor brought = *tensor;
    GP_TRY(gp_run_bring_dense(run, queue, tensor));
    return tensor->data == brought.data ? GP_OK : gp_run_free(run, &brought);
}

gp_status gp_flatten_to_line(gp_run *run, const gp_queue *queue, gp_tensor *tensor) {
    if (gp_tensor_flatten(tensor)) return GP_OK;
    GP_TRY(make_dense(run, queue, tensor));
    gp_tensor_flatten(tensor);
    return GP_OK;
}

// ---- Steps ----

// Makes the lists, and has the engine's sort or topk fill them.
static gp_status run_entry(gp_run *run, gp_task entry, gp_tensor *lines, gp_ordering ordering,
                           int64_t count, const int *slots, gp_tensor *lists) {
    const bool has_work = count > 0 && gp_tensor_size(lines) > 0;
    if (has_work) GP_TRY(make_dense(run, &run->queue, lines));
    void *data[GP_LISTS] = {NULL};
    for (int list = 0; list < GP_LISTS; list++) {
        if (slots[list] == GP_UNWANTED) continue;
        gp_tensor *made = &lists[list];
        *made = *lines;
        made->shape[made->ndim - 1] = count;
        if (list == GP_POSITIONS) made->dtype = GP_I64;
        GP_TRY(gp_run_new_like(run, slots[list], made, made->ndim, made->shape, made));
        data[list] = made->data;
    }
    if (!has_work) return GP_OK;
    const gp_sorting sorting = {.ordering = ordering,
                                .rows = gp_tensor_size(lines) / gp_line_length(lines),
                                .length = gp_line_length(lines),
                                .count = count,
                                .from = lines->data,
                                .values = data[GP_VALUES],
                                .positions = data[GP_POSITIONS],
                                .progress = &run->progress};
    GP_TRY(entry(&run->queue, &sorting));
    GP_TRY(gp_run_free(run, lines));
    return gp_progress_check(&run->progress);
}

// Replaces lines in scratch with a copy of their first elements.
static gp_status keep_first(gp_run *run, int64_t count, int slot, gp_tensor *lines) {
    gp_tensor first = *lines;
    gp_tensor_slice(&first, first.ndim - 1, 0, count);
    GP_TRY(gp_run_new_like(run, slot, &first, first.ndim, first.shape, lines));
    GP_TRY(gp_run_copy(run, &first, lines));
    return gp_run_free(run, &first);
}

bool gp_positions_fit(const gp_run *run, int64_t length) {
    return !gp_is_on_gpu(&run->queue) || length <= GP_MOST_SORTED_POSITIONS;
}

gp_status gp_check_positions_fit(const gp_run *run, int64_t length) {
    if (gp_positions_fit(run, length)) return GP_OK;
    return gp_fail(GP_BAD_VALUE,
                   "a GPU sorts the indices of fewer than 2**32 elements in a line, not of "
                   "%lld: pass a host array and device='cpu'",
                   (long long)length);
}

gp_status gp_sort_lines(gp_run *run, gp_tensor *lines, gp_ordering ordering, int64_t count,
                        const int slots[GP_LISTS], gp_tensor lists[GP_LISTS]) {
    const gp_task sort = run->queue.engine->sort;
    const int64_t length = gp_line_length(lines);
    const bool has_work = count > 0 && gp_tensor_size(lines) > 0;
    if (has_work && slots[GP_POSITIONS] != GP_UNWANTED) GP_TRY(gp_check_positions_fit(run, length));
    if (!has_work || count == length || length <= GP_LONGEST_PARTIAL_SORT)
        return run_entry(run, sort, lines, ordering, count, slots, lists);

    int scratch[GP_LISTS];
    for (int list = 0; list < GP_LISTS; list++)
        scratch[list] = slots[list] == GP_UNWANTED ? GP_UNWANTED : GP_SCRATCH;
    GP_TRY(run_entry(run, sort, lines, ordering, length, scratch, lists));
    for (int list = 0; list < GP_LISTS; list++)
        if (slots[list] != GP_UNWANTED) GP_TRY(keep_first(run, count, slots[list], &lists[list]));
    return GP_OK;
}

gp_status gp_select_from_lines(gp_run *run, gp_tensor *lines, gp_ordering ordering, int64_t count,
                               gp_tensor lists[GP_LISTS]) {
    static const int slots[] = {GP_SCRATCH, GP_SCRATCH};
    return run_entry(run, run->queue.engine->topk, lines, ordering, count, slots, lists);
}

gp_status gp_pick_from_lines(gp_run *run, const gp_tensor *lines, const gp_tensor *positions,
                             int slot, gp_tensor *picked) {
    GP_TRY(gp_run_new_like(run, slot, lines, positions->ndim, positions->shape, picked));
    GP_TRY(gp_gather_along(run, &run->queue, lines, positions, lines->ndim - 1, picked));
    return gp_run_free(run, lines);
}

// The engine adds the bits of each value to a zero.
gp_status gp_unsort(gp_run *run, const gp_tensor *order, const gp_tensor *values,
                    const gp_tensor *out) {
    const int64_t size = gp_tensor_size(order);
    if (size == 0) return GP_OK;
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
    for (int k = 0; k < 2; k++) {
        gp_tensor flat = k == 0 ? *order : *values;
        flat.dtype = GP_I64;
        gp_tensor_flatten(&flat);
        gp_group_operand(&flat, &size, 0, 1, &job.in[k]);
    }
    return gp_run_job(run, &job);
}

gp_status gp_invert_order(gp_run *run, const gp_tensor *order, gp_tensor *places) {
    gp_tensor numbers;
    GP_TRY(gp_new_range(run, GP_SCRATCH, 0, order->shape[0], &numbers));
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, order->shape, places));
    GP_TRY(gp_unsort(run, order, &numbers, places));
    return gp_run_free(run, &numbers);
}

// ---- Results ----

int gp_working_slot(const gp_run *run, int result_slot, int ndim, int axis) {
    return gp_engine_holds_results(run) && axis == ndim - 1 ? result_slot : GP_SCRATCH;
}

gp_status gp_deliver_lines(gp_run *run, int result_slot, int axis, gp_tensor *lines) {
    if (gp_working_slot(run, result_slot, lines->ndim, axis) == result_slot) return GP_OK;
    if (axis < lines->ndim - 1) gp_tensor_move_axis(lines, lines->ndim - 1, axis);
    gp_tensor result;
    GP_TRY(gp_run_new_like(run, result_slot, lines, lines->ndim, lines->shape, &result));
    GP_TRY(gp_run_copy(run, lines, &result));
    return gp_run_free(run, lines);
}
