// One count for all slices makes a broadcast copy. Otherwise each slice of the result finds its
// source among the counts' prefix sums, and is gathered.
#include "runtime/ops/repeat.h"

#include "runtime/ops/passes.h"
#include "runtime/ops/search.h"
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
    if (least < 0)
        return gp_fail(GP_BAD_VALUE, "repeats must not be negative, but one is %lld",
                       (long long)least);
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

// The source of a position is the number of ends up to it. On a GPU, each of the positions from
// `start` on counts them by a binary search.
static gp_status search_ends(gp_run *run, const gp_queue *queue, const gp_tensor *ends,
                             int64_t start, gp_tensor *sources) {
    GP_TRY(gp_pass_fill(run, gp_integer_as(GP_I64, 1), sources));
    GP_TRY(gp_pass_prefix_sum(run, sources, true, sources));
    if (start > 0) GP_TRY(gp_pass_compute_with(run, GP_DO_ADD, sources, start, sources));
    const gp_search_arguments search = {
        .table = *ends, .keys = *sources, .answer = GP_PLACE, .right = true};
    return gp_search_into(run, queue, &search, sources);
}

// The CPU tallies the ends at each position, and adds them up. `passed` counts those so far.
static gp_status tally_ends(gp_run *run, const gp_tensor *ends, int64_t start, int64_t *passed,
                            gp_tensor *sources) {
    const int64_t *end = (const int64_t *)ends->data, stop = start + sources->shape[0];
    int64_t *tallies = (int64_t *)sources->data, k = *passed;
    memset(tallies, 0, sources->shape[0] * sizeof *tallies);
    tallies[0] = k;
    for (; k < ends->shape[0] && end[k] < stop; k++) tallies[gp_max(end[k], start) - start]++;
    *passed = k;
    return gp_pass_prefix_sum(run, sources, false, sources);
}

// Fills `out` from slice `first` of the array on, whose counts have the prefix sums `ends`.
static gp_status gather_runs(gp_run *run, const gp_repeat_arguments *a, const gp_tensor *ends,
                             int64_t first, int64_t most, const gp_tensor *out) {
    const gp_queue *queue = gp_queue_near(run, out);
    int64_t passed = 0;
    for (gp_pieces p = gp_first_piece(out, a->axis, a->axis + 1, most); p.size > 0;
         gp_next_piece(&p)) {
        gp_tensor sources;
        GP_TRY(gp_run_new(run, gp_scratch_near(out), GP_I64, 1, &p.size, &sources));
        GP_TRY(out->on_host ? tally_ends(run, ends, p.start, &passed, &sources)
                            : search_ends(run, queue, ends, p.start, &sources));
        if (first > 0) GP_TRY(gp_pass_compute_with(run, GP_DO_ADD, &sources, first, &sources));
        gp_tensor part = *out;
        gp_tensor_take_piece(&part, &p);
        GP_TRY(gp_gather(run, queue, &a->array, &sources, a->flattens ? GP_FLATTENED : a->axis,
                         GP_CLIP, &part));
        GP_TRY(gp_run_free(run, &sources));
    }
    return GP_OK;
}

static gp_status repeat_unevenly(gp_run *run, const gp_repeat_arguments *given,
                                 const gp_tensor *out) {
    gp_repeat_arguments a = *given;
    // Each gather would otherwise upload or swap the whole array.
    if (a.array.on_host != out->on_host || a.array.swapped)
        GP_TRY(gp_run_bring(run, gp_queue_near(run, out), &a.array));
    const int64_t chunk = gp_setting_or(GP_CHUNK_BYTES, INT64_MAX) / (int64_t)sizeof(int64_t);
    const int64_t most = gp_max(gp_min(chunk, out->on_host ? GP_HOST_PIECE : GPU_PIECE), 1);
    int64_t done = 0;
    for (gp_pieces p = gp_first_piece(&a.repeats, 0, 1, most); p.size > 0; gp_next_piece(&p)) {
        gp_tensor counts = a.repeats, ends, part = *out;
        gp_tensor_take_piece(&counts, &p);
        GP_TRY(gp_run_new(run, gp_scratch_near(out), GP_I64, 1, &p.size, &ends));
        GP_TRY(gp_pass_prefix_sum(run, &counts, false, &ends));
        int64_t length = out->shape[a.axis] - done;
        if (p.start + p.size < p.total) GP_TRY(reduce_to(run, &counts, GP_ADD, GP_I64, &length));
        // Another thread may have changed the counts since they were added up.
        length = gp_min(gp_max(length, 0), out->shape[a.axis] - done);
        gp_tensor_slice(&part, a.axis, done, length);
        GP_TRY(gather_runs(run, &a, &ends, p.start, most, &part));
        GP_TRY(gp_run_free(run, &ends));
        done += length;
    }
    return GP_OK;
}

gp_status gp_repeat(gp_run *run, const void *arguments) {
    const gp_repeat_arguments *a = arguments;
    gp_tensor repeats = a->repeats, out = a->array;
    if (a->flattens) gp_tensor_lay_out(&out, 1, &(int64_t){gp_tensor_size(&a->array)});
    const int64_t length = out.shape[a->axis];
    gp_tensor_unbroadcast(&repeats);
    const bool is_even = repeats.shape[0] == 1;
    GP_TRY(add_up(run, &repeats, is_even ? length : 1, &out.shape[a->axis]));
    GP_TRY(gp_run_new_like(run, 0, &out, out.ndim, out.shape, &out));
    if (gp_tensor_size(&out) == 0) return GP_OK;
    return is_even ? repeat_evenly(run, a, out.shape[a->axis] / length, &out)
                   : repeat_unevenly(run, a, &out);
}
