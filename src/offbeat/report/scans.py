"""The words and the chart for incidents, from a scan or a check."""

from datetime import date

import polars as pl

from offbeat.report import drawings, figures, wording
from offbeat.report.digest import Digest, Row, Section, heading_of, left_out, zone_of
from offbeat.report.figures import Figure, Request, finite, position
from offbeat.report.ranking import IS_KNOWN, IS_MAJOR, IS_SHIFT, leading_incidents, numbered
from offbeat.report.views import ScanView
from offbeat.report.wording import Record, count, percent, period, series_name, versus

MOST_TAGS = 8
COMPONENTS = ("trend", "season", "remainder")
NOUNS = {
    "spike": "a spike",
    "drop": "a drop",
    "outage": "an outage",
    "shift_up": "a lasting rise",
    "shift_down": "a lasting fall",
    "missing": "missing data",
    "stuck": "a stuck value",
}


def digest(view: ScanView, limit: int) -> Digest:
    unexplained, known = view.incidents.filter(~IS_KNOWN), view.incidents.filter(IS_KNOWN)
    leading, leading_known = leading_incidents(view, unexplained, limit), leading_incidents(view, known, -(-limit // 2))
    sections = [
        _incidents(view, unexplained, leading, "Unexplained" if known.height else ""),
        _incidents(view, known, leading_known, "Explained by known events"),
    ]
    verdict = _verdict(unexplained, known) if view.any_judged else "Nothing could be judged."
    if view.checked:
        verdict = f"Checked {period(view, *view.checked)}: {verdict[0].lower()}{verdict[1:]}"
    highlight = _highlight(view, leading[0].row(0, named=True), unexplained.height) if leading else ""
    sections = [section for section in sections if section.rows or section.remarks]
    findings = pl.concat([view.incidents.clear(), *leading, *leading_known])
    return Digest(_subject(view), sections, verdict, highlight, "Incidents", findings)


def _subject(view: ScanView) -> str:
    metrics, lengths = view.series["metric"], view.series["n"]
    series = view.series.height // max(metrics.n_unique(), 1)
    spread = f"{series:,} series" if len(view.keys) > len(view.segments) else ""
    unit = view.step if view.step and view.step.isalpha() else "value"
    extent = "up to " * (lengths.n_unique() > 1) + count(view.series.select(pl.max("n")).item() or 0, unit)
    return heading_of(view, metrics, spread, "" if view.checked else extent, zone_of(view.incidents, "start"))


def _verdict(unexplained: pl.DataFrame, known: pl.DataFrame) -> str:
    if unexplained.is_empty():
        explained = f"Nothing unexplained: known events account for {count(known.height, 'incident')}."
        return explained if known.height else "Nothing unusual."
    total, majors = unexplained.height, unexplained.select(IS_MAJOR.sum()).item()
    noun = "unexplained incident" if known.height else "incident"
    if total == 1:
        verdict = f"1 {'major' if majors else 'minor'} {noun}"
    else:
        verdict = f"{count(total, noun)}, {({0: 'none', total: 'all'}).get(majors, f'{majors:,}')} major"
    return verdict + (f"; {known.height:,} more from known events." if known.height else ".")


def _highlight(view: ScanView, first: Record, total: int) -> str:
    name, when = series_name(view, first), _when(view, first)
    if first["start"] != first["end"]:
        link = "from"
    elif view.step in ("week", "month", "quarter", "year"):
        link = "in"
    else:
        link = "on" if isinstance(first["start"], date) or view.time_name == "day" else "at"
    where = f" in {name}" if name not in ("", wording.TOTAL) else ""
    when = when if when.startswith("since") else f"{link} {when}"
    return f"{'The largest' if total > 1 else 'It'} is {NOUNS[first['kind']]}{where} {when}: {_happened(first)}."


def _incidents(view: ScanView, incidents: pl.DataFrame, groups: list[pl.DataFrame], title: str) -> Section:
    rows = []
    for group in groups:
        records = group.to_dicts()
        for record in records:
            follows = record is not records[0]
            when = _when(view, record)
            lead = ", ".join(filter(None, [series_name(view, record), when]))
            if follows:
                lead = "" if when == _when(view, records[0]) else when
            elif record["event"] is not None:
                lead += f", {record['event']}"
            cells = [f"#{record['id']}", record["severity"], record["kind"].replace("_", " "), _happened(record)]
            rows.append(Row(cells, lead, follows))
    majors = incidents.select(IS_MAJOR.sum()).item() - sum(group.filter(IS_MAJOR).height for group in groups)
    remarks = left_out(incidents.height - len(rows), "smaller incident", f" ({majors:,} major)" if majors else "")
    return Section(title, [], [True, False, False, False], rows, remarks)


def _when(view: ScanView, record: Record) -> str:
    if name := wording.row_name(view, record):
        return name
    if record["kind"].startswith("shift") and record["ongoing"]:
        return f"since {wording.moment(view, record['start'])}"
    lasting = record["ongoing"] and record["start"] != record["end"]
    return period(view, record["start"], record["end"]) + (" (ongoing)" if lasting else "")


def _happened(record: Record) -> str:
    change = record["change"]
    if record["kind"].startswith("shift") and percent(change):
        direction = "higher" if record["kind"] == "shift_up" else "lower"
        return f"{record['metric']} about {percent(abs(change), sign='')} {direction}"
    return versus(record, change)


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
        about=pl.concat_str(pl.format("#{} {}", "id", kind), event, separator=": ", ignore_nulls=True),
        tag=pl.when(pl.int_range(pl.len()).over("panel") < MOST_TAGS).then(pl.format("#{}", "id")),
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
