"""An encoder that keeps its residual and adapts its threshold."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core, _reduce
from gpuprim._core import DeviceArray
from gpuprim._operands import Operands
from gpuprim.codec import _checks
from gpuprim.codec._messages import bitmap_encode, threshold_encode

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

# Stored states must open in every later release, so a change needs a new number and a migration.
_STATE_VERSION = 1
_STATE_KEYS = {"version", "threshold", "sparsity", "clip", "decay", "last_sparsity", "residual"}
# The threshold stays a normal float32, however long it rises or falls.
_LEAST_THRESHOLD, _MOST_THRESHOLD = 2.0**-125, 2.0**127


class Encoder:
    """Compresses a stream of gradients, keeping what it has not yet sent.

    After each message, the threshold is multiplied by `decay` if the share of elements that reached
    it was below the `sparsity` band, and divided by it if above. The residual is then limited to
    `clip` thresholds. With `clip=None`, the messages and the residual add up to the gradients.

    >>> encoder = gp.codec.Encoder(0.5, clip=None)
    >>> gp.codec.decode(encoder.encode(np.float32([0.25, 2]))), encoder.residual
    (array([0. , 0.5], dtype=float32), array([0.25, 1.5 ], dtype=float32))
    """

    threshold: float
    """For the next message."""
    residual: Any
    """Where the last gradient was, in at least float32. None before the first."""
    last_sparsity: float | None
    """The share of elements that reached the threshold in the last message."""

    def __init__(
        self,
        threshold: float = 1e-4,
        *,
        sparsity: tuple[float, float] = (1e-4, 1e-2),
        clip: float | None = 5.0,
        decay: float = 0.5 ** (1 / 20),
    ) -> None:
        _checks.rounded_threshold(threshold)
        if len(sparsity) != 2 or not 0 <= sparsity[0] <= sparsity[1] <= 1:
            raise ValueError(f"sparsity must be a rising pair within [0, 1], not {sparsity!r}")
        if clip is not None and not clip >= 1:
            raise ValueError(f"clip must be at least 1, or None, not {clip!r}")
        if not 0.5 <= decay < 1:
            raise ValueError(f"decay must be at least 0.5 and below 1, not {decay!r}")
        self.threshold, self.decay = float(threshold), float(decay)
        self.sparsity = float(sparsity[0]), float(sparsity[1])
        self.clip = None if clip is None else float(clip)
        self.residual = self.last_sparsity = None

    def encode(self, gradient: ArrayLike, *, device: str | None = None) -> Any:
        """Adds the gradient to the residual, and returns a message in the smaller format.

        It waits for the GPU. If it raises, as it does for inf or NaN, nothing has changed.
        """
        with Operands(gradient) as (values,):
            total = self._added(values, device)
        ends = [end(total, device=device) for end in (_reduce.min, _reduce.max) if total.size > 0]
        sizes = [abs(float(end)) for end in ends]
        if not all(map(math.isfinite, sizes)):
            raise FloatingPointError("the gradient holds inf or NaN, or overflows the residual")

        hits = _core.count_hits(total, _checks.rounded_threshold(self.threshold), device)
        is_sparse = hits + _checks.HEADER_WORDS <= _checks.bitmap_words(total.size)
        message = (threshold_encode if is_sparse else bitmap_encode)(
            total, self.threshold, device=device
        )
        sparsity = hits / max(total.size, 1)
        threshold = self._adapted(sparsity)
        if self.clip is not None and max(sizes, default=0) > self.clip * threshold:
            _core.ufunc("minimum", total, device, total, self.clip * threshold)
            _core.ufunc("maximum", total, device, total, -self.clip * threshold)
        self.residual, self.threshold, self.last_sparsity = total, threshold, sparsity
        return message

    def _added(self, values: Any, device: str | None) -> Any:
        """A new array, so that the state can change in one step at the end."""
        _checks.check_floats(values.dtype, "the gradient")
        _checks.check_size(values.size)
        dtype = np.dtype(np.float64 if values.itemsize == 8 else np.float32)
        residual = self.residual
        if residual is None:
            return _core.astype(values, dtype, True, None, device)
        if residual.shape != values.shape:
            raise ValueError(
                f"the gradient has shape {values.shape}, not {residual.shape} as before"
            )
        if isinstance(values, DeviceArray):
            return _core.to_device(residual, values.device) + values
        return np.asarray(_core.ufunc("add", None, device, np.asarray(residual), values))

    def _adapted(self, sparsity: float) -> float:
        if sparsity < self.sparsity[0]:
            return max(self.threshold * self.decay, _LEAST_THRESHOLD)
        if sparsity > self.sparsity[1]:
            return min(self.threshold / self.decay, _MOST_THRESHOLD)
        return self.threshold

    def state_dict(self) -> dict[str, Any]:
        """The settings and the state as plain values, with a NumPy copy of the residual."""
        residual = None if self.residual is None else np.array(self.residual)
        plain = {key: getattr(self, key) for key in sorted(_STATE_KEYS - {"version", "residual"})}
        return {"version": _STATE_VERSION, **plain, "residual": residual}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes over the settings and the state, and continues bit for bit."""
        if state.get("version") != _STATE_VERSION:
            raise ValueError(
                f"the state has version {state.get('version')!r}, not {_STATE_VERSION}"
            )
        if missing := _STATE_KEYS - set(state):
            raise ValueError(f"the state lacks {', '.join(sorted(missing))}")
        loaded = Encoder(
            state["threshold"], sparsity=state["sparsity"], clip=state["clip"], decay=state["decay"]
        )
        loaded.last_sparsity = state["last_sparsity"]
        if state["residual"] is not None:
            loaded.residual = np.array(state["residual"])
            _checks.check_floats(loaded.residual.dtype, "the state's residual")
        vars(self).update(vars(loaded))

    def __copy__(self) -> Encoder:
        """It shares the residual, which `encode` replaces and never changes."""
        twin = Encoder()
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return self.state_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state)
