"""gpuprim for PyTorch: operators that train and compile, and a hook for DistributedDataParallel.

The operators take and give tensors, on the tensors' device and PyTorch's current stream.
"""

from gpuprim import _libraries

_libraries.require("torch", "torch")

from gpuprim.torch._attention import paged_attention, write_kv_cache  # noqa: E402
from gpuprim.torch._hook import ThresholdHookState, threshold_hook  # noqa: E402
from gpuprim.torch._index_add import index_add  # noqa: E402
from gpuprim.torch._recurrence import linear_recurrence  # noqa: E402
from gpuprim.torch._scan import cumsum  # noqa: E402
from gpuprim.torch._segment import segmented_reduce  # noqa: E402

__all__ = [
    "ThresholdHookState",
    "cumsum",
    "index_add",
    "linear_recurrence",
    "paged_attention",
    "segmented_reduce",
    "threshold_hook",
    "write_kv_cache",
]

# Pickles name these two by their module, so that is part of a stored format.
ThresholdHookState.__module__ = threshold_hook.__module__ = __name__
