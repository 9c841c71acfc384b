"""The one comparison with NumPy, which every test of results goes through."""

import contextlib
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import standin
from reference import assert_close, expect

import gpuprim as gp

DATA = Path(__file__).parents[1] / "data"

# NumPy 2.0 cannot ask for a copy or share a read-only array. Nor can its request be told from one
# for PyTorch, which must not get a reversed view.
NUMPY_HAS_DLPACK_1 = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


def simulated(*values):
    """One case of a parametrized test that is small enough for `make simulate`."""
    return pytest.param(*values, marks=pytest.mark.simulated)


def assert_same_bits(got, wanted):
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    a, b = (np.frombuffer(x.tobytes(), f"V{x.itemsize}") for x in (got, wanted))
    wrong = [] if a.tobytes() == b.tobytes() else np.flatnonzero(a != b)
    assert len(wrong) == 0, (
        f"first at {wrong[0]}: {got.flat[wrong[0]]}, not {wanted.flat[wrong[0]]}"
    )


def quietly(function, *arguments, **options):
    """The result with no warnings, or None for a TypeError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **options)
    except TypeError:
        return None


def run_everywhere(function, *arrays, **options):
    """Returns the default engine's result, having checked that other routes give its bits."""
    before = [a.tobytes() for a in arrays]
    result = function(*arrays, **options)
    assert isinstance(result, np.generic) or (type(result) is np.ndarray and result.flags.writeable)
    resident = function(*map(gp.to_device, arrays), **options)
    assert resident.device == gp.get_device()
    assert_same_bits(resident, result)
    if gp.get_device() != "cpu":
        assert_same_bits(result, function(*arrays, **options, device="cpu"))
    assert [a.tobytes() for a in arrays] == before, "an input was written to"
    return result


def check(name, *arrays, **options):
    """Compares gp.<name> with NumPy, and returns its result."""
    arrays = [np.asarray(a) for a in arrays]
    try:
        result = run_everywhere(getattr(gp, name), *arrays, **options)
        with warnings.catch_warnings(action="ignore"):
            assert_close(np.asarray(result), expect(name, arrays, options))
    except Exception as error:
        described = [f"{a.dtype}{a.shape} strides {a.strides}" for a in arrays]
        error.add_note(f"gp.{name} of {described} with {options}")
        raise
    return result


def device_view(host):
    """A view on the device with the strides and the alignment of a NumPy array."""
    if not host.dtype.isnative or host.size == 0:
        return gp.to_device(host)
    if host.dtype.kind in "VmM":  # which NumPy's DLPack lacks
        return device_view(host.view(f"u{host.itemsize}")).view(host.dtype)
    low, high = np.lib.array_utils.byte_bounds(host)
    memory = gp.empty(high - low + 64, "u1")[low % 64 :]
    if memory.device == "cpu":
        # An older NumPy makes every array from DLPack read-only.
        interface = np.from_dlpack(memory).__array_interface__
        interface["data"] = interface["data"][0], False
        writable = np.asarray(SimpleNamespace(owner=memory, __array_interface__=interface))
        strided = np.ndarray(host.shape, host.dtype, writable, host.ctypes.data - low, host.strides)
        view = gp.from_dlpack(strided)
    else:
        interface = host.__array_interface__ | {"strides": host.strides}
        interface["data"] = (
            memory.__cuda_array_interface__["data"][0] + host.ctypes.data - low,
            False,
        )
        view = gp.to_device(SimpleNamespace(owner=memory, __cuda_array_interface__=interface))
    view[...] = host
    return view


def keep_busy():
    """Queues some tens of milliseconds of work on a GPU's current stream, in few launches.

    A simulated stream needs none, since its work always runs late.
    """
    if gp.get_device() != "cpu" and not standin.IS_LINKED:
        ballast = gp.full(2**26, 1.5)
        for _ in range(20):
            ballast **= 1.001


@contextlib.contextmanager
def raises_by_the_next_wait(error, message):
    """For a bad value that only a kernel sees. The error comes once."""
    with pytest.raises(error, match=message):  # noqa: PT012
        yield
        gp.synchronize()
    gp.synchronize()


def run_script(code, **environment):
    """Runs code in a new interpreter, which must end quietly, and returns what it printed."""
    prelude = f"import os; os.environ.update({environment})\nimport numpy as np, gpuprim as gp\n"
    done = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", prelude + textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=120,
        cwd=Path(gp.__file__).parents[1],
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()
