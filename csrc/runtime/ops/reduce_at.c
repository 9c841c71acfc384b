#include "runtime/ops/reduce_at.h"

#include <stdlib.h>

#include "core/extremes.h"
#include "core/ravel.h"
#include "runtime/binning.h"
#include "runtime/ops/add_in_place.h"
#include "runtime/ops/aggregator.h"
#include "runtime/ops/compact.h"
#include "runtime/ops/count.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/table.h"
#include "runtime/ops/take.h"

// With this many rows for each index, the table has a row for each index instead.
enum { SPARSE = 4 };

// A *bin* is a row of the table. The coordinates' flat index is the bin of each row of values.
typedef struct update {
    gp_tensor target, values;
    gp_coordinates coordinates;
    int64_t bins;
    gp_tensor *rows; // NULL, or the row of the target for each bin
    bool is_checked; // or they need no check
} update;

// ---- The indices ----

static gp_status list_positions(gp_run *run, gp_tensor *mask) {
    gp_compaction c;
    gp_compaction_start(&c, mask, NULL, GP_UNWANTED, gp_scratch_near(mask));
    GP_TRY(gp_compact(run, gp_queue_near(run, mask), &c));
    *mask = c.lists[GP_POSITIONS];
    return GP_OK;
}

static gp_status check_indices(gp_run *run, update *u) {
    const gp_coordinates *c = &u->coordinates;
    for (int k = 0; k < c->count && !u->is_checked; k++) {
        bool are_good = false;
        GP_TRY(gp_screen_indices(run, &c->indices[k], c->axes[k].size, &are_good));
        if (!are_good) GP_TRY(gp_name_bad_index(run, &c->indices[k], 0, c->axes[k].size, k));
    }
    u->is_checked = true;
    return GP_OK;
}

// The shape of target[indices], as that of a tensor with no data.
static gp_status find_selected(const update *u, gp_tensor *selected) {
    const gp_coordinates *c = &u->coordinates;
    *selected = c->indices[0];
    GP_TRY(gp_check_rank(selected->ndim + u->target.ndim - c->count));
    for (int dim = c->count; dim < u->target.ndim; dim++)
        gp_tensor_insert(selected, selected->ndim, u->target.shape[dim]);
    return GP_OK;
}

// Gives the values as many dimensions as target[indices] has.
static gp_status align_values(update *u) {
    gp_tensor selected, *values = &u->values;
    GP_TRY(find_selected(u, &selected));
    char given[GP_SHAPE_TEXT], wanted[GP_SHAPE_TEXT];
    if (!gp_tensor_broadcasts_to(values, selected.ndim, selected.shape))
        return gp_fail(GP_BAD_VALUE, "values of shape %s do not broadcast to %s",
                       gp_shape_text(values->ndim, values->shape, given),
                       gp_shape_text(selected.ndim, selected.shape, wanted));
    while (values->ndim < selected.ndim) gp_tensor_insert(values, 0, 1);
    return GP_OK;
}

// ---- Few indices into a large target ----

// Makes the indexed axes of the target one, and weighs the coordinates to suit. So that this works
// for any strides, the new axis has a row at every place where one might start.
static void join_axes(gp_tensor *target, gp_coordinates *c) {
    int64_t bits = GP_WIDEST_ELEMENT, size = 1;
    for (int k = 0; k < c->count; k++) bits |= target->strides[k];
    const int64_t step = bits & -bits;
    for (int k = 0; k < c->count; k++) {
        c->axes[k].weight = target->strides[0] / step;
        const int64_t reach = c->axes[k].weight * (c->axes[k].size - 1);
        c->origin -= gp_min(reach, 0);
        size += labs(reach);
        gp_tensor_index(target, 0, 0);
    }
    gp_tensor_insert(target, 0, size);
    target->strides[0] = step;
    target->data -= c->origin * step;
}

// Gives the table a bin for each index. All the occurrences of an index use the same one of those.
static gp_status renumber(gp_run *run, update *u, gp_tensor *rows) {
    gp_coordinates *c = &u->coordinates;
    const gp_queue *queue = gp_queue_near(run, c->count > 1 ? &u->target : c->indices);
    gp_tensor flat;
    GP_TRY(gp_ravel_to_scratch(run, queue, c, NULL, &flat));
    *rows = flat;
    if (c->count > 1) {
        join_axes(&u->target, c);
        GP_TRY(gp_ravel_to_scratch(run, queue, c, NULL, rows));
    }
    gp_tensor claims;
    GP_TRY(gp_claim_bins(run, &flat, u->bins, &claims));
    GP_TRY(gp_run_new(run, gp_scratch_near(&flat), GP_I64, flat.ndim, flat.shape, c->indices));
    const int64_t nowhere[] = {GP_NOWHERE, GP_NOWHERE}; // which an ignored index stays
    gp_value fill;
    memcpy(&fill, nowhere, sizeof fill);
    GP_TRY(gp_gather_or_fill(run, queue, &claims, &flat, fill, c->indices));
    gp_tensor_flatten(rows);
    u->rows = rows;
    u->bins = rows->shape[0];
    *c = (gp_coordinates){1, c->indices, .axes = {{.size = u->bins, .weight = 1}}};
    return gp_run_free(run, &claims);
}

// ---- Sums ----

static gp_status add(gp_run *run, const update *u) {
    const gp_coordinates *c = &u->coordinates;
    gp_tally tally = {.keys = c->indices[0],
                      .weights = u->values,
                      .rows = u->rows,
                      .updates = true,
                      .may_wait = !c->ignores_bad};
    if (c->count > 1) {
        tally.coordinates = c;
        tally.keys.dtype = GP_I64;
        gp_tensor_lay_out(&tally.keys, c->indices->ndim, c->indices->shape);
    }
    // A key that is no bin is left out. A uint64 is never negative, although its bits may look so.
    tally.bins = gp_bins_for_keys(tally.keys.dtype, u->bins, tally.keys.dtype != GP_U64);
    return gp_accumulate(run, &tally, &u->target);
}

// ---- Minima and maxima ----

// The dtype in which values are compared with each other, and then with the target. Its lowest and
// highest values must beat no element of the target, since one of them stands for no value.
static gp_dtype compared_as(gp_dtype values, gp_dtype target) {
    if (gp_dtype_is_inexact(target)) return gp_dtype_is_inexact(values) ? values : GP_F64;
    if (target == GP_U64) return GP_U64;
    return values == GP_U64 && gp_dtype_kind(target) == 'i' ? GP_I64 : values;
}

static bool is_ready(const gp_run *run, const gp_tensor *t, gp_dtype dtype) {
    return t->on_host != gp_is_on_gpu(&run->queue) && t->dtype == dtype && gp_tensor_is_dense(t);
}

// Unchecked indices serve as codes as they are, and the aggregator notes any that is none.
static gp_status aggregate(gp_run *run, const update *u, gp_aggregator *aggregator) {
    const gp_tensor *indices = u->coordinates.indices;
    const gp_dtype dtype = indices->dtype <= GP_I32 ? GP_I32 : GP_I64;
    const bool are_codes = !u->is_checked || u->rows != NULL;
    int64_t most = gp_aggregator_most_rows(aggregator);
    if (!are_codes || !is_ready(run, indices, dtype) ||
        !is_ready(run, &u->values, aggregator->values.dtype))
        most = gp_min(most, gp_ceil_div(gp_elements_at_once(run), aggregator->values.width));
    for (gp_pieces p = gp_first_piece(indices, 0, indices->ndim, most); p.size > 0;
         gp_next_piece(&p)) {
        const struct gp_block_of_scratch *mark = run->scratch;
        gp_tensor codes = *indices, values = u->values;
        gp_tensor_take_piece(&codes, &p);
        gp_tensor_take_piece(&values, &p);
        GP_TRY(are_codes ? gp_run_bring_dense_as(run, &run->queue, dtype, &codes)
                         : gp_ravel_to_scratch(run, &run->queue, &u->coordinates, &p, &codes));
        gp_tensor_flatten(&codes);
        GP_TRY(gp_aggregator_add(run, aggregator, &codes, &values, !u->is_checked));
        GP_TRY(gp_run_free_since(run, mark));
        if (p.size < p.total) GP_TRY(gp_progress_report(&run->progress, p.start + p.size, p.total));
    }
    return GP_OK;
}

// As a rule every index is a bin, and then the one pass is also their check. If not, they are
// checked and all go in again, since a value that comes twice changes no extreme.
static gp_status check_and_aggregate(gp_run *run, update *u, gp_aggregator *aggregator) {
    if (!u->is_checked) {
        gp_tensor alarm;
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 0, NULL, &alarm));
        GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &alarm));
        aggregator->left_out = (int64_t *)alarm.data;
        GP_TRY(aggregate(run, u, aggregator));
        int64_t rang = 0;
        GP_TRY(gp_run_read(run, &alarm, &rang));
        if (rang == 0) return GP_OK;
        GP_TRY(check_indices(run, u));
    }
    return aggregate(run, u, aggregator);
}

static gp_status find_extremes(gp_run *run, update *u, bool lowest) {
    gp_tensor selected;
    GP_TRY(find_selected(u, &selected));
    gp_tensor_unbroadcast(&u->values);
    if (gp_tensor_size(&u->values) < gp_tensor_size(&selected))
        GP_TRY(gp_run_prepare_repeated(run, &run->queue, u->values.dtype, &u->values));
    gp_tensor_broadcast(&u->values, selected.ndim, selected.shape);
    int64_t shape[] = {gp_tensor_size(u->coordinates.indices), 1};
    for (int dim = u->coordinates.count; dim < u->target.ndim; dim++)
        shape[1] *= u->target.shape[dim];
    gp_group_request request = {.values = {.dtype = compared_as(u->values.dtype, u->target.dtype),
                                           .ndim = 2,
                                           .shape = {shape[0], shape[1]}},
                                .count = 1,
                                .operations = {lowest ? GP_GROUP_min : GP_GROUP_max}};
    gp_aggregator aggregator;
    GP_TRY(gp_aggregator_start(&request, &aggregator));
    aggregator.count = 1; // times would be counted too, which only the aggregator's results need
    GP_TRY(gp_aggregator_reserve(run, &aggregator, u->bins));
    GP_TRY(check_and_aggregate(run, u, &aggregator));

    gp_extremes spec = {.keyed = aggregator.values.dtype, .lowest = lowest};
    gp_tensor peaks =
        gp_engine_list(run, aggregator.accumulators->peaks, GP_U64, u->bins * shape[1]);
    gp_aim_flush(&spec.flush, &u->target);
    spec.flush.table.cells = peaks.shape[0];
    const gp_queue *queue = gp_queue_near(run, &u->target);
    GP_TRY(gp_bring_table(run, queue, &spec.flush.table, &peaks, &spec.flush));
    GP_TRY(gp_bring_rows(run, queue, u->rows, &spec.flush));
    run->caller.begin_update(run->caller.context);
    return queue->engine->flush_extremes(queue, &spec);
}

gp_status gp_reduce_at(gp_run *run, const void *arguments) {
    const gp_reduce_at_arguments *a = arguments;
    update u = {a->target,
                a->values,
                {.count = a->count, .indices = a->indices, .ignores_bad = a->ignores_bad},
                .is_checked = true};
    gp_coordinates *c = &u.coordinates;
    for (int k = 0; k < c->count; k++) {
        c->axes[k].size = u.target.shape[k];
        if (c->indices[k].dtype == GP_BOOL)
            GP_TRY(list_positions(run, &c->indices[k]));
        else
            u.is_checked = a->ignores_bad;
    }
    u.bins = gp_weigh_axes(c, true);
    GP_TRY(gp_broadcast_coordinates(c, GP_BAD_INDEX));
    GP_TRY(align_values(&u));
    const int64_t size = gp_tensor_size(c->indices);
    if (size == 0) return GP_OK;
    if (gp_tensor_size(&u.target) == 0) return check_indices(run, &u);
    const bool is_sparse = size < gp_ceil_div(u.bins, SPARSE);
    const bool may_add_in_place = a->operation == GP_ADD && a->is_apart;
    bool is_done = false;
    if (may_add_in_place && !u.is_checked)
        GP_TRY(gp_add_in_place(run, c, &u.values, &u.target, GP_UPDATES_IF_GOOD, &is_done));
    if (is_done) return GP_OK;
    if (is_sparse || a->operation == GP_ADD || c->count > 1) GP_TRY(check_indices(run, &u));
    if (may_add_in_place)
        GP_TRY(gp_add_in_place(run, c, &u.values, &u.target, GP_UPDATES_AT_INDICES, &is_done));
    if (is_done) return GP_OK;
    gp_tensor rows;
    if (is_sparse) GP_TRY(renumber(run, &u, &rows));
    return a->operation == GP_ADD ? add(run, &u) : find_extremes(run, &u, a->operation == GP_MIN);
}
