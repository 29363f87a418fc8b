"""What a result has to say, as finished words. The terminal, the notebook and the page only lay them out."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from offbeat.report import wording
from offbeat.report.ranking import IS_KNOWN, IS_MAJOR, leading_incidents
from offbeat.report.views import ComparisonView, ExplanationView, ScanView, View
from offbeat.report.wording import METHODS, Record, count, listed, number, numbers, percent, period, series_name

MOST_METHOD_COLUMNS = 4
MOST_SUMMARIES = 4
CHAT_LINES = 8


@dataclass(frozen=True)
class Row:
    cells: list[str]
    lead: str = ""
    """Where and when, said before the last cell."""
    follows: bool = False
    """Whether it is another metric of the event above."""


@dataclass(frozen=True)
class Section:
    title: str = ""
    headers: list[str] = field(default_factory=list)
    """Empty where the rows are sentences."""
    figures: list[bool] = field(default_factory=list)
    """For each column, whether it is aligned right and kept on one line."""
    rows: list[Row] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Digest:
    heading: str
    sections: list[Section]
    verdict: str
    highlight: str = ""
    """The first row as a sentence, for readers who will not get to the table."""
    listing: str = "Outliers"
    """What the rows are."""
    findings: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The incidents or outliers behind the rows, in their order."""


def digest(view: View, limit: int) -> Digest:
    """Put a result into words, with at most `limit` rows in each section."""
    if isinstance(view, ComparisonView):
        return _comparison(view, limit)
    if isinstance(view, ScanView):
        return _scan(view, min(limit, CHAT_LINES) if view.checked else limit)
    assert isinstance(view, ExplanationView)
    return _explanation(view, limit)


def _heading(view: View, metrics: pl.Series, *facts: str) -> str:
    subject = listed(metrics.unique(maintain_order=True).cast(pl.String).to_list())
    return ", ".join(filter(None, [" in ".join(filter(None, [subject, view.source])), *facts]))


def _tabulated(columns: list[tuple[str, bool, list[str]]], **rest: Any) -> Section:
    """A section from (header, holds figures, cells) columns, without those that are empty throughout."""
    kept = [column for column in columns if any(column[2])]
    rows = [Row([cells[index] for _, _, cells in kept]) for index in range(len(columns[0][2]))]
    return Section(headers=[column[0] for column in kept], figures=[column[1] for column in kept], rows=rows, **rest)


def left_out(hidden: int, noun: str, detail: str = "") -> list[str]:
    return [f"Not shown: {count(hidden, noun)}{detail}."] if hidden > 0 else []


def _comparison(view: ComparisonView, limit: int) -> Digest:
    shown, total, methods = view.outliers.head(limit), view.outliers.height, view.methods
    records = shown.to_dicts()
    metrics = view.summary["metric"].unique(maintain_order=True).to_list()
    times = [_time_cell(view, record) for record in records]
    columns = [
        *[(name, False, [str(wording.NOT_SET if r[name] is None else r[name]) for r in records]) for name in view.keys],
        *[(name, False, [str(r[name]) if r[name] is not None else "" for r in records]) for name in view.labels],
        (view.time_name or "row", True, times),
        *([("metric", False, [record["metric"] for record in records])] if len(metrics) > 1 else []),
        (metrics[0], True, numbers(shown["value"]))
        if len(metrics) == 1
        else ("value", True, [number(r["value"], 5) for r in records]),
        ("z", True, [_z(record["z"]) for record in records]),
    ]
    if len(methods) <= MOST_METHOD_COLUMNS:
        columns += [(METHODS[name], True, ["yes" if record[name] else "-" for record in records]) for name in methods]
    columns.append(("votes", True, [str(record["votes"]) for record in records]))
    if len(methods) > MOST_METHOD_COLUMNS:
        columns.append(("flagged by", False, [voters(methods, record) for record in records]))
    columns.append(("event", False, [record.get("event") or "" for record in records]))

    remarks = left_out(total - shown.height, "weaker outlier")
    if view.summary.height <= MOST_SUMMARIES:
        remarks += [line for record in view.summary.to_dicts() for line in _summary(view, record)]
    values = count(int(view.summary["n"].sum()), "value")
    verdict, highlight = f"No method flags any of the {values}.", ""
    if total:
        tally = ", ".join(f"{METHODS[name]} {view.outliers[name].sum():,}" for name in methods)
        agreed = (view.outliers["votes"] == len(methods)).sum()
        agreement = f", {f'{agreed:,}' if agreed else 'none'} by {'both' if len(methods) == 2 else f'all {len(methods)}'} methods"
        verdict = f"{total:,} of {values} flagged{agreement if len(methods) > 1 else f' by {METHODS[methods[0]]}'}."
        remarks += [f"Flags by method: {tally}."] if len(methods) > 1 else []
    for first in records[:1]:
        where = ", ".join(filter(None, [series_name(view, first), point_name(view, first)]))
        highlight = f"The strongest is {where}: {_amount(first['metric'], number(first['value'], 5))}."
    series = view.summary.height // max(len(metrics), 1)
    heading = _heading(view, view.summary["metric"], f"{series:,} series" if series > 1 else "", _zone(view.points))
    return Digest(heading, [_tabulated(columns, remarks=remarks)], verdict, highlight, findings=shown)


def voters(methods: tuple[str, ...], record: Record) -> str:
    """The methods that flag a point, in the fewest words."""
    against = [METHODS[name] for name in methods if not record[name]]
    if len(methods) > MOST_METHOD_COLUMNS and len(against) <= 2:
        return f"all but {listed(against)}" if against else "all"
    return ", ".join(METHODS[name] for name in methods if record[name])


def point_name(view: View, record: Record) -> str:
    return wording.row_name(view, record) or wording.moment(view, record.get("time", record["row"]))


def _time_cell(view: View, record: Record) -> str:
    return wording.moment(view, record.get("time", record["row"])).removeprefix(f"{view.time_name or 'row'} ")


def _z(score: float | None) -> str:
    return f"{score:z.2f}" if score is not None and abs(score) < 1e4 else number(score)


def _summary(view: ComparisonView, record: Record) -> list[str]:
    figure = {name: number(record[name]) for name in ("mean", "sd", "median", "lower_fence", "upper_fence")}
    name = ", ".join(filter(None, [series_name(view, record), record["metric"]]))
    text = f"{name}: mean {figure['mean']}, sd {figure['sd']}, median {figure['median']}"
    if "tukey" in view.methods:
        text += f", fences {figure['lower_fence']} and {figure['upper_fence']}"
    if "grubbs" not in view.methods or number(record["grubbs_g"]) == wording.MISSING:
        return [f"{text}."]
    return [
        f"{text}.",
        f"Grubbs' test of its farthest value: G = {record['grubbs_g']:.4f}, p = {number(record['grubbs_p'], 2)}.",
    ]


def _zone(table: pl.DataFrame, column: str = "time") -> str:
    zone = getattr(table.schema.get(column), "time_zone", None)
    return f"times in {zone}" if zone else ""


def _amount(metric: str, figure: str) -> str:
    """ "412 clicks", but "CTR 3.2"."""
    return f"{figure} {metric}" if metric.endswith("s") and "." not in figure else f"{metric} {figure}"


def _versus(record: Record, change: float | None) -> str:
    actual, expected = wording.against(record["actual"], record["expected"])
    size = percent(change)
    return f"{_amount(record['metric'], actual)}, expected about {expected}" + (f" ({size})" if size else "")


def _scan(view: ScanView, limit: int) -> Digest:
    unexplained, known = view.incidents.filter(~IS_KNOWN), view.incidents.filter(IS_KNOWN)
    leading, leading_known = leading_incidents(view, unexplained, limit), leading_incidents(view, known, -(-limit // 2))
    sections = [
        _incidents(view, unexplained, leading, "Unexplained" if known.height else ""),
        _incidents(view, known, leading_known, "Explained by known events"),
    ]
    majors = unexplained.select(IS_MAJOR.sum()).item()
    noun = "unexplained incident" if known.height else "incident"
    if unexplained.height:
        verdict = f"{count(unexplained.height, noun)}, {f'{majors:,}' if majors else 'none'} major"
        verdict = verdict if unexplained.height > 1 else f"1 {'major' if majors else 'minor'} {noun}"
        verdict += f"; {known.height:,} more from known events" if known.height else ""
    elif known.height:
        verdict = f"Nothing unexplained: known events account for {count(known.height, 'incident')}"
    else:
        verdict = "Nothing unusual" if view.series.height else "Nothing could be judged"

    metrics = view.series["metric"]
    series = view.series.height // max(metrics.n_unique(), 1)
    spread = f"{series:,} series" if len(view.keys) > len(view.segments) else ""
    if view.checked:
        judged = period(view, *view.checked)
        verdict, extent = f"Checked {judged}: {verdict[0].lower()}{verdict[1:]}", ""
    else:
        unit = view.step if view.step and view.step.isalpha() else "value"
        extent = ("up to " if view.series["n"].n_unique() > 1 else "") + count(
            view.series.select(pl.max("n")).item() or 0, unit
        )
    heading = _heading(view, metrics, spread, extent, _zone(view.incidents, "start"))
    highlight = "".join(f"The largest: {row.lead}, with {row.cells[-1]}." for row in sections[0].rows[:1])
    sections = [section for section in sections if section.rows or section.remarks]
    findings = pl.concat([view.incidents.clear(), *leading, *leading_known])
    return Digest(heading, sections, f"{verdict}.", highlight, "Incidents", findings)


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
                lead += f" ({record['event']})"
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
    return _versus(record, change)


def _explanation(view: ExplanationView, limit: int) -> Digest:
    totals = view.totals.to_dicts()
    sections = [_causes(view, total, limit) for total in totals]
    heading = _heading(view, view.totals["metric"], period(view, view.start, view.end))
    if not totals:
        return Digest(heading, [], "Nothing could be explained.")
    chief = next((index for index, total in enumerate(totals) if total["verdict"] != "noise"), 0)
    verdict = sections[chief].remarks.pop()
    return Digest(
        heading, sections, verdict, f"{period(view, view.start, view.end)}: {sections[chief].title}.", "Causes"
    )


def _causes(view: ExplanationView, total: Record, limit: int) -> Section:
    """One metric's causes. The last remark is its verdict."""
    causes = view.causes.filter(pl.col("metric").cast(pl.String) == total["metric"])
    records = causes.head(limit).to_dicts()
    names = [series_name(view, record) or wording.TOTAL for record in records]
    impact, left_over = total["impact"], total["left_over"]
    if total["verdict"] == "segments":
        share = left_over / impact if impact and left_over is not None else None
        records, names = (
            [*records, {"metric": total["metric"], "impact": left_over, "share": share}],
            [*names, "Left over"],
        )
    pairs = [
        wording.against(record["actual"], record["expected"]) if "actual" in record else ("", "") for record in records
    ]
    columns = [
        ("segment", False, names),
        ("actual", True, [actual for actual, _ in pairs]),
        ("expected", True, [expected for _, expected in pairs]),
        *[(name, True, [signed(record.get(name)) for record in records]) for name in ("impact", "mix", "within")],
        ("share", True, [percent(record["share"], sign="") for record in records]),
        ("event", False, [record.get("event") or "" for record in records]),
    ]
    remarks = left_out(causes.height - limit, "smaller cause")
    if any(record.get("mix") is not None for record in records):
        remarks.append("Mix is traffic moving between segments; within is a segment's own rate changing.")
    change = f"{'fall' if (impact or 0) < 0 else 'rise'} in {total['metric']}"
    if total["verdict"] == "noise":
        verdict = f"The change in {total['metric']} is within the usual noise"
    elif total["verdict"] == "site-wide":
        verdict = f"The {change} is site-wide"
    else:
        who = f"{names[0]} accounts" if causes.height == 1 else f"{causes.height:,} segments account"
        verdict = f"{who} for {percent(causes.select(pl.sum('share')).item(), sign='') or 'part'} of the {change}"
    verdict += f" ({total['event']})." if total["event"] else "."
    title = _versus(total, impact / abs(total["expected"]) if impact is not None and total["expected"] else None)
    return _tabulated(columns, title=title, remarks=[*remarks, verdict])


def signed(value: float | None) -> str:
    return "" if value is None else ("+" if value > 0 else "") + number(value, 3)
