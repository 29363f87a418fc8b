"""The words for the causes of a change."""

import math
from collections import Counter

import polars as pl

from offbeat.data.metrics import Metric
from offbeat.report.digest import Column, Digest, Section, heading_of, left_out, tabulated
from offbeat.report.telling import capital, course_text, moved
from offbeat.report.views import TITLE, Course, ExplanationView
from offbeat.report.wording import (
    MOST_DIGITS,
    TOTAL,
    Record,
    count,
    in_unit,
    magnitude,
    number,
    percent,
    period,
    series_name,
)

LEFT_OVER = "Left over"
MORE_THAN_ALL, CANCELLING = 1.15, 3
"""Causes account for all of a gap up to the first multiple of it. They cancel if they move the second multiple."""


def digest(view: ExplanationView, limit: int) -> Digest:
    totals, when = changed_first(view, view.totals), period(view, *view.period)
    basis = f"against {period(view, *view.against)}" if view.against else ""
    if view.names:
        when, basis = view.names[1], f"against {view.names[0]}"
    heading = heading_of(view, view.totals["metric"], when, basis, "beside the control" * view.has_control)
    if not totals:
        return Digest(heading, [], "Nothing could be explained.")
    sections = [_section(view, total, limit) for total in totals[:limit]]
    for section, total in zip(sections[1:], totals[1:], strict=False):
        section.remarks.append(_verdict(view, total))
    sections[-1].remarks.extend(left_out(len(totals) - limit, "other total"))
    answer = _verdict(view, totals[0])
    if view.lacking:
        answer += f" This leaves out {count(view.lacking, 'period')} without data."
    return Digest(heading, sections, answer, f"{when}: {sections[0].title}.", "Causes")


def changed_first(view: ExplanationView, totals: pl.DataFrame) -> list[Record]:
    """Changes before doubts before noise, and among those first the metric at the end of the longest funnel."""
    stages, order = Counter(view.drivers["metric"]), {"unclear": 1, "noise": 2}
    return sorted(totals.to_dicts(), key=lambda total: (order.get(total["verdict"], 0), -stages[total["metric"]]))


def causes_of(view: ExplanationView, total: Record) -> pl.DataFrame:
    return view.causes.filter(pl.col("metric").cast(pl.String) == total["metric"])


def _drivers(view: ExplanationView, total: Record) -> pl.DataFrame:
    return view.drivers.filter(pl.col("metric").cast(pl.String) == total["metric"])


class Figures:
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


def printed_impact(shown: Figures, cause: Record) -> float:
    """A cause's impact such that it is the difference of its figures as they are printed."""
    return (
        shown.rounded(cause["actual"]) - shown.rounded(cause["expected"])
        if shown.metric.adds_up
        else shown.rounded(cause["impact"])
    )


def _section(view: ExplanationView, total: Record, limit: int) -> Section:
    causes, metric = causes_of(view, total), view.metric(total[TITLE])
    shown = Figures(metric, total, causes["impact"])
    gap = shown.rounded(total["actual"]) - shown.rounded(total["expected"])
    size = _size(metric, total)
    title = (
        f"{total['metric']} {shown(total['actual'])}, expected {shown(total['expected'])} "
        f"(95% range {shown(total['lower'])} to {shown(total['upper'])}): {shown(gap, '+')}{f' ({size})' * bool(size)}"
    )
    records = [dict(record) for record in causes.head(limit).to_dicts()]
    if len(records) == 1 and series_name(view, records[0]) in ("", TOTAL):
        records = []  # The title has said it.
    for record in records:
        record["name"] = cause_name(view, record, causes)
        record["impact"] = printed_impact(shown, record)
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


def cause_name(view: ExplanationView, cause: Record, causes: pl.DataFrame) -> str:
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


def _driver_lines(view: ExplanationView, total: Record, shown: Figures, gap: float) -> list[str]:
    impacts = [shown.rounded(impact) for impact in _drivers(view, total)["impact"]]
    if not impacts or total["verdict"] == "noise":
        return []
    impacts[max(range(len(impacts)), key=lambda place: abs(impacts[place]))] += gap - sum(impacts)
    names = (course.metric.familiar_name or course.metric.title for course in _courses(view, total))
    parts = (f"{name} {shown(impact, '+')}" for name, impact in zip(names, impacts, strict=True))
    return [f"By factor: {', '.join(parts)}."]


def _verdict(view: ExplanationView, total: Record) -> str:
    metric, name, is_fall = view.metric(total[TITLE]), total["metric"], total["impact"] < 0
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
    what += " against the control" * view.has_control
    courses = _courses(view, total)
    for other in view.totals.to_dicts():
        is_beside = other["metric"].removeprefix(other[TITLE]) == name.removeprefix(total[TITLE])
        if courses and is_beside and (position := view.metric(other[TITLE])).is_position:
            courses.append(Course(position, other["actual"], other["expected"], 0))
    if total["lower"] <= total["actual"] <= total["upper"]:
        what, courses = f"The total of {name} is within its range", []
    why = f": {', '.join(map(course_text, courses))}" if courses else ""
    return " ".join(filter(None, [f"{what}{event}{why}.", _where(view, total)]))


def _where(view: ExplanationView, total: Record) -> str:
    causes, change = causes_of(view, total), "fall" if total["impact"] < 0 else "rise"
    if total["verdict"] != "segments":
        where = "in all that lies outside the control" if view.has_control else "site-wide"
        return f"The {change} is {where}." if view.segments else "That is beyond the usual ups and downs."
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
        falls, largest = sum(impact < 0 for impact in impacts), series_name(view, own.row(0, named=True))
        who, did = count(falls, "segment"), f"fell and {len(impacts) - falls:,} rose, and {largest} moved most"
    elif not 0 < share < CANCELLING / 2:
        did = f"{'fell' if impacts[0] < 0 else 'rose'}, and the rest went the other way"
    else:
        part = percent(share, sign="") if share < 0.995 else "all" if share < MORE_THAN_ALL else "more than all"
        did = f"account{'s' * one} for {part} of the {change}"
    return " ".join([f"{who} {did}.", *moves])
