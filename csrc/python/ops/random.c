// The draws of gp.random, whose Python layer has checked each distribution's parameters.
#include "runtime/ops/random.h"
#include "python/call/algorithm.h"

enum { GENERATOR, DISTRIBUTION, DTYPE, SIZE, OUT, FIRST, SECOND, DRAW_ARGUMENTS };
enum { LENGTH = GENERATOR + 1, PERMUTATION_ARGUMENTS };

// The generator is an array that the call changes, so threads and streams take turns with it.
static int open_generator(gp_call *call, PyObject *generator, PyObject *out, gp_draw *draw) {
    GP_CHECK(gp_call_open(call, NULL, 0, out));
    GP_CHECK(gp_call_add_changed(call, generator, "the generator"));
    const gp_array *words = &call->in[0];
    if (words->place == GP_HOST || !PyArray_ISCARRAY(words->view) ||
        PyArray_NBYTES(words->view) != sizeof *draw->generator)
        return GP_RAISE(PyExc_TypeError, "that is not the state of a generator");
    draw->generator = PyArray_DATA(words->view);
    return gp_call_choose_device(call, Py_None, false);
}

static int check_out(const gp_call *call, const PyArray_Dims *shape) {
    PyArrayObject *out = call->out.view;
    if (!PyArray_ISONESEGMENT(out) || !gp_array_is_plain(&call->out))
        return GP_RAISE(PyExc_ValueError,
                        "out must be contiguous, aligned and in native byte order");
    if (!PyArray_EquivTypes(PyArray_DESCR(out), call->descr))
        return GP_RAISE(PyExc_TypeError, "out has dtype %S, but dtype is %S", PyArray_DESCR(out),
                        call->descr);
    return shape == NULL ? 0 : gp_call_check_out_shape(call, shape->len, shape->ptr);
}

static int make_result(gp_call *call, const PyArray_Dims *shape) {
    int64_t bytes = PyDataType_ELSIZE(call->descr);
    for (int dim = 0; dim < shape->len; dim++) {
        if (shape->ptr[dim] < 0) return GP_RAISE(PyExc_ValueError, "size must not be negative");
        if (__builtin_mul_overflow(bytes, gp_max(shape->ptr[dim], 1), &bytes))
            return GP_RAISE(PyExc_ValueError, "an array of that size would take over 2**63 bytes");
    }
    return gp_array_new(call->place, call->descr, shape->len, shape->ptr, NULL, &call->temporary);
}

// Checks `out` against `size`, or else makes the result.
static int prepare_result(gp_call *call, PyObject *size) {
    call->keeps_0d = size != Py_None;
    if (size == Py_None)
        return call->out.object != NULL ? check_out(call, NULL)
                                        : make_result(call, &(PyArray_Dims){0});
    npy_intp lengths[GP_MAX_DIMS];
    const PyArray_Dims shape = {lengths, PyArray_IntpFromSequence(size, lengths, GP_MAX_DIMS)};
    if (shape.len < 0) return -1;
    if (shape.len > GP_MAX_DIMS)
        return GP_RAISE(PyExc_ValueError, "size has %d dimensions, and the most are %d", shape.len,
                        GP_MAX_DIMS);
    return call->out.object != NULL ? check_out(call, &shape) : make_result(call, &shape);
}

// The last two arguments are the `low` and `span` of integers, or the `offset` and `scale` of
// floats.
static int run_draw(gp_call *call, PyObject *const *args) {
    gp_random_arguments a = {.draw.distribution = PyLong_AsLong(args[DISTRIBUTION])};
    if (a.draw.distribution >= GP_DRAW_INTEGERS) {
        a.draw.low = PyLong_AsUnsignedLongLongMask(args[FIRST]);
        a.draw.span = PyLong_AsUnsignedLongLongMask(args[SECOND]);
    } else {
        a.draw.offset = PyFloat_AsDouble(args[FIRST]);
        a.draw.scale = PyFloat_AsDouble(args[SECOND]);
    }
    if (PyErr_Occurred()) return -1;
    GP_CHECK(open_generator(call, args[GENERATOR], args[OUT], &a.draw));
    gp_dtype dtype;
    call->descr = gp_descr_from(args[DTYPE], &dtype);
    if (call->descr == NULL) return -1;
    GP_CHECK(prepare_result(call, args[SIZE]));

    // Like NumPy, this fills an array of either order as it lies in memory.
    const gp_array *result = call->out.object != NULL ? &call->out : &call->temporary;
    const int64_t count = PyArray_SIZE(result->view);
    gp_tensor_lay_out(gp_array_describe(result, &a.out), 1, &count);
    return gp_call_run_algorithm(call, gp_random, &a);
}

static int run_permutation(gp_call *call, PyObject *const *args) {
    gp_draw draw = {.count = PyNumber_AsSsize_t(args[LENGTH], PyExc_ValueError)};
    if (PyErr_Occurred()) return -1;
    draw.count = gp_max(draw.count, 0);
    GP_CHECK(open_generator(call, args[GENERATOR], Py_None, &draw));
    return gp_call_run_algorithm(call, gp_permutation, &draw);
}

GP_OPERATION(draw, run_draw, DRAW_ARGUMENTS)
GP_OPERATION(permutation, run_permutation, PERMUTATION_ARGUMENTS)

PyMethodDef gp_random_methods[] = {
    GP_FAST_METHOD("draw", draw), GP_FAST_METHOD("permutation", permutation), {0}};
