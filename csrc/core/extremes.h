// The last step of reduce_at's minima and maxima: each cell's winner meets the target's element.
#ifndef GP_CORE_EXTREMES_H
#define GP_CORE_EXTREMES_H

#include "core/aggregate.h"
#include "core/count.h"

typedef struct gp_extremes {
    gp_flush flush; // whose table's words are an accumulator's peaks (aggregate.h)
    gp_dtype keyed; // of the values behind those. It is a float's exactly if the target's is.
    bool lowest;
} gp_extremes;

// An element of the target, as a value of the keyed dtype.
GP_INLINE gp_datum gp_datum_in_target(uint64_t bits, gp_dtype dtype) {
    if (gp_dtype_is_inexact(dtype))
        return gp_datum_of(gp_f64_bits(gp_real_of_bits(bits, dtype)), 0, GP_F64);
    const int spare = 64 - 8 * gp_dtype_size(dtype);
    if (gp_dtype_kind(dtype) == 'i') bits = (uint64_t)((int64_t)(bits << spare) >> spare);
    return gp_datum_of(dtype == GP_BOOL ? bits != 0 : bits, 0, dtype == GP_TIME ? GP_TIME : GP_I64);
}

// A cell that got no value has the key 0. It leaves the target alone, so several may name one row.
GP_INLINE void gp_flush_extreme(const gp_extremes *s, int64_t cell) {
    const gp_flush *flush = &s->flush;
    const uint64_t key = flush->table.words[cell];
    char *at = key == 0 ? NULL : gp_flush_target(flush, cell);
    if (at == NULL) return;
    const int size = gp_dtype_size(flush->dtype);
    const gp_datum old = gp_datum_in_target(gp_load_target(flush, at, size), flush->dtype);
    if (key <= gp_key_of_datum(old, s->keyed, s->lowest, false)) return;
    uint64_t bits = gp_bits_of_key(key, s->keyed, s->lowest);
    if (gp_has_floats(s->keyed))
        bits = gp_bits_of_real(key == UINT64_MAX ? NAN : gp_f64_of_bits(bits), flush->dtype);
    gp_store_target(flush, at, bits, size);
}

#endif
