"""Any table as columns of text, laid out by Polars, so that a million rows are no trouble."""

import textwrap
from dataclasses import dataclass

import polars as pl
from rich.cells import cell_len, set_cell_size

from offbeat.report.export import as_text
from offbeat.report.wording import CONTROL, MISSING, count, decimals, plain

GAP = 2
NARROWEST_TEXT = 26


@dataclass(frozen=True)
class _Column:
    name: str
    cells: pl.Series
    right: bool
    width: int
    least: int
    """The width that it can be narrowed to, by wrapping its name and shortening its text."""


def table(frame: pl.DataFrame, *, width: int = 80, limit: int | None = 20) -> str:
    """Any table as text. Columns that do not fit `width` follow in further blocks, each led by the first column.

    >>> print(table(pl.DataFrame({"page": ["/a", "/b", "/c"], "ctr": [3.25, None, 1]}), limit=2))
    page   ctr
    /a    3.25
    /b       -
    Not shown: 1 more row, of 3 in all.
    """
    shown = frame if limit is None else frame.head(limit)
    columns = [_measured(column) for column in shown]
    blocks = [columns[:2]] if columns else []
    for column in columns[2:]:
        if sum(other.least + 1 for other in blocks[-1]) + column.least > width:
            blocks.append(columns[:1])
        blocks[-1].append(column)
    text = "\n\n".join(_block(block, width) for block in blocks)
    if hidden := frame.height - shown.height:
        text += f"\nNot shown: {count(hidden, 'more row')}, of {frame.height:,} in all."
    return text


def fit(widths: list[int], floors: list[int], room: int, slack: int = 0) -> tuple[list[int], int]:
    """The widths under the highest common ceiling that fits `room`, though none below its floor; and their gap.

    The gap is narrow unless a wide one leaves room for everything, or `slack` to spare above the floors.
    """
    gaps = len(widths) - 1
    gap = GAP if min(sum(widths), sum(floors) + slack) + GAP * gaps <= room else 1
    for ceiling in range(room, 0, -1):
        fitted = [max(floor, min(width, ceiling)) for width, floor in zip(widths, floors, strict=True)]
        if sum(fitted) + gap * gaps <= room:
            return fitted, gap
    return floors, gap


def _measured(column: pl.Series) -> _Column:
    name, cells = plain(column.name), _cells(column)
    longest = _widths(cells).to_frame().max().item() or 1
    word = max(map(cell_len, name.split()), default=0)
    whole = longest if column.dtype.is_numeric() or column.dtype.is_temporal() else 0
    least = max(whole, min(max(word, longest), NARROWEST_TEXT))
    return _Column(name, cells, column.dtype.is_numeric(), max(longest, cell_len(name)), least)


def _block(columns: list[_Column], width: int) -> str:
    sizes, gap = fit([column.width for column in columns], [column.least for column in columns], width)
    # `textwrap` counts letters, and a wide one takes two columns.
    titles = [
        textwrap.wrap(column.name, max(1, size * len(column.name) // max(cell_len(column.name), 1)))
        for column, size in zip(columns, sizes, strict=True)
    ]
    depth, padded = max(map(len, titles)), []
    for column, size, title in zip(columns, sizes, titles, strict=True):
        cells = pl.Series([""] * (depth - len(title)) + title, dtype=pl.String).append(column.cells)
        padded.append(_padded(cells, size, column.right))
    lines = pl.concat_str(padded, separator=" " * gap).str.strip_chars_end(" ")
    return pl.select(lines.str.join("\n")).item()


def _cells(column: pl.Series) -> pl.Series:
    column = column.alias("cell")
    if column.dtype.is_float():
        column, places = column.cast(pl.Float64), decimals(column)
        powers = column.to_frame().write_csv(include_header=False, float_scientific=True, float_precision=3)
        text = pl.Series("cell", powers.splitlines(), dtype=pl.String).replace("", None)
        if places is not None:
            text = as_text(column.round(places).cast(pl.Decimal(scale=places), strict=False)).fill_null(text)
    elif column.dtype == pl.Datetime:
        text = as_text(column).str.replace(r"T(\d\d:\d\d)(?::00([+-].*)?$)?", " $1$2")
    else:
        text = as_text(column)
        codes = text.filter(text.str.contains(CONTROL)).unique()
        text = text.replace({code: plain(code) for code in codes})
    return text.fill_null(MISSING)


def _widths(cells: pl.Series) -> pl.Series:
    """The terminal columns that each cell takes. Only text beyond ASCII has to be measured, once for each value."""
    lengths = cells.str.len_chars()
    wide = cells.filter(cells.str.len_bytes() != lengths).unique()
    return cells.replace_strict(wide, [cell_len(cell) for cell in wide], default=lengths, return_dtype=pl.Int64)


def _padded(cells: pl.Series, size: int, right: bool) -> pl.Expr:
    long = cells.filter(_widths(cells) > size).unique()
    # Addresses differ at their ends, so the middle is what goes.
    head, tail = (size - 3) // 3, size - 3 - (size - 3) // 3
    cells = cells.replace({c: f"{set_cell_size(c, head)}...{set_cell_size(c[::-1], tail)[::-1]}" for c in long})
    length = pl.lit(cells.str.len_chars() + size - _widths(cells))
    return pl.lit(cells).str.pad_start(length) if right else pl.lit(cells).str.pad_end(length)
