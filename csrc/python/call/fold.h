// What the bindings of reduce, dot and scan share.
#ifndef GP_PYTHON_CALL_FOLD_H
#define GP_PYTHON_CALL_FOLD_H

#include "python/call/call.h"

#include "runtime/recipe.h"

// Finds an operation by the name that the Python layer has for it, or takes a gp.Operator.
int gp_parse_operation(gp_call *call, PyObject *name, gp_operation *operation);

// Whether the call has durations, and no `dtype` or `initial`. Their sums are composed by a
// function of gpuprim/_ops/_durations.py, whose result becomes the call's. `arguments` is a new
// tuple.
bool gp_folds_durations(const gp_call *call, PyObject *dtype, PyObject *initial);
int gp_fold_durations(gp_call *call, const char *function, PyObject *arguments);

// Completes a request whose operation, length and ddof are set, and sets the call's result dtype.
// The first `operands` inputs are folded. `dtype` and `initial` are the user's arguments, and may
// be None.
int gp_fold_prepare(gp_call *call, int operands, gp_request *request, PyObject *dtype,
                    PyObject *initial, gp_recipe *recipe);

// Sets the call's queue. A user's operator gets its kernels for the named function, and "auto"
// takes a GPU for it if there is one.
int gp_fold_choose_device(gp_call *call, PyObject *device, bool gpu_is_faster, const char *function,
                          gp_recipe *recipe);

// Runs the recipe as a scan or a reduction, whichever fits the plan's form. `strides` has an array
// for each input.
int gp_fold_run(gp_call *call, const gp_plan *plan, const npy_intp *const *strides,
                const gp_recipe *recipe);

#endif
