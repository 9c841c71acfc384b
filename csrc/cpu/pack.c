// packbits and unpackbits. A strip's elements are packed bytes.
#include "core/pack.h"

#include <string.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "cpu/strips.h"

// Each byte's bits as eight bools, for either bit order.
static uint64_t unpacked[2][256];

__attribute__((constructor)) static void list_unpacked(void) {
    for (int little = 0; little < 2; little++)
        for (int byte = 0; byte < 256; byte++)
            gp_unpack_byte((uint8_t)byte, (char *)&unpacked[little][byte], 1, 8, little);
}

GP_VECTORISED static void reverse_bits(uint8_t *bytes, int64_t count) {
    for (int64_t k = 0; k < count; k++) {
        uint8_t x = (uint8_t)(bytes[k] << 4 | bytes[k] >> 4);
        x = (uint8_t)((x & 0x33) << 2 | (x >> 2 & 0x33));
        bytes[k] = (uint8_t)((x & 0x55) << 1 | (x >> 1 & 0x55));
    }
}

// Takes up to `count` whole bytes where both sides are consecutive, and gives their number.
static int64_t pack_consecutive(gp_pack_spec pack, uint8_t *bytes, char *bools, int64_t count) {
    if (pack.unpacks) {
#pragma GCC unroll 4
        for (int64_t k = 0; k < count; k++)
            memcpy(bools + 8 * k, &unpacked[pack.little][bytes[k]], 8);
        return count;
    }
    int64_t done = 0;
#ifdef __x86_64__
#pragma GCC unroll 4
    for (; done < count - 1; done += 2) {
        const __m128i some = _mm_loadu_si128((const __m128i *)(bools + 8 * done));
        const uint16_t bits = ~_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_setzero_si128()));
        memcpy(bytes + done, &bits, sizeof bits);
    }
#endif
    if (!pack.little) reverse_bits(bytes, done);
    return done;
}

static void pack_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    const gp_pack_spec pack = *(const gp_pack_spec *)spec;
    const gp_span bytes = pack.unpacks ? chunk->in[0] : chunk->out;
    gp_span groups = pack.unpacks ? chunk->out : chunk->in[0];
    const int64_t stride = groups.stride[GP_LENGTH];
    groups.stride[GP_LENGTH] *= 8;
    uint8_t *byte = (uint8_t *)gp_strip_at(strip, &bytes);
    char *bools = gp_strip_at(strip, &groups);
    const int64_t steps[] = {bytes.stride[strip->axis], groups.stride[strip->axis],
                             strip->axis == GP_LENGTH ? 8 : 0};
    int64_t left = chunk->extent[GP_LENGTH] - 8 * strip->start[GP_LENGTH];
    int64_t count = strip->count;
    if (strip->axis == GP_LENGTH && stride == 1 && (steps[0] == 1 || pack.unpacks)) {
        gp_block room;
        uint8_t *packed = (uint8_t *)gp_read_strip(strip, &bytes, 1, &room);
        const int64_t done = pack_consecutive(pack, packed, bools, gp_min(count, left / 8));
        count -= done, byte += done * steps[0], bools += 8 * done, left -= 8 * done;
    }
    for (; count > 0; count--, byte += steps[0], bools += steps[1], left -= steps[2]) {
        if (pack.unpacks)
            gp_unpack_byte(*byte, bools, stride, left, pack.little);
        else
            *byte = gp_pack_byte(bools, stride, left, pack.little);
    }
}

gp_status gp_cpu_pack(const gp_pack_spec *spec, const gp_chunk *chunk) {
    const int64_t extent[GP_RANK] = {
        chunk->extent[GP_OUTER], gp_ceil_div(chunk->extent[GP_LENGTH], 8), chunk->extent[GP_INNER]};
    gp_visit_strips(spec, chunk, extent, 8, pack_strip);
    return GP_OK;
}
