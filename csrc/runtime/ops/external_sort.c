// Runs are merged in place. A merged batch cannot go where it belongs, since that holds items which
// are yet to be read. So the runs are divided into *blocks*, each block of the merge goes to one
// that has been read in full, and in the end the blocks are put in order. Each run has at most one
// block that has been read in part, so one spare block for each run is enough.
#include "runtime/ops/external_sort.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/cuts.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/sort.h"
#include "runtime/ops/take.h"

#define MOST_SPARE_BYTES (32 * GP_MIB)
#define STRIPE_BYTES (32 * GP_KIB) // of a block, which one task moves

// Batches are whole blocks, and lose no more than one part in this many to that.
enum { LEAST_BLOCKS_IN_BATCH = 8 };

// Ctrl-C is checked for after this many moves of blocks.
enum { MOVES_AT_ONCE = 128 };

typedef struct sorter {
    const gp_external_sorting *s;
    int64_t batch, block; // in items

    // The *group* of runs that is being merged, or while runs are made, the whole line as one.
    gp_tensor group;
    gp_sorted_run runs[GP_MOST_RUNS];
    int run_count;

    // The group's whole blocks have the numbers below `blocks`, and the spare ones follow. `places`
    // lists them as they become free, and block k of the merge goes to places[k].
    int64_t blocks, freed, *places;
    gp_tensor spare;

    gp_tensor staged_positions; // the stretch that was loaded last
} sorter;

static char *block_at(const sorter *t, int64_t number) {
    const int64_t bytes = t->block * t->group.strides[0];
    return number < t->blocks ? t->group.data + number * bytes
                              : t->spare.data + (number - t->blocks) * bytes;
}

// ---- One batch. Its inputs are keys, or else positions and then their keys. ----

static void describe_inputs(const sorter *t, bool has_positions, gp_batch *batch) {
    batch->inputs = 1 + has_positions;
    batch->reads[0] = GP_I64;
    batch->reads[has_positions] = t->s->keys.dtype;
    for (int k = 0; k < batch->inputs; k++) batch->from[k].shape[0] = batch->count;
}

static gp_status plan_run(void *context, gp_batch *batch) {
    sorter *t = context;
    batch->count = gp_min(t->batch, t->group.shape[0] - batch->first);
    t->runs[0] = (gp_sorted_run){.first = batch->first, .cut = batch->first + batch->count};
    batch->from[0] = t->s->keys;
    gp_tensor_slice(&batch->from[0], 0, batch->first, batch->count);
    describe_inputs(t, t->s->has_order, batch);
    return GP_OK;
}

static gp_status plan_merge(void *context, gp_batch *batch) {
    sorter *t = context;
    batch->count = gp_min(t->batch, t->group.shape[0] - batch->first);
    gp_cut_runs(t->runs, t->run_count, t->s->keys.dtype, &t->s->ordering, batch->count);
    for (const gp_sorted_run *run = t->runs; run < t->runs + t->run_count; run++)
        for (int64_t number = run->first / t->block; number < run->cut / t->block; number++)
            t->places[t->freed++] = number;
    describe_inputs(t, t->s->are_positions, batch);
    return GP_OK;
}

static gp_status load_from_runs(gp_run *run, void *context, const gp_batch *batch, int array,
                                int64_t first, const gp_tensor *staged) {
    sorter *t = context;
    if (array == 1)
        return gp_gather(run, gp_queue_near(run, staged), &t->s->keys, &t->staged_positions, 0,
                         GP_CLIP, staged);
    t->staged_positions = *staged;
    int64_t skipped = first, done = 0;
    for (const gp_sorted_run *r = t->runs; done < staged->shape[0]; r++) {
        const int64_t start = gp_min(r->first + skipped, r->cut);
        const int64_t count = gp_min(r->cut - start, staged->shape[0] - done);
        if (count > 0) GP_TRY(gp_copy_stretch(run, &t->group, start, staged, done, count));
        skipped -= start - r->first;
        done += count;
    }
    return GP_OK;
}

static gp_status sort_batch(gp_run *run, void *context, gp_batch *batch) {
    const gp_external_sorting *s = ((const sorter *)context)->s;
    const int list = s->are_positions ? GP_POSITIONS : GP_VALUES;
    int slots[] = {GP_UNWANTED, GP_UNWANTED};
    slots[list] = GP_SCRATCH;
    gp_tensor lists[GP_LISTS], *out = &batch->out[0];
    GP_TRY(
        gp_sort_lines(run, &batch->in[batch->inputs - 1], s->ordering, batch->count, slots, lists));
    batch->outputs = 1;
    *out = lists[list];
    if (!s->are_positions) return GP_OK;
    if (batch->inputs == 1) return gp_pass_compute_with(run, GP_DO_ADD, out, batch->first, out);
    GP_TRY(gp_pick_from_lines(run, &batch->in[0], &lists[list], GP_SCRATCH, out));
    return gp_run_free(run, &lists[list]);
}

// What follows the last whole block is stored after all has been loaded, so it goes straight home.
static gp_status store_in_blocks(gp_run *run, void *context, const gp_batch *batch, int array,
                                 int64_t first, const gp_tensor *staged) {
    const sorter *t = context;
    gp_tensor block = t->group;
    for (int64_t done = 0, count = 0; done < staged->shape[0]; done += count) {
        const int64_t at = batch->first + first + done, number = at / t->block;
        block.data = number < t->blocks ? block_at(t, t->places[number])
                                        : t->group.data + number * t->block * t->group.strides[0];
        count = gp_min(t->block - at % t->block, staged->shape[0] - done);
        GP_TRY(gp_copy_stretch(run, staged, done, &block, at % t->block, count));
    }
    return GP_OK;
}

// ---- Putting the blocks in order ----

// Each task makes all the moves, in turn, for its own stripe of the blocks.
typedef struct moves {
    int64_t block_bytes;
    int count;
    char *to[MOVES_AT_ONCE];
    const char *from[MOVES_AT_ONCE];
} moves;

static void move_stripe(void *context, int64_t stripe) {
    const moves *m = context;
    const int64_t at = stripe * STRIPE_BYTES, bytes = gp_min(m->block_bytes - at, STRIPE_BYTES);
    for (int k = 0; k < m->count; k++) memcpy(m->to[k] + at, m->from[k] + at, bytes);
}

static gp_status make_moves(gp_run *run, moves *m) {
    gp_parallel_for(gp_ceil_div(m->block_bytes, STRIPE_BYTES), move_stripe, m);
    m->count = 0;
    return gp_progress_check(&run->progress);
}

static gp_status add_move(gp_run *run, const sorter *t, moves *m, int64_t to, int64_t from) {
    m->to[m->count] = block_at(t, to);
    m->from[m->count++] = block_at(t, from);
    return m->count < MOVES_AT_ONCE ? GP_OK : make_moves(run, m);
}

// `places` is a permutation of all blocks by now. Each of its cycles is turned through one more.
static gp_status order_blocks(gp_run *run, sorter *t) {
    const int64_t aside = t->blocks + t->run_count;
    moves m = {.block_bytes = t->block * t->group.strides[0]};
    for (int64_t start = 0; start < t->blocks; start++) {
        if (t->places[start] == start) continue;
        GP_TRY(add_move(run, t, &m, aside, start));
        for (int64_t to = start, from = -1; from != start; to = from) {
            from = t->places[to];
            t->places[to] = to;
            GP_TRY(add_move(run, t, &m, to, from == start ? aside : from));
        }
    }
    return make_moves(run, &m);
}

// ---- The trips ----

static gp_status merge_group(gp_run *run, sorter *t, int64_t run_length) {
    const int64_t length = t->group.shape[0];
    t->run_count = (int)gp_ceil_div(length, run_length);
    t->blocks = length / t->block;
    for (int k = 0; k < t->run_count; k++) {
        t->runs[k] = (gp_sorted_run){
            .keys = t->s->are_positions ? &t->s->keys : &t->group,
            .positions = t->s->are_positions ? (const int64_t *)t->group.data : NULL,
            .cut = k * run_length,
            .end = gp_min((k + 1) * run_length, length)};
        t->places[k] = t->blocks + k;
    }
    t->freed = t->run_count;
    const gp_batching merging = {length,          t,   plan_merge, sort_batch, load_from_runs,
                                 store_in_blocks, NULL};
    GP_TRY(gp_run_batches(run, &merging));
    return order_blocks(run, t);
}

gp_status gp_sort_externally(gp_run *run, const gp_external_sorting *sorting, int64_t most) {
    const int64_t length = sorting->items.shape[0], size = gp_dtype_size(sorting->items.dtype);
    const int64_t spare_blocks = gp_min(gp_ceil_div(2 * length, most), GP_MOST_RUNS) + 1;
    sorter t = {.s = sorting, .group = sorting->items, .run_count = 1};
    t.block =
        gp_floor_pow2(gp_min(most / LEAST_BLOCKS_IN_BATCH, MOST_SPARE_BYTES / spare_blocks / size));
    t.batch = most / t.block * t.block;
    gp_tensor places;
    GP_TRY(gp_run_new(run, GP_HOST_SCRATCH, t.group.dtype, 1, &(int64_t){spare_blocks * t.block},
                      &t.spare));
    GP_TRY(gp_run_new(run, GP_HOST_SCRATCH, GP_I64, 1, &(int64_t){length / t.block + spare_blocks},
                      &places));
    t.places = (int64_t *)places.data;

    const gp_batching making_runs = {.total = length,
                                     .context = &t,
                                     .plan = plan_run,
                                     .work = sort_batch,
                                     .load = sorting->has_order ? load_from_runs : NULL,
                                     .results = &t.group};
    GP_TRY(gp_run_batches(run, &making_runs));
    for (int64_t run_length = t.batch; run_length < length; run_length *= GP_MOST_RUNS)
        for (int64_t first = 0; length - first > run_length; first += run_length * GP_MOST_RUNS) {
            t.group.data = sorting->items.data + first * size;
            t.group.shape[0] = gp_min(length - first, run_length * GP_MOST_RUNS);
            GP_TRY(merge_group(run, &t, run_length));
        }
    GP_TRY(gp_run_free(run, &places));
    return gp_run_free(run, &t.spare);
}
