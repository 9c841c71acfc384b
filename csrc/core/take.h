// The *indexed copy*, which is every gather and scatter: the spec of the entries take, put and
// claim.
//
// It numbers the elements of `array[indices]` in C order, and calls those numbers *positions*. A
// position has one address in the array, and one in the *list*, which is the result of a take or
// the values of a put:
//
//   in the array:  starts[position] + the sum, over the indices, of index[position] * its stride
//   in the list:   listed[position]
//
// Each of those is found through its own tensor's strides, so every layout is used in place.
#ifndef GP_CORE_TAKE_H
#define GP_CORE_TAKE_H

#include "core/bits.h"
#include "core/monoid.h"

// What becomes of an index outside [0, length). GP_FROM_END counts a negative one from the end, and
// one that is still outside is *bad*. GP_CLIP and GP_WRAP are np.take's modes. GP_FILL is only for
// a take with one index, and gives the copy's `fill` in place of an element.
typedef enum gp_index_mode { GP_FROM_END, GP_CLIP, GP_WRAP, GP_FILL } gp_index_mode;

// The limits of one copy. Larger work is cut into pieces (runtime/ops/indexed.h).
enum {
    GP_WALK_DIMS = 12,
    GP_MOST_INDICES = 4,
    GP_MOST_COPIED_BYTES = 1 << 30, // so that a GPU counts in 31 bits
    GP_CLAIM_BITS = 20,             // log2 of the most positions in a claim
};

typedef struct gp_walk_dim {
    int64_t stride;
    uint32_t size;
    uint32_t multiplier; // of the size as a gp_divisor, which a GPU's launcher fills in
} gp_walk_dim;

// A *walk* visits a tensor in C order. Position p is the tensor's element number `first + p`.
typedef struct gp_walk {
    char *data;
    uint32_t first;
    int ndim; // at least 1
    gp_walk_dim dims[GP_WALK_DIMS];
} gp_walk;

// An array of indices. It counts, in C order, the elements of some axes of the indexed array: one
// axis as a rule, and any number for a mask's positions or for flat indices.
typedef struct gp_index_walk {
    gp_walk walk;
    gp_dtype dtype;           // any integer's
    int first_axis, end_axis; // in the copy's `axes`
    int64_t length;           // the product of their sizes, which is not 0
} gp_index_walk;

// How a copy reports on its indices. Any of these may be NULL.
typedef struct gp_index_report {
    int *bad; // is set to 1 if an index is bad
    // Only on a GPU: a signal (core/signal.h) that comes once `bad` is final, which may be before
    // the copy ends, and a counter for the blocks that have read their indices.
    int64_t *checked;
    uint32_t *arrivals;
} gp_index_report;

typedef struct gp_indexed_copy {
    int64_t count; // of positions
    // The bytes to move for each: an element or a contiguous row, which may be misaligned. With 0
    // the copy only looks for bad indices.
    int64_t size;
    gp_index_mode mode;
    bool distinct; // no address in the array comes twice
    gp_index_report report;
    gp_value fill; // an element, repeated to fill these bytes
    gp_walk starts, listed;
    // A put on a GPU skips the positions whose byte here is set, unless the data is NULL. A claim
    // sets the byte of each position whose address comes again later. Its walk is dense, and starts
    // a block of gp_claim_bytes.
    gp_walk beaten;
    int index_count, axis_count;
    gp_index_walk indices[GP_MOST_INDICES];
    struct {
        int64_t size, stride;
    } axes[GP_MAX_DIMS];
} gp_indexed_copy;

// The block of a claim has the bytes of `beaten`, and then a hash table that is at most half full.
GP_INLINE int gp_claim_table_bits(int64_t count) { return gp_ceil_log2(count) + 1; }

GP_INLINE int64_t gp_claim_table_start(int64_t count) { return gp_round_up(count, 256); }

GP_INLINE int64_t gp_claim_bytes(int64_t count) {
    return gp_claim_table_start(count) + ((int64_t)sizeof(uint64_t) << gp_claim_table_bits(count));
}

// X(dtype, C type), for the dtypes of indices.
#define GP_INDEX_DTYPES(X)                                                                         \
    X(GP_I8, int8_t)                                                                               \
    X(GP_U8, uint8_t)                                                                              \
    X(GP_I16, int16_t)                                                                             \
    X(GP_U16, uint16_t)                                                                            \
    X(GP_I32, int32_t)                                                                             \
    X(GP_U32, uint32_t)                                                                            \
    X(GP_I64, int64_t)                                                                             \
    X(GP_U64, uint64_t)

// What a negative index gains. A uint64 is never negative, although its bits may look so.
GP_INLINE int64_t gp_from_end(const gp_indexed_copy *copy, const gp_index_walk *index) {
    return copy->mode == GP_FROM_END && index->dtype != GP_U64 ? index->length : 0;
}

// Brings a value that is outside [0, length) inside, so that no index can reach beyond its array.
// A bad one is clipped.
GP_INLINE int64_t gp_bring_inside(gp_index_mode mode, gp_dtype dtype, int64_t length,
                                  int64_t value) {
    const bool is_negative = value < 0 && dtype != GP_U64;
    if (mode != GP_WRAP) return is_negative ? 0 : length - 1;
    // For a negative i, i mod n is n + ~(~i mod n), where ~i is not negative.
    const int64_t rest = (int64_t)((uint64_t)(is_negative ? ~value : value) % (uint64_t)length);
    return is_negative ? length + ~rest : rest;
}

#endif
