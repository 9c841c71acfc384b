// The namespace of users' expressions. NVRTC has each function for only a few argument types, and
// these convert the others as C++ does.
#pragma once

#include "numbers.cuh"

namespace gp::expression {

template <class T> using Real = std::conditional_t<std::is_same_v<T, float>, float, double>;

#define GP_UNARY(name)                                                                             \
    using ::name;                                                                                  \
    template <class T, class = decltype(T() % 2)> auto name(T x) { return ::name(double(x)); }
#define GP_BINARY(name, ...)                                                                       \
    template <class A, class B> auto name(A a, B b) {                                              \
        using Sum = decltype(a + b);                                                               \
        return ::name(__VA_ARGS__(a), __VA_ARGS__(b));                                             \
    }
// clang-format off
GP_UNARY(sqrt) GP_UNARY(rsqrt) GP_UNARY(cbrt) GP_UNARY(exp) GP_UNARY(exp2) GP_UNARY(expm1)
GP_UNARY(log) GP_UNARY(log2) GP_UNARY(log10) GP_UNARY(log1p) GP_UNARY(sin) GP_UNARY(cos)
GP_UNARY(tan) GP_UNARY(asin) GP_UNARY(acos) GP_UNARY(atan) GP_UNARY(sinh) GP_UNARY(cosh)
GP_UNARY(tanh) GP_UNARY(erf) GP_UNARY(lgamma) GP_UNARY(floor) GP_UNARY(ceil) GP_UNARY(rint)
GP_UNARY(fabs) GP_UNARY(isnan) GP_UNARY(isinf) GP_UNARY(isfinite)
GP_BINARY(min, Sum) GP_BINARY(max, Sum) GP_BINARY(fmin, Real<Sum>) GP_BINARY(fmax, Real<Sum>)
GP_BINARY(pow, Real<Sum>) GP_BINARY(fmod, Real<Sum>) GP_BINARY(atan2, Real<Sum>)
GP_BINARY(hypot, Real<Sum>) GP_BINARY(copysign, Real<Sum>)
    // clang-format on

    using ::abs;
inline unsigned abs(unsigned x) { return x; }
inline unsigned long long abs(unsigned long long x) { return x; }

} // namespace gp::expression
