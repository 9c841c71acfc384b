// Adding a batch of rows to accumulators (core/aggregate.h), with no atomics.
//
// Each thread takes a *share* of the batch and adds it to a private copy of the cells, and the
// copies are then merged. If the cells are too many for that, only the first few are copied: a
// dictionary meets popular keys early, so those have the low codes. Each other cell has one
// *owner*, a thread that looks through the whole batch for the elements that are its own.
#include <stdatomic.h>

#include "core/merge_cells.h"
#include "cpu/internal.h"
#include "runtime/host_memory.h"

// In elements. Cells that may be outside the cache are prefetched AHEAD.
enum { BLOCK = 256, AHEAD = 24, LEAST_SHARE = 8192 };

// A copy pays where this many elements go to each of its cells, and while it stays near the core.
enum { LEAST_HITS = 4, POPULAR_CELLS = 1024 };
#define MOST_COPY_BYTES (2 * GP_MIB)
#define MOST_BYTES_OF_COPIES (32 * GP_MIB)
#define CACHED_BYTES (256 * GP_KIB)

// Cells are owned in stripes, so that two owners never write to one cache line.
enum { STRIPE = 16 };

#define NO_CELL UINT32_MAX

// Elements that a thread has chosen, in their order.
typedef struct list {
    int count;
    uint32_t cells[2 * BLOCK + AHEAD], elements[2 * BLOCK];
    uint64_t bits[2][2 * BLOCK]; // of each part's gp_datum
} list;

typedef struct work {
    const gp_aggregation *batch;
    int64_t elements, shares, owners;
    int64_t cell_bytes;   // over all accumulators
    int64_t copied_cells; // the first so many
    int64_t copy_bytes;
    char *copies; // for each share but the first, which uses the accumulators themselves
    atomic_bool has_bad_code;
} work;

// ---- Updating cells. `m` and `dtype` are constants, so each pair gets a loop of its own. ----

GP_INLINE void add_term(uint64_t *window, int words, uint64_t level, gp_term term) {
    const gp_digits digits = gp_digits_of(term, words);
    const int dropped = term.magnitude == 0 ? 0 : gp_lowest_bin(level, words) - digits.bin;
    const int64_t sign = digits.negative ? -1 : 1;
#pragma GCC unroll 5
    for (int k = 0; k < gp_digit_count(words); k++)
        if (__builtin_expect(k >= dropped, true))
            window[(digits.bin + k) & (words - 1)] += sign * digits.digit[k];
}

GP_INLINE void update_cell(const gp_accumulator *a, gp_measure m, int64_t cell, gp_datum x,
                           gp_dtype dtype, int64_t row) {
    const uint64_t peak = gp_peak_for(m, x, dtype, row), word = gp_word_for(m, x, row);
    const int words = gp_word_count(m);
    if (m < GP_EXACT_SUM) {
        a->words[cell] += word;
    } else if (words == 0) {
        a->peaks[cell] = peak > a->peaks[cell] ? peak : a->peaks[cell];
    } else if (gp_picks_row(m)) {
        if (peak > a->peaks[cell] || (peak == a->peaks[cell] && word > a->words[cell]))
            a->peaks[cell] = peak, a->words[cell] = word;
    } else {
        const bool has_peak = gp_has_peak(m, dtype);
        if (has_peak && __builtin_expect(peak > a->peaks[cell], false))
            gp_raise_peak(a, cell, peak);
        add_term(a->words + cell * words, words, has_peak ? a->peaks[cell] : GP_INTEGER_LEVEL,
                 gp_term_of(x, dtype));
    }
}

GP_INLINE void update_cells(gp_accumulator a, gp_measure m, gp_dtype dtype, const list *l,
                            const gp_aggregation *b, bool prefetches) {
    const uint64_t *bits = l->bits[a.part], *others = l->bits[!a.part];
    const uint32_t width = b->values.width;
    const int64_t first_row = b->first_row;
    a.measure = m;
    for (int k = 0, count = l->count; k < count; k++) {
        const int64_t later = l->cells[k + AHEAD];
        if (prefetches && gp_has_peak(m, dtype)) __builtin_prefetch(a.peaks + later, 1);
        if (prefetches && gp_word_count(m) > 0)
            __builtin_prefetch(a.words + later * gp_word_count(m), 1);
        const gp_datum x = gp_datum_of(bits[k], dtype == GP_C128 ? others[k] : 0, dtype);
        const uint32_t row = width == 1 ? l->elements[k] : l->elements[k] / width;
        update_cell(&a, m, l->cells[k], x, dtype, first_row + row);
    }
}

// A list's values have 64 bits. GP_FUSED is here for its shifts and wide products.
#define DEFINE_UPDATE(m)                                                                           \
    GP_FUSED static void update_##m(const gp_accumulator *a, const list *l,                        \
                                    const gp_aggregation *b, bool prefetches) {                    \
        switch (b->values.dtype) {                                                                 \
        case GP_I32:                                                                               \
        case GP_I64: update_cells(*a, m, GP_I64, l, b, prefetches); break;                         \
        case GP_U64: update_cells(*a, m, GP_U64, l, b, prefetches); break;                         \
        case GP_TIME: update_cells(*a, m, GP_TIME, l, b, prefetches); break;                       \
        case GP_F32:                                                                               \
        case GP_F64: update_cells(*a, m, GP_F64, l, b, prefetches); break;                         \
        default: update_cells(*a, m, GP_C128, l, b, prefetches);                                   \
        }                                                                                          \
    }
#define MEASURES(X)                                                                                \
    X(GP_COUNTING)                                                                                 \
    X(GP_WRAPPING_SUM)                                                                             \
    X(GP_EXACT_SUM)                                                                                \
    X(GP_SQUARES)                                                                                  \
    X(GP_HIGHEST)                                                                                  \
    X(GP_LOWEST)                                                                                   \
    X(GP_SOME_TRUE)                                                                                \
    X(GP_SOME_FALSE)                                                                               \
    X(GP_HIGHEST_ROW)                                                                              \
    X(GP_LOWEST_ROW)                                                                               \
    X(GP_FIRST_VALUE)                                                                              \
    X(GP_LAST_VALUE)
MEASURES(DEFINE_UPDATE)

#define LIST_UPDATE(m) [m] = update_##m,
static void (*const updates[GP_MEASURE_COUNT])(const gp_accumulator *, const list *,
                                               const gp_aggregation *,
                                               bool) = {MEASURES(LIST_UPDATE)};

// ---- Lists ----

// Drops the elements that are skipped. `dtype` and `skips_nan` are constants.
GP_INLINE void load_as(list *l, const char *data, gp_dtype dtype, bool skips_nan) {
    int kept = 0;
    for (int k = 0, count = l->count; k < count; k++) {
        const uint32_t element = l->elements[k];
        const gp_datum x = gp_datum_at(data, dtype, element, 0);
        l->bits[0][kept] = x.bits;
        if (gp_part_count(dtype) == 2) l->bits[1][kept] = gp_datum_at(data, dtype, element, 1).bits;
        if (skips_nan) l->cells[kept] = l->cells[k], l->elements[kept] = element;
        kept += !(skips_nan && x.is_nan);
    }
    l->count = kept;
}

static void load_values(list *l, const gp_values *v) {
#define LOAD_AS(dtype)                                                                             \
    case dtype:                                                                                    \
        v->skips_nan ? load_as(l, v->data, dtype, true) : load_as(l, v->data, dtype, false);       \
        break;
    switch (v->dtype) {
        LOAD_AS(GP_F32)
        LOAD_AS(GP_F64)
        LOAD_AS(GP_C64)
        LOAD_AS(GP_C128)
        LOAD_AS(GP_TIME)
    case GP_I32: load_as(l, v->data, GP_I32, false); break;
    default: load_as(l, v->data, GP_I64, false);
    }
}

// Adds the list to the accumulators, and empties it.
static void flush(list *l, const gp_aggregation *b, const gp_accumulator *accumulators,
                  bool prefetches) {
    if (b->values.data != NULL) load_values(l, &b->values);
    for (const gp_accumulator *a = accumulators; a < accumulators + b->count; a++)
        updates[a->measure](a, l, b, prefetches);
    l->count = 0;
}

GP_INLINE uint64_t code_of(const gp_aggregation *b, int64_t row) {
    return b->code_size == 4 ? ((const int32_t *)b->codes)[row] : ((const int64_t *)b->codes)[row];
}

// Writes the cell of each element of a block, or NO_CELL, and returns the highest.
GP_VECTORISED static uint32_t find_cells(const gp_aggregation *given, uint32_t first, int count,
                                         uint32_t *restrict cells) {
    const gp_aggregation b = *given;
    const uint32_t width = b.values.width;
    if (width == 1) {
        gp_read_ahead(b.codes + (int64_t)first * b.code_size, (int64_t)count * b.code_size);
        for (int64_t k = 0; k < count; k++) {
            const uint64_t code = code_of(&b, first + k);
            cells[k] = code < b.groups ? (uint32_t)code : NO_CELL;
        }
    } else {
        uint32_t row = first / width, column = first % width;
        for (int k = 0; k < count; row++, column = 0) {
            const uint64_t code = code_of(&b, row);
            for (const int64_t end = gp_min(count, k + width - column); k < end; k++, column++)
                cells[k] = code < b.groups ? (uint32_t)code * width + column : NO_CELL;
        }
    }
    uint32_t highest = 0;
    for (int k = 0; k < count; k++) highest = cells[k] > highest ? cells[k] : highest;
    return highest;
}

// The cells in [first, first + count) whose stripes hash to [first_hash, first_hash + last_hash].
typedef struct choice {
    uint32_t first, count, first_hash, last_hash;
} choice;

// The block's cells are at the list's end. This takes in those that are chosen.
GP_VECTORISED static void choose(list *l, uint32_t first, int count, choice c, bool takes_all) {
    uint32_t *cells = l->cells + l->count, *elements = l->elements + l->count;
    if (takes_all) {
        for (int k = 0; k < count; k++) elements[k] = first + k;
        l->count += count;
        return;
    }
    uint32_t is_chosen[BLOCK];
    for (int k = 0; k < count; k++) {
        const uint32_t hash = cells[k] / STRIPE * 0x9e3779b9U; // Fibonacci hashing
        is_chosen[k] = (cells[k] - c.first < c.count) & (hash - c.first_hash <= c.last_hash);
    }
    int64_t kept = 0;
#pragma GCC unroll 8
    for (int k = 0; k < count; k++) {
        elements[kept] = first + k;
        kept += is_chosen[k];
    }
    for (int64_t k = 0; k < kept; k++) cells[k] = cells[elements[k] - first];
    l->count += (int)kept;
}

static void add_elements(work *w, const gp_accumulator *accumulators, int64_t first, int64_t end,
                         choice c) {
    const gp_aggregation *b = w->batch;
    const int64_t size = (int64_t)gp_part_size(b->values.dtype) * gp_part_count(b->values.dtype);
    const bool prefetches = c.count * w->cell_bytes > CACHED_BYTES;
    list l = {0};
    for (; first < end; first += BLOCK) {
        const int count = (int)gp_min(end - first, BLOCK);
        const uint32_t highest = find_cells(b, first, count, l.cells + l.count);
        if (highest == NO_CELL && b->checks_codes) {
            w->has_bad_code = true;
            return;
        }
        const bool takes_all = c.first == 0 && highest < c.count;
        if (takes_all && b->values.data != NULL)
            gp_read_ahead(b->values.data + first * size, count * size);
        choose(&l, first, count, c, takes_all);
        if (l.count >= BLOCK) flush(&l, b, accumulators, prefetches);
    }
    flush(&l, b, accumulators, prefetches);
}

// ---- Threads ----

static int64_t cell_count(const gp_aggregation *b) { return (int64_t)b->groups * b->values.width; }

// Each array of a copy starts a cache line.
static void lay_out_copy(const work *w, int64_t share, gp_accumulator *copy) {
    uint64_t *next = (uint64_t *)(w->copies + (share - 1) * w->copy_bytes);
    const int64_t cells = gp_round_up(w->copied_cells, STRIPE);
    for (int k = 0; k < w->batch->count; k++) {
        const gp_accumulator *a = &w->batch->accumulators[k];
        copy[k] = (gp_accumulator){.measure = a->measure, .part = a->part, .words = next};
        next += cells * gp_word_count(a->measure);
        if (a->peaks != NULL) copy[k].peaks = next, next += cells;
    }
}

// The owners come first, as they take longest.
static void add_task(void *context, int64_t task) {
    work *w = context;
    const gp_aggregation *b = w->batch;
    if (task < w->owners) {
        const int64_t first = (task << 32) / w->owners, end = ((task + 1) << 32) / w->owners;
        add_elements(
            w, b->accumulators, 0, w->elements,
            (choice){w->copied_cells, cell_count(b) - w->copied_cells, first, end - first - 1});
        return;
    }
    const int64_t share = task - w->owners;
    gp_accumulator copy[2 * GP_MEASURE_COUNT];
    if (share > 0) {
        memset(w->copies + (share - 1) * w->copy_bytes, 0, w->copy_bytes);
        lay_out_copy(w, share, copy);
    }
    add_elements(w, share > 0 ? copy : b->accumulators, w->elements * share / w->shares,
                 w->elements * (share + 1) / w->shares,
                 (choice){0, w->copied_cells, 0, UINT32_MAX});
}

static void merge_task(void *context, int64_t task) {
    const work *w = context;
    const int64_t end = gp_min((task + 1) * BLOCK, w->copied_cells);
    for (int64_t share = 1; share < w->shares; share++) {
        gp_accumulator copy[2 * GP_MEASURE_COUNT];
        lay_out_copy(w, share, copy);
        for (int k = 0; k < w->batch->count; k++) {
            const gp_accumulator to = w->batch->accumulators[k], from = copy[k];
            for (int64_t cell = task * BLOCK; cell < end; cell++)
                gp_merge_cell(&to, cell, &from, cell);
        }
    }
}

static void plan(work *w) {
    const gp_aggregation *b = w->batch;
    w->elements = (int64_t)b->rows * b->values.width;
    w->shares = gp_max(gp_min(w->elements / LEAST_SHARE, gp_thread_count()), 1);
    int64_t words = 0;
    for (const gp_accumulator *a = b->accumulators; a < b->accumulators + b->count; a++)
        words += gp_word_count(a->measure) + (a->peaks != NULL);
    w->cell_bytes = gp_max(words, 1) * (int64_t)sizeof(uint64_t);
    const int64_t room = gp_min(MOST_COPY_BYTES, MOST_BYTES_OF_COPIES / w->shares);
    const int64_t most = gp_min(w->elements / w->shares / LEAST_HITS, room / w->cell_bytes);
    const bool copies_all = w->shares == 1 || cell_count(b) <= most;
    w->copied_cells = copies_all ? cell_count(b) : gp_min(most / STRIPE * STRIPE, POPULAR_CELLS);
    w->owners = copies_all ? 0 : w->shares;
    w->copy_bytes = gp_round_up(w->copied_cells, STRIPE) * w->cell_bytes;
}

gp_status gp_cpu_aggregate(const gp_aggregation *b) {
    work w = {.batch = b};
    plan(&w);
    if (w.shares > 1) GP_TRY(gp_host_allocate((w.shares - 1) * w.copy_bytes, (void **)&w.copies));
    gp_parallel_for(w.owners + w.shares, add_task, &w);
    if (w.shares > 1) gp_parallel_for(gp_ceil_div(w.copied_cells, BLOCK), merge_task, &w);
    gp_host_release(w.copies);
    if (w.has_bad_code && b->left_out != NULL) *b->left_out = 1;
    for (int64_t row = 0; w.has_bad_code && b->left_out == NULL && row < b->rows; row++)
        if (code_of(b, row) >= b->groups)
            return gp_fail(GP_BAD_INDEX, "the key %lld in row %lld is no code below length=%u",
                           (long long)code_of(b, row), (long long)b->first_row + row, b->groups);
    return GP_OK;
}
