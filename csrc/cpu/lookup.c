#include "cpu/lookup.h"

enum { BATCH = 256 };

// The indices are checked apart, so that the loop which reads the table has no branch and many
// cache misses in flight.
#define DEFINE_FIND_ROWS(type)                                                                     \
    GP_VECTORISED static bool find_rows_##type(const gp_lookup *of, const type *indices,           \
                                               int64_t count, int64_t *restrict rows) {            \
        const int64_t length = of->rows, from_end = of->from_end;                                  \
        uint64_t outside = 0; /* in its sign */                                                    \
        for (int64_t k = 0; k < count; k++) {                                                      \
            const int64_t index = indices[k];                                                      \
            rows[k] = index + (index < 0 ? from_end : 0);                                          \
            outside |= rows[k] | ((uint64_t)length - 1 - rows[k]);                                 \
        }                                                                                          \
        return outside <= INT64_MAX;                                                               \
    }
DEFINE_FIND_ROWS(int32_t)
DEFINE_FIND_ROWS(int64_t)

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
    if (!(of->index_size == 4 ? find_rows_int32_t(of, indices, count, rows)
                              : find_rows_int64_t(of, indices, count, rows)))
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
