// The interface that the two back ends, the CPU *engine* and the CUDA engine, both implement.
#ifndef GP_RUNTIME_ENGINE_H
#define GP_RUNTIME_ENGINE_H

#include "core/entries.h"
#include "runtime/status.h"

// A device is a GPU's number, or GP_CPU.
enum { GP_CPU = -1 };

// Where work goes: an engine, a device and a stream. Work on a queue runs in order, and on a GPU it
// may still be pending when a call returns.
typedef struct gp_queue {
    const struct gp_engine *engine;
    int device;
    void *stream;
} gp_queue;

// Processes one chunk. `spec` is the primitive's own struct from core/work.h.
typedef gp_status (*gp_primitive)(const gp_queue *queue, const void *spec, const gp_chunk *chunk);

// Does a whole task, on arrays that are in the engine's memory.
typedef gp_status (*gp_task)(const gp_queue *queue, const void *spec);

// Each chunk in flight between the host and a device has a *slot*: its own staging and device
// buffers. With several, transfers overlap with kernels.
enum { GP_SLOTS = 4 };

// A *link* is what one call borrows in order to stream host arrays through a GPU.
typedef struct gp_link {
    char *staging;        // pinned host memory
    char *mapped_staging; // the same, as kernels address it
    void *stream;         // for the work of a call that has no operand on the device
} gp_link;

// Transfers between the host and a device that has memory of its own.
typedef struct gp_transport {
    gp_status (*open)(const gp_queue *queue, size_t staging_bytes, gp_link **link);
    gp_status (*close)(gp_link *link);
    int64_t (*room)(const gp_queue *queue);  // bytes left under `device_memory_limit`
    gp_status (*free_bytes)(int64_t *bytes); // bytes free on the whole GPU; slow to ask
    bool (*is_pinned)(const void *data, size_t bytes);
    // Makes later uploads wait for the queue's work so far.
    gp_status (*begin)(gp_link *link, const gp_queue *queue);
    // Copies on the link's upload stream. The queue's later work waits for the copy.
    gp_status (*upload)(gp_link *link, const gp_queue *queue, void *to, const void *from,
                        size_t bytes);
    // Copies on the link's download stream, after the queue's work so far, and records the slot's
    // event. With 0 bytes it only records the event.
    gp_status (*download)(gp_link *link, const gp_queue *queue, int slot, void *to,
                          const void *from, size_t bytes);
    // Blocks until the slot's event has passed.
    gp_status (*wait)(gp_link *link, int slot);
    // Blocks until a signal in the staging memory is no longer GP_PENDING (core/signal.h), or else
    // until the queue's work so far has ended.
    gp_status (*poll)(gp_link *link, const gp_queue *queue, const int64_t *signal);
    // A word of device memory that is 0 in the queue's order. A kernel may count its blocks there,
    // but must leave it 0 before it signals.
    gp_status (*counter)(gp_link *link, const gp_queue *queue, uint32_t **word);
    // Waits for everything that a call which stopped early left in flight.
    gp_status (*drain)(gp_link *link, const gp_queue *queue);
} gp_transport;

// What `enter` changed in the calling thread.
typedef struct gp_scope {
    void *context;
    int capture_mode;
} gp_scope;

#define GP_FIELD_CHUNK gp_primitive
#define GP_FIELD_CHUNK_WITH_SCRATCH gp_primitive
#define GP_FIELD_TASK gp_task
#define GP_FIELD_TASK_WITH_SCRATCH gp_task
#define GP_FIELD_TASK_WITH_LIBRARY gp_task
#define GP_ENGINE_FIELD(name, spec, shape) GP_FIELD_##shape name;

typedef struct gp_engine {
    GP_ENTRIES(GP_ENGINE_FIELD)
    GP_GPU_ENTRIES(GP_ENGINE_FIELD)

    // Stream-ordered allocation: a block may be released while queued work still uses it.
    gp_status (*allocate)(const gp_queue *queue, size_t bytes, void **block);
    gp_status (*release)(const gp_queue *queue, void *block, size_t bytes);

    // All the calls above must be made between these two, which make the device current in this
    // thread and then restore what was current.
    gp_status (*enter)(int device, gp_scope *scope);
    gp_status (*leave)(const gp_scope *scope);

    // NULL if the engine works on host memory, and finishes before it returns.
    const gp_transport *transport;
    const struct gp_streams *streams;
} gp_engine;

extern const gp_engine gp_cpu_engine;

// The CPU engine's work on single values.
gp_value gp_convert_value(gp_value value, gp_dtype from, gp_dtype to);
size_t gp_accumulator_size(gp_fold fold);
void gp_lift_value(const gp_fold_spec *spec, const gp_value *element, void *accumulator);
gp_value gp_finish_value(const gp_fold_spec *spec, const void *accumulator);

#endif
