// Compiles a header twice, for float and for double, as a C++ template would. The header names
// itself in GP_TEMPLATE and includes this file. It is then read again with these defined:
//
//   T, W            the float type, and the unsigned integer of its size
//   N(exp)          our function for T: gp_exp_f32 or gp_exp_f64
//   F(sqrt)         the function of math.h for T: sqrtf or sqrt
//   BY_WIDTH(a, b)  a for float and b for double, as a T
//   BITS(x), OF_BITS(w), FRACTION_BITS, BIAS
//
// Of math.h, the elementary functions use only what IEEE 754 defines exactly (fma, sqrt, rint, fabs
// and copysign), so every engine gets the same bits. They choose between values and rarely branch,
// so that CPU loops vectorise.
#include <math.h>

#include "core/convert.h"

#define T float
#define W uint32_t
#define N(name) gp_##name##_f32
#define F(name) name##f
#define BY_WIDTH(narrow, wide) ((float)(narrow))
#define BITS gp_f32_bits
#define OF_BITS gp_f32_of_bits
#define FRACTION_BITS 23
#define BIAS 127
#include GP_TEMPLATE
#undef T
#undef W
#undef N
#undef F
#undef BY_WIDTH
#undef BITS
#undef OF_BITS
#undef FRACTION_BITS
#undef BIAS

#define T double
#define W uint64_t
#define N(name) gp_##name##_f64
#define F(name) name
#define BY_WIDTH(narrow, wide) ((double)(wide))
#define BITS gp_f64_bits
#define OF_BITS gp_f64_of_bits
#define FRACTION_BITS 52
#define BIAS 1023
#include GP_TEMPLATE
#undef T
#undef W
#undef N
#undef F
#undef BY_WIDTH
#undef BITS
#undef OF_BITS
#undef FRACTION_BITS
#undef BIAS

#undef GP_TEMPLATE
