// One block's tile: where it lies, and moving it between global and shared memory. tiling.cuh
// defines the terms.
#pragma once

#include "async.cuh"
#include "tiling.cuh"

namespace gp {

// A thread's run, in coordinates of the tile.
struct Run {
    int outer, position, inner;
    int count;       // of its elements that exist
    unsigned offset; // in shared memory; element k is at offset ^ (k * pitch)
    unsigned pitch;
};

// A *cursor* is the address of a thread's next access, as it steps along one axis of a tile. A
// *layout* calls use(the cursor) for a round of steps, which starts at `address` in the span and at
// the coordinates `at` of the chunk. Strided is the layout of a plain span.
struct Strided {
    template <class Use>
    __device__ __forceinline__ void start(char *address, const Walk &, const unsigned (&)[GP_RANK],
                                          int, Use use) const {
        use(address);
    }
};

// The layout of a span that may have a view (core/view.h).
struct Wrapped {
    bool has_view;
    const gp_view &view;

    struct Cursor {
        const char *address; // without the jumps along this axis
        gp_wraps wraps;
        unsigned step;

        __device__ operator const char *() const { return address + gp_jumps(&wraps, 0); }
        __device__ void operator+=(int64_t bytes) { address += bytes, wraps.first += step; }
    };

    // Most rounds pass no wrap, and a plain pointer then serves.
    template <class Use>
    __device__ __forceinline__ void start(char *address, const Walk &w,
                                          const unsigned (&at)[GP_RANK], int steps, Use use) const {
        if (has_view) {
            gp_wraps wraps = view.along[w.axis];
#pragma unroll
            for (int axis = 0; axis < GP_RANK; axis++)
                if (axis == w.axis)
                    wraps.first += at[axis];
                else if (view.along[axis].period[0] != 0)
                    address += gp_jumps(&view.along[axis], at[axis]);
            const unsigned last = wraps.first + ((steps - 1) << w.step_bits);
            if (gp_quotient(wraps.first, wraps.divisor[0]) != gp_quotient(last, wraps.divisor[0]))
                return use(Cursor{address, wraps, 1U << w.step_bits});
            address += gp_jumps(&wraps, 0);
        }
        use(address);
    }
};

// A Cursor's steps are long in code, so half as many are unrolled.
template <class From> constexpr int kUnrolledSteps = std::is_same_v<From, char *> ? 4 : 2;

// 16 bytes from any address, which are read as the three aligned 8-byte words around them.
struct MisalignedVector {
    uint2 around[3];
    unsigned skew; // in bytes

    __device__ __forceinline__ void load(const char *from) {
        skew = reinterpret_cast<size_t>(from) % sizeof(uint2);
#pragma unroll
        for (int k = 0; k < 3; k++) around[k] = reinterpret_cast<const uint2 *>(from - skew)[k];
    }

    __device__ __forceinline__ uint4 realigned() const {
        unsigned w[6];
        memcpy(w, around, sizeof w);
#pragma unroll
        for (int k = 0; k < 5; k++) w[k] = skew & 4 ? w[k + 1] : w[k];
#pragma unroll
        for (int k = 0; k < 4; k++) w[k] = __funnelshift_r(w[k], w[k + 1], 8 * skew);
        return {w[0], w[1], w[2], w[3]};
    }
};

template <class Shape> struct Tile {
    const Tiling &tiling;
    unsigned number[GP_RANK];
    int filled[GP_RANK]; // the part of each side that the array fills

    // Consecutive ids go along GP_INNER first, so that blocks which run together read the same
    // rows.
    __device__ Tile(const Tiling &t, unsigned id) : tiling(t) {
        number[GP_OUTER] = number[GP_INNER] = 0;
        if (t.count[GP_INNER] > 1)
            number[GP_INNER] = id % t.count[GP_INNER], id /= t.count[GP_INNER];
        if (t.count[GP_OUTER] > 1)
            number[GP_OUTER] = id / t.count[GP_LENGTH], id %= t.count[GP_LENGTH];
        number[GP_LENGTH] = id;
#pragma unroll
        for (int axis = 0; axis < GP_RANK; axis++)
            filled[axis] = int(gp_min(t.extent[axis] - start(axis), 1 << t.bits[axis]));
    }

    __device__ int64_t start(int axis) const { return int64_t(number[axis]) << tiling.bits[axis]; }

    // Tiles that share their lines form a strip.
    __device__ int64_t strip() const {
        return int64_t(number[GP_OUTER]) * tiling.count[GP_INNER] + number[GP_INNER];
    }

    __device__ char *origin(const gp_span &span) const {
        return span.data + start(GP_OUTER) * span.stride[GP_OUTER] +
               start(GP_LENGTH) * span.stride[GP_LENGTH] + start(GP_INNER) * span.stride[GP_INNER];
    }

    // The swizzled offset in shared memory, in bytes, of the element with this index.
    __device__ unsigned offset(unsigned index) const {
        unsigned plain = index << Shape::kSizeBits;
        return plain ^ ((plain >> tiling.swizzle_shift) & tiling.swizzle_mask);
    }

    // Lines shorter than a full run have shorter runs. Each thread then takes several of them, one
    // in each *sweep*.
    __device__ int run_bits() const {
        return min(Shape::kRunBits - tiling.shrink, tiling.bits[GP_LENGTH]);
    }

    __device__ int sweeps() const { return Shape::kRun >> tiling.shrink >> run_bits(); }

    __device__ Run run(int sweep) const {
        int columns = tiling.bits[GP_INNER], rows = tiling.bits[GP_LENGTH];
        unsigned id = sweep * Shape::kThreads + threadIdx.x;
        unsigned row = id >> columns << run_bits();
        Run r;
        r.inner = id & ((1 << columns) - 1);
        r.position = row & ((1 << rows) - 1);
        r.outer = row >> rows;
        bool exists = r.outer < filled[GP_OUTER] && r.inner < filled[GP_INNER];
        r.count = exists ? min(filled[GP_LENGTH] - r.position, 1 << run_bits()) : 0;
        r.offset = offset(row << columns | r.inner);
        r.pitch = Shape::kSize << columns;
        return r;
    }

    // Calls move(cursor, step in bytes, index, step of the index, steps) for each round.
    template <class Layout, class Move>
    __device__ __forceinline__ void walk(const Walk &w, const gp_span &span, Layout layout,
                                         Move move) const {
        int columns = tiling.bits[GP_INNER], rows = tiling.bits[GP_LENGTH];
        char *base = origin(span);
#pragma unroll 1
        for (int round = 0; round < w.rounds; round++) {
            unsigned index = (round * Shape::kThreads + threadIdx.x) << w.unit_bits;
            index = (index & ((1U << w.shift) - 1)) | (index >> w.shift << (w.shift + w.bits));
            unsigned inner = index & ((1 << columns) - 1);
            unsigned position = (index >> columns) & ((1 << rows) - 1);
            unsigned outer = index >> (columns + rows);
            int room_outer = filled[GP_OUTER] - outer, room_length = filled[GP_LENGTH] - position,
                room_inner = filled[GP_INNER] - inner;
            if (room_outer <= 0 || room_length <= 0 || room_inner <= 0) continue;
            int room = w.axis == GP_OUTER    ? room_outer
                       : w.axis == GP_LENGTH ? room_length
                                             : room_inner;
            char *address = base + outer * span.stride[GP_OUTER] +
                            position * span.stride[GP_LENGTH] + inner * span.stride[GP_INNER];
            const unsigned at[] = {unsigned(start(GP_OUTER)) + outer,
                                   unsigned(start(GP_LENGTH)) + position,
                                   unsigned(start(GP_INNER)) + inner};
            const int steps = min(((room - 1) >> w.step_bits) + 1, 1 << w.bits);
            layout.start(address, w, at, steps, [&](auto cursor) {
                move(cursor, w.step_bytes, index, 1U << w.shift, steps);
            });
        }
    }

    __device__ bool has_whole_units(const Traffic &t) const {
        return ((filled[GP_OUTER] & t.unit_mask[GP_OUTER]) |
                (filled[GP_LENGTH] & t.unit_mask[GP_LENGTH]) |
                (filled[GP_INNER] & t.unit_mask[GP_INNER])) == 0;
    }

    // Calls visit(the elements in a unit, as an integral_constant; the Walk) for the widest unit
    // that this tile can use.
    template <class Visit>
    __device__ __forceinline__ void with_units(const Traffic &t, Visit visit) const {
        constexpr int kWord = 4 / Shape::kSize;
        const bool whole = has_whole_units(t);
        if constexpr (Shape::kVector > 1)
            if (whole && t.wide.unit_bits == log2_of(Shape::kVector))
                return visit(std::integral_constant<int, Shape::kVector>(), t.wide);
        if constexpr (kWord > 1)
            if (whole && t.wide.unit_bits == log2_of(kWord))
                return visit(std::integral_constant<int, kWord>(), t.wide);
        visit(std::integral_constant<int, 1>(), t.narrow);
    }

    // Moves units of type From through registers, several at a time to keep the loads in flight.
    template <class From, class Layout, class Put>
    __device__ __forceinline__ void fetch(const Walk &w, const gp_span &span, Layout layout,
                                          Put put) const {
        constexpr int kInFlightBytes = sizeof(From) < kVectorBytes ? 128 : 64;
        walk(w, span, layout,
             [&](auto from, int64_t step, unsigned index, unsigned next, int steps) {
                 constexpr int kBatch = least(most(kInFlightBytes / int(sizeof(From)), 1),
                                              4 * kUnrolledSteps<decltype(from)>);
#pragma unroll 1
                 for (; steps > 0; steps -= kBatch, index += kBatch * next) {
                     From batch[kBatch];
#pragma unroll
                     for (int k = 0; k < kBatch; k++, from += step)
                         if (k < steps)
                             batch[k] =
                                 *reinterpret_cast<const From *>(static_cast<const char *>(from));
#pragma unroll
                     for (int k = 0; k < kBatch; k++)
                         if (k < steps) put(offset(index + k * next), batch[k]);
                 }
             });
    }

    // Loads long rows a vector at a time, though they are misaligned. That reads a few bytes on
    // either side of each vector, so the two ends of a row go an element at a time.
    __device__ __forceinline__ void load_realigned(const gp_span &span,
                                                   unsigned char *shared) const {
        constexpr int kVector = Shape::kVector, kBatch = 4;
        const bool has_columns = tiling.bits[GP_INNER] > 0;
        const int row_bits = has_columns ? tiling.bits[GP_INNER] : tiling.bits[GP_LENGTH];
        const int position_bits = has_columns ? tiling.bits[GP_LENGTH] : 0;
        const int length = has_columns ? filled[GP_INNER] : filled[GP_LENGTH];
        const int tail = max((length & -kVector) - kVector, kVector);
        const int rows = filled[GP_OUTER] << position_bits;
        const char *base = origin(span);
        const auto has = [&](int row) {
            return row < rows && (row & ((1 << position_bits) - 1)) < filled[GP_LENGTH];
        };
        const auto address = [&](unsigned row, int at) {
            return base + (row >> position_bits) * span.stride[GP_OUTER] +
                   (row & ((1 << position_bits) - 1)) * span.stride[GP_LENGTH] + at * Shape::kSize;
        };
        constexpr int kStep = Shape::kThreads * kVector;
#pragma unroll 1
        for (int first = threadIdx.x * kVector; first < rows << row_bits; first += kBatch * kStep) {
            MisalignedVector batch[kBatch];
            unsigned loaded = 0;
#pragma unroll
            for (int k = 0; k < kBatch; k++) {
                const int index = first + k * kStep, at = index & ((1 << row_bits) - 1);
                if (has(index >> row_bits) && at > 0 && at < tail)
                    batch[k].load(address(index >> row_bits, at)), loaded |= 1 << k;
            }
#pragma unroll
            for (int k = 0; k < kBatch; k++)
                if (loaded >> k & 1)
                    *reinterpret_cast<uint4 *>(shared + offset(first + k * kStep)) =
                        batch[k].realigned();
        }
        constexpr int kEndSlots = 4 * kVector; // for a row: the first vector, and then the tail
#pragma unroll 2
        for (int slot = threadIdx.x; slot < rows * kEndSlots; slot += Shape::kThreads) {
            const int row = slot / kEndSlots, k = slot % kEndSlots;
            const int at = k < kVector ? k : tail + k - kVector;
            if (has(row) && at < length)
                *reinterpret_cast<Unit<Shape::kSize> *>(shared + offset((row << row_bits) + at)) =
                    *reinterpret_cast<const Unit<Shape::kSize> *>(address(row, at));
        }
    }

    // Starts loading the tile into `shared`, with cp.async where the GPU and the unit's size allow.
    // It has arrived after wait_for_loads(). A kernel that `Realigns` needs more registers.
    template <bool Realigns = false, class Layout = Strided>
    __device__ __forceinline__ void load(const Traffic &t, unsigned char *shared,
                                         Layout layout = {}) const {
        if constexpr (Realigns && Shape::kSize < 4)
            if (t.has_long_rows && (t.wide.unit_bits == 0 || !has_whole_units(t)))
                return load_realigned(t.span, shared);
        with_units(t, [&](auto elements, const Walk &w) {
            constexpr int kBytes = decltype(elements)::value * Shape::kSize;
#if __CUDA_ARCH__ >= 800
            if constexpr (kBytes >= 4 && kBytes <= 16) {
                unsigned base = unsigned(__cvta_generic_to_shared(shared));
                walk(w, t.span, layout,
                     [&](auto from, int64_t step, unsigned index, unsigned next, int steps) {
                         constexpr int kUnrolled = kUnrolledSteps<decltype(from)>;
#pragma unroll kUnrolled
                         for (int k = 0; k < steps; k++, from += step, index += next)
                             copy_async<kBytes>(base + offset(index),
                                                static_cast<const char *>(from));
                     });
            } else
#endif
                fetch<Unit<kBytes>>(w, t.span, layout, [&](unsigned at, const Unit<kBytes> &unit) {
                    *reinterpret_cast<Unit<kBytes> *>(shared + at) = unit;
                });
        });
    }

    // Like load(), for an operand whose elements `convert` widens on the way.
    template <class From, class Convert, class Layout = Strided>
    __device__ __forceinline__ void load_as(const Traffic &t, unsigned char *shared,
                                            Convert convert, Layout layout = {}) const {
        with_units(t, [&](auto elements, const Walk &w) {
            constexpr int kCount = decltype(elements)::value;
            using Narrow = Unit<kCount * sizeof(From)>;
            fetch<Narrow>(w, t.span, layout, [&](unsigned at, const Narrow &unit) {
                From narrow[kCount];
                memcpy(narrow, &unit, sizeof unit);
                Pack<decltype(convert(From())), kCount> wide;
#pragma unroll
                for (int k = 0; k < kCount; k++) wide.item[k] = convert(narrow[k]);
                *reinterpret_cast<decltype(wide) *>(shared + at) = wide;
            });
        });
    }

    __device__ __forceinline__ void store(const Traffic &t, const unsigned char *shared) const {
        with_units(t, [&](auto elements, const Walk &w) {
            using Moved = Unit<decltype(elements)::value * Shape::kSize>;
            walk(w, t.span, Strided(),
                 [&](char *to, int64_t step, unsigned index, unsigned next, int steps) {
#pragma unroll 4
                     for (int k = 0; k < steps; k++, to += step, index += next)
                         *reinterpret_cast<Moved *>(to) =
                             *reinterpret_cast<const Moved *>(shared + offset(index));
                 });
        });
    }

    // Like store(), for elements of type From that `convert` narrows on the way.
    template <class From, class Convert>
    __device__ __forceinline__ void store_as(const Traffic &t, const unsigned char *shared,
                                             Convert convert) const {
        walk(t.narrow, t.span, Strided(),
             [&](char *to, int64_t step, unsigned index, unsigned next, int steps) {
#pragma unroll 4
                 for (int k = 0; k < steps; k++, to += step, index += next)
                     *reinterpret_cast<decltype(convert(From())) *>(to) =
                         convert(*reinterpret_cast<const From *>(shared + offset(index)));
             });
    }
};

// Calls move(k, offset in shared memory, a unit's type) for elements first + k of a run, with k
// below N. A `Dense` run has its elements side by side, as when the tile is one column wide, and
// moves a vector at a time.
template <bool Dense, class T, int N, class Move>
__device__ __forceinline__ void step_through(const Run &run, int first, Move move) {
    constexpr int kStep = Dense ? least(most(kVectorBytes / int(sizeof(T)), 1), N) : 1;
    const unsigned pitch = Dense ? sizeof(T) : run.pitch;
    unsigned at = run.offset ^ (first * pitch);
    // Each offset is computed from the one before. The empty asm hides its value from the compiler,
    // which would otherwise keep all the offsets in registers.
    asm volatile("" : "+r"(at));
#pragma unroll
    for (int k = 0; k < N; k += kStep) {
        move(k, at, Unit<kStep * sizeof(T)>());
        at ^= (k ^ (k + kStep)) * pitch;
        if constexpr (!Dense) asm volatile("" : "+r"(at));
    }
}

// Reads N elements of a run into registers. Those past the end of a short run are junk from
// elsewhere in the tile.
template <class Shape, bool Dense, class T, int N>
__device__ __forceinline__ void read_run(const unsigned char *shared, const Run &run, int first,
                                         T (&items)[N]) {
    step_through<Dense, T, N>(run, first, [&](int k, unsigned at, auto unit) {
        unit = *reinterpret_cast<const decltype(unit) *>(shared + (at & (Shape::kBytes - 1)));
        memcpy(&items[k], &unit, sizeof unit);
    });
}

template <bool Dense, class T, int N>
__device__ __forceinline__ void write_run(unsigned char *shared, const Run &run, int first,
                                          const T (&items)[N]) {
    step_through<Dense, T, N>(run, first, [&](int k, unsigned at, auto unit) {
        memcpy(&unit, &items[k], sizeof unit);
        *reinterpret_cast<decltype(unit) *>(shared + at) = unit;
    });
}

} // namespace gp
