#include "runtime/ops/group_states.h"

#include "core/merge_cells.h"
#include "runtime/ops/batches.h"
#include "runtime/ops/hashing.h"
#include "runtime/ops/sort.h"
#include "runtime/ops/take.h"

// ---- The layout of a state ----

enum { ARRAYS = 3 };

static uint64_t **array_of(gp_accumulator *a, int array) {
    return array == 0 ? &a->peaks : array == 1 ? &a->words : &a->carries;
}

// The words that each group has in an accumulator's peaks, words or carries.
static int64_t words_in(const gp_aggregator *g, gp_measure m, int array) {
    const int each = array == 0   ? gp_has_peak(m, g->values.dtype)
                     : array == 1 ? gp_word_count(m)
                                  : gp_word_count(m) * gp_has_window(m);
    return (int64_t)each * g->values.width;
}

static int64_t words_in_state(const gp_aggregator *g) {
    int64_t words = 0;
    for (int k = 0; k < g->count; k++)
        for (int array = 0; array < ARRAYS; array++)
            words += words_in(g, g->accumulators[k].measure, array);
    return words;
}

// ---- From accumulators to states ----

// After the carry a word is below 2^32, so it can be merged with 2^30 others.
static gp_status deliver_states(gp_run *run, gp_aggregator *g, const gp_tensor *codes, int slot) {
    gp_tensor states;
    GP_TRY(gp_aggregator_carry(run, g));
    GP_TRY(gp_run_new(run, gp_working_slot(run, slot, 1, 0), GP_U64, 2,
                      (int64_t[]){g->groups, words_in_state(g)}, &states));
    int64_t first = 0;
    for (gp_accumulator *a = g->accumulators; a < g->accumulators + g->count; a++)
        for (int array = 0; array < ARRAYS; array++) {
            const int64_t words = words_in(g, a->measure, array);
            gp_tensor from = gp_engine_list(run, *array_of(a, array), GP_U64, 0), to = states;
            gp_tensor_lay_out(&from, 2, (int64_t[]){g->groups, words});
            gp_tensor_slice(&to, 1, first, words);
            first += words;
            if (gp_tensor_size(&to) > 0)
                GP_TRY(gp_gather(run, &run->queue, &from, codes, 0, GP_CLIP, &to));
        }
    return gp_deliver_lines(run, slot, 1, &states);
}

// ---- From states to accumulators ----

typedef struct merging {
    const gp_group_step *step;
    gp_hashing *hashing;
} merging;

static void merge_state(const gp_aggregator *g, int64_t group, uint64_t *state) {
    for (const gp_accumulator *to = g->accumulators; to < g->accumulators + g->count; to++) {
        gp_accumulator from = {.measure = to->measure};
        for (int array = 0; array < ARRAYS; array++) {
            const int64_t words = words_in(g, to->measure, array);
            *array_of(&from, array) = words > 0 ? state : NULL;
            state += words;
        }
        for (int64_t column = 0; column < g->values.width; column++)
            gp_merge_cell(to, group * g->values.width + column, &from, column);
    }
}

static gp_status merge_batch(gp_run *run, void *context, int64_t first, int64_t count) {
    const merging *m = context;
    gp_hashing *h = m->hashing;
    const int64_t length = m->step->group.length;
    gp_tensor codes = gp_rows_of(h->keys.columns, first, count);
    if (length < 0) {
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I32, 1, &count, &codes));
        GP_TRY(gp_coder_add(run, &h->coder, h->keys.columns, first, count, (int32_t *)codes.data));
        GP_TRY(gp_aggregator_reserve(run, &h->aggregator, h->coder.count));
    }
    const gp_tensor *states = m->step->states;
    for (int64_t k = 0; k < count; k++) {
        const uint64_t code = gp_host_element(&codes, k, GP_I64);
        if (code >= (uint64_t)h->aggregator.groups)
            return gp_fail(GP_BAD_INDEX, "the key %lld is no code below length=%lld",
                           (long long)code, (long long)length);
        merge_state(&h->aggregator, (int64_t)code,
                    (uint64_t *)(states->data + (first + k) * states->strides[0]));
    }
    return gp_run_free(run, &codes);
}

static gp_status merge_states(gp_run *run, const gp_group_step *step, gp_hashing *h) {
    const gp_tensor *states = step->states;
    const int64_t rows = h->keys.columns->shape[0];
    if (gp_is_on_gpu(&run->queue) || states->dtype != GP_U64 || !gp_tensor_is_dense(states) ||
        states->ndim != 2 || states->shape[0] != rows ||
        states->shape[1] != words_in_state(&h->aggregator))
        return gp_fail(GP_BAD_VALUE, "these are not the states of those groups, on the host");
    GP_TRY(gp_coder_start(run, h->keys.columns, h->keys.count, INT64_MAX, &h->coder));
    GP_TRY(gp_aggregator_reserve(run, &h->aggregator, gp_max(step->group.length, 0)));
    return gp_for_each_batch(run, rows, gp_hashing_batch(run, h), NULL, &(merging){step, h},
                             merge_batch);
}

// ---- A step ----

gp_status gp_group_in_steps(gp_run *run, const void *arguments) {
    const gp_group_step *step = arguments;
    const gp_group_arguments *a = &step->group;
    gp_hashing h = {.keys = a->keys};
    GP_TRY(gp_aggregator_start(&a->request, &h.aggregator));
    h.aggregator.has_carries = h.aggregator.is_merged = true;
    h.aggregator.rows = step->first_row;
    GP_TRY(step->states != NULL ? merge_states(run, step, &h) : gp_hash_rows(run, &h, INT64_MAX));
    if (a->length >= 0)
        return gp_aggregator_finish(run, &h.aggregator, (gp_finishing){.groups = a->length}, 0);
    gp_tensor codes;
    GP_TRY(gp_deliver_keys(run, &h.coder, &codes));
    if (!step->finishes) return deliver_states(run, &h.aggregator, &codes, (int)a->keys.count);
    const gp_finishing finishing = {.groups = codes.shape[0], .codes = (const int64_t *)codes.data};
    return gp_aggregator_finish(run, &h.aggregator, finishing, (int)a->keys.count);
}
