"""The threshold codec as a communication hook for PyTorch's DistributedDataParallel."""

# DistributedDataParallel compares the hook's annotations with the real types, so they are not text.
import contextlib
import copy
import itertools
from typing import Any

import numpy as np

import gpuprim as gp
from gpuprim import _libraries

_libraries.require("torch", "torch")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402

__all__ = ["ThresholdHookState", "threshold_hook"]

# Stored states must open in every later release, so a change needs a new number and a migration.
_STATE_VERSION = 1
# In place of a message's length.
_OVERFLOWED = -1


def _with_residuals(states: list[dict[str, Any]], convert: Any) -> list[dict[str, Any]]:
    return [
        s if s["residual"] is None else s | {"residual": convert(s["residual"])} for s in states
    ]


class ThresholdHookState:
    """One rank's `gp.codec.Encoder` for each parameter. `threshold` and `options` are theirs.

    With a `grad_scaler`, residuals are kept unscaled, so they stay right when its scale changes.
    `bytes_sent` and `bytes_uncompressed` count what this rank has sent, and would have.

    >>> ThresholdHookState(threshold=0.01, clip=None).state_dict()["encoders"]
    []
    """

    def __init__(
        self,
        process_group: Any = None,
        threshold: float = 1e-4,
        *,
        grad_scaler: Any = None,
        **options: Any,
    ) -> None:
        self.process_group, self.grad_scaler = process_group, grad_scaler
        self.bytes_sent = self.bytes_uncompressed = 0
        self._new = gp.codec.Encoder(threshold, **options)
        # Buckets are rebuilt after the first step, so parameters are numbered as they first come.
        self._numbers: dict[Any, int] = {}
        self._encoders: dict[int, gp.codec.Encoder] = {}
        # What this step has made of them, until its last bucket shows that it counts.
        self._advanced: dict[int, gp.codec.Encoder] = {}
        self._overflowed = False

    def _rank(self) -> int | None:
        return dist.get_rank(self.process_group) if dist.is_initialized() else None

    def state_dict(self) -> dict[str, Any]:
        """This rank's state, in values that `torch.load` accepts. Each rank saves its own."""
        encoders = [self._encoders[number].state_dict() for number in sorted(self._encoders)]
        return {
            "version": _STATE_VERSION,
            "rank": self._rank(),
            "new": self._new.state_dict(),
            "encoders": _with_residuals(encoders, torch.from_numpy),
            "bytes": [self.bytes_sent, self.bytes_uncompressed],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Continues bit for bit, given the same model and the same arguments to DDP."""
        if state.get("version") != _STATE_VERSION:
            raise ValueError(
                f"the state has version {state.get('version')!r}, not {_STATE_VERSION}"
            )
        if None not in (state["rank"], self._rank()) and state["rank"] != self._rank():
            raise ValueError(
                f"this is rank {self._rank()}, but the state is rank {state['rank']}'s"
            )
        saved = _with_residuals(state["encoders"], lambda tensor: tensor.cpu().numpy())
        encoders = [gp.codec.Encoder() for _ in range(len(saved) + 1)]
        for encoder, values in zip(encoders, [state["new"], *saved], strict=True):
            encoder.load_state_dict(values)
        self._new, self._encoders = encoders[0], dict(enumerate(encoders[1:]))
        self.bytes_sent, self.bytes_uncompressed = state["bytes"]

    def __getstate__(self) -> dict[str, Any]:
        """The copy has the default process group, and the scaler that is pickled along with it."""
        return self.state_dict() | {"grad_scaler": self.grad_scaler}

    def __setstate__(self, state: dict[str, Any]) -> None:
        ThresholdHookState.__init__(self, grad_scaler=state["grad_scaler"])
        self.load_state_dict(state)

    def _encode(self, parameters: list[Any], gradients: list[Any], device: str) -> list[Any] | None:
        """None if any gradient has overflowed. A gradient that is None has no message."""
        messages = []
        for parameter, gradient in zip(parameters, gradients, strict=True):
            number = self._numbers[parameter]
            encoder = self._advanced[number] = copy.copy(self._encoders.get(number, self._new))
            try:
                messages.append(
                    None if gradient is None else encoder.encode(gradient, device=device)
                )
            except FloatingPointError:
                return None
        return messages


def _gather(own: Any, state: ThresholdHookState) -> Any:
    everyone = [torch.empty_like(own) for _ in range(dist.get_world_size(state.process_group))]
    dist.all_gather(everyone, own, state.process_group)
    state.bytes_sent += own.nbytes
    return torch.stack(everyone).cpu().numpy()


def _exchange(
    messages: list[Any] | None, count: int, device: Any, state: ThresholdHookState
) -> list[list[Any]] | None:
    """Each rank's messages, or None if any rank has none. They are padded to the longest."""
    own = (
        [_OVERFLOWED] * count
        if messages is None
        else [0 if m is None else len(m) for m in messages]
    )
    lengths = _gather(torch.tensor(own, dtype=torch.int32, device=device), state).tolist()
    if messages is None or any(row[0] == _OVERFLOWED for row in lengths):
        return None
    padding = torch.zeros(max(1, *map(sum, lengths)) - sum(own), dtype=torch.int32, device=device)
    rows = _gather(
        torch.cat([*(torch.from_dlpack(m) for m in messages if m is not None), padding]), state
    )
    return [
        np.split(row, list(itertools.accumulate(sizes)))[:-1]
        for row, sizes in zip(rows, lengths, strict=True)
    ]


def _parts(flat: Any, sizes: list[int]) -> list[Any]:
    whole = gp.to_device(flat) if flat.is_cuda else flat.numpy()
    ends = list(itertools.accumulate(sizes, initial=0))
    return [whole[first:end] for first, end in itertools.pairwise(ends)]


def _average(state: ThresholdHookState, parameters: list[Any], buffer: Any) -> bool:
    """Replaces the gradients with the mean of what all ranks sent, and tells if it is finite."""
    scale = 1.0 if state.grad_scaler is None else state.grad_scaler.get_scale()
    wide = buffer.to(torch.promote_types(buffer.dtype, torch.float32)) / scale
    sizes = [parameter.numel() for parameter in parameters]
    parts = _parts(wide, sizes)
    # DDP drops the result for a parameter that no rank used, so its residual must not drain.
    are_used = torch.stack([part.any() for part in wide.split(sizes)]).tolist()
    used = [part if is_used else None for part, is_used in zip(parts, are_used, strict=True)]
    messages = state._encode(parameters, used, str(buffer.device))
    everyone = _exchange(messages, len(parameters), buffer.device, state)
    if everyone is None:
        return False
    wide.zero_()
    for theirs in everyone:
        for message, part in zip(theirs, parts, strict=True):
            if len(message) > 0:
                gp.codec.decode(message, part, device=str(buffer.device))
    buffer.copy_(wide * (scale / len(everyone)))
    return bool(buffer.isfinite().all())


def threshold_hook(
    state: ThresholdHookState, bucket: dist.GradBucket
) -> torch.futures.Future[torch.Tensor]:
    """For `model.register_comm_hook(ThresholdHookState(), threshold_hook)`.

    Every rank gets the same bits: the mean of the decoded messages. If a gradient holds inf or NaN
    on any rank, all ranks get NaN, so a GradScaler skips the step, and no residual changes.

    >>> state = ThresholdHookState(threshold=0.01)
    >>> model.register_comm_hook(state, threshold_hook)  # doctest: +SKIP
    """
    buffer = bucket.buffer()
    if buffer.is_sparse or buffer.is_complex():
        raise TypeError("threshold_hook takes only dense, real gradients")
    parameters = bucket.parameters()
    if bucket.index() == 0:
        state._advanced, state._overflowed = {}, False
        if parameters[0] not in state._numbers:  # the model is new
            state._numbers = {}
    for parameter in parameters:
        state._numbers.setdefault(parameter, len(state._numbers))
    state.bytes_uncompressed += buffer.nbytes
    on_stream = gp.Stream(torch.cuda.current_stream(buffer.device)) if buffer.is_cuda else None
    with on_stream or contextlib.nullcontext():
        if not _average(state, parameters, buffer):
            state._overflowed = True
            buffer.fill_(float("nan"))
    if bucket.is_last():
        state._encoders |= {} if state._overflowed else state._advanced
        state._advanced = {}
    future = torch.futures.Future(devices=[buffer.device] if buffer.is_cuda else None)
    future.set_result(buffer)
    return future
