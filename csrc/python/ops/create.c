// New DeviceArrays: empty or filled ones, identity matrices and evenly spaced numbers.
#include "python/call/algorithm.h"

#include "core/sequence.h"
#include "python/array/device_array.h"
#include "runtime/ops/remap.h"

// Each function's arguments start with these. `order` is "C" or "F".
enum { SHAPE, DTYPE, ORDER, DEVICE, OPTIONS };

// Takes only Python's own integers, or a tuple of them. Gives their number, or else -1.
static int read_plain_shape(PyObject *given, npy_intp *shape) {
    const bool is_tuple = PyTuple_CheckExact(given);
    const Py_ssize_t ndim = is_tuple ? PyTuple_Size(given) : 1;
    npy_intp bytes = GP_WIDEST_ELEMENT;
    for (Py_ssize_t dim = 0; dim < ndim; dim++) {
        PyObject *size = is_tuple ? PyTuple_GetItem(given, dim) : given;
        if (dim == GP_MAX_DIMS || !PyLong_CheckExact(size)) return -1;
        shape[dim] = PyLong_AsLongLongAndOverflow(size, &(int){0});
        if (shape[dim] < 0 || __builtin_mul_overflow(bytes, gp_max(shape[dim], 1), &bytes))
            return -1;
    }
    return (int)ndim;
}

// NumPy reads any other, and has the errors.
static int read_shape(PyObject *given, PyArray_Descr *descr, npy_intp *shape) {
    int ndim = read_plain_shape(given, shape);
    if (ndim >= 0) return ndim;
    PyObject *sizes =
        gp_call_python("gpuprim._array._layout", "as_shape", given, (PyObject *)descr, NULL);
    ndim = sizes == NULL ? -1 : gp_parse_shape(sizes, shape);
    Py_XDECREF(sizes);
    return ndim;
}

static int run_empty(gp_call *call, PyObject *const *args) {
    const bool is_fortran = gp_is_text(args[ORDER], "F");
    if (!is_fortran && !gp_is_text(args[ORDER], "C"))
        return GP_RAISE(PyExc_ValueError, "order must be 'C' or 'F', not %R", args[ORDER]);
    call->keeps_0d = true;
    GP_CHECK(gp_call_open(call, NULL, 0, Py_None));
    call->descr =
        args[DTYPE] == Py_None ? gp_descr_of(GP_F64) : gp_descr_from(args[DTYPE], &(gp_dtype){0});
    if (call->descr == NULL) return -1;
    npy_intp shape[GP_MAX_DIMS];
    const int ndim = read_shape(args[SHAPE], call->descr, shape);
    GP_CHECK(ndim);
    int order[GP_MAX_DIMS];
    for (int dim = 0; dim < ndim; dim++) order[dim] = is_fortran ? ndim - 1 - dim : dim;
    GP_CHECK(gp_choose_home(args[DEVICE], &call->queue));
    call->place = call->queue.device;
    return gp_array_new(call->place, call->descr, ndim, shape, order, &call->temporary);
}

// Fills the new array through a primitive that has no input, and gives `engine_dtype`.
static int generate(gp_call *call, gp_primitive primitive, const void *spec,
                    gp_dtype engine_dtype) {
    const gp_array *result = &call->temporary;
    gp_job job;
    gp_call_start_job(call, &job);
    job.primitive = primitive;
    job.spec = spec;
    job.untouched = gp_fresh_pages(result);
    gp_start_operand(GP_TENSOR(result), &job.out);
    gp_operand_append(&job.out, GP_LENGTH, PyArray_SIZE(result->view),
                      gp_dtype_size(result->dtype));
    job.out.engine_dtype = engine_dtype;
    if (gp_dtype_is_integer(engine_dtype)) job.out.dtype = engine_dtype; // whatever its sign
    return gp_call_run(call, &job);
}

// `value` is one of Python's numbers. False and True stand for the zero and the one of any dtype.
static int fill(gp_call *call, PyObject *value) {
    const gp_dtype dtype = call->temporary.dtype;
    gp_value element = {{0}};
    if (value == Py_True) element = gp_one_of(dtype);
    if (!PyBool_Check(value)) GP_CHECK(PyArray_Pack(call->descr, &element, value));
    if (value == Py_False && call->place == GP_CPU &&
        gp_host_clear_lazily(PyArray_DATA(call->temporary.view)))
        return 0;
    const gp_map_spec filling = gp_filling(dtype, element);
    return generate(call, call->queue.engine->map, &filling, dtype);
}

// Its option is the value.
static int run_full(gp_call *call, PyObject *const *args) {
    GP_CHECK(run_empty(call, args));
    return fill(call, args[OPTIONS]);
}

// like(a DeviceArray, a value or None) has that array's shape, dtype, device and order in memory.
static int run_like(gp_call *call, PyObject *const *args) {
    if (!gp_is_device_array(args[0])) return GP_RAISE(PyExc_TypeError, "a DeviceArray is needed");
    PyArrayObject *view = gp_view_in(args[0]);
    const int ndim = PyArray_NDIM(view);
    const bool is_c = PyArray_IS_C_CONTIGUOUS(view), is_fortran = PyArray_IS_F_CONTIGUOUS(view);
    int order[GP_MAX_DIMS];
    gp_memory_order(ndim, is_c ? NULL : PyArray_STRIDES(view), order);
    for (int dim = 0; dim < ndim && is_fortran && !is_c; dim++) order[dim] = ndim - 1 - dim;
    call->keeps_0d = true;
    GP_CHECK(gp_call_open(call, NULL, 0, Py_None));
    call->descr = gp_native_descr(PyArray_DESCR(view));
    if (call->descr == NULL) return -1;
    call->place = gp_device_of(args[0]);
    GP_CHECK(gp_queue_of(call->place, &call->queue));
    GP_CHECK(
        gp_array_new(call->place, call->descr, ndim, PyArray_DIMS(view), order, &call->temporary));
    return args[1] == Py_None ? 0 : fill(call, args[1]);
}

// Its option is the diagonal.
static int run_eye(gp_call *call, PyObject *const *args) {
    int64_t k = 0;
    GP_CHECK(gp_parse_clamped(args[OPTIONS], &k));
    GP_CHECK(run_empty(call, args));
    gp_diagonals_arguments a = {.lowest = k, .highest = k};
    gp_array_describe(&call->temporary, &a.out);
    return gp_call_run_algorithm(call, gp_keep_diagonals, &a);
}

// ---- Evenly spaced numbers ----

static int run_sequence(gp_call *call, gp_sequence *s) {
    const gp_dtype dtype = call->temporary.dtype;
    if (gp_dtype_is_integer(dtype))
        s->stored = gp_dtype_kind(dtype) == 'i' ? dtype + 1 : dtype; // its unsigned twin
    else
        s->stored = dtype == GP_F32 ? GP_F32 : s->worked;
    return generate(call, call->queue.engine->sequence, s, s->stored);
}

// Its options are the first two values, and its dtype is real. Like NumPy, it steps by the
// difference between those as they are stored.
static int run_arange(gp_call *call, PyObject *const *args) {
    GP_CHECK(run_empty(call, args));
    const gp_dtype dtype = call->temporary.dtype;
    gp_sequence s = {.worked = gp_dtype_is_integer(dtype) ? GP_U64
                               : dtype == GP_F64          ? GP_F64
                                                          : GP_F32};
    for (int k = 0; k < GP_EXACT_TERMS && k < PyArray_SIZE(call->temporary.view); k++) {
        gp_value given = {{0}};
        GP_CHECK(PyArray_Pack(call->descr, &given, args[OPTIONS + k]));
        s.exact[k].value = gp_convert_value(given, dtype, s.worked);
    }
    s.exact[1].index = 1;
    s.first = s.exact[0].value;
    union {
        gp_value value;
        uint64_t u64;
        float f32;
        double f64;
    } step = {s.exact[1].value}, first = {s.first};
    if (s.worked == GP_U64) step.u64 -= first.u64;
    if (s.worked == GP_F32) step.f32 -= first.f32;
    if (s.worked == GP_F64) step.f64 -= first.f64;
    s.step = step.value;
    return run_sequence(call, &s);
}

// Its options are Python's real numbers `start` and `stop`, and `endpoint`. It gives None unless
// the dtype is a real float and there is a step that is not zero.
static int run_linspace(gp_call *call, PyObject *const *args) {
    GP_CHECK(run_empty(call, args));
    const double ends[] = {PyFloat_AsDouble(args[OPTIONS]), PyFloat_AsDouble(args[OPTIONS + 1])};
    if (PyErr_Occurred()) return -1;
    const bool has_endpoint = args[OPTIONS + 2] == Py_True;
    const npy_intp gaps = PyArray_SIZE(call->temporary.view) - has_endpoint;
    const double step = gaps > 0 ? (ends[1] - ends[0]) / (double)gaps : 0;
    if (step == 0 || gp_dtype_kind(call->temporary.dtype) != 'f') return gp_call_decline(call);
    gp_sequence s = {.worked = GP_F64,
                     .exact = {{.index = -1}, {.index = has_endpoint ? gaps : -1}}};
    memcpy(&s.first, &ends[0], sizeof step);
    memcpy(&s.step, &step, sizeof step);
    memcpy(&s.exact[1].value, &ends[1], sizeof step);
    return run_sequence(call, &s);
}

GP_OPERATION(empty, run_empty, OPTIONS)
GP_OPERATION(full, run_full, OPTIONS + 1)
GP_OPERATION(like, run_like, 2)
GP_OPERATION(eye, run_eye, OPTIONS + 1)
GP_OPERATION(arange, run_arange, OPTIONS + 2)
GP_OPERATION(linspace, run_linspace, OPTIONS + 3)

PyMethodDef gp_create_methods[] = {
    GP_FAST_METHOD("empty", empty),
    GP_FAST_METHOD("full", full),
    GP_FAST_METHOD("like", like),
    GP_FAST_METHOD("eye", eye),
    GP_FAST_METHOD("arange", arange),
    GP_FAST_METHOD("linspace", linspace),
    {0},
};
