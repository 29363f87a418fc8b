"""Several sources at a glance: for each, its latest weeks as a small chart, and its last week against expected."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from offbeat.report.figures import finite
from offbeat.report.ranking import IS_SHIFT, ranked_series
from offbeat.report.views import ComparisonView, ScanView, View
from offbeat.report.wording import in_unit, number, series_name

WEEK, WEEKS_DRAWN, FEWEST_DRAWN = timedelta(7), 13, 24
WIDTH, HEIGHT = 140, 36


@dataclass(frozen=True)
class Glance:
    place: int
    """Which of the source's `series` it is about."""
    subject: str
    period: str
    """What "last week" is called where a period is longer."""
    change: str
    figures: str
    tone: str
    """"good" or "bad" if an incident reaches into the last week, else ""."""
    actual: str
    expected: str
    """Like `actual`, an SVG path in a box of this `size`."""
    size: tuple[int, int] = WIDTH, HEIGHT


def glance(view: View | None) -> Glance | None:
    if not isinstance(view, ScanView) or not view.any_judged or not view.time_name:
        return None
    place = _leading_series(view)
    series = view.series[place]
    points = view.points(series).filter(pl.col("lower").is_not_null())
    if points.is_empty():
        return None
    metric, time = view.metric(series["metric"][0]), pl.col("time")
    age, week = time.max() - time, WEEK if points["time"].dtype.is_temporal() else WEEK.days
    points = points.filter((age < WEEKS_DRAWN * week) | (pl.int_range(pl.len()).reverse() < FEWEST_DRAWN))
    # A recent shift is still news, so it is set against the old level. An older one has become the normal.
    shifts = view.incidents.filter(IS_SHIFT)["id"].implode()
    is_recent = pl.col("incident").is_in(shifts).fill_null(False).cum_max()
    points = points.with_columns(due=pl.coalesce(pl.when(is_recent).then("unshifted"), "expected"))
    last = points.filter(age < week)
    is_news = last.select((pl.col("incident").is_not_null() | (pl.col("due") != pl.col("expected"))).any()).item()
    known = last.select("value", "due").filter(pl.col("value").is_finite())
    actual, due = (known.sum() if metric.adds_up else known.mean()).row(0)
    subject = ", ".join(filter(None, [metric.title, series_name(view, series.row(0, named=True))]))
    period = f"last {view.step}" if view.step and last.height == 1 else "last week"
    if known.is_empty():
        return Glance(place, subject, period, "no data", "", "bad", *_paths(points))
    change = f"{actual - due:+.1f} places" if metric.is_position else f"{actual / due - 1:+z,.0%}" if due > 0 else ""
    figures = " against about ".join(
        in_unit(metric, figure) for figure in (number(actual, 3), number(float(f"{due:.3g}")))
    )
    tone = "" if not is_news else "good" if (actual > due) != metric.lower_is_better else "bad"
    return Glance(place, subject, period, change, figures, tone, *_paths(points, metric.is_position))


def series_of(view: View, glances: Mapping[str, Glance | None]) -> pl.DataFrame:
    """For each of these sources the series that stands for it, or a row of nulls if it has no chart."""
    assert isinstance(view, ScanView | ComparisonView)
    series = view.series if isinstance(view, ScanView) else view.summary
    firsts = dict(series["source"].to_frame().with_row_index().group_by("source").min().rows())
    places = [firsts[name] + (own.place if own else 0) if name in firsts else None for name, own in glances.items()]
    return pl.DataFrame([series[name].gather(pl.Series(places, dtype=pl.Int64)) for name in (*view.keys, "metric")])


def _leading_series(view: ScanView) -> int:
    """The total that has the weightiest story, and if it can be, of an amount."""
    totals = view.series.with_row_index("place in source")
    totals = totals.filter(True, *(view.series[key].is_null() for key in view.segments))
    amounts = totals.filter(pl.col("metric").is_in([name for name, metric in view.metrics.items() if metric.adds_up]))
    told = view.stories.with_columns(view.stories[key].clear(view.stories.height) for key in view.segments)
    return ranked_series(view, amounts if amounts.height else totals, told)["place in source"][0]


def _paths(points: pl.DataFrame, is_reversed: bool = False) -> tuple[str, str]:
    """Both lines, through the mean of each pixel's values. They break where there is none."""
    stretch = pl.int_range(pl.len()) * pl.min_horizontal(pl.len(), WIDTH) // pl.len()
    lines = points.select(*finite("value", "due"), x=stretch).group_by("x", maintain_order=True).mean()
    low, high = pl.min_horizontal("value", "due").min(), pl.max_horizontal("value", "due").max()
    x = (WIDTH * pl.col("x") / pl.max("x")).fill_nan(0).round(1)

    def path(value: pl.Expr) -> pl.Expr:
        share = ((value - low if is_reversed else high - value) / (high - low)).fill_nan(0.5)
        command = pl.when(value.shift().is_null()).then(pl.lit("M")).otherwise(pl.lit("L"))
        return pl.format("{}{},{}", command, x, (2 + (HEIGHT - 4) * share).round(1)).str.join()

    actual, due = lines.select(actual=path(pl.col("value")), due=path(pl.col("due"))).row(0)
    return actual, due
