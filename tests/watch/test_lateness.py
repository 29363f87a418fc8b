"""Feeds that stop, and feeds that are merely slow."""

import polars as pl
import pytest
from invented import day, traffic

TABLE = traffic(150)


def fed(site, mornings, newest):
    """The news of mornings on which the data reaches the day `newest(morning)`."""
    site.given(TABLE)
    news = []
    for morning in mornings:
        site.holds(TABLE[: newest(morning) + 1])
        news += [(morning, *row) for row in site.alerts(morning, "status", "kind") if row[0] != "ongoing"]
    return news


@pytest.mark.parametrize("lag", [1, 3])
def test_a_feed_that_stops_and_catches_up(site, lag):
    news = fed(site, range(100, 118), lambda morning: (110 if 110 < morning < 115 else morning) - lag)
    assert news == [(111, "new", "missing"), (115, "recovered", "missing")]


def test_a_young_monitor_waits_longer(site):
    assert fed(site, range(100, 106), lambda morning: 99) == [(102, "new", "missing")]


def test_a_feed_that_had_stopped_before_the_first_run_stays_open(site):
    assert fed(site, [100, 101, 140], lambda morning: 80) == [(100, "new", "missing")]
    assert site.on(141).passed is False


def test_an_uneven_lag_is_learnt(site):
    assert fed(site, range(100, 130), lambda morning: morning - 2 - (morning % 4 == 0)) == []


def test_a_weekly_load_is_told_of_once_and_then_known(site):
    news = fed(site, range(98, 135), lambda morning: morning // 7 * 7 - 1)
    assert news == [(100, "new", "missing"), (105, "recovered", "missing")]


def test_weekends_and_holidays_without_rows_are_not_late(site):
    may_day = day(126)
    site.given(TABLE.filter(pl.col("date").dt.weekday() < 6, pl.col("date") < may_day), 'holidays = "GB"')
    assert site.news(range(110, 129)) == [(128, "new", "a")]


def test_the_gap_that_a_feed_leaves_is_not_a_second_alert(site):
    site.given(TABLE.filter(~pl.col("date").is_between(day(110), day(113))))
    assert site.news(range(100, 120)) == [(111, "new", "a"), (115, "recovered", "a")]


def test_delay_is_not_lateness(site):
    assert site.given(TABLE, 'delay = "6d"').news(range(100, 103)) == []


def test_with_max_age_stale_data_is_a_failure(site):
    site.given(TABLE[:100], 'max_age = "10d"')
    assert site.on(108).passed
    assert "stale" in site.on(112).failures[0]
