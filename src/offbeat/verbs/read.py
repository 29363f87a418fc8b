"""`read`: what is in this export?"""

from typing import Any

import polars as pl

from offbeat.verbs.loading import reading
from offbeat.verbs.options import ReadOptions
from offbeat.verbs.signatures import verb


@verb(ReadOptions, pl.DataFrame, pl.DataFrame)
def read(source: Any, options: ReadOptions) -> pl.DataFrame:
    """An export as a tidy table: its own column names, typed, in time order and without totals.

    `source` is a file, a folder, a pattern such as "logs/*.csv", "-" for standard input, an open file or a list of
    those; with `sql`, a database. A dataframe is typed in the same way, but keeps all its rows in their order. Empty
    cells, dashes and the like are null.

    Of several tables the first dated one that holds `value` is taken, unless `table` names a file, sheet or title.
    `dayfirst` and `decimal` ("." or ",") settle 01/02/2024 and 1.234 where the data does not. Every verb takes
    `threads`, but reading runs in Polars' own pool, whose size is set by the variable POLARS_MAX_THREADS.

    >>> import io
    >>> read(io.StringIO('Date,Clicks,CTR\\n"Feb 6, 2024","1,204",3.2%\\n"Feb 5, 2024",987,--\\n')).rows()
    [(datetime.date(2024, 2, 5), 987, None), (datetime.date(2024, 2, 6), 1204, 3.2)]
    """
    return reading(source, options).table
