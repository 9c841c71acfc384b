// Converting arguments to arrays. Every array argument of every function comes through here.
//
// Plain arrays, numbers, lists of those and other libraries' GPU arrays are taken directly.
// Anything else goes to gpuprim/_array/_input.py, which honours or refuses what NumPy would drop in
// silence: masks, nulls, units, the order of categories and time zones.
#ifndef GP_PYTHON_ARRAY_INPUT_H
#define GP_PYTHON_ARRAY_INPUT_H

#include "python/array/array.h"

// For an argument that is read, and for one that is written, whose name in errors is `role`.
// `array` must start as zeros, and needs gp_array_release afterwards, even after a failure.
int gp_array_from_input(PyObject *object, gp_array *array);
int gp_array_to_write(PyObject *object, const char *role, gp_array *array);

// The two halves of gp_array_from_input. The first leaves `array` empty if it needs the second.
int gp_array_take_as_it_is(PyObject *object, gp_array *array);
int gp_array_convert(PyObject *object, gp_array *array);

// Whether it is a number or a plain array, or nested lists and tuples of those.
bool gp_is_plain_input(PyObject *object);

// Whether it came from a column with nulls, which are now NaN.
bool gp_array_has_nulls(const gp_array *array);

// Raises ValueError if it did, for an array that is about to be used as integers or bools.
int gp_refuse_nulls(const gp_array *array);

#endif
