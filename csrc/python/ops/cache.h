// The arguments that paged_attention and write_kv_cache share.
#ifndef GP_PYTHON_OPS_CACHE_H
#define GP_PYTHON_OPS_CACHE_H

#include "python/call/resident.h"

#include "core/attention.h"

typedef enum gp_cache_layout { GP_NHD, GP_HND, GP_VLLM } gp_cache_layout;

typedef struct gp_cache_options {
    gp_cache_layout layout;
    float key_scale, value_scale;
    int checks;
} gp_cache_options;

// Reads the tuple (layout, k_scale, v_scale, check).
int gp_parse_cache_options(PyObject *tuple, gp_cache_options *options);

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
