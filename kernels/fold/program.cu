// A program in one kernel (core/program.h). A block runs it on a tile (map/interpreter.cuh), and
// then stores the outputs, or else reduces them where they are, as reduce_tiles would have.
#include "../map/interpreter.cuh"
#include "reduce.cuh"
#include "reduce_tiles.cuh"

namespace gp {
namespace {

// A fold whose elements are in the low bits of words.
template <class Fold, class Word> struct InWords : Fold::Monoid {
    using Monoid = typename Fold::Monoid;
    using Element = Word;
    static constexpr int kOperands = 1;
    static __device__ __forceinline__ typename Fold::Acc lift(Word x, Word, int at,
                                                              const gp_fold_params &p) {
        return Fold::lift(value_in<typename Fold::Element>(x), {}, at, p);
    }
};

template <class Fold, class Word>
using FoldOfWords =
    std::conditional_t<sizeof(typename Fold::Element) == sizeof(Word), Fold, InWords<Fold, Word>>;

// For a multiprocessor to hold. With 14 the registers spill, which cost up to 25% on an H100.
constexpr int kBlocks = 10;

constexpr int kNoFold = -1, kWidestAccumulator = sizeof(gp_moments);

template <class Word> struct ProgramArgs {
    Tiling tiling;
    TileProgram<Word> program;
    int fold; // or kNoFold
    // For a reduction, whose operands are in the first slots:
    gp_span totals;
    int64_t position;
    gp_fold_params params;
    // Otherwise:
    int output_count;
    struct {
        int slot, size;
        Traffic traffic;
    } outputs[GP_MAX_INPUTS];
};
static_assert(sizeof(ProgramArgs<uint64_t>) <= 4096);

template <class Fold, class Word, class Shape>
__device__ __forceinline__ void leave_totals(const ProgramArgs<Word> &args, const Tile<Shape> &tile,
                                             unsigned char *shared) {
    using Acc = typename Fold::Acc;
    static_assert(sizeof(Acc) <= kWidestAccumulator);
    Acc *nodes = reinterpret_cast<Acc *>(shared + args.program.slot_count * Shape::kBytes);
    total_lines<Fold>(tile, place_of_run(tile), shared, nodes, args.position, args.params,
                      first_total(tile, args.totals), args.totals,
                      [](Acc total, int64_t, char *out) { store_whole(out, total); });
}

template <class Word>
__global__ void __launch_bounds__(ProgramShape<Word>::kThreads, kBlocks)
    run_program(const __grid_constant__ ProgramArgs<Word> args) {
    using Shape = ProgramShape<Word>;
    extern __shared__ __align__(16) unsigned char shared[];
    const Tile<Shape> tile(args.tiling, blockIdx.x);
    if (args.fold != kNoFold) admit_next_kernel();
    Interpreter<Word>(tile, shared).run(args.program);

#define GP_FOLD_CASE(name, size)                                                                   \
    case GP_FOLD_##name:                                                                           \
        if constexpr ((size) == 0 || (size) == sizeof(Word))                                       \
            leave_totals<FoldOfWords<Fold_##name, Word>>(args, tile, shared);                      \
        return;
    switch (args.fold) {
        GP_TILE_FOLDS(GP_FOLD_CASE) // NOLINT(bugprone-branch-clone)
    default: break;
    }
#pragma unroll 1
    for (int k = 0; k < args.output_count; k++) {
        const auto &out = args.outputs[k];
        const unsigned char *from = shared + out.slot * Shape::kBytes;
        if (out.size == sizeof(Word))
            tile.store(out.traffic, from);
        else
            with_size<Word>(out.size, [&](auto narrow) {
                tile.template store_as<Word>(out.traffic, from,
                                             [](Word word) { return decltype(narrow)(word); });
            });
    }
}

// ---- On the host ----

template <class Word> class Launcher {
    using Shape = ProgramShape<Word>;
    const gp_program &program;
    ProgramArgs<Word> args{};
    uint8_t slots[GP_MOST_TILE_SLOTS]; // the kernel's, for each of the program's

    uint8_t slot_of(int value) const { return slots[program.instructions[value].slot]; }

    void encode(int value) {
        const gp_instruction &from = program.instructions[value];
        Instruction<Word> &to = args.program.instructions[args.program.count++];
        to = {uint8_t(from.opcode), slot_of(value), {kConstant, kConstant, kConstant}};
        if (from.opcode == GP_OP_LOAD) {
            to.kind = from.spec.leaf, to.step = gp_dtype_size(from.dtype);
            args.program.leaves[to.kind] =
                make_traffic<Shape>(args.tiling, program.leaves[to.kind], to.step);
        } else if (from.opcode == GP_OP_CAST) {
            to.kind = from.reads[0], to.step = from.dtype;
            to.operands[0] = slot_of(from.inputs[0]);
        } else {
            to.kind = from.spec.map.map, to.step = from.spec.map.step;
            for (int k = 0; k < GP_MAX_INPUTS; k++) {
                const auto &operand = from.spec.map.operands[k];
                memcpy(&to.constants[k], &operand.constant, sizeof(Word));
                if (operand.is_array) to.operands[k] = slot_of(from.inputs[operand.input]);
            }
        }
    }

    cudaError_t launch_with(size_t more_bytes, cudaStream_t stream) const {
        return launch(run_program<Word>, args.tiling.tiles(), Shape::kThreads,
                      program.slot_count * Shape::kBytes + more_bytes, stream, args);
    }

  public:
    Launcher(const gp_program &given, const gp_chunk &chunk) : program(given) {
        args.tiling = make_tiling<Shape>(chunk.extent, kReduceRowBytes);
        args.program.slot_count = program.slot_count;
        // The outputs take the first slots.
        memset(slots, kConstant, sizeof slots);
        uint8_t next = 0;
        for (int k = 0; k < program.output_count + program.slot_count; k++) {
            uint8_t &slot =
                slots[k < program.output_count ? program.instructions[program.outputs[k]].slot
                                               : k - program.output_count];
            if (slot == kConstant) slot = next++;
        }
        for (const bool is_early : {true, false})
            for (int value = 0; value < program.count; value++)
                if (is_early ==
                    (program.loads_at_once && program.instructions[value].opcode == GP_OP_LOAD))
                    encode(value);
    }

    cudaError_t evaluate(cudaStream_t stream) {
        args.fold = kNoFold;
        args.output_count = program.output_count;
        for (int k = 0; k < program.output_count; k++) {
            const int size = gp_dtype_size(program.instructions[program.outputs[k]].dtype);
            args.outputs[k] = {slot_of(program.outputs[k]), size,
                               make_traffic<Shape>(args.tiling, program.results[k], size)};
        }
        return launch_with(0, stream);
    }

    cudaError_t reduce(const gp_chunk &totals, cudaStream_t stream) {
        args.fold = program.fold->fold;
        args.totals = totals.in[0];
        args.position = totals.position;
        args.params = program.fold->params;
        return launch_with(Shape::kThreads * kWidestAccumulator, stream);
    }
};

// The chunk for the later passes, which has the tiles' totals at the start of the scratch.
struct Totals {
    gp_chunk chunk;
    size_t bytes;

    Totals(const gp_program &program, const gp_chunk &whole, void *scratch) : chunk(whole) {
        const auto tiling_of = program.word_size == 4 ? make_tiling<ProgramShape<uint32_t>>
                                                      : make_tiling<ProgramShape<uint64_t>>;
        chunk.extent[GP_LENGTH] = tiling_of(whole.extent, kReduceRowBytes).count[GP_LENGTH];
#define GP_ACCUMULATOR_SIZE(name, ...) sizeof(Fold_##name::Acc),
        constexpr int64_t kSizes[] = {GP_REDUCE_FOLDS(GP_ACCUMULATOR_SIZE)};
        const int64_t size = kSizes[program.fold->fold], row = chunk.extent[GP_INNER] * size;
        chunk.in[0] = {static_cast<char *>(scratch), {chunk.extent[GP_LENGTH] * row, row, size}};
        bytes = gp_round_up(gp_volume(chunk.extent) * size, kLineBytes);
    }
};

} // namespace
} // namespace gp

cudaError_t gp_kernel_evaluate(const gp_program *program, const gp_chunk *chunk,
                               cudaStream_t stream) {
    return program->word_size == 4 ? gp::Launcher<uint32_t>(*program, *chunk).evaluate(stream)
                                   : gp::Launcher<uint64_t>(*program, *chunk).evaluate(stream);
}

size_t gp_kernel_reduce_program_scratch(const gp_program *program, const gp_chunk *chunk) {
    const gp::Totals totals(*program, *chunk, nullptr);
    return totals.bytes + gp::later_passes_scratch(*program->fold, totals.chunk);
}

cudaError_t gp_kernel_reduce_program(const gp_program *program, const gp_chunk *chunk,
                                     void *scratch, cudaStream_t stream) {
    const gp::Totals totals(*program, *chunk, scratch);
    if (cudaError_t error =
            program->word_size == 4
                ? gp::Launcher<uint32_t>(*program, *chunk).reduce(totals.chunk, stream)
                : gp::Launcher<uint64_t>(*program, *chunk).reduce(totals.chunk, stream))
        return error;
    return gp::run_later_passes(*program->fold, totals.chunk,
                                static_cast<char *>(scratch) + totals.bytes, stream);
}
