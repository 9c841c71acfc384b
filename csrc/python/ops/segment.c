// segmented_reduce and segmented_scan, and the offsets that they use in place of unchecked ones.
#include "python/ops/segment.h"

#include "python/call/ordering.h"
#include "python/ops/promotion.h"
#include "runtime/ops/offsets.h"

int gp_prepare_segment_fold(gp_call *call, const gp_request *request, const gp_recipe *recipe,
                            PyObject *device, gp_segment_fold *fold) {
    const gp_array *values = &call->in[0];
    gp_array_describe(values, &fold->values);
    fold->result = request->result;
    fold->unit = call->descr;
    // The engine reads a wider dtype than the result's, so values that the result's dtype cannot
    // hold are converted to it first.
    const bool keeps_values =
        gp_operation_finds_position(request->operation) ||
        PyArray_CanCastTypeTo(PyArray_DESCR(values->view), call->descr, NPY_SAFE_CASTING);
    fold->via = keeps_values ? values->dtype : fold->result;
    if (values->dtype != fold->result && !gp_dtype_is_inexact(fold->result) &&
        !gp_operation_finds_position(request->operation))
        GP_CHECK(gp_refuse_nulls(values));
    fold->recipe = *recipe;
    gp_recipe_widen_for_segments(request, &fold->recipe);
    // An array that is looked up is uploaded whole, however little of it is read.
    const bool repays_upload = fold->gathering == NULL || gp_tensor_size(&fold->gathering->array) <=
                                                              gp_tensor_size(&fold->values);
    // A scan of groups first sorts by the call's columns of keys.
    const gp_effort effort = !request->scans          ? GP_EVALUATING
                             : call->column_count > 0 ? GP_COMPUTING
                                                      : GP_SCANNING;
    return gp_fold_choose_device(call, device, repays_upload && gp_call_suits_gpu(call, effort),
                                 request->scans ? "segmented_scan" : "segmented_reduce",
                                 &fold->recipe);
}

int gp_describe_offsets(const gp_array *offsets, gp_tensor *tensor) {
    if (gp_array_describe(offsets, tensor)->ndim != 1 || tensor->shape[0] == 0)
        return gp_raise_shape(PyExc_ValueError,
                              "offsets must be 1-d and not empty, but their shape is %R", offsets);
    if (gp_dtype_is_integer(offsets->dtype)) return 0;
    GP_CHECK(gp_refuse_nulls(offsets));
    return GP_RAISE(PyExc_TypeError, "offsets must be integers, not %S",
                    PyArray_DESCR(offsets->view));
}

// Both calls start with the same arguments.
enum { VALUES, OFFSETS, OPERATOR, DTYPE, DEVICE, CHECKS, SHARED };
enum { EXCLUSIVE = SHARED, REVERSE, SCAN_ARGUMENTS };
enum { INITIAL = SHARED, INDICES, WEIGHTS, OUT, REDUCE_ARGUMENTS };

// The first two operands are the values and the offsets.
static int open_segments(gp_call *call, PyObject *const *operands, int count, PyObject *out,
                         gp_segment_arguments *a) {
    GP_CHECK(gp_call_open(call, operands, count, out));
    if (PyArray_NDIM(call->in[VALUES].view) == 0)
        return GP_RAISE(PyExc_ValueError,
                        "segments lie along axis 0, which a scalar does not have");
    return gp_describe_offsets(&call->in[OFFSETS], &a->offsets);
}

static int run_segmented_scan(gp_call *call, PyObject *const *args) {
    const bool exclusive = args[EXCLUSIVE] == Py_True;
    gp_request request = {.scans = true, .needs_identity = exclusive};
    gp_recipe recipe;
    gp_segment_arguments a = {.checks = args[CHECKS] == Py_True,
                              .reverse = args[REVERSE] == Py_True};
    GP_CHECK(gp_parse_operation(call, args[OPERATOR], &request.operation));
    call->streamed = GP_STREAMS(VALUES);
    GP_CHECK(open_segments(call, args, 2, Py_None, &a));
    GP_CHECK(gp_fold_prepare(call, 1, &request, args[DTYPE], Py_None, &recipe));
    GP_CHECK(gp_prepare_segment_fold(call, &request, &recipe, args[DEVICE], &a.fold));
    a.fold.recipe.spec.exclusive = exclusive;
    return gp_call_run_algorithm(call, gp_segmented_scan, &a);
}

// ---- a[indices] * weights ----

static int describe_indices(const gp_array *indices, PyObject *given, gp_gathering *g) {
    if (indices->dtype == GP_BOOL)
        return GP_RAISE(PyExc_TypeError,
                        "indices must be integers, not bool: gp.flatnonzero gives a mask's");
    GP_CHECK(gp_check_integers(indices, given, PyExc_TypeError, "indices"));
    if (gp_array_describe(indices, &g->indices)->ndim == 1) return 0;
    return gp_raise_shape(PyExc_ValueError, "indices must be 1-d, but their shape is %R", indices);
}

// Fills in the loop of the multiplication.
static int describe_weights(const gp_array *array, const gp_array *weights, npy_intp rows,
                            gp_gathering *g, gp_loop *loop) {
    if (gp_array_describe(weights, &g->weights)->ndim != 1 || g->weights.shape[0] != rows)
        return gp_raise_shapes(PyExc_ValueError,
                               "weights have shape %R, but one for each row makes %R",
                               g->weights.ndim, g->weights.shape, 1, &rows);
    PyObject *const types[] = {(PyObject *)PyArray_DESCR(array->view),
                               (PyObject *)PyArray_DESCR(weights->view)};
    if (array->dtype == GP_TIME || weights->dtype == GP_TIME)
        return GP_RAISE(PyExc_TypeError, "weights= multiplies numbers, not %S and %S", types[0],
                        types[1]);
    return gp_find_loop(GP_UFUNC_multiply, types, NULL, NULL, loop);
}

// Puts a stand-in for the rows in the place of the call's first input, which moves to the end. It
// has their shape and dtype, so the fold is prepared as if they had been made.
static int stand_in_for_rows(gp_call *call, PyArray_Descr *descr, const gp_tensor *rows) {
    static gp_value never_read;
    static const npy_intp strides[GP_MAX_DIMS];
    call->in[call->input_count++] = call->in[VALUES];
    call->in[VALUES] = (gp_array){0};
    Py_XINCREF((PyObject *)descr);
    return gp_array_take(PyArray_NewFromDescr(&PyArray_Type, descr, rows->ndim, rows->shape,
                                              strides, &never_read, 0, NULL),
                         &call->in[VALUES]);
}

// The call's inputs are the array, the offsets, and then any indices and any weights.
static int describe_gathering(gp_call *call, PyObject *const *args, gp_gathering *g) {
    const gp_array *array = &call->in[VALUES];
    gp_tensor rows = *gp_array_describe(array, &g->array);
    if (g->has_indices) {
        GP_CHECK(describe_indices(&call->in[OFFSETS + 1], args[INDICES], g));
        rows.shape[0] = g->indices.shape[0];
    }
    gp_loop loop = {0};
    int status = g->has_weights ? describe_weights(array, &call->in[call->input_count - 1],
                                                   rows.shape[0], g, &loop)
                                : 0;
    if (status == 0)
        status = stand_in_for_rows(call, g->has_weights ? loop.result : PyArray_DESCR(array->view),
                                   &rows);
    gp_loop_release(&loop);
    g->product = call->in[VALUES].dtype;
    return status;
}

// Nulls were read as NaN, which integers cannot hold.
static int refuse_gathered_nulls(const gp_call *call, const gp_request *request) {
    if (gp_dtype_is_inexact(request->result) || gp_operation_finds_position(request->operation))
        return 0;
    for (int k = OFFSETS + 1; k < call->input_count; k++) GP_CHECK(gp_refuse_nulls(&call->in[k]));
    return 0;
}

// ---- The reduction ----

// A user's operator need not have an identity, as long as no segment is empty.
static int lacks_identity(const gp_call *call, PyObject *initial, bool *lacks) {
    if (call->custom == NULL || initial != Py_None) return 0;
    PyObject *identity = PyObject_GetAttrString(call->custom, "identity");
    *lacks = identity == Py_None;
    return gp_discard(identity);
}

// `out` is not public: gpuprim.torch passes a new tensor.
static int describe_out(const gp_call *call, gp_segment_arguments *a, gp_tensor *out) {
    if (call->out.object == NULL) return 0;
    gp_tensor result = a->fold.values;
    result.shape[0] = a->offsets.shape[0] - 1;
    GP_CHECK(gp_call_check_out_shape(call, result.ndim, result.shape));
    a->out = gp_array_describe(&call->out, out);
    if (out->dtype == a->fold.result && gp_tensor_is_dense(out) && call->out.place == call->place)
        return 0;
    return GP_RAISE(PyExc_ValueError, "out must be dense %S, on the operands' device", call->descr);
}

// It is on the heap: gathered rows run one pipeline inside another, which needs most of a small
// thread's stack.
typedef struct reduction {
    gp_segment_arguments arguments;
    gp_gathering gathering;
    gp_tensor out;
} reduction;

// Without the check, the Python layer has already taken bad indices out.
static int reduce_segments(gp_call *call, PyObject *const *args, reduction *r) {
    const bool checks = args[CHECKS] == Py_True;
    gp_gathering *g = &r->gathering;
    gp_segment_arguments *a = &r->arguments;
    g->has_indices = args[INDICES] != Py_None;
    g->has_weights = args[WEIGHTS] != Py_None;
    g->trusts_indices = !checks;
    PyObject *const operands[] = {args[VALUES], args[OFFSETS],
                                  args[g->has_indices ? INDICES : WEIGHTS], args[WEIGHTS]};
    const int lists = g->has_indices + g->has_weights;
    gp_request request = {0};
    gp_recipe recipe;
    a->fold.gathering = lists > 0 ? g : NULL;
    a->checks = checks;
    GP_CHECK(gp_parse_operation(call, args[OPERATOR], &request.operation));
    // What is looked up must be in memory.
    call->streamed = ~GP_STREAMS(OFFSETS) & ~(g->has_indices ? GP_STREAMS(VALUES) : 0);
    GP_CHECK(open_segments(call, operands, 2 + lists, args[OUT], a));
    if (lists > 0) GP_CHECK(describe_gathering(call, args, g));
    GP_CHECK(lacks_identity(call, args[INITIAL], &a->lacks_identity));
    if (a->lacks_identity && !checks)
        return GP_RAISE(PyExc_ValueError, "with check=False any segment may be empty, so the "
                                          "Operator needs an identity or an initial value");
    request.needs_identity = !a->lacks_identity;
    a->finds_positions = gp_operation_finds_position(request.operation);
    GP_CHECK(gp_fold_prepare(call, 1, &request, args[DTYPE], args[INITIAL], &recipe));
    GP_CHECK(refuse_gathered_nulls(call, &request));
    if (!a->finds_positions) a->identity = gp_recipe_of_nothing(&recipe);
    GP_CHECK(gp_prepare_segment_fold(call, &request, &recipe, args[DEVICE], &a->fold));
    GP_CHECK(describe_out(call, a, &r->out));
    // Under "auto", an array that is too large to look up on the GPU goes to the CPU engine.
    GP_CHECK(g->has_indices && !recipe.is_custom
                 ? gp_call_run_ordering(call, args[DEVICE], gp_segmented_reduce, a, NULL)
                 : gp_call_run_algorithm(call, gp_segmented_reduce, a));
    if (call->results == NULL) return 0;
    GP_CHECK(gp_array_replace(&call->temporary, PySequence_GetItem(call->results, 1)));
    Py_CLEAR(call->results);
    return 0;
}

static int run_segmented_reduce(gp_call *call, PyObject *const *args) {
    reduction *r = PyMem_Calloc(1, sizeof *r);
    if (r == NULL) return gp_discard(PyErr_NoMemory());
    const int status = reduce_segments(call, args, r);
    PyMem_Free(r);
    return status;
}

// ---- pad_offsets(offsets, rows), as gp_pad_offsets with one zero. It runs where they are. ----

typedef struct padding {
    gp_tensor offsets;
    int64_t rows;
} padding;

static gp_status pad(gp_run *run, const void *arguments) {
    const padding *p = arguments;
    return gp_pad_offsets(run, 0, &p->offsets, p->rows, 1, &(gp_tensor){0});
}

static int run_pad_offsets(gp_call *call, PyObject *const *args) {
    padding p = {.rows = PyLong_AsLongLong(args[1])};
    if (PyErr_Occurred()) return -1;
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    GP_CHECK(gp_describe_offsets(call->in, &p.offsets));
    GP_CHECK(gp_queue_at(call->place, &call->queue));
    return gp_call_run_algorithm(call, pad, &p);
}

GP_OPERATION(pad_offsets, run_pad_offsets, 2)
GP_OPERATION(segmented_scan, run_segmented_scan, SCAN_ARGUMENTS)
GP_OPERATION(segmented_reduce, run_segmented_reduce, REDUCE_ARGUMENTS)

PyMethodDef gp_segment_methods[] = {
    GP_FAST_METHOD("pad_offsets", pad_offsets),
    GP_FAST_METHOD("segmented_scan", segmented_scan),
    GP_FAST_METHOD("segmented_reduce", segmented_reduce),
    {0},
};
