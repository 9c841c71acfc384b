// cumsum, cumprod, their nan forms and scan.
#include "python/call/fold.h"

enum { NAME, ARRAY, AXIS, DTYPE, OUT, EXCLUSIVE, REVERSE, INITIAL, DEVICE, ARGUMENTS };

static int run_scan(gp_call *call, PyObject *const *args) {
    gp_request request = {.scans = true};
    GP_CHECK(gp_parse_operation(call, args[NAME], &request.operation));
    if (!gp_operation_scans(request.operation))
        return GP_RAISE(PyExc_ValueError, "%R does not scan", args[NAME]);
    const int exclusive = PyObject_IsTrue(args[EXCLUSIVE]);
    GP_CHECK(exclusive);
    request.needs_identity = exclusive;
    const int reverse = PyObject_IsTrue(args[REVERSE]);
    GP_CHECK(reverse);
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, &args[ARRAY], 1, args[OUT]));
    if (request.operation == GP_ADD && !exclusive && !reverse &&
        gp_folds_durations(call, args[DTYPE], args[INITIAL]))
        return gp_fold_durations(
            call, "cumsum",
            PyTuple_Pack(4, call->in[0].object, args[AXIS], args[OUT], args[DEVICE]));

    PyArrayObject *view = call->in[0].view;
    const npy_intp *strides = PyArray_STRIDES(view);
    gp_axes axes = 0;
    GP_CHECK(gp_parse_axes(args[AXIS], PyArray_NDIM(view), GP_AXIS_OF_SCALARS, &axes));
    const bool flattens = args[AXIS] == Py_None || PyArray_NDIM(view) == 0;
    gp_plan plan;
    gp_plan_start(&plan, PyArray_NDIM(view), PyArray_DIMS(view), flattens ? NULL : strides, axes,
                  flattens ? GP_FLAT : GP_SAME);
    plan.reversed = reverse;
    request.length = gp_plan_length(&plan);

    gp_recipe recipe;
    GP_CHECK(gp_fold_prepare(call, 1, &request, args[DTYPE], args[INITIAL], &recipe));
    recipe.spec.exclusive = exclusive;
    GP_CHECK(gp_fold_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, GP_SCANNING), "scan",
                                   &recipe));
    return gp_fold_run(call, &plan, &strides, &recipe);
}

// cumsum_after(line, out, device, nodes) continues a cumsum of floats. The nodes are the bytes of
// accumulators, and the line is no longer than the nearest of them.
static int run_cumsum_after(gp_call *call, PyObject *const *args) {
    enum { LINE, TARGET, WHERE, NODES };
    char *nodes = NULL;
    Py_ssize_t bytes = 0;
    GP_CHECK(PyBytes_AsStringAndSize(args[NODES], &nodes, &bytes));
    GP_CHECK(gp_call_open(call, args, 1, args[TARGET]));
    PyArrayObject *view = call->in[LINE].view;
    const npy_intp *strides = PyArray_STRIDES(view);
    gp_plan plan;
    gp_plan_start(&plan, PyArray_NDIM(view), PyArray_DIMS(view), NULL,
                  gp_all_axes(PyArray_NDIM(view)), GP_FLAT);
    gp_request request = {.operation = GP_ADD, .scans = true};
    gp_recipe recipe;
    GP_CHECK(gp_fold_prepare(call, 1, &request, (PyObject *)PyArray_DESCR(call->out.view), Py_None,
                             &recipe));
    recipe.earlier = nodes;
    recipe.earlier_count = (int)(bytes / recipe.accumulator_size);
    GP_CHECK(gp_call_choose_device(call, args[WHERE], gp_call_suits_gpu(call, GP_SCANNING)));
    return gp_fold_run(call, &plan, &strides, &recipe);
}

GP_OPERATION(scan, run_scan, ARGUMENTS)
GP_OPERATION(cumsum_after, run_cumsum_after, 4)

PyMethodDef gp_scan_methods[] = {
    GP_FAST_METHOD("scan", scan), GP_FAST_METHOD("cumsum_after", cumsum_after), {0}};
