#include "runtime/ops/group_scan.h"

#include "runtime/ops/aggregator.h"
#include "runtime/ops/batches.h"
#include "runtime/ops/by_code.h"
#include "runtime/ops/coder.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/put.h"
#include "runtime/ops/take.h"

// These two fix the order of operations, so docs/numerics.md has them too.
enum { MOST_BLOCK_ROWS = 1 << 22, MOST_BLOCK_BYTES = 1 << 25 };

// A block's scratch is at most so many copies of its values, and so many bytes more for each row.
enum { BLOCK_COPIES = 6, BYTES_FOR_EACH_ROW = 64 };

// Each group has a *rank*. Groups that a later block meets first have higher ones.
typedef struct scanning {
    const gp_group_scan_arguments *arguments;
    gp_queue scan_queue;
    int64_t rows, width, row_bytes;
    gp_coder coder;
    gp_tensor ranks;  // by code, unless the fold is exact: a code is then its own rank
    gp_tensor totals; // a row for each rank
    gp_tensor result;
} scanning;

// A block in the order of its ranks, where each group is a segment.
typedef struct block {
    int64_t first, rows;
    gp_tensor order;   // the row that each came from
    gp_tensor flags;   // as in gp_find_boundaries
    gp_tensor offsets; // of the segments
    gp_tensor ranks;   // of each segment
    int64_t segments;
    int64_t carried; // so many of the first segments are of groups that an earlier block had
} block;

static gp_status new_rows(gp_run *run, const scanning *s, int64_t count, gp_tensor *rows) {
    return gp_run_new_like(run, GP_SCRATCH, &s->totals, 2, (int64_t[]){count, s->width}, rows);
}

// Fills `out` from as many of the first indices as it has rows.
static gp_status take_rows(gp_run *run, const gp_tensor *source, const gp_tensor *indices,
                           const gp_tensor *out) {
    const gp_tensor first = gp_rows_of(indices, 0, out->shape[0]);
    return gp_gather(run, &run->queue, source, &first, 0, GP_CLIP, out);
}

// Makes room in a table for `wanted` rows, and keeps those that are `used`.
static gp_status reserve(gp_run *run, int64_t used, int64_t wanted, gp_tensor *table) {
    if (wanted <= table->shape[0]) return GP_OK;
    gp_tensor old = *table;
    old.shape[0] = used;
    table->shape[0] = gp_max(wanted, table->shape[0] * 3 / 2);
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, table, table->ndim, table->shape, table));
    const gp_tensor kept = gp_rows_of(table, 0, used);
    GP_TRY(gp_run_copy(run, &old, &kept));
    return gp_run_free(run, &old);
}

// ---- Sorting a block ----

// A segment's last bits depend on where it lies, and codes on the timing of threads. So the groups
// that are new in a block are ranked by their first rows.
static gp_status rank_new_groups(gp_run *run, scanning *s, const gp_tensor *codes, int64_t known) {
    const int64_t count = s->coder.count - known;
    if (count == 0) return GP_OK;
    GP_TRY(reserve(run, known, s->coder.count, &s->ranks));
    const struct gp_block_of_scratch *mark = run->scratch;
    gp_group_request request;
    gp_aggregator aggregator;
    gp_tensor new_codes = *codes, firsts, order, places; // where the others' are negative
    if (known > 0) {
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, codes->shape, &new_codes));
        GP_TRY(gp_pass_compute_with(run, GP_DO_SUBTRACT, codes, known, &new_codes));
    }
    GP_TRY(gp_aggregator_start_on_keys(codes, true, false, &request, &aggregator));
    GP_TRY(gp_aggregator_reserve(run, &aggregator, count));
    GP_TRY(gp_aggregator_add(run, &aggregator, &new_codes, NULL, false));
    GP_TRY(gp_aggregator_take_measure(run, &aggregator, 0, &firsts));
    GP_TRY(gp_sort_rows(run, &firsts, 1, &order));
    GP_TRY(gp_invert_order(run, &order, &places));
    const gp_tensor ranks = gp_rows_of(&s->ranks, known, count);
    GP_TRY(gp_pass_compute_with(run, GP_DO_ADD, &places, known, &ranks));
    return gp_run_free_since(run, mark);
}

// Uses up the codes. There were `known` groups before the block.
static gp_status sort_block(gp_run *run, const scanning *s, const gp_tensor *codes, int64_t known,
                            block *b) {
    gp_tensor sorted[GP_LISTS];
    gp_tensor ranks = s->ranks;
    ranks.shape[0] = s->coder.count;
    GP_TRY(gp_sort_by_code(run, codes, s->arguments->is_exact ? NULL : &ranks, s->coder.count,
                           sorted));
    b->order = sorted[GP_POSITIONS];
    GP_TRY(gp_find_boundaries(run, &sorted[GP_VALUES], 1, &b->flags));
    GP_TRY(gp_offsets_of_runs(run, &b->flags, known == 0 ? s->coder.count : GP_UNKNOWN_COUNT,
                              &b->offsets));
    b->segments = b->offsets.shape[0] - 1;
    b->carried = b->segments - (s->coder.count - known);
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, &b->segments, &b->ranks));
    GP_TRY(take_rows(run, &sorted[GP_VALUES], &b->offsets, &b->ranks));
    return gp_run_free(run, &sorted[GP_VALUES]);
}

// ---- Scanning it ----

static gp_status scan_segments(gp_run *run, const scanning *s, const gp_tensor *flags,
                               const gp_tensor *values, const gp_tensor *out) {
    gp_segment_fold fold = s->arguments->fold;
    fold.values = *values;
    fold.via = values->dtype;
    gp_tensor ends;
    GP_TRY(gp_pack_into_ends(run, flags, &ends));
    gp_run on_scan_queue = *run;
    on_scan_queue.queue = s->scan_queue;
    GP_TRY(gp_pass_segmented_scan(&on_scan_queue, &fold, &ends, out));
    return gp_run_free(run, &ends);
}

static gp_tensor every_other(const gp_tensor *all, int first) {
    gp_tensor half = gp_rows_of(all, first, (all->shape[0] - first + 1) / 2);
    half.strides[0] *= 2;
    return half;
}

// Combines each carried total with its segment's first row. That is a scan of segments of two rows,
// which a user's operator can do too.
static gp_status add_carries(gp_run *run, const scanning *s, const block *b,
                             const gp_tensor *sorted) {
    if (b->carried == 0) return GP_OK;
    const struct gp_block_of_scratch *mark = run->scratch;
    gp_tensor pairs, scanned, flags;
    GP_TRY(new_rows(run, s, 2 * b->carried, &pairs));
    GP_TRY(new_rows(run, s, 2 * b->carried, &scanned));
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_BOOL, 1, &(int64_t){2 * b->carried + 2}, &flags));
    const gp_tensor flag_pairs = gp_engine_list(run, flags.data, GP_U16, b->carried + 1);
    GP_TRY(gp_pass_fill(run, (gp_value){{true, false}}, &flag_pairs));
    flags.shape[0]--;
    const gp_tensor totals = every_other(&pairs, 0), firsts = every_other(&pairs, 1);
    GP_TRY(take_rows(run, &s->totals, &b->ranks, &totals));
    GP_TRY(take_rows(run, sorted, &b->offsets, &firsts));
    GP_TRY(scan_segments(run, s, &flags, &pairs, &scanned));
    const gp_tensor combined = every_other(&scanned, 1);
    const gp_tensor starts = gp_rows_of(&b->offsets, 0, b->carried);
    GP_TRY(gp_put_rows(run, &combined, &starts, sorted));
    return gp_run_free_since(run, mark);
}

// Row k + 1 of `shifted` is row k of the inclusive scan, so a segment's total is at the next one's
// offset. This keeps those totals. If the scan is exclusive, it puts each segment's earlier total
// in their place.
static gp_status exchange_totals(gp_run *run, const scanning *s, const block *b,
                                 const gp_tensor *shifted) {
    const gp_group_scan_arguments *a = s->arguments;
    gp_tensor earlier = {0}, totals;
    if (a->exclusive) {
        GP_TRY(new_rows(run, s, b->segments, &earlier));
        const gp_tensor carried = gp_rows_of(&earlier, 0, b->carried);
        const gp_tensor fresh = gp_rows_of(&earlier, b->carried, b->segments - b->carried);
        GP_TRY(take_rows(run, &s->totals, &b->ranks, &carried));
        GP_TRY(gp_pass_fill(run, gp_recipe_of_nothing(&a->fold.recipe), &fresh));
    }
    if (b->first + b->rows < s->rows) {
        const gp_tensor ends = gp_rows_of(&b->offsets, 1, b->segments);
        GP_TRY(new_rows(run, s, b->segments, &totals));
        GP_TRY(take_rows(run, shifted, &ends, &totals));
        GP_TRY(gp_put_rows(run, &totals, &b->ranks, &s->totals));
    }
    const gp_tensor starts = gp_rows_of(&b->offsets, 0, b->segments);
    return a->exclusive ? gp_put_rows(run, &earlier, &starts, shifted) : GP_OK;
}

static gp_status scan_sorted(gp_run *run, const scanning *s, const block *b) {
    gp_tensor values = gp_rows_of(&s->arguments->fold.values, b->first, b->rows), sorted, buffer;
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, s->totals.dtype, &values));
    gp_tensor_reshape(&values, 2, (int64_t[]){b->rows, s->width});
    GP_TRY(new_rows(run, s, b->rows, &sorted));
    GP_TRY(take_rows(run, &values, &b->order, &sorted));
    GP_TRY(gp_run_free(run, &values));
    GP_TRY(add_carries(run, s, b, &sorted));

    // One row in front would do, but these keep the scan aligned.
    const int64_t lead = gp_ceil_div(GP_BLOCK_ALIGNMENT, s->row_bytes);
    GP_TRY(new_rows(run, s, lead + b->rows, &buffer));
    const gp_tensor scanned = gp_rows_of(&buffer, lead, b->rows);
    const gp_tensor shifted = gp_rows_of(&buffer, lead - 1, b->rows + 1);
    GP_TRY(scan_segments(run, s, &b->flags, &sorted, &scanned));
    GP_TRY(exchange_totals(run, s, b, &shifted));

    const gp_tensor answers = gp_rows_of(&shifted, !s->arguments->exclusive, b->rows);
    const gp_tensor out = gp_rows_of(&s->result, b->first, b->rows);
    const bool is_direct = gp_engine_holds_results(run) && out.dtype == answers.dtype;
    GP_TRY(gp_put_rows(run, &answers, &b->order, is_direct ? &out : &sorted));
    return is_direct ? GP_OK : gp_run_copy(run, &sorted, &out);
}

static gp_status scan_block(gp_run *run, void *context, int64_t first, int64_t count) {
    scanning *s = context;
    const int64_t known = s->coder.count;
    gp_tensor codes;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, &count, &codes));
    GP_TRY(gp_coder_add(run, &s->coder, s->arguments->keys.columns, first, count,
                        (int32_t *)codes.data));
    if (!s->arguments->is_exact) GP_TRY(rank_new_groups(run, s, &codes, known));
    if (first + count < s->rows) GP_TRY(reserve(run, known, s->coder.count, &s->totals));

    // All that outlives the block has been made. The mark must not be the codes, which are freed.
    void *marker = NULL;
    GP_TRY(gp_run_new_list(run, 1, 1, &marker));
    const struct gp_block_of_scratch *mark = run->scratch;
    block b = {.first = first, .rows = count};
    GP_TRY(sort_block(run, s, &codes, known, &b));
    GP_TRY(scan_sorted(run, s, &b));
    GP_TRY(gp_run_free_since(run, mark));
    return gp_run_free_at(run, marker);
}

// ---- The public call ----

// A block cannot shrink to suit `device_memory_limit`. If it does not fit, the host codes and sorts
// it, and only the scans stream through the GPU.
static void leave_gpu_if_too_small(gp_run *run, const scanning *s, int64_t block_rows) {
    const gp_transport *transport = run->queue.engine->transport;
    const int64_t needed = block_rows * (BLOCK_COPIES * s->row_bytes + BYTES_FOR_EACH_ROW);
    if (run->on_host && transport != NULL && transport->room(&run->queue) < needed)
        run->queue = *gp_queue_near(run, &s->result);
}

gp_status gp_group_scan(gp_run *run, const void *arguments) {
    const gp_group_scan_arguments *a = arguments;
    const gp_dtype dtype = a->fold.recipe.writes;
    scanning s = {a, run->queue, a->fold.values.shape[0], .result = a->fold.values};
    s.result.dtype = a->fold.result;
    s.result.unit = a->fold.unit;
    GP_TRY(gp_new_batched_result(run, 0, &s.result));
    if (gp_tensor_size(&s.result) == 0) return GP_OK;
    s.width = gp_tensor_size(&s.result) / s.rows;
    s.row_bytes = s.width * gp_dtype_size(dtype);
    gp_tensor_reshape(&s.result, 2, (int64_t[]){s.rows, s.width});

    const int64_t limit = gp_batch_limit, most = limit > 0 ? limit : MOST_BLOCK_ROWS;
    const int64_t block_rows = gp_min(gp_max(MOST_BLOCK_BYTES / s.row_bytes, 1), most);
    leave_gpu_if_too_small(run, &s, gp_min(block_rows, s.rows));
    s.ranks = gp_engine_list(run, NULL, GP_I32, 0);
    s.totals = gp_engine_list(run, NULL, dtype, 0);
    gp_tensor_insert(&s.totals, 1, s.width);
    GP_TRY(gp_coder_start(run, a->keys.columns, a->keys.count, INT64_MAX, &s.coder));
    return gp_for_each_batch(run, s.rows, block_rows, NULL, &s, scan_block);
}
