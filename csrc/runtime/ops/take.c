#include "runtime/ops/take.h"

#include <string.h>

#include "runtime/ops/alarm.h"
#include "runtime/ops/indexed.h"
#include "runtime/ops/passes.h"

// A large host array is not worth uploading for a result that is this many times smaller.
enum { SPARSE = 16, LEAST_SPARSE_SIZE = 1 << 17 };
// The elements of a result that is made before a broadcast index has been checked.
enum { MOST_UNCHECKED_SIZE = 1 << 22 };

// ---- Gathering ----

// The CPU's loops run along the last dimension, and a take may visit its positions in any order.
// So if the last two are short, a longer one that stays in the cache takes the last place.
static void lengthen_runs(gp_indexed *piece) {
    enum { LONG = 32, CACHED = 1 << 16 };
    const gp_tensor *list = &piece->tensors[GP_LISTED];
    const int last = list->ndim - 1;
    if (last < 1 || list->shape[last] >= LONG || piece->copy.size > GP_WIDEST_ELEMENT) return;
    int best = last;
    bool has_same_indices = true; // in the rows before the last, whose offsets are then shared
    for (int k = GP_FIRST_INDEX; k < piece->count; k++)
        has_same_indices &=
            piece->tensors[k].strides[last - 1] == 0 && piece->tensors[k].strides[last] != 0;
    if (has_same_indices && list->shape[last - 1] >= LONG) return;
    int64_t size = list->shape[last];
    for (int dim = last - 1; dim >= 0 && list->shape[best] < LONG; dim--) {
        if ((size *= list->shape[dim]) > CACHED) break;
        if (list->shape[dim] > list->shape[best]) best = dim;
    }
    for (int k = 0; k < piece->count; k++) gp_tensor_move_axis(&piece->tensors[k], best, last);
}

static gp_status take_in_place(gp_run *run, const gp_queue *queue, gp_indexed *piece) {
    gp_indexed_join_rows(piece);
    if (!gp_is_on_gpu(queue)) lengthen_runs(piece);
    gp_indexed_finish(piece);
    return queue->engine->take(queue, &piece->copy);
}

static gp_walk dense_walk(char *data, int64_t count, int64_t size) {
    return (gp_walk){data, .ndim = 1, .dims = {{size, (uint32_t)count, 0}}};
}

// A chunk is a range of the piece's positions. Its output is their part of the list, and its input,
// if it has one, their part of the first index.
static gp_status take_chunk(const gp_queue *queue, const void *spec, const gp_chunk *chunk) {
    gp_indexed_copy copy = *(const gp_indexed_copy *)spec;
    copy.count = chunk->extent[GP_LENGTH];
    copy.starts.first = (uint32_t)chunk->position;
    for (int k = 0; k < copy.index_count; k++) copy.indices[k].walk.first = copy.starts.first;
    copy.listed = dense_walk(chunk->out.data, copy.count, copy.size);
    if (chunk->in[0].data != NULL)
        copy.indices->walk =
            dense_walk(chunk->in[0].data, copy.count, gp_dtype_size(copy.indices->dtype));
    return queue->engine->take(queue, &copy);
}

static gp_status take_streaming(gp_run *run, const gp_queue *queue, gp_indexed *piece) {
    const gp_tensor *index = &piece->tensors[GP_FIRST_INDEX], *out = &piece->tensors[GP_LISTED];
    gp_indexed_finish(piece);
    gp_job job;
    gp_job_start(&job, queue, !gp_indexed_is_ready(queue, piece, GP_FIRST_INDEX));
    job.primitive = take_chunk;
    job.spec = &piece->copy;
    job.needs_dense = job.looks_up = true;
    gp_group_operand(index, out->shape, 0, out->ndim, &job.in[0]);
    gp_group_operand(out, out->shape, 0, out->ndim, &job.out);
    job.in[0].engine_dtype = piece->copy.indices->dtype;
    job.out.engine_dtype = gp_indexed_dtype(piece, GP_LISTED);
    return gp_run_job(run, &job);
}

// The pipeline would upload or convert each repeat of a broadcast index, and it waits.
static bool streams_index(const gp_indexed *x) {
    const gp_tensor *index = &x->tensors[GP_FIRST_INDEX];
    const int64_t count = gp_indexed_distinct(x, GP_FIRST_INDEX);
    if (count < gp_tensor_size(index)) return index->on_host && !gp_may_keep_on_gpu(count);
    return x->tensors[GP_LISTED].on_host ||
           count > GP_MOST_INLINE_BYTES / gp_dtype_size(index->dtype);
}

static gp_status bring_source(gp_run *run, const gp_queue *queue, gp_tensor *source) {
    if (source->on_host != gp_is_on_gpu(queue) && !source->swapped && !gp_is_virtual(source->data))
        return GP_OK;
    const gp_tensor whole = *source;
    gp_tensor_unbroadcast(source);
    GP_TRY(gp_run_bring(run, queue, source));
    gp_tensor_broadcast(source, whole.ndim, whole.shape);
    return GP_OK;
}

// Runs the copies, which report to the alarm unless that is NULL.
static gp_status take_all(gp_run *run, const gp_queue *queue, gp_indexed *x, bool streams,
                          gp_alarm *alarm) {
    const int64_t most = !gp_is_on_gpu(queue) && !streams ? gp_indexed_chunk(x) : INT64_MAX;
    const bool is_whole =
        !streams && gp_indexed_is_one_copy(x) && gp_tensor_size(x->tensors) <= most;
    if (alarm != NULL && is_whole) GP_TRY(gp_expect_signal(alarm));
    if (alarm != NULL) x->copy.report = alarm->report;
    if (is_whole) return take_in_place(run, queue, x);
    return gp_indexed_each_piece(run, queue, x, most, streams ? take_streaming : take_in_place);
}

static gp_status gather(gp_run *run, const gp_queue *queue, gp_selection *s, const gp_tensor *out,
                        gp_alarm *alarm) {
    if (gp_tensor_size(out) == 0) return GP_OK;
    if (s->mode == GP_FILL && gp_tensor_size(&s->array) == 0)
        return gp_pass_fill(run, s->fill, out);
    const struct gp_block_of_scratch *mark = run->scratch;
    GP_TRY(bring_source(run, queue, &s->array));
    gp_indexed x;
    GP_TRY(gp_indexed_start(run, s, out, &x));
    for (int k = GP_FIRST_INDEX + streams_index(&x); k < x.count; k++)
        GP_TRY(gp_indexed_bring(run, queue, &x, k));
    const bool streams = !gp_indexed_is_ready(queue, &x, GP_FIRST_INDEX) ||
                         !gp_indexed_is_ready(queue, &x, GP_LISTED);
    GP_TRY(take_all(run, queue, &x, streams, alarm));
    return gp_run_free_since(run, mark);
}

static gp_status gather_by_one(gp_run *run, const gp_queue *queue, const gp_tensor *source,
                               const gp_tensor *indices, int axis, gp_index_mode mode, bool along,
                               const gp_tensor *out) {
    gp_selection s;
    gp_index index;
    gp_selection_start(&s, source, indices, axis, mode, &index);
    s.along = along;
    GP_TRY(gp_selection_find_shape(&s));
    return gather(run, queue, &s, out, NULL);
}

gp_status gp_gather(gp_run *run, const gp_queue *queue, const gp_tensor *source,
                    const gp_tensor *indices, int axis, gp_index_mode mode, const gp_tensor *out) {
    return gather_by_one(run, queue, source, indices, axis, mode, false, out);
}

gp_status gp_gather_along(gp_run *run, const gp_queue *queue, const gp_tensor *source,
                          const gp_tensor *indices, int axis, const gp_tensor *out) {
    return gather_by_one(run, queue, source, indices, axis, GP_FROM_END, true, out);
}

gp_status gp_gather_or_fill(gp_run *run, const gp_queue *queue, const gp_tensor *source,
                            const gp_tensor *indices, gp_value fill, const gp_tensor *out) {
    gp_selection s;
    gp_index index;
    gp_selection_start(&s, source, indices, 0, GP_FILL, &index);
    s.fill = fill;
    GP_TRY(gp_selection_find_shape(&s));
    return gather(run, queue, &s, out, NULL);
}

// ---- Checking ----

// The slower check, which names the largest or the smallest index.
static gp_status check_extremes(gp_run *run, const gp_tensor *indices, int64_t length, int axis) {
    const bool is_signed = gp_dtype_kind(indices->dtype) == 'i';
    static const gp_operation ends[] = {GP_MAX, GP_MIN};
    gp_value found[2];
    GP_TRY(gp_reduce_to_values(run, indices, 1 + is_signed, ends, found));
    for (int k = 0; k <= is_signed; k++) {
        const gp_value wide = gp_convert_value(found[k], indices->dtype, GP_I64);
        int64_t index = 0;
        memcpy(&index, &wide, sizeof index);
        const bool is_negative = is_signed && index < 0;
        const unsigned long long size = is_negative ? 0 - (uint64_t)index : (uint64_t)index;
        if (size >= (uint64_t)length + is_negative)
            return gp_fail(GP_BAD_INDEX, "index %s%llu is out of bounds for axis %d with size %lld",
                           is_negative ? "-" : "", size, axis, (long long)length);
    }
    return GP_OK;
}

static bool is_quick_to_check(const gp_tensor *indices, int64_t length) {
    return length > 0 && indices->dtype != GP_BOOL && gp_tensor_is_plain(indices);
}

// One pass of a copy that moves nothing, from an array that is not there.
static gp_status start_check(gp_run *run, const gp_tensor *indices, int64_t length,
                             gp_alarm *alarm) {
    gp_selection s;
    gp_index index;
    gp_selection_start(&s, &(gp_tensor){.ndim = 1, .shape = {length}}, indices, 0, GP_FROM_END,
                       &index);
    int order[GP_MAX_DIMS];
    gp_memory_order(indices->ndim, indices->strides, order);
    gp_tensor_permute(&index.values, order);
    gp_tensor_unbroadcast(&index.values);
    GP_TRY(gp_selection_find_shape(&s));
    gp_tensor nowhere;
    gp_selection_starts(&s, &nowhere);
    gp_indexed x;
    GP_TRY(gp_indexed_start(run, &s, &nowhere, &x));
    x.copy.size = 0;
    return take_all(run, alarm->queue, &x, false, alarm);
}

gp_status gp_screen_indices(gp_run *run, const gp_tensor *indices, int64_t length, bool *are_good) {
    *are_good = gp_tensor_size(indices) == 0;
    if (*are_good || !is_quick_to_check(indices, length)) return GP_OK;
    gp_alarm alarm;
    GP_TRY(gp_set_alarm(gp_queue_near(run, indices), &alarm));
    GP_TRY(gp_read_alarm(&alarm, start_check(run, indices, length, &alarm)));
    *are_good = !alarm.rang;
    return GP_OK;
}

// `axis` is for the message.
static gp_status check_indices(gp_run *run, const gp_tensor *indices, int64_t length, int axis) {
    bool are_good = false;
    GP_TRY(gp_screen_indices(run, indices, length, &are_good));
    return are_good ? GP_OK : check_extremes(run, indices, length, axis);
}

// As in NumPy, indices that broadcast to nothing cannot be bad.
static bool needs_check(const gp_selection *s) {
    const int first = s->along ? 0 : s->place;
    for (int dim = first; dim < first + s->index_ndim; dim++)
        if (s->shape[dim] == 0) return false;
    bool has_unknown = false;
    for (int k = 0; k < s->count; k++) has_unknown |= !s->indices[k].is_known_good;
    return has_unknown && s->mode == GP_FROM_END;
}

gp_status gp_check_selection(gp_run *run, const gp_selection *s) {
    if (!needs_check(s)) return GP_OK;
    for (const gp_index *index = s->indices; index < s->indices + s->count; index++)
        if (!index->is_known_good)
            GP_TRY(
                check_indices(run, &index->values, gp_index_length(s, index), index->named_axis));
    return GP_OK;
}

// ---- The public calls ----

static int64_t selected_size(const gp_selection *s) {
    int64_t size = 1;
    for (int dim = 0; dim < s->ndim; dim++)
        if (__builtin_mul_overflow(size, s->shape[dim], &size)) size = INT64_MAX;
    return size;
}

static const gp_queue *choose_queue(const gp_run *run, const gp_selection *s) {
    const int64_t size = gp_tensor_size(&s->array);
    const bool is_sparse = size >= LEAST_SPARSE_SIZE && size / SPARSE >= selected_size(s);
    return run->on_host && is_sparse ? gp_queue_near(run, &s->array) : &run->queue;
}

// The gather can check the indices as it reads them, which saves a pass. But a GPU need not be
// waited for if they are all on the host, and a much broadcast index is quicker to check once than
// to make a result for, which may be too large to exist.
static bool checks_on_the_way(const gp_queue *queue, const gp_selection *s) {
    if (!needs_check(s) || s->count > GP_MOST_INDICES || gp_tensor_size(&s->array) == 0)
        return false;
    const bool is_large = selected_size(s) > MOST_UNCHECKED_SIZE;
    bool is_on_engine = false;
    for (const gp_index *index = s->indices; index < s->indices + s->count; index++) {
        for (int dim = 0; is_large && dim < index->values.ndim; dim++)
            if (index->values.strides[dim] == 0 && index->values.shape[dim] > 1) return false;
        is_on_engine |= !index->is_known_good && index->values.on_host != gp_is_on_gpu(queue);
    }
    return is_on_engine && selected_size(s) > 0;
}

gp_status gp_take_selection(gp_run *run, gp_selection *s, const gp_tensor *out) {
    const gp_queue *queue = choose_queue(run, s);
    const bool checks_later = out == NULL && checks_on_the_way(queue, s);
    if (!checks_later) GP_TRY(gp_check_selection(run, s));
    gp_tensor result;
    if (out == NULL) GP_TRY(gp_run_new_like(run, 0, &s->array, s->ndim, s->shape, &result));
    if (!checks_later) return gather(run, queue, s, out == NULL ? &result : out, NULL);
    gp_alarm alarm;
    GP_TRY(gp_set_alarm(queue, &alarm));
    GP_TRY(gp_read_alarm(&alarm, gather(run, queue, s, &result, &alarm)));
    return alarm.rang ? gp_check_selection(run, s) : GP_OK;
}
