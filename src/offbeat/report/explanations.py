"""The words and the waterfall for the causes of a change."""

import polars as pl

from offbeat.errors import InputError
from offbeat.report import drawings
from offbeat.report.digest import Column, Digest, Section, heading_of, left_out, tabulated
from offbeat.report.figures import Figure, Request, finite, with_metric
from offbeat.report.views import ExplanationView
from offbeat.report.wording import TOTAL, Record, against, count, percent, period, plain, series_name, signed, versus

MOST_STEPS = 12
LEFT_OVER = "Left over"


def digest(view: ExplanationView, limit: int) -> Digest:
    totals, when = _changed_first(view.totals), period(view, view.start, view.end)
    heading = heading_of(view, view.totals["metric"], when)
    if not totals:
        return Digest(heading, [], "Nothing could be explained.")
    sections = [_section(view, total, limit) for total in totals]
    for section, total in zip(sections[1:], totals[1:], strict=True):
        section.remarks.append(_verdict(view, total))
    return Digest(heading, sections, _verdict(view, totals[0]), f"{when}: {sections[0].title}.", "Causes")


def _changed_first(totals: pl.DataFrame) -> list[Record]:
    return sorted(totals.to_dicts(), key=lambda total: total["verdict"] == "noise")


def _causes(view: ExplanationView, total: Record) -> pl.DataFrame:
    return view.causes.filter(pl.col("metric").cast(pl.String) == total["metric"])


def _section(view: ExplanationView, total: Record, limit: int) -> Section:
    causes, impact = _causes(view, total), total["impact"]
    records = causes.head(limit).to_dicts()
    names = [(series_name(view, r) or TOTAL) + (f" ({r['event']})" if r["event"] else "") for r in records]
    pairs = [against(record["actual"], record["expected"]) for record in records]
    if total["verdict"] == "segments":
        records.append({"impact": total["left_over"], "share": total["left_over"] / impact if impact else None})
        names.append(LEFT_OVER)
        pairs.append(("", ""))
    columns: list[Column] = [
        ("segment", False, names),
        ("actual", True, [actual for actual, _ in pairs]),
        ("expected", True, [expected for _, expected in pairs]),
        *[(name, True, [signed(record.get(name)) for record in records]) for name in ("impact", "mix", "within")],
        ("share", True, [percent(record["share"], sign="") for record in records]),
    ]
    remarks = left_out(causes.height - limit, "smaller cause")
    if any(record.get("mix") is not None for record in records):
        remarks.append("Mix is traffic moving between segments; within is a segment's own rate changing.")
    change = impact / abs(total["expected"]) if impact is not None and total["expected"] else None
    return tabulated(columns, title=versus(total, change), remarks=remarks)


def _verdict(view: ExplanationView, total: Record) -> str:
    causes = _causes(view, total)
    change = f"{'fall' if (total['impact'] or 0) < 0 else 'rise'} in {total['metric']}"
    if total["verdict"] == "noise":
        verdict = f"The change in {total['metric']} is within the usual noise"
    elif total["verdict"] == "site-wide":
        verdict = f"The {change} is site-wide"
    else:
        one, share = causes.height == 1, causes.select(pl.sum("share")).item()
        who = series_name(view, causes.row(0, named=True)) if one else f"{causes.height:,} segments"
        part = percent(share, sign="") if share < 1.005 else "all"
        did = f"{'accounts' if one else 'account'} for {part} of" if share > 0 else "moved against"
        verdict = f"{who} {did} the {change}"
    return verdict + (f" ({total['event']})." if total["event"] else ".")


def figure(view: ExplanationView, request: Request) -> Figure:
    if request.series is not None:
        raise InputError("An explanation has one chart for each metric. Choose it with `metric=`, not `series=`.")
    totals = _changed_first(with_metric(view.totals, request.metric))
    rows = [(panel, *step) for panel, total in enumerate(totals) for step in _steps(view, total)]
    schema = {"panel": int, "name": str, "amount": str, "kind": str, "from": float, "to": float}
    steps = pl.DataFrame(rows, schema=schema, orient="row").with_row_index("order").with_columns(finite("from", "to"))
    right = (pl.col("from") > (pl.min("to") + pl.max("to")) / 2).over("panel")
    steps = steps.with_columns(next=pl.col("order").shift(-1).over("panel"), right=right)
    return Figure(drawings.waterfall_chart(), [("", plain(total["metric"])) for total in totals], {"steps": steps})


def _steps(view: ExplanationView, total: Record) -> list[tuple[str, str, str, float, float]]:
    """From expected to actual: each step's name, amount and kind, and the levels that it leads from and to."""
    causes = _causes(view, total)
    moves = [
        (plain(series_name(view, cause) or TOTAL), cause["impact"], "fall" if cause["impact"] < 0 else "rise")
        for cause in causes.head(MOST_STEPS).to_dicts()
    ]
    if (smaller := causes[MOST_STEPS:]).height:
        moves.append((count(smaller.height, "smaller cause"), smaller["impact"].sum(), "rest"))
    if total["left_over"] and total["verdict"] != "site-wide":
        moves.append(("Usual noise" if total["verdict"] == "noise" else LEFT_OVER, total["left_over"], "rest"))
    level, (actual, expected) = total["expected"], against(total["actual"], total["expected"])
    steps = [("Expected", f"about {expected}", "total", level, level)]
    for name, impact, kind in moves:
        steps.append((name, signed(impact), kind, level, level + impact))
        level += impact
    return [*steps, ("Actual", actual, "total", total["actual"], total["actual"])]
