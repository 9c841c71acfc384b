"""Registering an operator with `torch.library`, and running gpuprim's functions inside its kernel.

An operator has a *kernel*, which allocates the result and fills it, and a *fake*, which only
allocates it: that is how the compiler learns its shape and dtype. The dispatcher leaves out
trailing arguments that have their defaults, so a kernel repeats those of its schema.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch.autograd.forward_ad import unpack_dual

import gpuprim as gp
from gpuprim import _core
from gpuprim._array._input import as_dtype

if TYPE_CHECKING:
    from collections.abc import Callable

    # From the device's type and an operator's arguments to those that it gets under autocast.
    Cast = Callable[..., tuple[Any, ...]]

# torch.library.custom_op would wrap each call in several more Python frames.
_LIBRARY = torch.library.Library("gpuprim", "DEF")
_HALVES = (torch.float16, torch.bfloat16)


def define(
    schema: str, kernel: Callable[..., Any], fake: Callable[..., Any], cast: Cast | None = None
) -> Any:
    """Gives the new operator of `torch.ops.gpuprim`. With no `cast`, autocast leaves it alone."""
    name = schema.partition("(")[0]
    _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    operator = getattr(torch.ops.gpuprim, name).default
    torch.library.register_fake(operator, fake, lib=_LIBRARY)
    for device in ("cpu", "cuda"):
        _LIBRARY.impl(name, kernel, device.upper())
        if cast is not None:
            autocast = partial(_call_cast, operator, cast, device)
            _LIBRARY.impl(name, autocast, f"Autocast{device.upper()}")
    return operator


def differentiate(operator: Any, save: Callable[..., None], backward: Callable[..., Any]) -> None:
    torch.library.register_autograd(operator, backward, setup_context=save, lib=_LIBRARY)


def _call_cast(operator: Any, cast: Cast, device: str, *args: Any) -> Any:
    torch.set_autocast_enabled(device, False)
    try:
        return operator(*cast(device, *args))
    finally:
        torch.set_autocast_enabled(device, True)


def to_float32(device: str, *args: Any) -> tuple[Any, ...]:
    """The cast of long sums, as for `torch.cumsum` and `torch.sum` on a GPU."""
    return tuple(arg.float() if getattr(arg, "dtype", None) in _HALVES else arg for arg in args)


def run(function: Callable[..., Any], *args: Any) -> None:
    """Calls the function on PyTorch's current stream, with a DeviceArray for each tensor.

    Nothing may keep those arrays, or use them on another stream.
    """
    if _core.call_on_tensors(torch.Tensor, function, *args):
        return
    # The same in Python, for a PyTorch that lacks DLPack's C functions.
    gpus = [arg.device for arg in args if getattr(arg, "is_cuda", False)]
    with gp.Stream(torch.cuda.current_stream(gpus[0])) if gpus else gp.Stream(device="cpu"):
        function(*(_shared(arg) if isinstance(arg, torch.Tensor) else arg for arg in args))


def _shared(tensor: Any) -> gp.DeviceArray:
    if tensor.is_floating_point() and tensor.itemsize == 1:  # which its DLPack may not know
        return gp.from_dlpack(tensor.detach().view(torch.uint8)).view(as_dtype(tensor.dtype))
    return gp.from_dlpack(tensor.detach())


def refuse_capture(name: str, tensor: Any) -> None:
    """For an operator that is about to wait for its check."""
    if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
        raise gp.CudaError(
            f"{name} waits for the GPU to check its arguments, so it cannot be captured in a CUDA "
            "graph: pass check=False"
        )


def refuse_tangents(name: str, *operands: Any) -> None:
    """PyTorch would take a forward-mode derivative that is not registered to be zero."""
    if torch.compiler.is_compiling():
        return
    for operand in operands:
        if isinstance(operand, torch.Tensor) and unpack_dual(operand).tangent is not None:
            raise NotImplementedError(f"{name} has no forward-mode derivative: use backward()")


def is_inexact(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def dtype_of_sum(dtype: Any) -> Any:
    return dtype if is_inexact(dtype) else torch.int64


def check_integers(tensor: Any, role: str) -> None:
    if is_inexact(tensor.dtype) or tensor.dtype == torch.bool:
        raise TypeError(f"{role} must be integers, not {tensor.dtype}")
    if tensor.ndim != 1:
        raise ValueError(f"{role} must be 1-d, but the shape is {tuple(tensor.shape)}")
