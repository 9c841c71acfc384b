#include "runtime/ops/passes.h"

#include <string.h>

#include "runtime/broadcast.h"

gp_status gp_pass_map(gp_run *run, const gp_queue *queue, const gp_map_spec *spec, int count,
                      const gp_tensor *const *inputs, const gp_dtype *reads, const gp_tensor *out) {
    if (gp_tensor_size(out) == 0) return GP_OK;
    gp_broadcast all;
    gp_broadcast_start(&all, out->ndim);
    const int64_t *strides[GP_MAX_INPUTS + 1] = {out->strides};
    for (int k = 0; k < count; k++) {
        gp_broadcast_add(&all, inputs[k], NULL);
        strides[k + 1] = all.strides[k];
    }
    gp_plan plan;
    gp_plan_start(&plan, out->ndim, out->shape, out->strides, 0, GP_SAME);
    gp_plan_elementwise(&plan, count + 1, strides);
    gp_job job;
    gp_job_start(&job, queue, count);
    job.primitive = queue->engine->map;
    job.spec = spec;
    for (int k = 0; k < count; k++)
        gp_plan_input(&plan, inputs[k], all.strides[k], reads[k], &job.in[k]);
    gp_plan_output(&plan, out, out->dtype, &job.out);
    return gp_run_job(run, &job);
}

gp_status gp_pass_fill(gp_run *run, gp_value value, const gp_tensor *out) {
    const gp_map_spec filling = gp_filling(out->dtype, value);
    return gp_pass_map(run, gp_queue_near(run, out), &filling, 0, NULL, NULL, out);
}

// `b` is NULL for the constant.
static gp_status compute(gp_run *run, gp_step step, const gp_tensor *a, const gp_tensor *b,
                         gp_value constant, const gp_tensor *out) {
    const gp_map_spec spec = {
        gp_computing_map(out->dtype), step, {{.is_array = true}, {b != NULL, 1, constant}}};
    const gp_tensor *inputs[] = {a, b};
    const gp_dtype reads[] = {out->dtype, out->dtype};
    const gp_tensor *home = !a->on_host ? a : b != NULL && !b->on_host ? b : out;
    return gp_pass_map(run, gp_queue_near(run, home), &spec, b == NULL ? 1 : 2, inputs, reads, out);
}

gp_status gp_pass_compute(gp_run *run, gp_step step, const gp_tensor *a, const gp_tensor *b,
                          const gp_tensor *out) {
    return compute(run, step, a, b, (gp_value){{0}}, out);
}

gp_status gp_pass_compute_with(gp_run *run, gp_step step, const gp_tensor *a, int64_t b,
                               const gp_tensor *out) {
    return compute(run, step, a, NULL, gp_integer_as(out->dtype, b), out);
}

// `second` is NULL unless the operation takes two inputs.
static gp_status fold(gp_run *run, const gp_queue *queue, gp_request request, const gp_tensor *in,
                      const gp_tensor *second, gp_axes axes, const gp_tensor *out) {
    if (gp_tensor_size(out) == 0) return GP_OK;
    gp_plan plan;
    gp_plan_start(&plan, in->ndim, in->shape, in->strides, axes,
                  request.scans ? GP_SAME : GP_DROPPED);
    request.input = in->dtype;
    request.result = out->dtype;
    request.length = gp_plan_length(&plan);
    gp_recipe recipe;
    if (!gp_recipe_for(&request, &recipe))
        return gp_fail(GP_BAD_VALUE, "the operation is not defined for this dtype");
    recipe.spec.exclusive = request.needs_identity;
    gp_job job;
    gp_job_start(&job, queue, second == NULL ? 1 : 2);
    gp_job_make_fold(&job, &recipe, !request.scans);
    gp_plan_input(&plan, in, in->strides, recipe.reads, &job.in[0]);
    if (second != NULL) gp_plan_input(&plan, second, second->strides, recipe.reads, &job.in[1]);
    gp_plan_output(&plan, out, recipe.writes, &job.out);
    return gp_run_job(run, &job);
}

gp_status gp_pass_reduce(gp_run *run, const gp_queue *queue, gp_operation operation,
                         const gp_tensor *in, gp_axes axes, const gp_tensor *out) {
    return fold(run, queue, (gp_request){.operation = operation}, in, NULL, axes, out);
}

gp_status gp_pass_dot(gp_run *run, const gp_tensor *a, const gp_tensor *b, gp_axes axes,
                      const gp_tensor *out) {
    return fold(run, &run->queue, (gp_request){.operation = GP_DOT}, a, b, axes, out);
}

gp_status gp_pass_prefix_sum(gp_run *run, const gp_tensor *in, bool exclusive,
                             const gp_tensor *out) {
    const gp_request request = {.operation = GP_ADD, .scans = true, .needs_identity = exclusive};
    return fold(run, gp_queue_near(run, in->on_host ? out : in), request, in, NULL,
                (gp_axes)1 << (in->ndim - 1), out);
}

gp_status gp_pass_scan(gp_run *run, gp_operation operation, const gp_tensor *in,
                       const gp_tensor *out) {
    return fold(run, gp_queue_near(run, in), (gp_request){.operation = operation, .scans = true},
                in, NULL, (gp_axes)1 << (in->ndim - 1), out);
}

gp_status gp_reduce_to_values(gp_run *run, const gp_tensor *in, int count,
                              const gp_operation *operations, gp_value *values) {
    gp_tensor distinct = *in;
    gp_tensor_unbroadcast(&distinct);
    gp_tensor found = {.data = (char *)values,
                       .dtype = gp_default_result(operations[0], in->dtype),
                       .on_host = true,
                       .ndim = 1,
                       .shape = {count},
                       .strides = {sizeof *values}};
    memset(values, 0, count * sizeof *values);
    // Results are gathered on the GPU, so that there is one wait. A pass that wrote to the host
    // would also be cut into small chunks, as if its input were streamed.
    gp_tensor results = found;
    const bool gathers = !in->on_host;
    if (gathers) GP_TRY(gp_run_new(run, GP_SCRATCH, found.dtype, 1, found.shape, &results));
    for (int k = 0; k < count; k++) {
        gp_tensor one = results;
        gp_tensor_index(&one, 0, k);
        GP_TRY(gp_pass_reduce(run, gp_queue_near(run, in), operations[k], &distinct,
                              gp_all_axes(in->ndim), &one));
    }
    if (!gathers) return GP_OK;
    GP_TRY(gp_run_copy(run, &results, &found));
    return gp_run_free(run, &results);
}

gp_status gp_count_nonzero(gp_run *run, const gp_tensor *in, int64_t *count) {
    *count = 0;
    if (gp_tensor_size(in) == 0) return GP_OK;
    gp_value found;
    GP_TRY(gp_reduce_to_values(run, in, 1, &(gp_operation){GP_COUNT_NONZERO}, &found));
    memcpy(count, &found, sizeof *count);
    for (int dim = 0; dim < in->ndim; dim++) *count *= in->strides[dim] == 0 ? in->shape[dim] : 1;
    return GP_OK;
}
