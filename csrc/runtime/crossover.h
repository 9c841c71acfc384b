// The fixed rule behind device="auto", for arrays on the host.
#ifndef GP_RUNTIME_CROSSOVER_H
#define GP_RUNTIME_CROSSOVER_H

#include <stdbool.h>
#include <stdint.h>

// The kinds of work that can repay the transfers to and from a GPU, from the lightest up. Anything
// lighter never does.
typedef enum gp_effort {
    GP_COMPACTING,
    GP_SCANNING,
    GP_EVALUATING, // a variance, a reduction of segments, or one elementary function
    GP_SELECTING,  // a quantile or a partition
    GP_BINNING,
    GP_SORTING,
    GP_COMPUTING, // hashing, searches, windows, and others that take many steps for each element
} gp_effort;

bool gp_gpu_pays(gp_effort effort, int64_t elements);

#endif
