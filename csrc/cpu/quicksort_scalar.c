// The steps of a quicksort for any CPU: a vector of one lane, and no branch on the data.
#include "cpu/quicksort.h"

#define STEPS gp_scalar_steps
#define TARGET
#define lanes_of(size) 1

typedef int64_t vector;

GP_INLINE vector load(const char *from, int size) { return gp_word_at(from, 0, size); }
GP_INLINE void store(char *to, vector v, int size) { gp_store_bits(to, v, size); }
GP_INLINE vector broadcast(int64_t word, int size) { return word; }

GP_INLINE vector load_some(const char *from, int64_t count, vector filling, int size) {
    return count > 0 ? load(from, size) : filling;
}

GP_INLINE void store_some(char *to, vector v, int64_t count, int size) {
    if (count > 0) store(to, v, size);
}

GP_INLINE vector lesser(vector a, vector b, int size) { return gp_min(a, b); }
GP_INLINE vector greater(vector a, vector b, int size) { return gp_max(a, b); }
GP_INLINE vector exchange(vector v, int bits, int size) { return v; }
GP_INLINE vector blend(vector a, vector b, int bit, int size) { return a; }
GP_INLINE void zip(vector *a, vector *b, int size) {}

GP_INLINE int64_t split(vector v, vector by, vector pivot, char *left, char *right, int size) {
    store(left, v, size);
    store(right - size, v, size);
    return by <= pivot;
}

#include "cpu/quicksort_steps.h"
