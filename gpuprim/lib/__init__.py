"""The parts of `numpy.lib` that gpuprim has."""

from gpuprim.lib import stride_tricks

__all__ = ["stride_tricks"]
