// A sort that gives only values. It turns elements into their radix keys, sorts those as words
// (quicksort.h), and turns them back. That loses the signs of zeros and the bits of NaNs, so a row
// that has an unusual one then gets its zeros or its NaNs copied from the input, in their order.
#include <string.h>

#include "core/merge.h"
#include "cpu/quicksort.h"
#include "cpu/sort.h"

// The kinds of ties between floats.
enum { ZEROS, NANS, KINDS };

// A part's counters: a bit for each kind that needs repair, and the place and number of its ties.
enum { LOST, PLACE, TIES, COUNTERS };

// The NaN that NumPy makes, or for other dtypes whatever has the top radix key.
GP_INLINE uint64_t usual_top(const gp_ordering *o) {
    const uint64_t infinity = o->offset;
    return o->one ? infinity | (infinity & -infinity) >> 1 : o->top - o->offset;
}

#define DEFINE_CODEC(bits)                                                                         \
    GP_WIDELY_VECTORISED static int encode##bits(const gp_ordering *ordering, const char *from,    \
                                                 char *to, int64_t count) {                        \
        typedef uint##bits##_t word;                                                               \
        const gp_ordering o = *ordering;                                                           \
        const word sign = (word)1 << ((bits)-1), nan = usual_top(&o);                              \
        word has_minus_zero = 0, has_odd_nan = 0;                                                  \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++) {                                       \
            const word x = ((const word *)from)[k];                                                \
            ((word *)to)[k] = gp_radix_key##bits(x, &o) ^ sign;                                    \
            has_minus_zero |= x == sign ? x : 0;                                                   \
            has_odd_nan |= (x & ~sign) > (word)o.offset ? x ^ nan : 0;                             \
        }                                                                                          \
        return o.one ? (has_minus_zero != 0) << ZEROS | (has_odd_nan != 0) << NANS : 0;            \
    }                                                                                              \
    GP_WIDELY_VECTORISED static void decode##bits(const gp_ordering *ordering, char *words,        \
                                                  int64_t count) {                                 \
        typedef uint##bits##_t word;                                                               \
        const gp_ordering o = *ordering;                                                           \
        const word invert = (word)o.invert ^ (word)1 << ((bits)-1), nan = usual_top(&o);           \
        for (int64_t k = 0; k < count; k++) {                                                      \
            const word tied = (((word *)words)[k] ^ invert) - (word)o.lift;                        \
            const word value = tied - (word)o.offset;                                              \
            const word x =                                                                         \
                gp_mirror##bits(value - (value >> ((bits)-1) & (word)o.one), o.magnitude);         \
            ((word *)words)[k] = tied == (word)o.top ? nan : x;                                    \
        }                                                                                          \
    }
DEFINE_CODEC(32)
DEFINE_CODEC(64)

static void encode_part(void *context, int64_t part) {
    const gp_row *row = context;
    const gp_ordering *o = &row->sorting->ordering;
    const gp_stretch s = gp_part_of(row, part);
    const int64_t at = s.first * o->size;
    gp_counters_of(row, part)[LOST] =
        (o->size == 4 ? encode32 : encode64)(o, row->from + at, row->values + at, s.count);
}

static void decode_part(void *context, int64_t part) {
    const gp_row *row = context;
    const gp_ordering *o = &row->sorting->ordering;
    const gp_stretch s = gp_part_of(row, part);
    (o->size == 4 ? decode32 : decode64)(o, row->values + s.first * o->size, s.count);
}

// ---- Repairing ties ----

typedef struct repair {
    gp_row row; // a single one
    const gp_sort_steps *steps;
    gp_word_test is_tie;
} repair;

// Counts a part's ties, and copies them to the places from `at` on that the row has. They may be
// too many for it, if another thread writes to the input.
static int64_t copy_ties(const repair *r, int64_t part, int64_t at) {
    const int64_t size = r->steps->size, length = r->row.sorting->length;
    const int64_t block_length = size == 4 ? GP_BLOCK_BYTES / 4 : GP_BLOCK_BYTES / 8;
    int64_t end = at;
    for (gp_stretch s = gp_part_of(&r->row, part); s.count > 0;
         s.first += block_length, s.count -= block_length) {
        gp_block ties;
        const int64_t count = r->steps->compact(ties.bytes, r->row.from + s.first * size,
                                                gp_min(s.count, block_length), &r->is_tie);
        if (end < length)
            memcpy(r->row.values + end * size, ties.bytes, gp_min(count, length - end) * size);
        end += count;
    }
    return end - at;
}

static void count_part(void *context, int64_t part) {
    const repair *r = context;
    gp_counters_of(&r->row, part)[TIES] = copy_ties(r, part, r->row.sorting->length);
}

static void copy_part(void *context, int64_t part) {
    const repair *r = context;
    copy_ties(r, part, gp_counters_of(&r->row, part)[PLACE]);
}

// The number of sorted values that come before an element.
static int64_t place_of(const gp_row *row, uint64_t element) {
    const gp_ordering *o = &row->sorting->ordering;
    const uint64_t wanted = gp_radix_key_of_bits(element, o);
    int64_t first = 0;
    for (int64_t count = row->sorting->length; count > 0; count /= 2) {
        const uint64_t radix_key = gp_radix_key_at(row->values, first + count / 2, o);
        first += radix_key < wanted ? count - count / 2 : 0;
    }
    return first;
}

static gp_status repair_ties(const gp_row *batch, int kind) {
    const gp_ordering *o = &batch->sorting->ordering;
    const int64_t bytes = batch->sorting->length * o->size;
    const int64_t magnitude = (int64_t)o->magnitude, least_nan = (int64_t)o->offset + 1;
    const gp_word_test tests[] = {
        [ZEROS] = {magnitude, 0, 0, 1}, [NANS] = {magnitude, -1, ~least_nan, 0}};
    repair r = {*batch, gp_sort_steps_for(o->size), tests[kind]};
    r.row.rows = 1;
    for (int64_t k = 0; k < batch->rows; k++, r.row.from += bytes, r.row.values += bytes) {
        if (batch->parts > 1) GP_TRY(gp_visit_parts(&r.row, count_part, &r));
        batch->counters[PLACE] = place_of(&r.row, kind == ZEROS ? 0 : least_nan);
        for (int64_t part = 1; part < batch->parts; part++) {
            const int64_t *before = gp_counters_of(batch, part - 1);
            gp_counters_of(batch, part)[PLACE] = before[PLACE] + before[TIES];
        }
        GP_TRY(gp_visit_parts(&r.row, copy_part, &r));
    }
    return GP_OK;
}

// ---- The whole ----

// Signed integers are, in a rising sort.
static bool are_own_words(const gp_ordering *o) {
    return o->offset == 1ULL << (8 * o->size - 1) && o->invert == 0;
}

static gp_status sort_values(const gp_row *row) {
    const gp_ordering *o = &row->sorting->ordering;
    GP_TRY(gp_visit_parts(row, encode_part, (void *)row));
    int64_t lost = 0;
    for (int64_t part = 0; part < row->parts; part++) lost |= gp_counters_of(row, part)[LOST];
    GP_TRY(gp_quicksort_rows(gp_sort_steps_for(o->size), row->values, row));
    if (!are_own_words(o)) GP_TRY(gp_visit_parts(row, decode_part, (void *)row));
    for (int kind = 0; kind < KINDS; kind++)
        if (lost >> kind & 1) GP_TRY(repair_ties(row, kind));
    return GP_OK;
}

gp_sort_method gp_values_method(void) {
    return (gp_sort_method){sort_values, GP_SORT_BATCH, COUNTERS, 0};
}
