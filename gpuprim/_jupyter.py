"""The `%%cuda` cell magic."""

from __future__ import annotations

import re
import shlex
import sys
from typing import Any

from gpuprim import _nvrtc
from gpuprim._kernel import Kernel, default_gpu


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


def kernels_in(line: str, cell: str) -> dict[str, Kernel]:
    words, source = shlex.split(line), "\n" + cell  # the magic is the cell's first line
    options = tuple(word for word in words if word.startswith("-") and word != "--debug")
    program = _nvrtc.compile_for(default_gpu(), source, (), options)
    if program.log:
        print(program.log, file=sys.stderr)
    # Each kernel has a section for its parameters.
    symbols = sorted(set(re.findall(rb"\.nv\.constant0\.(\w+)", program.image)))
    found = filter(None, (_plain_name(symbol.decode()) for symbol in symbols))
    names = {name.rpartition("::")[2]: name for name in found}
    for word in (word for word in words if not word.startswith("-")):
        variable, _, name = word.partition("=")
        if not (name and variable.isidentifier()):
            raise ValueError(f"%%cuda takes --debug, -options and name=kernel<type>, not {word!r}")
        names[variable] = name
    if not names:
        raise ValueError("the cell has no kernel: name a template's as in `%%cuda add=add<float>`")
    debug = "--debug" in words
    return {
        variable: Kernel(source, name, options, debug=debug) for variable, name in names.items()
    }


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext gpuprim`."""

    def cuda(line: str, cell: str) -> None:
        """Compiles the cell, and defines each of its kernels as a gpuprim.Kernel of that name.

        The first line may have --debug, NVRTC's options, and name=kernel<type> for a template.
        """
        shell.push(kernels_in(line, cell))

    shell.register_magic_function(cuda, "cell")
