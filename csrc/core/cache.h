// A paged KV cache in any of its layouts, and writing tokens into it.
//
// The cache is a pool of *blocks*, each of which holds one *page* of a sequence: 2^page_bits
// consecutive tokens, one in each *slot*. A token has a vector of `head_size` *channels* for each
// KV head.
#ifndef GP_CORE_CACHE_H
#define GP_CORE_CACHE_H

#include "core/convert.h"

enum { GP_CHUNK_OF_CHANNELS = 16 }; // in bytes

// The keys or the values, with the stride in bytes of each axis. Channels come in 16-byte *chunks*,
// which have a stride of their own because vLLM's layout of keys stores them apart.
typedef struct gp_cache {
    char *data;
    int64_t block, head, slot, chunk, channel;
    // A stored value times its head's scale is the real one. That is `scale` if `scales` is NULL,
    // and otherwise a float32 from there, where heads are `scales_stride` bytes apart.
    float scale;
    const char *scales;
    int64_t scales_stride;
} gp_cache;

GP_INLINE float gp_scale_of(const gp_cache *cache, int head) {
    return cache->scales == NULL ? cache->scale
                                 : *(const float *)(cache->scales + head * cache->scales_stride);
}

typedef struct gp_pages {
    gp_dtype dtype;
    int heads, head_size, page_bits;
    int64_t blocks;
    gp_cache keys, values;
} gp_pages;

// An array of (rows, heads, channels), with strides in bytes.
typedef struct gp_vectors {
    char *data;
    gp_dtype dtype;
    int64_t row, head, channel;
} gp_vectors;

// An array of int32, or of int64 if `is_wide`, in one or two dimensions, with strides in bytes.
typedef struct gp_integers {
    const char *data;
    bool is_wide;
    int64_t row, column;
} gp_integers;

GP_INLINE int64_t gp_integer_at(const gp_integers *table, int64_t row, int64_t column) {
    const char *at = table->data + row * table->row + column * table->column;
    return table->is_wide ? *(const int64_t *)at : *(const int32_t *)at;
}

GP_INLINE int64_t gp_token_offset(const gp_cache *cache, int64_t block, int head, int slot) {
    return block * cache->block + head * cache->head + slot * cache->slot;
}

GP_INLINE int64_t gp_channel_offset(const gp_cache *cache, int size, int channel) {
    const int chunk = channel * size / GP_CHUNK_OF_CHANNELS;
    const int within = channel * size % GP_CHUNK_OF_CHANNELS >> (size >> 1);
    return chunk * cache->chunk + within * cache->channel;
}

GP_INLINE char *gp_vector_at(const gp_vectors *v, int64_t row, int head, int channel) {
    return v->data + row * v->row + head * v->head + channel * v->channel;
}

// These two take float32 and the narrower floats.
GP_INLINE float gp_read_float(const char *at, gp_dtype dtype) {
    return dtype == GP_F32    ? *(const float *)at
           : dtype == GP_F16  ? gp_widen_f16(*(const uint16_t *)at)
           : dtype == GP_BF16 ? gp_widen_bf16(*(const uint16_t *)at)
           : dtype == GP_E4M3 ? gp_widen_e4m3(*(const uint8_t *)at)
                              : gp_widen_e5m2(*(const uint8_t *)at);
}

GP_INLINE float gp_clamp_f32(float x, float most) {
    return x > most ? most : x < -most ? -most : x;
}

// A value beyond float8's range saturates to the largest finite one.
GP_INLINE void gp_write_float(char *at, gp_dtype dtype, float x) {
    if (dtype == GP_F32) *(float *)at = gp_f32_from_f32(x);
    if (dtype == GP_F16) *(uint16_t *)at = gp_f16_from_f32(x);
    if (dtype == GP_BF16) *(uint16_t *)at = gp_bf16_from_f32(x);
    if (dtype == GP_E4M3) *(uint8_t *)at = gp_e4m3_from_f32(gp_clamp_f32(x, 448));
    if (dtype == GP_E5M2) *(uint8_t *)at = gp_e5m2_from_f32(gp_clamp_f32(x, 57344));
}

// `slots` has each token's destination, counted over the whole cache: block * page size + slot. One
// outside the cache is skipped. Where a slot comes twice, the later token wins.
typedef struct gp_cache_write {
    gp_pages pages;
    gp_vectors keys, values;
    gp_integers slots;
    int64_t tokens;
} gp_cache_write;

GP_INLINE bool gp_has_block(const gp_pages *pages, int64_t block) {
    return block >= 0 && block < pages->blocks;
}

GP_INLINE bool gp_has_slot(const gp_pages *pages, int64_t slot) {
    return gp_has_block(pages, slot >> pages->page_bits);
}

// Writes one channel of one head, of both the key and the value.
GP_INLINE void gp_write_channel(const gp_cache_write *w, int64_t token, int64_t slot, int head,
                                int channel) {
    const gp_pages *pages = &w->pages;
    const int size = gp_dtype_size(pages->dtype), within = slot & ((1 << pages->page_bits) - 1);
    const float given[] = {
        gp_read_float(gp_vector_at(&w->keys, token, head, channel), w->keys.dtype),
        gp_read_float(gp_vector_at(&w->values, token, head, channel), w->values.dtype)};
    for (int k = 0; k < 2; k++) {
        const gp_cache *cache = k == 0 ? &pages->keys : &pages->values;
        gp_write_float(cache->data +
                           gp_token_offset(cache, slot >> pages->page_bits, head, within) +
                           gp_channel_offset(cache, size, channel),
                       pages->dtype, given[k] / gp_scale_of(cache, head));
    }
}

#endif
