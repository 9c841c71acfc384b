// The ufuncs, and the dtypes in which each works: NumPy 2's promotion (NEP 50).
#ifndef GP_PYTHON_OPS_PROMOTION_H
#define GP_PYTHON_OPS_PROMOTION_H

#include "python/base/dtypes.h"

#include "core/work.h"

#define GP_UFUNC_TAG(name, ...) GP_UFUNC_##name,
typedef enum gp_ufunc {
    GP_FUNCTIONS(GP_UFUNC_TAG, , ) GP_COMPARISONS(GP_UFUNC_TAG) GP_UFUNC_where,
    GP_UFUNC_clip,
    GP_UFUNC_COUNT
} gp_ufunc;

int gp_ufunc_named(PyObject *name, gp_ufunc *ufunc);
const char *gp_ufunc_name(gp_ufunc ufunc);
int gp_ufunc_inputs(gp_ufunc ufunc);
bool gp_ufunc_compares(gp_ufunc ufunc);

// Whether it has a map for times, if they are of one unit.
bool gp_ufunc_maps_times(gp_ufunc ufunc);

// Python's numbers are *weak*: they take their dtype from the other operands.
static inline bool gp_is_weak_scalar(PyObject *object) {
    return PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyComplex_CheckExact(object);
}

// How a ufunc runs on some operands. It starts as zeros, and owns its references.
typedef struct gp_loop {
    gp_map map;
    int step;
    bool compares;
    PyArray_Descr *operands[GP_MAX_INPUTS], *result;
} gp_loop;

// Each of `types` is an array's descriptor, or the type of a weak scalar. `asked` is a `dtype=`; it
// and `out` may be NULL. Raises TypeError if the ufunc is not defined for them, or `out` cannot
// hold its result.
int gp_find_loop(gp_ufunc ufunc, PyObject *const *types, PyArray_Descr *asked, PyArray_Descr *out,
                 gp_loop *loop);

void gp_loop_release(gp_loop *loop);

// Adds `ufunc_names` to the module.
int gp_promotion_init(PyObject *module);

#endif
