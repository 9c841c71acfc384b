// General maps (core/general_map.h). A thread loads a few elements of each operand into *words*,
// which have room for any dtype and are zero above the value. It converts those, applies the map,
// and stores the results. Sizes, dtypes and the map are chosen at run time, by branches that all
// threads take alike, so the code of each is there once and not once for each combination.
#include "../common/launch.cuh"
#include "core/divisor.h"
#include "core/general_map.h"
#include "formulas.cuh"
#include "maps.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256, kItems = 4;
constexpr int kOut = GP_MAX_INPUTS, kArrays = kOut + 1;
constexpr int kFormula = -1; // in the place of a map

struct GeneralArgs {
    unsigned count;
    int ndim;
    unsigned shape[GP_MOST_GENERAL_DIMS];
    gp_divisor divisors[GP_MOST_GENERAL_DIMS]; // for all but the last dimension
    struct Array : gp_general_array {
        int size;      // of a stored element
    } arrays[kArrays]; // with no data for a constant
    gp_value constants[GP_MAX_INPUTS];
    int map, step;
    gp_fused_formula formula;
};

using NarrowWord = uint64_t;
using WideWord = Pack<uint64_t, 2>;

template <class Word> struct Words { Word item[kItems]; };

// The low bytes of a value as another type, padded with zeros.
template <class To, class From> __device__ __forceinline__ To bits_as(From from) {
    To to{};
    memcpy(&to, &from, least(sizeof to, sizeof from));
    return to;
}

template <class From, class Word, class Convert>
__device__ __forceinline__ void replace_each(Words<Word> &words, Convert convert) {
#pragma unroll
    for (Word &word : words.item) word = bits_as<Word>(convert(bits_as<From>(word)));
}

// ---- Conversion. A real number goes through its wide form, as in core/convert.h. ----

enum Form { kForm_small, kForm_i64, kForm_u64, kForm_f32, kForm_f64, kForm_c64, kForm_c128 };

__device__ __attribute__((noinline)) Words<NarrowWord> convert_reals(gp_dtype from, gp_dtype to,
                                                                     Words<NarrowWord> words) {
    Form form = kForm_f64;
#define GP_WIDEN_CASE(tag, name, type, wide, ...)                                                  \
    case tag:                                                                                      \
        if constexpr (GP_GENERAL_REAL(tag))                                                        \
            replace_each<type>(words, [](type x) { return gp_widen_##name(x); });                  \
        form = kForm_##wide;                                                                       \
        break;
    switch (from) {
        GP_DTYPES(GP_WIDEN_CASE, ) // NOLINT(bugprone-branch-clone)
    default: __builtin_unreachable();
    }
#define GP_NARROW_CASE(tag, name, type, own_wide, kind, wide)                                      \
    case tag:                                                                                      \
        if constexpr (GP_GENERAL_REAL(tag))                                                        \
            replace_each<gp_wide_##wide>(                                                          \
                words, [](gp_wide_##wide x) { return gp_##name##_from_##wide(x); });               \
        return words;
#define GP_FORM_CASE(wide)                                                                         \
    case kForm_##wide:                                                                             \
        switch (to) {                                                                              \
            GP_DTYPES(GP_NARROW_CASE, wide)                                                        \
        default: __builtin_unreachable();                                                          \
        }
    switch (form) {
        // NOLINTNEXTLINE(bugprone-branch-clone)
        GP_FORM_CASE(small)
        GP_FORM_CASE(i64)
        GP_FORM_CASE(u64) GP_FORM_CASE(f32) GP_FORM_CASE(f64) default : __builtin_unreachable();
    }
}

// The zeros above a real number are already the imaginary part of a complex one.
template <class Word>
__device__ __forceinline__ void convert(gp_dtype from, gp_dtype to, Words<Word> &words) {
    if (from == to) return;
    if constexpr (sizeof(Word) == sizeof(gp_c128))
        if (from == GP_C64)
            return replace_each<gp_c64>(words, [](gp_c64 z) { return gp_c128_from_c64(z); });
    Words<NarrowWord> reals;
#pragma unroll
    for (int k = 0; k < kItems; k++) reals.item[k] = bits_as<NarrowWord>(words.item[k]);
    reals = convert_reals(from, to == GP_C64 ? GP_F32 : to == GP_C128 ? GP_F64 : to, reals);
#pragma unroll
    for (int k = 0; k < kItems; k++) words.item[k] = bits_as<Word>(reals.item[k]);
}

// ---- Computing. The results replace the first operand. ----

template <class Word> struct Operands {
    Words<Word> a, b, c;

    template <class Operand, class Third, class Work>
    __device__ __forceinline__ void apply(Work work) {
#pragma unroll
        for (int k = 0; k < kItems; k++)
            a.item[k] = bits_as<Word>(work(bits_as<Operand>(a.item[k]), bits_as<Operand>(b.item[k]),
                                           bits_as<Third>(c.item[k])));
    }
};

template <class Map>
constexpr bool kIsWide = Map::kNumbers == GP_COMPLEXES ||
                         sizeof(typename Map::Operand) > sizeof(NarrowWord);

template <class Map, class Word>
__device__ __forceinline__ void map(int chosen, Operands<Word> &o) {
    const auto run = [&](int step) __attribute__((always_inline)) {
        o.template apply<typename Map::Operand, typename Map::Third>(
            [&](auto a, auto b, auto c) { return Map::apply(step, a, b, c); });
    };
    if constexpr (Map::kKind == GP_COMPUTES &&
                  (Map::kNumbers == GP_REALS || Map::kNumbers == GP_COMPLEXES))
        if (chosen == GP_DO_DIVIDE) return run(GP_DO_DIVIDE);
    with_step<Map>(chosen, run);
}

template <class Map> __device__ __forceinline__ void map_costly(int step, Operands<NarrowWord> &o) {
    using T = typename Map::Operand;
    T a[kItems], b[kItems], results[kItems];
#pragma unroll
    for (int k = 0; k < kItems; k++) a[k] = bits_as<T>(o.a.item[k]), b[k] = bits_as<T>(o.b.item[k]);
    apply_costly<Map>(step, a, b, results);
#pragma unroll
    for (int k = 0; k < kItems; k++) o.a.item[k] = bits_as<NarrowWord>(results[k]);
}

template <gp_dtype Dtype>
__device__ __forceinline__ void run_formula(const gp_fused_formula &formula,
                                            Operands<NarrowWord> &o) {
    using T = typename Formulas<Dtype>::Operand;
    const Formulas<Dtype> formulas(formula);
    if (GP_FORMULA_COMPARES(formula.kind))
        return o.apply<T, T>([&](T a, T b, T) { return formulas.compare(formula.kind, a, b); });
    with_transform(formula.kind, [&](gp_formula_kind kind) {
        o.apply<T, T>([&](T a, T, T) { return formulas.transform(kind, a); });
    });
}

// The costly functions need more registers, so they have a kernel of their own.
template <class Word, bool Costly>
__device__ __forceinline__ void compute(const GeneralArgs &args, Operands<Word> &o) {
    constexpr bool kHasWide = sizeof(Word) > sizeof(NarrowWord);
    if constexpr (Costly) {
#define GP_COSTLY_CASE(name)                                                                       \
    if (args.map == GP_MAP_##name) map_costly<Map_##name>(args.step, o);
        GP_WHOLE_GENERAL_MAPS(GP_COSTLY_CASE)
    } else if (args.map == kFormula) {
#define GP_FORMULA_CASE(tag, ...)                                                                  \
    if (args.formula.dtype == (tag)) run_formula<tag>(args.formula, o);
        if constexpr (!kHasWide) {
            GP_FORMULA_TYPES(GP_FORMULA_CASE)
        }
    } else {
#define GP_MAP_CASE(name, ...)                                                                     \
    case GP_MAP_##name:                                                                            \
        if constexpr (kIsWide<Map_##name> == kHasWide)                                             \
            map<Map_##name>(args.step, o);                                                         \
        else                                                                                       \
            __builtin_unreachable();                                                               \
        break;
        switch (args.map) {
            GP_MAPS(GP_MAP_CASE) // NOLINT(bugprone-branch-clone)
        default: __builtin_unreachable();
        }
    }
}

// ---- Loading and storing ----

// A thread's elements, which are kThreads apart.
struct Places {
    int room; // from its first element to the end of the arrays
    int offsets[kArrays][kItems] = {};

    __device__ explicit Places(const GeneralArgs &args) {
        const unsigned first = blockIdx.x * (kThreads * kItems) + threadIdx.x;
        room = int(args.count - first);
        unsigned rest[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) rest[k] = min(first + k * kThreads, args.count - 1);
#pragma unroll 1
        for (int dim = 0; dim < args.ndim - 1; dim++)
#pragma unroll
            for (int k = 0; k < kItems; k++) {
                const unsigned outer = gp_quotient(rest[k], args.divisors[dim]);
                step(args, k, dim, rest[k] - outer * args.shape[dim]);
                rest[k] = outer;
            }
#pragma unroll
        for (int k = 0; k < kItems; k++) step(args, k, args.ndim - 1, rest[k]);
    }

    __device__ __forceinline__ void step(const GeneralArgs &args, int k, int dim, unsigned index) {
#pragma unroll
        for (int array = 0; array < kArrays; array++)
            offsets[array][k] += int(index) * args.arrays[array].strides[dim];
    }

    // Calls move(k, a pointer to the bits of element k) for each that exists.
    template <class Word, class Move>
    __device__ __forceinline__ void visit(const GeneralArgs &args, int array, Move move) const {
        const auto each = [&](auto bits) {
            auto *data = reinterpret_cast<decltype(bits) *>(args.arrays[array].data);
#pragma unroll
            for (int k = 0; k < kItems; k++)
                if (k * kThreads < room) move(k, data + offsets[array][k]);
        };
        const int size = args.arrays[array].size;
        // NOLINTBEGIN(bugprone-branch-clone): each has another type
        if (size == 4)
            each(uint32_t());
        else if (size == sizeof(Word))
            each(Word());
        else if (size == 2)
            each(uint16_t());
        else if (size == 1 || sizeof(Word) == 8)
            each(uint8_t());
        else
            each(uint64_t());
        // NOLINTEND(bugprone-branch-clone)
    }
};

// For a multiprocessor to hold. A thread has few bytes in flight, so there must be many.
template <class Word, bool Costly>
constexpr int kBlocks = sizeof(Word) > sizeof(NarrowWord) ? 3
                        : Costly                          ? 4
                                                          : 5;

template <class Word, bool Costly>
__global__ void __launch_bounds__(kThreads, blocks_that_fit(kBlocks<Word, Costly>, kThreads))
    general_map(const __grid_constant__ GeneralArgs args) {
    const Places places(args);
    Operands<Word> o{};
    Words<Word> *const words[] = {&o.a, &o.b, &o.c};
    constexpr int kInputs = Costly ? 2 : GP_MAX_INPUTS;
    // All loads are in flight before the first conversion waits for one.
#pragma unroll
    for (int in = 0; in < kInputs; in++) {
#pragma unroll
        for (Word &word : words[in]->item)
            word = *reinterpret_cast<const Word *>(&args.constants[in]);
        if (args.arrays[in].data != nullptr)
            places.visit<Word>(args, in, [&](int k, const auto *from) {
                words[in]->item[k] = bits_as<Word>(*from);
            });
    }
#pragma unroll
    for (int in = 0; in < kInputs; in++)
        convert(args.arrays[in].stored, args.arrays[in].worked, *words[in]);
    compute<Word, Costly>(args, o);
    convert(args.arrays[kOut].worked, args.arrays[kOut].stored, o.a);
    places.visit<Word>(args, kOut, [&](int k, auto *to) {
        *to = bits_as<std::remove_pointer_t<decltype(to)>>(o.a.item[k]);
    });
}

void describe(const gp_general_array &from, GeneralArgs::Array &to) {
    to = {from, gp_dtype_size(from.stored)};
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_general_map(const gp_general_map *spec, cudaStream_t stream) {
    using namespace gp;
    GeneralArgs args{1, spec->ndim};
    for (int dim = 0; dim < spec->ndim; dim++) {
        args.count *= args.shape[dim] = spec->shape[dim];
        if (dim < spec->ndim - 1) args.divisors[dim] = gp_divisor_of(spec->shape[dim]);
    }
    describe(spec->out, args.arrays[kOut]);
    auto *kernel = general_map<NarrowWord, false>;
    if (const gp_map_spec *map = spec->map) {
        args.map = map->map, args.step = map->step;
        for (int k = 0; k < GP_MAX_INPUTS; k++) {
            args.constants[k] = map->operands[k].constant;
            if (map->operands[k].is_array)
                describe(spec->in[map->operands[k].input], args.arrays[k]);
        }
#define GP_IS_WIDE(name, ...) kIsWide<Map_##name>,
        static constexpr bool kWide[] = {GP_MAPS(GP_IS_WIDE)};
        if (kWide[map->map])
            kernel = general_map<WideWord, false>;
        else if (map->step >= GP_FIRST_SLOW_STEP && map->step != GP_DO_DIVIDE)
            kernel = general_map<NarrowWord, true>;
    } else {
        args.map = kFormula, args.formula = *spec->formula;
        args.constants[1] = args.formula.parameters[GP_FORMULA_PARAMETERS - 1];
        for (int k = 0; k <= args.formula.has_second_input; k++)
            describe(spec->in[k], args.arrays[k]);
    }
    return launch(kernel, gp_ceil_div(args.count, kThreads * kItems), kThreads, 0, stream, args);
}
