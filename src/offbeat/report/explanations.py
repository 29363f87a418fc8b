"""The words and the waterfall for the causes of a change."""

import math

import polars as pl

from offbeat.data.metrics import Metric
from offbeat.errors import InputError
from offbeat.report import drawings
from offbeat.report.digest import Column, Digest, Section, heading_of, left_out, tabulated
from offbeat.report.figures import Figure, Request, finite, with_metric
from offbeat.report.telling import capital, course_text, moved
from offbeat.report.views import Course, ExplanationView
from offbeat.report.wording import (
    MOST_DIGITS,
    TOTAL,
    Record,
    against,
    count,
    in_unit,
    magnitude,
    number,
    percent,
    period,
    plain,
    series_name,
    signed,
)

MOST_STEPS = 12
LEFT_OVER = "Left over"
MORE_THAN_ALL, CANCELLING = 1.15, 3
"""Causes account for all of a gap up to the first multiple of it. They cancel if they move the second multiple."""


def digest(view: ExplanationView, limit: int) -> Digest:
    totals, when = _changed_first(view.totals), period(view, *view.period)
    basis = f"against {period(view, *view.against)}" if view.against else ""
    heading = heading_of(view, view.totals["metric"], when, basis, "beside the control" * view.has_control)
    if not totals:
        return Digest(heading, [], "Nothing could be explained.")
    first = max(totals, key=lambda total: (_is_told(total), _drivers(view, total).height))
    totals.sort(key=lambda total: total is not first)
    sections = [_section(view, total, limit) for total in totals[:limit]]
    for section, total in zip(sections[1:], totals[1:], strict=False):
        section.remarks.append(_verdict(view, total))
    sections[-1].remarks.extend(left_out(len(totals) - limit, "other total"))
    return Digest(heading, sections, _verdict(view, first), f"{when}: {sections[0].title}.", "Causes")


def _is_told(total: Record) -> bool:
    return total["verdict"] not in ("noise", "unclear")


def _changed_first(totals: pl.DataFrame) -> list[Record]:
    return sorted(totals.to_dicts(), key=lambda total: (not _is_told(total), total["verdict"] == "noise"))


def _causes(view: ExplanationView, total: Record) -> pl.DataFrame:
    return view.causes.filter(pl.col("metric").cast(pl.String) == total["metric"])


def _drivers(view: ExplanationView, total: Record) -> pl.DataFrame:
    return view.drivers.filter(pl.col("metric").cast(pl.String) == total["metric"])


class _Figures:
    """One metric's figures, all rounded at the same place, so that what is printed adds up."""

    def __init__(self, metric: Metric, total: Record, impacts: pl.Series) -> None:
        level, gap = max(abs(total["expected"]), abs(total["actual"])), max([abs(total["impact"]), *map(abs, impacts)])
        # Three digits of the level, and two of the gap unless that is next to nothing.
        places = max(2 - magnitude(level or 1), 1 - magnitude(max(gap, level / 100) or 1), 0)
        self.metric, self.places = metric, 0 if metric.adds_up and total["actual"] % 1 == 0 and level >= 10 else places

    def rounded(self, value: float) -> float:
        return round(value, self.places)

    def __call__(self, value: float | None, sign: str = "") -> str:
        if value is None:
            return ""
        return in_unit(self.metric, f"{value:{sign}z,.{self.places}f}" if self.places < MOST_DIGITS else number(value))


def _section(view: ExplanationView, total: Record, limit: int) -> Section:
    causes, metric = _causes(view, total), view.metric(total["title"])
    shown = _Figures(metric, total, causes["impact"])
    gap = shown.rounded(total["actual"]) - shown.rounded(total["expected"])
    size = _size(metric, total)
    title = (
        f"{total['metric']} {shown(total['actual'])}, expected {shown(total['expected'])} "
        f"(95% range {shown(total['lower'])} to {shown(total['upper'])}): {shown(gap, '+')}{f' ({size})' * bool(size)}"
    )
    records = [dict(record) for record in causes.head(limit).to_dicts()] if view.segments else []
    for record in records:
        record["name"] = _cause_name(view, record, causes)
        if metric.adds_up:
            record["impact"] = shown.rounded(record["actual"]) - shown.rounded(record["expected"])
    remarks = left_out(causes.height - limit, "smaller cause")
    if records and (rest := shown.rounded(gap - sum(shown.rounded(record["impact"]) for record in records))):
        records.append({"name": LEFT_OVER, "impact": rest, "share": rest / gap if gap else None})
        remarks.append(f"{LEFT_OVER} is the sum of all the other segments' small changes, none of which stands out.")
    if any(record.get("mix") is not None for record in records):
        remarks.append("Mix is traffic moving between segments; within is a segment's own rate changing.")
    columns: list[Column] = [
        ("segment", False, [record["name"] for record in records]),
        *[(name, True, [shown(record.get(name)) for record in records]) for name in ("actual", "expected")],
        *[(name, True, [shown(record.get(name), "+") for record in records]) for name in ("impact", "mix", "within")],
        (
            "share",
            True,
            [percent(record["share"], sign="") for record in records]
            if _is_plain(total, causes)
            else [""] * len(records),
        ),
    ]
    return tabulated(columns, title=title, remarks=remarks + _driver_lines(view, total, shown, gap))


def _is_plain(total: Record, causes: pl.DataFrame) -> bool:
    """Whether shares of the gap mean anything: they do not where causes cancel."""
    return bool(causes["impact"].abs().sum() + abs(total["left_over"]) < CANCELLING * abs(total["impact"]))


def _size(metric: Metric, total: Record) -> str:
    """The gap in percent, unless the range reaches to zero or the metric is a place."""
    return (
        ""
        if metric.is_position or total["lower"] * total["upper"] <= 0
        else percent(total["impact"] / abs(total["expected"]))
    )


def _cause_name(view: ExplanationView, cause: Record, causes: pl.DataFrame) -> str:
    name = series_name(view, cause)
    name = ("All the rest" if causes.height > 1 else "All segments") if name == TOTAL else name
    moved = None if cause["move"] is None else f"moved {'here' if cause['impact'] > 0 else 'away'}"
    return name + "".join(f" ({remark})" for remark in (moved, cause["event"]) if remark)


def _courses(view: ExplanationView, total: Record) -> list[Course]:
    courses = []
    for driver in _drivers(view, total).to_dicts():
        factor = view.factors[driver["numerator"], driver["denominator"]]
        share = driver["impact"] / total["impact"] if total["impact"] else 0
        courses.append(Course(factor, driver["actual"] * factor.scale, driver["expected"] * factor.scale, share))
    return courses


def _driver_lines(view: ExplanationView, total: Record, shown: _Figures, gap: float) -> list[str]:
    impacts = [shown.rounded(impact) for impact in _drivers(view, total)["impact"]]
    if not impacts or total["verdict"] == "noise":
        return []
    impacts[max(range(len(impacts)), key=lambda place: abs(impacts[place]))] += gap - sum(impacts)
    names = (course.metric.familiar_name or course.metric.title for course in _courses(view, total))
    parts = (f"{name} {shown(impact, '+')}" for name, impact in zip(names, impacts, strict=True))
    return [f"By factor: {', '.join(parts)}."]


def _verdict(view: ExplanationView, total: Record) -> str:
    metric, name, is_fall = view.metric(total["title"]), total["metric"], total["impact"] < 0
    size, event = _size(metric, total).lstrip("+-"), f" ({total['event']})" if total["event"] else ""
    if total["verdict"] == "noise":
        return f"The change in {name} is within the usual noise."
    if total["verdict"] == "unclear":
        least = abs(total["lower" if is_fall else "upper"] - total["expected"])
        gap, least_told = (
            percent(abs(x / total["expected"]), sign="") if size else in_unit(metric, number(abs(x), 3))
            for x in (total["impact"], least)
        )
        told = (
            f"only a {'fall' if is_fall else 'rise'} of {least_told} or more could be told from the usual ups and downs"
        )
        return f"Unclear: {name} came out {gap} {'below' if is_fall else 'above'} what was expected, and {told}."
    if metric.is_position:
        what = f"{capital(name)} {moved(metric, total['actual'], total['expected'])}"
    else:
        what = f"{capital(name)} {'fell' if is_fall else 'rose'} {size}".strip()
    courses = _courses(view, total)
    for other in view.totals.to_dicts():
        is_beside = other["metric"].removeprefix(other["title"]) == name.removeprefix(total["title"])
        if courses and is_beside and (position := view.metric(other["title"])).is_position:
            courses.append(Course(position, other["actual"], other["expected"], 0))
    if total["lower"] <= total["actual"] <= total["upper"]:
        what, courses = f"The total of {name} is within its range", []
    why = f": {', '.join(map(course_text, courses))}" if courses else ""
    return " ".join(filter(None, [f"{what}{event}{why}.", _where(view, total)]))


def _where(view: ExplanationView, total: Record) -> str:
    causes, change = _causes(view, total), "fall" if total["impact"] < 0 else "rise"
    if total["verdict"] != "segments":
        return f"The {change} is site-wide." if view.segments else "That is beyond the usual ups and downs."
    pairs = [pair.sort("impact").to_dicts() for pair in causes.drop_nulls("move").partition_by("move")]
    moves = [
        f"{series_name(view, pair[0])} has moved to {series_name(view, pair[-1])}." for pair in pairs if len(pair) > 1
    ]
    own = causes.filter(pl.col("move").is_null(), pl.any_horizontal(causes[key].is_not_null() for key in view.segments))
    if own.is_empty():
        return " ".join(moves)
    impacts = own["impact"].to_list()
    one, share = len(impacts) == 1, sum(impacts) / (total["impact"] or math.inf)
    who = series_name(view, own.row(0, named=True)) if one else f"{own.height:,} segments"
    if min(impacts) < 0 < max(impacts):
        did = "moved in opposite directions"
    elif not 0 < share < CANCELLING / 2:
        did = f"{'fell' if impacts[0] < 0 else 'rose'}, and the rest went the other way"
    else:
        part = percent(share, sign="") if share < 0.995 else "all" if share < MORE_THAN_ALL else "more than all"
        did = f"account{'s' * one} for {part} of the {change}"
    return " ".join([f"{who} {did}.", *moves])


def figure(view: ExplanationView, request: Request) -> Figure:
    if request.series is not None:
        raise InputError("An explanation has one chart for each metric. Choose it with `metric=`, not `series=`.")
    totals = _changed_first(with_metric(view.totals, request.metric))
    rows = [(panel, *step) for panel, total in enumerate(totals) for step in _steps(view, total)]
    schema = {"panel": int, "name": str, "amount": str, "kind": str, "from": float, "to": float}
    steps = pl.DataFrame(rows, schema=schema, orient="row").with_row_index("order").with_columns(finite("from", "to"))
    steps = steps.with_columns(next=pl.col("order").shift(-1).over("panel"))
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
