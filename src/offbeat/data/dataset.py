"""A user's table, with the role of each column settled."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.clock import HOUR, Clock, Step, may_be_clock_change
from offbeat.data.frames import bare, pick, to_pandas
from offbeat.data.groups import Groups, Integers, Slicer, group
from offbeat.data.metrics import Metric
from offbeat.errors import InputError

Floats = NDArray[Any]


@dataclass(frozen=True)
class Dataset:
    frame: pl.DataFrame
    """The rows that are judged."""
    metrics: tuple[Metric, ...]
    time: str | None = None
    by: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """Columns that name the rows, where there is no time."""
    notes: tuple[str, ...] = ()
    name: str = ""
    whole: pl.DataFrame | None = None
    """The table as given, if some of its rows are not in `frame`."""
    kept: Integers | None = None
    """Where the rows of `frame` lie in `whole`."""
    pandas: Any = None
    """The pandas object that the user gave, if any: results then go back as pandas."""
    is_column: bool = False
    """Whether the user gave a Series, and not a table."""
    covers: tuple[Any, Any] | None = None
    """The first and last day of the export, where the file states them."""
    now: int | None = None
    """The present, in the ticks of `clock`."""
    resampled: "Resampled | None" = None
    _numbers: dict[str, NDArray[Any]] = field(default_factory=dict, init=False, repr=False)

    @property
    def step(self) -> Step | None:
        """The length of every series' periods, if the rows were summed into them."""
        return self.resampled.step if self.resampled else None

    @property
    def source(self) -> "Dataset":
        """The dataset that holds the user's own rows."""
        return self.resampled.source if self.resampled else self

    def noting(self, *notes: str) -> "Dataset":
        return self.but(notes=(*self.notes, *notes))

    def but(self, **changes: Any) -> "Dataset":
        """`replace` for fields that leave the rows and roles alone. It keeps the groups, which are slow to find."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def part(self, rows: Integers) -> "Dataset":
        """Some of the rows, which remember their positions."""
        whole = self.frame if self.whole is None else self.whole
        return replace(self, frame=self.frame[rows], whole=whole, kept=self.positions(rows))

    @cached_property
    def groups(self) -> Groups:
        """The series of `by`."""
        return group(pick(self.frame, self.by), self.frame.height)

    @cached_property
    def leaves(self) -> Groups:
        """The finest series: one for each combination of `by` and `segments` that the table has."""
        return group(pick(self.frame, self.by + self.segments), self.frame.height) if self.segments else self.groups

    @cached_property
    def clock(self) -> Clock:
        """The time column, or the rows' positions where there is none."""
        return Clock(bare(self.frame[self.time]) if self.time else pl.int_range(self.frame.height, eager=True))

    def numbers(self, name: str, rows: Any = slice(None)) -> Floats:
        """Some rows of a column, with NaN for missing. Only those rows are widened to 64 bits."""
        if name not in self._numbers:
            column = bare(self.frame[name])
            plain = column.dtype.is_float() or (column.dtype.is_integer() and not column.has_nulls())
            self._numbers[name] = (
                column if plain and column.dtype != pl.Int128 else column.cast(pl.Float64)
            ).to_numpy()
        return np.ascontiguousarray(_at(self._numbers[name], rows), np.float64)

    def prepare(self) -> None:
        """Convert the columns now, or several threads would each make their own copy."""
        self.clock.ticks(slice(0))
        for name in {name for metric in self.metrics for name in (metric.name, metric.top, metric.per) if name}:
            self.numbers(name, slice(0))

    def measure(self, metric: Metric, rows: Any) -> tuple[Floats, Floats | None]:
        """The values to judge and, for a rate, their denominators."""
        values = self.numbers(metric.name, rows)
        if metric.per is None:
            return values, None
        weights = self.numbers(metric.per, rows)
        return rate(values, weights) if metric.is_derived else values, weights

    def amounts(self, metric: Metric, rows: Any = slice(None)) -> tuple[Floats, Floats | None]:
        """What can be added up: the values or, for a rate, its numerators and denominators."""
        if metric.per is None:
            return self.numbers(metric.name, rows), None
        weights = self.numbers(metric.per, rows)
        tops = (
            metric.scale * self.numbers(metric.top, rows) if metric.top else self.numbers(metric.name, rows) * weights
        )
        unusable = np.isnan(tops) | np.isnan(weights)
        return np.where(unusable, 0, tops), np.where(unusable, 0, weights)

    def positions(self, rows: Integers) -> Integers:
        """Rows of `frame` as positions in the table that the user gave."""
        return rows if self.kept is None else self.kept[rows]

    def in_time_order(self, series: Integers) -> Slicer | Integers:
        """The rows of some series as in `Groups.rows`, each earliest first: a view if the table has them so."""
        sizes = self.groups.sizes[series]
        is_even = sizes.min() == sizes.max()
        rows = self.groups.view(series) or self.groups.rows(series)
        if self.time is None:
            return rows
        instants = _at(self.clock.instants, rows)
        padding = np.zeros((1, sizes[0]), bool) if is_even else np.arange(instants.shape[1]) >= sizes[:, None]
        if ((instants[:, 1:] > instants[:, :-1]) | padding[:, 1:]).all():
            return rows
        rows = self.groups.rows(series) if callable(rows) else rows
        order = np.argsort(np.where(padding, np.iinfo(instants.dtype).max, instants), axis=1)
        order += np.arange(0, order.size, order.shape[1])[:, None]
        rows, instants = rows.take(order), instants.take(order)
        if (repeats := (instants[:, 1:] == instants[:, :-1]) & ~padding[:, 1:]).any():
            self._refuse_repeats(series, rows, repeats)
        return rows

    def lines(self, series: Integers) -> Integers:
        """The same, always as a line of rows for each series."""
        rows = self.in_time_order(series)
        return self.groups.rows(series) if callable(rows) else rows

    def _refuse_repeats(self, series: Integers, rows: Integers, repeats: NDArray[np.bool_]) -> None:
        line, place = np.nonzero(repeats)
        ticks = self.clock.ticks(rows[line, place])
        if self.clock.is_dated and not self.clock.zone:
            # Local times without a zone hold one hour twice when the clocks go back.
            since = ticks - self.clock.ticks(rows[line, np.maximum(place - 1, 0)])
            unexplained = ~(may_be_clock_change(ticks) & (since > 0) & (since <= HOUR))
            line, place, ticks = line[unexplained], place[unexplained], ticks[unexplained]
        if len(line):
            first, second = sorted(self.positions(rows[line[0], place[0] : place[0] + 2]))
            where = f" for {self.series_name(series[line[0]])}" if self.by else ""
            raise InputError(
                f"{self.clock.text(ticks[0])} appears twice in column {self.time!r}{where} (positions {first} and "
                f"{second}), but a series needs one row for each time. If these are separate series, group them with "
                "`by=`; otherwise aggregate them first, as scan does with `every=`."
            )

    def series_name(self, series: Any) -> str:
        return ", ".join(repr(key) if isinstance(key, str) else str(key) for key in self.groups.keys.row(int(series)))

    def hand_back(self, result: pl.DataFrame) -> Any:
        """A result table in the user's own library."""
        return result if self.pandas is None else to_pandas(result, self.pandas, self.time)


@dataclass(frozen=True)
class Resampled:
    """How a dataset's rows were summed from those of another."""

    source: Dataset
    step: Step
    row_of_source: Integers
    """For each row of `source`, the row that it went into."""
    extents: dict[str, Floats]
    """For each metric and row, how many times the usual number of rows went into it: NaN if too few."""
    is_log: NDArray[np.bool_]
    """The rows whose series comes from a log of events: there, a period with no rows is a zero."""


def _at(array: NDArray[Any], rows: Any) -> NDArray[Any]:
    return rows(array) if callable(rows) else array[rows]


def rate(tops: Floats, weights: Floats) -> Floats:
    """The ratio, or NaN where there is nothing to divide by."""
    with np.errstate(invalid="ignore", over="ignore"):
        return tops / np.where(weights > 0, weights, np.nan)


def result_names(names: Sequence[str], ours: Iterable[str]) -> tuple[str, ...]:
    """The user's column names as results show them: with a trailing underscore where they match one of ours."""
    ours, renamed = set(ours), []
    for name in names:
        new = name
        while not new or new in ours or new in renamed or (new != name and new in names):
            new += "_"
        renamed.append(new)
    return tuple(renamed)
