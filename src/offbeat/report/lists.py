"""The words and the chart for a list with no dates, of one period or two."""

from dataclasses import replace

import polars as pl

from offbeat.report import figures, scan_figures, scans
from offbeat.report.digest import Digest, Section, heading_of
from offbeat.report.drawings import by_rank
from offbeat.report.figures import Figure, Request
from offbeat.report.ranking import identity
from offbeat.report.views import ListView
from offbeat.report.wording import count

WIDE = 100
"""Charts have a logarithmic scale if the highest value in one is this many times its median."""
_SERIES = "series in list"


def digest(view: ListView, limit: int) -> Digest:
    said = scans.digest(view, limit)
    section = said.sections[0] if said.sections else Section()
    rows, verdict = section.rows, said.verdict
    if view.periods:
        new = set(view.incidents.unique("story", keep="first").filter(expected=0)["story"])
        kinds = (
            "new" if story in new else row.cells[2].replace("outage", "lost")
            for story, row in zip(said.findings["story"], rows, strict=True)
        )
        rows = [replace(row, cells=[*row.cells[:2], kind, row.cells[3]]) for row, kind in zip(rows, kinds, strict=True)]
        verdict = "No row stands out from the others." if view.any_judged and view.stories.is_empty() else verdict
    section = replace(section, rows=rows, remarks=[*section.remarks, *filter(None, [view.basis])])
    length = view.series.group_by("metric").agg(pl.sum("n")).select(pl.max("n")).item() or 0
    periods = " against ".join(reversed(view.periods or ()))
    heading = heading_of(view, view.series["metric"], count(length, "row"), periods)
    return replace(said, heading=heading, sections=[section] if rows or section.remarks else [], verdict=verdict)


def figure(view: ListView, request: Request) -> Figure:
    """The scan's chart with the rows in the order of what was expected, so that the band is a curve."""
    chosen, _ = figures.choose(view, view.series, view.incidents, request)
    points = view.points(chosen)
    points = points.with_columns(identity(view, points).hash_rows().alias(_SERIES))
    points = points.sort(_SERIES, -pl.col("expected"), -pl.col("value"), nulls_last=True, maintain_order=True)
    points = points.with_columns(row="time", time=pl.int_range(1, pl.len() + 1).over(_SERIES))
    flagged = points.filter("flagged")
    ranks = identity(view, flagged).with_columns(flagged["row"], rank=flagged["time"])

    def ranked(found: pl.DataFrame) -> pl.DataFrame:
        own = pl.DataFrame([*identity(view, found), found["start"].alias("row")])
        rank = own.join(ranks, own.columns, "left", nulls_equal=True, maintain_order="left")["rank"]
        return found.with_columns(start=rank, end=rank)

    in_order = replace(view, incidents=ranked(view.incidents), points=lambda _: points)
    drawn = scan_figures.figure(in_order, replace(request, listed=ranked(request.listed)))
    value = pl.col("value")
    is_wide = points.select((value.max() > WIDE * value.median()).over(_SERIES).any() & (value.min() >= 0)).item()
    return replace(drawn, drawing=by_rank(drawn.drawing, is_wide=bool(is_wide)))
