"""Functions of each element."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

import gpuprim as gp
from benchmarks.sweep.calls.spelling import in_torch
from benchmarks.sweep.case import Case
from benchmarks.sweep.draw import NUMBERS, REALS, WIDE, Draw

# NumPy's ufuncs that gpuprim has too, each under one name.
UFUNCS = sorted(
    {
        function.__name__
        for name in gp.__all__
        if isinstance(function := getattr(np, name, None), np.ufunc) and not function.signature
    }
    - {"isnat", "positive", "conjugate"}  # which are in rare_elementwise
)


def ufunc(draw: Draw) -> Case:
    common = draw.random() < 0.4
    name = draw.choice(["add", "multiply", "divide", "less", "maximum"] if common else UFUNCS)
    function = getattr(np, name)
    inputs = {signature[0] for signature in function.types}
    dtypes = tuple(dtype for dtype in NUMBERS if np.dtype(dtype).char in inputs)
    if "complex64" in dtypes and name not in ("add", "subtract", "multiply", "divide", "absolute"):
        dtypes = tuple(dtype for dtype in dtypes if "complex" not in dtype)
    x = draw.array(dtypes)
    if name == "arccosh":
        x = replace(x, low=1, high=10)
    operands = {"x": x}
    if function.nin == 2:
        operands["y"] = draw.partner(
            x, tuple(d for d in dtypes if "complex" not in d), low=1, high=7
        )
    names = ", ".join(operands)
    if function.nin == 2 and draw.random() < 0.2:
        names = "x, 3"
        del operands["y"]
    return Case(f"xp.{name}({names})", operands, torch=f"{in_torch(name)}({names})", rounds=True)


def other_elementwise(draw: Draw) -> Case:
    x, dtype = draw.array(REALS, high=100), draw.choice(REALS)
    call, torch = draw.choice(
        [
            (f"x.astype('{dtype}')", f"x.to(xp.{dtype}, copy=True)"),
            (f"x.astype('{dtype}')", f"x.to(xp.{dtype}, copy=True)"),
            ("x.copy(order='C')", "x.clone(memory_format=xp.contiguous_format)"),
            ("xp.where(m, x, y)", "same"),
            ("xp.clip(x, 10, 50)", "same"),
            ("xp.isclose(x, y)", "same"),
            ("xp.allclose(x, z)", "same"),
            ("xp.array_equal(x, z)", "xp.equal(x, z)"),
            ("xp.nan_to_num(x)", "same"),
            ("xp.round(x, 1)", "xp.round(x, decimals=1)"),
        ]
    )
    operands = {"x": x}
    if "y)" in call:
        operands["y"] = draw.partner(x)
    if "z)" in call:
        operands["z"] = x
    if "m," in call:
        operands["m"] = draw.array(("bool",), x.shape)
    return Case(call, operands, torch=torch)


def rare_elementwise(draw: Draw) -> Case:
    name = draw.choice(["angle", "conjugate", "positive", "isneginf", "isposinf", "isnat"])
    if name == "isnat":
        x = draw.array(("int64",), then="x.view('m8[s]')")
        return Case("xp.isnat(x)", {"x": x}, cupy=None, torch=None)
    x = draw.array(("complex64", "complex128") if name in ("angle", "conjugate") else WIDE, low=-1)
    # PyTorch's own give a view, or the operand itself.
    torch = {"conjugate": "xp.conj_physical(x)", "positive": "x.clone()"}.get(name, "same")
    return Case(f"xp.{name}(x)", {"x": x}, torch=torch, rounds=True)
