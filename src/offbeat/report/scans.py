"""The words for incidents, from a scan or a check."""

import polars as pl

from offbeat.report.digest import Digest, Row, Section, heading_of, left_out, zone_of
from offbeat.report.ranking import IS_KNOWN, IS_MAJOR, identity
from offbeat.report.telling import trend_text
from offbeat.report.views import ScanView
from offbeat.report.wording import count, period

MOST_TRENDS = 5
PLACES = {"spike": "worse", "shift_up": "worse", "drop": "better", "outage": "better", "shift_down": "better"}
"""What the kinds of a position are called: a rise is a worse place."""


def digest(view: ScanView, limit: int) -> Digest:
    unexplained, known = view.stories.filter(~IS_KNOWN), view.stories.filter(IS_KNOWN)
    findings = pl.concat([unexplained.head(limit), known.head(-(-limit // 2))])
    rows, first_known = _rows(view, findings), min(limit, unexplained.height)
    trends = _trends(view, min(limit, max(MOST_TRENDS, limit // 4)))
    sections = [
        _stories(unexplained, rows[:first_known], "Unexplained" if known.height else ""),
        _stories(known, rows[first_known:], "Explained by known events"),
        _slow_changes(view, trends),
    ]
    verdict = _verdict(unexplained, known, view.trends.height) if view.any_judged else "Nothing could be judged."
    if view.checked:
        verdict = f"Checked {period(view, *view.checked)}: {verdict[0].lower()}{verdict[1:]}"
    highlight = (
        f"{rows[0].cells[-1]}." if first_known else "".join(f"{row.cells[-1]}." for row in sections[-1].rows[:1])
    )
    sections = [section for section in sections if section.rows or section.remarks]
    findings = pl.concat([findings, trends], how="diagonal_relaxed")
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
        is_good = (
            (story["impact"] > 0) != metric.lower_is_better
            and kind not in ("missing", "stuck")
            and not metric.is_outlay
        )
        name = PLACES.get(kind, kind) if metric.is_position else kind.replace("_", " ")
        rows.append(Row([f"#{story['story']}", story["severity"], name, text], is_good))
    return rows


def _stories(stories: pl.DataFrame, rows: list[Row], title: str) -> Section:
    majors = stories[len(rows) :].select(IS_MAJOR.sum()).item()
    remarks = left_out(stories.height - len(rows), "smaller incident", f" ({majors:,} major)" if majors else "")
    return Section(title, [], [True, False, False, False], rows, remarks)


def _trends(view: ScanView, limit: int) -> pl.DataFrame:
    """The largest losses and then the largest gains, of the metric that comes first wherever several have a trend."""
    trends = view.trends
    is_first = identity(view, trends, metric=False).to_struct().is_first_distinct() if view.keys else None
    distinct = trends[:1] if is_first is None else trends.filter(is_first)
    return distinct.sort(pl.col("impact") > 0, -pl.col("impact").abs()).head(limit)


def _slow_changes(view: ScanView, trends: pl.DataFrame) -> Section:
    rows = []
    for trend in trends.to_dicts():
        grows = trend["impact"] > 0
        is_good = grows != view.metric(trend["metric"]).lower_is_better
        rows.append(Row(["growth" if grows else "decline", trend_text(view, trend)], is_good))
    remarks = left_out(view.trends.height - len(rows), "other slow change")
    return Section("Slow changes", [], [False, False], rows, remarks)
