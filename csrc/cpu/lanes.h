// The lowest levels of core/order.h for float sums and products, done within vector registers. They
// are written out because compilers turn the plain loops into shuffles that cross the 128-bit
// halves of a register, which take several times as long.
#ifndef GP_CPU_LANES_H
#define GP_CPU_LANES_H

#include "core/monoid.h"

typedef float gp_lanes_f32 __attribute__((vector_size(32), aligned(1), may_alias));
typedef double gp_lanes_f64 __attribute__((vector_size(32), aligned(1), may_alias));

enum { GP_LANES_f32 = 8, GP_LANES_f64 = 4 };

// Picks elements of a and b, which are numbered on from a's. Given a list such as {a[0], b[0]} of
// vectors that were just loaded, GCC 12 would load each element by itself.
#ifdef __clang__
#define GP_SHUFFLE(bits, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int8_t gp_picks8 __attribute__((vector_size(16)));
typedef int16_t gp_picks16 __attribute__((vector_size(16)));
typedef int32_t gp_picks32 __attribute__((vector_size(32)));
typedef int64_t gp_picks64 __attribute__((vector_size(32)));
#define GP_SHUFFLE(bits, a, b, ...) __builtin_shuffle(a, b, (gp_picks##bits){__VA_ARGS__})
#endif

// clang-format off
#define GP_JOIN(a, b) (multiplies ? (a) * (b) : (a) + (b))
#define GP_PAIRS_F32(a, b)                                                                         \
    GP_JOIN(GP_SHUFFLE(32, a, b, 0, 2, 8, 10, 4, 6, 12, 14),                                       \
            GP_SHUFFLE(32, a, b, 1, 3, 9, 11, 5, 7, 13, 15))

// The pairwise totals of 8 vectors of floats, or below of 4 vectors of doubles: one for each vector.
GP_INLINE void gp_total_lanes_f32(float *totals, const float *values, bool multiplies) {
    const gp_lanes_f32 *v = (const gp_lanes_f32 *)values;
    gp_lanes_f32 pairs[4];
    for (int64_t k = 0; k < 4; k++) {
        const gp_lanes_f32 left = v[2 * k], right = v[2 * k + 1];
        pairs[k] = GP_PAIRS_F32(left, right);
    }
    const gp_lanes_f32 a = GP_PAIRS_F32(pairs[0], pairs[1]), b = GP_PAIRS_F32(pairs[2], pairs[3]);
    *(gp_lanes_f32 *)totals = GP_JOIN(GP_SHUFFLE(32, a, b, 0, 1, 2, 3, 8, 9, 10, 11),
                                      GP_SHUFFLE(32, a, b, 4, 5, 6, 7, 12, 13, 14, 15));
}

GP_INLINE void gp_total_lanes_f64(double *totals, const double *values, bool multiplies) {
    gp_lanes_f64 pairs[2];
    for (int64_t k = 0; k < 2; k++) {
        const gp_lanes_f64 a = ((const gp_lanes_f64 *)values)[2 * k];
        const gp_lanes_f64 b = ((const gp_lanes_f64 *)values)[2 * k + 1];
        pairs[k] = GP_JOIN(GP_SHUFFLE(64, a, b, 0, 4, 2, 6), GP_SHUFFLE(64, a, b, 1, 5, 3, 7));
    }
    const gp_lanes_f64 a = pairs[0], b = pairs[1];
    *(gp_lanes_f64 *)totals =
        GP_JOIN(GP_SHUFFLE(64, a, b, 0, 1, 4, 5), GP_SHUFFLE(64, a, b, 2, 3, 6, 7));
}

// A Sklansky scan of one vector, in place.
GP_INLINE void gp_scan_lanes_f32(float *values, bool multiplies) {
    gp_lanes_f32 v = *(gp_lanes_f32 *)values;
    gp_lanes_f32 sum = GP_JOIN(GP_SHUFFLE(32, v, v, 0, 0, 2, 2, 4, 4, 6, 6), v);
    v = GP_SHUFFLE(32, v, sum, 0, 9, 2, 11, 4, 13, 6, 15);
    sum = GP_JOIN(GP_SHUFFLE(32, v, v, 1, 1, 1, 1, 5, 5, 5, 5), v);
    v = GP_SHUFFLE(32, v, sum, 0, 1, 10, 11, 4, 5, 14, 15);
    sum = GP_JOIN(GP_SHUFFLE(32, v, v, 3, 3, 3, 3, 3, 3, 3, 3), v);
    *(gp_lanes_f32 *)values = GP_SHUFFLE(32, v, sum, 0, 1, 2, 3, 12, 13, 14, 15);
}

GP_INLINE void gp_scan_lanes_f64(double *values, bool multiplies) {
    gp_lanes_f64 v = *(gp_lanes_f64 *)values;
    gp_lanes_f64 sum = GP_JOIN(GP_SHUFFLE(64, v, v, 0, 0, 2, 2), v);
    v = GP_SHUFFLE(64, v, sum, 0, 5, 2, 7);
    sum = GP_JOIN(GP_SHUFFLE(64, v, v, 1, 1, 1, 1), v);
    *(gp_lanes_f64 *)values = GP_SHUFFLE(64, v, sum, 0, 1, 6, 7);
}
// clang-format on

#endif
