#include "python/call/broadcast.h"

#include "core/bits.h"
#include "python/call/record.h"
#include "python/call/transfer.h"

// Up to this many results, a GPU converts each repeat of a broadcast input sooner than it could
// launch one more kernel.
enum { MOST_RECONVERTED = 1 << 21 };

static const gp_array *array_of(const gp_call *call, int k) {
    return k < call->input_count ? &call->in[k] : &call->out;
}

int gp_broadcast_arrays(const gp_call *call, int count, bool assigns, gp_broadcast *all) {
    int ndim = 0;
    for (int k = assigns ? count - 1 : 0; k < count; k++)
        ndim = (int)gp_max(ndim, PyArray_NDIM(array_of(call, k)->view));
    gp_broadcast_start(all, ndim);
    for (int k = 0; k < count; k++) {
        gp_tensor tensor;
        if (gp_broadcast_add(all, gp_array_describe(array_of(call, k), &tensor), NULL)) continue;
        PyArrayObject *other = array_of(call, k > 0 ? 0 : count - 1)->view;
        return gp_raise_shapes(PyExc_ValueError, "the shapes %R and %R do not broadcast together",
                               PyArray_NDIM(other), PyArray_DIMS(other), tensor.ndim, tensor.shape);
    }
    return 0;
}

int gp_prepare_repeated(gp_call *call, int input, gp_dtype reads) {
    gp_array *in = &call->in[input];
    if (in->place == GP_HOST && !gp_may_keep_on_gpu(PyArray_SIZE(in->view))) return 0;
    GP_CHECK(gp_call_compute_input(call, input));
    if (in->place == GP_HOST && call->queue.device != GP_CPU)
        GP_CHECK(
            gp_array_replace(in, PyArray_NDIM(in->view) == 0
                                     ? gp_upload_inline(in->object, call->queue.device)
                                     : gp_copy_to(in->object, call->queue.device, false, Py_None)));
    if (in->place == GP_HOST || in->dtype == reads || gp_dtype_kind(in->dtype) == 'c') return 0;
    PyObject *descr = (PyObject *)gp_descr_of(reads);
    PyObject *converted =
        descr == NULL ? NULL : gp_astype(in->object, descr, true, Py_None, Py_None);
    Py_XDECREF(descr);
    return gp_array_replace(in, converted);
}

// It may have come broadcast already.
static bool repeats_elements(const gp_broadcast *all, int operand) {
    for (int dim = 0; dim < all->ndim; dim++)
        if (all->shape[dim] > 1 && all->strides[operand][dim] == 0) return true;
    return false;
}

int gp_broadcast_run(gp_call *call, gp_primitive primitive, const void *spec, const gp_dtype *reads,
                     bool assigns) {
    const int count = call->input_count + (call->out.object != NULL);
    gp_broadcast all;
    GP_CHECK(gp_broadcast_arrays(call, count, assigns, &all));
    const npy_intp size = PyArray_OverflowMultiplyList(all.shape, all.ndim);
    bool repeats = false;
    for (int k = 0; k < call->input_count; k++) {
        if (PyArray_SIZE(call->in[k].view) >= size || call->records) continue;
        if (call->in[k].place >= 0 && call->in[k].source == NULL && size <= MOST_RECONVERTED)
            continue;
        GP_CHECK(gp_prepare_repeated(call, k, reads[k]));
        repeats = true;
    }
    // Copies have strides of their own.
    if (repeats) GP_CHECK(gp_broadcast_arrays(call, count, assigns, &all));

    // Work follows the layout of `out`, or else of the first input that is not broadcast.
    const npy_intp *followed = NULL;
    for (int k = 0; k < count; k++)
        if (k == call->input_count || (followed == NULL && !repeats_elements(&all, k)))
            followed = all.strides[k];
    if (call->records)
        return gp_call_record(call, primitive == call->queue.engine->map ? GP_OP_MAP : GP_OP_TIMES,
                              spec, reads, all.ndim, all.shape, followed);
    gp_plan plan;
    gp_plan_start(&plan, all.ndim, all.shape, followed, 0, GP_SAME);
    const npy_intp *strides[GP_MAX_INPUTS + 1];
    for (int k = 0; k < count; k++) strides[k] = all.strides[k];
    gp_plan_elementwise(&plan, count, strides);

    gp_job job;
    gp_call_start_job(call, &job);
    job.primitive = primitive;
    job.spec = spec;
    for (int k = 0; k < call->input_count; k++) {
        gp_tensor in;
        gp_plan_input(&plan, gp_array_describe(&call->in[k], &in), all.strides[k], reads[k],
                      &job.in[k]);
    }
    gp_dtype dtype;
    GP_CHECK(gp_dtype_of(call->descr, &dtype));
    GP_CHECK(gp_call_set_output(call, &plan, dtype, &job));
    return gp_call_run(call, &job);
}
