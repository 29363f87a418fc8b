"""Type each column of a table from all its values, find its time, and find the rows that are not data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from offbeat.errors import InputError
from offbeat.reading import names
from offbeat.reading.numbers import MISSING, is_missing, mostly_numbers, parse_numbers, whole_if_possible
from offbeat.reading.periods import from_parts, numbers_as_times, with_clock
from offbeat.reading.table import Options, Parsed, Reading, Table, is_text, quoted, sample
from offbeat.reading.times import mostly_times, parse_times
from offbeat.reading.totals import TOTAL, dated_totals, edge_totals


@dataclass
class Typed:
    """A table with all its rows, typed as far as it could be."""

    source: Table
    frame: pl.DataFrame
    time: str | None = None
    extra: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.UInt32))
    """The positions of totals and other rows that are not data."""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def check(self) -> None:
        if problem := self.source.problem or next(iter(self.problems), None):
            raise InputError(problem)


def type_frame(
    frame: pl.DataFrame,
    *,
    value: Sequence[str] = (),
    time: str | None = None,
    labels: Sequence[str] = (),
    dayfirst: bool | None = None,
    decimal: str | None = None,
) -> Reading:
    """Type the dates and numbers that a frame holds as text, keeping every row in its place.

    Dashes and the like become null. So does the time of a total row, or its metrics in a table with no dates.

    >>> type_frame(pl.DataFrame({"Day": ["5 Feb 2024", "Total"], "Cost": ["£1,200.50", "£1,200.50"]})).table.rows()
    [(datetime.date(2024, 2, 5), 1200.5), (None, 1200.5)]
    """
    typed = type_table(Table(frame), Options(tuple(value), time, tuple(labels), dayfirst, decimal))
    typed.check()
    table = typed.frame
    if len(typed.extra):
        emptied = [typed.time] if typed.time else names.metric_columns(table)
        rows = pl.int_range(table.height, eager=True)
        table = table.with_columns(table[name].gather(rows.clone().scatter(typed.extra, None)) for name in emptied)
    return Reading(table, typed.time, tuple(typed.notes), "")


def type_table(table: Table, options: Options, context: str = "") -> Typed:
    """Type a table. `context` is text from elsewhere in the file that may show how its dates are written."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f'The decimal mark cannot be {options.decimal!r}. Use `decimal="."` or `decimal=","`.')
    parsed = _parse_columns(table, options, context)
    typed = Typed(table, table.cells.with_columns(column.values.alias(name) for name, column in parsed.items()))
    _find_time(typed, options)
    _find_extra_rows(typed)
    finished = []
    for name, column in parsed.items():
        if problem := column.doubt or _stray(typed, name):
            if options.value and name not in (*options.value, typed.time):
                typed.notes.append(f"{problem.rpartition('. ')[0]}, so it was left as it is.")
                finished.append(table.cells[name])
            else:
                typed.problems.append(problem)
        else:
            typed.notes += filter(None, [column.note])
            if typed.frame[name].dtype.is_float():
                values = typed.frame[name]
                finished.append(
                    whole_if_possible(values.clone().scatter(typed.extra, None) if table.lines is not None else values)
                )
    typed.frame = typed.frame.with_columns(finished)
    return typed


def filled_cells(column: pl.Series) -> list[str]:
    """A sample of a text column's cells that hold something."""
    cells = sample(column).drop_nulls().to_list()
    filled = [cell for cell in map(str.strip, cells) if not re.fullmatch(MISSING, cell)]
    if len(filled) < 5 and len(column) > len(sample(column)):
        text = column.cast(pl.String)
        return sample(text.filter(~is_missing(text))).str.strip_chars().to_list()
    return filled


def _parse_columns(table: Table, options: Options, context: str) -> dict[str, Parsed]:
    """The columns that are something else than they are stored as."""
    free = [column for column in table.cells if column.name not in options.labels]
    samples = {column.name: filled_cells(column) for column in free if is_text(column)}
    numeric = [name for name, cells in samples.items() if mostly_numbers(cells)]
    above = "\n".join(table.above)
    parsed = {}
    for column in table.cells:
        name, cells = column.name, samples.get(column.name, [])
        chosen, is_value = name == options.time, name in options.value
        padded = any(re.fullmatch(r"0\d+", cell) for cell in cells)
        if name in options.labels or (names.is_id(name) and not (chosen or is_value)):
            if column.dtype == pl.String and table.lines is not None and (codes := _whole_codes(column)) is not None:
                parsed[name] = Parsed(codes)
            continue
        if name in numeric and not (names.is_clock(name) and ":" in cells[0] and not is_value):
            others = (table.cells[other] for other in numeric)
            parsed[name] = parse_numbers(column.cast(pl.String), others, table.separator, options.decimal)
        elif cells and not is_value and mostly_times(cells):
            around = [above, context, *(cell for other in samples.values() for cell in other if len(cell) < 25)]
            parsed[name] = parse_times(
                column.cast(pl.String), options.dayfirst, "\n".join(around[:2]) + "\n" + _numeric_days(around[2:])
            )
        elif cells and {cell.lower() for cell in cells} <= {"true", "false"}:
            truth = column.cast(pl.String).str.to_lowercase()
            if truth.is_in(["true", "false"]).all():
                parsed[name] = Parsed(truth == "true")
        elif name in samples and not cells and len(column):
            parsed[name] = Parsed(pl.repeat(None, len(column), dtype=pl.Float64 if is_value else pl.Null, eager=True))

        numbers = parsed[name].values if name in parsed else column
        if numbers.dtype.is_numeric() and not is_value:
            offsets = padded and min(len(cell) for cell in cells if cell.isdigit()) >= 4
            if (times := numbers_as_times(numbers, above, padded=offsets, chosen=chosen)) is not None:
                parsed[name] = Parsed(times)
            elif padded and not (chosen or names.date_part(name) or names.is_count(name)):
                del parsed[name]
    return parsed


def _numeric_days(cells: list[str]) -> str:
    return " ".join(cell for cell in cells if re.match(r"\d\d?/\d\d?/\d", cell))


def _whole_codes(text: pl.Series) -> pl.Series | None:
    """Labels as integers, if that loses nothing: 7 may become one, 007 may not."""
    for part in (sample(text), text):
        codes = part.cast(pl.Int64, strict=False)
        if not codes.cast(pl.String).equals(part):
            return None
    return codes


def _find_time(typed: Typed, options: Options) -> None:
    frame = typed.frame
    columns = {column.name: column for column in frame if column.name not in (*options.labels, *options.value)}
    dated = [
        column
        for column in columns.values()
        if column.dtype in (pl.Date, pl.Datetime) and 2 * column.null_count() <= len(column)
    ]
    if options.time is not None:
        dated = [column for column in dated if column.name == options.time]
    if dated:
        # Not the day of the export, which is the same on every row, nor a day of publication beside a plain "Date".
        times = max(
            dated,
            key=lambda c: (
                len(dated) > 1 and sample(c).drop_nulls().n_unique() > 1,
                names.date_part(c.name) is not None,
            ),
        )
    elif (parts := from_parts(columns)) and options.time in (None, *parts[1]):
        times, used = parts
        name = (
            used[0]
            if len(used) == 1
            else options.time or next(n for n in ("date", "date_", "date__") if n not in frame)
        )
        times = times.alias(name)
        if len(used) > 1:
            typed.notes.append(f"Column {name!r} was put together from {' and '.join(map(repr, used))}.")
    else:
        return
    if clocked := with_clock(times, columns):
        times = clocked[0].alias(times.name)
        typed.notes.append(f"The time of day in {clocked[1]!r} was added to {times.name!r}.")
    typed.frame, typed.time = frame.with_columns(times), times.name


def _find_extra_rows(typed: Typed) -> None:
    table, frame = typed.source, typed.frame
    if typed.time is None:
        typed.extra = pl.Series(edge_totals(frame, table.cells), dtype=pl.UInt32)
        _note_rows(typed, typed.extra, "a total", "totals")
        return
    times = frame[typed.time]
    if times.has_nulls():
        rows = times.is_null().arg_true()
        written = (
            table.cells[typed.time][rows].cast(pl.String)
            if typed.time in table.cells
            else pl.Series([None] * len(rows), dtype=pl.String)
        )
        dated = times.is_not_null().arg_true()
        at_edge = (rows < dated[0]) | (rows > dated[-1]) if len(dated) else rows < 0
        # A word in place of the first or last date is a total or a footnote, in whatever language; a number is a slip.
        summary = at_edge & ~written.str.contains(r"^\s*\d+[-/. ]|^\d+$|^\w+\.? \d+,? \d+$").fill_null(False)
        if not names.metric_columns(frame):
            summary &= False
        summary |= written.str.contains(TOTAL).fill_null(False)
        blank = ~summary & is_missing(written)
        typed.extra = rows.filter(summary | blank)
        _note_rows(typed, rows.filter(summary), "a total or a remark", "totals or remarks")
        _note_rows(typed, rows.filter(blank), "without a date", "without a date")
    if (totals := dated_totals(frame.filter(times.is_not_null()) if times.has_nulls() else frame)) is not None:
        rows = times.is_not_null().arg_true().filter(totals)
        typed.extra = pl.concat([typed.extra, rows])
        _note_rows(typed, rows, "a total", "totals")


def _note_rows(typed: Typed, rows: pl.Series, one: str, several: str) -> None:
    if len(rows) == 1:
        typed.notes.append(f"Left out {typed.source.where(rows[0])}, which is {one}.")
    elif len(rows):
        typed.notes.append(f"Left out {len(rows):,} rows that are {several}, from {typed.source.where(rows[0])} on.")


def _stray(typed: Typed, name: str) -> str | None:
    """The first cell of a data row that holds something, but not what the rest of its column holds."""
    values, cells = typed.frame[name], typed.source.cells[name]
    if values.null_count() == cells.null_count():
        return None
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    rows = rows.filter(~is_missing(cells[rows].cast(pl.String)) & ~rows.is_in(typed.extra.implode()))
    if rows.is_empty():
        return None
    kind = "number" if values.dtype.is_numeric() else "date"
    more = f" (and {len(rows) - 1:,} more cells are not {kind}s)" if len(rows) > 1 else ""
    fix = "" if name == typed.time else ", or name the columns that you need with `value=`"
    return (
        f"Column {name!r} holds {kind}s, but {typed.source.where(rows[0])} has {quoted(cells[rows[0]])}{more}. "
        f"Correct or empty that cell{fix}."
    )
