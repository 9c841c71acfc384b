// topk.
#include "runtime/ops/topk.h"
#include "python/call/ordering.h"

enum { ARRAY, K, AXIS, LARGEST, DEVICE, ARGUMENTS };

static int run_topk(gp_call *call, PyObject *const *args) {
    gp_topk_arguments a = {.flattens = args[AXIS] == Py_None, .largest = args[LARGEST] == Py_True};
    GP_CHECK(gp_parse_clamped(args[K], &a.k));
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    gp_array_describe(&call->in[ARRAY], &a.array);
    if (!a.flattens) GP_CHECK(gp_parse_axis(args[AXIS], a.array.ndim, &a.axis));
    const long long length = a.flattens ? gp_tensor_size(&a.array) : a.array.shape[a.axis];
    if (a.k < 0 || a.k > length)
        return GP_RAISE(PyExc_ValueError, "k must be from 0 to the axis's size, %lld, but it is %S",
                        length, args[K]);
    GP_CHECK(gp_check_ordered(&call->in[ARRAY]));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE],
                                   gp_call_suits_gpu(call, GP_SORTING) &&
                                       !gp_topk_is_mostly_a_reduction(&a)));
    const gp_footprint footprint = {gp_topk_most_ordered(&a), gp_dtype_size(a.array.dtype), 3,
                                    a.array.ndim > 1};
    return gp_call_run_ordering(call, args[DEVICE], gp_topk, &a, &footprint);
}

GP_OPERATION(topk, run_topk, ARGUMENTS)

PyMethodDef gp_topk_methods[] = {GP_FAST_METHOD("topk", topk), {0}};
