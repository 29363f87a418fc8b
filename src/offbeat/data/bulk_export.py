"""Search Console's bulk export to BigQuery, whose rows repeat their keys and hold sums of positions."""

from dataclasses import replace

import polars as pl

from offbeat.data.dataset import Dataset, rate
from offbeat.data.frames import bare
from offbeat.reading.names import POSITION_SUMS

POSITION, IMPRESSIONS = "position", "impressions"
_DATE = "data_date"
_DIMENSIONS = ("site_url", "search_type", "url", "query", "country", "device")


def position_sums(frame: pl.DataFrame) -> str | None:
    """The column that a position follows from, in a table that has none of its own."""
    numeric = {name for name, dtype in frame.schema.items() if dtype.is_numeric()}
    if IMPRESSIONS not in numeric or POSITION in map(str.lower, frame.columns):
        return None
    return next((name for name in POSITION_SUMS if name in numeric), None)


def with_position(table: Dataset, sums: str) -> Dataset:
    """The table with the average position of each row. The export counts positions from 0."""
    position = pl.Series(rate(table.numbers(sums), table.numbers(IMPRESSIONS)) + 1, nan_to_null=True)
    return table.having({POSITION: position}).noting(f"{POSITION!r} is {sums!r} divided by {IMPRESSIONS!r}, plus 1.")


def is_bulk_export(table: Dataset) -> bool:
    return table.time == _DATE and IMPRESSIONS in table.frame.columns


def with_dimensions(table: Dataset) -> Dataset:
    """The export with its dimensions as segments. Its many flags, such as is_amp_story, are summed over."""
    varied = [name for name in _DIMENSIONS if name in table.frame.columns and bare(table.frame[name]).n_unique() > 1]
    return replace(table, segments=tuple(varied))
