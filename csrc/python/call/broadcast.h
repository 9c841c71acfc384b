// Broadcasting a call's arrays together, and running an elementwise primitive over them.
#ifndef GP_PYTHON_CALL_BROADCAST_H
#define GP_PYTHON_CALL_BROADCAST_H

#include "python/call/call.h"

#include "runtime/broadcast.h"

// Broadcasts the first `count` of the call's arrays, which are its inputs and then `out`, or raises
// ValueError. If it `assigns`, inputs may have more dimensions than `out`, as long as those have
// size 1.
int gp_broadcast_arrays(const gp_call *call, int count, bool assigns, gp_broadcast *all);

// The pipeline would convert or upload each repeat of a broadcast input, so this does it once. One
// that is too large to keep on the GPU is left to stream.
int gp_prepare_repeated(gp_call *call, int input, gp_dtype reads);

// `reads` has the dtype in which the primitive takes each of the call's inputs, and the call's
// `descr` is set. `assigns` is as above.
int gp_broadcast_run(gp_call *call, gp_primitive primitive, const void *spec, const gp_dtype *reads,
                     bool assigns);

#endif
