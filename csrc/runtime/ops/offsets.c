#include "runtime/ops/offsets.h"

#include <stdio.h>

#include "runtime/ops/passes.h"

// Up to this many offsets reach a GPU as kernel arguments, which spares a wait for their copy.
enum { MOST_INLINE_BYTES = 32 * GP_KIB };

// Kernels load whole vectors only from arrays that are aligned.
enum { ALIGNMENT = 256 };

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

gp_status gp_mark_ends(gp_run *run, const gp_tensor *offsets, int64_t length, gp_marking *marking,
                       gp_tensor *ends) {
    const int slot = run->on_host ? GP_HOST_SCRATCH : GP_SCRATCH;
    const int64_t segments = offsets->shape[0] - 1;
    gp_tensor dense = *offsets, batches;
    GP_TRY(gp_prepare_offsets(run, slot, length, &dense));
    const int64_t pitch = gp_round_up(batch_count(segments), ALIGNMENT);
    GP_TRY(gp_run_new(run, slot, GP_U8, 2, (int64_t[]){2, pitch}, &batches));
    // The findings follow the ends, so that one pass clears both.
    const int64_t words = length / GP_ENDS_IN_WORD + (length % GP_ENDS_IN_WORD != 0);
    GP_TRY(gp_run_new(run, slot, GP_U32, 1, &(int64_t){words + GP_FINDINGS}, ends));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, ends));
    ends->shape[0] = words;
    *marking = (gp_marking){
        .offsets = dense.data,
        .wide = dense.dtype == GP_I64,
        .segments = segments,
        .length = length,
        .ends = (uint32_t *)ends->data,
        .findings = (uint32_t *)ends->data + words,
        .filled = (uint8_t *)batches.data,
        .counts = (uint8_t *)batches.data + pitch,
    };
    const gp_queue *queue = gp_queue_near(run, ends);
    GP_TRY(queue->engine->mark(queue, marking));
    return gp_run_free(run, &dense);
}

// ---- What is wrong with bad offsets ----

typedef struct offset {
    long long value; // negative for an unsigned one from 2^63 on
    char text[sizeof "-9223372036854775808"];
} offset;

static gp_status read_offset(gp_run *run, const gp_tensor *offsets, int64_t index, offset *found) {
    gp_tensor one = *offsets;
    gp_tensor_slice(&one, 0, index, 1);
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

static gp_status refuse_range(const offset *first, const offset *last, long long length) {
    const long long from = first->value, to = last->value;
    if (from < 0 || from > to || (to > length && to - from != length))
        return gp_fail(GP_BAD_VALUE, "offsets must run from 0 to %lld, not from %s to %s", length,
                       first->text, last->text);
    char values[64] = "a", offsets[64] = "offsets";
    if (to - from != length) snprintf(values, sizeof values, "a[%lld:%lld]", from, to);
    if (from != 0) snprintf(offsets, sizeof offsets, "np.asarray(offsets) - %lld", from);
    return gp_fail(GP_BAD_VALUE,
                   "offsets must run from 0 to %lld, not from %lld to %lld: for a slice of a "
                   "longer array, such as an Arrow list, pass %s and %s",
                   length, from, to, values, offsets);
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

gp_status gp_refuse_offsets(gp_run *run, const gp_tensor *offsets, int64_t length) {
    offset first, second;
    GP_TRY(read_offset(run, offsets, 0, &first));
    GP_TRY(read_offset(run, offsets, offsets->shape[0] - 1, &second));
    if (first.value != 0 || second.value != length) return refuse_range(&first, &second, length);
    int64_t index = 0;
    GP_TRY(find_fall(run, offsets, &index));
    GP_TRY(read_offset(run, offsets, index, &first));
    GP_TRY(read_offset(run, offsets, index + 1, &second));
    return gp_fail(GP_BAD_VALUE,
                   "offsets must not fall, but offsets[%lld] is %s and the next is %s",
                   (long long)index, first.text, second.text);
}

// ---- Putting the empty segments back ----

gp_status gp_spread_totals(gp_run *run, const gp_marking *marking, gp_value identity,
                           const gp_tensor *totals, const gp_tensor *out) {
    gp_expansion expansion = {
        .totals = totals->data,
        .out = out->data,
        .filled = marking->filled,
        .segments = marking->segments,
        .width = gp_tensor_size(out) / marking->segments,
        .size = gp_dtype_size(out->dtype),
        .nothing = identity,
    };
    if (!out->on_host) {
        gp_tensor counts = {.data = (char *)marking->counts, .dtype = GP_U8}, before;
        gp_tensor_lay_out(&counts, 1, &(int64_t){batch_count(marking->segments)});
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U64, 1, counts.shape, &before));
        GP_TRY(gp_pass_prefix_sum(run, &counts, true, &before));
        expansion.before = (const uint64_t *)before.data;
    }
    const gp_queue *queue = gp_queue_near(run, out);
    return queue->engine->expand(queue, &expansion);
}
