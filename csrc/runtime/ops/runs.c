#include "runtime/ops/runs.h"

#include "core/runs.h"
#include "runtime/ops/compact.h"
#include "runtime/ops/pack.h"
#include "runtime/ops/passes.h"

// ---- Boundaries. The keys stream with a halo of one row, the one before each chunk. ----

typedef struct comparison {
    gp_map_spec differ;
    char *flags;   // in the engine's memory
    bool is_first; // the flags are yet to be written, so they are not joined with these
    gp_recipe any;
} comparison;

static const gp_map_spec either = {
    GP_MAP_compute_b8, GP_DO_OR, {{.is_array = true}, {.is_array = true, .input = 1}}};

static gp_map_spec differing(gp_dtype dtype) {
    const gp_map map = gp_dtype_is_inexact(dtype)
                           ? (gp_map)(GP_MAP_differ_f16 + dtype - GP_F16)
                           : gp_testing_map(dtype == GP_TIME ? GP_I64 : dtype);
    return (gp_map_spec){
        map, GP_LESS | GP_GREATER, {{.is_array = true}, {.is_array = true, .input = 1}}};
}

// `scratch` has a bool for each element of the pairs, and then one for each row.
static gp_status join_into_flags(const gp_queue *queue, const comparison *c, gp_chunk *pairs,
                                 char *scratch) {
    const int64_t rows = pairs->extent[GP_LENGTH], width = pairs->extent[GP_INNER];
    const gp_span flags = pairs->out;
    pairs->out = gp_dense_span(scratch, pairs->extent, 1);
    GP_TRY(queue->engine->map(queue, &c->differ, pairs));
    if (width > 1) {
        const gp_chunk across = {.extent = {rows, width, 1},
                                 .last = true,
                                 .in = {{scratch, {width, 1, 0}}},
                                 .out = {scratch + rows * width, {1, 0, 0}}};
        GP_TRY(queue->engine->reduce(queue, &c->any.spec, &across));
        scratch = across.out.data;
    }
    const gp_chunk joined = {
        .extent = {1, rows, 1}, .in = {flags, {scratch, {0, 1, 0}}}, .out = flags};
    return queue->engine->map(queue, &either, &joined);
}

static gp_status compare_neighbours(const gp_queue *queue, const void *spec,
                                    const gp_chunk *chunk) {
    const comparison *c = spec;
    const int64_t skipped = chunk->position == 0; // the first row has none before it
    const int64_t stride = chunk->in[0].stride[GP_LENGTH];
    gp_chunk pairs = *chunk;
    pairs.extent[GP_LENGTH] -= skipped;
    if (pairs.extent[GP_LENGTH] == 0) return GP_OK;
    pairs.in[0].data += skipped * stride;
    pairs.in[1] = pairs.in[0];
    pairs.in[1].data -= stride;
    pairs.out = (gp_span){c->flags + chunk->position + skipped, {0, 1, 0}};
    if (c->is_first) return queue->engine->map(queue, &c->differ, &pairs);
    const size_t bytes = gp_volume(pairs.extent) + pairs.extent[GP_LENGTH];
    void *scratch = NULL;
    GP_TRY(queue->engine->allocate(queue, bytes, &scratch));
    const gp_status status = join_into_flags(queue, c, &pairs, scratch);
    return gp_first_failure(status, queue->engine->release(queue, scratch, bytes));
}

static gp_status compare_column(gp_run *run, const gp_tensor *column, bool is_first,
                                const gp_tensor *flags) {
    gp_tensor keys = *column;
    gp_tensor_unbroadcast(&keys);
    const bool may_change = keys.shape[0] > 1 && gp_tensor_size(&keys) > 0;
    comparison c = {.differ = differing(keys.dtype),
                    .flags = flags->data,
                    .is_first = is_first && may_change && gp_tensor_size(&keys) == keys.shape[0]};
    if (is_first && !c.is_first) GP_TRY(gp_pass_fill(run, (gp_value){{0}}, flags));
    if (!may_change) return GP_OK;
    gp_recipe_for(&(gp_request){.operation = GP_ANY, .input = GP_BOOL, .result = GP_BOOL}, &c.any);
    gp_job job;
    gp_job_start(&job, gp_queue_near(run, flags), 1);
    job.primitive = compare_neighbours;
    job.spec = &c;
    job.accumulates = true;
    gp_group_operand(&keys, keys.shape, 0, 1, &job.in[0]);
    job.in[0].halo_before = 1;
    return gp_run_job(run, &job);
}

gp_status gp_find_boundaries(gp_run *run, const gp_tensor *columns, int64_t column_count,
                             gp_tensor *flags) {
    int slot = GP_HOST_SCRATCH;
    for (int64_t k = 0; k < column_count; k++)
        if (!columns[k].on_host) slot = GP_SCRATCH;
    const int64_t length = columns[0].shape[0];
    GP_TRY(gp_run_new(run, slot, GP_BOOL, 1, &(int64_t){gp_min(length, INT64_MAX - 1) + 1}, flags));
    for (int64_t k = 0; k < column_count; k++)
        GP_TRY(compare_column(run, &columns[k], k == 0, flags));
    gp_tensor ends = *flags;
    ends.shape[0] = 2 - (length == 0);
    ends.strides[0] = length;
    return gp_pass_fill(run, (gp_value){{1}}, &ends);
}

// ---- What follows from them ----

gp_status gp_first_of_runs(gp_run *run, const gp_queue *queue, const gp_tensor *flags,
                           const gp_tensor *array, int slot, int64_t *count) {
    gp_tensor starts = *flags, firsts;
    starts.shape[0]--;
    return gp_compress(run, queue, &starts, array, 0, slot, count, &firsts);
}

gp_status gp_offsets_of_runs(gp_run *run, const gp_tensor *flags, int64_t count,
                             gp_tensor *offsets) {
    gp_compaction c;
    gp_compaction_start(&c, flags, NULL, GP_UNWANTED, GP_SCRATCH);
    if (count != GP_UNKNOWN_COUNT) c.count = count + 1;
    GP_TRY(gp_compact(run, &run->queue, &c));
    *offsets = c.lists[GP_POSITIONS];
    return GP_OK;
}

gp_status gp_lengths_between(gp_run *run, const gp_tensor *offsets, const gp_tensor *lengths) {
    const gp_tensor starts = gp_rows_of(offsets, 0, lengths->shape[0]);
    const gp_tensor ends = gp_rows_of(offsets, 1, lengths->shape[0]);
    return gp_pass_compute(run, GP_DO_SUBTRACT, &ends, &starts, lengths);
}

gp_status gp_lengths_of_runs(gp_run *run, const gp_queue *queue, const gp_tensor *flags, int slot,
                             int64_t count) {
    // A second large array on the host would break the bound on memory, so there the offsets are
    // listed in the result itself, and turned into lengths a piece at a time.
    const int64_t chunk = gp_setting_or(GP_CHUNK_BYTES, INT64_MAX) / gp_dtype_size(GP_I64);
    const int64_t most = gp_min(gp_max(chunk, 1), GP_HOST_PIECE);
    const bool in_place = flags->on_host && run->on_host && count > most;
    gp_compaction c;
    gp_compaction_start(&c, flags, NULL, GP_UNWANTED, in_place ? slot : gp_scratch_near(flags));
    c.count = count + 1;
    GP_TRY(gp_compact(run, queue, &c));
    gp_tensor *offsets = &c.lists[GP_POSITIONS], lengths;
    if (!in_place) {
        GP_TRY(gp_run_new(run, slot, GP_I64, 1, &count, &lengths));
        GP_TRY(gp_lengths_between(run, offsets, &lengths));
        return gp_run_free(run, offsets);
    }
    GP_TRY(gp_run_new(run, GP_HOST_SCRATCH, GP_I64, 1, &most, &lengths));
    for (int64_t first = 0; first < count; first += most) {
        gp_tensor piece = *offsets;
        gp_tensor_slice(&piece, 0, first, lengths.shape[0] = gp_min(most, count - first));
        GP_TRY(gp_lengths_between(run, &piece, &lengths));
        GP_TRY(gp_run_copy(run, &lengths, &piece));
    }
    return gp_run_shorten(run, slot, count, offsets);
}

// ---- One line on a GPU, with no flags ----

bool gp_can_list_runs(const gp_run *run, const gp_tensor *keys) {
    return !run->on_host && !keys->on_host && keys->ndim == 1 && gp_tensor_is_plain(keys) &&
           gp_dtype_kind(keys->dtype) != 'c' && keys->shape[0] > 0 &&
           keys->shape[0] <= GP_LONGEST_LISTED_LINE;
}

gp_status gp_list_runs(gp_run *run, const gp_tensor *keys, bool wants_lengths) {
    const gp_queue *queue = &run->queue;
    gp_tensor parts, firsts, lengths = {0};
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U8, 1,
                      &(int64_t){GP_MOST_RUN_PARTS * sizeof(gp_run_part)}, &parts));
    uint32_t runs = 0;
    gp_readback readback;
    GP_TRY(gp_readback_expect(queue, sizeof runs, &readback));
    gp_run_listing spec = {.ordering = gp_ordering_of(keys->dtype, false),
                           .keys = keys->data,
                           .stride = keys->strides[0],
                           .length = keys->shape[0],
                           .parts = (gp_run_part *)parts.data,
                           .signal = readback.signals};
    const gp_status status = queue->engine->list_runs(queue, &spec);
    GP_TRY(gp_first_failure(status, gp_readback_finish(&readback, &runs)));
    spec.signal = NULL;
    spec.runs = runs;
    GP_TRY(gp_run_new_like(run, 0, keys, 1, &spec.runs, &firsts));
    if (wants_lengths) GP_TRY(gp_run_new(run, 1, GP_I64, 1, &spec.runs, &lengths));
    spec.firsts = firsts.data;
    spec.lengths = (int64_t *)lengths.data;
    return queue->engine->list_runs(queue, &spec);
}

// ---- The public calls ----

// Finds the boundaries and the number of runs, and makes a result of each column's first rows.
static gp_status find_runs(gp_run *run, const gp_key_columns *keys, gp_tensor *flags,
                           int64_t *count) {
    *count = GP_UNKNOWN_COUNT;
    GP_TRY(gp_find_boundaries(run, keys->columns, keys->count, flags));
    for (int k = 0; k < keys->count; k++)
        GP_TRY(gp_first_of_runs(run, &run->queue, flags, &keys->columns[k], k, count));
    return GP_OK;
}

gp_status gp_run_length_encode(gp_run *run, const void *arguments) {
    const gp_key_columns *keys = arguments;
    if (keys->count == 1 && gp_can_list_runs(run, keys->columns))
        return gp_list_runs(run, keys->columns, true);
    gp_tensor flags;
    int64_t count = 0;
    GP_TRY(find_runs(run, keys, &flags, &count));
    return gp_lengths_of_runs(run, &run->queue, &flags, (int)keys->count, count);
}

gp_status gp_pack_into_ends(gp_run *run, const gp_tensor *flags, gp_tensor *ends) {
    gp_tensor after_keys = *flags;
    const int64_t length = flags->shape[0] - 1, words = gp_ceil_div(length, GP_ENDS_IN_WORD);
    gp_tensor_slice(&after_keys, 0, 1, length);
    GP_TRY(gp_run_new(run, gp_scratch_near(flags), GP_U32, 1, &words, ends));
    gp_tensor bytes = *ends;
    bytes.dtype = GP_U8;
    gp_tensor_lay_out(&bytes, 1, &(int64_t){words * gp_dtype_size(GP_U32)});
    gp_tensor padding = bytes;
    gp_tensor_slice(&bytes, 0, 0, gp_packed_length(length));
    gp_tensor_slice(&padding, 0, bytes.shape[0], padding.shape[0] - bytes.shape[0]);
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &padding));
    return gp_pass_pack(run, gp_queue_near(run, ends), (gp_pack_spec){.little = true}, &after_keys,
                        0, &bytes);
}

gp_status gp_reduce_by_key(gp_run *run, const void *arguments) {
    const gp_keyed_fold *a = arguments;
    gp_tensor flags, ends, totals;
    int64_t count = 0;
    GP_TRY(find_runs(run, &a->keys, &flags, &count));
    GP_TRY(gp_pack_into_ends(run, &flags, &ends));
    GP_TRY(gp_run_free(run, &flags));
    GP_TRY(gp_new_folded_rows(run, &a->fold, (int)a->keys.count, count, &totals));
    return gp_pass_totals(run, &a->fold, &ends, &totals);
}
