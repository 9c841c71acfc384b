// Transposing a square of words whose rows are one 32-byte vector each. Strides are in bytes.
#ifndef GP_CPU_TRANSPOSE_H
#define GP_CPU_TRANSPOSE_H

#include "cpu/lanes.h"

// Picks elements of a and b, which are numbered on from a's. Given a list such as {a[0], b[0]} of
// vectors that were just loaded, GCC 12 would load each element by itself.
#ifdef __clang__
#define GP_SHUFFLE(bits, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t gp_picks32 __attribute__((vector_size(32)));
typedef int64_t gp_picks64 __attribute__((vector_size(32)));
#define GP_SHUFFLE(bits, a, b, ...) __builtin_shuffle(a, b, (gp_picks##bits){__VA_ARGS__})
#endif

GP_INLINE void gp_transpose32(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    gp_lanes_f32 v[8], pairs[8];
    for (int k = 0; k < 8; k++) v[k] = *(const gp_lanes_f32 *)(from + k * from_stride);
    for (int k = 0; k < 8; k += 2) {
        pairs[k] = GP_SHUFFLE(32, v[k], v[k + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        pairs[k + 1] = GP_SHUFFLE(32, v[k], v[k + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int k = 0; k < 8; k += 2) {
        const gp_lanes_f32 a = pairs[k / 4 * 4 + k / 2 % 2], b = pairs[k / 4 * 4 + k / 2 % 2 + 2];
        v[k] = GP_SHUFFLE(32, a, b, 0, 1, 8, 9, 4, 5, 12, 13);
        v[k + 1] = GP_SHUFFLE(32, a, b, 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (int k = 0; k < 4; k++) {
        const gp_lanes_f32 a = v[k], b = v[k + 4];
        *(gp_lanes_f32 *)(to + k * to_stride) = GP_SHUFFLE(32, a, b, 0, 1, 2, 3, 8, 9, 10, 11);
        *(gp_lanes_f32 *)(to + (k + 4) * to_stride) =
            GP_SHUFFLE(32, a, b, 4, 5, 6, 7, 12, 13, 14, 15);
    }
}

GP_INLINE void gp_transpose64(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    gp_lanes_f64 v[4];
    for (int k = 0; k < 4; k += 2) {
        const gp_lanes_f64 a = *(const gp_lanes_f64 *)(from + k * from_stride);
        const gp_lanes_f64 b = *(const gp_lanes_f64 *)(from + (k + 1) * from_stride);
        v[k] = GP_SHUFFLE(64, a, b, 0, 4, 2, 6);
        v[k + 1] = GP_SHUFFLE(64, a, b, 1, 5, 3, 7);
    }
    for (int k = 0; k < 2; k++) {
        *(gp_lanes_f64 *)(to + k * to_stride) = GP_SHUFFLE(64, v[k], v[k + 2], 0, 1, 4, 5);
        *(gp_lanes_f64 *)(to + (k + 2) * to_stride) = GP_SHUFFLE(64, v[k], v[k + 2], 2, 3, 6, 7);
    }
}

#endif
