// Deciding how a job is cut into chunks, and which buffers each operand passes through.
#ifndef GP_RUNTIME_ROUTING_H
#define GP_RUNTIME_ROUTING_H

#include "runtime/chunking.h"
#include "runtime/fusion.h"

// A *port* is one operand's route to or from the primitive. Its buffers are byte offsets into the
// staging memory or the engine's memory, for the first slot, or else GP_NO_BUFFER.
typedef struct gp_port {
    const gp_operand *operand;
    bool crosses;      // it is on the host and the engine is a GPU, so it crosses the bus
    bool mapped;       // zero-copy: the kernel reads or writes the pinned staging memory itself
    bool wraps;        // it is read in place, but only with a gp_view
    int64_t staged;    // in pinned memory, which the thread pool fills or empties
    int64_t packed;    // dense, in the engine's memory
    int64_t halfway;   // likewise, in the operand's `via` dtype
    int64_t converted; // likewise, in the primitive's dtype
} gp_port;

enum { GP_NO_BUFFER = -1 };

typedef struct gp_pipeline {
    const gp_job *job;
    gp_queue queue;
    const gp_transport *transport;
    gp_chunking chunking;
    gp_fusion *fusion; // or NULL; its operands are then the inputs
    gp_port *ports;    // the output is last
    int port_count, input_count;
    const gp_port *output;               // NULL if the job has no `out`
    int64_t lists[GP_LISTS], count;      // offsets in the staging memory, for a sink
    bool crosses, resident;              // whether any port crosses, and whether any data does not
    int slots, levels;                   // `levels` of the carry are filled by the job's own chunks
    int64_t staging_pitch, packed_pitch; // from one slot to the next
    int64_t engine_bytes, carry;         // the size of `memory`, and the carry's offset in it
    int64_t spare;                       // the offset of the primitive's scratch in it
    int64_t values;                      // and that of the fusion's
    gp_link *link;
    char *memory; // the engine's
    gp_progress progress;
    int64_t most_chunk_bytes;
    bool has_begun; // a chunk has been queued, so the job cannot start again
} gp_pipeline;

// Fills in the ports, the chunking and the buffers' sizes. `ports` has room for the inputs and one
// more. The device must be current.
void gp_route(gp_pipeline *p, const gp_job *job, gp_fusion *fusion, gp_port *ports,
              int64_t most_chunk_bytes);

// The part of a chunk's box that the port's operand has, with its halo.
gp_box gp_port_box(const gp_pipeline *p, const gp_port *route, const gp_box *chunk);

// Whether the job needs a link, and waits for each chunk.
static inline bool gp_pipeline_waits(const gp_pipeline *p) {
    const gp_sink *sink = p->job->sink;
    if (p->crosses || sink == NULL || p->transport == NULL) return p->crosses;
    return !sink->unwanted || gp_volume(p->chunking.count) > 1;
}

// Whether the CPU engine can take the job as one chunk of this extent, with every operand in place.
// Planning would be a fifth of such a small call.
bool gp_needs_no_route(const gp_job *job, int64_t extent[GP_RANK]);

#endif
