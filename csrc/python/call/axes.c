#include "python/call/axes.h"

int gp_parse_axis(PyObject *axis, int ndim, int *dim) {
    if (!PyIndex_Check(axis) || PyBool_Check(axis))
        return GP_RAISE(PyExc_TypeError, "an axis must be an integer, not %R", axis);
    int64_t number = 0;
    GP_CHECK(gp_parse_clamped(axis, &number));
    if (number >= -ndim && number < ndim) {
        *dim = (int)(number < 0 ? number + ndim : number);
        return 0;
    }
    PyObject *error = PyObject_CallFunction(gp_axis_error, "ni", number, ndim);
    if (error != NULL) PyErr_SetObject(gp_axis_error, error);
    Py_XDECREF(error);
    return -1;
}

int gp_parse_axes(PyObject *axis, int ndim, int flags, gp_axes *axes) {
    *axes = gp_all_axes(ndim);
    if (axis == Py_None) return 0;
    int dim = 0;
    if (!(flags & GP_AXIS_TUPLES) || !PyTuple_Check(axis)) {
        GP_CHECK(gp_parse_axis(axis, ndim == 0 && (flags & GP_AXIS_OF_SCALARS) ? 1 : ndim, &dim));
        *axes &= (gp_axes)1 << dim;
        return 0;
    }
    *axes = 0;
    for (Py_ssize_t k = 0; k < PyTuple_Size(axis); k++) {
        GP_CHECK(gp_parse_axis(PyTuple_GetItem(axis, k), ndim, &dim));
        if (*axes >> dim & 1)
            return GP_RAISE(PyExc_ValueError, "axis %R names one axis twice", axis);
        *axes |= (gp_axes)1 << dim;
    }
    return 0;
}
