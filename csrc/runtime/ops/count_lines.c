// The result may be larger than the input, so wherever it needs a table or a copy, the lines go in
// batches. Plain counts in few bins have an entry of their own. All else is a grid of points.
#include "runtime/ops/count_lines.h"

#include "runtime/binning.h"
#include "runtime/ops/batches.h"
#include "runtime/ops/density.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/points.h"

// The scratch for a cell, with room for a copy of the table or of the totals.
enum { COUNT_BYTES = 16, SUM_BYTES = 48 };

// Each chunk of a line ends by adding to all of its counts, so it should have this many elements
// for each bin.
enum { ITEMS_FOR_A_BIN = 16, CPU_ITEMS_FOR_A_THREAD = 1 << 18 };

// A batch of lines, with its dimensions in their order in memory.
typedef struct batch {
    int axis;
    gp_tensor keys, weights, result;
} batch;

static bool are_few_counts(const gp_line_tally *tally) {
    return tally->weights == NULL && tally->size <= GP_MOST_LINE_BINS;
}

// `counts` is in the engine's memory, and is a box of a dense array.
static gp_status count_few(gp_run *run, const gp_line_tally *tally, const batch *b,
                           const gp_tensor *counts) {
    const gp_line_counting spec = {tally->bins, (int)tally->size, counts->strides[b->axis]};
    gp_job job;
    gp_job_start(&job, &run->queue, 1);
    job.primitive = run->queue.engine->count_lines;
    job.spec = &spec;
    job.reduces = true;
    gp_group_operand(&b->keys, b->keys.shape, b->axis, b->axis + 1, &job.in[0]);
    job.in[0].engine_dtype = gp_bins_read(&tally->bins);
    if (b->keys.dtype == GP_U64 && job.in[0].engine_dtype == GP_I64) job.in[0].dtype = GP_I64;
    gp_tensor first = *counts;
    gp_tensor_slice(&first, b->axis, 0, 1);
    gp_group_operand(&first, first.shape, b->axis, b->axis + 1, &job.out);
    return gp_run_job(run, &job);
}

// A view of the real parts of complex numbers, or of the imaginary ones.
static gp_tensor part_of(gp_tensor t, int part) {
    if (gp_dtype_kind(t.dtype) != 'c') return t;
    t.dtype = t.dtype == GP_C64 ? GP_F32 : GP_F64;
    t.data += (int64_t)part * gp_dtype_size(t.dtype);
    return t;
}

static gp_status total_as_points(gp_run *run, const gp_line_tally *tally, const batch *b,
                                 const gp_tensor *totals) {
    gp_points grid = {.length = b->keys.shape[b->axis], .inner = 1, .rank = 1};
    for (int dim = b->axis + 1; dim < b->keys.ndim; dim++) grid.inner *= b->keys.shape[dim];
    grid.outer_step = tally->size * grid.inner;
    grid.coordinates[0] = (gp_coordinate){.bins = tally->bins, .step = grid.inner};
    if (tally->weights == NULL)
        return gp_total_points(run, &(gp_sample){.rank = 1, .columns = &b->keys}, &grid, totals);
    for (int part = 0; part <= (gp_dtype_kind(totals->dtype) == 'c'); part++) {
        const gp_tensor weights = part_of(b->weights, part), target = part_of(*totals, part);
        const gp_sample sample = {.rank = 1, .columns = &b->keys, .weights = &weights};
        GP_TRY(gp_total_points(run, &sample, &grid, &target));
    }
    return GP_OK;
}

static gp_status total_batch(gp_run *run, const gp_line_tally *tally, const batch *b,
                             const gp_tensor *totals) {
    if (b->keys.shape[b->axis] == 0 || tally->bins.count == 0)
        return gp_pass_fill(run, (gp_value){{0}}, totals);
    if (!are_few_counts(tally)) return total_as_points(run, tally, b, totals);
    if (gp_engine_holds_results(run)) return count_few(run, tally, b, totals);
    gp_tensor counts;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, totals->ndim, totals->shape, &counts));
    GP_TRY(count_few(run, tally, b, &counts));
    return gp_run_copy(run, &counts, totals);
}

static gp_status fill_batch(gp_run *run, const gp_line_tally *tally, const batch *b) {
    if (tally->density == NULL) return total_batch(run, tally, b, &b->result);
    gp_tensor totals;
    GP_TRY(gp_run_new(run, gp_scratch_near(&b->result), tally->dtype, b->result.ndim,
                      b->result.shape, &totals));
    GP_TRY(total_batch(run, tally, b, &totals));
    return gp_normalise(run, &totals, b->axis, 1, tally->density, &b->result);
}

static int64_t lines_at_once(const gp_run *run, const gp_line_tally *tally, const batch *all) {
    const int64_t length = gp_max(all->keys.shape[all->axis], 1);
    int64_t most = INT64_MAX;
    if (tally->weights != NULL)
        most = gp_batch_bytes(run) / SUM_BYTES / tally->size;
    else if (tally->density != NULL || !gp_engine_holds_results(run) || !are_few_counts(tally))
        most = gp_batch_bytes(run) / COUNT_BYTES / tally->size;
    // The CPU engine's chunks are small, and across many columns they would have too few rows.
    if (!gp_is_on_gpu(&run->queue) &&
        all->result.strides[all->axis] > gp_dtype_size(all->result.dtype))
        most = gp_min(most, (int64_t)gp_thread_count() * CPU_ITEMS_FOR_A_THREAD /
                                gp_min(length, ITEMS_FOR_A_BIN * tally->size));
    return gp_max(most, 1);
}

// The pieces are of the other dimensions.
static void take_lines(gp_tensor *t, int axis, const gp_pieces *piece) {
    gp_tensor_move_axis(t, axis, t->ndim - 1);
    gp_tensor_take_piece(t, piece);
    gp_tensor_move_axis(t, t->ndim - 1, axis);
}

static gp_status make_result(gp_run *run, int slot, const gp_line_tally *tally, const int *order,
                             gp_tensor *result) {
    *result = (gp_tensor){.dtype = tally->density == NULL ? tally->dtype
                                                          : gp_dtype_of_density(tally->dtype)};
    gp_tensor like = *tally->keys;
    like.shape[tally->axis] = tally->size;
    if (gp_tensor_lay_out(result, like.ndim, like.shape) < 0)
        return gp_fail(GP_OUT_OF_MEMORY, "the result would take over 2**63 bytes");
    return run->caller.make_result(run->caller.context, slot, order, result);
}

gp_status gp_count_lines(gp_run *run, int slot, const gp_line_tally *tally) {
    batch all = {.keys = *tally->keys};
    all.weights = tally->weights == NULL ? all.keys : *tally->weights;
    int order[GP_MAX_DIMS];
    gp_memory_order(all.keys.ndim, all.keys.strides, order);
    GP_TRY(make_result(run, slot, tally, order, &all.result));
    if (gp_tensor_size(&all.result) == 0) return GP_OK;
    gp_tensor_permute(&all.keys, order);
    gp_tensor_permute(&all.weights, order);
    gp_tensor_permute(&all.result, order);
    while (order[all.axis] != tally->axis) all.axis++;

    gp_tensor lines = all.keys;
    gp_tensor_move_axis(&lines, all.axis, lines.ndim - 1);
    gp_pieces p = gp_first_piece(&lines, 0, lines.ndim - 1, lines_at_once(run, tally, &all));
    for (; p.size > 0; gp_next_piece(&p)) {
        const struct gp_block_of_scratch *mark = run->scratch;
        batch b = all;
        take_lines(&b.keys, all.axis, &p);
        take_lines(&b.weights, all.axis, &p);
        take_lines(&b.result, all.axis, &p);
        GP_TRY(fill_batch(run, tally, &b));
        GP_TRY(gp_run_free_since(run, mark));
        if (p.size < p.total) GP_TRY(gp_progress_report(&run->progress, p.start + p.size, p.total));
    }
    return GP_OK;
}
