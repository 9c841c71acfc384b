#include "runtime/ops/feed.h"

#include "runtime/ops/batches.h"

// A batch travels in *pieces*, each through the next slot of the link.
enum { PIECES_IN_BATCH_BYTES = 2 * GP_SLOTS };

typedef struct feeder {
    const gp_feeding *feeding;
    gp_link *link; // or NULL, if nothing is uploaded ahead
    int64_t piece_bytes, pieces;
    gp_tensor *parts, *earlier_parts;
    int64_t earlier_first; // of the batch whose work has not started, or -1
} feeder;

static bool is_over(const feeder *f) { return f->feeding->is_over != NULL && *f->feeding->is_over; }

static gp_status work_on_earlier(gp_run *run, feeder *f) {
    const gp_feeding *feeding = f->feeding;
    const int64_t first = f->earlier_first;
    if (first < 0 || is_over(f)) return GP_OK;
    f->earlier_first = -1;
    GP_TRY(feeding->work(run, feeding->context, first, f->earlier_parts));
    for (int64_t k = 0; k < feeding->count; k++) {
        const gp_tensor given = gp_rows_of(&feeding->arrays[k], first, 1);
        GP_TRY(gp_run_free_copy(run, &f->earlier_parts[k], &given));
    }
    return GP_OK;
}

// The run's queue waits only for a line's last piece, and so for all. The earlier batch's work is
// queued before that, once the slots are full.
static gp_status upload_line(gp_run *run, feeder *f, const gp_tensor *line, char *to) {
    const gp_transport *transport = run->queue.engine->transport;
    const gp_queue aside = {run->queue.engine, run->queue.device, f->link->stream};
    const int64_t size = gp_dtype_size(line->dtype), length = line->shape[0];
    const bool is_pinned =
        gp_tensor_is_dense(line) && transport->is_pinned(line->data, length * size);
    for (int64_t first = 0, most = f->piece_bytes / size; first < length; first += most) {
        const int slot = (int)(f->pieces++ % GP_SLOTS);
        const int64_t count = gp_min(most, length - first);
        const gp_queue *waiting = first + count < length ? &aside : &run->queue;
        if (first == GP_SLOTS * most || waiting != &aside) GP_TRY(work_on_earlier(run, f));
        if (f->pieces > GP_SLOTS) GP_TRY(transport->wait(f->link, slot));
        gp_tensor from = gp_rows_of(line, first, count);
        if (!is_pinned) {
            from =
                (gp_tensor){f->link->staging + slot * f->piece_bytes, line->dtype, .on_host = true};
            gp_tensor_lay_out(&from, 1, &count);
            GP_TRY(gp_copy_stretch(run, line, first, &from, 0, count));
        }
        GP_TRY(transport->upload(f->link, waiting, to + first * size, from.data, count * size));
        GP_TRY(transport->download(f->link, waiting, slot, NULL, NULL, 0));
        gp_counters[GP_BYTES_TO_DEVICE] += count * size;
    }
    return GP_OK;
}

// A part that is no line of elements is left on the host, for the work to bring.
static bool travels(const feeder *f, gp_tensor *part) {
    return f->link != NULL && part->on_host && gp_tensor_size(part) > 0 && gp_tensor_flatten(part);
}

static gp_status feed_batch(gp_run *run, void *context, int64_t first, int64_t count) {
    feeder *f = context;
    const gp_feeding *feeding = f->feeding;
    for (int64_t k = 0; k < feeding->count; k++) {
        gp_tensor *part = &f->parts[k],
                  line = *part = gp_rows_of(&feeding->arrays[k], first, count);
        if (travels(f, &line))
            GP_TRY(gp_run_new_like(run, GP_SCRATCH, part, part->ndim, part->shape, part));
    }
    if (f->link != NULL) GP_TRY(run->queue.engine->transport->begin(f->link, &run->queue));
    for (int64_t k = 0; k < feeding->count; k++) {
        gp_tensor line = gp_rows_of(&feeding->arrays[k], first, count);
        if (travels(f, &line)) GP_TRY(upload_line(run, f, &line, f->parts[k].data));
    }
    GP_TRY(work_on_earlier(run, f));
    gp_tensor *spare = f->earlier_parts;
    f->earlier_parts = f->parts;
    f->parts = spare;
    f->earlier_first = first;
    const bool is_last = first + count == feeding->arrays->shape[0];
    return is_last || f->link == NULL ? work_on_earlier(run, f) : GP_OK;
}

gp_status gp_feed_batches(gp_run *run, const gp_feeding *feeding) {
    const gp_transport *transport = run->queue.engine->transport;
    const int64_t rows = feeding->arrays->shape[0];
    feeder f = {feeding, .earlier_first = -1};
    GP_TRY(gp_run_new_list(run, 2 * feeding->count, sizeof *f.parts, (void **)&f.parts));
    f.earlier_parts = f.parts + feeding->count;
    bool on_host = false;
    for (int64_t k = 0; k < feeding->count; k++) on_host |= feeding->arrays[k].on_host;
    if (transport != NULL && on_host && rows > feeding->most) {
        f.piece_bytes =
            gp_round_up(gp_batch_bytes(run) / PIECES_IN_BATCH_BYTES, GP_BLOCK_ALIGNMENT);
        GP_TRY(gp_check_may_wait(&run->queue));
        GP_TRY(transport->open(&run->queue, GP_SLOTS * f.piece_bytes, &f.link));
    }
    gp_status status =
        gp_for_each_batch(run, rows, feeding->most, feeding->is_over, &f, feed_batch);
    if (transport == NULL || f.link == NULL) return status;
    // Copies may be in flight, which the staging memory and the scratch must outlive.
    status = gp_first_failure(status, transport->drain(f.link, &run->queue));
    return gp_first_failure(status, transport->close(f.link));
}
