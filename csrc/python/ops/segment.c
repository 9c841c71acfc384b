// segmented_reduce and segmented_scan.
#include "python/ops/segment.h"

#include "python/call/algorithm.h"

int gp_prepare_segment_fold(gp_call *call, const gp_request *request, const gp_recipe *recipe,
                            PyObject *device, gp_segment_fold *fold) {
    const gp_array *values = &call->in[0];
    gp_array_describe(values, &fold->values);
    fold->result = request->result;
    fold->unit = call->descr;
    // The engine reads a wider dtype than the result's, so values that the result's dtype cannot
    // hold are converted to it first.
    const bool is_lossless =
        PyArray_CanCastTypeTo(PyArray_DESCR(values->view), call->descr, NPY_SAFE_CASTING);
    fold->via = is_lossless ? values->dtype : fold->result;
    if (values->dtype != fold->result && !gp_dtype_is_inexact(fold->result))
        GP_CHECK(gp_refuse_nulls(values));
    fold->recipe = *recipe;
    gp_recipe_widen_for_segments(request, &fold->recipe);
    return gp_fold_choose_device(call, device, gp_call_suits_gpu(call, GP_SCANNING),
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

// The last argument is a scan's `exclusive`, or a reduction's `initial`.
enum { VALUES, OFFSETS, OPERATOR, DTYPE, DEVICE, EXCLUSIVE, INITIAL = EXCLUSIVE, ARGUMENTS };

static int open_segments(gp_call *call, PyObject *const *args, gp_request *request,
                         gp_segment_arguments *a) {
    GP_CHECK(gp_parse_operation(call, args[OPERATOR], &request->operation));
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    if (PyArray_NDIM(call->in[VALUES].view) == 0)
        return GP_RAISE(PyExc_ValueError,
                        "segments lie along axis 0, which a scalar does not have");
    return gp_describe_offsets(&call->in[OFFSETS], &a->offsets);
}

static int run_segmented_scan(gp_call *call, PyObject *const *args) {
    const int exclusive = PyObject_IsTrue(args[EXCLUSIVE]);
    GP_CHECK(exclusive);
    gp_request request = {.scans = true, .needs_identity = exclusive};
    gp_recipe recipe;
    gp_segment_arguments a = {0};
    GP_CHECK(open_segments(call, args, &request, &a));
    GP_CHECK(gp_fold_prepare(call, 1, &request, args[DTYPE], Py_None, &recipe));
    GP_CHECK(gp_prepare_segment_fold(call, &request, &recipe, args[DEVICE], &a.fold));
    a.fold.recipe.spec.exclusive = exclusive;
    return gp_call_run_algorithm(call, gp_segmented_scan, &a);
}

// A user's operator need not have an identity, as long as no segment is empty.
static int lacks_identity(const gp_call *call, PyObject *initial, bool *lacks) {
    if (call->custom == NULL || initial != Py_None) return 0;
    PyObject *identity = PyObject_GetAttrString(call->custom, "identity");
    *lacks = identity == Py_None;
    return gp_discard(identity);
}

static int run_segmented_reduce(gp_call *call, PyObject *const *args) {
    gp_request request = {0};
    gp_recipe recipe;
    gp_segment_arguments a = {0};
    GP_CHECK(open_segments(call, args, &request, &a));
    GP_CHECK(lacks_identity(call, args[INITIAL], &a.lacks_identity));
    request.needs_identity = !a.lacks_identity;
    GP_CHECK(gp_fold_prepare(call, 1, &request, args[DTYPE], args[INITIAL], &recipe));
    a.identity = gp_recipe_of_nothing(&recipe);
    GP_CHECK(gp_prepare_segment_fold(call, &request, &recipe, args[DEVICE], &a.fold));
    GP_CHECK(gp_call_run_algorithm(call, gp_segmented_reduce, &a));
    if (call->results == NULL) return 0;
    GP_CHECK(gp_array_replace(&call->temporary, PySequence_GetItem(call->results, 1)));
    Py_CLEAR(call->results);
    return 0;
}

GP_OPERATION(segmented_scan, run_segmented_scan, ARGUMENTS)
GP_OPERATION(segmented_reduce, run_segmented_reduce, ARGUMENTS)

PyMethodDef gp_segment_methods[] = {
    GP_FAST_METHOD("segmented_scan", segmented_scan),
    GP_FAST_METHOD("segmented_reduce", segmented_reduce),
    {0},
};
