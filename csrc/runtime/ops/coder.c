#include "runtime/ops/coder.h"

#include <math.h>

#include "runtime/ops/batches.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/take.h"

_Atomic uint64_t gp_first_hash_seed;

// The rows in half a sample. The first gives a million equally likely keys within a tenth. The
// second is for a dictionary that proves too small, as rare keys hide behind popular ones. It takes
// at most a share of the rows.
enum { HALF_SAMPLE = 1 << 15, LARGE_HALF_SAMPLE = 1 << 20, SAMPLED_SHARE = 64 };

// A GPU inserts this many rows in less time than it takes to sample them and wait for the result.
enum { MOST_UNSAMPLED_ON_GPU = 8 * HALF_SAMPLE };

// A small table has up to this many buckets for each key, so that most searches end at the first.
enum { SPARSE = 8, MOST_SPARSE_BUCKETS = 2048 };

// What a dictionary takes for each key, once its blocks have been rounded up.
enum { KEY_BYTES = 48 };

// A full dictionary grows fourfold up to this capacity, and twofold from there.
enum { LARGE = 1 << 20 };

// A batch of columns that are on the GPU has at most this many rows, which bounds its scratch.
enum { MOST_RESIDENT_ROWS = 1 << 28 };

// An *input* of a stage is a column, or after those the codes of an earlier stage.
typedef struct gp_stage_of_coder {
    int input_count;
    int64_t inputs[GP_MOST_KEY_PARTS];
    gp_dictionary dictionary; // with no capacity until its first batch
    int64_t count;
    char *codes; // of the batch that is being added, for a later stage
} stage;

static gp_dtype dtype_of_input(const gp_coder *coder, int64_t input) {
    return input < coder->column_count ? coder->columns[input].dtype : GP_I32;
}

static int size_of_input(const gp_coder *coder, int64_t input) {
    return gp_dtype_size(dtype_of_input(coder, input));
}

// ---- Stages ----

// The inputs wait in a ring, of which each stage takes as many as fit. Its codes join the ring, so
// that gains nothing unless they are narrower than what it takes.
static void plan_stages(gp_coder *coder, int64_t *ring) {
    const int64_t size = coder->column_count;
    int64_t first = 0, end = 0;
    for (; end < size; end++) ring[end] = end;
    for (;;) {
        stage s = {0};
        int bytes = 0;
        while (first < end && bytes + size_of_input(coder, ring[first % size]) <= GP_MOST_KEY_PARTS)
            bytes += size_of_input(coder, s.inputs[s.input_count++] = ring[first++ % size]);
        if (first < end && bytes <= gp_dtype_size(GP_I32)) {
            for (int k = 0; k < s.input_count; k++) ring[end++ % size] = s.inputs[k];
            continue;
        }
        coder->stages[coder->stage_count] = s;
        const int64_t codes = size + coder->stage_count++;
        if (first == end) return;
        ring[end++ % size] = codes;
    }
}

gp_status gp_coder_start(gp_run *run, const gp_tensor *columns, int64_t column_count, int64_t most,
                         gp_coder *coder) {
    *coder = (gp_coder){.columns = columns, .column_count = column_count, .most = most};
    int64_t *ring = NULL;
    // A stage has one column or at least two inputs.
    GP_TRY(gp_run_new_list(run, 2 * column_count, sizeof(stage), (void **)&coder->stages));
    GP_TRY(gp_run_new_list(run, column_count, sizeof *coder->parts, (void **)&coder->parts));
    GP_TRY(gp_run_new_list(run, column_count, sizeof *ring, (void **)&ring));
    plan_stages(coder, ring);
    return gp_run_free_at(run, ring);
}

// `codes` gives the address of an earlier stage's.
static gp_coding coding_of(const gp_coder *coder, const stage *s, char *const *parts, int64_t rows,
                           char *(*codes)(const void *context, int64_t stage),
                           const void *context) {
    gp_coding c = {.dictionary = s->dictionary, .part_count = s->input_count, .rows = rows};
    for (int k = 0, offset = 0; k < s->input_count; offset += c.parts[k++].size) {
        const int64_t input = s->inputs[k], earlier = input - coder->column_count;
        c.parts[k] = gp_key_part_of(dtype_of_input(coder, input),
                                    earlier < 0 ? parts[input] : codes(context, earlier), offset);
    }
    return c;
}

// ---- One dictionary ----

static gp_status read_state(gp_run *run, stage *s, bool *has_stopped) {
    uint32_t state[GP_STATE_WORDS];
    const gp_tensor words = gp_engine_list(run, s->dictionary.state, GP_U32, GP_STATE_WORDS);
    GP_TRY(gp_run_read(run, &words, state));
    s->count = gp_min(state[GP_KEY_COUNT], s->dictionary.capacity);
    *has_stopped = state[GP_HAS_STOPPED];
    return GP_OK;
}

// It waits.
static gp_status encode(gp_run *run, stage *s, gp_coding *c, bool *has_stopped) {
    c->dictionary = s->dictionary;
    GP_TRY(run->queue.engine->encode(&run->queue, c));
    return read_state(run, s, has_stopped);
}

// Replaces the table with an empty one that has a new seed.
static gp_status renew_table(gp_run *run, stage *s, int64_t capacity) {
    gp_dictionary *d = &s->dictionary;
    const uint64_t given = d->capacity == 0 ? gp_first_hash_seed : 0;
    d->seed = given != 0 ? given : gp_scramble(gp_f64_bits(gp_now()) + d->seed);
    d->capacity = capacity;
    d->buckets = gp_max(capacity, gp_min(SPARSE * capacity, MOST_SPARSE_BUCKETS));
    GP_TRY(gp_run_free_at(run, d->slots));
    const int64_t slots = (int64_t)GP_BUCKET_SLOTS * d->buckets;
    gp_tensor memory;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U32, 1, &(int64_t){3 * slots + GP_STATE_WORDS}, &memory));
    d->slots = (uint64_t *)memory.data;
    d->codes = (uint32_t *)(d->slots + slots);
    d->state = d->codes + slots;
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &memory));
    const gp_tensor count = gp_engine_list(run, d->state + GP_KEY_COUNT, GP_U32, s->count > 0);
    return gp_pass_fill(run, gp_integer_as(GP_U32, s->count), &count);
}

// Makes the dictionary anew, with the keys that it has.
static gp_status rebuild(gp_run *run, stage *s, int64_t capacity) {
    gp_tensor old = gp_engine_list(run, s->dictionary.keys, GP_U64, s->count), keys;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U64, 1, &capacity, &keys));
    keys.shape[0] = s->count;
    GP_TRY(gp_run_copy(run, &old, &keys));
    GP_TRY(gp_run_free(run, &old));
    s->dictionary.keys = (uint64_t *)keys.data;
    gp_coding restoring = {.mode = GP_RESTORE,
                           .part_count = 1,
                           .parts = {gp_key_part_of(GP_U64, keys.data, 0)},
                           .rows = s->count};
    for (bool has_stopped = true; has_stopped;) {
        GP_TRY(renew_table(run, s, capacity));
        if (s->count == 0) break;
        GP_TRY(encode(run, s, &restoring, &has_stopped));
    }
    return GP_OK;
}

// The fewest keys from which so many rows could well be drawn with so few repeats. Equally likely
// keys repeat least, and n of them about rows^2 / 2n times.
static int64_t fewest_keys(int64_t rows, int64_t repeats) {
    const double most_expected = (double)repeats + 3 * sqrt((double)repeats) + 6;
    return (int64_t)((double)rows * (double)rows / (2 * most_expected)) - rows;
}

// Inserts a random sample of the batch, in two halves, and estimates the keys that there will be.
//
// If the new keys are equally likely, each further half would add a fixed share of what the last
// did, and the estimate is the sum of that series. Its fall is taken two standard deviations too
// steep, so the estimate errs low. The dictionary can grow, but sorting cannot be taken back.
// The first half may already show that there are over `most`.
static gp_status estimate_keys(gp_run *run, stage *s, gp_coding c, int64_t half, int64_t most,
                               int64_t *expected) {
    GP_TRY(rebuild(run, s, s->count + 2 * half));
    c.population = c.rows;
    c.answers = NULL;
    double added[2] = {0}, variance = 0;
    for (int k = 0; k < 2 && (k == 0 || s->count > GP_FEW_KEYS); k++) {
        const int64_t before = s->count;
        bool has_stopped = false;
        c.rows = (k + 1) * half; // the first half is the same rows again
        GP_TRY(encode(run, s, &c, &has_stopped));
        *expected =
            k == 0 ? gp_min(fewest_keys(half, half - (s->count - before)), c.population) : 0;
        if (*expected > most) return GP_OK;
        added[k] = (double)(s->count - before);
        variance += added[k] * gp_max(half - (s->count - before), 0) / (double)half;
    }
    const double fall = fmax(added[0] - added[1], 0) + 2 * sqrt(variance) + 1;
    *expected = s->count + (int64_t)(added[1] * fmin(added[1] / fall, (double)c.population / half));
    return GP_OK;
}

// Rebuilds the dictionary for the batch, with at least this capacity, unless the coder gives up.
// A large sample means that keys are not equally likely, so their estimate needs a wide margin.
static gp_status make_room(gp_run *run, gp_coder *coder, stage *s, const gp_coding *c, int64_t half,
                           int64_t least) {
    int64_t expected = s->count;
    const bool samples = half >= HALF_SAMPLE && s->count + 2 * half <= GP_MOST_CODES;
    if (samples) GP_TRY(estimate_keys(run, s, *c, half, coder->most, &expected));
    coder->has_given_up = expected > coder->most;
    const int64_t wanted = half > HALF_SAMPLE ? 3 * expected : expected + expected / 4;
    const int64_t capacity =
        gp_min(gp_max(gp_min(wanted, s->count + c->rows), least), GP_MOST_CODES);
    if (coder->has_given_up || (samples && capacity == s->dictionary.capacity)) return GP_OK;
    return rebuild(run, s, capacity);
}

static gp_status begin_dictionary(gp_run *run, gp_coder *coder, stage *s, const gp_coding *c) {
    const bool is_quick = gp_is_on_gpu(&run->queue) && c->rows <= MOST_UNSAMPLED_ON_GPU;
    const int64_t least = is_quick ? c->rows : gp_min(c->rows, 2 * (int64_t)HALF_SAMPLE);
    return make_room(run, coder, s, c, c->rows > least ? HALF_SAMPLE : 0, least);
}

// After a stop, the dictionary was full or else unlucky. The keys that it has keep their codes.
static gp_status recover(gp_run *run, gp_coder *coder, stage *s, const gp_coding *c) {
    const int64_t capacity = s->dictionary.capacity;
    if (s->count == GP_MOST_CODES)
        return gp_fail(GP_BAD_VALUE, "there are over 2**30 distinct keys");
    if (s->count < capacity) return rebuild(run, s, capacity);
    return make_room(run, coder, s, c, gp_min(c->rows / SAMPLED_SHARE, LARGE_HALF_SAMPLE),
                     capacity * (capacity < LARGE ? 4 : 2));
}

static gp_status insert(gp_run *run, gp_coder *coder, stage *s, gp_coding *c) {
    if (s->dictionary.capacity == 0) GP_TRY(begin_dictionary(run, coder, s, c));
    for (bool has_stopped = true; has_stopped && !coder->has_given_up;) {
        GP_TRY(encode(run, s, c, &has_stopped));
        if (has_stopped) GP_TRY(recover(run, coder, s, c));
    }
    return GP_OK;
}

// ---- Batches ----

int64_t gp_coder_batch(const gp_run *run, const gp_tensor *columns, int64_t column_count,
                       int64_t other_bytes, bool streams) {
    int64_t bytes = other_bytes;
    for (int64_t k = 0; k < column_count; k++)
        bytes += gp_dtype_size(columns[k].dtype) + gp_dtype_size(GP_I32);
    const int row_bytes = (int)gp_min(bytes, INT32_MAX);
    const int64_t usual = streams ? gp_streamed_batch(run, row_bytes, columns->shape[0])
                                  : gp_min(gp_largest_batch(run, row_bytes), MOST_RESIDENT_ROWS);
    // A new dictionary has a place for each row, if they are not sampled. That counts only if room
    // is short.
    const int64_t frugal =
        gp_largest_batch(run, (int)gp_min(bytes + KEY_BYTES * column_count, INT32_MAX));
    return frugal < MOST_UNSAMPLED_ON_GPU ? gp_min(usual, frugal) : usual;
}

static gp_status bring_parts(gp_run *run, gp_coder *coder, const gp_tensor *columns, int64_t first,
                             int64_t rows) {
    for (int64_t k = 0; k < coder->column_count; k++) {
        gp_tensor part = gp_rows_of(&columns[k], first, rows);
        GP_TRY(gp_run_bring_dense(run, &run->queue, &part));
        coder->parts[k] = part.data;
    }
    return GP_OK;
}

static gp_status free_copied_parts(gp_run *run, const gp_coder *coder, const gp_tensor *columns,
                                   int64_t first) {
    for (int64_t k = 0; k < coder->column_count; k++)
        if (coder->parts[k] != columns[k].data + first * columns[k].strides[0])
            GP_TRY(gp_run_free_at(run, coder->parts[k]));
    return GP_OK;
}

static char *codes_being_added(const void *coder, int64_t number) {
    return ((const gp_coder *)coder)->stages[number].codes;
}

gp_status gp_coder_add(gp_run *run, gp_coder *coder, const gp_tensor *columns, int64_t first,
                       int64_t rows, int32_t *codes) {
    GP_TRY(bring_parts(run, coder, columns, first, rows));
    for (stage *s = coder->stages, *last = s + coder->stage_count - 1; s <= last; s++) {
        gp_tensor made = {.data = (char *)codes};
        if (s < last) GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, &rows, &made));
        gp_coding c = coding_of(coder, s, coder->parts, rows, codes_being_added, coder);
        c.mode = GP_INSERT;
        c.answers = s->codes = made.data;
        GP_TRY(insert(run, coder, s, &c));
        if (coder->has_given_up) break;
        coder->count = s->count;
        for (int k = 0; k < s->input_count; k++)
            if (s->inputs[k] >= coder->column_count) GP_TRY(gp_run_free_at(run, c.parts[k].data));
    }
    return free_copied_parts(run, coder, columns, first);
}

gp_status gp_coder_lend(gp_run *run, gp_coder *coder, const gp_tensor *columns, gp_coding *coding) {
    stage *s = coder->stages;
    coding->rows = 0;
    for (int64_t k = 0; k < coder->column_count; k++) {
        if (coder->stage_count > 1 || columns[k].on_host || !gp_tensor_is_dense(&columns[k]))
            return GP_OK;
        coder->parts[k] = columns[k].data;
    }
    *coding = coding_of(coder, s, coder->parts, columns->shape[0], codes_being_added, coder);
    GP_TRY(begin_dictionary(run, coder, s, coding));
    coding->dictionary = s->dictionary;
    coder->count = s->count;
    if (s->count > GP_FEW_KEYS || coder->has_given_up) coding->rows = 0;
    return GP_OK;
}

gp_status gp_coder_take_back(gp_run *run, gp_coder *coder, const gp_coding *coding,
                             bool *has_stopped) {
    GP_TRY(read_state(run, coder->stages, has_stopped));
    coder->count = coder->stages->count;
    return *has_stopped ? recover(run, coder, coder->stages, coding) : GP_OK;
}

// The codes of every stage but the last. One that is GP_NO_CODE is in no key of a later stage.
typedef struct found_codes {
    void *block;
    int64_t pitch;
} found_codes;

static char *codes_found(const void *context, int64_t number) {
    const found_codes *found = context;
    return (char *)found->block + number * found->pitch;
}

gp_status gp_coder_find(const gp_queue *queue, const gp_coder *coder, char *const *parts,
                        int64_t rows, gp_coding_mode mode, char *answers) {
    const int64_t last = coder->stage_count - 1;
    found_codes found = {NULL, rows * gp_dtype_size(GP_I32)};
    if (last > 0) GP_TRY(queue->engine->allocate(queue, last * found.pitch, &found.block));
    gp_status status = GP_OK;
    for (int64_t k = 0; k <= last && status == GP_OK; k++) {
        gp_coding c = coding_of(coder, &coder->stages[k], parts, rows, codes_found, &found);
        c.mode = k < last ? GP_FIND_CODE : mode;
        c.answers = k < last ? codes_found(&found, k) : answers;
        status = queue->engine->encode(queue, &c);
    }
    if (last == 0) return status;
    return gp_first_failure(status, queue->engine->release(queue, found.block, last * found.pitch));
}

gp_status gp_coder_look_up(gp_run *run, gp_coder *coder, const gp_tensor *columns, int64_t first,
                           int64_t rows, int32_t *codes) {
    GP_TRY(bring_parts(run, coder, columns, first, rows));
    GP_TRY(gp_coder_find(&run->queue, coder, coder->parts, rows, GP_FIND_CODE, (char *)codes));
    return free_copied_parts(run, coder, columns, first);
}

// ---- From codes back to keys ----

// `words` has a key of the stage for each of the coder's codes. It is used up.
static gp_status unpack(gp_run *run, gp_coder *coder, const stage *s, const gp_tensor *words,
                        gp_tensor *keys) {
    gp_tensor part = *words;
    for (int k = 0; k < s->input_count; k++, part.data += gp_dtype_size(part.dtype)) {
        const int64_t input = s->inputs[k];
        const bool is_column = input < coder->column_count;
        gp_tensor codes, *made = is_column ? &keys[input] : &codes;
        part.dtype = dtype_of_input(coder, input);
        part.unit = is_column ? coder->columns[input].unit : NULL;
        if (is_column && gp_dtype_size(part.dtype) == sizeof(uint64_t)) {
            *made = part;
            return GP_OK;
        }
        GP_TRY(gp_run_new_like(run, GP_SCRATCH, &part, 1, part.shape, made));
        GP_TRY(gp_run_copy(run, &part, made));
        if (!is_column) coder->stages[input - coder->column_count].codes = codes.data;
    }
    return gp_run_free(run, words);
}

gp_status gp_coder_finish(gp_run *run, gp_coder *coder, gp_tensor *keys) {
    for (stage *last = coder->stages + coder->stage_count - 1, *s = last;; s--) {
        GP_TRY(gp_run_free_at(run, s->dictionary.slots));
        gp_tensor words = gp_engine_list(run, s->dictionary.keys, GP_U64, s->count);
        if (s < last) {
            const gp_tensor all = words,
                            codes = gp_engine_list(run, s->codes, GP_I32, coder->count);
            GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U64, 1, &coder->count, &words));
            GP_TRY(gp_gather(run, &run->queue, &all, &codes, 0, GP_CLIP, &words));
            GP_TRY(gp_run_free(run, &all));
            GP_TRY(gp_run_free(run, &codes));
        }
        GP_TRY(unpack(run, coder, s, &words, keys));
        if (s == coder->stages) break;
    }
    GP_TRY(gp_run_free_at(run, (void *)coder->parts));
    return gp_run_free_at(run, coder->stages);
}
