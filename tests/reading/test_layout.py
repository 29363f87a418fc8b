"""Headers, totals, stray cells and the other shapes of a text file."""

import io
from datetime import date

import polars as pl
import pytest

from offbeat import InputError, read
from offbeat.reading import read_file

ROWS = "2024-02-05,10,1.5\n2024-02-06,20,2.5\n2024-02-07,30,3.5\n"
HEADER = "Date,Clicks,CTR\n"


def table(text, **options):
    return read(io.StringIO(text), **options)


def test_a_clean_file_has_no_notes():
    reading = read_file(io.StringIO(HEADER + ROWS))
    assert reading.notes == ()
    assert reading.table.schema == {"Date": pl.Date, "Clicks": pl.Int64, "CTR": pl.Float64}


@pytest.mark.parametrize(
    "text",
    [
        "Report\n\nSite,example.com\nRows,3\n" + HEADER + ROWS,
        'A "quoted, odd title\n' + HEADER + ROWS,
        "When,Traffic,Quality\n" + HEADER + ROWS,
        ",Traffic,\n" + HEADER + ROWS,
        HEADER + ",count,%\n" + ROWS,
        HEADER + "(UTC),(n),(%)\n" + ROWS,
        "```csv\n" + HEADER + ROWS + "```\n",
        "sep=;\n" + HEADER + ROWS,
        HEADER + "\n" + ROWS.replace("\n", "\n \n"),
        HEADER + ROWS.replace("\n2", "\n" + HEADER + "2"),
        HEADER + ROWS.replace("\n2", "\n# a comment\n2"),
        HEADER + ROWS + "\nGenerated on 5 May 2024 by Example\n",
        HEADER + ROWS + "Source: Example\n",
        HEADER + ROWS + "Total,60\nAverage,20.0,2.5\n",
        HEADER + ROWS + "Összesen,60,2.5\n",
        HEADER + "Total (3 days),60,2.5\n" + ROWS,
        HEADER + ROWS.replace("\n2024-02-07", "\nSubtotal,30,2\n2024-02-07") + "Mean,20.1,2.5",
        (HEADER + ROWS).replace(",", " | "),
        (HEADER + ROWS).replace(",", "   "),
        (HEADER + ROWS).replace(",", ", "),
        (HEADER + ROWS).replace("\n", ";;\n"),
    ],
)
def test_what_surrounds_a_table_changes_nothing(text):
    assert table(text).equals(table(HEADER + ROWS))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("3\n4\n5", {"column_1": [3, 4, 5]}),
        ("visits\nn/a\n1,234\n987", {"visits": [None, 1234, 987]}),
        ("ctr\n3,5\n4,25", {"ctr": [3.5, 4.25]}),
        ("1,319\n2,222\n3,280", {"column_1": [1, 2, 3], "column_2": [319, 222, 280]}),
        ("/a,5\n/b,6", {"column_1": ["/a", "/b"], "column_2": [5, 6]}),
        (",v\n0,5\n1,6", {"index": [0, 1], "v": [5, 6]}),
        ("day,0\n1,5\n2,6", {"day": [1, 2], "0": [5, 6]}),
        ("Page,2023,2024\n/a,5,6\n/b,7,8", {"Page": ["/a", "/b"], "2023": [5, 7], "2024": [6, 8]}),
        ("a,a,a ,,b\n1,2,3,4,5", {"a": [1], "a_2": [2], "a_3": [3], "column_4": [4], "b": [5]}),
        ("^.*$,*\n1,2", {"^.*$": [1], "*": [2]}),
        ("#,q\n1,#tea\n2,c#", {"#": [1, 2], "q": ["#tea", "c#"]}),
        (
            "q,n,m\ntea,n/a,-\npot,1,2\ncup,,\n",
            {"q": ["tea", "pot", "cup"], "n": [None, 1, None], "m": [None, 2, None]},
        ),
        ('q,n\n5" pot,1\n"two\nlines",2', {"q": ['5" pot', "two\nlines"], "n": [1, 2]}),
        ("ok,n\nTRUE,1\nfalse,2", {"ok": [True, False], "n": [1, 2]}),
    ],
)
def test_tables_with_no_dates(text, columns):
    assert table(text).to_dict(as_series=False) == columns


PAGES = "/a,400,4000\n/b,300,3000\n/c,200,2000\n/d,100,1000\n"


@pytest.mark.parametrize(
    "body",
    [
        "Total,1100,11000\n" + PAGES,
        PAGES + ",1100,11000",
        PAGES + "Ukupno,1000,10000",
        PAGES + "Total: Account,1100,11000\nTotal: Search,700,7000",
        PAGES + "Showing the top 500 results\n",
    ],
)
def test_totals_without_dates_are_left_out(body):
    assert table("Page,Clicks,Views\n" + body)["Clicks"].to_list() == [400, 300, 200, 100]


def test_rows_that_only_resemble_totals_stay():
    assert table("Query,Clicks\ntotal,50\ntotal war,40\ntea,30\nsum,20").height == 4
    assert table("day,v\n1,1\n2,2\n3,3\n4,6").height == 4


def test_total_under_a_counter_is_left_out():
    reading = read_file(io.StringIO("day,v\n1,5\n2,6\n3,7\nTotal,18"))
    assert reading.table.rows() == [(1, 5), (2, 6), (3, 7)]
    assert "line 5" in reading.notes[0]


def test_totals_that_have_dates_are_left_out():
    rows = [f"2024-02-0{day},{label},{n}" for day in (5, 6) for label, n in (("Paid", 3), ("Direct", 4), ("Total", 7))]
    assert table("\n".join(["Date,Channel,Visits", *rows]))["Visits"].to_list() == [3, 4, 3, 4]
    ads = "Starts,Ad,Reach\n2024-02-05,,60\n2024-02-05,a,10\n2024-02-06,a,20\n2024-02-07,a,30"
    assert table(ads)["Reach"].to_list() == [10, 20, 30]


def test_a_date_written_once_for_a_group_of_rows_holds_for_all():
    text = "Date,Device,Visits\n2024-02-05,mobile,3\n,desktop,4\n2024-02-06,mobile,5\n,desktop,6\n,,18"
    assert [(day.day, visits) for day, _, visits in table(text).rows()] == [(5, 3), (5, 4), (6, 5), (6, 6)]


def test_rows_are_sorted_stably():
    assert table("d,k,v\n2024-02-06,b,1\n2024-02-05,z,2\n2024-02-05,a,3")["v"].to_list() == [2, 3, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# title\n\n" + HEADER + ROWS.replace(",20,", ",oops,"), "'Clicks' holds numbers, but line 5 has 'oops'"),
        ("page,clicks\n/a,oops\n/b,2\n/c,3", "line 2 has 'oops'"),
        ("page,n\n/a,1\nhome,oops\n/c,3\n/d,4", "line 3 has 'oops'"),
        ('page,n\n"a\nb",1\n/b,2\n/c,oops', "line 5 has 'oops'"),
        ("n\n1\n2\noops\n3", "line 4 has 'oops'"),
        (HEADER + ROWS.replace("02-07", "02-30"), "'Date' holds dates, but line 4 has '2024-02-30'"),
        (HEADER + ROWS.replace("2024-02-06", "soon"), "line 3 has 'soon'"),
        (HEADER + ROWS.replace(",20,", ",1,020,"), "Line 3 has 4 fields, but the header has 3"),
        (HEADER + ROWS + "2024-0", "cut off: line 5 has 1 of 3"),
        (HEADER + ROWS + '2024-02-08,40,"4', "quote on line 5 is never closed"),
        ("", "is empty"),
        ("<!DOCTYPE html><title>Sign in</title>", "not a table"),
    ],
)
def test_faults_are_named_with_their_line(text, message):
    with pytest.raises(InputError, match=message):
        table(text)


def test_faults_outside_the_named_value_are_only_noted():
    reading = read_file(io.StringIO(HEADER + ROWS.replace(",20,", ",oops,")), value=["ctr"])
    assert reading.table["CTR"].to_list() == [1.5, 2.5, 3.5]
    assert "line 3 has 'oops'" in reading.notes[0]


def test_a_column_that_mixes_a_phrase_with_numbers_is_noted():
    rows = [f"2024-02-{10 + day},{day},{'Using campaign budget' if day % 3 == 0 else 20}" for day in range(15)]
    reading = read_file(io.StringIO("\n".join(["Day,Reach,Budget", *rows])))
    assert reading.table["Budget"].dtype == pl.String
    assert "kept as text" in reading.notes[0]


def test_labels_are_never_parsed():
    text = "a,b,c,d,v\n007,2024-01-01,1,1,5\n010,2024-01-02,x,2,6\n011,2024-01-03,3,3,7"
    reading = read_file(io.StringIO(text), labels=["a", "b", "c", "d"])
    assert (reading.table.row(0), reading.time) == (("007", "2024-01-01", "1", 1, 5), None)


def test_the_users_time_column_is_the_one_sorted_by():
    reading = read_file(io.StringIO("a,b,v\n2024-01-01,2024-03-02,1\n2024-01-02,2024-03-01,2"), time="b")
    assert (reading.time, reading.table["v"].to_list()) == ("b", [2, 1])


def test_known_events():
    assert table("date,name\n2024-03-05,Core update").rows() == [(date(2024, 3, 5), "Core update")]
    events = table("start,End date,name\n2024-03-05,,Launch\n2024-04-01,2024-04-03,Sale\n2024-05-01,,Total\n")
    assert events["End date"].to_list() == [None, date(2024, 4, 3), None]
    assert table("name,start,end\nSale,2024-04-01,2024-04-03\nLaunch,2024-05-05").height == 2


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("date,name\nsoon,Launch\n2024-03-05,Sale", 2),
        ("date,name\n2024-03-05,Sale\nsoon,Launch", 3),
        ("date,name\n2024-13-45,Sale", 2),
        ("start,end,name\n2024-03-05,2024-03-06,Sale\nsoon,,Launch\n2024-04-05,,Post", 3),
        ("start,end,name\n2024-03-05,2024-03-06,Sale\n2024-04-05,later,Post", 3),
    ],
)
def test_a_bad_event_is_named_with_its_line(text, line):
    with pytest.raises(InputError, match=f"line {line} has"):
        table(text)


def test_labelled_totals_do_not_take_the_date_above_them():
    rows = [f"2024-02-0{day},{segment},{day}" for day in (5, 6) for segment in "ab"]
    assert table("\n".join(["Day,Segment,Users", *rows, ",a,11", ",b,11"]))["Users"].to_list() == [5, 5, 6, 6]


def test_the_header_of_an_empty_table_is_not_given_to_the_next():
    text = "# Revenue\nNth day,Sessions\n\n\n# Sources\nSource,Leads\nmail,3\nads,4\n" + "\n# None\nItem,Sold\n" * 20
    assert table(text).to_dict(as_series=False) == {"Source": ["mail", "ads"], "Leads": [3, 4]}


def test_a_header_under_a_row_of_segments():
    text = "Device,desktop,mobile\nDate,Users,Users\n,30,40,Grand total\n20250505,10,20\n20250506,20,20\n"
    assert table(text).columns == ["Date", "Users", "Users_2"]


def test_a_year_that_python_cannot_hold_is_a_stray():
    with pytest.raises(InputError, match="line 2 has '0000-01-01'"):
        table("date,page,n\n0000-01-01,a,1\n,b,2\n2024-01-01,c,3\n2024-01-02,c,3")


@pytest.mark.parametrize("label", ["Total\xa0: compte", "전체: 계정", "Összesen: fiók"])
def test_daily_totals_in_other_languages_are_left_out(label):
    rows = [f"2024-02-0{day},{name},{clicks}" for name, clicks in (("A", 2), ("B", 3), (label, 5)) for day in (5, 6)]
    assert table("\n".join(["Day,Campaign,Clicks", *rows]))["Clicks"].sum() == 10
