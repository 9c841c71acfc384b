// Binary searches of a sorted table. The table goes to the engine whole, and the keys stream.
#ifndef GP_RUNTIME_OPS_SEARCH_H
#define GP_RUNTIME_OPS_SEARCH_H

#include "runtime/ops/run.h"

typedef struct gp_search_arguments {
    gp_tensor table, keys; // for GP_PLACE the table is 1-d and sorted, and else any array
    gp_search_answer answer;
    bool right;
    gp_unit_change unit; // from that of the keys to the table's, if they are times
    // NULL, or for a GPU's table that is only likely to be sorted: gets whether it never falls and
    // has no NaN. If not, the places mean nothing. There is at least one key, and the search waits.
    bool *is_rising;
} gp_search_arguments;

// `places` has the shape of the keys and the dtype of the answer, and may be the keys.
gp_status gp_search_into(gp_run *run, const gp_queue *queue, const gp_search_arguments *a,
                         const gp_tensor *places);

gp_status gp_search(gp_run *run, const void *arguments);

#endif
