// The arguments of the engines' entries (entries.h): a *chunk*, which is the part of the arrays
// that one call works on, in memory that the engine can address, and each operation's *spec*.
#ifndef GP_CORE_WORK_H
#define GP_CORE_WORK_H

#include "core/bits.h"
#include "core/codec.h"
#include "core/compact.h"
#include "core/count.h"
#include "core/fold.h"
#include "core/map.h"
#include "core/matmul.h"
#include "core/segment.h"
#include "core/sort.h"

// Every operation sees its arrays as (outer, length, inner). A *line* runs along GP_LENGTH.
enum { GP_OUTER, GP_LENGTH, GP_INNER, GP_RANK };

GP_INLINE int64_t gp_volume(const int64_t extent[GP_RANK]) {
    return extent[GP_OUTER] * extent[GP_LENGTH] * extent[GP_INNER];
}

enum { GP_MAX_INPUTS = 3 };

// One operand's part of a chunk: aligned elements in native byte order, with strides in bytes.
typedef struct gp_span {
    char *data;
    int64_t stride[GP_RANK];
} gp_span;

// Where a compaction puts what it keeps: a list of values, one of positions, or both. What exceeds
// the capacity is counted, but not written.
enum { GP_VALUES, GP_POSITIONS, GP_LISTS };
typedef struct gp_lists {
    char *data[GP_LISTS]; // NULL if not wanted
    int64_t capacity;
    int64_t *count; // receives the number kept, unless it is NULL (gp_sink's `unwanted`)
} gp_lists;

// A box of whole lines, or one piece of the lines of a single outer index. The pieces of a line
// come in order, and all but the last have the same power-of-two length.
typedef struct gp_chunk {
    int64_t extent[GP_RANK];
    int64_t position; // of the first element in its line
    int64_t column;   // of the first line, along GP_INNER
    int64_t piece;    // how many pieces came before
    bool last;
    void *carry; // the nodes of `piece`, by level (see order.h): accumulator[level][inner]
    char *spare; // scratch of the size that the job asked for
    gp_span in[GP_MAX_INPUTS];
    const struct gp_view *views;  // for each input (view.h), or NULL if the spans say it all
    gp_span out;                  // of a reduction: one element a line, written by the last piece
    gp_lists kept;                // of a compaction, instead of `out`
    struct gp_progress *progress; // for a CPU entry that may take long over one chunk
} gp_chunk;

// The spec of a reduction or a scan.
//
// A recurrence takes each line's initial value from one more input, if there is one.
//
// For segments there is one outer index, and the second input has the ends (see segment.h). A
// reduction writes a row to the chunk's `kept` for each end. If `kept` has no list of values, the
// operation is a scan, into `out`.
typedef struct gp_fold_spec {
    gp_fold fold;
    bool exclusive;
    gp_fold_params params;
    // For a user's operator: its GPU kernels for the first pass and for later ones. `fold` is then
    // a built-in with the same element and accumulator sizes, whose launcher runs them. For the
    // CPU engine, the first is a gp_cpu_operator (cpu/pairs.h).
    void *custom[2];
    gp_lookup lookup; // for a reduction of segments
    // A GPU's variances can convert their elements as they read them, from this narrower dtype.
    bool widens;
    gp_dtype narrow;
} gp_fold_spec;

// Both spans are dense.
typedef struct gp_cast_spec {
    gp_dtype from, to;
} gp_cast_spec;

typedef struct gp_map_spec {
    gp_map map;
    int step;
    struct {
        bool is_array;
        int input; // of the chunk, for an array
        gp_value constant;
    } operands[GP_MAX_INPUTS];
} gp_map_spec;

// Elementwise work on times in any units (times.h). The dtypes are GP_TIME, or those of numbers:
// GP_I64, GP_U64, GP_F64 or GP_BOOL.
typedef struct gp_times_spec {
    int step;      // a gp_time_step
    int relations; // for which a comparison is true
    struct {
        bool is_array;
        int input; // of the chunk, for an array
        uint64_t constant;
        gp_dtype dtype;
        gp_unit_change change; // to the unit in which the step works
    } operands[GP_MAX_INPUTS];
    gp_dtype result;
    gp_unit_change result_change; // from that unit
} gp_times_spec;

// The maps of each family follow the order of gp_dtype, with times in place of the float8s.
static inline gp_map gp_map_in_family(gp_map first, gp_dtype dtype) {
    return (gp_map)(first + (dtype == GP_TIME ? GP_BF16 + 1 : dtype));
}

static inline gp_map gp_computing_map(gp_dtype dtype) {
    return gp_map_in_family(GP_MAP_compute_b8, dtype);
}

static inline gp_map gp_testing_map(gp_dtype dtype) {
    return gp_map_in_family(GP_MAP_test_b8, dtype);
}

// There is none for complex numbers, which are left out of the family.
static inline gp_map gp_clipping_map(gp_dtype dtype) {
    return (gp_map)(gp_map_in_family(GP_MAP_clip_b8, dtype) - (dtype > GP_C128 ? 2 : 0));
}

static inline gp_map gp_choice_of(gp_dtype dtype) {
    return (gp_map)(GP_MAP_choose8 + gp_ceil_log2(gp_dtype_size(dtype)));
}

// The map that writes one value everywhere. With an array as its first operand, it copies that.
static inline gp_map_spec gp_filling(gp_dtype dtype, gp_value value) {
    gp_map_spec spec = {
        gp_choice_of(dtype), 0, {{false, 0, value}, {false, 0, value}, {false, 0, {{1}}}}};
    return spec;
}

// The input is one dense line of at most 2^30 elements. If `masked`, the test applies to the bytes
// of a second input instead of the elements.
typedef struct gp_compact_spec {
    gp_dtype dtype;
    bool masked;
    gp_range_test test;
    // The threshold encoder writes signed 1-based positions as its values. On a GPU it can also
    // *drain* the input in the same pass: move each kept element toward zero by the amount sent.
    bool encodes;
    float drain;
} gp_compact_spec;

// packbits or unpackbits. `little` is NumPy's bitorder.
typedef struct gp_pack_spec {
    bool unpacks, little;
} gp_pack_spec;

// The bitmap codec (codec.h), on dense lines. Encoding turns elements into words, and on a GPU it
// can also drain the elements by what the words stand for. Decoding takes elements and words, and
// writes their sum.
typedef struct gp_bitmap_spec {
    gp_dtype dtype;
    float threshold;
    bool encodes, drains;
} gp_bitmap_spec;

// A small copy from host to device. The bytes travel as kernel arguments, so it needs no pinned
// memory and no wait.
typedef struct gp_inline_upload {
    const char *from;
    char *to;
    int64_t bytes;
} gp_inline_upload;

typedef struct gp_copy_dim {
    int64_t size, from_stride, to_stride;
} gp_copy_dim;

// A copy between two layouts, outermost dimension first. Elements may be misaligned, and on the
// host they may need their bytes swapped.
typedef struct gp_copy {
    const char *from;
    char *to;
    int size;       // of an element
    int swap;       // reverse the bytes of each part of this size, or 0
    bool streaming; // use non-temporal stores: this CPU will not read the target soon
    int ndim;
    gp_copy_dim dims[GP_MAX_DIMS];
} gp_copy;

// A *band* is a stretch of columns of a concatenation. Each of its rows is that row of each part,
// one after another. Rows are contiguous, and no part is empty.
enum { GP_MOST_PARTS = 128, GP_WIDEST_BAND = 1 << 30 };

typedef struct gp_band {
    char *to;
    int64_t rows, stride, width; // the last two in bytes, as for the parts
    int count;
    struct {
        const char *from;
        int64_t stride, width;
    } parts[GP_MOST_PARTS];
} gp_band;

// Adds `amount` to the target for each positive entry of a threshold message, and then subtracts it
// for each negative one. It skips an entry that is out of range.
typedef struct gp_scatter {
    const int32_t *entries;
    int64_t count;
    bool unique; // no position comes twice
    float amount;
    gp_dtype dtype;
    char *target;
    int64_t size;
    int ndim;
    struct {
        int64_t size, stride;
    } dims[GP_MAX_DIMS];
} gp_scatter;

GP_INLINE char *gp_scatter_target(const gp_scatter *s, int32_t entry) {
    uint32_t rest = (entry < 0 ? 0 - (uint32_t)entry : (uint32_t)entry) - 1;
    if (rest >= s->size) return NULL;
    char *at = s->target;
    for (int dim = s->ndim - 1; dim > 0; rest /= (uint32_t)s->dims[dim--].size)
        at += rest % (uint32_t)s->dims[dim].size * s->dims[dim].stride;
    return at + rest * s->dims[0].stride;
}

#endif
