"""Lazy expressions, on the GPU, from NumPy arrays and from files."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.device_rows import resident
from benchmarks.keys import optional
from benchmarks.measure import (
    ELEMENTS,
    Goal,
    Result,
    Row,
    data,
    in_turns,
    queued_time,
    require,
    wall_time,
)

Work = Callable[..., Any]


def squared_error(x: Any, y: Any, **options: Any) -> Any:
    return gp.sum((x - y) ** 2, **options)


def masked_mean(x: Any, y: Any) -> Any:
    return gp.mean(x, where=y > 0.5)


def run_lazily(work: Work, *arrays: Any) -> Any:
    result = work(*map(gp.lazy, arrays))
    return result.compute() if isinstance(result, gp.LazyArray) else result


def on_device(
    label: str, work: Work, *arrays: Any, least: float, peer: Work | None = None
) -> Result:
    """The time includes writing the expression down."""
    lazy, eager = partial(run_lazily, work, *arrays), partial(work, *arrays)
    result = lazy()
    require(gp.array_equal(result, eager()), label)
    written = result.nbytes if result.size == arrays[0].size else 0
    rate = peers.bandwidth(writes=written > 0)
    others: dict[str, float | None] = {"step by step": queued_time(eager)}
    if peer and (torch := peers.library("PyTorch")):
        others["PyTorch"] = queued_time(partial(peer, *map(torch.from_dlpack, arrays)))
    ceiling = rate and (sum(a.nbytes for a in arrays) + written) / rate
    return Result(label, queued_time(lazy), [Goal("ceiling", ceiling, least)], others)


def l1() -> Iterator[Result]:
    x, y = resident(), gp.random.default_rng(1).random(ELEMENTS, np.float32)
    label = "lazy `sum((x - y) ** 2)`"
    yield on_device(label, squared_error, x, y, least=0.8, peer=lambda x, y: ((x - y) ** 2).sum())
    yield on_device(
        "lazy `mean(x, where=y > 0.5)`",
        masked_mean,
        x,
        y,
        least=0.8,
        peer=lambda x, y: (x * (mask := y > 0.5)).sum() / mask.sum(),
    )
    odd = [a[: 5003 * 53653].reshape(5003, -1) for a in (x, y)]
    wide = [a[: ELEMENTS // 2].astype(np.float64) for a in (x, y)]
    cases: list[tuple[str, Work, list[Any]]] = [
        ("the sum, 2^28 - 3 from odd addresses", squared_error, [x[3:], y[1:-2]]),
        ("the mean, 2^28 - 3 from odd addresses", masked_mean, [x[3:], y[1:-2]]),
        ("the sum, float64", squared_error, wide),
        ("the sum, (5003, 53653), axis 0", partial(squared_error, axis=0), odd),
        ("the sum, (5003, 53653), axis 1", partial(squared_error, axis=1), odd),
    ]
    for label, work, arrays in cases:
        yield on_device(label, work, *arrays, least=0.72)


def others() -> Iterator[Result]:
    x, y = resident(), gp.random.default_rng(1).random(ELEMENTS, np.float32)
    square = x.reshape(2**14, -1)
    cases: list[tuple[str, Work, list[Any]]] = [
        ("(x * 2 + y).compute()", lambda x, y: x * 2 + y, [x, y]),
        ("count_nonzero(x > 0.5)", lambda x: gp.count_nonzero(x > 0.5), [x]),
        ("var(x - y)", lambda x, y: gp.var(x - y), [x, y]),
        ("max(abs(x - y) / (y + 1))", lambda x, y: gp.max(abs(x - y) / (y + 1)), [x, y]),
        ("sum(exp(-x * x) * y)", lambda x, y: gp.sum(gp.exp(-x * x) * y), [x, y]),
        ("sum((x - row) ** 2, axis=1)", partial(squared_error, axis=1), [square, y[: 2**14]]),
        ("sum((x - row) ** 2)", squared_error, [square, y[: 2**14]]),
        ("histogram(log1p(x), 256)", lambda x: gp.histogram(gp.log1p(x), 256, (0, 1))[0], [x]),
    ]
    for label, work, arrays in cases:
        result = on_device(f"lazy `{label}`", work, *arrays, least=0)
        result.goals = [Goal("step by step", result.peers["step by step"], 1)]
        yield result


def host_pair() -> tuple[Any, Any]:
    x, y = data(), data()[::-1].copy()
    some = [a[: 2**22] for a in (x, y)]
    require(run_lazily(squared_error, *some) == squared_error(*some), "a lazy sum")
    return x, y


def l2() -> Iterator[Result]:
    x, y = host_pair()
    lazy = partial(run_lazily, squared_error, x, y)
    require(lazy() == squared_error(gp.lazy(x), y, device="cpu"), "a lazy sum")
    times = in_turns(lambda: {"ours": wall_time(lazy), "dot": wall_time(partial(gp.dot, x, y))})
    label = "lazy `sum((x - y) ** 2)`, NumPy arrays"
    yield Result(label, times["ours"], [Goal("`gp.dot`", times["dot"], 0.9)], {"dot": times["dot"]})


def l2_cpu() -> Iterator[Result]:
    x, y = host_pair()
    others: dict[str, float | None] = {"NumPy": wall_time(lambda: ((x - y) ** 2).sum(), seconds=0)}
    if torch := optional("torch"):
        a, b = torch.from_numpy(x), torch.from_numpy(y)
        others["PyTorch on the CPU"] = wall_time(lambda: ((a - b) ** 2).sum())
    with gp.use_device("cpu"):
        others["dot"] = wall_time(partial(gp.dot, x, y))
        ours = wall_time(partial(run_lazily, squared_error, x, y))
    goal = Goal("PyTorch on the CPU", others.get("PyTorch on the CPU"), 5)
    yield Result("lazy `sum((x - y) ** 2)`, CPU engine", ours, [goal], others)


def files() -> Iterator[Result]:
    """The file is in the page cache. The peer reads all of it, and then asks NumPy."""
    if not (h5py := optional("h5py")):
        return
    values = np.round(data()[: 400 * 361 * 720] * 50).reshape(400, 361, 720)
    layouts: dict[str, dict[str, Any]] = {
        "contiguous": {},
        "LZF chunks of (1, 361, 720)": {"chunks": (1, 361, 720), "compression": "lzf"},
        "chunks of (50, 47, 101)": {"chunks": (50, 47, 101)},
    }
    with tempfile.TemporaryDirectory() as folder, h5py.File(Path(folder) / "x.h5", "w") as file:
        for name, options in layouts.items():
            dataset = file.create_dataset(name, data=values, **options)
            ours = partial(gp.mean, dataset, 0, device="auto")
            require(np.array_equal(ours(), gp.mean(values, 0)), name)
            theirs = wall_time(lambda: dataset[...].mean(0), seconds=0)  # noqa: B023
            label = f"mean along axis 0 of a 416 MB HDF5 dataset, {name}"
            goal = Goal("reading it for NumPy", theirs, 1)
            yield Result(label, wall_time(ours, seconds=0), [goal], {"NumPy": theirs})


GPU_ROWS: dict[str, Row] = {"L1": l1, "lazy": others, "L2": l2}
CPU_ROWS: dict[str, Row] = {"L2-cpu": l2_cpu, "files": files}
