#include "cpu/keys.h"

#include "core/pack.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#define READ(bits, word)                                                                           \
    for (int64_t k = 0; key.size == (bits) / 8 && k < count; k++)                                  \
        ((word *)words)[k] =                                                                       \
            gp_key##bits(((const uint##bits##_t *)from)[k], &key) ^ ~((word)-1 >> 1);

GP_WIDELY_VECTORISED static void read_words(const gp_key key, const char *from, int64_t count,
                                            char *restrict words) {
    READ(8, uint32_t)
    READ(16, uint32_t)
    READ(32, uint32_t)
    READ(64, uint64_t)
}

void gp_read_words(const gp_key *key, const char *from, int64_t stride, int64_t count,
                   char *words) {
    gp_block gathered;
    read_words(*key, gp_side_by_side(from, stride, count, key->size, &gathered), count, words);
}

// Adding `shift` takes the range's first key to the lowest word, and its last to `most`. So one
// comparison tests both ends.
typedef struct word_test {
    uint64_t shift, most;
} word_test;

// False if the range has no key of this size.
static bool make_test(gp_key_range range, int size, word_test *test) {
    const uint64_t largest = UINT64_MAX >> (64 - 8 * size);
    const uint64_t high = range.high < largest ? range.high : largest;
    *test = (word_test){0 - range.low, (high - range.low) ^ ~(largest >> 1)};
    return range.low <= high;
}

#define PASSES(bits)                                                                               \
    ((int##bits##_t)(((const uint##bits##_t *)words)[k] + (uint##bits##_t)test.shift) <=           \
     (int##bits##_t)test.most)

GP_WIDELY_VECTORISED static int64_t count_words(const char *words, int size, int64_t count,
                                                word_test test) {
    int32_t narrow = 0;
    int64_t wide = 0;
    for (int64_t k = 0; size == 4 && k < count; k++) narrow += PASSES(32);
    for (int64_t k = 0; size == 8 && k < count; k++) wide += PASSES(64);
    return narrow + wide;
}

int64_t gp_count_words(const char *words, int size, int64_t count, gp_key_range range) {
    word_test test;
    return make_test(range, size, &test) ? count_words(words, size, count, test) : 0;
}

GP_VECTORISED static void flag_words(const char *words, int size, int64_t count, word_test test,
                                     int8_t *restrict flags) {
    for (int64_t k = 0; size == 4 && k < count; k++) flags[k] = (int8_t)-PASSES(32);
    for (int64_t k = 0; size == 8 && k < count; k++) flags[k] = (int8_t)-PASSES(64);
}

void gp_mark_words(const char *words, int size, int count, gp_key_range range, uint64_t *marks) {
    _Alignas(GP_CACHE_LINE) int8_t flags[GP_BLOCK_KEYS + 64];
    word_test test;
    if (make_test(range, size, &test))
        flag_words(words, size, count, test, flags);
    else
        memset(flags, 0, count);
    memset(flags + count, 0, 64);
    for (int64_t first = 0; first < count; first += 64) {
        uint64_t word = 0;
#ifdef __x86_64__
        for (int k = 0; k < 64; k += 16)
            word |= (uint64_t)_mm_movemask_epi8(*(const __m128i *)(flags + first + k)) << k;
#else
        for (int k = 0; k < 64; k += 8)
            word |= (uint64_t)gp_pack_byte((const char *)flags + first + k, 1, 8, true) << k;
#endif
        marks[first / 64] = word;
    }
}
