// isin. Many elements are looked up in a hash table of the test values (coder.h). Building that
// waits for the GPU, so few elements, and a call that is being captured, sort and search them.
#ifndef GP_RUNTIME_OPS_ISIN_H
#define GP_RUNTIME_OPS_ISIN_H

#include "runtime/ops/search.h"

// The argument is a gp_search_arguments, whose table has the test values.
gp_status gp_isin(gp_run *run, const void *arguments);

#endif
