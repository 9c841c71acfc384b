// The spec of the entry search_and_check: a GPU searches a table that is only likely to be sorted,
// and checks it in the same launch.
#ifndef GP_CORE_CHECKED_SEARCH_H
#define GP_CORE_CHECKED_SEARCH_H

#include "core/sort.h"
#include "core/take.h"

typedef struct gp_checked_search {
    gp_search_spec search;
    // The table is bad if it falls anywhere or has a NaN, and the places then mean nothing. With no
    // signal to send, it is not checked.
    gp_index_report report;
} gp_checked_search;

#endif
