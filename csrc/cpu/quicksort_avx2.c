// The steps of a quicksort with AVX2. Shuffles treat a word of 8 bytes as two lanes of 4.
#include "cpu/quicksort.h"

#ifdef __x86_64__
#include <immintrin.h>

#define STEPS gp_avx2_steps
#define TARGET __attribute__((target("avx2,popcnt")))
#define OPERATION TARGET GP_INLINE
#define lanes_of(size) (32 / (size))

typedef __m256i vector;

OPERATION vector lane_indices(void) { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }

OPERATION vector load(const char *from, int size) {
    return _mm256_loadu_si256((const vector *)from);
}

OPERATION void store(char *to, vector v, int size) { _mm256_storeu_si256((vector *)to, v); }

OPERATION vector broadcast(int64_t word, int size) {
    return size == 4 ? _mm256_set1_epi32((int32_t)word) : _mm256_set1_epi64x(word);
}

OPERATION vector first_lanes(int64_t count, int size) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count * (size / 4)), lane_indices());
}

OPERATION vector load_some(const char *from, int64_t count, vector filling, int size) {
    const vector some = first_lanes(count, size);
    return _mm256_maskload_epi32((const int *)from, some) | (filling & ~some);
}

OPERATION void store_some(char *to, vector v, int64_t count, int size) {
    _mm256_maskstore_epi32((int *)to, first_lanes(count, size), v);
}

OPERATION vector exceeds(vector a, vector b, int size) {
    return size == 4 ? _mm256_cmpgt_epi32(a, b) : _mm256_cmpgt_epi64(a, b);
}

OPERATION vector lesser(vector a, vector b, int size) {
    if (size == 4) return _mm256_min_epi32(a, b);
    return a ^ ((a ^ b) & exceeds(a, b, size));
}

OPERATION vector greater(vector a, vector b, int size) {
    if (size == 4) return _mm256_max_epi32(a, b);
    return b ^ ((a ^ b) & exceeds(a, b, size));
}

OPERATION vector exchange(vector v, int bits, int size) {
    switch (bits *= size / 4) {
    case 1: return _mm256_shuffle_epi32(v, _MM_SHUFFLE(2, 3, 0, 1));
    case 2: return _mm256_shuffle_epi32(v, _MM_SHUFFLE(1, 0, 3, 2));
    case 3: return _mm256_shuffle_epi32(v, _MM_SHUFFLE(0, 1, 2, 3));
    default: return _mm256_permutevar8x32_epi32(v, lane_indices() ^ _mm256_set1_epi32(bits));
    }
}

OPERATION vector blend(vector a, vector b, int bit, int size) {
    switch (bit * (size / 4)) {
    case 1: return _mm256_blend_epi32(a, b, 0xaa);
    case 2: return _mm256_blend_epi32(a, b, 0xcc);
    default: return _mm256_blend_epi32(a, b, 0xf0);
    }
}

OPERATION void zip(vector *a, vector *b, int size) {
    const vector low = size == 4 ? _mm256_unpacklo_epi32(*a, *b) : _mm256_unpacklo_epi64(*a, *b);
    const vector high = size == 4 ? _mm256_unpackhi_epi32(*a, *b) : _mm256_unpackhi_epi64(*a, *b);
    *a = _mm256_permute2x128_si256(low, high, 0x20);
    *b = _mm256_permute2x128_si256(low, high, 0x31);
}

// For each set of lanes, the permutation that puts those last.
static uint8_t permutations[256][8];

__attribute__((constructor)) static void list_permutations(void) {
    for (int set = 0; set < 256; set++)
        for (int is_in = 0, at = 0; is_in < 2; is_in++)
            for (int lane = 0; lane < 8; lane++)
                if ((set >> lane & 1) == is_in) permutations[set][at++] = (uint8_t)lane;
}

OPERATION int64_t split(vector v, vector by, vector pivot, char *left, char *right, int size) {
    const unsigned high = _mm256_movemask_ps(_mm256_castsi256_ps(exceeds(by, pivot, size)));
    const __m128i lanes = _mm_loadl_epi64((const __m128i *)permutations[high]);
    const vector parted = _mm256_permutevar8x32_epi32(v, _mm256_cvtepu8_epi32(lanes));
    store(left, parted, size);
    store(right - sizeof(vector), parted, size);
    return lanes_of(size) - (__builtin_popcountll(high) >> (size / 8));
}

#include "cpu/quicksort_steps.h"
#endif
