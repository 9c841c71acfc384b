// Two shorter ways to the bits of core/count.h, for values in the engine's memory: the specs of the
// entries add_rows and add_in_window.
#ifndef GP_CORE_ADD_ROWS_H
#define GP_CORE_ADD_ROWS_H

#include "core/count.h"
#include "core/take.h"

// ---- add_rows: no table as large as the target ----
//
// A GPU adds under 2^31 integers straight to a dense target of 32 or 64 bits.
//
// Floats are first brought together by their keys, in any order. A GPU lists the positions of
// each key, and sums a cell in one thread's registers. The CPU takes rows of one float32 or float64
// only. It copies them into *buckets* of neighbouring cells, whose table fits a core's cache.

// Positions, and a GPU's threads for their elements, are counted in 32 bits.
#define GP_MOST_LISTED_ROWS (((int64_t)1 << 30) - 1)
#define GP_MOST_LISTED_ELEMENTS (((int64_t)1 << 32) - 1024)
#define GP_MOST_BUCKETED_CELLS ((int64_t)1 << 28)

// So few terms have no more digits than this (gp_choose_digits).
enum { GP_MOST_LISTED_WORDS = 3 };

typedef struct gp_row_addition {
    int64_t count; // of keys, and of rows of values
    gp_bins bins;  // for keys of int32 or int64
    const char *keys;
    int64_t key_stride;
    gp_dtype dtype; // of the values: bools or integers, or real floats of 16 to 64 bits
    const char *values;
    int64_t row_stride, column_stride;
    // The target has two dimensions, is plain, and overlaps no input. Of the table, only the width
    // and the digits are set.
    gp_flush flush;
    // Only for integers.
    bool subtracts;
    gp_index_report report; // of keys that have no bin
} gp_row_addition;

// ---- add_in_window: a GPU fills a table in one pass, with one peak for all cells ----
//
// A cell's own peak does not matter if two digits below the common one hold every term whole, and
// if its terms are so few that each word stays below 2^53. With either peak, the flush then rounds
// the exact sum once. The pass gives up unless that is so. It also does if adding 0.0 would change
// an element of the target, since it cannot tell which cells had no term.
typedef struct gp_window_addition {
    gp_row_addition terms; // one float32 a row, for any target and its table of zeros
    uint32_t *gave_up;     // starts as 0
} gp_window_addition;

#endif
