"""What a result has to say, as finished words. The terminal, the notebook and the page only lay them out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from offbeat.report.views import View
from offbeat.report.wording import count, listed

Column = tuple[str, bool, list[str]]
"""A header, whether the cells are figures, and the cells."""


@dataclass(frozen=True)
class Row:
    cells: list[str]
    is_good: bool = False
    """Whether it is welcome news, such as more clicks or a better position."""
    caption: str = ""
    """What the chart says of a row of figures once it is chosen. A row that is a sentence is its own caption."""


@dataclass(frozen=True)
class Section:
    title: str = ""
    headers: list[str] = field(default_factory=list)
    """Empty where the rows are sentences. Their cells are a number and a severity, if any, a kind and the sentence."""
    figures: list[bool] = field(default_factory=list)
    """For each column, whether it is aligned right and kept on one line."""
    rows: list[Row] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Digest:
    heading: str
    sections: list[Section]
    verdict: str
    highlight: str = ""
    """The first row as a sentence, for readers who will not get to the table."""
    listing: str = "Outliers"
    """What the rows are."""
    findings: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The stories, trends or outliers behind the rows, in their order."""


def heading_of(view: View, metrics: pl.Series, *facts: str) -> str:
    subject = listed(metrics.unique(maintain_order=True).cast(pl.String).to_list())
    return ", ".join(filter(None, [" in ".join(filter(None, [subject, view.source])), *facts]))


def zone_of(table: pl.DataFrame, column: str = "time") -> str:
    zone = getattr(table.schema.get(column), "time_zone", None)
    return f"times in {zone}" if zone else ""


def tabulated(columns: list[Column], captions: Sequence[str] = (), **rest: Any) -> Section:
    """A section from its columns, without those that are empty throughout."""
    kept = [column for column in columns if any(column[2])]
    captions = captions or [""] * len(columns[0][2])
    rows = [Row([cells[index] for _, _, cells in kept], caption=caption) for index, caption in enumerate(captions)]
    return Section(headers=[column[0] for column in kept], figures=[column[1] for column in kept], rows=rows, **rest)


def left_out(hidden: int, noun: str, detail: str = "") -> list[str]:
    return [f"Not shown: {count(hidden, noun)}{detail}."] if hidden > 0 else []
