"""What two files with the same columns are to each other, judged by the rows of the times that both cover."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
import polars as pl

from offbeat.reading.cells import Typed, sample
from offbeat.reading.names import is_row_number, metric_columns

_DAY = 86_400_000_000
"""In microseconds, as all times here are."""
_SETTLING_DAYS = {True: 7, False: 3}
"""How many of a download's last days a later one may restate, by whether the two files are named alike."""
_RESTATED = (0.7, 1.05)
"""The range of an early figure, as a share of the final one. Late data adds to a day, and seldom takes away."""
_UNFINISHED = 0.9
"""A last day below this share of its final figure was not yet over."""
_SAME_LEVEL = 1.5
_LEVEL_PERIODS = 14
_MOST = 0.8
_FEWEST_SHARED_EVENTS = 10
_BEYOND_CHANCE = 1e-4
_POISSON_TIE = 0.3
"""Two independent counts near n are equal with a chance of at most about this over the square root of n."""
_REPEATED_KEYS = 0.1
"""Rows are single events, not totals, if more than this share have the time and the labels of another."""


class Relation(Enum):
    SAME = auto()
    """Downloads of one export: where they overlap, they agree."""
    NEXT = auto()
    """One may continue the other, whose last days it restates."""
    APART = auto()
    """They share no rows, so they may be parts of one table."""
    RIVAL = auto()
    """They give different values for the same times and labels."""


@dataclass(eq=False)
class Piece:
    """One file's table, with its rows boiled down to numbers that can be compared with those of other files."""

    typed: Typed
    stem: str
    """The file's name without dates and copy numbers, which the downloads of one export share."""
    labels: Sequence[str]
    metrics: Sequence[str]

    @cached_property
    def span(self) -> tuple[int, int]:
        if self.typed.time is None:
            return 0, 0
        times = self.typed.frame[self.typed.time]
        first, last = _microseconds(pl.Series([times.min(), times.max()], dtype=times.dtype))
        return first, last

    @cached_property
    def times(self) -> np.ndarray:
        frame, time = self.typed.frame, self.typed.time
        return np.zeros(frame.height, np.int64) if time is None else _microseconds(frame[time])

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each row's time and labels."""
        return _hashes([pl.Series(self.times), *(self.typed.frame[name].cast(pl.String) for name in self.labels)])

    @cached_property
    def contents(self) -> np.ndarray:
        """A hash of each whole row."""
        return _hashes([pl.Series(self.keys), *(self.typed.frame[name].cast(pl.Float64) for name in self.metrics)])

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each row's largest metric, which is usually its plainest count; 1 where there are none."""
        columns = [self.typed.frame[name].cast(pl.Float64).abs() for name in self.metrics]
        if not columns:
            return np.ones(len(self.times))
        return pl.DataFrame(columns).max_horizontal().fill_nan(0).fill_null(0).to_numpy()

    @cached_property
    def are_events(self) -> bool:
        has_seconds = np.any(sample(pl.Series(self.times)).to_numpy() % 60_000_000)
        repeats = 1 - pl.Series(self.keys).n_unique() / len(self.keys)
        return bool(self.typed.source.is_log or has_seconds or repeats > _REPEATED_KEYS)

    @property
    def reach(self) -> tuple[int, int, float]:
        """Of two downloads, the one that wins is the later, else the wider, else the one with more in it."""
        return self.span[1], self.typed.frame.width, self.sizes.sum()


def pieces_of(tables: Sequence[Typed], stems: Sequence[str]) -> list[Piece]:
    """Tables with the same columns, ready to compare. A second date, such as that of the export, is no label."""
    numeric = [set(metric_columns(table.frame)) for table in tables]
    shared = [name for name in tables[0].frame.columns if all(name in table.frame for table in tables)]
    metrics = [name for name in shared if all(name in own for own in numeric)]

    def is_label(name: str) -> bool:
        kinds = {table.frame[name].dtype for table in tables}
        is_plain = not any(kind.is_temporal() or kind.is_nested() or kind == pl.Binary for kind in kinds)
        return is_plain and not is_row_number(name) and not any(name in own for own in numeric)

    labels = list(filter(is_label, shared))
    return [Piece(table, stem, labels, metrics) for table, stem in zip(tables, stems, strict=True)]


def relation(one: Piece, other: Piece) -> Relation:
    start, end = max(one.span[0], other.span[0]), min(one.span[1], other.span[1])
    if start > end:
        return Relation.APART
    if len(one.times) == len(other.times) and one.contents.sum() == other.contents.sum():
        return Relation.SAME
    older, newer = sorted((one, other), key=lambda piece: piece.reach)
    return (_of_events if one.are_events or other.are_events else _of_totals)(older, newer, start, end)


def superseded(older: Piece, newer: Piece) -> tuple[np.ndarray, np.ndarray]:
    """The rows of two overlapping downloads that give way to the other's: all the older one's, as a rule."""
    if older.are_events or newer.are_events:
        old = (newer.span[0] <= older.times) & (older.times <= newer.span[1])
        new = newer.times == newer.span[0]
    else:
        old, new = np.isin(older.keys, newer.keys), np.isin(newer.keys, older.keys) & (newer.times == newer.span[0])
    # A download that starts in the middle of a week or month holds only a part of its first period.
    first = old & (older.times == newer.span[0])
    if older.span[0] < newer.span[0] < older.span[1] and older.sizes[first].sum() > newer.sizes[new].sum():
        return old & ~first, new
    return old, np.zeros_like(new)


def _of_events(older: Piece, newer: Piece, start: int, end: int) -> Relation:
    """Events may repeat by right, so only a whole stretch of time with the very same rows shows a second download."""
    stretches = []
    for piece in (older, newer):
        inside = (start < piece.times) & (piece.times < end)
        rows = pl.DataFrame({"time": piece.times[inside], "content": piece.contents[inside]})
        stretches.append(rows.group_by("time").sum()["content"].to_numpy())
    most = max(map(len, stretches))
    if most and len(np.intersect1d(stretches[0], stretches[1])) >= _MOST * most:
        return Relation.SAME
    if not most and not older.typed.source.is_log:
        # With only a day or two in common, it takes many different rows of the older file that the newer has too.
        last = older.contents[older.times >= start]
        found = np.intersect1d(last, newer.contents)
        if len(found) >= max(_FEWEST_SHARED_EVENTS, _MOST * len(last)):
            return Relation.SAME
    is_alike = re.sub(r"\d", "", older.stem) == re.sub(r"\d", "", newer.stem)
    only_touch = not most and older.span != newer.span
    return Relation.APART if is_alike or only_touch or not _share_labels(older, newer) else Relation.RIVAL


def _of_totals(older: Piece, newer: Piece, start: int, end: int) -> Relation:
    _, old, new = np.intersect1d(older.keys, newer.keys, return_indices=True)
    if not len(old):
        return Relation.APART
    # From here on, each number stands for one period, over the rows that both files have.
    times, period = np.unique(older.times[old], return_inverse=True)
    agrees = np.bincount(period, older.contents[old] != newer.contents[new]) == 0
    early, late = np.bincount(period, older.sizes[old]), np.bincount(period, newer.sizes[new])
    # Any two sites agree on a day with no traffic.
    telling = (early > 0) | (late > 0)
    opening = np.logical_and.accumulate(agrees | (times == start) & (late < early)) & agrees & telling
    chance = np.prod(_POISSON_TIE / np.sqrt(np.unique(early[opening]).clip(1)))
    rows = min(np.count_nonzero((start <= piece.times) & (piece.times <= end)) for piece in (older, newer))
    if 2 * len(old) < rows:
        return Relation.RIVAL
    is_alike = older.stem == newer.stem
    if older.span[1] == newer.span[1] and not is_alike:
        return Relation.SAME if agrees.all() and telling.any() else Relation.RIVAL
    settled = telling & (times <= end - _SETTLING_DAYS[is_alike] * _DAY)
    if chance < _BEYOND_CHANCE or (settled.sum() > 2 and agrees[settled].mean() >= _MOST):
        return Relation.SAME
    shares = early[telling] / late[telling].clip(1e-300)
    is_restated = (shares <= _RESTATED[1]).all() and (shares[:-1] >= _RESTATED[0]).all()
    if older.typed.time is None or not (is_restated and agrees[settled].all()):
        return Relation.RIVAL
    # Two sites of one size differ by little, so with names that differ it takes a last day that is plainly short.
    is_likely = is_alike or (shares[-1:] <= _UNFINISHED).all()
    is_redone = is_alike and older.span[0] == older.span[1]
    return Relation.NEXT if opening.any() or is_redone or (is_likely and _are_level(older, newer)) else Relation.RIVAL


def _are_level(older: Piece, newer: Piece) -> bool:
    """Whether the newer file starts at about the level at which the older one ends."""
    before, after = (np.bincount(np.unique(p.times, return_inverse=True)[1], p.sizes) for p in (older, newer))
    levels = np.median(before[-_LEVEL_PERIODS:]), np.median(after[:_LEVEL_PERIODS])
    return bool(max(levels) <= _SAME_LEVEL * min(levels))


def _share_labels(one: Piece, other: Piece) -> bool:
    """False for files that were split by a label, such as one for each country."""
    columns = ([piece.typed.frame[name].cast(pl.String) for piece in (one, other)] for name in one.labels)
    return not any(ours.n_unique() == theirs.n_unique() == 1 and ours[0] != theirs[0] for ours, theirs in columns)


def _microseconds(times: pl.Series) -> np.ndarray:
    return times.dt.epoch("us").fill_null(0).to_numpy()


def _hashes(columns: list[pl.Series]) -> np.ndarray:
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)}).hash_rows().to_numpy()
