#include "runtime/ops/search.h"

#include "core/checked_search.h"
#include "core/search.h"
#include "runtime/ops/alarm.h"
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

// Views both with three dimensions, if no more are left once the keys' are merged where they can
// be. An engine then reads a view of keys in place.
static bool view_as_box(gp_tensor *keys, gp_tensor *places) {
    int64_t shape[GP_RANK] = {1, 1, 1}, next = 0;
    int axis = GP_RANK;
    for (int dim = keys->ndim - 1; dim >= 0; dim--) {
        if (keys->shape[dim] == 1) continue;
        if ((axis == GP_RANK || keys->strides[dim] != next) && axis-- == 0) return false;
        shape[axis] *= keys->shape[dim];
        next = keys->strides[dim] * keys->shape[dim];
    }
    return axis < GP_INNER && gp_tensor_is_dense(places) &&
           gp_tensor_reshape(keys, GP_RANK, shape) && gp_tensor_reshape(places, GP_RANK, shape);
}

// The spec is a pointer to one that may be changed. Only the first chunk checks the table.
static gp_status search_and_check_once(const gp_queue *queue, const void *spec,
                                       const gp_chunk *chunk) {
    gp_checked_search *checked = *(gp_checked_search *const *)spec;
    const gp_status status = queue->engine->search_and_check(queue, checked, chunk);
    checked->report = (gp_index_report){0};
    return status;
}

static gp_status run_checking(gp_run *run, gp_job *job, bool *is_rising) {
    const gp_search_spec *search = job->spec;
    gp_alarm alarm;
    GP_TRY(gp_set_alarm(&run->queue, &alarm));
    gp_status status = gp_expect_signal(&alarm);
    gp_checked_search checked = {*search, alarm.report};
    gp_checked_search *changing = &checked;
    job->primitive = search_and_check_once;
    job->spec = (const void *)&changing;
    if (status == GP_OK) status = gp_run_job(run, job);
    job->spec = search;
    GP_TRY(gp_read_alarm(&alarm, status));
    *is_rising = !alarm.rang;
    return GP_OK;
}

gp_status gp_search_into(gp_run *run, const gp_queue *queue, const gp_search_arguments *a,
                         const gp_tensor *places) {
    if (gp_tensor_size(places) == 0) return GP_OK;
    gp_tensor table = a->table, keys = a->keys;
    if (a->answer != GP_PLACE) GP_TRY(sort_table(run, &table));
    const int64_t length = table.shape[0];
    gp_tensor_unbroadcast(&table);
    // With a long stride, the elements that every search meets would share a few sets of a cache.
    const bool packs =
        !gp_is_on_gpu(queue) && table.shape[0] <= gp_min(gp_tensor_size(&keys), GP_HOST_PIECE);
    GP_TRY((packs ? gp_run_bring_dense : gp_run_bring)(run, queue, &table));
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
    gp_job job;
    gp_job_start(&job, queue, 1);
    job.primitive = queue->engine->search;
    job.spec = &spec;
    job.looks_up = true;
    gp_tensor out = *places;
    const bool is_box = keys.on_host != gp_is_on_gpu(queue) && gp_tensor_is_plain(&keys) &&
                        view_as_box(&keys, &out);
    gp_group_operand(&keys, keys.shape, is_box, keys.ndim - is_box, &job.in[0]);
    gp_group_operand(&out, keys.shape, is_box, keys.ndim - is_box, &job.out);
    job.in[0].engine_dtype = spec.keys;
    return a->is_rising == NULL ? gp_run_job(run, &job) : run_checking(run, &job, a->is_rising);
}

gp_status gp_search(gp_run *run, const void *arguments) {
    const gp_search_arguments *a = arguments;
    gp_tensor places;
    GP_TRY(gp_run_new(run, 0, a->answer == GP_PLACE ? GP_I64 : GP_BOOL, a->keys.ndim, a->keys.shape,
                      &places));
    // A long table of the host is not worth uploading for a few keys.
    enum { SPARSE = 64, LEAST_SPARSE_SIZE = 1 << 17 };
    const int64_t length = gp_tensor_size(&a->table);
    const bool stays = run->on_host && a->answer == GP_PLACE && length >= LEAST_SPARSE_SIZE &&
                       length / SPARSE >= gp_tensor_size(&a->keys);
    return gp_search_into(run, stays ? gp_queue_near(run, &a->table) : &run->queue, a, &places);
}
