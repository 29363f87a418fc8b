"""The chart and words for one method's verdict on one array."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from offbeat.report import drawings
from offbeat.report.digest import Digest, Row, Section, left_out
from offbeat.report.figures import Figure, date_format, finite, position, within_budget
from offbeat.report.thinning import thinned
from offbeat.report.views import View
from offbeat.report.wording import count, moment, numbers, plain

Labels = Sequence[Any] | np.ndarray | None
BARE = View(source="", time_name="position", step=None, keys=(), notes=())


def method_result(
    values: ArrayLike, flagged: ArrayLike, lower: ArrayLike, upper: ArrayLike, labels: Labels, title: str, limit: int
) -> tuple[Digest, Figure]:
    """The `limit` outliers that lie farthest beyond the limits, in words, and the chart of all values."""
    floats = (np.asarray(array, dtype=float) for array in (values, lower, upper))
    facts = dict(zip(("value", "lower", "upper"), np.broadcast_arrays(*floats), strict=True))
    points = pl.DataFrame(facts | {"flagged": np.asarray(flagged, dtype=bool)}).with_row_index("row")
    beyond = pl.max_horizontal(pl.col("value") - pl.col("upper"), pl.col("lower") - pl.col("value"))
    shown = points.filter("flagged").sort(beyond, "row", descending=[True, False], nulls_last=True).head(limit)
    points = points.with_columns(*finite(*facts), panel=0, listed=pl.col("row").is_in(shown["row"].implode()))
    line = thinned(points)

    # Labels may be any objects, so only those of the points drawn are looked at.
    rows = pl.concat([line["row"], points.filter("flagged")["row"]]).unique().sort()
    own = [row if labels is None else _native(labels[row]) for row in rows]
    names = [moment(BARE, label) if labels is None or isinstance(label, date) else plain(str(label)) for label in own]
    dated = all(isinstance(label, date) and label == label for label in own) and own == sorted(own)
    x = position(pl.Series(own, strict=False)) if dated and own else rows
    places = pl.DataFrame({"row": rows, "x": x, "name": pl.Series(names, dtype=pl.String)})
    line, marks, shown = (
        table.join(places, on="row", maintain_order="left") for table in (line, points.filter("flagged"), shown)
    )

    timeline = drawings.Timeline("position", date_format(x, None) if dated and own else None)
    targets = shown.select("x", panel=0, place=pl.int_range(pl.len()), end="x")
    tables = {
        "line": line.select("panel", "x", "name", "dot", *facts),
        "marks": marks.select("panel", "x", "name", *facts, kind=pl.lit("outlier"), about=pl.lit("outlier")),
        "focus": targets.clear(),
    }
    drawing = drawings.limits_chart(timeline, joined=not any(isinstance(label, str) for label in own))
    figure = within_budget(Figure(drawing, [("", plain(title))], tables, targets), points, available=1)

    cells = zip(shown["name"], *[numbers(shown[name]) for name in facts], strict=True)
    headers, figures = ["outlier", "value", "lower limit", "upper limit"], [False, True, True, True]
    section = Section(
        "", headers, figures, [Row(list(row)) for row in cells], left_out(marks.height - limit, "weaker outlier")
    )
    found = count(marks.height, "outlier") if marks.height else "No outliers"
    return Digest(title, [section], f"{found} among {count(points['value'].count(), 'value')}."), figure


def _native(label: Any) -> Any:
    return label.astype("datetime64[us]").item() if isinstance(label, np.datetime64) else label
