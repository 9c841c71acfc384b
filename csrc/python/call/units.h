// Comparing two arrays that may hold times.
#ifndef GP_PYTHON_CALL_UNITS_H
#define GP_PYTHON_CALL_UNITS_H

#include "python/array/array.h"

// Gives the change from the unit of one to that of the other, which is GP_SAME_UNIT unless they are
// times in two units. Raises TypeError if the two do not compare.
int gp_find_unit_change(const gp_array *from, const gp_array *to, gp_unit_change *change);

#endif
