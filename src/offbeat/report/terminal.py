"""Results and tables as text. Our own words and marks are ASCII, so that any terminal can show them."""

import io
import textwrap
from itertools import zip_longest

import polars as pl
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from offbeat.report.contents import digest
from offbeat.report.digest import Section
from offbeat.report.export import as_text
from offbeat.report.views import ScanView, View
from offbeat.report.wording import CONTROL, MISSING, count, decimals, plain

__all__ = ["plain", "render", "table"]

CHAT_LINES = 8
GAP = 2
NARROWEST_TEXT = 26
STYLES = {"major": "bold", "minor": "dim", "spike": "yellow", "shift up": "yellow", "outage": "bold red"}


def render(view: View, *, width: int = 80, color: bool = False, limit: int = 20) -> str:
    """A result as text that fits `width`: at most `limit` rows, what was left out, and last the verdict."""
    said = digest(view, min(limit, CHAT_LINES) if isinstance(view, ScanView) and view.checked else limit)
    console = Console(
        file=(text := io.StringIO()),
        width=width,
        color_system="standard" if color else None,
        force_jupyter=False,
        legacy_windows=False,
    )
    console.print(Text(plain(said.heading), "bold"))
    for section in said.sections:
        console.line()
        if section.title:
            console.print(Text(plain(section.title), "bold"))
        if section.rows:
            console.print(_grid(section, width))
            console.line(bool(section.remarks))
        for remark in section.remarks:
            console.print(Text(plain(remark)))
    console.line(bool(said.sections))
    console.print(Text(plain(said.verdict), "bold"))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _grid(section: Section, width: int) -> Table:
    rows = []
    for row in section.rows:
        cells = [Text(plain(cell)) for cell in row.cells]
        if not section.headers:
            cells[1].stylize(STYLES[row.cells[1]])
            cells[2].stylize(STYLES.get(row.cells[2], "cyan"))
            cells[-1] = Text.assemble("  and " * row.follows, plain(row.lead) + ": " if row.lead else "", cells[-1])
        rows.append(cells)
    headers = [plain(header) for header in section.headers] or [""] * len(section.figures)
    # Rich would cut figures short to make room. Here text gives way first, by folding over several lines.
    needs = [max(cell.cell_len for cell in cells) for cells in zip(*rows, strict=True)]
    wants = [max(need, min(cell_len(header), NARROWEST_TEXT)) for need, header in zip(needs, headers, strict=True)]
    floors = [need if figures else min(need, 9) for need, figures in zip(needs, section.figures, strict=True)]
    floors = [max(floor, min(want, 7)) for floor, want in zip(floors, wants, strict=True)]
    gap = GAP if sum(floors) + GAP * len(floors) + 10 <= width else 1
    widths = _narrowed(wants, floors, width - gap * (len(wants) - 1))
    columns = [
        Column(Text(header), justify="right" if figures else "left", overflow="fold", max_width=size)
        for header, figures, size in zip(headers, section.figures, widths, strict=True)
    ]
    grid = Table(*columns, box=None, padding=(0, gap, 0, 0), pad_edge=False, show_header=bool(section.headers))
    for cells in rows:
        grid.add_row(*cells)
    return grid


def _narrowed(widths: list[int], floors: list[int], room: int) -> list[int]:
    """The widths under the highest common ceiling that fits in `room`, though none below its floor."""
    fitted = widths
    for ceiling in range(min(max(widths), room), 0, -1):
        fitted = [max(floor, min(width, ceiling)) for width, floor in zip(widths, floors, strict=True)]
        if sum(fitted) <= room:
            break
    return fitted


def table(frame: pl.DataFrame, *, width: int = 80, limit: int | None = 20) -> str:
    """Any table as text. Columns that do not fit `width` follow in further blocks, each led by the first column.

    >>> print(table(pl.DataFrame({"page": ["/a", "/b", "/c"], "ctr": [3.25, None, 1]}), limit=2))
    page   ctr
    /a    3.25
    /b       -
    Not shown: 1 more row, of 3 in all.
    """
    shown = frame if limit is None else frame.head(limit)
    if not shown.width:
        return ""
    columns = [_cells(column) for column in shown]
    right = [dtype.is_numeric() for dtype in shown.dtypes]
    names = [plain(name) for name in shown.columns]
    needs = [max(1, _widths(cells).to_frame().max().item() or 0) for cells in columns]
    words = [min(max(map(cell_len, name.split()), default=0), NARROWEST_TEXT) for name in names]
    wants = [max(need, cell_len(name)) for need, name in zip(needs, names, strict=True)]
    floors = [max(word, min(need, NARROWEST_TEXT)) for need, word in zip(needs, words, strict=True)]

    blocks = [[0]]
    for index in range(1, shown.width):
        if len(blocks[-1]) > 1 and sum(floors[other] + 1 for other in blocks[-1]) + floors[index] > width:
            blocks.append([0])
        blocks[-1].append(index)
    texts = []
    for block in blocks:
        gap = GAP if sum(floors[index] + GAP for index in block) - GAP <= width else 1
        sizes = _narrowed([wants[i] for i in block], [floors[i] for i in block], width - gap * (len(block) - 1))
        titles = [
            textwrap.wrap(names[i], size * len(names[i]) // max(cell_len(names[i]), 1) or 1)
            for i, size in zip(block, sizes, strict=True)
        ]
        header = list(zip(*zip_longest(*titles, fillvalue=""), strict=True)) or [()] * len(block)
        padded = [
            _padded(pl.Series(title, dtype=pl.String).append(columns[index]), size, right[index]).alias(str(index))
            for index, size, title in zip(block, sizes, header, strict=True)
        ]
        lines = pl.concat_str(pl.all(), separator=" " * gap).str.strip_chars_end(" ")
        texts.append(pl.DataFrame(padded).select(lines.str.join("\n")).item())
    hidden = frame.height - shown.height
    return "\n\n".join(texts) + (
        f"\nNot shown: {count(hidden, 'more row')}, of {frame.height:,} in all." * (hidden > 0)
    )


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


def _padded(cells: pl.Series, size: int, right: bool) -> pl.Series:
    long = cells.filter(_widths(cells) > size).unique()
    # Addresses differ at their ends, so the middle is what goes.
    head, tail = (size - 3) // 3, size - 3 - (size - 3) // 3
    cells = cells.replace({c: f"{set_cell_size(c, head)}...{set_cell_size(c[::-1], tail)[::-1]}" for c in long})
    length = pl.lit(cells.str.len_chars() + size - _widths(cells))
    return pl.select(pl.lit(cells).str.pad_start(length) if right else pl.lit(cells).str.pad_end(length)).to_series()
