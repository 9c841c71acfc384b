// sum, mean, var, max, argmax, any and the other reductions of one array.
#include "python/array/device_array.h"
#include "python/call/algorithm.h"
#include "python/call/broadcast.h"
#include "python/call/fold.h"
#include "runtime/ops/pairs.h"

// SECOND is a mask, or the weights of a dot or a logsumexp. True means that there is neither.
enum { NAME, ARRAY, SECOND, AXIS, DTYPE, OUT, KEEPDIMS, INITIAL, DDOF, DEVICE, ARGUMENTS };

static bool takes_weights(gp_operation operation) {
    return operation == GP_LOGSUMEXP || operation == GP_SIGNED_LOGSUMEXP || operation == GP_DOT;
}

static bool tests_truth(gp_operation operation) {
    return operation == GP_ANY || operation == GP_ALL || operation == GP_COUNT_NONZERO;
}

static int axis_rules(gp_operation operation) {
    if (gp_operation_finds_position(operation)) return GP_AXIS_OF_SCALARS;
    if (operation == GP_MEAN || operation == GP_VAR || operation == GP_STD) return GP_AXIS_TUPLES;
    return GP_AXIS_TUPLES | GP_AXIS_OF_SCALARS;
}

// These do not depend on the values.
static int check_length(const gp_request *request, PyObject *const *args) {
    const gp_operation operation = request->operation;
    if (gp_operation_measures_spread(operation) && (double)request->length <= request->ddof)
        return PyErr_WarnEx(PyExc_RuntimeWarning, "Degrees of freedom <= 0 for slice",
                            GP_USER_FRAME);
    if (request->has_mask && gp_operation_orders(operation) && args[INITIAL] == Py_None)
        return GP_RAISE(PyExc_ValueError,
                        "'%U' has no identity, so where= needs initial=", args[NAME]);
    if (request->length > 0) return 0;
    if (operation == GP_MEAN || operation == GP_NANMEAN)
        return PyErr_WarnEx(PyExc_RuntimeWarning, "Mean of empty slice", GP_USER_FRAME);
    const bool needs_element =
        gp_operation_orders(operation) || gp_operation_gives_pairs(operation);
    if (!needs_element || args[INITIAL] != Py_None) return 0;
    return GP_RAISE(PyExc_ValueError, "'%U' needs at least one element, but the axis is empty",
                    args[NAME]);
}

static int check_index_out(const gp_call *call) {
    if (call->out.object == NULL) return 0;
    PyArray_Descr *descr = PyArray_DESCR(call->out.view);
    if (PyArray_CanCastTypeTo(descr, call->descr, NPY_SAFE_CASTING)) return 0;
    return GP_RAISE(PyExc_TypeError, "out must have a dtype that indices can have, not %S", descr);
}

// An np.matrix that is reduced along an axis keeps two dimensions, unless `out` has fewer.
static int keeps_dimensions(const gp_call *call, PyObject *const *args) {
    const int asked = PyObject_IsTrue(args[KEEPDIMS]);
    if (asked != 0 || args[AXIS] == Py_None || PyArray_CheckExact(args[ARRAY]) ||
        !PyArray_Check(args[ARRAY]) || (call->out.view != NULL && PyArray_NDIM(call->out.view) < 2))
        return asked;
    PyObject *matrix = gp_import("numpy", "matrix");
    const int is_matrix = matrix == NULL ? -1 : PyObject_IsInstance(args[ARRAY], matrix);
    Py_XDECREF(matrix);
    return is_matrix;
}

// As in NumPy, a list or a Python number is converted to bools, and an array must have them.
static int check_mask(const gp_call *call, PyObject *given) {
    PyArrayObject *array = call->in[0].view;
    PyArrayObject *mask = call->in[1].view;
    GP_CHECK(gp_refuse_nulls(&call->in[1]));
    if (call->in[1].dtype != GP_BOOL && PyObject_HasAttrString(given, "dtype"))
        return GP_RAISE(PyExc_TypeError, "where must be bools, not %S", PyArray_DESCR(mask));
    GP_CHECK(gp_check_has_truth(&call->in[1]));
    bool fits = PyArray_NDIM(mask) <= PyArray_NDIM(array);
    for (int k = 1; fits && k <= PyArray_NDIM(mask); k++) {
        const npy_intp size = PyArray_DIM(mask, PyArray_NDIM(mask) - k);
        fits = size == 1 || size == PyArray_DIM(array, PyArray_NDIM(array) - k);
    }
    if (fits) return 0;
    return gp_raise_shapes(PyExc_ValueError, "where has shape %R, which does not broadcast to %R",
                           PyArray_NDIM(mask), PyArray_DIMS(mask), PyArray_NDIM(array),
                           PyArray_DIMS(array));
}

static int open_inputs(gp_call *call, PyObject *const *args, gp_request *request) {
    const gp_operation operation = request->operation;
    const bool has_second = args[SECOND] != Py_True || operation == GP_DOT;
    request->has_weights = has_second && takes_weights(operation);
    request->has_mask = has_second && !takes_weights(operation);
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, &args[ARRAY], 1 + has_second, args[OUT]));
    if (tests_truth(operation)) GP_CHECK(gp_refuse_nulls(&call->in[0]));
    return request->has_mask ? check_mask(call, args[SECOND]) : 0;
}

// Inputs that are broadcast are uploaded and converted once, and their copies have other strides.
static int prepare_repeated(gp_call *call, const gp_recipe *recipe, gp_broadcast *all) {
    const npy_intp size = PyArray_OverflowMultiplyList(all->shape, all->ndim);
    for (int k = 0; k < call->input_count; k++) {
        const bool is_mask = k == 1 && recipe->spec.params.has_mask;
        if (PyArray_SIZE(call->in[k].view) < size)
            GP_CHECK(gp_prepare_repeated(call, k, is_mask ? GP_BOOL : recipe->reads));
    }
    return gp_broadcast_arrays(call, call->input_count, false, all);
}

static int reduce_to_pairs(gp_call *call, const gp_plan *plan, const gp_recipe *recipe) {
    gp_pair_work work = {.recipe = recipe, .plan = plan, .input_count = call->input_count};
    for (int k = 0; k < call->input_count; k++)
        gp_tensor_broadcast(gp_array_describe(&call->in[k], &work.in[k]), plan->ndim, plan->shape);
    GP_CHECK(gp_call_run_algorithm(call, gp_reduce_to_pairs, &work));
    for (Py_ssize_t k = 0; k < 2; k++) {
        PyObject *array = PySequence_GetItem(call->results, k);
        PyObject *result = call->place == GP_HOST ? PyArray_Return((PyArrayObject *)array)
                                                  : gp_device_array_as_scalar(array, GP_SCALAR);
        GP_CHECK(result == NULL ? -1 : PyList_SetItem(call->results, k, result));
    }
    return 0;
}

static bool suits_gpu(const gp_call *call, gp_operation operation) {
    if (operation == GP_LOGSUMEXP || operation == GP_SIGNED_LOGSUMEXP)
        return gp_call_suits_gpu(call, GP_WEIGHING);
    return gp_operation_measures_spread(operation) && gp_call_suits_gpu(call, GP_EVALUATING);
}

static int run_reduce(gp_call *call, PyObject *const *args) {
    gp_request request = {.ddof = PyFloat_AsDouble(args[DDOF])};
    if (PyErr_Occurred()) return -1;
    GP_CHECK(gp_parse_operation(call, args[NAME], &request.operation));
    const gp_operation operation = request.operation;
    GP_CHECK(open_inputs(call, args, &request));
    const int keepdims = keeps_dimensions(call, args);
    GP_CHECK(keepdims);
    if ((operation == GP_ADD || operation == GP_MEAN) &&
        gp_folds_durations(call, args[DTYPE], args[INITIAL]))
        return gp_fold_durations(call, "reduce",
                                 PyTuple_Pack(7, args[NAME], call->in[0].object, args[SECOND],
                                              args[AXIS], args[OUT], args[KEEPDIMS], args[DEVICE]));

    PyArrayObject *view = call->in[0].view;
    int ndim = PyArray_NDIM(view);
    const npy_intp *shape = PyArray_DIMS(view);
    const npy_intp *strides[] = {PyArray_STRIDES(view), NULL};
    gp_broadcast all;
    if (call->input_count == 2) {
        GP_CHECK(gp_broadcast_arrays(call, 2, false, &all));
        ndim = all.ndim, shape = all.shape, strides[0] = all.strides[0],
        strides[1] = all.strides[1];
    }
    gp_axes axes = 0;
    GP_CHECK(gp_parse_axes(args[AXIS], ndim, axis_rules(operation), &axes));
    // A flat position counts in C order, a user's operator need not commute, and an array that its
    // weights broadcast has no order of its own.
    const bool in_c_order = (gp_operation_finds_position(operation) && args[AXIS] == Py_None) ||
                            (operation == GP_CUSTOM && (axes & (axes - 1)) != 0) ||
                            PyArray_SIZE(view) != PyArray_OverflowMultiplyList(shape, ndim);
    gp_plan plan;
    gp_plan_start(&plan, ndim, shape, in_c_order ? NULL : strides[0], axes,
                  keepdims ? GP_KEPT : GP_DROPPED);
    request.length = gp_plan_length(&plan);
    request.needs_identity = request.length == 0;

    gp_recipe recipe;
    GP_CHECK(gp_fold_prepare(call, 1 + request.has_weights, &request, args[DTYPE], args[INITIAL],
                             &recipe));
    GP_CHECK(check_length(&request, args));
    if (gp_operation_finds_position(operation)) GP_CHECK(check_index_out(call));
    GP_CHECK(
        gp_fold_choose_device(call, args[DEVICE], suits_gpu(call, operation), "reduce", &recipe));
    if (call->input_count == 2) GP_CHECK(prepare_repeated(call, &recipe, &all));
    if (gp_operation_gives_pairs(operation)) return reduce_to_pairs(call, &plan, &recipe);
    if (gp_is_on_gpu(&call->queue) && call->in[0].source == NULL)
        gp_recipe_read_unconverted(&request, &recipe);
    return gp_fold_run(call, &plan, strides, &recipe);
}

GP_OPERATION(reduce, run_reduce, ARGUMENTS)

PyMethodDef gp_reduce_methods[] = {GP_FAST_METHOD("reduce", reduce), {0}};
