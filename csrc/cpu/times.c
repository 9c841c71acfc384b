// Elementwise work on times, a strip at a time.
#include "core/times.h"
#include "cpu/strips.h"

// An operand or the result, along a strip. Its elements are bools or have 64 bits.
typedef struct lane {
    char *data;
    int64_t stride;
    bool is_bool;
} lane;

static lane lane_of(const gp_strip *strip, const gp_span *span, gp_dtype dtype) {
    return (lane){gp_strip_at(strip, span), span->stride[strip->axis], dtype == GP_BOOL};
}

GP_INLINE uint64_t load(lane from, int64_t k) {
    const char *at = from.data + k * from.stride;
    return from.is_bool ? *(const uint8_t *)at : *(const uint64_t *)at;
}

GP_INLINE void store(lane to, int64_t k, uint64_t bits) {
    char *at = to.data + k * to.stride;
    if (to.is_bool)
        *(uint8_t *)at = (uint8_t)bits;
    else
        *(uint64_t *)at = bits;
}

static void times_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    const gp_times_spec s = *(const gp_times_spec *)spec; // a copy, which no store can change
    lane in[GP_MAX_INPUTS];
    for (int k = 0; k < GP_MAX_INPUTS; k++)
        in[k] =
            s.operands[k].is_array
                ? lane_of(strip, &chunk->in[s.operands[k].input], s.operands[k].dtype)
                : (lane){(char *)&((const gp_times_spec *)spec)->operands[k].constant, 0, false};
    const lane out = lane_of(strip, &chunk->out, s.result);
    const int64_t count = strip->count;
#define OWN_LOOP(name)                                                                             \
    for (int64_t k = 0; s.step == GP_TIME_##name && k < count; k++)                                \
        store(out, k,                                                                              \
              gp_time_step_of_bits(GP_TIME_##name, &s, load(in[0], k), load(in[1], k),             \
                                   load(in[2], k)));
    GP_TIME_STEPS(OWN_LOOP)
}

gp_status gp_cpu_times(const gp_times_spec *spec, const gp_chunk *chunk) {
    gp_visit_strips(spec, chunk, chunk->extent, sizeof(int64_t), times_strip);
    return GP_OK;
}
