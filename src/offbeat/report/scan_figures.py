"""The chart for incidents, from a scan or a check."""

from dataclasses import replace

import polars as pl

from offbeat.report import drawings, figures
from offbeat.report.figures import Figure, Request, finite, position
from offbeat.report.ranking import IS_KNOWN, IS_SHIFT, numbered
from offbeat.report.views import ScanView

COMPONENTS = ("trend", "season", "remainder")
MOST_NUMBERED = 100
FEW_POINTS = 7
FAULTS = ["missing", "stuck"]
FOUR_WEEKS = 28

_VALUE, _KIND = pl.col("value"), pl.col("kind")


def figure(view: ScanView, request: Request) -> Figure:
    chosen, available = figures.choose(view, view.series, view.incidents, request)
    targets = figures.targets_of(view, request.listed, chosen, "start", "end")
    facts = ["value", "expected", "lower", "upper", "unshifted"]
    points = numbered(view, view.points(chosen), chosen).sort("panel", maintain_order=True)
    points = points.with_columns(*finite(*facts, *COMPONENTS), x=position(points["time"]))
    points = _with_slow_changes(view, _described(view, points), chosen)
    tables = {"tags": _tags(points), "faults": figures.spans_of(points, "fault")}
    # While a shift lasts, the model's expected value is the new level, which is not what a reader expected.
    lasts, expected = pl.col("unshifted").is_not_null(), pl.col("expected")
    points = points.with_columns(expected=pl.when(~lasts).then(expected), shifted=pl.when(lasts).then(expected))
    facts += ["shifted", "gap", "about", "event"]
    tables |= figures.lines_and_marks(points, targets, facts, ["good", "bad", "slow", *COMPONENTS], request.is_explored)
    if view.checked:
        first, last = position(pl.Series(view.checked))
        checked = chosen.select(panel=pl.int_range(pl.len()), x=pl.lit(first), end=pl.lit(last))
        tables["focus"] = figures.widened(checked, points)
    axis = figures.axis_of(view, points)
    drawing = drawings.band_chart(axis, joined=bool(view.time_name or not view.labels))
    drawn = figures.over_time(view, drawing, chosen, tables, figures.widened(targets, points))
    parts = [drawings.component_chart(axis, part) for part in COMPONENTS]
    return figures.within_budget(replace(drawn, components=parts), points, available)


def _described(view: ScanView, points: pl.DataFrame) -> pl.DataFrame:
    """The points with their `story`, how they are marked (`kind`, `tone`), and the `good` or `bad` gap of a shift."""
    incidents = view.incidents.select(
        "story", _KIND.cast(pl.String), incident=pl.col("id").cast(pl.Int64), is_known=IS_KNOWN, is_shift=IS_SHIFT
    )
    points = points.with_columns(pl.col("incident").cast(pl.Int64), pl.col("flagged").fill_null(False))
    points = points.join(incidents, on="incident", how="left", maintain_order="left")
    title, old, expected = pl.col("metric").cast(pl.String), pl.col("unshifted"), pl.col("expected")
    is_position = title.is_in([name for name, metric in view.metrics.items() if metric.is_position])
    lower_is_better = title.is_in([name for name, metric in view.metrics.items() if metric.lower_is_better])
    is_up = pl.when("is_shift").then(expected > old).otherwise(expected < _VALUE).fill_null(_KIND == "shift_up")
    is_good, is_fault = is_up != lower_is_better, _KIND.is_in(FAULTS)
    # The total shows the incidents of its segments too, but need not move as they do.
    way = (
        pl.when(is_position)
        .then(pl.when(is_good).then(pl.lit("better")).otherwise(pl.lit("worse")))
        .when("is_shift")
        .then(pl.when(is_up).then(pl.lit("shift up")).otherwise(pl.lit("shift down")))
        .otherwise(_KIND)
    )
    is_bare, is_excused = _KIND.is_null() | is_fault, pl.col("is_known") & ~pl.col("is_shift")
    gains = (expected > old) != lower_is_better
    return points.with_columns(
        kind=pl.when(is_bare)
        .then(pl.lit("outside the band"))
        .when(is_excused)
        .then(pl.lit("known event"))
        .otherwise(way),
        tone=pl.when(is_bare | is_excused)
        .then(pl.lit("neutral"))
        .when(is_good)
        .then(pl.lit("good"))
        .otherwise(pl.lit("bad")),
        about=pl.coalesce(
            pl.format("#{} {}", "story", pl.when(is_fault).then(_KIND).otherwise(way)),
            pl.when("flagged").then(pl.lit("outside the band")),
        ),
        fault=pl.when(is_fault).then(_KIND),
        gap=_VALUE - old,
        good=pl.when(gains).then(old),
        bad=pl.when(~gains).then(old),
    )


def _with_slow_changes(view: ScanView, points: pl.DataFrame, chosen: pl.DataFrame) -> pl.DataFrame:
    """In a series that has a trend, `slow` runs through its means over four weeks."""
    length = FOUR_WEEKS * (drawings.DAY_MS if points["time"].dtype.is_temporal() else 1)
    has_trend = pl.col("panel").is_in(numbered(view, view.trends, chosen)["panel"].implode())
    mean = pl.when(pl.int_range(pl.len()) == pl.len() // 2).then(_VALUE.mean()).over("panel", "stretch")
    return (
        points.with_columns(stretch=((pl.max("x") - pl.col("x")) // length).over("panel"))
        .with_columns(slow=pl.when(has_trend).then(mean))
        .with_columns(pl.col("slow").interpolate().over("panel"))
    )


def _tags(points: pl.DataFrame) -> pl.DataFrame:
    """Where each story is numbered, the weightiest first: at its farthest point if it is brief, else at its start."""
    is_brief = (pl.len() <= FEW_POINTS).over("panel", "story")
    distance = (_VALUE - pl.col("expected")).abs() * is_brief
    told = points.drop_nulls("story").sort("story", ~pl.col("is_shift"), -distance.fill_null(0), "x")
    told = told.unique(["panel", "story"], keep="first", maintain_order=True)
    told = told.filter(pl.int_range(pl.len()).over("panel") < MOST_NUMBERED)
    return told.select("panel", "x", "value", tag=pl.format("#{}", "story"))
