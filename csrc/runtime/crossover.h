// The fixed rule behind device="auto", for arrays on the host.
#ifndef GP_RUNTIME_CROSSOVER_H
#define GP_RUNTIME_CROSSOVER_H

#include <stdbool.h>
#include <stdint.h>

// The kinds of work that can repay the transfers to and from a GPU. Anything lighter never does.
// GP_SPREADING is a variance or a standard deviation, and GP_SELECTING a quantile.
typedef enum gp_effort {
    GP_COMPACTING,
    GP_SCANNING,
    GP_BINNING,
    GP_SPREADING,
    GP_SORTING,
    GP_SELECTING
} gp_effort;

bool gp_gpu_pays(gp_effort effort, int64_t elements);

#endif
