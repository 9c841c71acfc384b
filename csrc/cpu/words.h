// PCG64's words for the CPU engine's draws, a block at a time, so that later loops can vectorise.
#ifndef GP_CPU_WORDS_H
#define GP_CPU_WORDS_H

#include "core/variates.h"
#include "cpu/internal.h"

enum { GP_BLOCK_WORDS = GP_BLOCK_BYTES / 8, GP_TASK_WORDS = 32 * GP_BLOCK_WORDS };

typedef union gp_words {
    _Alignas(GP_CACHE_LINE) uint64_t words[GP_BLOCK_WORDS];
    uint32_t halves[2 * GP_BLOCK_WORDS];
} gp_words;

// Takes the next `count` words, which are at most a block.
void gp_take_words(gp_pcg *pcg, int64_t count, gp_words *block);

#endif
