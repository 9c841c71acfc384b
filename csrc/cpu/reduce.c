// Reduction along one axis. Threads total the tiles (panel.h), and then finish each panel from
// those.
#include "cpu/operator.h"
#include "cpu/panel.h"
#include "runtime/host_memory.h"

static void reduce_panel(const gp_panels *panels, const gp_tile *last) {
    gp_block total;
    if (panels->tiles == 1)
        panels->total_tile(panels, last, &total);
    else
        gp_panel_total(panels, last, &total);
    if (!panels->chunk->last) {
        gp_tile_pass_on(panels, last, &total);
        return;
    }
    gp_block initial;
    gp_nodes nodes;
    nodes.count = 0;
    gp_chunk_nodes(panels, last, &nodes, &initial);
    gp_nodes_apply(panels, &nodes, &total, last->width);
    const gp_span *out = &panels->chunk->out;
    panels->monoid->finish(gp_tile_at(panels, last, out, 0, -last->start[GP_LENGTH]),
                           out->stride[panels->axis], &total, last->width, &panels->spec->params);
}

gp_status gp_panels_reduce(gp_panels *panels) {
    if (panels->tiles > 1) GP_TRY(gp_panels_total(panels));
    gp_panels_visit(panels, true, reduce_panel);
    gp_host_release(panels->nodes);
    return GP_OK;
}

gp_status gp_cpu_reduce(const gp_fold_spec *spec, const gp_chunk *chunk) {
    if (spec->custom[0] != NULL) return gp_cpu_fold_operator(spec, chunk, GP_REDUCES);
    gp_panels panels = gp_panels_of(spec, chunk);
    return gp_panels_reduce(&panels);
}

size_t gp_accumulator_size(gp_fold fold) { return gp_cpu_folds[fold].monoid->size; }

void gp_lift_value(const gp_fold_spec *spec, const gp_value *element, void *accumulator) {
    gp_cpu_folds[spec->fold].lift(accumulator, element, element, 1, 0, 0, &spec->params);
}

gp_value gp_finish_value(const gp_fold_spec *spec, const void *accumulator) {
    gp_value element = {{0}};
    gp_cpu_folds[spec->fold].monoid->finish((char *)&element, 0, accumulator, 1, &spec->params);
    return element;
}
