// A *group* is eight vectors, which are scanned in registers and then take each node in turn.
#include "cpu/scan_floats.h"

#include "cpu/lanes.h"

enum { VECTORS = 8, GROUP_BYTES = VECTORS * sizeof(gp_lanes_f32), GROUP_LEVELS = 5 };

#define EACH_VECTOR _Pragma("GCC unroll 8") for (int k = 0; k < VECTORS; k++)

// The groups' own nodes are kept by level (see order.h). A last group that is not full is padded.
#define DEFINE_SCAN(name, suffix, real, multiplies_)                                               \
    GP_VECTORISED static void scan_##name(char *out, const char *x, int64_t count,                 \
                                          const gp_nodes *nodes, char *total, const char *ahead) { \
        enum { multiplies = (multiplies_), lanes = GP_LANES_##suffix };                            \
        typedef gp_lanes_##suffix vector;                                                          \
        real outer[GP_MOST_NODES], own[GROUP_LEVELS], padded[VECTORS * lanes];                     \
        const int outer_count = nodes->count;                                                      \
        for (int n = 0; n < outer_count; n++) outer[n] = *(const real *)nodes->rows[n];            \
        int64_t left = count * (int64_t)sizeof(real);                                              \
        for (int64_t group = 0; left > 0; group++, left -= GROUP_BYTES) {                          \
            const char *from = x + group * GROUP_BYTES;                                            \
            if (left < GROUP_BYTES) from = memcpy(memset(padded, 0, sizeof padded), from, left);   \
            gp_prefetch(ahead + group * GROUP_BYTES, GROUP_BYTES);                                 \
            vector v[VECTORS];                                                                     \
            EACH_VECTOR {                                                                          \
                v[k] = ((const vector *)from)[k];                                                  \
                gp_scan_lanes_##suffix((real *)&v[k], multiplies);                                 \
            }                                                                                      \
            EACH_VECTOR if (k & 1) v[k] = GP_JOIN(v[k - 1][lanes - 1], v[k]);                      \
            EACH_VECTOR if (k & 2) v[k] = GP_JOIN(v[(k & 4) + 1][lanes - 1], v[k]);                \
            EACH_VECTOR if (k & 4) v[k] = GP_JOIN(v[3][lanes - 1], v[k]);                          \
            real node = v[VECTORS - 1][lanes - 1];                                                 \
            for (int64_t rest = group; rest != 0; rest = gp_next_node(rest)) {                     \
                const real earlier = own[gp_lowest_bit(rest)];                                     \
                EACH_VECTOR v[k] = GP_JOIN(earlier, v[k]);                                         \
            }                                                                                      \
            for (int level = 0; level < gp_node_level(group); level++)                             \
                node = GP_JOIN(own[level], node);                                                  \
            own[gp_node_level(group)] = node;                                                      \
            if (left <= GROUP_BYTES) {                                                             \
                EACH_VECTOR((vector *)padded)[k] = v[k];                                           \
                *(real *)total = padded[left / sizeof(real) - 1];                                  \
            }                                                                                      \
            for (int n = 0; n < outer_count; n++) EACH_VECTOR v[k] = GP_JOIN(outer[n], v[k]);      \
            vector *to = left < GROUP_BYTES ? (vector *)padded : (vector *)out + group * VECTORS;  \
            EACH_VECTOR to[k] = v[k];                                                              \
            if (left < GROUP_BYTES) memcpy(out + group * GROUP_BYTES, padded, left);               \
        }                                                                                          \
    }
DEFINE_SCAN(add_f32, f32, float, false)
DEFINE_SCAN(add_f64, f64, double, false)
DEFINE_SCAN(plain_f32, f32, float, true)
DEFINE_SCAN(plain_f64, f64, double, true)

gp_float_scan gp_float_scan_for(gp_fold fold) {
    static const gp_float_scan scans[GP_CPU_FOLD_COUNT] = {[GP_FOLD_add_f32] = scan_add_f32,
                                                           [GP_FOLD_add_f64] = scan_add_f64,
                                                           [GP_FOLD_plain_f32] = scan_plain_f32,
                                                           [GP_FOLD_plain_f64] = scan_plain_f64};
    return scans[fold];
}
