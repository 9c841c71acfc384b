"""The other libraries, each of which may be missing, and the memory's ceilings."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import importlib.util
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.measure import ELEMENTS, Call, Times, data, queued_time

ROOT = Path(__file__).parents[1]
MODULES = {"CuPy": "cupy", "PyTorch": "torch"}


@cache
def library(name: str) -> Any:
    found = importlib.util.find_spec(MODULES[name])
    return importlib.import_module(MODULES[name]) if found else None


def upload(name: str, host: Any) -> Any:
    xp = library(name)
    return xp.asarray(host) if name == "CuPy" else xp.from_numpy(host).cuda()


def time_peers(time_one: Callable[[str], float | None]) -> Times:
    return {name: time_one(name) if library(name) else None for name in MODULES}


def borrowed_time(work: Callable[[Any, Any], Any], array: Any, name: str) -> float | None:
    """One peer does that work on an array of ours."""
    xp = library(name)
    return queued_time(partial(work, xp, xp.from_dlpack(array))) if xp else None


@contextlib.contextmanager
def pytorch_mode(repeatable: bool) -> Iterator[None]:
    """PyTorch's mode that gives the same bits each time, less its filling of new memory."""
    if not repeatable:
        yield
        return
    torch = library("PyTorch")
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def best(times: Times) -> float | None:
    return min((seconds for seconds in times.values() if seconds is not None), default=None)


@cache
def yardsticks() -> ctypes.CDLL | None:
    source, built = ROOT / "benchmarks/yardsticks.cu", ROOT / "build/yardsticks.so"
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        return None
    if not built.exists() or built.stat().st_mtime < source.stat().st_mtime:
        built.parent.mkdir(exist_ok=True)
        flags = ["-O3", "-std=c++17", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run([nvcc, *flags, source, "-o", built], check=True)
    loaded = ctypes.CDLL(str(built))
    checked(lambda: loaded.upload(ctypes.c_void_p(data().ctypes.data), ELEMENTS))
    return loaded


def checked(call: Call) -> None:
    if error := call():
        raise RuntimeError(f"a yardstick failed with CUDA error {error}")


@cache
def yardstick_time(function: str) -> float | None:
    loaded = yardsticks()
    return queued_time(lambda: checked(loaded[function])) if loaded else None


def bandwidth(writes: bool) -> float | None:
    """The most bytes a second for a kernel that only reads, or that also writes."""
    functions = ["copy_kernel", "copy_call"] if writes else ["read_kernel"]
    seconds = best({function: yardstick_time(function) for function in functions})
    return seconds and data().nbytes * (1 + writes) / seconds
