"""Fewer points for a chart than its series have, without changing what the eye would see."""

import polars as pl

POINTS_IN_ALL = 80_000
POINTS_IN_ONE = 3_000
NEIGHBOURS = 72
"""Points kept on each side of a listed incident, where a reader will zoom in: three days of an hourly series."""
FEW = 62


def thinned(points: pl.DataFrame) -> pl.DataFrame:
    """The rows that the lines go through, with `dot` true where a value needs a dot of its own.

    `points` has `panel`, `value`, `flagged` and `listed`, each panel's rows together and in order. A long series is cut
    into stretches that each keep their highest and lowest value, or one null if they lie in a gap. Flagged points are
    drawn from a table of their own, so none depends on this one.
    """
    budget = min(POINTS_IN_ONE, POINTS_IN_ALL // max(points["panel"].n_unique(), 1))
    size, place, value = pl.len().over("panel"), pl.int_range(pl.len()).over("panel"), pl.col("value")
    stretch = pl.when(size > budget).then(place * (budget // 2) // size).otherwise(place)
    extremes = (
        points.select("panel", "value", stretch=stretch, index=pl.int_range(pl.len()))
        .group_by("panel", "stretch")
        .agg(
            lowest=pl.col("index").get(value.arg_min().fill_null(0)),
            highest=pl.col("index").get(value.arg_max().fill_null(0)),
        )
    )
    keep = (
        pl.int_range(pl.len()).is_in(pl.concat([extremes["lowest"], extremes["highest"]]).implode())
        | (place == 0)
        | (place == size - 1)
        | (pl.col("flagged") & (pl.col("flagged").sum().over("panel") <= budget))
        | pl.col("listed").cast(pl.UInt8).rolling_max(2 * NEIGHBOURS + 1, center=True, min_samples=1).cast(pl.Boolean)
    )
    alone = value.shift(1).is_null() & value.shift(-1).is_null()
    return points.filter(keep).with_columns(dot=(alone | (pl.len() <= FEW)).over("panel"))
