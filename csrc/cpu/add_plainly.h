// A shortcut to the bits of core/count.h for terms of float32: one pass that adds them as float64.
#ifndef GP_CPU_ADD_PLAINLY_H
#define GP_CPU_ADD_PLAINLY_H

#include "core/add_rows.h"
#include "cpu/internal.h"

// If it cannot show that the bits are the same, it changes nothing and leaves `is_done` false.
gp_status gp_try_adding_plainly(const gp_row_addition *spec, bool *is_done);

#endif
