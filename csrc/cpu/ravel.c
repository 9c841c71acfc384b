// Between flat indices and coordinates, a strip at a time.
#include "core/ravel.h"

#include "cpu/strips.h"

static void ravel_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    // These are copies, which no store can change.
    const gp_raveling s = *(const gp_raveling *)spec;
    const gp_span indices = chunk->in[0], sums = chunk->in[1], out = chunk->out;
    const int64_t first = strip->start[GP_LENGTH], end = first + strip->count;
    for (int64_t k = first; k < end; k++) {
        const int64_t index = gp_read_index(&s, &indices, k);
        if (gp_is_bad_index(&s, index))
            gp_raise_word(s.first_bad, ~(uint64_t)(chunk->position + k));
        if (out.data != NULL)
            *(int64_t *)(out.data + k * out.stride[GP_LENGTH]) =
                gp_ravel_step(&s, index, gp_sum_so_far(&s, &sums, k));
    }
}

gp_status gp_cpu_ravel(const gp_raveling *spec, const gp_chunk *chunk) {
    gp_visit_strips(spec, chunk, chunk->extent, sizeof(int64_t), ravel_strip);
    return GP_OK;
}
