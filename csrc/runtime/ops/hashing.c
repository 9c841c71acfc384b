#include "runtime/ops/hashing.h"

#include "runtime/ops/ordering.h"

bool gp_hashing_uploads(const gp_run *run, const gp_hashing *h) {
    bool on_host = h->aggregator.request->values.on_host;
    for (int64_t k = 0; k < h->keys.count; k++) on_host |= h->keys.columns[k].on_host;
    return on_host && gp_is_on_gpu(&run->queue);
}

int64_t gp_hashing_batch(const gp_run *run, const gp_hashing *h) {
    const gp_values *values = &h->aggregator.values;
    int64_t bytes =
        (int64_t)values->width * gp_dtype_size(values->dtype) * h->aggregator.reads_values;
    const bool uploads = gp_hashing_uploads(run, h),
               streams = uploads || !gp_is_on_gpu(&run->queue);
    if (uploads) { // the next batch is there too
        bytes *= 2;
        for (int64_t k = 0; k < h->keys.count; k++)
            bytes += gp_dtype_size(h->keys.columns[k].dtype);
    }
    return gp_min(gp_coder_batch(run, h->keys.columns, h->keys.count, bytes, streams),
                  gp_aggregator_most_rows(&h->aggregator));
}

gp_status gp_feed_rows(gp_run *run, gp_hashing *h, const gp_key_columns *keys,
                       const gp_tensor *values, gp_feeding feeding) {
    gp_tensor *arrays = NULL;
    GP_TRY(gp_run_new_list(run, keys->count + 1, sizeof *arrays, (void **)&arrays));
    memcpy(arrays, keys->columns, keys->count * sizeof *arrays);
    arrays[keys->count] = *values;
    feeding.arrays = arrays;
    feeding.count = keys->count + h->aggregator.reads_values;
    feeding.most = gp_hashing_batch(run, h);
    return gp_feed_batches(run, &feeding);
}

// Few keys need no codes in memory: each of the aggregator's passes finds them again. Beyond this
// many accumulators, writing them once is cheaper.
enum { MOST_ACCUMULATORS_BY_KEY = 2 };

static bool suits_keys(const gp_aggregator *g) {
    for (int k = 0; k < g->count; k++)
        if (g->accumulators[k].measure > GP_EXACT_SUM) return false;
    return g->count > 0 && g->count <= MOST_ACCUMULATORS_BY_KEY && g->values.width == 1 &&
           !g->is_merged;
}

static gp_status try_without_codes(gp_run *run, gp_hashing *h, const gp_tensor *parts,
                                   bool *is_done) {
    gp_aggregator *g = &h->aggregator;
    if (!gp_is_on_gpu(&run->queue) || h->codes.data != NULL || !suits_keys(g) ||
        parts->shape[0] < h->keys.columns->shape[0])
        return GP_OK;
    gp_coding keys;
    GP_TRY(gp_coder_lend(run, &h->coder, parts, &keys));
    if (keys.rows == 0) return GP_OK;
    const int64_t likely = h->coder.count > 0 ? h->coder.count : keys.rows; // with no sample
    bool has_stopped = false;
    GP_TRY(gp_aggregator_add_by_key(run, g, &keys, likely, &parts[h->keys.count]));
    GP_TRY(gp_coder_take_back(run, &h->coder, &keys, &has_stopped));
    *is_done = !has_stopped;
    return has_stopped ? gp_aggregator_clear(run, g)
                       : gp_aggregator_reserve(run, g, h->coder.count);
}

static gp_status hash_batch(gp_run *run, void *context, int64_t first, const gp_tensor *parts) {
    gp_hashing *h = context;
    bool is_done = false;
    GP_TRY(try_without_codes(run, h, parts, &is_done));
    if (is_done || h->coder.has_given_up) return GP_OK;
    const int64_t count = parts->shape[0];
    const bool keeps = h->codes.data != NULL, aggregates = h->aggregator.count > 0;
    const gp_tensor kept = keeps ? gp_rows_of(&h->codes, first, count) : h->codes;
    gp_tensor codes = kept;
    if (keeps ? kept.on_host == gp_is_on_gpu(&run->queue) : aggregates)
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, &count, &codes));
    GP_TRY(gp_coder_add(run, &h->coder, parts, 0, count, (int32_t *)codes.data));
    if (h->coder.has_given_up) return GP_OK;
    if (aggregates) {
        GP_TRY(gp_aggregator_reserve(run, &h->aggregator, h->coder.count));
        GP_TRY(gp_aggregator_add(run, &h->aggregator, &codes, &parts[h->keys.count], false));
    }
    if (keeps && codes.data != kept.data) GP_TRY(gp_run_copy(run, &codes, &kept));
    return gp_run_free_copy(run, &codes, &kept);
}

gp_status gp_hash_rows(gp_run *run, gp_hashing *h, int64_t most) {
    GP_TRY(gp_coder_start(run, h->keys.columns, h->keys.count, most, &h->coder));
    return gp_feed_rows(
        run, h, &h->keys, &h->aggregator.request->values,
        (gp_feeding){.is_over = &h->coder.has_given_up, .context = h, .work = hash_batch});
}

gp_status gp_deliver_keys(gp_run *run, gp_coder *coder, gp_tensor *codes) {
    gp_tensor *keys = NULL;
    GP_TRY(gp_run_new_list(run, coder->column_count, sizeof *keys, (void **)&keys));
    GP_TRY(gp_coder_finish(run, coder, keys));
    GP_TRY(gp_sort_rows(run, keys, coder->column_count, codes));
    for (int k = 0; k < coder->column_count; k++) {
        gp_tensor result;
        GP_TRY(gp_run_new_like(run, k, &keys[k], 1, keys[k].shape, &result));
        GP_TRY(gp_run_copy(run, &keys[k], &result));
        GP_TRY(gp_run_free(run, &keys[k]));
    }
    return GP_OK;
}
