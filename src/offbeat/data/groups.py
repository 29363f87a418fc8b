"""The rows that belong to each series, and batches of series that fit in a processor's cache."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Integers = NDArray[np.integer]
Slicer = Callable[[NDArray[Any]], NDArray[Any]]
"""From an array with a value for each row to some series' part of it, in the same memory."""

# A batch and its temporaries should stay in cache, yet be large enough to drown the cost of each NumPy call.
BATCH_CELLS = 1 << 17


@dataclass(frozen=True)
class Groups:
    """Row `j` of series `i` is `starts[i] + j * stride`, looked up in `order` if there is one."""

    keys: pl.DataFrame
    starts: Integers
    sizes: Integers
    stride: int = 1
    order: Integers | None = None
    is_timed: bool = False
    """Whether each series' rows are known to be in time order, with no time twice."""

    def rows(self, series: Integers, most: int | None = None) -> Integers:
        """One line of row numbers for each series. A short line repeats its last row to fill the width."""
        sizes, starts = self.sizes[series, None], self.starts[series, None]
        rows = starts + np.arange(0, min(sizes.max(), most or sizes.max()) * self.stride, self.stride)
        ends = rows[:, sizes.min() :]
        np.minimum(ends, starts + (sizes - 1) * self.stride, out=ends)
        return rows if self.order is None else self.order.take(rows).astype(np.intp)

    def view(self, series: Integers) -> Slicer | None:
        """A way to see these series as lines of an array, if they are of one size and lie side by side."""
        first, last = series[0], series[-1]
        if self.order is not None or np.ptp(self.sizes[series]) or (np.diff(series) != 1).any():
            return None
        if self.stride > 1:
            return lambda array: array.reshape(-1, self.stride)[:, first : last + 1].T
        return lambda array: array[self.starts[first] : self.starts[last] + self.sizes[last]].reshape(len(series), -1)

    def batches(self, series: Integers | None = None, scale: int = 1) -> list[Integers]:
        """All series or some, in batches of much the same size. `scale` makes them that many times as large."""
        series = np.arange(len(self.sizes)) if series is None else series
        series = series[np.argsort(self.sizes[series], kind="stable")]
        return [series[batch] for batch in batches(rounded_up(self.sizes[series]), scale=scale)]

    def of_rows(self) -> Integers:
        """The series of each row of the table."""
        series = np.arange(len(self.sizes), dtype=np.int32)
        if self.stride > 1:
            return np.tile(series, self.sizes[0])
        series = series[np.argsort(self.starts)]
        owners = np.repeat(series, self.sizes[series])
        if self.order is not None:
            owners[self.order] = owners.copy()
        return owners


def key_ranks(keys: pl.DataFrame) -> Integers:
    """Each row's place when sorted. Results in this order do not depend on the order of the input."""
    if not keys.width:
        return np.zeros(1, int)
    plain = pl.DataFrame(column.alias(f"key{i}") for i, column in enumerate(keys))
    return np.argsort(plain.select(pl.arg_sort_by(plain.columns)).to_series().to_numpy())


def batches(widths: Integers, kinds: NDArray[Any] | None = None, scale: int = 1) -> list[Integers]:
    """Split positions into cache-sized batches, each of one width and one kind."""
    order = np.argsort(widths, kind="stable") if kinds is None else np.lexsort((kinds, widths))
    changes = np.diff(widths[order]) != 0
    if kinds is not None:
        changes |= np.diff(kinds[order]) != 0
    found: list[Integers] = []
    for first, stop in pairwise([0, *(np.flatnonzero(changes) + 1), len(order)] if len(order) else []):
        count = max(1, scale * BATCH_CELLS // max(int(widths[order[first]]), 1))
        found += [order[i : min(i + count, stop)] for i in range(first, stop, count)]
    return found


def rounded_up(lengths: Integers) -> Integers:
    """Lengths padded by at most an eighth, so that series of many lengths share a few block widths.

    A series' width depends on its own length alone, so its neighbours can never change its result.
    """
    unit = 1 << np.maximum(np.frexp(lengths)[1] - 4, 0).astype(np.int64)
    return -(-lengths // unit) * unit
