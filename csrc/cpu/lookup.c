#include "cpu/lookup.h"

#include "cpu/indices.h"

enum { BATCH = 256 };

#define UNROLLED _Pragma("GCC unroll 4")
#define DEFINE_GATHER(type)                                                                        \
    GP_VECTORISED static void gather_##type(const gp_lookup *of, const int64_t *rows,              \
                                            const type *weights, int64_t count,                    \
                                            type out[restrict]) {                                  \
        const char *table = of->table;                                                             \
        const int64_t stride = of->row_stride;                                                     \
        UNROLLED for (int64_t k = 0; k < count; k++) out[k] =                                      \
            *(const type *)(table + rows[k] * stride);                                             \
        for (int64_t k = 0; weights != NULL && k < count; k++) out[k] *= weights[k];               \
    }
DEFINE_GATHER(float)
DEFINE_GATHER(double)
DEFINE_GATHER(uint32_t)
DEFINE_GATHER(uint64_t)

static bool look_up_batch(const gp_fold_spec *spec, const gp_chunk *chunk, int64_t first,
                          int64_t count, void *out) {
    const gp_lookup *of = &spec->lookup;
    const gp_span *factors = &chunk->in[2];
    const void *indices = chunk->in[0].data + first * of->index_size;
    const void *weights =
        factors->data == NULL ? NULL : factors->data + first * factors->stride[GP_LENGTH];
    gp_read_ahead(indices, count * of->index_size);
    if (weights != NULL) gp_read_ahead(weights, count * factors->stride[GP_LENGTH]);
    int64_t rows[BATCH];
    if (!gp_check_block((gp_indices){indices, of->index_size, count, of->rows, of->from_end}, rows))
        return false;
    switch (spec->fold) {
    case GP_FOLD_add_f32: gather_float(of, rows, weights, count, out); break;
    case GP_FOLD_add_f64: gather_double(of, rows, weights, count, out); break;
    case GP_FOLD_add_i32:
    case GP_FOLD_max32: gather_uint32_t(of, rows, weights, count, out); break;
    default: gather_uint64_t(of, rows, weights, count, out);
    }
    return true;
}

bool gp_cpu_look_up(const gp_fold_spec *spec, const gp_chunk *chunk, int64_t first, int64_t count,
                    int size, char *out) {
    for (int64_t done = 0; done < count; done += BATCH)
        if (!look_up_batch(spec, chunk, first + done, gp_min(count - done, BATCH),
                           out + done * size))
            return false;
    return true;
}
