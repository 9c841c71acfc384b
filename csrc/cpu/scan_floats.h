// Sums and plain products of float32 and float64, scanned in one pass through registers.
#ifndef GP_CPU_SCAN_FLOATS_H
#define GP_CPU_SCAN_FLOATS_H

#include "cpu/panel.h"

// Scans at most a gp_block of consecutive elements, and combines the nodes on the left of every
// result. `total` gets the last result as it was before that. `out` is apart from `x` or the same.
// The results are accumulators, which have yet to be lowered. Meanwhile it prefetches as many
// bytes from `ahead` on.
typedef void (*gp_float_scan)(char *out, const char *x, int64_t count, const gp_nodes *nodes,
                              char *total, const char *ahead);

// Or NULL, for any other fold.
gp_float_scan gp_float_scan_for(gp_fold fold);

#endif
