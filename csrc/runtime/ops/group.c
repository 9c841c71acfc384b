#include "runtime/ops/group.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/hashing.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/take.h"

// Up to this many rows, hashing is faster than sorting whatever their keys are.
enum { ALWAYS_HASHED = 1 << 16 };

typedef struct grouping {
    int64_t rows;
    gp_hashing hashing;      // whose keys and aggregator serve every method
    gp_tensor codes, values; // of all rows, where their codes are known
    bool checks_codes;
} grouping;

// ---- Rows whose codes are known ----

static gp_status add_coded_batch(gp_run *run, void *context, int64_t first, int64_t count) {
    grouping *g = context;
    const gp_tensor given = gp_rows_of(&g->codes, first, count),
                    values = gp_rows_of(&g->values, first, count);
    gp_tensor codes = given;
    const bool is_narrow = codes.dtype == GP_I32 || gp_dtype_size(codes.dtype) <= 2;
    if (codes.dtype == GP_U64) codes.dtype = GP_I64;
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, is_narrow ? GP_I32 : GP_I64, &codes));
    GP_TRY(gp_aggregator_add(run, &g->hashing.aggregator, &codes, &values, g->checks_codes));
    return gp_run_free_copy(run, &codes, &given);
}

static gp_status add_coded_rows(gp_run *run, grouping *g, int64_t groups) {
    GP_TRY(gp_aggregator_reserve(run, &g->hashing.aggregator, groups));
    return gp_for_each_batch(run, g->rows, gp_hashing_batch(run, &g->hashing), NULL, g,
                             add_coded_batch);
}

// ---- Hashing ----

// Rows that are uploaded are never sorted, since only their groups need fit on the GPU.
static int64_t most_hashed_groups(const gp_run *run, const grouping *g) {
    if (gp_hashing_uploads(run, &g->hashing) || g->rows <= ALWAYS_HASHED ||
        !gp_positions_fit(run, g->rows))
        return INT64_MAX;
    const int64_t most = g->rows / GP_LEAST_HASHED_ROWS;
    return gp_is_on_gpu(&run->queue) ? gp_min(most, GP_MOST_CACHED_GROUPS) : most;
}

static gp_status deliver_hashed(gp_run *run, grouping *g) {
    const int count = (int)g->hashing.keys.count;
    gp_tensor *keys = NULL, codes;
    GP_TRY(gp_run_new_list(run, count, sizeof *keys, (void **)&keys));
    GP_TRY(gp_coder_finish(run, &g->hashing.coder, keys));
    GP_TRY(gp_sort_rows(run, keys, count, &codes));
    for (int k = 0; k < count; k++) {
        gp_tensor result;
        GP_TRY(gp_run_new_like(run, k, &keys[k], 1, keys[k].shape, &result));
        GP_TRY(gp_run_copy(run, &keys[k], &result));
        GP_TRY(gp_run_free(run, &keys[k]));
    }
    const gp_finishing finishing = {.groups = codes.shape[0], .codes = (const int64_t *)codes.data};
    return gp_aggregator_finish(run, &g->hashing.aggregator, finishing, count);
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
    const gp_tensor starts = gp_rows_of(offsets, 0, groups), ends = gp_rows_of(offsets, 1, groups);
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
    const gp_tensor after_rows = gp_rows_of(flags, 1, g->rows);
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
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, g->hashing.aggregator.values.dtype, &g->values));
    return gp_run_free_copy(run, &sorted, &g->values);
}

static gp_status group_by_sorting(gp_run *run, grouping *g) {
    const int count = (int)g->hashing.keys.count;
    gp_tensor *keys = NULL, order, flags;
    GP_TRY(gp_run_new_list(run, count, sizeof *keys, (void **)&keys));
    memcpy(keys, g->hashing.keys.columns, count * sizeof *keys);
    GP_TRY(gp_sort_rows(run, keys, count, &order));
    GP_TRY(gp_find_boundaries(run, keys, count, &flags));
    int64_t groups = GP_UNKNOWN_COUNT;
    for (int k = 0; k < count; k++) GP_TRY(deliver_first_key(run, &flags, &keys[k], k, &groups));
    if (g->hashing.aggregator.count == 0) return GP_OK;
    gp_compaction c;
    gp_compaction_start(&c, &flags, NULL, GP_UNWANTED, GP_SCRATCH);
    c.count = groups + 1;
    GP_TRY(gp_compact(run, &run->queue, &c));
    if (g->hashing.aggregator.reads_values) GP_TRY(sort_values(run, g, &order));
    GP_TRY(add_long_groups(run, g, &flags, &c.lists[GP_POSITIONS]));
    const gp_finishing finishing = {.values.data =
                                        g->hashing.aggregator.reads_values ? g->values.data : NULL,
                                    .groups = groups,
                                    .offsets = (const int64_t *)c.lists[GP_POSITIONS].data,
                                    .rows = (const int64_t *)order.data};
    return gp_aggregator_finish(run, &g->hashing.aggregator, finishing, count);
}

// ---- The public call ----

gp_status gp_group_reduce(gp_run *run, const void *arguments) {
    const gp_group_arguments *a = arguments;
    const struct gp_block_of_scratch *mark = run->scratch;
    grouping g = {.rows = a->request.values.shape[0],
                  .hashing = {.keys = a->keys},
                  .values = a->request.values};
    GP_TRY(gp_aggregator_start(&a->request, &g.hashing.aggregator));
    if (a->length == 0 && g.rows > 0)
        return gp_fail(GP_BAD_INDEX, "there are keys, but no code is below length=0");
    if (a->length >= 0) {
        g.codes = *a->keys.columns;
        g.checks_codes = true;
        GP_TRY(add_coded_rows(run, &g, a->length));
        return gp_aggregator_finish(run, &g.hashing.aggregator, (gp_finishing){.groups = a->length},
                                    0);
    }
    GP_TRY(gp_hash_rows(run, &g.hashing, most_hashed_groups(run, &g)));
    if (!g.hashing.coder.has_given_up) return deliver_hashed(run, &g);
    GP_TRY(gp_run_free_since(run, mark));
    GP_TRY(gp_aggregator_start(&a->request, &g.hashing.aggregator));
    return group_by_sorting(run, &g);
}
