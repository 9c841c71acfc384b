// Draws that use a known number of words, so that each thread can jump to its own.
#include "generator.cuh"

namespace gp {
namespace {

// A thread's jump costs about ten steps, so it does up to this many rounds of work. It does fewer
// where that would leave fewer than kEnoughBlocks.
constexpr int kMostRounds = 64, kEnoughBlocks = 1024;

struct DrawArgs : gp_draw {
    int rounds;
};

__device__ __forceinline__ void finish(const gp_draw &draw) {
    gp_generator *generator = draw.generator;
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        const gp_cursor before = generator->cursor;
        const gp_pcg end = skip(gp_pcg_of(generator), gp_words_used(&draw, before));
        generator->next = gp_cursor_after_draw(&draw, before, end);
    }
    advance(generator);
}

template <gp_distribution Kind>
using Floats = std::conditional_t<Kind == GP_DRAW_UNIFORM_F32 || Kind == GP_DRAW_NORMAL_F32,
                                  Pack<float, 4>, Pack<double, 2>>;

// The 16 bytes of floats that come from the word of `pcg`'s last step and the one after it. If
// `shifted`, they are made of the four halves from the second on.
template <gp_distribution Kind>
__device__ __forceinline__ Floats<Kind> make_floats(const gp_draw &draw, gp_pcg pcg, bool shifted) {
    uint64_t words[] = {gp_word_of(pcg.state), gp_next_word(&pcg)};
    Floats<Kind> floats;
    if constexpr (Kind == GP_DRAW_UNIFORM_F32) {
        if (shifted) {
            words[0] = words[0] >> 32 | words[1] << 32;
            words[1] = words[1] >> 32 | gp_next_word(&pcg) << 32;
        }
#pragma unroll
        for (int k = 0; k < 4; k++) floats.item[k] = gp_uniform_f32(words[k / 2] >> k % 2 * 32);
    } else if constexpr (Kind == GP_DRAW_NORMAL_F32) {
        gp_normal_pair_f32(words[0], floats.item);
        gp_normal_pair_f32(words[1], floats.item + 2);
    } else {
        if (Kind == GP_DRAW_NORMAL_F64) gp_normal_pair_f64(words[0], words[1], floats.item);
#pragma unroll
        for (int k = 0; k < 2; k++) {
            if (Kind == GP_DRAW_UNIFORM_F64) floats.item[k] = gp_uniform_f64(words[k]);
            if (Kind == GP_DRAW_EXPONENTIAL_F64) floats.item[k] = gp_exponential_f64(words[k]);
            floats.item[k] = draw.offset + draw.scale * floats.item[k];
        }
    }
    return floats;
}

// In each round a block writes consecutive packs of 16 bytes, one from each thread. A spare half
// shifts the halves against the packs, so each then starts a word earlier and takes three.
template <gp_distribution Kind>
__global__ void __launch_bounds__(kDrawThreads) draw_floats(const __grid_constant__ DrawArgs args) {
    constexpr int kItems = sizeof(Floats<Kind>) / sizeof(Floats<Kind>{}.item[0]);
    const bool shifted = Kind == GP_DRAW_UNIFORM_F32 && args.generator->cursor.has_spare;
    const int64_t first = int64_t(blockIdx.x) * args.rounds * kDrawThreads + threadIdx.x;
    const gp_pcg start = skip(gp_pcg_of(args.generator), 2 * first + !shifted);
    Leapfrog<2 * kDrawThreads> words(start);
    auto *out = reinterpret_cast<Floats<Kind> *>(args.out) + first;
    const int mine = int(gp_min(args.count - first * kItems, args.rounds * kDrawThreads * kItems));
    const bool is_aligned = uintptr_t(args.out) % sizeof *out == 0;
#pragma unroll 1
    for (int left = mine; left > 0; left -= kDrawThreads * kItems, out += kDrawThreads) {
        const auto floats = make_floats<Kind>(args, {words.next_state(), start.increment}, shifted);
        if (is_aligned && left >= kItems) {
            *out = floats;
            continue;
        }
        // Through a pointer to one item, which the compiler cannot take to be aligned to a pack.
        auto *items = reinterpret_cast<volatile std::decay_t<decltype(floats.item[0])> *>(out);
#pragma unroll
        for (int k = 0; k < kItems; k++)
            if (k < left) items[k] = floats.item[k];
    }
    if (shifted && first == 0)
        *reinterpret_cast<float *>(args.out) = gp_uniform_f32(args.generator->cursor.spare);
    finish(args);
}

// A thread takes `rounds` consecutive elements.
__global__ void __launch_bounds__(kDrawThreads)
    draw_in_place(const __grid_constant__ DrawArgs args) {
    const int64_t first = (int64_t(blockIdx.x) * kDrawThreads + threadIdx.x) * args.rounds;
    if (first < args.count)
        gp_draw_in_place(&args, skip(gp_pcg_of(args.generator), 2 * first), first,
                         gp_min(first + args.rounds, args.count));
    finish(args);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_draw(const gp_draw *draw, cudaStream_t stream) {
    using namespace gp;
    constexpr void (*kernels[])(DrawArgs) = {
        draw_floats<GP_DRAW_UNIFORM_F32>, draw_floats<GP_DRAW_UNIFORM_F64>,
        draw_floats<GP_DRAW_NORMAL_F32>, draw_floats<GP_DRAW_NORMAL_F64>,
        draw_floats<GP_DRAW_EXPONENTIAL_F64>};
    constexpr int kMostInPlace = 16; // so that a warp's elements stay in the first-level cache
    const bool in_place = draw->distribution >= GP_DRAW_INTEGERS_UPTO;
    const int64_t units = in_place ? draw->count : gp_ceil_div(draw->count * draw->size, 16);
    const int64_t rounds = gp_min(gp_ceil_div(units, int64_t(kDrawThreads) * kEnoughBlocks),
                                  in_place ? kMostInPlace : kMostRounds);
    return launch(in_place ? draw_in_place : kernels[draw->distribution],
                  gp_ceil_div(units, kDrawThreads * rounds), kDrawThreads, 0, stream,
                  DrawArgs{*draw, int(rounds)});
}
