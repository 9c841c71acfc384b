// Sharing out the elements of strided arrays that have one shape. A thread takes a *comb*: a few
// elements, its *teeth*, that are evenly spaced along one dimension. It divides to find the first
// only, and each of the others is a fixed step further in every array.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "../common/launch.cuh"
#include "core/divisor.h"

namespace gp {

constexpr int kCombThreads = 256;

template <int Arrays> struct StridedDim { int64_t size, stride[Arrays]; };

// `Offset` holds a stride or an offset, in any unit. It may wrap for teeth that do not exist.
template <class Offset, int Arrays, int MostDims, int Teeth> class Combs {
    using Given = StridedDim<Arrays>;
    // Of the threads along a dimension that an array is transposed to. A warp then covers a patch
    // of 8 by 4 elements, and with its teeth whole cache lines of that array.
    static constexpr int kAcross = 4;

    // The combed dimension is cut into *spans* of Teeth * pitch elements, for `pitch` threads each.
    unsigned threads = 1;
    int ndim = 0, length = 0, pitch = 0;
    gp_divisor by_pitch{};
    // Of the threads, from the innermost.
    struct alignas(16) Dim {
        unsigned size;
        gp_divisor divisor;
        int advance; // along the combed dimension
        Offset stride[Arrays];
    } dims[MostDims + 1] = {};

    void append(const Given &given, int64_t size, int64_t scale, bool is_combed) {
        if (size == 1) return;
        Dim &dim = dims[ndim++];
        dim = {unsigned(size), gp_divisor_of(size), is_combed ? int(scale) : 0};
        for (int k = 0; k < Arrays; k++) dim.stride[k] = Offset(given.stride[k] * scale);
        threads *= dim.size;
    }

    // The dimension along which some array is densest, if a warp would not reach it. Otherwise 0.
    static int transposed_to(const Given *given, int count) {
        for (int k = 0; k < Arrays; k++) {
            int first = -1, densest = -1;
            int64_t inside = 1, elements = 1;
            for (int d = 0; d < count; elements *= given[d++].size) {
                const int64_t stride = std::abs(given[d].stride[k]);
                if (stride == 0 || (first >= 0 && stride >= std::abs(given[densest].stride[k])))
                    continue;
                densest = d, inside = elements;
                if (first < 0) first = d;
            }
            if (densest != first && inside >= 32 / kAcross) return densest;
        }
        return 0;
    }

    // At most `widest`, and less if that saves many teeth beyond the end.
    static int64_t pitch_for(int64_t size, int64_t widest) {
        const int64_t spans = gp_ceil_div(size, widest * Teeth);
        return spans >= 16 ? widest : gp_ceil_div(size, spans * Teeth);
    }

    // Chooses the dimension that wastes the fewest teeth, and keeps a warp's elements together.
    int choose_combed(const Given *given, int count) {
        int best = 0;
        double least_cost = INFINITY;
        int64_t inside = 1;
        for (int d = 0; d < count; inside *= given[d++].size) {
            const int64_t size = given[d].size;
            const int64_t own = pitch_for(size, gp_ceil_div(kCombThreads, inside));
            const double cost = double(gp_round_up(size, own * Teeth)) / double(size) *
                                (1 + 16.0 / double(own * inside));
            if (cost < 0.97 * least_cost) best = d, least_cost = cost, pitch = int(own);
        }
        return best;
    }

  public:
    Offset step[Arrays] = {}; // from one tooth to the next

    // There are from 1 to MostDims dimensions, with the innermost first, and fewer than 2^31
    // elements. This may reorder them.
    Combs(Given *given, int count) {
        const int dense = transposed_to(given, count);
        const bool goes_across = dense > 0 && given[dense].size > Teeth / 2;
        if (goes_across)
            pitch = int(pitch_for(given[dense].size, kAcross));
        else
            std::rotate(given, given + dense, given + dense + 1);
        const int combed = goes_across ? dense : choose_combed(given, count);
        const Given &along = given[combed];
        length = int(along.size);
        if (pitch > 1) by_pitch = gp_divisor_of(pitch);
        for (int k = 0; k < Arrays; k++) step[k] = Offset(along.stride[k] * pitch);
        const int64_t span = int64_t(pitch) * Teeth;
        for (int d = 0; d < count; d++) {
            if (d == (goes_across ? 0 : combed)) append(along, pitch, 1, true);
            if (d == combed)
                append(along, gp_ceil_div(length, span), span, true);
            else
                append(given[d], given[d].size, 1, false);
        }
    }

    int64_t blocks() const { return gp_ceil_div(threads, kCombThreads); }

    // Finds this thread's first tooth in each array. Tooth k exists if k is below the result.
    __device__ __forceinline__ int locate(Offset (&offsets)[Arrays]) const {
        unsigned rest = blockIdx.x * kCombThreads + threadIdx.x;
        int left = rest < threads ? length : 0;
#pragma unroll
        for (Offset &offset : offsets) offset = 0;
#pragma unroll 1
        for (int d = 0; d < ndim; d++) {
            const Dim dim = dims[d];
            const unsigned outer = gp_quotient(rest, dim.divisor), index = rest - outer * dim.size;
#pragma unroll
            for (int k = 0; k < Arrays; k++) offsets[k] += index * dim.stride[k];
            left -= int(index) * dim.advance;
            rest = outer;
        }
        return left <= 0 || pitch == 1 ? left : int(gp_quotient(left - 1, by_pitch)) + 1;
    }
};

} // namespace gp
