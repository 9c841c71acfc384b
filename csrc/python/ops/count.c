// bincount.
#include "python/ops/count.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/count.h"

int gp_check_addable(const gp_array *array, const char *role) {
    if (array->dtype <= GP_BF16) return 0;
    return GP_RAISE(PyExc_TypeError, "%s must be numbers that can be added, not %S", role,
                    PyArray_DESCR(array->view));
}

int gp_compute_complex_weights(gp_call *call, int input) {
    return gp_dtype_kind(call->in[input].dtype) == 'c' ? gp_call_compute_input(call, input) : 0;
}

int gp_choose_counting_device(gp_call *call, PyObject *device, bool has_weights, gp_effort effort) {
    gp_tensor keys;
    gp_array_describe(&call->in[0], &keys);
    if (!has_weights) gp_tensor_unbroadcast(&keys);
    return gp_call_choose_device(
        call, device, call->place == GP_HOST && gp_gpu_pays(effort, gp_tensor_size(&keys)));
}

// ---- bincount ----

// An empty list passes too, although NumPy reads it as floats.
static int check_keys(const gp_array *keys, PyObject *given) {
    if (keys->dtype == GP_BOOL || gp_dtype_is_integer(keys->dtype)) return 0;
    if (PyArray_SIZE(keys->view) == 0 && !PyObject_HasAttrString(given, "dtype")) return 0;
    GP_CHECK(gp_refuse_nulls(keys));
    return GP_RAISE(PyExc_TypeError,
                    "x must hold integer keys, not %S: drop any NaN, and convert with astype",
                    PyArray_DESCR(keys->view));
}

static int parse_size(PyObject *given, const char *name, int64_t *size) {
    GP_CHECK(gp_parse_clamped(given, size));
    if (*size >= 0) return 0;
    return GP_RAISE(PyExc_ValueError, "%s must not be negative, but it is %S", name, given);
}

int gp_check_real_weights(const gp_array *weights, const char *function) {
    GP_CHECK(gp_check_addable(weights, "weights"));
    if (gp_dtype_kind(weights->dtype) != 'c') return 0;
    return GP_RAISE(PyExc_TypeError, "%s takes real weights, not %S", function,
                    PyArray_DESCR(weights->view));
}

static int check_weights(const gp_array *weights, const gp_array *keys) {
    GP_CHECK(gp_check_real_weights(weights, "bincount"));
    if (PyArray_SAMESHAPE(weights->view, keys->view)) return 0;
    return gp_raise_shapes(PyExc_ValueError, "weights have shape %R, but keys have %R",
                           PyArray_NDIM(weights->view), PyArray_DIMS(weights->view),
                           PyArray_NDIM(keys->view), PyArray_DIMS(keys->view));
}

// The CPU is quick only while the bins stay in its cache. A few keys suggest how many there are.
static gp_effort effort_of(const gp_call *call, const gp_bincount_arguments *a) {
    enum { CACHED_BINS = 1 << 14, SAMPLES = 16 };
    const gp_tensor *keys = &a->keys;
    if (call->place != GP_HOST || keys->ndim != 1 || gp_is_virtual(keys->data) ||
        !gp_gpu_pays(GP_BINNING, keys->shape[0]) || a->length > CACHED_BINS)
        return GP_BINNING;
    for (int k = 1; k <= SAMPLES && !a->has_length; k++)
        if (gp_host_element(keys, keys->shape[0] / SAMPLES * k - 1, GP_U64) > CACHED_BINS)
            return GP_BINNING;
    return a->has_weights ? GP_EVALUATING : GP_COMPACTING;
}

static int run_bincount(gp_call *call, PyObject *const *args) {
    enum { KEYS, WEIGHTS, MINLENGTH, LENGTH, AXIS, DEVICE };
    gp_bincount_arguments a = {.has_weights = args[WEIGHTS] != Py_None,
                               .has_length = args[LENGTH] != Py_None};
    GP_CHECK(parse_size(args[MINLENGTH], "minlength", &a.length));
    const int64_t least = a.length;
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1 + a.has_weights, Py_None));
    const gp_array *keys = &call->in[KEYS];
    gp_array_describe(keys, &a.keys);
    if (args[AXIS] != Py_None)
        GP_CHECK(gp_parse_axis(args[AXIS], a.keys.ndim, &a.axis));
    else if (a.keys.ndim != 1)
        return gp_raise_shape(PyExc_ValueError,
                              "bincount takes 1-d keys or an axis, but their shape is %R", keys);
    GP_CHECK(check_keys(keys, args[KEYS]));
    if (a.has_weights) {
        GP_CHECK(check_weights(&call->in[WEIGHTS], keys));
        gp_array_describe(&call->in[WEIGHTS], &a.weights);
    }
    if (a.has_length) GP_CHECK(parse_size(args[LENGTH], "length", &a.length));
    if (least > a.length)
        return GP_RAISE(PyExc_ValueError, "minlength=%S is more than length=%S", args[MINLENGTH],
                        args[LENGTH]);
    GP_CHECK(gp_choose_counting_device(call, args[DEVICE], a.has_weights, effort_of(call, &a)));
    return gp_call_run_algorithm(call, gp_bincount, &a);
}

GP_OPERATION(bincount, run_bincount, 6)

PyMethodDef gp_count_methods[] = {GP_FAST_METHOD("bincount", bincount), {0}};
