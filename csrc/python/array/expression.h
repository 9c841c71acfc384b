// Lazy expressions and arrays on disk, as the operands of a call that streams them. Their graphs
// are the Python layer's (gpuprim/_array/_expression.py), which lists one as an `Expression` here.
// Any other call gets them computed, through input.h.
#ifndef GP_PYTHON_ARRAY_EXPRESSION_H
#define GP_PYTHON_ARRAY_EXPRESSION_H

#include "python/array/dataset.h"

// What a call holds for all its expressions.
typedef struct gp_expressions {
    struct gp_expression *latest;
    gp_datasets datasets;
    gp_array *leaves; // those in memory
    Py_ssize_t leaf_count;
} gp_expressions;

// As gp_array_from_input, but the array may get a `source`. `*all` starts as NULL, and needs
// gp_expressions_release after the arrays' last use.
int gp_array_from_stream(PyObject *object, gp_expressions **all, gp_array *array);
int gp_expressions_release(gp_expressions *all);

// Makes an array that has only the dtype, shape, strides and place of a node's `Layout`.
int gp_array_from_layout(PyObject *layout, gp_array *array);

// Whether `out` has the expression's shape, and shares memory with it only element for element.
bool gp_expression_may_replace(const gp_array *expression, const gp_array *out);

// The least or the greatest element of a host array or expression, as a Python object.
PyObject *gp_extreme_of(const gp_array *array, bool is_greatest);

// Whether it is a gp.LazyArray, of which an elementwise function gives another.
bool gp_is_lazy(PyObject *object);

#endif
