"""The threshold codec as a communication hook for PyTorch's DistributedDataParallel."""

# DistributedDataParallel compares the hook's annotations with the real types, so they are not text.
import contextlib
import copy
import dataclasses
import itertools
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

import gpuprim as gp
from gpuprim.torch import _ddp

# Stored states must open in every later release, so a change needs a new number and a migration.
_STATE_VERSION = 2
_STATE_KEYS = {"version", "rank", "new", "encoders", "parameters", "bytes"}
# In place of a message's length.
_OVERFLOWED = -1


def _with_residuals(states: list[dict[str, Any]], convert: Any) -> list[dict[str, Any]]:
    return [
        s if s["residual"] is None else s | {"residual": convert(s["residual"])} for s in states
    ]


def _migrated(state: dict[str, Any]) -> dict[str, Any]:
    if state.get("version") == 1:  # which knows parameters only by the order of their arrival
        numbers = range(len(state.get("encoders", ())))
        state = state | {"version": 2, "parameters": [[number, None] for number in numbers]}
    if state.get("version") != _STATE_VERSION:
        raise ValueError(f"the state has version {state.get('version')!r}, not {_STATE_VERSION}")
    if missing := _STATE_KEYS - set(state):
        raise ValueError(f"the state lacks {', '.join(sorted(missing))}")
    return state


@dataclasses.dataclass
class _Step:
    """One backward pass. What it makes of the encoders counts only if it ends with no overflow."""

    encoders: dict[Any, gp.codec.Encoder] = dataclasses.field(default_factory=dict)
    buffers: list[Any] = dataclasses.field(default_factory=list)
    last_index: int = -1
    has_overflowed: bool = False


class ThresholdHookState:
    """One rank's `gp.codec.Encoder` for each parameter of one model, with these `options`.

    With a `grad_scaler`, residuals are kept unscaled, so they stay right when its scale changes.
    `bytes_sent` and `bytes_uncompressed` count what this rank has sent, and would have.

    >>> ThresholdHookState(sparsity=(0, 0.01)).state_dict()["encoders"]
    []
    """

    def __init__(
        self,
        process_group: Any = None,
        threshold: float | None = None,
        *,
        grad_scaler: Any = None,
        **options: Any,
    ) -> None:
        self.process_group, self.grad_scaler = process_group, grad_scaler
        self.bytes_sent = self.bytes_uncompressed = 0
        self._new = gp.codec.Encoder(threshold, **options)
        # These go by a parameter's name. Where that is unknown, they go by its number of arrival.
        self._encoders: dict[str | int, gp.codec.Encoder] = {}
        self._layouts: dict[str | int, Any] = {}
        self._numbers: dict[Any, int] = {}
        self._model: _ddp.Model | None = None
        self._is_bound = False
        self._step = _Step()

    def _rank(self) -> int | None:
        return dist.get_rank(self.process_group) if dist.is_initialized() else None

    def state_dict(self) -> dict[str, Any]:
        """This rank's state, in values that `torch.load` accepts. Each rank saves its own."""
        encoders = [encoder.state_dict() for encoder in self._encoders.values()]
        return {
            "version": _STATE_VERSION,
            "rank": self._rank(),
            "new": self._new.state_dict(),
            "encoders": _with_residuals(encoders, torch.from_numpy),
            "parameters": [[key, self._layouts[key]] for key in self._encoders],
            "bytes": [self.bytes_sent, self.bytes_uncompressed],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Continues bit for bit. The next backward pass raises if the state is another model's."""
        state = _migrated(state)
        if None not in (state["rank"], self._rank()) and state["rank"] != self._rank():
            raise ValueError(
                f"this is rank {self._rank()}, but the state is rank {state['rank']}'s"
            )
        saved = _with_residuals(state["encoders"], lambda tensor: tensor.cpu())
        new, *encoders = [gp.codec.Encoder() for _ in range(len(saved) + 1)]
        for encoder, values in zip([new, *encoders], [state["new"], *saved], strict=True):
            encoder.load_state_dict(values)
        layouts = dict(state["parameters"])
        if len(layouts) != len(encoders):
            raise ValueError(
                f"the state has {len(encoders)} encoders for {len(layouts)} parameters"
            )
        self.bytes_sent, self.bytes_uncompressed = state["bytes"]
        self._new, self._encoders = new, dict(zip(layouts, encoders, strict=True))
        self._layouts, self._is_bound, self._step = layouts, False, _Step()

    def __getstate__(self) -> dict[str, Any]:
        """The copy has the default process group, and the scaler that is pickled along with it."""
        ours = vars(ThresholdHookState())
        added = {key: value for key, value in vars(self).items() if key not in ours}
        return self.state_dict() | {"grad_scaler": self.grad_scaler, "attributes": added}

    def __setstate__(self, state: dict[str, Any]) -> None:
        ThresholdHookState.__init__(self, grad_scaler=state["grad_scaler"])
        vars(self).update(state.get("attributes", {}))
        self.load_state_dict(state)

    def _bind(self, parameters: list[Any]) -> _ddp.Model:
        """The model of a bucket. A new or newly loaded state takes the first that fits it."""
        if self._model is None or not (self._is_bound or parameters[0] in self._numbers):
            self._model, self._numbers = _ddp.Model(parameters[0], self), {}
        names = self._model.names
        if not self._is_bound:
            own = {name: _ddp.layout_of(parameter) for parameter, name in names.items()}
            for name, layout in self._layouts.items():
                if isinstance(name, str) and own.get(name) != layout:
                    raise ValueError(
                        f"the hook's state has a residual for {name!r} with the shape and strides "
                        f"{layout}, but the model has {own.get(name, 'no such parameter')}"
                    )
            self._is_bound = True
        if names and any(parameter not in names for parameter in parameters):
            raise ValueError(
                "this ThresholdHookState holds another model's residuals: give each model its own, "
                "or hand the residuals over with load_state_dict"
            )
        for parameter in parameters:
            self._numbers.setdefault(parameter, len(self._numbers))
        return self._model

    def _key(self, parameter: Any) -> str | int:
        names = {} if self._model is None else self._model.names
        return names.get(parameter, self._numbers[parameter])

    def _encoder_for(self, parameter: Any) -> gp.codec.Encoder:
        """A copy, for a step to advance."""
        number, size = self._numbers[parameter], _ddp.size_in_bucket(parameter)
        encoder = self._encoders.get(number, self._encoders.get(self._key(parameter), self._new))
        if encoder.residual is not None and encoder.residual.shape != (size,):
            raise ValueError(
                f"the hook's state has a residual of {encoder.residual.size} values for "
                f"{self._key(parameter)!r}, which has {size}: a state without names needs the "
                "model and the arguments to DDP that it was saved with"
            )
        return copy.copy(encoder)

    def _finish_step(self) -> None:
        step, self._step = self._step, _Step()
        if step.has_overflowed:
            return
        encoders, layouts = dict(self._encoders), dict(self._layouts)
        for parameter, encoder in step.encoders.items():
            key = self._key(parameter)
            if key != (number := self._numbers[parameter]):
                encoders.pop(number, None)
            encoders[key], layouts[key] = encoder, _ddp.layout_of(parameter)
        self._encoders, self._layouts = encoders, layouts


def _gather(own: Any, state: ThresholdHookState) -> Any:
    everyone = [torch.empty_like(own) for _ in range(dist.get_world_size(state.process_group))]
    dist.all_gather(everyone, own, state.process_group)
    state.bytes_sent += own.nbytes
    return torch.stack(everyone).cpu().numpy()


def _exchange(
    messages: list[Any], lengths: list[list[int]], device: Any, state: ThresholdHookState
) -> list[list[Any]]:
    """Each rank's messages, given their lengths. They travel padded to the longest."""
    own = [torch.from_dlpack(message) for message in messages if message is not None]
    spare = max(1, *map(sum, lengths)) - sum(map(len, own))
    rows = _gather(torch.cat([*own, torch.zeros(spare, dtype=torch.int32, device=device)]), state)
    return [
        np.split(row, list(itertools.accumulate(sizes)))[:-1]
        for row, sizes in zip(rows, lengths, strict=True)
    ]


def _parts(flat: Any, sizes: list[int]) -> list[Any]:
    whole = gp.to_device(flat) if flat.is_cuda else flat.numpy()
    ends = list(itertools.accumulate(sizes, initial=0))
    return [whole[first:end] for first, end in itertools.pairwise(ends)]


def _encode(
    encoders: list[gp.codec.Encoder], gradients: Any, sizes: list[int]
) -> tuple[list[Any], list[int]]:
    """The messages and their lengths. A gradient of zeros has none."""
    are_nonzero = torch.stack([part.any() for part in gradients.split(sizes)]).tolist()
    try:
        messages = [
            encoder.encode(part, device=str(gradients.device)) if is_nonzero else None
            for encoder, part, is_nonzero in zip(
                encoders, _parts(gradients, sizes), are_nonzero, strict=True
            )
        ]
    except FloatingPointError:
        return [], [_OVERFLOWED] * len(sizes)
    return messages, [0 if message is None else len(message) for message in messages]


def _narrow(mean: Any, buffer: Any, scale: float, sizes: list[int]) -> list[Any]:
    """Rounds into a 16-bit buffer, and gives what that loses of each gradient."""
    most = torch.finfo(buffer.dtype).max
    buffer.copy_(mean.clamp(-most, most))
    return _parts((mean - buffer) / scale, sizes)


def _average(
    state: ThresholdHookState, model: _ddp.Model, parameters: list[Any], buffer: Any
) -> bool:
    """Replaces the gradients with the mean of what all ranks sent, unless one is not finite."""
    device, ranks = buffer.device, dist.get_world_size(state.process_group)
    sizes = [_ddp.size_in_bucket(parameter) for parameter in parameters]
    encoders = [state._encoder_for(parameter) for parameter in parameters]
    scale = 1.0 if state.grad_scaler is None else state.grad_scaler.get_scale()
    wide = buffer.to(torch.promote_types(buffer.dtype, torch.float32)) / scale
    if model.averages_over_active_ranks:
        active = _gather(torch.tensor([int(_ddp.in_backward())], device=device), state).sum()
        wide *= ranks / int(active)

    messages, own_lengths = _encode(encoders, wide, sizes)
    own_uses = [int(model.was_used(parameter)) for parameter in parameters]
    news = _gather(torch.tensor([own_lengths, own_uses], dtype=torch.int32, device=device), state)
    lengths, are_used = news[:, 0], news[:, 1].any(0)
    if (lengths == _OVERFLOWED).any():
        return False
    everyone = _exchange(messages, lengths.tolist(), device, state)

    wide.zero_()
    parts = _parts(wide, sizes)
    for theirs in everyone:
        for message, part in zip(theirs, parts, strict=True):
            if len(message) > 0:
                gp.codec.decode(message, part, device=str(device))
    mean = wide * (scale / ranks)
    # DDP wants no result for a parameter that no rank used, so its gradient and its residual stay.
    results, given = mean.split(sizes), buffer.split(sizes)
    for k in np.flatnonzero(~are_used):
        results[k].copy_(given[k])
    if not mean.isfinite().all():
        return False
    if buffer.dtype == mean.dtype:
        buffer.copy_(mean)
    else:
        # Every rank keeps the whole loss, so that their mean is that loss.
        losses = _narrow(mean, buffer, scale, sizes)
        for k in np.flatnonzero(are_used & lengths.any(0)):
            encoders[k].residual = encoders[k]._added(losses[k], str(device))
    state._step.encoders |= {parameters[k]: encoders[k] for k in np.flatnonzero(are_used)}
    return True


def threshold_hook(
    state: ThresholdHookState, bucket: dist.GradBucket
) -> torch.futures.Future[torch.Tensor]:
    """For `model.register_comm_hook(ThresholdHookState(), threshold_hook)`.

    Every rank gets the same bits: the mean of the decoded messages. If a gradient holds inf or NaN
    on any rank, all ranks get NaN, so a GradScaler skips the step, and no residual changes.

    >>> state = ThresholdHookState()
    >>> model.register_comm_hook(state, threshold_hook)  # doctest: +SKIP
    """
    buffer, parameters = bucket.buffer(), bucket.parameters()
    if buffer.is_sparse:
        raise TypeError("threshold_hook takes only dense gradients: make layers with sparse=False")
    reals = torch.view_as_real(buffer).flatten() if buffer.is_complex() else buffer
    model = state._bind(parameters)
    if bucket.index() <= state._step.last_index:  # the pass before was broken off
        state._step = _Step()
    step = state._step
    if model.skips_buckets and step.last_index < 0 and _ddp.in_backward():
        _ddp.after_backward(state._finish_step)  # as the last bucket may never come
    step.last_index = bucket.index()
    step.buffers.append(reals)
    state.bytes_uncompressed += buffer.nbytes

    on_stream = gp.Stream(torch.cuda.current_stream(buffer.device)) if buffer.is_cuda else None
    with on_stream or contextlib.nullcontext():
        step.has_overflowed |= not _average(state, model, parameters, reals)
    # What earlier buckets sent is still in the residuals, so no optimizer may apply it.
    while step.has_overflowed and step.buffers:
        step.buffers.pop().fill_(float("nan"))
    if bucket.is_last():
        state._finish_step()
    future = torch.futures.Future(devices=[buffer.device] if buffer.is_cuda else None)
    future.set_result(buffer)
    return future
