#include "runtime/ops/join.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/coder.h"
#include "runtime/ops/enumerate.h"
#include "runtime/ops/matchable.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/put.h"
#include "runtime/ops/runs.h"
#include "runtime/ops/take.h"

// A left row's scratch beyond its keys: its number of partners, their offset and their start.
enum { BYTES_TO_EXPAND = sizeof(int32_t) + 2 * sizeof(int64_t) };

typedef struct joining {
    const gp_join_arguments *arguments;
    gp_coder coder;

    // The right rows, by code. If a code may have several, `starts` says where they are and
    // `lengths` how many. Each list ends with an entry for GP_NO_CODE, which as an index is -1.
    bool is_unique;
    gp_tensor partners, starts, lengths;

    int64_t rows, batch_rows; // of the left side
    gp_tensor codes;          // of all its rows, or with no data
    int64_t *pairs_by_batch;  // or NULL, if every row has the same number:
    int64_t pairs_by_row;
    gp_i128 total;

    gp_tensor result;
    int64_t written;
} joining;

// ---- The right side ----

// Makes a list with one more entry, which is `last`. `entries` is the rest of it.
static gp_status new_list_ending_in(gp_run *run, gp_dtype dtype, int64_t count, int64_t last,
                                    gp_tensor *list, gp_tensor *entries) {
    GP_TRY(gp_run_new(run, GP_SCRATCH, dtype, 1, &(int64_t){count + 1}, list));
    const gp_tensor end = gp_rows_of(list, count, 1);
    *entries = gp_rows_of(list, 0, count);
    return gp_pass_fill(run, gp_integer_as(dtype, last), &end);
}

// Makes the codes of the rows that can match, and their numbers as gp_keep_matchable does.
static gp_status code_right_rows(gp_run *run, joining *j, gp_tensor *codes, gp_tensor *rows) {
    const gp_join_arguments *a = j->arguments;
    gp_tensor *keys = NULL;
    GP_TRY(gp_run_new_list(run, a->column_count, sizeof *keys, (void **)&keys));
    memcpy(keys, a->right, a->column_count * sizeof *keys);
    GP_TRY(gp_keep_matchable(run, a->left, a->units, a->column_count, keys, rows));
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, keys->shape, codes));
    GP_TRY(gp_coder_start(run, a->left, a->column_count, INT64_MAX, &j->coder));
    if (codes->shape[0] > 0)
        GP_TRY(gp_coder_add(run, &j->coder, keys, 0, codes->shape[0], (int32_t *)codes->data));
    for (int64_t k = 0; k < a->column_count; k++) GP_TRY(gp_run_free(run, &keys[k]));
    return GP_OK;
}

// The codes are a permutation, so each row goes straight to its place.
static gp_status list_unique_rows(gp_run *run, const gp_tensor *codes, gp_tensor *rows,
                                  const gp_tensor *partners) {
    if (rows->data == NULL) GP_TRY(gp_new_range(run, GP_SCRATCH, 0, codes->shape[0], rows));
    return gp_put_rows(run, rows, codes, partners);
}

// The sort is stable, so the rows of a code stay in their order.
static gp_status list_repeated_rows(gp_run *run, joining *j, gp_tensor *codes,
                                    const gp_tensor *rows, const gp_tensor *partners) {
    gp_tensor order, flags, lengths;
    GP_TRY(gp_sort_rows(run, codes, 1, &order));
    GP_TRY(rows->data == NULL ? gp_run_copy(run, &order, partners)
                              : gp_gather(run, &run->queue, rows, &order, 0, GP_CLIP, partners));
    GP_TRY(gp_run_free(run, &order));

    const int64_t count = j->coder.count;
    GP_TRY(gp_find_boundaries(run, codes, 1, &flags));
    GP_TRY(gp_offsets_of_runs(run, &flags, count, &j->starts));
    GP_TRY(gp_run_free(run, &flags));
    GP_TRY(new_list_ending_in(run, GP_I32, count, j->arguments->keeps_unmatched, &j->lengths,
                              &lengths));
    return gp_lengths_between(run, &j->starts, &lengths);
}

static gp_status list_right_rows(gp_run *run, joining *j) {
    gp_tensor codes, rows, partners;
    GP_TRY(code_right_rows(run, j, &codes, &rows));
    GP_TRY(new_list_ending_in(run, GP_I64, codes.shape[0], -1, &j->partners, &partners));
    j->is_unique = j->coder.count == codes.shape[0];
    GP_TRY(j->is_unique ? list_unique_rows(run, &codes, &rows, &partners)
                        : list_repeated_rows(run, j, &codes, &rows, &partners));
    GP_TRY(gp_run_free(run, &codes));
    return gp_run_free(run, &rows);
}

// ---- The codes of the left side ----

static bool uploads(const gp_run *run, const joining *j) {
    return j->arguments->left->on_host && gp_is_on_gpu(&run->queue);
}

// To save a second upload, the codes may take a quarter of what the GPU has left. Where a second
// lookup is all that they save, they may take about as much as a batch.
static gp_status make_room_for_codes(gp_run *run, joining *j) {
    bool fit = j->rows <= j->batch_rows || j->rows <= gp_batch_bytes(run) / 2;
    if (!fit && uploads(run, j)) {
        const gp_transport *transport = run->queue.engine->transport;
        int64_t room = 0;
        GP_TRY(transport->free_bytes(&room));
        fit = j->rows <= gp_min(room, transport->room(&run->queue)) / 4 / gp_dtype_size(GP_I32);
    }
    return fit ? gp_run_new(run, GP_SCRATCH, GP_I32, 1, &j->rows, &j->codes) : GP_OK;
}

// Looks up a batch. Its codes are new scratch, unless there is room for all.
static gp_status find_codes(gp_run *run, joining *j, int64_t first, int64_t count,
                            gp_tensor *codes) {
    if (j->codes.data != NULL)
        *codes = gp_rows_of(&j->codes, first, count);
    else
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, &count, codes));
    if (j->coder.count == 0) return gp_pass_fill(run, gp_integer_as(GP_I32, GP_NO_CODE), codes);
    return gp_coder_look_up(run, &j->coder, j->arguments->left, first, count,
                            (int32_t *)codes->data);
}

// A list's entry for each of the codes.
static gp_status entries_for(gp_run *run, const gp_tensor *list, const gp_tensor *codes,
                             gp_tensor *entries) {
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, list, 1, codes->shape, entries));
    return gp_gather(run, &run->queue, list, codes, 0, GP_FROM_END, entries);
}

// The compaction that drops GP_NO_CODE. Both of its lists have this slot.
static void start_keeping_matched(gp_compaction *c, const gp_tensor *codes, int slot) {
    gp_compaction_start(c, codes, NULL, slot, slot);
    c->spec.test = (gp_range_test){.span = INT32_MAX};
}

// ---- Counting the pairs ----

static gp_status count_pairs(gp_run *run, joining *j, int64_t first, int64_t count,
                             int64_t *pairs) {
    const struct gp_block_of_scratch *mark = run->scratch;
    gp_tensor codes;
    GP_TRY(find_codes(run, j, first, count, &codes));
    if (j->is_unique) {
        gp_compaction c;
        start_keeping_matched(&c, &codes, GP_UNWANTED);
        c.limit = 0;
        GP_TRY(gp_collect(run, &run->queue, &c));
        *pairs = c.count;
    } else {
        gp_tensor lengths;
        gp_value sum;
        GP_TRY(entries_for(run, &j->lengths, &codes, &lengths));
        GP_TRY(gp_reduce_to_values(run, &lengths, 1, &(gp_operation){GP_ADD}, &sum));
        memcpy(pairs, &sum, sizeof *pairs);
    }
    return gp_run_free_since(run, mark);
}

static gp_status count_batch(gp_run *run, void *context, int64_t first, int64_t count) {
    joining *j = context;
    int64_t *pairs = &j->pairs_by_batch[first / j->batch_rows];
    GP_TRY(count_pairs(run, j, first, count, pairs));
    j->total += *pairs;
    return GP_OK;
}

// Whether the left side is one row that is broadcast, which may be too long to go through.
static bool is_broadcast(const gp_join_arguments *a) {
    for (int64_t k = 0; k < a->column_count; k++)
        if (a->left[k].strides[0] != 0) return false;
    return true;
}

static gp_status count_all_pairs(gp_run *run, joining *j) {
    if (j->is_unique && j->arguments->keeps_unmatched) {
        j->pairs_by_row = 1;
    } else if (is_broadcast(j->arguments)) {
        GP_TRY(count_pairs(run, j, 0, 1, &j->pairs_by_row));
    } else if (j->coder.count > 0) {
        GP_TRY(make_room_for_codes(run, j));
        GP_TRY(gp_run_new_list(run, gp_ceil_div(j->rows, j->batch_rows), sizeof(int64_t),
                               (void **)&j->pairs_by_batch));
        return gp_for_each_batch(run, j->rows, j->batch_rows, NULL, j, count_batch);
    }
    j->total = (gp_i128)j->pairs_by_row * j->rows;
    return GP_OK;
}

// ---- Writing them. `out` has a batch's stretch of the left rows, and then of the right ones. ----

static gp_status write_unique(gp_run *run, const joining *j, int64_t first, gp_tensor codes,
                              const gp_tensor out[2]) {
    if (out->shape[0] == codes.shape[0]) {
        GP_TRY(gp_count_from(run, first, &out[0]));
    } else {
        gp_compaction c;
        start_keeping_matched(&c, &codes, GP_SCRATCH);
        c.count = out->shape[0];
        GP_TRY(gp_compact(run, &run->queue, &c));
        GP_TRY(gp_pass_compute_with(run, GP_DO_ADD, &c.lists[GP_POSITIONS], first, &out[0]));
        codes = c.lists[GP_VALUES];
    }
    return gp_gather(run, &run->queue, &j->partners, &codes, 0, GP_FROM_END, &out[1]);
}

// Each left row's pairs are a segment of the result.
static gp_status write_repeated(gp_run *run, const joining *j, int64_t first, gp_tensor codes,
                                const gp_tensor out[2]) {
    gp_tensor lengths, offsets, starts;
    GP_TRY(entries_for(run, &j->lengths, &codes, &lengths));
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, codes.shape, &offsets));
    GP_TRY(gp_pass_prefix_sum(run, &lengths, true, &offsets));
    GP_TRY(gp_run_free(run, &lengths));
    GP_TRY(entries_for(run, &j->starts, &codes, &starts));
    gp_enumeration pairs = {.offsets = gp_bounds_of(&offsets, 0),
                            .segments = codes.shape[0],
                            .first_id = first,
                            .starts = gp_bounds_of(&starts, 0)};
    GP_TRY(gp_enumerate(run, &run->queue, pairs, &out[0]));
    pairs.gives_places = true;
    pairs.table = j->partners.data;
    return gp_enumerate(run, &run->queue, pairs, &out[1]);
}

static gp_status write_batch(gp_run *run, void *context, int64_t first, int64_t count) {
    joining *j = context;
    const int64_t pairs = j->pairs_by_batch == NULL ? j->pairs_by_row * count
                                                    : j->pairs_by_batch[first / j->batch_rows];
    if (pairs == 0) return GP_OK;
    const struct gp_block_of_scratch *mark = run->scratch;
    gp_tensor codes, out[2];
    if (j->codes.data != NULL)
        codes = gp_rows_of(&j->codes, first, count);
    else
        GP_TRY(find_codes(run, j, first, count, &codes));
    for (int side = 0; side < 2; side++) {
        out[side] = j->result;
        gp_tensor_index(&out[side], 0, side);
        gp_tensor_slice(&out[side], 0, j->written, pairs);
    }
    j->written += pairs;
    GP_TRY((j->is_unique ? write_unique : write_repeated)(run, j, first, codes, out));
    return gp_run_free_since(run, mark);
}

// ---- The public call ----

static gp_status refuse(void) { return gp_fail(GP_OUT_OF_MEMORY, "there is too little memory"); }

static gp_status make_result(gp_run *run, joining *j) {
    j->result = (gp_tensor){.dtype = GP_I64, .ndim = 2, .shape = {2, (int64_t)j->total}};
    const gp_status status =
        gp_fits_64_bits(j->total) ? gp_new_batched_result(run, 0, &j->result) : refuse();
    if (status != GP_OK) *j->arguments->refused = j->total;
    return status;
}

gp_status gp_join(gp_run *run, const void *arguments) {
    const gp_join_arguments *a = arguments;
    if (*a->refused > 0) return refuse(); // a second try, on the CPU engine, would be in vain
    if (a->right->shape[0] > GP_MOST_CODED_ROWS)
        return gp_fail(GP_BAD_VALUE,
                       "right has %lld rows, but may have at most 2**30: make the longer side the "
                       "left one",
                       (long long)a->right->shape[0]);
    joining j = {.arguments = a, .rows = a->left->shape[0]};
    if (j.rows > 0) {
        GP_TRY(list_right_rows(run, &j));
        j.batch_rows =
            gp_coder_batch(run, a->left, a->column_count, BYTES_TO_EXPAND, a->left->on_host);
        GP_TRY(count_all_pairs(run, &j));
    }
    GP_TRY(make_result(run, &j));
    if (j.total == 0) return GP_OK;
    return gp_for_each_batch(run, j.rows, j.batch_rows, NULL, &j, write_batch);
}
