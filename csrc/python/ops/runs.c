// run_length_encode and reduce_by_key.
#include "runtime/ops/runs.h"
#include "python/call/algorithm.h"
#include "python/ops/segment.h"

static int refuse_lengths(const gp_call *call, const char *role) {
    PyObject *shapes = PyList_New(call->column_count);
    for (Py_ssize_t k = 0; shapes != NULL && k < call->column_count; k++) {
        PyArrayObject *view = call->columns[k].view;
        PyObject *shape = PyArray_IntTupleFromIntp(PyArray_NDIM(view), PyArray_DIMS(view));
        if (shape == NULL || PyList_SetItem(shapes, k, shape) < 0) Py_CLEAR(shapes);
    }
    if (shapes != NULL)
        PyErr_Format(PyExc_ValueError, "the columns of %s differ in length: their shapes are %R",
                     role, shapes);
    Py_XDECREF(shapes);
    return -1;
}

// `role` names the columns in errors.
static int check_columns(const gp_call *call, const char *role) {
    for (const gp_array *column = call->columns; column < call->columns + call->column_count;
         column++) {
        PyArrayObject *view = column->view, *first = call->columns->view;
        if (PyArray_NDIM(view) == 0)
            return GP_RAISE(PyExc_ValueError,
                            "runs lie along axis 0, which a scalar does not have");
        if (column->dtype == GP_E4M3 || column->dtype == GP_E5M2)
            return GP_RAISE(PyExc_TypeError, "%s cannot be compared as %S: convert to float16",
                            role, PyArray_DESCR(view));
        if (PyArray_DIM(view, 0) != PyArray_DIM(first, 0)) return refuse_lengths(call, role);
    }
    return 0;
}

static int run_run_length_encode(gp_call *call, PyObject *const *args) {
    enum { COLUMNS, DEVICE };
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, NULL, 0, Py_None));
    GP_CHECK(gp_call_add_columns(call, args[COLUMNS]));
    GP_CHECK(check_columns(call, "a"));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE],
                                   gp_gpu_pays(GP_COMPACTING, PyArray_SIZE(call->columns->view))));
    gp_tensor *columns = gp_call_describe_columns(call);
    const gp_key_columns keys = {columns, call->column_count};
    const int status =
        columns == NULL ? -1 : gp_call_run_algorithm(call, gp_run_length_encode, &keys);
    PyMem_Free(columns);
    return status;
}

static int run_reduce_by_key(gp_call *call, PyObject *const *args) {
    enum { COLUMNS, VALUES, OPERATOR, DEVICE };
    gp_request request = {0};
    GP_CHECK(gp_parse_operation(call, args[OPERATOR], &request.operation));
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, &args[VALUES], 1, Py_None));
    GP_CHECK(gp_call_add_columns(call, args[COLUMNS]));
    GP_CHECK(check_columns(call, "keys"));
    PyArrayObject *keys = call->columns->view, *values = call->in[0].view;
    if (PyArray_NDIM(values) == 0 || PyArray_DIM(values, 0) != PyArray_DIM(keys, 0))
        return gp_raise_shapes(
            PyExc_ValueError, "keys of shape %R and values of shape %R differ in length",
            PyArray_NDIM(keys), PyArray_DIMS(keys), PyArray_NDIM(values), PyArray_DIMS(values));
    gp_recipe recipe;
    gp_keyed_fold a = {0};
    GP_CHECK(gp_fold_prepare(call, 1, &request, Py_None, Py_None, &recipe));
    GP_CHECK(gp_prepare_segment_fold(call, &request, &recipe, args[DEVICE], &a.fold));
    gp_tensor *columns = gp_call_describe_columns(call);
    a.keys = (gp_key_columns){columns, call->column_count};
    const int status = columns == NULL ? -1 : gp_call_run_algorithm(call, gp_reduce_by_key, &a);
    PyMem_Free(columns);
    return status;
}

GP_OPERATION(run_length_encode, run_run_length_encode, 2)
GP_OPERATION(reduce_by_key, run_reduce_by_key, 4)

PyMethodDef gp_runs_methods[] = {
    GP_FAST_METHOD("run_length_encode", run_length_encode),
    GP_FAST_METHOD("reduce_by_key", reduce_by_key),
    {0},
};
