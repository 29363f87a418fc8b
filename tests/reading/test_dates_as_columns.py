"""Tables with a column for each date."""

import io
from datetime import date, timedelta

import polars as pl
import pytest
import xlsxwriter

from offbeat import InputError
from offbeat.reading import delimited, read_file

DAYS = [date(2025, 2, 25) + timedelta(count) for count in range(8)]
LONG = [(page, day, base + n) for n, day in enumerate(DAYS) for page, base in (("/a", 10), ("/b", 2015))]


def wide(form="%Y-%m-%d", before=(), after=(), days=DAYS):
    header = ["Page", *before, *(day.strftime(form) for day in days), *after]
    rows = [
        [page, *[7] * len(before), *range(base, base + len(days)), *[9] * len(after)]
        for page, base in (("/a", 10), ("/b", 2015))
    ]
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in [header, *rows])


def read(text, **options):
    return read_file(io.StringIO(text), today=date(2025, 6, 1), **options)


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("%Y-%m-%d", "value"),
        ("%Y%m%d", "value"),
        ("%d/%m/%Y", "value"),
        ("%m/%d/%y", "value"),
        ("%d.%m.%Y", "value"),
        ("%b %d, %Y", "value"),
        ("%a, %b %d, %Y", "value"),
        ("%b %d", "value"),
        ("%m/%d", "value"),
        ("%d-%b", "value"),
        ("%Y-%m-%d 00:00:00", "value"),
        ("domain_%Y%m%d", "domain"),
        ("*.example.com/*_%Y%m%d", "*.example.com/*"),
        ("%d %b %Y Position", "Position"),
        ("Clicks (%Y-%m-%d)", "Clicks"),
    ],
)
@pytest.mark.parametrize("title", ["", "Rank report\nSite,example.com\n\n"])
def test_each_spelling_becomes_rows(form, name, title):
    reading = read(title + wide(form))
    assert (reading.table.columns, reading.time) == (["Page", "date", name], "date")
    assert reading.table.rows() == LONG


@pytest.mark.parametrize("form", ["%Y-%m", "%b %Y", "%B %Y", "%b-%y", "%m/%Y", "%Y%m"])
def test_months(form):
    months = [date(2024, month, 1) for month in range(1, 7)]
    assert read(wide(form, days=months)).table["date"].unique(maintain_order=True).to_list() == months


def test_five_years_are_a_series():
    years = [date(year, 1, 1) for year in range(2001, 2006)]
    assert read(wide("%Y", days=years)).table["year"].unique(maintain_order=True).to_list() == years


def test_dates_that_a_spreadsheet_turned_into_numbers():
    text = wide()
    for day in DAYS:
        text = text.replace(str(day), str((day - date(1899, 12, 30)).days))
    assert read(text).table.rows() == LONG


def test_a_first_row_of_values_like_years_is_no_header():
    assert read("a,b,c,d,e\n2001,2002,2003,2004,2005\n7,8,9,10,11\n").table.shape == (2, 5)


def test_summary_columns_are_left_out_by_name():
    reading = read(wide(before=["Search volume"], after=["Total", "Daily average"]))
    assert reading.table.rows() == LONG
    assert "'Search volume', 'Total', 'Daily average'" in reading.notes[0]


def test_a_row_of_totals_is_left_out():
    assert read(wide() + "Total," + ",".join(str(2025 + 2 * n) for n in range(8))).table.rows() == LONG


MEASURES = [("tea", date(2025, 3, day), rank, f"/{day}") for day, rank in ((13, 3), (14, None), (15, 5))]


def test_several_measures_for_each_date():
    header = "Keyword," + ",".join(f"shop_202503{day},shop_202503{day}_landing" for day in (13, 14, 15))
    table = read(header + ",shop_difference\ntea,3,/13,-,/14,5,/15,2\n").table
    assert (table.columns, table.rows()) == (["Keyword", "date", "shop", "shop landing"], MEASURES)


def test_dates_over_a_row_of_measures():
    text = ",2025-03-13,,2025-03-14,,2025-03-15,\nKeyword,Rank,URL,Rank,URL,Rank,URL\n" + "tea,3,/13,-,/14,5,/15\n"
    table = read(text + "pot,1,/x,1,/x,1,/x\n").table
    assert (table.columns, table.rows()[::2]) == (["Keyword", "date", "Rank", "URL"], MEASURES)


def test_a_workbook_with_real_dates_in_its_header():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True, "default_date_format": "d mmm"}) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([["Page", *DAYS], ["/a", *range(10, 18)], ["/b", *range(2015, 2023)]]):
            sheet.write_row(place, 0, row)
    assert read_file(io.BytesIO(stream.getvalue())).table.rows() == LONG


def test_the_route_for_large_files_reads_the_same(monkeypatch):
    monkeypatch.setattr(delimited, "LARGE", 150)
    assert read(wide()).table.rows() == LONG


def test_numbered_rows_keep_their_numbers():
    table = read(wide().replace("/a", "200").replace("/b", "404").replace("Page", "Status")).table
    assert table.row(1) == (404, DAYS[0], 2015)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (wide(days=DAYS[:2]), {}),
        (wide(), {"value": ["2025-02-26"]}),
        (wide(before=["Volume"]), {"value": ["volume"]}),
        (wide(), {"time": False}),
        (wide("sale_%Y%m%d").replace("Page", "Date").replace("/a", "2025-04-01").replace("/b", "2025-04-02"), {}),
        ("Cohort,Week 1,Week 2,Week 3\na,1,2,3\nb,4,5,6", {}),
        ("Lab,Set 1,Set 2,Set 3,Set 4,Set 5,Set 6,Set 7\na,1,2,3,4,5,6,7\nb,1,2,3,4,5,6,8", {}),
        ("Lab,Market 1,Market 2,Market 3\na,1,2,3\nb,4,5,6", {}),
    ],
)
def test_what_stays_wide(text, options):
    assert read(text, **options).table.height == 2


def test_a_stray_word_is_named_with_its_line():
    with pytest.raises(InputError, match="line 3 has 'oops'"):
        read(wide().replace('"2017"', "oops"))


def test_columns_that_are_ranges_give_their_ends():
    reading = read("Page,2025-03-03 - 2025-03-09,2025-03-10 - 2025-03-16,2025-03-17 - 2025-03-18\n/a,7,7,2\n")
    assert reading.ends.to_list() == [date(2025, 3, day) for day in (9, 16, 18)]
    assert reading.table["value"].dtype == pl.Int64
