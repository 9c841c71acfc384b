// segmented_sort, segmented_argsort and segmented_topk.
#include "runtime/ops/sort_segments.h"
#include "python/call/ordering.h"
#include "python/ops/segment.h"
#include "runtime/ops/topk_segments.h"

// Only topk has a k. Its order is descending if it takes the largest.
enum { ARRAY, OFFSETS, DESCENDING, DEVICE, K, ARGUMENTS };

static int open_line(gp_call *call, PyObject *const *args, gp_tensor *line, gp_tensor *offsets) {
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    GP_CHECK(gp_check_ordered(&call->in[ARRAY]));
    if (gp_array_describe(&call->in[ARRAY], line)->ndim != 1)
        return gp_raise_shape(PyExc_ValueError,
                              "ordering segments needs a 1-d array, but its shape is %R",
                              &call->in[ARRAY]);
    return gp_describe_offsets(&call->in[OFFSETS], offsets);
}

static int choose_device(gp_call *call, PyObject *device, bool needs_positions) {
    const int64_t length =
        PyArray_SIZE(call->in[ARRAY].view) / gp_max(PyArray_SIZE(call->in[OFFSETS].view) - 1, 1);
    return gp_call_choose_device(
        call, device, gp_call_suits_gpu(call, gp_effort_of_sorting(length, needs_positions)));
}

static int run_sorting(gp_call *call, PyObject *const *args, int list) {
    gp_segment_sort_arguments a = {.descending = args[DESCENDING] == Py_True, .list = list};
    GP_CHECK(open_line(call, args, &a.line, &a.offsets));
    GP_CHECK(choose_device(call, args[DEVICE], list == GP_POSITIONS));
    return gp_call_run_ordering(call, args[DEVICE], gp_sort_segments, &a, NULL);
}

static int run_segmented_topk(gp_call *call, PyObject *const *args) {
    gp_segment_topk_arguments a = {.largest = args[DESCENDING] == Py_True};
    GP_CHECK(gp_parse_clamped(args[K], &a.k));
    if (a.k < 0) return GP_RAISE(PyExc_ValueError, "k must not be negative, but it is %S", args[K]);
    call->streamed = GP_STREAMS(ARRAY);
    GP_CHECK(open_line(call, args, &a.line, &a.offsets));
    GP_CHECK(choose_device(call, args[DEVICE], true));
    return gp_call_run_ordering(call, args[DEVICE], gp_topk_segments, &a, NULL);
}

static int run_segmented_sort(gp_call *call, PyObject *const *args) {
    return run_sorting(call, args, GP_VALUES);
}

static int run_segmented_argsort(gp_call *call, PyObject *const *args) {
    return run_sorting(call, args, GP_POSITIONS);
}

GP_OPERATION(segmented_sort, run_segmented_sort, K)
GP_OPERATION(segmented_argsort, run_segmented_argsort, K)
GP_OPERATION(segmented_topk, run_segmented_topk, ARGUMENTS)

PyMethodDef gp_sort_segments_methods[] = {
    GP_FAST_METHOD("segmented_sort", segmented_sort),
    GP_FAST_METHOD("segmented_argsort", segmented_argsort),
    GP_FAST_METHOD("segmented_topk", segmented_topk),
    {0},
};
