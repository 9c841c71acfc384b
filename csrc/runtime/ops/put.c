// The CPU writes in order. A GPU does not, so it first finds the positions that a later one beats
// (the claim of core/take.h), and then skips them. Pieces follow each other in the queue, so a
// claim need cover only one, and its scratch depends on neither the target nor all the indices.
#include "runtime/ops/put.h"

#include "runtime/ops/indexed.h"
#include "runtime/ops/sort.h"
#include "runtime/ops/take.h"

// Whether two positions that differ only in this dimension may have one address.
static bool may_collide(const gp_indexed *x, int dim) {
    bool may = x->tensors[GP_STARTS].strides[dim] == 0;
    for (int k = GP_FIRST_INDEX; k < x->count; k++) may |= x->tensors[k].strides[dim] != 0;
    return may && x->tensors->shape[dim] > 1;
}

// Positions that collide need an order only if their values may differ, which a scalar's do not.
static bool needs_claim(const gp_indexed *x) {
    for (int dim = 0; dim < x->tensors->ndim && !x->copy.distinct; dim++)
        if (may_collide(x, dim) && x->tensors[GP_LISTED].strides[dim] != 0) return true;
    return false;
}

// The most elements of a piece whose claim is within its limit.
static int64_t most_for_one_claim(const gp_indexed *x) {
    int64_t elements = 1, room = 1 << GP_CLAIM_BITS;
    for (int dim = x->tensors->ndim - 1; dim >= 0; elements *= x->tensors->shape[dim--]) {
        if (!may_collide(x, dim)) continue;
        if (x->tensors->shape[dim] > room) return elements * room;
        room /= x->tensors->shape[dim];
    }
    return elements;
}

// Whole slices win or lose together, so the claim leaves out the dimensions that cannot collide.
static gp_status claim(gp_run *run, const gp_queue *queue, gp_indexed *piece) {
    gp_indexed rivals = *piece;
    for (int dim = 0; dim < piece->tensors->ndim; dim++)
        for (int k = 0; k < piece->count && !may_collide(piece, dim); k++)
            rivals.tensors[k].shape[dim] = 1;
    gp_indexed_finish(&rivals);
    gp_tensor beaten;
    const int64_t bytes = gp_claim_bytes(rivals.copy.count);
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U8, 1, &bytes, &beaten));
    gp_tensor_lay_out(&beaten, rivals.tensors->ndim, rivals.tensors->shape);
    gp_walk_of(&beaten, &rivals.copy.beaten);
    gp_tensor_broadcast(&beaten, piece->tensors->ndim, piece->tensors->shape);
    gp_walk_of(&beaten, &piece->copy.beaten);
    return queue->engine->claim(queue, &rivals.copy);
}

// On the host, a scalar for short rows is spelt out as one row, so that they are copied whole.
static gp_status spell_out_row(gp_run *run, gp_indexed *piece) {
    gp_tensor *listed = &piece->tensors[GP_LISTED], scalar = *listed;
    const int last = scalar.ndim - 1;
    if (!scalar.on_host || last < 1 || gp_indexed_distinct(piece, GP_LISTED) > 1 ||
        scalar.shape[last] * piece->copy.size > GP_KIB)
        return GP_OK;
    while (scalar.ndim > 1) gp_tensor_index(&scalar, 0, 0);
    GP_TRY(gp_run_new_like(run, GP_HOST_SCRATCH, &scalar, 1, scalar.shape, listed));
    listed->swapped = scalar.swapped;
    GP_TRY(gp_run_copy(run, &scalar, listed));
    gp_tensor_broadcast(listed, piece->tensors->ndim, piece->tensors->shape);
    return GP_OK;
}

static gp_status put_piece(gp_run *run, const gp_queue *queue, gp_indexed *piece) {
    for (int k = GP_LISTED; k < piece->count; k++) GP_TRY(gp_indexed_bring(run, queue, piece, k));
    GP_TRY(spell_out_row(run, piece));
    gp_indexed_join_rows(piece);
    if (queue->engine->claim != NULL && needs_claim(piece)) GP_TRY(claim(run, queue, piece));
    gp_indexed_finish(piece);
    run->caller.begin_update(run->caller.context);
    return queue->engine->put(queue, &piece->copy);
}

// The values have the selection's shape.
static gp_status scatter(gp_run *run, const gp_selection *s, const gp_tensor *values) {
    if (gp_tensor_size(values) == 0) return GP_OK;
    const gp_queue *queue = gp_queue_near(run, &s->array);
    gp_indexed x;
    GP_TRY(gp_indexed_start(run, s, values, &x));
    // A small input is brought to the engine once, and a large one piece by piece.
    const int64_t chunk = gp_indexed_chunk(&x);
    int64_t most = s->array.on_host ? chunk : INT64_MAX;
    for (int k = GP_LISTED; k < x.count; k++) {
        if (gp_indexed_distinct(&x, k) <= chunk) GP_TRY(gp_indexed_bring(run, queue, &x, k));
        if (!gp_indexed_is_ready(queue, &x, k)) most = chunk;
    }
    if (queue->engine->claim != NULL && needs_claim(&x))
        most = gp_min(most, most_for_one_claim(&x));
    return gp_indexed_each_piece(run, queue, &x, most, put_piece);
}

gp_status gp_put_selection(gp_run *run, const gp_selection *s, const gp_tensor *values) {
    gp_tensor spread = *values;
    while (spread.ndim > s->ndim && spread.shape[0] == 1) gp_tensor_index(&spread, 0, 0);
    char given[GP_SHAPE_TEXT], wanted[GP_SHAPE_TEXT];
    if (!gp_tensor_broadcasts_to(&spread, s->ndim, s->shape))
        return gp_fail(
            GP_BAD_VALUE,
            "values of shape %s do not broadcast to the shape that the index selects, %s",
            gp_shape_text(values->ndim, values->shape, given),
            gp_shape_text(s->ndim, s->shape, wanted));
    GP_TRY(gp_check_selection(run, s));
    gp_tensor_broadcast(&spread, s->ndim, s->shape);
    return scatter(run, s, &spread);
}

// ---- Rows of an algorithm's own ----

static gp_status put_distinct(gp_run *run, const gp_queue *queue, gp_indexed *piece) {
    for (int k = GP_LISTED; k < piece->count; k++) GP_TRY(gp_indexed_bring(run, queue, piece, k));
    gp_indexed_join_rows(piece);
    gp_indexed_finish(piece);
    return queue->engine->put(queue, &piece->copy);
}

gp_status gp_put_rows(gp_run *run, const gp_tensor *rows, const gp_tensor *indices,
                      const gp_tensor *target) {
    if (gp_tensor_size(rows) == 0) return GP_OK;
    gp_selection s;
    gp_index index;
    gp_selection_start(&s, target, indices, 0, GP_CLIP, &index);
    s.distinct = true;
    GP_TRY(gp_selection_find_shape(&s));
    gp_indexed x;
    GP_TRY(gp_indexed_start(run, &s, rows, &x));
    return gp_indexed_each_piece(run, gp_queue_near(run, target), &x, INT64_MAX, put_distinct);
}

// ---- np.put ----

// Puts the first `length` values `rounds` times, at the indices from `first` on. Both are 1-d.
static gp_status put_rounds(gp_run *run, const gp_selection *whole, gp_tensor indices,
                            gp_tensor values, int64_t first, int64_t rounds, int64_t length) {
    gp_tensor_slice(&indices, 0, first, rounds * length);
    gp_tensor_reshape(&indices, 2, (int64_t[]){rounds, length});
    gp_tensor_slice(&values, 0, 0, length);
    gp_tensor_insert(&values, 0, rounds);
    gp_selection s;
    gp_index index;
    gp_selection_start(&s, &whole->array, &indices, GP_FLATTENED, whole->mode, &index);
    GP_TRY(gp_selection_find_shape(&s));
    return scatter(run, &s, &values);
}

gp_status gp_put_cyclically(gp_run *run, const gp_selection *s, const gp_tensor *values) {
    gp_tensor indices = s->indices->values, list = *values;
    const int64_t count = gp_tensor_size(&indices), length = gp_tensor_size(&list);
    if (count > 0 && gp_tensor_size(&s->array) == 0)
        return gp_fail(GP_BAD_INDEX, "an empty array has no element to replace");
    if (count == 0 || length == 0) return GP_OK;
    if (length == 1 || (length == count && gp_tensor_reshape(&list, s->ndim, s->shape)))
        return gp_put_selection(run, s, &list);
    GP_TRY(gp_check_selection(run, s));
    GP_TRY(gp_flatten_to_line(run, gp_queue_near(run, &indices), &indices));
    GP_TRY(gp_flatten_to_line(run, gp_queue_near(run, &list), &list));
    GP_TRY(put_rounds(run, s, indices, list, 0, count / length, length));
    return put_rounds(run, s, indices, list, count - count % length, 1, count % length);
}
