"""Fewer points for a chart than its series have, without changing what the eye would see."""

import polars as pl

POINTS_IN_ALL, POINTS_IN_ONE = 80_000, 3_000
ZOOMED_IN_ALL, ZOOMED_IN_ONE = 150_000, 20_000
"""Where a reader can zoom, the first charts keep this many: every day of 50 years, or every hour of two."""
NEIGHBOURS = 72
"""Points kept on each side of a listed incident, where a reader will zoom in: three days of an hourly series."""
FEW = 62


def thinned(points: pl.DataFrame, is_explored: bool) -> pl.DataFrame:
    """The rows that the lines go through, with `dot` true where a value needs a dot of its own.

    `points` has `panel`, `value`, `flagged` and `listed`, each panel's rows together and in order. A long series is cut
    into stretches that each keep their highest and lowest value, or one null if they lie in a gap. Flagged points are
    drawn from a table of their own, so none depends on this one.
    """
    sizes = points["panel"].rle().struct.unnest()
    is_full = (sizes["len"].clip(upper_bound=ZOOMED_IN_ONE).cum_sum() <= ZOOMED_IN_ALL) & is_explored
    share = min(POINTS_IN_ONE, POINTS_IN_ALL // max(sizes.height, 1))
    budget = (
        pl.when(pl.col("panel").is_in(sizes["value"].filter(is_full).implode())).then(ZOOMED_IN_ONE).otherwise(share)
    )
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
