// Each lane has its own program counter. The lanes that are furthest behind run together until they
// diverge, wait, or catch up with others. A warp's turn lasts until none of its lanes can run.
#include "simulator/block.h"

#include <stddef.h>

#include "core/bits.h"
#include "simulator/barriers.h"
#include "simulator/compute.h"
#include "simulator/control.h"
#include "simulator/counters.h"
#include "simulator/races.h"
#include "simulator/undefined.h"

// In instructions of a warp.
enum { TURN = 1 << 12, BLOCK_TURN = 1 << 16 };
// After this many full turns, lanes let the others of their warp run, in case they wait for those.
enum { MOST_LONG_TURNS = 256 };

static size_t page_count(const sim_run *run) { return run->shared_bytes / SIM_PAGE_BYTES + 1; }

sim_block *sim_new_block(sim_worker *worker) {
    sim_run *run = worker->run;
    sim_block *block = calloc(1, sizeof *block);
    if (block == NULL) return NULL;
    block->run = run, block->worker = worker;
    block->warps = calloc(run->warps, sizeof *block->warps);
    block->pages = calloc(page_count(run), sizeof *block->pages);
    block->shared = malloc(run->shared_bytes);
    bool is_whole = block->warps != NULL && block->pages != NULL && block->shared != NULL;
    for (uint32_t k = 0; k < run->warps && is_whole; k++) {
        sim_warp *warp = &block->warps[k];
        warp->block = block, warp->code = run->kernel->code.at, warp->index = k;
        is_whole = sim_add_level(warp, run->kernel) == GP_OK;
    }
    if (is_whole) return block;
    sim_free_block(block);
    return NULL;
}

static void forget_shadows(sim_block *block) {
    for (size_t k = 0; k < page_count(block->run) && block->pages != NULL; k++) {
        free(block->pages[k].cells);
        block->pages[k].cells = NULL;
    }
}

static void drop_levels(sim_warp *warp, uint32_t kept) {
    for (uint32_t depth = 0; depth < warp->levels.count; depth++) {
        free(warp->levels.at[depth].origins);
        warp->levels.at[depth].origins = NULL;
        if (depth >= kept) free(warp->levels.at[depth].registers);
    }
    warp->levels.count = kept;
}

void sim_free_block(sim_block *block) {
    if (block == NULL) return;
    for (uint32_t k = 0; k < block->run->warps && block->warps != NULL; k++) {
        drop_levels(&block->warps[k], 0);
        free(block->warps[k].levels.at);
        free(block->warps[k].copies.at);
    }
    forget_shadows(block);
    free(block->printed.text.at);
    free(block->pages);
    free(block->shared);
    free(block->warps);
    free(block);
}

#define CLEAR_FROM(Type, field, pointer)                                                           \
    memset(&(pointer)->field, 0, sizeof(Type) - offsetof(Type, field))

// Nothing is left of the block before, so results do not depend on which that was. Shared memory
// starts as NaN or -1, which shows in a result if a check misses it.
void sim_start_block(sim_block *block, uint32_t number) {
    const sim_run *run = block->run;
    const sim_needs needs = run->kernel->needs[0];
    CLEAR_FROM(sim_block, number, block);
    block->number = block->printed.block = number, block->now = 1;
    sim_unflatten(number, run->launch->grid, block->position);
    memset(block->shared, 0xFF, run->shared_bytes);
    forget_shadows(block);
    for (sim_warp *warp = block->warps; warp < block->warps + run->warps; warp++) {
        CLEAR_FROM(sim_warp, banks, warp);
        drop_levels(warp, 1);
        memset(warp->levels.at[0].registers, 0,
               needs.registers * sizeof(sim_lanes) + (size_t)SIM_LANES * needs.frame_bytes);
        warp->banks[1] = run->kernel->constants.at, warp->copies.count = 0;
        warp->live =
            SIM_ALL_LANES >> gp_max((int64_t)sim_thread(warp, SIM_LANES) - run->threads, 0);
    }
}

GP_FUSED static sim_mask mask_of(const sim_lanes *predicate) {
    uint64_t mask = 0;
    for (uint64_t lane = 0; lane < SIM_LANES; lane++) mask |= (predicate->lane[lane] & 1) << lane;
    return (sim_mask)mask;
}

// Makes the lanes that are furthest behind active, and gives the order at which they meet others.
static uint32_t choose_lanes(sim_warp *warp, sim_mask ready) {
    uint64_t least = UINT64_MAX, second = UINT64_MAX;
    SIM_EACH_LANE (lane, ready) {
        const uint64_t key =
            (uint64_t)~warp->depths[lane] << 32 | warp->code[warp->next[lane]].order;
        if (key < least) second = least, least = key, warp->active = 0;
        if (key == least)
            warp->active |= 1U << lane;
        else if (key < second)
            second = key;
    }
    warp->depth = (int)~(uint32_t)(least >> 32);
    warp->banks[0] = warp->levels.at[warp->depth].registers;
    return second >> 32 == least >> 32 ? (uint32_t)second : UINT32_MAX;
}

// Under an undefined guard, a computed result is undefined. Anything else depends on it for real.
static bool track(sim_warp *warp, const sim_instruction *in, sim_mask mask) {
    if (in->family == SIM_BRANCHES && in->guard != SIM_NONE) return sim_track_branch(warp, in);
    if (in->family != SIM_COMPUTES)
        return in->guard == SIM_NONE || sim_require_defined(warp, in, in->guard, warp->active);
    sim_lanes *origins = warp->levels.at[warp->depth].origins;
    sim_propagate(warp, in, mask);
    SIM_EACH_LANE (lane, in->guard != SIM_NONE ? warp->active : 0)
        for (int k = 0; k < in->results && origins[in->guard].lane[lane] != 0; k++)
            origins[in->operands[k]].lane[lane] = origins[in->guard].lane[lane];
    return true;
}

static void run_lanes(sim_warp *warp, uint32_t limit, uint64_t end_of_turn) {
    const sim_mask active = warp->active;
    const bool counts = warp->block->worker->lines != NULL;
    const sim_instruction *in = &warp->code[warp->next[sim_first_lane(active)]];
    do {
        sim_mask mask = active;
        if (in->guard != SIM_NONE)
            mask &=
                mask_of(&warp->banks[0][in->guard]) ^ (in->flags & SIM_GUARD_NEGATED ? active : 0);
        if (counts && !(in->flags & SIM_HIDDEN)) sim_counts(warp, in, active)->instructions++;
        if (warp->levels.at[warp->depth].origins != NULL && !track(warp, in, mask)) return;
        if (in->flags & SIM_MAY_LEAVE && warp->depth == 0)
            SIM_EACH_LANE (lane, active) warp->last_step[lane] = sim_pc(warp, in);
        if (in->family == SIM_BRANCHES && mask == active) {
            in = &warp->code[in->target];
        } else {
            if (mask != 0) in->execute(warp, in, mask);
            in++;
        }
    } while (++warp->clock < end_of_turn && warp->active == active && in->order < limit);
    sim_park(warp, warp->active, sim_pc(warp, in));
}

static sim_mask ready_lanes(const sim_warp *warp) {
    return warp->live & ~(warp->waiting | warp->meeting | warp->asleep | warp->halted);
}

// Gives how many instructions it ran.
static uint64_t take_turn(sim_warp *warp) {
    const uint64_t start = warp->clock;
    warp->asleep = 0;
    if (warp->long_turns == MOST_LONG_TURNS && ready_lanes(warp) != 0) {
        choose_lanes(warp, ready_lanes(warp));
        warp->asleep = warp->active, warp->active = 0, warp->long_turns = 0;
    }
    for (sim_mask ready; (ready = ready_lanes(warp)) != 0 && !warp->block->is_over;) {
        if (warp->clock - start >= TURN) {
            warp->long_turns++, warp->block->has_moved = true;
            break;
        }
        run_lanes(warp, choose_lanes(warp, ready), start + TURN);
    }
    return warp->clock - start;
}

sim_state sim_run_block(sim_block *block) {
    sim_warp *const end = block->warps + block->run->warps;
    bool has_moved = false;
    for (uint64_t spent = 0; spent < BLOCK_TURN;) {
        block->has_moved = block->yields = false;
        for (sim_warp *warp = block->warps; warp < end; warp++) spent += take_turn(warp);
        has_moved |= block->has_moved;
        sim_mask live = 0, ready = 0, asleep = 0;
        for (sim_warp *warp = block->warps; warp < end; warp++)
            live |= warp->live, ready |= ready_lanes(warp), asleep |= warp->asleep;
        if (block->is_over) return SIM_FAILED;
        const bool is_waiting = ready == 0 && (asleep == 0 || !block->has_moved);
        if (is_waiting && block->fault.kind != GP_SIM_NO_FAULT) return SIM_FAILED;
        if (live == 0) return SIM_FINISHED;
        if ((ready | asleep) == 0) return sim_fail_deadlock(block), SIM_FAILED;
        if (is_waiting || block->yields) return has_moved ? SIM_BUSY : SIM_IDLE;
    }
    // A fault that was held back in case of a race has now waited long enough.
    return block->fault.kind != GP_SIM_NO_FAULT && ++block->grace > 16 ? SIM_FAILED : SIM_BUSY;
}
