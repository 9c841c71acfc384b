// The capsules behind gp.Stream and gp.Event, and the lookup of the current stream.
#include "python/base/streams.h"

#include "cuda/gpu.h"

static const char *const names[] = {[GP_STREAM] = "gpuprim.stream", [GP_EVENT] = "gpuprim.event"};

static PyObject *get_scoped_streams; // gives a tuple, innermost last
static PyObject *set_scoped_streams, *reset_scoped_streams;
static int64_t live_streams; // while there are none, no scope can name one

gp_handle *gp_handle_in(PyObject *capsule, gp_handle_kind kind) {
    return PyCapsule_GetPointer(capsule, names[kind]);
}

PyObject *gp_current_stream(int device) {
    if (live_streams == 0) return Py_NewRef(Py_None);
    PyObject *streams = PyObject_CallFunctionObjArgs(get_scoped_streams, Py_None, NULL);
    if (streams == NULL) return NULL;
    PyObject *found = Py_None;
    for (Py_ssize_t k = 0; PyTuple_Check(streams) && k < PyTuple_Size(streams); k++) {
        const gp_handle *h = gp_handle_in(PyTuple_GetItem(streams, k), GP_STREAM);
        if (h != NULL && h->queue.device == device)
            found = h->queue.stream == NULL ? Py_None : PyTuple_GetItem(streams, k);
    }
    Py_INCREF(found);
    Py_DECREF(streams);
    return found;
}

void *gp_stream_handle(PyObject *stream) {
    return stream == Py_None ? NULL : gp_handle_in(stream, GP_STREAM)->queue.stream;
}

static void destroy(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    gp_handle *h = PyCapsule_GetPointer(capsule, name);
    const gp_streams *streams = gp_cuda_forked() ? NULL : h->queue.engine->streams;
    if (streams != NULL && h->event != NULL)
        gp_report_in_destructor(streams->forget(&h->queue, h->event));
    if (streams != NULL && name == names[GP_STREAM] && h->lender == NULL && h->queue.stream != NULL)
        gp_report_in_destructor(streams->destroy(&h->queue));
    live_streams -= name == names[GP_STREAM];
    Py_XDECREF(h->lender);
    PyMem_Free(h);
}

PyObject *gp_new_handle(gp_handle_kind kind, const gp_queue *queue, gp_handle **made) {
    PyObject *capsule = gp_new_capsule(sizeof(gp_handle), names[kind], destroy, (void **)made);
    if (capsule == NULL) return NULL;
    (*made)->queue = (gp_queue){queue->engine, queue->device, NULL};
    live_streams += kind == GP_STREAM;
    return capsule;
}

PyObject *gp_enter_stream(const gp_queue *queue) {
    gp_handle *h = NULL;
    PyObject *stream = gp_new_handle(GP_STREAM, queue, &h);
    if (stream == NULL) return NULL;
    h->queue = *queue;
    h->lender = Py_NewRef(Py_None); // so that it is not destroyed
    return PyObject_CallFunction(set_scoped_streams, "((N))", stream);
}

int gp_leave_stream(PyObject *token) {
    PyObject *earlier[3];
    PyErr_Fetch(&earlier[0], &earlier[1], &earlier[2]);
    const int status = gp_discard(PyObject_CallFunctionObjArgs(reset_scoped_streams, token, NULL));
    Py_DECREF(token);
    if (earlier[0] != NULL) PyErr_Restore(earlier[0], earlier[1], earlier[2]);
    return status;
}

int gp_streams_init(PyObject *module) {
    get_scoped_streams = gp_add_context_variable(module, "scoped_streams");
    PyObject *variable =
        get_scoped_streams == NULL ? NULL : PyObject_GetAttrString(module, "scoped_streams");
    set_scoped_streams = variable == NULL ? NULL : PyObject_GetAttrString(variable, "set");
    reset_scoped_streams =
        set_scoped_streams == NULL ? NULL : PyObject_GetAttrString(variable, "reset");
    Py_XDECREF(variable);
    return reset_scoped_streams == NULL ? -1 : 0;
}
