// Elementwise operations with broadcasting: ufuncs, where, and assignment.
#ifndef GP_PYTHON_OPS_MAP_H
#define GP_PYTHON_OPS_MAP_H

#include "python/call/call.h"
#include "python/ops/promotion.h"

// `out` and `device` may be None. The inputs of `where` are (x, y, condition).
PyObject *gp_apply_ufunc(gp_ufunc ufunc, PyObject *const *inputs, PyObject *out, PyObject *device);

// A step of a lazy expression (see call/record.h). `asked` is the result's dtype, or NULL.
PyObject *gp_record_ufunc(gp_ufunc ufunc, PyArray_Descr *asked, PyObject *const *inputs,
                          PyObject *device);

// Opens a call to compare an array with a scalar, and tells how that would be done. `reads` gets a
// dtype for each of GP_MAX_INPUTS.
int gp_open_comparison(gp_call *call, PyObject *name, PyObject *const *inputs, PyObject *device,
                       gp_map_spec *spec, gp_dtype *reads);

// target[...] = value. The second leaves the elements as they are where the bools of `mask`, which
// broadcast, are false.
int gp_assign(PyObject *target, PyObject *value);
int gp_assign_where(PyObject *target, PyObject *value, PyObject *mask);

#endif
