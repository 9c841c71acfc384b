// Single values, from C's numbers.
#ifndef GP_RUNTIME_VALUES_H
#define GP_RUNTIME_VALUES_H

#include "runtime/engine.h"

static inline gp_value gp_integer_as(gp_dtype dtype, int64_t integer) {
    gp_value value = {{0}};
    memcpy(&value, &integer, sizeof integer);
    return gp_convert_value(value, GP_I64, dtype);
}

static inline gp_value gp_real_as(gp_dtype dtype, double real) {
    gp_value value = {{0}};
    memcpy(&value, &real, sizeof real);
    return gp_convert_value(value, GP_F64, dtype);
}

static inline double gp_as_real(gp_value value, gp_dtype dtype) {
    double real = 0;
    value = gp_convert_value(value, dtype, GP_F64);
    memcpy(&real, &value, sizeof real);
    return real;
}

#endif
