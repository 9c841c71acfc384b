// Comparing many elements with one, in about half the instructions that radix keys take.
//
// An element's *rank* orders it as its radix key does (core/sort.h), but has no ties: the two zeros
// get neighbouring ranks, and so do the NaNs. Only the one element's ties are then worked out, as a
// bound on the ranks of the others.
#pragma once

#include "radix_key.cuh"

namespace gp {

// Elements precede it if their rank is below `rank`, or if it admits all.
template <class Word> struct Bound {
    Word rank;
    bool admits_all;
};

// `kMayDescend` is false for an ordering that is known to be ascending.
template <class Word, bool kMayDescend> class Ranking {
    const gp_ordering &o;
    const Word invert = kMayDescend ? Word(o.invert) : 0;
    // Takes the NaNs round to 0 in a descending order that has them last.
    const Word rotation = invert != 0 && o.lift != 0 ? Word(o.lift - o.one) : 0;

    __device__ Word mirrored(Word x) const {
        return x ^ (Word(std::make_signed_t<Word>(x) >> (8 * sizeof x - 1)) & Word(o.magnitude));
    }

  public:
    __device__ explicit Ranking(const gp_ordering &ordering) : o(ordering) {}

    __device__ Word rank_of(Word x) const {
        return Word(mirrored(x) + Word(o.offset + o.one + rotation)) ^ invert;
    }

    // The bound before the elements that tie with `x`, or after them.
    __device__ Bound<Word> bound_of(Word x, bool after_ties) const {
        const Word zero = Word(o.offset), top = Word(o.top + o.one);
        Word lowest = Word(mirrored(x) + zero + Word(o.one)), highest = lowest;
        if (Word(lowest - zero) <= Word(o.one)) lowest = zero, highest = Word(zero + o.one);
        if (lowest >= top) lowest = top, highest = Word(~Word(0));
        const Word end = Word((after_ties == (invert == 0) ? highest : lowest) + rotation) ^ invert;
        return {Word(end + after_ties), after_ties && end == Word(~Word(0))};
    }
};

} // namespace gp
