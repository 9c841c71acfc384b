#include "runtime/ops/add_in_place.h"

#include "core/add_rows.h"
#include "runtime/binning.h"
#include "runtime/ops/alarm.h"
#include "runtime/ops/table.h"

// The CPU adds this many terms in some milliseconds.
enum { QUICK_ON_CPU = 1 << 24 };

// The operands as matrices: a column of keys, a row of values for each, and the target's rows.
typedef struct addition {
    gp_tensor keys, values, target;
    gp_bins bins;
    bool updates; // the user's array
} addition;

static bool is_on_engine(const gp_run *run, const gp_tensor *t) {
    return t->on_host != gp_is_on_gpu(&run->queue) && gp_tensor_is_plain(t);
}

// Views all but the keys so. Complex numbers become two columns each.
static bool view_as_matrices(const gp_coordinates *c, addition *a) {
    gp_tensor selected = c->indices[0];
    int64_t bins = 1, width = 1;
    for (int dim = 0; dim < a->target.ndim; dim++) {
        *(dim < c->count ? &bins : &width) *= a->target.shape[dim];
        if (dim >= c->count) gp_tensor_insert(&selected, selected.ndim, a->target.shape[dim]);
    }
    gp_tensor_broadcast(&a->values, selected.ndim, selected.shape);
    const bool has_parts = gp_dtype_kind(a->values.dtype) == 'c';
    if (has_parts && gp_max(a->values.ndim, a->target.ndim) == GP_MAX_DIMS) return false;
    if (gp_dtype_kind(a->target.dtype) == 'c') gp_view_parts(&a->target, has_parts);
    if (has_parts) gp_view_parts(&a->values, true);
    width <<= has_parts;
    return gp_tensor_size(&a->values) < INT64_MAX &&
           gp_tensor_reshape(&a->target, 2, (int64_t[]){bins, width}) &&
           gp_tensor_reshape(&a->values, 2, (int64_t[]){gp_tensor_size(c->indices), width});
}

// Keys that are broadcast are better read once, which a table does.
static bool can_list_keys(const gp_run *run, const gp_coordinates *c) {
    gp_tensor keys = c->indices[0];
    const int64_t count = gp_tensor_size(&keys);
    gp_tensor_unbroadcast(&keys);
    if (c->count == 1 && gp_tensor_size(&keys) < count) return false;
    return count <= gp_elements_at_once(run) ||
           (c->count == 1 && is_on_engine(run, &keys) && gp_dtype_size(keys.dtype) >= 4 &&
            keys.dtype != GP_U32 && gp_tensor_flatten(&keys));
}

static gp_status list_keys(gp_run *run, const gp_coordinates *c, addition *a) {
    gp_tensor *keys = &a->keys;
    *keys = c->indices[0];
    if (c->count > 1) GP_TRY(gp_ravel_to_scratch(run, &run->queue, c, NULL, keys));
    // A uint64 is never negative, although its bits may look so.
    const bool from_end = a->updates && keys->dtype != GP_U64;
    if (keys->dtype == GP_U64) keys->dtype = GP_I64;
    const gp_dtype dtype = keys->dtype <= GP_I32 ? GP_I32 : GP_I64;
    a->bins = gp_bins_for_keys(dtype, a->target.shape[0], from_end);
    if (!is_on_engine(run, keys) || keys->dtype != dtype || !gp_tensor_flatten(keys)) {
        GP_TRY(gp_run_bring_dense_as(run, &run->queue, dtype, keys));
        gp_tensor_flatten(keys);
    }
    gp_tensor_insert(keys, 1, 1);
    return GP_OK;
}

static void describe(const addition *a, gp_row_addition *spec) {
    *spec = (gp_row_addition){.count = a->keys.shape[0],
                              .bins = a->bins,
                              .keys = a->keys.data,
                              .key_stride = a->keys.strides[0],
                              .dtype = a->values.dtype,
                              .values = a->values.data,
                              .row_stride = a->values.strides[0],
                              .column_stride = a->values.strides[1]};
    gp_aim_flush(&spec->flush, &a->target);
    spec->flush.table.width = a->target.shape[1];
}

// ---- Integers ----

// Where keys repeat much, a table is no slower. It can then count a lone value's keys, and Ctrl-C
// need not wait for it.
static bool suits_integers(const gp_run *run, const addition *a, bool is_lone_value) {
    enum { MOST_HITS = 4, ALWAYS_QUICK = 1 << 16 };
    const int64_t size = gp_tensor_size(&a->values);
    const bool repeats = size > ALWAYS_QUICK && size / MOST_HITS > gp_tensor_size(&a->target);
    return size <= INT32_MAX && gp_dtype_size(a->target.dtype) >= 4 &&
           gp_tensor_is_dense(&a->target) && (is_lone_value || is_on_engine(run, &a->values)) &&
           (!repeats || (!is_lone_value && (gp_is_on_gpu(&run->queue) || size <= QUICK_ON_CPU)));
}

// Sums of integers are exact, so what was added before a bad index showed can be taken off again.
static gp_status add_integers_on_gpu(gp_run *run, addition *a, bool checks, bool *is_done) {
    const gp_queue *queue = &run->queue;
    if (!is_on_engine(run, &a->values)) {
        const gp_tensor whole = a->values;
        gp_tensor_unbroadcast(&a->values);
        GP_TRY(gp_run_prepare_repeated(run, queue, whole.dtype, &a->values));
        gp_tensor_broadcast(&a->values, whole.ndim, whole.shape);
    }
    gp_row_addition spec;
    describe(a, &spec);
    if (checks) {
        gp_alarm alarm;
        GP_TRY(gp_set_alarm(queue, &alarm));
        gp_status status = gp_expect_signal(&alarm);
        spec.report = alarm.report;
        if (status == GP_OK) status = queue->engine->add_rows(queue, &spec);
        GP_TRY(gp_read_alarm(&alarm, status));
        *is_done = !alarm.rang;
        spec.report = (gp_index_report){0};
        spec.subtracts = true;
    }
    if (!checks || !*is_done) GP_TRY(queue->engine->add_rows(queue, &spec));
    if (*is_done) run->caller.begin_update(run->caller.context);
    return GP_OK;
}

// The target serves as the table.
static gp_status add_integers_on_cpu(gp_run *run, addition *a, bool is_lone_value) {
    const bool is_narrow = gp_dtype_size(a->target.dtype) == 4;
    gp_tensor *values = &a->values;
    const int64_t shape[] = {values->shape[0], values->shape[1]};
    const gp_count_spec spec = {.bins = a->bins,
                                .update = GP_ADD_INTEGER,
                                .weights = is_narrow && gp_dtype_size(values->dtype) <= 4 ? GP_I32
                                                                                          : GP_I64,
                                .table = {.words = (uint64_t *)a->target.data,
                                          .cells = gp_tensor_size(&a->target),
                                          .width = shape[1],
                                          .word_count = 1,
                                          .narrow = is_narrow}};
    if (gp_dtype_size(values->dtype) == gp_dtype_size(spec.weights)) values->dtype = spec.weights;
    gp_tensor_unbroadcast(values);
    if (is_lone_value || gp_tensor_size(values) < shape[0] * shape[1])
        GP_TRY(gp_run_prepare_repeated(run, &run->queue, spec.weights, values));
    gp_job job;
    gp_job_start(&job, &run->queue, 2);
    job.primitive = run->queue.engine->count;
    job.spec = &spec;
    job.accumulates = true;
    gp_group_operand(&a->keys, shape, 0, 1, &job.in[0]);
    gp_group_operand(values, shape, 0, 1, &job.in[1]);
    job.in[1].engine_dtype = spec.weights;
    if (a->updates) run->caller.begin_update(run->caller.context);
    return gp_run_job(run, &job);
}

// ---- Floats ----

// Listing a key costs about as much as adding a few terms to a table, or as a few of its cells.
static bool suits_lists(const addition *a) {
    enum { CACHED_CELLS = 1024, LEAST_WIDTH = 16, CELLS_A_KEY = 2 };
    const int64_t cells = gp_tensor_size(&a->target);
    return gp_tensor_size(&a->values) <= GP_MOST_LISTED_ELEMENTS && cells > CACHED_CELLS &&
           (a->values.shape[1] >= LEAST_WIDTH || cells / CELLS_A_KEY >= a->values.shape[0]);
}

// A small target with very many terms is left to a table, since Ctrl-C can stop that. Buckets may
// take half of the memory that a call on host arrays has, besides what the table would.
static bool suits_cpu(const addition *a) {
    enum { CACHED_CELLS = 1 << 13, TABLE_BYTES_A_CELL = 20, SPARE_BYTES = 128 << 20 };
    const int64_t cells = gp_tensor_size(&a->target), size = gp_dtype_size(a->values.dtype);
    return a->values.shape[1] == 1 && size >= 4 && cells <= GP_MOST_BUCKETED_CELLS &&
           (cells > CACHED_CELLS || a->values.shape[0] <= QUICK_ON_CPU) &&
           a->values.shape[0] * (size + 2) <= SPARE_BYTES + cells * TABLE_BYTES_A_CELL;
}

static bool suits_floats(const gp_run *run, const addition *a) {
    return gp_dtype_is_inexact(a->values.dtype) && is_on_engine(run, &a->values) &&
           a->values.shape[0] <= GP_MOST_LISTED_ROWS &&
           (gp_is_on_gpu(&run->queue) ? suits_lists(a) : suits_cpu(a));
}

static gp_status add_floats(gp_run *run, const addition *a) {
    gp_row_addition spec;
    describe(a, &spec);
    spec.flush.repeats = 1;
    gp_choose_words(&spec.flush.table, spec.count, a->target.dtype);
    GP_TRY(run->queue.engine->add_rows(&run->queue, &spec));
    if (a->updates) run->caller.begin_update(run->caller.context);
    return GP_OK;
}

gp_status gp_add_in_place(gp_run *run, const gp_coordinates *c, const gp_tensor *values,
                          const gp_tensor *target, gp_adding adding, bool *is_done) {
    const bool is_float = gp_dtype_is_inexact(target->dtype), checks = adding == GP_UPDATES_IF_GOOD;
    *is_done = false;
    if (checks && (is_float || c->count > 1 || c->indices->on_host)) return GP_OK;
    addition a;
    a.values = *values;
    a.target = *target;
    a.updates = adding != GP_COUNTS_KEYS;
    const bool is_lone_value = gp_tensor_size(values) == 1 && !gp_is_virtual(values->data);
    *is_done = is_on_engine(run, target) && view_as_matrices(c, &a) && can_list_keys(run, c) &&
               (is_float ? suits_floats(run, &a) : suits_integers(run, &a, is_lone_value));
    if (!*is_done) return GP_OK;
    const struct gp_block_of_scratch *mark = run->scratch;
    GP_TRY(list_keys(run, c, &a));
    if (!is_float && gp_is_on_gpu(&run->queue))
        return add_integers_on_gpu(run, &a, checks, is_done);
    if (!is_float) return add_integers_on_cpu(run, &a, is_lone_value);
    // With many keys for each row, a table may fit where their lists do not.
    const gp_status status = add_floats(run, &a);
    *is_done = status != GP_OUT_OF_MEMORY;
    return *is_done ? status : gp_run_free_since(run, mark);
}
