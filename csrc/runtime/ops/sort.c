#include "runtime/ops/sort.h"

#include "runtime/binning.h"
#include "runtime/ops/batches.h"
#include "runtime/ops/cuts.h"
#include "runtime/ops/external_sort.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/take.h"

static bool is_on_gpu(const gp_queue *queue) { return queue->engine->transport != NULL; }

// A host tensor is uploaded as it lies, since a GPU transposes much faster than the host.
static gp_status make_dense(gp_run *run, const gp_queue *queue, gp_tensor *tensor) {
    const gp_tensor given = *tensor;
    if (tensor->on_host && is_on_gpu(queue)) {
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

static bool positions_fit(const gp_run *run, int64_t length) {
    return !is_on_gpu(&run->queue) || length <= GP_MOST_SORTED_POSITIONS;
}

gp_status gp_check_positions_fit(const gp_run *run, int64_t length) {
    if (positions_fit(run, length)) return GP_OK;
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

// ---- Ordering lines by their keys ----

// One key with its lines along its last axis, or a piece of them unless that is NULL.
static gp_tensor key_at(const gp_line_ordering *o, int64_t k, const gp_pieces *piece) {
    gp_tensor key = o->keys[o->stacked ? 0 : k];
    if (o->stacked) gp_tensor_index(&key, 0, k);
    gp_tensor_move_axis(&key, o->axis, key.ndim - 1);
    if (piece != NULL) gp_tensor_take_piece(&key, piece);
    return key;
}

static gp_status sort_by(gp_run *run, const gp_line_ordering *o, gp_tensor *lines, int slot,
                         gp_tensor *made) {
    int slots[] = {GP_UNWANTED, GP_UNWANTED};
    gp_tensor lists[GP_LISTS] = {{0}};
    slots[o->list] = slot;
    GP_TRY(gp_sort_lines(run, lines, gp_ordering_with_nans_last(lines->dtype, o->descending),
                         gp_line_length(lines), slots, lists));
    *made = lists[o->list];
    return GP_OK;
}

// Replaces the order so far with one in which `key` matters most. The sort is stable, so the key's
// ties stay in the old order.
static gp_status reorder_by(gp_run *run, const gp_line_ordering *o, const gp_tensor *key, int slot,
                            gp_tensor *order) {
    gp_tensor lines, moves;
    GP_TRY(gp_pick_from_lines(run, key, order, GP_SCRATCH, &lines));
    GP_TRY(sort_by(run, o, &lines, GP_SCRATCH, &moves));
    lines = *order;
    GP_TRY(gp_pick_from_lines(run, &lines, &moves, slot, order));
    return gp_run_free(run, &moves);
}

// A least-significant-digit sort, in which each key is a digit.
static gp_status order_lines(gp_run *run, const gp_line_ordering *o, const gp_pieces *piece,
                             int last_slot, gp_tensor *made) {
    for (int64_t k = 0; k < o->count; k++) {
        gp_tensor key = key_at(o, k, piece);
        const int slot = k + 1 < o->count ? GP_SCRATCH : last_slot;
        GP_TRY(k == 0 ? sort_by(run, o, &key, slot, made) : reorder_by(run, o, &key, slot, made));
    }
    return GP_OK;
}

// ---- Host arrays that do not fit ----

typedef struct batched {
    const gp_line_ordering *o;
    const gp_tensor *out;
    int element_bytes;
} batched;

static gp_status order_piece(gp_run *run, const void *ordering, const gp_pieces *piece,
                             gp_tensor *made) {
    return order_lines(run, ordering, piece, GP_SCRATCH, made);
}

static gp_status order_externally(gp_run *run, const batched *b, const gp_pieces *line,
                                  int64_t most) {
    gp_tensor to = *b->out;
    gp_tensor_take_piece(&to, line);
    gp_tensor_flatten(&to);
    gp_external_sorting s = {.items = to, .are_positions = b->o->list == GP_POSITIONS};
    const bool is_in_place = gp_tensor_is_dense(&to);
    if (!is_in_place) GP_TRY(gp_run_new_like(run, GP_HOST_SCRATCH, &to, 1, to.shape, &s.items));
    for (int64_t k = 0; k < b->o->count; k++) {
        s.keys = key_at(b->o, k, line);
        gp_tensor_flatten(&s.keys);
        s.ordering = gp_ordering_with_nans_last(s.keys.dtype, b->o->descending);
        s.has_order = k > 0;
        GP_TRY(gp_sort_externally(run, &s, most));
    }
    if (is_in_place) return GP_OK;
    GP_TRY(gp_run_copy(run, &s.items, &to));
    return gp_run_free(run, &s.items);
}

static gp_status attempt_batches(gp_run *run, void *context, int64_t *most) {
    const batched *b = context;
    const int64_t length = gp_line_length(b->out);
    const int64_t usual = gp_streamed_batch(run, b->element_bytes, gp_tensor_size(b->out));
    if (length <= *most) {
        *most = gp_min(*most, gp_max(usual, length));
        return gp_fill_by_lines(run, b->out, *most, b->o, order_piece);
    }
    // Longer runs than usual are worth their memory only to spare a trip.
    *most = gp_min(*most, gp_max(usual, 2 * gp_ceil_div(length, GP_MOST_RUNS)));
    for (gp_pieces p = gp_first_piece(b->out, 0, b->out->ndim - 1, 1); p.size > 0;
         gp_next_piece(&p))
        GP_TRY(order_externally(run, b, &p, *most));
    return GP_OK;
}

gp_status gp_order_in_batches(gp_run *run, const gp_line_ordering *ordering, int64_t most,
                              const gp_tensor *out) {
    batched b = {ordering, out, 2 * gp_dtype_size(out->dtype)};
    if (ordering->list == GP_POSITIONS) b.element_bytes += gp_dtype_size(ordering->keys->dtype);
    return gp_shrink_until_it_fits(run, gp_min(most, gp_largest_batch(run, b.element_bytes)), &b,
                                   attempt_batches);
}

bool gp_needs_batches(const gp_run *run, int64_t elements, int64_t length, bool wants_positions) {
    return gp_is_over_batch_limit(run, elements) ||
           (run->on_host && elements > 0 && wants_positions && !positions_fit(run, length));
}

// ---- The public calls ----

static gp_status order_whole(gp_run *run, const gp_line_ordering *given) {
    gp_line_ordering o = *given;
    gp_tensor flat = *o.keys, made;
    o.keys = o.flattens ? &flat : o.keys;
    if (o.flattens) GP_TRY(gp_flatten_to_line(run, &run->queue, &flat));
    GP_TRY(order_lines(run, &o, NULL, gp_working_slot(run, 0, o.keys->ndim - o.stacked, o.axis),
                       &made));
    return gp_deliver_lines(run, 0, o.axis, &made);
}

gp_status gp_sort(gp_run *run, const void *arguments) {
    gp_line_ordering o = *(const gp_line_ordering *)arguments;
    gp_tensor out = *o.keys, flat = *o.keys;
    if (o.stacked) gp_tensor_index(&out, 0, 0);
    if (o.list == GP_POSITIONS) out.dtype = GP_I64;
    const int64_t size = gp_tensor_size(&out);
    if (o.flattens) gp_tensor_lay_out(&out, 1, &size);
    if (out.ndim == 0) {
        GP_TRY(gp_run_new(run, 0, GP_I64, 0, NULL, &out));
        return gp_pass_fill(run, (gp_value){{0}}, &out);
    }
    if (!gp_needs_batches(run, size, out.shape[o.axis], o.list == GP_POSITIONS)) {
        const gp_status status = order_whole(run, &o);
        if (size < 2 || !gp_lacked_room(run, status, size)) return status;
        GP_TRY(gp_run_free_since(run, NULL));
    }
    GP_TRY(gp_new_batched_result(run, 0, &out));
    gp_tensor_move_axis(&out, o.axis, out.ndim - 1);
    o.keys = o.flattens ? &flat : o.keys;
    if (o.flattens) GP_TRY(gp_flatten_to_line(run, gp_queue_near(run, &flat), &flat));
    return gp_order_in_batches(run, &o, gp_ceil_div(size, 2), &out);
}
