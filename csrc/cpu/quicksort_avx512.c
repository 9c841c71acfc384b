// The steps of a quicksort with AVX-512.
#include "cpu/quicksort.h"

#ifdef __x86_64__
#include <immintrin.h>

#define STEPS gp_avx512_steps
#define TARGET __attribute__((target("avx512f,avx512dq,bmi2,popcnt")))
#define OPERATION TARGET GP_INLINE
#define lanes_of(size) (64 / (size))

// The intrinsic for words of this size.
#define BY_SIZE(name, ...)                                                                         \
    (size == 4 ? _mm512_##name##_epi32(__VA_ARGS__) : _mm512_##name##_epi64(__VA_ARGS__))

typedef __m512i vector;

OPERATION unsigned first_lanes(int64_t count) { return _bzhi_u32(~0U, count); }

OPERATION vector load(const char *from, int size) { return _mm512_loadu_si512(from); }
OPERATION void store(char *to, vector v, int size) { _mm512_storeu_si512(to, v); }

OPERATION vector broadcast(int64_t word, int size) { return BY_SIZE(set1, word); }

OPERATION vector load_some(const char *from, int64_t count, vector filling, int size) {
    return BY_SIZE(mask_loadu, filling, first_lanes(count), from);
}

OPERATION void store_some(char *to, vector v, int64_t count, int size) {
    BY_SIZE(mask_storeu, to, first_lanes(count), v);
}

OPERATION vector lesser(vector a, vector b, int size) { return BY_SIZE(min, a, b); }
OPERATION vector greater(vector a, vector b, int size) { return BY_SIZE(max, a, b); }

OPERATION vector exchange(vector v, int bits, int size) {
    const vector indices = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    switch (bits *= size / 4) {
    case 1: return _mm512_shuffle_epi32(v, _MM_PERM_CDAB);
    case 2: return _mm512_shuffle_epi32(v, _MM_PERM_BADC);
    case 3: return _mm512_shuffle_epi32(v, _MM_PERM_ABCD);
    default: return _mm512_permutexvar_epi32(indices ^ _mm512_set1_epi32(bits), v);
    }
}

OPERATION vector blend(vector a, vector b, int bit, int size) {
    const unsigned lanes = bit == 1 ? 0xaaaa : bit == 2 ? 0xcccc : bit == 4 ? 0xf0f0 : 0xff00;
    return BY_SIZE(mask_blend, lanes, a, b);
}

OPERATION void zip(vector *a, vector *b, int size) {
    const vector low =
        size == 4 ? _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23)
                  : _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    const vector high = low | broadcast(lanes_of(size) / 2, size), first = *a;
    *a = BY_SIZE(permutex2var, first, low, *b);
    *b = BY_SIZE(permutex2var, first, high, *b);
}

// It compresses within registers, since AMD's Zen 4 is very slow to compress into memory.
OPERATION int64_t split(vector v, vector by, vector pivot, char *left, char *right, int size) {
    const unsigned low =
        size == 4 ? _mm512_cmple_epi32_mask(by, pivot) : _mm512_cmple_epi64_mask(by, pivot);
    const int64_t count = __builtin_popcountll(low), others = lanes_of(size) - count;
    store(left, BY_SIZE(mask_compress, v, low, v), size);
    store_some(right - others * size, BY_SIZE(mask_compress, v, ~low, v), others, size);
    return count;
}

#include "cpu/quicksort_steps.h"
#endif
