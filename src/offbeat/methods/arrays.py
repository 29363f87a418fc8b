"""Names for the arrays that kernels pass around, and how to work on them from several threads."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]
Value = TypeVar("Value")

EPSILON = float(np.finfo(np.float64).eps)
LONGEST_RUN = 4096
CACHE_CELLS = 1 << 16
"""Temporary arrays of this size stay in the processor's cache."""

quietly = np.errstate(all="ignore")
"""Decorates code in which NaN and infinity are expected results: one empty row must not warn for a whole block."""


class lazy(Generic[Value]):
    """A quiet `functools.cached_property`, without the lock that in Python 3.11 makes threads take turns."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = quietly(compute)
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


def pieces(length: int, cells_each: int = 1) -> list[slice]:
    """Cut an axis into slices that fit the cache, given how many cells each index stands for."""
    size = max(1, CACHE_CELLS // max(1, cells_each))
    return [slice(start, start + size) for start in range(0, max(1, length), size)]


def row_sums(*factors: Floats) -> Floats:
    """Sum the product of the factors along the last axis, in an order that depends on nothing but that axis' length.

    `einsum` is several times faster than `sum` on short rows and, unlike BLAS, uses no threads of its own. It splits
    long rows differently for each shape of block, so they are summed here as runs, which also keeps rounding small.
    """
    *leading, width = factors[0].shape
    if width <= LONGEST_RUN:
        return np.einsum(",".join(["...j"] * len(factors)) + "->...", *factors)
    count, odd = divmod(width, LONGEST_RUN)
    runs = row_sums(*(factor[..., odd:].reshape(*leading, count, LONGEST_RUN) for factor in factors))
    return row_sums(runs) + row_sums(*(factor[..., :odd] for factor in factors))


def pick(block: Floats, columns: Integers) -> Floats:
    """One cell from each row, or several if `columns` has a leading axis. Columns beyond an end give that end."""
    series, width = block.shape
    return block.ravel()[np.minimum(np.maximum(columns, 0), width - 1) + np.arange(0, series * width, width)]
