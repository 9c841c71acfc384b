#include "runtime/ops/compute.h"

#include "runtime/ops/batches.h"
#include "runtime/settings.h"
#include "runtime/source.h"

#define BLOCK_BYTES (32 * GP_MIB)

// Strides that let a plan flatten dimensions together only where all the leaves could.
static void list_leaf_strides(const gp_tensor *expression, int64_t *strides) {
    const gp_tensor *whole = &expression->source->whole;
    for (int dim = 0; dim < expression->ndim; dim++) {
        int axis = 0;
        while (axis < whole->ndim - 1 && whole->strides[axis] > expression->strides[dim]) axis++;
        strides[dim] = expression->strides[dim] * (axis + 1);
    }
}

static gp_status evaluate(gp_run *run, const gp_tensor *from, const gp_tensor *to) {
    int64_t leaf_strides[GP_MAX_DIMS];
    list_leaf_strides(from, leaf_strides);
    gp_plan plan;
    gp_plan_start(&plan, to->ndim, to->shape, to->strides, 0, GP_SAME);
    gp_plan_elementwise(&plan, 3, (const int64_t *[]){from->strides, to->strides, leaf_strides});
    gp_job job;
    gp_job_start(&job, &run->queue, 1);
    gp_plan_input(&plan, from, from->strides, from->dtype, &job.in[0]);
    gp_plan_output(&plan, to, to->dtype, &job.out);
    gp_cast_spec spec;
    gp_job_make_cast(&job, &spec);
    return gp_run_job(run, &job);
}

static gp_status compute_block(gp_run *run, void *context, const int64_t *first,
                               const int64_t *shape) {
    const gp_compute_arguments *a = context;
    gp_tensor from = a->expression, to = a->out;
    for (int dim = 0; dim < from.ndim; dim++) {
        gp_tensor_slice(&from, dim, first[dim], shape[dim]);
        if (a->write == NULL) gp_tensor_slice(&to, dim, first[dim], shape[dim]);
    }
    if (a->write == NULL) return evaluate(run, &from, &to);
    GP_TRY(gp_run_new_like(run, GP_HOST_SCRATCH, &from, from.ndim, shape, &to));
    GP_TRY(evaluate(run, &from, &to));
    GP_TRY(a->write(a->context, first, &to));
    return gp_run_free(run, &to);
}

gp_status gp_compute(gp_run *run, const void *arguments) {
    const gp_compute_arguments *a = arguments;
    const gp_tensor *all = &a->expression;
    if (gp_tensor_size(all) == 0) return GP_OK;
    run->untouched = a->untouched;
    if (a->chunk == NULL) return evaluate(run, all, &a->out);
    // A block starts as one file chunk, and grows along the last dimensions first.
    int64_t side[GP_MAX_DIMS], bytes = gp_dtype_size(all->dtype);
    for (int k = 0; k < all->source->leaf_count; k++)
        if (gp_is_virtual(all->source->leaves[k].data))
            bytes = gp_max(bytes, gp_dtype_size(all->source->leaves[k].dtype));
    for (int dim = 0; dim < all->ndim; dim++)
        bytes *= side[dim] = gp_min(a->chunk[dim], all->shape[dim]);
    for (int dim = all->ndim - 1; dim >= 0; dim--) {
        const int64_t times = gp_min(gp_ceil_div(all->shape[dim], side[dim]),
                                     gp_max(gp_setting_or(GP_CHUNK_BYTES, BLOCK_BYTES) / bytes, 1));
        side[dim] *= times;
        bytes *= times;
    }
    return gp_for_each_block(run, all, side, (void *)a, compute_block);
}

static gp_status sample_stretches(gp_run *run, const gp_tensor *array, int64_t size,
                                  gp_tensor *sample) {
    enum { STRETCHES = 256 };
    const int64_t most = gp_ceil_div(size, STRETCHES), room = size + most;
    GP_TRY(gp_run_new_like(run, GP_HOST_SCRATCH, array, 1, &room, sample));
    gp_pieces p = gp_first_piece(array, 0, array->ndim, most);
    for (int64_t filled = 0; filled < size; filled += p.size) {
        p.start = (int64_t)((unsigned __int128)filled * p.total / size) / p.row * p.row;
        p.size = 0;
        gp_next_piece(&p);
        gp_tensor from = *array, to = gp_rows_of(sample, filled, p.size);
        gp_tensor_take_piece(&from, &p);
        gp_tensor_lay_out(&to, from.ndim, from.shape);
        GP_TRY(gp_run_copy(run, &from, &to));
    }
    sample->shape[0] = size;
    return GP_OK;
}

gp_status gp_sample_on_host(gp_run *run, const gp_tensor *array, gp_sampler *sampler, int64_t size,
                            uint64_t *bits) {
    enum { BETWEEN_CHECKS = 256 };
    const int64_t length = gp_tensor_size(array);
    const bool is_virtual = gp_is_virtual(array->data);
    gp_tensor drawn = *array;
    if (is_virtual) GP_TRY(sample_stretches(run, array, size, &drawn));
    for (int64_t k = 0; k < size; k++) {
        bits[k] = gp_host_element(&drawn, is_virtual ? k : sampler(k, size, length), drawn.dtype);
        if (k % BETWEEN_CHECKS == 0) GP_TRY(gp_progress_check(&run->progress));
    }
    return is_virtual ? gp_run_free(run, &drawn) : GP_OK;
}
