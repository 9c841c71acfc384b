// Recording the steps of lazy expressions, and computing them. The Python layer (gpuprim/_lazy.py)
// keeps their graphs, and has checked `out`.
#include "python/call/algorithm.h"
#include "python/call/record.h"
#include "python/call/transfer.h"
#include "python/ops/map.h"

#include "runtime/ops/compute.h"

// ---- Recording. An operand is the layout of a node, or a scalar. ----

// record_ufunc(name, the result's dtype or None, device, *operands)
static PyObject *record_ufunc(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    enum { NAME, DTYPE, DEVICE, OPERANDS };
    gp_ufunc ufunc = GP_UFUNC_add;
    if ((count > 0 && gp_ufunc_named(args[NAME], &ufunc) < 0) ||
        gp_expect_arguments(count, OPERANDS + gp_ufunc_inputs(ufunc)) < 0)
        return NULL;
    PyArray_Descr *asked = PyArray_DescrCheck(args[DTYPE]) ? (PyArray_Descr *)args[DTYPE] : NULL;
    return gp_record_ufunc(ufunc, asked, &args[OPERANDS], args[DEVICE]);
}

// record_astype(operand, dtype, device)
static PyObject *record_astype(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    return gp_expect_arguments(count, 3) < 0 ? NULL : gp_record_astype(args[0], args[1], args[2]);
}

// record_parts(a, b) takes the real parts of complex numbers if b is 0, and the imaginary ones if
// it is 1. If both are operands, which have one shape and dtype, it joins them.
static int run_record_parts(gp_call *call, PyObject *const *args) {
    const bool joins = !PyLong_Check(args[1]);
    const int part = joins ? 0 : PyObject_IsTrue(args[1]);
    call->records = true;
    GP_CHECK(gp_call_open(call, args, 1 + joins, Py_None));
    const gp_dtype given = call->in->dtype;
    const bool is_double = given == GP_F64 || given == GP_C128;
    call->descr = gp_descr_of(joins ? (is_double ? GP_C128 : GP_C64) : is_double ? GP_F64 : GP_F32);
    if (call->descr == NULL) return -1;
    PyArrayObject *view = call->in->view;
    return gp_call_record(call, joins ? GP_OP_COMPLEX : GP_OP_PART, &part,
                          (gp_dtype[]){given, given}, PyArray_NDIM(view), PyArray_DIMS(view),
                          PyArray_STRIDES(view));
}

// ---- compute(expression, out, the shape of the file chunks to follow or None, device) ----

enum { EXPRESSION, OUT, CHUNK, DEVICE, ARGUMENTS };

static int open_expression(gp_call *call, PyObject *const *args, PyObject *out, int64_t *chunk,
                           gp_compute_arguments *a) {
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1, out));
    if (call->in->source == NULL) return GP_RAISE(PyExc_TypeError, "this is no expression");
    call->descr = (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(call->in->view));
    gp_array_describe(call->in, &a->expression);
    if (args[CHUNK] != Py_None) GP_CHECK(gp_parse_shape(args[CHUNK], chunk));
    a->chunk = args[CHUNK] == Py_None ? NULL : chunk;
    return gp_call_choose_device(call, args[DEVICE], false);
}

static int run_compute(gp_call *call, PyObject *const *args) {
    gp_compute_arguments a = {0};
    int64_t chunk[GP_MAX_DIMS];
    GP_CHECK(open_expression(call, args, args[OUT], chunk, &a));
    // This job only tells whether `out` can be written directly.
    const gp_tensor *all = &a.expression;
    gp_plan plan;
    gp_plan_start(&plan, all->ndim, all->shape, all->strides, 0, GP_SAME);
    gp_job job;
    gp_call_start_job(call, &job);
    gp_plan_input(&plan, all, all->strides, all->dtype, &job.in[0]);
    GP_CHECK(gp_call_set_output(call, &plan, all->dtype, &job));
    const bool is_new = call->temporary.object != NULL;
    gp_array_describe(is_new ? &call->temporary : &call->out, &a.out);
    a.untouched = job.untouched;
    call->updates = !is_new && gp_arrays_overlap(call->in, &call->out);
    GP_CHECK(gp_call_run_algorithm(call, gp_compute, &a));
    return gp_call_deliver(call);
}

// ---- store is the same for an array on disk. Its `out` takes a block's start and elements. ----

static gp_status write_block(void *write, const int64_t *first, const gp_tensor *block) {
    const PyGILState_STATE gil = PyGILState_Ensure();
    // The array's library gets a copy, which it may keep.
    PyObject *copy = NULL, *view = NULL;
    PyArray_Descr *descr = gp_native_descr(block->unit);
    if (descr != NULL)
        view = PyArray_NewFromDescr(&PyArray_Type, descr, block->ndim, block->shape, block->strides,
                                    block->data, 0, NULL);
    if (view != NULL) copy = PyArray_NewCopy((PyArrayObject *)view, NPY_CORDER);
    Py_XDECREF(view);
    const int status = copy == NULL
                           ? -1
                           : gp_discard(PyObject_CallFunction(
                                 write, "NN", PyArray_IntTupleFromIntp(block->ndim, first), copy));
    PyGILState_Release(gil);
    return status < 0 ? GP_INTERRUPTED : GP_OK;
}

static int run_store(gp_call *call, PyObject *const *args) {
    gp_compute_arguments a = {.write = write_block, .context = args[OUT]};
    int64_t chunk[GP_MAX_DIMS];
    GP_CHECK(open_expression(call, args, Py_None, chunk, &a));
    call->answer = Py_NewRef(Py_None);
    return gp_call_run_algorithm(call, gp_compute, &a);
}

GP_OPERATION(record_parts, run_record_parts, 2)
GP_OPERATION(compute, run_compute, ARGUMENTS)
GP_OPERATION(store, run_store, ARGUMENTS)

PyMethodDef gp_compute_methods[] = {
    GP_FAST_METHOD("record_ufunc", record_ufunc),
    GP_FAST_METHOD("record_astype", record_astype),
    GP_FAST_METHOD("record_parts", record_parts),
    GP_FAST_METHOD("compute", compute),
    GP_FAST_METHOD("store", store),
    {0},
};
