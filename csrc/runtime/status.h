// How the code below the bindings reports failure.
#ifndef GP_RUNTIME_STATUS_H
#define GP_RUNTIME_STATUS_H

#include <stddef.h>

typedef enum gp_status {
    GP_OK,
    GP_OUT_OF_MEMORY,
    GP_CUDA_ERROR,
    GP_BAD_VALUE,
    GP_BAD_INDEX,
    GP_OVERFLOW,
    GP_WOULD_WAIT,   // during graph capture; the binding puts the call's name before the message
    GP_KERNEL_FAULT, // the simulator caught a kernel in a mistake
    GP_INTERRUPTED,  // the caller's own callback asked to stop, and knows why
} gp_status;

// Records the message for this thread, and returns `status`.
gp_status gp_fail(gp_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

// The message of this thread's latest failure.
const char *gp_failure(void);

// Fault injection for tests. Allocators call gp_fail_if_told, which counts a positive value down,
// and fails the allocation that brings it to 0.
extern _Atomic int gp_allocations_until_failure;
gp_status gp_fail_if_told(size_t bytes);

static inline gp_status gp_first_failure(gp_status first, gp_status second) {
    return first != GP_OK ? first : second;
}

#define GP_TRY(call)                                                                               \
    do {                                                                                           \
        gp_status gp_tried = (call);                                                               \
        if (gp_tried != GP_OK) return gp_tried;                                                    \
    } while (0)

#endif
