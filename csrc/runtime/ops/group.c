#include "runtime/ops/group.h"

#include "runtime/ops/hashing.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/take.h"

// Up to this many rows, hashing is faster than sorting whatever their keys are.
enum { ALWAYS_HASHED = 1 << 16 };

// A thread reduces a short group, and holds up its warp meanwhile. So groups count as short up to
// the larger length only if that spares all work on long ones.
enum { SHORT_BITS = 4, MOST_SHORT_BITS = 7 };

typedef struct grouping {
    const gp_quantile_request *quantiles;
    int64_t rows;
    gp_hashing hashing;      // whose keys and aggregator serve every method
    gp_tensor codes, values; // of all rows, where their codes are known
    bool checks_codes;
} grouping;

// ---- Rows whose codes are known ----

static gp_status add_coded_batch(gp_run *run, void *context, int64_t first,
                                 const gp_tensor *parts) {
    grouping *g = context;
    gp_tensor codes = parts[0];
    const bool is_narrow = codes.dtype == GP_I32 || gp_dtype_size(codes.dtype) <= 2;
    if (codes.dtype == GP_U64) codes.dtype = GP_I64;
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, is_narrow ? GP_I32 : GP_I64, &codes));
    GP_TRY(gp_aggregator_add(run, &g->hashing.aggregator, &codes, &parts[1], g->checks_codes));
    return gp_run_free_copy(run, &codes, &parts[0]);
}

static gp_status add_coded_rows(gp_run *run, grouping *g, int64_t groups) {
    GP_TRY(gp_aggregator_reserve(run, &g->hashing.aggregator, groups));
    return gp_feed_rows(run, &g->hashing, &(gp_key_columns){&g->codes, 1}, &g->values,
                        (gp_feeding){.context = g, .work = add_coded_batch});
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
    gp_tensor codes, ranks;
    GP_TRY(gp_deliver_keys(run, &g->hashing.coder, &codes));
    const gp_finishing finishing = {.groups = codes.shape[0], .codes = (const int64_t *)codes.data};
    GP_TRY(
        gp_aggregator_finish(run, &g->hashing.aggregator, finishing, (int)g->hashing.keys.count));
    if (g->quantiles->count == 0) return GP_OK;
    GP_TRY(gp_invert_order(run, &codes, &ranks));
    return gp_quantiles_by_code(run, g->quantiles, &g->values, &g->hashing.codes, &ranks,
                                finishing.groups);
}

// ---- Sorting. Each group is then a run of rows. ----

// Adding zero makes a key what a dictionary would give: +0.0, np.nan, or a bool of 0 or 1.
static gp_status deliver_first_key(gp_run *run, const gp_tensor *flags, const gp_tensor *column,
                                   int slot, int64_t *groups) {
    gp_tensor starts = *flags, firsts;
    starts.shape[0]--;
    GP_TRY(gp_compress(run, &run->queue, &starts, column, 0, gp_working_slot(run, slot, 1, 0),
                       groups, &firsts));
    if (firsts.dtype == GP_BOOL || gp_dtype_is_inexact(firsts.dtype))
        GP_TRY(gp_pass_compute_with(run, GP_DO_ADD, &firsts, 0, &firsts));
    GP_TRY(gp_deliver_lines(run, slot, 0, &firsts));
    return gp_run_free(run, column);
}

// Adds the rows of groups that are not short to the accumulators. If there are any, each row gets
// the code that gp_finishing expects, which for a short group is negative.
static gp_status add_long_groups(gp_run *run, grouping *g, const gp_tensor *flags,
                                 const gp_tensor *offsets, int *short_bits) {
    const int64_t groups = offsets->shape[0] - 1;
    *short_bits = MOST_SHORT_BITS;
    if (g->rows - groups < 1 << MOST_SHORT_BITS) return GP_OK;
    const gp_tensor starts = gp_rows_of(offsets, 0, groups);
    gp_tensor codes, numbers;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &groups, &codes));
    GP_TRY(gp_lengths_between(run, offsets, &codes));
    gp_value longest;
    GP_TRY(gp_reduce_to_values(run, &codes, 1, &(gp_operation){GP_MAX}, &longest));
    int64_t length = 0;
    memcpy(&length, &longest, sizeof length);
    if (length <= 1 << MOST_SHORT_BITS) return gp_run_free(run, &codes);
    *short_bits = SHORT_BITS;

    // A length less the least long one has a sign that, spread over all bits, joins the start.
    GP_TRY(gp_pass_compute_with(run, GP_DO_SUBTRACT, &codes, (1 << SHORT_BITS) + 1, &codes));
    GP_TRY(gp_pass_compute_with(run, GP_DO_SHIFT_RIGHT, &codes, 63, &codes));
    GP_TRY(gp_pass_compute(run, GP_DO_OR, &codes, &starts, &codes));
    GP_TRY(gp_pass_compute_with(run, GP_DO_SHIFT_RIGHT, &codes, SHORT_BITS, &codes));
    const gp_tensor after_rows = gp_rows_of(flags, 1, g->rows);
    const gp_dtype dtype = g->rows <= INT32_MAX ? GP_I32 : GP_I64;
    GP_TRY(gp_run_bring_as(run, &run->queue, dtype, &codes));
    GP_TRY(gp_run_new(run, GP_SCRATCH, dtype, 1, &g->rows, &numbers));
    GP_TRY(gp_pass_prefix_sum(run, &after_rows, true, &numbers));
    GP_TRY(gp_pick_from_lines(run, &codes, &numbers, GP_SCRATCH, &g->codes));
    GP_TRY(gp_run_free(run, &numbers));
    GP_TRY(add_coded_rows(run, g, (g->rows >> SHORT_BITS) + 1));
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

static gp_status reduce_runs(gp_run *run, grouping *g, const gp_tensor *order,
                             const gp_tensor *flags, const gp_tensor *offsets) {
    const struct gp_block_of_scratch *mark = run->scratch;
    const bool reads_values = g->hashing.aggregator.reads_values;
    if (reads_values) GP_TRY(sort_values(run, g, order));
    int short_bits = 0;
    GP_TRY(add_long_groups(run, g, flags, offsets, &short_bits));
    const gp_finishing finishing = {.values.data = reads_values ? g->values.data : NULL,
                                    .groups = offsets->shape[0] - 1,
                                    .offsets = (const int64_t *)offsets->data,
                                    .rows = (const int64_t *)order->data,
                                    .short_bits = short_bits};
    GP_TRY(
        gp_aggregator_finish(run, &g->hashing.aggregator, finishing, (int)g->hashing.keys.count));
    return gp_run_free_since(run, mark);
}

static gp_status group_by_sorting(gp_run *run, grouping *g) {
    const int count = (int)g->hashing.keys.count;
    const gp_tensor values = g->values;
    gp_tensor *keys = NULL, order, flags, offsets;
    GP_TRY(gp_run_new_list(run, count, sizeof *keys, (void **)&keys));
    memcpy(keys, g->hashing.keys.columns, count * sizeof *keys);
    GP_TRY(gp_sort_rows(run, keys, count, &order));
    GP_TRY(gp_find_boundaries(run, keys, count, &flags));
    int64_t groups = GP_UNKNOWN_COUNT;
    for (int k = 0; k < count; k++) GP_TRY(deliver_first_key(run, &flags, &keys[k], k, &groups));
    GP_TRY(gp_offsets_of_runs(run, &flags, groups, &offsets));
    if (g->hashing.aggregator.count > 0) GP_TRY(reduce_runs(run, g, &order, &flags, &offsets));
    if (g->quantiles->count == 0) return GP_OK;
    return gp_quantiles_of_runs(run, g->quantiles, &values, &order, &offsets);
}

// ---- The public call ----

static gp_status group_by_code(gp_run *run, grouping *g, int64_t length) {
    if (length == 0 && g->rows > 0)
        return gp_fail(GP_BAD_INDEX, "there are keys, but no code is below length=0");
    g->codes = *g->hashing.keys.columns;
    g->checks_codes = true;
    GP_TRY(add_coded_rows(run, g, length));
    GP_TRY(gp_aggregator_finish(run, &g->hashing.aggregator, (gp_finishing){.groups = length}, 0));
    if (g->quantiles->count == 0) return GP_OK;
    return gp_quantiles_by_code(run, g->quantiles, &g->values, &g->codes, NULL, length);
}

static gp_status group(gp_run *run, const gp_group_arguments *a) {
    const struct gp_block_of_scratch *mark = run->scratch;
    grouping g = {.quantiles = &a->quantiles,
                  .rows = a->request.values.shape[0],
                  .hashing = {.keys = a->keys},
                  .values = a->request.values};
    GP_TRY(gp_aggregator_start(&a->request, &g.hashing.aggregator));
    if (a->length >= 0) return group_by_code(run, &g, a->length);
    if (a->quantiles.count > 0)
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, &g.rows, &g.hashing.codes));
    GP_TRY(gp_hash_rows(run, &g.hashing, most_hashed_groups(run, &g)));
    if (!g.hashing.coder.has_given_up) return deliver_hashed(run, &g);
    GP_TRY(gp_run_free_since(run, mark));
    GP_TRY(gp_aggregator_start(&a->request, &g.hashing.aggregator));
    return group_by_sorting(run, &g);
}

// Quantiles need all rows at once, so host arrays are uploaded whole, for every operation to share.
gp_status gp_group_reduce(gp_run *run, const void *arguments) {
    gp_group_arguments a = *(const gp_group_arguments *)arguments;
    if (a.quantiles.count == 0 || !gp_is_on_gpu(&run->queue)) return group(run, &a);
    gp_tensor *columns = NULL;
    GP_TRY(gp_run_new_list(run, a.keys.count, sizeof *columns, (void **)&columns));
    a.keys.columns = memcpy(columns, a.keys.columns, a.keys.count * sizeof *columns);
    for (int64_t k = 0; k < a.keys.count; k++) GP_TRY(gp_run_bring(run, &run->queue, &columns[k]));
    GP_TRY(gp_run_bring(run, &run->queue, &a.request.values));
    return group(run, &a);
}
