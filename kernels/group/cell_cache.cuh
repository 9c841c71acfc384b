// A block's private cells in shared memory, so that a popular group costs no more than any other.
//
// If all likely cells fit, each has a *slot*. Otherwise a slot belongs to the first cell that asks
// for it, as popular ones tend to come first, and other cells are updated in global memory. Lanes
// have separate copies of each slot, as many as fit, since updates of one word take turns.
#pragma once

#include "../common/launch.cuh"
#include "../common/relaxed.cuh"
#include "../common/warp.cuh"

namespace gp {

constexpr unsigned kNoCell = ~0U, kNoSlot = ~0U;

struct CacheShape {
    unsigned slots; // copies included
    int words;      // of 64 bits, in each
    int copy_bits;
    bool has_tags;

    __host__ __device__ size_t bytes() const { return size_t(slots) * (8 * words + 4 * has_tags); }

    // `elements` is a block's share of the input.
    static CacheShape fitting(int64_t cells, int words, int64_t elements, int most_bytes) {
        constexpr int kTaggedCopyBits = 2, kMostTaggedBytes = 80 * 1024;
        const int64_t room = gp_min(most_bytes / (8 * words), elements);
        if (cells <= room) {
            const int copy_bits = least(log2_of(int(room / cells)), kWarpBits);
            return {unsigned(cells << copy_bits), words, copy_bits, false};
        }
        const int slots = least(most_bytes, kMostTaggedBytes) / (8 * words + 4);
        return {unsigned(gp_floor_pow2(gp_min(slots, elements))), words, kTaggedCopyBits, true};
    }
};

// The words of a slot are [word][half][slot] where they are added, since shared memory has no
// 64-bit addition. Where a single word is raised, it is [slot].
template <int kThreads> class CellCache {
    const CacheShape shape;
    unsigned *const halves;

    __device__ __forceinline__ unsigned *tags() const {
        return halves + 2 * shape.words * shape.slots;
    }

  public:
    __device__ CellCache(const CacheShape &shape, uint64_t *memory)
        : shape(shape), halves(reinterpret_cast<unsigned *>(memory)) {
        for (unsigned k = threadIdx.x; k < shape.words * shape.slots; k += kThreads) memory[k] = 0;
        if (shape.has_tags)
            for (unsigned k = threadIdx.x; k < shape.slots; k += kThreads) tags()[k] = kNoCell;
        __syncthreads();
    }

    __device__ __forceinline__ unsigned own_copy(unsigned entry) const {
        return entry << shape.copy_bits | (threadIdx.x & ((1 << shape.copy_bits) - 1));
    }

    // Cells below this have the slot own_copy(cell).
    __device__ __forceinline__ unsigned direct_cells() const {
        return shape.has_tags ? 0 : shape.slots >> shape.copy_bits;
    }

    // This lane's slot for the cell from now on, or kNoSlot.
    __device__ __forceinline__ unsigned find(unsigned cell) const {
        if (!shape.has_tags) return cell < direct_cells() ? own_copy(cell) : kNoSlot;
        if (cell == kNoCell) return kNoSlot;
        const unsigned slot = own_copy(cell * 0x9e3779b9U >> 16) & (shape.slots - 1);
        unsigned owner = shared_word(tags()[slot]);
        if (owner == kNoCell) owner = atomicCAS(tags() + slot, kNoCell, cell);
        return owner == kNoCell || owner == cell ? slot : kNoSlot;
    }

    __device__ __forceinline__ void add(unsigned slot, int word, uint64_t amount) const {
        unsigned *low = halves + 2 * word * shape.slots + slot;
        const unsigned upper = (atomicAdd(low, unsigned(amount)) + amount) >> 32;
        if (upper != 0) atomicAdd(low + shape.slots, upper);
    }

    // A subtraction borrows where the complement of the word would carry. Some lane nearly always
    // does one or the other, so a test for that would only add a branch.
    __device__ __forceinline__ void add_digit(unsigned slot, int word, unsigned digit,
                                              bool negative) const {
        unsigned *low = halves + 2 * word * shape.slots + slot;
        const unsigned sign = negative ? ~0U : 1, before = atomicAdd(low, digit * sign);
        const bool carries = digit > (negative ? before : ~before);
        atomicAdd(low + shape.slots, carries ? sign : 0);
    }

    __device__ __forceinline__ uint64_t sum(unsigned slot, int word) const {
        const unsigned *low = halves + 2 * word * shape.slots + slot;
        return uint64_t(low[shape.slots]) << 32 | *low;
    }

    __device__ __forceinline__ uint64_t &peak(unsigned slot) const {
        return reinterpret_cast<uint64_t *>(halves)[slot];
    }

    // For each word of each cell, joins its copies with join(so_far, slot, word), and passes what
    // is not 0 to use(cell, word, joined).
    template <class Join, class Use>
    __device__ __forceinline__ void flush(Join join, Use use) const {
        __syncthreads();
        const int copy_bits = shape.has_tags ? 0 : shape.copy_bits;
#pragma unroll 1
        for (unsigned k = threadIdx.x; k < (shape.slots >> copy_bits) * shape.words;
             k += kThreads) {
            const unsigned entry = k / shape.words, word = k % shape.words, copies = 1 << copy_bits;
            uint64_t joined = 0;
            for (unsigned copy = 0; copy < copies; copy++)
                joined = join(joined, entry * copies + ((copy + k) & (copies - 1)), word);
            if (joined != 0) use(shape.has_tags ? tags()[entry] : entry, word, joined);
        }
    }
};

} // namespace gp
