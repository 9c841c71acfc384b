// PCG64 (O'Neill's XSL RR 128/64), which is NumPy's default bit generator.
//
// Its state steps as a linear congruential generator (LCG), and each word is a scrambling of the
// state after a step. Any number of steps is again one multiplication and one addition, so threads
// can jump straight to their own parts of the sequence.
#ifndef GP_CORE_PCG64_H
#define GP_CORE_PCG64_H

#include "core/random.h"

typedef unsigned __int128 gp_uint128;

#define GP_PCG_MULTIPLIER ((gp_uint128)0x2360ed051fc65da4ULL << 64 | 0x4385df649fccf645ULL)

#ifdef __CUDACC__
#define GP_CONSTEXPR GP_INLINE constexpr
#else
#define GP_CONSTEXPR GP_INLINE
#endif

// Some number of steps, which take a state to `power * state + series * increment`.
typedef struct gp_jump {
    gp_uint128 power, series;
} gp_jump;

GP_CONSTEXPR gp_jump gp_join_jumps(gp_jump a, gp_jump b) {
    const gp_jump both = {a.power * b.power, a.series * b.power + b.series};
    return both;
}

// By repeated squaring.
GP_CONSTEXPR gp_jump gp_jump_of(uint64_t steps) {
    gp_jump jump = {1, 0};
    for (gp_jump square = {GP_PCG_MULTIPLIER, 1}; steps > 0; steps >>= 1) {
        if (steps & 1) jump = gp_join_jumps(jump, square);
        square = gp_join_jumps(square, square);
    }
    return jump;
}

typedef struct gp_pcg {
    gp_uint128 state, increment;
} gp_pcg;

GP_INLINE gp_pcg gp_pcg_of(const gp_generator *g) {
    const gp_pcg pcg = {(gp_uint128)g->cursor.state.high << 64 | g->cursor.state.low,
                        (gp_uint128)g->increment.high << 64 | g->increment.low};
    return pcg;
}

GP_INLINE gp_pcg gp_pcg_after(gp_pcg pcg, gp_jump jump) {
    pcg.state = jump.power * pcg.state + jump.series * pcg.increment;
    return pcg;
}

// The word of the step that led to this state.
GP_INLINE uint64_t gp_word_of(gp_uint128 state) {
    const uint64_t folded = (uint64_t)(state >> 64) ^ (uint64_t)state;
    const unsigned turn = (unsigned)(state >> 122);
#ifdef __CUDA_ARCH__
    const uint32_t low = (uint32_t)folded, high = (uint32_t)(folded >> 32);
    const uint32_t a = __funnelshift_r(low, high, turn), b = __funnelshift_r(high, low, turn);
    return (uint64_t)(turn < 32 ? b : a) << 32 | (turn < 32 ? a : b);
#else
    return folded >> turn | folded << (-turn & 63);
#endif
}

GP_INLINE uint64_t gp_next_word(gp_pcg *pcg) {
    pcg->state = pcg->state * GP_PCG_MULTIPLIER + pcg->increment;
    return gp_word_of(pcg->state);
}

// The cursor at `pcg`, after whole words were taken from `before`.
GP_INLINE gp_cursor gp_cursor_after_words(gp_cursor before, gp_pcg pcg) {
    before.state.low = (uint64_t)pcg.state;
    before.state.high = (uint64_t)(pcg.state >> 64);
    return before;
}

// The cursor at `pcg`, after the spare and then this many further halves were taken.
GP_INLINE gp_cursor gp_cursor_after_halves(int64_t halves, gp_pcg pcg) {
    const uint32_t is_odd = (uint32_t)halves & 1;
    const gp_cursor cursor = {{0, 0}, is_odd * (uint32_t)(gp_word_of(pcg.state) >> 32), is_odd};
    return gp_cursor_after_words(cursor, pcg);
}

#endif
