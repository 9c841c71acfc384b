// Recording a step of a lazy expression. The call is the ordinary one up to the job, so it has the
// same promotion and the same errors. Its inputs are the layouts of nodes, which have no elements.
#ifndef GP_PYTHON_CALL_RECORD_H
#define GP_PYTHON_CALL_RECORD_H

#include "python/call/call.h"

// Makes the call answer (the instruction's bytes, its `descr`, its shape, and the strides that its
// result would follow, or None). `spec` is a map's, that of times, or the number of a part. `reads`
// has a dtype for each input.
int gp_call_record(gp_call *call, gp_opcode opcode, const void *spec, const gp_dtype *reads,
                   int ndim, const npy_intp *shape, const npy_intp *followed);

#endif
