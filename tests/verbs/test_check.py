from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from invented import day, lines, noted, pages, stacked, traffic

from benchmarks.site import scaled, simulate_site
from offbeat import InputError, check, scan


def test_a_quiet_day_says_which_it_was():
    result = check(traffic(factors={100: 0, 137: 3}))
    assert lines(result) == [] and noted(result, "Checked", str(day(139))) and "19 May 2024" in repr(result)
    assert result.points["time"].to_list() == [day(139)]


def test_an_outage_in_its_third_day_is_ongoing():
    result = check(traffic(factors={range(137, 140): 0}))
    assert lines(result, "kind", "start", "end", "ongoing") == [("outage", day(137), day(139), True)]


def test_an_earlier_incident_does_not_move_the_baseline():
    clean, hit = (check(traffic(factors=factors)).points["expected"].item() for factors in ({}, {132: 0, 136: 9}))
    assert hit == pytest.approx(clean, rel=0.04)


def test_an_old_shift_is_the_new_normal():
    assert lines(check(traffic(factors={range(90, 140): 0.5}))) == []


def test_last_widens_the_window():
    table = traffic(factors={137: 0.4})
    assert lines(check(table)) == []
    assert lines(check(table, last=3), "start", "ongoing") == [(day(137), False)]


def test_today_is_passed_over_for_yesterday():
    result = check(traffic(start=date.today() - timedelta(139), factors={139: 0.2}), max_age="2d")
    assert lines(result) == [] and result.points["time"].item() == date.today() - timedelta(1)


@pytest.mark.parametrize("max_age", ["2d", "48h", 2, timedelta(2)])
def test_stale_data_is_refused(max_age):
    with pytest.raises(InputError, match="stale"):
        check(traffic(start=date.today() - timedelta(144)), max_age=max_age)


def test_a_series_that_stopped_is_reported():
    weekdays = traffic(seed=3).filter(pl.col("date").dt.weekday() < 6)
    table = stacked(
        live=traffic(), stopped=traffic(137, seed=1, factors={136: 5}), retired=traffic(40, seed=2), office=weekdays
    )
    result = check(table, by="page")
    assert lines(result, "page", "kind", "start", "end", "ongoing") == [
        ("stopped", "missing", day(137), day(139), True)
    ]
    assert result.points["page"].to_list() == ["live"] and noted(result, "retired")
    assert "stopped" in repr(result)


def test_a_vanished_and_a_halved_page_are_found():
    site = scaled(simulate_site(pages=80, days=92, seed=3), 0.4, day(91), page="/docs/p005")
    result = check(
        site.filter((pl.col("date") < day(91)) | (pl.col("page") != "/blog/p020")), value="clicks", segments="page"
    )
    assert {("/docs/p005", "drop"), ("/blog/p020", "outage")} <= set(lines(result, "page", "kind"))
    assert result.incidents.height <= 3


def test_a_small_page_launched_yesterday_is_no_spike():
    site = simulate_site(pages=20, days=92, seed=3)
    small = site.group_by("page").agg(pl.sum("clicks")).sort("clicks")["page"][0]
    site = site.filter((pl.col("date") >= day(90)) | (pl.col("page") != small))
    result = check(site, value="clicks", segments="page")
    assert lines(result) == [] and noted(result, "new", small)


def test_too_little_history_is_refused():
    with pytest.raises(InputError, match="too little history"):
        check(traffic(3))


def test_an_empty_cell_hides_no_other_segment():
    blank = traffic(seed=1).with_columns(visits=pl.when(pl.col("date") < day(139)).then("visits"))
    table = stacked("region", north=traffic(factors={139: 0}), south=blank, west=traffic(seed=2))
    assert set(lines(check(table), "region", "kind")) == {("north", "outage"), ("south", "missing")}


@pytest.mark.parametrize("days", [1, 2, 10])
def test_a_large_new_segment_is_reported_while_it_is_young(days):
    table = stacked("status", ok=traffic(), failed=traffic(seed=1, level=150).tail(days))
    assert lines(check(table), "status", "kind", "start") == [("failed", "shift_up", day(140 - days))]


def test_a_log_that_stopped_yesterday_has_fallen_and_an_old_one_was_cut_short():
    seconds = np.sort(np.random.default_rng(0).integers(0, int(59.4 * 86400), 20_000))
    log = pl.DataFrame({"at": np.datetime64("2024-01-01", "ms") + seconds.astype("m8[s]")})
    assert lines(check(log, every="day", as_of=day(60)), "kind", "start") == [("drop", datetime(2024, 2, 29))]
    assert check(log, every="day").passed
    assert scan(log, every="day", as_of=day(60)).passed


def test_a_keyword_that_leaves_the_ranking_is_missing():
    rng = np.random.default_rng(0)
    ranks = {name: traffic().select("date", position=rng.normal(4 + n, 0.4, 140)) for n, name in enumerate("abc")}
    ranks["a"] = ranks["a"].head(137)
    assert lines(check(stacked("keyword", **ranks)), "keyword", "kind", "start") == [("a", "missing", day(137))]


def test_a_list_has_no_newest_row():
    with pytest.raises(InputError, match="These rows are a list"):
        check(pl.DataFrame({"page": [f"/p{n}" for n in range(40)], "clicks": 9000 // np.arange(1, 41)}))


@pytest.mark.parametrize("by_month", [True, False])
def test_every_sheet_with_the_same_columns_is_checked(by_month, tmp_path):
    table = traffic(90, factors={89: 0})
    sheets = {"Jan": table[:31], "Feb": table[31:60], "Mar": table[60:]}
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        for name, rows in (sheets if by_month else {"Alder": traffic(90, 1), "Birch": table}).items():
            rows.write_excel(book, name)
    (found,) = check(path).incidents.to_dicts()
    assert (found.get("source"), found["kind"], found["start"]) == (None if by_month else "Birch", "outage", day(89))
    assert check(path, table="Jan" if by_month else "Alder").passed


@pytest.mark.parametrize("days", [1, 5, 14])
def test_a_page_that_moved_is_one_move_that_leaves_today_out(days):
    has_moved = (pl.col("page") == "/f1/1") & (pl.col("date") >= day(101))
    site = pages(24, 125).with_columns(page=pl.when(has_moved).then(pl.lit("/f2/new")).otherwise("page"))
    result = check(site, segments="page", as_of=day(101 + days))
    moved = site.filter(pl.col("date") < day(101 + days), page="/f2/new")["clicks"].sum()
    assert result.stories["kind"].to_list() == ["move"]
    assert sorted(lines(result, "page", "actual")) == [("/f1/1", 0), ("/f2/new", moved)]
