// Products of floats. Keeping the exponent apart (core/scaled.h) costs several times the product
// itself, and changes no bit unless a step leaves the range of the type. So a chunk first tries
// plain arithmetic, and the floating-point flags tell whether it has to be done again.
#include <fenv.h>

#include "cpu/panel.h"
#include "runtime/host_memory.h"

bool gp_take_range_flags(void) {
    const int raised = fetestexcept(FE_OVERFLOW | FE_UNDERFLOW);
    if (raised != 0) (void)feclearexcept(raised);
    return raised != 0;
}

// The carry stays scaled, and the try gets a plain copy of it.
static gp_status try_plainly(const gp_fold_spec *spec, const gp_chunk *chunk,
                             gp_status (*run)(gp_panels *panels), _Atomic bool *left_range) {
    const gp_fold_loops *scaled = &gp_cpu_folds[spec->fold];
    const int64_t lines = chunk->extent[GP_INNER], plain_row = lines * scaled->size;
    const int64_t scaled_row = lines * scaled->monoid->size;
    gp_chunk own = *chunk;
    own.carry = NULL;
    if (chunk->piece > 0 || !chunk->last)
        GP_TRY(gp_host_allocate(gp_bit_length(chunk->piece + 1) * plain_row, &own.carry));
    (void)gp_take_range_flags();
    for (int64_t piece = chunk->piece; piece != 0; piece = gp_next_node(piece)) {
        const int level = gp_lowest_bit(piece);
        scaled->monoid->finish((char *)own.carry + level * plain_row, scaled->size,
                               (char *)chunk->carry + level * scaled_row, lines, &spec->params);
    }
    *left_range = gp_take_range_flags();

    gp_fold_spec plain = *spec;
    plain.fold = (gp_fold)(GP_FOLD_plain_f32 + (spec->fold - GP_FOLD_mul_f32));
    gp_panels panels = gp_panels_of(&plain, &own);
    panels.left_range = left_range;
    const gp_status status = *left_range ? GP_OK : run(&panels);
    if (status == GP_OK && !*left_range && !chunk->last) {
        const int level = gp_node_level(chunk->piece);
        const char *node = (char *)own.carry + level * plain_row;
        scaled->lift((char *)chunk->carry + level * scaled_row, node, node, lines, 0, 0,
                     &spec->params);
    }
    gp_host_release(own.carry);
    return status;
}

gp_status gp_run_on_panels(const gp_fold_spec *spec, const gp_chunk *chunk,
                           gp_status (*run)(gp_panels *panels)) {
    // An initial value is scaled, and a second try needs the input as it was.
    if (GP_FOLD_IS_IN(spec->fold, mul_f32, mul_f64) && !spec->params.has_initial &&
        chunk->out.data != chunk->in[0].data) {
        _Atomic bool left_range = false;
        GP_TRY(try_plainly(spec, chunk, run, &left_range));
        if (!left_range) return GP_OK;
    }
    gp_panels panels = gp_panels_of(spec, chunk);
    return run(&panels);
}
