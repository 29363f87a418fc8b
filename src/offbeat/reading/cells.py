"""What the steps of reading hand to each other."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from offbeat.errors import InputError
from offbeat.reading.names import is_end

# Unevenly spaced, or a table with a row per day and page could show the same page every time.
_SAMPLE = np.linspace(0, 1, 60) ** 1.5
_QUICK_TO_COPY = 100_000
Part = Callable[[], pl.DataFrame]
"""Gives some rows of a Parquet file, which are then read as if they were all of it."""


@dataclass(frozen=True)
class Hints:
    """What the user said about the data."""

    value: tuple[str, ...] = ()
    time: str | None = None
    labels: tuple[str, ...] = ()
    dayfirst: bool | None = None
    decimal: str | None = None
    compact: bool = False
    is_dated: bool = True
    """False if the rows are a list, whatever dates they hold."""
    today: date | None = None
    table: str | None = None
    encoding: str | None = None
    sql: str | None = None
    part: Part | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'The decimal mark cannot be {self.decimal!r}. Use `decimal="."` or `decimal=","`.')
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f'There is no encoding {self.encoding!r}. Name one such as `encoding="windows-1251"` or "gbk".'
                ) from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        if self.sql is not None and self.table is not None:
            raise InputError("`sql=` and `table=` both say what to read. Leave out one of them.")

    @classmethod
    def of(cls, *, value: Sequence[str] = (), time: Any = None, labels: Sequence[str] = (), **others: Any) -> "Hints":
        """From the keywords of `read_files`."""
        table, today = others.pop("table", None), others.pop("today", None)
        return cls(
            tuple(value),
            None if time is False else time,
            tuple(labels),
            is_dated=time is not False,
            table=None if table is None else str(table),
            today=today.date() if isinstance(today, datetime) else today,
            **others,
        )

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
    rows: pl.Series | None = None
    """If some rows were left out, the position that each of the others had."""
    file: str = ""
    """The file in an archive or folder, without the sheet."""
    archive: str | None = None
    notes: tuple[str, ...] = ()
    time: str | None = None
    codes: tuple[str, ...] = ()
    """Where the layout leaves no doubt: the column of times, and those that hold labels."""
    is_hidden: bool = False
    is_log: bool = False
    is_part: bool = False
    """Whether it lies in a folder such as `country=IE`, and so is one part of a larger table."""

    def where(self, row: int) -> str:
        row = row if self.rows is None else self.rows[row]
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
    unit: str | None = None
    ends: pl.Series | None = None
    """For periods, the last day of each."""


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
    ends: pl.Series | None = None
    """For each row of `table`, the last day of its period, if the table gives it."""
    stamps_end: bool = False
    """Whether `time` holds the last day of each period, as "Week ending" does, and not the first."""
    units: Mapping[str, str] = field(default_factory=dict)
    """What a column's cells were written with: "%", a currency's sign or code, or "s" for a duration."""
    is_log: bool = False
    """Whether each row is one request to a web server, so that rows are to be counted."""
    written: Callable[[str], pl.Series | None] = lambda name: None
    """The text of a column that was typed, as the file has it."""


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
    ends: pl.Series | None = None
    units: dict[str, str] = field(default_factory=dict)
    is_list: bool = False
    """Whether its rows are things, such as keywords, which are data even where their date is empty."""
    repeated: int = 0
    """How many rows were left out because another file has them too."""

    def check(self) -> None:
        if problem := self.source.problem or self.problem:
            member = self.source.member
            raise InputError(
                f"Cannot read {member!r}. {problem}" if member and repr(member) not in problem else problem
            )

    def filtered(self, kept: pl.Series) -> "Typed":
        """Only these rows, which still know where they came from."""
        rows = kept.arg_true()
        source = replace(self.source, rows=rows if self.source.rows is None else self.source.rows[rows])
        return replace(
            self,
            source=replace(source, cells=source.cells.filter(kept)),
            frame=self.frame.filter(kept),
            extra=[],
            ends=None if self.ends is None else self.ends.filter(kept),
        )

    def as_reading(self, frame: pl.DataFrame, ends: pl.Series | None) -> Reading:
        """The result, given the rows and their ends in their final form."""
        return Reading(
            renamed(frame, unmasked),
            self.time and unmasked(self.time),
            tuple(self.notes),
            "",
            self.source.where,
            ends=None if ends is None else ends.alias("end"),
            stamps_end=ends is not None and is_end(self.time or "") and ends.equals(frame[self.time or ""]),
            units={unmasked(name): unit for name, unit in self.units.items()},
            is_log=self.source.is_log,
        )


def with_columns(frame: pl.DataFrame, columns: dict[str, pl.Series]) -> pl.DataFrame:
    """Polars' method of that name, without the cost of a query."""
    return pl.DataFrame(frame.to_dict() | columns) if columns else frame


def sample(column: pl.Series) -> pl.Series:
    """Cells from all along a column, so that judging a long one costs no more than judging a short one."""
    if len(column) <= 2 * len(_SAMPLE):
        return column
    rows = (_SAMPLE * (len(column) - 1)).astype(np.uint32)
    # Gathering from a column in many pieces would first copy it into one.
    if len(column) > _QUICK_TO_COPY and column.n_chunks() > 1:
        return pl.concat([column.slice(row, 1) for row in rows.tolist()], rechunk=True)
    return column[rows]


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
