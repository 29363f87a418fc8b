from datetime import date, timedelta

import polars as pl
import pytest
from invented import day, lines, noted, stacked, traffic

from benchmarks.site import scaled, simulate_site
from offbeat import InputError, check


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


def test_a_page_launched_yesterday_is_no_spike():
    site = simulate_site(pages=20, days=92, seed=3)
    site = site.filter((pl.col("date") >= day(90)) | (pl.col("page") != "/blog/p000"))
    result = check(site, value="clicks", segments="page")
    assert lines(result) == [] and noted(result, "new", "/blog/p000")


def test_too_little_history_is_refused():
    with pytest.raises(InputError, match="too little history"):
        check(traffic(3))
