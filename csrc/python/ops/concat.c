// concat and stack.
#include "runtime/ops/concat.h"
#include "python/array/device_array.h"
#include "python/call/algorithm.h"

// `out` is None, or a host array of that dtype which overlaps no part. Those are then on the host.
// With a dtype of None, the answer is None too unless the parts need no promotion, and no
// flattening for an axis of None.
enum { PARTS, AXIS, STACKS, DTYPE, OUT, DEVICE, ARGUMENTS };

// Checks the parts, and gives the result's shape. Stacked parts gain the axis, with size 1.
static int join_shapes(gp_call *call, gp_tensor *parts, int axis, bool stacks, npy_intp *shape) {
    PyArrayObject *first = call->columns[0].view;
    npy_intp length = 0;
    for (Py_ssize_t k = 0; k < call->column_count; k++) {
        gp_tensor *part = &parts[k];
        bool fits = part->ndim == PyArray_NDIM(first);
        for (int dim = 0; fits && dim < part->ndim; dim++)
            fits = part->shape[dim] == PyArray_DIM(first, dim) || (!stacks && dim == axis);
        if (!fits)
            return gp_raise_shapes(PyExc_ValueError,
                                   stacks ? "stacked arrays must have one shape, not %R and %R"
                                          : "the shapes %R and %R may differ only along the axis",
                                   PyArray_NDIM(first), PyArray_DIMS(first), part->ndim,
                                   part->shape);
        if (stacks) gp_tensor_insert(part, axis, 1);
        if (__builtin_add_overflow(length, part->shape[axis], &length))
            return GP_RAISE(PyExc_ValueError, "the result would have over 2**63 elements");
    }
    memcpy(shape, parts[0].shape, parts[0].ndim * sizeof *shape);
    shape[axis] = length;
    return 0;
}

static bool all_in_fortran_order(const gp_call *call) {
    bool is_c_order = true;
    for (Py_ssize_t k = 0; k < call->column_count; k++) {
        if (!PyArray_IS_F_CONTIGUOUS(call->columns[k].view)) return false;
        is_c_order &= PyArray_IS_C_CONTIGUOUS(call->columns[k].view);
    }
    return !is_c_order;
}

// Parts in Fortran order give a result in that order, by joining their transposes.
static int join(gp_call *call, gp_tensor *parts, int axis, bool stacks) {
    npy_intp shape[GP_MAX_DIMS];
    GP_CHECK(join_shapes(call, parts, axis, stacks, shape));
    const int ndim = parts[0].ndim;
    const bool reverses = !stacks && all_in_fortran_order(call);
    int order[GP_MAX_DIMS];
    for (int dim = 0; dim < ndim; dim++) order[dim] = reverses ? ndim - 1 - dim : dim;
    gp_array *result = call->out.object != NULL ? &call->out : &call->temporary;
    GP_CHECK(result == &call->out
                 ? gp_call_check_out_shape(call, ndim, shape)
                 : gp_array_new(call->place, call->descr, ndim, shape, order, result));
    gp_concat_arguments a = {
        .parts = parts, .count = call->column_count, .axis = reverses ? ndim - 1 - axis : axis};
    gp_tensor_permute(gp_array_describe(result, &a.out), order);
    for (Py_ssize_t k = 0; reverses && k < a.count; k++) gp_tensor_permute(&parts[k], order);
    return gp_call_run_algorithm(call, gp_concat, &a);
}

// The native dtype of a list or a tuple of plain arrays that share one, borrowed. Otherwise NULL.
static PyArray_Descr *shared_descr(PyObject *parts, bool needs_vectors) {
    const bool is_list = PyList_CheckExact(parts);
    if (!is_list && !PyTuple_CheckExact(parts)) return NULL;
    PyArray_Descr *shared = NULL;
    for (Py_ssize_t k = 0; k < PySequence_Size(parts); k++) {
        PyObject *part = (is_list ? PyList_GetItem : PyTuple_GetItem)(parts, k);
        if (!gp_is_device_array(part) && !PyArray_CheckExact(part)) return NULL;
        PyArrayObject *view = gp_is_device_array(part) ? gp_view_in(part) : (PyArrayObject *)part;
        PyArray_Descr *own = PyArray_DESCR(view);
        if (needs_vectors && PyArray_NDIM(view) != 1) return NULL;
        if ((k > 0 && own != shared) || PyDataType_ISOBJECT(own) || !PyDataType_ISNOTSWAPPED(own))
            return NULL;
        shared = own;
    }
    return shared;
}

static int run_concat(gp_call *call, PyObject *const *args) {
    const bool stacks = args[STACKS] == Py_True;
    const bool flattens = args[AXIS] == Py_None && !stacks;
    PyObject *asked =
        args[DTYPE] == Py_None ? (PyObject *)shared_descr(args[PARTS], flattens) : args[DTYPE];
    if (asked == NULL) return gp_call_decline(call);
    GP_CHECK(gp_call_open(call, NULL, 0, args[OUT]));
    GP_CHECK(gp_call_add_columns(call, args[PARTS]));
    if (call->column_count == 0) return GP_RAISE(PyExc_ValueError, "there is no array to join");
    const int ndim = PyArray_NDIM(call->columns[0].view) + stacks;
    if (ndim == 0)
        return GP_RAISE(PyExc_ValueError, "0-d arrays can be stacked, but not concatenated");
    if (ndim > GP_MAX_DIMS)
        return GP_RAISE(PyExc_ValueError, "an array has at most %d dimensions", GP_MAX_DIMS);
    int axis = 0;
    gp_dtype dtype;
    if (!flattens) GP_CHECK(gp_parse_axis(args[AXIS], ndim, &axis));
    call->descr = gp_descr_from(asked, &dtype);
    if (call->descr == NULL) return -1;
    for (Py_ssize_t k = 0; k < call->column_count; k++) {
        GP_CHECK(gp_check_conversion(PyArray_DESCR(call->columns[k].view), call->descr));
        if (!gp_dtype_is_inexact(dtype)) GP_CHECK(gp_refuse_nulls(&call->columns[k]));
    }
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    gp_tensor *parts = gp_call_describe_columns(call);
    const int status = parts == NULL ? -1 : join(call, parts, axis, stacks);
    PyMem_Free(parts);
    return status;
}

GP_OPERATION(concat, run_concat, ARGUMENTS)

PyMethodDef gp_concat_methods[] = {GP_FAST_METHOD("concat", concat), {0}};
