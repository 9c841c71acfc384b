// Transposing a square of words whose rows are one 32-byte vector each. Strides are in bytes.
#ifndef GP_CPU_TRANSPOSE_H
#define GP_CPU_TRANSPOSE_H

#include "cpu/lanes.h"

// clang-format off
GP_INLINE void gp_transpose32(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    gp_lanes_f32 v[8], pairs[8];
    for (int k = 0; k < 8; k++) v[k] = *(const gp_lanes_f32 *)(from + k * from_stride);
    for (int k = 0; k < 8; k += 2) {
        const gp_lanes_f32 a = v[k], b = v[k + 1];
        pairs[k] = (gp_lanes_f32){a[0], b[0], a[1], b[1], a[4], b[4], a[5], b[5]};
        pairs[k + 1] = (gp_lanes_f32){a[2], b[2], a[3], b[3], a[6], b[6], a[7], b[7]};
    }
    for (int k = 0; k < 8; k += 2) {
        const gp_lanes_f32 a = pairs[k / 4 * 4 + k / 2 % 2], b = pairs[k / 4 * 4 + k / 2 % 2 + 2];
        v[k] = (gp_lanes_f32){a[0], a[1], b[0], b[1], a[4], a[5], b[4], b[5]};
        v[k + 1] = (gp_lanes_f32){a[2], a[3], b[2], b[3], a[6], a[7], b[6], b[7]};
    }
    for (int k = 0; k < 4; k++) {
        const gp_lanes_f32 a = v[k], b = v[k + 4];
        *(gp_lanes_f32 *)(to + k * to_stride) =
            (gp_lanes_f32){a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]};
        *(gp_lanes_f32 *)(to + (k + 4) * to_stride) =
            (gp_lanes_f32){a[4], a[5], a[6], a[7], b[4], b[5], b[6], b[7]};
    }
}

GP_INLINE void gp_transpose64(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    gp_lanes_f64 v[4];
    for (int k = 0; k < 4; k += 2) {
        const gp_lanes_f64 a = *(const gp_lanes_f64 *)(from + k * from_stride);
        const gp_lanes_f64 b = *(const gp_lanes_f64 *)(from + (k + 1) * from_stride);
        v[k] = (gp_lanes_f64){a[0], b[0], a[2], b[2]};
        v[k + 1] = (gp_lanes_f64){a[1], b[1], a[3], b[3]};
    }
    for (int k = 0; k < 2; k++) {
        const gp_lanes_f64 a = v[k], b = v[k + 2];
        *(gp_lanes_f64 *)(to + k * to_stride) = (gp_lanes_f64){a[0], a[1], b[0], b[1]};
        *(gp_lanes_f64 *)(to + (k + 2) * to_stride) = (gp_lanes_f64){a[2], a[3], b[2], b[3]};
    }
}
// clang-format on

#endif
