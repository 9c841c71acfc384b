// Transposing a square of elements whose rows are one vector each. Strides are in bytes.
#ifndef GP_CPU_TRANSPOSE_H
#define GP_CPU_TRANSPOSE_H

#include "cpu/lanes.h"

// Eight rows of eight elements, of 1 or 2 bytes. Three rounds of interleaving transpose 16-bit
// lanes, and bytes start as pairs in those.
GP_INLINE void gp_transpose_narrow(char *to, int64_t to_stride, const char *from,
                                   int64_t from_stride, int size) {
    typedef int8_t bytes __attribute__((vector_size(16)));
    typedef int16_t halves __attribute__((vector_size(16), aligned(1), may_alias));
    typedef int64_t words __attribute__((vector_size(16)));
    halves v[8], mixed[8];
    if (size == 2) {
        for (int k = 0; k < 8; k++) v[k] = *(const halves *)(from + k * from_stride);
    } else {
        for (int k = 0; k < 4; k++) {
            int64_t rows[2];
            for (int j = 0; j < 2; j++) memcpy(&rows[j], from + (2 * k + j) * from_stride, 8);
            v[k] = (halves)GP_SHUFFLE(8, (bytes)((words){rows[0]}), (bytes)((words){rows[1]}), 0,
                                      16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        }
    }
    const int64_t half = 2 * (int64_t)size;
    for (int round = 0; round <= size; round++) {
        for (int64_t k = 0; k < half; k++) {
            mixed[2 * k] = GP_SHUFFLE(16, v[k], v[k + half], 0, 8, 1, 9, 2, 10, 3, 11);
            mixed[2 * k + 1] = GP_SHUFFLE(16, v[k], v[k + half], 4, 12, 5, 13, 6, 14, 7, 15);
        }
        for (int64_t k = 0; k < 2 * half; k++) v[k] = mixed[k];
    }
    for (int k = 0; k < 8 && size == 2; k++) *(halves *)(to + k * to_stride) = v[k];
    for (int k = 0; k < 8 && size == 1; k++)
        memcpy(to + k * to_stride, &(int64_t){((words)v[k / 2])[k % 2]}, 8);
}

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
