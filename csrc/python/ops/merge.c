// merge.
#include "runtime/ops/merge.h"
#include "python/base/dtypes.h"
#include "python/call/ordering.h"

enum { FIRST, SECOND, DTYPE, INDEX, DEVICE, ARGUMENTS };

static int run_merge(gp_call *call, PyObject *const *args) {
    gp_merge_arguments a = {.wants_positions = args[INDEX] == Py_True};
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    for (int k = FIRST; k <= SECOND; k++) {
        GP_CHECK(gp_check_ordered(&call->in[k]));
        if (gp_array_describe(&call->in[k], &a.lines[k])->ndim != 1)
            return gp_raise_shape(PyExc_ValueError, "merge needs 1-d arrays, but one has shape %R",
                                  &call->in[k]);
    }
    call->descr = gp_descr_from(args[DTYPE], &a.dtype);
    if (call->descr == NULL) return -1;
    a.unit = call->descr;
    const int64_t longer = gp_max(a.lines[FIRST].shape[0], a.lines[SECOND].shape[0]);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_gpu_pays(GP_COMPUTING, longer)));
    return gp_call_run_ordering(call, args[DEVICE], gp_merge, &a, NULL);
}

GP_OPERATION(merge, run_merge, ARGUMENTS)

PyMethodDef gp_merge_methods[] = {GP_FAST_METHOD("merge", merge), {0}};
