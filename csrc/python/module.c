// The module gpuprim._core.
#define GP_IMPORTS_NUMPY
#include "python/base/common.h"

#include "python/base/devices.h"
#include "python/base/memory.h"
#include "python/base/streams.h"
#include "python/control/operands.h"
#include "python/methods/type.h"
#include "python/ops/promotion.h"

// Each of these files has a table of functions.
// clang-format off
#define FILES(X) \
    X(attention) \
    X(average) \
    X(blas) \
    X(cast) \
    X(codec) \
    X(compact) \
    X(compose) \
    X(compute) \
    X(concat) \
    X(count) \
    X(create) \
    X(device) \
    X(dot) \
    X(expression) \
    X(formula) \
    X(group) \
    X(histogram) \
    X(import) \
    X(input) \
    X(interp) \
    X(join) \
    X(kernel) \
    X(library) \
    X(map) \
    X(matmul) \
    X(memory) \
    X(merge) \
    X(pack) \
    X(partition) \
    X(progress) \
    X(promotion) \
    X(quantile) \
    X(random) \
    X(ranges) \
    X(rank) \
    X(ravel) \
    X(recurrence) \
    X(reduce) \
    X(reduce_at) \
    X(remap) \
    X(runs) \
    X(scalar) \
    X(scan) \
    X(search) \
    X(segment) \
    X(setting) \
    X(simulate) \
    X(sizes) \
    X(softmax) \
    X(sort) \
    X(sort_segments) \
    X(stream) \
    X(take) \
    X(tensors) \
    X(topk) \
    X(unique) \
    X(view) \
    X(window) \
    X(write_cache)
// clang-format on
#define DECLARE_TABLE(name) extern PyMethodDef gp_##name##_methods[];
#define LIST_TABLE(name) gp_##name##_methods,
FILES(DECLARE_TABLE)

static int fill(PyObject *module) {
    PyMethodDef *const tables[] = {FILES(LIST_TABLE) NULL};
    GP_CHECK(PyArray_ImportNumPyAPI());
    for (PyMethodDef *const *table = tables; *table != NULL; table++)
        GP_CHECK(PyModule_AddFunctions(module, *table));
    GP_CHECK(gp_errors_init(module));
    GP_CHECK(gp_memory_init());
    GP_CHECK(gp_devices_init(module));
    GP_CHECK(gp_streams_init(module));
    GP_CHECK(gp_promotion_init(module));
    GP_CHECK(gp_operands_init(module));
    return gp_device_array_init(module);
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gpuprim._core",
                                     .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL && fill(module) < 0) Py_CLEAR(module);
    return module;
}
