#include "runtime/ops/offsets.h"

#include <stdio.h>

#include "runtime/ops/passes.h"
#include "runtime/ops/ravel.h"

// Up to this many offsets reach a GPU as kernel arguments, which spares a wait for their copy.
enum { MOST_INLINE_BYTES = 32 * GP_KIB };

// Kernels load whole vectors only from arrays that are aligned.
enum { ALIGNMENT = 256 };

// Up to these sizes a marking is small, which spares a GPU three launches.
enum { MOST_SMALL_SEGMENTS = 1 << 14, MOST_SMALL_LENGTH = 1 << 20 };

static int64_t batch_count(int64_t segments) { return gp_max(gp_ceil_div(segments, GP_BATCH), 1); }

// ---- Marking ----

gp_status gp_prepare_offsets(gp_run *run, int slot, int64_t length, gp_tensor *offsets) {
    // An offset that turns negative here was past the end, and is refused either way.
    if (offsets->dtype == GP_U64) offsets->dtype = GP_I64;
    if (offsets->dtype == GP_U32 && length <= INT32_MAX) offsets->dtype = GP_I32;
    const gp_dtype dtype = offsets->dtype == GP_I64 || offsets->dtype == GP_U32 ? GP_I64 : GP_I32;
    const bool goes_inline = offsets->on_host && slot == GP_SCRATCH &&
                             offsets->shape[0] <= MOST_INLINE_BYTES / gp_dtype_size(dtype);
    if (goes_inline) slot = GP_HOST_SCRATCH;
    if (offsets->dtype != dtype || !gp_tensor_is_dense(offsets) ||
        gp_scratch_near(offsets) != slot) {
        const gp_tensor given = *offsets;
        GP_TRY(gp_run_new(run, slot, dtype, 1, given.shape, offsets));
        GP_TRY(gp_run_copy(run, &given, offsets));
    }
    return goes_inline ? gp_run_upload_inline(run, offsets) : GP_OK;
}

gp_status gp_pad_offsets(gp_run *run, int slot, const gp_tensor *offsets, int64_t length, int zeros,
                         gp_tensor *padded) {
    const int64_t count = offsets->shape[0];
    GP_TRY(gp_run_new(run, slot, GP_I64, 1, &(int64_t){zeros + count + 1}, padded));
    const gp_tensor head = gp_rows_of(padded, 0, zeros), middle = gp_rows_of(padded, zeros, count),
                    tail = gp_rows_of(padded, zeros + count, 1);
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &head));
    GP_TRY(gp_pass_fill(run, gp_integer_as(GP_I64, length), &tail));
    GP_TRY(gp_pass_keep_inside(run, offsets, length + 1, &middle));
    return gp_pass_scan(run, GP_MAX, padded, padded);
}

// After a failure the caller does not finish the readback, so this does.
static gp_status finish_if_failed(gp_status status, const gp_readback *readback) {
    if (status == GP_OK || readback == NULL) return status;
    uint32_t unwanted[GP_FINDINGS];
    return gp_first_failure(status, gp_readback_finish(readback, unwanted));
}

// `flags` are the ends and the findings.
static gp_status mark(gp_run *run, const gp_tensor *flags, gp_marking *m, gp_readback *readback) {
    const gp_queue *queue = gp_queue_near(run, flags);
    const size_t bytes = GP_FINDINGS * sizeof *m->findings;
    if (m->before == NULL) {
        GP_TRY(gp_pass_fill(run, (gp_value){{0}}, flags));
        GP_TRY(queue->engine->mark(queue, m));
        return readback == NULL ? GP_OK : gp_readback_start(queue, m->findings, bytes, readback);
    }
    if (readback == NULL) return queue->engine->mark(queue, m);
    GP_TRY(gp_readback_expect(queue, bytes, readback));
    m->signals = readback->signals;
    return finish_if_failed(queue->engine->mark(queue, m), readback);
}

gp_status gp_mark_ends(gp_run *run, const gp_tensor *offsets, gp_cover cover, bool reverse,
                       gp_marking *marking, gp_tensor *ends, gp_readback *readback) {
    const int64_t length = cover.length;
    const int slot = run->on_host ? GP_HOST_SCRATCH : GP_SCRATCH;
    const int64_t segments = offsets->shape[0] - 1;
    gp_tensor dense = *offsets, batches;
    GP_TRY(gp_prepare_offsets(run, slot, cover.base + length, &dense));
    const int64_t pitch = gp_round_up(batch_count(segments), ALIGNMENT);
    const bool is_small =
        !run->on_host && segments <= MOST_SMALL_SEGMENTS && length <= MOST_SMALL_LENGTH;
    const int64_t bytes_a_batch = 2 + (is_small ? (int64_t)sizeof *marking->before : 0);
    GP_TRY(gp_run_new(run, slot, GP_U8, 2, (int64_t[]){bytes_a_batch, pitch}, &batches));
    // The findings follow the ends, so that one pass clears both.
    const int64_t words = length / GP_ENDS_IN_WORD + (length % GP_ENDS_IN_WORD != 0);
    GP_TRY(gp_run_new(run, slot, GP_U32, 1, &(int64_t){words + GP_FINDINGS}, ends));
    *marking = (gp_marking){
        .offsets = dense.data,
        .wide = dense.dtype == GP_I64,
        .segments = segments,
        .base = cover.base,
        .length = length,
        .reverse = reverse,
        .ends = (uint32_t *)ends->data,
        .findings = (uint32_t *)ends->data + words,
        .filled = (uint8_t *)batches.data,
        .counts = (uint8_t *)batches.data + pitch,
        .before = is_small ? (uint64_t *)(batches.data + 2 * pitch) : NULL,
    };
    GP_TRY(mark(run, ends, marking, readback));
    ends->shape[0] = words;
    return finish_if_failed(gp_run_free(run, &dense), readback);
}

// ---- What is wrong with bad offsets ----

gp_status gp_print_element(gp_run *run, const gp_tensor *line, int64_t index, gp_printed *found) {
    const gp_tensor one = gp_rows_of(line, index, 1);
    gp_value value = {{0}};
    GP_TRY(gp_run_read(run, &one, &value));
    value = gp_convert_value(value, one.dtype, GP_I64);
    memcpy(&found->value, &value, sizeof found->value);
    if (one.dtype == GP_U64)
        snprintf(found->text, sizeof found->text, "%llu", (unsigned long long)found->value);
    else
        snprintf(found->text, sizeof found->text, "%lld", found->value);
    return GP_OK;
}

static gp_status refuse_range(gp_run *run, const gp_tensor *offsets, long long length) {
    gp_printed first, last;
    GP_TRY(gp_print_element(run, offsets, 0, &first));
    GP_TRY(gp_print_element(run, offsets, offsets->shape[0] - 1, &last));
    const bool is_of_slice =
        first.value > 0 && last.value >= 0 && last.value - first.value == length;
    return gp_fail(
        GP_BAD_VALUE,
        "offsets must lie within 0 to %lld, but offsets[0] is %s and offsets[%lld] is %s%s", length,
        first.text, (long long)offsets->shape[0] - 1, last.text,
        is_of_slice ? ": for a slice of a list array, pass all its values (in Arrow, "
                      ".values and not .flatten()), or subtract the first offset"
                    : "");
}

// The index of the first offset that is greater than the next.
static gp_status find_fall(gp_run *run, const gp_tensor *offsets, int64_t *index) {
    gp_tensor earlier = *offsets, later = *offsets, falls;
    gp_tensor_slice(&later, 0, 1, --earlier.shape[0]);
    GP_TRY(gp_run_new(run, gp_scratch_near(offsets), GP_BOOL, 1, earlier.shape, &falls));
    const gp_map_spec less = {gp_testing_map(offsets->dtype),
                              GP_LESS,
                              {{.is_array = true}, {.is_array = true, .input = 1}}};
    GP_TRY(gp_pass_map(run, gp_queue_near(run, offsets), &less, 2,
                       (const gp_tensor *[]){&later, &earlier},
                       (gp_dtype[]){offsets->dtype, offsets->dtype}, &falls));
    gp_value found;
    GP_TRY(gp_reduce_to_values(run, &falls, 1, &(gp_operation){GP_ARGMAX}, &found));
    memcpy(index, &found, sizeof *index);
    return GP_OK;
}

gp_status gp_refuse_fall(gp_run *run, const gp_tensor *offsets) {
    gp_printed first, second;
    int64_t index = 0;
    GP_TRY(find_fall(run, offsets, &index));
    GP_TRY(gp_print_element(run, offsets, index, &first));
    GP_TRY(gp_print_element(run, offsets, index + 1, &second));
    return gp_fail(GP_BAD_VALUE,
                   "offsets must not fall, but offsets[%lld] is %s and the next is %s",
                   (long long)index, first.text, second.text);
}

gp_status gp_find_cover(gp_run *run, const gp_tensor *offsets, int64_t length, gp_cover *cover) {
    int64_t ends[2];
    gp_tensor both = *offsets, wide = {.data = (char *)ends, .dtype = GP_I64, .on_host = true};
    both.strides[0] *= both.shape[0] - 1;
    both.shape[0] = 2;
    if (both.dtype == GP_U64) both.dtype = GP_I64;
    gp_tensor_lay_out(&wide, 1, both.shape);
    GP_TRY(gp_run_copy(run, &both, &wide));
    for (int k = 0; k < 2; k++)
        if (ends[k] < 0 || ends[k] > length) return refuse_range(run, offsets, length);
    *cover = (gp_cover){ends[0], ends[1] - ends[0]};
    return cover->length < 0 ? gp_refuse_fall(run, offsets) : GP_OK;
}

// ---- Putting the empty segments back ----

gp_status gp_spread_totals(gp_run *run, const gp_marking *marking, gp_value identity,
                           int first_batch, const gp_tensor *totals, const gp_tensor *out) {
    gp_expansion expansion = {
        .totals = totals->data,
        .out = out->data,
        .filled = marking->filled + first_batch,
        .segments = out->shape[0],
        .width = gp_row_width(out),
        .size = gp_dtype_size(out->dtype),
        .nothing = identity,
    };
    if (marking->before != NULL) {
        expansion.before = marking->before + first_batch;
    } else if (!out->on_host) {
        gp_tensor counts = {.data = (char *)marking->counts, .dtype = GP_U8}, before;
        gp_tensor_lay_out(&counts, 1, &(int64_t){batch_count(marking->segments)});
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U64, 1, counts.shape, &before));
        GP_TRY(gp_pass_prefix_sum(run, &counts, true, &before));
        expansion.before = (const uint64_t *)before.data + first_batch;
    }
    const gp_queue *queue = gp_queue_near(run, out);
    return queue->engine->expand(queue, &expansion);
}
