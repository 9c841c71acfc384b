#include "simulator/compute.h"

GP_FUSED static void blend(sim_lanes *to, const sim_lanes *from, uint64_t mask) {
    SIM_INDEPENDENT for (uint64_t lane = 0; lane < SIM_LANES; lane++) {
        const uint64_t taken = -(mask >> lane & 1);
        to->lane[lane] = (from->lane[lane] & taken) | (to->lane[lane] & ~taken);
    }
}

void sim_apply(sim_warp *warp, const sim_instruction *in, sim_mask mask, sim_formula *formula) {
    const sim_lanes *sources[SIM_MOST_SOURCES];
    for (int k = 0; k < SIM_MOST_SOURCES; k++)
        sources[k] = (const sim_lanes *)sim_source(warp, in, k);
    if (mask == warp->live && in->results == 1) {
        formula(in, sim_lanes_of(warp, in->operands[0]), sources);
        return;
    }
    sim_lanes results[SIM_MOST_RESULTS];
    formula(in, results, sources);
    for (int k = 0; k < in->results; k++)
        blend(sim_lanes_of(warp, in->operands[k]), &results[k], mask);
}

void sim_compute(sim_warp *warp, const sim_instruction *in, sim_mask mask) {
    sim_apply(warp, in, mask, in->formula);
}
