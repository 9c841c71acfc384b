// Tracks the streams that use each buffer, and frees or returns its memory in stream order.
#include "python/base/buffer.h"

#include "core/bits.h"
#include "cuda/gpu.h"
#include "python/base/streams.h"
#include "runtime/settings.h"

static const char buffer_name[] = "gpuprim.buffer";

enum { MOST_READERS = 16 };

typedef struct buffer {
    gp_queue queue; // with the writer's stream
    PyObject *writer;
    PyObject *readers[MOST_READERS]; // stream objects, like `writer`, that have waited for it
    int reader_count;
    void *block;
    size_t bytes;
    struct loan *loan;   // instead of `block`
    PyObject *published; // once it has been lent: the set of streams that borrowers were told of
} buffer;

// ---- Borrowed memory, which goes back once an event has passed ----

// A *loan* keeps another library's array alive until our queued work on it has finished.
typedef struct loan {
    struct loan *next;
    PyObject *lender;
    int64_t bytes;
    gp_queue queue;
    void *event;
    struct loan *sharer; // the next of those that have no event, and end with this one's
    bool is_trusted;     // so it needs no event at all
} loan;

// A Python loop that runs far ahead of the GPU must not keep all of its temporaries alive. So when
// the pending loans exceed both of these, we wait for the oldest.
#define MOST_PENDING_BYTES (2 * GP_GIB)
enum { LEAST_PENDING_LOANS = 4 };

static struct {
    loan *first, **end;
    int64_t count, bytes;
    bool shares;
    loan *shared; // NULL, or a loan whose event was recorded after all queued work
} pending = {.end = &pending.first};

static void close_loan(loan *ended) {
    for (loan *next; ended != NULL; ended = next) {
        next = ended->sharer;
        Py_DECREF(ended->lender);
        PyMem_Free(ended);
    }
}

void gp_share_events(bool shares) {
    pending.shares = shares;
    pending.shared = NULL;
}

// Closes the oldest loan if its event has passed, or if too many are pending, after a wait.
// `has_passed` tells whether it did.
static gp_status retire_oldest(bool *has_passed) {
    loan *oldest = pending.first;
    const gp_streams *streams = oldest->queue.engine->streams;
    const bool waits = pending.count > LEAST_PENDING_LOANS && pending.bytes > MOST_PENDING_BYTES;
    GP_TRY(streams->has_passed(&oldest->queue, oldest->event, false, has_passed));
    if (!*has_passed && !waits) return GP_OK;
    pending.first = oldest->next;
    if (pending.first == NULL) pending.end = &pending.first;
    if (pending.shared == oldest) pending.shared = NULL;
    for (const loan *ended = oldest; ended != NULL; ended = ended->sharer) {
        pending.count--;
        pending.bytes -= ended->bytes;
    }
    gp_status status = GP_OK;
    if (!*has_passed)
        GP_WITHOUT_GIL(status =
                           streams->has_passed(&oldest->queue, oldest->event, true, has_passed));
    status = gp_first_failure(status, streams->forget(&oldest->queue, oldest->event));
    close_loan(oldest);
    return status;
}

int gp_return_borrowed(void) {
    for (bool has_passed = true; has_passed && pending.first != NULL && !gp_cuda_forked();)
        GP_CHECK(gp_check_status(retire_oldest(&has_passed)));
    return 0;
}

PyObject *gp_finish_waiting(gp_status status) {
    if (gp_check_status(status) < 0 || gp_return_borrowed() < 0) return NULL;
    return gp_raise_gpu_error() < 0 ? NULL : Py_NewRef(Py_None);
}

static void count_as_pending(const loan *ending) {
    pending.count++;
    pending.bytes += ending->bytes;
}

static gp_status end_loan(const gp_queue *queue, loan *ending) {
    const gp_streams *streams = queue->engine->streams;
    loan *shared = pending.shared;
    if (ending->is_trusted) {
        close_loan(ending);
        return GP_OK;
    }
    if (shared != NULL && shared->queue.device == queue->device &&
        shared->queue.stream == queue->stream) {
        ending->sharer = shared->sharer;
        shared->sharer = ending;
        count_as_pending(ending);
        return GP_OK;
    }
    // Whoever replays a graph keeps its inputs alive.
    bool capturing = false;
    gp_status status = streams->is_capturing(queue, &capturing);
    if (status == GP_OK && !capturing) status = streams->record(queue, false, &ending->event);
    if (status != GP_OK || capturing) {
        close_loan(ending);
        return status;
    }
    ending->queue = *queue;
    *pending.end = ending;
    pending.end = &ending->next;
    pending.shared = pending.shares ? ending : NULL;
    count_as_pending(ending);
    return GP_OK;
}

// ---- Order between streams ----

static buffer *buffer_of(PyArrayObject *view) {
    PyObject *base = PyArray_BASE(view);
    while (PyArray_Check(base)) base = PyArray_BASE((PyArrayObject *)base);
    return PyCapsule_GetPointer(base, buffer_name);
}

PyObject *gp_buffer_lender(PyArrayObject *view) {
    const loan *borrowed = buffer_of(view)->loan;
    return borrowed == NULL ? NULL : borrowed->lender;
}

void gp_buffer_trust_lender(PyArrayObject *view) { buffer_of(view)->loan->is_trusted = true; }

// Makes the queue wait for the readers, and forgets them.
static gp_status follow_readers(buffer *b, const gp_queue *queue) {
    while (b->reader_count > 0) {
        PyObject *reader = b->readers[b->reader_count - 1];
        GP_TRY(queue->engine->streams->follow(queue, gp_stream_handle(reader), false));
        b->reader_count--;
        Py_DECREF(reader);
    }
    return GP_OK;
}

static gp_status use_on(buffer *b, PyObject *stream, bool writes) {
    if (stream == b->writer) return writes ? follow_readers(b, &b->queue) : GP_OK;
    for (int k = 0; k < b->reader_count && !writes; k++)
        if (b->readers[k] == stream) return GP_OK;
    const gp_queue queue = {b->queue.engine, b->queue.device, gp_stream_handle(stream)};
    bool capturing = false;
    GP_TRY(queue.engine->streams->follow(&queue, b->queue.stream, true));
    GP_TRY(queue.engine->streams->is_capturing(&queue, &capturing));
    if (capturing) return GP_OK; // nothing runs yet
    if (writes || b->reader_count == MOST_READERS)
        GP_TRY(follow_readers(b, writes ? &queue : &b->queue));
    if (!writes) {
        b->readers[b->reader_count++] = Py_NewRef(stream);
        return GP_OK;
    }
    PyObject *earlier = b->writer;
    b->writer = Py_NewRef(stream);
    b->queue = queue;
    Py_DECREF(earlier);
    return GP_OK;
}

int gp_buffer_use(PyArrayObject *view, bool writes) {
    buffer *b = buffer_of(view);
    PyObject *stream = gp_current_stream(b->queue.device);
    if (stream == NULL) return -1;
    gp_status status = use_on(b, stream, writes);
    Py_DECREF(stream);
    return gp_check_status(status);
}

int gp_buffer_lend(PyArrayObject *view, void *const *consumer, void **ours) {
    buffer *b = buffer_of(view);
    GP_CHECK(gp_check_status(follow_readers(b, &b->queue)));
    *ours = b->queue.stream;
    if (b->published == NULL) b->published = PySet_New(NULL);
    if (b->published == NULL) return -1;
    if (consumer == NULL) return PySet_Add(b->published, b->writer);
    const gp_queue theirs = {b->queue.engine, b->queue.device, *consumer};
    return gp_check_status(theirs.engine->streams->follow(&theirs, *ours, false));
}

// ---- Allocating and freeing ----

static gp_status give_back(buffer *b) {
    const gp_engine *engine = b->queue.engine;
    // An earlier event would not come after these waits.
    if (b->reader_count > 0 || b->published != NULL) pending.shared = NULL;
    GP_TRY(follow_readers(b, &b->queue));
    if (b->loan != NULL && b->published != NULL)
        GP_TRY(engine->streams->follow(&b->queue, NULL, false));
    if (b->loan != NULL) return end_loan(&b->queue, b->loan);
    if (b->block == NULL) return GP_OK;
    if (b->published != NULL) return engine->streams->release_shared(&b->queue, b->block, b->bytes);
    gp_scope scope;
    GP_TRY(engine->enter(b->queue.device, &scope));
    gp_status status = engine->release(&b->queue, b->block, b->bytes);
    return gp_first_failure(status, engine->leave(&scope));
}

static void destroy(PyObject *capsule) {
    buffer *b = PyCapsule_GetPointer(capsule, buffer_name);
    // A forked child has no GPU memory to give back.
    if (!gp_cuda_forked()) gp_report_in_destructor(give_back(b));
    while (b->reader_count > 0) Py_DECREF(b->readers[--b->reader_count]);
    Py_DECREF(b->writer);
    Py_XDECREF(b->published);
    PyMem_Free(b);
}

static PyObject *new_buffer(int device, buffer **made) {
    gp_queue queue;
    if (gp_check_status(gp_cuda_queue(device, &queue)) < 0 || gp_return_borrowed() < 0) return NULL;
    PyObject *stream = gp_current_stream(device);
    PyObject *capsule =
        stream == NULL ? NULL : gp_new_capsule(sizeof(buffer), buffer_name, destroy, (void **)made);
    if (capsule == NULL) {
        Py_XDECREF(stream);
        return NULL;
    }
    queue.stream = gp_stream_handle(stream);
    (*made)->queue = queue;
    (*made)->writer = stream;
    return capsule;
}

static gp_status allocate(buffer *b) {
    const gp_engine *engine = b->queue.engine;
    gp_scope scope;
    GP_TRY(engine->enter(b->queue.device, &scope));
    gp_status status = engine->allocate(&b->queue, b->bytes, &b->block);
    return gp_first_failure(status, engine->leave(&scope));
}

PyObject *gp_new_gpu_view(int device, const gp_layout *layout) {
    buffer *b = NULL;
    PyObject *owner = new_buffer(device, &b);
    if (owner == NULL) return NULL;
    b->bytes = gp_max(layout->bytes, 1);
    gp_status status = GP_OK;
    GP_WITHOUT_GIL(status = allocate(b));
    void *block = b->block;
    if (gp_check_status(status) < 0) Py_CLEAR(owner);
    return gp_view_of(block, layout, owner);
}

PyObject *gp_borrowed_gpu_view(int device, void *data, const gp_layout *layout, PyObject *lender) {
    buffer *b = NULL;
    PyObject *owner = new_buffer(device, &b);
    if (owner == NULL) return NULL;
    b->loan = PyMem_Malloc(sizeof(loan));
    if (b->loan == NULL) {
        Py_DECREF(owner);
        return PyErr_NoMemory();
    }
    *b->loan =
        (loan){.lender = Py_NewRef(lender), .bytes = gp_min(layout->bytes, MOST_PENDING_BYTES)};
    return gp_view_of(data, layout, owner);
}
