"""A source to a typed table.

`gathering` runs these steps, and `files` tidies the outcome:

1. `sources` finds and unpacks files, and `formats` opens each by its content: as text (`delimited`), a workbook, JSON,
   an access log or a database. `connections` queries databases that are not files.
2. `layout` finds the tables in a grid of text, and `wide` turns columns of dates into rows. `date_ranges` joins
   the lists of two periods, whose names `period_tags` knows.
3. `columns` types each table with the help of `numbers`, `dates`, `names`, `time_column` and `totals`.
4. `choice` takes one table from each export. `grouping` finds those that fit together, by what `overlaps` says of each
   pair, and `merging` makes them one.
"""

from offbeat.reading.cells import Reading
from offbeat.reading.columns import type_frame
from offbeat.reading.files import is_source, read_apart, read_file, read_files
from offbeat.reading.names import listing, metric_columns, no_column
from offbeat.reading.redaction import hide_secrets

__all__ = [
    "Reading",
    "hide_secrets",
    "is_source",
    "listing",
    "metric_columns",
    "no_column",
    "read_apart",
    "read_file",
    "read_files",
    "type_frame",
]
