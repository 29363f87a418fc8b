"""Incidents in series with trends, seasons and gaps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from offbeat.data.calendar import Calendar
from offbeat.data.clock import DAY
from offbeat.data.dataset import Dataset
from offbeat.report.views import ScanView
from offbeat.verbs.apart import SOURCE, Sources, joined
from offbeat.verbs.filters import filtered
from offbeat.verbs.findings import Findings, find, prepare
from offbeat.verbs.listed import as_rows, list_findings
from offbeat.verbs.loading import in_periods, judged_apart
from offbeat.verbs.options import CleanOptions, Options
from offbeat.verbs.ranked import COMPONENTS, INCIDENTS, POINTS, Ranked, gravity, rows_among
from offbeat.verbs.result import Frame, Result
from offbeat.verbs.run import known_events
from offbeat.verbs.signatures import verb
from offbeat.verbs.slow_changes import TRENDS
from offbeat.verbs.stories import STORIES

if TYPE_CHECKING:
    import pandas as pd  # noqa: F401

STALE_AFTER = 3 * DAY
"""A source is stale if another reaches this much further, and by a whole period of its own."""
TOO_SHORT = "It has too few values to judge."


class Scan(Result[Frame]):
    """Incidents, and the points behind them. Tables are pandas if the data was, else Polars."""

    _TABLES = ("incidents", "stories", "trends")

    def __init__(self, findings: Sequence[Findings], sources: Sources | None = None) -> None:
        """`findings` has one item for each source that was judged."""
        findings = sorted(findings, key=gravity, reverse=True) if len(findings) > 1 else findings
        self._parts: dict[str, Ranked] = {}
        for each in findings:
            earlier = self._parts.values()
            firsts = (
                sum(part.incidents.height for part in earlier) + 1,
                sum(part.stories.height for part in earlier) + 1,
            )
            self._parts[each.run.dataset.name] = Ranked(each, *firsts)
        self._sources, self._table = sources or Sources(), findings[0].run.dataset
        self._remarks = [(each.run.dataset, each.remarks) for each in findings]

    @cached_property
    def incidents(self) -> Frame:
        """One row for each incident; within a source and a metric, the largest impact first."""
        return self._table.hand_back(self._incidents)

    @cached_property
    def stories(self) -> Frame:
        """One row for each event, however many metrics and segments it shows in; the weightiest first."""
        return self._table.hand_back(self._stories)

    @cached_property
    def trends(self) -> Frame:
        """One row for each sustained slow change; within a metric, the largest loss first. Trends are not incidents."""
        return self._table.hand_back(self._trends)

    @cached_property
    def points(self) -> Frame:
        """Each value with what was expected and its band. With segments: the total and those with an incident."""
        return self._table.hand_back(self._of_points(POINTS))

    @cached_property
    def components(self) -> Frame:
        """Each value as the sum of its trend, season and remainder."""
        return self._table.hand_back(self._of_points(COMPONENTS))

    @property
    def passed(self) -> bool | None:
        """Whether known events account for every incident. It is False exactly when `offbeat check` exits with 1.

        It is None, which is not true either, if there is no such incident but one of several sources was `refused`.
        """
        if any(part.incidents["event"].has_nulls() for part in self._parts.values()):
            return False
        return None if self.refused else True

    @property
    def refused(self) -> dict[str, str]:
        """Of several sources, those that could not be judged, each with the reason."""
        short = (name for name, part in self._parts.items() if not part.findings.series["is_judged"].any())
        return {**self._sources.refused, **dict.fromkeys(short if self._sources.is_several else (), TOO_SHORT)}

    def clean(
        self,
        how: Literal["expected", "clip", "drop"] = "expected",
        ids: int | Iterable[int] | None = None,
        severity: Literal["major", "minor"] | None = None,
        stories: int | Iterable[int] | None = None,
    ) -> Any:
        """Your table with its spikes, drops and outages set to the expected value, clipped to the band, or dropped.

        `ids`, `stories` and `severity` pick incidents. Shifts are real and stay; so do known events, unless named.
        Ratios and running totals are worked out again, and the values as they were go to `<column>_original`.
        """
        return self._cleaned(CleanOptions(how, ids, severity, stories), as_written=False)

    def _cleaned(self, options: CleanOptions, as_written: bool) -> Any:
        from offbeat.verbs.clean import cleaned

        tables = cleaned(list(self._parts.values()), options, as_written)
        return self._sources.stacked(dict(sorted(zip(self._parts, tables, strict=True), key=lambda pair: pair[0])))

    @cached_property
    def _incidents(self) -> pl.DataFrame:
        found = self._sources.stacked({name: part.named_incidents for name, part in self._parts.items()}, INCIDENTS)
        return _led_by("id", found)

    @cached_property
    def _stories(self) -> pl.DataFrame:
        tables = {name: part.named_stories(part.told(part.stories)) for name, part in self._parts.items()}
        return _led_by("story", self._sources.stacked(tables, STORIES))

    @cached_property
    def _trends(self) -> pl.DataFrame:
        return self._sources.stacked({name: part.trends for name, part in self._parts.items()}, TRENDS)

    def _of_points(self, columns: Sequence[str]) -> pl.DataFrame:
        tables = {name: part.named(part.points, columns) for name, part in self._parts.items()}
        return self._sources.stacked(tables, columns)

    @cached_property
    def _overview(self) -> pl.DataFrame:
        """`ScanView.sources`."""
        newest = {name: part.newest for name, part in self._parts.items() if part.newest}
        dated = {name: period for name, period in newest.items() if self._parts[name].table.clock.is_dated}
        latest = max((stop for *_, stop in dated.values()), default=0)
        stale = {name for name, (_, start, stop) in dated.items() if latest - stop >= max(stop - start, STALE_AFTER)}
        refused, counts = self.refused, {n: part.stories["event"].null_count() for n, part in self._parts.items()}
        names = sorted(
            {**counts, **refused},
            key=lambda n: (not counts.get(n), n not in refused, not counts.get(n) and n not in stale),
        )
        columns = {
            SOURCE: names,
            "incidents": [counts.get(name, 0) for name in names],
            "newest": joined([newest[name][0] if name in newest else pl.Series([None]) for name in names]),
            "is_stale": [name in stale for name in names],
            "refusal": pl.Series([refused.get(name) for name in names], dtype=pl.String),
        }
        return pl.DataFrame(columns)

    @cached_property
    def view(self) -> ScanView:
        if not self._sources.is_several:
            return replace(self._parts[self._table.name].view(self.notes), sources=self._overview)
        parts = {name: part.view(()) for name, part in self._parts.items()}
        # Charts share one kind of axis, so they leave out sources with no dates if others have them.
        drawn = {name: view for name, view in parts.items() if self._parts[name].table.clock.is_dated} or parts
        stacked = self._sources.stacked
        series = stacked({name: view.series for name, view in drawn.items()}, ("metric", "n"))
        incidents = _led_by("id", stacked({name: view.incidents for name, view in drawn.items()}, INCIDENTS))
        shared = self._sources.shared(parts, drawn, self.notes)
        # Empty tables bring in every source's keys, and its type of time.
        blanks = {
            name: pl.DataFrame([*view.incidents[:0, 1 : -len(INCIDENTS)], view.incidents["start"][:0].alias("time")])
            for name, view in drawn.items()
        }

        def points(chosen: pl.DataFrame) -> pl.DataFrame:
            own = series[SOURCE].to_frame().select(SOURCE, row=pl.int_range(pl.len()).over(SOURCE))
            picked = own[rows_among(series, chosen)].partition_by(SOURCE, as_dict=True)
            found = {name: drawn[name].points(drawn[name].series[rows["row"]]) for (name,), rows in picked.items()}
            return stacked(blanks | found)

        stories = _led_by("story", stacked({name: view.stories for name, view in drawn.items()}, STORIES))

        def texts(numbers: pl.Series) -> list[str]:
            sources = dict(stories.select("story", SOURCE).rows())
            return [f"{sources[n]}: {drawn[sources[n]].texts(pl.Series([n]))[0]}" for n in numbers]

        return ScanView(
            **shared,
            stories=stories,
            texts=texts,
            trends=stacked({name: view.trends for name, view in drawn.items()}, TRENDS),
            sources=self._overview,
            incidents=incidents,
            series=series,
            points=points,
            any_judged=any(view.any_judged for view in parts.values()),
        )


def _led_by(number: str, table: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({number: table[number]} | table.to_dict())


@verb(Options, Scan["pd.DataFrame"], Scan[pl.DataFrame])
def scan(data: Any, options: Options) -> Scan[Any]:
    """What happened, given each series' trend and seasons?

    `data` is a path, a table or a sequence of numbers; `value` names the metrics and `time` the date column. `by`
    separates unrelated series, where an absent row is missing. `segments` are parts of one total, where it is a zero.
    `per` is a rate's denominator, `every` first sums rows by a period such as "week", and `period` sets the length
    of the season. Days of `holidays` (a country) and `events` (a table of dates and names) stay out of the baseline.
    `false_alarms` is the number of false incidents to put up with in a year of a clean series. Files that do not fit
    together are judged apart, and the tables then have a key `source`.

    >>> week = [120, 130, 128, 125, 110, 60, 55]
    >>> visits = [count + day % 5 for day, count in enumerate(week * 8)]
    >>> visits[30] = 62  # Normal for a weekend, but this is a Wednesday.
    >>> scan(visits, period=7).incidents.select("kind", "start", "actual").rows()
    [('drop', 30, 62.0)]
    """
    return Scan(*judged_apart(data, options, partial(scanned, options)))


def scanned(options: Options, dataset: Dataset, known: Calendar | None = None, newest: int | None = None) -> Findings:
    """If the dataset is only part of the user's table, `known` and `newest` are the whole's calendar and last tick."""
    rows = as_rows(dataset, options)
    dataset = rows or in_periods(dataset, options)
    run = prepare(dataset, options, known or known_events(dataset, options), newest=newest)
    return filtered(list_findings(run) if rows else find(run), options)
