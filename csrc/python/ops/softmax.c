// softmax and log_softmax.
#include "python/call/algorithm.h"
#include "python/call/fold.h"
#include "runtime/ops/pairs.h"

enum { NAME, ARRAY, AXIS, DEVICE, ARGUMENTS };

static int run_softmax(gp_call *call, PyObject *const *args) {
    gp_request request = {0};
    GP_CHECK(gp_parse_operation(call, args[NAME], &request.operation));
    if (request.operation != GP_SOFTMAX && request.operation != GP_LOG_SOFTMAX)
        return GP_RAISE(PyExc_ValueError, "%R is not a softmax", args[NAME]);
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, &args[ARRAY], 1, Py_None));
    PyArrayObject *view = call->in[0].view;
    const int ndim = PyArray_NDIM(view);
    gp_axes axes = 0;
    GP_CHECK(gp_parse_axes(args[AXIS], ndim, GP_AXIS_TUPLES | GP_AXIS_OF_SCALARS, &axes));
    gp_plan plan;
    gp_plan_start(&plan, ndim, PyArray_DIMS(view), PyArray_STRIDES(view), axes, GP_SAME);

    gp_recipe recipe;
    GP_CHECK(gp_fold_prepare(call, 1, &request, Py_None, Py_None, &recipe));
    if (gp_plan_length(&plan) == 0)
        return GP_RAISE(PyExc_ValueError, "'%U' needs at least one element, but the axis is empty",
                        args[NAME]);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, GP_COMPUTING)));
    gp_array *result = &call->temporary;
    GP_CHECK(gp_array_new(call->place, call->descr, ndim, PyArray_DIMS(view), plan.order, result));
    if (PyArray_SIZE(view) == 0) return 0;

    gp_pair_work work = {
        .recipe = &recipe, .plan = &plan, .input_count = 1, .untouched = gp_fresh_pages(result)};
    gp_array_describe(&call->in[0], &work.in[0]);
    gp_array_describe(result, &work.out);
    return gp_call_run_algorithm(call, gp_softmax, &work);
}

GP_OPERATION(softmax, run_softmax, ARGUMENTS)

PyMethodDef gp_softmax_methods[] = {GP_FAST_METHOD("softmax", softmax), {0}};
