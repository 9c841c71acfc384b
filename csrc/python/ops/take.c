// take, take_along_axis, put and put_along_axis.
#include "runtime/ops/take.h"
#include "python/base/errors.h"
#include "python/call/algorithm.h"
#include "python/ops/assignment.h"
#include "runtime/ops/put.h"

// The arguments of all four. OTHER is a take's `out`, or a put's values. Only the takes have
// the last.
enum { ARRAY, INDICES, AXIS, MODE, OTHER, DEVICE, FILL_VALUE, ARGUMENTS };

typedef struct request {
    gp_selection selection;
    gp_index index;
    gp_tensor other;
    bool has_other;
} request;

// `along` is whether the function is one of the two *_along_axis.
static int select_by(const gp_array *array, const gp_array *indices, PyObject *const *args,
                     bool along, request *r) {
    const gp_index_mode mode = (gp_index_mode)PyLong_AsLong(args[MODE]);
    if (PyErr_Occurred()) return -1;
    if (along && indices->dtype == GP_BOOL)
        return GP_RAISE(PyExc_IndexError, "indices must be integers, not bool");
    GP_CHECK(gp_check_integers(indices, args[INDICES], along ? PyExc_IndexError : PyExc_TypeError,
                               "indices"));
    const bool flattens = args[AXIS] == Py_None || (PyArray_NDIM(array->view) == 0 && !along);
    const int ndim = flattens ? 1 : PyArray_NDIM(array->view);
    int axis = 0;
    if (args[AXIS] != Py_None) GP_CHECK(gp_parse_axis(args[AXIS], ndim, &axis));
    const npy_intp size = PyArray_SIZE(array->view);
    if (along && PyArray_NDIM(indices->view) != ndim)
        return gp_raise_shapes(PyExc_ValueError, "the shapes %R and %R differ in rank", ndim,
                               flattens ? &size : PyArray_DIMS(array->view),
                               PyArray_NDIM(indices->view), PyArray_DIMS(indices->view));
    gp_tensor whole, values;
    gp_selection_start(&r->selection, gp_array_describe(array, &whole),
                       gp_array_describe(indices, &values), flattens ? GP_FLATTENED : axis, mode,
                       &r->index);
    r->selection.along = along && !flattens;
    return gp_check_status(gp_selection_find_shape(&r->selection));
}

// ---- take and take_along_axis ----

static gp_status take_request(gp_run *run, const void *arguments) {
    request *r = (request *)arguments; // whose selection is used up
    return gp_take_selection(run, &r->selection, r->has_other ? &r->other : NULL);
}

// The Python layer chooses and checks the value, and gives the bytes of one element.
static int read_fill(const gp_call *call, PyObject *given, gp_value *fill) {
    PyObject *bytes = gp_call_python("gpuprim._array._fill_value", "bytes_of", given,
                                     (PyObject *)call->descr, NULL);
    if (bytes == NULL) return -1;
    const char *element = PyBytes_AsString(bytes);
    for (size_t k = 0; element != NULL && k < sizeof *fill; k++)
        fill->bytes[k] = element[k % gp_dtype_size(call->in[ARRAY].dtype)];
    Py_DECREF(bytes);
    return element == NULL ? -1 : 0;
}

// The gather writes straight into `out`, unless that shares memory with an input. From an empty
// array the result is only filled, which converts nothing.
static int choose_target(gp_call *call, request *r) {
    call->descr = gp_native_descr(PyArray_DESCR(call->in[ARRAY].view));
    if (call->descr == NULL) return -1;
    if (call->out.object == NULL) return 0;
    GP_CHECK(gp_call_check_out_kind(call));
    GP_CHECK(gp_call_check_out_shape(call, r->selection.ndim, r->selection.shape));
    GP_CHECK(gp_check_conversion(call->descr, PyArray_DESCR(call->out.view)));
    r->has_other = PyArray_SIZE(call->in[ARRAY].view) > 0 &&
                   !gp_arrays_overlap(&call->out, &call->in[ARRAY]) &&
                   !gp_arrays_overlap(&call->out, &call->in[INDICES]);
    gp_array_describe(&call->out, &r->other);
    return 0;
}

static int run_gather(gp_call *call, PyObject *const *args, bool along) {
    request r = {0};
    call->streamed = GP_STREAMS(INDICES);
    GP_CHECK(gp_call_open(call, args, 2, args[OTHER]));
    GP_CHECK(select_by(&call->in[ARRAY], &call->in[INDICES], args, along, &r));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    GP_CHECK(choose_target(call, &r));
    if (r.selection.mode == GP_FILL) GP_CHECK(read_fill(call, args[FILL_VALUE], &r.selection.fill));
    GP_CHECK(gp_call_run_algorithm(call, take_request, &r));
    return gp_call_deliver(call);
}

// ---- put and put_along_axis ----

static gp_status put_broadcast(gp_run *run, const void *arguments) {
    const request *r = arguments;
    return gp_put_selection(run, &r->selection, &r->other);
}

static gp_status put_cyclic(gp_run *run, const void *arguments) {
    const request *r = arguments;
    return gp_put_cyclically(run, &r->selection, &r->other);
}

static int run_scatter(gp_call *call, PyObject *const *args, bool along) {
    request r = {0};
    GP_CHECK(gp_call_open(call, &args[INDICES], 1, Py_None));
    GP_CHECK(gp_array_to_write(args[ARRAY], along ? "arr" : "a", &call->out));
    GP_CHECK(gp_call_join(call, call->out.place));
    call->given_out = args[ARRAY];
    GP_CHECK(select_by(&call->out, &call->in[0], args, along, &r));
    GP_CHECK(gp_call_set_apart(call, &call->in[0], &r.index.values));
    GP_CHECK(gp_call_add_values(call, args[OTHER], &r.other));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    return gp_call_run_algorithm(call, along ? put_broadcast : put_cyclic, &r);
}

static int run_take(gp_call *call, PyObject *const *args) { return run_gather(call, args, false); }

static int run_take_along(gp_call *call, PyObject *const *args) {
    return run_gather(call, args, true);
}

static int run_put(gp_call *call, PyObject *const *args) { return run_scatter(call, args, false); }

static int run_put_along(gp_call *call, PyObject *const *args) {
    return run_scatter(call, args, true);
}

typedef struct screening {
    gp_tensor positions;
    bool *are_good;
} screening;

static gp_status screen(gp_run *run, const void *arguments) {
    const screening *s = arguments;
    return gp_screen_indices(run, &s->positions, INT64_MAX, s->are_good);
}

// Takes (int64s, device), and gives whether none of them is negative. The array must be aligned.
static int run_lacks_negatives(gp_call *call, PyObject *const *args) {
    bool are_good = false;
    screening s = {.are_good = &are_good};
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    gp_array_describe(call->in, &s.positions);
    if (s.positions.dtype != GP_I64) return GP_RAISE(PyExc_TypeError, "int64 is needed");
    s.positions.dtype = GP_U64; // so that none counts from the end
    GP_CHECK(gp_call_choose_device(call, args[1], false));
    GP_CHECK(gp_call_run_algorithm(call, screen, &s));
    call->answer = PyBool_FromLong(are_good);
    return 0;
}

GP_OPERATION(lacks_negatives, run_lacks_negatives, 2)
GP_OPERATION(take, run_take, ARGUMENTS)
GP_OPERATION(take_along_axis, run_take_along, ARGUMENTS)
GP_OPERATION(put, run_put, FILL_VALUE)
GP_OPERATION(put_along_axis, run_put_along, FILL_VALUE)

PyMethodDef gp_take_methods[] = {
    GP_FAST_METHOD("lacks_negatives", lacks_negatives), GP_FAST_METHOD("take", take),
    GP_FAST_METHOD("take_along_axis", take_along_axis), GP_FAST_METHOD("put", put),
    GP_FAST_METHOD("put_along_axis", put_along_axis),   {0},
};
