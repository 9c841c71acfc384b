// One count for all slices makes a broadcast copy. Otherwise each slice of the result finds its
// source among the counts' prefix sums (core/ragged.h), and is gathered.
#include "runtime/ops/repeat.h"

#include "runtime/ops/passes.h"
#include "runtime/ops/ranges.h"
#include "runtime/ops/take.h"
#include "runtime/settings.h"

// The slices in a piece on a GPU, which bounds the scratch of their positions.
#define GPU_PIECE ((int64_t)1 << 25)

static gp_status reduce_to(gp_run *run, const gp_tensor *repeats, gp_operation operation,
                           gp_dtype dtype, void *result) {
    gp_value found;
    GP_TRY(gp_reduce_to_values(run, repeats, 1, &operation, &found));
    found = gp_convert_value(found, gp_default_result(operation, repeats->dtype), dtype);
    memcpy(result, &found, gp_dtype_size(dtype));
    return GP_OK;
}

// The sum of the counts, if each of them is used `times` times.
static gp_status add_up(gp_run *run, const gp_tensor *repeats, int64_t times, int64_t *total) {
    *total = 0;
    if (repeats->shape[0] == 0) return GP_OK;
    int64_t least = 0;
    double mean = 0;
    if (gp_dtype_kind(repeats->dtype) == 'i')
        GP_TRY(reduce_to(run, repeats, GP_MIN, GP_I64, &least));
    if (least < 0) {
        int64_t position = 0;
        GP_TRY(reduce_to(run, repeats, GP_ARGMIN, GP_I64, &position));
        return gp_fail(GP_BAD_VALUE, "repeats must not be negative, but repeats[%lld] is %lld",
                       (long long)position, (long long)least);
    }
    // Unlike the sum, the mean cannot wrap around.
    GP_TRY(reduce_to(run, repeats, GP_MEAN, GP_F64, &mean));
    if (mean * (double)repeats->shape[0] * (double)times >= 0x1p63)
        return gp_fail(GP_BAD_VALUE, "the repeats add up to 2**63 or more");
    GP_TRY(reduce_to(run, repeats, GP_ADD, GP_I64, total));
    *total *= times;
    return GP_OK;
}

// Copies the array, with a new dimension of `count` after the axis, to the dense result.
static gp_status repeat_evenly(gp_run *run, const gp_repeat_arguments *a, int64_t count,
                               gp_tensor *out) {
    gp_tensor from = a->array;
    int after = a->flattens ? from.ndim : a->axis + 1;
    for (int dim = from.ndim - 1; dim >= 0; dim--) { // which makes room for the new one
        if (from.shape[dim] > 1) continue;
        gp_tensor_index(&from, dim, 0);
        after -= dim < after;
    }
    gp_tensor_insert(&from, after, count);
    gp_tensor_lay_out(out, from.ndim, from.shape);
    return gp_run_copy(run, &from, out);
}

static int64_t piece_for(const gp_tensor *out) {
    const int64_t chunk = gp_setting_or(GP_CHUNK_BYTES, INT64_MAX) / (int64_t)sizeof(int64_t);
    return gp_max(gp_min(chunk, out->on_host ? GP_HOST_PIECE : GPU_PIECE), 1);
}

// Fills `out` from `count` slices of the array, from `first` on, whose runs start at `offsets`.
static gp_status gather_runs(gp_run *run, const gp_repeat_arguments *a, const gp_tensor *offsets,
                             int64_t first, int64_t count, const gp_tensor *out) {
    const gp_queue *queue = gp_queue_near(run, out);
    gp_enumeration e = {.offsets = gp_bounds_of(offsets, 0), .segments = count, .first_id = first};
    if (out->ndim == 1 && gp_tensor_is_dense(&a->array) && gp_dtype_size(out->dtype) <= 8) {
        e.table = a->array.data;
        return gp_enumerate(run, queue, e, out);
    }
    for (gp_pieces p = gp_first_piece(out, a->axis, a->axis + 1, piece_for(out)); p.size > 0;
         gp_next_piece(&p)) {
        gp_tensor sources, part = *out;
        GP_TRY(gp_run_new(run, gp_scratch_near(out), GP_I64, 1, &p.size, &sources));
        e.first = p.start;
        GP_TRY(gp_enumerate(run, queue, e, &sources));
        gp_tensor_take_piece(&part, &p);
        GP_TRY(gp_gather(run, queue, &a->array, &sources, a->flattens ? GP_FLATTENED : a->axis,
                         GP_CLIP, &part));
        GP_TRY(gp_run_free(run, &sources));
    }
    return GP_OK;
}

// Each gather would otherwise upload or swap the whole array.
static gp_status bring_array(gp_run *run, gp_repeat_arguments *a, const gp_tensor *out) {
    if (a->array.on_host == out->on_host && !a->array.swapped) return GP_OK;
    return gp_run_bring(run, gp_queue_near(run, out), &a->array);
}

static gp_status repeat_unevenly(gp_run *run, const gp_repeat_arguments *given,
                                 const gp_tensor *out) {
    gp_repeat_arguments a = *given;
    GP_TRY(bring_array(run, &a, out));
    int64_t done = 0;
    for (gp_pieces p = gp_first_piece(&a.repeats, 0, 1, piece_for(out)); p.size > 0;
         gp_next_piece(&p)) {
        gp_tensor counts = a.repeats, offsets, part = *out;
        gp_tensor_take_piece(&counts, &p);
        GP_TRY(gp_run_new(run, gp_scratch_near(out), GP_I64, 1, &p.size, &offsets));
        GP_TRY(gp_pass_prefix_sum(run, &counts, true, &offsets));
        int64_t length = out->shape[a.axis] - done;
        if (p.start + p.size < p.total) GP_TRY(reduce_to(run, &counts, GP_ADD, GP_I64, &length));
        // Another thread may have changed the counts since they were added up.
        length = gp_min(gp_max(length, 0), out->shape[a.axis] - done);
        gp_tensor_slice(&part, a.axis, done, length);
        GP_TRY(gather_runs(run, &a, &offsets, p.start, p.size, &part));
        GP_TRY(gp_run_free(run, &offsets));
        done += length;
    }
    return GP_OK;
}

// For repeats on a GPU. `out` has its dtype and shape, but for the axis.
static gp_status repeat_without_wait(gp_run *run, gp_repeat_arguments a, gp_tensor *out) {
    const int64_t count = out->shape[a.axis];
    gp_tensor offsets;
    gp_tensor_broadcast(&a.repeats, 1, &count);
    GP_TRY(gp_new_sized_result(run, a.size, a.axis, out));
    GP_TRY(
        gp_join_ranges(run, NULL, &a.repeats, a.size, GP_SCRATCH, &offsets, &out->shape[a.axis]));
    if (gp_tensor_size(out) == 0) return GP_OK;
    GP_TRY(bring_array(run, &a, out));
    return gather_runs(run, &a, &offsets, 0, count, out);
}

gp_status gp_repeat(gp_run *run, const void *arguments) {
    const gp_repeat_arguments *a = arguments;
    gp_tensor repeats = a->repeats, out = a->array;
    if (a->flattens) gp_tensor_lay_out(&out, 1, &(int64_t){gp_tensor_size(&a->array)});
    if (a->size != GP_NO_SIZE && !repeats.on_host) return repeat_without_wait(run, *a, &out);
    const int64_t length = out.shape[a->axis];
    gp_tensor_unbroadcast(&repeats);
    const bool is_even = repeats.shape[0] == 1;
    GP_TRY(add_up(run, &repeats, is_even ? length : 1, &out.shape[a->axis]));
    GP_TRY(gp_check_size(a->size, out.shape[a->axis]));
    GP_TRY(gp_run_new_like(run, 0, &out, out.ndim, out.shape, &out));
    if (gp_tensor_size(&out) == 0) return GP_OK;
    return is_even ? repeat_evenly(run, a, out.shape[a->axis] / length, &out)
                   : repeat_unevenly(run, a, &out);
}
