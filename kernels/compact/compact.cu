// Stable stream compaction in a single pass, with decoupled look-back (common/lookback.cuh).
//
// Each warp takes one *part* of the tile. A *survivor* is an element that passes the predicate, its
// *place* is its position in the part, and its *rank* is the number of survivors before it. The
// warp streams its part through registers, ranks the survivors with ballots, and keeps only those
// in its *stash* in shared memory. Look-back gives the survivors of earlier tiles, and the warp
// then writes its own with coalesced stores.
//
// Where few survive, parts are several times as long as their stash, so that look-back is a smaller
// share of the work. A stash can overflow then, or if it has to hold both values and places. The
// warp then reads its part again, and writes the survivors directly.
//
// Where a mask keeps few, only the mask is streamed, and the survivors' values are gathered.
#include "../common/lookback.cuh"
#include "../common/prefetch.cuh"
#include "../fold/fold.cuh"
#include "codec.cuh"

namespace gp {
namespace {

constexpr int kWarps = 8, kThreads = kWarps * kWarp;
constexpr int kStashBytes = 4096; // for each warp

// The elements of a warp's part, whose values or 16-bit places fit the stash.
__host__ __device__ constexpr int part_for(int size) { return kStashBytes / most(size, 2); }

// The consecutive elements that a lane loads in one access, if the part is full and aligned.
__host__ __device__ constexpr int pack_for(int size) { return least(kVectorBytes / size, 4); }

using CountBoard = Board<Monoid_add_u32, kThreads>;

struct CompactArgs {
    char *from;
    const uint8_t *mask;
    const char *streamed; // one of those two
    int64_t count, position;
    int size;     // of an element
    int part;     // in elements
    bool aligned; // for packs
    gp_compact_spec spec;
    gp_lists kept;
    CountBoard board;
    Prefetch ahead, mask_ahead;
};

// ---- Predicates: which element to test, and how ----

// kBatch is the rows that a warp loads at once, and kResidentBlocks the blocks on a multiprocessor.
// Both are what was fastest on an H100. A *probe* is what is tested: the element, or a mask's byte.

struct OwnBits {
    static constexpr int kBatch = 4, kResidentBlocks = 5;
    template <class T> using Probe = T;

    template <class T> static __device__ const T *probes(const CompactArgs &args) {
        return reinterpret_cast<const T *>(args.streamed);
    }

    template <class T> static __device__ __forceinline__ bool passes(T x, const gp_range_test &t) {
        if constexpr (sizeof(T) == 1) return gp_passes8(x, &t);
        if constexpr (sizeof(T) == 2) return gp_passes16(x, &t);
        if constexpr (sizeof(T) == 4) return gp_passes32(x, &t);
        if constexpr (sizeof(T) == 8) return gp_passes64(x, &t);
    }
};

struct MaskByte {
    static constexpr int kBatch = 8, kResidentBlocks = 4;
    template <class T> using Probe = uint8_t;

    template <class T> static __device__ const uint8_t *probes(const CompactArgs &args) {
        return args.mask;
    }

    static __device__ bool passes(uint8_t x, const gp_range_test &) { return x != 0; }
};

// ---- Writers: what to keep of the element x at `at`, which is the survivor `rank` ----

struct CopyOut {
    static __device__ bool needs_values(const CompactArgs &args) {
        return args.kept.data[GP_VALUES] != nullptr;
    }
    static __device__ bool needs_places(const CompactArgs &args) {
        return args.kept.data[GP_POSITIONS] != nullptr;
    }

    template <class T>
    static __device__ void write(const CompactArgs &args, unsigned rank, int64_t at, T x) {
        if (needs_values(args)) reinterpret_cast<T *>(args.kept.data[GP_VALUES])[rank] = x;
        if (needs_places(args))
            reinterpret_cast<int64_t *>(args.kept.data[GP_POSITIONS])[rank] = args.position + at;
    }
};

// For the elements of a mask, which stand for those at `from`.
struct Gather {
    static __device__ bool needs_values(const CompactArgs &) { return false; }
    static __device__ bool needs_places(const CompactArgs &) { return true; }

    static __device__ void write(const CompactArgs &args, unsigned rank, int64_t at, uint8_t) {
        const auto copy = [&](auto unit) {
            CopyOut::write(args, rank, at, reinterpret_cast<const decltype(unit) *>(args.from)[at]);
        };
        switch (args.size) {
        case 2: return copy(Unit<2>());
        case 4: return copy(Unit<4>());
        case 8: return copy(Unit<8>());
        default: return copy(Unit<16>());
        }
    }
};

template <class Codec> struct Encode {
    static __device__ bool needs_values(const CompactArgs &) { return true; }
    static __device__ bool needs_places(const CompactArgs &) { return true; }

    template <class T>
    static __device__ void write(const CompactArgs &args, unsigned rank, int64_t at, T x) {
        using Element = typename Codec::Element;
        const bool negative = x >> (8 * sizeof x - 1);
        const int32_t entry = int32_t(args.position + at + 1);
        reinterpret_cast<int32_t *>(args.kept.data[GP_VALUES])[rank] = negative ? -entry : entry;
        if (args.spec.drain == 0) return;
        reinterpret_cast<Element *>(args.from)[at] =
            Codec::nudge(bit_cast<Element>(x), negative ? args.spec.drain : -args.spec.drain);
    }
};

// A lane's N elements of one row of a part.
template <class T, int N> struct LaneItems {
    T items[N];
    bool survives[N];
    int place;     // of the first element in the part
    unsigned rank; // of the first survivor in the part

    template <class Use> __device__ __forceinline__ void each_survivor(Use use) const {
        unsigned next = rank;
#pragma unroll
        for (int k = 0; k < N; k++)
            if (survives[k]) use(next++, place + k, items[k]);
    }
};

// Calls keep(the lane's items, the survivors up to the end of their row) for each row of a part,
// and gives the number of survivors. Unless N is 1, the part must be full and aligned.
template <class T, class Predicate, int N, class Keep>
__device__ __forceinline__ unsigned sweep(const CompactArgs &args, int64_t start, int count,
                                          Keep keep) {
    using Probe = typename Predicate::template Probe<T>;
    using Items = Unit<N * sizeof(T)>;
    using Probes = Unit<N * sizeof(Probe)>;
    constexpr int kBatch = Predicate::kBatch, kRow = kWarp * N;
    const int lane = threadIdx.x % kWarp;
    unsigned found = 0;
#pragma unroll 1
    for (int first = lane * N; first - lane * N < count; first += kBatch * kRow) {
        Items items[kBatch];
        Probes probes[kBatch];
#pragma unroll
        for (int row = 0; row < kBatch; row++) {
            const int place = N > 1 ? first + row * kRow : min(first + row * kRow, count - 1);
            items[row] =
                *reinterpret_cast<const Items *>(args.streamed + (start + place) * sizeof(T));
            probes[row] = *reinterpret_cast<const Probes *>(Predicate::template probes<T>(args) +
                                                            start + place);
        }
#pragma unroll
        for (int row = 0; row < kBatch; row++) {
            LaneItems<T, N> held;
            Probe tested[N];
            memcpy(held.items, &items[row], sizeof held.items);
            memcpy(tested, &probes[row], sizeof tested);
            held.place = first + row * kRow;
            // `before` is the prefix sum of `own` over the lanes, by a ballot for each bit.
            unsigned own = 0, before = 0;
#pragma unroll
            for (int k = 0; k < N; k++)
                own += held.survives[k] =
                    Predicate::passes(tested[k], args.spec.test) && (N > 1 || held.place < count);
#pragma unroll
            for (unsigned digit = 1; digit <= N; digit *= 2)
                before += __popc(__ballot_sync(~0U, own & digit) & ((1U << lane) - 1)) * digit;
            held.rank = found + before;
            found += __shfl_sync(~0U, before + own, kWarp - 1);
            keep(held, found);
        }
    }
    return found;
}

template <class T, class Predicate, class Writer>
__global__ void __launch_bounds__(kThreads, blocks_that_fit(Predicate::kResidentBlocks, kThreads))
    compact_tiles(const __grid_constant__ CompactArgs args) {
    __shared__ __align__(16) unsigned char stashes[kWarps][kStashBytes];
    __shared__ unsigned ticket, counts[kWarps], nodes[32];

    args.ahead.issue(blockIdx.x);
    if constexpr (std::is_same_v<Predicate, MaskByte>) args.mask_ahead.issue(blockIdx.x);
    const unsigned tile = args.board.draw(ticket);
    args.board.warm_up(0, tile);
    const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    const int64_t start = (int64_t(tile) * kWarps + warp) * args.part;
    const int count = int(gp_min(args.count - start, args.part));

    const bool has_values = Writer::needs_values(args), has_places = Writer::needs_places(args);
    const unsigned room = !has_values  ? kStashBytes / 2
                          : has_places ? kStashBytes / (sizeof(T) + 2) & ~1
                                       : kStashBytes / sizeof(T);
    T *values = reinterpret_cast<T *>(stashes[warp]);
    uint16_t *places = reinterpret_cast<uint16_t *>(values + (has_values ? room : 0));
    auto stash = [&](const auto &held, unsigned end) {
        if (end > room) return;
        if (has_values) held.each_survivor([&](unsigned rank, int, T x) { values[rank] = x; });
        if (has_places) held.each_survivor([&](unsigned rank, int at, T) { places[rank] = at; });
    };
    const unsigned found = count == args.part && args.aligned
                               ? sweep<T, Predicate, pack_for(sizeof(T))>(args, start, count, stash)
                               : sweep<T, Predicate, 1>(args, start, count, stash);
    if (lane == 0) counts[warp] = found;
    __syncthreads();

    unsigned before = 0, total = 0;
#pragma unroll
    for (int other = 0; other < kWarps; other++)
        total += counts[other], before += other < warp ? counts[other] : 0;
    if (args.board.tiers > 0) {
        if (threadIdx.x == 0) args.board.entry(0, 0, tile, 0)->post(total);
        args.board.gather(0, tile, nodes);
    }
    for (int k = 0; k < __popc(tile); k++) before += nodes[k], total += nodes[k];
    if (tile == gridDim.x - 1 && threadIdx.x == 0 && args.kept.count != nullptr)
        *args.kept.count = total;

    const unsigned fitting = unsigned(gp_max(gp_min(args.kept.capacity - before, found), 0));
    if (found > room && fitting > 0) {
        sweep<T, Predicate, 1>(args, start, count, [&](const auto &held, unsigned) {
            held.each_survivor([&](unsigned rank, int place, T x) {
                if (rank < fitting) Writer::write(args, before + rank, start + place, x);
            });
        });
        return;
    }
    // Starting on a multiple of 32 aligns the stores.
#pragma unroll 4
    for (int rank = lane - int(before % kWarp); rank < int(fitting); rank += kWarp)
        if (rank >= 0)
            Writer::write(args, before + rank, start + (has_places ? places[rank] : 0),
                          has_values ? values[rank] : T());
}

// The capacity is about the number of survivors, if the input is large enough to be sampled.
bool is_sparse(const gp_chunk &chunk) {
    constexpr int64_t kLeastCount = 1 << 26, kLeastSparsity = 16;
    const int64_t count = gp_volume(chunk.extent);
    return count >= kLeastCount && chunk.kept.capacity < count / kLeastSparsity;
}

// Each gathered element costs a burst of 64 bytes, so there must be well over that much input for
// each.
bool gathers(const gp_compact_spec &spec, const gp_chunk &chunk) {
    constexpr int kBytesForEach = 96;
    const int size = gp_dtype_size(spec.dtype);
    return spec.masked && size > 1 && chunk.kept.data[GP_VALUES] != nullptr &&
           chunk.kept.capacity < gp_volume(chunk.extent) * size / kBytesForEach;
}

int streamed_size(const gp_compact_spec &spec, const gp_chunk &chunk) {
    return gathers(spec, chunk) ? 1 : gp_dtype_size(spec.dtype);
}

Tiling tiling_of(const gp_compact_spec &spec, const gp_chunk &chunk) {
    constexpr int kSparseParts = 4;
    const int64_t count = gp_volume(chunk.extent);
    const int tile =
        part_for(streamed_size(spec, chunk)) * kWarps * (is_sparse(chunk) ? kSparseParts : 1);
    return {{1, count, 1}, {0, log2_of(tile), 0}, {1, unsigned(gp_ceil_div(count, tile)), 1}, 0, 0};
}

using Kernel = void (*)(CompactArgs);

template <class Predicate> Kernel copying_kernel(int size) {
    if constexpr (std::is_same_v<Predicate, MaskByte>)
        if (size == 16) return compact_tiles<Unit<16>, Predicate, CopyOut>;
    return size == 8   ? compact_tiles<uint64_t, Predicate, CopyOut>
           : size == 4 ? compact_tiles<uint32_t, Predicate, CopyOut>
           : size == 2 ? compact_tiles<uint16_t, Predicate, CopyOut>
                       : compact_tiles<uint8_t, Predicate, CopyOut>;
}

} // namespace
} // namespace gp

size_t gp_kernel_compact_scratch(const gp_compact_spec *spec, const gp_chunk *chunk) {
    const gp::Tiling tiling = gp::tiling_of(*spec, *chunk);
    return gp::CountBoard(tiling, nullptr).bytes(tiling);
}

cudaError_t gp_kernel_compact(const gp_compact_spec *spec, const gp_chunk *chunk, void *scratch,
                              cudaStream_t stream) {
    using namespace gp;
    const Tiling tiling = tiling_of(*spec, *chunk);
    const int size = streamed_size(*spec, *chunk);
    const gp_span &streamed = chunk->in[gathers(*spec, *chunk)];
    const bool aligned = uintptr_t(streamed.data) % (size * pack_for(size)) == 0 &&
                         uintptr_t(chunk->in[1].data) % pack_for(size) == 0;
    // Long parts keep enough loads in flight, and prefetching makes them 25% slower on an H200.
    const auto ahead = [&](const gp_span &span, int bytes) {
        return is_sparse(*chunk) ? Prefetch() : Prefetch(tiling, span, bytes);
    };
    const CompactArgs args{chunk->in[0].data,
                           reinterpret_cast<const uint8_t *>(chunk->in[1].data),
                           streamed.data,
                           tiling.extent[GP_LENGTH],
                           chunk->position,
                           gp_dtype_size(spec->dtype),
                           (1 << tiling.bits[GP_LENGTH]) / kWarps,
                           aligned,
                           *spec,
                           chunk->kept,
                           CountBoard(tiling, static_cast<char *>(scratch)),
                           gathers(*spec, *chunk) ? Prefetch() : ahead(streamed, size),
                           ahead(chunk->in[1], 1)};
    if (cudaError_t error = args.board.clear(tiling, stream)) return error;
    auto run = [&](Kernel kernel) {
        return launch(kernel, tiling.tiles(), kThreads, 0, stream, args);
    };
    if (gathers(*spec, *chunk)) return run(compact_tiles<uint8_t, MaskByte, Gather>);
    if (!spec->encodes)
        return run(spec->masked ? copying_kernel<MaskByte>(size) : copying_kernel<OwnBits>(size));
    return with_codec(spec->dtype, [&](auto codec) {
        using Codec = decltype(codec);
        return run(compact_tiles<BitsOf<typename Codec::Element>, OwnBits, Encode<Codec>>);
    });
}
