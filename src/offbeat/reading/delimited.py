"""Text with separators: CSV, TSV and their kin."""

import csv
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise, zip_longest
from typing import TYPE_CHECKING

import polars as pl

from offbeat.errors import InputError
from offbeat.reading.cells import Hints, RawTable
from offbeat.reading.dates.times import iso_times
from offbeat.reading.layout import Grid, find_tables, is_value
from offbeat.reading.names import is_count
from offbeat.reading.numbers import NUMBER
from offbeat.reading.sources import File

if TYPE_CHECKING:
    from _csv import Reader

LARGE = 500_000
"""The bytes from which Polars splits the text. The standard library is slower, but more forgiving about quotes."""
HEAD = 30_000
_HEAD_LINES = 20
"""A head of very wide lines is made longer, so that it holds this many."""
MAX_COLUMNS = 20_000
MAX_CELLS_PER_CHARACTER = 100
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(raw: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the name of the encoding that it was taken to be in."""
    if encoding:
        try:
            return raw.decode(encoding).removeprefix("\ufeff"), encoding
        except UnicodeError:
            raise InputError(f"This is not text in {encoding}. Correct `encoding=`, or leave it out.") from None
    from charset_normalizer import from_bytes

    # The library favours what looks like prose. A column of "1.033,00 €" does not, and it would rather read "â‚¬".
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    best = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if best is None:
        raise InputError(
            "This is not text in UTF-8, UTF-16 or Windows-1252. Name its `encoding=`, or save it as CSV in UTF-8."
        )
    return str(best).removeprefix("\ufeff"), best.encoding


def text_tables(text: str) -> list[RawTable]:
    return grid_tables(_grid(text))


def grid_tables(grid: Grid) -> list[RawTable]:
    """A grid's tables, also where a spreadsheet that expected another separator has put whole lines in one column."""
    used = [column for column in grid.cells if column.count()]
    if len(used) == 1:
        head = [cell[:1000].replace("\n", " ").replace("\r", " ") for cell in used[0].drop_nulls().head(60)]
        separator = _separator("\n".join(head))
        has_values = [any(map(is_value, row)) for row in _reader(head, separator) if len(row) > 1]
        if separator != " " and len(head) <= 2 * sum(has_values) < 2 * len(has_values):
            grid = _grid(used[0].fill_null("").str.join("\n").item())
    return find_tables(grid)


def _grid(text: str) -> Grid:
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    if declared := re.match(r'"?sep=([^"\w \n])"?[,;\t]*\n', text, re.IGNORECASE):
        text = text[declared.end() - 1 :]
    # A spreadsheet that saves the file again keeps the line and changes the separator, so it only breaks ties.
    separator = _separator(text, declared[1] if declared else "\t")
    # A spreadsheet that expected semicolons pads each line with them.
    if separator != ";" and all(line.endswith(";\n") for line in _lines(text[:HEAD])[:-1] or [""]):
        text = re.sub(r"(?m)(?<!;);+$", "", text)
    grid = (len(text) > LARGE and _split_quickly(text, separator)) or _split(text, separator)
    trimmed = pl.all().str.strip_chars()
    return replace(grid, cells=grid.cells.select(pl.when(trimmed != "").then(trimmed)))


def plain_table(file: File, hints: Hints) -> RawTable | None:
    """Stream a large file straight into typed columns, if it goes on as plainly as its first lines begin."""
    with file.open() as stream:
        head = stream.read(HEAD)
        head += b"".join(stream.readline(LARGE) for _ in range(_HEAD_LINES - head.count(b"\n")))
    try:
        [start] = text_tables(head[: head.rindex(b"\n") + 1].decode("utf-8-sig"))
        schema, columns = {}, []
        for place, cells in enumerate(start.cells):
            schema[str(place)], column = _plain_column(cells, pl.nth(place), hints)
            columns.append(column.alias(cells.name))
        skipped = pl.Series(start.lines)[0] - 1
        # A typed column is what notices another table or a repeated header further down, by failing.
        kinds = pl.LazyFrame(schema=schema).select(columns).collect_schema().dtypes()
        if not any(kind.is_numeric() for kind in kinds) or start.separator == " ":
            return None
        scan = pl.scan_csv(
            file.data, has_header=False, separator=start.separator, skip_lines=skipped, schema=schema, glob=False
        )
        frame = scan.select(columns).collect(engine="streaming")
    except (ValueError, IndexError, pl.exceptions.PolarsError):
        return None
    if start.problem or frame.is_empty() or frame[-1, -1] is None:
        return None
    return replace(start, cells=frame, lines=range(skipped + 1, skipped + 1 + frame.height))


def _plain_column(cells: pl.Series, column: pl.Expr, hints: Hints) -> tuple[type[pl.DataType], pl.Expr]:
    """The type to scan a column as, and what makes it final. Whatever is left as text gets the full treatment."""
    seen = cells.alias("").drop_nulls()
    if len(seen) and cells.name not in hints.labels:
        if seen.str.contains(r"^-?(0|[1-9][0-9]*)$").all():
            if is_count(cells.name) or cells.name in hints.value:
                return pl.Int64, column
            # Polars would read a later label 0123 as 123. Made to fail, it sends the file the slow way.
            is_code = column.str.starts_with("0") & (column != "0")
            return pl.String, pl.when(is_code).then(pl.lit("?")).otherwise(column).cast(pl.Int64)
        if (
            not seen.cast(pl.Float64, strict=False).has_nulls()
            and seen.str.contains(r"\.([0-9]{4,}|[0-9]?[1-9])$").any()
        ):
            return pl.Float64, column.fill_nan(None)
        if (times := iso_times(seen.head(20).to_list(), column, strict=True)) is not None:
            return pl.String, times
    text = column.str.strip_chars().replace("", None)
    return pl.String, text.cast(pl.Categorical) if hints.compact and not any(map(is_value, seen.head(1))) else text


def _lines(text: str) -> list[str]:
    # Not str.splitlines, which also breaks at characters that page titles can hold.
    return re.findall(r".*\n|.+", text)


def _reader(lines: Iterable[str], separator: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(text: str, favourite: str = "\t") -> str:
    """The separator that sets the most values free, and then splits the most lines; a tab for a single column."""
    lines = [line.strip(" \n") for line in _lines(text[:HEAD])[:60] if line.strip() and not line.startswith("# ")]

    def score(separator: str) -> tuple[int, int]:
        rows = [row for row in _reader(lines, separator) if len(row) > 1]
        return sum(is_value(cell.strip()) for row in rows for cell in row[:20]), len(rows)

    present = [mark for mark in dict.fromkeys(f"{favourite}\t;|,") if any(mark in line for line in lines)]
    if not present:
        aligned = len({len(line.split()) for line in lines}) == 1 and not all(map(is_value, lines[1:]))
        return " " if aligned and 2 * score(" ")[0] >= len(lines) else "\t"
    # One column of numbers such as 3,5 or 1,234 is not two columns, unless a header or a counter says so.
    if present == [","] and all(re.fullmatch(NUMBER, line) for line in lines if "," in line):
        firsts = [line.partition(",")[0] for line in lines]
        counts = all(a.isdecimal() and b.isdecimal() and float(b) - float(a) == 1 for a, b in pairwise(firsts))
        return "," if counts and "," in lines[0] else "\t"
    return max(present, key=score) if len(present) > 1 else present[0]


def _split(text: str, separator: str) -> Grid:
    lines = _lines(text.removesuffix("\n") + "\n\n")
    reader = _reader(lines, separator)
    try:
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} cannot be split into fields. Look for an unclosed quote.") from error
    starts = [end + 1 for end in (0, *ends[:-1])]
    # The blank line added above is a row of its own, unless an open quote swallowed it.
    if rows[-1]:
        raise InputError(
            f"A quote on line {starts[-1]} is never closed, so the file looks cut off. "
            "Export or download it again, or correct that line."
        )
    width = max(map(len, rows))
    if width > MAX_COLUMNS or width * len(rows) > MAX_CELLS_PER_CHARACTER * len(text) + 1000:
        raise InputError(f"One line has {width:,} fields, which is too many for this to be a table.")
    cells = pl.DataFrame([pl.Series(str(place), column, pl.String) for place, column in enumerate(zip_longest(*rows))])
    counts = dict(zip(starts, map(len, rows), strict=True))
    return Grid(cells, pl.Series(starts), separator, counts.__getitem__)


def _split_quickly(text: str, separator: str) -> Grid | None:
    """The same grid from Polars, or None if the quoting is too loose for it."""
    if separator == " " or f'{separator} "' in text or text.count('"') % 2:
        return None
    start = text[: text.find("\n", HEAD) + 1 or None]
    head = list(_reader(_lines(start), separator))
    width = max(map(len, head))
    if not 0 < width * len(head) < MAX_CELLS_PER_CHARACTER * len(start):
        return None
    raw = text.encode()
    try:
        cells = pl.read_csv(
            separator.join(map(str, range(width))).encode() + b"\n" + raw, separator=separator, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    lines = pl.Series([text.removesuffix("\n")]).str.split("\n").explode()
    starts = pl.int_range(1, cells.height + 1, eager=True)
    if len(lines) != cells.height:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        starts += cells.select(breaks.cum_sum().shift(fill_value=0)).to_series()
    return Grid(cells, starts, separator, lambda line: len(next(_reader(islice(lines[line - 1 :], 100), separator))))
