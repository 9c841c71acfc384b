// Paged attention (see core/attention.h). Without offsets, one parallel loop makes the partials,
// with a task for each split and KV head, and a second merges them. With offsets a task takes a few
// rows through all of their splits, and merges as it goes.
#include "core/attention.h"
#include "cpu/internal.h"
#include "cpu/lanes.h"

// A key or value is widened once for a *team* of queries, which are of one sequence and KV head.
enum { TEAM = 16, ROWS_PER_TASK = 16, LANES = GP_LANES_f32 };
enum { PARTIAL_FLOATS = GP_WEIGHTED + GP_MOST_HEAD_SIZE };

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

typedef struct query {
    int64_t row, position;
    int head;
    float slope, channels[GP_MOST_HEAD_SIZE];
    float *partial; // where a split's goes
} query;

typedef struct team {
    int64_t sequence;
    gp_reach reach;
    int kv_head, size;
    query members[TEAM]; // in the order of their positions
} team;

static void start_team(const gp_attention *a, team *t, int64_t sequence, int kv_head) {
    t->sequence = sequence, t->reach = gp_reach_of(a, sequence), t->kv_head = kv_head;
}

// Takes the queries from `first` on, up to `end` or until the team is full. They are numbered by
// row, and then by head within the group.
static void fill_team(const gp_attention *a, team *t, int64_t first, int64_t end) {
    t->size = (int)gp_min(end - first, TEAM);
    for (int m = 0; m < t->size; m++) {
        query *q = &t->members[m];
        q->row = (first + m) / a->group;
        q->head = t->kv_head * a->group + (int)((first + m) % a->group);
        q->position = t->reach.end - t->reach.tokens + (q->row - t->reach.row);
        q->slope = gp_slope_of(a, t->sequence, q->head);
        for (int k = 0; k < a->pages.head_size; k++)
            q->channels[k] =
                gp_read_float(gp_vector_at(&a->query, q->row, q->head, k), a->query.dtype);
    }
}

GP_INLINE bool sees(const gp_attention *a, const query *q, int64_t position) {
    return (uint64_t)(q->position - position) < (uint64_t)a->window;
}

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

// Makes each member's partial for the keys from `start` on, of which there are at most
// GP_LONGEST_SPLIT.
GP_VECTORISED static void attend(const gp_attention *a, const team *t, int64_t start,
                                 int64_t length) {
    const gp_pages *pages = &a->pages;
    const int size = pages->head_size;
    const int64_t first = gp_max(start, t->members[0].position + 1 - a->window);
    const int64_t end = gp_min(start + length, t->members[t->size - 1].position + 1);
    const float scale = gp_dot_scale(a, t->kv_head);
    float scores[TEAM][GP_LONGEST_SPLIT], wide[GP_MOST_HEAD_SIZE];
    for (int64_t at = first; at < end; at++) {
        const int64_t block = gp_block_of(a, t->sequence, at);
        if (block >= 0) widen(pages, &pages->keys, block, t->kv_head, at, wide);
        for (int m = 0; m < t->size; m++) {
            const query *q = &t->members[m];
            const float scaled = block < 0 ? NAN : dot(q->channels, wide, size) * scale;
            scores[m][at - first] =
                sees(a, q, at) ? gp_score(a, scaled, q->slope, q->position - at) : -INFINITY;
        }
    }
    for (int m = 0; m < t->size; m++) weigh(scores[m], end - first, t->members[m].partial, size);
    for (int64_t at = first; at < end; at++) {
        const int64_t block = gp_block_of(a, t->sequence, at);
        if (block < 0) continue;
        widen(pages, &pages->values, block, t->kv_head, at, wide);
        for (int m = 0; m < t->size; m++) {
            if (!sees(a, &t->members[m], at)) continue;
            const float weight = scores[m][at - first];
            float *weighted = t->members[m].partial + GP_WEIGHTED;
            for (int k = 0; k < size; k += LANES)
                *(gp_lanes_f32 *)(weighted + k) += weight * *(const gp_lanes_f32 *)(wide + k);
        }
    }
}

static void start_merging(const gp_attention *a, const gp_reach *reach, float *merged) {
    memset(merged, 0, gp_partial_floats(a) * sizeof *merged);
    merged[GP_LARGEST] = -INFINITY;
    merged[GP_TOTAL] = reach->is_bad ? NAN : 0;
}

static void merge(const gp_attention *a, float *restrict merged, const float *partial) {
    const float largest = fmaxf(merged[GP_LARGEST], partial[GP_LARGEST]);
    const float old = expf(merged[GP_LARGEST] - gp_baseline(largest));
    const float added = expf(partial[GP_LARGEST] - gp_baseline(largest));
    merged[GP_LARGEST] = largest;
    merged[GP_TOTAL] = old * merged[GP_TOTAL] + added * partial[GP_TOTAL];
    for (int k = GP_WEIGHTED; k < gp_partial_floats(a); k++)
        merged[k] = old * merged[k] + added * partial[k];
}

static void finish(const gp_attention *a, int64_t row, int head, const float *merged) {
    const float scale = gp_scale_of(&a->pages.values, head / a->group);
    for (int k = 0; k < a->pages.head_size; k++)
        gp_write_float(gp_vector_at(&a->out, row, head, k), a->out.dtype,
                       gp_attended(merged[GP_WEIGHTED + k], merged[GP_TOTAL], scale));
    gp_write_lse(a, row, head, merged[GP_LARGEST], merged[GP_TOTAL]);
}

static void attend_split(void *context, int64_t task) {
    const gp_attention *a = context;
    const int64_t split = task / a->pages.heads % a->most_partials;
    team t;
    start_team(a, &t, a->first + task / a->pages.heads / a->most_partials,
               (int)(task % a->pages.heads));
    if (split >= t.reach.splits) return;
    const int64_t end = (t.reach.row + 1) * a->group;
    for (int64_t next = end - a->group; next < end; next += TEAM) {
        fill_team(a, &t, next, end);
        for (int m = 0; m < t.size; m++)
            t.members[m].partial = gp_partial_at(a, t.sequence, t.members[m].head, split);
        attend(a, &t, gp_split_start(&t.reach, split), t.reach.split_length);
    }
}

static void merge_splits(void *context, int64_t task) {
    const gp_attention *a = context;
    const int64_t sequence = a->first + task / gp_query_heads(a);
    const int head = (int)(task % gp_query_heads(a));
    const gp_reach reach = gp_reach_of(a, sequence);
    float merged[PARTIAL_FLOATS];
    start_merging(a, &reach, merged);
    for (int64_t split = 0; split < reach.splits; split++)
        merge(a, merged, gp_partial_at(a, sequence, head, split));
    finish(a, reach.row, head, merged);
}

// A single new token has the same splits as without offsets, and so the same bits.
static void attend_all_splits(const gp_attention *a, team *t) {
    float partials[TEAM][PARTIAL_FLOATS], merged[TEAM][PARTIAL_FLOATS];
    for (int m = 0; m < t->size; m++) {
        t->members[m].partial = partials[m];
        start_merging(a, &t->reach, merged[m]);
    }
    const int64_t length = gp_min(t->reach.split_length, GP_LONGEST_SPLIT);
    for (int64_t start = gp_split_start(&t->reach, 0); start <= t->members[t->size - 1].position;
         start += length) {
        if (start + length <= t->members[0].position + 1 - a->window) continue;
        attend(a, t, start, length);
        for (int m = 0; m < t->size; m++) merge(a, merged[m], partials[m]);
    }
    for (int m = 0; m < t->size; m++) finish(a, t->members[m].row, t->members[m].head, merged[m]);
}

static int64_t sequence_of(const gp_attention *a, int64_t row) {
    int64_t low = 0, high = a->sequences;
    while (high - low > 1) {
        const int64_t middle = low + (high - low) / 2;
        *(gp_integer_at(&a->offsets, middle, 0) <= row ? &low : &high) = middle;
    }
    return low;
}

static void attend_rows(void *context, int64_t task) {
    const gp_attention *a = context;
    const int64_t first = a->first + task / a->pages.heads * ROWS_PER_TASK;
    const int64_t end = gp_min(first + ROWS_PER_TASK, a->first + a->count);
    team t;
    for (int64_t next = first * a->group; next < end * a->group; next += t.size) {
        start_team(a, &t, sequence_of(a, next / a->group), (int)(task % a->pages.heads));
        fill_team(a, &t, next, gp_min(end, t.reach.row + t.reach.tokens) * a->group);
        attend_all_splits(a, &t);
    }
}

gp_status gp_cpu_attention(const gp_attention *spec) {
    void *context = (void *)spec;
    if (spec->offsets.data != NULL) {
        gp_parallel_for(gp_ceil_div(spec->count, ROWS_PER_TASK) * spec->pages.heads, attend_rows,
                        context);
        return GP_OK;
    }
    gp_parallel_for(spec->count * spec->most_partials * spec->pages.heads, attend_split, context);
    gp_parallel_for(spec->count * gp_query_heads(spec), merge_splits, context);
    return GP_OK;
}
