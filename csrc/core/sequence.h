// Evenly spaced numbers, as `arange` and `linspace` make them: element i is i * step + first, with
// each of the two operations rounded. Integers wrap around.
#ifndef GP_CORE_SEQUENCE_H
#define GP_CORE_SEQUENCE_H

#include "core/work.h"

enum { GP_EXACT_TERMS = 2 };

// The chunk is a stretch of one dense line. All values here have the dtype `worked`.
typedef struct gp_sequence {
    gp_dtype worked, stored;
    gp_value first, step;
    // These elements are given, since the formula could round them. An index may be -1.
    struct {
        int64_t index;
        gp_value value;
    } exact[GP_EXACT_TERMS];
} gp_sequence;

// X(name, the dtype `worked`, its type, the dtype `stored`, its type, the conversion between them)
#define GP_SEQUENCES(X)                                                                            \
    X(u8, GP_U64, uint64_t, GP_U8, uint8_t, gp_u8_from_u64)                                        \
    X(u16, GP_U64, uint64_t, GP_U16, uint16_t, gp_u16_from_u64)                                    \
    X(u32, GP_U64, uint64_t, GP_U32, uint32_t, gp_u32_from_u64)                                    \
    X(u64, GP_U64, uint64_t, GP_U64, uint64_t, gp_u64_from_u64)                                    \
    X(f32, GP_F32, float, GP_F32, float, gp_f32_from_f32)                                          \
    X(f64_f32, GP_F64, double, GP_F32, float, gp_f32_from_f64)                                     \
    X(f64, GP_F64, double, GP_F64, double, gp_f64_from_f64)

#endif
