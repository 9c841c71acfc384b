// Paged attention by split-KV (see core/attention.h). One parallel loop makes the partials, with a
// task for each split and KV head, and a second merges them.
#include "core/attention.h"
#include "cpu/internal.h"
#include "cpu/lanes.h"

enum { HEADS_AT_ONCE = 8, LANES = GP_LANES_f32 };

#define WIDEN(tag, name, type)                                                                     \
    if (pages->dtype == (tag)) {                                                                   \
        type row[GP_MOST_HEAD_SIZE];                                                               \
        for (int k = 0; k < pages->head_size && !is_dense; k++)                                    \
            row[k] = *(const type *)(token + gp_channel_offset(cache, sizeof(type), k));           \
        const type *from = is_dense ? (const type *)token : row;                                   \
        for (int k = 0; k < pages->head_size; k++) wide[k] = gp_widen_##name(from[k]);             \
    }

GP_INLINE void widen(const gp_pages *pages, const gp_cache *cache, int64_t block, int head,
                     int64_t position, float *restrict wide) {
    const char *token =
        cache->data + gp_token_offset(cache, block, head, position & ((1 << pages->page_bits) - 1));
    const bool is_dense =
        cache->channel == gp_dtype_size(pages->dtype) && cache->chunk == GP_CHUNK_OF_CHANNELS;
    WIDEN(GP_F32, f32, float)
    WIDEN(GP_F16, f16, uint16_t)
    WIDEN(GP_BF16, bf16, uint16_t)
    WIDEN(GP_E4M3, e4m3, uint8_t)
    WIDEN(GP_E5M2, e5m2, uint8_t)
}

GP_INLINE float dot(const float *x, const float *y, int count) {
    gp_lanes_f32 s = {0};
    for (int k = 0; k < count; k += LANES)
        s += *(const gp_lanes_f32 *)(x + k) * *(const gp_lanes_f32 *)(y + k);
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

typedef struct split {
    int64_t sequence, number;
    int64_t first, end, length; // the positions of its keys, and the sequence's end
    int kv_head;
} split;

// Turns scores into unnormalised softmax weights, and starts a partial with their maximum and sum.
GP_INLINE void weigh(float *scores, int64_t count, float *partial, int head_size) {
    float largest = -INFINITY;
    double total = 0;
    for (int64_t k = 0; k < count; k++) largest = scores[k] > largest ? scores[k] : largest;
    for (int64_t k = 0; k < count; k++) total += scores[k] = expf(scores[k] - gp_baseline(largest));
    partial[GP_LARGEST] = largest;
    partial[GP_TOTAL] = (float)total;
    memset(partial + GP_WEIGHTED, 0, head_size * sizeof *partial);
}

GP_VECTORISED static void attend_heads(const gp_attention *a, const split *s, int first_head,
                                       int heads) {
    const gp_pages *pages = &a->pages;
    const int size = pages->head_size;
    float queries[HEADS_AT_ONCE][GP_MOST_HEAD_SIZE], scores[HEADS_AT_ONCE][GP_SPLIT];
    float wide[GP_MOST_HEAD_SIZE], slopes[HEADS_AT_ONCE];
    float *partials[HEADS_AT_ONCE];
    for (int h = 0; h < heads; h++) {
        for (int k = 0; k < size; k++)
            queries[h][k] = gp_read_float(gp_vector_at(&a->query, s->sequence, first_head + h, k),
                                          a->query.dtype);
        slopes[h] = gp_slope_of(a, s->sequence, first_head + h);
        partials[h] = gp_partial_at(a, s->sequence, first_head + h, s->number);
    }
    for (int64_t at = s->first; at < s->end; at++) {
        const int64_t block = gp_block_of(a, s->sequence, at);
        if (block >= 0) widen(pages, &pages->keys, block, s->kv_head, at, wide);
        for (int h = 0; h < heads; h++)
            scores[h][at - s->first] =
                block < 0 ? NAN
                          : gp_score(a, dot(queries[h], wide, size), slopes[h], s->length - 1 - at);
    }
    for (int h = 0; h < heads; h++) weigh(scores[h], s->end - s->first, partials[h], size);
    for (int64_t at = s->first; at < s->end; at++) {
        const int64_t block = gp_block_of(a, s->sequence, at);
        if (block < 0) continue;
        widen(pages, &pages->values, block, s->kv_head, at, wide);
        for (int h = 0; h < heads; h++) {
            const float weight = scores[h][at - s->first];
            for (int k = 0; k < size; k += LANES)
                *(gp_lanes_f32 *)(partials[h] + GP_WEIGHTED + k) +=
                    weight * *(const gp_lanes_f32 *)(wide + k);
        }
    }
}

static void attend_split(void *context, int64_t task) {
    const gp_attention *a = context;
    split s = {.sequence = task / a->pages.heads / a->most_splits,
               .number = task / a->pages.heads % a->most_splits,
               .kv_head = (int)(task % a->pages.heads)};
    const gp_reach reach = gp_reach_of(a, s.sequence);
    if (s.number >= reach.splits) return;
    const int64_t start = gp_split_start(&reach, s.number);
    s.first = gp_max(start, reach.first);
    s.end = gp_min(start + GP_SPLIT, reach.end);
    s.length = reach.end;
    for (int h = 0; h < a->group; h += HEADS_AT_ONCE)
        attend_heads(a, &s, s.kv_head * a->group + h, (int)gp_min(HEADS_AT_ONCE, a->group - h));
}

static void merge(void *context, int64_t task) {
    const gp_attention *a = context;
    const int64_t sequence = task / gp_query_heads(a);
    const int head = (int)(task % gp_query_heads(a));
    const gp_reach reach = gp_reach_of(a, sequence);
    float largest = -INFINITY, total = reach.is_bad ? NAN : 0, weighted[GP_MOST_HEAD_SIZE] = {0};
    for (int64_t k = 0; k < reach.splits; k++)
        largest = fmaxf(largest, gp_partial_at(a, sequence, head, k)[GP_LARGEST]);
    for (int64_t k = 0; k < reach.splits; k++) {
        const float *partial = gp_partial_at(a, sequence, head, k);
        const float factor = expf(partial[GP_LARGEST] - gp_baseline(largest));
        total += factor * partial[GP_TOTAL];
        for (int c = 0; c < a->pages.head_size; c++)
            weighted[c] += factor * partial[GP_WEIGHTED + c];
    }
    for (int c = 0; c < a->pages.head_size; c++)
        gp_finish_attention(a, sequence, head, c, largest, total, weighted[c]);
}

gp_status gp_cpu_attention(const gp_attention *spec) {
    gp_parallel_for(spec->sequences * spec->most_splits * spec->pages.heads, attend_split,
                    (void *)spec);
    gp_parallel_for(spec->sequences * gp_query_heads(spec), merge, (void *)spec);
    return GP_OK;
}
