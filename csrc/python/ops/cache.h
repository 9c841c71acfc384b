// The arguments that paged_attention and write_kv_cache share.
#ifndef GP_PYTHON_OPS_CACHE_H
#define GP_PYTHON_OPS_CACHE_H

#include "python/call/resident.h"

#include "core/attention.h"

typedef enum gp_cache_layout { GP_NHD, GP_HND, GP_VLLM } gp_cache_layout;

// `k_scale` or `v_scale`. An array is a column of the call, and its `number` is then 1.
typedef struct gp_cache_scale {
    float number;
    gp_array *array; // or NULL
} gp_cache_scale;

typedef struct gp_cache_options {
    gp_cache_layout layout;
    gp_cache_scale scales[2]; // of the keys and of the values
    int checks;
} gp_cache_options;

// Unless `object` is NULL or None, adds it to the call's columns and points `array` there. A call
// takes up to four arrays in this way.
int gp_add_optional(gp_call *call, PyObject *object, gp_array **array);

// Reads the tuple (layout, k_scale, v_scale, check), for a call that is open.
int gp_parse_cache_options(gp_call *call, PyObject *tuple, gp_cache_options *options);

// Checks scales that are arrays, and brings them to the device. The values of one that is on a GPU
// are checked only with `checks`.
int gp_bring_scales(const gp_cache_options *options, int heads, int device);

// Brings real numbers to the device as float32. `role` names them in the TypeError.
int gp_bring_floats(gp_array *array, const char *role, int device);

// Checks the caches of keys and of values, and describes their current layout in `pages`.
int gp_describe_pages(const gp_array caches[2], const gp_cache_options *options, gp_pages *pages);

// Raises ValueError unless the shape is as wanted, where -1 is any size. `meaning` spells it out.
int gp_check_shape(const gp_array *array, const char *role, const char *meaning, int ndim,
                   const npy_intp *wanted);

// These raise TypeError. Floats are float32 and narrower ones, of at least `least_size` bytes.
int gp_check_floats(const gp_array *array, const char *role, int least_size);
int gp_check_table(const gp_array *array, const char *role);

// Brings integers to the device, as int32 or int64.
int gp_bring_integers(gp_array *array, int device, gp_integers *table);

// The same into a `copy` that the host can read, which needs releasing. It waits for a GPU.
int gp_read_integers(const gp_array *array, gp_array *copy, gp_integers *table);

// Describes an array of (rows, heads, channels). Trailing dimensions may be missing.
gp_vectors gp_vectors_of(const gp_array *array);

#endif
