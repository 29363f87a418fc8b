"""Dates and numbers in each supported spelling."""

import io
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from babel.dates import format_date

from offbeat import InputError, read
from offbeat.reading import metric_columns, read_file


def column(cells, name="x", separator=",", above="", **options):
    lines = [f"{name}{separator}n", *(f'"{cell}"{separator}{count}' for count, cell in enumerate(cells))]
    return read(io.StringIO(above + "\n".join(lines)), **options).sort("n")[name]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "987"], [1234, 987]),
        (["1,234", "2,345"], [1234, 2345]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.104", "839", "912"], [1104, 839, 912]),
        (["1", "2.125", "3"], [1, 2.125, 3]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234,5", "7"], [1234.5, 7]),
        (["1\u202f234,5", "12\xa0000"], [1234.5, 12000]),
        (["1’234.50", "1'000"], [1234.5, 1000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["3.2%", "4 %", "-0.5%"], [3.2, 4, -0.5]),
        (["3,125%", "4,250%"], [3.125, 4.25]),
        (["%3,2", "%4"], [3.2, 4]),
        (["US$1,200.50", "-$3", "$-4", "($5.25)", "−6"], [1200.5, -3, -4, -5.25, -6]),
        (["R$ 1.200,50", "12,00 €", "9 zł", "Rp. 5", "kr. 7,5"], [1200.5, 12, 9, 5, 7.5]),
        (["INR1,200", "¥300", "400円"], [1200, 300, 400]),
        (["\u200f1,211.50\xa0\u200f₪", "9.00 лв."], [1211.5, 9]),
        (["1 未満", "1 未満", "2"], [0.5, 0.5, 2]),
        (["1.2K", "3M", "950"], [1200, 3_000_000, 950]),
        (["1e3", "2.5E-2"], [1000, 0.025]),
        (["１２", "'13", " 14 "], [12, 13, 14]),
        (["<1", "< 10%", "> 90%"], [0.5, 5, 90]),
        (["00:01:11", "1:02:03", "2:05", "<00:00:01"], [71, 3723, 125, 0.5]),
        (["3 min 12s", "45s", "1h 2m", "1 days 2 hours"], [192, 45, 3720, 93600]),
        (["5", "--", "–", "n/a", "NaN", "#DIV/0!", "#N/A", "", "6"], [5, *[None] * 7, 6]),
        (["1.5", "inf", "-Infinity"], [1.5, float("inf"), -float("inf")]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
    ],
)
def test_numbers(cells, numbers):
    assert column(cells).to_list() == numbers


def test_whole_numbers_become_integers():
    assert column(["12.0", "13.00"]).dtype == pl.Int64
    assert column(["12.0", "13.5"]).dtype == pl.Float64


def test_three_digits_after_a_mark_are_settled_by_name_neighbours_or_option():
    cells = ["1.057", "2.300"]
    assert column(cells, "Sitzungen", ";").to_list() == [1057, 2300]
    assert column(cells, "Usuarios").to_list() == [1057, 2300]
    assert column(cells, "sessions").to_list() == [1.057, 2.3]
    assert read(io.StringIO("a;b\n1.057;2,5\n2.300;3,5"))["a"].to_list() == [1057, 2300]
    assert read(io.StringIO("a;b\n1.057;2.5\n2.300;3.5"))["a"].to_list() == [1.057, 2.3]
    assert read(io.StringIO("a;b\n1.057;1.004\n2.300;987"))["a"].to_list() == [1057, 2300]
    assert column(cells, "Kullanıcı").to_list() == [1057, 2300]
    assert column(cells, separator=";", decimal=",").to_list() == [1057, 2300]
    with pytest.raises(InputError, match=r"'1\.057'.*decimal mark"):
        column(cells, separator=";")


def test_a_column_with_both_decimal_marks_is_refused():
    with pytest.raises(InputError, match=r"'1\.5' and '2,5'"):
        column(["1.5", "2,5", "3"])


@pytest.mark.parametrize(
    "cells",
    [
        ["00123", "04567"],
        ["SKU 12", "SKU 13"],
        ["18-24", "25-34"],
        ["Newsletter March 2024", "Newsletter April 2024"],
        ["/2024/01/05/", "/2024/01/06/"],
        ["Jan 24", "Jan 25", "Jan 26"],
        ["24-Jan", "25-Jan"],
        ["Feb 19 - Feb 25", "Feb 26 - Mar 3"],
        ["NA", "ZA", "None"],
    ],
)
def test_labels_stay_text(cells):
    assert column(cells).to_list() == cells


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-15", "2024/2/15", "15/02/2024", "2/15/24", "15.2.2024", "15-02-24", "2024. 2. 15.", "15-Feb-24",
        "Thursday, February 15th, 2024", "15FEB2024", "2024年2月15日(木)", "2024년 2월 15일", "15 thg 2, 2024",
        "2/15/2024 12:00:00 AM", "2024/2/15 上午12:00:00", "2024-02-15T00:00:00.000Z", "2024-02-15 00:00:00+05:30",
        "2024-02-15 - 2024-02-21", "Feb 15, 2024 – Feb 21, 2024", "From 2024-02-15 to 2024-02-21",
        "Week of Feb 15, 2024", "20240215", "45337", "1707955200", "1707955200000", "2024-W07-4",
        "15. Feb 24", "15.2.2024 0.00.00", "Thứ 5, 15 thg 2, 2024", "2024年2月15日週四", "15\u200f/02\u200f/2024",
        "Thu Feb 15 2024 00:00:00 GMT+0100 (Central European Standard Time)",
    ],
)  # fmt: skip
def test_days(cell):
    assert column([cell, cell], "Date").to_list() == [date(2024, 2, 15)] * 2


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-15T14:00", "2024-02-15 14:00:00", "2024-02-15T14", "2024021514", "202402151400", "20240215T140000",
        "15/02/2024 14:00", "2/15/2024 2:00:00 p. m.", "Feb 15, 2024, 2 PM", "Feb 15, 2024 at 2:00\u202fPM",
        "2024. 2. 15. 오후 2:00:00", "45337.5833333", "14:00 2024-02-15", "2:00 PM Feb 15, 2024",
    ],
)  # fmt: skip
def test_times(cell):
    assert column([cell, cell], "Date").to_list() == [datetime(2024, 2, 15, 14)] * 2


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["2024-01", "2024-04"]),
        ("x", ["01/2024", "04/2024"]),
        ("x", ["Jan-24", "Apr-24"]),
        ("x", ["January 2024", "April 2024"]),
        ("x", ["2024年1月", "2024年4月"]),
        ("x", ["2024-Q1", "Q2 2024"]),
        ("x", ["2024-W01", "2024W14"]),
        ("Year month", ["202401", "202404"]),
        ("isoYearIsoWeek", ["202401", "202414"]),
    ],
)
def test_longer_periods_are_their_first_day(name, cells):
    assert column(cells, name).to_list() == [date(2024, 1, 1), date(2024, 4, 1)]


def test_weeks_outside_the_iso_calendar_are_googles():
    weeks = column(["202352", "202353", "202401", "202402"], "yearWeek")
    assert weeks.to_list() == [date(2023, 12, 24), date(2023, 12, 31), date(2024, 1, 1), date(2024, 1, 7)]


LANGUAGES = "en en_GB es pt de fr it nl pl ru tr id sv da cs uk ro hu el ja zh ko vi he ar lv sr"


@pytest.mark.parametrize("form", ["medium", "long", "full"])
@pytest.mark.parametrize("language", LANGUAGES.split())
def test_month_names(language, form):
    days = [date(2024, 1, 13) + timedelta(30 * count) for count in range(12)]
    assert column([format_date(day, form, language) for day in days]).to_list() == days


WEEK = [f"6/{day}/23" for day in range(2, 9)]


def test_a_week_that_fits_both_orders_is_not_guessed():
    with pytest.raises(InputError, match="both fit"):
        column(WEEK)


@pytest.mark.parametrize("above", ["# 20230602-20230608\n", '"Jun 2, 2023 - Jun 8, 2023"\n', "Exported,6/20/2023\n"])
def test_text_above_the_table_settles_the_order(above):
    assert column(WEEK, above=above)[0] == date(2023, 6, 2)


def test_other_evidence_settles_the_order():
    months = [date(2019 + count // 12, count % 12 + 1, 1) for count in range(60)]
    for form in ("%d/%m/%y", "%m/%d/%y"):
        assert column([month.strftime(form) for month in months]).to_list() == months
    assert column(["01.03.2024", "02.03.2024"])[1] == date(2024, 3, 2)
    assert read(io.StringIO("start,end,name\n1/3/2024,20/3/2024,Sale"))["start"][0] == date(2024, 3, 1)
    march = [date(2024, 3, day) for day in range(1, 29)]
    assert column([day.strftime("%y/%m/%d") for day in march]).to_list() == march
    assert column([day.strftime("%d/%m/%y") for day in march]).to_list() == march


@pytest.mark.parametrize("years", [2, 5, 9, 12, 21])
def test_months_that_a_spreadsheet_shortened(years):
    months = [date(2004 + count // 12, count % 12 + 1, 1) for count in range(12 * years)]
    assert column([month.strftime("%b-%y") for month in months]).to_list() == months


def test_a_year_of_days_without_the_year_is_not_months():
    cells = [(date(2023, 1, 1) + timedelta(count)).strftime("%b-%d") for count in range(365)]
    assert column(cells).dt.strftime("%b-%d").to_list() == cells


def test_a_column_named_month_holds_first_days():
    months = [date(2023, month, 1) for month in range(1, 13)]
    for form in ("%d/%m/%Y", "%m/%d/%Y"):
        assert column([month.strftime(form) for month in months], "Month").to_list() == months
        with pytest.raises(InputError, match="both fit"):
            column([month.strftime(form) for month in months], "Date")


def test_a_columns_own_spelling_outweighs_a_title():
    assert column(["02.06.2023", "03.06.2023"], above="Updated 6/19/2023\n")[0] == date(2023, 6, 2)


def test_short_korean_dates():
    days = [date(2023, 6, day) for day in range(2, 9)]
    assert column([format_date(day, "short", "ko") for day in days]).to_list() == days


def test_mixed_orders_are_refused():
    with pytest.raises(InputError, match=r"mixes day-first and month-first.*'13/1/2024' and '1/14/2024'"):
        column(["13/1/2024", "1/14/2024"])


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/New_York", "Australia/Sydney", "Asia/Kolkata", "Asia/Tokyo"])
def test_offsets_keep_both_the_instant_and_the_clock(zone):
    times = [(datetime(2024, 3, 1, tzinfo=UTC) + timedelta(hours=5 * n)).astimezone(ZoneInfo(zone)) for n in range(300)]
    assert [time.isoformat() for time in column([time.isoformat() for time in times])] == [t.isoformat() for t in times]


def test_summer_time_does_not_move_days():
    cells = ["2024-03-31T00:00:00+01:00", "2024-04-01T00:00:00+02:00"]
    assert column(cells).to_list() == [date(2024, 3, 31), date(2024, 4, 1)]


def test_unrelated_offsets_become_utc():
    times = column(["2024-01-01T10:00:00+03:00", "2024-01-01T10:00:00-03:30"])
    assert times.to_list() == [datetime(2024, 1, 1, 7, tzinfo=UTC), datetime(2024, 1, 1, 13, 30, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("name", "end", "last"),
    [
        ("N 日目", "20240117", date(2024, 1, 17)),
        ("N-te Woche", "20240131", date(2024, 1, 29)),
        ("Month Index", "20240331", date(2024, 3, 1)),
        ("วันที่ N", "20240117", date(2024, 1, 17)),
    ],
)
def test_offsets_from_the_start_date(name, end, last):
    assert column(["0000", "0001", "0002"], name, above=f"# 20240115-{end}\n")[2] == last


def test_a_first_column_that_counts_through_the_range_is_offsets():
    above, counts = "# 20240115-20240121\n", list(range(7))
    assert column(counts, "N-ty dzień", above=above)[6] == date(2024, 1, 21)
    assert column(counts, "Day of week", above=above).to_list() == counts
    assert column(counts, "Depth", above="# 20240101-20240131\n").to_list() == counts
    rows = "".join(f"2024-01-{15 + count},{count}\n" for count in counts)
    assert read(io.StringIO(f"{above}Date,Users\n{rows}"))["Users"].to_list() == counts


def test_offsets_with_no_start_date_stay_a_counter():
    assert column(["0000", "0001"], "Nth day").to_list() == [0, 1]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("Year,Month,Day,Day of week,v\n2024,2,6,2,1\n2024,02,05,1,2", [date(2024, 2, 5), date(2024, 2, 6)]),
        ("Jahr;Monat;v\n2024;März;1\n2024;Mai;2", [date(2024, 3, 1), date(2024, 5, 1)]),
        ("year,quarter,v\n2024,Q1,1\n2024,Q3,2", [date(2024, 1, 1), date(2024, 7, 1)]),
        ("ISO year,ISO week,v\n2025,1,1\n2025,2,2", [date(2024, 12, 30), date(2025, 1, 6)]),
        ("year,v\n2023,1\n2024,2\nTotal,3", [date(2023, 1, 1), date(2024, 1, 1)]),
        ("Date,Hour,v\n20240205,09,1\n20240205,23,2", [datetime(2024, 2, 5, 9), datetime(2024, 2, 5, 23)]),
        ("ga:date,ga:hour,v\n20240205,09,1\n20240205,23,2", [datetime(2024, 2, 5, 9), datetime(2024, 2, 5, 23)]),
        ("Date,Time,v\n2024-02-05,9:30,1\n2024-02-05,23:00,2", [datetime(2024, 2, 5, 9, 30), datetime(2024, 2, 5, 23)]),
        ("Exported,Day,v\n2025-01-01,2024-02-05,1\n2025-01-01,2024-02-06,2", [date(2024, 2, 5), date(2024, 2, 6)]),
    ],
)
def test_the_time_is_found_among_several_columns(text, times):
    reading = read_file(io.StringIO(text))
    assert reading.table[reading.time].to_list() == times


def test_metrics_are_not_taken_for_dates():
    text = "revenue,visits,data,Visits per day\n"
    text += "20240105,45337,30001,201901\n20991399,45001,30500,202455\n20245105,44000,30200,200099"
    assert read(io.StringIO(text)).dtypes == [pl.Int64] * 4


def test_a_search_term_is_a_metric_whatever_it_says():
    table = read(io.StringIO("Week,date: (Ireland),Week (ISO)\n2024-02-05,31,6\n2024-02-12,35,7"))
    assert metric_columns(table) == ["date: (Ireland)"]
