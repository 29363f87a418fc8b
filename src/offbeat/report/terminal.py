"""Results as text. Our own words and marks are ASCII, so that any terminal can show them."""

import io

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from offbeat.report.contents import digest
from offbeat.report.digest import Section
from offbeat.report.tabular import NARROWEST_TEXT, fit, table
from offbeat.report.views import ScanView, View
from offbeat.report.wording import plain

__all__ = ["plain", "render", "table"]

CHAT_LINES = 8
FOLDED_TEXT = 11
STYLES = {"major": "bold", "minor": "dim", "spike": "yellow", "shift up": "yellow", "outage": "bold red"}


def render(view: View, *, width: int = 80, color: bool = False, limit: int = 20) -> str:
    """A result as text that fits `width`: at most `limit` rows, what was left out, and last the verdict."""
    said = digest(view, min(limit, CHAT_LINES) if isinstance(view, ScanView) and view.checked else limit)
    console = Console(
        file=(text := io.StringIO()),
        width=width,
        color_system="standard" if color else None,
        force_terminal=False,  # Whatever the environment says, this is a string.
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
            for cell, word in zip(cells[-3:-1], row.cells[-3:-1], strict=True):
                cell.stylize(STYLES.get(word, "cyan"))
        rows.append(cells)
    headers = [plain(header) for header in section.headers] or [""] * len(section.figures)
    # Rich would cut figures short to make room. Here text gives way first, by folding over several lines.
    needs = [max(cell.cell_len for cell in cells) for cells in zip(*rows, strict=True)]
    wants = [max(need, min(cell_len(header), NARROWEST_TEXT)) for need, header in zip(needs, headers, strict=True)]
    floors = [
        max(need if figures else 0, min(want, FOLDED_TEXT))
        for need, want, figures in zip(needs, wants, section.figures, strict=True)
    ]
    widths, gap = fit(wants, floors, width, slack=FOLDED_TEXT)
    columns = [
        Column(Text(header), justify="right" if figures else "left", overflow="fold", max_width=size)
        for header, figures, size in zip(headers, section.figures, widths, strict=True)
    ]
    grid = Table(*columns, box=None, padding=(0, gap, 0, 0), pad_edge=False, show_header=bool(section.headers))
    for cells in rows:
        grid.add_row(*cells)
    return grid
