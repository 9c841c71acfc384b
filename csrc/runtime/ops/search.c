#include "runtime/ops/search.h"

#include "core/search.h"
#include "runtime/ops/sort.h"

static gp_status sort_table(gp_run *run, gp_tensor *table) {
    const int slots[] = {[GP_VALUES] = GP_SCRATCH, [GP_POSITIONS] = GP_UNWANTED};
    gp_tensor sorted[GP_LISTS];
    gp_tensor_unbroadcast(table);
    GP_TRY(gp_flatten_to_line(run, &run->queue, table));
    GP_TRY(gp_sort_lines(run, table, gp_ordering_of(table->dtype, false), table->shape[0], slots,
                         sorted));
    *table = sorted[GP_VALUES];
    return GP_OK;
}

gp_status gp_search_into(gp_run *run, const gp_queue *queue, const gp_search_arguments *a,
                         const gp_tensor *places) {
    if (gp_tensor_size(places) == 0) return GP_OK;
    gp_tensor table = a->table, keys = a->keys;
    if (a->answer != GP_PLACE) GP_TRY(sort_table(run, &table));
    const int64_t length = table.shape[0];
    gp_tensor_unbroadcast(&table);
    GP_TRY(gp_run_bring(run, queue, &table));
    // One key from the host travels as a kernel's argument, so a table on the GPU needs no wait.
    if (keys.on_host && keys.ndim == 0 && !run->on_host) GP_TRY(gp_run_upload_inline(run, &keys));

    const bool foreign = gp_changes_unit(a->unit) || !gp_converts_exactly(keys.dtype, table.dtype);
    const gp_search_spec spec = {
        .ordering = gp_ordering_of(table.dtype, false),
        .table = table.data,
        .length = length,
        .step = table.shape[0] > 1 ? table.strides[0] / gp_dtype_size(table.dtype) : 0,
        .answer = a->answer,
        .right = a->right,
        .foreign = foreign,
        .dtype = table.dtype,
        .keys = foreign ? gp_foreign_dtype(keys.dtype) : table.dtype,
        .unit = a->unit,
    };
    gp_plan plan;
    gp_plan_start(&plan, keys.ndim, keys.shape, NULL, gp_all_axes(keys.ndim), GP_SAME);
    gp_job job;
    gp_job_start(&job, queue, 1);
    job.primitive = queue->engine->search;
    job.spec = &spec;
    job.looks_up = true;
    gp_plan_input(&plan, &keys, keys.strides, spec.keys, &job.in[0]);
    gp_plan_output(&plan, places, places->dtype, &job.out);
    return gp_run_job(run, &job);
}

gp_status gp_search(gp_run *run, const void *arguments) {
    const gp_search_arguments *a = arguments;
    gp_tensor places;
    GP_TRY(gp_run_new(run, 0, a->answer == GP_PLACE ? GP_I64 : GP_BOOL, a->keys.ndim, a->keys.shape,
                      &places));
    return gp_search_into(run, &run->queue, a, &places);
}
