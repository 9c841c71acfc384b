"""Compiling CUDA with NVRTC, and the caches of what it made."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gpuprim import _core, _libraries

_INCLUDE = Path(__file__).parent / "include"
# NVRTC has these built in, so including them does nothing.
_BUILT_IN = ["assert.h", "cstdio", "cuda_runtime.h", "stdbool.h", "stddef.h", "stdio.h", "string.h"]
_HEADERS = dict.fromkeys(_BUILT_IN, "") | {
    "cmath": "#include <math.h>",
    "cstdint": "#include <stdint.h>",
}
_ARCHITECTURE_WITHOUT_GPU = 90


class CompileError(RuntimeError):
    """CUDA code did not compile. `log` has what the compiler said."""

    __module__ = "gpuprim"

    def __init__(self, log: str) -> None:
        super().__init__(log)
        self.log = log

    def _render_traceback_(self) -> list[str]:
        """IPython shows this, since our own frames say nothing about the user's code."""
        return self.log.splitlines()


class Program(NamedTuple):
    image: bytes
    symbols: tuple[str, ...]
    log: str


def get_include() -> str:
    """The folder that has `gpuprim/warp.cuh` and `gpuprim/block.cuh`, which a `Kernel` may include.

    >>> import os
    >>> sorted(os.listdir(gp.get_include() + "/gpuprim"))
    ['block.cuh', 'warp.cuh']
    """
    return str(_INCLUDE / "kernels/user")


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(_libraries.nvidia_library("nvrtc", "nvrtc"))
    library.nvrtcGetErrorString.restype = ctypes.c_char_p
    return library


def _call(name: str, *arguments: Any) -> None:
    if status := _library()[f"nvrtc{name}"](*arguments):
        raise CompileError(f"nvrtc{name} failed: {_library().nvrtcGetErrorString(status).decode()}")


def _strings(texts: Any) -> Any:
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def _fetch(program: ctypes.c_void_p, part: str) -> bytes:
    _call(f"Get{part}Size", program, ctypes.byref(size := ctypes.c_size_t()))
    _call(f"Get{part}", program, buffer := ctypes.create_string_buffer(size.value))
    return buffer.raw


@cache
def _folders() -> list[str]:
    """Ours, and CUDA's own headers if they are installed."""
    find = _libraries.require("cuda.pathfinder", "nvrtc").find_nvidia_header_directory
    theirs = [folder for name in ("cudart", "cccl") if (folder := find(name))]
    return [get_include(), str(_INCLUDE), *theirs]


@cache
def _compiler() -> list[Any]:
    """All that a result depends on, beside the request."""
    import hashlib

    _call("Version", *(version := [ctypes.pointer(ctypes.c_int()) for _ in range(2)]))
    files = sorted(path for part in _INCLUDE.iterdir() for path in part.resolve().rglob("*.*h"))
    ours = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    return [[part[0] for part in version], os.path.getsize(_library()._name), _folders()[2:], ours]


def _compile(source: str, names: tuple[str, ...], options: tuple[str, ...]) -> Program:
    program, symbols = ctypes.c_void_p(), []
    headers = len(_HEADERS), _strings(_HEADERS.values()), _strings(_HEADERS)
    _call("CreateProgram", ctypes.byref(program), source.encode(), b"kernel.cu", *headers)
    try:
        for name in names:
            _call("AddNameExpression", program, name.encode())
        flags = [*options, *(f"-I{folder}" for folder in _folders())]
        failure = _library().nvrtcCompileProgram(program, len(flags), _strings(flags))
        log = _fetch(program, "ProgramLog").rstrip(b"\0").decode(errors="replace").strip()
        if failure:
            raise CompileError(log or _library().nvrtcGetErrorString(failure).decode())
        for name in names:
            _call("GetLoweredName", program, name.encode(), ctypes.byref(low := ctypes.c_char_p()))
            symbols.append((low.value or b"").decode())
        return Program(_fetch(program, "CUBIN") or _fetch(program, "PTX"), tuple(symbols), log)
    finally:
        _call("DestroyProgram", ctypes.byref(program))


@cache
def _cached(*request: Any) -> Program:
    """An entry is its own SHA-256, a line of JSON with the symbols and the log, and the image."""
    import hashlib  # these three take as long to import as all of gpuprim
    import json
    import tempfile

    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "gpuprim").expanduser()
    path = folder / hashlib.sha256(json.dumps([request, _compiler()]).encode()).hexdigest()
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if hashlib.sha256(entry[32:]).digest() == entry[:32]:
            line, image = entry[32:].split(b"\n", 1)
            symbols, log = json.loads(line)
            return Program(image, tuple(symbols), log)
    program = _compile(*request)
    body = json.dumps(program[1:]).encode() + b"\n" + program.image
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as private:
            (draft := Path(private, "entry")).write_bytes(hashlib.sha256(body).digest() + body)
            draft.replace(path)
    return program


def _reads_own_files(source: str, options: tuple[str, ...]) -> bool:
    """Then the key cannot tell whether they have changed."""
    has_paths = any(
        option.startswith(("-I", "-include", "--include", "--pre-")) for option in options
    )
    return has_paths or bool(re.search(r'#\s*include\s*+(?!"gpuprim/|<\w)', source))


def compile_for(
    gpu: int | None, source: str, names: tuple[str, ...], options: tuple[str, ...]
) -> Program:
    """`names` are C++ expressions for kernels, and the program has the symbol of each."""
    if "\0" in source + "".join(names + options):
        raise ValueError("CUDA source, names and options cannot hold a NUL character")
    build = _compile if _reads_own_files(source, options) else _cached
    if not any(option.startswith(("-arch", "--gpu-architecture")) for option in options):
        number = _ARCHITECTURE_WITHOUT_GPU if gpu is None else _core.architecture(gpu)
        options += (f"-arch=sm_{number}",)
    return build(source, names, (*options, "--pre-include=signature.cuh"))


@cache
def _loaded(gpu: int, image: bytes, owner: object) -> int:
    """The cache keeps the image alive."""
    return _core.load_library(gpu, image)


def load(gpu: int, image: bytes, symbol: str, owner: object = None) -> tuple[int, int, int]:
    """A kernel's handle, and its most threads and shared bytes."""
    return _core.find_function(gpu, _loaded(gpu, image, owner), symbol)
