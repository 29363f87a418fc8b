"""The chart and words for one method's verdict on one array."""

from datetime import date
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from offbeat.report import drawings
from offbeat.report.digest import Digest, left_out, tabulated
from offbeat.report.drawings import XAxis
from offbeat.report.evidence import Evidence
from offbeat.report.figures import Figure, date_format, finite, position, widened, within_budget
from offbeat.report.thinning import thinned
from offbeat.report.views import View
from offbeat.report.wording import count, moment, number, numbers, plain

HEADERS = {"value": "value", "lower": "lower limit", "upper": "upper limit"}
BARE = View(source="", time_name="position", step=None, keys=(), notes=())


def method_result(evidence: Evidence, limit: int, is_explored: bool) -> tuple[Digest, Figure]:
    """The `limit` outliers that lie farthest beyond the limits, in words, and the chart of all values."""
    title = evidence.headline()
    floats = (array + float(evidence.origin) for array in (evidence.offsets, evidence.lower, evidence.upper))
    facts = dict(zip(HEADERS, np.broadcast_arrays(*floats), strict=True))
    points = pl.DataFrame(facts | {"flagged": evidence.flagged}).with_row_index("row")
    beyond = pl.max_horizontal(pl.col("value") - pl.col("upper"), pl.col("lower") - pl.col("value"))
    shown = points.filter("flagged").sort(beyond, "row", descending=[True, False], nulls_last=True).head(limit)
    points = points.with_columns(*finite(*facts), panel=0, listed=pl.col("row").is_in(shown["row"].implode()))
    line = thinned(points, is_explored)
    marks = points.filter("flagged")
    places, time_axis, joined = _places(pl.concat([line["row"], marks["row"]]).unique().sort(), evidence.index)
    line, marks, shown = (table.join(places, on="row", maintain_order="left") for table in (line, marks, shown))

    targets = shown.select("x", panel=0, place=pl.int_range(pl.len()), end="x")
    tables = {
        "line": line.select("panel", "x", "name", "dot", *facts),
        "marks": marks.select("panel", "x", "name", *facts, kind=pl.lit("outlier")),
        "focus": targets.clear(),
    }
    drawn = Figure(drawings.limits_chart(time_axis, joined), [("", plain(title))], tables, widened(targets, line))
    columns = [("outlier", False, shown["name"].to_list())]
    columns += [(header, True, numbers(shown[name])) for name, header in HEADERS.items()]
    captions = [f"{name}: {number(value, 6)}" for name, value in shown.select("name", "value").rows()]
    section = tabulated(columns, captions, remarks=left_out(marks.height - limit, "weaker outlier"))
    found = count(marks.height, "outlier") if marks.height else "No outliers"
    verdict = f"{found} among {count(points['value'].count(), 'value')}."
    return Digest(title, [section], verdict), within_budget(drawn, points, available=1)


def _places(rows: pl.Series, index: Any) -> tuple[pl.DataFrame, XAxis, bool]:
    """The `x` and `name` of some rows, their axis, and whether they have an order that a line may follow.

    Labels may be any objects, so only those of the points drawn are looked at. Dates in order make a time axis.
    """
    labels = None if index is None else index.to_numpy()
    own = [row if labels is None else _native(labels[row]) for row in rows]
    # pandas' missing time is a date that differs from itself.
    dates = [isinstance(label, date) and label == label for label in own]
    names = [
        moment(BARE, label) if is_date or (isinstance(label, Integral) and label == row) else plain(str(label))
        for label, is_date, row in zip(own, dates, rows, strict=True)
    ]
    dated = any(dates) and all(dates) and own == sorted(own)
    x = position(pl.Series(own, strict=False)) if dated else rows
    places = pl.DataFrame({"row": rows, "x": x, "name": pl.Series(names, dtype=pl.String)})
    time_axis = XAxis("position", date_format(x, None) if dated else None)
    return places, time_axis, not any(isinstance(label, str) for label in own)


def _native(label: Any) -> Any:
    return label.astype("datetime64[us]").item() if isinstance(label, np.datetime64) else label
