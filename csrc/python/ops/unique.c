// unique.
#include "runtime/ops/unique.h"
#include "python/call/ordering.h"

enum { ARRAY, INDEX, INVERSE, COUNTS, EQUAL_NAN, DEVICE, ARGUMENTS };

static int run_unique(gp_call *call, PyObject *const *args) {
    gp_unique_arguments a = {.wants_index = args[INDEX] == Py_True,
                             .wants_inverse = args[INVERSE] == Py_True,
                             .wants_counts = args[COUNTS] == Py_True,
                             .nans_differ = args[EQUAL_NAN] == Py_False};
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    GP_CHECK(gp_check_ordered(&call->in[ARRAY]));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, GP_SORTING)));
    gp_array_describe(&call->in[ARRAY], &a.array);
    const bool wants_more = a.wants_index || a.wants_inverse || a.wants_counts;
    const gp_footprint footprint = {gp_tensor_size(&a.array), gp_dtype_size(a.array.dtype),
                                    2 * (wants_more + a.wants_index + a.wants_inverse),
                                    a.array.ndim > 1};
    return gp_call_run_ordering(call, args[DEVICE], gp_unique, &a, &footprint);
}

GP_OPERATION(unique, run_unique, ARGUMENTS)

PyMethodDef gp_unique_methods[] = {GP_FAST_METHOD("unique", unique), {0}};
