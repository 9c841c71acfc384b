// Instructions in which each lane works on its own registers alone.
#ifndef GP_SIMULATOR_COMPUTE_H
#define GP_SIMULATOR_COMPUTE_H

#include "core/dtype.h"
#include "simulator/machine.h"

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define SIM_INDEPENDENT _Pragma("GCC ivdep")
#else
#define SIM_INDEPENDENT
#endif

// The loop over all lanes, whose sources are a, b, c and e.
#define SIM_FOR_LANES(Type, from_bits, ...)                                                        \
    do {                                                                                           \
        const uint64_t *as = s[0]->lane, *bs = s[1]->lane, *cs = s[2]->lane, *es = s[3]->lane;     \
        SIM_INDEPENDENT for (int lane = 0; lane < SIM_LANES; lane++) {                             \
            __attribute__((unused)) const Type a = from_bits(as[lane]), b = from_bits(bs[lane]),   \
                                               c = from_bits(cs[lane]), e = from_bits(es[lane]);   \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

// Defines a formula of one result from an expression. `spare` counts the bits above the type's.
#define SIM_LANEWISE(name, ...)                                                                    \
    GP_FUSED static void name(const sim_instruction *given, sim_lanes *d,                          \
                              const sim_lanes *const s[SIM_MOST_SOURCES]) {                        \
        const sim_instruction *restrict in = given;                                                \
        __attribute__((unused)) const int spare = 64 - in->types[0].bits;                          \
        SIM_FOR_LANES(uint64_t, , d->lane[lane] = (__VA_ARGS__));                                  \
    }

// Runs a formula, and keeps the results of the lanes in the mask.
void sim_apply(sim_warp *warp, const sim_instruction *in, sim_mask mask, sim_formula *formula);
sim_executor sim_compute;

// The end of a row in a table of opcodes.
#define SIM_COMPUTE(name) .execute = sim_compute, .formula = (name), .family = SIM_COMPUTES

// The last step of `setp` and `set`, which may join the comparison with a predicate.
static inline uint64_t sim_join(const sim_instruction *in, uint64_t holds, uint64_t other) {
    return in->operation == SIM_AND  ? holds & other
           : in->operation == SIM_OR ? holds | (other & 1)
                                     : holds ^ (other & 1);
}

#endif
