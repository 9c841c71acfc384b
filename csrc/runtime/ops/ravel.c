#include "runtime/ops/ravel.h"

#include <stdio.h>

#include "core/ravel.h"
#include "runtime/ops/passes.h"
#include "runtime/settings.h"

// ---- Shapes ----

int64_t gp_weigh_axes(gp_coordinates *c, bool in_c_order) {
    int64_t size = 1;
    for (int k = 0; k < c->count; k++) {
        const int axis = in_c_order ? c->count - 1 - k : k;
        c->axes[axis].weight = size;
        if (__builtin_mul_overflow(size, c->axes[axis].size, &size)) return -1;
    }
    return size;
}

gp_status gp_broadcast_coordinates(gp_coordinates *c, gp_status failure) {
    gp_tensor all = c->indices[0];
    for (const gp_tensor *t = c->indices + 1; t < c->indices + c->count; t++) {
        const gp_tensor before = all;
        while (all.ndim < t->ndim) gp_tensor_insert(&all, 0, 1);
        int64_t *last = all.shape + all.ndim - t->ndim;
        for (int dim = 0; dim < t->ndim; dim++)
            if (last[dim] == 1) last[dim] = t->shape[dim];
        char ours[GP_SHAPE_TEXT], theirs[GP_SHAPE_TEXT];
        if (!gp_tensor_broadcasts_to(t, all.ndim, all.shape))
            return gp_fail(failure, "indices of shapes %s and %s do not broadcast together",
                           gp_shape_text(before.ndim, before.shape, ours),
                           gp_shape_text(t->ndim, t->shape, theirs));
    }
    for (int k = 0; k < c->count; k++) gp_tensor_broadcast(&c->indices[k], all.ndim, all.shape);
    return GP_OK;
}

int64_t gp_elements_at_once(const gp_run *run) {
    const int64_t usual = run->on_host || !gp_is_on_gpu(&run->queue) ? 16 * GP_MIB : 128 * GP_MIB;
    return gp_max(gp_setting_or(GP_CHUNK_BYTES, usual) / (int64_t)sizeof(int64_t), 1);
}

// ---- One pass ----

static int slot_for(const gp_queue *queue) {
    return gp_is_on_gpu(queue) ? GP_SCRATCH : GP_HOST_SCRATCH;
}

// `out` has the shape of the indices, or is NULL. If the pass `adds`, it holds the sums so far.
static gp_status ravel_pass(gp_run *run, const gp_queue *queue, gp_raveling spec,
                            const gp_tensor *indices, const gp_tensor *out, bool adds) {
    gp_tensor in = *indices;
    spec.dtype = in.dtype <= GP_I32 ? GP_I32 : in.dtype == GP_U64 ? GP_U64 : GP_I64;
    gp_tensor_unbroadcast(&in);
    if (gp_tensor_size(&in) < gp_tensor_size(indices))
        GP_TRY(gp_run_prepare_repeated(run, queue, spec.dtype, &in));
    gp_job job;
    gp_job_start(&job, queue, 1 + adds);
    job.primitive = queue->engine->ravel;
    job.spec = &spec;
    job.accumulates = out == NULL;
    job.looks_up = spec.first_bad != NULL;
    gp_group_operand(&in, indices->shape, 0, in.ndim, &job.in[0]);
    job.in[0].engine_dtype = spec.dtype;
    if (out != NULL) {
        gp_group_operand(out, out->shape, 0, out->ndim, &job.out);
        job.out.engine_dtype = GP_I64;
        job.in[1] = job.out;
    }
    GP_TRY(gp_run_job(run, &job));
    return gp_run_free_copy(run, &in, indices);
}

// ---- Bad indices ----

// Makes `count` words of zeros, each to be a pass's `first_bad`.
static gp_status new_alarms(gp_run *run, const gp_queue *queue, int64_t count, gp_tensor *alarms) {
    GP_TRY(gp_run_new(run, slot_for(queue), GP_U64, 1, &count, alarms));
    return gp_pass_fill(run, (gp_value){{0}}, alarms);
}

// Fails for the index at this position in C order. `place` says what it is too large for.
static gp_status refuse(gp_run *run, gp_status failure, const gp_tensor *indices, int64_t first,
                        int64_t position, const char *place, int64_t length) {
    gp_tensor one = *indices;
    int64_t where[GP_MAX_DIMS] = {0};
    for (int dim = one.ndim - 1; dim >= 0; position /= indices->shape[dim--]) {
        where[dim] = position % indices->shape[dim];
        gp_tensor_index(&one, dim, where[dim]);
    }
    gp_value value = {{0}};
    GP_TRY(gp_run_read(run, &one, &value));
    value = gp_convert_value(value, one.dtype, GP_I64);
    unsigned long long index = 0;
    memcpy(&index, &value, sizeof index);
    const bool is_negative = gp_dtype_kind(one.dtype) == 'i' && index > INT64_MAX;
    char text[GP_SHAPE_TEXT];
    if (indices->ndim > 1)
        gp_shape_text(indices->ndim, where, text);
    else
        (void)snprintf(text, sizeof text, "%lld", (long long)first + where[0]);
    return gp_fail(failure, "index %s%llu is out of bounds for %s with size %lld, at position %s",
                   is_negative ? "-" : "", is_negative ? 0 - index : index, place,
                   (long long)length, text);
}

static gp_status refuse_for_axis(gp_run *run, gp_status failure, const gp_tensor *indices,
                                 int64_t first, int64_t position, int axis, int64_t length) {
    char place[GP_SHAPE_TEXT];
    (void)snprintf(place, sizeof place, "axis %d", axis);
    return refuse(run, failure, indices, first, position, place, length);
}

gp_status gp_name_bad_index(gp_run *run, const gp_tensor *indices, int64_t first, int64_t length,
                            int axis) {
    const gp_queue *queue = gp_queue_near(run, indices);
    gp_tensor distinct = *indices, alarm;
    gp_tensor_unbroadcast(&distinct);
    uint64_t found = UINT64_MAX; // in an empty axis, the first index is bad
    if (length > 0) {
        GP_TRY(new_alarms(run, queue, 1, &alarm));
        const gp_raveling spec = {.length = length, .first_bad = (uint64_t *)alarm.data};
        GP_TRY(ravel_pass(run, queue, spec, &distinct, NULL, false));
        GP_TRY(gp_run_read(run, &alarm, &found));
    }
    if (found == 0) return GP_OK;
    return refuse_for_axis(run, GP_BAD_INDEX, &distinct, first, (int64_t)~found, axis, length);
}

gp_status gp_pass_keep_inside(gp_run *run, const gp_tensor *indices, int64_t length,
                              const gp_tensor *out) {
    const gp_raveling spec = {
        .length = length, .refuses_negative = true, .ignores_bad = true, .weight = 1};
    return ravel_pass(run, gp_queue_near(run, out), spec, indices, out, false);
}

// ---- Raveling ----

// `alarms` is NULL, or has a word for each axis.
static gp_status ravel(gp_run *run, const gp_queue *queue, const gp_coordinates *c,
                       const gp_pieces *piece, uint64_t *alarms, const gp_tensor *out) {
    for (int k = 0; k < c->count; k++) {
        const bool checks = alarms != NULL && c->axes[k].mode == GP_FROM_END;
        const gp_raveling spec = {.length = c->axes[k].size,
                                  .mode = c->axes[k].mode,
                                  .refuses_negative = checks,
                                  .ignores_bad = c->ignores_bad,
                                  .weight = c->axes[k].weight,
                                  .origin = c->origin,
                                  .first_bad = checks ? alarms + k : NULL};
        gp_tensor indices = c->indices[k];
        if (piece != NULL) gp_tensor_take_piece(&indices, piece);
        GP_TRY(ravel_pass(run, queue, spec, &indices, out, k > 0));
    }
    return GP_OK;
}

gp_status gp_ravel_to_scratch(gp_run *run, const gp_queue *queue, const gp_coordinates *c,
                              const gp_pieces *piece, gp_tensor *flat) {
    gp_tensor first = c->indices[0];
    if (piece != NULL) gp_tensor_take_piece(&first, piece);
    GP_TRY(gp_run_new(run, slot_for(queue), GP_I64, first.ndim, first.shape, flat));
    return ravel(run, queue, c, piece, NULL, flat);
}

gp_status gp_ravel_multi_index(gp_run *run, const void *arguments) {
    gp_coordinates c = *(const gp_coordinates *)arguments;
    GP_TRY(gp_broadcast_coordinates(&c, GP_BAD_VALUE));
    gp_tensor flat, alarms = {0};
    GP_TRY(gp_run_new(run, 0, GP_I64, c.indices->ndim, c.indices->shape, &flat));
    if (gp_tensor_size(&flat) == 0) return GP_OK;
    bool checks = false;
    for (int k = 0; k < c.count; k++) {
        if (c.axes[k].size == 0)
            return gp_fail(GP_BAD_VALUE, "axis %d has size 0, so no index is inside it", k);
        checks |= c.axes[k].mode == GP_FROM_END;
    }
    if (checks) GP_TRY(new_alarms(run, &run->queue, c.count, &alarms));
    GP_TRY(ravel(run, &run->queue, &c, NULL, (uint64_t *)alarms.data, &flat));
    uint64_t found[GP_MAX_DIMS] = {0};
    if (checks) GP_TRY(gp_run_read(run, &alarms, found));
    for (int k = 0; k < c.count; k++)
        if (found[k] != 0)
            return refuse_for_axis(run, GP_BAD_VALUE, &c.indices[k], 0, (int64_t)~found[k], k,
                                   c.axes[k].size);
    return GP_OK;
}

// The first pass checks the indices. With no axes, that is all that it does.
gp_status gp_unravel_index(gp_run *run, const void *arguments) {
    const gp_coordinates *c = arguments;
    const gp_tensor *flat = c->indices;
    gp_raveling spec = {.length = 1, .refuses_negative = true};
    for (int k = 0; k < c->count; k++) spec.length *= c->axes[k].size;
    const bool is_empty = gp_tensor_size(flat) == 0;
    if (spec.length == 0 && !is_empty) return refuse(run, GP_BAD_VALUE, flat, 0, 0, "an array", 0);
    gp_tensor alarm, out;
    GP_TRY(new_alarms(run, &run->queue, 1, &alarm));
    spec.first_bad = (uint64_t *)alarm.data;
    if (c->count == 0) GP_TRY(ravel_pass(run, &run->queue, spec, flat, NULL, false));
    for (int k = 0; k < c->count; k++, spec.first_bad = NULL) {
        GP_TRY(gp_run_new(run, k, GP_I64, flat->ndim, flat->shape, &out));
        spec.weight = c->axes[k].weight;
        spec.unravels = c->axes[k].size;
        if (!is_empty) GP_TRY(ravel_pass(run, &run->queue, spec, flat, &out, false));
    }
    uint64_t found = 0;
    if (!is_empty) GP_TRY(gp_run_read(run, &alarm, &found));
    if (found == 0) return GP_OK;
    return refuse(run, GP_BAD_VALUE, flat, 0, (int64_t)~found, "an array", spec.length);
}
