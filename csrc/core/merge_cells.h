// Merging two cells (aggregate.h) of one measure, which hold different rows of a group. The result
// has the bits that one cell would have after taking all of those rows.
#ifndef GP_CORE_MERGE_CELLS_H
#define GP_CORE_MERGE_CELLS_H

#include "core/aggregate.h"

GP_INLINE void gp_raise_peak(const gp_accumulator *a, int64_t cell, uint64_t peak) {
    if (peak <= a->peaks[cell]) return;
    gp_clear_for_rise(a, cell, a->peaks[cell], peak);
    a->peaks[cell] = peak;
}

// Adds the cell `source` of `from` to the cell `target` of `to`. If `from` has carries, so must
// `to`. Together their words must have taken at most GP_TERMS_BETWEEN_CARRIES terms.
GP_INLINE void gp_merge_cell(const gp_accumulator *to, int64_t target, const gp_accumulator *from,
                             int64_t source) {
    const gp_measure m = to->measure;
    const uint64_t peak = gp_level_of(from, source);
    if (to->peaks != NULL) gp_raise_peak(to, target, peak);
    if (m < GP_EXACT_SUM) to->words[target] += from->words[source];
    if (gp_picks_row(m) && peak == gp_level_of(to, target) &&
        from->words[source] > to->words[target])
        to->words[target] = from->words[source];
    if (!gp_has_window(m)) return;

    // Only the bins that are in both windows are added.
    const int words = gp_word_count(m), end = gp_lowest_bin(peak, words) + words;
    for (int bin = gp_lowest_bin(gp_level_of(to, target), words); bin < end; bin++) {
        const int word = bin & (words - 1);
        to->words[target * words + word] += from->words[source * words + word];
        if (from->carries != NULL)
            to->carries[target * words + word] += from->carries[source * words + word];
    }
}

#endif
