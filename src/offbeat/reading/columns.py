"""Type each column of a table from all its values, and find the rows that are not data."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from typing import Literal

import polars as pl

from offbeat.reading import names
from offbeat.reading.cells import (
    Hints,
    Parsed,
    RawTable,
    Reading,
    Typed,
    is_text,
    masked,
    quoted,
    renamed,
    sample,
    with_columns,
)
from offbeat.reading.dates.ends import period_ends
from offbeat.reading.dates.numeric import numbers_as_times
from offbeat.reading.dates.times import parse_times, share_of_times
from offbeat.reading.dates.weeks import is_year_week, numbered_weeks
from offbeat.reading.dates.years import are_yearless, parse_yearless
from offbeat.reading.nesting import flattened
from offbeat.reading.numbers import (
    MISSING,
    are_codes,
    is_missing,
    mostly_numbers,
    parse_numbers,
    unit_of,
    whole_if_possible,
)
from offbeat.reading.time_column import find_time
from offbeat.reading.totals import extra_rows


def type_frame(
    frame: pl.DataFrame,
    *,
    value: Sequence[str] = (),
    time: str | Literal[False] | None = None,
    labels: Sequence[str] = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
    today: date | None = None,
) -> Reading:
    """Type the dates and numbers that a frame holds as text, keeping every row in its place.

    Dashes and the like become null. So does the time of a total row, or its metrics in a table with no dates.
    The fields of structs become columns named with dots.

    >>> type_frame(pl.DataFrame({"Day": ["5 Feb 2024", "Total"], "Cost": ["£1,200.50", "£1,200.50"]})).table.rows()
    [(datetime.date(2024, 2, 5), 1200.5), (None, 1200.5)]
    """
    hints = Hints.of(value=value, time=time, labels=labels, dayfirst=dayfirst, decimal=decimal, today=today)
    typed = type_table(RawTable(renamed(flattened(frame), masked), has_types=True), hints.renamed(masked))
    typed.check()
    table = typed.frame
    if typed.extra:
        emptied = [typed.time] if typed.time else names.metric_columns(table)
        rows = pl.int_range(table.height, eager=True).scatter(typed.extra, None)
        table = table.with_columns(table[name].gather(rows) for name in emptied)
    return typed.as_reading(table, typed.ends)


def type_table(table: RawTable, hints: Hints, name: str = "", elsewhere: str = "") -> Typed:
    """Type a table. The source's `name`, and dates from `elsewhere` in it, may show how its dates are meant."""
    if table.is_log:
        return Typed(table, table.cells, "time" if hints.is_dated else None, notes=list(table.notes))
    hints = _as_spelled(hints, table.cells.columns)
    hints = replace(hints, time=hints.time or table.time, labels=(*hints.labels, *table.codes))
    parsed = _parse_columns(table, hints, name, elsewhere)
    parsed |= _year_weeks(table, parsed, hints)
    frame = with_columns(table.cells, {name: column.values for name, column in parsed.items()})
    typed = Typed(table, frame, notes=list(table.notes))
    if hints.is_dated:
        find_time(typed, hints)
    remarks, undated = extra_rows(typed.frame, table.cells, None if typed.is_list else typed.time)
    typed.extra = remarks + undated
    for rows, what in ((remarks, "a total or a remark"), (undated, "no date")):
        if rows:
            more = f", and {len(rows) - 1:,} more like it" if len(rows) > 1 else ""
            typed.notes.append(f"Left out {table.where(rows[0])}, which has {what}{more}.")
    settled = {name: _settled(typed, name, column, hints) for name, column in parsed.items()}
    typed.frame = with_columns(typed.frame, settled)
    typed.units = {name: each.unit for name, each in parsed.items() if each.unit and settled[name].dtype.is_numeric()}
    if typed.time and typed.ends is None:
        ends = parsed[typed.time].ends if typed.time in parsed else None
        typed.ends = period_ends(typed.frame, table.cells, typed.time) if ends is None else ends
    return typed


def slashed_dates(cells: pl.DataFrame) -> str:
    """Some of a table's dates such as 25/3/2024, which show the order of day and month in other columns."""
    texts = (cell for column in cells[:, :20] if column.dtype == pl.String for cell in sample(column).to_list())
    return " ".join({cell for cell in texts if cell and re.match(r"\d\d?/\d\d?/\d", cell)})


def _as_spelled(hints: Hints, columns: list[str]) -> Hints:
    """The hints with the user's column names in the table's letter case."""
    spelled = {name.casefold(): name for name in columns}
    return hints.renamed(lambda name: name if name in columns else spelled.get(name.casefold(), name))


def _parse_columns(table: RawTable, hints: Hints, source: str, elsewhere: str) -> dict[str, Parsed]:
    """The columns that hold something other than what they are stored as."""
    named = (*hints.value, hints.time)
    codes = {*hints.labels, *(name for name in table.cells.columns if names.is_id(name) and name not in named)}
    samples = {column.name: _filled(column) for column in table.cells if is_text(column) and column.name not in codes}
    numeric = {name: table.cells[name] for name, cells in samples.items() if mostly_numbers(cells)}
    first = next(iter(table.cells.columns), None)
    context = cache(lambda: "\n".join([table.context, source, elsewhere, slashed_dates(table.cells)]))

    def parse(column: pl.Series) -> Parsed | None:
        name = column.name
        if name in codes:
            return None if table.has_types else _whole_codes(column)
        if name in numeric:
            return _as_numbers(column, samples[name], numeric.values(), table, hints, first=name == first)
        if name not in samples:
            return (
                _numbers_as_times(column, [], table, hints, first=name == first) if column.dtype.is_numeric() else None
            )
        if not samples[name] and (name in hints.value or column.count() == 0):
            return Parsed(pl.Series(dtype=pl.Float64 if name in hints.value else pl.Null).clear(len(column)))
        is_named = name == hints.time or names.date_part(name) in ("date", "day", "week")
        if name not in hints.value and _holds_times(name, samples[name], hints):
            return parse_times(column.cast(pl.String), hints.dayfirst, context())
        if name not in hints.value and (is_named or name == first) and are_yearless(samples[name], is_named=is_named):
            labels = [each for each in table.cells if is_text(each) and each.name not in (name, *numeric)]
            clues = "\n".join([source, table.member, table.context, *table.above])
            return parse_yearless(column.cast(pl.String), labels, clues, hints)
        return _as_booleans(column) if {cell.lower() for cell in samples[name]} <= {"true", "false"} else None

    return {column.name: parsed for column in table.cells if (parsed := parse(column))}


def _filled(column: pl.Series) -> list[str]:
    """A sample of a text column's cells that hold something."""
    cells = sample(column).to_list()
    is_missing_cell = re.compile(MISSING).fullmatch
    filled = [cell.strip() for cell in cells if cell and not is_missing_cell(cell.strip())]
    if len(filled) < 5 and len(column) > len(cells):
        text = column.cast(pl.String)
        return sample(text.filter(~is_missing(text))).str.strip_chars().to_list()
    return filled


def _as_numbers(
    text: pl.Series, cells: list[str], others: Iterable[pl.Series], table: RawTable, hints: Hints, *, first: bool
) -> Parsed | None:
    """A column that is written in figures: as times, as numbers, or None for codes and times of day."""
    name = text.name
    if names.is_clock(name) and ":" in cells[0] and name not in hints.value:
        return None
    numbers = parse_numbers(text.cast(pl.String), others, table.separator, hints.decimal)
    if times := _numbers_as_times(numbers.values, cells, table, hints, first=first):
        return times
    is_quantity = name in (*hints.value, hints.time) or names.date_part(name) or table.time
    return replace(numbers, unit=unit_of(cells)) if is_quantity or not are_codes(text, cells) else None


def _numbers_as_times(
    numbers: pl.Series, cells: list[str], table: RawTable, hints: Hints, *, first: bool
) -> Parsed | None:
    if numbers.name in hints.value:
        return None
    padded = any(cell.startswith("000") for cell in cells)
    times = numbers_as_times(numbers, table.context, padded=padded, first=first, chosen=numbers.name == hints.time)
    return None if times is None else Parsed(times)


def _year_weeks(table: RawTable, parsed: dict[str, Parsed], hints: Hints) -> dict[str, Parsed]:
    """The columns of weeks written like 202406. They come last, since the metrics may show whose weeks they are."""
    columns = table.cells.to_dict() | {name: column.values for name, column in parsed.items()}
    weeks = {}
    for name, column in columns.items():
        if column.dtype.is_numeric() and name not in (*hints.value, *hints.labels) and is_year_week(name, column):
            whole = column.cast(pl.Int64, strict=False)
            weeks[name] = numbered_weeks(whole // 100, whole % 100, name, table.context, columns)
    return weeks


def _holds_times(name: str, cells: list[str], hints: Hints) -> bool:
    """Most cells must be times; in a column named as the date a few will do, so that the rest are reported."""
    if name == hints.time or names.date_part(name) == "date":
        return any(re.fullmatch(r"\d+[-/]\d+[-/]\d+", cell) for cell in cells) or share_of_times(cells) >= 0.1
    return share_of_times(cells) >= 0.5


def _as_booleans(text: pl.Series) -> Parsed | None:
    words = text.cast(pl.String).str.to_lowercase()
    return Parsed(words == "true") if words.is_in(["true", "false"]).all() else None


def _whole_codes(text: pl.Series) -> Parsed | None:
    """Labels as integers, if that loses nothing: 7 may become one, 007 may not."""
    if text.dtype == pl.String and all(
        part.cast(pl.Int64, strict=False).cast(pl.String).equals(part) for part in (sample(text), text)
    ):
        return Parsed(text.cast(pl.Int64))
    return None


def _settled(typed: Typed, name: str, parsed: Parsed, hints: Hints) -> pl.Series:
    """A parsed column in its final form. What is wrong with it stops the reading, unless the user can do without it."""
    values, cells = typed.frame[name], typed.source.cells[name]
    is_number = values.dtype.is_numeric()
    if not is_number and name != typed.time and is_text(cells) and " - " in str(cells.drop_nulls().first()):
        return cells  # A range beside the time is a label, such as the period that is compared.
    strays = _strays(values, cells, typed.extra)
    if not (parsed.doubt or len(strays)):
        typed.notes += filter(None, [parsed.note])
        return whole_if_possible(values)

    kind, metrics = "number" if is_number else "date", names.metric_columns(typed.frame)
    needed = name in (*hints.value, typed.time) or (not hints.value and (is_number or not metrics))
    if parsed.doubt:
        cause, fix = parsed.doubt
    else:
        cause = f"Column {name!r} holds {kind}s, but {typed.source.where(strays[0])} has {quoted(cells[strays[0]])}"
        cause += f" ({len(strays):,} such cells in all)" if len(strays) > 1 else ""
        fix = "Correct or empty that cell" + (
            "." if name == typed.time or hints.value else ", or pick other columns with `value=`."
        )
        # A phrase that fills much of a column, such as "Using campaign budget", is no slip.
        if len(metrics) > 1 and name in metrics and not hints.value:
            needed = len(strays) < max(4, len(cells) / 5)
    if needed:
        typed.problem = typed.problem or f"{cause}. {fix}"
        return values
    typed.notes.append(f"{cause}, so it was kept as text.")
    return cells


def _strays(values: pl.Series, cells: pl.Series, extra: list[int]) -> pl.Series:
    """The data rows in which a cell holds something, but not what the rest of its column holds."""
    if values.null_count() == cells.null_count():
        return pl.Series()
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    return rows.filter(~is_missing(cells[rows].cast(pl.String)) & ~rows.is_in(extra))
