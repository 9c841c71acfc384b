// Integer arithmetic, logic and moves. Most of it needs no width, since the bits above a type mean
// nothing.
#include "core/bits.h"
#include "simulator/compute.h"
#include "simulator/instructions.h"

typedef __int128 wide;

#define VALUE(x) sim_extend(x, in->types[0])
#define IS_SIGNED (in->types[0].kind == 's')

// The lowest `count` bits, for any count.
static inline uint64_t low_bits(uint64_t count) {
    return count >= 64 ? UINT64_MAX : (1ULL << count) - 1;
}

// A key that orders values of the type as signed numbers do.
#define KEY(x) ((int64_t)((x) << spare) ^ (IS_SIGNED ? 0 : INT64_MIN))

static inline uint64_t high_half(const sim_instruction *in, uint64_t a, uint64_t b) {
    if (in->types[0].bits < 64) return VALUE(a) * VALUE(b) >> in->types[0].bits;
    return IS_SIGNED ? (uint64_t)((wide)(int64_t)a * (int64_t)b >> 64)
                     : (uint64_t)((unsigned __int128)a * b >> 64);
}

// Division by zero gives all ones, as on a GPU.
static inline uint64_t divide(const sim_instruction *in, uint64_t a, uint64_t b, bool remainder) {
    a = VALUE(a), b = VALUE(b);
    if (b == 0) return UINT64_MAX;
    if (!IS_SIGNED) return remainder ? a % b : a / b;
    if (b == UINT64_MAX) return remainder ? 0 : -a;
    return remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b;
}

static inline uint64_t saturate(int64_t value) {
    return gp_min(gp_max(value, INT32_MIN), INT32_MAX);
}

static inline uint64_t shift_right(const sim_instruction *in, uint64_t a, uint32_t count) {
    if (IS_SIGNED) return (int64_t)VALUE(a) >> (count < 63 ? count : 63);
    return count < 64 ? VALUE(a) >> count : 0;
}

static uint64_t reverse(uint64_t a) {
    a = (a >> 1 & 0x5555555555555555) | (a & 0x5555555555555555) << 1;
    a = (a >> 2 & 0x3333333333333333) | (a & 0x3333333333333333) << 2;
    return __builtin_bswap64((a >> 4 & 0x0F0F0F0F0F0F0F0F) | (a & 0x0F0F0F0F0F0F0F0F) << 4);
}

// The position of the highest bit that differs from the sign, or -1.
static int top_bit(const sim_instruction *in, uint64_t a) {
    a = VALUE(a);
    return gp_bit_length((int64_t)(IS_SIGNED && (int64_t)a < 0 ? ~a : a)) - 1;
}

static uint64_t extract(const sim_instruction *in, uint64_t a, uint8_t start, uint8_t length) {
    const uint64_t field = shift_right(in, a, start), mask = low_bits(length);
    const bool is_negative = IS_SIGNED && length > 0 && shift_right(in, a, start + length - 1) & 1;
    return is_negative ? field | ~mask : field & mask;
}

static uint64_t insert(uint64_t field, uint64_t into, uint8_t start, uint8_t length) {
    const uint64_t mask = start < 64 ? low_bits(length) << start : 0;
    return (field << (start & 63) & mask) | (into & ~mask);
}

// Each four bits of the selector pick one of the eight bytes, or its sign.
static uint64_t pick_bytes(uint64_t bytes, uint64_t selector) {
    uint64_t result = 0;
    for (int k = 0; k < 4; k++, selector >>= 4) {
        const int8_t byte = (int8_t)(bytes >> 8 * (selector & 7));
        result |= (uint64_t)(uint8_t)(selector & 8 ? byte >> 7 : byte) << 8 * k;
    }
    return result;
}

static inline uint64_t look_up(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (int k = 0; k < 8; k++)
        result |= -(table >> k & 1) & (k & 4 ? a : ~a) & (k & 2 ? b : ~b) & (k & 1 ? c : ~c);
    return result;
}

// The position of the n-th set bit from `base`, downward if n is negative.
static uint64_t find_nth(uint32_t mask, uint32_t base, int32_t n) {
    const int step = n < 0 ? -1 : 1;
    if (n == 0) return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    for (; base < 32; base += step)
        if (mask >> base & 1 && (n -= step) == 0) return base;
    return UINT32_MAX;
}

// The sum of products of `count` parts of a with bytes of b.
static uint64_t dot(const sim_instruction *in, int count, uint64_t a, uint64_t b) {
    const sim_type part = {in->types[0].kind, 32 / count, 1}, byte = {in->types[1].kind, 8, 1};
    uint64_t sum = 0;
    for (int k = 0; k < count; k++)
        sum += sim_extend(a >> part.bits * k, part) * sim_extend(b >> 8 * k, byte);
    return sum;
}

#define PAIR(low, high) ((uint32_t)(low) | (high) << 32)
#define LOW24(x) sim_extend(x, (sim_type){in->types[0].kind, 24, 1})
#define CLAMPED(x) ((uint32_t)(x) < 32 ? (uint32_t)(x) : 32)

SIM_LANEWISE(copy, a)
SIM_LANEWISE(add, a + b)
SIM_LANEWISE(subtract, a - b)
SIM_LANEWISE(add_saturated, saturate((int64_t)(int32_t)a + (int32_t)b))
SIM_LANEWISE(subtract_saturated, saturate((int64_t)(int32_t)a - (int32_t)b))
SIM_LANEWISE(multiply_low, (a * b) + c)
SIM_LANEWISE(multiply_high, high_half(in, a, b) + c)
SIM_LANEWISE(multiply_wide, VALUE(a) * VALUE(b) + c)
SIM_LANEWISE(multiply24_low, LOW24(a) * LOW24(b) + c)
SIM_LANEWISE(multiply24_high, (LOW24(a) * LOW24(b) >> 16) + c)
SIM_LANEWISE(quotient, divide(in, a, b, false))
SIM_LANEWISE(remainder_of, divide(in, a, b, true))
SIM_LANEWISE(absolute, (int64_t)(a << spare) < 0 ? -a : a)
SIM_LANEWISE(negate, -a)
SIM_LANEWISE(minimum, KEY(a) < KEY(b) ? a : b)
SIM_LANEWISE(maximum, KEY(a) > KEY(b) ? a : b)
SIM_LANEWISE(add_difference, c + (KEY(a) < KEY(b) ? b - a : a - b))
SIM_LANEWISE(both, (a & b))
SIM_LANEWISE(either, a | b)
SIM_LANEWISE(differ, a ^ b)
SIM_LANEWISE(invert, ~a)
SIM_LANEWISE(is_zero, a << spare == 0)
SIM_LANEWISE(logic, look_up(a, b, c, e))
SIM_LANEWISE(left, (uint32_t)b < 64 ? a << (b & 63) : 0)
SIM_LANEWISE(right, shift_right(in, a, b))
SIM_LANEWISE(funnel_left, PAIR(a, b) << (c & 31) >> 32)
SIM_LANEWISE(funnel_right, PAIR(a, b) >> (c & 31))
SIM_LANEWISE(funnel_left_clamped, PAIR(a, b) << CLAMPED(c) >> 32)
SIM_LANEWISE(funnel_right_clamped, PAIR(a, b) >> CLAMPED(c))
SIM_LANEWISE(population, __builtin_popcountll(a << spare))
SIM_LANEWISE(leading_zeros, in->types[0].bits - 1 - top_bit(in, a))
SIM_LANEWISE(find_top, top_bit(in, a))
SIM_LANEWISE(find_shift, top_bit(in, a) < 0 ? -1 : in->types[0].bits - 1 - top_bit(in, a))
SIM_LANEWISE(nth_set, find_nth(a, b, (int32_t)c))
SIM_LANEWISE(reversed, reverse(a) >> spare)
SIM_LANEWISE(extracted, extract(in, a, b, c))
SIM_LANEWISE(inserted, insert(a, b, c, e))
SIM_LANEWISE(mask_clamped, low_bits(CLAMPED(b)) << CLAMPED(a))
SIM_LANEWISE(mask_wrapped, low_bits(b & 31) << (a & 31))
SIM_LANEWISE(extend_clamped, extract(in, a, 0, CLAMPED(b)))
SIM_LANEWISE(extend_wrapped, extract(in, a, 0, b & 31))
SIM_LANEWISE(permute, pick_bytes(PAIR(a, b), c))
SIM_LANEWISE(dot4, dot(in, 4, a, b) + c)
SIM_LANEWISE(dot2_low, dot(in, 2, a, b) + c)
SIM_LANEWISE(dot2_high, dot(in, 2, a, b >> 16) + c)
SIM_LANEWISE(choose, c & 1 ? a : b)

GP_FUSED static void compare(const sim_instruction *given, sim_lanes *d,
                             const sim_lanes *const s[SIM_MOST_SOURCES]) {
    const sim_instruction *restrict in = given;
    const int spare = 64 - in->types[0].bits;
    const uint64_t less = in->relation & 1, equal = in->relation >> 1 & 1,
                   greater = in->relation >> 2 & 1;
#define HOLDS (KEY(a) < KEY(b) ? less : KEY(a) == KEY(b) ? equal : greater)
    if (in->results == 2) SIM_FOR_LANES(uint64_t, , d[1].lane[lane] = sim_join(in, !HOLDS, c));
    if (in->sources == 2)
        SIM_FOR_LANES(uint64_t, , d->lane[lane] = HOLDS);
    else
        SIM_FOR_LANES(uint64_t, , d->lane[lane] = sim_join(in, HOLDS, c));
}

// Packs a vector into a register, or unpacks one.
static void move(const sim_instruction *in, sim_lanes *d,
                 const sim_lanes *const s[SIM_MOST_SOURCES]) {
    const int from = in->types[0].bits / in->sources, to = in->types[0].bits / in->results;
    if (in->results == 1 && in->sources == 1) {
        copy(in, d, s);
        return;
    }
    for (int lane = 0; lane < SIM_LANES; lane++) {
        uint64_t whole = 0;
        for (int k = 0; k < in->sources; k++)
            whole |= (s[k]->lane[lane] & low_bits(from)) << from * k;
        for (int k = 0; k < in->results; k++) d[k].lane[lane] = whole >> to * k;
    }
}

// Arithmetic on numbers of several words. The carry flag is the last source, if it is one, and the
// second result. As in hardware, a - b is a + ~b + 1, so the flag is set if there is *no* borrow.
// The compiler's own 128-bit division relies on that.
enum { ADDS, SUBTRACTS, ADDS_LOW, ADDS_HIGH };
static void carry(const sim_instruction *in, sim_lanes *d,
                  const sim_lanes *const s[SIM_MOST_SOURCES]) {
    const int variant = in->opcode->variant, bits = in->types[0].bits,
              flag = variant >= ADDS_LOW ? 3 : 2;
    for (int lane = 0; lane < SIM_LANES; lane++) {
        const uint64_t a = s[0]->lane[lane], b = s[1]->lane[lane], c = s[2]->lane[lane];
        const uint64_t first = variant == ADDS_LOW    ? a * b
                               : variant == ADDS_HIGH ? high_half(in, a, b)
                                                      : a;
        const uint64_t second = variant == ADDS ? b : variant == SUBTRACTS ? ~b : c;
        const wide total = (wide)(first & low_bits(bits)) + (second & low_bits(bits)) +
                           (in->sources > flag ? s[flag]->lane[lane] & 1 : variant == SUBTRACTS);
        d[0].lane[lane] = (uint64_t)total;
        if (in->results == 2) d[1].lane[lane] = (uint64_t)(total >> bits);
    }
}

#define SIGNED "s16 s32 s64"
#define WORDS "u32 s32"
#define LONGS "u32 s32 u64 s64"
#define LOGICAL "pred " SIM_BITS
#define ANY "f32 f64 " SIM_BITS " " SIM_INTEGERS
#define ZEROES(name) SIM_COMPUTE(name), .dependence = SIM_UNLESS_ZEROED
#define PACKS(name) SIM_COMPUTE(name), .dependence = SIM_IF_ALL
// clang-format off
#define CARRIES(name, words, operands, how)                                                        \
    {name words " cc", LONGS, NULL, operands "C", SIM_COMPUTE(carry), .variant = (how)},           \
    {name "c" words " cc", LONGS, NULL, operands "cC", SIM_COMPUTE(carry), .variant = (how)},      \
    {name "c" words, LONGS, NULL, operands "c", SIM_COMPUTE(carry), .variant = (how)}
// clang-format on

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
const sim_opcode sim_integer_opcodes[] = {
    {"mov", "pred " ANY, NULL, "DS", PACKS(move)},
    {"selp", ANY, NULL, "dsss", SIM_COMPUTE(choose), .dependence = SIM_IF_CHOSEN},
    {"setp", SIM_BITS " " SIM_INTEGERS, "eq ne lt le gt ge lo ls hi hs and or xor", "d|ss?s",
     SIM_COMPUTE(compare)},
    {"add", SIM_INTEGERS, NULL, "dss", SIM_COMPUTE(add)},
    {"sub", SIM_INTEGERS, NULL, "dss", SIM_COMPUTE(subtract)},
    {"add sat", "s32", NULL, "dss", SIM_COMPUTE(add_saturated)},
    {"sub sat", "s32", NULL, "dss", SIM_COMPUTE(subtract_saturated)},
    {"mul lo", SIM_INTEGERS, NULL, "dss", ZEROES(multiply_low)},
    {"mul hi", SIM_INTEGERS, NULL, "dss", SIM_COMPUTE(multiply_high)},
    {"mul wide", "u16 s16 " WORDS, NULL, "dss", ZEROES(multiply_wide)},
    {"mad lo", SIM_INTEGERS, NULL, "dsss", ZEROES(multiply_low)},
    {"mad hi", SIM_INTEGERS, NULL, "dsss", SIM_COMPUTE(multiply_high)},
    {"mad wide", "u16 s16 " WORDS, NULL, "dsss", ZEROES(multiply_wide)},
    {"mul24 lo", WORDS, NULL, "dss", SIM_COMPUTE(multiply24_low)},
    {"mul24 hi", WORDS, NULL, "dss", SIM_COMPUTE(multiply24_high)},
    {"mad24 lo", WORDS, NULL, "dsss", SIM_COMPUTE(multiply24_low)},
    {"mad24 hi", WORDS, NULL, "dsss", SIM_COMPUTE(multiply24_high)},
    CARRIES("add", "", "dss", ADDS),
    CARRIES("sub", "", "dss", SUBTRACTS),
    CARRIES("mad", " lo", "dsss", ADDS_LOW),
    CARRIES("mad", " hi", "dsss", ADDS_HIGH),
    {"div", SIM_INTEGERS, NULL, "dss", SIM_COMPUTE(quotient)},
    {"rem", SIM_INTEGERS, NULL, "dss", SIM_COMPUTE(remainder_of)},
    {"abs", SIGNED, NULL, "ds", SIM_COMPUTE(absolute)},
    {"neg", SIGNED, NULL, "ds", SIM_COMPUTE(negate)},
    {"min", SIM_INTEGERS, NULL, "dss", SIM_COMPUTE(minimum)},
    {"max", SIM_INTEGERS, NULL, "dss", SIM_COMPUTE(maximum)},
    {"sad", SIM_INTEGERS, NULL, "dsss", SIM_COMPUTE(add_difference)},
    {"dp4a", WORDS, NULL, "dsss", SIM_COMPUTE(dot4), .more_types = 1},
    {"dp2a lo", WORDS, NULL, "dsss", SIM_COMPUTE(dot2_low), .more_types = 1},
    {"dp2a hi", WORDS, NULL, "dsss", SIM_COMPUTE(dot2_high), .more_types = 1},
    {"and", LOGICAL, NULL, "dss", ZEROES(both)},
    {"or", LOGICAL, NULL, "dss", PACKS(either)},
    {"xor", LOGICAL, NULL, "dss", SIM_COMPUTE(differ)},
    {"not", LOGICAL, NULL, "ds", SIM_COMPUTE(invert)},
    {"cnot", SIM_BITS, NULL, "ds", SIM_COMPUTE(is_zero)},
    {"lop3", "b32", NULL, "dssss", PACKS(logic)},
    {"shl", SIM_BITS, NULL, "dss", SIM_COMPUTE(left)},
    {"shr", SIM_BITS " " SIM_INTEGERS, NULL, "dss", SIM_COMPUTE(right)},
    {"shf l wrap", "b32", NULL, "dsss", PACKS(funnel_left)},
    {"shf r wrap", "b32", NULL, "dsss", PACKS(funnel_right)},
    {"shf l clamp", "b32", NULL, "dsss", PACKS(funnel_left_clamped)},
    {"shf r clamp", "b32", NULL, "dsss", PACKS(funnel_right_clamped)},
    {"popc", "b32 b64", NULL, "ds", SIM_COMPUTE(population)},
    {"clz", "b32 b64", NULL, "ds", SIM_COMPUTE(leading_zeros)},
    {"bfind", LONGS, NULL, "ds", SIM_COMPUTE(find_top)},
    {"bfind shiftamt", LONGS, NULL, "ds", SIM_COMPUTE(find_shift)},
    {"fns", "b32", NULL, "dsss", SIM_COMPUTE(nth_set)},
    {"brev", "b32 b64", NULL, "ds", SIM_COMPUTE(reversed)},
    {"bfe", LONGS, NULL, "dsss", SIM_COMPUTE(extracted)},
    {"bfi", "b32 b64", NULL, "dssss", PACKS(inserted)},
    {"bmsk clamp", "b32", NULL, "dss", SIM_COMPUTE(mask_clamped)},
    {"bmsk wrap", "b32", NULL, "dss", SIM_COMPUTE(mask_wrapped)},
    {"szext clamp", WORDS, NULL, "dss", SIM_COMPUTE(extend_clamped)},
    {"szext wrap", WORDS, NULL, "dss", SIM_COMPUTE(extend_wrapped)},
    {"prmt", "b32", NULL, "dsss", PACKS(permute)},
    {0},
};
// NOLINTEND(bugprone-suspicious-missing-comma)
