"""Runs one case: checks gpuprim's result, finds the peers that do the same job, and times them."""

from __future__ import annotations

import contextlib
import time
import warnings
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.measure import Array, Call, Times, in_turns, queued_time
from benchmarks.sweep.case import Case

# A peer that takes this many seconds for one call is not timed again.
HOPELESS = 1.0


def parts(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple | list) else [result]


def on_host(result: Any) -> Array:
    return np.asarray(result.to_numpy() if isinstance(result, gp.DeviceArray) else result)


class Trial:
    """A case and its arrays. They are on the GPU if there is one, and are otherwise NumPy's."""

    def __init__(self, case: Case) -> None:
        self.case, self.on_gpu = case, gp.get_device() != "cpu"
        self.dense = [operand.make_dense() for operand in case.operands.values()]
        # An operator or a method of a NumPy array would not be gpuprim's.
        is_resident = self.on_gpu or "xp." not in case.call
        self.arrays = self.views(self.dense, gp) if is_resident else self.host_arrays()
        self.for_numpy = self.host_arrays() if is_resident and not self.on_gpu else self.arrays

    def views(self, dense: list[Any], xp: Any) -> list[Any]:
        return [
            spec.viewed(x, xp) for spec, x in zip(self.case.operands.values(), dense, strict=True)
        ]

    def host_arrays(self) -> list[Array]:
        return self.views([x.to_numpy().copy() for x in self.dense], np)

    def call(self, library: str) -> Call:
        """`library` is "gpuprim", "NumPy", "CuPy" or "PyTorch"."""
        xp = {"gpuprim": gp, "NumPy": np}.get(library) or peers.library(library)
        text, arrays = self.case.text(xp.__name__), self.for_numpy if xp is np else self.arrays
        if library == "PyTorch" and any(min(x.strides) < 0 for x in arrays):
            raise NotImplementedError("PyTorch has no negative strides")
        if text is None:
            raise NotImplementedError(f"{library} lacks this job")
        if xp not in (gp, np):
            arrays = self.views_for(xp)
        return partial(self.case.function(text, xp), *arrays)

    def views_for(self, xp: Any) -> list[Any]:
        if xp.__name__ == "torch":
            return [xp.from_dlpack(x) for x in self.arrays]
        return self.views([xp.from_dlpack(x) for x in self.dense], xp)

    def outcome(self, text: str, xp: Any, arrays: list[Any]) -> list[Array]:
        """The specified part of each result, on the host."""
        result = self.case.function(text, xp)(*arrays)
        names = dict(zip(self.case.operands, arrays, strict=True), xp=xp)
        result = eval(
            self.case.compared, names, {"result": arrays[0] if result is None else result}
        )
        return [on_host(part) for part in parts(result)]

    def wanted(self) -> list[Array]:
        """NumPy's result, in float64 where it rounds. For a job that it lacks, the CPU engine's."""
        arrays = self.host_arrays()
        if (text := self.case.text("numpy")) is None:
            with gp.use_device("cpu"):
                return self.outcome(self.case.call, gp, arrays)
        if self.case.rounds:
            arrays = [x.astype(wide) if (wide := widened(x.dtype)) else x for x in arrays]
        return self.outcome(text, np, arrays)

    def check(self) -> list[str]:
        """Raises if the result is wrong, and gives the dtypes of its parts."""
        wanted, got = self.wanted(), self.outcome(self.case.call, gp, self.arrays)
        narrow = (
            [x.dtype for x in self.arrays + got if widened(x.dtype)] if self.case.rounds else []
        )
        epsilon = max((float(ml_dtypes.finfo(dtype).eps) for dtype in narrow), default=0)
        for ours, theirs in zip(got, wanted, strict=True):
            if epsilon and (wide := widened(ours.dtype)):
                rounded = theirs.astype(ours.dtype).astype(wide)  # which may overflow, as ours does
                # Long sums of float64 in NumPy's own order are the less accurate.
                share = max(8 * epsilon, 1e-5 if epsilon > 1e-10 else 1e-9)
                np.testing.assert_allclose(ours.astype(wide), rounded, rtol=share, atol=share)
            else:
                np.testing.assert_array_equal(ours, theirs)
        return [dtype_name(part) for part in parts(self.call("gpuprim")())]

    def able_peers(self, dtypes: list[str]) -> list[str]:
        """Those that can do the job, and give the same dtype."""
        able = []
        for peer in filter(peers.library, peers.MODULES) if self.on_gpu else ["NumPy"]:
            # Each library has its own exceptions for a dtype, an axis or a size that it lacks.
            with contextlib.suppress(Exception), self.mode(peer):
                call = self.call(peer)
                first = dtype_name(parts(call())[0])  # which may compile
                gp.synchronize()
                start = time.perf_counter()
                if first == dtypes[0] or "NoneType" in (first, dtypes[0]):
                    call()
                    gp.synchronize()
                    able.append((time.perf_counter() - start, peer))
        return [
            peer for i, (seconds, peer) in enumerate(sorted(able)) if seconds < HOPELESS or not i
        ]

    def mode(self, library: str) -> contextlib.AbstractContextManager[None]:
        return peers.pytorch_mode(library == "PyTorch" and self.case.repeatable)

    def times(self, able: list[str], rounds: int) -> Times:
        def time_one(library: str) -> float:
            with self.mode(library):
                return queued_time(self.call(library), 0.001)

        return in_turns(lambda: {name: time_one(name) for name in ["gpuprim", *able]}, rounds)


def widened(dtype: np.dtype[Any]) -> str | None:
    return "complex128" if dtype.kind == "c" else "float64" if "float" in dtype.name else None


def dtype_name(result: Any) -> str:
    return str(getattr(result, "dtype", type(result).__name__)).removeprefix("torch.")


def prepare(device: str, threads: int | None) -> None:
    gp.set_device(device)
    gp.configure(threads=threads)
    warnings.simplefilter("ignore")


def vet(case: Case) -> list[str] | str:
    """The peers to time, or what is wrong with gpuprim's result."""
    trial = Trial(case)
    try:
        return trial.able_peers(trial.check())
    except Exception as error:  # one wrong case must not hide the others
        return " ".join(f"{type(error).__name__}: {error}".split())[:400]
    finally:
        release_peers_memory()


def release_peers_memory() -> None:
    """Several processes share the GPU."""
    if gp.get_device() != "cpu":
        gp.release_memory()
        if torch := peers.library("PyTorch"):
            torch.cuda.empty_cache()
        if cupy := peers.library("CuPy"):
            cupy.get_default_memory_pool().free_all_blocks()
