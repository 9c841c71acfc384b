// Writing tokens into a paged cache.
#include "core/cache.h"
#include "cpu/internal.h"

// Each task writes one head, and takes the tokens in order, so the last token of a slot wins.
static void write_head(void *context, int64_t head) {
    const gp_cache_write w = *(const gp_cache_write *)context;
    for (int64_t token = 0; token < w.tokens; token++) {
        const int64_t slot = gp_integer_at(&w.slots, token, 0);
        for (int channel = 0; channel < w.pages.head_size && gp_has_slot(&w.pages, slot); channel++)
            gp_write_channel(&w, token, slot, (int)head, channel);
    }
}

gp_status gp_cpu_write_cache(const gp_cache_write *spec) {
    gp_parallel_for(spec->pages.heads, write_head, (void *)spec);
    return GP_OK;
}
