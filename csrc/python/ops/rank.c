// rankdata.
#include "runtime/ops/rank.h"
#include "python/call/ordering.h"

enum { ARRAY, METHOD, AXIS, NAN_POLICY, DEVICE, ARGUMENTS };

static int run_rankdata(gp_call *call, PyObject *const *args) {
    int method = 0, nan_policy = 0;
    if (!PyArg_Parse(args[METHOD], "i", &method) ||
        !PyArg_Parse(args[NAN_POLICY], "i", &nan_policy))
        return -1;
    gp_rank_arguments a = {.flattens = args[AXIS] == Py_None,
                           .method = (gp_rank_method)method,
                           .nan_policy = (gp_nan_policy)nan_policy};
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    GP_CHECK(gp_check_ordered(&call->in[ARRAY]));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, GP_SORTING)));
    gp_array_describe(&call->in[ARRAY], &a.array);
    if (!a.flattens) GP_CHECK(gp_parse_axis(args[AXIS], a.array.ndim, &a.axis));
    return gp_call_run_ordering(call, args[DEVICE], gp_rank, &a, NULL);
}

GP_OPERATION(rankdata, run_rankdata, ARGUMENTS)

PyMethodDef gp_rank_methods[] = {GP_FAST_METHOD("rankdata", rankdata), {0}};
