"""The number format of each cell of a workbook, which the library that reads the values does not tell."""

import io
import re
import zipfile
from pathlib import PurePosixPath
from xml.etree import ElementTree

import polars as pl

from offbeat.errors import InputError
from offbeat.reading.sources import File, read_entry

MAX_SHEET_CELLS = 50_000_000
MAX_SPARSE_CELLS = 1_000_000
"""The most cells that a sheet may span if fewer than `_SPARSE` of them are filled."""
_SPARSE = 0.05
_PLACES = {"row": pl.Int64, "column": pl.Int64, "format": pl.String}
# The formats that a file may use by number without spelling them out (ECMA-376, part 1, 18.8.30).
_BUILT_IN = {"9": "0%", "10": "0%", "46": "[h]:mm:ss"} | dict.fromkeys(("18", "19", "20", "21", "45", "47"), "h:mm:ss")


def cell_formats(file: File) -> dict[str, pl.DataFrame]:
    """For each sheet's name, the `row` and `column`, counted from 0, and the `format` of its cells."""
    return _xlsx_formats(file) if file.read(2) == b"PK" else _xls_formats(file)


def _xls_formats(file: File) -> dict[str, pl.DataFrame]:
    import xlrd

    book = xlrd.open_workbook(file_contents=file.read(), formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    formats = [getattr(book.format_map.get(style.format_key), "format_str", None) for style in book.xf_list]
    return {
        sheet.name: pl.DataFrame(
            [
                (row, column, formats[sheet.cell_xf_index(row, column)])
                for row in range(sheet.nrows)
                for column in range(sheet.row_len(row))
            ],
            _PLACES,
            orient="row",
        )
        for sheet in book.sheets()
    }


def _xlsx_formats(file: File) -> dict[str, pl.DataFrame]:
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        entries = {PurePosixPath(entry.filename).name.lower(): entry for entry in archive.infolist()}

        def elements(part: str, path: str) -> list[dict[str, str]]:
            found = ElementTree.fromstring(read_entry(archive, entries[part])).findall(path) if part in entries else []
            return [{name.rpartition("}")[2]: text for name, text in each.attrib.items()} for each in found]

        written = {each["numFmtId"]: each["formatCode"] for each in elements("styles.xml", "{*}numFmts/*")}
        codes = _BUILT_IN | written
        styles = [codes.get(each.get("numFmtId", "0")) for each in elements("styles.xml", "{*}cellXfs/*")]
        parts = {each["Id"]: PurePosixPath(each["Target"]).name.lower() for each in elements("workbook.xml.rels", "*")}
        formats = {}
        for sheet in elements("workbook.xml", "{*}sheets/*"):
            if entry := entries.get(parts.get(sheet.get("id", ""), "")):
                cells = _filled_cells(read_entry(archive, entry))
                _check_size(sheet["name"], cells)
                written_as = pl.col("style").replace_strict(
                    dict(enumerate(styles)), default=None, return_dtype=pl.String
                )
                formats[sheet["name"]] = cells.select("row", "column", format=written_as)
        return formats


def _filled_cells(xml: bytes) -> pl.DataFrame:
    """The place and style of each cell that holds something. A row or cell that gives no place follows the last."""
    tags = pl.Series([xml.decode("latin-1")]).str.extract_all(r"<(?:\w+:)?(?:row|c)(?:\s[^>]*|/)?>").explode()
    tag = pl.first()
    cells = tags.to_frame().select(
        is_row=tag.str.contains(r"^<(?:\w+:)?row"),
        is_empty=tag.str.ends_with("/>"),
        letters=tag.str.extract(r"""\sr=["']([A-Za-z]+)"""),
        number=tag.str.extract(r"""\sr=["'][A-Za-z]*([0-9]+)""").cast(pl.Int64),
        style=tag.str.extract(r"""\ss=["']([0-9]+)""").cast(pl.Int64),
    )
    columns = {
        letters: sum(26**place * (ord(letter) % 32) for place, letter in enumerate(reversed(letters)))
        for letters in cells["letters"].drop_nulls().unique()
    }

    def counted(given: pl.Expr, count: pl.Expr) -> pl.Expr:
        return count.cast(pl.Int64) + (given - count).forward_fill().fill_null(0) - 1

    is_row = pl.col("is_row")
    lettered = pl.col("letters").replace_strict(columns, default=None, return_dtype=pl.Int64)
    return cells.with_columns(
        row=counted(pl.col("number"), is_row.cum_sum()),
        column=counted(pl.when(is_row).then(0).otherwise(lettered), pl.int_range(pl.len())),
    ).filter(~is_row & ~pl.col("is_empty"))


def _check_size(name: str, cells: pl.DataFrame) -> None:
    """The library that reads values sets memory aside for the whole rectangle, so one far cell could exhaust it."""
    height, width = (pl.select(cells[side].max()).item() or 0 for side in ("row", "column"))
    size = (height + 1) * (width + 1)
    if size > MAX_SHEET_CELLS or (size > MAX_SPARSE_CELLS and cells.height < _SPARSE * size):
        raise InputError(
            f"The sheet {name!r} spans {height + 1:,} rows and {width + 1:,} columns, which is too many. "
            "Delete any stray cells far from the data (Ctrl+End leads to them), or save the sheet as CSV."
        )


def shown_signs(code: str) -> tuple[str, str]:
    """What a number format shows for a positive number: its own symbols, and the text that it adds.

    >>> shown_signs('[Red]#,##0.00\\\\ [$€-407];-0'), shown_signs('0.0"%"')
    (('#,##0.00', '€'), ('0.0', '%'))
    """
    literal = r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[(?![hms]+\])[^\]]*\]'
    first = code.partition(";")[0]
    return re.sub(literal, "", first), "".join(map("".join, re.findall(literal, first))).strip()
