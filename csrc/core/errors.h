// Deferred errors: bad values in device memory, which the host could not check without a wait.
//
// A kernel that meets one does no harm with it, and records the first such error in the *error
// word*: 64 bits of mapped pinned host memory, which the host can test without waiting. 0 means no
// error. Otherwise the low byte is the kind, and the other bits are the bad value.
#ifndef GP_CORE_ERRORS_H
#define GP_CORE_ERRORS_H

#include "core/bits.h"

typedef enum gp_error_kind {
    GP_NEGATIVE_POWER = 1,
    GP_BAD_SLOT,
    GP_BAD_LENGTH,
    GP_BAD_BLOCK,
    GP_BAD_CODE,
    // The value of these is a position in an array.
    GP_BAD_OFFSET,
    GP_BAD_RANGE,
    GP_BAD_REPEAT,
    GP_LONG_SEGMENT,
    GP_BAD_LOOKUP,
    GP_WRONG_SIZE, // its value is the right one
    GP_ROUNDED,
    GP_DOES_NOT_FIT,
    GP_BAD_QUERY_OFFSET, // its value is a position
} gp_error_kind;

#define GP_ROUNDED_MESSAGE                                                                         \
    "a rolling sum, minimum or maximum of integers would be rounded as float64: pass "             \
    "min_count=1 or fill_value= for exact integers, or convert them to floats first"

enum { GP_ERROR_KINDS = 256 };

// A value that is further from zero is recorded as this one.
#define GP_MOST_ERROR_VALUE (((int64_t)1 << 55) - 1)

// Kernels that race here each store a whole word, and any of them will do.
GP_INLINE void gp_record_error(volatile int64_t *word, gp_error_kind kind, int64_t value) {
    if (*word != 0) return;
    *word =
        gp_max(gp_min(value, GP_MOST_ERROR_VALUE), -GP_MOST_ERROR_VALUE) * GP_ERROR_KINDS + kind;
}

// Records an error unless the bool at `holds` is true.
typedef struct gp_requirement {
    const uint8_t *holds;
    gp_error_kind kind;
} gp_requirement;

#endif
