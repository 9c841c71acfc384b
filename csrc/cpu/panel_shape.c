// Choosing the shape of panels and tiles (panel.h), and how a tile is totalled.
#include "cpu/totals.h"

// A loop across fewer lines than LEAST_ACROSS, or along fewer positions than LEAST_ALONG, is too
// short to vectorise well. A planar fold (totals.h) works along a line only by cutting it in
// pieces.
enum { LEAST_ACROSS = 16, LEAST_ALONG = 48, LEAST_PLANAR_ALONG = 512 };

gp_panels gp_panels_of(const gp_fold_spec *spec, const gp_chunk *chunk) {
    const int64_t *extent = chunk->extent;
    gp_panels p = {.spec = spec, .chunk = chunk, .fold = &gp_cpu_folds[spec->fold]};
    p.monoid = p.fold->monoid;
    const int64_t block = gp_floor_pow2(GP_BLOCK_BYTES / gp_max(p.monoid->size, p.fold->size));
    const bool narrow = extent[GP_INNER] < LEAST_ACROSS, is_planar = gp_fold_is_planar(spec);
    const bool has_rows = extent[GP_OUTER] >= (is_planar ? LEAST_ACROSS : 2);
    const int64_t least_along = is_planar ? LEAST_PLANAR_ALONG : LEAST_ALONG;
    p.along = narrow && (extent[GP_LENGTH] >= (has_rows ? least_along : LEAST_ALONG) ||
                         extent[GP_OUTER] == 1);
    p.step = p.monoid->recurs ? GP_GROUP_BYTES / p.fold->size : p.along ? block : 1;
    p.total_step = gp_step_total;
    p.total_tile = gp_tile_total;
    gp_choose_totals(&p);

    // Rows of a single step are taken many to a panel, which spreads the cost of finishing them.
    const bool groups_rows = extent[GP_INNER] == 1 && has_rows && !p.monoid->recurs &&
                             extent[GP_LENGTH] <= gp_max(p.step, GP_BLOCK_BYTES / p.fold->size);
    p.axis = (narrow && !p.along) || groups_rows ? GP_OUTER : GP_INNER;
    const int64_t task = gp_task_bytes(gp_volume(extent) * p.fold->size) / p.fold->size;
    p.width = gp_min(extent[p.axis], block);
    // Short rows are read with a stride, so a panel of them has to stay in the cache.
    if (p.axis == GP_OUTER) {
        const int64_t fitting = gp_floor_pow2(task / extent[GP_LENGTH]);
        p.width = gp_min(p.width, gp_min(gp_max(fitting, p.along ? 1 : 32), 128));
    }

    const int64_t least_steps = p.axis == GP_OUTER ? gp_ceil_div(extent[GP_LENGTH], p.step)
                                : p.along          ? 1
                                                   : 64 / p.step;
    const int64_t steps =
        gp_max(gp_floor_pow2(task / (p.width * p.step)), (int64_t)1 << gp_ceil_log2(least_steps));
    p.tile = p.step * gp_min(steps, 1 << GP_TILE_LEVELS);
    p.tiles = gp_ceil_div(extent[GP_LENGTH], p.tile);
    p.strips = gp_ceil_div(extent[p.axis], p.width);
    p.count = p.strips * extent[GP_OUTER + GP_INNER - p.axis];
    p.batch = gp_max(task / (p.width * gp_min(p.tile, extent[GP_LENGTH])), 1);
    return p;
}
