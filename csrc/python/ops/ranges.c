// From ranges to their elements: segment_ids, local_index, expand_ranges and repeat.
#include "runtime/ops/ranges.h"
#include "python/call/algorithm.h"
#include "python/ops/segment.h"
#include "runtime/ops/repeat.h"

static int parse_size(PyObject *given, int64_t *size) {
    *size = GP_NO_SIZE;
    if (given == Py_None) return 0;
    *size = PyNumber_AsSsize_t(given, PyExc_OverflowError);
    if (*size >= 0) return 0;
    return PyErr_Occurred()
               ? -1
               : GP_RAISE(PyExc_ValueError, "size must not be negative, but it is %S", given);
}

static int run_number_elements(gp_call *call, PyObject *const *args) {
    enum { OFFSETS, GIVES_PLACES, SIZE, DTYPE, DEVICE };
    gp_numbering_arguments a = {.gives_places = args[GIVES_PLACES] == Py_True};
    GP_CHECK(parse_size(args[SIZE], &a.size));
    call->descr = gp_descr_from(args[DTYPE], &a.dtype);
    if (call->descr == NULL) return -1;
    if (!gp_dtype_is_integer(a.dtype))
        return GP_RAISE(PyExc_TypeError, "dtype must be an integer, not %S", call->descr);
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    GP_CHECK(gp_describe_offsets(&call->in[OFFSETS], &a.offsets));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    return gp_call_run_algorithm(call, gp_number_elements, &a);
}

static int run_expand_ranges(gp_call *call, PyObject *const *args) {
    enum { STARTS, STOPS, SIZE, DEVICE };
    gp_range_arguments a;
    GP_CHECK(parse_size(args[SIZE], &a.size));
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    GP_CHECK(gp_check_integers(&call->in[STARTS], args[STARTS], PyExc_TypeError, "starts"));
    GP_CHECK(gp_check_integers(&call->in[STOPS], args[STOPS], PyExc_TypeError, "stops"));
    gp_array_describe(&call->in[STARTS], &a.starts);
    gp_array_describe(&call->in[STOPS], &a.stops);
    const int64_t count = gp_tensor_size(gp_tensor_size(&a.starts) == 1 ? &a.stops : &a.starts);
    if (!gp_tensor_broadcasts_to(&a.starts, 1, &count) ||
        !gp_tensor_broadcasts_to(&a.stops, 1, &count))
        return gp_raise_shapes(PyExc_ValueError,
                               "starts and stops must be 1-d and of one length, or one number, but "
                               "their shapes are %R and %R",
                               a.starts.ndim, a.starts.shape, a.stops.ndim, a.stops.shape);
    gp_tensor_broadcast(&a.starts, 1, &count);
    gp_tensor_broadcast(&a.stops, 1, &count);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    return gp_call_run_algorithm(call, gp_expand_ranges, &a);
}

static int run_repeat(gp_call *call, PyObject *const *args) {
    enum { ARRAY, REPEATS, AXIS, SIZE, DEVICE };
    gp_repeat_arguments a = {0};
    GP_CHECK(parse_size(args[SIZE], &a.size));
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

GP_OPERATION(number_elements, run_number_elements, 5)
GP_OPERATION(expand_ranges, run_expand_ranges, 4)
GP_OPERATION(repeat, run_repeat, 5)

PyMethodDef gp_ranges_methods[] = {
    GP_FAST_METHOD("number_elements", number_elements),
    GP_FAST_METHOD("expand_ranges", expand_ranges),
    GP_FAST_METHOD("repeat", repeat),
    {0},
};
