"""What a communication hook needs to know of its DistributedDataParallel, and is not told."""

from __future__ import annotations

import gc
import weakref
from typing import TYPE_CHECKING, Any

import torch
from torch.nn.parallel import DistributedDataParallel

if TYPE_CHECKING:
    from collections.abc import Callable


def _wrappers_of(parameter: Any) -> list[Any]:
    """A hook gets only parameters, which do not refer to their module, so this searches."""
    return [
        one
        for one in gc.get_objects()
        if issubclass(type(one), DistributedDataParallel)
        and hasattr(one, "_comm_hooks")
        and any(own is parameter for own in one.parameters())
    ]


def _wrapper_of(parameter: Any, state: object) -> Any:
    """Models may share a parameter, and then the one whose hook has this state is preferred."""
    wrappers = _wrappers_of(parameter)
    if not wrappers and gc.get_freeze_count() > 0:  # gc.freeze() hides objects
        gc.unfreeze()
        wrappers = _wrappers_of(parameter)
        gc.freeze()
    return max(wrappers, key=lambda one: any(s is state for _, s in one._comm_hooks), default=None)


def in_backward() -> bool:
    """Not so on a rank that has run out of input within `join()`, which only answers the others."""
    return bool(torch._C._current_graph_task_id() >= 0)


def after_backward(callback: Callable[[], None]) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(callback)


def layout_of(parameter: Any) -> list[list[int]]:
    """A bucket holds a gradient in the order of its parameter's memory."""
    return [list(parameter.shape), list(parameter.stride())]


def size_in_bucket(parameter: Any) -> int:
    """Complex gradients arrive as pairs of reals."""
    return int(parameter.numel()) * (2 if parameter.is_complex() else 1)


class Model:
    """The model that has this parameter. It has no names if the hook is not called by DDP."""

    def __init__(self, parameter: Any, state: object) -> None:
        wrapper = _wrapper_of(parameter, state)
        # The wrapper holds the hook's state from C++, where a cycle would never be collected.
        self._wrapper = (lambda: None) if wrapper is None else weakref.ref(wrapper)
        named = () if wrapper is None else wrapper.module.named_parameters()
        # torch.compile adds a level to the names.
        self.names: dict[Any, str] = {p: name.replace("_orig_mod.", "") for name, p in named}
        self._watched: set[int] = set()
        self._idle: set[int] = set()

    @property
    def skips_buckets(self) -> bool:
        return bool(getattr(self._wrapper(), "skip_all_reduce_unused_params", False))

    @property
    def averages_over_active_ranks(self) -> bool:
        return not getattr(self._wrapper(), "_divide_by_initial_world_size", True)

    def was_used(self, parameter: Any) -> bool:
        """Whether a backward pass may have reached it since this was last asked. Its gradient
        does not tell, as that can be left over from an earlier pass."""
        if not getattr(self._wrapper(), "find_unused_parameters", False):
            return True
        idle, key = self._idle, id(parameter)
        answer = key not in idle
        if parameter.requires_grad and key not in self._watched:
            handle = parameter.register_post_accumulate_grad_hook(lambda _: idle.discard(key))
            weakref.finalize(self, handle.remove)
            self._watched.add(key)
        if key in self._watched:
            idle.add(key)
        return answer
