// Checks the shapes and dtypes of a paged KV cache, and turns each layout into strides.
#include "python/ops/cache.h"

#include <stdio.h>

#include "python/base/devices.h"
#include "python/call/transfer.h"

enum { MOST_PAGE = 256, HEAD_GRAIN = 8, MOST_HEADS = 1 << 16, MOST_OPTIONAL = 4 };

int gp_add_optional(gp_call *call, PyObject *object, gp_array **array) {
    *array = NULL;
    if (object == NULL || object == Py_None) return 0;
    if (call->column_count == 0) GP_CHECK(gp_call_reserve_columns(call, MOST_OPTIONAL));
    *array = &call->columns[call->column_count];
    return gp_call_add_column(call, object);
}

int gp_parse_cache_options(gp_call *call, PyObject *tuple, gp_cache_options *options) {
    static const char *const names[] = {[GP_NHD] = "NHD", [GP_HND] = "HND", [GP_VLLM] = "vllm"};
    PyObject *name = NULL, *scales[2] = {NULL};
    if (!PyArg_ParseTuple(tuple, "OOOp", &name, &scales[0], &scales[1], &options->checks))
        return -1;
    for (int k = 0; k < 2; k++) {
        const bool is_number = PyFloat_Check(scales[k]);
        options->scales[k].number = is_number ? (float)PyFloat_AsDouble(scales[k]) : 1;
        GP_CHECK(gp_add_optional(call, is_number ? NULL : scales[k], &options->scales[k].array));
    }
    for (options->layout = GP_NHD; options->layout <= GP_VLLM; options->layout++)
        if (gp_is_text(name, names[options->layout])) return 0;
    return GP_RAISE(PyExc_ValueError, "layout must be 'NHD', 'HND' or 'vllm', not %R", name);
}

int gp_check_shape(const gp_array *array, const char *role, const char *meaning, int ndim,
                   const npy_intp *wanted) {
    PyArrayObject *view = array->view;
    const bool has_rank = PyArray_NDIM(view) == ndim;
    npy_intp filled[GP_MAX_DIMS];
    for (int dim = 0; dim < ndim && has_rank; dim++)
        filled[dim] = wanted[dim] < 0 ? PyArray_DIM(view, dim) : wanted[dim];
    if (has_rank && PyArray_CompareLists(PyArray_DIMS(view), filled, ndim)) return 0;
    char format[256];
    (void)snprintf(format, sizeof format, "%s has shape %%R, but must be %s%s", role, meaning,
                   has_rank ? " = %R" : "");
    return gp_raise_shapes(PyExc_ValueError, format, PyArray_NDIM(view), PyArray_DIMS(view),
                           has_rank ? ndim : 0, filled);
}

int gp_check_floats(const gp_array *array, const char *role, int least_size) {
    const int size = gp_dtype_size(array->dtype);
    if (gp_dtype_kind(array->dtype) == 'f' && size <= 4 && size >= least_size) return 0;
    const bool holds_float8 = least_size == 1 && array->dtype == GP_U8;
    return GP_RAISE(PyExc_TypeError, "%s must be %sfloat16, bfloat16 or float32, not %S%s", role,
                    least_size == 1 ? "float8, " : "", PyArray_DESCR(array->view),
                    holds_float8 ? ": if its bytes are float8, as in vLLM, say which kind with "
                                   ".view(torch.float8_e4m3fn) or .view(torch.float8_e5m2)"
                                 : "");
}

int gp_check_table(const gp_array *array, const char *role) {
    if (gp_dtype_is_integer(array->dtype) || PyArray_SIZE(array->view) == 0) return 0;
    GP_CHECK(gp_refuse_nulls(array));
    return GP_RAISE(PyExc_TypeError, "%s must be integers, not %S", role,
                    PyArray_DESCR(array->view));
}

int gp_bring_integers(gp_array *array, int device, gp_integers *table) {
    if (device >= 0 && array->place == GP_HOST)
        GP_CHECK(gp_array_replace(array, gp_upload_inline(array->object, device)));
    GP_CHECK(gp_array_bring_as(array, device, array->dtype == GP_I32 ? GP_I32 : GP_I64));
    const gp_vectors strides = gp_vectors_of(array);
    *table = (gp_integers){strides.data, array->dtype == GP_I64, strides.row, strides.head};
    return 0;
}

int gp_read_integers(const gp_array *array, gp_array *copy, gp_integers *table) {
    GP_CHECK(gp_array_take(Py_NewRef(array->object), copy));
    return gp_bring_integers(copy, GP_CPU, table);
}

int gp_bring_floats(gp_array *array, const char *role, int device) {
    if (gp_dtype_kind(array->dtype) != 'f' && !gp_dtype_is_integer(array->dtype))
        return GP_RAISE(PyExc_TypeError, "%s must be real numbers, not %S", role,
                        PyArray_DESCR(array->view));
    if (device >= 0 && array->place == GP_HOST)
        GP_CHECK(gp_array_replace(array, gp_upload_inline(array->object, device)));
    return gp_array_bring_as(array, device, GP_F32);
}

static int check_scale_values(const gp_array *array, const char *role, gp_array *copy) {
    GP_CHECK(gp_array_take(Py_NewRef(array->object), copy));
    GP_CHECK(gp_bring_floats(copy, role, GP_CPU));
    const gp_vectors scales = gp_vectors_of(copy);
    for (npy_intp k = 0; k < PyArray_SIZE(copy->view); k++) {
        const float scale = *(const float *)gp_vector_at(&scales, k, 0, 0);
        if (isnormal(scale) && scale > 0) continue;
        char text[32];
        (void)snprintf(text, sizeof text, "%g", scale);
        return GP_RAISE(PyExc_ValueError,
                        "%s must be positive numbers that float32 can hold, but item %zd is %s",
                        role, k, text);
    }
    return 0;
}

int gp_bring_scales(const gp_cache_options *options, int heads, int device) {
    for (int k = 0; k < 2; k++) {
        gp_array *array = options->scales[k].array;
        const char *role = k == 0 ? "k_scale" : "v_scale";
        if (array == NULL) continue;
        if (PyArray_SIZE(array->view) != 1 || PyArray_NDIM(array->view) > 1)
            GP_CHECK(
                gp_check_shape(array, role, "(), (1,) or (KV heads,)", 1, (npy_intp[]){heads}));
        if (options->checks || array->place < 0) {
            gp_array copy = {0};
            const int status = check_scale_values(array, role, &copy);
            GP_CHECK(gp_array_release(&copy) | status);
        }
        GP_CHECK(gp_bring_floats(array, role, device));
    }
    return 0;
}

gp_vectors gp_vectors_of(const gp_array *array) {
    int64_t strides[3] = {0};
    for (int dim = 0; dim < PyArray_NDIM(array->view); dim++)
        strides[dim] = PyArray_STRIDE(array->view, dim);
    return (gp_vectors){PyArray_DATA(array->view), array->dtype, strides[0], strides[1],
                        strides[2]};
}

// The axes of heads, slots and channels, in every cache but vLLM's keys.
static const struct axes {
    int head, slot, channel;
    const char *meaning;
} layouts[] = {
    [GP_NHD] = {2, 1, 3, "(blocks, page size, KV heads, head size)"},
    [GP_HND] = {1, 2, 3, "(blocks, KV heads, page size, head size)"},
    [GP_VLLM] = {1, 3, 2, "(blocks, KV heads, head size, page size)"},
};

static int check_sizes(gp_cache_layout layout, npy_intp heads, npy_intp page, npy_intp head_size,
                       int chunk) {
    const bool is_vllm = layout == GP_VLLM;
    const int grain = is_vllm ? (int)gp_max(chunk, HEAD_GRAIN) : HEAD_GRAIN;
    if (heads < 1 || heads > MOST_HEADS)
        return GP_RAISE(PyExc_ValueError, "a cache has from 1 to %d heads, not %zd", MOST_HEADS,
                        heads);
    if (head_size < 1 || head_size > GP_MOST_HEAD_SIZE || head_size % grain != 0)
        return GP_RAISE(PyExc_ValueError,
                        "the head size must be a multiple of %d up to %d, not %zd: a cache is %s",
                        grain, GP_MOST_HEAD_SIZE, head_size, layouts[layout].meaning);
    const int least = is_vllm ? 8 : 1, most = is_vllm ? 32 : MOST_PAGE;
    if (page >= least && page <= most && (page & (page - 1)) == 0) return 0;
    return GP_RAISE(PyExc_ValueError,
                    "the page size must be a power of two from %d to %d, not %zd: a cache is %s",
                    least, most, page, layouts[layout].meaning);
}

static gp_cache cache_of(const gp_array *array, const struct axes *axes, int chunk,
                         const gp_cache_scale *scale) {
    const npy_intp *s = PyArray_STRIDES(array->view);
    gp_cache cache = {PyArray_DATA(array->view),
                      s[0],
                      s[axes->head],
                      s[axes->slot],
                      s[axes->channel] * chunk,
                      s[axes->channel],
                      .scale = scale->number};
    if (PyArray_NDIM(array->view) == 5) cache.chunk = s[2], cache.channel = s[4];
    if (scale->array == NULL) return cache;
    PyArrayObject *scales = scale->array->view;
    cache.scales = PyArray_DATA(scales);
    cache.scales_stride = PyArray_SIZE(scales) > 1 ? PyArray_STRIDE(scales, 0) : 0;
    return cache;
}

int gp_describe_pages(const gp_array caches[2], const gp_cache_options *options, gp_pages *pages) {
    const gp_array *keys = &caches[0], *values = &caches[1];
    const struct axes *axes = &layouts[options->layout];
    GP_CHECK(gp_check_floats(keys, "key_cache", 1));
    if (values->dtype != keys->dtype)
        return GP_RAISE(PyExc_TypeError, "key_cache is %S, but value_cache is %S",
                        PyArray_DESCR(keys->view), PyArray_DESCR(values->view));
    GP_CHECK(gp_check_shape(values, "value_cache", axes->meaning, 4, (npy_intp[]){-1, -1, -1, -1}));
    const npy_intp *shape = PyArray_DIMS(values->view);
    const npy_intp heads = shape[axes->head], page = shape[axes->slot], size = shape[axes->channel];
    const int chunk = GP_CHUNK_OF_CHANNELS / gp_dtype_size(keys->dtype);
    GP_CHECK(check_sizes(options->layout, heads, page, size, chunk));
    GP_CHECK(options->layout == GP_VLLM
                 ? gp_check_shape(keys, "key_cache",
                                  "(blocks, KV heads, head size / x, page size, x)", 5,
                                  (npy_intp[]){shape[0], heads, size / chunk, page, chunk})
                 : gp_check_shape(keys, "key_cache", axes->meaning, 4, shape));
    *pages = (gp_pages){keys->dtype,
                        (int)heads,
                        (int)size,
                        gp_ceil_log2(page),
                        shape[0],
                        cache_of(keys, axes, chunk, &options->scales[0]),
                        cache_of(values, axes, chunk, &options->scales[1])};
    return 0;
}
