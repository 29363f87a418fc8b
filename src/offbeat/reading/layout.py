"""Find the tables in a grid of text: where each starts and ends, its header, and the titles above it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from offbeat.reading.cells import RawTable
from offbeat.reading.names import date_part, distinct_names, is_count
from offbeat.reading.numbers import MISSING, NUMBER
from offbeat.reading.totals import is_total
from offbeat.reading.wide import FEWEST_DATES, are_numbered_dates

Row = tuple[str | None, ...]

_WORD = r"[^ 0-9,;|\t]{3,}"
_DATE = (
    r"[0-9]{1,4}[-/.年년] ?[0-9WQ](?:[-/.月日월일] ?|[0-9]){0,7}(?:T[0-9]{2}|[T ,]+[0-9]+:[0-9]{2}[^,;|\t]*)?"
    rf"|(?:{_WORD},? )?(?:[0-9]{{1,2}}[a-z.]*[- /](?:de )?{_WORD}[- /](?:de )?|{_WORD} [0-9]{{1,2}}, )[0-9]{{2,4}}"
    rf"|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* [0-9]{{4}}"
)
_VALUE = rf"^(?:{NUMBER}|{_DATE}|[0-9][0-9\s.,]*[%€]?)$"
_PERIOD = r"(19|20)\d\d([-/]\d\d?){0,2}|\d\d?/\d\d?/\d{2,4}"
_UNIT = r"\(.*\)|\[.*\]|\W+"
_COMMENT = r"^(?:#(?:$|[ #=-])|```)"
_CELLS_AT_ONCE = 2000
_NEAR = 30
"""How many rows from a table its header and titles are looked for."""


@dataclass(frozen=True)
class Grid:
    """The cells of a sheet or a text file, trimmed, with null for empty ones."""

    cells: pl.DataFrame
    lines: pl.Series
    separator: str = ""
    count_fields: Callable[[int], int] | None = None
    """For a text file, the number of fields on a line, empty ones included."""


@dataclass(frozen=True)
class _Rows:
    """A grid's rows that hold something, and what can be told of each from a distance."""

    grid: Grid
    filled: np.ndarray
    is_comment: np.ndarray
    after_break: np.ndarray

    def __getitem__(self, row: int) -> Row:
        return self.grid.cells.row(min(int(row), len(self.filled) - 1))

    def text(self, start: int, stop: int) -> tuple[str, ...]:
        return tuple(" ".join(filter(None, self[row])) for row in range(max(start, stop - _NEAR), stop))


def is_value(cell: str | None) -> bool:
    """Whether a cell looks like a number or a date, as opposed to a name."""
    return cell is not None and len(cell) < 60 and re.match(_VALUE, cell) is not None


def find_tables(grid: Grid) -> list[RawTable]:
    """Split a grid at each row of names that stands over values."""
    filled = sum((column.is_not_null().to_numpy() for column in grid.cells), np.zeros(grid.cells.height, np.int32))
    kept = np.flatnonzero(filled)
    if len(kept) == 0:
        return []
    if len(kept) < len(filled):
        grid = replace(grid, cells=_take(grid.cells, kept), lines=grid.lines[kept])
    is_comment = grid.cells.to_series().str.contains(_COMMENT).fill_null(False).to_numpy()
    rows = _Rows(grid, filled[kept], is_comment, np.r_[True, (np.diff(kept) > 1) | is_comment[:-1]])

    tables: list[RawTable] = []
    earlier = ""
    for (top, header, first), (end, _, _) in pairwise([*_starts(rows), (len(kept), None, 0)]):
        above = rows.text(top, first if header is None else header)
        own = "\n".join(above)
        # A date range is printed over each table, or once for the file. Beside its label it looks like a small table.
        context = own if re.search(r"\d{4}|\d/\d", own) else earlier
        earlier = "\n".join([context[-2000:], *rows.text(first, end)]) if end - first < 6 else context
        tables.append(replace(_table(rows, header, _body(rows, first, end)), above=above, context=context))
    return _joined(tables)


def _take(cells: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    unbroken = len(rows) > 0 and rows[-1] - rows[0] + 1 == len(rows)
    return cells.slice(int(rows[0]), len(rows)) if unbroken else cells[rows]


def _starts(rows: _Rows) -> Iterator[tuple[int, int | None, int]]:
    """For each table, the positions of its first title, its header if it has one, and its first row."""
    filled, wordy = rows.filled, _wordy(rows)
    if wordy.all():
        widest = int(np.argmax(filled * ~rows.is_comment))
        yield 0, widest, widest + 1
        return
    # Each run of rows with no value in them that has values after it. The file's start is one, even if empty.
    steps = np.diff(np.r_[True, wordy].view(np.int8))
    ends = np.flatnonzero(steps == -1)
    tops = np.r_[0, np.flatnonzero(steps == 1)][: len(ends)]
    # Rows with a label and blanks or dashes for numbers can be legion, and start no table.
    possible = 2 * filled[ends - 1] > filled[ends]
    for column in rows.grid.cells if len(ends) > _NEAR else ():
        possible &= ~column.gather(ends - 1).str.contains(f"^{MISSING}$").fill_null(False).to_numpy()
    breaks = np.r_[0, np.cumsum(rows.after_break, dtype=np.int32)]
    possible |= breaks[ends + 1] > breaks[tops]
    for top, end in zip(tops[possible].tolist(), ends[possible].tolist(), strict=True):
        header = _header(rows, top, end)
        if top == 0:
            yield 0, header, end if header is None else header + 1
        elif header is None or _are_measures(rows[header - 1], rows[header], rows[end]):
            continue
        elif _starts_another(rows, top, header, end):
            title = next((row for row in range(top, header) if rows.after_break[row] or rows.is_comment[row]), top)
            yield title, header, header + 1


def _wordy(rows: _Rows) -> np.ndarray:
    """Which rows are comments or hold no value. Each column is asked only about the rows still in doubt."""
    doubtful = np.arange(len(rows.filled))
    columns = rows.grid.cells.get_columns()
    while columns and len(doubtful):
        # Compiling the pattern costs as much as matching it thousands of times, so short columns are asked together.
        count = max(1, _CELLS_AT_ONCE // len(doubtful))
        asked, columns = columns[:count], columns[count:]
        cells = pl.concat(column if len(doubtful) == len(column) else column[doubtful] for column in asked)
        has_value = cells.str.contains(_VALUE).fill_null(False).to_numpy().reshape(len(asked), -1)
        doubtful = doubtful[~has_value.any(axis=0)]
    wordy = rows.is_comment.copy()
    wordy[doubtful] = True
    return wordy


def _header(rows: _Rows, top: int, end: int) -> int | None:
    """The row from `top` on that best names the values in row `end`, which may be that row itself."""
    below, width = rows[end], rows.filled[end]

    def fits(row: int) -> bool:
        is_title = rows.filled[row] == 1 < width and rows[row][0] is not None
        wide = rows.filled[row] == width > 1 if rows.is_comment[row] else 2 * rows.filled[row] >= width
        over_values = (name for name, cell in zip(rows[row], below, strict=True) if name and is_value(cell))
        return wide and not is_title and not all(re.fullmatch(MISSING, name) for name in over_values)

    def score(row: int) -> tuple[int, int, int]:
        names = _names(rows[row])
        return sum(cell in names for cell in rows[row]), sum(map(_is_familiar, names)), row

    fitting = list(filter(fits, range(max(top, end - _NEAR), end)))
    fitting = [row for row in fitting if not rows.is_comment[row]] or fitting
    if not fitting:
        return end if _holds_names(below, rows[end + 1]) or _holds_dates(below, rows[end + 1]) else None
    # Beyond a blank line or a comment lie only titles, and the headers of empty tables.
    return max((row for row in fitting if not rows.after_break[row + 1 : fitting[-1] + 1].any()), key=score)


def _names(row: Row) -> set[str]:
    """The cells that could name a column: not values, units, addresses or marks for a missing value."""
    others = f"{_UNIT}|{MISSING}|(/|https?:).*"
    return {cell for cell in row if cell and not is_value(cell) and not re.fullmatch(others, cell)}


def _is_familiar(name: str) -> bool:
    return date_part(name) is not None or is_count(name)


def _names_over_values(row: Row, below: Row) -> set[str]:
    return _names(tuple(cell for cell, under in zip(row, below, strict=True) if is_value(under)))


def _holds_dates(row: Row, below: Row) -> bool:
    """Whether a row is a header of dates: most of its values are dates, and stand over none."""
    pairs = [(cell, under) for cell, under in zip(row[:_NEAR], below[:_NEAR], strict=True) if cell and is_value(cell)]
    if len(pairs) < FEWEST_DATES:
        return False
    if are_numbered_dates([cell for cell, _ in pairs]):
        return True
    dates = sum(_is_date(cell) and not _is_date(under or "") for cell, under in pairs)
    return dates >= FEWEST_DATES and 2 * dates > len(pairs)


def _is_date(cell: str) -> bool:
    is_written = is_value(cell) and not re.fullmatch(r"[-+]?[\d.,]*", cell) and not re.fullmatch(NUMBER, cell)
    return is_written or re.fullmatch(r"20\d\d[01]\d[0-3]\d|\d\d?\.\d\d?\.\d{2,4}", cell) is not None


def _holds_names(row: Row, below: Row) -> bool:
    """Whether a row with values in it is a header even so, as "Date,0" and "Page,2023,2024" are."""
    periods = [
        bool(re.fullmatch(_PERIOD, cell or "")) and not re.fullmatch(_PERIOD, under or "")
        for cell, under in zip(row, below, strict=True)
        if is_value(cell)
    ]
    labels = {cell for cell, under in zip(row, below, strict=True) if cell and cell != under and _is_familiar(cell)}
    return not any(map(is_total, row)) and bool(
        labels or _names_over_values(row, below) or (periods[1:] and all(periods))
    )


def _starts_another(rows: _Rows, top: int, header: int, end: int) -> bool:
    """Whether names amid the data start a new table, as opposed to being a row with stray words."""
    names = _names(rows[end]) if header == end else _names_over_values(rows[header], rows[end])
    return bool(names) and bool(
        rows.after_break[top : header + 1].any()
        or len(names) > 1
        or rows.filled[header] > rows.filled[max(top - _NEAR, 0) : top].max()
        or any(map(_is_familiar, names))
        or rows[header] == rows[0]
    )


def _body(rows: _Rows, first: int, end: int) -> np.ndarray:
    """A table's rows, without comments and without the remarks and empty tables that follow it."""
    filled = rows.filled
    for row in range(end - 1, max(end - 1000, first), -1):
        alone = filled[row] == 1 < filled[first]
        if any(map(is_value, rows[row])) and not (
            alone and rows.after_break[row] and " " in rows.text(row, row + 1)[0]
        ):
            break
        if rows.after_break[row] or (alone and row == end - 1 and len(rows.text(row, end)[0].split()) > 3):
            end = row
    is_data = ~rows.is_comment[first:end] | (filled[first:end] >= max(2, filled[first - 1]))
    return first + np.flatnonzero(is_data)


def _table(rows: _Rows, header: int | None, body: np.ndarray) -> RawTable:
    grid = rows.grid
    names: list[str | None] = [None] * grid.cells.width if header is None else list(rows[header])
    if header is not None and len(body) > 1 and _are_measures(rows[header], rows[body[0]], rows[body[1]]):
        # A date is written once, over the first of its measures.
        dates = pl.Series(names, dtype=pl.String).forward_fill()
        names = [" ".join(filter(None, pair)) for pair in zip(dates, rows[body[0]], strict=True)]
        body = body[1:]
    elif header is not None and len(body) > 1 and _are_units(rows[body[0]], rows[body[1]]):
        names, body = [name or cell for name, cell in zip(names, rows[body[0]], strict=True)], body[1:]
    if header is not None and len(body) > 1:
        # Adobe leaves the time's header empty and names it in the row of totals.
        labels = {cell for cell in _names_over_values(rows[body[0]], rows[body[1]]) if not is_total(cell)}
        names = [cell if not name and cell in labels else name for name, cell in zip(names, rows[body[0]], strict=True)]
    cells, lines = _take(grid.cells, body), grid.lines[body]
    problem = _uneven_line(grid, grid.lines[header], cells, lines) if header is not None and len(body) else None
    # A column with no name is padding if it is empty, or holds a single remark such as "Grand total".
    least = 2 if header is not None and len(body) > 2 else 1
    kept = [(name, column) for name, column in zip(names, cells, strict=True) if name or column.count() >= least]
    names = [name or ("index" if place == 0 and header is not None else "") for place, (name, _) in enumerate(kept)]
    frame = pl.DataFrame([column.alias(name) for name, (_, column) in zip(distinct_names(names), kept, strict=True)])
    return RawTable(frame, lines, separator=grid.separator, problem=problem)


def _are_measures(header: Row, row: Row, below: Row) -> bool:
    """Whether the row under a header of dates names what was measured on each, as in Clicks, CTR, Clicks, CTR."""
    names = [cell for cell in row if cell and not re.fullmatch(MISSING, cell)]
    return 0 < len(set(names)) <= len(names) - 2 and not any(map(is_value, row)) and _holds_dates(header, below)


def _are_units(row: Row, below: Row) -> bool:
    """Whether the row under a header gives units, or is the header's second half."""
    pairs = [(cell, under) for cell, under in zip(row, below, strict=True) if cell]
    if len(row) == 1 or any(map(is_value, row)):
        return False
    return all(re.fullmatch(_UNIT, cell) or is_value(under) for cell, under in pairs)


def _uneven_line(grid: Grid, header_line: int, cells: pl.DataFrame, lines: pl.Series) -> str | None:
    """A line with more values than the header has names, or a last line that stops short where no other does."""
    if grid.count_fields is None:
        return None
    width = grid.count_fields(header_line)
    for column in cells.get_columns()[width:]:
        if column.count() and len(rows := column.str.contains(_VALUE).arg_true()):
            line = lines[rows[0]]
            return (
                f"Line {line} has {grid.count_fields(line)} fields, but the header has {width}. "
                f"Put quotes around any value that holds {grid.separator!r}."
            )
    last, fields = cells.row(-1), grid.count_fields(lines[-1])
    if lines[-1] != grid.lines[-1] or fields >= width or any(map(is_total, last)) or len(lines) < 2:
        return None
    is_remark = fields == 1 and not re.match(r"[\d/]", last[0] or "")
    has_numbers = any(is_value(cell) and re.fullmatch(NUMBER, cell) for cell in cells.row(-2))
    if is_remark or not has_numbers or any(grid.count_fields(line) <= fields for line in lines[:-1].tail(1000)):
        return None
    return (
        f"The file looks cut off: line {lines[-1]} has {fields} of {width} fields. "
        "Export or download it again, or delete that line."
    )


def _joined(tables: list[RawTable]) -> list[RawTable]:
    """Join the tables that are only a header printed again, as in files pasted end to end."""
    runs: list[list[RawTable]] = []
    for table in tables:
        if runs and table.cells.columns == runs[-1][0].cells.columns and not table.above:
            runs[-1].append(table)
        else:
            runs.append([table])
    return [
        replace(
            run[0],
            cells=pl.concat(table.cells for table in run),
            lines=pl.concat(pl.Series(table.lines) for table in run),
            problem=next((table.problem for table in run if table.problem), None),
        )
        for run in runs
    ]
