// Causal attention from the new tokens of each sequence, over a paged KV cache (cache.h).
//
// The query has a *row* for each new token. A sequence with few of them would keep few threads
// busy, so both engines use split-KV (flash-decoding), which cuts its keys into *splits*. Each
// split leaves a *partial* for each row and query head, which is the state of an online softmax:
// its largest score, the sum of the weights exp(score - largest), and the sum of those weights
// times the values. The cuts depend only on the sequence itself, and partials are merged in a fixed
// order, so a sequence's bits do not depend on the rest of the batch.
#ifndef GP_CORE_ATTENTION_H
#define GP_CORE_ATTENTION_H

#include <math.h>

#include "core/bits.h"
#include "core/cache.h"

enum { GP_MOST_HEAD_SIZE = 256 };

// Splits start at multiples of GP_SPLIT_GRAIN. With one new token they have GP_LONGEST_SPLIT keys,
// or half as many in a sequence of up to GP_SHORT_SEQUENCE, which takes a sixth off its time on an
// H100.
enum { GP_SPLIT_GRAIN = 64, GP_LONGEST_SPLIT = 256, GP_SHORT_SEQUENCE = 3072 };

// Where there are splits enough to fill a GPU, it takes those of one new token in *bundles*, and
// leaves a partial for each bundle. The order of the merges is the same either way.
enum { GP_BUNDLE = 4 };

// With several new tokens, a split has at least GP_SHORTEST_SHARED_SPLIT keys. Each head may then
// leave one partial for every GP_KEYS_PER_PARTIAL keys, and GP_MOST_PARTIALS in all. So a long
// prompt is not split, and needs no partials.
enum { GP_SHORTEST_SHARED_SPLIT = 256, GP_KEYS_PER_PARTIAL = 32, GP_MOST_PARTIALS = 512 };

// The longest sequence in a call with offsets, so that positions fit in an int.
enum { GP_LONGEST_PROMPT = 1 << 30 };

// The layout of a partial, in floats. From GP_WEIGHTED on, it has the weighted sum of each channel.
// A block number that is out of range makes its total NaN.
enum { GP_LARGEST, GP_TOTAL, GP_WEIGHTED = 4 };

typedef struct gp_attention {
    gp_pages pages;
    gp_vectors query, out;
    gp_vectors slopes, lse; // ALiBi slopes and log-sum-exp: float32, no channels, data may be NULL
    gp_integers blocks, lengths; // the block table, and the tokens in each sequence
    gp_integers offsets; // of each sequence's rows. If its data is NULL, row i is sequence i's.
    int64_t rows, sequences;
    int64_t capacity;     // the tokens that a row of `blocks` covers
    int64_t window;       // the newest tokens that a query sees, at most the capacity
    int group;            // the query heads that share a KV head (grouped-query attention)
    float scale, softcap; // a `softcap` of 0 is none

    // One call of the engine takes a *turn* of `count` sequences, from `first` on. On the CPU with
    // offsets these count rows instead, and there are no partials.
    int64_t first, count;
    int64_t most_unbundled; // a sequence with more splits than this has them bundled
    int64_t most_partials;  // for each sequence and query head
    float *partials;        // [sequence of the turn][query head][new token][split or bundle]
    int64_t *plan;          // on a GPU, room for gp_plan_words()
    int64_t *errors;        // on a GPU, the error word
    bool overflows_cache;   // on a GPU, whether the keys and values may be more than L2 holds
} gp_attention;

GP_INLINE int64_t gp_plan_words(int64_t sequences) { return 3 * (sequences + 2); }

// Whether a GPU may use tensor cores. Their kernels load 16 bytes at a time, so the last axis of
// the query and of each cache must then be dense and aligned.
GP_INLINE bool gp_loads_chunks(const gp_attention *a) {
    const int size = gp_dtype_size(a->pages.dtype);
    return a->query.dtype != GP_F32 && (a->pages.dtype == a->query.dtype || size == 1) &&
           a->pages.head_size * size % GP_CHUNK_OF_CHANNELS == 0;
}

// Offsets must rise from 0 to the number of rows. `k` is from 0 to the number of sequences.
GP_INLINE bool gp_is_bad_offset(const gp_attention *a, int64_t k) {
    const int64_t offset = gp_integer_at(&a->offsets, k, 0);
    if (k == 0 ? offset != 0 : offset < gp_integer_at(&a->offsets, k - 1, 0)) return true;
    return k == a->sequences ? offset != a->rows : offset > a->rows;
}

// What the new tokens of one sequence see, and how that is split. The range is empty if the length
// is 0, or if it `is_bad`: beyond the capacity, or less than the new tokens.
typedef struct gp_reach {
    int64_t row, tokens; // the first row, and the number of new tokens
    int64_t first, end;  // the positions of the keys that any of them sees
    int64_t splits, split_length;
    bool is_bad;
} gp_reach;

// The position at which a split starts. That of split 0 may be before `reach->first`.
GP_INLINE int64_t gp_split_start(const gp_reach *reach, int64_t split) {
    return (reach->first & -(int64_t)GP_SPLIT_GRAIN) + split * reach->split_length;
}

// Cuts `span` keys into at most `parts` equal splits. 32-bit division is far quicker on a GPU.
GP_INLINE void gp_cut_evenly(gp_reach *reach, uint32_t span, uint32_t parts) {
    const uint32_t length = ((span - 1) / parts / GP_SPLIT_GRAIN + 1) * GP_SPLIT_GRAIN;
    reach->split_length = length;
    reach->splits = (span - 1) / length + 1;
}

GP_INLINE int64_t gp_shared_partials(int64_t span) {
    return gp_min(span / GP_KEYS_PER_PARTIAL, GP_MOST_PARTIALS);
}

// The offsets, if there are any, must be good.
GP_INLINE gp_reach gp_reach_of(const gp_attention *a, int64_t sequence) {
    const int64_t length = gp_integer_at(&a->lengths, sequence, 0);
    gp_reach reach = {sequence, 1, 0, 0, 0, GP_LONGEST_SPLIT, false};
    if (a->offsets.data != NULL) {
        reach.row = gp_integer_at(&a->offsets, sequence, 0);
        reach.tokens = gp_integer_at(&a->offsets, sequence + 1, 0) - reach.row;
    }
    reach.is_bad = length != 0 && (length < reach.tokens || length > a->capacity);
    if (reach.is_bad || length == 0 || reach.tokens == 0) return reach;
    reach.first = gp_max(length - reach.tokens + 1 - a->window, 0);
    reach.end = length;
    const int64_t span = length - gp_split_start(&reach, 0);
    if (reach.tokens > 1) {
        const uint32_t allowed = (uint32_t)gp_shared_partials(span) / (uint32_t)reach.tokens;
        gp_cut_evenly(&reach, span, gp_max(gp_min(span / GP_SHORTEST_SHARED_SPLIT, allowed), 1));
    } else if (span <= GP_SHORT_SEQUENCE) {
        reach.split_length = GP_LONGEST_SPLIT / 2;
        reach.splits = gp_ceil_div(span, GP_LONGEST_SPLIT / 2);
    } else {
        reach.splits = gp_ceil_div(span, GP_LONGEST_SPLIT);
    }
    return reach;
}

GP_INLINE bool gp_is_bundled(const gp_attention *a, const gp_reach *reach) {
    return reach->tokens == 1 && reach->splits > a->most_unbundled;
}

// For each new token and query head.
GP_INLINE int64_t gp_partials_of(const gp_attention *a, const gp_reach *reach) {
    return gp_is_bundled(a, reach) ? gp_ceil_div(reach->splits, GP_BUNDLE) : reach->splits;
}

// The most partials that one head of any sequence can leave, whatever the lengths are.
GP_INLINE int64_t gp_most_partials(const gp_attention *a) {
    const int64_t span = gp_min(a->window + GP_SPLIT_GRAIN - 1, gp_max(a->capacity, 1));
    const int64_t splits =
        gp_max(gp_ceil_div(gp_min(span, GP_SHORT_SEQUENCE), GP_LONGEST_SPLIT / 2),
               gp_ceil_div(span, GP_LONGEST_SPLIT));
    const int64_t alone = gp_max(gp_min(splits, a->most_unbundled), gp_ceil_div(splits, GP_BUNDLE));
    if (a->offsets.data == NULL) return alone;
    const int64_t tokens = gp_min(a->rows, GP_MOST_PARTIALS);
    const int64_t shared_span = gp_min(span + tokens, a->capacity);
    return gp_max(alone, gp_min(gp_shared_partials(shared_span),
                                shared_span / GP_SHORTEST_SHARED_SPLIT * tokens));
}

// The block that holds a token, or -1 if the block table's entry is out of range.
GP_INLINE int64_t gp_block_of(const gp_attention *a, int64_t sequence, int64_t position) {
    const int64_t block = gp_integer_at(&a->blocks, sequence, position >> a->pages.page_bits);
    return gp_has_block(&a->pages, block) ? block : -1;
}

// The first page within reach whose entry in the block table is out of range, or else -1.
GP_INLINE int64_t gp_first_bad_page(const gp_attention *a, int64_t sequence,
                                    const gp_reach *reach) {
    const int bits = a->pages.page_bits;
    for (int64_t page = reach->first >> bits; page << bits < reach->end; page++)
        if (gp_block_of(a, sequence, page << bits) < 0) return page;
    return -1;
}

GP_INLINE int gp_query_heads(const gp_attention *a) { return a->pages.heads * a->group; }

GP_INLINE int gp_partial_floats(const gp_attention *a) { return GP_WEIGHTED + a->pages.head_size; }

// `number` is the new token's place in its sequence times gp_partials_of(), plus the split or
// bundle.
GP_INLINE float *gp_partial_at(const gp_attention *a, int64_t sequence, int head, int64_t number) {
    const int64_t list = (sequence - a->first) * gp_query_heads(a) + head;
    return a->partials + (list * a->most_partials + number) * gp_partial_floats(a);
}

GP_INLINE float gp_slope_of(const gp_attention *a, int64_t sequence, int head) {
    return a->slopes.data == NULL ? 0 : *(const float *)gp_vector_at(&a->slopes, sequence, head, 0);
}

// What the dot product of a query and a stored key is multiplied by.
GP_INLINE float gp_dot_scale(const gp_attention *a, int kv_head) {
    return a->scale * gp_scale_of(&a->pages.keys, kv_head);
}

// The logit of one key from its scaled dot product: soft-capped, and with the ALiBi bias. `age` is
// 0 for the query's own token.
GP_INLINE float gp_score(const gp_attention *a, float scaled, float slope, int64_t age) {
    return (a->softcap > 0 ? a->softcap * tanhf(scaled / a->softcap) : scaled) - slope * (float)age;
}

// What is subtracted from scores before exp(). It is the largest score, except before the first
// key, where -inf minus -inf would give NaN.
GP_INLINE float gp_baseline(float largest) { return largest == -INFINITY ? 0 : largest; }

// One channel of the result, from the merged partial. A query that sees nothing gives 0.
GP_INLINE float gp_attended(float weighted, float total, float value_scale) {
    return total == 0 ? 0 : weighted / total * value_scale;
}

GP_INLINE void gp_write_lse(const gp_attention *a, int64_t row, int head, float largest,
                            float total) {
    if (a->lse.data != NULL)
        gp_write_float(gp_vector_at(&a->lse, row, head, 0), GP_F32, largest + logf(total));
}

#endif
