// A *buffer* is the GPU memory behind a DeviceArray and its views, with the streams that use it.
//
// It remembers the stream that last wrote it and those that have read it since. A stream that uses
// it is first made to wait, through events, for the work that it would race with. So is a free.
#ifndef GP_PYTHON_BASE_BUFFER_H
#define GP_PYTHON_BASE_BUFFER_H

#include "python/base/memory.h"

#include "runtime/engine.h"

// Allocates GPU memory, and gives its view: a NumPy array that is never read (see array/array.h).
PyObject *gp_new_gpu_view(int device, const gp_layout *layout);

// The view of another library's memory. `lender` is kept until our work on it has finished.
PyObject *gp_borrowed_gpu_view(int device, void *data, const gp_layout *layout, PyObject *lender);

// That lender, or NULL if the memory is ours. The reference is borrowed.
PyObject *gp_buffer_lender(PyArrayObject *view);

// Lets the lender go with the last view, and not when our work has finished. That needs no event,
// but is safe only if its library reuses the memory in the order of the one stream that we use.
void gp_buffer_trust_lender(PyArrayObject *view);

// Orders the current stream after the buffer's conflicting uses, and records this one.
int gp_buffer_use(PyArrayObject *view, bool writes);

// Prepares for another library to use the memory until it drops the view. If `consumer` is not
// NULL, that stream is made to wait for our work. Either way, `*ours` gets a stream that is ordered
// after all our work on the buffer.
int gp_buffer_lend(PyArrayObject *view, void *const *consumer, void **ours);

// Between a call with true and one with false, the caller queues no work. So the loans that end
// meanwhile on one stream can share an event.
void gp_share_events(bool shares);

// Drops the lenders whose memory we have finished with.
int gp_return_borrowed(void);

// Ends a call that waited for a GPU: raises for `status` or for a kernel's deferred error, drops
// finished lenders, and gives None.
PyObject *gp_finish_waiting(gp_status status);

#endif
