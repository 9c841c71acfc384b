// Copies of an array in another dtype, order or place.
#ifndef GP_PYTHON_CALL_TRANSFER_H
#define GP_PYTHON_CALL_TRANSFER_H

#include "python/array/array.h"

// As gp.astype. `out` and `device` may be None.
PyObject *gp_astype(PyObject *array, PyObject *dtype, bool copy, PyObject *out, PyObject *device);

// A copy at `place` in native byte order, with the array's order of dimensions or in C order.
// `out` is None, or an array there to hold the copy.
PyObject *gp_copy_to(PyObject *array, int place, bool in_c_order, PyObject *out);

// Converts a finished result into `out`, which may have been an input, so Ctrl-C lets this finish.
PyObject *gp_deliver(PyObject *result, PyObject *out);

// Replaces the array with a copy at `place`, unless the engine there can use it where it is.
int gp_array_bring(gp_array *array, int place, bool in_c_order);

// A copy of a NumPy array on a device. If it is small and plain, the call does not wait.
PyObject *gp_upload_inline(PyObject *array, int device);

// The astype of a lazy expression (see record.h).
PyObject *gp_record_astype(PyObject *layout, PyObject *dtype, PyObject *device);

#endif
