#include "runtime/ops/ranges.h"

#include "runtime/ops/offsets.h"
#include "runtime/ops/passes.h"

// ---- Checks ----

enum { MOST_CHECKS = 2 };

// A few checks, whose findings take one wait, or else none.
typedef struct checks {
    const gp_queue *queue;
    int slot, count;
    bool waits;
    gp_tensor words;
    uint64_t found[MOST_CHECKS][GP_CHECK_WORDS];
} checks;

static gp_status start_checks(gp_run *run, int64_t size, checks *c) {
    *c = (checks){gp_queue_near(run, &(gp_tensor){.on_host = run->on_host}),
                  .slot = run->on_host ? GP_HOST_SCRATCH : GP_SCRATCH};
    c->waits = size == GP_NO_SIZE || !gp_is_on_gpu(c->queue);
    if (!c->waits) return GP_OK;
    GP_TRY(
        gp_run_new(run, c->slot, GP_U64, 2, (int64_t[]){MOST_CHECKS, GP_CHECK_WORDS}, &c->words));
    return gp_pass_fill(run, (gp_value){{0}}, &c->words);
}

static gp_status check(checks *c, gp_range_check spec) {
    if (c->waits) spec.findings = (uint64_t *)c->words.data + (int64_t)GP_CHECK_WORDS * c->count++;
    return c->queue->engine->check_ranges(c->queue, &spec);
}

static gp_status finish_checks(gp_run *run, checks *c) {
    if (!c->waits) return GP_OK;
    GP_TRY(gp_run_read(run, &c->words, c->found));
    return gp_run_free(run, &c->words);
}

// Segments are the ranges from each offset to the next.
static gp_range_check check_of_offsets(const gp_tensor *offsets, gp_error_kind kind, int64_t size) {
    return (gp_range_check){.starts = gp_bounds_of(offsets, 0),
                            .stops = gp_bounds_of(offsets, 1),
                            .count = offsets->shape[0] - 1,
                            .unsigned_starts = true,
                            .longest = UINT64_MAX,
                            .kind = kind,
                            .size = size};
}

gp_status gp_check_size(int64_t size, int64_t length) {
    if (size == GP_NO_SIZE || size == length) return GP_OK;
    return gp_fail(GP_BAD_VALUE, "size=%lld is wrong: the result has a length of %lld",
                   (long long)size, (long long)length);
}

gp_status gp_new_sized_result(gp_run *run, int64_t size, int axis, gp_tensor *result) {
    if (size == GP_NO_SIZE) return GP_OK;
    result->shape[axis] = size;
    return gp_run_new_like(run, 0, result, result->ndim, result->shape, result);
}

// ---- Offsets ----

static gp_status refuse_offset(gp_run *run, const gp_tensor *offsets, int64_t index) {
    for (int64_t k = index; k <= index + 1; k++) {
        gp_printed offset;
        GP_TRY(gp_print_element(run, offsets, k, &offset));
        if (offset.value < 0)
            return gp_fail(GP_BAD_VALUE,
                           "offsets must lie within 0 to 2**63 - 1, but offsets[%lld] is %s",
                           (long long)k, offset.text);
    }
    return gp_refuse_fall(run, offsets);
}

gp_status gp_measure_offsets(gp_run *run, gp_measured_offsets *m) {
    const gp_tensor given = m->offsets;
    m->length = 0;
    if (given.shape[0] == 1) return gp_check_size(m->size, 0);
    checks c;
    GP_TRY(start_checks(run, m->size, &c));
    GP_TRY(gp_prepare_offsets(run, c.slot, INT64_MAX, &m->offsets));
    gp_range_check spec = check_of_offsets(&m->offsets, GP_BAD_OFFSET, m->size);
    spec.longest = m->longest;
    spec.lengths = m->lengths;
    GP_TRY(check(&c, spec));
    GP_TRY(finish_checks(run, &c));
    const uint64_t *found = c.found[0];
    if (found[GP_FIRST_BAD] != 0)
        return refuse_offset(run, &given, gp_position_in(found[GP_FIRST_BAD]));
    if (found[GP_FIRST_LONG] != 0)
        return gp_fail(GP_OVERFLOW, "segment %lld has over %llu elements, too many for the dtype",
                       gp_position_in(found[GP_FIRST_LONG]), (unsigned long long)m->longest);
    m->length = c.waits ? (int64_t)found[GP_SPANNED] : m->size;
    return gp_check_size(m->size, m->length);
}

gp_status gp_number_elements(gp_run *run, const void *arguments) {
    const gp_numbering_arguments *a = arguments;
    const int bits = 8 * gp_dtype_size(a->dtype) - (gp_dtype_kind(a->dtype) == 'i');
    const uint64_t numbers = bits >= 63 ? UINT64_MAX : 1ULL << bits;
    const int64_t segments = a->offsets.shape[0] - 1;
    if (!a->gives_places && (uint64_t)segments > numbers)
        return gp_fail(GP_OVERFLOW, "there are %lld segments, but the dtype can number only %llu",
                       (long long)segments, (unsigned long long)numbers);
    gp_measured_offsets m = {a->offsets, a->size,
                             .longest = a->gives_places ? numbers : UINT64_MAX};
    gp_tensor out = {.dtype = a->dtype, .ndim = 1};
    GP_TRY(gp_new_sized_result(run, a->size, 0, &out));
    GP_TRY(gp_measure_offsets(run, &m));
    if (a->size == GP_NO_SIZE) GP_TRY(gp_new_sized_result(run, m.length, 0, &out));
    const gp_enumeration e = {.offsets = gp_bounds_of(&m.offsets, 0),
                              .segments = segments,
                              .gives_places = a->gives_places};
    return gp_enumerate(run, gp_queue_near(run, &out), e, &out);
}

// ---- Ranges ----

static gp_status refuse_range(gp_run *run, const gp_tensor *starts, const gp_tensor *stops,
                              long long index) {
    gp_printed start, stop;
    GP_TRY(gp_print_element(run, stops, index, &stop));
    if (starts == NULL)
        return gp_fail(GP_BAD_VALUE,
                       "repeats must lie within 0 to 2**63 - 1, but repeats[%lld] is %s", index,
                       stop.text);
    GP_TRY(gp_print_element(run, starts, index, &start));
    return gp_fail(GP_BAD_VALUE,
                   "a range must not stop before it starts, and must lie within int64's reach, "
                   "but starts[%lld] is %s and stops[%lld] is %s",
                   index, start.text, index, stop.text);
}

gp_status gp_join_ranges(gp_run *run, gp_tensor *starts, const gp_tensor *stops, int64_t size,
                         int slot, gp_tensor *offsets, int64_t *length) {
    const int64_t count = stops->shape[0];
    GP_TRY(gp_run_new(run, slot, GP_I64, 1, &(int64_t){count + 1}, offsets));
    const gp_tensor zero = gp_rows_of(offsets, 0, 1), ends = gp_rows_of(offsets, 1, count);
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &zero));
    *length = 0;
    if (count == 0) return gp_check_size(size, 0);
    checks c;
    GP_TRY(start_checks(run, size, &c));
    const gp_tensor given = starts == NULL ? *stops : *starts;
    gp_tensor dense = *stops;
    GP_TRY(gp_prepare_offsets(run, c.slot, INT64_MAX, &dense));
    if (starts != NULL) GP_TRY(gp_prepare_offsets(run, c.slot, INT64_MAX, starts));
    GP_TRY(check(
        &c, (gp_range_check){.starts = starts == NULL ? (gp_bounds){0} : gp_bounds_of(starts, 0),
                             .stops = gp_bounds_of(&dense, 0),
                             .count = count,
                             .unsigned_starts = given.dtype == GP_U64,
                             .unsigned_stops = stops->dtype == GP_U64,
                             .longest = UINT64_MAX,
                             .lengths = (int64_t *)ends.data,
                             .kind = starts == NULL ? GP_BAD_REPEAT : GP_BAD_RANGE,
                             .size = GP_NO_SIZE}));
    GP_TRY(gp_pass_prefix_sum(run, offsets, false, offsets));
    GP_TRY(check(&c, check_of_offsets(offsets, GP_WRONG_SIZE, size)));
    GP_TRY(finish_checks(run, &c));
    if (c.found[0][GP_FIRST_BAD] != 0)
        return refuse_range(run, starts == NULL ? NULL : &given, stops,
                            gp_position_in(c.found[0][GP_FIRST_BAD]));
    if (c.found[1][GP_FIRST_BAD] != 0)
        return gp_fail(GP_OUT_OF_MEMORY, "the result would have a length of 2**63 or more");
    *length = c.waits ? (int64_t)c.found[1][GP_SPANNED] : size;
    GP_TRY(gp_run_free_copy(run, &dense, stops));
    return gp_check_size(size, *length);
}

gp_status gp_expand_ranges(gp_run *run, const void *arguments) {
    const gp_range_arguments *a = arguments;
    gp_tensor starts = a->starts, offsets, values = {.dtype = GP_I64, .ndim = 1};
    int64_t length = 0;
    GP_TRY(gp_new_sized_result(run, a->size, 0, &values));
    GP_TRY(gp_join_ranges(run, &starts, &a->stops, a->size, 1, &offsets, &length));
    if (a->size == GP_NO_SIZE) GP_TRY(gp_new_sized_result(run, length, 0, &values));
    const gp_enumeration e = {.offsets = gp_bounds_of(&offsets, 0),
                              .segments = starts.shape[0],
                              .gives_places = true,
                              .starts = gp_bounds_of(&starts, 0)};
    return gp_enumerate(run, gp_queue_near(run, &values), e, &values);
}
