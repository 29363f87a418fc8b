"""The sheets of a workbook as text, as a CSV file would hold them but with no digit lost."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import polars as pl

from offbeat.reading.cell_formats import cell_formats, shown_signs
from offbeat.reading.cells import RawTable
from offbeat.reading.delimited import grid_tables
from offbeat.reading.layout import Grid
from offbeat.reading.numbers import CURRENCY
from offbeat.reading.sources import File

_PERCENT, _CLOCK, _ELAPSED = "hundredths", "clock", "elapsed"
_LONGEST_CLOCK_DAYS = 1000
"""A cell that shows only a time but holds more days than this is a date, whose day the format hides."""
_SIGNIFICANT_DIGITS = 15
"""As many as a spreadsheet keeps. Past them, 100 times 0.07 is 7.000000000000001."""


def workbook_tables(file: File) -> Iterator[RawTable]:
    import fastexcel

    formats = cell_formats(file)
    book = fastexcel.read_excel(file.read())
    for name in book.sheet_names:
        load = cache(partial(book.load_sheet, name, header_row=None, skip_rows=0))
        sheet = load(dtypes="string")
        if sheet.width and sheet.height:
            cells = _sheet_cells(load, formats.get(name))
            tables = grid_tables(Grid(cells, pl.int_range(1, cells.height + 1, eager=True))) if cells.width else []
            yield from (replace(table, member=name, is_hidden=sheet.visible != "visible") for table in tables)


def _sheet_cells(load: Any, formats: pl.DataFrame | None) -> pl.DataFrame:
    """A sheet's columns that hold something. `load` gives the sheet with all its cells as one type."""
    sheet = load(dtypes="string")
    frames = cache(lambda kind: load(dtypes=kind).to_polars())
    marked = _marked_rows(formats) if formats is not None else {}
    columns = []
    for place, (text, column) in enumerate(zip(frames("string"), sheet.selected_columns, strict=True)):
        if not text.count():
            continue
        # As text, numbers are rounded, so fractions are fetched again in full.
        numbers = frames("float").to_series(place)
        is_number = text.str.contains(r"^-?[0-9.]+$").fill_null(False)
        rounded = is_number & (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
        text = text.zip_with(~rounded, numbers.cast(pl.String))
        for mark, rows in marked.get(column.absolute_index, []):
            if mark in (_CLOCK, _ELAPSED):
                shown = _as_clock(frames("duration").to_series(place), is_elapsed=mark == _ELAPSED)
            elif mark == _PERCENT:
                shown = (100 * numbers.set(~is_number, None)).round_sig_figs(_SIGNIFICANT_DIGITS).cast(pl.String) + "%"
            else:
                shown = text.set(~is_number, None) + f" {mark}"
            applies = pl.int_range(len(text), eager=True).is_in(rows) & shown.is_not_null()
            text = text.zip_with(~applies, shown)
        columns.append(text.str.strip_chars().replace("", None))
    return pl.DataFrame(columns)


def _marked_rows(formats: pl.DataFrame) -> dict[int, list[tuple[str, list[int]]]]:
    """For each column, the marks that its formats give, each with the rows that have it."""
    marks = {code: _mark(code) for code in formats["format"].drop_nulls().unique()}
    marked = formats.with_columns(pl.col("format").replace_strict(marks, default=None, return_dtype=pl.String))
    found: dict[int, list[tuple[str, list[int]]]] = {}
    for column, mark, rows in marked.drop_nulls().group_by("column", "format").agg("row").iter_rows():
        found.setdefault(column, []).append((mark, rows))
    return found


def _mark(code: str) -> str | None:
    """What a number format says of a cell's unit: a share, a duration, or the sign to write after the number."""
    symbols, text = shown_signs(code)
    if re.fullmatch(r"(?i)(?=.*[hs])[\[\]hms:.0 ]+(AM/PM|A/P)?", symbols):
        return _ELAPSED if "[" in symbols else _CLOCK
    if "%" in symbols:
        return _PERCENT
    sign = text or symbols.strip("#0?,.()-+ ")
    return sign if re.fullmatch(f"{CURRENCY}|%", sign) and re.search("[#0]", symbols) else None


def _as_clock(spans: pl.Series, *, is_elapsed: bool) -> pl.Series:
    """Durations such as 36:00:05. They are the same whether the workbook counts its days from 1900 or from 1904."""
    span = pl.first()
    clock = (pl.datetime(2000, 1, 1, time_unit="ms") + span).dt.strftime(":%M:%S%.f")
    fits = (span.dt.total_milliseconds() >= 0) & (is_elapsed | (span.dt.total_days() < _LONGEST_CLOCK_DAYS))
    return spans.to_frame().select(pl.when(fits).then(span.dt.total_hours().cast(pl.String) + clock)).to_series()
