#include "runtime/ops/gathering.h"

#include "runtime/chunking.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/ravel.h"
#include "runtime/ops/take.h"

// The job's inputs. Without indices, the weights stand in their place.
enum { INDICES, ENDS, WEIGHTS };

// A table is converted for a lookup only if it is this much smaller than what is gathered from it.
enum { LEAST_USES_OF_A_COPY = 4 };

static gp_dtype index_dtype(const gp_tensor *indices) {
    if (indices->dtype == GP_U64) return GP_U64;
    return indices->dtype == GP_I32 || gp_dtype_size(indices->dtype) <= 2 ? GP_I32 : GP_I64;
}

// ---- Preparing ----

// A kernel multiplies in the dtype that it reads, so that must be the product's.
static bool suits_lookup(const gp_run *run, const gp_segment_fold *fold) {
#define OR_IS(name) || id == GP_FOLD_##name
    const gp_fold id = fold->recipe.spec.fold;
    const gp_gathering *g = fold->gathering;
    const bool adds = id != GP_FOLD_max32 && id != GP_FOLD_max64;
    if (!gp_is_on_gpu(&run->queue) && gp_row_width(&g->array) > 1) return false;
    if (fold->recipe.is_custom || !(false GP_LOOKUP_FOLDS(OR_IS))) return false;
    if (fold->via != g->product || (g->has_weights && !(adds && g->product == fold->recipe.reads)))
        return false;
    return g->array.shape[0] > 0 &&
           (g->array.dtype == fold->recipe.reads ||
            g->array.shape[0] <= g->indices.shape[0] / LEAST_USES_OF_A_COPY);
}

gp_status gp_prepare_gathering(gp_run *run, int64_t base, gp_segment_fold *fold) {
    const int64_t rows = fold->values.shape[0];
    gp_gathering *g = NULL;
    GP_TRY(gp_run_new_list(run, 1, sizeof *g, (void **)&g));
    *g = *fold->gathering;
    fold->gathering = g;
    g->first = base;
    gp_tensor_slice(g->has_indices ? &g->indices : &g->array, 0, base, rows);
    if (g->has_weights) gp_tensor_slice(&g->weights, 0, base, rows);
    if (!g->has_indices || rows == 0) return GP_OK;
    const int64_t shape[] = {g->array.shape[0], gp_row_width(&g->array)};
    if (shape[1] == 0)
        return g->trusts_indices ? GP_OK : gp_name_bad_index(run, &g->indices, base, shape[0], 0);
    const bool looks_up = suits_lookup(run, fold);
    GP_TRY(gp_run_bring_as(run, &run->queue, looks_up ? fold->recipe.reads : g->array.dtype,
                           &g->array));
    gp_tensor table = g->array;
    if (looks_up && gp_tensor_reshape(&table, 2, shape))
        fold->recipe.spec.lookup = (gp_lookup){table.data,
                                               shape[0],
                                               g->indices.dtype == GP_U64 ? 0 : shape[0],
                                               table.strides[0],
                                               shape[1] > 1 ? table.strides[1] : 0,
                                               gp_dtype_size(index_dtype(&g->indices)),
                                               base};
    return GP_OK;
}

void gp_start_gathering_job(const gp_run *run, const gp_segment_fold *fold, const gp_tensor *ends,
                            gp_job *job) {
    const gp_gathering *g = fold->gathering;
    const int64_t width = gp_row_width(&fold->values);
    const gp_tensor *inputs[] = {g->has_indices ? &g->indices : &g->weights, ends, &g->weights};
    const int count = g->has_indices && g->has_weights ? 3 : 2;
    gp_job_start(job, &run->queue, count);
    for (int k = 0; k < count; k++) {
        gp_group_operand(inputs[k], inputs[k]->shape, 0, 1, &job->in[k]);
        if (k != ENDS)
            job->in[k].engine_dtype =
                inputs[k] == &g->weights ? g->product : index_dtype(inputs[k]);
    }
    job->in[ENDS].packing = GP_END_BITS;
    job->carry_size = 2 * fold->recipe.accumulator_size * width;
    job->least_chunk = GP_LEAST_ROWS;
    job->needs_dense = job->looks_up = true;
    if (fold->recipe.spec.lookup.table == NULL)
        job->spare_size =
            width * gp_max(gp_dtype_size(g->product), gp_dtype_size(fold->recipe.reads));
}

// ---- A chunk ----

static gp_tensor input_of(const gp_run *run, const gp_chunk *chunk, int input, gp_dtype dtype) {
    return gp_engine_list(run, chunk->in[input].data, dtype, chunk->extent[GP_LENGTH]);
}

// Makes the chunk's rows, dense and in the dtype that the fold reads, as the first input of `wide`.
static gp_status make_rows(gp_run *run, const gp_segment_fold *fold, const gp_chunk *chunk,
                           gp_chunk *wide) {
    const gp_gathering *g = fold->gathering;
    gp_tensor spare = gp_engine_list(run, chunk->spare, g->array.dtype, 0);
    gp_tensor rows = gp_rows_of(g->has_indices ? &fold->values : &g->array, chunk->position,
                                chunk->extent[GP_LENGTH]);
    gp_tensor_lay_out(&spare, rows.ndim, rows.shape);
    if (g->has_indices) {
        const gp_tensor indices = input_of(run, chunk, INDICES, index_dtype(&g->indices));
        if (!g->trusts_indices)
            GP_TRY(
                gp_name_bad_index(run, &indices, g->first + chunk->position, g->array.shape[0], 0));
        GP_TRY(gp_gather(run, &run->queue, &g->array, &indices, 0, GP_FROM_END, &spare));
    } else {
        GP_TRY(gp_run_copy(run, &rows, &spare));
    }
    rows = spare;
    // Half floats multiply as float32, and are then rounded. A map of them would do the same, but
    // with more than a small thread's stack has left here.
    const bool is_half = g->product == GP_F16 || g->product == GP_BF16;
    GP_TRY(gp_run_bring_as(run, &run->queue, g->product, &rows));
    if (g->has_weights && is_half) GP_TRY(gp_run_bring_as(run, &run->queue, GP_F32, &rows));
    if (g->has_weights) {
        gp_tensor weights = input_of(run, chunk, g->has_indices ? WEIGHTS : INDICES, g->product);
        while (weights.ndim < rows.ndim) gp_tensor_insert(&weights, 1, 1);
        GP_TRY(gp_pass_compute(run, GP_DO_MULTIPLY, &rows, &weights, &rows));
        GP_TRY(gp_run_bring_as(run, &run->queue, g->product, &rows));
    }
    GP_TRY(gp_run_bring_as(run, &run->queue, fold->via, &rows));
    GP_TRY(gp_run_bring_as(run, &run->queue, fold->recipe.reads, &rows));
    wide->in[0] = gp_dense_span(rows.data, wide->extent, gp_dtype_size(rows.dtype));
    return GP_OK;
}

gp_status gp_reduce_gathered(const gp_queue *queue, const gp_segment_fold *fold,
                             const gp_chunk *chunk) {
    gp_chunk wide = *chunk;
    wide.extent[GP_INNER] = gp_row_width(&fold->values);
    wide.in[ENDS].stride[GP_INNER] = 0;
    gp_run steps = {.queue = *queue, .on_host = !gp_is_on_gpu(queue)};
    gp_status status = GP_OK;
    if (fold->recipe.spec.lookup.table == NULL) status = make_rows(&steps, fold, chunk, &wide);
    if (status == GP_OK) status = queue->engine->segment(queue, &fold->recipe.spec, &wide);
    // The CPU's lookup does not tell where the index is.
    if (status == GP_BAD_INDEX && fold->recipe.spec.lookup.table != NULL) {
        const gp_gathering *g = fold->gathering;
        const gp_tensor indices = input_of(&steps, chunk, INDICES, index_dtype(&g->indices));
        status = gp_first_failure(
            gp_name_bad_index(&steps, &indices, g->first + chunk->position, g->array.shape[0], 0),
            status);
    }
    return gp_first_failure(status, gp_run_free_since(&steps, NULL));
}
