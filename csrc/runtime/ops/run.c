#include "runtime/ops/run.h"

#include <stdlib.h>
#include <string.h>

static const gp_queue host = {&gp_cpu_engine, GP_CPU, NULL};

typedef struct gp_block_of_scratch {
    struct gp_block_of_scratch *earlier;
    const gp_queue *queue;
    void *data;
    size_t bytes;
} block;

const gp_queue *gp_queue_near(const gp_run *run, const gp_tensor *tensor) {
    return tensor->on_host ? &host : &run->queue;
}

// ---- Memory ----

static gp_status take_scratch(gp_run *run, const gp_queue *queue, int64_t bytes, gp_tensor *made) {
    block *b = malloc(sizeof *b);
    if (b == NULL) return gp_fail(GP_OUT_OF_MEMORY, "could not allocate host memory");
    *b = (block){run->scratch, queue, NULL, gp_max(bytes, 1)};
    const gp_status status = queue->engine->allocate(queue, b->bytes, &b->data);
    made->data = b->data;
    made->on_host = !gp_is_on_gpu(queue);
    if (status == GP_OK)
        run->scratch = b;
    else
        free(b);
    return status;
}

// The dtype and unit of `made` are set.
static gp_status make(gp_run *run, int slot, int ndim, const int64_t *shape, gp_tensor *made) {
    made->swapped = false;
    const int64_t bytes = gp_tensor_lay_out(made, ndim, shape);
    char text[GP_SHAPE_TEXT];
    if (bytes < 0)
        return gp_fail(GP_OUT_OF_MEMORY, "a result of shape %s would take over 2**63 bytes",
                       gp_shape_text(ndim, shape, text));
    if (slot < 0)
        GP_TRY(take_scratch(run, slot == GP_SCRATCH ? &run->queue : &host, bytes, made));
    else
        GP_TRY(run->caller.make_result(run->caller.context, slot, NULL, made));
    if (slot >= 0 && made->on_host && bytes >= GP_POOLED_BYTES && gp_host_is_fresh(made->data))
        run->untouched = (gp_range){made->data, bytes};
    return GP_OK;
}

gp_status gp_run_new(gp_run *run, int slot, gp_dtype dtype, int ndim, const int64_t *shape,
                     gp_tensor *made) {
    made->dtype = dtype;
    made->unit = NULL;
    return make(run, slot, ndim, shape, made);
}

gp_status gp_run_new_like(gp_run *run, int slot, const gp_tensor *like, int ndim,
                          const int64_t *shape, gp_tensor *made) {
    made->dtype = like->dtype;
    made->unit = like->unit;
    return make(run, slot, ndim, shape, made);
}

gp_status gp_run_new_list(gp_run *run, int64_t count, size_t size, void **list) {
    gp_tensor bytes = {0};
    GP_TRY(take_scratch(run, &host, count * (int64_t)size, &bytes));
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): gp_fail never gives GP_OK
    *list = memset(bytes.data, 0, count * size);
    return GP_OK;
}

gp_tensor gp_engine_list(const gp_run *run, const void *data, gp_dtype dtype, int64_t length) {
    gp_tensor list = {.data = (char *)data, .dtype = dtype, .on_host = !gp_is_on_gpu(&run->queue)};
    gp_tensor_lay_out(&list, 1, &length);
    return list;
}

gp_status gp_run_shorten(gp_run *run, int slot, int64_t length, gp_tensor *tensor) {
    if (length == tensor->shape[0]) return GP_OK;
    tensor->shape[0] = length;
    run->untouched = (gp_range){0};
    return slot < 0 ? GP_OK : run->caller.shorten_result(run->caller.context, slot, tensor);
}

static gp_status give_back(block **link) {
    block *b = *link;
    *link = b->earlier;
    const gp_status status = b->queue->engine->release(b->queue, b->data, b->bytes);
    free(b);
    return status;
}

gp_status gp_run_free_at(gp_run *run, const void *address) {
    for (block **link = &run->scratch; *link != NULL; link = &(*link)->earlier)
        if ((uintptr_t)address - (uintptr_t)(*link)->data < (*link)->bytes) return give_back(link);
    return GP_OK;
}

gp_status gp_run_free(gp_run *run, const gp_tensor *tensor) {
    return gp_run_free_at(run, tensor->data);
}

gp_status gp_run_free_since(gp_run *run, const block *mark) {
    gp_status status = GP_OK;
    while (run->scratch != mark) status = gp_first_failure(status, give_back(&run->scratch));
    return status;
}

// ---- Work ----

// Touching pages overwrites them, so a job may do that only if it fills them all and reads none.
static bool replaces(const gp_job *job, gp_range range) {
    if (job->sink != NULL || job->accumulates || job->length > 0) return false;
    for (int k = 0; k < job->input_count; k++)
        if ((uintptr_t)job->in[k].data - (uintptr_t)range.start < (uint64_t)range.bytes)
            return false;
    return job->out.data == range.start && gp_operand_bytes(&job->out) == range.bytes;
}

gp_status gp_run_job(gp_run *run, gp_job *job) {
    if (replaces(job, run->untouched)) job->untouched = run->untouched;
    if (job->untouched.start != NULL) run->untouched = (gp_range){0};
    job->progress = run->progress;
    GP_TRY(gp_pipeline_run(&job->queue, job));
    return gp_progress_check(&run->progress);
}

// Within host memory, the engine copies between any two layouts with no buffer between.
static gp_status copy_on_host(const gp_tensor *from, const gp_tensor *to) {
    gp_copy copy;
    copy.from = from->data, copy.to = to->data;
    copy.size = gp_dtype_size(to->dtype);
    copy.swap = 0, copy.ndim = to->ndim;
    copy.streaming = false;
    int order[GP_MAX_DIMS];
    gp_memory_order(to->ndim, to->strides, order);
    for (int k = 0; k < to->ndim; k++)
        copy.dims[k] =
            (gp_copy_dim){to->shape[order[k]], from->strides[order[k]], to->strides[order[k]]};
    gp_simplify_copy(&copy);
    return host.engine->copy(&host, &copy);
}

static gp_status copy_in_pieces(gp_run *run, const gp_tensor *from, const gp_tensor *to) {
    // The pieces follow the target's order in memory, and Ctrl-C is noticed between them.
    enum { PIECE = 1 << 22 };
    run->untouched = (gp_range){0};
    if (gp_tensor_size(to) <= PIECE) {
        GP_TRY(copy_on_host(from, to));
        return gp_progress_check(&run->progress);
    }
    int order[GP_MAX_DIMS];
    gp_memory_order(to->ndim, to->strides, order);
    gp_tensor whole[] = {*from, *to};
    for (int k = 0; k < 2; k++) gp_tensor_permute(&whole[k], order);
    for (gp_pieces p = gp_first_piece(&whole[1], 0, to->ndim, PIECE); p.size > 0;
         gp_next_piece(&p)) {
        gp_tensor parts[] = {whole[0], whole[1]};
        for (int k = 0; k < 2; k++) gp_tensor_take_piece(&parts[k], &p);
        GP_TRY(copy_on_host(&parts[0], &parts[1]));
        GP_TRY(gp_progress_report(&run->progress, p.start + p.size, p.total));
    }
    return GP_OK;
}

static bool is_in_host_memory(const gp_tensor *t) {
    return t->on_host && !t->swapped && !gp_is_virtual(t->data);
}

gp_status gp_run_copy(gp_run *run, const gp_tensor *from, const gp_tensor *to) {
    if (gp_tensor_size(to) == 0) return GP_OK;
    if (from->dtype == to->dtype && from->data != to->data && is_in_host_memory(from) &&
        is_in_host_memory(to))
        return copy_in_pieces(run, from, to);
    gp_plan plan;
    gp_plan_start(&plan, to->ndim, to->shape, to->strides, gp_all_axes(to->ndim), GP_SAME);
    gp_job job;
    gp_job_start(&job, from->on_host && to->on_host ? &host : &run->queue, 1);
    gp_plan_input(&plan, from, from->strides, from->dtype, &job.in[0]);
    gp_plan_output(&plan, to, to->dtype, &job.out);
    gp_cast_spec spec;
    gp_job_make_cast(&job, &spec);
    return gp_run_job(run, &job);
}

// The copy has its dimensions in `order`.
static gp_status replace_with_copy(gp_run *run, const gp_queue *queue, gp_dtype dtype,
                                   const int *order, gp_tensor *tensor) {
    gp_tensor_permute(tensor, order);
    const gp_tensor original = *tensor;
    tensor->dtype = dtype;
    GP_TRY(make(run, gp_is_on_gpu(queue) ? GP_SCRATCH : GP_HOST_SCRATCH, original.ndim,
                original.shape, tensor));
    GP_TRY(gp_run_copy(run, &original, tensor));
    int back[GP_MAX_DIMS];
    for (int dim = 0; dim < tensor->ndim; dim++) back[order[dim]] = dim;
    gp_tensor_permute(tensor, back);
    return GP_OK;
}

gp_status gp_run_bring_as(gp_run *run, const gp_queue *queue, gp_dtype dtype, gp_tensor *tensor) {
    if (tensor->on_host != gp_is_on_gpu(queue) && tensor->dtype == dtype &&
        gp_tensor_is_plain(tensor))
        return GP_OK;
    int order[GP_MAX_DIMS];
    gp_memory_order(tensor->ndim, tensor->strides, order);
    return replace_with_copy(run, queue, dtype, order, tensor);
}

gp_status gp_run_bring(gp_run *run, const gp_queue *queue, gp_tensor *tensor) {
    return gp_run_bring_as(run, queue, tensor->dtype, tensor);
}

gp_status gp_run_bring_dense_as(gp_run *run, const gp_queue *queue, gp_dtype dtype,
                                gp_tensor *tensor) {
    if (tensor->on_host != gp_is_on_gpu(queue) && tensor->dtype == dtype &&
        gp_tensor_is_dense(tensor))
        return GP_OK;
    int order[GP_MAX_DIMS];
    gp_memory_order(tensor->ndim, NULL, order);
    return replace_with_copy(run, queue, dtype, order, tensor);
}

gp_status gp_run_bring_dense(gp_run *run, const gp_queue *queue, gp_tensor *tensor) {
    return gp_run_bring_dense_as(run, queue, tensor->dtype, tensor);
}

gp_status gp_run_free_copy(gp_run *run, const gp_tensor *brought, const gp_tensor *original) {
    return brought->data == original->data ? GP_OK : gp_run_free(run, brought);
}

gp_status gp_run_prepare_repeated(gp_run *run, const gp_queue *queue, gp_dtype reads,
                                  gp_tensor *tensor) {
    if (tensor->on_host && !gp_may_keep_on_gpu(gp_tensor_size(tensor))) return GP_OK;
    if (tensor->on_host && gp_tensor_size(tensor) == 1 && gp_is_on_gpu(queue))
        GP_TRY(gp_run_upload_inline(run, tensor));
    return gp_run_bring_as(run, queue, reads, tensor);
}

gp_status gp_run_read(gp_run *run, const gp_tensor *from, void *to) {
    gp_tensor dense = {.data = to, .dtype = from->dtype, .on_host = true};
    gp_tensor_lay_out(&dense, from->ndim, from->shape);
    return gp_run_copy(run, from, &dense);
}

gp_status gp_run_upload_inline(gp_run *run, gp_tensor *tensor) {
    GP_TRY(gp_run_bring_dense(run, &host, tensor));
    if (!gp_is_on_gpu(&run->queue)) return GP_OK;
    gp_inline_upload upload = {tensor->data, NULL,
                               gp_tensor_size(tensor) * gp_dtype_size(tensor->dtype)};
    GP_TRY(make(run, GP_SCRATCH, tensor->ndim, tensor->shape, tensor));
    upload.to = tensor->data;
    gp_counters[GP_BYTES_TO_DEVICE] += upload.bytes;
    return run->queue.engine->upload_inline(&run->queue, &upload);
}
