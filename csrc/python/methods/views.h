// The methods of DeviceArray that give another shape, order or dtype. Each gives a view exactly
// where NumPy's would.
#ifndef GP_PYTHON_METHODS_VIEWS_H
#define GP_PYTHON_METHODS_VIEWS_H

#include "python/array/device_array.h"

// A copy of a 0-d array, which stands for a scalar.
PyObject *gp_copy_scalar(PyObject *self, gp_standing standing);

PyObject *gp_view_reshape(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *gp_view_ravel(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *gp_view_transpose(PyObject *self, PyObject *args);
PyObject *gp_view_as(PyObject *self, PyObject *dtype);

#endif
