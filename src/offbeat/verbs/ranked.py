"""One source's findings as the tables of a scan: its incidents ranked and numbered, and its series named."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from offbeat.data.clock import DAY, Step
from offbeat.data.dataset import result_names
from offbeat.data.groups import key_ranks
from offbeat.data.metrics import Metric
from offbeat.data.segments import SegmentSeries
from offbeat.report.views import ScanView, View
from offbeat.verbs.filters import large_enough
from offbeat.verbs.findings import Findings
from offbeat.verbs.listed import as_list, naming
from offbeat.verbs.result import titled
from offbeat.verbs.slow_changes import TRENDS, trends_of
from offbeat.verbs.stories import STORIES, gathered, summed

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
    "story",
)
POINTS = ("time", "metric", "row", "value", "expected", "lower", "upper", "score", "flagged", "incident")
COMPONENTS = ("time", "metric", "trend", "season", "remainder")
SIZE = ("metric_rank", "slight")
"""The columns that incidents are ranked by, before their series."""
_DRAWN = tuple(dict.fromkeys((*POINTS, *COMPONENTS, "unshifted", "event")))


class Ranked:
    def __init__(self, findings: Findings, first_id: int, first_story: int, whole: Iterable[Metric] = ()) -> None:
        """`whole` has the metrics of the user's table, if the findings are those of a part that may lack some."""
        self.findings, self.table, self._first_id = findings, findings.run.dataset, first_id
        self._first_story = first_story
        self._metrics = list({metric.name: metric for metric in (*whole, *self.table.metrics)}.values())
        self._key_order = key_ranks(findings.run.series.keys)
        keys = self.table.by + self.table.segments
        names = result_names(keys + self.table.labels, ("id", "n", *INCIDENTS, *_DRAWN, *STORIES, *TRENDS))
        self._keys, self._labels = names[: len(keys)], names[len(keys) :]

    @cached_property
    def incidents(self) -> pl.DataFrame:
        """With their `id`, and their series still by number."""
        impact, metrics = pl.col("actual") - pl.col("expected"), [metric.name for metric in self._metrics]
        found = self.findings.incidents.with_columns(
            impact=impact,
            change=pl.when(pl.col("expected") != 0).then(impact / pl.col("expected").abs()),
            severity=pl.when("major").then(pl.lit("major")).otherwise(pl.lit("minor")),
            place=self._key_order[self.findings.incidents["series"].to_numpy()],
        )
        size = impact.abs() if self.table.time else pl.col("cost")  # In a list, rates go by their numerators.
        found = found.with_columns(metric_rank=pl.col("metric").cast(pl.Enum(metrics)).to_physical(), slight=-size)
        ranked = found.sort(*SIZE, "place", "mark")
        identity = ["metric", "series", "mark"]
        ranked = ranked.join(self._members.select(*identity, "story"), identity, "left", maintain_order="left")
        return ranked.with_columns(id=pl.int_range(pl.len()) + self._first_id)

    @cached_property
    def _members(self) -> pl.DataFrame:
        return gathered(self.findings, self._key_order, self._metrics).with_columns(pl.col("story") + self._first_story)

    @cached_property
    def stories(self) -> pl.DataFrame:
        """With their series still by number, and no words."""
        return summed(self._members, self.findings.run.series.metrics)

    def told(self, stories: pl.DataFrame) -> pl.DataFrame:
        """Some of `stories` with their `driver` and `text`."""
        from offbeat.report.telling import story_text
        from offbeat.verbs.context import courses

        members, beside = defaultdict(list), courses(stories, self.findings.run)
        theirs = self._members.filter(pl.col("story").is_in(stories["story"].implode()))
        for member in self._records(theirs, ("story", "metric", "kind", "actual", "expected", "moved")):
            members[member["story"]].append(member)
        view, drivers, texts = self._setting, [], []
        for story in self._records(stories, ("story", *STORIES[:-2], "actual", "expected", "steps")):
            own = beside[story["story"]]
            drivers.append(max(own, key=lambda c: c.share).metric.title if own else None)
            texts.append(story_text(view, story, members[story["story"]], own))
        return stories.with_columns(driver=pl.Series(drivers, dtype=pl.String), text=pl.Series(texts, dtype=pl.String))

    def _records(self, found: pl.DataFrame, columns: Iterable[str]) -> list[dict[str, Any]]:
        return titled(self.named(found, columns), self.table).to_dicts()

    @cached_property
    def trends(self) -> pl.DataFrame:
        return self.named(self._trends, TRENDS)

    @cached_property
    def _trends(self) -> pl.DataFrame:
        """A check, which is about the newest periods, has none."""
        run, sought = self.findings.run, self.findings.checked is None and self.table.time is not None
        found = trends_of(run, [metric for metric in run.series.metrics if metric.adds_up and sought])
        return found.filter(large_enough(self.findings.options, pl.col("impact"), pl.col("change")))

    def named_stories(self, stories: pl.DataFrame) -> pl.DataFrame:
        return self.named(stories, [name for name in STORIES if name in stories]).insert_column(0, stories["story"])

    @cached_property
    def points(self) -> pl.DataFrame:
        return self.points_of(self.findings.series).filter("is_asked", ~pl.col("is_gap"))

    def points_of(self, chosen: pl.DataFrame) -> pl.DataFrame:
        """The points of some pairs of `metric` and `series`, each series in time order."""
        identity = ["metric", "series", "mark"]
        ids = self.incidents.select(*identity, incident="id")
        causes = self.findings.echoes.join(
            ids, left_on=["metric", "cause_series", "cause_mark"], right_on=identity
        ).select(*identity, "incident")
        parts = []
        for metric in self.table.metrics:
            series = np.unique(chosen.filter(metric=metric.name)["series"].to_numpy())
            if len(series):
                points = self.findings.points(metric, series)
                points = points.with_columns(
                    metric=pl.lit(metric.name), place=self._key_order[points["series"].to_numpy()]
                )
                known = pl.concat([ids, causes]).filter(metric=metric.name).drop("metric")
                parts.append(points.join(known, identity[1:], "left", maintain_order="left").sort("place", "time"))
        return pl.concat(parts).with_columns(remainder=pl.col("value") - pl.col("expected"))

    def named(self, found: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
        """Some columns of a table of numbered series, led by the user's names for those series."""
        table, columns = self.table, list(columns)
        leading = [key[found["series"]] for key in self.findings.run.series.keys]
        if table.labels and "row" in found.columns:
            leading += [table.frame[label][found["time" if "time" in found else "row"]] for label in table.labels]
        if table.unstacked and "row" in columns and found["row"].count():
            rows = table.unstacked.rows
            line = found["metric"].replace_strict(list(rows), range(len(rows)), return_dtype=pl.Int64)
            places = np.array(list(rows.values()))
            own = pl.Series(places.ravel()).gather(line * places.shape[1] + found["row"])
            found = found.with_columns(row=own.replace(-1, None))
        names = self._keys + self._labels
        return pl.DataFrame([*map(pl.Series.alias, leading, names), *(found[name] for name in columns)])

    @cached_property
    def named_incidents(self) -> pl.DataFrame:
        return self.named(self.incidents, INCIDENTS).insert_column(0, self.incidents["id"])

    @cached_property
    def newest(self) -> tuple[pl.Series, int, int] | None:
        """The newest period that was asked about: its stamp, and the ticks at which it starts and stops."""
        asked = self.findings.series.filter("is_asked").sort("stop")
        if asked.is_empty() or self.table.time is None:
            return None
        start, stop = asked.select("last", "stop").row(-1)
        return self.table.clock.times(np.array([stop - DAY if self.table.stamps_end else start])), start, stop

    @cached_property
    def _step(self) -> Step:
        return Step(self.findings.series["step"][0], self.table.clock.is_dated)

    @cached_property
    def _setting(self) -> View:
        """What it takes to put findings into words."""
        return View(
            source=self.table.name,
            time_name=self.table.time,
            step=self._step.name if self.findings.series["step"].n_unique() == 1 else None,
            keys=self._keys,
            segments=self._keys[len(self.table.by) :],
            labels=self._labels,
            naming=naming(self.table, self._labels),
            notes=(),
            metrics={metric.title: metric for metric in self.table.metrics},
        )

    def _drawable(self) -> pl.DataFrame:
        """The series that have points. A segment with an incident or a trend can be drawn in every metric."""
        series, segments = self.findings.series, self.findings.run.series
        if not isinstance(segments, SegmentSeries):
            return series
        nodes = np.union1d(series["series"], self._trends["series"])
        sites = pl.DataFrame({"series": segments.tree.sites[nodes].astype(np.int64), "node": nodes})
        return series.join(sites, "series", maintain_order="left_right").with_columns(series="node")

    def view(self, notes: tuple[str, ...]) -> ScanView:
        table, series, checked = self.table, self._drawable(), self.findings.checked
        shown = titled(self.named(series, ["metric", "n"]), table)
        if checked and table.stamps_end and self._step.is_long:
            checked = tuple(self._step.after(np.array(checked), 1) - DAY)

        def points(chosen: pl.DataFrame) -> pl.DataFrame:
            found = self.points_of(series[rows_among(shown, chosen)])
            found = found.with_columns(self.findings.run.calendar.named(found["event"].to_numpy()))
            return titled(self.named(found, _DRAWN), table)

        view = ScanView(
            **vars(replace(self._setting, notes=notes)),
            incidents=titled(self.named_incidents, table),
            stories=titled(self.named_stories(self.stories), table),
            texts=lambda numbers: self.told(self.stories[numbers - self._first_story])["text"].to_list(),
            trends=titled(self.trends, table),
            series=shown,
            points=points,
            any_judged=series["is_judged"].any(),
            checked=checked and tuple(table.clock.times(np.array(checked))),
        )
        return as_list(view, self.findings)


def rows_among(table: pl.DataFrame, chosen: pl.DataFrame) -> pl.Series:
    """Where some rows of a table are in it."""
    numbered = [pl.DataFrame(c.alias(str(i)) for i, c in enumerate(frame)) for frame in (table, chosen)]
    return numbered[0].with_row_index().join(numbered[1], numbered[1].columns, "semi", nulls_equal=True)["index"]


def gravity(findings: Findings) -> tuple[bool, bool, float]:
    """What sources are ranked by: whether the worst unexplained incident is major, goes on, and its log ratio."""
    size = (pl.col("actual") / pl.col("expected")).log().abs().fill_nan(np.inf)
    found = findings.incidents.filter(pl.col("event").is_null()).select("major", "ongoing", size=size)
    return found.sort(found.columns).row(-1) if found.height else (False, False, -1.0)
