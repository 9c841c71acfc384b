// Floating-point arithmetic. The host's is IEEE 754 too, and so gives the same bits. Instructions
// that PTX calls approximate give the correctly rounded result, which is within their bounds.
#include <fenv.h>
#include <tgmath.h>

#include "simulator/compute.h"
#include "simulator/formats.h"
#include "simulator/instructions.h"

// Defines a formula for floats and doubles, in the host's present rounding.
#define FLOATWISE(name, ...)                                                                       \
    GP_FUSED static void name(const sim_instruction *in, sim_lanes *d,                             \
                              const sim_lanes *const s[SIM_MOST_SOURCES]) {                        \
        __attribute__((unused)) const bool keeps_nan = in->flags & SIM_KEEPS_NAN;                  \
        if (in->types[0].bits == 32)                                                               \
            SIM_FOR_LANES(float, sim_f32, d->lane[lane] = sim_bits32(__VA_ARGS__));                \
        else                                                                                       \
            SIM_FOR_LANES(double, sim_f64, d->lane[lane] = sim_bits64(__VA_ARGS__));               \
    }

// A NaN loses to a number unless the instruction says `.NaN`, and -0 is less than 0.
#define EXTREME(is_a)                                                                              \
    (a != a && b != b ? a + b                                                                      \
     : a != a         ? (keeps_nan ? a : b)                                                        \
     : b != b         ? (keeps_nan ? b : a)                                                        \
     : (is_a)         ? a                                                                          \
                      : b)

FLOATWISE(add, a + b)
FLOATWISE(subtract, a - b)
FLOATWISE(multiply, (a * b))
FLOATWISE(multiply_add, fma(a, b, c))
FLOATWISE(multiply_subtract, fma(a, b, -c))
FLOATWISE(subtract_product, fma(-a, b, c))
FLOATWISE(divide, a / b)
FLOATWISE(reciprocal, 1 / a)
FLOATWISE(square_root, sqrt(a))
// A GPU does these two as a sum with zero, which leaves the sign of a NaN alone.
FLOATWISE(absolute, a != a ? a + a : fabs(a))
FLOATWISE(negate, a != a ? a + a : -a)
FLOATWISE(minimum, EXTREME(a < b || (a == b && signbit(a))))
FLOATWISE(maximum, EXTREME(a > b || (a == b && !signbit(a))))
FLOATWISE(reciprocal_root, 1 / sqrt((double)a))
FLOATWISE(sine, sin((double)a))
FLOATWISE(cosine, cos((double)a))
FLOATWISE(logarithm, log2((double)a))
FLOATWISE(exponential, exp2((double)a))
FLOATWISE(hyperbolic, tanh((double)a))

sim_formula *const sim_fused_formulas[3] = {multiply_add, multiply_subtract, subtract_product};

static void run_rounded(int mode, const sim_instruction *in, sim_lanes *d,
                        const sim_lanes *const *s) {
    if (mode != FE_TONEAREST) (void)fesetround(mode);
    in->formula(in, d, s);
    if (mode != FE_TONEAREST) (void)fesetround(FE_TONEAREST);
}

static uint64_t flushed(uint64_t bits, int width) {
    const uint64_t sign = 1ULL << (width - 1), exponent = sign - (1ULL << (width == 32 ? 23 : 52));
    return bits & exponent ? bits : bits & sign;
}

// A float or a double, with a directed rounding, flushing of subnormals or saturation.
static void adjusted(const sim_instruction *in, sim_lanes *d,
                     const sim_lanes *const s[SIM_MOST_SOURCES]) {
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    const int width = in->types[0].bits;
    sim_lanes inputs[SIM_MOST_SOURCES];
    const sim_lanes *sources[SIM_MOST_SOURCES] = {s[0], s[1], s[2], s[3]};
    for (int k = 0; k < in->sources && in->flags & SIM_FTZ; k++) {
        for (int lane = 0; lane < SIM_LANES; lane++)
            inputs[k].lane[lane] = flushed(s[k]->lane[lane], width);
        sources[k] = &inputs[k];
    }
    run_rounded(modes[in->rounding], in, d, sources);
    for (int lane = 0; lane < SIM_LANES; lane++) {
        if (in->flags & SIM_FTZ) d->lane[lane] = flushed(d->lane[lane], width);
        if (in->flags & SIM_SAT)
            d->lane[lane] = sim_narrow(sim_widen(d->lane[lane], in->types[0], 0), in->types[0],
                                       SIM_NEAREST, SIM_SAT);
    }
}

// Halves are computed as doubles. Only an fma can then round twice to a wrong result, so it is
// rounded to odd first: of the doubles on either side, to the one whose last bit is set.
static void halves(const sim_instruction *in, sim_lanes *d,
                   const sim_lanes *const s[SIM_MOST_SOURCES]) {
    const sim_type type = in->types[0];
    const bool is_fused = in->sources == 3; // or a sum, which may have been fused
    sim_instruction wide = *in;
    wide.types[0] = (sim_type){'f', 64, 1};
    sim_lanes inputs[3], above, below, packed = {{0}};
    const sim_lanes *sources[SIM_MOST_SOURCES] = {&inputs[0], &inputs[1], &inputs[2], s[3]};
    for (int shift = 0; shift < 16 * type.count; shift += 16) {
        for (int k = 0; k < 3; k++)
            for (int lane = 0; lane < SIM_LANES; lane++)
                inputs[k].lane[lane] =
                    k < in->sources
                        ? sim_bits64(sim_widen(s[k]->lane[lane] >> shift, type, in->flags))
                        : 0;
        run_rounded(is_fused ? FE_UPWARD : FE_TONEAREST, &wide, &above, sources);
        if (is_fused) run_rounded(FE_DOWNWARD, &wide, &below, sources);
        for (int lane = 0; lane < SIM_LANES; lane++) {
            const uint64_t odd =
                is_fused && below.lane[lane] & 1 ? below.lane[lane] : above.lane[lane];
            packed.lane[lane] |= sim_narrow(sim_f64(odd), type, SIM_NEAREST, in->flags) << shift;
        }
    }
    *d = packed;
}

void sim_compute_floats(sim_warp *warp, const sim_instruction *in, sim_mask mask) {
    const bool is_plain = in->rounding == SIM_NEAREST && !(in->flags & (SIM_FTZ | SIM_SAT));
    sim_apply(warp, in, mask, in->types[0].bits == 16 ? halves : is_plain ? in->formula : adjusted);
}

#define HOLDS(a, b)                                                                                \
    ((relation & ((a) < (b)    ? SIM_LESS                                                          \
                  : (a) == (b) ? SIM_EQUAL                                                         \
                  : (a) > (b)  ? SIM_GREATER                                                       \
                               : SIM_UNORDERED)) != 0)

// For one number of the type, or one half of a pair.
static bool holds(const sim_instruction *in, sim_type type, uint64_t a, uint64_t b) {
    const int relation = in->relation;
    if (!sim_is_float(type)) {
        const uint64_t flip = type.kind == 's' ? 0 : 1ULL << 63;
        return HOLDS((int64_t)(sim_extend(a, type) ^ flip), (int64_t)(sim_extend(b, type) ^ flip));
    }
    const double x = sim_widen(a, type, in->flags), y = sim_widen(b, type, in->flags);
    return HOLDS(x, y);
}

// The second result is for the upper halves of pairs, and otherwise the opposite of the first.
GP_FUSED static void compare(const sim_instruction *in, sim_lanes *d,
                             const sim_lanes *const s[SIM_MOST_SOURCES]) {
    const sim_type type = in->types[0];
    const int relation = in->relation;
    if (in->results == 1 && in->sources == 2 && !(in->flags & SIM_FTZ) && type.bits > 16) {
        if (type.bits == 32)
            SIM_FOR_LANES(float, sim_f32, d->lane[lane] = HOLDS(a, b));
        else
            SIM_FOR_LANES(double, sim_f64, d->lane[lane] = HOLDS(a, b));
        return;
    }
    for (int lane = 0; lane < SIM_LANES; lane++) {
        const uint64_t a = s[0]->lane[lane], b = s[1]->lane[lane], c = s[2]->lane[lane];
        const bool first = holds(in, type, a, b);
        d[0].lane[lane] = sim_join(in, first, c);
        if (in->results == 2)
            d[1].lane[lane] =
                sim_join(in, type.count == 2 ? holds(in, type, a >> 16, b >> 16) : !first, c);
    }
}

// True is 1 in a float, and all ones in an integer.
static uint64_t truth(const sim_instruction *in, uint64_t a, uint64_t b, uint64_t c) {
    const sim_type to = in->types[0], from = in->types[1];
    const uint64_t one = sim_is_float(to)  ? sim_narrow(1, to, SIM_NEAREST, 0)
                         : from.count == 2 ? 0xFFFF
                                           : UINT64_MAX;
    uint64_t result = 0;
    for (int shift = 0; shift < 16 * from.count; shift += 16)
        result |= sim_join(in, holds(in, from, a >> shift, b >> shift), c) * one << shift;
    return result;
}

static uint64_t is_of_class(const sim_instruction *in, uint64_t a) {
    const int class = in->types[0].bits == 32 ? fpclassify(sim_f32(a)) : fpclassify(sim_f64(a));
    return in->opcode->variant >> class & 1;
}

SIM_LANEWISE(set, truth(in, a, b, c))
SIM_LANEWISE(classify, is_of_class(in, a))
SIM_LANEWISE(copy_sign, b ^ ((a ^ b) & 1ULL << (63 - spare)))

#define ROUNDINGS "rn rz rm rp"
#define RELATIONS "eq ne lt le gt ge equ neu ltu leu gtu geu num nan and or xor ftz"
#define ALL "f32 f64 " SIM_HALVES
#define FLOATS(name) .execute = sim_compute_floats, .formula = (name), .family = SIM_COMPUTES
// clang-format off
#define ARITHMETIC(name, operands, formula, role)                                                  \
    {name, "f32 f64", ROUNDINGS " ftz sat", operands, FLOATS(formula), .variant = (role)},         \
    {name, SIM_HALVES, "rn ftz sat relu", operands, FLOATS(formula), .variant = (role)}
// clang-format on
#define TEST(name, classes)                                                                        \
    { "testp " name, "f32 f64", NULL, "ds", SIM_COMPUTE(classify), .variant = (classes) }
enum { NUMBER = 1 << FP_NORMAL | 1 << FP_ZERO | 1 << FP_SUBNORMAL };

const sim_opcode sim_float_opcodes[] = {
    ARITHMETIC("add", "dss0", add, SIM_SUM),
    ARITHMETIC("sub", "dss0", subtract, SIM_DIFFERENCE),
    ARITHMETIC("mul", "dss", multiply, SIM_PRODUCT),
    ARITHMETIC("fma", "dsss", multiply_add, 0),
    ARITHMETIC("mad", "dsss", multiply_add, 0),
    {"div", "f32 f64", ROUNDINGS " approx full ftz", "dss", FLOATS(divide)},
    {"rcp", "f32 f64", ROUNDINGS " approx ftz", "ds", FLOATS(reciprocal)},
    {"sqrt", "f32 f64", ROUNDINGS " approx ftz", "ds", FLOATS(square_root)},
    {"abs", ALL, "ftz", "ds", FLOATS(absolute)},
    {"neg", ALL, "ftz", "ds", FLOATS(negate)},
    {"min", ALL, "ftz NaN", "dss", FLOATS(minimum)},
    {"max", ALL, "ftz NaN", "dss", FLOATS(maximum)},
    {"rsqrt approx", "f32 f64", "ftz", "ds", FLOATS(reciprocal_root)},
    {"sin approx", "f32", "ftz", "ds", FLOATS(sine)},
    {"cos approx", "f32", "ftz", "ds", FLOATS(cosine)},
    {"lg2 approx", "f32", "ftz", "ds", FLOATS(logarithm)},
    {"ex2 approx", "f32 " SIM_HALVES, "ftz", "ds", FLOATS(exponential)},
    {"tanh approx", "f32 " SIM_HALVES, NULL, "ds", FLOATS(hyperbolic)},
    {"copysign", "f32 f64", NULL, "dss", SIM_COMPUTE(copy_sign)},
    {"setp", ALL, RELATIONS, "d|ss?s", SIM_COMPUTE(compare)},
    {"set", ALL " " SIM_BITS " " SIM_INTEGERS, RELATIONS " lo ls hi hs", "dss?s", SIM_COMPUTE(set),
     .more_types = 1},
    TEST("finite", NUMBER),
    TEST("infinite", 1 << FP_INFINITE),
    TEST("number", NUMBER | 1 << FP_INFINITE),
    TEST("notanumber", 1 << FP_NAN),
    TEST("normal", 1 << FP_NORMAL | 1 << FP_ZERO),
    TEST("subnormal", 1 << FP_SUBNORMAL),
    {0},
};
