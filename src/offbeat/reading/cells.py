"""What the steps of reading hand to each other."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from offbeat.errors import InputError

# Unevenly spaced, or a table with a row per day and page could show the same page every time.
_SAMPLE = np.linspace(0, 1, 60) ** 1.5


@dataclass(frozen=True)
class Hints:
    """What the user said about the data."""

    value: tuple[str, ...] = ()
    time: str | None = None
    labels: tuple[str, ...] = ()
    dayfirst: bool | None = None
    decimal: str | None = None
    compact: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'The decimal mark cannot be {self.decimal!r}. Use `decimal="."` or `decimal=","`.')

    def renamed(self, rename: Callable[[str], str]) -> "Hints":
        value, labels = (tuple(map(rename, names)) for names in (self.value, self.labels))
        return replace(self, value=value, labels=labels, time=self.time and rename(self.time))


@dataclass(frozen=True)
class RawTable:
    """Named columns, whose cells may still be text, and where they were found."""

    cells: pl.DataFrame
    lines: pl.Series | range | None = None
    """Each row's line in the file, if it has lines."""
    above: tuple[str, ...] = ()
    """The titles and comments over the header."""
    context: str = ""
    """The text above the table that gives its range of dates, if any does."""
    member: str = ""
    """The file in an archive or folder, or the sheet in a workbook."""
    separator: str = ""
    has_types: bool = False
    """Whether its text was meant as text, as in a dataframe, and is not just all that the format can hold."""
    problem: str | None = None
    """Why the table cannot be used. It is raised only if this table is the one taken."""
    pieces: tuple["RawTable", ...] = ()
    """The tables that this one was put together from."""

    def where(self, row: int) -> str:
        for piece in self.pieces:
            if row < piece.cells.height:
                return piece.where(row)
            row -= piece.cells.height
        place = f"row {row} (counting from 0)" if self.lines is None else f"line {self.lines[row]}"
        return f"{place} of {self.member!r}" if self.member else place


@dataclass(frozen=True)
class Parsed:
    """A column read as numbers or times, with null where a cell could not be read."""

    values: pl.Series
    doubt: tuple[str, str] | None = None
    """Why `values` is only one of several possible readings, and how to settle it."""
    note: str | None = None


@dataclass(frozen=True)
class Reading:
    """A typed table, its main date column if it has one, the choices made on the way, and the file's name."""

    table: pl.DataFrame
    time: str | None
    notes: tuple[str, ...]
    name: str
    where: Callable[[int], str]
    """Where a row of `table` came from, as in "line 7"."""
    covers: tuple[date, date] | None = None
    """The first and last day of the range printed above the table, if there is one."""


def sample(column: pl.Series) -> pl.Series:
    """Cells from all along a column, so that judging a long one costs no more than judging a short one."""
    if len(column) <= 2 * len(_SAMPLE):
        return column
    rows = (_SAMPLE * (len(column) - 1)).astype(np.uint32)
    # Gathering from a column in many pieces would first copy it into one.
    if column.n_chunks() > 1:
        return pl.concat([column.slice(row, 1) for row in rows.tolist()], rechunk=True)
    return column.gather(rows)


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def quoted(cell: object) -> str:
    """A cell as a message shows it: short, and with control codes escaped."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def masked(name: str) -> str:
    """A name that Polars does not take for a pattern: most methods of a Series named like "^a$" fail."""
    return re.sub(r"(?s)^(\^.*\$ *)\Z", r"\1 ", name)


def unmasked(name: str) -> str:
    return re.sub(r"(?s)^(\^.*\$ *) \Z", r"\1", name)


def renamed(frame: pl.DataFrame, rename: Callable[[str], str]) -> pl.DataFrame:
    frame = frame.clone()
    frame.columns = list(map(rename, frame.columns))
    return frame
