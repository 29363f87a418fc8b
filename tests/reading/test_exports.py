"""The look-alike exports, whose numbers are invented, against the readings in expected.json."""

import csv
import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import offbeat
from offbeat.reading import delimited, read_file

EXPORTS = Path(__file__).parents[1] / "data" / "exports"
CASES = json.loads((EXPORTS / "expected.json").read_text(encoding="utf-8"))
GOOD = {case["file"]: case for case in CASES if "refuse" not in case}
TEXT = [name for name in GOOD if name.endswith(".csv")]


@pytest.mark.parametrize("name", GOOD)
def test_export_reads_as_expected(name):
    case, reading = GOOD[name], read_file(EXPORTS / name)
    times = reading.table[case["time_column"]]
    assert (reading.time, reading.name, len(times)) == (case["time_column"], name, case["n_rows"])
    assert (times[0].isoformat(), times[-1].isoformat()) == (case["first_time"], case["last_time"])
    assert times.is_sorted()
    assert reading.table[case["metric"]].sum() == pytest.approx(case["metric_sum"])


@pytest.mark.parametrize(
    "name", [name for name, case in GOOD.items() if {"table", "sheet"} & set(case.get("extra", {}))]
)
def test_the_table_taken_can_be_asked_for_by_name(name):
    extra = GOOD[name]["extra"]
    assert_frame_equal(
        offbeat.read(EXPORTS / name, table=extra.get("table") or extra["sheet"]), offbeat.read(EXPORTS / name)
    )


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("bad_ambiguous_dates.csv", r"'Date'.*'08/10/2024'.*day-first and month-first both fit.*`dayfirst=True`"),
        ("bad_mixed_separators.csv", r"'Revenue'.*'2\.693' and '2,339'.*decimal mark cannot be told.*`decimal="),
        ("bad_header_only.csv", "a header but no data rows"),
        ("bad_truncated_last_line.csv", "cut off: line 61 has 2 of 5 fields"),
    ],
)
def test_bad_export_is_refused_for_its_reason(name, reason):
    with pytest.raises(offbeat.InputError, match=reason):
        offbeat.read(EXPORTS / name)


def test_options_settle_the_ambiguous_exports():
    dates = EXPORTS / "bad_ambiguous_dates.csv"
    for dayfirst, day in ((True, "2024-10-08"), (False, "2024-08-10")):
        assert str(dict(map(reversed, offbeat.read(dates, dayfirst=dayfirst).rows()))[410]) == day
    assert offbeat.read(EXPORTS / "bad_mixed_separators.csv", decimal=",")["Revenue"][3:5].to_list() == [2.465, 2693]


def rows_of(name):
    text = delimited.decode((EXPORTS / name).read_bytes())[0]
    separator = max(",;\t", key=lambda mark: text.count(mark) * (1 if mark == "," else 2))
    return list(csv.reader(io.StringIO(text.removeprefix("sep=,\n")), delimiter=separator))


def as_text(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


def as_workbook(rows):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate(rows):
            sheet.write_row(place + 1, 1, row)
    return stream.getvalue()


def as_zip(rows):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._export.csv", b"\0\5\26\7")
        archive.writestr("export.csv", as_text(rows))
    return stream.getvalue()


def padded(rows):
    """As a spreadsheet saves them: all equally long, and offsets such as 0007 turned into numbers."""
    width = max(map(len, rows)) + 1
    return [[str(int(cell)) if cell.isdigit() else cell for cell in row] + [""] * (width - len(row)) for row in rows]


SAVED_AGAIN = {
    "semicolons": lambda rows: as_text(padded(rows), delimiter=";").encode("utf-8-sig"),
    "unicode text": lambda rows: as_text(rows, delimiter="\t").encode("utf-16"),
    "all quoted": lambda rows: as_text(rows, quoting=csv.QUOTE_ALL, lineterminator="\r").encode(),
    "title": lambda rows: as_text([["Monthly report"], ["Exported", "2026-05-04"], [], *rows]).encode(),
    "in one column": lambda rows: as_text([line] for line in as_text(rows).splitlines()).encode(),
    "gzip": lambda rows: gzip.compress(as_text(rows).encode()),
    "zip": as_zip,
    "workbook": as_workbook,
}


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_exports_read_the_same_when_saved_again(way):
    for name in TEXT:
        again = offbeat.read(io.BytesIO(SAVED_AGAIN[way](rows_of(name))))
        assert again.equals(offbeat.read(EXPORTS / name)), name


def test_the_route_for_large_files_reads_the_same(monkeypatch):
    small = {name: read_file(EXPORTS / name) for name in TEXT}
    monkeypatch.setattr(delimited, "LARGE", 0)
    monkeypatch.setattr(delimited, "HEAD", 700)
    for name in TEXT:
        large = read_file(EXPORTS / name)
        assert_frame_equal(large.table, small[name].table)
        assert large.notes == small[name].notes
    with pytest.raises(offbeat.InputError, match="line 61 has 2 of 5"):
        read_file(EXPORTS / "bad_truncated_last_line.csv")
