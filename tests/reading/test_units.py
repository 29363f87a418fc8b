"""Units, labels that look like numbers, number formats and encodings."""

import io
import re
import zipfile
from datetime import date, datetime
from pathlib import Path
from unicodedata import normalize

import polars as pl
import pytest
import xlsxwriter

from offbeat import InputError
from offbeat.reading import read_file, type_frame


def column(cells, name="x", **options):
    text = f"{name},n\n" + "".join(f'"{cell}",{count}\n' for count, cell in enumerate(cells))
    return read_file(io.StringIO(text), **options)


@pytest.mark.parametrize(
    ("cells", "unit"),
    [
        (["3.2%", "0", "--"], "%"),
        (["£1,200.50", "£3"], "£"),
        (["1.200,50 €", "3,00 €"], "€"),
        (["US$5", "-US$6"], "US$"),
        (["5 CHF", "6 CHF"], "CHF"),
        (["0:03:12", "0:00:05"], "s"),
        (["3 min 12s", "45s"], "s"),
        (["$5", "€6"], None),
        (["1.2K", "950"], None),
    ],
)
def test_units_of_text(cells, unit):
    expected = {"x": unit} if unit else {}
    assert column(cells).units == type_frame(pl.DataFrame({"x": cells})).units == expected


@pytest.mark.parametrize(
    "cells",
    [["5K", "10K", "21K"] * 9, ["5k", "10k", "21.1k", "Half"], ["4K", "8K"], ["+4915100001", "+49 151 000 002"]],
)
def test_labels_that_look_like_numbers(cells):
    assert column(cells).table["x"].to_list() == cells


def test_codes_under_the_name_of_an_amount():
    assert column(["0410", "410"], "Cost centre").table["Cost centre"].to_list() == ["0410", "410"]


def test_numbers_that_look_like_labels():
    assert column(["5K", "10K"], value=["x"]).table["x"].to_list() == [5000, 10_000]
    assert column(["5K", "10K"], "Followers").table["Followers"].to_list() == [5000, 10_000]
    assert column(["1.2K", "3.4K"]).table["x"].to_list() == [1200, 3400]
    assert column(["12K", "13K", "14K"]).table["x"].to_list() == [12_000, 13_000, 14_000]
    assert column(["+5", "+120", "-3"]).table["x"].to_list() == [5, 120, -3]


@pytest.mark.parametrize("rows", [500, 90_000])
@pytest.mark.parametrize("compact", [False, True])
def test_one_leading_zero_anywhere_makes_a_column_labels(rows, compact):
    text = "store,sales\n" + "123,5\n" * rows + "0123,5\n" + "123,5\n" * 7
    assert set(read_file(io.StringIO(text), compact=compact).table["store"]) == {"123", "0123"}


def workbook(write, **options):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True} | options) as book:
        write(book)
    return stream.getvalue()


def formatted(value, form, **options):
    def write(book):
        sheet = book.add_worksheet()
        sheet.write_row("C3", ["n", "x"])
        sheet.write_column("C4", [1, 2])
        sheet.write_column("D4", [value, value], book.add_format({"num_format": form}))

    return workbook(write, **options)


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize(
    ("value", "form", "read", "unit"),
    [
        (0.032, "0.0%", 3.2, "%"),
        (0.07, 9, 7, "%"),
        (-0.01234, "0.00%;[Red]-0.00%", -1.234, "%"),
        (3.2, '0.0"%"', 3.2, "%"),
        (1234.567, "$#,##0.00", 1234.567, "$"),
        (-12.5, "#,##0.00\\ [$€-407]", -12.5, "€"),
        (12, '_("£"* #,##0_);_("£"* \\(#,##0\\)', 12, "£"),
        (12, '0 "days"', 12, None),
        (0.1234567890123, "0.00E+00", 0.1234567890123, None),
        (192 / 86_400, "h:mm:ss", 192, "s"),
        (192.5 / 86_400, "mm:ss.0", 192.5, "s"),
        (70.5, "[h]:mm", 70.5 * 86_400, "s"),
        (date(1904, 2, 5), "d mmmm yyyy", date(1904, 2, 5), None),
        (datetime(2024, 2, 5, 9), "h:mm", datetime(2024, 2, 5, 9), None),
    ],
)
def test_number_formats(value, form, read, unit, from_1904):
    reading = read_file(io.BytesIO(formatted(value, form, date_1904=from_1904)))
    assert (reading.table["x"].to_list(), reading.units.get("x")) == ([read, read], unit)


def test_cells_that_do_not_give_their_place():
    def write(book):
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["n", "x"])
        sheet.write(1, 0, 5)
        sheet.write(1, 1, 0.25, book.add_format({"num_format": "0%"}))

    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(write))) as given, zipfile.ZipFile(stream, "w") as bare:
        for name in given.namelist():
            bare.writestr(name, re.sub(rb' r="[A-Z]*\d+"', b"", given.read(name)))
    assert read_file(io.BytesIO(stream.getvalue())).table.rows() == [(5, 25)]


def test_the_old_format_with_a_hidden_sheet():
    path = Path(__file__).parents[1] / "data" / "workbooks" / "formats_1904.xls"
    reading = read_file(path)
    assert reading.table.row(0) == (date(2025, 1, 6), 500, 3.2, 12.5, 192)
    assert reading.units == {"CTR": "%", "Cost": "£", "Stay": "s"}
    assert read_file(path, table="old").table["Clicks"][0] == 1


def test_a_visible_sheet_wins_over_a_hidden_one():
    def write(book):
        old, shown = book.add_worksheet("old"), book.add_worksheet("Report")
        shown.activate()
        old.hide()
        for sheet, clicks in ((old, 1), (shown, 500)):
            for place, row in enumerate([["Date", "Clicks"], ["2025-01-06", clicks], ["2025-01-07", clicks]]):
                sheet.write_row(place, 0, row)

    assert read_file(io.BytesIO(workbook(write))).table["Clicks"].to_list() == [500, 500]


@pytest.mark.parametrize(("place", "is_read"), [("XFD3", True), ("C90000", True), ("AV1000000", False)])
def test_a_far_cell(place, is_read):
    def write(book):
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", *range(9)])
        sheet.write(place, "x")

    if is_read:
        assert read_file(io.BytesIO(workbook(write))).table["n"].to_list() == list(range(9))
    else:
        with pytest.raises(InputError, match="1,000,000 rows and 48 columns"):
            read_file(io.BytesIO(workbook(write)))


@pytest.mark.parametrize(("encoding", "name"), [("gbk", "访客数"), ("Windows-1251", "Визиты"), ("shift_jis", "表示")])
def test_a_named_encoding(encoding, name):
    text = f"Date,{name}\n2025-01-06,5\n"
    reading = read_file(io.BytesIO(text.encode(encoding)), encoding=encoding)
    assert reading.table.columns == ["Date", name]
    assert f"read as {encoding}" in reading.notes[0]
    assert read_file(io.StringIO(text), encoding=encoding).table.columns == ["Date", name]


def test_only_an_encoding_that_is_not_unicode_is_noted():
    text = "Tag,Käufe\n2025-01-06,5\n"
    assert "Windows-1252" in read_file(io.BytesIO(text.encode("cp1252"))).notes[0]
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        for given in (None, encoding):
            assert read_file(io.BytesIO(text.encode(encoding)), encoding=given).notes == ()


@pytest.mark.parametrize(("encoding", "message"), [("klingon", "no encoding"), ("zip", "no encoding"), ("utf8", "not")])
def test_a_wrong_encoding_is_refused(encoding, message):
    with pytest.raises(InputError, match=f"{message}.*`encoding="):
        read_file(io.BytesIO(b"K\xe4ufe\n5\n"), encoding=encoding)


@pytest.mark.parametrize("name", ["Páginas".encode(), normalize("NFD", "Páginas").encode(), "Páginas".encode("cp437")])
def test_zip_names_with_no_flag(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("Fechas.csv", "Fecha,Clics\n2025-01-06,5\n2025-01-07,6\n")
        archive.writestr("X" * len(name) + ".csv", "URL,Clics\n/a,70\n/b,4\n")
    content = stream.getvalue().replace(b"X" * len(name), name)
    assert read_file(io.BytesIO(content), table="Páginas").table["Clics"].to_list() == [70, 4]
