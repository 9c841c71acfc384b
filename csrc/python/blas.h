// The libraries that multiply floats: NumPy's BLAS on the CPU, and cuBLASLt on a GPU.
#ifndef GP_PYTHON_BLAS_H
#define GP_PYTHON_BLAS_H

#include "python/module.h"

#include "runtime/matmul.h"

// Sets the task and its limit, and runs it. NumPy releases the GIL.
int gp_multiply_with_numpy(gp_products *all);

// Looks for cuBLASLt, the first time. That it is missing is no error.
int gp_find_cublas(void);

#endif
