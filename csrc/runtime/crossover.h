// The fixed rule behind device="auto", for arrays on the host.
#ifndef GP_RUNTIME_CROSSOVER_H
#define GP_RUNTIME_CROSSOVER_H

#include <stdbool.h>
#include <stdint.h>

// Kinds of work that can repay the trip to a GPU. Anything lighter never does.
typedef enum gp_effort {
    GP_COMPACTING,
    GP_SCANNING,
    GP_BINNING,
    GP_SPREADING,
    GP_SORTING
} gp_effort;

bool gp_gpu_pays(gp_effort effort, int64_t elements);

#endif
