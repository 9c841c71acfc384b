#include "runtime/ops/hashing.h"

#include "runtime/ops/batches.h"

// A batch of arrays that are on the GPU has at most this many elements, which bounds its scratch.
enum { MOST_RESIDENT_ELEMENTS = 1 << 28 };

bool gp_hashing_uploads(const gp_run *run, const gp_hashing *h) {
    bool on_host = h->aggregator.request->values.on_host;
    for (int64_t k = 0; k < h->keys.count; k++) on_host |= h->keys.columns[k].on_host;
    return on_host && gp_is_on_gpu(&run->queue);
}

int64_t gp_hashing_batch(const gp_run *run, const gp_hashing *h) {
    const gp_values *values = &h->aggregator.values;
    int64_t bytes =
        (int64_t)values->width * gp_dtype_size(values->dtype) * h->aggregator.reads_values;
    for (int64_t k = 0; k < h->keys.count; k++)
        bytes += gp_dtype_size(h->keys.columns[k].dtype) + gp_dtype_size(GP_I32);
    const int row_bytes = (int)gp_min(bytes, INT32_MAX);
    const int64_t most =
        gp_hashing_uploads(run, h) || !gp_is_on_gpu(&run->queue)
            ? gp_streamed_batch(run, row_bytes, h->keys.columns->shape[0])
            : gp_min(gp_largest_batch(run, row_bytes),
                     gp_ceil_div(MOST_RESIDENT_ELEMENTS, gp_max(values->width, 1)));
    return gp_min(most, gp_aggregator_most_rows(&h->aggregator));
}

static gp_status code_batch(gp_run *run, gp_hashing *h, int64_t first, int64_t count,
                            int32_t *codes) {
    const gp_tensor *columns = h->keys.columns;
    for (int64_t k = 0; k < h->keys.count; k++) {
        gp_tensor column = gp_rows_of(&columns[k], first, count);
        GP_TRY(gp_run_bring_dense(run, &run->queue, &column));
        h->columns[k] = column.data;
    }
    GP_TRY(gp_coder_add(run, &h->coder, h->columns, count, codes));
    for (int64_t k = 0; k < h->keys.count; k++)
        if (h->columns[k] != gp_rows_of(&columns[k], first, count).data)
            GP_TRY(gp_run_free_at(run, h->columns[k]));
    return GP_OK;
}

static gp_status hash_batch(gp_run *run, void *context, int64_t first, int64_t count) {
    gp_hashing *h = context;
    const bool keeps = h->codes.data != NULL, aggregates = h->aggregator.count > 0;
    if (!keeps && !aggregates) return code_batch(run, h, first, count, NULL);
    const gp_tensor kept = keeps ? gp_rows_of(&h->codes, first, count) : h->codes;
    gp_tensor codes = kept;
    if (!keeps || kept.on_host == gp_is_on_gpu(&run->queue))
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, &count, &codes));
    GP_TRY(code_batch(run, h, first, count, (int32_t *)codes.data));
    if (h->coder.has_given_up) return GP_OK;
    if (aggregates) {
        const gp_tensor values = gp_rows_of(&h->aggregator.request->values, first, count);
        GP_TRY(gp_aggregator_reserve(run, &h->aggregator, h->coder.count));
        GP_TRY(gp_aggregator_add(run, &h->aggregator, &codes, &values, false));
    }
    if (keeps && codes.data != kept.data) GP_TRY(gp_run_copy(run, &codes, &kept));
    return gp_run_free_copy(run, &codes, &kept);
}

gp_status gp_hash_rows(gp_run *run, gp_hashing *h, int64_t most) {
    GP_TRY(gp_run_new_list(run, h->keys.count, sizeof *h->columns, (void **)&h->columns));
    GP_TRY(gp_coder_start(run, h->keys.columns, h->keys.count, most, &h->coder));
    return gp_for_each_batch(run, h->keys.columns->shape[0], gp_hashing_batch(run, h),
                             &h->coder.has_given_up, h, hash_batch);
}
