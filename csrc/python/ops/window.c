// rolling, and the scans behind ffill, bfill and ewm_mean. The Python layer has checked the
// options, and has chosen the result's dtype.
#include "runtime/ops/window.h"
#include "python/call/ordering.h"
#include "python/ops/segment.h"

// All three start with the same arguments.
enum { ARRAY, AXIS, DTYPE, OUT, REVERSE, DEVICE, SHARED };

static int open_lines(gp_call *call, PyObject *const *args, PyObject *const *operands, int count,
                      gp_effort effort, gp_dtype *result, gp_plan *plan) {
    call->streamed |= GP_STREAMS(ARRAY);
    GP_CHECK(gp_call_open(call, operands, count, args[OUT]));
    call->descr = gp_descr_from(args[DTYPE], result);
    if (call->descr == NULL) return -1;
    GP_CHECK(gp_call_check_out_kind(call));
    PyArrayObject *view = call->in[ARRAY].view;
    int axis = 0;
    GP_CHECK(gp_parse_axis(args[AXIS], PyArray_NDIM(view), &axis));
    gp_plan_start(plan, PyArray_NDIM(view), PyArray_DIMS(view), PyArray_STRIDES(view),
                  (gp_axes)1 << axis, GP_SAME);
    plan->reversed = args[REVERSE] == Py_True;
    return gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, effort));
}

// ---- rolling ----

// The last is a tuple of numbers: a Window of gpuprim/_ops/_window_plan.py.
enum { TIMES = SHARED, OFFSETS, ORIGIN, WINDOW, ROLLING_ARGUMENTS };

static int parse_window(PyObject *const *args, gp_window_arguments *a, int *operation,
                        gp_value *fill) {
    gp_rolling *r = &a->spec;
    long long before = 0, after = 0;
    unsigned long long ticks = 0;
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(args[WINDOW], "iLLIdy#(Kdd)", operation, &before, &after,
                          &r->params.min_count, &r->params.ddof, &bytes, &size, &ticks,
                          &a->span.span, &a->span.span_rest))
        return -1;
    memcpy(fill, bytes, gp_min(size, sizeof *fill));
    r->before = before, r->after = after, a->span.most_ticks = ticks;
    r->origin = PyLong_AsLongLong(args[ORIGIN]);
    a->takes_medians = *operation == GP_ROLLING_median;
    return PyErr_Occurred() ? -1 : 0;
}

static int describe_lists(const gp_call *call, gp_window_arguments *a) {
    if (a->has_offsets)
        GP_CHECK(gp_describe_offsets(&call->in[call->input_count - 1], &a->offsets));
    if (!a->has_times) return 0;
    if (gp_array_describe(&call->in[1], &a->times)->ndim == 1 &&
        a->times.shape[0] == a->spec.length)
        return 0;
    return gp_raise_shapes(PyExc_ValueError, "times have shape %R, but the axis needs %R",
                           a->times.ndim, a->times.shape, 1, &a->spec.length);
}

static int run_rolling(gp_call *call, PyObject *const *args) {
    gp_window_arguments a = {.has_times = args[TIMES] != Py_None,
                             .has_offsets = args[OFFSETS] != Py_None};
    PyObject *const operands[] = {args[ARRAY], args[a.has_times ? TIMES : OFFSETS], args[OFFSETS]};
    int operation = 0;
    gp_value fill = {{0}};
    gp_dtype result;
    gp_plan plan;
    GP_CHECK(parse_window(args, &a, &operation, &fill));
    call->streamed = a.has_times ? GP_STREAMS(1) : 0;
    GP_CHECK(open_lines(call, args, operands, 1 + a.has_times + a.has_offsets, GP_COMPUTING,
                        &result, &plan));
    a.spec.length = gp_plan_length(&plan);
    GP_CHECK(describe_lists(call, &a));

    const gp_array *array = &call->in[ARRAY];
    const gp_window_dtypes dtypes = gp_choose_window_fold(operation, array->dtype, result, &a.spec);
    if (result != dtypes.writes) fill = gp_convert_value(fill, result, dtypes.writes);
    a.spec.params.fill = gp_load_bits(&fill, gp_dtype_size(dtypes.writes));
    gp_job_start(&a.job, &call->queue, 1);
    gp_plan_input(&plan, GP_TENSOR(array), PyArray_STRIDES(array->view), dtypes.reads,
                  &a.job.in[0]);
    a.job.in[0].halo_before = a.spec.before + a.spec.after;
    GP_CHECK(gp_call_set_output(call, &plan, dtypes.writes, &a.job));
    call->updates = call->temporary.object == NULL && gp_arrays_overlap(array, &call->out);
    GP_CHECK(gp_call_run_ordering(call, args[DEVICE], gp_roll, &a, NULL));
    GP_CHECK(gp_raise_gpu_error());
    return gp_call_deliver(call);
}

// ---- Scans ----

static int run_fill(gp_call *call, PyObject *const *args) {
    gp_dtype dtype;
    gp_plan plan;
    GP_CHECK(open_lines(call, args, args, 1, GP_EVALUATING, &dtype, &plan));
    const gp_recipe recipe = gp_recipe_for_filling(dtype);
    return gp_fold_run(call, &plan, (const npy_intp *[]){PyArray_STRIDES(call->in[ARRAY].view)},
                       &recipe);
}

enum { ALPHA = SHARED, ADJUST, SMOOTHING_ARGUMENTS };

static int run_ewm_mean(gp_call *call, PyObject *const *args) {
    const gp_recipe recipe =
        gp_recipe_for_smoothing(PyFloat_AsDouble(args[ALPHA]), args[ADJUST] == Py_True);
    if (PyErr_Occurred()) return -1;
    gp_dtype dtype;
    gp_plan plan;
    GP_CHECK(open_lines(call, args, args, 1, GP_COMPUTING, &dtype, &plan));
    return gp_fold_run(call, &plan, (const npy_intp *[]){PyArray_STRIDES(call->in[ARRAY].view)},
                       &recipe);
}

GP_OPERATION(rolling, run_rolling, ROLLING_ARGUMENTS)
GP_OPERATION(fill_gaps, run_fill, SHARED)
GP_OPERATION(ewm_mean, run_ewm_mean, SMOOTHING_ARGUMENTS)

PyMethodDef gp_window_methods[] = {
    GP_FAST_METHOD("rolling", rolling),
    GP_FAST_METHOD("fill_gaps", fill_gaps),
    GP_FAST_METHOD("ewm_mean", ewm_mean),
    {0},
};
