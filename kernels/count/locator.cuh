// A type for each locator of core/bins.h.
#pragma once

#include "../common/basics.cuh"

namespace gp {

#define GP_LOCATOR_TYPE(name, dtype, element, as)                                                  \
    struct Locator_##name {                                                                        \
        using Element = element;                                                                   \
        using Compared = gp_compared_##as;                                                         \
        static constexpr bool kHasEdges = GP_LOCATE_##name > GP_LOCATE_key_i64;                    \
        static constexpr bool kListsEdges = kHasEdges && GP_LOCATE_##name < GP_LOCATE_even_f32;    \
        static __device__ __forceinline__ auto guess(Element x, const gp_bins &bins) {             \
            return gp_sure_bin_##as(Compared(x), &bins);                                           \
        }                                                                                          \
        static __device__ __forceinline__ auto search(Element x, const gp_bins &bins) {            \
            return gp_search_bin_##as(Compared(x), &bins);                                         \
        }                                                                                          \
        static __device__ __forceinline__ auto locate(Element x, const gp_bins &bins) {            \
            const auto bin = guess(x, bins);                                                       \
            return bin == GP_UNSURE ? search(x, bins) : bin;                                       \
        }                                                                                          \
    };
GP_LOCATORS(GP_LOCATOR_TYPE)

// With a margin of under half a bin, a value lies between the neighbours of the edge that is
// nearest to its guess. So one comparison places it, even if it is on that edge.
template <class T> __device__ __forceinline__ int bin_by_nearest_edge(T x, const gp_bins &bins) {
    const int count = int(bins.count);
    int nearest;
    if constexpr (std::is_same_v<T, float>)
        nearest = __float2int_rn(gp_guess_f32(x, &bins));
    else
        nearest = __double2int_rn(gp_guess_f64(double(x), &bins));
    nearest = min(max(nearest, 0), count);
    const T edge = __ldg(static_cast<const T *>(bins.edges) + nearest);
    if (nearest == count) return x <= edge ? count - 1 : GP_NO_BIN;
    return x >= edge ? nearest : nearest - 1;
}

// Replaces the guesses that were unsure.
template <class Locator, int N>
__device__ __forceinline__ void settle(Pack<typename Locator::Element, N> items,
                                       const gp_bins &bins, int (&found)[N]) {
    if constexpr (Locator::kListsEdges) {
        if (bins.margin < 0.5) {
#pragma unroll
            for (int k = 0; k < N; k++)
                found[k] = bin_by_nearest_edge(typename Locator::Compared(items.item[k]), bins);
            return;
        }
    }
    // The registers rotate past a single copy of the search.
#pragma unroll 1
    for (int turn = 0; turn < N; turn++) {
        const int bin = found[0] == GP_UNSURE ? Locator::search(items.item[0], bins) : found[0];
#pragma unroll
        for (int k = 1; k < N; k++) items.item[k - 1] = items.item[k], found[k - 1] = found[k];
        found[N - 1] = bin;
    }
}

// The bins of several elements, with one branch if all of their guesses are sure.
template <class Locator, class Bin, int N>
__device__ __forceinline__ void locate_all(const Pack<typename Locator::Element, N> &items,
                                           const gp_bins &bins, Bin (&found)[N]) {
    Bin lowest = 0;
#pragma unroll
    for (int k = 0; k < N; k++) {
        found[k] = Bin(Locator::guess(items.item[k], bins));
        lowest = min(lowest, found[k]);
    }
    if constexpr (Locator::kHasEdges)
        if (lowest == GP_UNSURE) settle<Locator>(items, bins, found);
}

} // namespace gp
