// Reductions of 8- and 16-bit elements a 32-bit word at a time, with dp4a and the SIMD intrinsics.
// An element at a time, arithmetic would be slower than memory.
#pragma once

#include "basics.cuh"
#include "core/monoid.h"

namespace gp {

struct Fold_add_i8;
struct Fold_add_u8;
struct Fold_count8;
struct Fold_max8;
struct Fold_max16;
struct Fold_best8;
struct Fold_best16;

// Specialised for the folds that can do so. take(word, state, params) adds a word's elements to a
// state that starts as 0, and total(state, params) turns the state into an accumulator. Those that
// find a position get one more argument: that of the word in its vector, and of the vector.
template <class Fold> struct ByWords { static constexpr bool kExists = false; };

struct SumByWords {
    static constexpr bool kExists = true;
    static __device__ int total(unsigned sum, const gp_fold_params &) { return int(sum); }
};

template <> struct ByWords<Fold_add_i8> : SumByWords {
    static __device__ unsigned take(unsigned word, unsigned sum, const gp_fold_params &) {
        return __dp4a(int(word), 0x01010101, int(sum));
    }
};

template <> struct ByWords<Fold_add_u8> : SumByWords {
    static __device__ unsigned take(unsigned word, unsigned sum, const gp_fold_params &) {
        return __dp4a(word, 0x01010101U, sum);
    }
};

template <> struct ByWords<Fold_count8> : SumByWords {
    static __device__ unsigned take(unsigned word, unsigned sum, const gp_fold_params &p) {
        return ByWords<Fold_add_u8>::take(__vsetne4(word, 0), sum, p);
    }
};

// These compute the keys of core/key.h two at a time, in the 16-bit halves of a word.
struct KeysByWords {
    static constexpr bool kExists = true;
    static __device__ unsigned twice(uint64_t x, unsigned mask) {
        return (unsigned(x) & mask) * 0x10001U;
    }
    static __device__ unsigned larger(unsigned keys) { return max(keys >> 16, keys & 0xffffU); }

    // Of a word's even bytes, or of its odd ones.
    static __device__ unsigned keys_of_bytes(unsigned word, bool odd, const gp_key &key) {
        const unsigned bytes = odd ? __byte_perm(word, 0, 0x4341) : word & 0x00ff00ffU;
        return __vminu2(bytes, twice(key.top, 0xff)) ^ twice(key.flip, 0xff);
    }

    // All the bits of each half that is negative.
    static __device__ unsigned signs_of(unsigned word) {
        unsigned negative;
        asm("prmt.b32 %0, %1, 0, 0xbb99;" : "=r"(negative) : "r"(word));
        return negative;
    }
};

template <> struct ByWords<Fold_max8> : KeysByWords {
    static __device__ unsigned take(unsigned word, unsigned best, const gp_fold_params &p) {
        return __vimax3_u16x2(best, keys_of_bytes(word, false, p.key),
                              keys_of_bytes(word, true, p.key));
    }
    static __device__ unsigned total(unsigned best, const gp_fold_params &) { return larger(best); }
};

template <> struct ByWords<Fold_max16> : KeysByWords {
    static __device__ unsigned take(unsigned word, unsigned best, const gp_fold_params &p) {
        const unsigned keys =
            word ^ (signs_of(word) & twice(p.key.magnitude, 0xffff)) ^ twice(p.key.flip, 0xffff);
        return __viaddmax_u16x2(keys, twice(p.key.bias, 0xffff), best);
    }
    static __device__ unsigned total(unsigned best, const gp_fold_params &p) {
        return min(larger(best), unsigned(uint16_t(p.key.top)));
    }
};

// The state has a key in its upper half and its inverted position in the lower, so the largest
// state is the first of the best.
struct BestByWords : KeysByWords {
    static __device__ unsigned take_two(unsigned keys, int at_low, int at_high, unsigned best) {
        const unsigned places = ~unsigned(at_low | at_high << 16);
        return __vimax3_u32(best, __byte_perm(keys, places, 0x1054),
                            __byte_perm(keys, places, 0x3276));
    }
    static __device__ gp_best32 total(unsigned best, const gp_fold_params &, int first) {
        return {first + int(~best & 0xffff), best >> 16};
    }
};

template <> struct ByWords<Fold_best8> : BestByWords {
    static __device__ unsigned take(unsigned word, unsigned best, const gp_fold_params &p, int at) {
        best = take_two(keys_of_bytes(word, false, p.key), at, at + 2, best);
        return take_two(keys_of_bytes(word, true, p.key), at + 1, at + 3, best);
    }
};

// As gp_rank16. A slope of -1 inverts the bits and adds one.
template <> struct ByWords<Fold_best16> : BestByWords {
    static __device__ unsigned take(unsigned word, unsigned best, const gp_fold_params &p, int at) {
        const unsigned inverts = p.key.rank.slope == 1 ? 0 : ~0U, negative = signs_of(word);
        const uint64_t offset = p.key.rank.offset + (inverts & 1);
        const unsigned addends = (negative & twice(offset - p.key.rank.nudge, 0xffff)) |
                                 (~negative & twice(offset, 0xffff));
        const unsigned sloped = word ^ (negative & twice(p.key.magnitude, 0xffff)) ^ inverts;
        return take_two(__viaddmin_u16x2(sloped, addends, twice(p.key.rank.top, 0xffff)), at,
                        at + 1, best);
    }
};

} // namespace gp
