// Run-length encoding of one line on a GPU: the spec of the entry list_runs.
//
// It takes two calls. The first counts the runs that start in each *part* of the line, and signals
// their number (core/signal.h). The host then makes lists of that length, which the second fills.
#ifndef GP_CORE_RUNS_H
#define GP_CORE_RUNS_H

#include "core/sort.h"

enum { GP_MOST_RUN_PARTS = 8192 };

// Positions are counted in 32 bits.
#define GP_LONGEST_LISTED_LINE ((int64_t)1 << 31)

// What precedes a part.
typedef struct gp_run_part {
    uint32_t runs, latest_start;
} gp_run_part;

typedef struct gp_run_listing {
    gp_ordering ordering; // neighbours are equal if their radix keys are
    const char *keys;
    int64_t stride, length; // which is not 0
    gp_run_part *parts;     // scratch for GP_MOST_RUN_PARTS, which lasts from one call to the next
    int64_t *signal;        // only for the first call
    // Only for the second.
    int64_t runs;
    char *firsts;
    int64_t *lengths; // or NULL
} gp_run_listing;

#endif
