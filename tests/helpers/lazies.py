"""Stand-ins for arrays on disk, and a way to give any call lazy arguments."""

import contextlib
from unittest import mock

import numpy as np
import streaming

import gpuprim as gp


class OnDisk:
    """Has a shape, a dtype and slicing, and nothing else."""

    def __init__(self, values, chunks=None):
        self.values, self.chunks = values, chunks
        self.shape, self.dtype = values.shape, values.dtype

    def __getitem__(self, key):
        return self.values[key]

    def __setitem__(self, key, values):
        self.values[key] = values


class Watched(OnDisk):
    """Counts how often each of its chunks is read. It may wrap a real library's array."""

    def __init__(self, values, chunks=None):
        super().__init__(values, chunks or getattr(values, "chunks", None))
        self.sides = self.chunks or (1,) * len(self.shape)
        self.reads = np.zeros(
            [-(-n // side) for n, side in zip(self.shape, self.sides, strict=True)], int
        )

    def __getitem__(self, key):
        spans = zip(key, self.sides, strict=True)
        self.reads[tuple(slice(s.start // n, -(-s.stop // n)) for s, n in spans)] += 1
        return self.values[key]


def as_expression(array):
    """A step that changes nothing, for any dtype."""
    return gp.where(True, gp.lazy(array), gp.lazy(array))


# These take their arguments whole, or write to them.
_WHOLE = ("put", "repeat", "concat", "stack", "tile", "pad", "merge", "partition", "segmented_sort")
_WHOLE += ("argpartition", "segmented_argsort", "rankdata", "matmul", "einsum", "local_index")
_WHOLE += ("segment_ids", "expand_ranges", "threshold", "bitmap", "nan_to_num in place")
_WHOLE += ("segmented_reduce of short", "roll along", "compress columns", "a ufunc with where=")
STREAMED = [name for name in streaming.CALLS if not name.startswith(_WHOLE)]


@contextlib.contextmanager
def with_arguments_as(wrap):
    """Within it, streaming.CALLS wrap each array that they only read."""

    def wrapped(value):
        if type(value) is tuple:
            return tuple(map(wrapped, value))
        return wrap(value) if type(value) is np.ndarray else value

    def computed(result):
        if type(result) is tuple:
            return tuple(map(computed, result))
        return result.compute() if isinstance(result, gp.LazyArray) else result

    class Module:
        def __getattr__(self, function):
            def call(*arguments, **options):
                kept = int(function in ("add_at", "reduce_at"))
                options = {key: x if key == "out" else wrapped(x) for key, x in options.items()}
                arguments = (*arguments[:kept], *map(wrapped, arguments[kept:]))
                return computed(getattr(gp, function)(*arguments, **options))

            return call

    with mock.patch.object(streaming, "gp", Module()):
        yield
