"""The words for several sources that were judged apart: one line for each, worst first."""

from dataclasses import dataclass

import polars as pl

from offbeat.report import comparisons, scans
from offbeat.report.digest import Digest, left_out, tabulated
from offbeat.report.views import ComparisonView, ScanView, View
from offbeat.report.wording import Record, count, moment

NOT_JUDGED = "not judged, as the notes explain"


@dataclass(frozen=True)
class SourceLine:
    name: str
    result: str
    newest: str = ""
    is_stale: bool = False
    incidents: int = 0
    story: int | None = None
    """The number of the story that `result` tells."""


def lines(view: View) -> list[SourceLine]:
    return [_line(view.parts.get(record["source"]), record) for record in view.sources.to_dicts() if view.parts]


def digest(view: View) -> Digest:
    found = lines(view)
    columns = [
        ("source", False, [line.name for line in found]),
        ("newest", True, [line.newest + " (stale)" * line.is_stale for line in found]),
        ("incidents", True, [f"{line.incidents:,}" if line.incidents else "" for line in found]),
        ("result", False, [line.result for line in found]),
    ]
    smaller = sum(max(line.incidents - 1, 0) for line in found)
    section = tabulated(columns, remarks=left_out(smaller, "smaller incident"))
    if isinstance(view, ScanView):
        told = pl.Series([line.story for line in found], dtype=pl.Int64)
        findings = view.stories.filter(view.stories["story"].is_in(told.implode()))
    else:
        assert isinstance(view, ComparisonView)
        findings = view.outliers.filter(view.outliers["source"].is_first_distinct())
    return Digest(heading(view), [section], verdict(view), listing="Sources", findings=findings)


def heading(view: View) -> str:
    return " in ".join(filter(None, [count(view.sources.height, "source"), view.source]))


def verdict(view: View) -> str:
    total, refused = view.sources.height, view.sources["refusal"].count()
    unjudged = f" {refused:,} could not be judged." if refused else ""
    if isinstance(view, ComparisonView):
        flagged = sum(isinstance(part, ComparisonView) and part.outliers.height > 0 for part in view.parts.values())
        return f"Outliers in {flagged:,} of {total:,} sources.{unjudged}"
    troubled, stale = (
        (view.sources["incidents"] > 0).sum(),
        view.sources.filter(pl.col("refusal").is_null())["is_stale"].sum(),
    )
    if troubled:
        said = f"Incidents in {troubled:,} of {total:,} sources."
    else:
        said = f"No incident in {total - refused:,} of {total:,} sources." if refused else "Nothing unusual."
    return said + unjudged + (f" {stale:,} stale." if stale else "")


def _line(part: View | None, record: Record) -> SourceLine:
    name = record["source"]
    if isinstance(part, ComparisonView):
        return SourceLine(name, comparisons.digest(part, 1).verdict)
    if not isinstance(part, ScanView) or record["refusal"]:
        return SourceLine(name, NOT_JUDGED)
    when = record["newest"]
    newest = "" if when is None else when if isinstance(when, str) else moment(part, when)
    if not record["incidents"]:
        calm = "nothing unexplained" if part.incidents.height else "nothing unusual"
        slow = f"no incident, but {count(part.trends.height, 'slow change')}"
        return SourceLine(name, slow if part.trends.height else calm, newest, record["is_stale"])
    said = scans.digest(part, 1)
    result, story = said.sections[0].rows[0].cells[-1], said.findings["story"][0]
    return SourceLine(name, result, newest, record["is_stale"], record["incidents"], story)
