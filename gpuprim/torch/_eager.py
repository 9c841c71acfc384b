"""When an operator's kernel may be called directly.

The trip through PyTorch's dispatcher and back into Python costs as much as two kernel launches. It
does nothing for plain tensors in plain eager code, and anything else takes it.
"""

from __future__ import annotations

from functools import partial
from operator import attrgetter

import torch

from gpuprim import _core

# Each tells whether something wants to see or to change the operators of this thread. They are not
# public, so a PyTorch that lacks one always takes the dispatcher.
_WATCHERS = tuple(
    getattr(module, name, lambda: True)
    for module, name in [
        (torch._C, "_is_any_autocast_enabled"),
        (torch._C, "_len_torch_dispatch_stack"),
        (torch._C, "_is_torch_function_mode_enabled"),
        (torch._C, "_are_functorch_transforms_active"),
        (torch._C, "_is_tracing"),
        (torch._C._autograd, "_profiler_enabled"),
    ]
)
_TESTS = attrgetter("requires_grad"), torch.Tensor.is_neg

# is_plain_call(arguments). The compiler cannot trace it, so ask is_compiling() first.
is_plain_call = partial(_core.is_plain_call, torch.Tensor, _WATCHERS, _TESTS)
