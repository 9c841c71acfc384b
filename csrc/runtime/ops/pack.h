// Between bools and the bytes that pack eight of them each.
#ifndef GP_RUNTIME_OPS_PACK_H
#define GP_RUNTIME_OPS_PACK_H

#include "runtime/ops/run.h"

// One pass along an axis. To pack, `in` may be any integers. The side with the bools decides the
// length of a line, and only a flattened side with the bytes may be longer than that needs.
gp_status gp_pass_pack(gp_run *run, const gp_queue *queue, gp_pack_spec spec, const gp_tensor *in,
                       int axis, const gp_tensor *out);

// packbits and unpackbits.
typedef struct gp_pack_arguments {
    gp_tensor array;
    gp_pack_spec spec;
    int axis;
    int64_t length; // of the result's lines; bits beyond the end of the array unpack as zeros
} gp_pack_arguments;

gp_status gp_pack(gp_run *run, const void *arguments);

// The length of the array's lines.
static inline int64_t gp_line_length(const gp_tensor *array, int axis) {
    return axis == GP_FLATTENED ? gp_tensor_size(array) : array->shape[axis];
}

// How many bytes hold this many bits.
static inline int64_t gp_packed_length(int64_t bits) { return bits / 8 + (bits % 8 != 0); }

#endif
