#include "runtime/ops/window.h"

#include "runtime/ops/offsets.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/ranges.h"
#include "runtime/ops/ravel.h"

// ---- The fold ----

static gp_dtype widened(gp_dtype dtype) {
    if (dtype == GP_TIME || gp_dtype_size(dtype) == 8) return dtype;
    if (gp_dtype_is_inexact(dtype)) return GP_F32;
    return gp_dtype_kind(dtype) == 'u' ? GP_U64 : GP_I64;
}

static gp_window_dtypes choose(gp_rolling *spec, gp_window_fold fold, gp_dtype reads,
                               gp_dtype writes) {
    spec->fold = fold;
    return (gp_window_dtypes){reads, writes};
}

static gp_window_dtypes choose_fold(gp_window_operation operation, gp_dtype input, gp_dtype result,
                                    gp_rolling *spec) {
    const gp_dtype wide = widened(input), real = wide == GP_F32 ? GP_F32 : GP_F64;
    const bool is_whole = wide == GP_I64 || wide == GP_U64, is_short = gp_dtype_size(input) < 8;
    gp_window_ending *ending = &spec->params.ending;
    *ending = is_whole && result == GP_F64 ? GP_WINDOW_AS_FLOAT : GP_WINDOW_TOTAL;
    switch (operation) {
    case GP_ROLLING_mean: *ending = GP_WINDOW_MEAN; // fallthrough
    case GP_ROLLING_sum:
        if (is_whole) return choose(spec, GP_WINDOW_sum_long, wide, result);
        return choose(spec, wide == GP_F32 ? GP_WINDOW_sum_f32 : GP_WINDOW_sum_f64, wide, wide);
    case GP_ROLLING_var:
    case GP_ROLLING_std:
        *ending = operation == GP_ROLLING_std ? GP_WINDOW_ROOT : GP_WINDOW_TOTAL;
        if (wide == GP_F32 && gp_window_length(spec) <= GP_LONGEST_SQUARED)
            return choose(spec, GP_WINDOW_squares_f32, GP_F32, GP_F32);
        return choose(spec, GP_WINDOW_moments64, is_short ? GP_F64 : wide, GP_F64);
    case GP_ROLLING_median: return (gp_window_dtypes){is_short ? real : wide, real};
    case GP_ROLLING_count:
        *ending = GP_WINDOW_COUNT;
        return choose(spec, is_short ? GP_WINDOW_count_f32 : GP_WINDOW_peak64,
                      is_short ? GP_F32 : wide, GP_I64);
    case GP_ROLLING_latest:
        return choose(spec, wide == GP_F32 ? GP_WINDOW_latest_f32 : GP_WINDOW_latest64, wide, wide);
    default:
        if (wide == GP_F32) return choose(spec, GP_WINDOW_peak_f32, GP_F32, GP_F32);
        if (!is_short || result == GP_F64) return choose(spec, GP_WINDOW_peak64, wide, result);
        return choose(spec, GP_WINDOW_peak_i32, input == GP_U32 ? GP_U32 : GP_I32,
                      input == GP_U32 ? GP_U32 : GP_I32);
    }
}

gp_window_dtypes gp_choose_window_fold(gp_window_operation operation, gp_dtype input,
                                       gp_dtype result, gp_rolling *spec) {
    const gp_window_dtypes dtypes = choose_fold(operation, input, result, spec);
    gp_window_params *p = &spec->params;
    spec->dtype = dtypes.reads;
    p->is_float = gp_dtype_is_inexact(dtypes.reads);
    p->sign = dtypes.reads == GP_I64 ? 1ULL << 63 : 0;
    p->direction = operation == GP_ROLLING_min ? -1 : 1;
    p->key = gp_ordering_key(dtypes.reads, operation == GP_ROLLING_min, false);
    p->least_key = gp_least_key_of_number(dtypes.reads, &p->key);
    return dtypes;
}

// ---- Windows that vary ----

typedef struct rolling {
    gp_primitive primitive;
    gp_rolling spec;
    gp_reaching reach;
    const gp_tensor *times; // or NULL
} rolling;

static gp_status prepare_offsets(gp_run *run, int64_t length, gp_tensor *offsets) {
    gp_cover cover;
    GP_TRY(gp_find_cover(run, offsets, length, &cover));
    gp_measured_offsets m = {*offsets, GP_NO_SIZE, .longest = UINT64_MAX};
    GP_TRY(gp_measure_offsets(run, &m));
    *offsets = m.offsets;
    return gp_prepare_offsets(run, run->on_host ? GP_HOST_SCRATCH : GP_SCRATCH, length, offsets);
}

// Gives the reaching the times that its positions need, which may be a copy in scratch.
static gp_status bring_times(gp_run *run, const gp_queue *queue, const gp_tensor *times,
                             gp_reaching *r) {
    r->first_time = gp_max(r->first - r->before, 0);
    gp_tensor dense = gp_rows_of(times, r->first_time, r->first + r->count - r->first_time);
    GP_TRY(gp_run_bring_dense_as(run, queue, r->dtype, &dense));
    r->times = (const uint64_t *)dense.data;
    return GP_OK;
}

// Adds what a piece of the times shows to the findings, and reads those.
static gp_status survey(gp_run *run, const gp_queue *queue, gp_reaching r, const gp_tensor *times,
                        const gp_tensor *findings, uint64_t *found) {
    struct gp_block_of_scratch *const mark = run->scratch;
    GP_TRY(bring_times(run, queue, times, &r));
    r.findings = (uint64_t *)findings->data;
    GP_TRY(queue->engine->reach(queue, &r));
    GP_TRY(gp_run_read(run, findings, found));
    return gp_run_free_since(run, mark);
}

// Checks the times where the results are, and lowers the reach to the longest that they give. On
// the host, times that need a copy go in pieces, whose halo doubles until no window fills it.
static gp_status measure_times(gp_run *run, rolling *w, gp_tensor *times) {
    const gp_queue *queue = gp_queue_near(run, &(gp_tensor){.on_host = run->on_host});
    w->reach.dtype = gp_dtype_is_inexact(times->dtype) ? GP_F64 : widened(times->dtype);
    if (!run->on_host) GP_TRY(gp_run_bring_dense_as(run, queue, w->reach.dtype, times));
    gp_tensor words;
    GP_TRY(gp_run_new(run, gp_scratch_near(times), GP_U64, 1, &(int64_t){GP_REACH_WORDS}, &words));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &words));
    const int64_t length = times->shape[0];
    const bool is_ready = times->dtype == w->reach.dtype && gp_tensor_is_dense(times);
    gp_reaching all = w->reach;
    all.before = is_ready ? length : gp_ceil_div(gp_elements_at_once(run), 4);
    uint64_t found[GP_REACH_WORDS] = {0};
    while (all.first < length) {
        all.count = gp_min(3 * all.before, length - all.first);
        GP_TRY(survey(run, queue, all, times, &words, found));
        if (found[GP_FURTHEST] < (uint64_t)all.before)
            all.first += all.count;
        else
            all.before *= 2;
    }
    if (found[GP_FIRST_MISSING] != 0)
        return gp_fail(GP_BAD_VALUE,
                       "times[%lld] is %s, so it has no window: drop that row or fill it in",
                       gp_position_in(found[GP_FIRST_MISSING]),
                       all.dtype == GP_TIME ? "NaT" : "NaN or infinite");
    if (found[GP_FIRST_UNSORTED] != 0)
        return gp_fail(GP_BAD_VALUE,
                       "times must be sorted%s, but times[%lld] is earlier than the one before it",
                       all.offset_count > 0 ? " within each segment" : "",
                       gp_position_in(found[GP_FIRST_UNSORTED]));
    w->spec.before = w->reach.before = (int64_t)found[GP_FURTHEST];
    w->times = times;
    return GP_OK;
}

static gp_status find_reaches(gp_run *run, const rolling *w, const gp_chunk *chunk,
                              gp_rolling *spec) {
    gp_reaching r = w->reach;
    r.first = chunk->position;
    r.count = chunk->extent[GP_LENGTH];
    if (w->times != NULL) GP_TRY(bring_times(run, &run->queue, w->times, &r));
    gp_tensor list;
    GP_TRY(
        gp_run_new(run, GP_SCRATCH, GP_U32, 2, (int64_t[]){r.after > 0 ? 2 : 1, r.count}, &list));
    spec->behind = r.behind = (uint32_t *)list.data;
    spec->ahead = r.ahead = r.after > 0 ? r.behind + r.count : NULL;
    return run->queue.engine->reach(&run->queue, &r);
}

static gp_status roll_varying(const gp_queue *queue, const void *context, const gp_chunk *chunk) {
    const rolling *w = context;
    gp_run steps = {.queue = *queue, .on_host = !gp_is_on_gpu(queue)};
    gp_rolling spec = w->spec;
    gp_status status = find_reaches(&steps, w, chunk, &spec);
    if (status == GP_OK) status = w->primitive(queue, &spec, chunk);
    return gp_first_failure(status, gp_run_free_since(&steps, NULL));
}

gp_status gp_roll(gp_run *run, const void *arguments) {
    const gp_window_arguments *a = arguments;
    const gp_engine *engine = run->queue.engine;
    rolling w = {a->takes_medians ? engine->roll_median : engine->roll, a->spec, .reach = a->span};
    gp_tensor offsets = a->offsets, times = a->times;
    w.reach.before = a->spec.before;
    w.reach.after = a->spec.after;
    if (a->has_offsets) {
        GP_TRY(prepare_offsets(run, a->spec.length, &offsets));
        w.reach.offsets = gp_bounds_of(&offsets, 0);
        w.reach.offset_count = offsets.shape[0];
    }
    if (a->has_times && a->spec.length > 0) GP_TRY(measure_times(run, &w, &times));
    if (gp_operand_bytes(&a->job.out) == 0) return GP_OK;
    // Counts have 32 bits, and a median's tile is twice a window.
    if (gp_min(gp_window_length(&w.spec), a->spec.length) > INT32_MAX / 2)
        return gp_fail(GP_BAD_VALUE, "a window must cover fewer than 2**30 elements");
    if (a->has_offsets) {
        GP_TRY(gp_run_bring_dense(run, &run->queue, &offsets));
        w.reach.offsets = gp_bounds_of(&offsets, 0);
    }
    gp_job job = a->job;
    const bool varies = a->has_times || a->has_offsets;
    job.queue = run->queue;
    job.primitive = varies ? roll_varying : w.primitive;
    job.spec = varies ? (const void *)&w : &w.spec;
    job.looks_up = varies;
    job.in[0].halo_before = gp_min(w.spec.before, a->spec.length - 1);
    job.in[0].halo_after = gp_min(w.spec.after, a->spec.length - 1);
    return gp_run_job(run, &job);
}
