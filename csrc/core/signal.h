// Telling the host something small without making it wait for the end of the queued work.
//
// A *signal* is a word of mapped host memory. The host sets it to GP_PENDING, queues a kernel that
// will store another value there, and polls it (`poll` in runtime/engine.h). The word carries its
// own news, so no fence is needed.
#ifndef GP_CORE_SIGNAL_H
#define GP_CORE_SIGNAL_H

#include "core/bits.h"

#define GP_PENDING ((int64_t)-1)

enum { GP_BYTES_A_SIGNAL = 4, GP_MOST_POSTED_BYTES = 128 };

// Copies bytes of device memory into the low halves of consecutive signals.
typedef struct gp_posting {
    const uint8_t *from;
    int64_t *signals;
    int bytes;
} gp_posting;

#endif
