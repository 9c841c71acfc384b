// Adding floats to a large target (core/add_rows.h). Each thread counts and then copies its share
// of the terms into buckets, as one pass of a radix sort does. A bucket is then summed and flushed
// by one thread, in a table that fits its cache.
#include <string.h>

#include "core/add_rows.h"
#include "cpu/digits.h"
#include "cpu/locate.h"
#include "runtime/host_memory.h"

// A bucket has 2^bits cells. Copying to more buckets than the second would thrash the caches.
enum { LEAST_BITS = 11, BUCKET_COUNT_BITS = 7, MOST_BITS = 16 };
enum { BLOCK = GP_LOCATED_BLOCK, LEAST_TASK_TERMS = 1 << 13, MOST_WORDS = 3 };

typedef struct bucketing {
    const gp_row_addition *spec;
    int bits;
    int64_t buckets, tasks;
    // Each task has a part of this memory: a cursor for each bucket, and then a table.
    char *parts;
    int64_t cursor_bytes, part_bytes;
    uint16_t *cells; // of each copied term, within its bucket
    char *terms;
    _Atomic int64_t next_bucket;
} bucketing;

static uint32_t *cursors_of(const bucketing *b, int64_t task) {
    return (uint32_t *)(b->parts + task * b->part_bytes);
}

// ---- Filling the buckets ----

// The keys may have changed since they were counted, so a cursor may pass the end.
GP_SPECIALISED void copy_terms(const bucketing *b, uint32_t *restrict cursors, const int64_t *bins,
                               int64_t first, int64_t count, int size) {
    const int64_t stride = b->spec->row_stride, total = b->spec->count;
    const int bits = b->bits;
    const char *from = b->spec->values + first * stride;
    uint16_t *cells = b->cells;
    char *terms = b->terms;
    for (int64_t k = 0; k < count; k++, from += stride) {
        const int64_t bin = bins[k];
        if (bin < 0) continue;
        const int64_t at = cursors[bin >> bits]++;
        if (at >= total) continue;
        cells[at] = (uint16_t)bin;
        memcpy(terms + at * size, from, size);
    }
}

static void visit_share(const bucketing *b, int64_t task, bool copies) {
    const gp_row_addition *s = b->spec;
    const gp_cpu_locator *locator = &gp_cpu_locators[s->bins.locator];
    const int64_t share = gp_ceil_div(s->count, b->tasks),
                  end = gp_min((task + 1) * share, s->count);
    const int bits = b->bits;
    uint32_t *cursors = cursors_of(b, task);
    for (int64_t first = task * share; first < end; first += BLOCK) {
        const int64_t count = gp_min(end - first, BLOCK);
        gp_block room;
        int64_t bins[BLOCK];
        locator->locate(bins,
                        gp_dense_block(s->keys + first * s->key_stride, s->key_stride, count,
                                       locator->size, &room),
                        count, &s->bins);
        if (copies && s->dtype == GP_F32)
            copy_terms(b, cursors, bins, first, count, sizeof(float));
        else if (copies)
            copy_terms(b, cursors, bins, first, count, sizeof(double));
        else
            for (int64_t k = 0; k < count; k++)
                if (bins[k] >= 0) cursors[bins[k] >> bits]++;
    }
}

static void count_share(void *context, int64_t task) {
    const bucketing *b = context;
    memset(cursors_of(b, task), 0, b->cursor_bytes);
    visit_share(b, task, false);
}

static void copy_share(void *context, int64_t task) { visit_share(context, task, true); }

static void start_cursors(const bucketing *b) {
    uint32_t start = 0;
    for (int64_t bucket = 0; bucket < b->buckets; bucket++)
        for (int64_t task = 0; task < b->tasks; task++) {
            const uint32_t count = cursors_of(b, task)[bucket];
            cursors_of(b, task)[bucket] = start;
            start += count;
        }
}

// ---- Summing them ----

// The peaks are all GP_NO_PEAK between buckets. Only the cells that get a peak are cleared and
// flushed, so a bucket with few terms is quick.
typedef struct bucket_table {
    uint64_t *words; // [cell][word]
    uint16_t *peaks, *used;
} bucket_table;

GP_SPECIALISED void sum_bucket(const bucketing *b, bucket_table t, int64_t bucket, gp_dtype dtype,
                               int word_count) {
    const gp_flush *flush = &b->spec->flush;
    const uint32_t *ends = cursors_of(b, b->tasks - 1);
    const int64_t first = bucket == 0 ? 0 : ends[bucket - 1],
                  end = gp_min(ends[bucket], b->spec->count);
    const int64_t size = dtype == GP_F32 ? sizeof(float) : sizeof(double),
                  mask = (1 << b->bits) - 1;
    const int digit_bits = flush->table.digit_bits;
    const uint16_t *cells = b->cells;
    const char *terms = b->terms;
    int64_t used = 0;
    for (int64_t k = first; k < end; k++) {
        const int64_t cell = cells[k] & mask;
        const uint32_t old = t.peaks[cell];
        const uint32_t peak = gp_peak_of(gp_f64_bits(gp_term_at(terms + k * size, dtype)));
        t.peaks[cell] = (uint16_t)(old > peak ? old : peak);
        t.used[used] = (uint16_t)cell;
        used += (old == GP_NO_PEAK) & (peak != GP_NO_PEAK);
    }
    for (int64_t k = 0; k < used; k++)
        for (int word = 0; word < word_count; word++) t.words[t.used[k] * word_count + word] = 0;
    for (int64_t k = first; k < end; k++) {
        const int64_t cell = cells[k] & mask;
        gp_add_digits(t.words + cell * word_count, 1, word_count, digit_bits,
                      gp_term_at(terms + k * size, dtype), t.peaks[cell]);
    }
    const int64_t stride = flush->dims[0].stride, rows = flush->dims[0].size - (bucket << b->bits);
    const gp_dtype target_dtype = flush->dtype;
    char *target = flush->target + (bucket << b->bits) * stride;
    for (int64_t k = 0; k < used; k++) {
        const int64_t cell = t.used[k];
        const double sum =
            gp_join_digits(t.words + cell * word_count, 1, word_count, digit_bits, t.peaks[cell]);
        if (cell < rows) gp_add_to_real(target + cell * stride, target_dtype, sum);
        t.peaks[cell] = GP_NO_PEAK;
    }
}

GP_VECTORISED static void sum_buckets(void *context, int64_t task) {
    bucketing *b = context;
    const int64_t cells = (int64_t)1 << b->bits;
    const bool is_narrow = b->spec->dtype == GP_F32;
    const int word_count = b->spec->flush.table.word_count;
    bucket_table t = {.words = (uint64_t *)((char *)cursors_of(b, task) + b->cursor_bytes)};
    t.peaks = (uint16_t *)(t.words + word_count * cells);
    t.used = t.peaks + cells;
    memset(t.peaks, GP_NO_PEAK, cells * sizeof *t.peaks);
    for (int64_t bucket = b->next_bucket++; bucket < b->buckets; bucket = b->next_bucket++) {
        if (word_count == 2 && is_narrow)
            sum_bucket(b, t, bucket, GP_F32, 2);
        else if (word_count == 2)
            sum_bucket(b, t, bucket, GP_F64, 2);
        else
            sum_bucket(b, t, bucket, b->spec->dtype, MOST_WORDS);
    }
}

gp_status gp_cpu_add_rows(const gp_row_addition *spec) {
    bucketing b = {.spec = spec};
    b.bits = (int)gp_min(gp_max(gp_ceil_log2(spec->bins.count) - BUCKET_COUNT_BITS, LEAST_BITS),
                         MOST_BITS);
    b.buckets = gp_ceil_div(spec->bins.count, (int64_t)1 << b.bits);
    b.tasks = gp_min(gp_ceil_div(spec->count, LEAST_TASK_TERMS), gp_thread_count());
    b.cursor_bytes = gp_round_up(b.buckets * (int64_t)sizeof(uint32_t), GP_CACHE_LINE);
    // The list of used cells is written one past its end.
    const int64_t cell_bytes =
        spec->flush.table.word_count * (int64_t)sizeof(uint64_t) + 2 * (int64_t)sizeof(uint16_t);
    b.part_bytes = b.cursor_bytes + (cell_bytes << b.bits) + GP_CACHE_LINE;
    const int64_t term_bytes = spec->count * gp_dtype_size(spec->dtype);
    GP_TRY(gp_host_allocate(b.tasks * b.part_bytes + term_bytes + spec->count * sizeof *b.cells,
                            (void **)&b.parts));
    b.terms = b.parts + b.tasks * b.part_bytes;
    b.cells = (uint16_t *)(b.terms + term_bytes);
    gp_parallel_for(b.tasks, count_share, &b);
    start_cursors(&b);
    gp_parallel_for(b.tasks, copy_share, &b);
    gp_parallel_for(b.tasks, sum_buckets, &b);
    gp_host_release(b.parts);
    return GP_OK;
}
