// The current stream. A *stream object* is a capsule that keeps a stream alive, or None for CUDA's
// legacy default stream.
#ifndef GP_PYTHON_BASE_STREAMS_H
#define GP_PYTHON_BASE_STREAMS_H

#include "python/base/errors.h"

#include "runtime/streams.h"

typedef enum gp_handle_kind { GP_STREAM, GP_EVENT } gp_handle_kind;

// What the capsule behind a gp.Stream or a gp.Event holds.
typedef struct gp_handle {
    gp_queue queue;
    PyObject *lender; // the object that owns the stream, if we do not
    void *event;
    double seconds; // when an event on the CPU was recorded
} gp_handle;

// A capsule on the queue's device, with no stream or event in it yet.
PyObject *gp_new_handle(gp_handle_kind kind, const gp_queue *queue, gp_handle **made);

// The contents of a capsule of this kind. Raises for any other object.
gp_handle *gp_handle_in(PyObject *capsule, gp_handle_kind kind);

// A new reference to the stream object of the innermost `with gp.Stream()` on this GPU.
PyObject *gp_current_stream(int device);

void *gp_stream_handle(PyObject *stream);

// Makes another library's stream the current one, until the token that this gives is passed to
// gp_leave_stream. That takes over the reference, and keeps any exception.
PyObject *gp_enter_stream(const gp_queue *queue);
int gp_leave_stream(PyObject *token);

// Other libraries write the legacy default stream as 1.
static inline void *gp_plain_handle(void *handle) { return (uintptr_t)handle == 1 ? NULL : handle; }

int gp_streams_init(PyObject *module);

#endif
