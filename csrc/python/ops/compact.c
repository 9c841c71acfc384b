// compress, nonzero, flatnonzero, argwhere and select_if.
#include "runtime/ops/compact.h"
#include "python/call/algorithm.h"
#include "python/ops/map.h"

static int choose_device(gp_call *call, PyObject *device) {
    return gp_call_choose_device(call, device, gp_call_suits_gpu(call, GP_COMPACTING));
}

// ---- nonzero(array, whether to give flat positions, device) ----

static int run_nonzero(gp_call *call, PyObject *const *args) {
    enum { ARRAY, IS_FLAT, DEVICE };
    gp_nonzero_arguments a = {.is_flat = args[IS_FLAT] == Py_True};
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    if (gp_array_describe(&call->in[ARRAY], &a.array)->ndim == 0 && !a.is_flat)
        return GP_RAISE(PyExc_ValueError, "nonzero needs at least one dimension: see flatnonzero");
    GP_CHECK(gp_refuse_nulls(&call->in[ARRAY]));
    GP_CHECK(gp_check_has_truth(&call->in[ARRAY]));
    GP_CHECK(choose_device(call, args[DEVICE]));
    call->returns_tuple = !a.is_flat;
    return gp_call_run_algorithm(call, gp_nonzero, &a);
}

// ---- argwhere(array, device) ----

static int run_argwhere(gp_call *call, PyObject *const *args) {
    enum { ARRAY, DEVICE };
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    GP_CHECK(gp_refuse_nulls(&call->in[ARRAY]));
    GP_CHECK(gp_check_has_truth(&call->in[ARRAY]));
    GP_CHECK(choose_device(call, args[DEVICE]));
    return gp_call_run_algorithm(call, gp_argwhere, GP_TENSOR(&call->in[ARRAY]));
}

// ---- compress(array, condition, axis, device) ----

static int run_compress(gp_call *call, PyObject *const *args) {
    enum { ARRAY, CONDITION, AXIS, DEVICE };
    gp_compress_arguments a = {0};
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    GP_CHECK(gp_refuse_nulls(&call->in[CONDITION]));
    GP_CHECK(gp_check_has_truth(&call->in[CONDITION]));
    gp_array_describe(&call->in[ARRAY], &a.array);
    if (gp_array_describe(&call->in[CONDITION], &a.mask)->ndim != 1)
        return gp_raise_shape(PyExc_ValueError, "the condition must be 1-d, but its shape is %R",
                              &call->in[CONDITION]);
    a.flattens = args[AXIS] == Py_None || a.array.ndim == 0;
    if (args[AXIS] != Py_None)
        GP_CHECK(gp_parse_axis(args[AXIS], a.flattens ? 1 : a.array.ndim, &a.axis));
    GP_CHECK(choose_device(call, args[DEVICE]));
    return gp_call_run_algorithm(call, gp_compress_checked, &a);
}

// ---- select_if(array, value, the name of a ufunc, whether to give positions too, device) ----

static int run_select_if(gp_call *call, PyObject *const *args) {
    enum { ARRAY, VALUE, COMPARISON, WANTS_POSITIONS, DEVICE };
    gp_select_arguments a = {.wants_positions = args[WANTS_POSITIONS] == Py_True};
    GP_CHECK(gp_open_comparison(call, args[COMPARISON], args, args[DEVICE], &a.map, a.reads));
    gp_array_describe(&call->in[ARRAY], &a.array);
    if (call->input_count > 1 && gp_array_describe(&call->in[VALUE], &a.scalar)->ndim != 0)
        return gp_raise_shape(PyExc_ValueError, "value must be a scalar, but its shape is %R",
                              &call->in[VALUE]);
    return gp_call_run_algorithm(call, gp_select_if, &a);
}

GP_OPERATION(nonzero, run_nonzero, 3)
GP_OPERATION(argwhere, run_argwhere, 2)
GP_OPERATION(compress, run_compress, 4)
GP_OPERATION(select_if, run_select_if, 5)

PyMethodDef gp_compact_methods[] = {
    GP_FAST_METHOD("nonzero", nonzero),
    GP_FAST_METHOD("argwhere", argwhere),
    GP_FAST_METHOD("compress", compress),
    GP_FAST_METHOD("select_if", select_if),
    {0},
};
