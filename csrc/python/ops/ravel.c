// ravel_multi_index and unravel_index. The Python layer has checked the sizes and the modes, which
// are tuples of at most GP_MAX_DIMS integers.
#include "runtime/ops/ravel.h"
#include "python/call/algorithm.h"

enum { INDICES, SIZES, MODES, IN_C_ORDER, DEVICE, ARGUMENTS };

static int parse_axes(PyObject *const *args, gp_coordinates *c) {
    c->count = (int)gp_min(PyTuple_Size(args[SIZES]), GP_MAX_DIMS);
    for (int k = 0; k < c->count && !PyErr_Occurred(); k++) {
        c->axes[k].size = PyLong_AsLongLong(PyTuple_GetItem(args[SIZES], k));
        if (args[MODES] != Py_None)
            c->axes[k].mode = (gp_index_mode)PyLong_AsLong(PyTuple_GetItem(args[MODES], k));
    }
    if (PyErr_Occurred()) return -1;
    if (gp_weigh_axes(c, args[IN_C_ORDER] == Py_True) >= 0) return 0;
    return GP_RAISE(PyExc_ValueError, "an array of shape %R would have 2**63 elements or more",
                    args[SIZES]);
}

// As in NumPy, even an empty list is refused, since it is read as floats.
static int check_indices(const gp_array *indices) {
    return gp_check_integers(indices, indices->object, PyExc_TypeError, "indices");
}

// The indices are a tuple, with an array for each axis.
static int run_ravel(gp_call *call, PyObject *const *args) {
    gp_coordinates c = {0};
    GP_CHECK(parse_axes(args, &c));
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, NULL, 0, Py_None));
    GP_CHECK(gp_call_add_columns(call, args[INDICES]));
    if (call->column_count != c.count || c.count == 0)
        return GP_RAISE(PyExc_ValueError,
                        "multi_index must have an array for each of the %d axes, but it has %zd",
                        c.count, call->column_count);
    for (int k = 0; k < c.count; k++) GP_CHECK(check_indices(&call->columns[k]));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    c.indices = gp_call_describe_columns(call);
    const int status =
        c.indices == NULL ? -1 : gp_call_run_algorithm(call, gp_ravel_multi_index, &c);
    PyMem_Free(c.indices);
    return status;
}

static int run_unravel(gp_call *call, PyObject *const *args) {
    gp_tensor flat;
    gp_coordinates c = {.indices = &flat};
    GP_CHECK(parse_axes(args, &c));
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    GP_CHECK(check_indices(&call->in[INDICES]));
    gp_array_describe(&call->in[INDICES], &flat);
    if (c.count == 0 && flat.ndim > 0)
        return gp_raise_shape(PyExc_ValueError,
                              "the shape () takes a single index, not indices of shape %R",
                              &call->in[INDICES]);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    call->returns_tuple = true;
    GP_CHECK(gp_call_run_algorithm(call, gp_unravel_index, &c));
    if (c.count == 0) call->answer = PyTuple_New(0);
    return PyErr_Occurred() ? -1 : 0;
}

GP_OPERATION(ravel_multi_index, run_ravel, ARGUMENTS)
GP_OPERATION(unravel_index, run_unravel, ARGUMENTS)

PyMethodDef gp_ravel_methods[] = {GP_FAST_METHOD("ravel_multi_index", ravel_multi_index),
                                  GP_FAST_METHOD("unravel_index", unravel_index),
                                  {0}};
