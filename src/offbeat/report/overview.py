"""The words for several sources that were judged apart: one line for each, worst first."""

import polars as pl

from offbeat.report import comparisons, scans
from offbeat.report.digest import Digest, left_out, tabulated
from offbeat.report.views import ComparisonView, ScanView, View
from offbeat.report.wording import Record, count, moment

NOT_JUDGED = "not judged, as the notes explain"


def digest(view: View) -> Digest:
    if isinstance(view, ComparisonView):
        return _of_comparisons(view)
    assert isinstance(view, ScanView)
    records, total = view.sources.to_dicts(), view.sources.height
    lines = (_of_scan(view.parts.get(record["source"]), record) for record in records)
    newest, results, ids = map(list, zip(*lines, strict=True))
    counts = view.sources["incidents"].to_list()
    columns = [
        ("source", False, view.sources["source"].to_list()),
        ("newest", True, newest),
        ("incidents", True, [f"{many:,}" if many else "" for many in counts]),
        ("result", False, results),
    ]
    troubled, judged, stale = (
        sum(map(bool, counts)),
        view.sources["refusal"].null_count(),
        view.sources["is_stale"].sum(),
    )
    if troubled:
        verdict = f"Incidents in {troubled:,} of {total:,} sources."
    else:
        verdict = "Nothing unusual." if judged == total else f"No incident in {judged:,} of {total:,} sources."
    verdict += _unjudged(view) + (f" {stale:,} stale." if stale else "")
    section = tabulated(columns, remarks=left_out(sum(counts) - troubled, "smaller incident"))
    findings = view.stories.filter(view.stories["story"].is_in(pl.Series(ids, dtype=pl.Int64).implode()))
    return Digest(_heading(view), [section], verdict, listing="Sources", findings=findings)


def _heading(view: View) -> str:
    return " in ".join(filter(None, [count(view.sources.height, "source"), view.source]))


def _unjudged(view: View) -> str:
    refused = view.sources["refusal"].count()
    return f" {refused:,} could not be judged." if refused else ""


def _of_comparisons(view: ComparisonView) -> Digest:
    names = view.sources["source"].to_list()
    parts = {name: part for name, part in view.parts.items() if isinstance(part, ComparisonView)}
    results = [comparisons.digest(parts[name], 1).verdict if name in parts else NOT_JUDGED for name in names]
    flagged = sum(not part.outliers.is_empty() for part in parts.values())
    verdict = f"Outliers in {flagged:,} of {len(names):,} sources.{_unjudged(view)}"
    section = tabulated([("source", False, names), ("result", False, results)])
    findings = view.outliers.filter(view.outliers["source"].is_first_distinct())
    return Digest(_heading(view), [section], verdict, listing="Sources", findings=findings)


def _of_scan(part: View | None, record: Record) -> tuple[str, str, int | None]:
    """A source's newest period, the words for its leading story, and the number of that."""
    if not isinstance(part, ScanView) or record["refusal"]:
        return "", NOT_JUDGED, None
    when = record["newest"]
    newest = "" if when is None else when if isinstance(when, str) else moment(part, when)
    newest, said = newest + " (stale)" * record["is_stale"], scans.digest(part, 1)
    if not record["incidents"]:
        return newest, "nothing unexplained" if part.incidents.height else "nothing unusual", None
    return newest, said.sections[0].rows[0].cells[-1], said.findings["story"][0]
