"""Which periods are over and whole, and periods of any length."""

import io
import os
import subprocess
import sys
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import DATA, day, lines, noted, scan, stacked, total, traffic

from offbeat import InputError, check, compare, explain


def checked(table, **options):
    return check(table, **options).points["time"].max()


@pytest.mark.parametrize(("delay", "newest"), [(None, 139), ("1d", 138), ("6h", 138), (3, 136)])
def test_periods_that_are_settling_are_not_judged(delay, newest):
    table = traffic(factors={139: 0.3})
    assert checked(table, as_of=day(140), delay=delay, max_age="1d") == day(newest)
    assert lines(scan(table, as_of=day(140), delay=delay), "start") == [(day(139),)] * (not delay)


def test_a_moment_is_read_in_the_datas_zone():
    now = datetime(2024, 5, 20, 3, tzinfo=UTC)
    assert checked(traffic(), as_of=now, timezone="America/Los_Angeles") == day(138)
    assert checked(traffic(), as_of=now, timezone="asia/tokyo") == day(139)
    assert checked(traffic(), as_of=now, timezone="-05:00") == day(138)
    with pytest.raises(InputError, match="Europe/Berlin"):
        scan(traffic(), timezone="Mars/Olympus")


@pytest.mark.skipif(sys.platform == "win32", reason="sets the machine's zone with TZ")
@pytest.mark.parametrize(
    ("zone", "offset", "machine"), [("Etc/GMT+12", "-12:00", "Etc/GMT-14"), ("Etc/GMT-14", "+14:00", "Etc/GMT+12")]
)
@pytest.mark.parametrize("is_written", [False, True])
def test_today_does_not_follow_the_machine(zone, offset, machine, is_written):
    today = datetime.now(ZoneInfo(zone)).date()
    table = traffic(start=today - timedelta(139))
    if is_written:
        table = table.with_columns(pl.col("date").cast(str) + f"T00:00:00{offset}")
    command = [sys.executable, "-m", "offbeat", "check", "-", *([] if is_written else ["--timezone", zone])]
    done = subprocess.run(
        command, input=table.write_csv(), capture_output=True, text=True, env=os.environ | {"TZ": machine}
    )
    assert f"{today - timedelta(1)} as the newest" in done.stderr


@pytest.mark.parametrize(
    ("every", "rule"),
    [
        *((same, same) for same in ["15min", "2h", "D", "MS", "QS", "YS", "90s"]),
        *zip(["15m", "2 hours", "daily", "M", "quarter", "year"], ["15min", "2h", "D", "MS", "QS", "YS"], strict=True),
        *zip(["W", "W-SAT", timedelta(hours=6), pd.offsets.Hour(3)], ["W-MON", "W-SUN", "6h", "3h"], strict=True),
    ],
)
def test_any_span_sums_as_pandas_does(every, rule):
    pace = "30s" if rule in ("15min", "2h", "90s", "6h", "3h") else "12h"
    visits = pd.Series(np.random.default_rng(0).poisson(9, 5000), pd.date_range("2018-01-03", periods=5000, freq=pace))
    expected = visits.resample(rule, label="left", closed="left").sum()
    points = scan(visits, every=every).points
    assert points["value"].tolist() == expected.tolist() and points["time"].tolist() == expected.index.tolist()


@pytest.mark.parametrize("every", ["0h", "1.5mo", "ms", "", 7, "-1d", "999999999y"])
def test_what_is_no_span_is_refused(every):
    with pytest.raises(InputError, match="`every=` takes"):
        scan(traffic(), every=every)


def visitors(factors=None):
    rng, counts = np.random.default_rng(0), traffic(70, level=300, factors=factors)["visits"]
    rows = [
        (day(n), f"u{u}", rng.choice(["a", "b", "c"]))
        for n, k in enumerate(counts)
        for u in rng.choice(2000, k, False)
        for _ in "ab"
    ]
    return pl.DataFrame([*rows, (day(3), None, "a")], ["date", "user", "page"], orient="row")


@pytest.mark.parametrize(("options", "period"), [({}, "1d"), ({"every": "week"}, "1w"), ({"segments": "page"}, "1d")])
def test_distinct_values_are_counted_once_in_each_period(options, period):
    table = visitors()
    expected = table.drop_nulls().group_by(pl.col("date").dt.truncate(period)).agg(pl.n_unique("user")).sort("date")
    keys = ["page"] * ("segments" in options)
    assert total(scan(table, distinct="user", **options), "user", *keys) == expected["user"].to_list()


def test_a_segment_has_its_own_distinct_count():
    table = (
        visitors()
        .with_row_index()
        .filter((pl.col("page") != "b") | (pl.col("date") != day(50)) | (pl.col("index") % 9 == 0))
    )
    for role in "segments", "by":
        result = scan(table.drop("index"), distinct="user", **{role: "page"})
        assert lines(result, "page", "start", "actual")[0] == (
            "b",
            day(50),
            table.filter(page="b", date=day(50))["user"].n_unique(),
        )
    assert "distinct user" in repr(result)


def access_log(days, rows=30_000):
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(0, days * 86_400, rows))
    is_broken = (seconds >= 0.5 * days * 86_400) & (seconds < 0.53 * days * 86_400)
    statuses = np.where(rng.random(rows) < np.where(is_broken, 0.7, 0.05), 500, 200)
    stamps = (datetime(2024, 1, 1) + timedelta(seconds=int(second)) for second in seconds)
    line = '192.0.2.1 - - [{:%d/%b/%Y:%H:%M:%S} +0000] "GET /p{} HTTP/1.1" {} 512 "-" "curl/8"\n'
    return "".join(map(line.format, stamps, rng.integers(0, 3, rows), statuses))


@pytest.mark.parametrize(("days", "period"), [(1, "15 minutes"), (5, "hour"), (90, "day")])
def test_a_log_is_counted_by_a_fitting_period(days, period):
    result = scan(io.StringIO(access_log(days)))
    assert noted(result, f"summed by {period}") and result.points["value"].sum() == 30_000
    assert set(result.points["metric"]) == {"rows"}


def test_a_log_is_split_by_status_or_path():
    log = access_log(5)
    for role in "segments", "by":
        assert (500, "spike") in lines(scan(io.StringIO(log), **{role: "status"}), "status", "kind")
        assert lines(scan(io.StringIO(log), **{role: "path"})) == []
    assert scan(io.StringIO(log), value="bytes").points["value"].sum() == 512 * 30_000
    assert scan(io.StringIO(log), distinct="path").points["value"].max() == 3
    assert compare(io.StringIO(log)).summary["metric"].to_list() == ["bytes"]


def weeks(last, name="date", first=6):
    values = [*np.random.default_rng(0).poisson(7000, 39), last]
    return pl.DataFrame({name: [day(first + 7 * n) for n in range(40)], "visits": values})


SUNDAY = 6 + 7 * 39


@pytest.mark.parametrize("options", [{}, {"segments": "page"}])
@pytest.mark.parametrize(
    ("name", "last", "later"), [("Week ending", 1000, 1), ("date", 200, 1), ("date", 3500, 1), ("date", 900, 5)]
)
def test_a_finished_week_that_is_stamped_at_its_end_is_judged(name, last, later, options):
    table = stacked(a=weeks(last, name), b=weeks(last, name)) if options else weeks(last, name)
    result = check(table, as_of=day(SUNDAY + later), **options)
    assert lines(result, "start") == [(day(SUNDAY),)] and "6 Oct 2024" in repr(result).splitlines()[-1]


@pytest.mark.parametrize(("last", "later"), [(700, 1), (2000, 1), (3000, 3), (2000, 4), (6000, 6)])
def test_a_week_that_began_on_sunday_is_not_judged_early(last, later):
    assert checked(weeks(last), as_of=day(SUNDAY + later)) == day(SUNDAY - 7)


def test_a_stamp_in_the_future_is_a_weeks_end():
    table = weeks(3000)
    table[38, "visits"] = 2500
    assert lines(check(table, as_of=day(SUNDAY - 4)), "start") == [(day(SUNDAY - 7),)]


def test_a_week_stamped_at_its_end_holds_the_days_before():
    table = weeks(7000, "Week ending").filter(pl.col("Week ending") != day(76))
    table[20, "visits"] = 20_000
    stamp = table["Week ending"][20]
    result = scan(table, events=[(stamp - timedelta(6), stamp - timedelta(1), "Sale")])
    assert lines(result, "start", "event") == [(stamp, "Sale"), (day(76), None)]
    assert explain(table, stamp - timedelta(3)).totals["actual"].item() == 20_000


@pytest.mark.parametrize("rule", ["ME", "QE"])
def test_months_and_quarters_stamped_at_their_end(rule):
    visits = pd.Series(
        np.random.default_rng(0).poisson(9000, 30), pd.date_range(end="2023-12-31", periods=30, freq=rule)
    )
    visits.iloc[-1] = 10
    assert check(visits, as_of="2024-01-01").incidents["start"].tolist() == [visits.index[-1]]
    assert not noted(scan(visits), "incomplete")


def google_weeks(factor=1, start=date(2023, 3, 5), days=483):
    rng, sums = np.random.default_rng(0), Counter()
    for when in (start + timedelta(n) for n in range(days)):
        first = date(when.year, 1, 1)
        week = when.year * 100 + ((when - first).days + first.isoweekday() % 7) // 7 + 1
        sums[week] += rng.poisson(1000 * (factor if abs((when - date(2024, 1, 3)).days) <= 3 else 1))
    return io.StringIO("Year week,Sessions\n" + "".join(f"{week},{value}\n" for week, value in sums.items()))


@pytest.mark.parametrize("every", [None, "week"])
def test_a_week_that_is_split_at_new_year_is_one(every):
    quiet = scan(google_weeks(), every=every)
    assert lines(quiet) == [] and quiet.points["value"].is_between(6500, 7500).all() and not noted(quiet, "incomplete")
    assert lines(scan(google_weeks(0.5), every=every), "kind", "start") == [("drop", date(2023, 12, 31))]


def test_an_export_that_ends_with_the_year_has_a_part_week():
    assert lines(scan(google_weeks(start=date(2022, 1, 1), days=730))) == []


def months(first, last):
    ranges = [(date(2023, m, 1), date(2023 + m // 12, m % 12 + 1, 1) - timedelta(1)) for m in range(1, 13)]
    ranges = [(date(2022, 12, 22), date(2022, 12, 31)), *ranges, (date(2024, 1, 1), date(2024, 1, 12))]
    rng, factors = np.random.default_rng(0), [first, *[1] * 12, last]
    rows = (
        f"{a} - {b},{rng.poisson(9000 * f * ((b - a).days + 1))}" for (a, b), f in zip(ranges, factors, strict=True)
    )
    return io.StringIO("\n".join(["Month,Impressions", *rows]))


def test_part_months_are_no_incident_unless_they_collapse():
    assert lines(scan(months(1, 1))) == lines(scan(DATA / "exports" / "months_with_part_first_long.csv")) == []
    assert noted(scan(months(1, 1)), "2 periods are incomplete")
    assert lines(scan(months(1, 0.2)), "start") == lines(check(months(1, 0.2)), "start") == [(date(2024, 1, 1),)]
    assert lines(scan(months(0.02, 1)), "start") == [(date(2022, 12, 22),)]


def test_rows_can_be_a_list_whatever_their_dates():
    rng = np.random.default_rng(0)
    placed = pl.Series(rng.integers(1_736_000_000, 1_736_090_000, 900) * 1000).cast(pl.Datetime("ms"))
    orders = pl.DataFrame({"placed": placed, "amount": [*rng.normal(60, 8, 899).round(2), 900]})
    assert lines(scan(orders, time=False), "start")[0] == (899,)
    for table in orders, orders.with_columns(placed=pl.Series([day(n) for n in rng.integers(0, 90, 900).tolist()])):
        assert compare(table).outliers.select("row", "time").row(0) == (899, table["placed"][899])
    with pytest.raises(InputError, match="`time=False`"):
        scan(orders)
