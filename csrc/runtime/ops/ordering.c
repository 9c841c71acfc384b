#include "runtime/ops/ordering.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/cuts.h"
#include "runtime/ops/external_sort.h"
#include "runtime/ops/passes.h"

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

gp_status gp_sort_rows(gp_run *run, gp_tensor *columns, int64_t count, gp_tensor *order) {
    if (count == 1) {
        gp_tensor lists[GP_LISTS];
        GP_TRY(gp_sort_lines(run, columns, gp_ordering_of(columns->dtype, false), columns->shape[0],
                             (int[]){GP_SCRATCH, GP_SCRATCH}, lists));
        *columns = lists[GP_VALUES];
        *order = lists[GP_POSITIONS];
        return GP_OK;
    }
    gp_tensor *copies = NULL; // which ordering them uses up
    GP_TRY(gp_run_new_list(run, count, sizeof *copies, (void **)&copies));
    for (int64_t k = 0; k < count; k++) {
        const gp_tensor *column = &columns[count - 1 - k];
        GP_TRY(gp_run_new_like(run, GP_SCRATCH, column, 1, column->shape, &copies[k]));
        GP_TRY(gp_run_copy(run, column, &copies[k]));
    }
    const gp_line_ordering o = {.keys = copies, .count = count, .list = GP_POSITIONS};
    GP_TRY(order_lines(run, &o, NULL, GP_SCRATCH, order));
    for (int64_t k = 0; k < count; k++) {
        const gp_tensor column = columns[k];
        GP_TRY(gp_pick_from_lines(run, &column, order, GP_SCRATCH, &columns[k]));
    }
    return gp_run_free_at(run, copies);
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
           (run->on_host && elements > 0 && wants_positions && !gp_positions_fit(run, length));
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
