#include "cpu/quicksort.h"

#include <string.h>

_Atomic int gp_widest_sort_vector_bits = 512;

const gp_sort_steps *gp_sort_steps_for(int size) {
#ifdef __x86_64__
    if (gp_widest_sort_vector_bits >= 512 && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("bmi2"))
        return &gp_avx512_steps[size / 8];
    if (gp_widest_sort_vector_bits >= 256 && __builtin_cpu_supports("avx2"))
        return &gp_avx2_steps[size / 8];
#endif
    return &gp_scalar_steps[size / 8];
}

// ---- Words that are in order already, or in the opposite order ----

GP_INLINE bool words_keep(const gp_direction direction, const char *words, int64_t count,
                          const int size) {
    enum { BLOCK = 128 };
    for (int64_t first = 0; first + 1 < count; first += BLOCK) {
        int64_t turns = 0;
        for (int64_t k = first, end = gp_min(first + BLOCK, count - 1); k < end; k++) {
            const int64_t a = gp_word_at(words, k, size), b = gp_word_at(words, k + 1, size);
            turns |= direction == GP_NEVER_FALLS ? a > b : a < b;
        }
        if (turns) return false;
    }
    return true;
}

#define WORDS_KEEP(direction)                                                                      \
    (size == 4 ? words_keep(direction, words, count, 4) : words_keep(direction, words, count, 8))

GP_WIDELY_VECTORISED static bool keeps(gp_direction direction, const char *words, int64_t count,
                                       int size) {
    return direction == GP_NEVER_FALLS ? WORDS_KEEP(GP_NEVER_FALLS) : WORDS_KEEP(GP_NEVER_RISES);
}

bool gp_words_keep(gp_direction direction, const char *words, int64_t count, int size) {
    return keeps(direction, words, count, size);
}

#define SWAP_ENDS(word)                                                                            \
    GP_INDEPENDENT for (int64_t k = 0; k < count / 2; k++) {                                       \
        const word first = ((word *)words)[k];                                                     \
        ((word *)words)[k] = ((word *)words)[count - 1 - k];                                       \
        ((word *)words)[count - 1 - k] = first;                                                    \
    }

GP_WIDELY_VECTORISED static void reverse(char *words, int64_t count, int size) {
    if (size == 4) {
        SWAP_ENDS(int32_t)
    } else {
        SWAP_ENDS(int64_t)
    }
}

void gp_reverse_words(char *words, int64_t count, int size) { reverse(words, count, size); }

// Sorts them, if that takes no more than a reversal.
static bool sort_if_monotonic(char *words, int64_t count, int size) {
    const bool rises = gp_word_at(words, 0, size) <= gp_word_at(words, count - 1, size);
    if (!keeps(rises ? GP_NEVER_FALLS : GP_NEVER_RISES, words, count, size)) return false;
    if (!rises) reverse(words, count, size);
    return true;
}

// ---- On one thread ----

typedef struct range {
    char *words;
    int64_t count;
    int64_t low, high; // no word is outside these
    int patience;      // the partitions that may still trust a sample
} range;

static range whole_range(char *words, int64_t count, int size) {
    const int64_t high = size == 4 ? INT32_MAX : INT64_MAX;
    return (range){words, count, -high - 1, high, 2 * gp_bit_length(count)};
}

GP_INLINE bool is_all_equal(const range *r, int size) {
    return r->low == r->high ||
           (gp_word_at(r->words, 0, size) == gp_word_at(r->words, r->count - 1, size) &&
            memcmp(r->words, r->words + size, (r->count - 1) * size) == 0);
}

GP_INLINE int64_t median_of(int64_t a, int64_t b, int64_t c) {
    return gp_max(gp_min(a, b), gp_min(gp_max(a, b), c));
}

GP_INLINE int64_t sample_median(const gp_sort_steps *steps, const range *r, const int size) {
    enum { LEAST_FOR_A_LARGE_SAMPLE = 4096, MOST_SAMPLES = 64 };
    if (r->count < LEAST_FOR_A_LARGE_SAMPLE) {
        const int64_t stride = r->count / 9;
        int64_t medians[3];
        for (int64_t k = 0, at = stride / 2; k < 3; k++, at += 3 * stride)
            medians[k] =
                median_of(gp_word_at(r->words, at, size), gp_word_at(r->words, at + stride, size),
                          gp_word_at(r->words, at + 2 * stride, size));
        return median_of(medians[0], medians[1], medians[2]);
    }
    // An odd stride does not fall into step with data whose period is a power of two.
    const int64_t count = gp_min(steps->network_length, MOST_SAMPLES);
    const int64_t stride = (r->count / count - 1) | 1;
    _Alignas(GP_CACHE_LINE) char sample[MOST_SAMPLES * sizeof(int64_t)];
    for (int64_t k = 0; k < count; k++)
        memcpy(sample + k * size, r->words + (stride / 2 + k * stride) * size, size);
    steps->network(sample, sample, 1, count);
    return gp_word_at(sample, count / 2, size);
}

// The pivot is below `high`, so both halves have narrower bounds, and ties end up in a range whose
// bounds meet. Where samples have misled too often it halves the bounds, which ends within as many
// partitions as a word has bits.
GP_INLINE int64_t choose_pivot(const gp_sort_steps *steps, const range *r, const int size) {
    if (r->patience <= 0) return r->low + (int64_t)(((uint64_t)r->high - (uint64_t)r->low) / 2);
    return gp_min(sample_median(steps, r, size), r->high - 1);
}

// Leaves the longer half in `r`, and gives the other.
GP_INLINE range cut_off(range *r, int64_t pivot, int64_t left_count, int size) {
    const range left = {r->words, left_count, r->low, pivot, r->patience - 1};
    const range right = {r->words + left_count * size, r->count - left_count, pivot + 1, r->high,
                         r->patience - 1};
    *r = left.count > right.count ? left : right;
    return left.count > right.count ? right : left;
}

GP_INLINE void sort_range_of(const gp_sort_steps *steps, range r, const int size) {
    range waiting[64]; // each is at least as long as all the later ones together
    for (int count = 0;; r = waiting[--count]) {
        while (r.count > steps->network_length && !is_all_equal(&r, size)) {
            const int64_t pivot = choose_pivot(steps, &r, size);
            const range shorter =
                cut_off(&r, pivot, steps->partition(r.words, r.count, pivot), size);
            waiting[count++] = r;
            r = shorter;
        }
        if (r.count <= steps->network_length) steps->network(r.words, r.words, 1, r.count);
        if (count == 0) return;
    }
}

GP_INLINE void select_in(const gp_sort_steps *steps, char *words, int64_t count,
                         const int64_t *ranks, int rank_count, const int size) {
    range waiting[64]; // as for a sort
    waiting[0] = whole_range(words, count, size);
    for (int left = 1; left > 0;) {
        range r = waiting[--left];
        const int64_t first = (r.words - words) / size;
        int k = 0;
        while (k < rank_count && ranks[k] < first) k++;
        if (k == rank_count || ranks[k] >= first + r.count) continue;
        if (r.count <= steps->network_length) {
            steps->network(r.words, r.words, 1, r.count);
        } else if (!is_all_equal(&r, size)) {
            const int64_t pivot = choose_pivot(steps, &r, size);
            waiting[left + 1] = cut_off(&r, pivot, steps->partition(r.words, r.count, pivot), size);
            waiting[left] = r;
            left += 2;
        }
    }
}

void gp_quickselect(const gp_sort_steps *steps, char *words, int64_t count, const int64_t *ranks,
                    int rank_count) {
    if (steps->size == 4)
        select_in(steps, words, count, ranks, rank_count, 4);
    else
        select_in(steps, words, count, ranks, rank_count, 8);
}

static void sort_range(const gp_sort_steps *steps, range r) {
    if (steps->size == 4)
        sort_range_of(steps, r, 4);
    else
        sort_range_of(steps, r, 8);
}

void gp_quicksort(const gp_sort_steps *steps, char *words, int64_t count) {
    if (count <= steps->network_length)
        steps->network(words, words, 1, count);
    else if (!sort_if_monotonic(words, count, steps->size))
        sort_range(steps, whole_range(words, count, steps->size));
}

// ---- On all threads ----
//
// The threads share the partitions of long ranges. What is left are *leaves*, for a thread each.

// In words. The upper bound keeps Ctrl-C prompt.
enum { LEAST_SHARE = 1 << 14, MOST_LEAF = 1 << 20 };

// Each thread partitions a slice. Then the high words that lie before the `boundary` change places
// with the low ones that lie after it, which are just as many.
typedef struct shared_partition {
    const gp_sort_steps *steps;
    range range;
    int64_t pivot, slices, boundary, misplaced;
    int64_t middles[GP_MAX_THREADS]; // where each slice's high words start
} shared_partition;

static int64_t start_of_slice(const shared_partition *p, int64_t slice) {
    return p->range.count * slice / p->slices;
}

static void partition_slice(void *context, int64_t slice) {
    shared_partition *p = context;
    const int64_t start = start_of_slice(p, slice), count = start_of_slice(p, slice + 1) - start;
    char *words = p->range.words + start * p->steps->size;
    p->middles[slice] = start + p->steps->partition(words, count, p->pivot);
}

static gp_stretch misplaced_in(const shared_partition *p, int64_t slice, bool high) {
    const int64_t first = high ? p->middles[slice] : gp_max(start_of_slice(p, slice), p->boundary);
    const int64_t end =
        high ? gp_min(start_of_slice(p, slice + 1), p->boundary) : p->middles[slice];
    return (gp_stretch){first, gp_max(end - first, 0)};
}

// The misplaced words of one kind, from the one with this rank to the end of its slice.
static gp_stretch find_misplaced(const shared_partition *p, int64_t rank, bool high) {
    for (int64_t slice = 0;; slice++) {
        const gp_stretch found = misplaced_in(p, slice, high);
        if (rank < found.count) return (gp_stretch){found.first + rank, found.count - rank};
        rank -= found.count;
    }
}

GP_WIDELY_VECTORISED static void swap(int32_t *restrict a, int32_t *restrict b, int64_t count) {
    for (int64_t k = 0; k < count; k++) {
        const int32_t first = a[k];
        a[k] = b[k];
        b[k] = first;
    }
}

static void swap_share(void *context, int64_t share) {
    const shared_partition *p = context;
    const int64_t end = p->misplaced * (share + 1) / p->slices, halves = p->steps->size / 4;
    int32_t *words = (int32_t *)p->range.words;
    for (int64_t rank = p->misplaced * share / p->slices; rank < end;) {
        const gp_stretch high = find_misplaced(p, rank, true), low = find_misplaced(p, rank, false);
        const int64_t count = gp_min(gp_min(high.count, low.count), end - rank);
        swap(words + high.first * halves, words + low.first * halves, count * halves);
        rank += count;
    }
}

static gp_status partition_on_pool(shared_partition *p, struct gp_progress *progress) {
    p->slices = gp_min(gp_thread_count(), p->range.count / LEAST_SHARE);
    GP_TRY(gp_run_in_waves(progress, p->slices, partition_slice, p));
    for (int64_t slice = 0; slice < p->slices; slice++)
        p->boundary += p->middles[slice] - start_of_slice(p, slice);
    for (int64_t slice = 0; slice < p->slices; slice++)
        p->misplaced += misplaced_in(p, slice, true).count;
    return gp_run_in_waves(progress, p->slices, swap_share, p);
}

typedef struct leaves {
    const gp_sort_steps *steps;
    struct gp_progress *progress;
    int64_t longest, count;
    range waiting[GP_MAX_THREADS];
} leaves;

static void sort_leaf(void *context, int64_t index) {
    const leaves *l = context;
    sort_range(l->steps, l->waiting[index]);
}

static gp_status sort_leaves(leaves *l) {
    const int64_t count = l->count;
    l->count = 0;
    return gp_run_in_waves(l->progress, count, sort_leaf, l);
}

static gp_status split_range(leaves *l, range *r, range *shorter) {
    const int size = l->steps->size;
    shared_partition p = {.steps = l->steps, .range = *r, .pivot = choose_pivot(l->steps, r, size)};
    GP_TRY(partition_on_pool(&p, l->progress));
    *shorter = cut_off(r, p.pivot, p.boundary, size);
    return GP_OK;
}

static gp_status sort_by_leaves(leaves *l, range r) {
    while (r.count > l->longest) {
        if (is_all_equal(&r, l->steps->size)) return GP_OK;
        range shorter;
        GP_TRY(split_range(l, &r, &shorter));
        GP_TRY(sort_by_leaves(l, shorter));
    }
    // The longest go first, so that the threads finish together.
    int64_t at = l->count++;
    for (; at > 0 && l->waiting[at - 1].count < r.count; at--) l->waiting[at] = l->waiting[at - 1];
    l->waiting[at] = r;
    return l->count < GP_MAX_THREADS ? GP_OK : sort_leaves(l);
}

gp_status gp_quicksort_on_pool(const gp_sort_steps *steps, char *words, int64_t count,
                               struct gp_progress *progress) {
    if (sort_if_monotonic(words, count, steps->size)) return GP_OK;
    const int64_t share = count / gp_thread_count() / 2;
    leaves l = {steps, progress, gp_min(gp_max(share, LEAST_SHARE), MOST_LEAF), 0, {{0}}};
    GP_TRY(sort_by_leaves(&l, whole_range(words, count, steps->size)));
    return sort_leaves(&l);
}

gp_status gp_quicksort_rows(const gp_sort_steps *steps, char *words, const gp_row *row) {
    const int64_t length = row->sorting->length;
    if (row->parts > 1) return gp_quicksort_on_pool(steps, words, length, row->sorting->progress);
    if (length <= steps->network_length) {
        // In place, a row's loads would wait for the masked stores of the row before.
        _Alignas(GP_CACHE_LINE) char copy[GP_SORT_BATCH * sizeof(int64_t)];
        memcpy(copy, words, row->rows * length * steps->size);
        steps->network(words, copy, row->rows, length);
        return GP_OK;
    }
    for (int64_t k = 0; k < row->rows; k++)
        gp_quicksort(steps, words + k * length * steps->size, length);
    return GP_OK;
}
