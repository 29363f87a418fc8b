"""Incidents in series with trends, seasons and gaps."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from offbeat.data.clock import Step
from offbeat.data.dataset import result_names
from offbeat.data.groups import key_ranks
from offbeat.report.views import ScanView
from offbeat.verbs.clean import cleaned
from offbeat.verbs.findings import Findings, find, prepare
from offbeat.verbs.loading import in_periods, load
from offbeat.verbs.options import CleanOptions, Options
from offbeat.verbs.result import Frame, Result, titled
from offbeat.verbs.run import known_events
from offbeat.verbs.signatures import verb

if TYPE_CHECKING:
    import pandas as pd  # noqa: F401

INCIDENTS = (
    "metric",
    "kind",
    "start",
    "end",
    "ongoing",
    "actual",
    "expected",
    "impact",
    "change",
    "score",
    "severity",
    "event",
)
POINTS = ("time", "metric", "row", "value", "expected", "lower", "upper", "score", "flagged", "incident")
COMPONENTS = ("time", "metric", "trend", "season", "remainder")


class Scan(Result[Frame]):
    """Incidents, and the points behind them. Tables are pandas if the data was, else Polars."""

    _TABLES = ("incidents",)

    def __init__(self, findings: Findings, checked: tuple[int, int] | None = None) -> None:
        self._findings, self._checked, self._table = findings, checked, findings.run.dataset
        self._remarks, self._key_order = [(self._table, findings.remarks)], key_ranks(findings.run.series.keys)
        keys = self._table.by + self._table.segments
        names = result_names(keys + self._table.labels, ("id", "n", *INCIDENTS, *POINTS, *COMPONENTS))
        self._keys, self._labels = names[: len(keys)], names[len(keys) :]

    @cached_property
    def incidents(self) -> Frame:
        """One row for each incident; within a metric, the largest impact first."""
        return self._table.hand_back(self._incidents)

    @cached_property
    def points(self) -> Frame:
        """Each value with what was expected and its band. With segments: the total and those with an incident."""
        return self._table.hand_back(self._named(self._points, POINTS))

    @cached_property
    def components(self) -> Frame:
        """Each value as the sum of its trend, season and remainder."""
        return self._table.hand_back(self._named(self._points, COMPONENTS))

    @property
    def passed(self) -> bool:
        """Whether known events account for every incident. It is false exactly when `offbeat check` exits with 1."""
        return not self._ranked["event"].has_nulls()

    def clean(
        self,
        how: Literal["expected", "clip", "drop"] = "expected",
        ids: int | Iterable[int] | None = None,
        severity: Literal["major", "minor"] | None = None,
    ) -> Any:
        """Your table with its spikes, drops and outages set to the expected value, clipped to the band, or dropped.

        `ids` and `severity` pick incidents. Shifts are real and stay; so do known events, unless `ids` names them.
        Each metric's values as they were go to `<metric>_original`.
        """
        return cleaned(self._findings.run, self._ranked, self._points_of, CleanOptions(how, ids, severity))

    @cached_property
    def _ranked(self) -> pl.DataFrame:
        impact, metrics = pl.col("actual") - pl.col("expected"), [metric.name for metric in self._table.metrics]
        found = self._findings.incidents.with_columns(
            impact=impact,
            change=pl.when(pl.col("expected") != 0).then(impact / pl.col("expected").abs()),
            severity=pl.when("major").then(pl.lit("major")).otherwise(pl.lit("minor")),
            place=self._key_order[self._findings.incidents["series"].to_numpy()],
        )
        ranked = found.sort(pl.col("metric").cast(pl.Enum(metrics)), -impact.abs(), "place", "mark")
        return ranked.with_columns(id=pl.int_range(1, pl.len() + 1))

    @cached_property
    def _incidents(self) -> pl.DataFrame:
        return self._named(self._ranked, INCIDENTS).insert_column(0, self._ranked["id"])

    @cached_property
    def _points(self) -> pl.DataFrame:
        return self._points_of(self._findings.series).filter("is_asked", ~pl.col("is_gap"))

    def _points_of(self, chosen: pl.DataFrame) -> pl.DataFrame:
        """The points of some pairs of `metric` and `series`, each series in time order."""
        identity = ["metric", "series", "mark"]
        ids = self._ranked.select(*identity, incident="id")
        causes = self._findings.echoes.join(
            ids, left_on=["metric", "cause_series", "cause_mark"], right_on=identity
        ).select(*identity, "incident")
        parts = []
        for metric in self._table.metrics:
            series = np.unique(chosen.filter(metric=metric.name)["series"].to_numpy())
            if len(series):
                points = self._findings.points(metric, series)
                points = points.with_columns(
                    metric=pl.lit(metric.name), place=self._key_order[points["series"].to_numpy()]
                )
                known = pl.concat([ids, causes]).filter(metric=metric.name).drop("metric")
                parts.append(points.join(known, identity[1:], "left", maintain_order="left").sort("place", "time"))
        return pl.concat(parts).with_columns(remainder=pl.col("value") - pl.col("expected"))

    def _named(self, found: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
        """Some columns of a table of numbered series, led by the user's names for those series."""
        table = self._table
        leading = [key[found["series"]] for key in self._findings.run.series.keys]
        if table.labels and "row" in found.columns:
            leading += [table.frame[label][found["row"]] for label in table.labels]
        names = self._keys + self._labels
        return pl.DataFrame([*map(pl.Series.alias, leading, names), *(found[name] for name in columns)])

    @cached_property
    def view(self) -> ScanView:
        table, series, checked = self._table, self._findings.series, self._checked
        shown = titled(self._named(series, ["metric", "n"]), table)
        steps = series["step"].unique()

        def points(chosen: pl.DataFrame) -> pl.DataFrame:
            numbered = [pl.DataFrame(c.alias(str(i)) for i, c in enumerate(frame)) for frame in (shown, chosen)]
            picked = numbered[0].with_row_index().join(numbered[1], numbered[1].columns, "semi", nulls_equal=True)
            found = self._points_of(series[picked["index"]])
            return titled(self._named(found, dict.fromkeys(POINTS + COMPONENTS)), table)

        return ScanView(
            source=table.name,
            time_name=table.time,
            step=Step(steps[0], table.clock.is_dated).name if len(steps) == 1 else None,
            keys=self._keys,
            segments=self._keys[len(table.by) :],
            labels=self._labels,
            notes=self.notes,
            incidents=titled(self._incidents, table),
            series=shown,
            points=points,
            any_judged=series["is_judged"].any(),
            checked=checked and tuple(table.clock.times(np.array(checked))),
        )


@verb(Options, Scan["pd.DataFrame"], Scan[pl.DataFrame])
def scan(data: Any, options: Options) -> Scan[Any]:
    """What happened, given each series' trend and seasons?

    `data` is a path, a table or a sequence of numbers; `value` names the metrics and `time` the date column. `by`
    separates unrelated series, where an absent row is missing. `segments` are parts of one total, where it is a zero.
    `per` is a rate's denominator, `every` first sums rows by hour, day, week or month, and `period` sets the length
    of the season. Days of `holidays` (a country) and `events` (a table of dates and names) stay out of the baseline.
    `false_alarms` is the number of false incidents to put up with in a year of a clean series.

    >>> week = [120, 130, 128, 125, 110, 60, 55]
    >>> visits = [count + day % 5 for day, count in enumerate(week * 8)]
    >>> visits[30] = 62  # Normal for a weekend, but this is a Wednesday.
    >>> scan(visits, period=7).incidents.select("kind", "start", "actual").rows()
    [('drop', 30, 62.0)]
    """
    dataset = in_periods(load(data, options), options)
    return Scan(find(prepare(dataset, options, known_events(dataset, options))))
