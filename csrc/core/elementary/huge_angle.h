// Takes the multiples of pi / 2 out of an angle of any size (Payne and Hanek's reduction).
#ifndef GP_CORE_ELEMENTARY_HUGE_ANGLE_H
#define GP_CORE_ELEMENTARY_HUGE_ANGLE_H

#include "core/elementary/twofold.h"

// An angle of `quarters` right angles, modulo 4, and at most half of one more or less.
typedef struct gp_huge_angle {
    gp_twofold_f64 rest;
    uint32_t quarters;
} gp_huge_angle;

// 64 binary digits of 2 / pi. Digit 64 is the first after the point.
GP_INLINE uint64_t gp_digits_of_2_over_pi(int first) {
    static const uint64_t digits[] = {
        0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
        0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
        0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
        0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
    return digits[first / 64] << first % 64 | digits[first / 64 + 1] >> 1 >> (63 - first % 64);
}

// For a finite x of at least 1 in size, which is an integer times a power of two. The earlier
// digits of 2 / pi would add only whole turns to their product, so it takes the 192 after those. No
// double is within 2^-62 of a right angle's multiple, so the product's top 128 bits are enough.
GP_OUTLINE gp_huge_angle gp_reduce_huge_angle(double x) {
    typedef unsigned __int128 wide;
    const uint64_t bits = gp_f64_bits(fabs(x));
    const uint64_t integer = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    const int first = (int)(bits >> 52) - 1075 + 62;
    wide turns = ((wide)(integer * gp_digits_of_2_over_pi(first)) << 64) +
                 (wide)integer * gp_digits_of_2_over_pi(first + 64) +
                 ((wide)integer * gp_digits_of_2_over_pi(first + 128) >> 64);
    if (x < 0) turns = 0 - turns;

    // Below the top two bits is a signed fraction of a right angle. Each third fits a double.
    const uint64_t third = (1ULL << 42) - 1;
    const double high = (double)((int64_t)(uint64_t)(turns >> 62) >> 22) * 0x1p-42;
    const double middle = (double)((uint64_t)(turns >> 42) & third) * 0x1p-84;
    const double low = (double)((uint64_t)turns & third) * 0x1p-126;
    const gp_twofold_f64 fraction =
        gp_twofold_add_f64(gp_exact_sum_f64(high, middle), gp_twofold_of_f64(low, 0));
    const gp_huge_angle angle = {gp_twofold_mul_f64(fraction, gp_half_pi_f64()),
                                 (uint32_t)((turns + ((wide)1 << 125)) >> 126)};
    return angle;
}

#endif
