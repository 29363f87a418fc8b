"""The words and the chart for incidents, from a scan or a check."""

import polars as pl

from offbeat.report import drawings, figures, wording
from offbeat.report.digest import Digest, Row, Section, heading_of, left_out, zone_of
from offbeat.report.figures import Figure, Request, finite, position
from offbeat.report.ranking import IS_KNOWN, IS_MAJOR, IS_SHIFT, identity, numbered
from offbeat.report.telling import trend_text
from offbeat.report.views import ScanView
from offbeat.report.wording import count, period

MOST_TAGS = 8
COMPONENTS = ("trend", "season", "remainder")
MOST_TRENDS = 5
PLACES = {"spike": "worse", "shift_up": "worse", "drop": "better", "outage": "better", "shift_down": "better"}
"""What the kinds of a position are called: a rise is a worse place."""


def digest(view: ScanView, limit: int) -> Digest:
    unexplained, known = view.stories.filter(~IS_KNOWN), view.stories.filter(IS_KNOWN)
    findings = pl.concat([unexplained.head(limit), known.head(-(-limit // 2))])
    rows, first_known = _rows(view, findings), min(limit, unexplained.height)
    trends = view.trends()
    sections = [
        _stories(unexplained, rows[:first_known], "Unexplained" if known.height else ""),
        _stories(known, rows[first_known:], "Explained by known events"),
        _trends(view, trends, min(limit, max(MOST_TRENDS, limit // 4))),
    ]
    verdict = _verdict(unexplained, known, trends.height) if view.any_judged else "Nothing could be judged."
    if view.checked:
        verdict = f"Checked {period(view, *view.checked)}: {verdict[0].lower()}{verdict[1:]}"
    highlight = f"{rows[0].cells[-1]}." if first_known else ""
    sections = [section for section in sections if section.rows or section.remarks]
    return Digest(_subject(view), sections, verdict, highlight, "What happened", findings)


def _subject(view: ScanView) -> str:
    metrics, lengths = view.series["metric"], view.series["n"]
    series = view.series.height // max(metrics.n_unique(), 1)
    spread = f"{series:,} series" if len(view.keys) > len(view.segments) else ""
    unit = view.step if view.step and view.step.isalpha() else "value"
    extent = "up to " * (lengths.n_unique() > 1) + count(view.series.select(pl.max("n")).item() or 0, unit)
    return heading_of(view, metrics, spread, "" if view.checked else extent, zone_of(view.incidents, "start"))


def _verdict(unexplained: pl.DataFrame, known: pl.DataFrame, trends: int) -> str:
    total, majors = unexplained.height, unexplained.select(IS_MAJOR.sum()).item()
    noun, slow = "unexplained incident" if known.height else "incident", count(trends, "slow change")
    if not total and known.height:
        verdict = f"Nothing unexplained: known events account for {count(known.height, 'incident')}"
    elif not total:
        return f"No incident, but {slow}." if trends else "Nothing unusual."
    elif total == 1:
        verdict = f"1 {'major' if majors else 'minor'} {noun}"
    else:
        verdict = f"{count(total, noun)}, {({0: 'none', total: 'all'}).get(majors, f'{majors:,}')} major"
    more = f"; {known.height:,} more from known events" if total and known.height else ""
    return f"{verdict}{more}{f'; {slow}' * bool(trends)}."


def _rows(view: ScanView, stories: pl.DataFrame) -> list[Row]:
    rows = []
    for story, text in zip(stories.to_dicts(), view.texts(stories["story"]), strict=True):
        metric, kind = view.metric(story["metric"]), story["kind"]
        is_good = (story["impact"] > 0) != metric.lower_is_better and kind not in ("missing", "stuck")
        name = PLACES.get(kind, kind) if metric.is_position else kind.replace("_", " ")
        rows.append(Row([f"#{story['story']}", story["severity"], name, text], is_good))
    return rows


def _stories(stories: pl.DataFrame, rows: list[Row], title: str) -> Section:
    majors = stories[len(rows) :].select(IS_MAJOR.sum()).item()
    remarks = left_out(stories.height - len(rows), "smaller incident", f" ({majors:,} major)" if majors else "")
    return Section(title, [], [True, False, False, False], rows, remarks)


def _trends(view: ScanView, trends: pl.DataFrame, limit: int) -> Section:
    """The largest losses and then the largest gains, of the metric that comes first wherever several have a trend."""
    if trends.is_empty():
        return Section()
    distinct = (
        trends.filter(identity(view, trends, metric=False).to_struct().is_first_distinct()) if view.keys else trends[:1]
    )
    shown = distinct.sort(pl.col("impact") > 0, -pl.col("impact").abs()).head(limit).to_dicts()
    lines = [f"{trend_text(view, trend)}." for trend in shown]
    return Section("Slow changes", remarks=lines + left_out(trends.height - len(shown), "other slow change"))


def figure(view: ScanView, request: Request) -> Figure:
    chosen, available = figures.choose(view, view.series, view.incidents, request)
    targets = figures.targets_of(view, request.listed, chosen, "start", "end")
    incidents = _described(numbered(view, view.incidents, chosen))
    facts = ["value", "expected", "lower", "upper"]
    points = numbered(view, view.points(chosen), chosen).sort("panel", maintain_order=True)
    points = (
        points.with_columns(*finite(*facts, *COMPONENTS), pl.col("flagged").fill_null(False))
        .with_columns(pl.col("incident").cast(pl.Int64), x=position(points["time"]))
        .join(incidents.select("incident", "kind", "about"), on="incident", how="left", maintain_order="left")
        .with_columns(pl.col("kind", "about").fill_null("outside the band"))
    )
    tables = figures.lines_and_marks(view, points, targets, facts, COMPONENTS)
    tables["tags"] = _tags(incidents, points.filter("flagged"))
    if view.checked:
        first, last = position(pl.Series(view.checked))
        tables["focus"] = chosen.select(panel=pl.int_range(pl.len()), x=pl.lit(first), end=pl.lit(last))
    time_axis = figures.axis_of(view, points)
    kinds = {*tables["marks"]["kind"].unique(), *tables["tags"]["kind"].unique()}
    drawing = drawings.band_chart(time_axis, kinds, joined=bool(view.time_name or not view.labels))
    parts = [drawings.component_chart(time_axis, part) for part in COMPONENTS]
    drawn = Figure(drawing, figures.panel_names(view, chosen), tables, targets, components=parts)
    return figures.within_budget(drawn, points, available)


def _described(incidents: pl.DataFrame) -> pl.DataFrame:
    """Each incident's legend entry (`kind`), what hovering says (`about`), and for a chart's first few, a `tag`."""
    kind = pl.col("kind").cast(pl.String).str.replace("_", " ")
    event = pl.col("event").cast(pl.String).str.replace_all(wording.CONTROL, " ")
    return incidents.select(
        "panel",
        incident=pl.col("id").cast(pl.Int64),
        x=position(incidents["start"]),
        shift=IS_SHIFT,
        kind=pl.when(IS_KNOWN & ~IS_SHIFT).then(pl.lit("known event")).otherwise(kind),
        about=pl.concat_str(pl.format("#{} {}", "story", kind), event, separator=": ", ignore_nulls=True),
        tag=pl.when(pl.col("story").rank("ordinal").over("panel") <= MOST_TAGS).then(pl.format("#{}", "story")),
    )


def _tags(incidents: pl.DataFrame, flagged: pl.DataFrame) -> pl.DataFrame:
    """Where incidents are named in the chart: a shift at its start, any other beside its farthest point."""
    farthest = flagged.sort((pl.col("value") - pl.col("expected")).abs(), descending=True, nulls_last=True)
    # An incident of the total also shows in its segments, but is named in its own chart alone.
    peaks = farthest.unique(["panel", "incident"], keep="first").select("panel", "incident", "value", peak="x")
    tagged = incidents.filter(pl.col("shift") | pl.col("tag").is_not_null())
    tagged = tagged.join(peaks, on=["panel", "incident"], how="left", maintain_order="left")
    x = pl.when("shift").then("x").otherwise("peak")
    return tagged.select("panel", "kind", "value", "shift", pl.col("tag").fill_null(""), x=x).drop_nulls("x")
