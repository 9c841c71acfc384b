"""The `%%cuda` cell magic."""

from __future__ import annotations

import re
import shlex
import sys
from typing import Any

from gpuprim import _nvrtc
from gpuprim._kernel import Kernel, Module, default_gpu


def _plain_name(symbol: str) -> str | None:
    """The C++ name of a kernel, unless it is a template."""
    if (mangled := re.match(r"_Z(N?)L?", symbol)) is None:
        return symbol
    parts: list[str] = []
    rest = symbol[mangled.end() :]
    while (length := re.match(r"L?(\d+)", rest)) and (mangled[1] or not parts):
        parts.append(rest[length.end() : length.end() + int(length[1])])
        rest = rest[length.end() + int(length[1]) :]
    named = (part for part in parts if not part.startswith(("_GLOBAL__N", "_INTERNAL")))
    return None if rest.startswith("I") else "::".join(named)


def _found_in(image: bytes) -> list[str]:
    """Each kernel has a section for its parameters, or in PTX an entry."""
    symbols = sorted(set(re.findall(rb"(?:\.nv\.constant0\.|\.entry )(\w+)", image)))
    return [name for symbol in symbols if (name := _plain_name(symbol.decode()))]


def kernels_in(line: str, cell: str) -> dict[str, Kernel]:
    words = shlex.split(re.sub(r"(?<!\S)(-[DIU])\s+", r"\1", line))
    source = "\n" + cell  # the magic is the cell's first line
    options = tuple(word for word in words if word.startswith("-") and word != "--debug")
    names = {}
    for word in (word for word in words if not word.startswith("-")):
        variable, _, names[variable] = word.partition("=")
        if not (names[variable] and variable.isidentifier()):
            raise ValueError(f"%%cuda takes --debug, -options and name=kernel<type>, not {word!r}")
    named = set(names.values())
    for name in _found_in(_nvrtc.compile_for(default_gpu(), source, (), options).image):
        if name not in named and (variable := name.rpartition("::")[2]) in names:
            raise ValueError(
                f"two kernels would be called {variable}: rename one, as in `%%cuda other={name}`"
            )
        names |= {} if name in named else {variable: name}
    if not names:
        raise ValueError("the cell has no kernel: name a template's as in `%%cuda add=add<float>`")
    module = Module(source, tuple(names.values()), options, "--debug" in words)
    module.owner = object()
    kernels = Kernel._all_in(module)
    if kernels[0].log:
        print(kernels[0].log, file=sys.stderr)
    return dict(zip(names, kernels, strict=True))


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext gpuprim`."""

    def cuda(line: str, cell: str) -> None:
        """Compiles the cell, and defines each of its kernels as a gpuprim.Kernel of that name.

        The first line may have --debug, NVRTC's options, and name=kernel<type> for a template.
        """
        shell.push(kernels_in(line, cell))

    shell.register_magic_function(cuda, "cell")
