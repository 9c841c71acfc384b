// What the bindings that take columns of keys share.
#ifndef GP_PYTHON_CALL_KEYS_H
#define GP_PYTHON_CALL_KEYS_H

#include "python/call/call.h"

// Adds the items of a tuple as the call's columns, and raises unless they are 1-d, of one length
// and of dtypes that have an order. `role` names the argument, and `is_tuple` says whether the user
// gave a tuple, so that an error can name the column.
int gp_call_add_keys(gp_call *call, PyObject *columns, const char *role, bool is_tuple);

#endif
