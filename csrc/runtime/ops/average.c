#include "runtime/ops/average.h"

#include "runtime/ops/passes.h"
#include "runtime/readback.h"

static gp_status divide_products(gp_run *run, const gp_average_arguments *a,
                                 const gp_tensor *totals) {
    GP_TRY(gp_pass_dot(run, &a->array, &a->weights, a->axes, &a->out));
    return gp_pass_compute(run, GP_DO_DIVIDE, &a->out, totals, &a->out);
}

gp_status gp_average(gp_run *run, const void *arguments) {
    const gp_average_arguments *a = arguments;
    gp_tensor totals, flag;
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, &a->out, a->out.ndim, a->out.shape, &totals));
    memcpy(totals.strides, a->out.strides, totals.ndim * sizeof *totals.strides);
    GP_TRY(gp_pass_reduce(run, &run->queue, GP_ADD, &a->weights, a->axes, &totals));
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_BOOL, 0, NULL, &flag));
    GP_TRY(gp_pass_reduce(run, &run->queue, GP_ALL, &totals, gp_all_axes(totals.ndim), &flag));
    gp_readback readback;
    GP_TRY(gp_readback_start(&run->queue, flag.data, sizeof *a->has_weight, &readback));
    const gp_status status = divide_products(run, a, &totals);
    return gp_first_failure(status, gp_readback_finish(&readback, a->has_weight));
}
