"""Stamps, periods and sums as real tables have them."""

import subprocess
import sys
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import day, lines, noted, scan, stacked, traffic

from offbeat import InputError, check, compare, explain


def stamped(table, **offset):
    return table.with_columns(pl.col("date").cast(pl.Datetime("us")) + timedelta(**offset))


def steady(first, count, step, level=1000, zone=None):
    times = pl.datetime_range(first, first + step * (count - 1), step, eager=True, time_zone=zone)
    return pl.DataFrame({"date": times, "visits": np.random.default_rng(0).poisson(level, len(times))})


def test_series_stamped_moments_apart_share_their_days():
    table = stacked(a=stamped(traffic(factors={139: 0}), hours=2), b=stamped(traffic(seed=1), hours=2, seconds=5))
    for result in check(table, by="page"), check(table, segments="page"):
        assert lines(result, "page", "kind") == [("a", "outage")]


def test_a_days_row_is_its_calendar_day_at_any_hour():
    late = stamped(traffic(start=date.today() - timedelta(140), factors={139: 0}), hours=23, minutes=59)
    assert lines(check(late), "kind") == [("outage",)]
    early = stamped(traffic(factors={100: 0.5}), hours=4)
    assert explain(early, str(day(100))).totals["actual"].item() == early["visits"][100]
    assert lines(scan(early, events={day(101): "Later"}), "event") == [(None,)]


def test_zeros_that_pad_the_future_are_no_outage():
    table = traffic(start=date.today() - timedelta(134), factors={range(134, 140): 0})
    assert lines(scan(table)) == [] and check(table).points["time"].item() == date.today() - timedelta(1)


def test_blanks_in_one_metric_change_nothing_for_another():
    table = traffic(factors={range(133, 140): 0}).slice(2)
    table = table.with_columns(late=pl.when(pl.col("date") < day(138)).then(50), empty=pl.lit(None, pl.Float64))
    assert lines(scan(table, every="week"), "metric", "kind", "start") == [("visits", "outage", day(133))]


def test_periods_of_more_or_fewer_rows_are_allowed_for():
    hours = steady(datetime(2024, 10, 1), 24 * 50, timedelta(hours=1), zone="Europe/Berlin")
    assert lines(scan(hours.filter(pl.int_range(pl.len()) != 200), every="day")) == []
    assert lines(scan(steady(datetime(2022, 1, 3), 90, timedelta(7)), every="month")) == []


def test_an_empty_day_of_a_log_is_an_outage_of_all_its_segments():
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 60 * 86400, 20_000)
    at = np.datetime64("2024-01-01", "ms") + seconds[seconds // 86400 != 40].astype("m8[s]")
    log = pl.DataFrame({"at": at, "page": rng.choice(list("abc"), len(at)), "status": 200})
    result = scan(log, value="rows", every="day", segments="page")
    assert lines(result, "page", "metric", "kind", "start") == [(None, "rows", "outage", datetime(2024, 2, 10))]


def test_a_list_of_things_has_no_time():
    rng = np.random.default_rng(0)
    pages = pl.DataFrame(
        {"page": [f"/p{i}" for i in range(80)], "published": [day(int(d)) for d in rng.integers(0, 200, 80)]}
    )
    pages = pages.with_columns(views=pl.Series(rng.poisson(100, 80)).scatter(5, 900))
    assert compare(pages).outliers["page"][0] == "/p5" and lines(scan(pages), "page") == [("/p5",)]


def test_weeks_that_start_again_are_not_sorted():
    table = pl.DataFrame({"week": [*range(30, 53), *range(1, 20)], "visits": np.arange(42) * 20 + 1000})
    assert lines(scan(table)) == []


def test_pandas_times_that_are_put_together_come_back_whole():
    visits = np.random.default_rng(0).poisson(500, 400)
    visits[206] = 3000
    hours, days = (pd.date_range("2024-01-01", periods=400, freq=step) for step in "hD")
    by_hour = pd.DataFrame({"date": hours.date, "hour": hours.hour, "visits": visits})
    by_parts = pd.DataFrame({"year": days.year, "month": days.month, "day": days.day, "visits": visits})
    assert scan(by_hour).incidents["start"].tolist() == [hours[206]]
    assert scan(by_parts).incidents["start"].tolist() == [days[206]]
    assert scan(pd.DataFrame({"date": days.date, "visits": visits})).incidents["start"].tolist() == [days.date[206]]


def test_a_month_can_be_explained_by_name():
    visits = pd.Series(np.random.default_rng(0).poisson(1000, 36), pd.period_range("2020-01", periods=36, freq="M"))
    visits.iloc[29] = 100
    for start in scan(visits).incidents["start"][0], "2022-06":
        assert explain(visits, start).totals["actual"].item() == 100


def test_an_event_that_ends_at_midnight_ends_there():
    table = steady(datetime(2024, 1, 1), 720, timedelta(hours=1))
    table[24 * 25 + 15, "visits"] = 3000
    events = [(datetime(2024, 1, 25, 22), datetime(2024, 1, 26), "Maintenance")]
    assert lines(scan(table, events=events), "event") == [(None,)]


def test_event_columns_go_by_their_names():
    events = pl.DataFrame({"name": ["2.10"], "created": [day(0)], "end": [day(61)], "start": [day(60)]})
    assert lines(scan(traffic(factors={30: 4, 60: 3}), events=events), "event") == [(None,), ("2.10",)]


def test_a_long_campaign_excuses_no_outage_but_maintenance_does():
    down = traffic(factors={139: 0})
    assert lines(check(down, events=[(day(120), day(139), "Sale")]), "event") == [(None,)]
    silent = stacked(a=traffic(), b=traffic(138))
    assert lines(check(silent, by="page", events=[(day(138), day(139), "Move")]), "page", "event") == [("b", "Move")]


def test_check_misses_blank_series_but_not_occasional_ones():
    blank = traffic(seed=1).with_columns(pl.when(pl.col("date") < day(135)).then("visits"))
    table = stacked(live=traffic(), blank=blank, once=traffic(131).tail(1), rare=traffic(120).gather_every(7).head(3))
    result = check(table, by="page")
    assert lines(result, "page", "start") == [("blank", day(135))] and noted(result, f"Checked {day(139)},")


def test_one_repeated_row_is_named_and_not_summed():
    table = stacked(a=traffic(), b=traffic(seed=1))
    with pytest.raises(InputError, match=r"2024-01-06 appears twice.* 'a' .positions 5 and 280"):
        scan(pl.concat([table, table[5]]))


CAPPED = """
import resource, sys
from offbeat import InputError, scan
scan(range(100))
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + 2_000_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for options in {}, {"by": "page"}, {"segments": "page"}:
    try:
        scan(sys.argv[1], **options)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_a_grid_of_billions_is_refused_in_little_memory_and_time(tmp_path):
    seconds = pl.concat(steady(datetime(year, 1, 1), 2401, timedelta(seconds=1)) for year in (1900, 2024))
    stacked(a=seconds).write_csv(path := tmp_path / "seconds.csv")
    done = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, text=True, timeout=60)
    assert done.stdout.count("jumps from 1900-01-01 00:40 to 2024-01-01") == 3
