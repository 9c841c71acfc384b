"""Between NumPy's seeds and bit generators, and the state that lives on a device."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._core import DeviceArray

# The uint64s of a gp_generator (csrc/core/random.h). Only kernels use those after the first five.
_WORDS = 9
# The draws that `PCG64.jumped` skips: the period times the golden ratio's fraction, so that any
# number of jumps land far apart.
_JUMP = 0x9E3779B97F4A7C15F39CC0605CEDC835


class State(NamedTuple):
    """PCG64's two 128-bit numbers, and the half of a word that a 32-bit draw left over."""

    state: int
    increment: int
    spare: int | None


def from_seed(seed: Any) -> tuple[State, np.random.SeedSequence | None]:
    """Where `np.random.default_rng(seed)` starts, and the sequence that it spawns from.

    NumPy shares the state of a generator that is given as a seed. A device cannot, so the given one
    jumps far ahead, and the two never draw the same numbers.
    """
    if isinstance(seed, _core.DeviceArray):
        seed = seed.to_numpy()[()]
    bits = np.random.default_rng(seed).bit_generator
    if not isinstance(bits, np.random.PCG64):
        warnings.warn(
            f"gp.random has only PCG64, and seeds that from this {type(bits).__name__}, so its "
            "numbers are not NumPy's. An integer seed or a PCG64 gives the same numbers.",
            RuntimeWarning,
            stacklevel=3,
        )
        bits = np.random.PCG64(bits.random_raw(4))
    given: Any = bits.state
    spare = given["uinteger"] if given["has_uint32"] else None
    state = State(given["state"]["state"], given["state"]["inc"], spare)
    if isinstance(seed, np.random.Generator | np.random.BitGenerator):
        bits.advance(_JUMP)
    return state, bits.seed_seq if isinstance(bits.seed_seq, np.random.SeedSequence) else None


def to_numpy(state: State, sequence: np.random.SeedSequence | None) -> np.random.Generator:
    bits = np.random.PCG64(sequence)
    bits.state = {
        "bit_generator": "PCG64",
        "state": {"state": state.state, "inc": state.increment},
        "has_uint32": int(state.spare is not None),
        "uinteger": state.spare or 0,
    }
    return np.random.Generator(bits)


def take_over(words: DeviceArray, device: str | None) -> DeviceArray:
    """A state that goes on from this one, which jumps ahead as in `from_seed`."""
    source = to_numpy(download(words), None)
    taken = upload(from_seed(source)[0], device)
    words[...] = upload(from_seed(source)[0], words.device)
    return taken


def upload(state: State, device: str | None) -> DeviceArray:
    """This waits, and so fails during a graph's capture, where each replay would seed it again."""
    spare = 0 if state.spare is None else 2**32 | state.spare
    packed = state.increment | state.state << 128 | spare << 256
    return _core.to_device(np.frombuffer(packed.to_bytes(8 * _WORDS, "little"), np.uint64), device)


def download(words: DeviceArray) -> State:
    packed = words.to_numpy().tobytes()
    increment, state = (int.from_bytes(packed[at : at + 16], "little") for at in (0, 16))
    return State(state, increment, int.from_bytes(packed[32:36], "little") if packed[36] else None)
