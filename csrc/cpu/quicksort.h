// A vectorised quicksort of *words*, which are signed integers of 4 or 8 bytes. It works in place.
#ifndef GP_CPU_QUICKSORT_H
#define GP_CPU_QUICKSORT_H

#include "cpu/rows.h"

// A word passes if (word & mask) ^ flip is at most `most`.
typedef struct gp_word_test {
    int64_t mask, flip, most;
    int64_t failing; // any word that does not
} gp_word_test;

// The steps that depend on the instruction set (quicksort_steps.h), for one size of word.
typedef struct gp_sort_steps {
    int size;
    int network_length;
    // Sorts rows of at most `network_length` words. `to` may be `from`.
    void (*network)(char *to, const char *from, int64_t rows, int64_t length);
    // Takes more words than that. Those up to the pivot go to the front, and it gives their number.
    int64_t (*partition)(char *words, int64_t count, int64_t pivot);
    // Copies the words that pass, in order, and gives their number. `to` has room for all the
    // words, rounded up to a cache line.
    int64_t (*compact)(char *to, const char *from, int64_t count, const gp_word_test *test);
    // The same, of the words whose bit is set in `marks`. The bits from `count` on are clear.
    int64_t (*keep_marked)(char *to, const char *from, int64_t count, const uint64_t *marks);
} gp_sort_steps;

// For 4 bytes and for 8. Only x86-64 has the last two.
extern const gp_sort_steps gp_scalar_steps[2], gp_avx2_steps[2], gp_avx512_steps[2];

// Tests lower this, to run the steps of other CPUs.
extern _Atomic int gp_widest_sort_vector_bits;

// The quickest that this CPU can run.
const gp_sort_steps *gp_sort_steps_for(int size);

GP_INLINE int64_t gp_word_at(const char *words, int64_t index, int size) {
    return size == 4 ? ((const int32_t *)words)[index] : ((const int64_t *)words)[index];
}

typedef enum gp_direction { GP_NEVER_FALLS, GP_NEVER_RISES } gp_direction;

// It stops soon after the first word that says no.
bool gp_words_keep(gp_direction direction, const char *words, int64_t count, int size);

void gp_reverse_words(char *words, int64_t count, int size);

// Sorts on the calling thread.
void gp_quicksort(const gp_sort_steps *steps, char *words, int64_t count);

// Quickselect: the same, but only the places in `ranks`, which never fall, get their words.
void gp_quickselect(const gp_sort_steps *steps, char *words, int64_t count, const int64_t *ranks,
                    int rank_count);

// Sorts on all threads. It fails only if the caller interrupts it.
gp_status gp_quicksort_on_pool(const gp_sort_steps *steps, char *words, int64_t count,
                               struct gp_progress *progress);

// Sorts a row in the way that its parts ask for, or each row of a batch of up to this many words.
enum { GP_SORT_BATCH = 512 };
gp_status gp_quicksort_rows(const gp_sort_steps *steps, char *words, const gp_row *row);

#endif
