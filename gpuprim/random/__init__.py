"""Random numbers that are made on the device, with the interface of `np.random.Generator`."""

from gpuprim.random._generator import Generator, default_rng

# Stored pickles name this function.
from gpuprim.random._generator import _unpickle as _unpickle

__all__ = ["Generator", "default_rng"]
