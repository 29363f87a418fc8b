"""`read`: what is in this export?"""

from collections.abc import Sequence
from typing import Any

import polars as pl

from offbeat.data.frames import is_file, to_polars
from offbeat.reading import Reading, read_file, type_frame


def read(
    source: Any,
    *,
    table: str | None = None,
    value: str | Sequence[str] | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """An export as a tidy table: its own column names, typed, in time order and without totals.

    `source` is a file, a folder, a pattern such as "logs/*.csv", "-" for standard input, or an open file. A dataframe
    is typed in the same way, but keeps all its rows in their order. Empty cells, dashes and the like are null.

    Of several tables the first dated one that holds `value` is taken, unless `table` names a file, sheet or title.
    `dayfirst` and `decimal` ("." or ",") settle 01/02/2024 and 1.234 where the data does not. Every verb takes
    `threads`, but reading runs in Polars' own pool, whose size is set by the variable POLARS_MAX_THREADS.

    >>> import io
    >>> read(io.StringIO('Date,Clicks,CTR\\n"Feb 6, 2024","1,204",3.2%\\n"Feb 5, 2024",987,--\\n')).rows()
    [(datetime.date(2024, 2, 5), 987, None), (datetime.date(2024, 2, 6), 1204, 3.2)]
    """
    return reading(source, table=table, value=value, dayfirst=dayfirst, decimal=decimal, threads=threads).table


def reading(source: Any, *, value: Any = None, table: Any = None, threads: Any = None, **marks: Any) -> Reading:
    """`read`'s table together with the notes on how it was read."""
    values = [value] if isinstance(value, str) else value or ()
    if is_file(source):
        return read_file(source, table=table, value=values, **marks)
    return type_frame(to_polars(source), value=values, **marks)
