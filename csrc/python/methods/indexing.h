// Indexing a DeviceArray, and assignment through an index. Basic indices give a view exactly where
// NumPy's would. Among them may be arrays, of integers or of bools.
#ifndef GP_PYTHON_METHODS_INDEXING_H
#define GP_PYTHON_METHODS_INDEXING_H

#include "python/base/common.h"

PyObject *gp_subscript(PyObject *self, PyObject *index);
PyObject *gp_item(PyObject *self, Py_ssize_t index);
int gp_assign_subscript(PyObject *self, PyObject *index, PyObject *value);

#endif
