"""Bytes to a typed table.

`sources` finds and unpacks files, `formats` and `delimited` open them, and `layout` finds the tables in a grid of
text. `columns` types a table with the help of `numbers`, `times`, `days`, `periods`, `names` and `totals`. `choice`
takes the right table, and `files` runs all these steps.
"""

from offbeat.reading.cells import Reading
from offbeat.reading.columns import type_frame
from offbeat.reading.files import read_file
from offbeat.reading.names import listing, metric_columns, no_column

__all__ = ["Reading", "listing", "metric_columns", "no_column", "read_file", "type_frame"]
