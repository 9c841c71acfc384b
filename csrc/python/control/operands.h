// The types gpuprim._core.Operands and Streamed.
#ifndef GP_PYTHON_CONTROL_OPERANDS_H
#define GP_PYTHON_CONTROL_OPERANDS_H

#include "python/base/common.h"

int gp_operands_init(PyObject *module);

#endif
