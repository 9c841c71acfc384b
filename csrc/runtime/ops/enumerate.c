#include "runtime/ops/enumerate.h"

#include "runtime/ops/passes.h"

// The CPU engine looks for Ctrl-C after this many elements.
enum { HOST_PIECE = 1 << 24 };

static int64_t *from_element(const gp_tensor *line, int64_t element) {
    return line == NULL ? NULL : (int64_t *)line->data + element;
}

static gp_status write_in_place(gp_run *run, const gp_queue *queue, gp_enumeration e,
                                const gp_tensor *ids, const gp_tensor *places) {
    const int64_t total = (ids != NULL ? ids : places)->shape[0];
    for (int64_t done = 0; done < total; done += e.count, e.first += e.count) {
        e.count = gp_is_on_gpu(queue) ? total : gp_min(total - done, HOST_PIECE);
        e.ids = from_element(ids, done);
        e.places = from_element(places, done);
        GP_TRY(queue->engine->enumerate(queue, &e));
        GP_TRY(gp_progress_check(&run->progress));
    }
    return GP_OK;
}

// ---- From a GPU to the host. A job has one output, so each result takes its own. ----

typedef struct download {
    gp_enumeration spec;
    bool is_of_ids;
} download;

static gp_status enumerate_chunk(const gp_queue *queue, const void *spec, const gp_chunk *chunk) {
    const download *d = spec;
    gp_enumeration e = d->spec;
    e.first += chunk->position;
    e.count = chunk->extent[GP_LENGTH];
    e.ids = d->is_of_ids ? (int64_t *)chunk->out.data : NULL;
    e.places = d->is_of_ids ? NULL : (int64_t *)chunk->out.data;
    return queue->engine->enumerate(queue, &e);
}

static gp_status stream_out(gp_run *run, download d, const gp_tensor *out) {
    if (out == NULL || out->shape[0] == 0) return GP_OK;
    gp_job job;
    gp_job_start(&job, &run->queue, 0);
    job.primitive = enumerate_chunk;
    job.spec = &d;
    job.needs_dense = job.looks_up = true;
    gp_group_operand(out, out->shape, 0, 1, &job.out);
    return gp_run_job(run, &job);
}

gp_status gp_enumerate(gp_run *run, gp_enumeration spec, const gp_tensor *ids,
                       const gp_tensor *places) {
    if ((ids != NULL ? ids : places)->on_host != gp_is_on_gpu(&run->queue))
        return write_in_place(run, &run->queue, spec, ids, places);
    GP_TRY(stream_out(run, (download){spec, true}, ids));
    return stream_out(run, (download){spec, false}, places);
}

// They are places in one segment that starts at 0.
gp_status gp_count_from(gp_run *run, int64_t first, const gp_tensor *out) {
    gp_tensor zero;
    GP_TRY(gp_run_new(run, gp_scratch_near(out), GP_I64, 0, NULL, &zero));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &zero));
    const gp_enumeration e = {.offsets = (const int64_t *)zero.data, .segments = 1, .first = first};
    GP_TRY(write_in_place(run, gp_queue_near(run, out), e, NULL, out));
    return gp_run_free(run, &zero);
}

gp_status gp_new_range(gp_run *run, int slot, int64_t first, int64_t count, gp_tensor *made) {
    GP_TRY(gp_run_new(run, slot, GP_I64, 1, &count, made));
    return gp_count_from(run, first, made);
}
