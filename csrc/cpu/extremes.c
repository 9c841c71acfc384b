// The last step of reduce_at's minima and maxima.
#include "core/extremes.h"

#include "cpu/internal.h"

enum { TASK_CELLS = GP_TASK_BYTES / sizeof(uint64_t) };

static void extremes_task(void *context, int64_t task) {
    const gp_extremes *s = context;
    const int64_t end = gp_min((task + 1) * TASK_CELLS, s->flush.table.cells);
    for (int64_t cell = task * TASK_CELLS; cell < end; cell++) gp_flush_extreme(s, cell);
}

gp_status gp_cpu_flush_extremes(const gp_extremes *spec) {
    gp_parallel_for(gp_ceil_div(spec->flush.table.cells, TASK_CELLS), extremes_task, (void *)spec);
    return GP_OK;
}
