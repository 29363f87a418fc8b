"""Which rows belong to which series, and batches of series that fit in a processor's cache."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat import parallel

Integers = NDArray[np.integer]
Slicer = Callable[[NDArray[Any]], NDArray[Any]]
"""From an array with a value for each row to some series' part of it, in the same memory."""

# A batch and its temporaries should stay in cache, yet be large enough to drown the cost of each NumPy call.
BATCH_CELLS = 1 << 17
_GLANCE = 1 << 12
_CHUNK = 1 << 22


@dataclass(frozen=True)
class Groups:
    """Row `j` of series `i` is `starts[i] + j * stride`, looked up in `order` if there is one."""

    keys: pl.DataFrame
    starts: Integers
    sizes: Integers
    stride: int = 1
    order: Integers | None = None

    def rows(self, series: Integers) -> Integers:
        """One line of row numbers for each series. A short line repeats its last row to fill the width."""
        sizes = self.sizes[series, None]
        places = np.arange(sizes.max())
        if sizes.min() < len(places):
            places = np.minimum(places, sizes - 1)
        rows = self.starts[series, None] + (places * self.stride if self.stride > 1 else places)
        return rows if self.order is None else self.order[rows].astype(np.intp)

    def view(self, series: Integers) -> Slicer | None:
        """A way to see these series as lines of an array, if they are of one size and lie side by side."""
        first, last = series[0], series[-1]
        if self.order is not None or np.ptp(self.sizes[series]) or (np.diff(series) != 1).any():
            return None
        if self.stride > 1:
            return lambda array: array.reshape(-1, self.stride)[:, first : last + 1].T
        return lambda array: array[self.starts[first] : self.starts[last] + self.sizes[last]].reshape(len(series), -1)

    def batches(self, series: Integers | None = None) -> list[Integers]:
        """All series or some, in batches of much the same size."""
        series = np.arange(len(self.sizes)) if series is None else series
        series = series[np.argsort(self.sizes[series], kind="stable")]
        return [series[batch] for batch in batches(rounded_up(self.sizes[series]))]

    def of_rows(self) -> Integers:
        """The series of each row of the table."""
        series = np.arange(len(self.sizes), dtype=np.int32)
        if self.stride > 1:
            return np.tile(series, self.sizes[0])
        owners = np.repeat(series, self.sizes)
        if self.order is not None:
            owners[self.order] = owners.copy()
        return owners


def key_ranks(keys: pl.DataFrame) -> Integers:
    """Each row's place when sorted. Results in this order do not depend on the order of the input."""
    if not keys.width:
        return np.zeros(1, int)
    plain = pl.DataFrame(column.alias(f"key{i}") for i, column in enumerate(keys))
    return np.argsort(plain.select(pl.arg_sort_by(plain.columns)).to_series().to_numpy())


def group(keys: pl.DataFrame, height: int) -> Groups:
    """Find the series in any row order. Hashing keys is the slow way, so first try the two usual layouts."""
    if not keys.width:
        return Groups(keys, np.array([0]), np.array([height]))
    plain = pl.DataFrame([_comparable(column.alias(f"key{i}")) for i, column in enumerate(keys)])
    starts, sizes, stride, order = _one_after_another(plain) or _taking_turns(plain) or _scattered(plain)
    return Groups(keys[starts if order is None else order[starts]], starts, sizes, stride, order)


_Layout = tuple[Integers, Integers, int, Integers | None]


def _comparable(column: pl.Series) -> pl.Series:
    return column.to_physical() if isinstance(column.dtype, pl.Categorical | pl.Enum) else column


def _differ(keys: pl.DataFrame, lag: int) -> Integers:
    """The rows whose keys are not those of the row `lag` before."""

    def within(start: int) -> Integers:
        later = keys.slice(start + lag, _CHUNK // 4)
        unequal = (a.ne_missing(b) for a, b in zip(later, keys.slice(start, later.height), strict=True))
        different = next(unequal)
        for more in unequal:
            different |= more
        return different.arg_true().to_numpy().astype(np.int64) + start + lag

    return np.concatenate(parallel.run(within, range(0, max(keys.height - lag, 1), _CHUNK // 4)))


def _one_after_another(keys: pl.DataFrame) -> _Layout | None:
    if keys.height > _GLANCE and len(_differ(keys.head(_GLANCE), 1)) > _GLANCE // 2:
        return None
    starts = np.concatenate([[0], _differ(keys, 1)])
    if keys[starts].n_unique() < len(starts):
        return None
    return starts, np.diff(starts, append=keys.height), 1, None


def _taking_turns(keys: pl.DataFrame) -> _Layout | None:
    """Every period lists the same series in the same order."""
    head = keys.head(min(keys.height // 2 + 1, _CHUNK // 2))
    again = head.select(pl.all_horizontal(pl.all().eq_missing(pl.all().first()))).to_series().arg_true()
    count = again[1] if len(again) > 1 else 0
    if count < 2 or keys.height % count or not keys.head(count).equals(keys.tail(count)):
        return None
    if keys.head(count).n_unique() < count or len(_differ(keys, count)):
        return None
    return np.arange(count), np.full(count, keys.height // count), count, None


def _scattered(keys: pl.DataFrame) -> _Layout:
    found = (
        keys.lazy()
        .with_row_index()
        .group_by(keys.columns, maintain_order=True)
        .agg("index")
        .collect(engine="in-memory")["index"]
    )
    sizes = found.list.len().to_numpy().astype(np.int64)
    return np.cumsum(sizes) - sizes, sizes, 1, found.explode().to_numpy()


def batches(widths: Integers, kinds: NDArray[Any] | None = None) -> list[Integers]:
    """Split positions into cache-sized batches, each of one width and one kind."""
    order = np.argsort(widths, kind="stable") if kinds is None else np.lexsort((kinds, widths))
    changes = np.diff(widths[order]) != 0
    if kinds is not None:
        changes |= np.diff(kinds[order]) != 0
    found: list[Integers] = []
    for first, stop in pairwise([0, *(np.flatnonzero(changes) + 1), len(order)] if len(order) else []):
        count = max(1, BATCH_CELLS // max(int(widths[order[first]]), 1))
        found += [order[i : min(i + count, stop)] for i in range(first, stop, count)]
    return found


def rounded_up(lengths: Integers) -> Integers:
    """Lengths padded by at most an eighth, so that series of many lengths share a few block widths.

    A series' width depends on its own length alone, so its neighbours can never change its result.
    """
    unit = 1 << np.maximum(np.frexp(lengths)[1] - 4, 0).astype(np.int64)
    return -(-lengths // unit) * unit
