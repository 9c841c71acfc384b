"""Writes csrc/core/elementary/polynomials.h. Run it from the root of a checkout, with mpmath.

Each polynomial interpolates its function at Chebyshev nodes, which is close to the minimax fit.
"""

from __future__ import annotations

import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import mpmath as mp
import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable

HEADER = Path("csrc/core/elementary/polynomials.h")
TYPES: dict[str, tuple[str, Any, str]] = {
    "f32": ("float", np.float32, "f"),
    "f64": ("double", np.float64, ""),
}


class Fit(NamedTuple):
    name: str
    meaning: str
    function: Callable[[Any], Any]
    interval: tuple[float, float]
    terms: dict[str, int]


def of_square(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda square: function(mp.sqrt(square))


FITS = [
    Fit(
        "exp",
        "exp x = 1 + x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        (-0.3467, 0.3468),
        {"f32": 6, "f64": 11},
    ),
    Fit(
        "log",
        "log(1 + x) = x + x^2 P(x)",
        lambda x: (mp.log1p(x) - x) / x**2,
        (-0.2929, 0.4143),
        {"f32": 9, "f64": 21},
    ),
    Fit(
        "sin",
        "sin y = y + y^3 P(x) with x = y^2",
        of_square(lambda y: (mp.sin(y) - y) / y**3),
        (0, 0.624),
        {"f32": 3, "f64": 6},
    ),
    Fit(
        "cos",
        "cos y = 1 - x / 2 + x^2 P(x) with x = y^2",
        of_square(lambda y: (mp.cos(y) - 1 + y**2 / 2) / y**4),
        (0, 0.624),
        {"f32": 3, "f64": 6},
    ),
    Fit(
        "arctan",
        "arctan y = y + y^3 P(x) with x = y^2",
        of_square(lambda y: (mp.atan(y) - y) / y**3),
        (0, 1),
        {"f32": 9, "f64": 21},
    ),
    Fit(
        "arctanh",
        "2 arctanh y = 2 y + 2 y^3 / 3 + y^5 P(x) with x = y^2",
        of_square(lambda y: 2 * (mp.atanh(y) - y - y**3 / 3) / y**5),
        (0, 0.0295),
        {"f64": 8},
    ),
    Fit(
        "rough_log2",
        "log2(1 + x) = x P(x)",
        lambda x: mp.log(1 + x, 2) / x,
        (-0.2929, 0.4143),
        {"f64": 13},
    ),
    Fit("rough_exp2", "2^x = 1 + x P(x)", lambda x: (2**x - 1) / x, (-0.5, 0.5001), {"f64": 7}),
]


def definition(fit: Fit, width: str) -> str:
    c_type, rounded, suffix = TYPES[width]
    coefficients, error = mp.chebyfit(fit.function, fit.interval, fit.terms[width], error=True)
    first, *rest = (f"{rounded(float(c))!s}{suffix.upper()}" for c in coefficients)
    steps = "".join(f"p = fma{suffix}(p, x, {c});\n" for c in rest)
    return (
        f"// {fit.meaning}, for x in {list(fit.interval)}. P is within {float(error):.1e}.\n"
        f"GP_INLINE {c_type} gp_{fit.name}_polynomial_{width}({c_type} x) {{\n"
        f"{c_type} p = {first};\n{steps}return p;\n}}\n\n"
    )


def main() -> None:
    mp.mp.dps = 60
    HEADER.write_text(
        "// Written by tools/fit_polynomials.py.\n"
        "#ifndef GP_CORE_ELEMENTARY_POLYNOMIALS_H\n#define GP_CORE_ELEMENTARY_POLYNOMIALS_H\n\n"
        '#include <math.h>\n\n#include "core/dtype.h"\n\n'
        + "".join(definition(fit, width) for fit in FITS for width in fit.terms)
        + "#endif\n"
    )
    subprocess.run(["clang-format", "-i", HEADER], check=True)


if __name__ == "__main__":
    main()
