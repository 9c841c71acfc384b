#include "runtime/ops/cuts.h"

#include "core/merge.h"
#include "runtime/ops/batches.h"

// The first index in [run->cut, end) whose radix key is at least `pivot`.
static int64_t search(const gp_sorted_run *run, int64_t end, gp_dtype dtype,
                      const gp_ordering *ordering, uint64_t pivot) {
    int64_t index = run->cut;
    for (int64_t left = end - index; left > 0; left /= 2) {
        const int64_t at = index + left / 2;
        const uint64_t element =
            gp_host_element(run->keys, run->positions == NULL ? at : run->positions[at], dtype);
        if (gp_radix_key_of_bits(element, ordering) < pivot) index += left - left / 2;
    }
    return index;
}

// Finds the radix key at which the batch ends, a bit at a time. Elements before a run's `cut` are
// taken, and those from its `ends` on are not. At the last bit, all that are between them tie.
void gp_cut_runs(gp_sorted_run *runs, int run_count, gp_dtype dtype, const gp_ordering *ordering,
                 int64_t count) {
    int64_t ends[GP_MOST_RUNS], found[GP_MOST_RUNS];
    for (int k = 0; k < run_count; k++) {
        runs[k].first = runs[k].cut;
        ends[k] = runs[k].cut + gp_min(runs[k].end - runs[k].cut, count);
    }
    uint64_t radix_key = 0;
    for (uint64_t bit = 1ULL << (8 * ordering->size - 1); bit > 0; bit /= 2) {
        int64_t more = 0;
        for (int k = 0; k < run_count; k++) {
            found[k] = search(&runs[k], ends[k], dtype, ordering, radix_key | bit);
            more += found[k] - runs[k].cut;
        }
        const bool fits = more <= count;
        for (int k = 0; k < run_count; k++) *(fits ? &runs[k].cut : &ends[k]) = found[k];
        if (!fits) continue;
        radix_key |= bit;
        count -= more;
    }
    for (int k = 0; k < run_count; k++) {
        const int64_t ties = gp_min(ends[k] - runs[k].cut, count);
        runs[k].cut += ties;
        count -= ties;
    }
}
