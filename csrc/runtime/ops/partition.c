#include "runtime/ops/partition.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/quantile.h"
#include "runtime/ops/sort.h"

// In elements: the work of a warp, and of a task of the thread pool.
enum { GPU_PART = 1 << 11, CPU_PART = 1 << 16 };

static bool engine_takes(const gp_run *run, const gp_tensor *tensor) {
    return tensor->on_host != gp_is_on_gpu(&run->queue) && gp_tensor_is_dense(tensor);
}

// Both tensors are dense, and in the engine's memory.
static gp_status partition_lines(gp_run *run, const gp_partition_arguments *a,
                                 const gp_tensor *lines, const gp_tensor *out) {
    const int64_t length = gp_line_length(lines), rows = gp_tensor_size(lines) / length;
    const gp_quantiles wanted = {.method = GP_AT_RANK,
                                 .dtype = lines->dtype,
                                 .result = lines->dtype,
                                 .precision = GP_F64,
                                 .count = a->rank_count,
                                 .q = a->ranks};
    gp_tensor pivots, table;
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, lines, 2, (int64_t[]){wanted.count, rows}, &pivots));
    GP_TRY(gp_quantiles_into(run, lines, lines->ndim - 1, &wanted, gp_batch_bytes(run), &pivots));

    const int64_t part_length = gp_is_on_gpu(&run->queue) ? GPU_PART : CPU_PART;
    gp_partitioning spec = {.key = gp_keying_of(lines->dtype).key,
                            .rows = rows,
                            .length = length,
                            .parts = gp_ceil_div(length, part_length),
                            .part_length = part_length,
                            .from = lines->data,
                            .pivot_count = a->rank_count,
                            .pivots = pivots.data,
                            .values = a->list == GP_VALUES ? out->data : NULL,
                            .positions = a->list == GP_POSITIONS ? (int64_t *)out->data : NULL,
                            .progress = &run->progress};
    if (spec.parts > 1) {
        const int64_t shape[] = {rows, (2 * a->rank_count + 1) * spec.parts};
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 2, shape, &table));
        spec.table = (int64_t *)table.data;
        spec.only_counts = true;
        GP_TRY(run->queue.engine->partition(&run->queue, &spec));
        GP_TRY(gp_pass_prefix_sum(run, &table, true, &table));
        spec.only_counts = false;
    }
    return run->queue.engine->partition(&run->queue, &spec);
}

// A host batch is uploaded as it lies, since a GPU transposes much faster than the host.
static gp_status partition_batch(gp_run *run, const gp_partition_arguments *a, gp_tensor lines,
                                 const gp_tensor *out) {
    if (lines.on_host && gp_is_on_gpu(&run->queue)) GP_TRY(gp_run_bring(run, &run->queue, &lines));
    GP_TRY(gp_run_bring_dense(run, &run->queue, &lines));
    if (engine_takes(run, out)) return partition_lines(run, a, &lines, out);
    gp_tensor dense;
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, out, out->ndim, out->shape, &dense));
    GP_TRY(partition_lines(run, a, &lines, &dense));
    return gp_run_copy(run, &dense, out);
}

// Both tensors have the lines along their last axis.
typedef struct work {
    const gp_partition_arguments *arguments;
    gp_tensor lines, result;
} work;

static gp_status run_batches(gp_run *run, void *context, int64_t *batch_bytes) {
    const work *w = context;
    const int64_t line_bytes = gp_line_length(&w->lines) * gp_dtype_size(w->result.dtype);
    const int64_t at_once = gp_max(*batch_bytes / line_bytes, 1);
    if (at_once == 1) *batch_bytes = 0; // no smaller batch is worth a try
    const struct gp_block_of_scratch *mark = run->scratch;
    for (gp_pieces p = gp_first_piece(&w->lines, 0, w->lines.ndim - 1, at_once); p.size > 0;
         gp_next_piece(&p)) {
        gp_tensor batch = w->lines, out = w->result;
        gp_tensor_take_piece(&batch, &p);
        gp_tensor_take_piece(&out, &p);
        GP_TRY(partition_batch(run, w->arguments, batch, &out));
        GP_TRY(gp_run_free_since(run, mark));
        GP_TRY(gp_progress_check(&run->progress));
    }
    return GP_OK;
}

gp_status gp_partition(gp_run *run, const void *arguments) {
    const gp_partition_arguments *a = arguments;
    work w = {a, .lines = a->array};
    gp_tensor *lines = &w.lines, *result = &w.result;
    if (a->flattens) GP_TRY(gp_flatten_to_line(run, &run->queue, lines));
    GP_TRY(a->list == GP_VALUES ? gp_run_new_like(run, 0, lines, lines->ndim, lines->shape, result)
                                : gp_run_new(run, 0, GP_I64, lines->ndim, lines->shape, result));
    gp_tensor_move_axis(lines, a->axis, lines->ndim - 1);
    gp_tensor_move_axis(result, a->axis, lines->ndim - 1);
    if (engine_takes(run, lines) && engine_takes(run, result))
        return partition_lines(run, a, lines, result);
    return gp_shrink_until_it_fits(run, gp_batch_bytes(run), &w, run_batches);
}
