"""Find the tables in a grid of text: where each starts and ends, its header, and the titles above it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from offbeat.reading.numbers import NUMBER
from offbeat.reading.table import Table
from offbeat.reading.totals import is_total

Row = tuple[str | None, ...]

_DATE = (
    r"[0-9]{1,4}[-/.年년] ?[0-9WQ][-/.0-9月日월일 ]*(?:[T ,]+[0-9]+:[0-9]{2}[^,;|\t]*)?"
    r"|(?:[^ 0-9,;|\t]+,? )?(?:[0-9]{1,2}[a-z.]*[- /](?:de )?[^ 0-9,;|\t]{3,}[- /](?:de )?|[^ 0-9,;|\t]{3,} [0-9]{1,2}, )[0-9]{2,4}"
)
VALUE = rf"^(?:{NUMBER}|{_DATE}|[0-9][0-9\s.,]*[%€]?)$"
_PERIOD = r"(19|20)\d\d([-/]\d\d?){0,2}|\d\d?/\d\d?/\d{2,4}"
_COMMENT = r"^(?:#(?:$|[ #=-])|```)"


@dataclass(frozen=True)
class Grid:
    """The cells of a sheet or a text file, trimmed, with null for empty ones."""

    cells: pl.DataFrame
    lines: pl.Series
    separator: str = ""
    count_fields: Callable[[int], int] | None = None
    """For a text file, the number of fields on a line, empty ones included."""


def is_value(cell: str | None) -> bool:
    """Whether a cell looks like a number or a date, as opposed to a name."""
    return cell is not None and len(cell) < 60 and re.match(VALUE, cell) is not None


def find_tables(grid: Grid) -> list[Table]:
    """Split a grid at each row of names that stands over values."""
    if grid.cells.is_empty():
        return []
    cells = grid.cells.rename({name: str(place) for place, name in enumerate(grid.cells.columns)})
    filled = cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy().astype(np.int64)
    rows = np.flatnonzero(filled)
    if len(rows) == 0:
        return []
    if len(rows) < len(filled):
        cells, filled = cells[rows], filled[rows]
    grid = replace(grid, cells=cells, lines=grid.lines.gather(rows))
    comment = cells["0"].str.contains(_COMMENT).fill_null(False).to_numpy()
    after_break = np.r_[True, (np.diff(rows) > 1) | comment[:-1]]

    starts = list(_starts(cells, filled, comment, after_break))
    tables: list[Table] = []
    above: tuple[str, ...] = ()
    for (top, header, first), (end, _, _) in pairwise([*starts, (len(rows), None, 0)]):
        body = np.arange(first, end)[
            ~comment[first:end] | (filled[first:end] > 1) & (filled[first:end] >= filled[first - 1])
        ]
        titles = tuple(
            " ".join(filter(None, row)) for row in cells[top : first if header is None else header].tail(50).rows()
        )
        # A title that holds a date or a number looks like a small table, but still describes the next one.
        previous = tables[-1] if tables and tables[-1].cells.height < 6 else None
        if previous and len(days := titles) < 2:
            titles = (*above, *(" ".join(filter(None, row)) for row in previous.cells.rows()), *days)
        above = titles
        tables.append(replace(_table(grid, header, _without_footer(body, grid, filled, after_break)), above=above))
    return _joined(tables)


def _wordy_rows(cells: pl.DataFrame, comment: np.ndarray) -> np.ndarray:
    """The positions of comments and of rows that hold no value."""
    rows = np.arange(cells.height)
    for column in cells:
        if len(rows):
            part = column if len(rows) == len(column) else column.gather(rows)
            rows = rows[~part.str.contains(VALUE).fill_null(False).to_numpy()]
    return np.union1d(rows, np.flatnonzero(comment))


def _starts(
    cells: pl.DataFrame, filled: np.ndarray, comment: np.ndarray, after_break: np.ndarray
) -> Iterator[tuple[int, int | None, int]]:
    """For each table, the positions of its first title, its header if it has one, and its first row."""
    wordy, height = _wordy_rows(cells, comment), cells.height
    is_first = np.diff(wordy, prepend=-2) > 1
    tops, ends = wordy[is_first], wordy[np.roll(is_first, -1)] + 1
    if len(wordy) == height:
        widest = int(np.argmax(filled * ~comment))
        yield 0, widest, widest + 1
        return
    if len(tops) == 0 or tops[0] > 0:
        tops, ends = np.r_[0, tops], np.r_[0, ends]
    # Rows with a label and no numbers can be legion, and start no table: they are narrower than the next row.
    breaks = np.r_[0, np.cumsum(after_break)]
    inside = ends < height
    tops, ends = tops[inside], ends[inside]
    possible = (breaks[ends + 1] > breaks[tops]) | (filled[ends - 1] >= filled[ends]) | (filled[tops] >= filled[ends])
    for top, end in zip(tops[possible].tolist(), ends[possible].tolist(), strict=True):
        below = cells.row(end)
        near = range(max(top, end - 20), end)
        header = max(near, key=lambda row: _header_score(cells.row(row), below, comment[row]), default=None)
        if header is not None and 2 * filled[header] < filled[end] + (filled[header] == 1):
            header = None
        if header is not None and comment[header] and (filled[header] != filled[end] or filled[end] == 1):
            header = None
        unnamed = header is None or any(
            is_value(cell) and not name for name, cell in zip(cells.row(header), below, strict=True)
        )
        if unnamed and end + 1 < height and _heads(below, cells.row(end + 1)):
            header = end
        if top == 0:
            yield 0, header, end if header is None else header + 1
        elif header is not None:
            count = _names_over_values(cells.row(header), cells.row(min(max(end, header + 1), height - 1)))
            broken = after_break[top : header + 1].any() or header > top
            if count and (
                broken or count > 1 or filled[header] != filled[top - 1] or cells.row(header) == cells.row(0)
            ):
                yield (
                    next((row for row in range(top, header) if after_break[row] or comment[row]), top),
                    header,
                    header + 1,
                )


def _names_over_values(row: Row, below: Row) -> int:
    return sum(
        cell is not None and not is_value(cell) and is_value(under) for cell, under in zip(row, below, strict=True)
    )


def _header_score(row: Row, below: Row, is_comment: bool) -> tuple[bool, int]:
    """Higher for the row with the most different names; units in brackets and missing values are not names."""
    names = {
        cell
        for cell, under in zip(row, below, strict=True)
        if cell and not re.fullmatch(r"\(.*\)|\[.*\]|\W+|n/a", cell)
    }
    return not is_comment, len(names)


def _heads(row: Row, below: Row) -> bool:
    """Whether a row that holds values is a header even so, as "Date,0" and "Page,2023,2024" are."""
    periods = [
        bool(re.fullmatch(_PERIOD, cell or "")) and not re.fullmatch(_PERIOD, under or "")
        for cell, under in zip(row, below, strict=True)
        if is_value(cell)
    ]
    wide = sum(cell is not None for cell in row) > 1
    return (
        wide
        and not any(map(is_total, row))
        and (_names_over_values(row, below) > 0 or (len(periods) > 1 and all(periods)))
    )


def _without_footer(body: np.ndarray, grid: Grid, filled: np.ndarray, after_break: np.ndarray) -> np.ndarray:
    """Cut off the remarks, and tables with no values, that follow a blank line at the end."""
    end = len(body)
    for place in range(len(body) - 1, max(len(body) - 30, 0), -1):
        row = body[place]
        if any(map(is_value, grid.cells.row(int(row)))) and not filled[row] == 1 < filled[body[0]]:
            break
        if after_break[row]:
            end = place
    return body[:end]


def _table(grid: Grid, header: int | None, body: np.ndarray) -> Table:
    whole = len(body) > 0 and body[-1] - body[0] + 1 == len(body)
    cells = grid.cells.slice(int(body[0]), len(body)) if whole else grid.cells[body]
    lines = grid.lines.gather(body)
    names = list(grid.cells.row(header)) if header is not None else [None] * cells.width
    if header is not None and cells.height > 1:
        first, second = cells.row(0), cells.row(1)
        if not any(map(is_value, first)) and _names_over_values(first, second):
            # A row of units, or the second half of a header.
            names = [name or cell for name, cell in zip(names, first, strict=True)]
            cells, lines = cells[1:], lines[1:]
        elif names[0] is None and _names_over_values(first[:1], second[:1]) and not is_total(first[0]):
            # Adobe leaves the time's header empty and names it in the row of totals.
            names[0] = first[0]
    problem = _uneven_line(grid, grid.lines[header], cells, lines) if header is not None and len(lines) else None
    # A column with no name is padding if it is empty, or holds nothing but the word "Total".
    kept = [
        (name, column)
        for name, column in zip(names, cells, strict=True)
        if name or (column.count() > (header is not None and column.has_nulls() and cells.height > 2))
    ]
    names = [name or ("index" if place == 0 and header is not None else "") for place, (name, _) in enumerate(kept)]
    frame = pl.DataFrame([column.alias(name) for name, (_, column) in zip(distinct_names(names), kept, strict=True)])
    return Table(frame, lines, separator=grid.separator, problem=problem)


def distinct_names(names: Sequence[str | None]) -> list[str]:
    """Number the columns that have no name, or the name of an earlier one."""
    taken: dict[str, None] = {}
    for place, given in enumerate(names, 1):
        name = stem = given or f"column_{place}"
        count = 1
        while name in taken:
            count += 1
            name = f"{stem}_{count}"
        taken[name] = None
    return list(taken)


def _uneven_line(grid: Grid, header_line: int, cells: pl.DataFrame, lines: pl.Series) -> str | None:
    """A line with more values than the header has names, or a last line that stops short where no other does."""
    if grid.count_fields is None:
        return None
    width = grid.count_fields(header_line)
    for column in cells.get_columns()[width:]:
        if len(rows := column.str.contains(VALUE).arg_true()):
            line = lines[rows[0]]
            return (
                f"Line {line} has {grid.count_fields(line)} fields, but the header has {width}. "
                f"Put quotes around any value that holds {grid.separator!r}."
            )
    last, fields = cells.row(-1), grid.count_fields(lines[-1])
    if lines[-1] != grid.lines[-1] or fields >= width or any(map(is_total, last)) or len(lines) < 2:
        return None
    is_remark = fields == 1 and not re.match(r"[\d/]", last[0] or "")
    lost_values = any(is_value(cell) and re.fullmatch(NUMBER, cell) for cell in cells.row(-2))
    if is_remark or not lost_values or any(grid.count_fields(line) <= fields for line in lines[:-1].tail(1000)):
        return None
    return (
        f"The file looks cut off: line {lines[-1]} has {fields} of {width} fields. "
        "Export or download it again, or delete that line."
    )


def _joined(tables: list[Table]) -> list[Table]:
    """Join the tables that are only a header printed again, as in files pasted end to end."""
    runs: list[list[Table]] = []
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
