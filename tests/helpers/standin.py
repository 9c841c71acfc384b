"""The tests' side of the stand-in for the CUDA runtime (tests/standin), as a pytest plugin."""

import collections
import ctypes
import re
import zlib
from pathlib import Path

import pytest

import gpuprim as gp
from gpuprim import _core, _libraries

_LIBRARY = ctypes.CDLL(_core.__file__)
IS_LINKED = hasattr(_LIBRARY, "standin_seed")

# By the symbol of each instance of a kernel, in this process and in those of xdist's workers.
_has_run = collections.defaultdict(bool)


def _call(name, *arguments):
    if error := _LIBRARY[name](*arguments):
        _LIBRARY.cudaGetErrorString.restype = ctypes.c_char_p
        raise gp.CudaError(_LIBRARY.cudaGetErrorString(error).decode())


def finish():
    """Runs all queued work. Gives the text of a fault, if there was one, and recovers from it."""
    _LIBRARY.standin_finish.restype = ctypes.c_char_p
    fault = _LIBRARY.standin_finish()
    return fault and fault.decode()


def ampere():
    """The name of the device that runs compute_80."""
    return next(name for name in gp.devices() if "compute_80" in _core.describe_device(name))


def lend_an_a100s_shared_memory():
    """Until the end of the test. A real GPU keeps what it has."""
    if IS_LINKED:
        _LIBRARY.standin_lend_shared_bytes(163 << 10)


class Graph:
    def __init__(self, stream):
        self._handle = ctypes.c_void_p()
        _call("cudaStreamEndCapture", stream, ctypes.byref(self._handle))

    def launch(self, stream):
        _call("standin_replay", self._handle, ctypes.c_void_p(stream.handle))

    def __del__(self):
        _LIBRARY.cudaGraphDestroy(self._handle)


class CapturingStream(gp.Stream):
    """Captures graphs with the methods that CuPy's streams have."""

    def begin_capture(self):
        _call("cudaStreamBeginCapture", ctypes.c_void_p(self.handle), 0)

    def end_capture(self):
        return Graph(ctypes.c_void_p(self.handle))


def pytest_report_header(config):
    names = ", ".join(f"{name} is a {_core.describe_device(name)}" for name in gp.devices()[:-1])
    return f"gpuprim: NO REAL GPU: {names}; --seed {config.getoption('--seed')}"


@pytest.fixture(autouse=True)
def _simulated(request, monkeypatch):
    """A test orders its work the same way whichever tests came before, and leaves none queued."""
    monkeypatch.setattr(_libraries, "cublas_path", lambda: None)
    _LIBRARY.standin_seed(
        zlib.crc32(request.node.name.encode(), request.config.getoption("--seed"))
    )
    _LIBRARY.standin_allow(request.config.getoption("--most-seconds"))
    yield
    fault = finish()
    _LIBRARY.standin_lend_shared_bytes(0)
    if fault:
        pytest.fail(fault, pytrace=False)


def _our_kernels():
    """The names in the source. One with no parameters exists only to be asked about."""
    paths = (Path(__file__).parents[2] / "kernels").glob("*/*.cu*")
    source = "".join(path.read_text() for path in paths if path.parent.name != "user")
    return set(re.findall(r"__global__ void\s[^;{]*?(\w+)\(const ", source))


def _note(has_run):
    for symbol, value in has_run.items():
        _has_run[symbol] |= value


def _missed():
    ran = " ".join(symbol for symbol, value in _has_run.items() if value and "2gp" in symbol)
    return sorted(name for name in _our_kernels() if f"{len(name)}{name}" not in ran)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    _note(getattr(node, "workeroutput", {}).get("has_run", {}))


def pytest_sessionfinish(session):
    visit = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_bool)
    _LIBRARY.standin_list_kernels(visit(lambda symbol, value: _note({symbol.decode(): value})))
    getattr(session.config, "workeroutput", {})["has_run"] = dict(_has_run)
    if session.config.getoption("--every-kernel") and _missed():
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    total, missed = len(_our_kernels()), _missed()
    terminalreporter.write_line(
        f"simulated {total - len(missed)} of {total} kernels, "
        f"in {sum(_has_run.values())} of {len(_has_run)} instances"
    )
    if missed and config.getoption("--every-kernel"):
        terminalreporter.write_line(f"FAILED to launch {', '.join(missed)}", red=True)
