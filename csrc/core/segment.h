// What both engines share for segmented scans and reductions.
//
// Offsets become tail flags, called the *ends*: one bit for each position, set at the last element
// of a segment, in 32-bit words from the lowest bit up. Work is then divided by element, so it is
// balanced whatever the segments' lengths. An empty segment has no end, so its row is inserted
// among the totals afterwards.
#ifndef GP_CORE_SEGMENT_H
#define GP_CORE_SEGMENT_H

#include "core/monoid.h"

#include "core/bits.h"

enum { GP_END_BITS = 5, GP_ENDS_IN_WORD = 1 << GP_END_BITS };

// Beside its value, a node (see order.h) has *marks*. GP_CUT says that it contains an end.
// GP_CLOSED says that its last element is one, so it has no value to pass on. The bits above those
// two count its ends.
enum { GP_CLOSED = 1, GP_CUT = 2, GP_MARK_BITS = 2 };

GP_INLINE uint32_t gp_marks_of(uint32_t ends, bool closed) {
    return ends << GP_MARK_BITS | (ends > 0 ? GP_CUT : 0) | (closed ? GP_CLOSED : 0);
}

GP_INLINE uint32_t gp_join_marks(uint32_t left, uint32_t right) {
    return ((left >> GP_MARK_BITS << GP_MARK_BITS) + right) | (left & GP_CUT);
}

// Whether the left node's value is part of the two nodes' combined value: no end comes between.
GP_INLINE bool gp_reaches(uint32_t left, uint32_t right) {
    return ((left & GP_CLOSED) | (right & GP_CUT)) == 0;
}

// ---- From offsets to ends ----

// Offsets are read in *batches* of this many segments.
enum { GP_BATCH = 8 };
// The *findings* are flags that marking sets: the offsets are invalid, or some segment is empty.
enum { GP_BAD_OFFSETS, GP_HAS_EMPTY, GP_FINDINGS };

// *Marking* checks the offsets, and turns them into ends.
typedef struct gp_marking {
    const void *offsets; // dense int32 or int64
    bool wide;
    int64_t segments;
    int64_t base, length;     // the offsets should rise from the first by the second
    bool reverse;             // positions count from the end
    uint32_t *ends;           // must start as zeros
    uint32_t *findings;       // likewise
    uint8_t *filled, *counts; // for each batch: a bit for each non-empty segment, and their number
    // A GPU does a *small* marking in one block, which also clears the ends and the findings. Only
    // that has `before` (see gp_expansion), and it may have signals that get the findings.
    uint64_t *before;
    int64_t *signals;
} gp_marking;

// Unsigned arithmetic keeps a wild offset out of range.
GP_INLINE int64_t gp_from_base(const gp_marking *m, int64_t offset) {
    const uint64_t position = (uint64_t)offset - m->base;
    return (int64_t)(m->reverse ? m->length - position : position);
}

GP_INLINE int64_t gp_offset(const gp_marking *m, int64_t index) {
    index = m->reverse ? gp_max(m->segments - index, 0) : gp_min(index, m->segments);
    return gp_from_base(m, m->wide ? ((const int64_t *)m->offsets)[index]
                                   : ((const int32_t *)m->offsets)[index]);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
GP_INLINE void gp_set_bits(uint32_t *word, uint32_t bits) {
#ifdef __CUDA_ARCH__
    atomicOr(word, bits);
#else
    if (bits & ~__atomic_load_n(word, __ATOMIC_RELAXED))
        __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
#endif
}

// `offsets` are the batch's, with the last one repeated where they run out. Gives the finding that
// the caller must set, or GP_FINDINGS if there is none.
GP_INLINE int gp_mark_batch(const gp_marking *m, int64_t batch,
                            const int64_t offsets[GP_BATCH + 1]) {
    const int64_t rest = m->segments - batch * GP_BATCH;
    bool bad = offsets[0] < 0 || offsets[GP_BATCH] > m->length || (batch == 0 && offsets[0] != 0) ||
               (rest <= GP_BATCH && offsets[GP_BATCH] != m->length);
    for (int k = 0; k < GP_BATCH; k++) bad |= offsets[k + 1] < offsets[k];
    if (bad) return GP_BAD_OFFSETS;
    uint32_t filled = 0;
    uint32_t count = 0;
    uint32_t bits = 0;
    for (int k = 1; k <= GP_BATCH; k++) {
        const int64_t end = offsets[k] - 1;
        if (offsets[k] > offsets[k - 1]) {
            filled |= 1U << (k - 1);
            count++;
            bits |= 1U << (end & (GP_ENDS_IN_WORD - 1));
        }
        const bool word_goes_on =
            k < GP_BATCH && (offsets[k + (k < GP_BATCH)] - 1) >> GP_END_BITS == end >> GP_END_BITS;
        if (bits == 0 || word_goes_on) continue;
        gp_set_bits(&m->ends[end >> GP_END_BITS], bits);
        bits = 0;
    }
    m->filled[batch] = (uint8_t)filled;
    m->counts[batch] = (uint8_t)count;
    return count < gp_min(rest, GP_BATCH) ? GP_HAS_EMPTY : GP_FINDINGS;
}

// ---- Rows that are looked up ----

// An engine can reduce table[indices] * weights as it reads them, the CPU's only for one column.
// The chunk's first input then has an index for each position, and its third a weight or no data.
// An index may count from the end, and one that is out of range is an error.
typedef struct gp_lookup {
    const char *table; // of the fold's elements, or NULL for no lookup
    int64_t rows;      // at least 1
    int64_t from_end;  // is added to a negative index: the rows, or 0 for uint64
    int64_t row_stride, column_stride;
    int index_size; // 4 or 8
    int64_t first;  // the number of the line's first position, for that error
} gp_lookup;

// ---- Putting the empty segments back ----

// Expands `totals`, with a row for each non-empty segment, to `out`, with a row for every segment.
// Both are dense rows of `width` elements of `size` bytes. An empty segment gets `nothing`.
typedef struct gp_expansion {
    const char *totals;
    char *out;
    const uint8_t *filled;
    const uint64_t *before; // for each batch, the earlier segments that are not empty
    int64_t segments, width;
    int size;
    gp_value nothing;
} gp_expansion;

// The segment's row in `totals`, or -1 if it is empty.
GP_INLINE int64_t gp_row_of_totals(const gp_expansion *e, int64_t segment) {
    const uint64_t batch = (uint64_t)segment / GP_BATCH;
    const uint32_t own = 1U << (uint64_t)segment % GP_BATCH;
    const uint32_t filled = e->filled[batch];
    const uint64_t rank = e->before[batch] + gp_count_bits(filled & (own - 1));
    return filled & own ? (int64_t)rank : -1;
}

#endif
