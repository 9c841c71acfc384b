// Planning a job of the engines' `times` entry. The Python layer knows the units and NumPy's rules
// for them (gpuprim/_array/_times.py).
#ifndef GP_PYTHON_CALL_TIMES_H
#define GP_PYTHON_CALL_TIMES_H

#include "python/base/dtypes.h"

#include "core/work.h"

// It starts as zeros, and owns its references.
typedef struct gp_times_plan {
    gp_times_spec spec;                           // all but where each operand comes from
    PyArray_Descr *reads[GP_MAX_INPUTS], *result; // in which the entry takes and gives elements
} gp_times_plan;

// Whether a number or a time has to be converted on its way to `to`, which is a time's dtype.
bool gp_converts_to_time(PyArray_Descr *from, PyArray_Descr *to);

// Each of `types` is an array's descriptor, or the type of a Python number. `out` may be NULL.
// Raises TypeError if NumPy's function of that name is not defined for them.
int gp_plan_time_function(const char *name, PyObject *const *types, int count, PyArray_Descr *out,
                          gp_times_plan *plan);

// Converts as astype does. There is one operand, or there are those of `where`.
int gp_plan_time_conversion(PyObject *const *types, int count, PyArray_Descr *to,
                            gp_times_plan *plan);

void gp_times_plan_release(gp_times_plan *plan);

#endif
