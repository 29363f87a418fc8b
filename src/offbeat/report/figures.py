"""The tables behind a chart: which series to draw, and their points under the names that drawings use."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from offbeat.data.metrics import Metric
from offbeat.errors import InputError
from offbeat.report.drawings import Drawing, XAxis
from offbeat.report.export import as_text
from offbeat.report.ranking import identity, numbered, ranked_series
from offbeat.report.thinning import thinned
from offbeat.report.views import View
from offbeat.report.wording import CONTROL, NOT_SET, TOTAL, listed, plain, series_name

MOST_POINTS_READ = 2_000_000
MOST_MARKS = 50_000
METRICS_ALONG = 4
DATE_FORMATS = {"week": "week of %-d %b %Y", "month": "%b %Y", "quarter": "%b %Y", "year": "%Y"}


@dataclass(frozen=True)
class Figure:
    drawing: Drawing
    panels: list[tuple[str, str]]
    """The series' name and the metric of each chart that the tables can fill, the most important first."""
    tables: dict[str, pl.DataFrame]
    """The drawing's tables by name. Their `panel` column says which chart each row belongs to."""
    targets: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Where each listed finding is drawn: its `place` in the list, `panel`, `x` and `end`, if it has them."""
    remarks: list[str] = field(default_factory=list)
    """What was left out."""
    components: list[Drawing] = field(default_factory=list)
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    """By their names in `panels`. They give the axes their units, and put a position's best place on top."""

    other_drawings: Mapping[str, Drawing] = field(default_factory=dict)
    """For the panels whose series has one of these names, what takes the place of `drawing`."""

    def metric(self, name: str) -> Metric:
        return self.metrics.get(name) or Metric(name)


@dataclass(frozen=True)
class Request:
    """Which charts are wanted: at most `most`, and first those of the `listed` incidents or outliers."""

    listed: pl.DataFrame
    most: int
    metric: str | None = None
    series: Any = None
    is_explored: bool = False
    """Whether a reader can zoom and switch metrics, which takes more points and each series' other metrics."""


def choose(view: View, series: pl.DataFrame, findings: pl.DataFrame, request: Request) -> tuple[pl.DataFrame, int]:
    """The rows of `series` to draw, in order, and how many answer the request."""
    series = with_metric(series, request.metric)
    if request.series is not None:
        wanted = request.series if isinstance(request.series, list) else [request.series]
        series = series[[row for labels in wanted for row in _rows_labelled(view, series, labels)]]
        series = series.unique(maintain_order=True)
    ranked = ranked_series(view, series, pl.concat([request.listed, findings], how="diagonal_relaxed"))
    chosen = _explored(view, ranked, request.most) if request.is_explored and view.keys else ranked.head(request.most)
    return chosen.filter(pl.col("n").cum_sum().shift(fill_value=0) < MOST_POINTS_READ), series.height


def _explored(view: View, ranked: pl.DataFrame, most: int) -> pl.DataFrame:
    """The first series, each with its other metrics beside it. The total of all segments comes second at the latest."""
    keys = identity(view, ranked, metric=False)
    first, is_total = pl.min("index").over(keys.columns), pl.all_horizontal(pl.col(keys.columns).is_null())
    order = keys.with_row_index().select("index", first=pl.when(is_total).then(first.clip(0, 1) / 2).otherwise(first))
    return ranked[order.filter(pl.col("first") < most).sort("first", "index")["index"].head(most * METRICS_ALONG)]


def with_metric(table: pl.DataFrame, metric: str | None) -> pl.DataFrame:
    names = table["metric"].cast(pl.String)
    if metric is not None and metric not in names:
        there = listed([repr(name) for name in names.unique(maintain_order=True)], 20)
        raise InputError(f"There is no metric {metric!r} in this result. Set `metric=` to one of {there}.")
    return table if metric is None else table.filter(names == metric)


def _rows_labelled(view: View, series: pl.DataFrame, labels: Any) -> pl.Series:
    """Where the series with a label, or with all of a tuple of labels, are. Of segments, only the widest that fit."""
    if not view.keys:
        raise InputError("This result has one series for each metric. Leave `series=` out.")
    labels = labels if isinstance(labels, tuple) else (labels,)
    texts = [as_text(pl.Series([label])).item() for label in labels if label not in (None, TOTAL)]
    keys = pl.DataFrame([as_text(series[key]).alias(str(index)) for index, key in enumerate(view.keys)])
    found = keys.select(row=pl.int_range(pl.len()), depth=pl.sum_horizontal(pl.all().is_not_null()))
    found = found.filter(*[keys.select(pl.any_horizontal(pl.all() == text)).to_series() for text in texts], True)
    if found.is_empty():
        some = listed([repr(series_name(view, record)) for record in series.head(3).to_dicts()])
        raise InputError(
            f"No series that can be drawn is labelled {listed([*map(repr, labels)])}. "
            f"Give `series=` the labels of one, such as those of {some}."
        )
    return found.filter(pl.col("depth") == pl.min("depth"))["row"]


def targets_of(view: View, findings: pl.DataFrame, chosen: pl.DataFrame, start: str, end: str) -> pl.DataFrame:
    """`Figure.targets` for the listed findings, whose period runs from the column `start` to the column `end`."""
    rows = numbered(view, findings.with_row_index("place in list"), chosen)
    return rows.select("panel", place="place in list", x=position(rows[start]), end=position(rows[end]))


def lines_and_marks(
    points: pl.DataFrame,
    targets: pl.DataFrame,
    facts: Sequence[str],
    parts: Sequence[str],
    is_explored: bool,
) -> dict[str, pl.DataFrame]:
    """The tables that every chart over time has: the thinned line, every flagged point, events, and an empty focus."""
    ends = targets.unpivot(["x", "end"], index="panel")
    ends = ends.select("panel", x=pl.col("value").cast(points["x"].dtype), listed=True).unique()
    points = points.join(ends, on=["panel", "x"], how="left", maintain_order="left").with_columns(
        pl.col("listed").fill_null(False), pl.col("event").cast(pl.String).str.replace_all(CONTROL, " ")
    )
    line, marks = thinned(points, is_explored), points.filter("flagged")
    return {
        "line": line.select("panel", "x", "dot", *facts, *parts, *_names(line)),
        "marks": marks.select("panel", "x", pl.col("^(kind|tone)$"), *facts, *_names(marks)),
        "events": spans_of(points, "event"),
        "focus": targets.clear(),
    }


def _names(points: pl.DataFrame) -> list[pl.Expr]:
    """What the pointer calls each point that has labels."""
    labels = [pl.lit(as_text(column).fill_null(NOT_SET)) for column in points if column.name.startswith("label ")]
    return [pl.concat_str(labels, separator=", ").str.replace_all(CONTROL, " ").alias("name")] if labels else []


def spans_of(points: pl.DataFrame, name: str) -> pl.DataFrame:
    """The runs of points with one value in a column, from `x` to `end`: first those with a flag, then the longest."""
    runs = points.select("panel", "x", name, "flagged", run=pl.col(name).rle_id()).drop_nulls(name)
    spans = runs.group_by("panel", "run", name).agg(pl.min("x"), pl.any("flagged"), end=pl.max("x"))
    spans = spans.sort("flagged", pl.col("end") - pl.col("x"), "x", "panel", descending=True)
    return widened(spans.drop("run", "flagged"), points)


def widened(spans: pl.DataFrame, points: pl.DataFrame) -> pl.DataFrame:
    """Spans with half a step more on either side, so that their periods lie inside. One with no `end` goes on."""
    steps = points.group_by("panel").agg(half=pl.col("x").diff().median().fill_null(1) / 2, last=pl.max("x"))
    spans = spans.join(steps, on="panel", how="left", maintain_order="left")
    end = pl.coalesce("end", "last") + pl.col("half")
    return spans.with_columns(x=pl.col("x") - pl.col("half"), end=end).drop("half", "last")


def over_time(
    view: View, drawing: Drawing, chosen: pl.DataFrame, tables: dict[str, pl.DataFrame], targets: pl.DataFrame
) -> Figure:
    """The figure that has a panel for each of the `chosen` series."""
    panels, seen = [], Counter[tuple[str, str]]()
    for record in chosen.to_dicts():
        name, metric = plain(series_name(view, record)), plain(record["metric"])
        seen[name, metric] += 1
        # Two keys may have one label, such as "Other", and the page tells series apart by name.
        panels.append((name if seen[name, metric] == 1 else f"{name} ({seen[name, metric]})", metric))
    return Figure(drawing, panels, tables, targets, metrics={plain(name): own for name, own in view.metrics.items()})


def within_budget(drawn: Figure, points: pl.DataFrame, available: int) -> Figure:
    """Flagged points are never thinned, so when there are too many, whole charts go. Remarks say what went."""
    flags = points.group_by("panel").agg(pl.sum("flagged")).sort("panel")["flagged"]
    panels = drawn.panels[: max(1, len(drawn.panels) - int((flags.cum_sum() > MOST_MARKS).sum()))]
    kept = pl.col("panel") < len(panels)
    tables = {name: table.filter(kept) for name, table in drawn.tables.items()}
    remarks = []
    if len(panels) < available:
        remarks.append(f"Charts cover {len(panels):,} of {available:,} series, the most important first.")
    if (few := tables["line"].height) < (many := points.select(kept.sum()).item()):
        remarks.append(f"Lines are drawn through {few:,} of {many:,} points. Every flagged point is shown.")
    return replace(drawn, panels=panels, tables=tables, targets=drawn.targets.filter(kept), remarks=remarks)


def axis_of(view: View, points: pl.DataFrame) -> XAxis:
    dated = points["time"].dtype.is_temporal()
    return XAxis(plain(view.time_name or "row"), date_format(points["x"], view.step) if dated else None)


def position(times: pl.Series) -> pl.Series:
    """Times as `x`: what the clock on the wall said, in milliseconds. Counters stay as they are."""
    if times.dtype == pl.Datetime:
        times = times.dt.replace_time_zone(None)
    return times.dt.epoch("ms") if times.dtype.is_temporal() else times


def date_format(x: pl.Series, step: str | None) -> str:
    clock = " %H:%M:%S" if (x % 60_000 != 0).any() else " %H:%M" if (x % 86_400_000 != 0).any() else ""
    return DATE_FORMATS.get(step or "", "%a %-d %b %Y") + clock


def finite(*names: str) -> list[pl.Expr]:
    """Columns as floats that can be drawn: what cannot is null."""
    return [pl.when(pl.col(name).cast(pl.Float64).is_finite()).then(pl.col(name).cast(pl.Float64)) for name in names]
