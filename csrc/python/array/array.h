// An operand of a call, on the host or on a device.
#ifndef GP_PYTHON_ARRAY_ARRAY_H
#define GP_PYTHON_ARRAY_ARRAY_H

#include "python/base/devices.h"
#include "python/base/dtypes.h"

#include "runtime/tensor.h"

typedef struct gp_array {
    PyObject *object; // a NumPy array or a DeviceArray; this reference keeps `view` alive
    // Shape, strides, dtype and address. NumPy must never read through a view of GPU memory.
    PyArrayObject *view;
    gp_dtype dtype;
    int place; // a GPU's number, GP_CPU or GP_HOST (see base/devices.h)
    // For another library's array: its current stream, which is to wait for our work.
    bool has_their_stream;
    void *their_stream;
    // For a lazy expression or an array on disk (see expression.h), `view` has virtual addresses,
    // and this reference keeps it alive. `source` is NULL if a step is only being recorded.
    PyObject *outline;
    const struct gp_source *source;
} gp_array;

// The next three functions fill a gp_array, which must start as zeros. It needs gp_array_release
// afterwards, even if they fail.
//
// This one allocates a dense array. Its dimensions lie in memory in `order`, outermost first, or in
// C order if that is NULL.
int gp_array_new(int place, PyArray_Descr *descr, int ndim, const npy_intp *shape, const int *order,
                 gp_array *array);

// These steal the reference to a NumPy array or a DeviceArray. They fail if it is NULL, so a
// constructor's result can be passed unchecked. The second first releases what `array` held.
int gp_array_take(PyObject *object, gp_array *array);
int gp_array_replace(gp_array *array, PyObject *object);

// May be called with an exception set, which it then keeps.
int gp_array_release(gp_array *array);

// Describes the array to the runtime, and gives `tensor`. GP_TENSOR's tensor is a temporary that
// lasts to the end of the enclosing block.
gp_tensor *gp_array_describe(const gp_array *array, gp_tensor *tensor);
#define GP_TENSOR(array) gp_array_describe(array, &(gp_tensor){0})

// Whether its elements are aligned to their size, and in native byte order.
bool gp_array_is_plain(const gp_array *array);

// Raises TypeError for a dtype whose values are neither true nor false.
int gp_check_has_truth(const gp_array *array);

// The address of its lowest byte, and of the one past its highest. Both are 0 if it is empty.
typedef struct gp_addresses {
    intptr_t low, high;
} gp_addresses;

gp_addresses gp_array_bounds(const gp_array *array);
gp_addresses gp_tensor_bounds(const gp_tensor *tensor);

static inline bool gp_addresses_meet(gp_addresses a, gp_addresses b) {
    return a.low < b.high && b.low < a.high;
}

// Whether the two might share memory. For an expression, that is its leaves'.
bool gp_arrays_overlap(const gp_array *a, const gp_array *b);

// Raises `exception` with a format that has one %R, for the array's shape.
int gp_raise_shape(PyObject *exception, const char *format, const gp_array *array);

// Raises `exception` with a format that has two %R, for the two shapes.
int gp_raise_shapes(PyObject *exception, const char *format, int first_ndim, const npy_intp *first,
                    int second_ndim, const npy_intp *second);

#endif
