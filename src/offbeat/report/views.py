"""What a result hands over to be shown: finished Polars tables, and the few facts needed to word them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from offbeat.data.metrics import Metric

TITLE = "title of the metric"


class Course(NamedTuple):
    """What one factor of a metric did, or the position beside it."""

    metric: Metric
    actual: float
    expected: float
    share: float
    """Its share of the metric's change, which is negative if it went against that."""


@dataclass(frozen=True, kw_only=True)
class View:
    source: str
    """The file's name, or "" for a table in memory."""
    time_name: str | None
    """The user's name for the `time` column. Without one, rows are known by their labels or position."""
    step: str | None
    """What one period is called, such as "day" or "15 minutes". None without dates, or where series differ."""
    keys: tuple[str, ...]
    """The columns that tell series apart, as the result tables name them."""
    segments: tuple[str, ...] = ()
    """Those of `keys` that are parts of one total. In them, null means all."""
    labels: tuple[str, ...] = ()
    """Columns that name the rows of a table with no time, such as the page."""
    naming: tuple[str, ...] = ()
    """Those of `labels` that it takes to tell the rows apart, if that is known."""
    notes: tuple[str, ...]
    sources: pl.DataFrame = field(default_factory=pl.DataFrame)
    """One row for each source, worst first: its name under `source`, and any `refusal` to judge it.

    A scan also has its unexplained `incidents`, its `newest` period, and whether it `is_stale` beside the others.
    """
    parts: Mapping[str, "View"] = field(default_factory=dict)
    """With several sources, the view of each that was judged. The tables here then have the key `source`."""
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    """By the names that the tables give them."""

    def metric(self, title: str) -> Metric:
        return self.metrics.get(title) or Metric(title)


@dataclass(frozen=True, kw_only=True)
class ComparisonView(View):
    """With known events, `points` and `outliers` also have an `event` column."""

    points: pl.DataFrame
    outliers: pl.DataFrame
    summary: pl.DataFrame
    """It also has each method's limits, as in "tukey lower". They are null where the method does not apply."""
    methods: tuple[str, ...]
    moving: tuple[str, ...]
    """The methods whose limits differ from point to point, and so are columns of `points` instead."""


@dataclass(frozen=True, kw_only=True)
class ScanView(View):
    incidents: pl.DataFrame
    stories: pl.DataFrame
    """As `Scan.stories`, but for `driver` and `text`, which take time."""
    texts: Callable[[pl.Series], list[str]]
    """The texts of the stories with some numbers."""
    trends: pl.DataFrame
    series: pl.DataFrame
    """One row for each series that can be drawn: keys, `metric` and `n`, its number of points."""
    points: Callable[[pl.DataFrame], pl.DataFrame]
    """Given some rows of `series`, their points and components in one table, each series in time order.

    A period with no data has a row with a null `value`, so that gaps can be drawn as gaps. `unshifted` is what the
    old level would have given while a shift lasts, and `event` names the known event in a period.
    """
    any_judged: bool = True
    """Whether any series was long enough to judge."""
    checked: tuple[Any, Any] | None = None
    """For `check`: the first and last period judged. Earlier points are there for context."""


@dataclass(frozen=True, kw_only=True)
class ListView(ScanView):
    """A scan of rows that have no order."""

    periods: tuple[str, str] | None
    """The older and the newer period, if the list compares two."""
    basis: str
    """A sentence on where the expected values come from, or ""."""


@dataclass(frozen=True, kw_only=True)
class ExplanationView(View):
    causes: pl.DataFrame
    """For a rate, `impact` is also split into the columns `mix` and `within`."""
    totals: pl.DataFrame
    """As `Explanation.totals`. In all three tables `TITLE` is the name under which `metric` finds a row's metric."""
    drivers: pl.DataFrame
    factors: Mapping[tuple[str, str | None], Metric]
    """By its numerator and denominator, each driver as a metric."""
    period: tuple[Any, Any]
    """The first and the last period that were asked about."""
    against: tuple[Any, Any] | None
    """Likewise those whose values were expected, if no model was."""
    names: tuple[str, str] | None
    """For an export of two periods, what it calls the older and the newer."""
    has_control: bool
    lacking: int
    """How many of the periods asked about have no complete data for any total."""
    periods: Callable[[], pl.DataFrame]
    """For each `metric`, the `time` and `value` of the periods asked about and some before.

    The former have `expected`, `lower` and `upper` and, where values add up, the `gap` so far with its range.
    """
