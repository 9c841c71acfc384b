// The struct layouts of DLPack 1.3, and its type codes for our dtypes.
#ifndef GP_PYTHON_ARRAY_DLPACK_H
#define GP_PYTHON_ARRAY_DLPACK_H

#include "python/base/common.h"

#include "core/dtype.h"

enum { GP_DL_CPU = 1, GP_DL_CUDA = 2, GP_DL_PINNED = 3, GP_DL_MANAGED = 13 };
enum { GP_DL_READ_ONLY = 1, GP_DL_COPIED = 2 };
enum { GP_DL_MAJOR = 1, GP_DL_MINOR = 1 };

#define GP_DL_LEGACY "dltensor"
#define GP_DL_VERSIONED "dltensor_versioned"

typedef struct gp_dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; // in elements
    uint64_t byte_offset;
} gp_dl_tensor;

typedef struct gp_dl_legacy {
    gp_dl_tensor tensor;
    void *context;
    void (*deleter)(struct gp_dl_legacy *);
} gp_dl_legacy;

typedef struct gp_dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct gp_dl_versioned *);
    uint64_t flags;
    gp_dl_tensor tensor;
} gp_dl_versioned;

// What a type's __dlpack_c_exchange_api__ points to.
typedef struct gp_dl_exchange {
    uint32_t major, minor;
    const void *older, *allocator;
    int (*from_object)(void *object, gp_dl_versioned **tensor);
    const void *to_object;
    int (*describe_object)(void *object, gp_dl_tensor *tensor); // or NULL; the object owns it all
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} gp_dl_exchange;

// For any dtype but GP_TIME.
static inline uint8_t gp_dl_code(gp_dtype dtype) {
    switch (dtype) {
    case GP_BOOL: return 6;
    case GP_BF16: return 4;
    case GP_E4M3: return 10;
    case GP_E5M2: return 12;
    case GP_C64:
    case GP_C128: return 5;
    default: return gp_dtype_kind(dtype) == 'i' ? 0 : gp_dtype_kind(dtype) == 'u' ? 1 : 2;
    }
}

// Calls the deleter of the tensor in a capsule, unless a consumer has taken it.
void gp_dl_destroy_capsule(PyObject *capsule);

#endif
