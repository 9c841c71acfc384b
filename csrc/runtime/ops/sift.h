// Quantiles of one line on the host, which is streamed through either engine and so may have any
// length. core/sift.h has the method.
#ifndef GP_RUNTIME_OPS_SIFT_H
#define GP_RUNTIME_OPS_SIFT_H

#include "core/sift.h"
#include "runtime/ops/run.h"

// How many quantiles share the passes over a line. Each may need four splitters.
enum {
    GP_MOST_SIFTED = GP_MOST_SPLITTERS / 4,
    GP_MOST_SIFTED_ON_GPU = GP_MOST_SPLITTERS_ON_GPU / 4
};

// The line is all of `line`, in any layout. `wanted->q` is on the host, and so is `out`, which gets
// the results one after another. It keeps about `most_bytes` of keys at a time.
gp_status gp_sift_quantiles(gp_run *run, const gp_tensor *line, const gp_quantiles *wanted,
                            int64_t most_bytes, char *out);

#endif
