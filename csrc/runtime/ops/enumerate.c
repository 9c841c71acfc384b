#include "runtime/ops/enumerate.h"

// The CPU engine looks for Ctrl-C after this many elements.
enum { HOST_PIECE = 1 << 24 };

static gp_status write_in_place(gp_run *run, const gp_queue *queue, gp_enumeration e,
                                const gp_tensor *out) {
    const int64_t total = out->shape[0];
    for (int64_t done = 0; done < total; done += e.count, e.first += e.count) {
        e.count = gp_is_on_gpu(queue) ? total : gp_min(total - done, HOST_PIECE);
        e.out = out->data + done * e.size;
        GP_TRY(queue->engine->enumerate(queue, &e));
        GP_TRY(gp_progress_check(&run->progress));
    }
    return GP_OK;
}

static gp_status enumerate_chunk(const gp_queue *queue, const void *spec, const gp_chunk *chunk) {
    gp_enumeration e = *(const gp_enumeration *)spec;
    e.first += chunk->position;
    e.count = chunk->extent[GP_LENGTH];
    e.out = chunk->out.data;
    return queue->engine->enumerate(queue, &e);
}

gp_status gp_enumerate(gp_run *run, const gp_queue *queue, gp_enumeration spec,
                       const gp_tensor *out) {
    spec.size = gp_dtype_size(out->dtype);
    if (out->on_host != gp_is_on_gpu(queue) || out->shape[0] == 0)
        return write_in_place(run, queue, spec, out);
    gp_job job;
    gp_job_start(&job, queue, 0);
    job.primitive = enumerate_chunk;
    job.spec = &spec;
    job.needs_dense = job.looks_up = true;
    gp_group_operand(out, out->shape, 0, 1, &job.out);
    return gp_run_job(run, &job);
}

// They are places in one segment that starts at 0.
gp_status gp_count_from(gp_run *run, int64_t first, const gp_tensor *out) {
    const gp_enumeration e = {.segments = 1, .first = first, .gives_places = true};
    return gp_enumerate(run, gp_queue_near(run, out), e, out);
}

gp_status gp_new_range(gp_run *run, int slot, int64_t first, int64_t count, gp_tensor *made) {
    GP_TRY(gp_run_new(run, slot, GP_I64, 1, &count, made));
    return gp_count_from(run, first, made);
}
