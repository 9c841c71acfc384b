"""The ufuncs: a line for each row of csrc/core/functions.h, with its summary and an example."""

from gpuprim._ops._ufunc import binary, unary

# Arithmetic
add = binary("add", "The sum", "[1, 2], 10", "array([11, 12])")
subtract = binary("subtract", "The difference", "[1, 2], 10", "array([-9, -8])")
multiply = binary("multiply", "The product", "[1, 2], 10", "array([10, 20])")
divide = binary("divide", "The quotient", "[1, 2], 4", "array([0.25, 0.5 ])")
floor_divide = binary("floor_divide", "The quotient, rounded down", "[7, -7], 2", "array([ 3, -4])")
remainder = binary(
    "remainder", "The remainder, with the divisor's sign", "[7, -7], 3", "array([1, 2])"
)
fmod = binary("fmod", "The remainder, with the dividend's sign", "[7, -7], 3", "array([ 1, -1])")
power = binary("power", "`x1 ** x2`", "2, [3, 10]", "array([   8, 1024])")
negative = unary("negative", "`-x`", "[1, -2]", "array([-1,  2])")
positive = unary("positive", "`+x`", "[1, -2]", "array([ 1, -2])")
absolute = unary("absolute", "The magnitude", "[3 + 4j, -2]", "array([5., 2.])")
fabs = unary("fabs", "The magnitude of a real number, as a float", "[1, -2]", "array([1., 2.])")
sign = unary(
    "sign", "-1, 0 or 1, or a complex number's direction", "[-5, 0, 5]", "array([-1,  0,  1])"
)
square = unary("square", "`x * x`", "[2, -3]", "array([4, 9])")
reciprocal = unary("reciprocal", "`1 / x`", "[2.0, -4.0]", "array([ 0.5 , -0.25])")
conjugate = unary("conjugate", "The complex conjugate", "[1 + 2j]", "array([1.-2.j])")
minimum = binary(
    "minimum", "The smaller, or NaN if either is", "[1, 5, np.nan], 3", "array([ 1.,  3., nan])"
)
maximum = binary(
    "maximum", "The larger, or NaN if either is", "[1, 5, np.nan], 3", "array([ 3.,  5., nan])"
)
fmin = binary("fmin", "The smaller, ignoring a NaN", "[1, 5, np.nan], 3", "array([1., 3., 3.])")
fmax = binary("fmax", "The larger, ignoring a NaN", "[1, 5, np.nan], 3", "array([3., 5., 3.])")

# Floats
floor = unary("floor", "Rounds down", "[1.5, -1.5]", "array([ 1., -2.])")
ceil = unary("ceil", "Rounds up", "[1.5, -1.5]", "array([ 2., -1.])")
trunc = unary("trunc", "Rounds toward zero", "[1.5, -1.5]", "array([ 1., -1.])")
rint = unary("rint", "Rounds to nearest, and ties to even", "[1.5, 2.5]", "array([2., 2.])")
copysign = binary("copysign", "`x1` with the sign of `x2`", "3.0, [1.0, -0.0]", "array([ 3., -3.])")
nextafter = binary(
    "nextafter", "The float after `x1`, toward `x2`", "0.0, [1.0]", "array([5.e-324])"
)
signbit = unary("signbit", "Whether the sign bit is set", "[0.0, -0.0]", "array([False,  True])")
isnan = unary("isnan", "Whether it is NaN or NaT", "[1, np.nan]", "array([False,  True])")
isinf = unary("isinf", "Whether it is infinite", "[np.nan, -np.inf]", "array([False,  True])")
isfinite = unary(
    "isfinite", "Whether it is neither NaN nor infinite", "[1, np.inf]", "array([ True, False])"
)
isnat = unary(
    "isnat", "Whether a time is NaT", "np.array([1, 'NaT'], 'm8[s]')", "array([False,  True])"
)

# Roots, exponentials and logarithms
sqrt = unary("sqrt", "The square root", "[4, 9]", "array([2., 3.])")
cbrt = unary("cbrt", "The cube root", "[8, -27]", "array([ 2., -3.])")
hypot = binary(
    "hypot", "`sqrt(x1**2 + x2**2)`, with no overflow on the way", "[3, 0], 4", "array([5., 4.])"
)
exp = unary("exp", "`e ** x`", "[0, 1]", "array([1.        , 2.71828183])")
exp2 = unary("exp2", "`2 ** x`", "[-1, 3]", "array([0.5, 8. ])")
expm1 = unary("expm1", "`exp(x) - 1`, accurate near 0", "[1e-20]", "array([1.e-20])")
log = unary("log", "The natural logarithm", "[1, 2]", "array([0.        , 0.69314718])")
log2 = unary("log2", "The logarithm to base 2", "[0.5, 8]", "array([-1.,  3.])")
log10 = unary("log10", "The logarithm to base 10", "[1, 100]", "array([0., 2.])")
log1p = unary("log1p", "`log(1 + x)`, accurate near 0", "[1e-20]", "array([1.e-20])")
logaddexp = binary(
    "logaddexp", "`log(exp(x1) + exp(x2))`, with no overflow", "[1000], 0", "array([1000.])"
)

# Angles, in radians
sin = unary("sin", "The sine", "[0, np.pi / 2]", "array([0., 1.])")
cos = unary("cos", "The cosine", "[0, np.pi]", "array([ 1., -1.])")
tan = unary("tan", "The tangent", "[0, 1]", "array([0.        , 1.55740772])")
arcsin = unary("arcsin", "The inverse sine", "[0, 1]", "array([0.        , 1.57079633])")
arccos = unary("arccos", "The inverse cosine", "[1, -1]", "array([0.        , 3.14159265])")
arctan = unary("arctan", "The inverse tangent", "[0, 1]", "array([0.        , 0.78539816])")
arctan2 = binary(
    "arctan2", "The angle of the point at x = `x2`, y = `x1`", "[0], -1", "array([3.14159265])"
)
sinh = unary("sinh", "The hyperbolic sine", "[0, 1]", "array([0.        , 1.17520119])")
cosh = unary("cosh", "The hyperbolic cosine", "[0, 1]", "array([1.        , 1.54308063])")
tanh = unary("tanh", "The hyperbolic tangent", "[0, np.inf]", "array([0., 1.])")
arcsinh = unary(
    "arcsinh", "The inverse hyperbolic sine", "[0, 1]", "array([0.        , 0.88137359])"
)
arccosh = unary(
    "arccosh", "The inverse hyperbolic cosine", "[1, 2]", "array([0.       , 1.3169579])"
)
arctanh = unary("arctanh", "The inverse hyperbolic tangent", "[0, 1]", "array([ 0., inf])")
deg2rad = unary("deg2rad", "Radians of degrees", "[0, 180]", "array([0.        , 3.14159265])")
rad2deg = unary("rad2deg", "Degrees of radians", "[0, np.pi]", "array([  0., 180.])")

# Comparisons and logic
equal = binary("equal", "`x1 == x2`", "[1, 2], 2", "array([False,  True])")
not_equal = binary("not_equal", "`x1 != x2`", "[1, 2], 2", "array([ True, False])")
less = binary("less", "`x1 < x2`", "[1, 2], 2", "array([ True, False])")
less_equal = binary("less_equal", "`x1 <= x2`", "[2, 3], 2", "array([ True, False])")
greater = binary("greater", "`x1 > x2`", "[2, 3], 2", "array([False,  True])")
greater_equal = binary("greater_equal", "`x1 >= x2`", "[1, 2], 2", "array([False,  True])")
logical_and = binary("logical_and", "Whether both are true", "[0, 2], 1", "array([False,  True])")
logical_or = binary("logical_or", "Whether either is true", "[0, 2], 0", "array([False,  True])")
logical_xor = binary(
    "logical_xor", "Whether just one is true", "[0, 2], 1", "array([ True, False])"
)
logical_not = unary("logical_not", "Whether it is false", "[0, 2]", "array([ True, False])")

# Bits
bitwise_and = binary("bitwise_and", "`x1 & x2`", "[5, 6], 3", "array([1, 2])")
bitwise_or = binary("bitwise_or", "`x1 | x2`", "[5, 6], 3", "array([7, 7])")
bitwise_xor = binary("bitwise_xor", "`x1 ^ x2`", "[5, 6], 3", "array([6, 5])")
bitwise_count = unary(
    "bitwise_count",
    "The ones in the binary form of `abs(x)`",
    "[7, -2]",
    "array([3, 1], dtype=uint8)",
)
invert = unary("invert", "`~x`", "[0, 5]", "array([-1, -6])")
left_shift = binary("left_shift", "`x1 << x2`", "1, [0, 4]", "array([ 1, 16])")
right_shift = binary("right_shift", "`x1 >> x2`", "[16, -16], 2", "array([ 4, -4])")

# Other spellings, of the array API standard and of NumPy
abs = absolute
acos = arccos
acosh = arccosh
asin = arcsin
asinh = arcsinh
atan = arctan
atan2 = arctan2
atanh = arctanh
bitwise_invert = invert
bitwise_left_shift = left_shift
bitwise_not = invert
bitwise_right_shift = right_shift
conj = conjugate
degrees = rad2deg
mod = remainder
pow = power
radians = deg2rad
true_divide = divide
