// Moves each chunk through the buffers that routing.c planned, and calls the primitive on it.
#include "runtime/pipeline.h"

#include <stdlib.h>

#include "core/bits.h"
#include "runtime/general_map.h"
#include "runtime/routing.h"
#include "runtime/threads.h"

// Copies use non-temporal stores from these sizes on. A GPU reads host memory faster than it reads
// a CPU's cache, and a large result would have left the cache before anyone read it.
#define LEAST_UNCACHED_UPLOAD (256 * GP_KIB)
#define LEAST_UNCACHED_RESULT (8 * GP_MIB)

// If a GPU has this much memory to spare, a failed allocation had some other cause.
#define AMPLE_BYTES (256 * GP_MIB)

#define MOST_UNCHUNKED_COPY (64 * GP_MIB)

static const gp_queue host = {&gp_cpu_engine, GP_CPU, NULL};

// ---- One chunk ----

// A port's part of one chunk.
typedef struct part {
    gp_box box;
    size_t bytes;
    char *on_host;  // where a port that crosses is dense on the host
    gp_span stored; // on the engine, in the operand's dtype
    gp_span worked; // as the primitive sees it
} part;

static part part_of(const gp_pipeline *p, const gp_port *route, const gp_box *box, int slot) {
    const gp_operand *operand = route->operand;
    const int size = gp_dtype_size(operand->dtype);
    part piece = {.box = gp_port_box(p, route, box)};
    piece.bytes = gp_volume(piece.box.extent) * size;
    if (route->staged == GP_NO_BUFFER && (route->crosses || route->packed == GP_NO_BUFFER)) {
        piece.stored = gp_operand_span(operand, &piece.box);
        piece.on_host = piece.stored.data;
    } else if (route->staged != GP_NO_BUFFER) {
        const int64_t offset = slot * p->staging_pitch + route->staged;
        piece.on_host = p->link->staging + offset;
        piece.stored = gp_dense_span(p->link->mapped_staging + offset, piece.box.extent, size);
    }
    if (route->packed != GP_NO_BUFFER)
        piece.stored = gp_dense_span(p->memory + slot * p->packed_pitch + route->packed,
                                     piece.box.extent, size);
    piece.worked = route->converted == GP_NO_BUFFER
                       ? piece.stored
                       : gp_dense_span(p->memory + route->converted, piece.box.extent,
                                       gp_dtype_size(operand->engine_dtype));
    return piece;
}

static gp_status cast(const gp_pipeline *p, gp_cast_spec spec, const gp_box *box, gp_span from,
                      gp_span to) {
    gp_chunk chunk = {.extent = {1, gp_volume(box->extent), 1}, .in = {from}, .out = to};
    return p->queue.engine->cast(&p->queue, &spec, &chunk);
}

static gp_status convert(const gp_pipeline *p, const gp_port *route, gp_cast_spec spec,
                         const gp_box *box, gp_span from, gp_span to) {
    if (route->halfway == GP_NO_BUFFER) return cast(p, spec, box, from, to);
    const gp_dtype via = route->operand->via;
    const gp_span halfway =
        gp_dense_span(p->memory + route->halfway, box->extent, gp_dtype_size(via));
    GP_TRY(cast(p, (gp_cast_spec){spec.from, via}, box, from, halfway));
    return cast(p, (gp_cast_spec){via, spec.to}, box, halfway, to);
}

static gp_status bring_in(const gp_pipeline *p, const gp_port *route, const part *in) {
    const gp_operand *operand = route->operand;
    if (route->crosses) {
        int flags = in->bytes >= LEAST_UNCACHED_UPLOAD ? GP_GATHER | GP_STREAMING : GP_GATHER;
        if (route->staged != GP_NO_BUFFER)
            GP_TRY(gp_operand_copy(&host, operand, &in->box, in->on_host, flags));
        if (!route->mapped)
            GP_TRY(
                p->transport->upload(p->link, &p->queue, in->stored.data, in->on_host, in->bytes));
        gp_counters[GP_BYTES_TO_DEVICE] += (int64_t)in->bytes;
    } else if (route->packed != GP_NO_BUFFER) {
        GP_TRY(gp_operand_copy(&p->queue, operand, &in->box, in->stored.data, GP_GATHER));
    }
    if (route->converted == GP_NO_BUFFER) return GP_OK;
    return convert(p, route, (gp_cast_spec){operand->dtype, operand->engine_dtype}, &in->box,
                   in->stored, in->worked);
}

static gp_status send_out(const gp_pipeline *p, const gp_port *route, const part *out) {
    const gp_operand *operand = route->operand;
    if (route->converted != GP_NO_BUFFER)
        GP_TRY(convert(p, route, (gp_cast_spec){operand->engine_dtype, operand->dtype}, &out->box,
                       out->worked, out->stored));
    if (route->crosses) gp_counters[GP_BYTES_TO_HOST] += (int64_t)out->bytes;
    if (route->crosses || route->packed == GP_NO_BUFFER) return GP_OK;
    return gp_operand_copy(&p->queue, operand, &out->box, out->stored.data, GP_SCATTER);
}

static bool ends_lines(const gp_pipeline *p, const gp_box *box) {
    return box->start[GP_LENGTH] + box->extent[GP_LENGTH] == p->chunking.extent[GP_LENGTH];
}

static bool has_output(const gp_pipeline *p, const gp_box *box) {
    return !p->job->reduces || ends_lines(p, box);
}

// What earlier chunks have left of the sink's own lists.
static gp_lists rest_of_lists(const gp_sink *sink, int64_t *count) {
    const int64_t filled = gp_min(sink->count, sink->capacity);
    gp_lists lists = {.capacity = sink->capacity - filled};
    lists.count = count;
    for (int list = 0; list < GP_LISTS; list++)
        if (sink->size[list] > 0) lists.data[list] = sink->data[list] + filled * sink->size[list];
    return lists;
}

static gp_lists lists_for(const gp_pipeline *p, int slot, int64_t *count) {
    const gp_sink *sink = p->job->sink;
    if (p->link == NULL) return rest_of_lists(sink, p->transport == NULL ? count : NULL);
    char *staging = p->link->mapped_staging + slot * p->staging_pitch;
    gp_lists lists = rest_of_lists(sink, (int64_t *)(staging + p->count));
    for (int list = 0; list < GP_LISTS && sink->on_host; list++)
        if (sink->size[list] > 0) lists.data[list] = staging + p->lists[list];
    return lists;
}

// It is not inlined, so that other jobs take no more of a small stack.
GP_OUTLINE gp_status work_on_views(const gp_pipeline *p, const gp_box *box, gp_chunk chunk) {
    gp_view views[GP_MAX_INPUTS] = {0};
    for (int input = 0; input < p->input_count; input++)
        if (p->ports[input].wraps) views[input] = gp_operand_view(p->ports[input].operand, box);
    chunk.views = views;
    return p->job->primitive(&p->queue, p->job->spec, &chunk);
}

// Brings a chunk's inputs in, and calls the primitive.
static gp_status work_on(const gp_pipeline *p, const gp_box *box, int slot, gp_chunk *chunk) {
    gp_span *spans = p->fusion == NULL ? chunk->in : p->fusion->spans;
    const int leaves = p->fusion == NULL ? 0 : p->fusion->program.leaf_count;
    bool wraps = false;
    for (int input = 0; input < p->input_count; input++) {
        wraps |= p->ports[input].wraps;
        const part in = part_of(p, &p->ports[input], box, slot);
        GP_TRY(bring_in(p, &p->ports[input], &in));
        spans[input] = in.worked;
        if (input >= leaves && p->ports[input].operand->halo_before > 0)
            spans[input].data +=
                (box->start[GP_LENGTH] - in.box.start[GP_LENGTH]) * in.worked.stride[GP_LENGTH];
    }
    if (wraps) return work_on_views(p, box, *chunk);
    if (p->fusion == NULL) return p->job->primitive(&p->queue, p->job->spec, chunk);
    const gp_box read = gp_port_box(p, p->ports, box);
    const int64_t lead =
        p->ports->operand->halo_before > 0 ? box->start[GP_LENGTH] - read.start[GP_LENGTH] : 0;
    return gp_fusion_run(p->fusion, &p->queue, read.extent, lead,
                         p->memory == NULL ? NULL : p->memory + p->values, chunk);
}

// Where the host waits for nothing but a sink's count, that is a signal (core/signal.h). Else NULL.
static int64_t *signalled_count(const gp_pipeline *p) {
    const gp_sink *sink = p->job->sink;
    const bool is_signal = p->link != NULL && !p->crosses && sink != NULL && sink->signals &&
                           (!sink->on_host || sink->capacity == 0);
    return is_signal ? (int64_t *)(p->link->staging + p->count) : NULL;
}

static gp_status submit(gp_pipeline *p, int64_t index) {
    const int slot = (int)(index % p->slots);
    const gp_box box = gp_chunking_box(&p->chunking, index);
    const bool writes = p->output != NULL && has_output(p, &box);
    const part out = p->output == NULL ? (part){0} : part_of(p, p->output, &box, slot);
    gp_chunk chunk = {
        .extent = {box.extent[GP_OUTER], box.extent[GP_LENGTH], box.extent[GP_INNER]},
        .position = box.start[GP_LENGTH],
        .column = box.start[GP_INNER],
        .piece = box.start[GP_LENGTH] / p->chunking.side[GP_LENGTH] |
                 (((int64_t)1 << p->job->earlier_count) - 1) << p->levels,
        .last = ends_lines(p, &box),
        .carry = p->memory == NULL ? NULL : p->memory + p->carry,
        .spare = p->memory == NULL ? NULL : p->memory + p->spare,
        .out = out.worked,
        .progress = &p->progress,
    };
    int64_t kept = 0;
    if (p->job->sink != NULL) chunk.kept = lists_for(p, slot, &kept);
    int64_t *signal = signalled_count(p);
    if (signal != NULL) *signal = GP_PENDING;
    GP_TRY(work_on(p, &box, slot, &chunk));
    if (p->job->sink != NULL) p->job->sink->count += kept;
    if (writes) GP_TRY(send_out(p, p->output, &out));
    if (p->link == NULL || signal != NULL) return GP_OK;
    const bool copies = writes && p->output->crosses && !p->output->mapped;
    return p->transport->download(p->link, &p->queue, slot, out.on_host, out.stored.data,
                                  copies ? out.bytes : 0);
}

static gp_status collect_lists(const gp_pipeline *p, gp_sink *sink, int slot) {
    const char *staging = p->link->staging + slot * p->staging_pitch;
    const int64_t kept = *(const int64_t *)(staging + p->count);
    const int64_t fitting = gp_min(kept, sink->capacity - sink->count);
    for (int list = 0; list < GP_LISTS && sink->on_host && fitting > 0; list++) {
        if (sink->size[list] == 0) continue;
        const int64_t bytes = fitting * sink->size[list];
        const gp_copy copy = {.from = staging + p->lists[list],
                              .to = sink->data[list] + sink->count * sink->size[list],
                              .size = 1,
                              .streaming =
                                  sink->capacity * sink->size[list] >= LEAST_UNCACHED_RESULT,
                              .ndim = 1,
                              .dims = {{bytes, 1, 1}}};
        GP_TRY(host.engine->copy(&host, &copy));
        gp_counters[GP_BYTES_TO_HOST] += bytes;
    }
    sink->count += kept;
    return GP_OK;
}

// Waits for a chunk, which frees its slot, and delivers its output.
static gp_status retire(const gp_pipeline *p, int64_t index) {
    const int slot = (int)(index % p->slots);
    const gp_box box = gp_chunking_box(&p->chunking, index);
    const int64_t *signal = signalled_count(p);
    GP_TRY(signal != NULL ? p->transport->poll(p->link, &p->queue, signal)
                          : p->transport->wait(p->link, slot));
    if (p->job->sink != NULL) return collect_lists(p, p->job->sink, slot);
    if (p->output == NULL || p->output->staged == GP_NO_BUFFER || !has_output(p, &box))
        return GP_OK;
    const part out = part_of(p, p->output, &box, slot);
    const bool is_large = gp_operand_bytes(p->output->operand) >= LEAST_UNCACHED_RESULT;
    return gp_operand_copy(&host, p->output->operand, &out.box, out.on_host,
                           is_large ? GP_SCATTER | GP_STREAMING : GP_SCATTER);
}

// ---- The whole job ----

gp_status gp_prefault(gp_range fresh, gp_progress *progress) {
    const int64_t step = GP_HUGE_PAGE * 4 * gp_thread_count();
    for (int64_t done = 0; done < fresh.bytes; done += step) {
        gp_touch_pages(fresh.start + done, gp_min(step, fresh.bytes - done));
        GP_TRY(gp_progress_check(progress));
    }
    return GP_OK;
}

// Puts the job's `earlier` nodes in the carry, at the levels above those that its own chunks fill.
// submit() sets the same bits in each chunk's `piece`, so the kernels treat them as earlier chunks.
static gp_status start_carry(const gp_pipeline *p) {
    const int64_t size = (int64_t)p->job->carry_size;
    const gp_inline_upload nodes = {p->job->earlier, p->memory + p->carry + p->levels * size,
                                    p->job->earlier_count * size};
    return p->queue.engine->upload_inline(&p->queue, &nodes);
}

static gp_status run_chunks(gp_pipeline *p) {
    const int64_t count = gp_volume(p->chunking.count);
    const int lag = p->slots - 1;
    if (p->fusion != NULL) gp_fusion_announce(p->fusion, p->chunking.count[GP_INNER] == 1);
    GP_TRY(gp_prefault(p->job->untouched, &p->progress));
    if (p->crosses && p->memory != NULL) GP_TRY(p->transport->begin(p->link, &p->queue));
    if (p->job->earlier_count > 0 && p->memory != NULL) GP_TRY(start_carry(p));
    for (int64_t index = 0, done = 0; index < count + lag; index++) {
        if (index < count) GP_TRY(submit(p, index));
        p->has_begun = true;
        if (p->link != NULL && index >= lag) GP_TRY(retire(p, index - lag));
        if (index < lag || count == 1) continue;
        done += gp_volume(gp_chunking_box(&p->chunking, index - lag).extent);
        GP_TRY(gp_progress_report(&p->progress, done, gp_volume(p->chunking.extent)));
    }
    return GP_OK;
}

static gp_status open_link(gp_pipeline *p) {
    if (p->resident) GP_TRY(gp_check_may_wait(&p->queue));
    GP_TRY(p->transport->open(&p->queue, p->slots * p->staging_pitch, &p->link));
    if (!p->resident) p->queue.stream = p->link->stream;
    return GP_OK;
}

// A copy within an engine, of which one side is dense, needs no buffer between. The CPU leaves a
// long one to chunks, between which Ctrl-C can stop it.
static bool only_rearranges(const gp_job *job) {
    const gp_operand *in = &job->in[0], *out = &job->out;
    if (job->primitive != job->queue.engine->cast) return false;
    const bool is_within = job->queue.engine->transport != NULL
                               ? !in->on_host && !out->on_host
                               : !in->converts_twice && !out->converts_twice &&
                                     gp_operand_bytes(in) <= MOST_UNCHUNKED_COPY;
    return is_within && in->source == NULL && in->dtype == out->dtype &&
           in->dtype == in->engine_dtype && out->dtype == out->engine_dtype &&
           gp_operand_is_dense(in) != gp_operand_is_dense(out);
}

static gp_status rearrange(const gp_job *job) {
    const bool gathers = gp_operand_is_dense(&job->out);
    const gp_operand *strided = gathers ? &job->in[0] : &job->out;
    gp_progress progress = job->progress;
    GP_TRY(gp_prefault(job->untouched, &progress));
    gp_box all = {{0}, {0}};
    for (int axis = 0; axis < GP_RANK; axis++) all.extent[axis] = gp_operand_extent(strided, axis);
    return gp_operand_copy(&job->queue, strided, &all, gathers ? job->out.data : job->in[0].data,
                           gathers ? GP_GATHER : GP_SCATTER);
}

// A few dense bytes for the host need no copy engine and no event.
static bool only_reads_back(const gp_job *job) {
    const gp_operand *in = &job->in[0], *out = &job->out;
    return job->queue.engine->transport != NULL && job->primitive == job->queue.engine->cast &&
           !in->on_host && out->on_host && in->dtype == out->dtype && !in->converts_twice &&
           !out->converts_twice && in->dtype == in->engine_dtype &&
           out->dtype == out->engine_dtype && gp_operand_is_dense(in) && gp_operand_is_dense(out) &&
           gp_operand_bytes(in) <= GP_MOST_POSTED_BYTES;
}

static gp_status read_back(const gp_job *job) {
    gp_readback readback;
    GP_TRY(gp_readback_start(&job->queue, job->in[0].data, gp_operand_bytes(job->in), &readback));
    return gp_readback_finish(&readback, job->out.data);
}

static gp_status run_routed(gp_pipeline *p) {
    const gp_engine *engine = p->queue.engine;
    p->progress = p->job->progress;
    if (gp_pipeline_waits(p)) GP_TRY(open_link(p));
    void *memory = NULL;
    gp_status status = GP_OK;
    if (p->engine_bytes > 0) status = engine->allocate(&p->queue, p->engine_bytes, &memory);
    p->memory = memory;
    if (status == GP_OK) status = run_chunks(p);
    // A job that stopped early may have copies in flight, which the memory must outlive.
    if (p->link != NULL && status != GP_OK)
        status = gp_first_failure(status, p->transport->drain(p->link, &p->queue));
    if (memory != NULL)
        status = gp_first_failure(status, engine->release(&p->queue, memory, p->engine_bytes));
    return p->link == NULL ? status : gp_first_failure(status, p->transport->close(p->link));
}

// The first chunk is the largest, so a GPU that is too full shows before anything has been written.
// The job then starts again with smaller chunks, which changes none of its bits.
static gp_status run_job(const gp_job *job, gp_fusion *fusion, gp_port *ports) {
    for (int64_t most_chunk_bytes = INT64_MAX;;) {
        gp_pipeline p;
        gp_route(&p, job, fusion, ports, most_chunk_bytes);
        const gp_status status = run_routed(&p);
        if (status != GP_OUT_OF_MEMORY || p.transport == NULL || p.has_begun) return status;
        int64_t free_bytes = 0;
        GP_TRY(p.transport->free_bytes(&free_bytes));
        most_chunk_bytes = gp_min(most_chunk_bytes, p.engine_bytes / GP_SLOTS) / 4;
        if (free_bytes > 2 * p.engine_bytes + AMPLE_BYTES || most_chunk_bytes < GP_KIB)
            return status;
    }
}

static int64_t most_kept_on_gpu(void) {
    // MOST_KEPT elements of 8 bytes, held twice for each of two inputs, take half of the device
    // memory that a streamed call may use.
    enum { MOST_KEPT = 1 << 23, LIMIT_BYTES_FOR_EACH = 256 };
    const int64_t limit = gp_setting_or(GP_DEVICE_MEMORY_LIMIT, INT64_MAX);
    const int64_t room = gp_max(limit - gp_counters[GP_DEVICE_BYTES], GP_KIB);
    return gp_min(MOST_KEPT, room / LIMIT_BYTES_FOR_EACH);
}

bool gp_may_keep_on_gpu(int64_t elements) { return elements <= most_kept_on_gpu(); }

// It is not inlined, so that other jobs take no more of a small stack.
GP_OUTLINE gp_status run_fused(const gp_job *job) {
    gp_fusion fusion;
    gp_status status = gp_fusion_open(&fusion, job, gp_pipeline_run, most_kept_on_gpu());
    gp_port *ports = malloc((fusion.operand_count + 1) * sizeof *ports);
    if (status == GP_OK)
        status = ports == NULL ? gp_fail(GP_OUT_OF_MEMORY, "could not allocate host memory")
                               : run_job(job, &fusion, ports);
    free(ports);
    return gp_first_failure(status, gp_fusion_close(&fusion));
}

static gp_status run_unrouted(const gp_job *job, gp_chunk *chunk) {
    const gp_box all = {{0}, {0}};
    gp_progress progress = job->progress;
    gp_sink *sink = job->sink;
    int64_t kept = 0;
    chunk->progress = &progress;
    for (int k = 0; k < job->input_count; k++) chunk->in[k] = gp_operand_span(&job->in[k], &all);
    if (sink != NULL)
        chunk->kept = rest_of_lists(sink, &kept);
    else if (!job->accumulates)
        chunk->out = gp_operand_span(&job->out, &all);
    GP_TRY(job->primitive(&job->queue, job->spec, chunk));
    if (sink != NULL) sink->count += kept;
    return GP_OK;
}

gp_status gp_pipeline_run(const gp_queue *queue, const void *job) {
    gp_chunk whole = {.last = true};
    if (gp_needs_no_route(job, whole.extent)) return run_unrouted(job, &whole);
    if (only_rearranges(job)) return rearrange(job);
    if (only_reads_back(job)) return read_back(job);
    bool has_run = false;
    GP_TRY(gp_try_general_map(job, &has_run));
    if (has_run) return GP_OK;
    gp_port ports[GP_MAX_INPUTS + 1];
    return gp_job_has_expression(job) ? run_fused(job) : run_job(job, NULL, ports);
}

gp_status gp_perform(const gp_queue *queue, gp_task task, const void *spec) {
    gp_scope scope;
    GP_TRY(queue->engine->enter(queue->device, &scope));
    gp_status status = task(queue, spec);
    return gp_first_failure(status, queue->engine->leave(&scope));
}
