"""Segments and recurrences, on arrays that are already on the GPU."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import against_ceiling, calling, resident
from benchmarks.measure import ELEMENTS, Array, Goal, Result, Row, queued_time, wall_time


def patterns() -> Iterator[tuple[str, Array]]:
    yield "lengths of 4", np.arange(0, ELEMENTS, 4)
    yield "lengths of 1,000", np.arange(0, ELEMENTS, 1000)
    yield "one giant", np.zeros(1, int)
    # The density of lengths falls as their square, and a third of the segments are empty.
    lengths = np.minimum(2 * np.random.default_rng(0).pareto(1, ELEMENTS // 16), ELEMENTS // 8)
    ends = np.cumsum(lengths.astype(int))
    yield "power law", np.append(0, ends[ends < ELEMENTS])


def cub_time(offsets: gp.DeviceArray) -> float | None:
    loaded = peers.yardsticks()
    if loaded is None:
        return None
    address = ctypes.c_void_p(offsets.__cuda_array_interface__["data"][0])
    return queued_time(
        partial(peers.checked, partial(loaded.cub_segmented_sum, address, len(offsets) - 1))
    )


def d14() -> Iterator[Result]:
    for label, starts in patterns():
        arrays = [resident(), gp.to_device(np.append(starts, ELEMENTS))]
        result = against_ceiling(
            f"segmented_reduce, {label}", calling("segmented_reduce"), arrays, 0.78
        )
        result.peers["CUB"] = cub_time(arrays[1])
        result.goals.append(Goal("CUB", result.peers["CUB"], 1))
        yield result
        yield against_ceiling(f"segmented_scan, {label}", calling("segmented_scan"), arrays, 0.78)


def jax_time(factors: gp.DeviceArray, terms: gp.DeviceArray) -> float | None:
    if importlib.util.find_spec("jax") is None:
        return None
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = importlib.import_module("jax")

    def chain(left: Any, right: Any) -> Any:
        return left[0] * right[0], right[0] * left[1] + right[1]

    scan = jax.jit(lambda *steps: jax.lax.associative_scan(chain, steps)[1])
    steps = [jax.numpy.from_dlpack(array) for array in (factors, terms)]
    return wall_time(lambda: scan(*steps).block_until_ready())


def d15() -> Iterator[Result]:
    def decay(axis: int, xp: Any, terms: Any) -> Any:
        return gp.linear_recurrence(0.99, terms, axis)

    factors = 1 - resident()[::-1] / 64
    for label, shape, axis in [
        ("1-D", (ELEMENTS,), 0),
        ("(2^14, 2^14), axis 0", (2**14, 2**14), 0),
        ("(2^14, 2^14), axis 1", (2**14, 2**14), 1),
    ]:
        arrays, name = [factors.reshape(shape), resident().reshape(shape)], "linear_recurrence"
        result = against_ceiling(f"{name}, {label}", calling(name, axis), arrays, 0.75)
        if len(shape) == 1:
            result.peers["JAX"] = jax_time(*arrays)
        yield result
        yield against_ceiling(
            f"{name}, {label}, scalar `a`", partial(decay, axis), arrays[1:], 0.75
        )


ROWS: dict[str, Row] = {"D14": d14, "D15": d15}
