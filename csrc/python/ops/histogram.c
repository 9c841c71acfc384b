// histogram, histogramdd, and a histogram's last step for counts that were added up elsewhere.
#include "python/ops/count.h"

#include <stdio.h>
#include <string.h>

#include "python/call/transfer.h"
#include "runtime/ops/histogram.h"

// The host decides on the edges, so `bins` or an end of the range is downloaded if need be.
static int read_on_host(PyObject *given, gp_array *array) {
    GP_CHECK(gp_array_from_input(given, array));
    if (array->place == GP_HOST) return 0;
    return gp_array_replace(array, gp_copy_to(array->object, GP_HOST, true, Py_None));
}

static int check_real(const gp_array *array, const char *role) {
    if (array->dtype <= GP_BF16 && gp_dtype_kind(array->dtype) != 'c') return 0;
    return GP_RAISE(PyExc_TypeError, "%s must be real numbers of at most 64 bits, not %S", role,
                    PyArray_DESCR(array->view));
}

static int limit_from_array(gp_array *array, gp_limit *limit) {
    GP_CHECK(check_real(array, "the ends of range"));
    if (PyArray_NDIM(array->view) > 0)
        return gp_raise_shape(PyExc_TypeError, "an end of range is one number, not of shape %R",
                              array);
    GP_CHECK(gp_array_bring(array, GP_HOST, true));
    gp_value value = {{0}};
    memcpy(&value, PyArray_DATA(array->view), gp_dtype_size(array->dtype));
    *limit = gp_limit_of(value, array->dtype);
    return 0;
}

static int parse_limit(PyObject *given, gp_limit *limit) {
    const bool is_integer = PyLong_CheckExact(given);
    int overflows = 0;
    if (is_integer)
        *limit = (gp_limit){PyLong_AsLongLongAndOverflow(given, &overflows), GP_I64, true};
    if (PyFloat_CheckExact(given)) *limit = (gp_limit){PyFloat_AsDouble(given), GP_F64, true};
    if (overflows) *limit = (gp_limit){PyLong_AsUnsignedLongLong(given), GP_U64, true};
    if (overflows && PyErr_Occurred()) {
        PyErr_Clear();
        return GP_RAISE(PyExc_TypeError, "range has %S, which no integer dtype holds: pass a float",
                        given);
    }
    if (is_integer || PyFloat_CheckExact(given)) return 0;
    gp_array array = {0};
    const int status = read_on_host(given, &array) < 0 ? -1 : limit_from_array(&array, limit);
    return gp_array_release(&array) | status;
}

// As in NumPy, a range is not used if there are edges.
static int parse_range(PyObject *given, gp_binning *a) {
    a->has_range = given != Py_None && !a->has_edges;
    if (!a->has_range) return 0;
    PyObject *ends = PySequence_Tuple(given);
    if (ends == NULL) return -1;
    int status = 0;
    if (PyTuple_Size(ends) != 2)
        status =
            GP_RAISE(PyExc_ValueError, "range must have two ends, not %zd", PyTuple_Size(ends));
    for (int k = 0; k < 2 && status == 0; k++)
        status = parse_limit(PyTuple_GetItem(ends, k), &a->range[k]);
    Py_DECREF(ends);
    return status;
}

// `edges` holds them, if they are given. `name` is the argument's, for errors.
static int parse_bins(PyObject *given, const char *name, gp_array *edges, gp_binning *a) {
    if (!PyLong_Check(given)) {
        GP_CHECK(read_on_host(given, edges));
        if (gp_array_describe(edges, &a->edges)->ndim > 1)
            return GP_RAISE(PyExc_ValueError, "`%s` must be 1d, when an array", name);
        a->has_edges = a->edges.ndim == 1;
        if (!a->has_edges && !gp_dtype_is_integer(edges->dtype))
            return GP_RAISE(PyExc_TypeError, "`%s` must be an integer%s or an array", name,
                            strcmp(name, "bins") == 0 ? ", a string," : "");
        given = edges->object;
    }
    if (a->has_edges) GP_CHECK(check_real(edges, "edges"));
    if (a->has_edges)
        a->bins = a->edges.shape[0] - 1;
    else
        GP_CHECK(gp_parse_clamped(given, &a->bins));
    if (a->bins < 1 && !a->has_edges)
        return GP_RAISE(PyExc_ValueError, "`%s` must be positive, when an integer", name);
    if (a->bins <= GP_MOST_BINS) return 0;
    return GP_RAISE(PyExc_ValueError, "a histogram has at most 2**31 - 2 bins, not %lld%s",
                    (long long)a->bins, a->bins == INT64_MAX ? " or more" : "");
}

static int check_values(const gp_array *values, const char *role) {
    GP_CHECK(gp_check_addable(values, role));
    if (gp_dtype_kind(values->dtype) != 'c') return 0;
    return GP_RAISE(PyExc_TypeError, "histogram needs an order, which %S does not have",
                    PyArray_DESCR(values->view));
}

// ---- histogram ----

static int check_inputs(const gp_array *values, const gp_array *weights) {
    if (weights != NULL) GP_CHECK(gp_check_addable(weights, "weights"));
    GP_CHECK(check_values(values, "a"));
    if (weights == NULL || PyArray_SAMESHAPE(weights->view, values->view)) return 0;
    return gp_raise_shapes(PyExc_ValueError, "weights have shape %R, but a has %R",
                           PyArray_NDIM(weights->view), PyArray_DIMS(weights->view),
                           PyArray_NDIM(values->view), PyArray_DIMS(values->view));
}

static int run_histogram(gp_call *call, PyObject *const *args) {
    enum { VALUES, WEIGHTS, BINS, RANGE, DENSITY, NEEDS_DISTINCT_EDGES, AXIS, DEVICE };
    gp_histogram_arguments a = {.has_weights = args[WEIGHTS] != Py_None,
                                .density = args[DENSITY] == Py_True,
                                .needs_distinct_edges = args[NEEDS_DISTINCT_EDGES] == Py_True,
                                .axis = GP_FLATTENED};
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1 + a.has_weights, Py_None));
    if (a.has_weights) GP_CHECK(gp_compute_complex_weights(call, WEIGHTS));
    GP_CHECK(check_inputs(&call->in[VALUES], a.has_weights ? &call->in[WEIGHTS] : NULL));
    gp_array_describe(&call->in[VALUES], &a.values);
    if (a.has_weights) gp_array_describe(&call->in[WEIGHTS], &a.weights);
    if (args[AXIS] != Py_None) GP_CHECK(gp_parse_axis(args[AXIS], a.values.ndim, &a.axis));
    GP_CHECK(
        parse_bins(args[BINS], "bins", &call->in[BINS], &a.binning)); // which the call releases
    GP_CHECK(parse_range(args[RANGE], &a.binning));
    GP_CHECK(gp_choose_counting_device(call, args[DEVICE], a.has_weights, GP_BINNING));
    return gp_call_run_algorithm(call, gp_histogram, &a);
}

// density(counts, edges), of two NumPy arrays such as histogram gives.
static int run_density(gp_call *call, PyObject *const *args) {
    gp_density_arguments a;
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    gp_array_describe(&call->in[0], &a.counts);
    gp_array_describe(&call->in[1], &a.edges);
    if (call->place != GP_HOST || a.counts.ndim != 1 || a.edges.ndim != 1 ||
        a.counts.shape[0] != gp_max(a.edges.shape[0] - 1, 0))
        return GP_RAISE(PyExc_ValueError, "these are not the counts and edges of a host histogram");
    GP_CHECK(gp_queue_of(GP_CPU, &call->queue));
    return gp_call_run_algorithm(call, gp_density, &a);
}

// ---- histogramdd ----

// The sample is a list of 1-d columns, or of one matrix. `bins` and `range` are tuples, with an
// entry for each coordinate.
enum { DD_WEIGHTS, DD_SAMPLE, DD_DTYPE, DD_BINS, DD_RANGE, DD_DENSITY, DD_DEVICE, DD_ARGUMENTS };

// What the arguments of gp_histogramdd point to.
typedef struct dd_parts {
    gp_tensor columns[GP_MOST_COORDINATES], weights;
    gp_binning binnings[GP_MOST_COORDINATES];
    gp_array edges[GP_MOST_COORDINATES];
} dd_parts;

static int describe_sample(const gp_call *call, dd_parts *parts, gp_sample *sample) {
    const gp_array *columns = call->columns;
    sample->is_matrix = call->column_count == 1 && PyArray_NDIM(columns->view) == 2;
    const Py_ssize_t rank = sample->is_matrix ? PyArray_DIM(columns->view, 1) : call->column_count;
    if (rank < 1 || rank > GP_MOST_COORDINATES)
        return GP_RAISE(PyExc_ValueError, "a point has 1 to %d coordinates, not %zd",
                        GP_MOST_COORDINATES, rank);
    sample->rank = (int)rank;
    sample->columns = parts->columns;
    for (int k = 0; k < call->column_count; k++) {
        GP_CHECK(check_values(&columns[k], "coordinates"));
        const gp_tensor *column = gp_array_describe(&columns[k], &parts->columns[k]);
        if (column->ndim != 1 + sample->is_matrix)
            return gp_raise_shape(PyExc_ValueError,
                                  "each coordinate must be a 1-d array, but one has shape %R",
                                  &columns[k]);
        if (column->shape[0] != parts->columns->shape[0])
            return GP_RAISE(PyExc_ValueError,
                            "coordinates must have the same length, but number 0 has %lld and "
                            "number %d has %lld",
                            (long long)parts->columns->shape[0], k, (long long)column->shape[0]);
    }
    if (call->input_count == 0) return 0;
    GP_CHECK(gp_check_real_weights(&call->in[DD_WEIGHTS], "histogramdd"));
    const gp_tensor *weights = sample->weights =
        gp_array_describe(&call->in[DD_WEIGHTS], &parts->weights);
    if (weights->ndim == 1 && weights->shape[0] == parts->columns->shape[0]) return 0;
    return gp_raise_shapes(PyExc_ValueError, "weights have shape %R, but the points need %R",
                           weights->ndim, weights->shape, 1, parts->columns->shape);
}

static int parse_binnings(PyObject *bins, PyObject *range, int rank, dd_parts *parts) {
    if (PyTuple_Size(bins) != rank)
        return GP_RAISE(PyExc_ValueError,
                        "The dimension of bins must be equal to the dimension of the sample x.");
    if (PyTuple_Size(range) != rank)
        return GP_RAISE(PyExc_ValueError, "range argument must have one entry per dimension");
    for (int k = 0; k < rank; k++) {
        char name[24];
        (void)snprintf(name, sizeof name, "bins[%d]", k);
        GP_CHECK(parse_bins(PyTuple_GetItem(bins, k), name, &parts->edges[k], &parts->binnings[k]));
        GP_CHECK(parse_range(PyTuple_GetItem(range, k), &parts->binnings[k]));
    }
    return 0;
}

static int count_sample(gp_call *call, PyObject *const *args, dd_parts *parts) {
    gp_histogramdd_arguments a = {.binnings = parts->binnings,
                                  .density = args[DD_DENSITY] == Py_True};
    GP_CHECK(describe_sample(call, parts, &a.sample));
    GP_CHECK(gp_discard((PyObject *)gp_descr_from(args[DD_DTYPE], &a.dtype)));
    GP_CHECK(parse_binnings(args[DD_BINS], args[DD_RANGE], a.sample.rank, parts));
    const bool gpu_pays =
        call->place == GP_HOST && gp_gpu_pays(GP_WEIGHING, parts->columns->shape[0]);
    GP_CHECK(gp_call_choose_device(call, args[DD_DEVICE], gpu_pays));
    return gp_call_run_algorithm(call, gp_histogramdd, &a);
}

static int run_histogramdd(gp_call *call, PyObject *const *args) {
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, args[DD_WEIGHTS] != Py_None, Py_None));
    GP_CHECK(gp_call_add_columns(call, args[DD_SAMPLE]));
    dd_parts *parts = PyMem_Calloc(1, sizeof *parts);
    if (parts == NULL) return GP_RAISE(gp_out_of_memory_error, "host memory ran out");
    int status = count_sample(call, args, parts);
    for (int k = 0; k < GP_MOST_COORDINATES; k++) status |= gp_array_release(&parts->edges[k]);
    PyMem_Free(parts);
    return status;
}

GP_OPERATION(histogram, run_histogram, 8)
GP_OPERATION(histogramdd, run_histogramdd, DD_ARGUMENTS)
GP_OPERATION(density, run_density, 2)

PyMethodDef gp_histogram_methods[] = {GP_FAST_METHOD("histogram", histogram),
                                      GP_FAST_METHOD("histogramdd", histogramdd),
                                      GP_FAST_METHOD("density", density),
                                      {0}};
