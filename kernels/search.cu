// Binary searches of a sorted table. A thread's searches advance together, so their loads overlap.
#include "grade.cuh"
#include "share.cuh"

namespace gp {
namespace {

using SearchShare = Share<1, 4>;

struct SearchArgs {
    Elements elements;
    Route in, out;
    gp_search_spec spec;
};

template <class Word>
__global__ void __launch_bounds__(kShareThreads)
    search_tiles(const __grid_constant__ SearchArgs args) {
    const gp_search_spec &s = args.spec;
    const Word *table = reinterpret_cast<const Word *>(s.table);
    const SearchShare share(args.elements);
    Word grades[SearchShare::kItems] = {};
    int64_t found[SearchShare::kItems] = {};
    share.load(args.in, grades);
#pragma unroll
    for (Word &grade : grades) grade = grade_of(grade, s.ordering);
    for (int64_t left = s.length; left > 0; left /= 2)
#pragma unroll
        for (int k = 0; k < SearchShare::kItems; k++) {
            const Word met = grade_of(table[(found[k] + left / 2) * s.step], s.ordering);
            if (s.right ? met <= grades[k] : met < grades[k]) found[k] += left - left / 2;
        }
    share.store(args.out, found);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_search(const gp_search_spec *spec, const gp_chunk *chunk,
                             cudaStream_t stream) {
    using namespace gp;
    const Elements all(chunk->extent);
    const SearchArgs args{all, all.route(chunk->in[0], spec->ordering.size),
                          all.route(chunk->out, sizeof(int64_t)), *spec};
    return by_width(spec->ordering, [&](auto word) {
        return launch(search_tiles<decltype(word)>,
                      gp_ceil_div(args.elements.count, SearchShare::kTile), kShareThreads, 0,
                      stream, args);
    });
}
