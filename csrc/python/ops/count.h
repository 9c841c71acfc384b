// What the bindings of bincount, reduce_at and the histograms share.
#ifndef GP_PYTHON_OPS_COUNT_H
#define GP_PYTHON_OPS_COUNT_H

#include "python/call/algorithm.h"

// Raises TypeError for times and 8-bit floats. `role` names the array.
int gp_check_addable(const gp_array *array, const char *role);

// The same, and for complex numbers too.
int gp_check_real_weights(const gp_array *weights, const char *function);

// Sets the call's queue, by the number of keys or values in its first input that it must read.
int gp_choose_counting_device(gp_call *call, PyObject *device, bool has_weights, gp_effort effort);

// Their parts are summed apart, through views of their memory, so they cannot stay an expression.
int gp_compute_complex_weights(gp_call *call, int input);

#endif
