// Binary searches of a sorted table. A thread's searches advance together, so their loads overlap.
#include "../common/elementwise_tile.cuh"
#include "core/search.h"
#include "radix_key.cuh"

namespace gp {
namespace {

using SearchTile = ElementwiseTile<1, 4>;

struct SearchArgs {
    Elements elements;
    Route in, out;
    gp_search_spec spec;
};

// Out of line, since its 128-bit arithmetic is long, and a thread has several keys.
__device__ __attribute__((noinline)) gp_neighbour neighbour_of(uint64_t key,
                                                               const gp_search_spec &spec) {
    return gp_neighbour_of(key, &spec);
}

template <class Word, bool Foreign>
__global__ void __launch_bounds__(kElementwiseThreads)
    search_tiles(const __grid_constant__ SearchArgs args) {
    const gp_search_spec &s = args.spec;
    const Word *table = reinterpret_cast<const Word *>(s.table);
    const SearchTile tile(args.elements);
    Word radix_keys[SearchTile::kItems] = {};
    int64_t found[SearchTile::kItems] = {};
    [[maybe_unused]] bool rights[SearchTile::kItems], exact[SearchTile::kItems];
    if constexpr (Foreign) {
        uint64_t keys[SearchTile::kItems] = {};
        tile.load(args.in, keys);
#pragma unroll
        for (int k = 0; k < SearchTile::kItems; k++) {
            const gp_neighbour near = neighbour_of(keys[k], s);
            radix_keys[k] = Word(near.bits), rights[k] = near.right, exact[k] = near.is_exact;
        }
    } else {
        tile.load(args.in, radix_keys);
    }
#pragma unroll
    for (Word &radix_key : radix_keys) radix_key = radix_key_of(radix_key, s.ordering);
    for (int64_t left = s.length; left > 0; left /= 2)
#pragma unroll
        for (int k = 0; k < SearchTile::kItems; k++) {
            const Word met = radix_key_of(table[(found[k] + left / 2) * s.step], s.ordering);
            const bool right = Foreign ? rights[k] : s.right;
            if (right ? met <= radix_keys[k] : met < radix_keys[k]) found[k] += left - left / 2;
        }
    if (s.answer == GP_PLACE) return tile.store(args.out, found);
    uint8_t answers[SearchTile::kItems];
#pragma unroll
    for (int k = 0; k < SearchTile::kItems; k++) {
        const bool is_there = (!Foreign || exact[k]) && found[k] < s.length &&
                              radix_key_of(table[found[k] * s.step], s.ordering) == radix_keys[k] &&
                              !gp_is_key_of_nan(radix_keys[k], &s);
        answers[k] = is_there == (s.answer == GP_IS_THERE);
    }
    tile.store(args.out, answers);
}

__global__ void __launch_bounds__(kElementwiseThreads)
    cast_keys_exactly(const __grid_constant__ gp_exact_cast c) {
    const int64_t index = int64_t(blockIdx.x) * kElementwiseThreads + threadIdx.x;
    if (index < c.count) gp_cast_one_exactly(&c, index);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_search(const gp_search_spec *spec, const gp_chunk *chunk,
                             cudaStream_t stream) {
    using namespace gp;
    const Elements all(chunk->extent);
    const int key_size = spec->foreign ? int(sizeof(uint64_t)) : spec->ordering.size;
    const SearchArgs args{all, all.route(chunk->in[0], key_size),
                          all.route(chunk->out, spec->answer == GP_PLACE ? 8 : 1), *spec};
    return by_width(spec->ordering, [&](auto word) {
        using Word = decltype(word);
        return launch(spec->foreign ? search_tiles<Word, true> : search_tiles<Word, false>,
                      gp_ceil_div(args.elements.count, SearchTile::kTile), kElementwiseThreads, 0,
                      stream, args);
    });
}

cudaError_t gp_kernel_cast_exactly(const gp_exact_cast *spec, cudaStream_t stream) {
    using namespace gp;
    return launch(cast_keys_exactly, gp_ceil_div(spec->count, kElementwiseThreads),
                  kElementwiseThreads, 0, stream, *spec);
}
