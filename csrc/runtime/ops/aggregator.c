#include "runtime/ops/aggregator.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/sort.h"

// ---- What each operation needs ----

typedef struct method {
    gp_formula formula;
    gp_measure measure;
} method;

static method method_of(gp_group_operation operation, gp_dtype values) {
#define LIST_METHOD(name, formula, measure) {formula, measure},
    static const method methods[] = {GP_GROUP_OPERATIONS(LIST_METHOD)};
    const bool wraps = operation == GP_GROUP_sum && gp_dtype_is_integer(values);
    return wraps ? (method){GP_AS_MEASURED, GP_WRAPPING_SUM} : methods[operation];
}

// The dtype of gp_values that holds every value of this one.
static gp_dtype read_as(gp_dtype dtype) {
    if (dtype == GP_U32) return GP_I64;
    if (gp_dtype_size(dtype) > 2) return dtype;
    return gp_dtype_is_inexact(dtype) ? GP_F32 : GP_I32;
}

static gp_dtype result_dtype(gp_group_operation operation, gp_dtype values) {
    switch (operation) {
    case GP_GROUP_sum: return values == GP_TIME ? values : gp_default_result(GP_ADD, values);
    case GP_GROUP_mean: return values == GP_TIME ? values : gp_default_result(GP_MEAN, values);
    case GP_GROUP_var:
    case GP_GROUP_std: return gp_default_result(GP_VAR, values);
    case GP_GROUP_argmin:
    case GP_GROUP_argmax:
    case GP_GROUP_count: return GP_I64;
    case GP_GROUP_any:
    case GP_GROUP_all: return GP_BOOL;
    default: return values;
    }
}

// Adds the accumulator unless it is there.
static gp_accumulator accumulator_for(gp_aggregator *g, gp_measure measure, int part) {
    for (int k = 0; k < g->count; k++)
        if (g->accumulators[k].measure == measure && g->accumulators[k].part == part)
            return g->accumulators[k];
    g->reads_values |= measure != GP_COUNTING || g->values.skips_nan;
    return g->accumulators[g->count++] = (gp_accumulator){.measure = measure, .part = part};
}

static void choose_accumulators(gp_aggregator *g, gp_group_operation operation, gp_finishing *f) {
    const gp_dtype dtype = g->values.dtype;
    const method m = method_of(operation, dtype);
    const bool spreads = m.formula >= GP_VARIANCE;
    const int parts = spreads ? gp_part_count(dtype) : gp_result_parts(m.formula, m.measure, dtype);
    f->formula = m.formula;
    for (int part = 0; part < parts; part++) {
        f->measured[part] = accumulator_for(g, m.measure, part);
        if (spreads) f->squares[part] = accumulator_for(g, GP_SQUARES, part);
    }
    const bool is_extreme = m.measure == GP_HIGHEST || m.measure == GP_LOWEST;
    if (m.formula >= GP_AVERAGE || (is_extreme && dtype == GP_TIME))
        f->counts = accumulator_for(g, GP_COUNTING, 0);
}

gp_status gp_aggregator_start(const gp_group_request *request, gp_aggregator *aggregator) {
    gp_tensor row = request->values;
    gp_tensor_index(&row, 0, 0);
    const int64_t width = gp_tensor_size(&row);
    if (width > GP_MOST_AGGREGATED)
        return gp_fail(GP_BAD_VALUE, "a row of values may have 2**30 elements, not %lld",
                       (long long)width);
    const bool has_nan = gp_dtype_is_inexact(row.dtype) || row.dtype == GP_TIME;
    *aggregator = (gp_aggregator){
        .request = request,
        .values = {NULL, read_as(row.dtype), width, request->skips_nan && has_nan},
        .has_carries = request->values.shape[0] > GP_TERMS_BETWEEN_CARRIES || gp_batch_limit > 0};
    gp_finishing unused;
    for (int k = 0; k < request->count; k++)
        choose_accumulators(aggregator, request->operations[k], &unused);
    return GP_OK;
}

// Values that are not read are all 0, so the argmax of a group is its first row.
gp_status gp_aggregator_start_on_keys(const gp_tensor *keys, bool finds_first, bool counts,
                                      gp_group_request *request, gp_aggregator *aggregator) {
    *request = (gp_group_request){.values = *keys};
    request->values.dtype = GP_I64;
    if (finds_first) request->operations[request->count++] = GP_GROUP_argmax;
    if (counts) request->operations[request->count++] = GP_GROUP_count;
    GP_TRY(gp_aggregator_start(request, aggregator));
    aggregator->reads_values = false;
    return GP_OK;
}

// ---- Memory ----

static gp_status copy_words(gp_run *run, const uint64_t *from, uint64_t *to, int64_t count) {
    const gp_tensor source = gp_engine_list(run, from, GP_U64, from == NULL ? 0 : count);
    const gp_tensor target = gp_engine_list(run, to, GP_U64, source.shape[0]);
    return gp_run_copy(run, &source, &target);
}

// An accumulator's arrays are one block, which starts with its `range`. That gets a cache
// line to itself, so that the words of a cell share one too.
static gp_status grow(gp_run *run, const gp_aggregator *g, int64_t capacity, gp_accumulator *a) {
    enum { LEAD = GP_CACHE_LINE / sizeof(uint64_t) };
    const gp_accumulator old = *a;
    const int64_t cells = capacity * g->values.width, used = g->groups * g->values.width;
    const int words = gp_word_count(a->measure);
    const int carries = g->has_carries && gp_has_window(a->measure) ? words : 0;
    const int peaks = gp_has_peak(a->measure, g->values.dtype);
    gp_tensor memory;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U64, 1,
                      &(int64_t){LEAD + cells * (words + carries + peaks)}, &memory));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &memory));
    uint64_t *const first = (uint64_t *)memory.data + LEAD;
    a->range = first - LEAD;
    a->words = words > 0 ? first : NULL;
    a->carries = carries > 0 ? first + cells * words : NULL;
    a->peaks = peaks > 0 ? first + cells * (words + carries) : NULL;
    GP_TRY(copy_words(run, old.range, a->range, GP_RANGE_WORDS));
    GP_TRY(copy_words(run, old.words, a->words, used * words));
    GP_TRY(copy_words(run, old.carries, a->carries, used * carries));
    GP_TRY(copy_words(run, old.peaks, a->peaks, used));
    return gp_run_free_at(run, old.range);
}

gp_status gp_aggregator_reserve(gp_run *run, gp_aggregator *aggregator, int64_t groups) {
    const int64_t most = GP_MOST_CELLS / gp_max(aggregator->values.width, 1);
    if (groups > most)
        return gp_fail(GP_BAD_VALUE,
                       "a result may have fewer than 2**32 - 1 elements, not %lld groups of %u",
                       (long long)groups, aggregator->values.width);
    if (groups > aggregator->capacity) {
        const int64_t capacity = gp_min(gp_max(groups, aggregator->capacity * 3 / 2), most);
        for (int k = 0; k < aggregator->count; k++)
            GP_TRY(grow(run, aggregator, capacity, &aggregator->accumulators[k]));
        aggregator->capacity = capacity;
    }
    aggregator->groups = groups;
    return GP_OK;
}

// ---- Batches ----

static gp_status move_to_carries(gp_run *run, const gp_aggregator *g, const gp_accumulator *a) {
    const int64_t count = g->groups * g->values.width * gp_word_count(a->measure);
    const gp_tensor words = gp_engine_list(run, a->words, GP_I64, count);
    const gp_tensor carries = gp_engine_list(run, a->carries, GP_I64, count);
    gp_tensor upper;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &count, &upper));
    GP_TRY(gp_pass_compute_with(run, GP_DO_SHIFT_RIGHT, &words, GP_BIN_BITS, &upper));
    GP_TRY(gp_pass_compute(run, GP_DO_ADD, &carries, &upper, &carries));
    GP_TRY(gp_pass_compute_with(run, GP_DO_AND, &words, UINT32_MAX, &words));
    return gp_run_free(run, &upper);
}

gp_status gp_aggregator_carry(gp_run *run, const gp_aggregator *aggregator) {
    for (int k = 0; k < aggregator->count; k++)
        if (aggregator->accumulators[k].carries != NULL)
            GP_TRY(move_to_carries(run, aggregator, &aggregator->accumulators[k]));
    return GP_OK;
}

// Tests that limit the batches get carries as often.
static gp_status make_room_in_words(gp_run *run, gp_aggregator *g, int64_t rows) {
    const int64_t limit = gp_batch_limit, most = limit > 0 ? limit : GP_TERMS_BETWEEN_CARRIES;
    g->uncarried_rows += rows;
    if (g->uncarried_rows <= most) return GP_OK;
    g->uncarried_rows = rows;
    return gp_aggregator_carry(run, g);
}

// `batch` has its rows, and their codes or keys.
static gp_status add_batch(gp_run *run, gp_aggregator *aggregator, gp_aggregation batch,
                           const gp_tensor *values) {
    batch.accumulators = aggregator->accumulators;
    batch.count = aggregator->count;
    batch.values = aggregator->values;
    batch.groups = aggregator->groups;
    batch.first_row = aggregator->rows;
    batch.is_whole = batch.rows == aggregator->request->values.shape[0] && !aggregator->is_merged;
    aggregator->rows += batch.rows;
    if (batch.count == 0 || batch.values.width == 0) return GP_OK;
    GP_TRY(make_room_in_words(run, aggregator, batch.rows));
    if (!aggregator->reads_values) return run->queue.engine->aggregate(&run->queue, &batch);
    gp_tensor dense = *values;
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, batch.values.dtype, &dense));
    batch.values.data = dense.data;
    GP_TRY(run->queue.engine->aggregate(&run->queue, &batch));
    return gp_run_free_copy(run, &dense, values);
}

gp_status gp_aggregator_add(gp_run *run, gp_aggregator *aggregator, const gp_tensor *codes,
                            const gp_tensor *values, bool checks_codes) {
    const gp_aggregation batch = {.codes = codes->data,
                                  .code_size = gp_dtype_size(codes->dtype),
                                  .checks_codes = checks_codes,
                                  .left_out = aggregator->left_out,
                                  .rows = codes->shape[0]};
    return add_batch(run, aggregator, batch, values);
}

gp_status gp_aggregator_add_by_key(gp_run *run, gp_aggregator *aggregator, const gp_coding *keys,
                                   int64_t likely_groups, const gp_tensor *values) {
    GP_TRY(gp_aggregator_reserve(run, aggregator, keys->dictionary.capacity));
    const gp_aggregation batch = {.rows = keys->rows, .keys = keys, .likely_groups = likely_groups};
    return add_batch(run, aggregator, batch, values);
}

gp_status gp_aggregator_clear(gp_run *run, gp_aggregator *aggregator) {
    aggregator->rows -= aggregator->uncarried_rows;
    aggregator->groups = aggregator->capacity = aggregator->uncarried_rows = 0;
    for (gp_accumulator *a = aggregator->accumulators;
         a < aggregator->accumulators + aggregator->count; a++) {
        GP_TRY(gp_run_free_at(run, a->range));
        *a = (gp_accumulator){.measure = a->measure, .part = a->part};
    }
    return GP_OK;
}

// ---- Results ----

// An accumulator's word for a row is ~row.
gp_status gp_aggregator_take_measure(gp_run *run, const gp_aggregator *aggregator, int measure,
                                     gp_tensor *found) {
    const gp_accumulator *a = &aggregator->accumulators[measure];
    *found = gp_engine_list(run, a->words, GP_I64, aggregator->groups);
    return gp_picks_row(a->measure) ? gp_pass_compute_with(run, GP_DO_XOR, found, -1, found)
                                    : GP_OK;
}

gp_status gp_aggregator_finish(gp_run *run, const gp_aggregator *aggregator, gp_finishing finishing,
                               int first_slot) {
    const gp_group_request *request = aggregator->request;
    gp_aggregator g = *aggregator;
    g.values.data = finishing.values.data;
    finishing.values = g.values;
    finishing.ddof = request->ddof;
    for (int k = 0; k < request->count; k++) {
        gp_tensor result = request->values;
        result.dtype = result_dtype(request->operations[k], result.dtype);
        result.shape[0] = finishing.groups;
        GP_TRY(gp_run_new_like(run, gp_working_slot(run, first_slot + k, 1, 0), &result,
                               result.ndim, result.shape, &result));
        choose_accumulators(&g, request->operations[k], &finishing);
        finishing.dtype = gp_part_count(result.dtype) == 1
                              ? result.dtype
                              : gp_default_result(GP_VAR, result.dtype);
        finishing.out = result.data;
        if (gp_tensor_size(&result) > 0)
            GP_TRY(run->queue.engine->finish_groups(&run->queue, &finishing));
        GP_TRY(gp_deliver_lines(run, first_slot + k, result.ndim - 1, &result));
    }
    return GP_OK;
}
