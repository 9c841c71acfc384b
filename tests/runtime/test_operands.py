"""Operands and Streamed, which the functions that are composed in Python start with."""

import sys

import numpy as np
import pytest

import gpuprim as gp
from gpuprim._array._graph import Node
from gpuprim._array._operands import Operands, Streamed


def test_lazy_operands_keep_their_places():
    host, lazy = np.arange(3), gp.lazy(np.arange(3)) + 1
    with Streamed(lazy, [1, 2], lazy, host) as (first, listed, third, last):
        assert type(first) is type(third) is Node
        assert (listed.tolist(), last is host) == ([1, 2], True)
    with Streamed(host, lazy, stay_lazy=True) as (_, kept):
        assert kept is lazy
    with Operands(lazy) as (computed,):
        assert computed.tolist() == [1, 2, 3]


@pytest.mark.parametrize("manager", [Operands, Streamed])
def test_operands_are_released_however_the_block_ends(manager):
    host = np.arange(3)
    before = sys.getrefcount(host)
    with manager(host):
        pass
    with pytest.raises(TypeError), manager(host, "text"):
        pass
    with pytest.raises(gp.OutOfMemoryError, match="host memory ran out"), manager(host):
        raise MemoryError
    manager(host).__enter__()
    assert sys.getrefcount(host) == before
