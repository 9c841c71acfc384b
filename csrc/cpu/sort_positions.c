// A sort that gives positions. Each element becomes one word (quicksort.h), with its index in the
// low bits, so no two are equal and the sort is stable. Above the index is a *window* of its radix
// key: the highest bits in which the keys differ, or all of them if they fit. *Runs* of words that
// tie in one window are sorted again by the next. The words live in the list of positions.
#include <string.h>

#include "cpu/quicksort.h"
#include "cpu/sort.h"

typedef struct packing {
    const gp_row *row;
    const gp_sort_steps *steps;
    uint64_t lowest; // is taken from every key
    int index_bits;
    int least_shift; // the keys are alike in the bits below this
} packing;

// Words that all have the window which starts at this bit of the key.
typedef struct window {
    const packing *packing;
    int64_t *words;
    int64_t count;
    int shift;
} window;

// The radix key, changed so that it compares as a signed word.
GP_INLINE int64_t key_at(const char *from, int64_t index, const gp_ordering *o, const int size) {
    if (size == 4) return gp_radix_key32(((const uint32_t *)from)[index], o);
    return (int64_t)gp_radix_key64(((const uint64_t *)from)[index], o) ^ INT64_MIN;
}

// It drops the bits above the window, in which a run's keys are alike.
GP_INLINE int64_t packed(const packing *p, int64_t key, int shift, int64_t index) {
    return (int64_t)(((uint64_t)key - p->lowest) >> shift << p->index_bits & INT64_MAX) | index;
}

GP_INLINE int64_t index_of(const packing *p, int64_t word) {
    return word & (((int64_t)1 << p->index_bits) - 1);
}

// The start of the window that ends below this bit.
static int shift_below(const packing *p, int bit) {
    return (int)gp_max(bit - (63 - p->index_bits), p->least_shift);
}

// ---- The first window ----

typedef struct spread {
    int64_t lowest, highest;
    int64_t differing; // the bits in which some key differs from the first one
} spread;

GP_INLINE spread load_keys(const gp_row *row, gp_stretch s, const int size) {
    const gp_ordering o = row->sorting->ordering;
    const char *from = row->from;
    int64_t *keys = row->positions;
    const int64_t first = key_at(from, 0, &o, size);
    spread found = {first, first, 0};
    GP_INDEPENDENT for (int64_t k = s.first; k < s.first + s.count; k++) {
        const int64_t key = keys[k] = key_at(from, k, &o, size);
        found.lowest = gp_min(found.lowest, key);
        found.highest = gp_max(found.highest, key);
        found.differing |= key ^ first;
    }
    return found;
}

GP_WIDELY_VECTORISED static void load_part(void *context, int64_t part) {
    const gp_row *row = context;
    const gp_stretch s = gp_part_of(row, part);
    const spread found =
        row->sorting->ordering.size == 4 ? load_keys(row, s, 4) : load_keys(row, s, 8);
    memcpy(gp_counters_of(row, part), &found, sizeof found);
}

// Completes the packing from what the parts found, and gives the first window's shift.
static int choose_window(packing *p) {
    spread all = {INT64_MAX, INT64_MIN, 0};
    for (int64_t part = 0; part < p->row->parts; part++) {
        const spread *found = (const spread *)gp_counters_of(p->row, part);
        all = (spread){gp_min(all.lowest, found->lowest), gp_max(all.highest, found->highest),
                       all.differing | found->differing};
    }
    p->lowest = all.lowest;
    p->least_shift = __builtin_ctzll(all.differing | INT64_MIN);
    return shift_below(p, 64 - __builtin_clzll(((uint64_t)all.highest - p->lowest) | 1));
}

GP_WIDELY_VECTORISED static void pack_part(void *context, int64_t part) {
    const window w = *(const window *)context;
    const packing p = *w.packing;
    const gp_stretch s = gp_part_of(p.row, part);
    for (int64_t k = s.first; k < s.first + s.count; k++)
        w.words[k] = packed(&p, w.words[k], w.shift, k);
}

// ---- Further windows ----

static window narrowed(const window *w, int64_t first, int64_t end, int shift) {
    return (window){w->packing, w->words + first, end - first, shift};
}

static window next_window(const window *w, int64_t first, int64_t end) {
    return narrowed(w, first, end, shift_below(w->packing, w->shift));
}

// Only keys of 8 bytes need it, unless a row has more than 2^31 elements.
static void repack(const window *run) {
    const window w = *run;
    const packing p = *w.packing;
    const gp_ordering o = p.row->sorting->ordering;
    const char *from = p.row->from;
    for (int64_t k = 0; k < w.count; k++) {
        const int64_t index = index_of(&p, w.words[k]);
        w.words[k] = packed(&p, key_at(from, index, &o, o.size), w.shift, index);
    }
}

GP_WIDELY_VECTORISED static int64_t count_ties(const int64_t *words, int64_t count,
                                               int64_t indices) {
    int64_t ties = 0;
    for (int64_t k = 1; k < count; k++) ties += (words[k - 1] ^ words[k]) <= indices;
    return ties;
}

// The first word from `start` on that ties with the one before it, though their elements differ.
// Where ties are common a branch on them would be mispredicted, so every pair reads two elements.
GP_INLINE int64_t next_false_tie(const window *w, int64_t start, bool ties_are_rare) {
    const int64_t *words = w->words, count = w->count, indices = index_of(w->packing, -1);
    const char *from = w->packing->row->from;
    const int size = w->packing->row->sorting->ordering.size;
    for (int64_t k = start; k < count; k++) {
        while (ties_are_rare && k + 1 < count && (words[k - 1] ^ words[k]) > indices) k++;
        const int64_t if_tied = indices & -(int64_t)((words[k - 1] ^ words[k]) <= indices);
        const int64_t before = gp_word_at(from, words[k - 1] & if_tied, size);
        if (before != gp_word_at(from, words[k] & if_tied, size)) return k;
    }
    return count;
}

// Finishes the sort of rows of words that are sorted by their window. A run of equal elements is in
// order already.
static void sort_runs(const window *w, int64_t length) {
    const packing *p = w->packing;
    if (w->shift == p->least_shift || length < 2) return;
    const int64_t *words = w->words, indices = index_of(p, -1);
    const int64_t ties = count_ties(words, w->count, indices);
    for (int64_t end = 0; ties > 0;) {
        const int64_t tie = next_false_tie(w, end + 1, ties < w->count / 16);
        if (tie == w->count) return;
        const int64_t row_start = tie - tie % length;
        int64_t first = tie;
        while (first > gp_max(end, row_start) && (words[first - 1] ^ words[tie]) <= indices)
            first--;
        for (end = tie; end < row_start + length && (words[end] ^ words[tie]) <= indices;) end++;
        const window run = next_window(w, first, end);
        repack(&run);
        gp_quicksort(p->steps, (char *)run.words, run.count);
        sort_runs(&run, run.count);
    }
}

// On all threads, the words are cut into slices. A run may be longer than any, so those that hold a
// slice's first word are sorted afterwards, one at a time, and by all threads if they are long.
enum { MOST_SLICES = GP_MAX_THREADS, LEAST_SLICE = 1 << 16 };

typedef struct slicing {
    window whole;
    int64_t slices;
    int64_t firsts[MOST_SLICES + 1], ends[MOST_SLICES]; // of those runs
} slicing;

static int64_t start_of_slice(const slicing *s, int64_t slice) {
    return s->whole.count * slice / s->slices;
}

static slicing slices_of(const window *w) {
    return (slicing){*w, gp_min(gp_ceil_div(w->count, LEAST_SLICE), MOST_SLICES), {0}, {0}};
}

static int64_t count_up_to(const window *w, int64_t word) {
    int64_t first = 0;
    for (int64_t count = w->count; count > 0; count /= 2)
        first += w->words[first + count / 2] <= word ? count - count / 2 : 0;
    return first;
}

static void repack_slice(void *context, int64_t slice) {
    const slicing *s = context;
    const window *w = &s->whole;
    const window part =
        narrowed(w, start_of_slice(s, slice), start_of_slice(s, slice + 1), w->shift);
    repack(&part);
}

static void sort_inner_runs(void *context, int64_t slice) {
    const slicing *s = context;
    const window *w = &s->whole;
    const window inner = narrowed(w, s->ends[slice], s->firsts[slice + 1], w->shift);
    sort_runs(&inner, inner.count);
}

static gp_status sort_runs_on_pool(const window *w) {
    const packing *p = w->packing;
    struct gp_progress *progress = p->row->sorting->progress;
    if (w->shift == p->least_shift) return GP_OK;
    slicing s = slices_of(w);
    for (int64_t slice = 0; slice < s.slices; slice++) {
        const int64_t word = w->words[start_of_slice(&s, slice)];
        s.firsts[slice] = count_up_to(w, word - index_of(p, word) - 1);
        s.ends[slice] = count_up_to(w, word | index_of(p, -1));
    }
    s.firsts[s.slices] = w->count;
    GP_TRY(gp_run_in_waves(progress, s.slices, sort_inner_runs, &s));
    for (int64_t slice = 0; slice < s.slices; slice++) {
        if (s.firsts[slice] == s.firsts[slice + 1]) continue; // the next slice has the same run
        const window run = next_window(w, s.firsts[slice], s.ends[slice]);
        slicing of_run = slices_of(&run);
        GP_TRY(gp_run_in_waves(progress, of_run.slices, repack_slice, &of_run));
        GP_TRY(gp_quicksort_on_pool(p->steps, (char *)run.words, run.count, progress));
        GP_TRY(sort_runs_on_pool(&run));
    }
    return GP_OK;
}

// ---- The results ----

GP_INLINE void gather_values(const gp_row *row, gp_stretch s, const int size) {
    const gp_row r = *row;
    const int64_t count = s.count / r.rows;
    for (int64_t start = 0; start < s.count; start += count)
        for (int64_t k = s.first + start; k < s.first + start + count; k++)
            memcpy(r.values + k * size, r.from + (start + r.positions[k]) * size, size);
}

static void gather_part(void *context, int64_t part) {
    const gp_row *row = context;
    if (row->sorting->ordering.size == 4)
        gather_values(row, gp_part_of(row, part), 4);
    else
        gather_values(row, gp_part_of(row, part), 8);
}

// Indices count from the start of the batch, and positions from that of a row.
GP_WIDELY_VECTORISED static void unpack_part(void *context, int64_t part) {
    const packing p = *(const packing *)context;
    const gp_stretch s = gp_part_of(p.row, part);
    int64_t *words = p.row->positions + s.first;
    const int64_t count = s.count / p.row->rows;
    for (int64_t start = 0; start < s.count; start += count)
        for (int64_t k = start; k < start + count; k++) words[k] = index_of(&p, words[k]) - start;
}

static gp_status sort_by_windows(window w) {
    const gp_row *row = w.packing->row;
    GP_TRY(gp_visit_parts(row, pack_part, &w));
    GP_TRY(gp_quicksort_rows(w.packing->steps, (char *)w.words, row));
    if (row->parts > 1)
        GP_TRY(sort_runs_on_pool(&w));
    else
        sort_runs(&w, row->sorting->length);
    return gp_visit_parts(row, unpack_part, (void *)w.packing);
}

// ---- Keys that need no sort ----

GP_WIDELY_VECTORISED static void number_part(void *context, int64_t part) {
    const gp_row *row = context;
    const gp_stretch s = gp_part_of(row, part);
    int64_t *positions = row->positions + s.first;
    const int64_t count = s.count / row->rows;
    for (int64_t k = 0; k < count; k++) positions[k] = s.first + k;
    for (int64_t done = count; done < s.count; done *= 2) // the other rows of a batch
        memcpy(positions + done, positions, gp_min(done, s.count - done) * sizeof *positions);
}

// Of keys that never rise. Ties keep their order, so each run of them is reversed twice.
static void number_backward(int64_t *keys, int64_t count) {
    for (int64_t first = 0; first < count;) {
        for (; first + 1 < count && keys[first] != keys[first + 1]; first++) keys[first] = first;
        int64_t end = first + 1;
        while (end < count && keys[end] == keys[first]) end++;
        for (int64_t position = end - 1; first < end; first++) keys[first] = position--;
    }
    gp_reverse_words((char *)keys, count, sizeof *keys);
}

static bool rows_keep(gp_direction direction, const gp_row *row) {
    const int64_t length = row->sorting->length;
    for (int64_t k = 0; k < row->rows; k++)
        if (!gp_words_keep(direction, (char *)(row->positions + k * length), length,
                           sizeof(int64_t)))
            return false;
    return true;
}

// ---- The whole ----

// Below this length, looking for few distinct keys would cost others too much.
enum { LEAST_COUNTED = 4096 };

static gp_status find_positions(const gp_row *row) {
    const int64_t length = row->sorting->length;
    GP_TRY(gp_visit_parts(row, load_part, (void *)row));
    if (rows_keep(GP_NEVER_FALLS, row)) return gp_visit_parts(row, number_part, (void *)row);
    if (rows_keep(GP_NEVER_RISES, row)) {
        for (int64_t k = 0; k < row->rows; k++)
            number_backward(row->positions + k * length, length);
        return GP_OK;
    }
    packing p = {.row = row,
                 .steps = gp_sort_steps_for(sizeof(int64_t)),
                 .index_bits = gp_ceil_log2(row->rows * length)};
    const int shift = choose_window(&p);
    bool were_few = false;
    if (length >= LEAST_COUNTED) GP_TRY(gp_sort_few_keys(row, &were_few));
    return were_few ? GP_OK
                    : sort_by_windows((window){&p, row->positions, row->rows * length, shift});
}

static gp_status sort_positions(const gp_row *row) {
    GP_TRY(find_positions(row));
    return row->values ? gp_visit_parts(row, gather_part, (void *)row) : GP_OK;
}

gp_sort_method gp_positions_method(const gp_sorting *s) {
    if (s->length >= LEAST_COUNTED)
        return (gp_sort_method){sort_positions, 1, GP_FEW_COUNTERS, sizeof(uint16_t)};
    return (gp_sort_method){sort_positions, GP_SORT_BATCH, sizeof(spread) / sizeof(int64_t), 0};
}
