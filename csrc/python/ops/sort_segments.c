// segmented_sort and segmented_argsort.
#include "runtime/ops/sort_segments.h"
#include "python/call/ordering.h"
#include "python/ops/segment.h"

enum { ARRAY, OFFSETS, DESCENDING, DEVICE, ARGUMENTS };

static int run_sorting(gp_call *call, PyObject *const *args, int list) {
    gp_segment_sort_arguments a = {.descending = args[DESCENDING] == Py_True, .list = list};
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    GP_CHECK(gp_check_ordered(&call->in[ARRAY]));
    if (gp_array_describe(&call->in[ARRAY], &a.line)->ndim != 1)
        return gp_raise_shape(PyExc_ValueError,
                              "a segmented sort needs a 1-d array, but its shape is %R",
                              &call->in[ARRAY]);
    GP_CHECK(gp_describe_offsets(&call->in[OFFSETS], &a.offsets));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, GP_SORTING)));
    return gp_call_run_ordering(call, args[DEVICE], gp_sort_segments, &a, NULL);
}

static int run_segmented_sort(gp_call *call, PyObject *const *args) {
    return run_sorting(call, args, GP_VALUES);
}

static int run_segmented_argsort(gp_call *call, PyObject *const *args) {
    return run_sorting(call, args, GP_POSITIONS);
}

GP_OPERATION(segmented_sort, run_segmented_sort, ARGUMENTS)
GP_OPERATION(segmented_argsort, run_segmented_argsort, ARGUMENTS)

PyMethodDef gp_sort_segments_methods[] = {
    GP_FAST_METHOD("segmented_sort", segmented_sort),
    GP_FAST_METHOD("segmented_argsort", segmented_argsort),
    {0},
};
