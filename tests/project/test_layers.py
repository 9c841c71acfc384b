"""A plain call goes from one Python frame straight into C, which does not call back."""

import sys
from pathlib import Path

import numpy as np
import pytest

import gpuprim as gp

PACKAGE = str(Path(gp.__file__).parent)
VALUES, KEYS = np.linspace(0, 1, 600, dtype="f4"), np.arange(600) // 100

CALLS = {
    "sum": lambda x, k: gp.sum(x),
    "cumsum": lambda x, k: gp.cumsum(x),
    "histogram": lambda x, k: gp.histogram(x, 7),
    "density": lambda x, k: gp.histogram(x, 7, (0, 1), True, x),
    "bincount": lambda x, k: gp.bincount(k, x),
    "add_at": lambda x, k: gp.add_at(x, k, 1),
    "sort": lambda x, k: gp.sort(x),
    "lexsort": lambda x, k: gp.lexsort((x, k)),
    "segmented_sort": lambda x, k: gp.segmented_sort(x[:5], k),
    "rankdata": lambda x, k: gp.rankdata(x),
    "topk": lambda x, k: gp.topk(x, 3),
    "unique": lambda x, k: gp.unique(k, True, True, True),
    "searchsorted": lambda x, k: gp.searchsorted(x, x),
    "take": lambda x, k: gp.take(x, k),
    "put": lambda x, k: gp.put(x, k, 1),
    "repeat": lambda x, k: gp.repeat(x, k),
    "compress": lambda x, k: gp.compress(k, x),
    "nonzero": lambda x, k: gp.nonzero(k.reshape(2, -1)),
    "select_if": lambda x, k: gp.select_if(x, ">", 0.5),
    "where": lambda x, k: gp.where(k, x, 0),
    "packbits": lambda x, k: gp.packbits(k),
    "segmented_reduce": lambda x, k: gp.segmented_reduce(x[:5], k),
    "segmented_scan": lambda x, k: gp.segmented_scan(x[:5], k),
    "reduce_by_key": lambda x, k: gp.reduce_by_key(k, x),
    "run_length_encode": lambda x, k: gp.run_length_encode(k),
    "linear_recurrence": lambda x, k: gp.linear_recurrence(0.5, x),
    "matmul": lambda x, k: gp.matmul(k[None], k[:, None]),
}


def frames_of(call, *arguments):
    """The names of gpuprim's Python functions that run, and of those that its C code calls."""
    entered, called_back, depth_in_c = [], [], 0

    def note(frame, event, function):
        nonlocal depth_in_c
        if event == "call" and frame.f_code.co_filename.startswith(PACKAGE):
            (called_back if depth_in_c else entered).append(frame.f_code.co_name)
        elif event.startswith("c_") and function.__module__ == "gpuprim._core":
            depth_in_c += 1 if event == "c_call" else -1

    call(*arguments)  # The first call may load a library.
    sys.setprofile(note)
    try:
        call(*arguments)
    finally:
        sys.setprofile(None)
    return entered, called_back


@pytest.mark.parametrize("move", [np.copy, gp.to_device], ids=["host", "device"])
@pytest.mark.parametrize("name", CALLS)
def test_a_function_goes_straight_down(engine, name, move):
    entered, called_back = frames_of(CALLS[name], move(VALUES), move(KEYS))
    assert 1 <= len(entered) <= 3
    assert called_back == []


def test_operators_and_indexing_run_no_python(engine):
    def work(x, k):
        x[x > 0.5] = x[k][0] * 2 + k.size
        k[0] = k[-1]
        x[k] += x.reshape(6, -1)[k, k]
        return x[k < 3]

    assert frames_of(work, gp.to_device(VALUES), gp.to_device(KEYS)) == ([], [])
