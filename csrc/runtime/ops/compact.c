#include "runtime/ops/compact.h"

#include <math.h>
#include <string.h>

#include "core/ravel.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/take.h"
#include "runtime/range.h"

// Shrinking a large list costs as much as making it, so its size is first estimated from a sample.
enum { LEAST_SAMPLED = 1 << 23, LEAST_SAMPLED_ON_CPU = 1 << 18, SAMPLES = 8192 };
// An input that repeats each element so often is not worth passing over.
enum { LEAST_REPEATS = 64 };

void gp_compaction_start(gp_compaction *c, const gp_tensor *array, const gp_tensor *mask,
                         int values_slot, int positions_slot) {
    memset(c, 0, offsetof(gp_compaction, lists));
    const bool as_bools = mask != NULL || gp_dtype_kind(array->dtype) == 'c';
    c->spec.dtype = as_bools && mask == NULL ? GP_BOOL : array->dtype;
    c->spec.masked = mask != NULL;
    c->spec.test = gp_range_nonzero(as_bools ? GP_BOOL : array->dtype);
    c->array = array;
    c->mask = mask;
    c->slots[GP_VALUES] = values_slot;
    c->slots[GP_POSITIONS] = positions_slot;
    c->limit = INT64_MAX;
    c->count = GP_UNKNOWN_COUNT;
}

static int64_t tested_size(const gp_compaction *c) {
    return gp_tensor_size(c->spec.masked ? c->mask : c->array);
}

// ---- The pass ----

typedef struct pass {
    gp_compact_spec spec;
    const gp_comparison *comparison;
    gp_sink sink;
    gp_job job;
} pass;

static gp_status compare_and_compact(const gp_queue *queue, const void *spec,
                                     const gp_chunk *chunk) {
    const pass *p = spec;
    const gp_engine *engine = queue->engine;
    const size_t bytes = gp_volume(chunk->extent);
    void *bools = NULL;
    GP_TRY(engine->allocate(queue, bytes, &bools));
    gp_chunk next = *chunk;
    next.in[0] = chunk->in[p->spec.masked];
    next.in[1] = (gp_span){.data = (char *)p->comparison->scalar};
    next.out = gp_dense_span(bools, chunk->extent, 1);
    gp_status status = engine->map(queue, &p->comparison->map, &next);
    next.in[0] = chunk->in[0];
    next.in[p->spec.masked] = next.out;
    if (status == GP_OK) status = engine->compact(queue, &p->spec, &next);
    return gp_first_failure(status, engine->release(queue, bools, bytes));
}

static void start_pass(const gp_queue *queue, const gp_compaction *c, pass *p) {
    p->spec = c->spec;
    p->comparison = c->comparison;
    p->sink = (gp_sink){.on_host = true, .signals = true};
    gp_job *job = &p->job;
    gp_job_start(job, queue, 1 + c->spec.masked);
    job->primitive = c->comparison == NULL ? queue->engine->compact : compare_and_compact;
    job->spec = c->comparison == NULL ? (const void *)&p->spec : p;
    job->looks_up = c->comparison != NULL && c->comparison->scalar != NULL;
    job->sink = &p->sink;
    job->needs_dense = true;
    gp_group_operand(c->array, c->array->shape, 0, c->array->ndim, &job->in[0]);
    job->in[0].engine_dtype = c->spec.dtype;
    if (!c->spec.masked) return;
    gp_group_operand(c->mask, c->mask->shape, 0, c->mask->ndim, &job->in[1]);
    job->in[1].engine_dtype = c->comparison == NULL ? GP_BOOL : c->comparison->reads;
}

// ---- The estimate ----

// Thins the operand to at most SAMPLES elements from all over it, and gives their number.
// Those of an expression come in stretches, so that only a few of a file's chunks are read.
static int64_t thin_out(gp_operand *operand) {
    enum { STRETCH = SAMPLES / 128 };
    const int ndim = operand->end[GP_INNER];
    if (operand->source != NULL && operand->dims[ndim - 1].size >= STRETCH) {
        operand->dims[ndim].size = STRETCH;
        operand->dims[ndim].stride = operand->dims[ndim - 1].stride;
        operand->dims[ndim - 1].size /= STRETCH;
        operand->dims[ndim - 1].stride *= STRETCH;
        operand->end[GP_LENGTH] = operand->end[GP_INNER] = ndim + 1;
    }
    int64_t counts[GP_MAX_DIMS] = {0};
    for (int dim = 0; dim < ndim; dim++) counts[dim] = operand->dims[dim].size;
    while (gp_operand_extent(operand, GP_LENGTH) > SAMPLES) {
        int longest = 0;
        for (int dim = 1; dim < ndim; dim++)
            if (operand->dims[dim].size > operand->dims[longest].size) longest = dim;
        operand->dims[longest].size /= 2;
    }
    // An odd step does not fall in with rows whose length is a power of two.
    for (int dim = 0; dim < ndim; dim++)
        operand->dims[dim].stride *= (counts[dim] / operand->dims[dim].size - 1) | 1;
    return gp_operand_extent(operand, GP_LENGTH);
}

// Keeps one of each element that is broadcast, and gives how many are left.
static int64_t drop_repeats(gp_operand *operand) {
    const gp_operand all = *operand;
    memset(operand->end, 0, sizeof operand->end);
    for (int dim = 0; dim < all.end[GP_INNER]; dim++)
        if (all.dims[dim].stride != 0)
            gp_operand_append(operand, GP_LENGTH, all.dims[dim].size, all.dims[dim].stride);
    return gp_operand_extent(operand, GP_LENGTH);
}

// How many survivors there will be. It is very unlikely to be outside these.
typedef struct forecast {
    int64_t least, most;
} forecast;

// Narrows the forecast, where that pays. A much repeated input is counted exactly.
static gp_status estimate(gp_run *run, const gp_queue *queue, const gp_compaction *c, forecast *f) {
    const int64_t least = gp_is_on_gpu(queue) ? LEAST_SAMPLED : LEAST_SAMPLED_ON_CPU;
    if (f->most < least || c->spec.drain != 0) return GP_OK;
    const int64_t size = tested_size(c);
    const bool has_scalar = c->comparison != NULL && c->comparison->scalar != NULL;
    pass p;
    start_pass(has_scalar ? queue : gp_queue_near(run, c->spec.masked ? c->mask : c->array), c, &p);
    gp_operand *tested = &p.job.in[0];
    *tested = p.job.in[c->spec.masked];
    p.spec =
        (gp_compact_spec){.dtype = c->spec.masked ? GP_BOOL : c->spec.dtype, .test = c->spec.test};
    p.job.input_count = 1;
    const int64_t repeats = size / drop_repeats(tested);
    const double samples = repeats >= LEAST_REPEATS ? 0 : (double)thin_out(tested);
    GP_TRY(gp_run_job(run, &p.job));
    if (repeats >= LEAST_REPEATS) {
        f->least = f->most = gp_min(f->most, p.sink.count * repeats);
        return GP_OK;
    }
    const double count = (double)p.sink.count;
    const double error = 5 * sqrt(count) + 10;
    if (count + error < samples)
        f->most = gp_min(f->most, (int64_t)((count + error) / samples * (double)size));
    if (count > error)
        f->least = gp_min(f->most, (int64_t)((count - error) / samples * (double)size));
    return GP_OK;
}

// ---- The lists ----

static gp_status make_list(gp_run *run, gp_compaction *c, int list, int64_t length) {
    const int slot = c->slots[list];
    if (slot == GP_GIVEN) return GP_OK;
    if (list == GP_VALUES && !c->spec.encodes)
        return gp_run_new_like(run, slot, c->array, 1, &length, &c->lists[list]);
    return gp_run_new(run, slot, c->spec.encodes ? GP_I32 : GP_I64, 1, &length, &c->lists[list]);
}

static gp_status fill_lists(gp_run *run, const gp_queue *queue, gp_compaction *c, forecast f) {
    pass p;
    start_pass(queue, c, &p);
    if (tested_size(c) < gp_tensor_size(c->array)) p.job.length = tested_size(c);
    p.sink.capacity = f.most;
    for (int list = 0; list < GP_LISTS; list++) {
        if (c->slots[list] == GP_UNWANTED) continue;
        GP_TRY(make_list(run, c, list, c->lead + f.most));
        const gp_tensor *made = &c->lists[list];
        p.sink.on_host = made->on_host;
        p.sink.size[list] = gp_dtype_size(made->dtype);
        p.sink.data[list] = made->data + c->lead * p.sink.size[list];
        // Pages that are touched and never filled would take memory for nothing.
        if (made->data == run->untouched.start)
            p.job.untouched = (gp_range){made->data, f.least * p.sink.size[list]};
    }
    const bool is_known = c->count != GP_UNKNOWN_COUNT;
    p.sink.unwanted = is_known && !p.sink.on_host;
    // Only an exact count leaves no room although some is allowed.
    const bool keeps_none = f.most == 0 && c->limit > 0;
    if (tested_size(c) > 0 && !keeps_none) GP_TRY(gp_run_job(run, &p.job));
    if (!is_known) c->count = p.sink.count;
    return GP_OK;
}

gp_status gp_collect(gp_run *run, const gp_queue *queue, gp_compaction *c) {
    if (c->count == GP_UNKNOWN_COUNT) {
        const struct gp_block_of_scratch *mark = run->scratch;
        forecast f = {0, gp_min(tested_size(c), c->limit)};
        GP_TRY(estimate(run, queue, c, &f));
        GP_TRY(fill_lists(run, queue, c, f));
        if (gp_min(c->count, c->limit) <= f.most) return GP_OK;
        GP_TRY(gp_run_free_since(run, mark));
    }
    const int64_t kept = gp_min(c->count, c->limit);
    return fill_lists(run, queue, c, (forecast){kept, kept});
}

gp_status gp_compact(gp_run *run, const gp_queue *queue, gp_compaction *c) {
    GP_TRY(gp_collect(run, queue, c));
    for (int list = 0; list < GP_LISTS; list++)
        if (c->slots[list] >= GP_HOST_SCRATCH)
            GP_TRY(gp_run_shorten(run, c->slots[list], c->lead + gp_min(c->count, c->limit),
                                  &c->lists[list]));
    return GP_OK;
}

// ---- Slices along an axis ----

enum { MOST_LISTED_SLICES = 1 << 20 };

static gp_status new_slices(gp_run *run, const gp_tensor *array, int axis, int slot, int64_t count,
                            gp_tensor *result) {
    *result = *array;
    result->shape[axis] = count;
    return gp_run_new_like(run, slot, result, result->ndim, result->shape, result);
}

static bool is_much_repeated(const gp_tensor *array) {
    gp_tensor distinct = *array;
    gp_tensor_unbroadcast(&distinct);
    return gp_tensor_size(&distinct) < gp_tensor_size(array) / LEAST_REPEATS;
}

gp_status gp_compress(gp_run *run, const gp_queue *queue, const gp_tensor *mask,
                      const gp_tensor *array, int axis, int slot, int64_t *count,
                      gp_tensor *result) {
    gp_compaction c;
    if (array->ndim == 1) {
        gp_compaction_start(&c, array, mask, slot, GP_UNWANTED);
        c.count = *count;
        GP_TRY(gp_compact(run, queue, &c));
        *count = c.count;
        *result = c.lists[GP_VALUES];
        return GP_OK;
    }
    gp_tensor lines = *array;
    gp_tensor_slice(&lines, axis, 0, mask->shape[0]);
    // The CPU reads only the slices that it keeps, if their positions take little memory.
    const bool gathers =
        !gp_is_on_gpu(queue) && mask->shape[0] <= MOST_LISTED_SLICES && gp_tensor_is_plain(array);
    if (!array->on_host || !mask->on_host || gathers || is_much_repeated(array)) {
        gp_compaction_start(&c, mask, NULL, GP_UNWANTED, gp_scratch_near(mask));
        c.count = *count;
        GP_TRY(gp_compact(run, gp_queue_near(run, mask), &c));
        GP_TRY(new_slices(run, array, axis, slot, *count = c.count, result));
        GP_TRY(gp_gather(run, queue, &lines, &c.lists[GP_POSITIONS], axis, GP_CLIP, result));
        return gp_run_free(run, &c.lists[GP_POSITIONS]);
    }
    // With the mask repeated for every line, a host array streams.
    if (*count == GP_UNKNOWN_COUNT) GP_TRY(gp_count_nonzero(run, mask, count));
    GP_TRY(new_slices(run, array, axis, slot, *count, result));
    gp_tensor repeated = *mask;
    for (int dim = 0; dim < lines.ndim; dim++)
        if (dim != axis) gp_tensor_insert(&repeated, dim, lines.shape[dim]);
    gp_compaction_start(&c, &lines, &repeated, GP_GIVEN, GP_UNWANTED);
    c.lists[GP_VALUES] = *result;
    c.count = gp_tensor_size(result);
    return gp_compact(run, queue, &c);
}

// ---- The public calls ----

// Splits flat positions in the array into indices. Those along the first axis replace them, and
// `lists` has the address of a list like the positions for each other axis.
static gp_status split_positions(gp_run *run, const gp_tensor *array, const gp_tensor *positions,
                                 char *const *lists) {
    const gp_queue *queue = gp_queue_near(run, positions);
    const int64_t count = positions->shape[0], most = positions->on_host ? GP_HOST_PIECE : count;
    for (int64_t first = 0; first < count; first += most) {
        gp_unraveling spec = {.count = gp_min(most, count - first),
                              .flat = (int64_t *)positions->data + first};
        for (int dim = array->ndim - 1; dim > 0; dim--) {
            spec.axes[spec.axis_count].size = array->shape[dim];
            spec.axes[spec.axis_count++].coordinates = (int64_t *)lists[dim] + first;
            if (dim > 1 && spec.axis_count < GP_MOST_UNRAVELED_AXES) continue;
            GP_TRY(queue->engine->unravel(queue, &spec));
            spec.axis_count = 0;
        }
        if (count > most) GP_TRY(gp_progress_check(&run->progress));
    }
    return GP_OK;
}

gp_status gp_nonzero(gp_run *run, const void *arguments) {
    const gp_nonzero_arguments *a = arguments;
    gp_compaction c;
    gp_compaction_start(&c, &a->array, NULL, GP_UNWANTED, 0);
    GP_TRY(gp_compact(run, &run->queue, &c));
    if (a->is_flat) return GP_OK;
    const gp_tensor *positions = &c.lists[GP_POSITIONS];
    char *lists[GP_MAX_DIMS] = {0};
    for (int dim = 1; dim < a->array.ndim; dim++) {
        gp_tensor indices;
        GP_TRY(gp_run_new(run, dim, GP_I64, 1, positions->shape, &indices));
        lists[dim] = indices.data;
    }
    return split_positions(run, &a->array, positions, lists);
}

gp_status gp_argwhere(gp_run *run, const void *arguments) {
    const gp_tensor *array = arguments;
    gp_compaction c;
    gp_compaction_start(&c, array, NULL, GP_UNWANTED, GP_GIVEN);
    GP_TRY(gp_count_nonzero(run, array, &c.count));
    gp_tensor rows, *rest = &c.lists[GP_POSITIONS];
    GP_TRY(gp_run_new(run, 0, GP_I64, 2, (int64_t[]){array->ndim, c.count}, &rows));
    if (gp_tensor_size(&rows) == 0) return GP_OK;
    *rest = rows;
    gp_tensor_index(rest, 0, 0);
    GP_TRY(gp_compact(run, &run->queue, &c));
    char *lists[GP_MAX_DIMS] = {0};
    for (int dim = 1; dim < array->ndim; dim++) lists[dim] = rows.data + dim * rows.strides[0];
    return split_positions(run, array, rest, lists);
}

gp_status gp_compress_checked(gp_run *run, const void *arguments) {
    const gp_compress_arguments *a = arguments;
    const int64_t length = a->flattens ? gp_tensor_size(&a->array) : a->array.shape[a->axis];
    gp_tensor mask = a->mask;
    int64_t count = 0;
    gp_tensor_slice(&mask, 0, length, gp_max(a->mask.shape[0] - length, 0));
    GP_TRY(gp_count_nonzero(run, &mask, &count));
    if (count > 0)
        return gp_fail(GP_BAD_INDEX, "the condition is true beyond axis %d, which has size %lld",
                       a->axis, (long long)length);
    mask = a->mask;
    gp_tensor_slice(&mask, 0, 0, gp_min(mask.shape[0], length));
    gp_compaction c;
    gp_compaction_start(&c, &a->array, &mask, 0, GP_UNWANTED);
    return a->flattens
               ? gp_compact(run, &run->queue, &c)
               : gp_compress(run, &run->queue, &mask, &a->array, a->axis, 0, &c.count, c.lists);
}

gp_status gp_select_if(gp_run *run, const void *arguments) {
    const gp_select_arguments *a = arguments;
    const bool has_scalar = a->map.operands[1].is_array;
    const bool is_range = !has_scalar && gp_dtype_kind(a->reads[0]) != 'c';
    gp_compaction c;
    gp_compaction_start(&c, &a->array, is_range ? NULL : &a->array, 0,
                        a->wants_positions ? 1 : GP_UNWANTED);
    gp_tensor scalar = a->scalar;
    if (has_scalar) GP_TRY(gp_run_prepare_repeated(run, &run->queue, a->reads[1], &scalar));
    const gp_comparison comparison = {a->map, a->reads[0], scalar.data};
    if (is_range)
        c.spec.test = gp_range_compared(a->array.dtype, a->reads[0], &a->map);
    else
        c.comparison = &comparison;
    return gp_compact(run, &run->queue, &c);
}
