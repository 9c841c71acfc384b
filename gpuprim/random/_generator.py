"""The public generator."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _devices
from gpuprim._ops._create import empty
from gpuprim.random import _draws, _sampling, _seeding

if TYPE_CHECKING:
    from gpuprim._core import DeviceArray
    from gpuprim._types import ArrayLike, DType, Out, Shape

_PICKLE_VERSION = 1
# A SeedSequence counts its children with no lock of its own.
_spawning = threading.Lock()


class Generator:
    """A stream of random numbers on one device, as `np.random.Generator`. See `default_rng`.

    Results are DeviceArrays, and 0-d for `size=None`. Their bits are the same everywhere. A call
    waits for the GPU only where it says so, and one that refuses its arguments draws nothing.
    """

    __slots__ = ("__weakref__", "_sequence", "_words")
    __module__ = "gpuprim.random"
    _sequence: np.random.SeedSequence | None
    _words: DeviceArray

    def __init__(self, seed: Any = None, device: str | None = None) -> None:
        if isinstance(seed, Generator):
            self._words, self._sequence = _seeding.take_over(seed._words, device), seed._sequence
        else:
            state, self._sequence = _seeding.from_seed(seed)
            self._words = _seeding.upload(state, device)

    def __repr__(self) -> str:
        return f"Generator(PCG64, device={self.device!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        sequence = None if self._sequence is None else self._sequence.state
        state = tuple(_seeding.download(self._words))
        return _unpickle, (_PICKLE_VERSION, state, sequence, self.device)

    @property
    def device(self) -> str:
        """Where the generator's state and its results are.

        >>> gp.random.default_rng(0, device="cpu").device
        'cpu'
        """
        return self._words.device

    def to_numpy(self) -> np.random.Generator:
        """A NumPy generator that goes on from the same state, as a copy. It waits.

        For numbers that are independent of this generator's, use `spawn(1)[0].to_numpy()`.

        >>> rng = gp.random.default_rng(0)
        >>> rng.to_numpy().random() == float(rng.random())
        True
        """
        return _seeding.to_numpy(_seeding.download(self._words), self._sequence)

    def spawn(self, n_children: int) -> list[Generator]:
        """Independent generators on the same device: those that NumPy's `spawn` gives. It waits.

        >>> [int(child.integers(100)) for child in gp.random.default_rng(0).spawn(2)]
        [80, 66]
        """
        if self._sequence is None:
            raise TypeError("this generator's seed was no SeedSequence, so it cannot spawn")
        with _spawning:
            seeds = self._sequence.spawn(n_children)
        return [Generator(seed, self.device) for seed in seeds]

    def random(self, size: Shape | None = None, dtype: DType = np.float64, out: Out = None) -> Any:
        """Uniform float64 or float32 in [0, 1): exactly NumPy's numbers.

        `out` is a contiguous array of that dtype. One on the host makes the call wait.

        >>> gp.random.default_rng(0).random(3).to_numpy()
        array([0.63696169, 0.26978671, 0.04097352])
        """
        return _draws.standard(self._words, _draws.UNIFORM, size, dtype, out)

    def uniform(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Shape | None = None
    ) -> Any:
        """Uniform float64 from `low` to `high`: exactly NumPy's numbers.

        The bounds broadcast. It waits if they are arrays, to check or upload them.

        >>> gp.random.default_rng(0).uniform(-1, 1, 3).to_numpy()
        array([ 0.27392337, -0.46042657, -0.91805295])
        """
        return _draws.uniform(self._words, low, high, size)

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Shape | None = None,
        dtype: DType = np.int64,
        endpoint: bool = False,
    ) -> Any:
        """Uniform integers from `low` to `high`, or from 0 to `low` if that is the only bound.

        `high` itself comes only with `endpoint`. With single bounds and a dtype of 32 or 64 bits,
        these are exactly NumPy's numbers. The bounds broadcast. It waits if they are arrays.

        >>> gp.random.default_rng(0).integers(1, 7, 5).to_numpy()
        array([6, 4, 4, 2, 2])
        """
        if high is None:
            low, high = 0, low
        return _draws.integers(self._words, low, high, size, dtype, not endpoint)

    def standard_normal(
        self, size: Shape | None = None, dtype: DType = np.float64, out: Out = None
    ) -> Any:
        """Normal float64 or float32, of mean 0 and variance 1. `out` is as for `random`.

        >>> round(float(gp.random.default_rng(0).standard_normal(10_000, np.float32).std()), 1)
        1.0
        """
        return _draws.standard(self._words, _draws.NORMAL, size, dtype, out)

    def normal(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Shape | None = None
    ) -> Any:
        """Normal float64, of mean `loc` and standard deviation `scale`.

        The parameters broadcast. It waits if they are arrays, to check or upload them.

        >>> gp.random.default_rng(0).normal([10, 20], 0.1).to_numpy().round()
        array([10., 20.])
        """
        loc, scale = _draws.real(loc, "loc"), _draws.real(scale, "scale")
        return _draws.scaled(self._words, _draws.NORMAL, loc, scale, size)

    def exponential(self, scale: ArrayLike = 1.0, size: Shape | None = None) -> Any:
        """Exponential float64, of mean `scale`. It waits if that is an array.

        >>> round(float(gp.random.default_rng(0).exponential(5, 10_000).mean()))
        5
        """
        scale = _draws.real(scale, "scale")
        return _draws.scaled(self._words, _draws.EXPONENTIAL, 0.0, scale, size)

    def permutation(self, x: int | ArrayLike, axis: int = 0) -> DeviceArray:
        """The int64s below `x` in random order, or a copy of an array shuffled along an axis.

        >>> gp.sort(gp.random.default_rng(0).permutation(4)).to_numpy()
        array([0, 1, 2, 3])
        """
        return _sampling.permutation(self._words, x, axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Shuffles an array along an axis, or a list, in place. It waits for one on the host.

        >>> rows = gp.arange(6).reshape(3, 2)
        >>> gp.random.default_rng(0).shuffle(rows)
        >>> sorted(rows.to_numpy().tolist())
        [[0, 1], [2, 3], [4, 5]]
        """
        _sampling.shuffle(self._words, x, axis)

    def choice(
        self,
        a: int | ArrayLike,
        size: Shape | None = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """A sample along an axis of `a`, or of the int64s below it, with probabilities `p`.

        The sample is in random order whatever `shuffle` says. It waits to check `p`, and for a
        small sample of a large population without replacement.

        >>> gp.random.default_rng(0).choice([7, 8, 9], 4, p=[0, 1, 0]).to_numpy()
        array([8, 8, 8, 8])
        """
        return _sampling.choice(self._words, a, size, replace, p, axis)


def default_rng(seed: Any = None, device: str | None = None) -> Generator:
    """A generator on a device, which starts where `np.random.default_rng(seed)` does. It waits.

    `seed` is anything that NumPy takes. One of gpuprim's generators is returned itself, unless
    `device` names another. Otherwise a generator hands over its next numbers and jumps far ahead,
    so that no number is drawn twice.

    >>> ours, theirs = gp.random.default_rng(42), np.random.default_rng(42)
    >>> np.array_equal(ours.random(1000), theirs.random(1000))
    True
    """
    if isinstance(seed, Generator) and (
        device is None or empty(0, device=device).device == seed.device
    ):
        return seed
    return Generator(seed, device)


def _unpickle(version: int, *stored: Any) -> Generator:
    """Stored pickles name this function, and what a version stores may never change."""
    if version != _PICKLE_VERSION:
        raise ValueError(f"this generator was pickled in format {version}, by a later gpuprim")
    state, sequence, device = stored
    is_present = device == "cpu" or device in _devices.devices()
    generator = Generator.__new__(Generator)
    generator._sequence = None if sequence is None else np.random.SeedSequence(**sequence)
    generator._words = _seeding.upload(_seeding.State(*state), device if is_present else None)
    return generator


_unpickle.__module__ = Generator.__module__
