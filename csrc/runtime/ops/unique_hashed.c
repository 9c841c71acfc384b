#include "runtime/ops/unique_hashed.h"

#include <math.h>

#include "runtime/ops/batches.h"
#include "runtime/ops/compute.h"
#include "runtime/ops/enumerate.h"
#include "runtime/ops/hashing.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/put.h"
#include "runtime/ops/sort.h"
#include "runtime/ops/take.h"
#include "runtime/range.h"

// A shorter line is sorted at once, as a look at whether it repeats would add too much to that.
enum { LEAST_ON_GPU = 1 << 22, LEAST_ON_CPU = 1 << 17 };
// The CPU sorts values alone as fast as it hashes them, so below this it spends the memory.
#define LEAST_UNORDERED_BYTES_ON_CPU (80 * GP_MIB)

// A search for an element looks at this many first, and then at ever longer stretches.
enum { FIRST_STRETCH = 1 << 16, STRETCH_GROWTH = 16 };

typedef struct finding {
    const gp_unique_arguments *arguments;
    const gp_tensor *line;
    gp_hashing hashing;
    gp_tensor inverse;        // flat
    gp_tensor keys, order;    // the distinct elements as the coder has them, and their codes
    int64_t grouped;          // how many of those are results: all but a NaN, if NaNs differ
    gp_tensor nans[GP_LISTS]; // the NaNs of the line, if each is a result of its own
} finding;

// ---- Whether to hash ----

static int64_t most_hashed(const gp_run *run, const gp_tensor *line) {
    const int64_t most = gp_min(line->shape[0] / GP_LEAST_HASHED_ROWS, GP_MOST_CODES / 2);
    if (line->on_host || !gp_positions_fit(run, line->shape[0])) return most;
    return gp_min(most, GP_MOST_CACHED_GROUPS);
}

// Chao's estimate of the number of values, from those that a sorted sample has once or twice.
// Popular values do not sway it.
static int64_t estimate_values(const uint64_t *sample, int64_t size) {
    int64_t seen = 0, once = 0, twice = 0;
    for (int64_t first = 0, end = 0; first < size; first = end, seen++) {
        while (end < size && sample[end] == sample[first]) end++;
        once += end - first == 1;
        twice += end - first == 2;
    }
    return seen + once * (once - 1) / (2 * (twice + 1));
}

// A stratified sample of a sorted line would never have a value twice.
static int64_t anywhere(int64_t k, int64_t size, int64_t length) {
    (void)size;
    return (int64_t)((unsigned __int128)gp_scramble(k + 1) * length >> 64);
}

// The coder would judge a host line only after it had taken a batch. A far smaller sample tells
// whether that is worth a try: of `most` equally likely values, it would have PAIRS twice.
static gp_status sample_repeats(gp_run *run, const gp_tensor *line, int64_t most, bool *repeats) {
    enum { PAIRS = 16 };
    const int64_t size = (int64_t)sqrt(2.0 * PAIRS * (double)most);
    uint64_t *sample = NULL;
    GP_TRY(gp_run_new_list(run, size, sizeof *sample, (void **)&sample));
    GP_TRY(gp_sample_on_host(run, line, anywhere, size, sample));
    gp_run on_cpu = {.queue = *gp_queue_near(run, line), .on_host = true};
    gp_tensor list = gp_engine_list(&on_cpu, sample, GP_U64, size), sorted[GP_LISTS];
    const gp_status status = gp_sort_lines(&on_cpu, &list, gp_ordering_of(GP_U64, false), size,
                                           (int[]){GP_SCRATCH, GP_UNWANTED}, sorted);
    *repeats =
        status == GP_OK && estimate_values((const uint64_t *)sorted[GP_VALUES].data, size) <= most;
    return gp_first_failure(status, gp_run_free_since(&on_cpu, NULL));
}

// ---- Equal elements whose bits differ: zeros, NaNs and true bools ----

static gp_range_test nan_test(gp_dtype dtype) {
    if (dtype == GP_TIME) return (gp_range_test){.low = GP_NOT_A_TIME};
    const gp_key key = gp_ordering_key(dtype, false, true);
    return (gp_range_test){key.magnitude, ~key.infinity, 2 * key.infinity + 1, true};
}

// Lists up to `limit` elements that pass, and their positions, in scratch near them. It waits.
static gp_status list_passing(gp_run *run, const gp_tensor *line, gp_range_test test, int64_t limit,
                              gp_tensor lists[GP_LISTS]) {
    gp_compaction c;
    gp_compaction_start(&c, line, NULL, gp_scratch_near(line), gp_scratch_near(line));
    c.spec.test = test;
    c.limit = limit;
    GP_TRY(gp_compact(run, gp_queue_near(run, line), &c));
    memcpy(lists, c.lists, sizeof c.lists);
    return GP_OK;
}

// If a value passes the test, it gets the bits of the line's first element that does.
static gp_status restore_first(gp_run *run, const finding *f, gp_range_test test,
                               const gp_tensor *values) {
    const gp_tensor keys = gp_rows_of(&f->keys, 0, f->grouped);
    gp_tensor found[GP_LISTS];
    GP_TRY(list_passing(run, &keys, test, 1, found));
    if (found->shape[0] == 0) return GP_OK;
    int64_t place = 0;
    GP_TRY(gp_run_read(run, &found[GP_POSITIONS], &place));
    const gp_tensor value = gp_rows_of(values, place, 1);
    for (int64_t first = 0, end = FIRST_STRETCH, length = f->line->shape[0]; first < length;
         first = end, end = gp_min(end, length / STRETCH_GROWTH + 1) * STRETCH_GROWTH) {
        const gp_tensor stretch = gp_rows_of(f->line, first, gp_min(end, length) - first);
        GP_TRY(list_passing(run, &stretch, test, 1, found));
        if (found->shape[0] > 0) return gp_run_copy(run, &found[GP_VALUES], &value);
    }
    return GP_OK;
}

// The coder has made one key of all NaNs, which is the last.
static gp_status part_nans(gp_run *run, finding *f) {
    const gp_range_test test = nan_test(f->line->dtype);
    const gp_tensor last = gp_rows_of(&f->keys, f->grouped - 1, 1);
    GP_TRY(list_passing(run, &last, test, 1, f->nans));
    if (f->nans->shape[0] == 0) return GP_OK;
    f->grouped--;
    return list_passing(run, f->line, test, INT64_MAX, f->nans);
}

// ---- Results ----

// Makes a result, and gives its two parts: for the groups, and for the NaNs that differ.
static gp_status new_parts(gp_run *run, const finding *f, int slot, const gp_tensor *like,
                           gp_tensor *groups, gp_tensor *nans) {
    const int64_t nan_count = f->nans->shape[0];
    GP_TRY(gp_run_new_like(run, slot, like, 1, &(int64_t){f->grouped + nan_count}, groups));
    *nans = gp_rows_of(groups, f->grouped, nan_count);
    groups->shape[0] = f->grouped;
    return GP_OK;
}

static gp_status deliver_values(gp_run *run, const finding *f) {
    const gp_dtype dtype = f->line->dtype;
    const gp_tensor keys = gp_rows_of(&f->keys, 0, f->grouped);
    gp_tensor values, nans;
    GP_TRY(new_parts(run, f, 0, &keys, &values, &nans));
    GP_TRY(gp_run_copy(run, &keys, &values));
    GP_TRY(gp_run_copy(run, &f->nans[GP_VALUES], &nans));
    if (dtype == GP_BOOL) return restore_first(run, f, gp_range_nonzero(dtype), &values);
    if (!gp_dtype_is_inexact(dtype)) return GP_OK;
    gp_range_test zeros = gp_range_nonzero(dtype);
    zeros.outside = !zeros.outside;
    GP_TRY(restore_first(run, f, zeros, &values));
    return f->arguments->nans_differ ? GP_OK : restore_first(run, f, nan_test(dtype), &values);
}

// The index or the counts.
static gp_status deliver_measure(gp_run *run, const finding *f, bool is_index, int slot) {
    const gp_tensor order = gp_rows_of(&f->order, 0, f->grouped);
    const int measure = !is_index && f->arguments->wants_index;
    gp_tensor by_code, groups, nans;
    GP_TRY(gp_aggregator_take_measure(run, &f->hashing.aggregator, measure, &by_code));
    GP_TRY(new_parts(run, f, slot, &by_code, &groups, &nans));
    GP_TRY(gp_gather(run, &run->queue, &by_code, &order, 0, GP_CLIP, &groups));
    return is_index ? gp_run_copy(run, &f->nans[GP_POSITIONS], &nans)
                    : gp_pass_fill(run, gp_integer_as(GP_I64, 1), &nans);
}

static gp_status new_inverse(gp_run *run, finding *f) {
    const gp_tensor *array = &f->arguments->array;
    GP_TRY(gp_run_new(run, 1 + f->arguments->wants_index, GP_I64, array->ndim, array->shape,
                      &f->inverse));
    gp_tensor_flatten(&f->inverse);
    return GP_OK;
}

// On the host the codes wait in the upper half of the inverse, and so take no memory.
static gp_status make_room_for_codes(gp_run *run, finding *f) {
    gp_tensor *codes = &f->hashing.codes;
    const int64_t length = f->line->shape[0];
    if (!run->on_host) return gp_run_new(run, GP_SCRATCH, GP_I32, 1, &length, codes);
    GP_TRY(new_inverse(run, f));
    *codes = (gp_tensor){.dtype = GP_I32, .on_host = true};
    codes->data = f->inverse.data + gp_tensor_lay_out(codes, 1, &length);
    return GP_OK;
}

// Half of the codes that are left can be looked up before the results reach any of them. The last
// few are moved out of the way.
static gp_status look_up_in_place(gp_run *run, const finding *f, gp_tensor *ranks) {
    const gp_queue *host = gp_queue_near(run, &f->inverse);
    GP_TRY(gp_run_bring(run, host, ranks));
    for (int64_t first = 0, count = 0, length = f->line->shape[0]; first < length; first += count) {
        const bool is_last = length - first <= FIRST_STRETCH;
        count = is_last ? length - first : (length - first) / 2;
        const gp_tensor kept = gp_rows_of(&f->hashing.codes, first, count),
                        out = gp_rows_of(&f->inverse, first, count);
        gp_tensor codes = kept;
        if (is_last) GP_TRY(gp_run_bring_as(run, host, GP_I64, &codes));
        GP_TRY(gp_gather(run, host, ranks, &codes, 0, GP_CLIP, &out));
    }
    return GP_OK;
}

static gp_status deliver_inverse(gp_run *run, finding *f) {
    gp_tensor numbers, ranks;
    GP_TRY(gp_invert_order(run, &f->order, &ranks));
    if (run->on_host) {
        GP_TRY(look_up_in_place(run, f, &ranks));
    } else {
        GP_TRY(new_inverse(run, f));
        GP_TRY(gp_gather(run, &run->queue, &ranks, &f->hashing.codes, 0, GP_CLIP, &f->inverse));
    }
    if (f->nans->shape[0] == 0) return GP_OK;
    GP_TRY(
        gp_new_range(run, gp_scratch_near(&f->inverse), f->grouped, f->nans->shape[0], &numbers));
    return gp_put_rows(run, &numbers, &f->nans[GP_POSITIONS], &f->inverse);
}

static gp_status deliver_all(gp_run *run, finding *f) {
    const gp_unique_arguments *a = f->arguments;
    const bool wants_order = gp_unique_needs_order(a) || a->wants_counts;
    gp_tensor sorted[GP_LISTS] = {{0}};
    GP_TRY(gp_coder_finish(run, &f->hashing.coder, &f->keys));
    f->grouped = f->keys.shape[0];
    GP_TRY(gp_sort_lines(run, &f->keys, gp_ordering_of(f->keys.dtype, false), f->grouped,
                         (int[]){GP_SCRATCH, wants_order ? GP_SCRATCH : GP_UNWANTED}, sorted));
    f->keys = sorted[GP_VALUES];
    f->order = sorted[GP_POSITIONS];
    if (gp_unique_parts_nans(a)) GP_TRY(part_nans(run, f));
    GP_TRY(deliver_values(run, f));
    if (a->wants_index) GP_TRY(deliver_measure(run, f, true, 1));
    if (a->wants_counts)
        GP_TRY(deliver_measure(run, f, false, 1 + a->wants_index + a->wants_inverse));
    return a->wants_inverse ? deliver_inverse(run, f) : GP_OK;
}

// ---- The whole ----

static gp_status find(gp_run *run, const gp_unique_arguments *a, const gp_tensor *line,
                      bool *is_done) {
    const int64_t most = most_hashed(run, line);
    bool repeats = true;
    if (line->on_host) GP_TRY(sample_repeats(run, line, most, &repeats));
    if (!repeats) return GP_OK;

    gp_group_request request;
    finding f = {.arguments = a, .line = line, .hashing = {.keys = {line, 1}}};
    GP_TRY(gp_aggregator_start_on_keys(line, a->wants_index, a->wants_counts, &request,
                                       &f.hashing.aggregator));
    if (a->wants_inverse) GP_TRY(make_room_for_codes(run, &f));
    GP_TRY(gp_hash_rows(run, &f.hashing, most));
    if (f.hashing.coder.has_given_up) return GP_OK;
    GP_TRY(deliver_all(run, &f));
    *is_done = true;
    return GP_OK;
}

gp_status gp_unique_by_hashing(gp_run *run, const gp_unique_arguments *a, const gp_tensor *line,
                               bool *is_done) {
    // Tests that limit the batches get short lines hashed too.
    const int64_t least_on_cpu =
        gp_unique_needs_order(a)
            ? LEAST_ON_CPU
            : LEAST_UNORDERED_BYTES_ON_CPU / gp_max(gp_dtype_size(line->dtype), 4);
    const int64_t least = gp_batch_limit > 0          ? GP_LEAST_HASHED_ROWS
                          : gp_is_on_gpu(&run->queue) ? LEAST_ON_GPU
                                                      : least_on_cpu;
    const struct gp_block_of_scratch *mark = run->scratch;
    *is_done = false;
    if (line->shape[0] < least) return GP_OK;
    const gp_status status = find(run, a, line, is_done);
    if (status != GP_OK && !gp_lacked_room(run, status, line->shape[0])) return status;
    return gp_run_free_since(run, mark);
}
