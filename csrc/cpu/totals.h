// Quicker ways to total a tile (panel.h) for the common folds. The general one lifts every element
// to an accumulator in memory, which may be many times as wide, and of a layout that vectorises
// badly.
#ifndef GP_CPU_TOTALS_H
#define GP_CPU_TOTALS_H

#include "cpu/panel.h"

// Replaces `total_tile`, or `total_step` and `step`, if the fold has a quicker way.
void gp_choose_totals(gp_panels *panels);

// Extremes and their positions, and counts of what is not zero, in lanes as narrow as the elements.
void gp_total_keys(const gp_panels *panels, const gp_tile *tile, void *row);
void gp_total_counts(const gp_panels *panels, const gp_tile *tile, void *row);

// Across a panel, four positions at a time. A *planar* fold has an accumulator of several fields,
// each of which then gets an array of its own. It also works along a line, across the line's
// pieces.
bool gp_fold_has_fours(const gp_fold_spec *spec);
bool gp_fold_is_planar(const gp_fold_spec *spec);
void gp_total_in_fours(const gp_panels *panels, const gp_tile *tile, void *row);
void gp_total_step_in_pieces(const gp_panels *panels, const gp_tile *tile, int64_t step, char *row);

// Whether the total of `length` elements *settles* the result, so that no later element can change
// it: a true one for `any`, say, or a NaN for `argmax`.
bool gp_fold_may_settle(const gp_fold_spec *spec);
bool gp_total_settles(const gp_panels *panels, const void *total, int64_t length);

// How many elements of a line to take from `first` on. Bools tend to settle a result early, so
// their blocks start short and double.
static inline int64_t gp_next_block(const gp_panels *panels, bool may_settle_early, int64_t first) {
    const int64_t block = GP_BLOCK_BYTES / panels->fold->size;
    return may_settle_early ? gp_min(first + 128, block) : block;
}

// ---- Reading a tile ----

// A *sheet* has room for at least four positions of a panel.
enum { GP_SHEET_BYTES = 4 * GP_BLOCK_BYTES };

// A tile's part of an input, with a row for each position.
gp_matrix gp_tile_rows(const gp_panels *panels, const gp_tile *tile, int input);

// How many rows a sheet holds, which is a power of two.
int64_t gp_sheet_rows(int64_t width, int size);

// Rows from `first` on with consecutive elements, where they are or else in the thread's sheet for
// that input.
gp_matrix gp_read_rows(gp_matrix all, int input, int64_t first, int64_t rows, int64_t width,
                       int size);

// The same, always in the sheet, with rows of `padded` elements whose ends are undefined.
gp_matrix gp_read_padded_rows(gp_matrix all, int input, int64_t first, int64_t rows, int64_t width,
                              int64_t padded, int size);

// The same for at most a gp_block of one line of the first input.
const char *gp_read_line(const gp_panels *panels, gp_matrix rows, int64_t line, int64_t first,
                         int64_t count);

#endif
