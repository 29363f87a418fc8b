"""A time column as whole numbers, and back."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.groups import Integers

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
MONTH_SECONDS = 2_629_746
_UNITS = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": 60 * SECOND, "second": SECOND}
_PER_UNIT = {"ms": 1000, "us": 1}


@dataclass(frozen=True)
class Clock:
    """Ticks are microseconds on the wall clock, so that 9:00 follows 9:00 across a clock change.

    For a counter, they are the counter itself.
    """

    column: pl.Series
    home: tzinfo | None = None
    """The zone of a column that carries none, if it is known."""
    stamps_end: bool = False
    """Whether a week or a month is stamped with its last day, and not its first."""

    @property
    def is_dated(self) -> bool:
        return self.column.dtype.is_temporal()

    @property
    def zone(self) -> str | None:
        return getattr(self.column.dtype, "time_zone", None)

    @cached_property
    def instants(self) -> Integers:
        """Numbers in the true order of the times, in whatever unit the column has."""
        return self.column.to_physical().to_numpy()

    @cached_property
    def _wall(self) -> Integers:
        return self.column.dt.replace_time_zone(None).to_physical().to_numpy() if self.zone else self.instants

    def ticks(self, rows: Any) -> NDArray[np.int64]:
        wall, dtype = self._wall[rows].astype(np.int64), self.column.dtype
        if isinstance(dtype, pl.Datetime):
            return wall // 1000 if dtype.time_unit == "ns" else wall * _PER_UNIT[dtype.time_unit]
        return wall * DAY if self.is_dated else wall

    def times(self, ticks: Integers) -> pl.Series:
        """Ticks in the type and zone of the column."""
        times = pl.Series("time", ticks, pl.Int64)
        if self.is_dated:
            times = times.cast(pl.Datetime("us"))
        if self.zone:
            return times.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null").cast(
                self.column.dtype
            )
        return times.cast(self.column.dtype, strict=False)

    def tick_of(self, moment: date) -> int:
        """A date or datetime as a tick. One with a zone is first read off this column's wall clock."""
        if isinstance(moment, datetime) and moment.tzinfo:
            if self.zone:
                return int(Clock(pl.Series([moment.astimezone(UTC)]).dt.convert_time_zone(self.zone)).ticks(0))
            moment = (moment.astimezone(self.home) if self.home else moment).replace(tzinfo=None)
        return int(np.datetime64(moment, "us").astype(np.int64))

    def now(self) -> int:
        return self.tick_of(datetime.now().astimezone())

    def text(self, tick: Any) -> str:
        """ISO 8601, down to the last part that is not zero."""
        if not self.is_dated:
            return str(tick)
        unit = "D" if tick % DAY == 0 else "m" if tick % (60 * SECOND) == 0 else "s"
        return str(np.datetime64(int(tick), "us").astype(f"datetime64[{unit}]")).replace("T", " ")

    def span_text(self, first: Any, last: Any) -> str:
        return self.text(first) + (f" to {self.text(last)}" if last != first else "")


@dataclass(frozen=True)
class Step:
    """`size` ticks, or calendar months if negative. 0 takes irregular rows as they come."""

    size: int
    is_dated: bool

    @property
    def seconds(self) -> float | None:
        if not (self.is_dated and self.size):
            return None
        return self.size / SECOND if self.size > 0 else -self.size * MONTH_SECONDS

    @property
    def is_long(self) -> bool:
        """Whether a period is longer than a day."""
        return self.is_dated and not 0 <= self.size <= DAY

    @property
    def name(self) -> str | None:
        if self.seconds is None:
            return None
        units = {"year": -12, "quarter": -3, "month": -1} if self.size < 0 else _UNITS
        unit = next((unit for unit, size in units.items() if self.size % size == 0), "second")
        count = self.size / units[unit]
        return unit if count == 1 else f"{count:g} {unit}s"

    def after(self, origin: Integers, count: Integers | int) -> Integers:
        """The tick `count` periods after `origin`."""
        if self.size < 0:
            return month_start(month_number(origin) - self.size * count)
        return origin + max(self.size, 1) * count


def weekday(ticks: Integers) -> Integers:
    """0 for Monday."""
    return (ticks // DAY + 3) % 7


def month_number(ticks: Integers) -> Integers:
    """Months since January 1970."""
    return ticks.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def month_start(months: Integers) -> Integers:
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


def may_be_clock_change(ticks: Integers) -> NDArray[np.bool_]:
    """The small hours of a Sunday in spring or autumn, when local time skips or repeats an hour."""
    in_season = np.isin(month_number(ticks) % 12 + 1, (3, 4, 9, 10, 11))
    return in_season & (weekday(ticks) == 6) & (ticks % DAY >= HOUR) & (ticks % DAY < 4 * HOUR)
