"""Dates with no year, numbered weeks, the ends of periods, and lists whose dates may be empty."""

import io
import random
from collections import Counter
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from babel.dates import format_date

from offbeat import InputError
from offbeat.reading import read_file, type_frame

TODAY = date(2026, 6, 15)


def days(first, count, step=1):
    return [first + timedelta(step * n) for n in range(count)]


def read(text, **options):
    return read_file(io.StringIO(text), **{"today": TODAY} | options)


def csv(dates, form="%B %d", name="Date"):
    return f"{name},n\n" + "".join(f'"{day.strftime(form)}",{day.toordinal()}\n' for day in dates)


def assert_dates_are_true(reading):
    """Each row's number is the ordinal of the day that it was written for."""
    assert reading.table[reading.time].to_list() == list(map(date.fromordinal, reading.table["n"]))
    assert reading.table[reading.time].is_sorted()


@pytest.mark.parametrize(
    "form", ["%B %d", "%b %d", "%d\xa0%b", "%d-%b", "%m/%d", "%d/%m", "%m-%d", "%d.%m.", "%m月%d日"]
)
@pytest.mark.parametrize("order", ["forwards", "backwards", "shuffled"])
def test_no_year_across_new_year(form, order):
    dates = days(date(2025, 11, 20), 90)[:: -1 if order == "backwards" else 1]
    if order == "shuffled":
        random.Random(1).shuffle(dates)
    reading = read(csv(dates, form))
    assert_dates_are_true(reading)
    assert "no year" in reading.notes[0] and "2026" in reading.notes[0]


@pytest.mark.parametrize(("count", "step"), [(7, 1), (365, 1), (500, 1), (60, 7)])
@pytest.mark.parametrize("direction", [1, -1])
def test_no_year_ends_at_the_latest_today(count, step, direction):
    assert_dates_are_true(read(csv(days(TODAY, count, -step)[::direction])))
    last_year = TODAY.replace(year=2025) + timedelta(1)
    assert_dates_are_true(read(csv(days(last_year, min(count, 40), -step)[::direction])))


@pytest.mark.parametrize("count", [30, 300, 365])
def test_no_year_in_one_series_after_another(count):
    rows = [f"{page},{day:%b %d},{day.toordinal()}\n" for page in "abc" for day in days(TODAY, count, -1)[::-1]]
    assert_dates_are_true(read("Page,Day,n\n" + "".join(rows)))


def test_the_year_is_taken_from_what_shows_it():
    winter = days(date(2021, 12, 10), 60)
    assert_dates_are_true(read(csv(winter, "%a, %b %d")))
    assert_dates_are_true(read("Overview 2021-12-10 to 2022-02-07\n\n" + csv(winter)))
    assert_dates_are_true(read("Exported on 9 March 2022\n\n" + csv(winter)))
    assert_dates_are_true(read("Winter 2021/2022\n\n" + csv(winter)))
    assert_dates_are_true(read(csv(days(date(2024, 2, 1), 60))))
    assert_dates_are_true(read(csv(days(date(2023, 2, 1), 60)), today=date(2024, 6, 1)))


@pytest.mark.parametrize("name", ["Overview_2021-12-10_1644278400_shop", "views_20220208", "views 2021-2022"])
def test_the_year_is_taken_from_the_files_name(tmp_path, name):
    (tmp_path / f"{name}.csv").write_text(csv(days(date(2021, 12, 10), 60)))
    for source in (tmp_path, tmp_path / f"{name}.csv"):
        assert_dates_are_true(read_file(source, today=TODAY))


@pytest.mark.parametrize(
    ("language", "form"), [("es", "d 'de' MMMM"), ("de", "EEEE, d. MMMM"), ("fr", "d MMM"), ("ru", "d MMMM")]
)
def test_no_year_in_other_languages(language, form):
    rows = [f'"{format_date(day, form, language)}",{day.toordinal()}\n' for day in days(date(2025, 12, 1), 70)]
    assert_dates_are_true(read("x,n\n" + "".join(rows)))


def test_no_year_with_clocks_totals_and_faults():
    hours = [datetime(2025, 12, 31, 20) + timedelta(hours=n) for n in range(9)]
    assert read(csv(hours, "%b %d, %H:%M")).table["Date"].to_list() == hours
    text = csv(days(date(2026, 3, 1), 20))
    assert read(text + "Total,5\n").table.height == 20
    with pytest.raises(InputError, match="line 4 has 'March 33'"):
        read(text.replace("March 03", "March 33"))
    with pytest.raises(InputError, match="dayfirst"):
        read(csv(days(date(2026, 3, 1), 4), "%d/%m"))


@pytest.mark.parametrize("cells", [["Week 1", "Week 2"], ["Semana 3", "Semana 4"], ["1-2", "3-4"], ["Day 1", "Day 2"]])
def test_counted_periods_are_no_dates(cells):
    assert type_frame(pl.DataFrame({"Week": cells, "n": [1, 2]})).table["Week"].to_list() == cells


def test_a_frame_with_no_year_keeps_its_order():
    frame = pl.DataFrame({"day": ["Jan 1", "Dec 31"], "n": [1, 2]})
    assert type_frame(frame, today=TODAY).table["day"].to_list() == [date(2026, 1, 1), date(2025, 12, 31)]


def google_week(day):
    new_year = date(day.year, 1, 1)
    return 100 * day.year + ((day - new_year).days + new_year.isoweekday() % 7) // 7 + 1


def iso_week(day):
    return 100 * day.isocalendar().year + day.isocalendar().week


def weekly(number, dates, header, above=""):
    counts = Counter(map(number, dates))
    key = (lambda week: f"{week // 100},{week % 100:02}") if "," in header else str
    reading = read(f"{above}{header},Sessions\n" + "".join(f"{key(week)},{100 * n}\n" for week, n in counts.items()))
    return reading, [[day for day in dates if number(day) == week] for week in counts]


@pytest.mark.parametrize("year", range(2019, 2030))
@pytest.mark.parametrize("header", ["Year week", "Week", "Year,Week"])
def test_new_year_tells_googles_weeks_from_iso_weeks(year, header):
    monday = date.fromisocalendar(year, 40, 1)
    reading, weeks = weekly(google_week, days(monday - timedelta(1), 182), header)
    assert reading.table[reading.time].to_list() == [week[0] for week in weeks]
    assert reading.ends.to_list() == [week[-1] for week in weeks]
    reading, weeks = weekly(iso_week, days(monday, 182), header)
    assert reading.table[reading.time].to_list() == [week[0] for week in weeks]


def test_names_and_titles_tell_the_weeks_within_one_year():
    sunday, title = date(2025, 3, 2), "# Start date: 20250302\n"
    for header, above in (("yearWeek", ""), ("Year + week", ""), ("Woche", title), ("Year,Week", title)):
        reading, _ = weekly(google_week, days(sunday, 70), header, above)
        assert reading.table[reading.time][0] == sunday
    for header, above in (("isoYearIsoWeek", title), ("KW", ""), ("Year,Week", "")):
        reading, _ = weekly(iso_week, days(sunday + timedelta(1), 70), header, above)
        assert reading.table[reading.time][0] == sunday + timedelta(1)


SPANS = [(date(2024, 12, 28), date(2024, 12, 29)), (date(2024, 12, 30), date(2025, 1, 5))]
SPANS += [(day, day + timedelta(6)) for day in days(date(2025, 1, 6), 4, 7)]


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("Week", "{0} - {1}"),
        ("Week", '"{0:%b %d, %Y} – {1:%b %d, %Y}"'),
        ("Week", "{0:%m/%d/%Y} to {1:%m/%d/%Y}"),
        ("Week", "{0:%d.%m.%Y} - {1:%d.%m.%Y}"),
        ("Week", "{0:%b %d} - {1:%b %d}"),
        ("Week", '"{0:%b %d} - {1:%b %d, %Y}"'),
        ("Reporting starts,Reporting ends", "{0},{1}"),
        ("date_start,date_stop", "{0},{1}"),
        ("Week,Reporting starts,Reporting ends", "{0} - {1},2024-12-28,2025-02-02"),
    ],
)
def test_the_last_day_of_each_period(header, form):
    rows = [form.format(*span) + ",5\n" for span in reversed(SPANS)]
    reading = read(
        f"{header},n\n" + "".join(rows) + "Total" + "," * header.count(",") + ",30\n", today=date(2025, 3, 1)
    )
    assert list(zip(reading.table[reading.time], reading.ends, strict=True)) == SPANS
    assert not reading.stamps_end


@pytest.mark.parametrize("name", ["Week ending", "week_end", "W/E", "Period end"])
def test_periods_that_are_stamped_at_their_end(name):
    sundays = days(date(2025, 1, 12), 5, 7)
    frame = pl.DataFrame({name: sundays, "n": range(5)})
    for reading in (read(frame.write_csv()), type_frame(frame)):
        assert reading.stamps_end
        assert reading.ends.to_list() == sundays


def test_other_dates_are_no_ends():
    for header, row in (("Day,Reporting ends", "{0},2025-03-01"), ("Day,Ends", "{0},2026-01-01"), ("Day", "{0}")):
        reading = read(f"{header},n\n" + "".join(row.format(day) + ",1\n" for day in days(date(2025, 1, 1), 9)))
        assert (reading.ends, reading.stamps_end) == (None, False)


@pytest.mark.parametrize("empty", [[0], [4, 5], [11], [0, 2, 4, 6, 8]])
@pytest.mark.parametrize("name", ["Previous date", "Date"])
def test_a_list_keeps_the_rows_whose_date_is_empty(empty, name):
    offsets = [0, 40, 3, 3, 17, 90, 55, 56, 8, 130, 21, 77]
    dates = ["" if row in empty else date(2025, 1, 1) + timedelta(offset) for row, offset in enumerate(offsets)]
    rows = "".join(f"word {row},{100 + row},{day}\n" for row, day in enumerate(dates))
    reading = read(f"Keyword,Volume,{name}\n{rows}Total,1266,\n")
    assert sorted(reading.table["Volume"]) == list(range(100, 112))
    assert reading.table[name].null_count() == len(empty)
    assert reading.where(11) == f"line {empty[-1] + 2}"


def test_a_series_still_loses_them():
    text = csv(days(date(2025, 1, 1), 9), "%Y-%m-%d").replace("2025-01-04", "")
    assert read(text).table.height == 8
    assert "line 5, which has no date" in read(text).notes[0]
    unordered = read(text, time=False)
    assert (unordered.table.height, unordered.time) == (9, None)


def test_a_table_of_cohorts_is_not_the_series():
    cohorts = "Date,Week 0,Week 1\nFeb 19 - Feb 25,3600,360\nFeb 26 - Mar 3,3601,-1\n\n"
    assert read(cohorts + csv(days(date(2025, 1, 1), 9), "%Y-%m-%d")).table.columns == ["Date", "n"]
