#include "python/call/units.h"

#include "core/search.h"

// The Python layer knows the units of time. It is asked only where the two dtypes differ.
int gp_find_unit_change(const gp_array *from, const gp_array *to, gp_unit_change *change) {
    PyObject *source = (PyObject *)PyArray_DESCR(from->view);
    PyObject *target = (PyObject *)PyArray_DESCR(to->view);
    *change = GP_SAME_UNIT;
    if ((from->dtype != GP_TIME && to->dtype != GP_TIME) || PyArray_SIZE(from->view) == 0) return 0;
    const int differ = PyObject_RichCompareBool(source, target, Py_NE);
    if (differ <= 0) return differ;
    PyObject *found =
        gp_call_python("gpuprim._ops._search", "unit_for_search", source, target, NULL);
    if (found == NULL) return -1;
    long long fields[4] = {0, 1, 1, 0};
    const bool parsed = found == Py_None || PyArg_ParseTuple(found, "LLLL", &fields[0], &fields[1],
                                                             &fields[2], &fields[3]);
    Py_DECREF(found);
    *change = (gp_unit_change){fields[0], fields[1], fields[2], fields[3]};
    return parsed ? 0 : -1;
}
