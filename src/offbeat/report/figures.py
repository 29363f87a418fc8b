"""The tables behind a result's charts: which series to draw, and their points under the names that drawings use."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from offbeat.errors import InputError
from offbeat.report import drawings, wording
from offbeat.report.digest import signed, voters
from offbeat.report.drawings import Spec, Timeline
from offbeat.report.export import as_text
from offbeat.report.ranking import IS_KNOWN, IS_SHIFT, numbered, ranked_series
from offbeat.report.thinning import thinned
from offbeat.report.views import ComparisonView, ExplanationView, ScanView, View
from offbeat.report.wording import plain, series_name

COMPONENTS = ("trend", "season", "remainder")
MOST_POINTS_READ = 2_000_000
MOST_MARKS = 50_000
MOST_TAGS = 8
MOST_STEPS = 12
OTHER_VOTES = "other methods"


@dataclass(frozen=True)
class Figure:
    drawing: Spec
    panels: list[tuple[str, str]]
    """The series' name and the metric of each chart that the tables can fill, the most important first."""
    tables: dict[str, pl.DataFrame]
    """The drawing's tables by name. Their `panel` column says which chart each row belongs to."""
    targets: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Where each listed finding is drawn: its `place` in the list, `panel`, `x` and `end`."""
    remarks: list[str] = field(default_factory=list)
    """What was left out."""
    components: list[Spec] = field(default_factory=list)


def figure(view: View, listed: pl.DataFrame, most: int, metric: str | None = None, series: Any = None) -> Figure:
    """Up to `most` charts of a result. Those of the `listed` incidents or outliers come first."""
    if isinstance(view, ExplanationView):
        if series is not None:
            raise InputError("An explanation has one chart for each metric. Choose it with `metric=`, not `series=`.")
        return _waterfalls(view, _with_metric(view.totals, metric))
    assert isinstance(view, ScanView | ComparisonView)
    every = _with_metric(view.series if isinstance(view, ScanView) else view.summary, metric)
    if series is not None:
        every = _with_labels(view, every, series)
    findings = view.incidents if isinstance(view, ScanView) else view.outliers
    chosen = ranked_series(view, every, pl.concat([listed, findings])).head(most)
    chosen = chosen.filter(pl.col("n").cum_sum().shift(fill_value=0) < MOST_POINTS_READ)
    listed = numbered(view, listed.with_columns(**{"listed at": pl.int_range(pl.len())}), chosen)
    drawing, points, tables, targets = (
        _scan(view, chosen, listed) if isinstance(view, ScanView) else _comparison(view, chosen, listed)
    )
    # Flagged points are never thinned, so when there are too many, whole charts have to go.
    flags = points.group_by("panel").agg(pl.sum("flagged")).sort("panel")
    kept = min(chosen.height, max(1, chosen.height - (flags["flagged"].cum_sum() > MOST_MARKS).sum()))
    tables = {name: table.filter(pl.col("panel") < kept) for name, table in tables.items()}
    remarks = thinning_remark(points.filter(pl.col("panel") < kept), tables["line"])
    if kept < every.height:
        remarks.append(f"Charts are drawn for the {kept:,} of {every.height:,} series that matter most.")
    panels = [(plain(series_name(view, record)), plain(record["metric"])) for record in chosen[: int(kept)].to_dicts()]
    parts = [drawings.component_chart(_timeline(view, points), part) for part in COMPONENTS if part in points]
    return Figure(drawing, panels, tables, targets.filter(pl.col("panel") < kept), remarks, parts)


def thinning_remark(points: pl.DataFrame, line: pl.DataFrame) -> list[str]:
    remark = f"Lines are drawn through {line.height:,} of {points.height:,} points. Every flagged point is shown."
    return [remark] if line.height < points.height else []


def _with_metric(table: pl.DataFrame, metric: str | None) -> pl.DataFrame:
    names = table["metric"].cast(pl.String)
    if metric is not None and metric not in names:
        there = wording.listed([repr(name) for name in names.unique(maintain_order=True)], 20)
        raise InputError(f"There is no metric {metric!r} in this result. Set `metric=` to one of {there}.")
    return table if metric is None else table.filter(names == metric)


def _with_labels(view: View, table: pl.DataFrame, wanted: Any) -> pl.DataFrame:
    """The series that a label, a tuple of labels or a list of either names. Of segments, the widest that fit."""
    keys = pl.DataFrame([as_text(table[key]).alias(str(index)) for index, key in enumerate(view.keys)])
    picked = []
    for labels in wanted if isinstance(wanted, list) else [wanted]:
        labels = labels if isinstance(labels, tuple) else (labels,)
        texts = [as_text(pl.Series([label])).item() for label in labels if label not in (None, wording.TOTAL)]
        tests = [pl.any_horizontal(pl.all().eq_missing(text)) for text in texts]
        depth = pl.sum_horizontal(pl.all().is_not_null())
        found = keys.select(fits=pl.all_horizontal(*tests, depth >= 0), depth=depth) if view.keys else None
        if found is None or not found["fits"].any():
            some = wording.listed([repr(series_name(view, record)) for record in table.head(3).to_dicts()])
            advice = (
                f"Give `series=` the labels of one, such as those of {some}." if view.keys else "Leave `series=` out."
            )
            raise InputError(
                f"No series that can be drawn is labelled {wording.listed([*map(repr, labels)])}. {advice}"
            )
        picked.append(
            found.select(pl.col("fits") & (pl.col("depth") == pl.col("depth").filter("fits").min())).to_series()
        )
    return table.filter(pl.any_horizontal(False, *[mask.alias(str(index)) for index, mask in enumerate(picked)]))


def position(times: pl.Series) -> pl.Series:
    """Times as `x`: what the clock on the wall said, in milliseconds. Counters stay as they are."""
    if times.dtype == pl.Datetime:
        times = times.dt.replace_time_zone(None)
    return times.dt.epoch("ms") if times.dtype.is_temporal() else times


def date_format(x: pl.Series, step: str | None) -> str:
    day = {"week": "week of %-d %b %Y", "month": "%b %Y", "quarter": "%b %Y", "year": "%Y"}.get(
        step or "", "%a %-d %b %Y"
    )
    return day + (" %H:%M:%S" if (x % 60_000 != 0).any() else " %H:%M" if (x % 86_400_000 != 0).any() else "")


def finite(*names: str) -> list[pl.Expr]:
    """Columns as floats that can be drawn: what cannot is null."""
    return [pl.when(pl.col(name).cast(pl.Float64).is_finite()).then(pl.col(name).cast(pl.Float64)) for name in names]


def _timeline(view: View, points: pl.DataFrame) -> Timeline:
    dated = points["time"].dtype.is_temporal()
    return Timeline(plain(view.time_name or "row"), date_format(points["x"], view.step) if dated else None)


def _names(view: View, points: pl.DataFrame) -> list[pl.Expr]:
    """What hovering calls each point where there is no date to format."""
    if points["time"].dtype.is_temporal():
        return []
    labels = [
        pl.lit(as_text(column)).fill_null(wording.NOT_SET) for column in points if column.name.startswith("label ")
    ]
    name = (
        pl.concat_str(labels, separator=", ")
        if labels
        else pl.lit(f"{view.time_name or 'row'} ") + pl.col("x").cast(pl.String)
    )
    return [name.str.replace_all(wording.CONTROL, " ").alias("name")]


def _lines_and_marks(
    view: View, points: pl.DataFrame, facts: Sequence[str], more: Sequence[str] = ()
) -> dict[str, pl.DataFrame]:
    line, marks = thinned(points), points.filter("flagged")
    return {
        "line": line.select("panel", "x", "dot", *facts, *more, *_names(view, line)),
        "marks": marks.select("panel", "x", "kind", "about", *facts, *_names(view, marks)),
    }


Parts = tuple[Spec, pl.DataFrame, dict[str, pl.DataFrame], pl.DataFrame]


def _scan(view: ScanView, chosen: pl.DataFrame, listed: pl.DataFrame) -> Parts:
    facts = ["value", "expected", "lower", "upper"]
    points = numbered(view, view.points(chosen), chosen).sort("panel", maintain_order=True)
    parts = [part for part in COMPONENTS if part in points]
    incidents = numbered(view, view.incidents, chosen)
    kind = pl.col("kind").cast(pl.String).str.replace("_", " ")
    event = pl.col("event").cast(pl.String).str.replace_all(wording.CONTROL, " ")
    incidents = incidents.select(
        "panel",
        incident=pl.col("id").cast(pl.Int64),
        x=position(incidents["start"]),
        shift=IS_SHIFT,
        kind=pl.when(IS_KNOWN & ~IS_SHIFT).then(pl.lit("known event")).otherwise(kind),
        about=pl.concat_str(pl.format("#{} {}", "id", kind), event, separator=": ", ignore_nulls=True),
        tag=pl.when(pl.int_range(pl.len()).over("panel") < MOST_TAGS)
        .then(pl.format("#{}", "id"))
        .otherwise(pl.lit("")),
    )
    targets = listed.select("panel", place="listed at", x=position(listed["start"]), end=position(listed["end"]))
    points = (
        points.with_columns(
            *finite(*facts, *parts),
            pl.col("flagged").fill_null(False),
            pl.col("incident").cast(pl.Int64),
            x=position(points["time"]),
        )
        .join(incidents.select("incident", "kind", "about"), on="incident", how="left", maintain_order="left")
        .with_columns(pl.col("kind", "about").fill_null("outside the band"))
        .pipe(with_listed, targets)
    )
    tables = _lines_and_marks(view, points, facts, parts)
    # An incident's number stands beside its farthest point, but a shift's at its start.
    peaks = tables["marks"].sort((pl.col("value") - pl.col("expected")).abs(), nulls_last=True, descending=True)
    peaks = peaks.unique(["panel", "about"], keep="first").select("panel", "about", "value", peak="x")
    spans = incidents.filter(pl.col("shift") | (pl.col("tag") != "")).join(
        peaks, on=["panel", "about"], how="left", maintain_order="left"
    )
    tables["spans"] = spans.select(
        "panel", "kind", "tag", "value", x=pl.when("shift").then("x").otherwise("peak")
    ).drop_nulls("x")
    if view.checked:
        first, last = position(pl.Series(view.checked))
        tables["focus"] = chosen.select(panel=pl.int_range(pl.len()), x=pl.lit(first), end=pl.lit(last))
    kinds = pl.concat([tables["marks"]["kind"], tables["spans"]["kind"]]).unique().to_list()
    return drawings.band_chart(_timeline(view, points), kinds), points, {"focus": targets.clear()} | tables, targets


def with_listed(points: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    """Add `listed`, which is true where a listed finding starts."""
    starts = targets.select("panel", pl.col("x").cast(points["x"].dtype), listed=True).unique()
    return points.join(starts, on=["panel", "x"], how="left", maintain_order="left").with_columns(
        pl.col("listed").fill_null(False)
    )


def _comparison(view: ComparisonView, chosen: pl.DataFrame, listed: pl.DataFrame) -> Parts:
    time = "time" if "time" in view.points else "row"
    targets = listed.select(
        "panel", place="listed at", x=position(listed[time]), end=position(listed[time])
    ).drop_nulls()
    points = numbered(view, view.points, chosen)
    points = points.with_columns(
        *finite("value", "z"), time=time, x=position(points[time]), flagged=pl.col("votes").fill_null(0) > 0
    )
    ballots, legend = _ballots(view, points)
    points = (
        points.drop_nulls("x").join(ballots, on=view.methods, how="left", nulls_equal=True).sort("panel", "x", "row")
    )
    points = with_listed(points, targets)
    tables = _lines_and_marks(view, points, ["value", "z"])

    summary = numbered(view, chosen, chosen).select(
        "panel", *finite("mean", "sd", "q1", "median", "q3", "lower_fence", "upper_fence")
    )
    mean, reach = pl.col("mean"), view.threshold * pl.col("sd")
    limits = {
        "mean": [mean],
        f"z = ±{view.threshold:g}": [mean - reach, mean + reach],
        "Tukey's fences": [pl.col("lower_fence"), pl.col("upper_fence")],
    }
    lines = [
        summary.select("panel", limit=pl.lit(name), value=level) for name, levels in limits.items() for level in levels
    ]
    fenced = points.select("panel", "value").join(summary, on="panel")
    inside = pl.col("value").is_between(pl.col("lower_fence"), pl.col("upper_fence"))
    whiskers = fenced.filter(inside).group_by("panel").agg(low=pl.min("value"), high=pl.max("value"))
    # Circles less than a pixel apart are one circle.
    pixel = (300 * pl.col("value") / (pl.max("value") - pl.min("value")).over("panel")).round()
    tables |= {
        "limits": pl.concat(lines).with_columns(finite("value")),
        "box": summary.select("panel", "q1", "median", "q3").join(whiskers, on="panel", maintain_order="left"),
        "beyond": fenced.with_columns(pixel=pixel)
        .filter(~inside)
        .sort("panel", "value")
        .unique(["panel", "pixel"], keep="first", maintain_order=True)
        .select("panel", "value"),
        "focus": targets.clear(),
    }
    drawing = drawings.comparison_chart(
        _timeline(view, points), legend, list(limits), joined=time == "time" or not view.labels
    )
    return drawing, points, tables, targets


def _ballots(view: ComparisonView, points: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Each set of methods that flags a point, with its name (`about`) and its legend entry (`kind`); and the legend."""
    ballots = (
        points.filter("flagged")
        .group_by(*view.methods, "votes")
        .len()
        .sort("votes", "len", *view.methods, descending=True)
    )
    names = pl.Series([voters(view.methods, record) for record in ballots.to_dicts()], dtype=pl.String)
    names = names.str.replace("^all$", f"all {len(view.methods)} methods")
    room = len(drawings.RANKED_MARKS)
    legend = names.to_list() if len(names) <= room else [*names[: room - 1], OTHER_VOTES]
    kind = pl.when(pl.lit(names).is_in(legend)).then(names).otherwise(pl.lit(OTHER_VOTES))
    return ballots.select(*view.methods, about=names, kind=kind), legend


def _waterfalls(view: ExplanationView, totals: pl.DataFrame) -> Figure:
    rows = []
    totals = totals.sort(pl.col("verdict").cast(pl.String) == "noise", maintain_order=True)
    for panel, total in enumerate(totals.to_dicts()):
        causes = view.causes.filter(pl.col("metric").cast(pl.String) == total["metric"])
        steps = [
            (plain(series_name(view, cause) or wording.TOTAL), cause["impact"])
            for cause in causes.head(MOST_STEPS).to_dicts()
        ]
        named = len(steps)
        if causes.height > MOST_STEPS:
            steps.append(
                (wording.count(causes.height - MOST_STEPS, "smaller cause"), causes["impact"][MOST_STEPS:].sum())
            )
        if total["left_over"]:
            steps.append(("Usual noise" if total["verdict"] == "noise" else "Left over", total["left_over"]))
        level, (actual, expected) = total["expected"], wording.against(total["actual"], total["expected"])
        rows.append((panel, "Expected", f"about {expected}", "total", level, level))
        for index, (name, impact) in enumerate(steps):
            kind = "rest" if index >= named else "fall" if (impact or 0) < 0 else "rise"
            rows.append((panel, name, signed(impact), kind, level, level := (level or 0) + (impact or 0)))
        rows.append((panel, "Actual", actual, "total", total["actual"], total["actual"]))
    schema = {
        "panel": pl.Int64,
        "name": pl.String,
        "amount": pl.String,
        "kind": pl.String,
        "from": pl.Float64,
        "to": pl.Float64,
    }
    table = pl.DataFrame(rows, schema=schema, orient="row").with_row_index("order")
    table = table.with_columns(
        *finite("from", "to"), next=pl.col("order").shift(-1).over("panel"), label=pl.format("{}: {}", "name", "amount")
    )
    return Figure(drawings.waterfall_chart(), [("", plain(metric)) for metric in totals["metric"]], {"steps": table})
