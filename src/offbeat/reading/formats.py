"""The tables in one file, by what its first bytes say it is. The name's ending is not trusted.

Each format but plain text is imported on first use, so that a small CSV file does not wait for it.
"""

import math
import re
from dataclasses import replace

import polars as pl
import polars.selectors as cs

from offbeat.errors import InputError
from offbeat.reading import delimited
from offbeat.reading.cells import Hints, RawTable
from offbeat.reading.nesting import flattened
from offbeat.reading.sources import File

MANY_ROWS = 200_000
PARQUET = b"PAR1"
_JSON_WRAPPING = r"```\w*\r?\n|//.*\n"
"""A Markdown fence or a comment above a document that was pasted."""
_LOG_LINE = rb'[^"\n]*\[\d\d/\w{3}/\d{4}(?::\d\d){3} [-+]\d{4}\] "(?:[^"\\\n]|\\.)*" \d{3} [-\d]'


def tables_in(file: File, hints: Hints, file_count: int) -> list[RawTable]:
    """A file's tables. `file_count` is the number of files read with it, which may make a large table together."""
    many_rows = MANY_ROWS / file_count if hints.compact else math.inf

    def placed(table: RawTable) -> RawTable:
        text = pl.Categorical if table.cells.height > many_rows else pl.String
        folders = [pl.lit(cell, text).alias(name) for name, cell in file.partition.items() if name not in table.cells]
        cells = table.cells.with_columns(folders) if folders else table.cells
        member = "/".join(filter(None, (file.name, table.member)))
        return replace(
            table, cells=cells, member=member, file=file.name, archive=file.archive, is_part=bool(file.partition)
        )

    return list(map(placed, _tables(file, hints, many_rows)))


def _tables(file: File, hints: Hints, many_rows: float) -> list[RawTable]:
    head = file.read(delimited.HEAD)
    if kind := _database_kind(head):
        from offbeat.reading.databases import database_table

        return [database_table(file, kind, hints)]
    if hints.sql is not None:
        raise InputError("It is not a SQLite or DuckDB database, so it cannot be queried. Leave out `sql=`.")
    if head.startswith(PARQUET):
        return [RawTable(flattened(hints.part() if hints.part else _parquet(file, many_rows)), has_types=True)]
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from offbeat.reading.workbooks import workbook_tables

        return list(workbook_tables(file))
    if _is_access_log(head):
        from offbeat.reading.access_logs import log_table

        return [log_table(file.read())]
    encoding = file.encoding or hints.encoding
    is_large_text = file.size > delimited.LARGE and not _is_json(head.decode("utf-8-sig", "replace"))
    if is_large_text and (encoding or "utf-8").startswith("utf-8") and (table := delimited.plain_table(file, hints)):
        return [table]
    text, encoding = delimited.decode(file.read(), encoding)
    if 100 * text.count("\0") > len(text) or re.match(r"(?i)\s*(<!doctype|<html|<\?xml|%PDF)", text):
        raise InputError("This is not a table in CSV, Excel, Parquet or JSON form. Export the data as one of those.")
    if re.match(rf"(?:{_JSON_WRAPPING})+[\[{{]", text):
        text = re.sub(rf"\A(?:{_JSON_WRAPPING})+|\n```\s*\Z", lambda found: "\n" * found[0].count("\n"), text)
    if _is_json(text):
        from offbeat.reading.json_parsing import parse_json
        from offbeat.reading.json_tables import json_tables

        data = text.encode()
        del text  # A large document is not to be held twice.
        tables = list(json_tables(parse_json(data)))
    else:
        tables = delimited.text_tables(text)
    if encoding.startswith("utf"):
        return tables
    name = encoding.replace("cp125", "Windows-125")
    note = f"The text is not Unicode, and was read as {name}. If it looks garbled, name another with `encoding=`."
    return [replace(table, notes=(note,)) for table in tables]


def _parquet(file: File, many_rows: float) -> pl.DataFrame:
    scan = pl.scan_parquet(file.data, glob=False, hive_partitioning=False)
    if scan.select(pl.len()).collect().item() > many_rows:
        scan = scan.with_columns(cs.string().cast(pl.Categorical))
    return scan.collect(engine="streaming")


def _is_json(text: str) -> bool:
    return re.match(r'\s*(\{\s*["}]|\[\s*([\[\]{"]|(-?[0-9][0-9.eE+-]*|null|NaN)\s*(,|\]\s*$)))', text) is not None


def _is_access_log(head: bytes) -> bool:
    """Whether a good part of a file's first lines are those of an access log."""
    if b'] "' not in head:
        return False
    lines = head.split(b"\n", 50)[:50]
    return 4 * sum(re.match(_LOG_LINE, line[:2000]) is not None for line in lines) >= max(1, sum(map(bool, lines)))


def _database_kind(head: bytes) -> str | None:
    if head.startswith(b"SQLite format 3\0"):
        return "sqlite"
    return "duckdb" if head[8:12] == b"DUCK" and b"\0" in head[12:20] else None
