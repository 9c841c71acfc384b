// General maps (core/general_map.h). A thread loads a comb of each operand (comb.cuh) into *words*,
// which have room for any dtype of the call and are zero above the value. It converts those,
// applies the map, and stores the results. Sizes, dtypes and the map are chosen at run time, by
// branches that all threads take alike, so the code of each is there once and not once for each
// combination.
#include "comb.cuh"
#include "core/general_map.h"
#include "formulas.cuh"
#include "maps.cuh"

namespace gp {
namespace {

constexpr int kOut = GP_MAX_INPUTS, kArrays = kOut + 1;
constexpr int kFormula = -1; // in the place of a map

using ShortWord = uint32_t;
using LongWord = uint64_t;
using WideWord = Pack<uint64_t, 2>;

template <class Word> constexpr int kItems = sizeof(Word) == sizeof(ShortWord) ? 8 : 4;

template <class Word> struct Words { Word item[kItems<Word>]; };

struct Work {
    struct Array {
        char *data; // or NULL for a constant
        gp_dtype stored, worked;
        int size; // of a stored element
    } arrays[kArrays];
    gp_value constants[GP_MAX_INPUTS];
    int map, step;
    gp_fused_formula formula;
};

template <class Word> struct GeneralArgs : Work {
    Combs<unsigned, kArrays, GP_MOST_GENERAL_DIMS, kItems<Word>> combs;
};

// The low bytes of a value as another type, padded with zeros.
template <class To, class From> __device__ __forceinline__ To bits_as(From from) {
    // A copy into a part of a register would cost an instruction, and wait for a load to arrive.
    if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
        return To(std::make_unsigned_t<From>(from));
    } else {
        To to{};
        memcpy(&to, &from, least(sizeof to, sizeof from));
        return to;
    }
}

template <class From, class Word, class Convert>
__device__ __forceinline__ void replace_each(Words<Word> &words, Convert convert) {
#pragma unroll
    for (Word &word : words.item) word = bits_as<Word>(convert(bits_as<From>(word)));
}

// ---- Conversion. A real number goes through its wide form, as in core/convert.h. ----

enum Form { kForm_small, kForm_i64, kForm_u64, kForm_f32, kForm_f64, kForm_c64, kForm_c128 };

// The type in which a word holds a wide form. In a short word, integers keep their own 32 bits.
template <class Wide, class Word>
using Held = std::conditional_t<sizeof(Wide) <= sizeof(Word), Wide,
                                std::conditional_t<std::is_signed_v<Wide>, int32_t, uint32_t>>;

template <class Word>
__device__ __attribute__((noinline)) Words<Word> convert_reals(gp_dtype from, gp_dtype to,
                                                               Words<Word> words) {
    constexpr bool kIsShort = sizeof(Word) == sizeof(ShortWord);
    Form form = kForm_f32;
#define GP_WIDEN_CASE(tag, name, type, wide, ...)                                                  \
    case tag:                                                                                      \
        if constexpr (GP_GENERAL_REAL(tag) && sizeof(type) <= sizeof(Word))                        \
            replace_each<type>(words, [](type x) { return gp_widen_##name(x); });                  \
        else                                                                                       \
            __builtin_unreachable();                                                               \
        form = kIsShort && (tag) == GP_U32 ? kForm_u64 : kForm_##wide;                             \
        break;
    switch (from) {
        GP_DTYPES(GP_WIDEN_CASE, ) // NOLINT(bugprone-branch-clone)
    default: __builtin_unreachable();
    }
#define GP_NARROW_CASE(tag, name, type, own_wide, kind, wide)                                      \
    case tag:                                                                                      \
        if constexpr (GP_GENERAL_REAL(tag) && sizeof(type) <= sizeof(Word) &&                      \
                      !(kIsShort && kForm_##wide == kForm_f64))                                    \
            replace_each<Held<gp_wide_##wide, Word>>(                                              \
                words, [](gp_wide_##wide x) { return gp_##name##_from_##wide(x); });               \
        else                                                                                       \
            __builtin_unreachable();                                                               \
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

template <class Word>
__device__ __forceinline__ void convert(gp_dtype from, gp_dtype to, Words<Word> &words) {
    if (from == to) return;
    // The zeros above a real number are already the imaginary part of a complex one.
    const gp_dtype real = to == GP_C64 ? GP_F32 : to == GP_C128 ? GP_F64 : to;
    if constexpr (sizeof(Word) < sizeof(WideWord)) {
        words = convert_reals(from, sizeof(Word) < sizeof(gp_c64) ? to : real, words);
    } else if (from == GP_C64) {
        replace_each<gp_c64>(words, [](gp_c64 z) { return gp_c128_from_c64(z); });
    } else {
        Words<LongWord> reals;
#pragma unroll
        for (int k = 0; k < kItems<Word>; k++) reals.item[k] = bits_as<LongWord>(words.item[k]);
        reals = convert_reals(from, real, reals);
#pragma unroll
        for (int k = 0; k < kItems<Word>; k++) words.item[k] = bits_as<Word>(reals.item[k]);
    }
}

// ---- Computing. The results replace the first operand. ----

template <class Word> struct Operands {
    Words<Word> a, b, c;

    template <class Operand, class Third, class Step>
    __device__ __forceinline__ void apply(Step step) {
#pragma unroll
        for (int k = 0; k < kItems<Word>; k++)
            a.item[k] = bits_as<Word>(step(bits_as<Operand>(a.item[k]), bits_as<Operand>(b.item[k]),
                                           bits_as<Third>(c.item[k])));
    }
};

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

template <class Map, class Word>
__device__ __forceinline__ void map_costly(int step, Operands<Word> &o) {
    using T = typename Map::Operand;
    constexpr int kCount = kItems<Word>;
    T a[kCount], b[kCount], results[kCount];
#pragma unroll
    for (int k = 0; k < kCount; k++) a[k] = bits_as<T>(o.a.item[k]), b[k] = bits_as<T>(o.b.item[k]);
    apply_costly<Map>(step, a, b, results);
#pragma unroll
    for (int k = 0; k < kCount; k++) o.a.item[k] = bits_as<Word>(results[k]);
}

template <gp_dtype Dtype, class Word>
__device__ __forceinline__ void run_formula(const gp_fused_formula &formula, Operands<Word> &o) {
    using T = typename Formulas<Dtype>::Operand;
    const Formulas<Dtype> formulas(formula);
    if (GP_FORMULA_COMPARES(formula.kind))
        return o.template apply<T, T>(
            [&](T a, T b, T) { return formulas.compare(formula.kind, a, b); });
    with_transform(formula.kind, [&](gp_formula_kind kind) {
        o.template apply<T, T>([&](T a, T, T) { return formulas.transform(kind, a); });
    });
}

template <class Map, class Word>
constexpr bool kHasMap = GP_GENERAL_WORD(Map::kNumbers, sizeof(typename Map::Operand)) ==
                         sizeof(Word);

// The costly functions need more registers, so they have kernels of their own.
template <class Word, bool Costly>
__device__ __forceinline__ void compute(const Work &work, Operands<Word> &o) {
    if constexpr (Costly) {
#define GP_COSTLY_CASE(name)                                                                       \
    if constexpr (kHasMap<Map_##name, Word>)                                                       \
        if (work.map == GP_MAP_##name) map_costly<Map_##name>(work.step, o);
        GP_WHOLE_GENERAL_MAPS(GP_COSTLY_CASE)
    } else if (work.map == kFormula) {
#define GP_FORMULA_CASE(tag, name, stored, ...)                                                    \
    if constexpr (GP_GENERAL_WORD(GP_REALS, sizeof(stored)) == sizeof(Word))                       \
        if (work.formula.dtype == (tag)) run_formula<tag>(work.formula, o);
        GP_FORMULA_TYPES(GP_FORMULA_CASE)
    } else {
#define GP_MAP_CASE(name, ...)                                                                     \
    case GP_MAP_##name:                                                                            \
        if constexpr (kHasMap<Map_##name, Word>)                                                   \
            map<Map_##name>(work.step, o);                                                         \
        else                                                                                       \
            __builtin_unreachable();                                                               \
        break;
        switch (work.map) {
            GP_MAPS(GP_MAP_CASE) // NOLINT(bugprone-branch-clone)
        default: __builtin_unreachable();
        }
    }
}

// ---- Loading and storing ----

// Calls move(k, a pointer to the bits of element k) for each item of an array's comb. The last
// tooth stands in for those that do not exist, so that no access needs a branch.
template <class Word, class Move>
__device__ __forceinline__ void visit(const Work::Array &array, unsigned offset, unsigned step,
                                      int teeth, Move move) {
    const auto each = [&](auto bits) {
        auto *data = reinterpret_cast<decltype(bits) *>(array.data);
#pragma unroll
        for (int k = 0; k < kItems<Word>; k++)
            move(k, data + int(offset + (k == 0 ? 0 : min(k, teeth - 1)) * step));
    };
    // NOLINTBEGIN(bugprone-branch-clone): each has another type
    if (array.size == sizeof(Word))
        each(Word());
    else if (sizeof(Word) > 4 && array.size == 4)
        each(uint32_t());
    else if (sizeof(Word) > 8 && array.size == 8)
        each(uint64_t());
    else if (array.size == 2)
        each(uint16_t());
    else
        each(uint8_t());
    // NOLINTEND(bugprone-branch-clone)
}

// For a multiprocessor to hold. A thread has few bytes in flight, so there must be many.
template <class Word, bool Costly>
constexpr int kBlocks = sizeof(Word) == sizeof(WideWord) ? 3
                        : Costly                         ? 4
                                                         : 5;

template <class Word, bool Costly>
__global__ void __launch_bounds__(kCombThreads,
                                  blocks_that_fit(kBlocks<Word, Costly>, kCombThreads))
    general_map(const __grid_constant__ GeneralArgs<Word> args) {
    unsigned offsets[kArrays];
    const int teeth = args.combs.locate(offsets);
    if (teeth <= 0) return;
    const auto visit_comb = [&](int array, auto move) {
        visit<Word>(args.arrays[array], offsets[array], args.combs.step[array], teeth, move);
    };
    Operands<Word> o{};
    Words<Word> *const words[] = {&o.a, &o.b, &o.c};
    constexpr int kInputs = Costly ? 2 : GP_MAX_INPUTS;
    // All loads are in flight before the first conversion waits for one.
#pragma unroll
    for (int in = 0; in < kInputs; in++) {
        if (args.arrays[in].data != nullptr) {
            visit_comb(in,
                       [&](int k, const auto *from) { words[in]->item[k] = bits_as<Word>(*from); });
        } else {
#pragma unroll
            for (Word &word : words[in]->item)
                word = *reinterpret_cast<const Word *>(&args.constants[in]);
        }
    }
#pragma unroll
    for (int in = 0; in < kInputs; in++)
        convert(args.arrays[in].stored, args.arrays[in].worked, *words[in]);
    compute<Word, Costly>(args, o);
    convert(args.arrays[kOut].worked, args.arrays[kOut].stored, o.a);
    visit_comb(kOut, [&](int k, auto *to) {
        *to = bits_as<std::remove_pointer_t<decltype(to)>>(o.a.item[k]);
    });
}

template <class Word>
cudaError_t map_in_words(const Work &work, StridedDim<kArrays> *dims, int ndim,
                         cudaStream_t stream) {
    const GeneralArgs<Word> args{work, {dims, ndim}};
    const bool is_costly = work.step >= GP_FIRST_SLOW_STEP && work.step != GP_DO_DIVIDE;
    constexpr bool kHasCostly = sizeof(Word) < sizeof(WideWord);
    return launch(is_costly ? general_map<Word, kHasCostly> : general_map<Word, false>,
                  args.combs.blocks(), kCombThreads, 0, stream, args);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_general_map(const gp_general_map *spec, cudaStream_t stream) {
    using namespace gp;
    Work work{};
    StridedDim<kArrays> dims[GP_MOST_GENERAL_DIMS] = {};
    for (int dim = 0; dim < spec->ndim; dim++) dims[dim].size = spec->shape[dim];
    const auto describe = [&](int k, const gp_general_array &array) {
        work.arrays[k] = {array.data, array.stored, array.worked, gp_dtype_size(array.stored)};
        for (int dim = 0; dim < spec->ndim; dim++) dims[dim].stride[k] = array.strides[dim];
    };
    describe(kOut, spec->out);
    if (const gp_map_spec *map = spec->map) {
        work.map = map->map, work.step = map->step;
        for (int k = 0; k < GP_MAX_INPUTS; k++) {
            work.constants[k] = map->operands[k].constant;
            if (map->operands[k].is_array) describe(k, spec->in[map->operands[k].input]);
        }
    } else {
        work.map = kFormula, work.formula = *spec->formula;
        work.constants[1] = work.formula.parameters[GP_FORMULA_PARAMETERS - 1];
        for (int k = 0; k <= work.formula.has_second_input; k++) describe(k, spec->in[k]);
    }
    const auto run = spec->word == sizeof(ShortWord)  ? map_in_words<ShortWord>
                     : spec->word == sizeof(LongWord) ? map_in_words<LongWord>
                                                      : map_in_words<WideWord>;
    return run(work, dims, spec->ndim, stream);
}
