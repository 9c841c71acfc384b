#include "runtime/ops/matchable.h"

#include "core/search.h"
#include "runtime/ops/compact.h"
#include "runtime/ops/passes.h"

static bool is_always_matchable(gp_dtype from, gp_dtype to) {
    return gp_converts_exactly(from, to) && from != GP_TIME && gp_dtype_kind(from) != 'f';
}

// `matchable` is made when a column first needs it, and has a bool for each row.
static gp_status convert(gp_run *run, gp_dtype dtype, gp_unit_change unit, gp_tensor *column,
                         gp_tensor *matchable) {
    if (column->shape[0] == 0 || is_always_matchable(column->dtype, dtype))
        return gp_run_bring_dense_as(run, &run->queue, dtype, column);
    if (matchable->data == NULL) {
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_BOOL, 1, column->shape, matchable));
        GP_TRY(gp_pass_fill(run, gp_integer_as(GP_BOOL, 1), matchable));
    }
    const gp_tensor given = *column;
    gp_tensor wide = given;
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, gp_foreign_dtype(given.dtype), &wide));
    GP_TRY(gp_run_new(run, GP_SCRATCH, dtype, 1, given.shape, column));
    const gp_exact_cast cast = {
        .search = {.ordering = gp_ordering_of(dtype, false),
                   .dtype = dtype,
                   .keys = wide.dtype,
                   .unit = unit},
        .count = given.shape[0],
        .from = (const uint64_t *)wide.data,
        .to = column->data,
        .is_exact = (uint8_t *)matchable->data,
    };
    GP_TRY(run->queue.engine->cast_exactly(&run->queue, &cast));
    return gp_run_free_copy(run, &wide, &given);
}

gp_status gp_keep_matchable(gp_run *run, const gp_tensor *probes, const gp_unit_change *units,
                            int64_t count, gp_tensor *columns, gp_tensor *rows) {
    gp_tensor matchable = {0};
    if (rows != NULL) rows->data = NULL;
    for (int64_t k = 0; k < count; k++)
        GP_TRY(convert(run, probes[k].dtype, units[k], &columns[k], &matchable));
    if (matchable.data == NULL) return GP_OK;
    int64_t kept = 0;
    GP_TRY(gp_count_nonzero(run, &matchable, &kept));
    for (int64_t k = 0; k < count && kept < matchable.shape[0]; k++) {
        const gp_tensor all = columns[k];
        gp_compaction c;
        gp_compaction_start(&c, &all, &matchable, GP_SCRATCH,
                            k == 0 && rows != NULL ? GP_SCRATCH : GP_UNWANTED);
        c.count = kept;
        GP_TRY(gp_compact(run, &run->queue, &c));
        GP_TRY(gp_run_free(run, &all));
        columns[k] = c.lists[GP_VALUES];
        if (k == 0 && rows != NULL) *rows = c.lists[GP_POSITIONS];
    }
    return gp_run_free(run, &matchable);
}
