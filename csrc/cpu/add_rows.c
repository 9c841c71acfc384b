// Adding floats to a target of one column (core/add_rows.h). If that is large, each thread counts
// and then copies its share of the terms into buckets, as one pass of a radix sort does. A bucket
// is then summed and flushed by one thread, in a table that fits its cache.
#include <string.h>

#include "core/add_rows.h"
#include "cpu/add_plainly.h"
#include "cpu/digits.h"
#include "runtime/host_memory.h"

// A bucket has 2^bits cells. Copying to over 2^7 buckets would thrash the caches, and each should
// have about 2^7 terms at least.
enum { LEAST_BITS = 11, MOST_BITS = 16, MOST_BUCKETS_BITS = 7, LEAST_TERMS_BITS = 7 };
enum { BLOCK = GP_LOCATED_BLOCK, LEAST_TASK_TERMS = 1 << 13 };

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
GP_INLINE void copy_terms(const bucketing *b, uint32_t *restrict cursors, gp_cells binned,
                          int64_t first, int size) {
    const int64_t stride = b->spec->row_stride, count = binned.count;
    const int bits = b->bits;
    int64_t places[BLOCK];
    memset(places, -1, count * sizeof *places);
    uint16_t own[BLOCK];
    GP_EACH_CELL(binned, own[k] = (uint16_t)cell, places[k] = cursors[cell >> bits]++)
    const char *from = b->spec->values + first * stride;
    uint16_t *cells = b->cells;
    char *terms = b->terms;
    const gp_cells placed = {places, count, b->spec->count, 0};
    GP_EACH_CELL(placed, cells[cell] = own[k], memcpy(terms + cell * size, from + k * stride, size))
}

static void visit_share(const bucketing *b, int64_t task, bool copies) {
    const gp_row_addition *s = b->spec;
    const int64_t share = gp_ceil_div(s->count, b->tasks),
                  end = gp_min((task + 1) * share, s->count);
    const int bits = b->bits;
    uint32_t *cursors = cursors_of(b, task);
    for (int64_t first = task * share; first < end; first += BLOCK) {
        const int64_t count = gp_min(end - first, BLOCK);
        int64_t room[BLOCK];
        const gp_cells binned =
            gp_find_cells(&s->bins, s->keys + first * s->key_stride, s->key_stride, count, room);
        if (copies && s->dtype == GP_F32)
            copy_terms(b, cursors, binned, first, sizeof(float));
        else if (copies)
            copy_terms(b, cursors, binned, first, sizeof(double));
        else
            GP_EACH_CELL(binned, cursors[cell >> bits]++)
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

typedef struct bucket {
    gp_table table;     // whose peaks are all GP_NO_PEAK between buckets
    int64_t first, end; // of its terms
    char *target;
    int64_t rows; // of the target, from there on
} bucket;

// The block of a bucket's terms that starts at `first`.
GP_INLINE gp_terms terms_from(const bucketing *b, const bucket *u, int64_t first,
                              int64_t cells[BLOCK]) {
    const gp_dtype dtype = b->spec->dtype;
    const int64_t count = gp_min(u->end - first, BLOCK);
    const uint16_t mask = (uint16_t)((1 << b->bits) - 1), *listed = b->cells + first;
    for (int64_t k = 0; k < count; k++) cells[k] = listed[k] & mask;
    return (gp_terms){
        {cells, count, u->table.cells, 0}, b->terms + first * gp_dtype_size(dtype), dtype};
}

static void flush_all_cells(const gp_flush *flush, const bucket *u) {
    gp_flush_digits(&u->table, 0, gp_min(u->table.cells, u->rows), u->target, flush->dims[0].stride,
                    flush->dtype);
    memset(u->table.peaks, GP_NO_PEAK, u->table.cells * sizeof *u->table.peaks);
}

// A cell gives up its peak the first time that it comes, so it adds nothing after that.
static void flush_listed_cells(const gp_flush *flush, const bucket *u, int64_t *cells,
                               int64_t count) {
    uint64_t words[GP_MOST_LISTED_WORDS * BLOCK];
    uint32_t peaks[BLOCK];
    double sums[BLOCK];
    const gp_table t = u->table;
    for (int64_t k = 0; k < count; k++) {
        peaks[k] = t.peaks[cells[k]];
        t.peaks[cells[k]] = GP_NO_PEAK;
    }
    for (int word = 0; word < t.word_count; word++)
        for (int64_t k = 0; k < count; k++)
            words[(int64_t)word * BLOCK + k] = t.words[word * t.cells + cells[k]];
    for (int64_t k = 0; k < count; k++) cells[k] = gp_min(cells[k], u->rows - 1);
    gp_sum_digits(&(gp_table){words, peaks, BLOCK, 1, t.word_count, t.digit_bits, false}, 0, count,
                  sums);
    gp_add_sums(u->target, flush->dims[0].stride, cells, flush->dtype, sums, count);
}

// Where terms are few, only their own cells are cleared and flushed.
GP_VECTORISED static void sum_bucket(const bucketing *b, const bucket *u) {
    enum { CELLS_A_TERM = 4 };
    const gp_table t = u->table;
    const bool is_sparse = (u->end - u->first) * CELLS_A_TERM < t.cells;
    int64_t cells[BLOCK];
    if (!is_sparse) memset(t.words, 0, gp_words_in(&t) * sizeof *t.words);
    for (int64_t first = u->first; first < u->end; first += BLOCK) {
        const gp_terms terms = terms_from(b, u, first, cells);
        gp_raise_peaks(t.peaks, terms);
        for (int word = 0; is_sparse && word < t.word_count; word++)
            for (int64_t k = 0; k < terms.cells.count; k++) t.words[word * t.cells + cells[k]] = 0;
    }
    for (int64_t first = u->first; first < u->end; first += BLOCK)
        gp_add_digits(&t, terms_from(b, u, first, cells));
    for (int64_t first = u->first; is_sparse && first < u->end; first += BLOCK)
        flush_listed_cells(&b->spec->flush, u, cells, terms_from(b, u, first, cells).cells.count);
    if (!is_sparse) flush_all_cells(&b->spec->flush, u);
}

static void sum_buckets(void *context, int64_t task) {
    bucketing *b = context;
    const gp_flush *flush = &b->spec->flush;
    const uint32_t *ends = cursors_of(b, b->tasks - 1);
    bucket u = {.table = flush->table};
    u.table.cells = (int64_t)1 << b->bits;
    u.table.words = (uint64_t *)((char *)cursors_of(b, task) + b->cursor_bytes);
    u.table.peaks = (uint32_t *)(u.table.words + gp_words_in(&u.table));
    memset(u.table.peaks, GP_NO_PEAK, u.table.cells * sizeof *u.table.peaks);
    for (int64_t number = b->next_bucket++; number < b->buckets; number = b->next_bucket++) {
        u.first = number == 0 ? 0 : ends[number - 1];
        u.end = gp_min(ends[number], b->spec->count);
        u.target = flush->target + (number << b->bits) * flush->dims[0].stride;
        u.rows = flush->dims[0].size - (number << b->bits);
        if (u.first < u.end) sum_bucket(b, &u);
    }
}

static gp_status add_through_buckets(const gp_row_addition *spec) {
    bucketing b = {.spec = spec};
    const int64_t count_bits =
        gp_min(gp_ceil_log2(spec->count) - LEAST_TERMS_BITS, MOST_BUCKETS_BITS);
    const int64_t bits = gp_ceil_log2(spec->bins.count) - gp_max(count_bits, MOST_BUCKETS_BITS / 2);
    b.bits = (int)gp_min(gp_max(bits, LEAST_BITS), MOST_BITS);
    b.buckets = gp_ceil_div(spec->bins.count, (int64_t)1 << b.bits);
    b.tasks = gp_min(gp_ceil_div(spec->count, LEAST_TASK_TERMS), gp_thread_count());
    b.cursor_bytes = gp_round_up(b.buckets * (int64_t)sizeof(uint32_t), GP_CACHE_LINE);
    const size_t cell_bytes = spec->flush.table.word_count * sizeof(uint64_t) + sizeof(uint32_t);
    b.part_bytes = b.cursor_bytes + ((int64_t)cell_bytes << b.bits);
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

// ---- Small targets ----

static gp_status add_through_table(const gp_row_addition *spec) {
    gp_flush flush = spec->flush;
    gp_table *table = &flush.table;
    flush.ndim = 1;
    table->cells = spec->bins.count;
    const size_t bytes = gp_words_in(table) * sizeof(uint64_t) + table->cells * sizeof(uint32_t);
    GP_TRY(gp_host_allocate(bytes, (void **)&table->words));
    table->peaks = (uint32_t *)((uint64_t *)memset(table->words, 0, bytes) + gp_words_in(table));
    const gp_chunk all = {.extent = {1, spec->count, 1},
                          .in = {{(char *)spec->keys, {0, spec->key_stride, 0}},
                                 {(char *)spec->values, {0, spec->row_stride, 0}}}};
    gp_count_spec pass = {spec->bins, GP_RAISE_PEAK, spec->dtype, *table};
    gp_status status = gp_cpu_count(&pass, &all);
    pass.update = GP_ADD_DIGITS;
    if (status == GP_OK) status = gp_cpu_count(&pass, &all);
    if (status == GP_OK) status = gp_cpu_flush(&flush);
    gp_host_release(table->words);
    return status;
}

gp_status gp_cpu_add_rows(const gp_row_addition *spec) {
    // Buckets pay once a table outgrows a core's cache, or for a lone thread the last one.
    const int64_t most_cells = gp_thread_count() == 1 ? 1 << 18 : 1 << 13;
    bool is_done = false;
    GP_TRY(gp_try_adding_plainly(spec, &is_done));
    if (is_done) return GP_OK;
    const bool is_small = spec->bins.count <= gp_min(most_cells, gp_max(4 * spec->count, 1 << 13));
    return is_small ? add_through_table(spec) : add_through_buckets(spec);
}
