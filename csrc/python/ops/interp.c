// interp. The Python layer has checked the arguments, and has prepared the points for any period.
#include "runtime/ops/interp.h"
#include "python/call/algorithm.h"

enum { X, XS, YS, LEFT, RIGHT, PERIOD, DEVICE, ARGUMENTS };

// It is None, or a Python number.
static bool parse_end(PyObject *given, double parts[2]) {
    if (given == Py_None) return false;
    parts[0] = PyComplex_RealAsDouble(given);
    parts[1] = PyComplex_ImagAsDouble(given);
    return true;
}

static int run_interp(gp_call *call, PyObject *const *args) {
    gp_interp_arguments a = {0};
    call->streamed = GP_STREAMS(X);
    GP_CHECK(gp_call_open(call, args, 3, Py_None));
    gp_array_describe(&call->in[X], &a.x);
    gp_array_describe(&call->in[XS], &a.xs);
    gp_array_describe(&call->in[YS], &a.ys);
    a.table.parts = gp_dtype_kind(a.ys.dtype) == 'c' ? 2 : 1;
    a.table.has_left = parse_end(args[LEFT], a.table.left);
    a.table.has_right = parse_end(args[RIGHT], a.table.right);
    a.table.period = PyFloat_AsDouble(args[PERIOD]);
    if (PyErr_Occurred()) return -1;
    const bool is_short = gp_tensor_size(&a.xs) <= GP_SHORT_TABLE;
    // A GPU pays for the searches only if they outweigh the upload of the table.
    const bool gpu_pays = gp_call_suits_gpu(call, is_short ? GP_WEIGHING : GP_COMPUTING) &&
                          gp_tensor_size(&a.x) >= gp_tensor_size(&a.xs);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gpu_pays));
    return gp_call_run_algorithm(call, gp_interp, &a);
}

GP_OPERATION(interp, run_interp, ARGUMENTS)

PyMethodDef gp_interp_methods[] = {GP_FAST_METHOD("interp", interp), {0}};
