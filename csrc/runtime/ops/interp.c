#include "runtime/ops/interp.h"

#include "runtime/ops/indexed.h"

// A few bytes of the host travel as kernel arguments, so that work on a GPU needs no wait.
static gp_status upload_if_small(gp_run *run, gp_tensor *t) {
    const bool is_small = gp_tensor_size(t) <= GP_MOST_INLINE_BYTES / gp_dtype_size(t->dtype);
    return t->on_host && !run->on_host && is_small ? gp_run_upload_inline(run, t) : GP_OK;
}

gp_status gp_interp(gp_run *run, const void *arguments) {
    gp_interp_arguments a = *(const gp_interp_arguments *)arguments;
    const gp_dtype dtype = a.table.parts == 1 ? GP_F64 : GP_C128;
    gp_tensor result;
    GP_TRY(gp_run_new(run, 0, dtype, a.x.ndim, a.x.shape, &result));
    if (gp_tensor_size(&result) == 0) return GP_OK;
    GP_TRY(upload_if_small(run, &a.x));
    GP_TRY(upload_if_small(run, &a.xs));
    GP_TRY(upload_if_small(run, &a.ys));
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, GP_F64, &a.xs));
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, dtype, &a.ys));
    a.table.xs = (const double *)a.xs.data;
    a.table.ys = (const double *)a.ys.data;
    a.table.length = a.xs.shape[0];
    gp_job job;
    gp_job_start(&job, &run->queue, 1);
    job.primitive = run->queue.engine->interp;
    job.spec = &a.table;
    job.looks_up = true;
    gp_group_operand(&a.x, a.x.shape, 0, a.x.ndim, &job.in[0]);
    gp_group_operand(&result, a.x.shape, 0, a.x.ndim, &job.out);
    job.in[0].engine_dtype = GP_F64;
    job.out.engine_dtype = dtype;
    return gp_run_job(run, &job);
}
