"""A user's table, with the role of each column settled."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.arrangements import group
from offbeat.data.clock import HOUR, Clock, Step, may_be_clock_change
from offbeat.data.frames import bare, pick, spread_rows, to_pandas
from offbeat.data.groups import Groups, Integers, Slicer
from offbeat.data.metrics import Metric
from offbeat.errors import InputError

if TYPE_CHECKING:
    from offbeat.data.cutoffs import Cutoffs

Floats = NDArray[Any]

_SMALL_TABLE, _SAMPLED_PERIODS = 20_000, 10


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
    """The table as given, if `frame` lacks some of its rows or holds other values."""
    kept: Integers | None = None
    """Where the rows of `frame` lie in `whole`."""
    given: pl.DataFrame | None = None
    """The user's dataframe, before the reader typed its text."""
    written: Mapping[str, pl.Series] = field(default_factory=dict)
    """For a file, the text of columns that were typed and are not judged."""
    pandas: Any = None
    """The pandas object that the user gave, if any: results then go back as pandas."""
    is_column: bool = False
    """Whether the user gave a Series, and not a table."""
    covers: tuple[Any, Any] | None = None
    """The first and last day of the export, where the file states them."""
    now: int | None = None
    """The present, in the ticks of `clock`."""
    delay: int = 0
    """The ticks that data takes to settle."""
    timezone: tzinfo | None = None
    """The zone of times that carry none."""
    stamps_end: bool = False
    days: Floats | None = None
    """For each row of `frame`, how many days it covers, where the table says so."""
    is_events: bool = False
    """Whether each row is one event or a part of a period, so that times may repeat."""
    stacked: str | None = None
    """The one of `by` whose labels are names of metrics."""
    unstacked: "Unstacked | None" = None
    resampled: "Resampled | None" = None
    cutoffs: "Cutoffs | None" = None
    periods: tuple[str, str] | None = None
    """If the table compares two periods, the names of the older and the newer."""
    unpaired: "Unpaired | None" = None
    _numbers: dict[str, NDArray[Any]] = field(default_factory=dict, init=False, repr=False)

    @property
    def step(self) -> Step | None:
        """The length of every series' periods, if it is not for each series to show."""
        return self.resampled.step if self.resampled else self.cutoffs.step if self.cutoffs else None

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

    def having(self, columns: Mapping[str, pl.Series], **changes: Any) -> "Dataset":
        """The same rows with some numeric columns added or replaced."""
        whole = self.frame if self.whole is None else self.whole
        frame = pl.DataFrame(self.frame.to_dict() | dict(columns))
        return self.but(frame=frame, whole=whole, _numbers={}, **changes)

    def part(self, rows: Integers) -> "Dataset":
        """Some of the rows, which remember their positions."""
        whole = self.frame if self.whole is None else self.whole
        return replace(self, frame=self.frame[rows], whole=whole, kept=self.positions(rows), days=self.days_of(rows))

    @cached_property
    def groups(self) -> Groups:
        """The series of `by`."""
        return group(pick(self.frame, self.by), self.frame.height, self.clock.instants if self.time else None)

    @cached_property
    def leaves(self) -> Groups:
        """The finest series: one for each combination of `by` and `segments` that the table has."""
        return group(pick(self.frame, self.by + self.segments), self.frame.height) if self.segments else self.groups

    @cached_property
    def clock(self) -> Clock:
        """The time column, or the rows' positions where there is none."""
        times = bare(self.frame[self.time]) if self.time else pl.int_range(self.frame.height, eager=True)
        return Clock(times, self.timezone, self.stamps_end)

    @cached_property
    def some_periods(self) -> Integers:
        """All the rows of a few periods, or all of a small table: what the meaning of rows is told from."""
        if self.frame.height <= _SMALL_TABLE:
            return np.arange(self.frame.height)
        times = self.clock.column.to_physical()
        seen = times[spread_rows(len(times), 50 * _SAMPLED_PERIODS)].unique().sort()
        return times.is_in(seen[spread_rows(len(seen), _SAMPLED_PERIODS)].implode()).arg_true().to_numpy()

    @property
    def unused_text(self) -> list[str]:
        """The text columns with no role. Their rows are added up, if segments or periods are."""
        texts = (name for name, dtype in self.frame.schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum))
        return [name for name in texts if name not in self.by + self.segments]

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

    def of_source_rows(self, facts: NDArray[Any]) -> NDArray[Any]:
        """Something that each row of `frame` has, for each row of `source`."""
        return facts[self.resampled.row_of_source] if self.resampled else facts

    def days_of(self, rows: Integers) -> Floats | None:
        """How many days these rows cover, if the table says so."""
        return None if self.days is None else self.days[rows]

    def positions(self, rows: Integers) -> Integers:
        """Rows of `frame` as positions in the table that the user gave."""
        return rows if self.kept is None else self.kept[rows]

    def in_time_order(self, series: Integers) -> Slicer | Integers:
        """The rows of some series as in `Groups.rows`, each earliest first: a view if the table has them so."""
        sizes = self.groups.sizes[series]
        is_even = sizes.min() == sizes.max()
        rows = self.groups.view(series) or self.groups.rows(series)
        if self.time is None or self.groups.is_timed:
            return rows
        instants = _at(self.clock.instants, rows)
        padding = np.zeros((1, sizes[0]), bool) if is_even else np.arange(instants.shape[1]) >= sizes[:, None]
        if ((instants[:, 1:] > instants[:, :-1]) | padding[:, 1:]).all():
            return rows
        rows = self.groups.rows(series) if callable(rows) else rows
        order = np.argsort(np.where(padding, np.iinfo(instants.dtype).max, instants), axis=1)
        order += np.arange(0, order.size, order.shape[1])[:, None]
        rows, instants = rows.take(order), instants.take(order)
        if not self.is_events and (repeats := (instants[:, 1:] == instants[:, :-1]) & ~padding[:, 1:]).any():
            self._refuse_repeats(series, rows, repeats)
        return rows

    def lines(self, series: Integers, most: int | None = None) -> Integers:
        """The same, always as a line of rows for each series, and with no more than the first `most`."""
        rows = self.in_time_order(series)
        return self.groups.rows(series, most) if callable(rows) else rows[:, :most]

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
                "`by=`. Otherwise sum them by period, as scan does with `every=`, or take them as a list with "
                "`time=False`."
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
    """For each metric and row, how many times the usual number of rows went into it: NaN if too few.

    It is empty where the dataset's `days` tell instead.
    """
    is_log: NDArray[np.bool_]
    """The rows whose series comes from a log of events: there, a period with no rows is a zero."""


@dataclass(frozen=True)
class Unstacked:
    """How a dataset got a column for each of the metrics that another has stacked in one."""

    source: Dataset
    rows: dict[str, Integers]
    """For each metric and row, the position in the user's table that the value came from, or -1."""


@dataclass(frozen=True)
class Unpaired:
    """Where the values of the newer of two periods are in the dataset that they were taken from."""

    source: Dataset
    columns: dict[str, str]
    rows: Integers
    """For each row, that of `source`, or -1."""


def _at(array: NDArray[Any], rows: Any) -> NDArray[Any]:
    if isinstance(rows, np.ndarray) and rows.dtype != bool:
        return array.take(rows)  # A quarter faster than indexing.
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
