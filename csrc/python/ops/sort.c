// sort, argsort and lexsort.
#include "python/call/ordering.h"
#include "runtime/ops/ordering.h"

enum { ARRAY, AXIS, DESCENDING, DEVICE, ARGUMENTS };

static bool is_fortran_ordered(const gp_tensor *array) {
    return array->ndim > 1 && 0 < array->strides[0] &&
           array->strides[0] < array->strides[array->ndim - 1];
}

static int run_sorting(gp_call *call, PyObject *const *args, int list) {
    gp_tensor array;
    gp_line_ordering a = {
        .keys = &array, .count = 1, .descending = args[DESCENDING] == Py_True, .list = list};
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    GP_CHECK(gp_check_ordered(&call->in[ARRAY]));
    gp_array_describe(&call->in[ARRAY], &array);
    // As in NumPy, argsort takes a scalar for a line of one.
    a.flattens = args[AXIS] == Py_None || (array.ndim == 0 && list == GP_POSITIONS);
    const int ndim = a.flattens ? 1 : array.ndim;
    if (args[AXIS] != Py_None) GP_CHECK(gp_parse_axis(args[AXIS], ndim, &a.axis));
    const int64_t length = a.flattens ? gp_tensor_size(&array) : array.shape[a.axis];
    const gp_effort effort = gp_effort_of_sorting(length, list == GP_POSITIONS);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, effort)));

    // As in NumPy, sort keeps Fortran order: it sorts the transpose, and transposes the result.
    const bool transposes = list == GP_VALUES && !a.flattens && is_fortran_ordered(&array);
    if (transposes) {
        for (int dim = 0; dim < ndim; dim++) gp_tensor_move_axis(&array, ndim - 1, dim);
        a.axis = ndim - 1 - a.axis;
    }
    const gp_footprint footprint = {gp_tensor_size(&array), gp_dtype_size(array.dtype),
                                    list == GP_POSITIONS ? 2 : 0, array.ndim > 1};
    GP_CHECK(gp_call_run_ordering(call, args[DEVICE], gp_sort, &a, &footprint));
    if (!transposes) return 0;
    return gp_array_replace(&call->temporary, PyObject_GetAttrString(call->temporary.object, "T"));
}

static int run_sort(gp_call *call, PyObject *const *args) {
    return run_sorting(call, args, GP_VALUES);
}

static int run_argsort(gp_call *call, PyObject *const *args) {
    return run_sorting(call, args, GP_POSITIONS);
}

// ---- lexsort. Its keys are a tuple of arrays, or one array with a key in each row. ----

static int64_t count_stacked_keys(const gp_array *table) {
    if (PyArray_NDIM(table->view) == 0) return 0;
    // A key that repeats the one before it, or has no elements, cannot change the order.
    const bool matter = PyArray_SIZE(table->view) > 0 && PyArray_STRIDE(table->view, 0) != 0;
    return gp_min(PyArray_DIM(table->view, 0), matter ? INT64_MAX : 1);
}

static int check_keys(const gp_call *call, gp_footprint *footprint) {
    for (const gp_array *key = call->columns; key < call->columns + call->column_count; key++) {
        PyArrayObject *view = key->view, *first = call->columns->view;
        if (!PyArray_SAMESHAPE(view, first))
            return gp_raise_shapes(
                PyExc_ValueError, "all keys must have the same shape, but they have [%R, %R]",
                PyArray_NDIM(first), PyArray_DIMS(first), PyArray_NDIM(view), PyArray_DIMS(view));
        GP_CHECK(gp_check_ordered(key));
        footprint->element_size = (int)gp_max(footprint->element_size, gp_dtype_size(key->dtype));
    }
    return 0;
}

static int run_lexsort(gp_call *call, PyObject *const *args) {
    enum { KEYS, KEYS_AXIS, KEYS_DEVICE };
    gp_line_ordering a = {.stacked = !PyTuple_Check(args[KEYS]), .list = GP_POSITIONS};
    GP_CHECK(gp_call_open(call, NULL, 0, Py_None));
    PyObject *arrays = a.stacked ? PyTuple_Pack(1, args[KEYS]) : Py_NewRef(args[KEYS]);
    int status = arrays == NULL ? -1 : gp_call_add_columns(call, arrays);
    Py_XDECREF(arrays);
    GP_CHECK(status);
    a.count = a.stacked ? count_stacked_keys(call->columns) : call->column_count;
    if (a.count == 0)
        return GP_RAISE(PyExc_TypeError, "lexsort needs a sequence of at least one key");

    PyArrayObject *first = call->columns->view;
    const int ndim = PyArray_NDIM(first) - a.stacked;
    gp_footprint footprint = {PyArray_SIZE(first) / (a.stacked ? PyArray_DIM(first, 0) : 1), 0,
                              a.count == 1 ? 2 : 5, ndim > 1};
    GP_CHECK(check_keys(call, &footprint));
    GP_CHECK(gp_call_choose_device(call, args[KEYS_DEVICE],
                                   gp_gpu_pays(GP_SORTING, footprint.elements)));
    GP_CHECK(gp_parse_axis(args[KEYS_AXIS], (int)gp_max(ndim, 1), &a.axis));
    gp_tensor *keys = gp_call_describe_columns(call);
    a.keys = keys;
    status =
        keys == NULL ? -1 : gp_call_run_ordering(call, args[KEYS_DEVICE], gp_sort, &a, &footprint);
    PyMem_Free(keys);
    return status;
}

GP_OPERATION(sort, run_sort, ARGUMENTS)
GP_OPERATION(argsort, run_argsort, ARGUMENTS)
GP_OPERATION(lexsort, run_lexsort, 3)

PyMethodDef gp_sort_methods[] = {
    GP_FAST_METHOD("sort", sort),
    GP_FAST_METHOD("argsort", argsort),
    GP_FAST_METHOD("lexsort", lexsort),
    {0},
};
