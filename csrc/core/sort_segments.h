// Sorting each segment of an array, in two calls of one entry. The *survey* checks the offsets and
// counts the segments by length. The host reads that, and the second call sorts all but the *long*
// segments. Each of those fills the engine alone, so the runtime gives it to the ordinary sort.
#ifndef GP_CORE_SORT_SEGMENTS_H
#define GP_CORE_SORT_SEGMENTS_H

#include "core/bits.h"
#include "core/sort.h"

enum { GP_LONG_SEGMENT_BITS = 20, GP_LONGEST_SHORT_SEGMENT = 1 << GP_LONG_SEGMENT_BITS };

typedef struct gp_segment {
    int64_t start, length;
} gp_segment;

// It starts as zeros.
typedef struct gp_segment_survey {
    int64_t is_bad; // the offsets do not rise from `first` to `first + length`
    int64_t long_count;
    int64_t by_length[GP_LONG_SEGMENT_BITS + 1]; // for the engine's own use
} gp_segment_survey;

typedef struct gp_segment_sorting {
    gp_ordering ordering;
    const void *offsets; // dense int32 or int64
    bool wide;
    int64_t segments, length;
    int64_t first; // the offset, and the position, of from[0]

    // The survey writes these two, in the engine's memory. It lists long segments in any order.
    gp_segment_survey *survey;
    gp_segment *long_segments;

    // NULL for the survey. For the sort it is the host's copy of `survey`, and the offsets passed.
    const gp_segment_survey *surveyed;
    const char *from;
    char *values;                 // a sort has either these
    int64_t *positions;           // or these
    struct gp_progress *progress; // for an engine that finishes before it returns
} gp_segment_sorting;

// The room in `long_segments`.
GP_INLINE int64_t gp_most_long_segments(int64_t length) { return length >> GP_LONG_SEGMENT_BITS; }

// Counted from from[0]. An offset below `first` wraps round, and so is past the end too.
GP_INLINE uint64_t gp_segment_start(const gp_segment_sorting *s, int64_t index) {
    const int64_t offset =
        s->wide ? ((const int64_t *)s->offsets)[index] : ((const int32_t *)s->offsets)[index];
    return (uint64_t)offset - (uint64_t)s->first;
}

GP_INLINE bool gp_segments_cover_all(const gp_segment_sorting *s) {
    return gp_segment_start(s, 0) == 0 && gp_segment_start(s, s->segments) == (uint64_t)s->length;
}

// Bad offsets give a length of -1. The sort skips such a segment, since another thread may have
// written to the offsets after the survey.
GP_INLINE gp_segment gp_segment_at(const gp_segment_sorting *s, int64_t index) {
    const uint64_t start = gp_segment_start(s, index), end = gp_segment_start(s, index + 1);
    const gp_segment segment = {
        (int64_t)start, start <= end && end <= (uint64_t)s->length ? (int64_t)(end - start) : -1};
    return segment;
}

// Gives the count as it was.
// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
GP_INLINE int64_t gp_add_to_survey(int64_t *count, int64_t more) {
#ifdef __CUDA_ARCH__
    return (int64_t)atomicAdd((unsigned long long *)count, (unsigned long long)more);
#else
    return __atomic_fetch_add(count, more, __ATOMIC_RELAXED);
#endif
}

// Bad offsets may describe more of them than there is room for.
GP_INLINE void gp_list_long_segment(const gp_segment_sorting *s, gp_segment segment) {
    const int64_t place = gp_add_to_survey(&s->survey->long_count, 1);
    if (place < gp_most_long_segments(s->length)) s->long_segments[place] = segment;
}

#endif
