// A point may have more coordinates than a job has inputs, so they go to the engine in batches.
// Weights take two steps for each batch: its cells are listed, and then serve as keys.
#include "runtime/ops/points.h"

#include "runtime/binning.h"
#include "runtime/ops/batches.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/table.h"

// Ctrl-C can stop the CPU engine only between batches.
enum { MOST_POINTS_FOR_A_THREAD = 1 << 22 };

gp_tensor gp_column_of(const gp_sample *sample, int axis) {
    gp_tensor column = sample->columns[sample->is_matrix ? 0 : axis];
    if (sample->is_matrix) gp_tensor_index(&column, 1, axis);
    return column;
}

// ---- Batches ----

// Makes the tensor a 1-d one of `reads`, which the run's engine can use.
static gp_status stage(gp_run *run, gp_dtype reads, gp_tensor *t) {
    if (t->dtype == GP_U64 && reads == GP_I64) t->dtype = GP_I64;
    GP_TRY(gp_run_bring_as(run, &run->queue, reads, t));
    if (gp_tensor_flatten(t)) return GP_OK;
    GP_TRY(gp_run_bring_dense(run, &run->queue, t));
    gp_tensor_flatten(t);
    return GP_OK;
}

// At most the scratch that `stage` takes for each element, and 0 only if it takes none.
static int64_t staged_bytes(const gp_run *run, gp_dtype reads, gp_tensor t) {
    const bool moves = t.on_host == gp_is_on_gpu(&run->queue) || !gp_tensor_is_plain(&t);
    const int64_t copies = (moves || t.dtype != reads) + (t.ndim > 1 && !gp_tensor_flatten(&t));
    return copies * gp_dtype_size(reads);
}

static int64_t points_at_once(const gp_run *run, const gp_sample *sample, const gp_points *grid,
                              const gp_count_spec *sum) {
    int64_t bytes = 0;
    if (sum != NULL)
        bytes = (int64_t)sizeof *grid->found + staged_bytes(run, sum->weights, *sample->weights);
    for (int axis = 0; axis < sample->rank; axis++)
        bytes += staged_bytes(run, gp_bins_read(&grid->coordinates[axis].bins),
                              gp_column_of(sample, axis));
    if (bytes > 0) return gp_max(gp_batch_bytes(run) / bytes, 1);
    return gp_is_on_gpu(&run->queue) ? GP_MOST_POINTS
                                     : (int64_t)gp_thread_count() * MOST_POINTS_FOR_A_THREAD;
}

static gp_status stage_coordinates(gp_run *run, const gp_sample *sample, const gp_pieces *batch,
                                   gp_points *grid) {
    gp_tensor whole;
    for (int axis = 0; axis < sample->rank; axis++) {
        if (axis == 0 || !sample->is_matrix) {
            whole = sample->columns[axis];
            gp_tensor_take_piece(&whole, batch);
        }
        // The rows of a matrix are uploaded whole, which is quicker than gathering each column.
        if (axis == 0 && sample->is_matrix && gp_is_on_gpu(&run->queue))
            GP_TRY(gp_run_bring(run, &run->queue, &whole));
        gp_tensor column = whole;
        if (sample->is_matrix) gp_tensor_index(&column, 1, axis);
        gp_coordinate *coordinate = &grid->coordinates[axis];
        GP_TRY(stage(run, gp_bins_read(&coordinate->bins), &column));
        coordinate->data = column.data;
        coordinate->stride = column.strides[0];
    }
    grid->first = batch->start;
    grid->count = batch->size;
    return GP_OK;
}

// If the batch is the only one, floats get both of their passes while it is on the engine.
static gp_status add_weights(gp_run *run, gp_tensor weights, const gp_pieces *batch,
                             gp_points *grid, gp_count_spec *sum) {
    const gp_queue *queue = &run->queue;
    gp_tensor cells;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &batch->size, &cells));
    grid->found = (int64_t *)cells.data;
    GP_TRY(queue->engine->locate(queue, grid));
    gp_tensor_take_piece(&weights, batch);
    GP_TRY(stage(run, sum->weights, &weights));
    const gp_chunk chunk = {.extent = {1, batch->size, 1},
                            .in = {{cells.data, {[GP_LENGTH] = cells.strides[0]}},
                                   {weights.data, {[GP_LENGTH] = weights.strides[0]}}}};
    GP_TRY(queue->engine->count(queue, sum, &chunk));
    if (sum->update != GP_RAISE_PEAK || batch->size < batch->total) return GP_OK;
    sum->update = GP_ADD_DIGITS;
    return queue->engine->count(queue, sum, &chunk);
}

// One pass over the points. `sum` is NULL if they are only counted.
static gp_status visit_points(gp_run *run, const gp_sample *sample, gp_points *grid,
                              gp_count_spec *sum) {
    for (int axis = 0; axis < sample->rank; axis++)
        if (grid->coordinates[axis].bins.count == 0) return GP_OK;
    const gp_tensor first = gp_column_of(sample, 0);
    const int64_t most = points_at_once(run, sample, grid, sum);
    for (gp_pieces p = gp_first_piece(&first, 0, first.ndim, most); p.size > 0; gp_next_piece(&p)) {
        const struct gp_block_of_scratch *mark = run->scratch;
        GP_TRY(stage_coordinates(run, sample, &p, grid));
        GP_TRY(sum == NULL ? run->queue.engine->count_points(&run->queue, grid)
                           : add_weights(run, *sample->weights, &p, grid, sum));
        GP_TRY(gp_run_free_since(run, mark));
        if (p.size < p.total) GP_TRY(gp_progress_report(&run->progress, p.start + p.size, p.total));
    }
    return GP_OK;
}

// ---- The whole grid ----

static gp_status count_points(gp_run *run, const gp_sample *sample, gp_points *grid,
                              const gp_tensor *target) {
    const bool is_direct = target->dtype == GP_I64 && gp_tensor_is_dense(target) &&
                           target->on_host != gp_is_on_gpu(&run->queue);
    gp_tensor counts = *target;
    if (!is_direct)
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, target->ndim, target->shape, &counts));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &counts));
    grid->counts = (uint64_t *)counts.data;
    GP_TRY(visit_points(run, sample, grid, NULL));
    if (is_direct) return GP_OK;
    GP_TRY(gp_run_copy(run, &counts, target));
    return gp_run_free(run, &counts);
}

static gp_status sum_weights(gp_run *run, const gp_sample *sample, gp_points *grid,
                             const gp_tensor *target) {
    const int64_t terms = grid->length > 0 ? grid->length : gp_tensor_size(sample->weights);
    GP_TRY(gp_check_terms(terms));
    gp_count_spec sum = {.bins = gp_bins_for_keys(GP_I64, grid->cells, false),
                         .table = {.cells = grid->cells, .width = 1, .word_count = 1}};
    gp_choose_update(&sum, sample->weights->dtype, target->dtype);
    gp_choose_words(&sum.table, terms, target->dtype);
    gp_tensor memory, cells = *target;
    GP_TRY(gp_make_table(run, &sum.table, NULL, GP_SCRATCH, &memory));
    GP_TRY(visit_points(run, sample, grid, &sum));
    if (sum.update == GP_RAISE_PEAK) {
        sum.update = GP_ADD_DIGITS;
        GP_TRY(visit_points(run, sample, grid, &sum));
    }
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, target));
    gp_tensor_flatten(&cells); // if it can be, which spares the flush its divisions
    gp_flush flush;
    gp_aim_flush(&flush, &cells);
    flush.table = sum.table;
    flush.amount = flush.repeats = 1;
    const gp_queue *queue = gp_queue_near(run, target);
    GP_TRY(gp_bring_table(run, queue, &sum.table, &memory, &flush));
    GP_TRY(queue->engine->flush(queue, &flush));
    return gp_run_free(run, &memory);
}

gp_status gp_total_points(gp_run *run, const gp_sample *sample, gp_points *grid,
                          const gp_tensor *target) {
    grid->cells = gp_tensor_size(target);
    if (grid->cells == 0) return GP_OK;
    return (sample->weights == NULL ? count_points : sum_weights)(run, sample, grid, target);
}
