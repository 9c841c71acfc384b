// Running a loop over consecutive elements on spans of any layout, on the thread pool.
#ifndef GP_CPU_ELEMENTWISE_H
#define GP_CPU_ELEMENTWISE_H

#include "cpu/internal.h"

// No operand has more than a gp_block of elements, unless there is no input. The result is apart
// from each input or the same as it.
typedef void (*gp_elementwise_loop)(const void *spec, void *out, const void *const *in,
                                    int64_t count);

typedef struct gp_elementwise {
    gp_elementwise_loop loop;
    const void *spec;
    int input_count;
    // The result, and then the inputs. A constant is a span whose strides are 0.
    struct {
        gp_span span;
        int size; // of an element
    } operands[1 + GP_MAX_INPUTS];
} gp_elementwise;

void gp_run_elementwise(const gp_elementwise *work, const int64_t extent[GP_RANK]);

#endif
