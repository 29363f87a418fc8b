"""Type each column of a table from all its values, find its time, and find the rows that are not data."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from offbeat.errors import InputError
from offbeat.reading import names
from offbeat.reading.cells import Hints, Parsed, RawTable, Reading, is_text, masked, quoted, renamed, sample, unmasked
from offbeat.reading.dates.numeric import from_parts, numbers_as_times, with_clock
from offbeat.reading.dates.times import parse_times, share_of_times
from offbeat.reading.numbers import MISSING, is_missing, mostly_numbers, parse_numbers, whole_if_possible
from offbeat.reading.totals import extra_rows


@dataclass
class Typed:
    """A table with all its rows, typed as far as it could be."""

    source: RawTable
    frame: pl.DataFrame
    time: str | None = None
    extra: list[int] = field(default_factory=list)
    """The positions of totals and other rows that are not data."""
    notes: list[str] = field(default_factory=list)
    problem: str | None = None

    def check(self) -> None:
        if problem := self.source.problem or self.problem:
            member = self.source.member
            raise InputError(
                f"Cannot read {member!r}. {problem}" if member and repr(member) not in problem else problem
            )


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
    hints = Hints(tuple(value), time, tuple(labels), dayfirst, decimal).renamed(masked)
    typed = type_table(RawTable(renamed(frame, masked), has_types=True), hints)
    typed.check()
    table = typed.frame
    if typed.extra:
        emptied = [typed.time] if typed.time else names.metric_columns(table)
        rows = pl.int_range(table.height, eager=True).scatter(typed.extra, None)
        table = table.with_columns(table[name].gather(rows) for name in emptied)
    return Reading(
        renamed(table, unmasked), typed.time and unmasked(typed.time), tuple(typed.notes), "", typed.source.where
    )


def type_table(table: RawTable, hints: Hints, elsewhere: str = "") -> Typed:
    """Type a table. `elsewhere` is text from the rest of the file that may show how its dates are written."""
    hints = _as_spelled(hints, table.cells.columns)
    parsed = _parse_columns(table, hints, elsewhere)
    typed = Typed(table, _with(table.cells, {name: column.values for name, column in parsed.items()}))
    _find_time(typed, hints)
    remarks, undated = extra_rows(typed.frame, table.cells, typed.time)
    typed.extra = remarks + undated
    for rows, what in ((remarks, "a total or a remark"), (undated, "no date")):
        if rows:
            more = f", and {len(rows) - 1:,} more like it" if len(rows) > 1 else ""
            typed.notes.append(f"Left out {table.where(rows[0])}, which has {what}{more}.")
    typed.frame = _with(typed.frame, {name: _settled(typed, name, column, hints) for name, column in parsed.items()})
    return typed


def slashed_dates(cells: pl.DataFrame) -> str:
    """Some of a table's dates such as 25/3/2024, which show the order of day and month in other columns."""
    texts = (cell for column in cells[:, :20] if column.dtype == pl.String for cell in sample(column).to_list())
    return " ".join({cell for cell in texts if cell and re.match(r"\d\d?/\d\d?/\d", cell)})


def _with(frame: pl.DataFrame, columns: dict[str, pl.Series]) -> pl.DataFrame:
    """`with_columns`, without the cost of a query."""
    merged = {column.name: column for column in frame} | columns
    return pl.DataFrame(merged) if columns else frame


def _as_spelled(hints: Hints, columns: list[str]) -> Hints:
    """The hints with the user's column names in the table's letter case."""
    spelled = {name.casefold(): name for name in columns}
    return hints.renamed(lambda name: name if name in columns else spelled.get(name.casefold(), name))


def _parse_columns(table: RawTable, hints: Hints, elsewhere: str) -> dict[str, Parsed]:
    """The columns that hold something other than what they are stored as."""
    named = (*hints.value, hints.time)
    codes = {*hints.labels, *(name for name in table.cells.columns if names.is_id(name) and name not in named)}
    samples = {column.name: _filled(column) for column in table.cells if is_text(column) and column.name not in codes}
    numeric = {name: table.cells[name] for name, cells in samples.items() if mostly_numbers(cells)}

    def parse(column: pl.Series) -> Parsed | None:
        name = column.name
        if name in codes:
            return None if table.has_types else _whole_codes(column)
        if name in numeric:
            return _as_numbers(column, samples[name], numeric.values(), table, hints)
        if name not in samples:
            return _numbers_as_times(column, [], table, hints) if column.dtype.is_numeric() else None
        if not samples[name] and (name in hints.value or column.count() == 0):
            return Parsed(pl.Series(dtype=pl.Float64 if name in hints.value else pl.Null).clear(len(column)))
        if name not in hints.value and _holds_times(name, samples[name], hints):
            context = "\n".join([table.context, elsewhere, slashed_dates(table.cells)])
            return parse_times(column.cast(pl.String), hints.dayfirst, context)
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
    text: pl.Series, cells: list[str], others: Iterable[pl.Series], table: RawTable, hints: Hints
) -> Parsed | None:
    """A column that is written in figures: as times, as numbers, or None for codes and times of day."""
    name = text.name
    if names.is_clock(name) and ":" in cells[0] and name not in hints.value:
        return None
    numbers = parse_numbers(text.cast(pl.String), others, table.separator, hints.decimal)
    # 00123 is a code, unless its name says otherwise.
    is_quantity = name in (*hints.value, hints.time) or names.date_part(name) or names.is_count(name)
    is_code = not is_quantity and any(re.fullmatch(r"0\d+", cell) for cell in cells)
    return _numbers_as_times(numbers.values, cells, table, hints) or (None if is_code else numbers)


def _numbers_as_times(numbers: pl.Series, cells: list[str], table: RawTable, hints: Hints) -> Parsed | None:
    if numbers.name in hints.value:
        return None
    padded = any(cell.startswith("000") for cell in cells)
    first, chosen = numbers.name == table.cells.columns[0], numbers.name == hints.time
    times = numbers_as_times(numbers, table.context, padded=padded, first=first, chosen=chosen)
    return None if times is None else Parsed(times)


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


def _find_time(typed: Typed, hints: Hints) -> None:
    frame = typed.frame
    columns = {column.name: column for column in frame if column.name not in (*hints.labels, *hints.value)}
    dated = [
        column
        for name, column in columns.items()
        if column.dtype in (pl.Date, pl.Datetime) and hints.time in (None, name) and column.count()
        if 2 * column.count() >= len(column) or name in (hints.time, frame.columns[0]) or names.date_part(name)
    ]
    if len(dated) > 1 and names.metric_columns(frame):
        # Not the day of the export, which is the same on every row, nor a day of publication beside a plain "Date".
        dated.sort(
            key=lambda column: (
                sample(column).drop_nulls().n_unique() < 2,
                not names.date_part(column.name),
                "(" in column.name,
            )
        )
    if dated:
        times = dated[0]
    elif (parts := from_parts(columns)) and hints.time in (None, *parts[1]):
        times, used = parts
        times = times.alias(used[0])
        if len(used) > 1:
            times = times.alias(hints.time or names.distinct_names([*frame.columns, "date"])[-1])
            typed.notes.append(f"Column {times.name!r} was put together from {names.listing(used)}.")
    else:
        for name, column in columns.items():
            is_period = names.date_part(name) in ("date", "day", "week", "month")
            if is_period and is_text(column) and re.search(r"\d", str(column.last())):
                typed.notes.append(f"Column {name!r} was kept as text: {quoted(column.last())} is not a whole date.")
        return
    if times.has_nulls() and times.name in frame:
        times = _filled_down(times, typed)
    if clocked := with_clock(times, columns):
        times = clocked[0].alias(times.name)
        typed.notes.append(f"The time of day in {clocked[1]!r} was added to {times.name!r}.")
    typed.frame, typed.time = _with(frame, {times.name: times}), times.name


def _filled_down(times: pl.Series, typed: Typed) -> pl.Series:
    """A pivot table writes each date once, beside the first of its labels."""
    labels = [column.is_not_null() for column in typed.frame if is_text(column)]
    if not labels or times.is_null()[0] or not names.metric_columns(typed.frame):
        return times
    below = typed.source.cells[times.name].is_null() & pl.select(pl.any_horizontal(labels)).to_series()
    # Totals with labels and no date stand together at the end; these follow most of the dates.
    if 2 * (times.is_not_null() & below.shift(-1)).sum() <= times.count() or times.count() < 2:
        return times
    typed.notes.append(f"Empty cells of {times.name!r} were given the date above them.")
    return times.forward_fill().zip_with(below, times)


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
