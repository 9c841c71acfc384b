#include "cpu/keys.h"

// The loop comes twice, so that the one for contiguous elements is vectorised.
#define READ(bits)                                                                                 \
    if (key.size == (bits) / 8 && stride == key.size)                                              \
        for (int64_t k = 0; k < count; k++)                                                        \
            keys[k] = gp_key##bits(((const uint##bits##_t *)from)[k], &key);                       \
    else if (key.size == (bits) / 8)                                                               \
        for (int64_t k = 0; k < count; k++)                                                        \
            keys[k] = gp_key##bits(*(const uint##bits##_t *)(from + k * stride), &key);

GP_WIDELY_VECTORISED static void read_keys(const gp_key key, const char *from, int64_t stride,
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

GP_WIDELY_VECTORISED static void mark_keys(const uint64_t *keys, int count, uint64_t low,
                                           uint64_t width, uint64_t *marks) {
    for (; count > 0; count -= 64, keys += 64) {
        uint64_t word = 0;
        const uint64_t bits = gp_min(count, 64);
        for (uint64_t k = 0; k < bits; k++) word |= (uint64_t)(keys[k] - low <= width) << k;
        *marks++ = word;
    }
}

void gp_mark_keys(const uint64_t *keys, int count, uint64_t low, uint64_t high, uint64_t *marks) {
    mark_keys(keys, count, low, high - low, marks);
}

int gp_keep_keys(uint64_t *keys, int count, uint64_t low, uint64_t high) {
    int kept = 0;
    for (int first = 0; first < count; first += GP_BLOCK_KEYS) {
        uint64_t marks[GP_BLOCK_MARKS];
        const int size = (int)gp_min(count - first, GP_BLOCK_KEYS);
        gp_mark_keys(keys + first, size, low, high, marks);
        for (int at = 0; at < size; at += 64)
            for (uint64_t word = marks[at / 64]; word != 0; word &= word - 1)
                keys[kept++] = keys[first + at + __builtin_ctzll(word)];
    }
    return kept;
}
