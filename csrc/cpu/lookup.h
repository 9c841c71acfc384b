// table[indices] * weights for a table of one column (gp_lookup in core/segment.h).
#ifndef GP_CPU_LOOKUP_H
#define GP_CPU_LOOKUP_H

#include "cpu/internal.h"

// Writes `count` of the chunk's elements from `first` on, which have `size` bytes. It stops and
// gives false at an index that is out of range.
bool gp_cpu_look_up(const gp_fold_spec *spec, const gp_chunk *chunk, int64_t first, int64_t count,
                    int size, char *out);

#endif
