// Chooses a job's chunk size, and lays out the buffers of its ports.
#include "runtime/routing.h"

#include "core/bits.h"
#include "runtime/settings.h"
#include "runtime/source.h"
#include "runtime/threads.h"

// Up to this size, zero-copy access to the pinned slot beats queueing a copy. A kernel that both
// reads and writes host memory cannot overlap the two, so its input is mapped only if the whole job
// is one small chunk.
#define MAPPED_BYTES (4 * GP_MIB)
// The range of chunk sizes for host arrays. Smaller chunks cannot hide the cost of queueing them,
// and larger ones gain nothing.
#define LEAST_STREAMED_BYTES GP_MIB
#define MOST_STREAMED_BYTES (16 * GP_MIB)
#define MOST_RESIDENT_BYTES (64 * GP_MIB) // for device arrays that need a conversion or a gather
#define MOST_SCATTERED_BYTES (2 * GP_MIB) // that are quicker to read out of order than to gather
// Reading a file takes far longer than queueing a chunk, and its slabs need memory too.
#define MOST_READ_BYTES (8 * GP_MIB)
// Kernels count what they keep in 30 bits.
#define MOST_COMPACTED ((int64_t)1 << 30)

enum { BUFFER_ALIGNMENT = 256 };

static bool converts(const gp_operand *operand) {
    return operand->dtype != operand->engine_dtype || operand->converts_twice;
}

// Whether each chunk is one stretch of the operand's memory.
static bool chunks_are_dense(const gp_pipeline *p, const gp_operand *operand) {
    return gp_operand_is_dense(operand) && p->chunking.count[GP_INNER] == 1;
}

// A program takes strides, whatever the job's primitive does.
static bool belongs_to_program(const gp_pipeline *p, const gp_port *route) {
    return p->fusion != NULL &&
           (route - p->ports < p->fusion->program.leaf_count || p->fusion->only_copies);
}

// A GPU's reductions take views. A large one that runs across its memory is transposed instead.
static bool is_read_as_view(const gp_pipeline *p, const gp_port *route) {
    const gp_operand *operand = route->operand;
    return p->transport != NULL && p->job->primitive == p->queue.engine->reduce &&
           p->fusion == NULL && route != p->output && gp_operand_is_view(operand) &&
           (gp_operand_follows_memory(operand) ||
            gp_operand_bytes(operand) <= MOST_SCATTERED_BYTES);
}

static bool works_in_place(const gp_pipeline *p, const gp_port *route) {
    const bool needs_dense = p->job->needs_dense && !belongs_to_program(p, route);
    if (needs_dense || converts(route->operand)) return chunks_are_dense(p, route->operand);
    return gp_operand_is_span(route->operand) || is_read_as_view(p, route);
}

// The least width of a strip that keeps whole the chunks of any file that is read, or else 0.
static int64_t strip_of_files(const gp_pipeline *p, int64_t columns) {
    int64_t strip = 0;
    for (const gp_port *route = p->ports; route < p->ports + p->input_count; route++) {
        const gp_source *source = route->operand->source;
        if (source != NULL && source->file != NULL)
            strip = gp_max(strip, gp_file_strip(source->file, &source->whole, columns));
    }
    return strip;
}

static int64_t cpu_chunk_bytes(void) {
    return gp_min(gp_thread_count() * GP_MIB, MOST_STREAMED_BYTES);
}

static int64_t automatic_chunk_bytes(const gp_pipeline *p, int64_t total) {
    if (strip_of_files(p, 1) > 0) return MOST_READ_BYTES;
    if (p->transport == NULL) return cpu_chunk_bytes();
    if (!p->crosses) return MOST_RESIDENT_BYTES;
    if (total <= MAPPED_BYTES && p->job->reduces) return MAPPED_BYTES;
    return gp_min(gp_max(total / (2 * (int64_t)GP_SLOTS), LEAST_STREAMED_BYTES),
                  MOST_STREAMED_BYTES);
}

// However many leaves and values a program has, its buffers take no more than those of two inputs.
static int64_t program_size(const gp_pipeline *p) {
    int64_t size = p->fusion == NULL ? 0 : p->fusion->scratch_size / GP_SLOTS;
    for (const gp_port *route = p->ports; route < p->ports + p->input_count; route++)
        if (belongs_to_program(p, route) && (route->crosses || !works_in_place(p, route)))
            size += gp_dtype_size(route->operand->dtype);
    return size / 2;
}

// Each chunk reads its halo anew, so it is several times as long if that fits, and never shorter.
static int64_t least_rows(const gp_job *job, int64_t most_elements) {
    const int64_t halo = job->input_count == 0 ? 0 : job->in[0].halo_before + job->in[0].halo_after;
    return halo <= 1 ? 1 : gp_max(halo, 4 * gp_min(halo, most_elements / 8));
}

// A file chunk that several strips share would be decoded for each. So strips grow to hold whole
// ones, and have fewer rows, for as long as their carry stays small.
static void follow_files(gp_pipeline *p, int64_t elements, int64_t bytes) {
    enum { CARRY_IN_CHUNKS = 8 };
    const gp_job *job = p->job;
    gp_chunking *c = &p->chunking;
    const int64_t strip = c->count[GP_INNER] == 1 ? 0 : strip_of_files(p, c->extent[GP_INNER]);
    if (strip <= 1 || job->sink != NULL) return;
    const int64_t rows = gp_max(least_rows(job, elements), gp_min(job->least_chunk, GP_LEAST_ROWS));
    const int64_t carry = gp_ceil_log2(c->extent[GP_LENGTH]) * (int64_t)job->carry_size;
    const int64_t most = gp_min(CARRY_IN_CHUNKS * bytes / gp_max(carry, 1), elements / rows);
    const int64_t columns = gp_min(gp_max(c->side[GP_INNER] / strip, 1) * strip, most);
    if (columns % strip == 0 ? columns > 0 : columns > c->side[GP_INNER])
        *c = gp_chunking_of_strips(c->extent, columns, gp_max(elements / columns, 2 * rows - 1));
}

static void plan_chunks(gp_pipeline *p) {
    int64_t extent[GP_RANK];
    const gp_sink *sink = p->job->sink;
    const gp_port *whole =
        p->ports[0].operand->packing == 0 ? p->ports : p->ports + p->port_count - 1;
    for (int axis = 0; axis < GP_RANK; axis++)
        extent[axis] = gp_operand_extent(whole->operand, axis);
    if (p->job->length > 0) extent[GP_LENGTH] = p->job->length;
    const int64_t least = p->job->least_chunk;
    p->chunking = gp_chunking_of(extent, sink == NULL ? INT64_MAX : gp_max(MOST_COMPACTED, least));

    bool direct = p->transport != NULL && !p->crosses && p->job->spare_size == 0 &&
                  (p->fusion == NULL || p->fusion->scratch_size == 0);
    int64_t widest = gp_max(gp_max(p->job->spare_size, program_size(p)), 1);
    if (p->fusion != NULL) widest = gp_max(widest, p->fusion->program.widest);
    int packing = 0;
    for (int list = 0; sink != NULL && p->crosses && list < GP_LISTS; list++)
        widest = gp_max(widest, sink->size[list] / extent[GP_INNER]);
    for (const gp_port *route = p->ports; route < p->ports + p->port_count; route++) {
        const gp_operand *operand = route->operand;
        direct = direct && !converts(operand) && works_in_place(p, route);
        int64_t size = gp_max(gp_dtype_size(operand->dtype), gp_dtype_size(operand->engine_dtype));
        if (operand->converts_twice) size = gp_max(size, gp_dtype_size(operand->via));
        if (route == p->output && p->job->reduces) size /= gp_min(extent[GP_LENGTH], size);
        widest = gp_max(widest, size >> operand->packing);
        packing = (int)gp_max(packing, operand->packing);
    }
    if (direct) return;

    int64_t total = gp_min(gp_volume(extent), INT64_MAX / widest) * widest;
    int64_t bytes =
        gp_min(gp_setting_or(GP_CHUNK_BYTES, automatic_chunk_bytes(p, total)), p->most_chunk_bytes);
    // Every buffer of every slot must fit in what the limit leaves, with room to spare for scratch.
    if (p->transport != NULL && gp_settings[GP_DEVICE_MEMORY_LIMIT] != GP_AUTOMATIC)
        bytes = gp_min(bytes, gp_max(p->transport->room(&p->queue) / 32, GP_KIB));
    const int64_t elements = gp_min(gp_max(bytes / widest, 1 << packing), MOST_COMPACTED);
    p->chunking = p->job->needs_whole_lines ? gp_chunking_of_lines(extent, elements)
                                            : gp_chunking_with_rows(extent, gp_max(elements, least),
                                                                    least_rows(p->job, elements));
    if (!p->job->needs_whole_lines && packing == 0) follow_files(p, elements, bytes);
    for (gp_port *route = p->ports; route < p->ports + p->port_count; route++)
        route->mapped =
            route->crosses && (route == p->output ? gp_operand_bytes(route->operand) <= MAPPED_BYTES
                                                  : total <= gp_min(bytes, MAPPED_BYTES));
}

static int64_t reserve(int64_t *used, int64_t bytes) {
    int64_t offset = *used;
    *used += gp_round_up(bytes, BUFFER_ALIGNMENT);
    return offset;
}

static bool is_pinned(const gp_pipeline *p, const gp_operand *operand) {
    return chunks_are_dense(p, operand) &&
           p->transport->is_pinned(operand->data, gp_operand_bytes(operand));
}

gp_box gp_port_box(const gp_pipeline *p, const gp_port *route, const gp_box *chunk) {
    gp_box box = *chunk;
    const int packing = route->operand->packing;
    const bool reduced = route == p->output && p->job->reduces;
    box.start[GP_LENGTH] = reduced ? 0 : box.start[GP_LENGTH] >> packing;
    box.extent[GP_LENGTH] = reduced ? 1 : ((box.extent[GP_LENGTH] - 1) >> packing) + 1;
    const gp_operand *operand = route->operand;
    if ((operand->halo_before | operand->halo_after) == 0) return box;
    const int64_t end = gp_min(box.start[GP_LENGTH] + box.extent[GP_LENGTH] + operand->halo_after,
                               gp_operand_extent(operand, GP_LENGTH));
    box.start[GP_LENGTH] = gp_max(box.start[GP_LENGTH] - operand->halo_before, 0);
    box.extent[GP_LENGTH] = end - box.start[GP_LENGTH];
    return box;
}

static int64_t chunk_elements(const gp_pipeline *p, const gp_port *route) {
    const gp_box first = gp_chunking_box(&p->chunking, 0);
    gp_box box = gp_port_box(p, route, &first);
    // The first chunk lacks the halo before it.
    if (p->chunking.count[GP_LENGTH] > 1) box.extent[GP_LENGTH] += route->operand->halo_before;
    return gp_volume(box.extent);
}

// A kernel writes its count, and lists that are bound for the host, straight into the staging
// memory. Lists on the GPU continue where the last chunk's ended, so those chunks go one at a time.
static void plan_sink(gp_pipeline *p, const gp_sink *sink) {
    const int64_t most = sink->on_host ? gp_min(p->chunking.side[GP_LENGTH], sink->capacity) : 0;
    if (!sink->on_host) p->slots = 1;
    p->count = reserve(&p->staging_pitch, sizeof(int64_t));
    for (int list = 0; list < GP_LISTS; list++)
        p->lists[list] = reserve(&p->staging_pitch, most * sink->size[list]);
}

static void plan_buffers(gp_pipeline *p) {
    p->slots = p->crosses ? (int)gp_min(GP_SLOTS, gp_volume(p->chunking.count)) : 1;
    if (p->job->sink != NULL && p->transport != NULL) plan_sink(p, p->job->sink);
    for (gp_port *route = p->ports; route < p->ports + p->port_count; route++) {
        const gp_operand *operand = route->operand;
        int64_t bytes = chunk_elements(p, route) * gp_dtype_size(operand->dtype);
        bool staged = route->mapped || (route->crosses && !is_pinned(p, operand));
        bool packed = route->crosses ? !route->mapped : !works_in_place(p, route);
        route->staged = staged ? reserve(&p->staging_pitch, bytes) : GP_NO_BUFFER;
        route->packed = packed ? reserve(&p->packed_pitch, bytes) : GP_NO_BUFFER;
        route->wraps = !route->crosses && !packed && !gp_operand_is_span(operand);
    }
    // The queue runs chunks one after another, so all slots share these.
    p->engine_bytes = p->slots * p->packed_pitch;
    for (gp_port *route = p->ports; route < p->ports + p->port_count; route++) {
        const gp_operand *operand = route->operand;
        const int64_t elements = chunk_elements(p, route);
        route->halfway = route->converted = GP_NO_BUFFER;
        if (operand->converts_twice)
            route->halfway = reserve(&p->engine_bytes, elements * gp_dtype_size(operand->via));
        if (converts(operand))
            route->converted =
                reserve(&p->engine_bytes, elements * gp_dtype_size(operand->engine_dtype));
    }
    p->spare = reserve(&p->engine_bytes, gp_volume(p->chunking.side) * p->job->spare_size);
    if (p->fusion != NULL)
        p->values = reserve(&p->engine_bytes,
                            gp_round_up(chunk_elements(p, p->ports), GP_FUSION_ALIGNMENT) *
                                p->fusion->scratch_size);
    p->levels = gp_ceil_log2(p->chunking.count[GP_LENGTH]);
    const int levels = p->levels + p->job->earlier_count;
    p->carry = reserve(&p->engine_bytes,
                       levels * p->chunking.side[GP_INNER] * (int64_t)p->job->carry_size);
}

void gp_route(gp_pipeline *p, const gp_job *job, gp_fusion *fusion, gp_port *ports,
              int64_t most_chunk_bytes) {
    *p = (gp_pipeline){.job = job,
                       .queue = job->queue,
                       .transport = job->queue.engine->transport,
                       .fusion = fusion,
                       .ports = ports,
                       .input_count = fusion == NULL ? job->input_count : fusion->operand_count,
                       .most_chunk_bytes = most_chunk_bytes};
    const gp_operand *inputs = fusion == NULL ? job->in : fusion->operands;
    const bool has_out = job->sink == NULL && !job->accumulates;
    p->port_count = (int)gp_max(p->input_count + has_out, 1);
    for (int k = 0; k < p->port_count; k++) {
        gp_port *route = &p->ports[k];
        *route = (gp_port){.operand = k < p->input_count ? &inputs[k] : &job->out};
        if (k == p->input_count) p->output = route;
        route->crosses = p->transport != NULL && route->operand->on_host;
        p->crosses |= route->crosses;
        p->resident |= !route->crosses;
    }
    p->resident |= job->accumulates || job->looks_up || (job->sink != NULL && !job->sink->on_host);
    plan_chunks(p);
    plan_buffers(p);
}

static bool needs_no_buffer(const gp_job *job, const gp_operand *operand) {
    return operand->source == NULL && !converts(operand) && operand->packing == 0 &&
           (operand->halo_before | operand->halo_after) == 0 &&
           (job->needs_dense ? gp_operand_is_dense(operand) : gp_operand_is_span(operand));
}

bool gp_needs_no_route(const gp_job *job, int64_t extent[GP_RANK]) {
    const bool has_out = job->sink == NULL && !job->accumulates;
    if (job->queue.engine->transport != NULL || job->spare_size > 0 || job->length > 0 ||
        job->earlier_count > 0 || job->untouched.bytes > 0 ||
        gp_settings[GP_CHUNK_BYTES] != GP_AUTOMATIC ||
        (has_out && !needs_no_buffer(job, &job->out)))
        return false;
    int64_t widest = has_out && !job->reduces ? gp_dtype_size(job->out.dtype) : 1;
    for (const gp_operand *in = job->in; in < job->in + job->input_count; in++) {
        if (!needs_no_buffer(job, in)) return false;
        widest = gp_max(widest, gp_dtype_size(in->dtype));
    }
    for (int axis = 0; axis < GP_RANK; axis++)
        extent[axis] = gp_operand_extent(job->input_count > 0 ? job->in : &job->out, axis);
    return gp_volume(extent) <= cpu_chunk_bytes() >> gp_lowest_bit(widest);
}
