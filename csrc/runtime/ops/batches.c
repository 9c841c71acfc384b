#include "runtime/ops/batches.h"

// Smaller batches would not fit either, since a GPU's blocks of memory are rounded up.
enum { LEAST_BATCH = 64 };

// The engine's scratch is guessed to be as large as a batch's inputs and outputs together.
enum { COPIES = 2 };

// A streamed call takes the memory of this many chunks, whose size `chunk_bytes` may lower.
enum { STREAMED_CHUNKS = 16 };
#define MOST_CHUNK_BYTES (16 * GP_MIB)

// Nothing overlaps the first upload and the last download, so there should be several batches.
enum { WANTED_BATCHES = 8, LEAST_WORTH_A_BATCH = 1 << 21 };

// A GPU with this much to spare, and this much for each element, had room for any ordering.
#define AMPLE_BYTES (256 * GP_MIB)
enum { AMPLE_BYTES_FOR_EACH = 128 };

static const gp_queue host = {&gp_cpu_engine, GP_CPU, NULL};

// ---- How large ----

_Atomic int64_t gp_batch_limit;

int64_t gp_largest_batch(const gp_run *run, int element_bytes) {
    const gp_transport *transport = run->queue.engine->transport;
    const int64_t room = transport == NULL ? INT64_MAX : transport->room(&run->queue);
    const int64_t most = gp_max(room / COPIES / element_bytes, LEAST_BATCH), limit = gp_batch_limit;
    return gp_min(limit > 0 ? gp_min(most, limit) : most, GP_MOST_SORTED_POSITIONS);
}

static int64_t chunk_bytes(void) {
    return gp_min(gp_setting_or(GP_CHUNK_BYTES, MOST_CHUNK_BYTES), MOST_CHUNK_BYTES);
}

int64_t gp_streamed_batch(const gp_run *run, int element_bytes, int64_t total) {
    const int64_t allowed = STREAMED_CHUNKS * chunk_bytes() / COPIES / element_bytes;
    const int64_t wanted = gp_max(gp_ceil_div(total, WANTED_BATCHES), LEAST_WORTH_A_BATCH);
    return gp_min(gp_largest_batch(run, element_bytes),
                  gp_max(gp_min(allowed, wanted), LEAST_BATCH));
}

int64_t gp_batch_bytes(const gp_run *run) {
    enum { CHUNKS_IN_A_BATCH = 4, COPIES_OF_A_BATCH = 8 };
    const int64_t chunk = chunk_bytes();
    if (!gp_is_on_gpu(&run->queue)) return CHUNKS_IN_A_BATCH / 2 * chunk;
    const int64_t room = run->queue.engine->transport->room(&run->queue);
    return gp_max(gp_min(CHUNKS_IN_A_BATCH * chunk, room / COPIES_OF_A_BATCH), GP_KIB);
}

bool gp_lacked_room(const gp_run *run, gp_status status, int64_t elements) {
    const gp_transport *transport = run->queue.engine->transport;
    int64_t room = 0;
    if (status != GP_OUT_OF_MEMORY || !run->on_host || transport == NULL ||
        transport->free_bytes(&room) != GP_OK)
        return false;
    room = gp_min(room, transport->room(&run->queue));
    return (room - AMPLE_BYTES) / AMPLE_BYTES_FOR_EACH < elements;
}

gp_status gp_shrink_until_it_fits(gp_run *run, int64_t most, void *context,
                                  gp_status (*attempt)(gp_run *, void *, int64_t *)) {
    const struct gp_block_of_scratch *mark = run->scratch;
    for (;; most /= 2) {
        const gp_status status = attempt(run, context, &most);
        GP_TRY(gp_run_free_since(run, mark));
        if (!gp_lacked_room(run, status, most) || most <= LEAST_BATCH) return status;
    }
}

// ---- Progress. The passes within a batch only check for Ctrl-C, and report nothing. ----

static gp_status check_only(void *watched, int64_t done, int64_t total) {
    const gp_progress *progress = watched;
    return progress->poll == NULL ? GP_OK : progress->poll(progress->context, 0, 0);
}

// Until the run gets `watched` back, reports go through that.
static void mute(gp_run *run, gp_progress *watched) {
    *watched = run->progress;
    run->progress = (gp_progress){.poll = check_only, .context = watched, .next = watched->next};
}

static gp_status report(gp_progress *watched, int64_t first, int64_t count, int64_t total) {
    return count == total ? GP_OK : gp_progress_report(watched, first + count, total);
}

// ---- Batches of rows ----

gp_status gp_for_each_batch(gp_run *run, int64_t rows, int64_t most, const bool *is_over,
                            void *context, gp_status (*work)(gp_run *, void *, int64_t, int64_t)) {
    gp_progress watched;
    mute(run, &watched);
    gp_status status = GP_OK;
    for (int64_t first = 0; first < rows && status == GP_OK; first += most) {
        const int64_t count = gp_min(most, rows - first);
        status = work(run, context, first, count);
        if (is_over != NULL && *is_over) break;
        if (status == GP_OK) status = report(&watched, first, count, rows);
    }
    run->progress = watched;
    return status;
}

gp_status gp_for_each_block(gp_run *run, const gp_tensor *array, const int64_t *side, void *context,
                            gp_status (*work)(gp_run *, void *, const int64_t *, const int64_t *)) {
    gp_progress watched;
    mute(run, &watched);
    gp_status status = GP_OK;
    const int64_t total = gp_tensor_size(array);
    for (int64_t block = 0, done = 0; done < total && status == GP_OK; block++) {
        int64_t first[GP_MAX_DIMS], shape[GP_MAX_DIMS], count = 1, rest = block;
        for (int dim = array->ndim - 1; dim >= 0; dim--) {
            const int64_t blocks = gp_ceil_div(array->shape[dim], side[dim]);
            first[dim] = rest % blocks * side[dim];
            count *= shape[dim] = gp_min(side[dim], array->shape[dim] - first[dim]);
            rest /= blocks;
        }
        status = work(run, context, first, shape);
        if (status == GP_OK) status = report(&watched, done, count, total);
        done += count;
    }
    run->progress = watched;
    return status;
}

// ---- Batches of lines ----

gp_status gp_fill_by_lines(gp_run *run, const gp_tensor *out, int64_t most, const void *context,
                           gp_status (*work)(gp_run *, const void *, const gp_pieces *,
                                             gp_tensor *)) {
    const struct gp_block_of_scratch *mark = run->scratch;
    const int64_t length = out->shape[out->ndim - 1];
    gp_progress watched;
    mute(run, &watched);
    gp_status status = GP_OK;
    for (gp_pieces p = gp_first_piece(out, 0, out->ndim - 1, gp_max(most / length, 1));
         p.size > 0 && status == GP_OK; gp_next_piece(&p)) {
        gp_tensor lines, to = *out;
        gp_tensor_take_piece(&to, &p);
        status = work(run, context, &p, &lines);
        if (status == GP_OK) status = gp_run_copy(run, &lines, &to);
        if (status == GP_OK) status = gp_run_free_since(run, mark);
        if (status == GP_OK)
            status = report(&watched, p.start * length, p.size * length, p.total * length);
    }
    run->progress = watched;
    return status;
}

// ---- Batches of 1-d arrays ----

// The upload of one batch and the download of another, in the same number of *steps*. Each step
// takes a slot of the link, which has a staging buffer for each array.
typedef struct exchange {
    gp_run *run;
    const gp_batching *batching;
    gp_link *link; // or NULL on the CPU engine
    int64_t staged_bytes;
    gp_batch *up, *down;
    int64_t steps;
} exchange;

static gp_status load(const exchange *e, int array, int64_t first, const gp_tensor *staged) {
    const gp_batching *b = e->batching;
    if (staged->shape[0] == 0) return GP_OK;
    if (b->load != NULL) return b->load(e->run, b->context, e->up, array, first, staged);
    return gp_copy_stretch(e->run, &e->up->from[array], first, staged, 0, staged->shape[0]);
}

static gp_status store(const exchange *e, int array, int64_t first, const gp_tensor *staged) {
    const gp_batching *b = e->batching;
    if (staged->shape[0] == 0) return GP_OK;
    if (b->store != NULL) return b->store(e->run, b->context, e->down, array, first, staged);
    return gp_copy_stretch(e->run, staged, 0, &b->results[array], e->down->first + first,
                           staged->shape[0]);
}

// One step's stretch of an array.
typedef struct stretch {
    gp_tensor staged;
    char *on_engine;
    int64_t first, bytes;
} stretch;

// A slot's buffers for outputs follow those for inputs.
static stretch stretch_of(const exchange *e, bool is_output, int array, int64_t step) {
    const gp_tensor *whole = is_output ? &e->down->out[array] : &e->up->in[array];
    const int64_t each = gp_ceil_div(whole->shape[0], e->steps), size = gp_dtype_size(whole->dtype);
    const int64_t buffer = (step % GP_SLOTS * 2 + is_output) * GP_BATCH_ARRAYS + array;
    stretch s = {.staged = *whole, .first = gp_min(step * each, whole->shape[0])};
    s.staged.shape[0] = gp_min(each, whole->shape[0] - s.first);
    s.staged.data = e->link->staging + buffer * e->staged_bytes;
    s.staged.on_host = true;
    s.on_engine = whole->data + s.first * size;
    s.bytes = s.staged.shape[0] * size;
    return s;
}

static gp_status submit(const exchange *e, int64_t step) {
    const gp_queue *queue = &e->run->queue;
    const gp_transport *transport = queue->engine->transport;
    const int slot = (int)(step % GP_SLOTS);
    for (int array = 0; array < e->up->inputs; array++) {
        const stretch s = stretch_of(e, false, array, step);
        if (s.bytes == 0) continue;
        GP_TRY(load(e, array, s.first, &s.staged));
        GP_TRY(transport->upload(e->link, queue, s.on_engine, s.staged.data, s.bytes));
        gp_counters[GP_BYTES_TO_DEVICE] += s.bytes;
    }
    bool has_event = false;
    for (int array = 0; array < e->down->outputs; array++) {
        const stretch s = stretch_of(e, true, array, step);
        if (s.bytes == 0) continue;
        GP_TRY(transport->download(e->link, queue, slot, s.staged.data, s.on_engine, s.bytes));
        gp_counters[GP_BYTES_TO_HOST] += s.bytes;
        has_event = true;
    }
    return has_event ? GP_OK : transport->download(e->link, queue, slot, NULL, NULL, 0);
}

static gp_status retire(const exchange *e, int64_t step) {
    GP_TRY(e->run->queue.engine->transport->wait(e->link, (int)(step % GP_SLOTS)));
    for (int array = 0; array < e->down->outputs; array++) {
        const stretch s = stretch_of(e, true, array, step);
        GP_TRY(store(e, array, s.first, &s.staged));
    }
    return gp_progress_check(&e->run->progress);
}

static int64_t count_steps(const exchange *e, const gp_tensor *arrays, int count) {
    int64_t steps = 0;
    for (const gp_tensor *t = arrays; t < arrays + count; t++)
        steps = gp_max(steps, gp_ceil_div(t->shape[0] * gp_dtype_size(t->dtype), e->staged_bytes));
    return steps;
}

static gp_status swap_batches(exchange *e) {
    if (e->link == NULL) {
        for (int k = 0; k < e->up->inputs; k++) GP_TRY(load(e, k, 0, &e->up->in[k]));
        for (int k = 0; k < e->down->outputs; k++) GP_TRY(store(e, k, 0, &e->down->out[k]));
        return GP_OK;
    }
    const int lag = GP_SLOTS - 1;
    e->steps = gp_max(count_steps(e, e->up->in, e->up->inputs),
                      count_steps(e, e->down->out, e->down->outputs));
    GP_TRY(e->run->queue.engine->transport->begin(e->link, &e->run->queue));
    for (int64_t step = 0; step < e->steps + lag; step++) {
        if (step < e->steps) GP_TRY(submit(e, step));
        if (step >= lag) GP_TRY(retire(e, step - lag));
    }
    return GP_OK;
}

// Plans the batch after `down`, which is empty if there is no more, and makes room for its inputs.
static gp_status begin_batch(const exchange *e) {
    gp_batch *up = e->up;
    up->first = e->down->first + e->down->count;
    up->count = up->inputs = up->outputs = 0;
    if (up->first < e->batching->total) GP_TRY(e->batching->plan(e->batching->context, up));
    for (int k = 0; k < up->inputs; k++)
        GP_TRY(gp_run_new(e->run, GP_SCRATCH, up->reads[k], 1, up->from[k].shape, &up->in[k]));
    return GP_OK;
}

static gp_status run_exchanges(exchange *e, gp_progress *watched) {
    gp_run *run = e->run;
    for (;;) {
        gp_batch *up = e->up, *down = e->down;
        GP_TRY(begin_batch(e));
        GP_TRY(swap_batches(e));
        for (int k = 0; k < down->outputs; k++) GP_TRY(gp_run_free(run, &down->out[k]));
        if (down->count > 0) GP_TRY(report(watched, down->first, down->count, e->batching->total));
        if (up->count == 0) return GP_OK;
        GP_TRY(e->batching->work(run, e->batching->context, up));
        e->up = down;
        e->down = up;
    }
}

gp_status gp_run_batches(gp_run *run, const gp_batching *batching) {
    const gp_transport *transport = run->queue.engine->transport;
    gp_batch batches[2] = {{0}};
    const int64_t all_bytes = batching->total * (int64_t)sizeof(int64_t);
    // Each array has a quarter of a chunk in each slot, or 4 MiB by default.
    const int64_t share = chunk_bytes() / 2 / GP_BATCH_ARRAYS;
    const int64_t staged_bytes =
        gp_round_up(gp_min(all_bytes, gp_max(share, 1)), GP_BLOCK_ALIGNMENT);
    exchange e = {run, batching, NULL, staged_bytes, &batches[0], &batches[1], 0};
    if (transport != NULL)
        GP_TRY(
            transport->open(&run->queue, staged_bytes * GP_SLOTS * 2 * GP_BATCH_ARRAYS, &e.link));
    gp_progress watched;
    mute(run, &watched);
    gp_status status = run_exchanges(&e, &watched);
    run->progress = watched;
    if (transport == NULL) return status;
    // Copies may be in flight, which the scratch must outlive.
    if (status != GP_OK) status = gp_first_failure(status, transport->drain(e.link, &run->queue));
    return gp_first_failure(status, transport->close(e.link));
}

// ---- Host arrays ----

gp_status gp_new_batched_result(gp_run *run, int slot, gp_tensor *result) {
    GP_TRY(gp_run_new_like(run, slot, result, result->ndim, result->shape, result));
    const gp_range fresh = {result->data, gp_tensor_size(result) * gp_dtype_size(result->dtype)};
    if (!result->on_host || fresh.bytes < GP_POOLED_BYTES || !gp_host_is_fresh(fresh.start))
        return GP_OK;
    run->untouched = (gp_range){0};
    return gp_prefault(fresh, &run->progress);
}

gp_status gp_copy_stretch(gp_run *run, const gp_tensor *from, int64_t from_first,
                          const gp_tensor *to, int64_t to_first, int64_t count) {
    if (from->dtype != to->dtype || gp_is_virtual(from->data)) {
        gp_tensor source = *from, target = *to;
        gp_tensor_slice(&source, 0, from_first, count);
        gp_tensor_slice(&target, 0, to_first, count);
        return gp_run_copy(run, &source, &target);
    }
    const int size = gp_dtype_size(from->dtype), parts = gp_dtype_kind(from->dtype) == 'c' ? 2 : 1;
    const gp_copy copy = {.from = from->data + from_first * from->strides[0],
                          .to = to->data + to_first * to->strides[0],
                          .size = size,
                          .swap = from->swapped ? size / parts : 0,
                          .streaming = true,
                          .ndim = 1,
                          .dims = {{count, from->strides[0], to->strides[0]}}};
    return host.engine->copy(&host, &copy);
}

uint64_t gp_host_element(const gp_tensor *array, int64_t position, gp_dtype dtype) {
    const char *at = array->data;
    for (int dim = array->ndim - 1; dim > 0; position /= array->shape[dim--])
        at += position % array->shape[dim] * array->strides[dim];
    const int size = gp_dtype_size(array->dtype);
    uint64_t bits = 0;
    memcpy(&bits, at + position * array->strides[0], size);
    if (array->swapped) bits = __builtin_bswap64(bits) >> (64 - 8 * size);
    if (dtype == array->dtype) return bits;
    gp_value value = {{0}};
    memcpy(&value, &bits, sizeof bits);
    value = gp_convert_value(value, array->dtype, dtype);
    bits = 0;
    memcpy(&bits, &value, gp_dtype_size(dtype));
    return bits;
}
