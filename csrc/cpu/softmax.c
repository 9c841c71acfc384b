// softmax (core/softmax.h), a strip at a time.
#include "core/softmax.h"

#include "cpu/loops.h"
#include "cpu/strips.h"
#include "runtime/host_memory.h"

typedef void (*softmax_loop)(void *out, const void *in, const void *normalisers, int64_t count,
                             const gp_fold_params *params);

#define EACH_ELEMENT(name, takes_log)                                                              \
    GP_INDEPENDENT for (int64_t k = 0; k < count; k++) shares[k] =                                 \
        gp_softmax_##name(x[k], n[k], takes_log, &p);
#define DEFINE_LOOP(name, wide, ...)                                                               \
    GP_FUSED static void name(void *out, const void *in, const void *normalisers, int64_t count,   \
                              const gp_fold_params *params) {                                      \
        const gp_fold_params p = *params;                                                          \
        const gp_element_##name *x = in;                                                           \
        const gp_normaliser_##wide *n = normalisers;                                               \
        gp_element_##name *shares = out;                                                           \
        if (p.ending == GP_END_LOG_SOFTMAX) {                                                      \
            EACH_ELEMENT(name, true)                                                               \
        } else {                                                                                   \
            EACH_ELEMENT(name, false)                                                              \
        }                                                                                          \
    }
GP_SOFTMAX_FOLDS(DEFINE_LOOP)

#define LIST_LOOP(name, ...) [GP_FOLD_##name] = name,
static const softmax_loop loops[GP_FOLD_COUNT] = {GP_SOFTMAX_FOLDS(LIST_LOOP)};

// A normaliser is as large as the accumulator that it is made from.
static int normaliser_size(const gp_fold_spec *spec) {
    return gp_cpu_folds[spec->fold].monoid->size;
}

static void softmax_strip(const void *context, const gp_chunk *chunk, const gp_strip *strip) {
    const gp_fold_spec *spec = context;
    const int size = gp_cpu_folds[spec->fold].size;
    gp_block elements, normalisers;
    char *out = gp_strip_at(strip, &chunk->out);
    const int64_t stride = chunk->out.stride[strip->axis];
    loops[spec->fold](stride == size ? out : elements.bytes,
                      gp_read_strip(strip, &chunk->in[0], size, &elements),
                      gp_read_strip(strip, &chunk->in[1], normaliser_size(spec), &normalisers),
                      strip->count, &spec->params);
    if (stride != size) gp_cpu_move(out, stride, elements.bytes, size, strip->count, size);
}

gp_status gp_cpu_softmax(const gp_fold_spec *spec, const gp_chunk *chunk) {
    const int size = normaliser_size(spec);
    if (chunk->in[1].data != NULL) {
        gp_visit_strips(spec, chunk, chunk->extent, size, softmax_strip);
        return GP_OK;
    }
    const int64_t row = chunk->extent[GP_INNER] * size;
    void *normalisers = NULL;
    GP_TRY(gp_host_allocate(chunk->extent[GP_OUTER] * row, &normalisers));
    gp_chunk reducing = *chunk;
    gp_chunk normalising = *chunk;
    reducing.out = normalising.in[1] = (gp_span){normalisers, {row, 0, size}};
    const gp_status status = gp_cpu_reduce(spec, &reducing);
    if (status == GP_OK) gp_visit_strips(spec, &normalising, chunk->extent, size, softmax_strip);
    gp_host_release(normalisers);
    return status;
}
