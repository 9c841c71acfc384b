#include "python/call/record.h"

int gp_call_record(gp_call *call, gp_opcode opcode, const void *spec, const gp_dtype *reads,
                   int ndim, const npy_intp *shape, const npy_intp *followed) {
    // Equal steps are found by their bytes.
    gp_instruction i;
    memset(&i, 0, sizeof i);
    i.opcode = opcode;
    i.input_count = call->input_count;
    GP_CHECK(gp_dtype_of(call->descr, &i.dtype));
    if (call->place != GP_HOST) GP_CHECK(gp_check_native(call->descr));
    if (opcode == GP_OP_MAP) memcpy(&i.spec, spec, sizeof i.spec.map);
    if (opcode == GP_OP_TIMES) memcpy(&i.spec, spec, sizeof i.spec.times);
    if (opcode == GP_OP_PART) memcpy(&i.spec, spec, sizeof i.spec.part);
    for (int k = 0; k < call->input_count; k++) {
        i.reads[k] = reads[k];
        if (call->in[k].dtype != reads[k] && !gp_dtype_is_inexact(reads[k]))
            GP_CHECK(gp_refuse_nulls(&call->in[k]));
    }
    call->answer = Py_BuildValue(
        "y#ONN", &i, (Py_ssize_t)sizeof i, call->descr, PyArray_IntTupleFromIntp(ndim, shape),
        followed == NULL ? Py_NewRef(Py_None) : PyArray_IntTupleFromIntp(ndim, followed));
    return call->answer == NULL ? -1 : 0;
}
