#include "runtime/ops/subscript.h"

#include "runtime/ops/compact.h"
#include "runtime/ops/put.h"
#include "runtime/ops/take.h"

static gp_status replace_masks(gp_run *run, gp_selection *s) {
    s->distinct = s->count == 1 && s->indices->values.dtype == GP_BOOL;
    for (gp_index *index = s->indices; index < s->indices + s->count; index++) {
        gp_tensor *mask = &index->values;
        if (mask->dtype != GP_BOOL) continue;
        gp_compaction c;
        gp_compaction_start(&c, mask, NULL, GP_UNWANTED, gp_scratch_near(mask));
        GP_TRY(gp_compact(run, gp_queue_near(run, mask), &c));
        *mask = c.lists[GP_POSITIONS];
        index->is_known_good = true;
    }
    return gp_selection_find_shape(s);
}

gp_status gp_get_items(gp_run *run, const void *arguments) {
    gp_selection *s = ((const gp_subscript_arguments *)arguments)->selection;
    const gp_tensor *mask = &s->indices->values;
    // A mask of the whole array needs no positions: one compaction moves the elements.
    if (s->count == 1 && mask->dtype == GP_BOOL && mask->ndim == s->array.ndim) {
        gp_compaction c;
        gp_compaction_start(&c, &s->array, mask, 0, GP_UNWANTED);
        return gp_compact(run, &run->queue, &c);
    }
    GP_TRY(replace_masks(run, s));
    return gp_take_selection(run, s, NULL);
}

gp_status gp_set_items(gp_run *run, const void *arguments) {
    const gp_subscript_arguments *a = arguments;
    GP_TRY(replace_masks(run, a->selection));
    return gp_put_selection(run, a->selection, &a->values);
}
