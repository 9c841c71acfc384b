"""Running another library's code on DeviceArrays, and checking that they stay on their device."""

import contextlib

import numpy as np
import pytest

import gpuprim as gp

# Every way to the host but those of a single element. A DeviceArray has no buffer to export.
DOWNLOADS = ["__array__", "__dlpack__", "__arrow_c_array__", "to_numpy"]
MOST_BYTES_OF_VERDICTS = 400


@contextlib.contextmanager
def no_downloads():
    """Single elements may cross, since libraries branch on them.

    The CPU engine counts no bytes, so the methods are watched too. They only take note, since a
    library might catch an exception.
    """
    shapes = []

    def watched(method):
        def download(self, *arguments, **options):
            if self.size > 1:
                shapes.append(self.shape)
            return method(self, *arguments, **options)

        return download

    before = gp.stats()["bytes_to_host"]
    with pytest.MonkeyPatch.context() as patch:
        for name in DOWNLOADS:
            patch.setattr(gp.DeviceArray, name, watched(getattr(gp.DeviceArray, name)))
        yield
    assert shapes == [], "arrays were downloaded"
    assert gp.stats()["bytes_to_host"] - before <= MOST_BYTES_OF_VERDICTS


def assert_agrees(got, expected):
    """Only a Python number may stand for what is not a DeviceArray."""
    if isinstance(expected, tuple | list):
        for pair in zip(got, expected, strict=True):
            assert_agrees(*pair)
        return
    assert isinstance(got, float | int if type(expected) in (float, int) else gp.DeviceArray)
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if got.dtype.kind in "fc":
        tolerance = 1e-9 if got.real.dtype == np.float64 else 1e-4
        np.testing.assert_allclose(got, expected, tolerance, tolerance / 100)
    else:
        np.testing.assert_array_equal(got, expected)


def compare(call, *arrays):
    """Runs `call` on NumPy's arrays and on copies of them on the device."""
    resident = [gp.to_device(a) for a in arrays]
    with no_downloads():
        got = call(*resident)
    assert_agrees(got, call(*(a.copy() for a in arrays)))
