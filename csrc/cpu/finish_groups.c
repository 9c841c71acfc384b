// Working out group_reduce's results from its accumulators (core/finish_groups.h).
#include "core/finish_groups.h"
#include "cpu/internal.h"

enum { TASK_ELEMENTS = 4096 };

GP_FUSED static void finish_task(void *context, int64_t task) {
    const gp_finishing *f = context;
    const int64_t end = gp_min((task + 1) * TASK_ELEMENTS, f->groups * f->values.width);
    for (int64_t element = task * TASK_ELEMENTS; element < end; element++) {
        if (f->formula == GP_AS_MEASURED)
            gp_finish_element(f, GP_AS_MEASURED, element);
        else if (f->formula <= GP_AVERAGE)
            gp_finish_element(f, GP_SUMMED, element);
        else
            gp_finish_element(f, GP_VARIANCE, element);
    }
}

gp_status gp_cpu_finish_groups(const gp_finishing *spec) {
    gp_parallel_for(gp_ceil_div(spec->groups * spec->values.width, TASK_ELEMENTS), finish_task,
                    (void *)spec);
    return GP_OK;
}
