// Assignment to an array, which reads its value as NumPy would.
#ifndef GP_PYTHON_OPS_ASSIGNMENT_H
#define GP_PYTHON_OPS_ASSIGNMENT_H

#include "python/call/call.h"

// target[...] = value, or only where `mask` is true unless that is NULL. An array is converted as
// by astype, but scalars and lists must be in the range of the target's dtype.
int gp_assign_checked(PyObject *target, PyObject *value, PyObject *mask);

// For a put into the call's `out`. The first adds an input that is read by those same rules. Both
// replace an input that overlaps `out` with a copy, and describe it in `tensor`.
int gp_call_add_values(gp_call *call, PyObject *value, gp_tensor *tensor);
int gp_call_set_apart(const gp_call *call, gp_array *input, gp_tensor *tensor);

#endif
