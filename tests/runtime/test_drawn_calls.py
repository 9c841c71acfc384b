"""The sweep's random calls, untimed: every family of functions, on views of up to five axes."""

import pytest
from support import assert_same_bits

import gpuprim as gp

pytest.importorskip("numpy", "2.1", "the sweep calls functions that NumPy 2.0 lacks")
pytest.importorskip("benchmarks", reason="the checkout is not on the path")
from benchmarks.sweep.calls import FAMILIES, products
from benchmarks.sweep.draw import Draw
from benchmarks.sweep.trial import Trial

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore")]

FEWEST, MOST = 10, 300_000


def result_of(case, hold):
    """`hold` gives a trial's arrays. Each call has new ones, because some change theirs."""
    trial = Trial(case)
    return trial.outcome(case.call, gp, hold(trial))


def device_views(trial):
    return trial.views(trial.dense, gp)


def check(case, has_same_bits, chunk_bytes):
    Trial(case).check()
    resident = result_of(case, device_views)
    if not has_same_bits:
        return
    others = []
    with gp.use_device("cpu"):
        others.append(result_of(case, device_views))
    # An operator of a NumPy array would not be gpuprim's.
    if "xp." in case.call:
        previous = gp.configure(chunk_bytes=chunk_bytes)
        others.append(result_of(case, Trial.host_arrays))
        gp.configure(**previous)
    for other in others:
        for got, wanted in zip(other, resident, strict=True):
            assert_same_bits(got, wanted)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_family(family, request):
    # BLAS libraries add in orders of their own.
    has_same_bits = family.__module__ != products.__name__
    for number in range(int(request.config.getoption("--examples") * FAMILIES[family] / 5)):
        draw = Draw(f"{family.__name__}.{number}", FEWEST, MOST)
        case = family(draw)
        try:
            check(case, has_same_bits, draw.size(draw.elements // 4 + 64, 2**21))
        except Exception as error:
            error.add_note(f"case {number}: {case}")
            raise
