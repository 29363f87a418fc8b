"""Which incidents and series come first, found without a pass in Python over all of them."""

import polars as pl

from offbeat.report.views import View

IS_SHIFT = pl.col("kind").cast(pl.String).str.starts_with("shift")
IS_MAJOR = pl.col("severity").cast(pl.String) == "major"
IS_KNOWN = pl.col("event").is_not_null()


def identity(view: View, table: pl.DataFrame, *, metric: bool = True) -> pl.DataFrame:
    """The columns that say which series each row belongs to, renamed: Polars reads a name like `^.*$` as a pattern."""
    keys = [table[key].alias(f"key {index}") for index, key in enumerate(view.keys)]
    return pl.DataFrame([*keys, table["metric"].cast(pl.String)] if metric else keys)


def numbered(view: View, table: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """The rows of `table` that belong to one of `series`, with that one's position as `panel`, and without keys."""
    # A first sieve, column by column, spares a table of millions the join.
    for name in (*view.keys, "metric"):
        table = table.filter(table[name].is_in(series[name].cast(table[name].dtype).implode(), nulls_equal=True))
    known = identity(view, series)
    panels = identity(view, table).join(
        known.with_row_index("panel"), on=known.columns, how="left", nulls_equal=True, maintain_order="left"
    )
    own = [table[name].alias(f"label {index}") for index, name in enumerate(view.labels) if name in table]
    ours = [column for column in table if column.name not in (*view.keys, *view.labels)]
    return pl.DataFrame([panels["panel"], *own, *ours]).drop_nulls("panel")


def ranked_series(view: View, series: pl.DataFrame, findings: pl.DataFrame) -> pl.DataFrame:
    """`series` in the order in which they first appear in `findings`. The quiet ones follow, totals first."""
    known = identity(view, series)
    firsts = identity(view, findings).with_row_index("rank").unique(known.columns, keep="first")
    rank = known.join(firsts, on=known.columns, how="left", nulls_equal=True, maintain_order="left")["rank"]
    depth = pl.sum_horizontal(0, *[pl.lit(series[name].is_not_null()) for name in view.segments])
    order = rank.to_frame().with_columns(depth=depth).with_row_index()
    return series[order.sort("rank", "depth", "index", nulls_last=True)["index"]]
