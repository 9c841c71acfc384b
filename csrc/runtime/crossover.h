// The fixed rule behind device="auto", for arrays on the host.
#ifndef GP_RUNTIME_CROSSOVER_H
#define GP_RUNTIME_CROSSOVER_H

#include <stdbool.h>
#include <stdint.h>

// The kinds of work that can repay the transfers to and from a GPU, from the lightest up. Anything
// lighter never does.
typedef enum gp_effort {
    GP_COMPACTING, // or counting keys, or adding at them in one pass
    GP_SCANNING,   // or sorting lines of a few elements
    GP_EVALUATING, // a variance, one elementary function, or a search or a sort that stays in L1
    GP_SELECTING,  // a quantile or a partition of a long line
    GP_BINNING,    // a histogram
    GP_WEIGHING,   // a logsumexp, a grid of counts, or an interpolation in a short table
    GP_SORTING,
    GP_COMPUTING, // hashing, searches, windows, and others that take many steps for each element
} gp_effort;

bool gp_gpu_pays(gp_effort effort, int64_t elements);

// That of sorting lines, or segments, of about this length.
gp_effort gp_effort_of_sorting(int64_t length, bool needs_positions);

// The CPU compares a key with the whole of a table that is no longer than this.
enum { GP_SHORT_TABLE = 48 };

#endif
