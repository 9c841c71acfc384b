// average(array, weights, axes, keepdims, device) gives None unless runtime/ops/average.h takes
// the two.
#include "runtime/ops/average.h"
#include "python/call/algorithm.h"

enum { ARRAY, WEIGHTS, AXES, KEEPDIMS, DEVICE, ARGUMENTS };

static bool suits(const gp_array *array, const gp_array *weights) {
    return array->place >= 0 && weights->place == array->place && weights->dtype == array->dtype &&
           (array->dtype == GP_F32 || array->dtype == GP_F64) && PyArray_SIZE(array->view) > 0 &&
           PyArray_SAMESHAPE(array->view, weights->view);
}

static int run_average(gp_call *call, PyObject *const *args) {
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    if (!suits(&call->in[ARRAY], &call->in[WEIGHTS])) return gp_call_decline(call);
    const int keepdims = PyObject_IsTrue(args[KEEPDIMS]);
    GP_CHECK(keepdims);
    bool has_weight = false;
    gp_average_arguments a = {.has_weight = &has_weight};
    const gp_tensor *array = gp_array_describe(&call->in[ARRAY], &a.array);
    gp_array_describe(&call->in[WEIGHTS], &a.weights);
    GP_CHECK(gp_parse_axes(args[AXES], array->ndim, GP_AXIS_TUPLES, &a.axes));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));

    gp_plan plan;
    gp_plan_start(&plan, array->ndim, array->shape, array->strides, a.axes,
                  keepdims ? GP_KEPT : GP_DROPPED);
    npy_intp shape[GP_MAX_DIMS];
    int order[GP_MAX_DIMS];
    const int ndim = gp_plan_result_shape(&plan, shape, order);
    GP_CHECK(gp_array_new(call->place, PyArray_DESCR(call->in[ARRAY].view), ndim, shape, order,
                          &call->temporary));
    gp_array_describe(&call->temporary, &a.out);
    for (int dim = ndim - 1; keepdims && dim >= 0; dim--)
        if (a.axes >> dim & 1) gp_tensor_index(&a.out, dim, 0);
    GP_CHECK(gp_call_run_algorithm(call, gp_average, &a));
    if (has_weight) return 0;
    return GP_RAISE(PyExc_ZeroDivisionError,
                    "the weights sum to zero, so they cannot be normalised");
}

GP_OPERATION(average, run_average, ARGUMENTS)

PyMethodDef gp_average_methods[] = {GP_FAST_METHOD("average", average), {0}};
