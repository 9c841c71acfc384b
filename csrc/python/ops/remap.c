// roll, pad, tile, diag, tril and triu. The Python layer has made their options Python's own
// integers.
#include "runtime/ops/remap.h"
#include "python/call/algorithm.h"
#include "python/call/transfer.h"

// Moving elements about on the host needs no GPU, so there `device` is only checked.
static int open_array(gp_call *call, PyObject *array, PyObject *device) {
    call->keeps_0d = true;
    GP_CHECK(gp_call_open(call, &array, 1, Py_None));
    GP_CHECK(gp_call_choose_device(call, device, false));
    return call->place == GP_HOST ? gp_queue_of(GP_CPU, &call->queue) : 0;
}

// It has the input's dtype. Its dimensions lie in the order of the strides, or else in C order.
static int make_result(gp_call *call, int ndim, const npy_intp *shape, const npy_intp *followed,
                       gp_tensor *out) {
    int order[GP_MAX_DIMS];
    gp_memory_order(ndim, followed, order);
    call->descr = gp_native_descr(PyArray_DESCR(call->in->view));
    if (call->descr == NULL) return -1;
    GP_CHECK(gp_array_new(call->place, call->descr, ndim, shape, order, &call->temporary));
    gp_array_describe(&call->temporary, out);
    return 0;
}

static int refuse_size(void) {
    return GP_RAISE(PyExc_ValueError, "the result would have over 2**63 elements");
}

// A number of elements, which is not negative.
static int parse_count(PyObject *given, int64_t *count) {
    *count = PyLong_AsLongLong(given);
    if (*count >= 0) return 0;
    PyErr_Clear();
    return refuse_size();
}

// ---- roll(array, a tuple of (shift, axis) pairs, device). An axis of None is alone. ----

static int add_shift(PyObject *amount, int64_t size, int64_t *shift) {
    if (size == 0) return 0;
    PyObject *period = PyLong_FromLongLong(size);
    PyObject *rest = period == NULL ? NULL : PyNumber_Remainder(amount, period);
    Py_XDECREF(period);
    if (rest != NULL) *shift = (int64_t)(((uint64_t)*shift + PyLong_AsLongLong(rest)) % size);
    return gp_discard(rest);
}

static int run_roll(gp_call *call, PyObject *const *args) {
    enum { ARRAY, PAIRS, DEVICE };
    GP_CHECK(open_array(call, args[ARRAY], args[DEVICE]));
    gp_shift_arguments a = {.border = GP_WRAPPED_BORDER};
    gp_array_describe(call->in, &a.array);
    bool flattens = false;
    for (Py_ssize_t k = 0; k < PyTuple_Size(args[PAIRS]); k++) {
        PyObject *amount = NULL, *axis = NULL;
        if (!PyArg_UnpackTuple(PyTuple_GetItem(args[PAIRS], k), "roll", 2, 2, &amount, &axis))
            return -1;
        int dim = 0;
        flattens = axis == Py_None;
        if (!flattens) GP_CHECK(gp_parse_axis(axis, a.array.ndim, &dim));
        GP_CHECK(add_shift(amount, flattens ? gp_tensor_size(&a.array) : a.array.shape[dim],
                           &a.shifts[dim]));
    }
    // A broadcast array has no order of its own.
    bool has_order = !flattens;
    for (int dim = 0; dim < a.array.ndim; dim++)
        has_order &= a.array.strides[dim] != 0 || a.array.shape[dim] == 1;
    GP_CHECK(
        make_result(call, a.array.ndim, a.array.shape, has_order ? a.array.strides : NULL, &a.out));
    if (flattens && !gp_tensor_flatten(&a.array)) {
        GP_CHECK(gp_array_bring(call->in, call->place, true));
        gp_tensor_flatten(gp_array_describe(call->in, &a.array));
    }
    if (flattens) gp_tensor_flatten(&a.out);
    return gp_call_run_algorithm(call, gp_shift_array, &a);
}

// ---- pad(array, widths, constant, device) ----
//
// `widths` is one for all sides, or a list of those before and after each axis. `constant` is the
// bytes of an element, which may leave out zeros at their end, or None to repeat the edges.

static int run_pad(gp_call *call, PyObject *const *args) {
    enum { ARRAY, WIDTHS, CONSTANT, DEVICE };
    GP_CHECK(open_array(call, args[ARRAY], args[DEVICE]));
    gp_shift_arguments a = {.border =
                                args[CONSTANT] == Py_None ? GP_EDGE_BORDER : GP_CONSTANT_BORDER};
    if (PyBytes_Check(args[CONSTANT]))
        memcpy(&a.constant, PyBytes_AsString(args[CONSTANT]),
               gp_min(PyBytes_Size(args[CONSTANT]), sizeof a.constant));
    gp_array_describe(call->in, &a.array);
    npy_intp shape[GP_MAX_DIMS];
    for (int dim = 0; dim < a.array.ndim; dim++) {
        shape[dim] = a.array.shape[dim];
        for (int side = 1; side >= 0; side--) {
            PyObject *width = PyList_Check(args[WIDTHS])
                                  ? PyList_GetItem(args[WIDTHS], (Py_ssize_t)2 * dim + side)
                                  : args[WIDTHS];
            GP_CHECK(width == NULL ? -1 : parse_count(width, &a.shifts[dim]));
            if (__builtin_add_overflow(shape[dim], a.shifts[dim], &shape[dim]))
                return refuse_size();
        }
        if (a.border == GP_EDGE_BORDER && a.array.shape[dim] == 0 && shape[dim] > 0)
            return GP_RAISE(PyExc_ValueError, "axis %d is empty, so it has no edge to repeat", dim);
    }
    GP_CHECK(make_result(call, a.array.ndim, shape, NULL, &a.out));
    return gp_call_run_algorithm(call, gp_shift_array, &a);
}

// ---- tile(array, a tuple of counts, device) ----

static int run_tile(gp_call *call, PyObject *const *args) {
    enum { ARRAY, COUNTS, DEVICE };
    GP_CHECK(open_array(call, args[ARRAY], args[DEVICE]));
    const Py_ssize_t given = PyTuple_Size(args[COUNTS]);
    GP_CHECK(given);
    if (given > GP_MAX_DIMS)
        return GP_RAISE(PyExc_ValueError, "an array has at most %d dimensions", GP_MAX_DIMS);
    gp_tile_arguments a;
    gp_array_describe(call->in, &a.array);
    while (a.array.ndim < given) gp_tensor_insert(&a.array, 0, 1);
    npy_intp shape[GP_MAX_DIMS];
    for (int dim = 0; dim < a.array.ndim; dim++) {
        const Py_ssize_t k = dim + given - a.array.ndim;
        int64_t count = 1;
        if (k >= 0) GP_CHECK(parse_count(PyTuple_GetItem(args[COUNTS], k), &count));
        if (__builtin_mul_overflow(count, a.array.shape[dim], &shape[dim])) return refuse_size();
    }
    GP_CHECK(make_result(call, a.array.ndim, shape, NULL, &a.out));
    return gp_call_run_algorithm(call, gp_tile_array, &a);
}

// ---- diag(vector, diagonal, device) ----

static int run_diag(gp_call *call, PyObject *const *args) {
    enum { VECTOR, DIAGONAL, DEVICE };
    GP_CHECK(open_array(call, args[VECTOR], args[DEVICE]));
    if (PyArray_NDIM(call->in->view) != 1) return GP_RAISE(PyExc_ValueError, "a vector is needed");
    int64_t k = 0;
    GP_CHECK(gp_parse_clamped(args[DIAGONAL], &k));
    gp_diagonals_arguments a = {.lowest = k, .highest = k};
    npy_intp side = gp_array_describe(call->in, &a.array)->shape[0];
    if (k < 0 ? __builtin_sub_overflow(side, k, &side) : __builtin_add_overflow(side, k, &side))
        return refuse_size();
    GP_CHECK(make_result(call, 2, (npy_intp[]){side, side}, NULL, &a.out));
    return gp_call_run_algorithm(call, gp_keep_diagonals, &a);
}

// ---- triangle(array, diagonal, whether it keeps the lower part, device) ----

// The result is a DeviceArray, which only the CPU engine can fill straight from a host array.
static int move_home(gp_call *call, PyObject *device) {
    if (call->place != GP_HOST && device == Py_None) return gp_queue_at(call->place, &call->queue);
    GP_CHECK(gp_choose_home(device, &call->queue));
    const bool stays = call->place == call->queue.device ||
                       (call->place == GP_HOST && call->queue.device == GP_CPU);
    call->place = call->queue.device;
    if (stays) return 0;
    return gp_array_replace(
        call->in, gp_call_python("gpuprim._core", "to_device", call->in->object, device, NULL));
}

static int run_triangle(gp_call *call, PyObject *const *args) {
    enum { ARRAY, DIAGONAL, KEEPS_LOWER, DEVICE };
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    if (PyArray_NDIM(call->in->view) == 0)
        return GP_RAISE(PyExc_TypeError, "a 0-d array has no triangle");
    GP_CHECK(move_home(call, args[DEVICE]));
    int64_t k = 0;
    GP_CHECK(gp_parse_clamped(args[DIAGONAL], &k));
    gp_diagonals_arguments a;
    gp_tensor *from = gp_array_describe(call->in, &a.array);
    if (from->ndim == 1) gp_tensor_insert(from, 0, from->shape[0]);
    a.lowest = args[KEEPS_LOWER] == Py_True ? INT64_MIN : k;
    a.highest = args[KEEPS_LOWER] == Py_True ? k : INT64_MAX;
    GP_CHECK(
        make_result(call, from->ndim, from->shape, from->ndim > 2 ? from->strides : NULL, &a.out));
    return gp_call_run_algorithm(call, gp_keep_diagonals, &a);
}

GP_OPERATION(roll, run_roll, 3)
GP_OPERATION(pad, run_pad, 4)
GP_OPERATION(tile, run_tile, 3)
GP_OPERATION(diag, run_diag, 3)
GP_OPERATION(triangle, run_triangle, 4)

PyMethodDef gp_remap_methods[] = {
    GP_FAST_METHOD("roll", roll),         GP_FAST_METHOD("pad", pad),
    GP_FAST_METHOD("tile", tile),         GP_FAST_METHOD("diag", diag),
    GP_FAST_METHOD("triangle", triangle), {0}};
