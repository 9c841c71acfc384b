#include "cpu/keys.h"

// The loop comes twice, so that the one for contiguous elements is vectorised.
#define READ(bits)                                                                                 \
    if (key.size == (bits) / 8 && stride == key.size)                                              \
        for (int64_t k = 0; k < count; k++)                                                        \
            keys[k] = gp_key##bits(((const uint##bits##_t *)from)[k], &key);                       \
    else if (key.size == (bits) / 8)                                                               \
        for (int64_t k = 0; k < count; k++)                                                        \
            keys[k] = gp_key##bits(*(const uint##bits##_t *)(from + k * stride), &key);

GP_VECTORISED static void read_keys(const gp_key key, const char *from, int64_t stride,
                                    int64_t count, uint64_t *restrict keys) {
    READ(8)
    READ(16)
    READ(32)
    READ(64)
}

void gp_read_keys(const gp_key *key, const char *from, int64_t stride, int64_t count,
                  uint64_t *keys) {
    read_keys(*key, from, stride, count, keys);
}
