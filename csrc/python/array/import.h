// Borrowing other libraries' arrays.
#ifndef GP_PYTHON_ARRAY_IMPORT_H
#define GP_PYTHON_ARRAY_IMPORT_H

#include "python/array/array.h"
#include "python/array/dlpack.h"

// Fills `array` if the object is a GPU array, or a tensor whose type has DLPack's C functions. Our
// current stream then waits for the library's.
int gp_array_borrow(PyObject *object, gp_array *array);

// Gives DLPack's C functions for a type, or NULL if it has none that we know.
int gp_find_exchange(PyTypeObject *type, const gp_dl_exchange **exchange);

// A DeviceArray over the tensor's memory, which `lender` keeps alive. It orders no streams.
PyObject *gp_array_over_tensor(const gp_dl_tensor *tensor, PyObject *lender);

// If the memory is a PyTorch tensor's, tells autograd that it is about to change.
int gp_announce_write(const gp_array *array);

#endif
