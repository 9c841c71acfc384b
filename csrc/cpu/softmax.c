// softmax (core/softmax.h): a reduction to normalisers, and an elementwise pass.
#include "core/softmax.h"

#include "cpu/elementwise.h"
#include "cpu/loops.h"
#include "runtime/host_memory.h"

#define EACH_ELEMENT(name, takes_log)                                                              \
    GP_INDEPENDENT for (int64_t k = 0; k < count; k++) shares[k] =                                 \
        gp_softmax_##name(x[k], n[k], takes_log, &p);
#define DEFINE_LOOP(name, wide, ...)                                                               \
    GP_FUSED static void name(const void *spec, void *out, const void *const *in, int64_t count) { \
        const gp_fold_params p = ((const gp_fold_spec *)spec)->params;                             \
        const gp_element_##name *x = in[0];                                                        \
        const gp_normaliser_##wide *n = in[1];                                                     \
        gp_element_##name *shares = out;                                                           \
        if (p.ending == GP_END_LOG_SOFTMAX) {                                                      \
            EACH_ELEMENT(name, true)                                                               \
        } else {                                                                                   \
            EACH_ELEMENT(name, false)                                                              \
        }                                                                                          \
    }
GP_SOFTMAX_FOLDS(DEFINE_LOOP)

#define LIST_LOOP(name, ...) [GP_FOLD_##name] = name,
static const gp_elementwise_loop loops[GP_FOLD_COUNT] = {GP_SOFTMAX_FOLDS(LIST_LOOP)};

// A normaliser is as large as the accumulator that it is made from.
static int normaliser_size(const gp_fold_spec *spec) {
    return gp_cpu_folds[spec->fold].monoid->size;
}

static void normalise(const gp_fold_spec *spec, const gp_chunk *chunk) {
    const int size = gp_cpu_folds[spec->fold].size;
    const gp_elementwise work = {
        loops[spec->fold],
        spec,
        2,
        {{chunk->out, size}, {chunk->in[0], size}, {chunk->in[1], normaliser_size(spec)}}};
    gp_run_elementwise(&work, chunk->extent);
}

gp_status gp_cpu_softmax(const gp_fold_spec *spec, const gp_chunk *chunk) {
    const int size = normaliser_size(spec);
    if (chunk->in[1].data != NULL) {
        normalise(spec, chunk);
        return GP_OK;
    }
    const int64_t row = chunk->extent[GP_INNER] * size;
    void *normalisers = NULL;
    GP_TRY(gp_host_allocate(chunk->extent[GP_OUTER] * row, &normalisers));
    gp_chunk reducing = *chunk;
    gp_chunk normalising = *chunk;
    reducing.out = normalising.in[1] = (gp_span){normalisers, {row, 0, size}};
    const gp_status status = gp_cpu_reduce(spec, &reducing);
    if (status == GP_OK) normalise(spec, &normalising);
    gp_host_release(normalisers);
    return status;
}
