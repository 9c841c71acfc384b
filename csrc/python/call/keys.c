#include "python/call/keys.h"

// Puts the column's name before the message of the exception that is set.
static int name_column(const char *name) {
    const bool is_type_error = PyErr_ExceptionMatches(PyExc_TypeError);
    if (!is_type_error && PyErr_Occurred() != PyExc_ValueError) return -1;
    PyObject *error = gp_take_exception();
    if (!is_type_error)
        PyErr_Format(PyExc_ValueError, "cannot compare rows by %s: %S", name, error);
    else
        PyErr_Format(
            PyExc_TypeError,
            "cannot compare rows by %s (%S). Pass numbers, bools or times: for text or "
            "categories, their codes, as pandas.factorize or np.unique(return_inverse=True) gives",
            name, error);
    Py_DECREF(error);
    return -1;
}

static int check_column(const gp_array *column, const gp_array *first, const char *name,
                        const char *role) {
    PyArrayObject *view = column->view;
    if (gp_dtype_kind(column->dtype) == 'c')
        return GP_RAISE(
            PyExc_TypeError,
            "%s has complex numbers, which have no order: pass their real and imaginary "
            "parts as two columns",
            name);
    if (column->dtype == GP_E4M3 || column->dtype == GP_E5M2)
        return GP_RAISE(PyExc_TypeError,
                        "%s is of %S, which gpuprim does not order: convert it to float16", name,
                        PyArray_DESCR(view));
    if (PyArray_NDIM(view) != 1)
        return GP_RAISE(PyExc_ValueError,
                        "%s must be 1-d, not %d-d: pass several columns as a tuple of 1-d arrays",
                        name, PyArray_NDIM(view));
    if (PyArray_DIM(view, 0) == PyArray_DIM(first->view, 0)) return 0;
    return GP_RAISE(
        PyExc_ValueError,
        "%s has %zd rows, but %s[0] has %zd: every column needs one element for each row", name,
        PyArray_DIM(view, 0), role, PyArray_DIM(first->view, 0));
}

int gp_call_add_keys(gp_call *call, PyObject *columns, const char *role, bool is_tuple) {
    const Py_ssize_t first = call->column_count, count = PyTuple_Size(columns);
    GP_CHECK(count);
    GP_CHECK(gp_call_reserve_columns(call, count));
    for (Py_ssize_t k = 0; k < count; k++) {
        char name[64];
        PyOS_snprintf(name, sizeof name, is_tuple ? "%s[%zd]" : "%s", role, k);
        if (gp_call_add_column(call, PyTuple_GetItem(columns, k)) < 0) return name_column(name);
        GP_CHECK(check_column(&call->columns[first + k], &call->columns[first], name, role));
    }
    return 0;
}
