// repeat.
#include "runtime/ops/repeat.h"
#include "python/call/algorithm.h"

enum { ARRAY, REPEATS, AXIS, DEVICE, ARGUMENTS };

static int run_repeat(gp_call *call, PyObject *const *args) {
    gp_repeat_arguments a = {0};
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    GP_CHECK(gp_check_integers(&call->in[REPEATS], args[REPEATS], PyExc_TypeError, "repeats"));
    gp_array_describe(&call->in[ARRAY], &a.array);
    if (gp_array_describe(&call->in[REPEATS], &a.repeats)->ndim == 0)
        gp_tensor_insert(&a.repeats, 0, 1);
    a.flattens = args[AXIS] == Py_None || a.array.ndim == 0;
    if (args[AXIS] != Py_None)
        GP_CHECK(gp_parse_axis(args[AXIS], a.flattens ? 1 : a.array.ndim, &a.axis));
    const npy_intp length = a.flattens ? gp_tensor_size(&a.array) : a.array.shape[a.axis];
    if (a.repeats.ndim > 1 || (a.repeats.shape[0] != 1 && a.repeats.shape[0] != length))
        return gp_raise_shapes(PyExc_ValueError, "repeats of shape %R do not broadcast to %R",
                               a.repeats.ndim, a.repeats.shape, 1, &length);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    return gp_call_run_algorithm(call, gp_repeat, &a);
}

GP_OPERATION(repeat, run_repeat, ARGUMENTS)

PyMethodDef gp_repeat_methods[] = {GP_FAST_METHOD("repeat", repeat), {0}};
