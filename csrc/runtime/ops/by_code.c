#include "runtime/ops/by_code.h"

#include "runtime/ops/sort.h"
#include "runtime/ops/take.h"

gp_status gp_sort_by_code(gp_run *run, const gp_tensor *codes, const gp_tensor *ranks,
                          int64_t groups, gp_tensor lists[GP_LISTS]) {
    const gp_dtype dtype = groups <= UINT8_MAX + 1    ? GP_U8
                           : groups <= UINT16_MAX + 1 ? GP_U16
                           : groups <= INT32_MAX      ? GP_I32
                                                      : GP_I64;
    gp_tensor narrow = ranks == NULL ? *codes : *ranks;
    GP_TRY(gp_run_bring_dense_as(run, &run->queue, dtype, &narrow));
    if (ranks != NULL) {
        const gp_tensor table = narrow;
        GP_TRY(gp_run_new(run, GP_SCRATCH, dtype, 1, codes->shape, &narrow));
        GP_TRY(gp_gather(run, &run->queue, &table, codes, 0, GP_CLIP, &narrow));
        GP_TRY(gp_run_free_copy(run, &table, ranks));
    }
    if (narrow.data != codes->data) GP_TRY(gp_run_free(run, codes));
    return gp_sort_lines(run, &narrow, gp_ordering_of(dtype, false), narrow.shape[0],
                         (int[]){GP_SCRATCH, GP_SCRATCH}, lists);
}
