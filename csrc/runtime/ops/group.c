#include "runtime/ops/group.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/coder.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/take.h"

// Sorting the rows is faster than hashing them if a group has fewer rows than this on average, or
// if there are so many groups that a GPU's tables leave its L2 cache. Up to ALWAYS_HASHED it is
// not.
enum { LEAST_HASHED_ROWS = 8, MOST_HASHED_GROUPS = 1 << 22, ALWAYS_HASHED = 1 << 16 };

// A batch of arrays that are on the GPU has at most this many elements, which bounds its scratch.
enum { MOST_RESIDENT_ELEMENTS = 1 << 28 };

typedef struct grouping {
    const gp_group_arguments *arguments;
    int64_t rows;
    bool uploads; // some operand is on the host, and the engine is a GPU
    gp_coder coder;
    gp_aggregator aggregator;
    char **columns;          // a batch's part of each
    gp_tensor codes, values; // of all rows, where their codes are known
    bool checks_codes;
} grouping;

static gp_tensor rows_of(const gp_tensor *all, int64_t first, int64_t count) {
    gp_tensor some = *all;
    gp_tensor_slice(&some, 0, first, count);
    return some;
}

static int64_t batch_rows(const gp_run *run, const grouping *g) {
    const gp_key_columns *keys = &g->arguments->keys;
    const gp_values *values = &g->aggregator.values;
    int64_t bytes =
        (int64_t)values->width * gp_dtype_size(values->dtype) * g->aggregator.reads_values;
    for (int64_t k = 0; k < keys->count; k++)
        bytes += gp_dtype_size(keys->columns[k].dtype) + gp_dtype_size(GP_I32);
    const int row_bytes = (int)gp_min(bytes, INT32_MAX);
    const int64_t most =
        g->uploads || !gp_is_on_gpu(&run->queue)
            ? gp_streamed_batch(run, row_bytes, g->rows)
            : gp_min(gp_largest_batch(run, row_bytes),
                     gp_ceil_div(MOST_RESIDENT_ELEMENTS, gp_max(values->width, 1)));
    return gp_min(most, gp_aggregator_most_rows(&g->aggregator));
}

// ---- Rows whose codes are known ----

static gp_status add_coded_batch(gp_run *run, void *context, int64_t first, int64_t count) {
    grouping *g = context;
    const gp_tensor given = rows_of(&g->codes, first, count),
                    values = rows_of(&g->values, first, count);
    gp_tensor codes = given;
    const bool is_narrow = codes.dtype == GP_I32 || gp_dtype_size(codes.dtype) <= 2;
    if (codes.dtype == GP_U64) codes.dtype = GP_I64;
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, is_narrow ? GP_I32 : GP_I64, &codes));
    GP_TRY(gp_aggregator_add(run, &g->aggregator, &codes, &values, g->checks_codes));
    return gp_run_free_copy(run, &codes, &given);
}

static gp_status add_coded_rows(gp_run *run, grouping *g, int64_t groups) {
    GP_TRY(gp_aggregator_reserve(run, &g->aggregator, groups));
    return gp_for_each_batch(run, g->rows, batch_rows(run, g), NULL, g, add_coded_batch);
}

// ---- Hashing ----

static gp_status hash_batch(gp_run *run, void *context, int64_t first, int64_t count) {
    grouping *g = context;
    const gp_key_columns *keys = &g->arguments->keys;
    for (int64_t k = 0; k < keys->count; k++) {
        gp_tensor column = rows_of(&keys->columns[k], first, count);
        GP_TRY(gp_run_bring_dense(run, &run->queue, &column));
        g->columns[k] = column.data;
    }
    gp_tensor codes = {0};
    if (g->aggregator.count > 0) GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, &count, &codes));
    GP_TRY(gp_coder_add(run, &g->coder, g->columns, count, (int32_t *)codes.data));
    for (int64_t k = 0; k < keys->count; k++)
        if (g->columns[k] != rows_of(&keys->columns[k], first, count).data)
            GP_TRY(gp_run_free_at(run, g->columns[k]));
    if (g->coder.has_given_up || g->aggregator.count == 0) return GP_OK;
    const gp_tensor values = rows_of(&g->values, first, count);
    GP_TRY(gp_aggregator_reserve(run, &g->aggregator, g->coder.count));
    GP_TRY(gp_aggregator_add(run, &g->aggregator, &codes, &values, false));
    return gp_run_free(run, &codes);
}

// Rows that are uploaded are never sorted, since only their groups need fit on the GPU.
static int64_t most_hashed_groups(const gp_run *run, const grouping *g) {
    if (g->uploads || g->rows <= ALWAYS_HASHED || !gp_positions_fit(run, g->rows)) return INT64_MAX;
    const int64_t most = g->rows / LEAST_HASHED_ROWS;
    return gp_is_on_gpu(&run->queue) ? gp_min(most, MOST_HASHED_GROUPS) : most;
}

static gp_status deliver_hashed(gp_run *run, grouping *g) {
    const int count = (int)g->arguments->keys.count;
    gp_tensor *keys = NULL, codes;
    GP_TRY(gp_run_new_list(run, count, sizeof *keys, (void **)&keys));
    GP_TRY(gp_coder_finish(run, &g->coder, keys));
    GP_TRY(gp_sort_rows(run, keys, count, &codes));
    for (int k = 0; k < count; k++) {
        gp_tensor result;
        GP_TRY(gp_run_new_like(run, k, &keys[k], 1, keys[k].shape, &result));
        GP_TRY(gp_run_copy(run, &keys[k], &result));
        GP_TRY(gp_run_free(run, &keys[k]));
    }
    const gp_finishing finishing = {.groups = codes.shape[0], .codes = (const int64_t *)codes.data};
    return gp_aggregator_finish(run, &g->aggregator, finishing, count);
}

static gp_status group_by_hashing(gp_run *run, grouping *g) {
    const gp_key_columns *keys = &g->arguments->keys;
    GP_TRY(gp_run_new_list(run, keys->count, sizeof *g->columns, (void **)&g->columns));
    GP_TRY(gp_coder_start(run, keys->columns, keys->count, most_hashed_groups(run, g), &g->coder));
    GP_TRY(
        gp_for_each_batch(run, g->rows, batch_rows(run, g), &g->coder.has_given_up, g, hash_batch));
    return g->coder.has_given_up ? GP_OK : deliver_hashed(run, g);
}

// ---- Sorting. Each group is then a run of rows. ----

// Adding zero makes a key what a dictionary would give: +0.0, np.nan, or a bool of 0 or 1.
static gp_status deliver_first_key(gp_run *run, const gp_tensor *flags, const gp_tensor *column,
                                   int slot, int64_t *groups) {
    gp_tensor starts = *flags, firsts;
    starts.shape[0]--;
    GP_TRY(gp_compress(run, &run->queue, &starts, column, 0, slot, groups, &firsts));
    if (firsts.dtype == GP_BOOL || gp_dtype_is_inexact(firsts.dtype))
        GP_TRY(gp_pass_compute_with(run, GP_DO_ADD, &firsts, 0, &firsts));
    return gp_run_free(run, column);
}

// Adds the rows of groups that are not short to the accumulators. If there are any, each row gets
// the code that gp_finishing expects, which for a short group is negative.
static gp_status add_long_groups(gp_run *run, grouping *g, const gp_tensor *flags,
                                 const gp_tensor *offsets) {
    const int64_t groups = offsets->shape[0] - 1;
    if (g->rows - groups < GP_SHORT_GROUP) return GP_OK;
    const gp_tensor starts = rows_of(offsets, 0, groups), ends = rows_of(offsets, 1, groups);
    gp_tensor codes, numbers;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &groups, &codes));
    GP_TRY(gp_pass_compute(run, GP_DO_SUBTRACT, &ends, &starts, &codes));
    gp_value longest;
    GP_TRY(gp_reduce_to_values(run, &codes, 1, &(gp_operation){GP_MAX}, &longest));
    int64_t length = 0;
    memcpy(&length, &longest, sizeof length);
    if (length <= GP_SHORT_GROUP) return gp_run_free(run, &codes);

    // The sign of length - (GP_SHORT_GROUP + 1), spread over all bits, is joined with the start.
    GP_TRY(gp_pass_compute_with(run, GP_DO_SUBTRACT, &codes, GP_SHORT_GROUP + 1, &codes));
    GP_TRY(gp_pass_compute_with(run, GP_DO_SHIFT_RIGHT, &codes, 63, &codes));
    GP_TRY(gp_pass_compute(run, GP_DO_OR, &codes, &starts, &codes));
    GP_TRY(
        gp_pass_compute_with(run, GP_DO_SHIFT_RIGHT, &codes, gp_ceil_log2(GP_SHORT_GROUP), &codes));
    const gp_tensor after_rows = rows_of(flags, 1, g->rows);
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &g->rows, &numbers));
    GP_TRY(gp_pass_prefix_sum(run, &after_rows, true, &numbers));
    GP_TRY(gp_pick_from_lines(run, &codes, &numbers, GP_SCRATCH, &g->codes));
    GP_TRY(gp_run_free(run, &numbers));
    GP_TRY(add_coded_rows(run, g, g->rows / GP_SHORT_GROUP + 1));
    return gp_run_free(run, &g->codes);
}

static gp_status sort_values(gp_run *run, grouping *g, const gp_tensor *order) {
    const gp_tensor given = g->values;
    gp_tensor sorted;
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, &given, given.ndim, given.shape, &sorted));
    GP_TRY(gp_gather(run, &run->queue, &given, order, 0, GP_CLIP, &sorted));
    g->values = sorted;
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, g->aggregator.values.dtype, &g->values));
    return gp_run_free_copy(run, &sorted, &g->values);
}

static gp_status group_by_sorting(gp_run *run, grouping *g) {
    const int count = (int)g->arguments->keys.count;
    gp_tensor *keys = NULL, order, flags;
    GP_TRY(gp_run_new_list(run, count, sizeof *keys, (void **)&keys));
    memcpy(keys, g->arguments->keys.columns, count * sizeof *keys);
    GP_TRY(gp_sort_rows(run, keys, count, &order));
    GP_TRY(gp_find_boundaries(run, keys, count, &flags));
    int64_t groups = GP_UNKNOWN_COUNT;
    for (int k = 0; k < count; k++) GP_TRY(deliver_first_key(run, &flags, &keys[k], k, &groups));
    if (g->aggregator.count == 0) return GP_OK;
    gp_compaction c;
    gp_compaction_start(&c, &flags, NULL, GP_UNWANTED, GP_SCRATCH);
    c.count = groups + 1;
    GP_TRY(gp_compact(run, &run->queue, &c));
    if (g->aggregator.reads_values) GP_TRY(sort_values(run, g, &order));
    GP_TRY(add_long_groups(run, g, &flags, &c.lists[GP_POSITIONS]));
    const gp_finishing finishing = {.values.data =
                                        g->aggregator.reads_values ? g->values.data : NULL,
                                    .groups = groups,
                                    .offsets = (const int64_t *)c.lists[GP_POSITIONS].data,
                                    .rows = (const int64_t *)order.data};
    return gp_aggregator_finish(run, &g->aggregator, finishing, count);
}

// ---- The public call ----

gp_status gp_group_reduce(gp_run *run, const void *arguments) {
    const gp_group_arguments *a = arguments;
    const struct gp_block_of_scratch *mark = run->scratch;
    grouping g = {.arguments = a, .rows = a->request.values.shape[0], .values = a->request.values};
    GP_TRY(gp_aggregator_start(&a->request, &g.aggregator));
    g.uploads = g.values.on_host;
    for (int64_t k = 0; k < a->keys.count; k++) g.uploads |= a->keys.columns[k].on_host;
    g.uploads &= gp_is_on_gpu(&run->queue);
    if (a->length == 0 && g.rows > 0)
        return gp_fail(GP_BAD_INDEX, "there are keys, but no code is below length=0");
    if (a->length >= 0) {
        g.codes = *a->keys.columns;
        g.checks_codes = true;
        GP_TRY(add_coded_rows(run, &g, a->length));
        return gp_aggregator_finish(run, &g.aggregator, (gp_finishing){.groups = a->length}, 0);
    }
    GP_TRY(group_by_hashing(run, &g));
    if (!g.coder.has_given_up) return GP_OK;
    GP_TRY(gp_run_free_since(run, mark));
    GP_TRY(gp_aggregator_start(&a->request, &g.aggregator));
    return group_by_sorting(run, &g);
}
