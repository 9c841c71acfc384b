// Finding and counting the cells of points. Each thread counts in a private copy of a small grid,
// and the copies are then merged. One thread alone fills a large grid.
#include <string.h>

#include "core/grid.h"
#include "cpu/locate.h"
#include "runtime/host_memory.h"

enum { BLOCK = GP_LOCATED_BLOCK, TASK_CELLS = GP_TASK_BYTES / sizeof(int64_t) };

// gp_line_of_point for each point, with no division for each.
static void start_at_lines(const gp_points *p, int64_t first, int64_t count, int64_t *cells) {
    const int64_t inner = p->inner, length = p->length, element = p->first + first;
    int64_t column = element % inner, row = element / inner % length;
    int64_t outer = gp_line_of_point(p, first) - column;
    for (int64_t k = 0; k < count; k++) {
        cells[k] = outer + column;
        if (++column < inner) continue;
        column = 0;
        if (++row == length) row = 0, outer += p->outer_step;
    }
}

GP_VECTORISED static void add_bins(int64_t *restrict cells, const int64_t *bins, int64_t count,
                                   int64_t step) {
    for (int64_t k = 0; k < count; k++)
        cells[k] = (cells[k] | bins[k]) < 0 ? GP_NO_BIN : cells[k] + bins[k] * step;
}

static void find_cells(const gp_points *p, int64_t first, int64_t count, int64_t *cells) {
    if (p->length > 0)
        start_at_lines(p, first, count, cells);
    else
        memset(cells, 0, count * sizeof *cells);
    for (const gp_coordinate *c = p->coordinates; c < p->coordinates + p->rank; c++) {
        int64_t bins[BLOCK];
        gp_list_cells(&c->bins, c->data + first * c->stride, c->stride, count, bins);
        add_bins(cells, bins, count, c->step);
    }
}

static void locate_task(void *context, int64_t task) {
    const gp_points *p = context;
    const int64_t end = gp_min((task + 1) * TASK_CELLS, p->count);
    for (int64_t first = task * TASK_CELLS; first < end; first += BLOCK)
        find_cells(p, first, gp_min(end - first, BLOCK), p->found + first);
}

gp_status gp_cpu_locate(const gp_points *spec) {
    gp_parallel_for(gp_ceil_div(spec->count, TASK_CELLS), locate_task, (void *)spec);
    return GP_OK;
}

typedef struct count_work {
    const gp_points *points;
    int64_t tasks, pitch;
    uint32_t *copies; // for each task but the first, `pitch` apart
} count_work;

static void count_task(void *context, int64_t task) {
    const count_work *work = context;
    const gp_points *p = work->points;
    const int64_t share = gp_ceil_div(p->count, work->tasks);
    const int64_t end = gp_min((task + 1) * share, p->count);
    uint64_t *counts = p->counts;
    uint32_t *copy = task == 0 ? NULL : work->copies + (task - 1) * work->pitch;
    if (copy != NULL) memset(copy, 0, p->cells * sizeof *copy);
    for (int64_t first = task * share; first < end; first += BLOCK) {
        const int64_t count = gp_min(end - first, BLOCK);
        int64_t cells[BLOCK];
        find_cells(p, first, count, cells);
        const gp_cells found = {cells, count, p->cells, 0};
        if (copy == NULL) {
            GP_EACH_CELL(found, counts[cell]++)
        } else {
            GP_EACH_CELL(found, copy[cell]++)
        }
    }
}

static void merge_task(void *context, int64_t task) {
    const count_work work = *(const count_work *)context;
    uint64_t *counts = work.points->counts;
    const int64_t end = gp_min((task + 1) * TASK_CELLS, work.points->cells);
    for (int64_t copy = 0; copy < work.tasks - 1; copy++)
        for (int64_t cell = task * TASK_CELLS; cell < end; cell++)
            counts[cell] += work.copies[copy * work.pitch + cell];
}

gp_status gp_cpu_count_points(const gp_points *spec) {
    // Copies do not share a cache line.
    count_work work = {spec, gp_counting_tasks(spec->count, spec->cells),
                       spec->cells + GP_CACHE_LINE / (int64_t)sizeof(uint32_t), NULL};
    if (work.tasks > 1)
        GP_TRY(gp_host_allocate((work.tasks - 1) * work.pitch * sizeof(uint32_t),
                                (void **)&work.copies));
    gp_parallel_for(work.tasks, count_task, &work);
    if (work.tasks > 1) gp_parallel_for(gp_ceil_div(spec->cells, TASK_CELLS), merge_task, &work);
    gp_host_release(work.copies);
    return GP_OK;
}
