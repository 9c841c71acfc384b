// Each round brackets the ranks that are still open, and sifts the whole line. That settles a rank
// if it ties with a splitter, or lies in a gap whose keys were all kept. Otherwise the round has at
// least found the rank's gap and counted it, and perhaps sampled it, so the next one looks only
// there. One round is enough unless a bracket misses, or its keys exceed the bound on memory.
#include "runtime/ops/sift.h"

#include <stdlib.h>

#include "runtime/ops/compute.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/sort.h"

// The first sample costs a cache miss, or a page fault, for each key.
enum { MOST_SAMPLE_BITS = 16 };

// With room for this many keys for each rank, every round narrows the largest gap severalfold.
enum { LEAST_KEPT_FOR_EACH = 1024 };

static const gp_queue host = {&gp_cpu_engine, GP_CPU, NULL};

// The search for one order statistic.
typedef struct target {
    int64_t rank;
    bool is_open;
    uint64_t low, high; // its bracket while it is open, and then `low` is its key
} target;

// Sorted keys from the line, on the host. Each stands for `weight` elements.
typedef struct sample {
    gp_tensor keys;
    int64_t size;
    double weight;
} sample;

typedef struct search {
    gp_run *run;
    const gp_tensor *line;
    int64_t length, most_kept;
    gp_keying keying;
    int target_count, splitter_count;
    target targets[GP_MOST_SPLITTERS / 2];
    sample sample;
    int64_t unsampled; // elements of the brackets for which the sample does not stand
    uint64_t splitters[GP_MOST_SPLITTERS];
    uint8_t keeps[GP_MOST_SPLITTERS];
    int64_t counts[GP_FIRST_CELL + 2 * GP_MOST_SPLITTERS];
} search;

static int64_t count_below(const uint64_t *sorted, int64_t count, uint64_t key) {
    int64_t low = 0;
    while (low < count) {
        const int64_t middle = low + (count - low) / 2;
        if (sorted[middle] < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static int64_t count_up_to(const uint64_t *sorted, int64_t count, uint64_t key) {
    return key == UINT64_MAX ? count : count_below(sorted, count, key + 1);
}

static const uint64_t *keys_of(const sample *s) { return (const uint64_t *)s->keys.data; }

// ---- Samples ----

// Replaces the sample with these keys, which are scratch and are freed.
static gp_status set_sample(search *s, gp_tensor keys, double weight) {
    static const int slots[] = {[GP_VALUES] = GP_SCRATCH, [GP_POSITIONS] = GP_UNWANTED};
    gp_tensor sorted[GP_LISTS];
    GP_TRY(gp_sort_lines(s->run, &keys, gp_ordering_of(keys.dtype, false), keys.shape[0], slots,
                         sorted));
    s->sample = (sample){sorted[GP_VALUES], keys.shape[0], weight};
    GP_TRY(gp_run_bring_as(s->run, &host, GP_U64, &s->sample.keys));
    if (s->sample.keys.data == sorted[GP_VALUES].data) return GP_OK;
    return gp_run_free(s->run, &sorted[GP_VALUES]);
}

static gp_status draw_sample(search *s) {
    const int64_t size = gp_sample_size(s->length, MOST_SAMPLE_BITS);
    gp_tensor keys, drawn;
    GP_TRY(gp_run_new(s->run, GP_HOST_SCRATCH, gp_key_dtype(&s->keying), 1, &size, &keys));
    GP_TRY(gp_run_new(s->run, GP_HOST_SCRATCH, GP_U64, 1, &size, &drawn));
    uint64_t *bits = (uint64_t *)drawn.data;
    GP_TRY(gp_sample_on_host(s->run, s->line, gp_sampled_position, size, bits));
    for (int64_t k = 0; k < size; k++)
        gp_store_bits(keys.data + k * keys.strides[0], gp_key_of_bits(bits[k], &s->keying.key),
                      gp_dtype_size(keys.dtype));
    GP_TRY(gp_run_free(s->run, &drawn));
    return set_sample(s, keys, (double)s->length / (double)size);
}

// Narrows a target's bracket to two of the keys in the sample's stretch [first, end).
static void aim(const search *s, target *t, gp_bracket b, int64_t first, int64_t end) {
    if (b.low >= 0) t->low = keys_of(&s->sample)[first + b.low];
    if (first + b.high < end) t->high = keys_of(&s->sample)[first + b.high];
}

// ---- A round ----

static int compare_keys(const void *first, const void *second) {
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static void choose_splitters(search *s) {
    int count = 0;
    s->splitters[count++] = s->keying.highest;
    for (const target *t = s->targets; t < s->targets + s->target_count; t++)
        if (t->is_open) s->splitters[count++] = t->low, s->splitters[count++] = t->high;
    qsort(s->splitters, count, sizeof *s->splitters, compare_keys);
    int distinct = 1;
    for (int k = 1; k < count; k++)
        if (s->splitters[k] != s->splitters[distinct - 1])
            s->splitters[distinct++] = s->splitters[k];
    s->splitter_count = distinct;
    memset(s->keeps, false, distinct);
    for (const target *t = s->targets; t < s->targets + s->target_count; t++) {
        if (!t->is_open) continue;
        const int64_t low = count_below(s->splitters, distinct, t->low);
        memset(s->keeps + low + 1, true, count_below(s->splitters, distinct, t->high) - low);
    }
}

// About how many keys lie in the gaps that are to be kept.
static int64_t estimate_kept(const search *s) {
    int64_t sampled = 0;
    for (int gap = 1; gap < s->splitter_count; gap++)
        if (s->keeps[gap])
            sampled += count_below(keys_of(&s->sample), s->sample.size, s->splitters[gap]) + 1 -
                       count_up_to(keys_of(&s->sample), s->sample.size, s->splitters[gap - 1]);
    return gp_min(s->unsampled + (int64_t)((double)sampled * s->sample.weight), s->length);
}

static gp_status upload(gp_run *run, void *data, gp_dtype dtype, int64_t count, gp_tensor *made) {
    *made = (gp_tensor){.data = data, .dtype = dtype, .on_host = true};
    gp_tensor_lay_out(made, 1, &count);
    return gp_run_upload_inline(run, made);
}

// Fills `counts`, and gives the list of kept keys, with the step at which they were kept.
static gp_status sift(search *s, gp_tensor *kept, int64_t *step) {
    gp_run *run = s->run;
    const int64_t ample = estimate_kept(s) * 3 / 2 + LEAST_KEPT_FOR_EACH;
    const int64_t capacity = gp_min(ample, s->most_kept);
    const int64_t cells = GP_FIRST_CELL + 2 * s->splitter_count;
    *step = gp_ceil_div(ample, capacity);
    GP_TRY(gp_run_free(run, &s->sample.keys));
    s->sample = (sample){0};
    GP_TRY(gp_run_new(run, GP_SCRATCH, gp_key_dtype(&s->keying), 1, &capacity, kept));

    const struct gp_block_of_scratch *mark = run->scratch;
    gp_tensor splitters, keeps, counts;
    GP_TRY(upload(run, s->splitters, GP_U64, s->splitter_count, &splitters));
    GP_TRY(upload(run, s->keeps, GP_U8, s->splitter_count, &keeps));
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &cells, &counts));
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &counts));
    // Nobody can choose data against a sample whose seed is the time.
    const gp_sifting spec = {.keying = s->keying,
                             .splitter_count = s->splitter_count,
                             .splitters = (const uint64_t *)splitters.data,
                             .keeps = (const uint8_t *)keeps.data,
                             .counts = (int64_t *)counts.data,
                             .kept = kept->data,
                             .capacity = capacity,
                             .step = *step,
                             .seed = gp_scramble(gp_f64_bits(gp_now()))};
    gp_job job;
    gp_job_start(&job, &run->queue, 1);
    job.primitive = run->queue.engine->sift;
    job.spec = &spec;
    job.accumulates = true;
    gp_group_operand(s->line, s->line->shape, 0, s->line->ndim, &job.in[0]);
    GP_TRY(gp_run_job(run, &job));
    GP_TRY(gp_run_read(run, &counts, s->counts));
    return gp_run_free_since(run, mark);
}

// Runs a round. Each count of a cell then includes those before it.
static gp_status run_round(search *s) {
    gp_tensor kept;
    int64_t step = 1;
    choose_splitters(s);
    GP_TRY(sift(s, &kept, &step));
    for (int cell = GP_FIRST_CELL + 1; cell < GP_FIRST_CELL + 2 * s->splitter_count; cell++)
        s->counts[cell] += s->counts[cell - 1];
    // A list that overflowed has only the keys that came first, which is no fair sample.
    if (s->counts[GP_KEPT_COUNT] == 0 || s->counts[GP_KEPT_COUNT] > kept.shape[0])
        return gp_run_free(s->run, &kept);
    kept.shape[0] = s->counts[GP_KEPT_COUNT];
    return set_sample(s, kept, (double)step);
}

// Settles a target after a round, or gives it a new bracket. `counted` marks the gaps that have
// been added to `unsampled`.
static void follow(search *s, target *t, bool *counted) {
    const uint64_t *ends = (const uint64_t *)s->counts + GP_FIRST_CELL;
    // There is no such cell only if another thread is changing the line.
    const int64_t cell = count_up_to(ends, 2 * s->splitter_count - 1, t->rank), gap = cell / 2;
    t->low = t->high = s->splitters[gap];
    t->is_open = cell % 2 == 0;
    if (!t->is_open) return;
    t->low = gap == 0 ? 0 : s->splitters[gap - 1];
    const int64_t before = cell == 0 ? 0 : (int64_t)ends[cell - 1];
    const int64_t count = (int64_t)ends[cell] - before, rank = t->rank - before;
    if (!s->keeps[gap] || s->sample.size == 0) {
        s->unsampled += counted[gap] ? 0 : count;
        counted[gap] = true;
        return;
    }
    const uint64_t *keys = keys_of(&s->sample);
    const int64_t first = count_up_to(keys, s->sample.size, t->low);
    const int64_t end = count_below(keys, s->sample.size, t->high);
    t->is_open = end - first < count;
    if (t->is_open)
        aim(s, t, gp_bracket_of((double)rank / (double)count, end - first), first, end);
    else
        t->low = keys[first + rank];
}

// Follows every open target, and tells whether any still is.
static bool follow_all(search *s) {
    bool counted[GP_MOST_SPLITTERS] = {false}, any_open = false;
    s->unsampled = 0;
    for (target *t = s->targets; t < s->targets + s->target_count; t++) {
        if (t->is_open) follow(s, t, counted);
        any_open |= t->is_open;
    }
    return any_open;
}

// ---- The whole ----

// Each quantile has two targets. Their ranks depend on the NaNs, which the first round counts.
static gp_status find_quantiles(search *s, const gp_quantiles *wanted, char *out) {
    GP_TRY(draw_sample(s));
    const int64_t sampled = count_up_to(keys_of(&s->sample), s->sample.size, s->keying.highest);
    s->unsampled = 0;
    s->target_count = 2 * (int)wanted->count;
    for (int k = 0; k < s->target_count; k++) {
        s->targets[k] = (target){.is_open = true, .high = s->keying.highest};
        aim(s, &s->targets[k],
            gp_bracket_quantile(wanted, k / 2, s->length, s->sample.size, sampled), 0, sampled);
    }
    GP_TRY(run_round(s));
    const int64_t valid = s->counts[GP_FIRST_CELL + 2 * s->splitter_count - 1];
    for (int k = 0; k < s->target_count; k++) {
        const gp_neighbours n = gp_neighbours_of(wanted, k / 2, valid, s->length);
        s->targets[k].rank = k % 2 ? n.upper : n.lower;
        s->targets[k].is_open = n.lower >= 0;
    }
    while (follow_all(s)) GP_TRY(run_round(s));

    const gp_selecting results = {.wanted = *wanted, .keying = s->keying, .out = out, .pitch = 1};
    for (int64_t k = 0; k < wanted->count; k++)
        gp_store_quantile(&results, 0, k, gp_neighbours_of(wanted, k, valid, s->length),
                          s->targets[2 * k].low, s->targets[2 * k + 1].low);
    return gp_run_free(s->run, &s->sample.keys);
}

gp_status gp_sift_quantiles(gp_run *run, const gp_tensor *line, const gp_quantiles *wanted,
                            int64_t most_bytes, char *out) {
    gp_tensor memory;
    GP_TRY(gp_run_new(run, GP_HOST_SCRATCH, GP_U8, 1, &(int64_t){sizeof(search)}, &memory));
    search *s = (search *)memory.data;
    s->run = run;
    s->line = line;
    s->length = gp_tensor_size(line);
    s->keying = gp_keying_of(line->dtype);
    const int at_once = gp_is_on_gpu(&run->queue) ? GP_MOST_SIFTED_ON_GPU : GP_MOST_SIFTED;
    for (int64_t first = 0; first < wanted->count; first += at_once) {
        gp_quantiles some = *wanted;
        some.q += first;
        some.count = gp_min(at_once, wanted->count - first);
        s->most_kept =
            gp_max(most_bytes / (int64_t)sizeof(uint64_t), 2 * some.count * LEAST_KEPT_FOR_EACH);
        GP_TRY(find_quantiles(s, &some, out + first * gp_dtype_size(wanted->result)));
    }
    return gp_run_free(run, &memory);
}
