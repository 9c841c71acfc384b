// An interpreter for programs (core/program.h), which runs one on a tile in shared memory.
//
// Each slot is a tile of words with the same layout, so an instruction need not know which element
// a word is. A thread takes the same words of every slot, and so needs no barrier between two
// instructions. It decodes an instruction once for all its words, 128 bytes of them, so a few
// steps hide behind the loads.
#pragma once

#include "../common/tile.cuh"
#include "core/program.h"
#include "maps.cuh"

namespace gp {

// Small tiles let five slots fit in the 48 KB that every GPU grants.
template <class Word> using ProgramShape = TileShape<Word, 64, 128>;

// The slot of an operand that is a constant.
constexpr uint8_t kConstant = 0xff;

template <class Word> struct alignas(8) Instruction {
    uint8_t opcode, slot, operands[GP_MAX_INPUTS];
    uint8_t kind; // the map, the dtype that a cast reads, or the leaf
    uint8_t step; // of the map, the dtype that a cast gives, or the size of the leaf's elements
    Word constants[GP_MAX_INPUTS];
};

template <class Word> struct TileProgram {
    Instruction<Word> instructions[GP_MOST_TILE_INSTRUCTIONS];
    Traffic leaves[GP_MOST_TILE_LEAVES];
    int count, slot_count;
};

template <class T, class Word> __device__ __forceinline__ T value_in(Word word) {
    T value;
    memcpy(&value, &word, sizeof value);
    return value;
}

template <class Word, class T> __device__ __forceinline__ Word word_of(T value) {
    Word word = 0;
    memcpy(&word, &value, sizeof value);
    return word;
}

// Calls visit(an unsigned integer of this many bytes), for a size below that of a word.
template <class Word, class Visit>
__device__ __forceinline__ void with_size(int size, Visit visit) {
    if (size == 1) return visit(uint8_t());
    if (size == 2 || sizeof(Word) == 4) return visit(uint16_t());
    if constexpr (sizeof(Word) == 8) visit(uint32_t());
}

template <class Word> class Interpreter {
    using Shape = ProgramShape<Word>;
    using Vector = Pack<Word, Shape::kVector>;
    // A thread works on a *batch* of two vectors at a time. One was up to 20% slower on an H100.
    static constexpr int kVectors = 2, kBatch = kVectors * Shape::kVector;
    // From one of a thread's vectors to its next.
    static constexpr int kPitch = Shape::kThreads * kVectorBytes;

    const Tile<Shape> &tile;
    unsigned char *shared;

    __device__ __forceinline__ Vector &vector(int slot, int at) const {
        return *reinterpret_cast<Vector *>(shared + slot * Shape::kBytes + at);
    }

    __device__ __forceinline__ void fill(int slot, Word word) const {
        Vector same;
#pragma unroll
        for (Word &item : same.item) item = word;
#pragma unroll
        for (int at = 0; at < Shape::kBytes; at += kPitch)
            vector(slot, at + threadIdx.x * kVectorBytes) = same;
    }

    __device__ __forceinline__ void load(const Traffic &leaf, int size, int slot) const {
        unsigned char *to = shared + slot * Shape::kBytes;
        const int64_t *stride = leaf.span.stride;
        if (size < sizeof(Word))
            with_size<Word>(size, [&](auto narrow) {
                tile.template load_as<decltype(narrow)>(leaf, to, [](auto x) { return Word(x); });
            });
        else if ((stride[GP_OUTER] | stride[GP_LENGTH] | stride[GP_INNER]) == 0)
            fill(slot, *reinterpret_cast<const Word *>(leaf.span.data));
        else
            tile.load(leaf, to);
    }

    // Calls work(a, b, c, results) for each batch of this thread's words.
    template <class Operand, class Third, class Result, int kInputs, class Work>
    __device__ __forceinline__ void each_batch(const Instruction<Word> &i, Work work) const {
        Word words[GP_MAX_INPUTS][kBatch] = {};
#pragma unroll
        for (int k = 0; k < kInputs * kBatch; k++)
            words[k / kBatch][k % kBatch] = i.constants[k / kBatch];
#pragma unroll 1
        for (int at = threadIdx.x * kVectorBytes; at < Shape::kBytes; at += kVectors * kPitch) {
#pragma unroll
            for (int k = 0; k < kInputs * kVectors; k++) {
                const int operand = k / kVectors;
                if (i.operands[operand] == kConstant) continue;
                const Vector loaded = vector(i.operands[operand], at + k % kVectors * kPitch);
                memcpy(&words[operand][k % kVectors * Shape::kVector], &loaded, sizeof loaded);
            }
            Operand a[kBatch], b[kBatch];
            Third c[kBatch];
            Result results[kBatch];
#pragma unroll
            for (int k = 0; k < kBatch; k++) {
                a[k] = value_in<Operand>(words[0][k]);
                b[k] = value_in<Operand>(words[1][k]);
                c[k] = value_in<Third>(words[2][k]);
            }
            work(a, b, c, results);
#pragma unroll
            for (int k = 0; k < kVectors; k++) {
                Vector made;
#pragma unroll
                for (int j = 0; j < Shape::kVector; j++)
                    made.item[j] = word_of<Word>(results[k * Shape::kVector + j]);
                vector(i.slot, at + k * kPitch) = made;
            }
        }
    }

    template <class Map, bool kIsWhole>
    __device__ __forceinline__ void map(const Instruction<Word> &i) const {
        const auto run = [&](auto work) {
            constexpr int kInputs = Map::kKind == GP_CHOOSES || Map::kKind == GP_CLIPS ? 3 : 2;
            each_batch<typename Map::Operand, typename Map::Third, typename Map::Result, kInputs>(
                i, work);
        };
        if constexpr (kIsWhole)
            if (i.step >= GP_FIRST_SLOW_STEP)
                return run([&](auto &a, auto &b, auto &, auto &results) {
                    apply_costly<Map>(i.step, a, b, results);
                });
        with_step<Map>(
            i.step, [&](int step) __attribute__((always_inline)) {
                run([&](auto &a, auto &b, auto &c, auto &results) {
#pragma unroll
                    for (int k = 0; k < kBatch; k++)
                        results[k] = Map::apply(step, a[k], b[k], c[k]);
                });
            });
    }

    template <class From, class To, class Convert>
    __device__ __forceinline__ void convert_each(const Instruction<Word> &i,
                                                 Convert convert) const {
        each_batch<From, From, To, 1>(i, [&](auto &a, auto &, auto &, auto &results) {
#pragma unroll
            for (int k = 0; k < kBatch; k++) results[k] = convert(a[k]);
        });
    }

    __device__ __forceinline__ void cast(const Instruction<Word> &i) const {
#define GP_CAST_CASE(to_tag, to_name, to_type, to_wide, to_kind, tag, name, type, wide)            \
    case (tag)*GP_NUMBER_DTYPES + (to_tag):                                                        \
        if constexpr (GP_TILE_CASTS_FROM(tag) && GP_TILE_CASTS_TO(to_tag) && (tag) != (to_tag) &&  \
                      sizeof(type) <= sizeof(Word) && sizeof(to_type) <= sizeof(Word))             \
            convert_each<type, to_type>(                                                           \
                i, [](type x) { return gp_##to_name##_from_##wide(gp_widen_##name(x)); });         \
        else                                                                                       \
            __builtin_unreachable();                                                               \
        break;
        switch (i.kind * GP_NUMBER_DTYPES + i.step) {
            GP_DTYPE_PAIRS(GP_CAST_CASE) // NOLINT(bugprone-branch-clone)
        default: __builtin_unreachable();
        }
    }

    __device__ __forceinline__ void compute(const Instruction<Word> &i) const {
        if (i.opcode == GP_OP_CAST) return cast(i);
#define GP_MAP_CASE(name, is_whole)                                                                \
    case GP_MAP_##name:                                                                            \
        if constexpr (sizeof(Map_##name::Operand) <= sizeof(Word))                                 \
            map<Map_##name, is_whole>(i);                                                          \
        else                                                                                       \
            __builtin_unreachable();                                                               \
        break;
        switch (i.kind) {
            GP_TILE_MAPS(GP_MAP_CASE) // NOLINT(bugprone-branch-clone)
        default: __builtin_unreachable();
        }
    }

  public:
    __device__ Interpreter(const Tile<Shape> &own, unsigned char *slots)
        : tile(own), shared(slots) {}

    // It ends with a barrier.
    __device__ __forceinline__ void run(const TileProgram<Word> &program) const {
        // Words that the array does not fill are computed too, and then ignored.
        bool is_used = tile.filled[GP_OUTER] * tile.filled[GP_LENGTH] * tile.filled[GP_INNER] <
                       1 << Shape::kBits;
#pragma unroll 1
        for (int slot = 0; is_used && slot < program.slot_count; slot++) fill(slot, 0);
        // A load writes other threads' words, so a barrier parts each run of loads from the rest.
        bool is_loading = false;
#pragma unroll 1
        for (int n = 0; n < program.count; n++) {
            const Instruction<Word> i = program.instructions[n];
            const bool loads = i.opcode == GP_OP_LOAD;
            if (loads ? is_used : is_loading) wait_for_loads();
            is_loading = loads;
            is_used = !loads;
            if (loads)
                load(program.leaves[i.kind], i.step, i.slot);
            else
                compute(i);
        }
        wait_for_loads();
    }
};

} // namespace gp
