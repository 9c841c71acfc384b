#include "runtime/substitution.h"

#include "core/formula.h"
#include "runtime/operand.h"
#include "runtime/values.h"

// The scratch has two arrays: the elements that are kept, and a *second* one. That has a flag for
// each element that is a number, and later the converted elements.
static int second_size(const gp_recipe *recipe) {
    const gp_substitution *s = &recipe->substitution;
    return s->folded != recipe->reads ? gp_dtype_size(s->folded) : s->of_nan;
}

int gp_substitution_size(const gp_recipe *recipe) {
    return gp_dtype_size(recipe->reads) + second_size(recipe);
}

static gp_status map(const gp_queue *queue, gp_map_spec spec, const gp_chunk *chunk, gp_span first,
                     gp_span second, gp_span out) {
    gp_chunk step = *chunk;
    step.in[0] = first;
    step.in[1] = second;
    step.out = out;
    return queue->engine->map(queue, &spec, &step);
}

// Real floats need no flags.
static gp_status replace_nans(const gp_queue *queue, const gp_recipe *recipe, const gp_chunk *chunk,
                              gp_span from, gp_span to) {
    const gp_dtype dtype = recipe->reads;
    const gp_fused_formula formula = {.kind = GP_REPLACE,
                                      .dtype = dtype,
                                      .parameters = {recipe->substitution.neutral,
                                                     gp_real_as(dtype, INFINITY),
                                                     gp_real_as(dtype, -INFINITY)}};
    gp_chunk step = *chunk;
    step.in[0] = from;
    step.out = to;
    return queue->engine->formula(queue, &formula, &step);
}

// Points `kept` to the elements to fold.
static gp_status substitute(const gp_queue *queue, const gp_recipe *recipe, const gp_chunk *chunk,
                            gp_span *kept) {
    const gp_substitution *s = &recipe->substitution;
    const int64_t count = gp_volume(chunk->extent);
    const int size = gp_dtype_size(recipe->reads);
    // The wider array comes first, so that both are aligned.
    const bool widens = second_size(recipe) > size;
    char *second = chunk->spare + (widens ? 0 : count * size);
    *kept = gp_dense_span(chunk->spare + (widens ? count * second_size(recipe) : 0), chunk->extent,
                          size);

    const gp_map_spec choice = {gp_choice_of(recipe->reads),
                                0,
                                {{.is_array = true}, {.constant = s->neutral}, {true, 1, {{0}}}}};
    if (s->of_masked) GP_TRY(map(queue, choice, chunk, chunk->in[0], chunk->in[1], *kept));
    if (!s->of_nan) return GP_OK;

    const gp_span source = s->of_masked ? *kept : chunk->in[0];
    if (gp_dtype_kind(recipe->reads) == 'f') {
        GP_TRY(replace_nans(queue, recipe, chunk, source, *kept));
    } else {
        const gp_map_spec is_number = {
            gp_testing_map(recipe->reads), GP_EQUAL, {{.is_array = true}, {.is_array = true}}};
        const gp_span flags = gp_dense_span(second, chunk->extent, 1);
        GP_TRY(map(queue, is_number, chunk, source, source, flags));
        GP_TRY(map(queue, choice, chunk, source, flags, *kept));
    }
    if (s->folded == recipe->reads) return GP_OK;

    const gp_chunk flat = {.extent = {1, count, 1},
                           .in = {*kept},
                           .out = gp_dense_span(second, chunk->extent, second_size(recipe))};
    *kept = flat.out;
    return queue->engine->cast(queue, &(gp_cast_spec){recipe->reads, s->folded}, &flat);
}

static gp_status fold(const gp_queue *queue, gp_primitive primitive, const gp_recipe *recipe,
                      const gp_chunk *chunk) {
    gp_chunk plain = *chunk;
    plain.in[1] = (gp_span){0};
    GP_TRY(substitute(queue, recipe, chunk, &plain.in[0]));
    return primitive(queue, &recipe->spec, &plain);
}

gp_status gp_reduce_substituted(const gp_queue *queue, const void *recipe, const gp_chunk *chunk) {
    return fold(queue, queue->engine->reduce, recipe, chunk);
}

gp_status gp_scan_substituted(const gp_queue *queue, const void *recipe, const gp_chunk *chunk) {
    return fold(queue, queue->engine->scan, recipe, chunk);
}
