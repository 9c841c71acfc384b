"""Users' own kernels."""

from __future__ import annotations

import array
from functools import partial
from typing import TYPE_CHECKING, Any

from gpuprim import _core, _nvrtc, _signature, _staging

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

# As in csrc/python/kernel.c.
ONLY_CHECKS, TAKES_STRIDES, WAITS = 1, 2, 4


def default_gpu() -> int | None:
    try:
        return _core.choose_gpu(None)
    except _core.CudaError:
        return None


class _Functions(dict[int, tuple[int, int, int]]):
    """A kernel on each GPU that has run it."""

    def __init__(self, source: str, name: str, options: tuple[str, ...]) -> None:
        self._request = source, (name, _signature.question(name)), options
        self._first_gpu = default_gpu()
        self.first = _nvrtc.compile_for(self._first_gpu, *self._request)

    def __missing__(self, gpu: int) -> tuple[int, int, int]:
        program = self.first if gpu == self._first_gpu else _nvrtc.compile_for(gpu, *self._request)
        return self.setdefault(gpu, _nvrtc.load(gpu, program.image, program.symbols[0]))


class Kernel:
    """A `__global__` function of CUDA C++, compiled now. `kernel[grid, block](*args)` launches it.

    `name` may have namespaces and template arguments, and `options` go to NVRTC. A third size is
    the dynamic shared memory in bytes. Arguments are checked against the signature. NumPy arrays go
    to the GPU, and come back if their pointer is not const. A launch on device arrays does not wait
    unless the kernel prints, or `debug` is set, which makes a write outside an array an IndexError.

    >>> twice = gp.Kernel("__global__ void twice(float *x) { x[threadIdx.x] *= 2; }", "twice")
    >>> x = np.float32([1, 2, 3])
    >>> twice[1, 3](x)
    >>> x
    array([2., 4., 6.], dtype=float32)
    """

    __module__ = "gpuprim"

    source: str
    name: str
    log: str
    """The compiler's warnings."""
    __iter__ = None

    def __init__(
        self, source: str, name: str, options: Iterable[str] = (), *, debug: bool = False
    ) -> None:
        if isinstance(options, str):
            raise TypeError(f"options must be a sequence of strings, such as [{options!r}]")
        self.source, self.name, self.options, self.debug = source, name, tuple(options), debug
        if not all(isinstance(text, str) for text in (source, name, *self.options)):
            raise TypeError("the source, the name and each option must be strings")
        functions = _Functions(source, name, self.options + ("-lineinfo",) * debug)
        self.log = functions.first.log
        self._prints = b"vprintf" in functions.first.image
        self._parameters = _signature.read(functions.first.symbols[1])
        labels = tuple(
            f"argument {place} of {name} is {parameter.describe()}"
            for place, parameter in enumerate(self._parameters, 1)
        )
        packed = array.array("i", sum(self._parameters, ())).tobytes()
        self._described = name, packed, labels, functions

    def __repr__(self) -> str:
        types = (parameter.describe().partition(",")[0] for parameter in self._parameters)
        return f"<gpuprim.Kernel {self.name}({', '.join(types)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Kernel, debug=self.debug), (self.source, self.name, self.options)

    def __call__(self, *arguments: Any) -> None:
        raise TypeError(f"a launch needs sizes, as in {self.name}[grid, block](...)")

    def __getitem__(self, sizes: tuple[Any, ...]) -> Callable[..., None]:
        return partial(self._launch, sizes)

    def _launch(self, sizes: tuple[Any, ...], *arguments: Any, mode: int = 0) -> None:
        waits = self.debug or self._prints
        needs: tuple[str, list[int]] | None = _core.launch(
            self._described, sizes, arguments, mode | ONLY_CHECKS * waits
        )
        if needs is None:
            return
        with (
            _staging.staged(self.name, self._parameters, arguments, *needs, self.debug) as copies,
            _staging.printing(self._prints),
        ):
            _core.launch(self._described, sizes, copies, mode | WAITS * waits)
