// Quantiles of sorted lines, and of sorted groups.
#include "core/group_quantiles.h"
#include "cpu/internal.h"

enum { TASK_RESULTS = 1 << 12 };

static int64_t task_lines(const gp_selecting *s) {
    return gp_ceil_div(TASK_RESULTS, s->wanted.count);
}

static void run_task(void *context, int64_t task) {
    const gp_selecting *s = context;
    const int64_t end = gp_min((task + 1) * task_lines(s), s->lines.count);
    for (int64_t line = task * task_lines(s); line < end; line++)
        gp_read_quantiles(s, line, 0, s->wanted.count);
}

gp_status gp_cpu_interpolate(const gp_interpolation *spec) {
    gp_selecting s = spec->of_sorted;
    gp_parallel_for(gp_ceil_div(s.lines.count, task_lines(&s)), run_task, &s);
    return GP_OK;
}

static void run_cells(void *context, int64_t task) {
    const gp_group_interpolation *spec = context;
    const gp_selecting *s = &spec->of_sorted;
    const int64_t end = gp_min((task + 1) * task_lines(s), s->pitch);
    for (int64_t cell = task * task_lines(s); cell < end; cell++)
        gp_read_quantiles_of_cell(spec, cell, 0, s->wanted.count);
}

gp_status gp_cpu_interpolate_groups(const gp_group_interpolation *spec) {
    const gp_selecting *s = &spec->of_sorted;
    gp_parallel_for(gp_ceil_div(s->pitch, task_lines(s)), run_cells, (void *)spec);
    return GP_OK;
}
