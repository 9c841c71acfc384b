// The sorting network and the other steps of quicksort.h, written once for any vectors. The file
// that includes this defines STEPS, TARGET, the type `vector` and these functions, whose last
// argument is the size of a word. That is always a constant, so every loop over vectors is
// unrolled.
//
//   lanes_of                 the words in a vector
//   load, store, broadcast   of whole vectors
//   load_some, store_some    of the first 0 to all lanes; the others are loaded from `filling`
//   lesser, greater          lane by lane
//   exchange(v, bits)        lane k gets lane k ^ bits
//   blend(a, b, bit)         b in the lanes whose index has the bit, and a in the others
//   zip(&a, &b)              interleaves their lanes: the first halves go to a, and the second to b
//   split(v, by, pivot, left, right)
//                            stores the lanes in which `by` is at most the pivot from `left` on, in
//                            their order, and the others just before `right`. It counts the first
//                            kind, and may overwrite a whole vector at both places.

enum { MOST_VECTOR_BITS = 4, MOST_VECTORS = 1 << MOST_VECTOR_BITS };

#define STEP TARGET GP_INLINE
#define UNROLLED _Pragma("GCC unroll 16")

// ---- The network ----
//
// Word k of the sorted result is in lane k / vectors of vector k % vectors. Most comparisons are
// then between whole vectors, which need no shuffle, and a transposition comes last.

STEP void order(vector *a, vector *b, const int size) {
    const vector least = lesser(*a, *b, size);
    *b = greater(*a, *b, size);
    *a = least;
}

// Batcher's odd-even merge sort, of each lane alone.
STEP void sort_columns(vector *v, const int vector_bits, const int size) {
    const int vectors = 1 << vector_bits;
    UNROLLED for (int level = 0; level < vector_bits; level++) {
        UNROLLED for (int bit = level; bit >= 0; bit--) {
            UNROLLED for (int k = 0; k < vectors; k++) {
                const int other = k + (1 << bit);
                if ((k >> bit & 1) == (bit < level) && k >> (level + 1) == other >> (level + 1))
                    order(&v[k], &v[other], size);
            }
        }
    }
}

STEP vector order_lanes(vector v, const int partner, const int bit, const int size) {
    const vector other = exchange(v, partner, size);
    return blend(lesser(v, other, size), greater(v, other, size), bit, size);
}

// A bitonic merge of neighbouring sorted runs, each of which fills 2^level lanes.
STEP void merge_columns(vector *v, const int vector_bits, const int level, const int size) {
    const int vectors = 1 << vector_bits, half = 1 << level, mirror = 2 * half - 1;
    if (vectors == 1) v[0] = order_lanes(v[0], mirror, half, size);
    UNROLLED for (int k = 0; k < vectors / 2; k++) {
        vector low = v[k], high = exchange(v[vectors - 1 - k], mirror, size);
        order(&low, &high, size);
        v[k] = blend(low, high, half, size);
        v[vectors - 1 - k] = exchange(blend(high, low, half, size), mirror, size);
    }
    UNROLLED for (int bit = level - 1; bit >= 0; bit--) {
        UNROLLED for (int k = 0; k < vectors; k++) {
            v[k] = order_lanes(v[k], 1 << bit, 1 << bit, size);
        }
    }
    UNROLLED for (int bit = vector_bits - 1; bit >= 0; bit--) {
        UNROLLED for (int k = 0; k < vectors; k++) {
            if ((k >> bit & 1) == 0) order(&v[k], &v[k + (1 << bit)], size);
        }
    }
}

// Each perfect shuffle moves one bit of a word's index from its vector to its lane.
STEP void transpose(vector *v, const int vector_bits, const int size) {
    const int half = (1 << vector_bits) / 2;
    UNROLLED for (int round = 0; round < vector_bits; round++) {
        vector zipped[MOST_VECTORS];
        UNROLLED for (int64_t k = 0; k < half; k++) {
            zipped[2 * k] = v[k], zipped[2 * k + 1] = v[half + k];
            zip(&zipped[2 * k], &zipped[2 * k + 1], size);
        }
        UNROLLED for (int k = 0; k < 2 * half; k++) v[k] = zipped[k];
    }
}

// The words fill more than half of the vectors.
STEP void sort_in_vectors(char *to, const char *from, int64_t count, const int vector_bits,
                          const int size) {
    const int64_t lanes = lanes_of(size), bytes = lanes * size, vectors = 1 << vector_bits;
    const vector last = broadcast(size == 4 ? INT32_MAX : INT64_MAX, size);
    vector v[MOST_VECTORS];
    UNROLLED for (int64_t k = 0; k < vectors; k++) {
        const int64_t some = gp_min(gp_max(count - k * lanes, 0), lanes);
        v[k] = k < vectors / 2 ? load(from + k * bytes, size)
                               : load_some(from + k * bytes, some, last, size);
    }
    sort_columns(v, vector_bits, size);
    UNROLLED for (int level = 0; level < __builtin_ctzll(lanes); level++) {
        merge_columns(v, vector_bits, level, size);
    }
    transpose(v, vector_bits, size);
    UNROLLED for (int64_t k = 0; k < vectors; k++) {
        if (k < vectors / 2)
            store(to + k * bytes, v[k], size);
        else
            store_some(to + k * bytes, v[k], gp_min(gp_max(count - k * lanes, 0), lanes), size);
    }
}

STEP void network(char *to, const char *from, int64_t rows, int64_t length, const int size) {
    const int64_t lanes = lanes_of(size);
    for (; rows > 0; rows--, to += length * size, from += length * size) {
        if (length > 8 * lanes)
            sort_in_vectors(to, from, length, 4, size);
        else if (length > 4 * lanes)
            sort_in_vectors(to, from, length, 3, size);
        else if (length > 2 * lanes)
            sort_in_vectors(to, from, length, 2, size);
        else if (length > lanes)
            sort_in_vectors(to, from, length, 1, size);
        else
            sort_in_vectors(to, from, length, 0, size);
    }
}

// ---- The partition ----
//
// A *group* of vectors from each end is set aside, which leaves a gap there to write into. The next
// group is always read from the end whose gap is the smaller, so both have room for all of it.

enum { GROUP = MOST_VECTORS / 2, AHEAD = 2048 /* bytes to prefetch */ };

typedef struct gaps {
    char *left, *right; // the outer ends
} gaps;

// The last `padding` lanes go left, and are then written over.
STEP void deal(gaps *to, vector v, vector pivot, int64_t padding, const int size) {
    const int64_t low = split(v, v, pivot, to->left, to->right, size);
    to->left += (low - padding) * size;
    to->right -= (lanes_of(size) - low) * size;
}

STEP int64_t partition(char *words, int64_t count, int64_t pivot_word, const int size) {
    const int64_t lanes = lanes_of(size), bytes = lanes * size, group_bytes = GROUP * bytes;
    const vector pivot = broadcast(pivot_word, size);
    gaps to = {words, words + count * size};
    const char *first = to.left + group_bytes, *end = to.right - group_bytes; // of the unread words
    vector aside[2 * GROUP];
    UNROLLED for (int k = 0; k < GROUP; k++) {
        aside[k] = load(words + k * bytes, size);
        aside[GROUP + k] = load(end + k * bytes, size);
    }

    const int64_t odd = count & (lanes - 1);
    const vector least = broadcast(size == 4 ? INT32_MIN : INT64_MIN, size);
    deal(&to, load_some(first, odd, least, size), pivot, lanes - odd, size);
    for (first += odd * size; (end - first) % group_bytes != 0; first += bytes)
        deal(&to, load(first, size), pivot, 0, size);

    while (first < end) {
        const int64_t from_left = -(int64_t)(first - to.left <= to.right - end);
        end -= group_bytes & ~from_left;
        const char *from = end + ((first - end) & from_left);
        first += group_bytes & from_left;
        const char *later = from + (AHEAD & from_left) - (AHEAD & ~from_left);
        for (int64_t at = 0; at < group_bytes; at += GP_CACHE_LINE) __builtin_prefetch(later + at);
        vector group[GROUP];
        UNROLLED for (int k = 0; k < GROUP; k++) group[k] = load(from + k * bytes, size);
        UNROLLED for (int k = 0; k < GROUP; k++) deal(&to, group[k], pivot, 0, size);
    }
    UNROLLED for (int k = 0; k < 2 * GROUP; k++) deal(&to, aside[k], pivot, 0, size);
    return (to.left - words) / size;
}

// ---- The compaction ----

STEP int64_t compact(char *to, const char *from, int64_t count, gp_word_test test, const int size) {
    const int64_t lanes = lanes_of(size);
    const vector mask = broadcast(test.mask, size), flip = broadcast(test.flip, size);
    const vector most = broadcast(test.most, size), failing = broadcast(test.failing, size);
    vector dropped;
    int64_t kept = 0;
    for (; count > 0; count -= lanes, from += lanes * size) {
        const vector v = count >= lanes ? load(from, size) : load_some(from, count, failing, size);
        kept += split(v, (v & mask) ^ flip, most, to + kept * size, (char *)(&dropped + 1), size);
    }
    return kept;
}

STEP int64_t keep_marked(char *to, const char *from, int64_t count, const uint64_t *marks,
                         const int size) {
    const int64_t lanes = lanes_of(size);
    vector own_bits, dropped;
    for (int lane = 0; lane < lanes; lane++)
        gp_store_bits((char *)&own_bits + (int64_t)lane * size, 1U << lane, size);
    own_bits = load((const char *)&own_bits, size);
    const vector zeros = broadcast(0, size);
    int64_t kept = 0;
    while (count > 0) {
        uint64_t word = ~*marks++;
        for (int64_t at = 0; at < 64 && count > 0;
             at += lanes, count -= lanes, from += lanes * size) {
            const vector v =
                count >= lanes ? load(from, size) : load_some(from, count, zeros, size);
            const vector unmarked = broadcast((int64_t)word, size) & own_bits;
            kept += split(v, unmarked, zeros, to + kept * size, (char *)(&dropped + 1), size);
            word >>= lanes;
        }
    }
    return kept;
}

#define DEFINE_STEPS(size)                                                                         \
    TARGET static void network##size(char *to, const char *from, int64_t rows, int64_t length) {   \
        network(to, from, rows, length, size);                                                     \
    }                                                                                              \
    TARGET static int64_t partition##size(char *words, int64_t count, int64_t pivot) {             \
        return partition(words, count, pivot, size);                                               \
    }                                                                                              \
    TARGET static int64_t compact##size(char *to, const char *from, int64_t count,                 \
                                        const gp_word_test *test) {                                \
        return compact(to, from, count, *test, size);                                              \
    }                                                                                              \
    TARGET static int64_t keep_marked##size(char *to, const char *from, int64_t count,             \
                                            const uint64_t *marks) {                               \
        return keep_marked(to, from, count, marks, size);                                          \
    }
DEFINE_STEPS(4)
DEFINE_STEPS(8)

const gp_sort_steps STEPS[2] = {
    {4, lanes_of(4) * MOST_VECTORS, network4, partition4, compact4, keep_marked4},
    {8, lanes_of(8) * MOST_VECTORS, network8, partition8, compact8, keep_marked8}};
