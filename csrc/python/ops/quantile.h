// What the quantiles of lines and of groups share.
#ifndef GP_PYTHON_OPS_QUANTILE_H
#define GP_PYTHON_OPS_QUANTILE_H

#include "python/call/call.h"

#include "core/quantile.h"

// A *rule* is a tuple of (q, method, skips_nan, dtype, result dtype, precision), as gp_quantiles
// has them. `wanted` borrows its q.
int gp_parse_rule(PyObject *rule, gp_quantiles *wanted);

#endif
