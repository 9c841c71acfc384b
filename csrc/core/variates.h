// From random words to the numbers of each distribution.
//
// The logarithm, sine and cosine here are polynomials for just the ranges that occur, with no
// branch and no special case. They fix the numbers that a seed gives, so they must never change.
#ifndef GP_CORE_VARIATES_H
#define GP_CORE_VARIATES_H

#include <math.h>

#include "core/convert.h"
#include "core/pcg64.h"

// ---- Uniform on [0, 1), as NumPy's ----

GP_INLINE float gp_uniform_f32(uint32_t half) { return (float)(int32_t)(half >> 8) * 0x1p-24F; }

GP_INLINE double gp_uniform_f64(uint64_t word) { return (double)(int64_t)(word >> 11) * 0x1p-53; }

// ---- Integers from 0 to `span`, by Lemire's method, as NumPy's ----
//
// A *candidate* is a half if the span fits in 32 bits, and else a word. Multiplied by span + 1, it
// has the result in its upper part. It is rejected if the lower part is below the *threshold*.

GP_INLINE bool gp_takes_halves(uint64_t span) { return span <= UINT32_MAX; }

GP_INLINE uint64_t gp_threshold_of(uint64_t span) {
    if (gp_takes_halves(span)) return ((uint64_t)1 << 32) % (span + 1);
    return span == UINT64_MAX ? 0 : ~span % (span + 1);
}

GP_INLINE bool gp_accepts_u32(uint32_t half, uint32_t span, uint32_t threshold) {
    return half * (span + 1) >= threshold;
}

GP_INLINE bool gp_accepts_u64(uint64_t word, uint64_t span, uint64_t threshold) {
    return word * (span + 1) >= threshold;
}

GP_INLINE uint32_t gp_bounded_u32(uint32_t half, uint32_t span) {
    return span == UINT32_MAX ? half : (uint32_t)((uint64_t)half * (span + 1) >> 32);
}

GP_INLINE uint64_t gp_bounded_u64(uint64_t word, uint64_t span) {
    return span == UINT64_MAX ? word : (uint64_t)((gp_uint128)word * (span + 1) >> 64);
}

// ---- Integers from two words each, with no rejection. The bias is below 2^-64. ----

GP_INLINE uint64_t gp_next_upto(gp_pcg *pcg, uint64_t span) {
    const uint64_t carry = gp_bounded_u64(gp_next_word(pcg), span), upper = gp_next_word(pcg);
    return (uint64_t)(((gp_uint128)upper * span + upper + carry) >> 64);
}

// Fisher and Yates' shuffle of the run of equal keys that begins at `first`.
GP_INLINE void gp_shuffle_run(const gp_draw *d, gp_pcg pcg, int64_t first) {
    int64_t *run = (int64_t *)d->out + first;
    for (int64_t k = 1; first + k < d->count && d->keys[first + k] == d->keys[first]; k++) {
        const int64_t other = (int64_t)gp_next_upto(&pcg, k), held = run[other];
        run[other] = run[k];
        run[k] = held;
    }
}

// Elements [first, end) of GP_DRAW_INTEGERS_UPTO or GP_DRAW_SHUFFLED_TIES, with `pcg` at word 2 *
// first. A run of ties uses the words of its own elements.
GP_INLINE void gp_draw_in_place(const gp_draw *d, gp_pcg pcg, int64_t first, int64_t end) {
    uint64_t *out = (uint64_t *)d->out;
    for (int64_t k = first; k < end; k++) {
        if (d->distribution == GP_DRAW_INTEGERS_UPTO) {
            out[k] = gp_next_upto(&pcg, out[k]);
            continue;
        }
        if (k == 0 || d->keys[k - 1] != d->keys[k]) gp_shuffle_run(d, pcg, k);
        gp_next_word(&pcg);
        gp_next_word(&pcg);
    }
}

// ---- Exponential: -log(u) ----
//
// u is the middle of one of 2^40 or 2^64 equal parts of (0, 1), rounded to a float. All those bits
// count where u is small, which is the tail. Then u = m / 2^k, with m between sqrt(1/2) and
// sqrt(2).

// From the top 40 bits.
GP_INLINE float gp_exponential_f32(uint32_t high, uint32_t low) {
    const float u = fmaf((float)(int32_t)(high >> 8), 0x1p-24F,
                         (float)(int32_t)((high & 0xff) << 9 | low >> 23 | 1) * 0x1p-41F);
    const uint32_t k = (0x3fb504f2U - gp_f32_bits(u)) >> 23;
    const float f = gp_f32_of_bits(gp_f32_bits(u) + (k << 23)) - 1;
    float p = fmaf(0.087872654F, f, -0.14159647F);
    p = fmaf(fmaf(fmaf(p, f, 0.14834787F), f, -0.16588488F), f, 0.1997205F);
    p = fmaf(fmaf(fmaf(p, f, -0.25001147F), f, 0.3333367F), f, -0.49999997F);
    return fmaf((float)(int32_t)k, 0.6931472F, -fmaf(p * f, f, f));
}

// Integers become floats by a change of exponent, since AVX2 cannot convert those of 64 bits.
GP_INLINE double gp_exponential_f64(uint64_t word) {
    const double u = (gp_f64_of_bits(0x3ff0000000000000ULL | word >> 12) - 1) +
                     (gp_f64_of_bits(0x3cb0008000000000ULL | (word & 0xfff) << 40) - 0x1p-52);
    const uint64_t k = (0x3ff6a09effffffffULL - gp_f64_bits(u)) >> 52;
    const double f = gp_f64_of_bits(gp_f64_bits(u) + (k << 52)) - 1;
    const double s = f / (2 + f), z = s * s; // log(m) = 2 atanh(s)
    double p = fma(fma(0.1461644968504345, z, 0.15331721600556036), z, 0.18182889125261723);
    p = fma(fma(p, z, 0.2222221113479508), z, 0.28571428625975487);
    p = fma(fma(fma(p, z, 0.39999999999899505), z, 0.666666666666667), z, 2.0);
    return fma(gp_f64_of_bits(0x4330000000000000ULL | k) - 0x1p52, 0.6931471805599453, -(p * s));
}

// ---- Normal, by Box and Muller's method: the two coordinates of a point ----
//
// Its radius is sqrt(2 * exponential), which reaches 7.5 in float32 and 9.4 in float64. Its angle
// is t * pi / 4 for a t in (-1, 1). Two more bits mirror that quarter of the circle to the others.

GP_INLINE void gp_normal_pair_f32(uint64_t word, float pair[2]) {
    const uint32_t low = (uint32_t)word;
    const float radius = sqrtf(2 * gp_exponential_f32((uint32_t)(word >> 32), low));
    const float t = gp_f32_of_bits(0x40000001U | (low & 0x7ffffeU)) - 3, z = t * t;
    const float s = fmaf(fmaf(-3.595429e-05F, z, 0.0024900069F), z, -0.080745436F);
    const float c = fmaf(fmaf(3.5419528e-06F, z, -0.0003259614F), z, 0.015854338F);
    const float mirrored = gp_f32_of_bits(gp_f32_bits(radius) | low << 31);
    const float x = mirrored * fmaf(fmaf(c, z, -0.30842513F), z, 1.0F);
    const float y = mirrored * (fmaf(s, z, 0.7853982F) * t);
    pair[0] = low & 0x800000U ? y : x;
    pair[1] = low & 0x800000U ? x : y;
}

GP_INLINE void gp_normal_pair_f64(uint64_t first, uint64_t second, double pair[2]) {
    const double radius = sqrt(2 * gp_exponential_f64(first));
    const double t = gp_f64_of_bits(0x4000000000000001ULL | second >> 12) - 3, z = t * t;
    double s =
        fma(fma(6.877360573166326e-12, z, -1.7571500746983935e-09), z, 3.133616225433416e-07);
    s = fma(fma(fma(s, z, -3.657620415891387e-05), z, 0.002490394570188844), z,
            -0.08074551218828054);
    double c =
        fma(fma(-3.863156948832656e-13, z, 1.1500679700940496e-10), z, -2.4611366238309744e-08);
    c = fma(fma(fma(c, z, 3.590860447448612e-06), z, -0.0003259918869271996), z,
            0.015854344243815488);
    const double mirrored = gp_f64_of_bits(gp_f64_bits(radius) | second << 63);
    const double x = mirrored * fma(fma(c, z, -0.30842513753404244), z, 1.0);
    const double y = mirrored * (fma(s, z, 0.7853981633974483) * t);
    pair[0] = second & 2 ? y : x;
    pair[1] = second & 2 ? x : y;
}

// ---- What a draw uses up, for any distribution but GP_DRAW_INTEGERS ----

GP_INLINE int64_t gp_words_used(const gp_draw *d, gp_cursor before) {
    switch (d->distribution) {
    case GP_DRAW_UNIFORM_F32: return (d->count - before.has_spare + 1) / 2;
    case GP_DRAW_NORMAL_F32: return (d->count + 1) / 2;
    case GP_DRAW_NORMAL_F64: return d->count + d->count % 2;
    case GP_DRAW_INTEGERS_UPTO:
    case GP_DRAW_SHUFFLED_TIES: return 2 * d->count;
    default: return d->count;
    }
}

// `pcg` is after those words.
GP_INLINE gp_cursor gp_cursor_after_draw(const gp_draw *d, gp_cursor before, gp_pcg pcg) {
    return d->distribution == GP_DRAW_UNIFORM_F32
               ? gp_cursor_after_halves(d->count - before.has_spare, pcg)
               : gp_cursor_after_words(before, pcg);
}

#endif
