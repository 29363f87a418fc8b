"""The tables in one file, by what its first bytes say it is. The name's ending is not trusted."""

import json
import math
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from offbeat.errors import InputError
from offbeat.reading import delimited
from offbeat.reading.cells import Hints, RawTable
from offbeat.reading.layout import Grid, find_tables
from offbeat.reading.sources import File, read_entry

MANY_ROWS = 200_000
MAX_SHEET_CELLS = 50_000_000
MAX_JSON_DEPTH = 16


def tables_in(file: File, hints: Hints, file_count: int) -> list[RawTable]:
    """A file's tables. `file_count` is the number of files read with it, which may make a large table together."""
    many_rows = MANY_ROWS / file_count if hints.compact else math.inf

    def placed(table: RawTable) -> RawTable:
        text = pl.Categorical if table.cells.height > many_rows else pl.String
        folders = [pl.lit(cell, text).alias(name) for name, cell in file.partition.items() if name not in table.cells]
        member = "/".join(filter(None, (file.name, table.member)))
        return replace(table, member=member, cells=table.cells.with_columns(folders) if folders else table.cells)

    return list(map(placed, _tables(file, hints, many_rows)))


def _tables(file: File, hints: Hints, many_rows: float) -> list[RawTable]:
    head = file.read(delimited.HEAD)
    if head.startswith(b"PAR1"):
        return [_parquet(file, many_rows)]
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return list(_workbook(file))
    is_large_text = file.size > delimited.LARGE and not _is_json(head.decode("latin-1"))
    if is_large_text and (table := delimited.plain_table(file.data, head, hints)):
        return [table]
    text = delimited.decode(file.read()).removeprefix("\ufeff")
    if 100 * text.count("\0") > len(text) or re.match(r"(?i)\s*(<!doctype|<html|<\?xml|%PDF)", text):
        raise InputError("This is not a table in CSV, Excel, Parquet or JSON form. Export the data as one of those.")
    return list(_json_tables(_parse_json(text), "")) if _is_json(text) else delimited.text_tables(text)


def _parquet(file: File, many_rows: float) -> RawTable:
    scan = pl.scan_parquet(file.data, glob=False, hive_partitioning=False)
    if scan.select(pl.len()).collect().item() > many_rows:
        scan = scan.with_columns(cs.string().cast(pl.Categorical))
    return RawTable(scan.collect(engine="streaming"), has_types=True)


def _workbook(file: File) -> Iterator[RawTable]:
    import fastexcel

    if file.read(2) == b"PK":
        _check_sheet_sizes(file)
    book = fastexcel.read_excel(file.read())
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.width and sheet.height:
            text = sheet.to_polars()
            # As text, numbers are rounded, so fractions are fetched again in full.
            exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
            cells = pl.DataFrame([_exact(*pair) for pair in zip(text, exact, strict=True)])
            grid = Grid(cells, pl.int_range(1, cells.height + 1, eager=True))
            yield from (replace(table, member=name) for table in delimited.grid_tables(grid))


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    # A time of day or a duration comes as a time soon after the day on which spreadsheets begin to count.
    if (early := text.str.contains("^(1899-12-31|1900-0[12]-..) ").fill_null(False)).any():
        days = (text.str.head(10).str.to_date("%Y-%m-%d", strict=False) - date(1899, 12, 31)).dt.total_days()
        hours = 24 * days + text.str.slice(11, 2).cast(pl.Int64, strict=False)
        text = text.zip_with(~early, hours.cast(pl.String) + text.str.slice(13))
    rounded = (text.cast(pl.Float64, strict=False) != numbers) & text.str.contains(r"^-?[0-9.]+$")
    return text.zip_with(~rounded.fill_null(False), numbers.cast(pl.String)).str.strip_chars().replace("", None)


def _check_sheet_sizes(file: File) -> None:
    """The workbook reader sets memory aside for the whole rectangle, so one far-off cell could exhaust it."""
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        for entry in archive.infolist():
            xml = read_entry(archive, entry)
            if "worksheets/" in entry.filename:
                text = pl.Series([xml.decode("latin-1")])
                places = text.str.extract_all(r"""\br=["'][A-Za-z]+[0-9]+["'][^>]*[^/]>""").explode().drop_nulls()
                height = places.str.extract("([0-9]+)").cast(pl.Float64).max()
                letters = places.str.extract("""["']([A-Za-z]+)""").unique()
                width = max(
                    (sum(26**i * (ord(c) % 32) for i, c in enumerate(reversed(word))) for word in letters), default=0
                )
                if isinstance(height, float) and height * width > MAX_SHEET_CELLS:
                    raise InputError(
                        f"A sheet spans {height:,.0f} rows and {width:,} columns, which is too many. "
                        "Delete any stray cells far from the data, or save the sheet as CSV."
                    )


def _is_json(text: str) -> bool:
    return re.match(r'\s*(\{\s*["}]|\[\s*([\[\]{"]|(-?[0-9][0-9.eE+-]*|null|NaN)\s*(,|\]\s*$)))', text) is not None


def _parse_json(text: str) -> Any:
    """A JSON document, or JSON Lines as a list. Numbers stay text, so that they are typed like any others."""
    brackets = np.frombuffer(re.sub(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[^"\[\]{}]+', "", text).encode(), np.uint8)
    if np.cumsum(np.where(np.isin(brackets, list(b"[{")), 1, -1)).max(initial=0) > MAX_JSON_DEPTH:
        raise InputError(f"The JSON is nested more than {MAX_JSON_DEPTH} deep, which is too deep to be a table.")
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
    try:
        first, end = decoder.raw_decode(text, len(text) - len(text.lstrip()))
        if not text[end:].strip():
            return first
        return decoder.decode("[" + re.sub(r"(?<=[}\]])(?=[ \t\r]*\n\s*[{\[])", ",", text) + "]")
    except json.JSONDecodeError as error:
        raise InputError(
            f"The JSON is broken or cut off at line {error.lineno} ({error.msg}). Export or download it again."
        ) from error


def _json_tables(node: Any, path: str) -> Iterator[RawTable]:
    """Every list of records, list of rows or set of equally long columns, named by the keys that lead to it."""
    if isinstance(node, list) and node:
        if isinstance(node[0], list):
            rows = _flat(pl.Series("row", node, pl.List(pl.String), strict=False).to_frame())
            tables = find_tables(Grid(rows, pl.int_range(1, rows.height + 1, eager=True)))
            yield from (replace(table, member=path, lines=None) for table in tables)
        elif isinstance(node[0], dict):
            if len(set().union(*node)) * len(node) > 100 * sum(map(len, node)):
                raise InputError("The JSON's records have almost no keys in common, so they do not make a table.")
            yield RawTable(_flat(pl.from_dicts(node, infer_schema_length=None, strict=False)), member=path)
        else:
            yield RawTable(pl.DataFrame({path or "column_1": node}, strict=False), member=path)
    elif isinstance(node, dict) and node:
        if records := _as_rows(node, is_root=not path):
            yield from _json_tables(records, path)
        elif all(isinstance(cells, list) and _are_cells(cells[:1]) for cells in node.values()):
            yield RawTable(pl.DataFrame(node, strict=False), member=path)
        else:
            for key, child in node.items():
                yield from _json_tables(child, f"{path}.{key}".lstrip("."))


def _as_rows(node: dict[str, Any], *, is_root: bool) -> list[Any] | None:
    """An object's rows, if it is a table in one of the forms that pandas and Matomo write."""
    if isinstance(node.get("columns"), list) and isinstance(node.get("data"), list):
        return [node["columns"], *node["data"]]
    if _are_numbered(node):
        return [
            {"index": key} | (row if isinstance(row, dict) else {"value": row} if row else {})
            for key, row in node.items()
        ]
    if all(isinstance(cells, dict) and _are_numbered(cells) for cells in node.values()):
        return [
            {"index": key} | {name: cells.get(key) for name, cells in node.items()} for key in next(iter(node.values()))
        ]
    return [node] if is_root and _are_cells(node.values()) else None


def _are_numbered(node: dict[str, Any]) -> bool:
    """Whether an object's keys are dates or positions, and not names."""
    return all(key[:1].isdigit() for key in node)


def _are_cells(values: Any) -> bool:
    return not any(isinstance(value, list | dict) for value in values)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Spread nested objects and lists over columns named like `metrics.clicks`."""

    def spread(name: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        column = column.alias("")
        if column.dtype == pl.Struct:
            for part in column.struct.unnest():
                yield from spread(f"{name}.{part.name}", part)
        elif column.dtype == pl.List:
            width = int(column.list.len().max() or 0)  # type: ignore[arg-type]
            for place in range(min(width, 100)):
                yield from spread(name if width == 1 else f"{name}.{place}", column.list.get(place, null_on_oob=True))
        else:
            yield name, column

    return pl.DataFrame(dict(part for column in frame for part in spread(column.name, column)))
