#include "cpu/words.h"

// A step must wait for the multiplications of the one before, so even and odd words have a chain
// each.
GP_FUSED void gp_take_words(gp_pcg *pcg, int64_t count, gp_words *block) {
    const gp_uint128 power = GP_PCG_MULTIPLIER * GP_PCG_MULTIPLIER;
    const gp_uint128 addend = (GP_PCG_MULTIPLIER + 1) * pcg->increment;
    gp_uint128 odd = pcg->state, even = odd * GP_PCG_MULTIPLIER + pcg->increment;
    for (uint64_t *word = block->words; word + 1 < block->words + count; word += 2) {
        word[0] = gp_word_of(even);
        even = even * power + addend;
        odd = odd * power + addend;
        word[1] = gp_word_of(odd);
    }
    pcg->state = odd;
    if (count % 2 == 1) block->words[count - 1] = gp_next_word(pcg);
}
