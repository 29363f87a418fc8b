import json
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from invented import DATA, EXAMPLES, day, lines, noted, scan, stacked, traffic

import offbeat
from offbeat import InputError

EXPORTS = [e for e in json.loads((DATA / "exports" / "expected.json").read_text("utf-8")) if "refuse" not in e]
EDGES = json.loads((DATA / "reference" / "edge_cases.json").read_text("utf-8"))
EDGES = {case["name"]: case for case in (EDGES if isinstance(EDGES, list) else EDGES["cases"])}


def hourly(start, hours=24 * 28, zone=None):
    times = pl.Series("time", [start + timedelta(hours=hour) for hour in range(hours)])
    times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else times
    busy = np.where(times.dt.hour().is_between(9, 17).to_numpy(), 2000, 300)
    return pl.DataFrame({"time": times, "visits": np.random.default_rng(1).poisson(busy)})


@pytest.mark.parametrize(("name", "days"), [("sessions.csv", [45, 120, 200, 300, 350]), ("ctr.csv", [11, 18])])
def test_the_examples(name, days):
    assert sorted(lines(offbeat.scan(EXAMPLES / name), "start", "end")) == [(one, one) for one in days]


@pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export["file"])
def test_an_exports_planted_anomaly_comes_first(export):
    first = offbeat.scan(DATA / "exports" / export["file"]).incidents.filter(metric=export["metric"]).row(0, named=True)
    assert first["start"].isoformat() == export["anomaly_time"]


def test_incidents_are_events_ranked_by_impact():
    result = scan(traffic(200, factors={30: 2.2, range(60, 63): 0.02, range(150, 200): 0.6}))
    assert lines(result) == [
        ("shift_down", day(150), day(199)),
        ("outage", day(60), day(62)),
        ("spike", day(30), day(30)),
    ]
    assert lines(result, "id", "ongoing") == [(1, True), (2, False), (3, False)]
    outage, points = result.incidents.row(1, named=True), result.points.filter(incident=2)
    assert outage["actual"] == points["value"].sum()
    assert outage["impact"] == pytest.approx(points["value"].sum() - points["expected"].sum())
    assert outage["change"] == pytest.approx(-0.98, abs=0.01)
    parts = result.components.select(pl.col("trend") + pl.col("season") + pl.col("remainder")).to_series()
    assert parts.to_list() == pytest.approx(result.points["value"].to_list())


def test_a_quiet_series_says_so():
    result = scan(traffic())
    assert result.incidents.is_empty() and "Nothing unusual" in repr(result)
    assert result.incidents.schema == scan(traffic(factors={9: 5})).incidents.schema


def test_reference_cases_with_a_season():
    with pytest.raises(InputError, match="10 values do not cover two periods of 7"):
        scan(EDGES["too_few_periods"]["values"], period=7)
    absent = offbeat.scan(pl.DataFrame(EDGES["absent_days"]["table"]), period=7)
    assert absent.points.filter("flagged").select("row", "time").rows() == [(35, date(2024, 2, 8))]
    assert absent.incidents.filter(kind="missing")["start"].sort().to_list() == [date(2024, 1, 11), date(2024, 1, 31)]
    points = offbeat.scan(EDGES["seasonal_missing_value"]["values"], period=7).points
    assert (points["flagged"].arg_true().to_list(), points["value"].is_null().arg_true().to_list()) == ([40], [17])


def test_a_gap_is_missing_and_is_no_zero():
    result = scan(traffic().filter(~pl.col("date").is_between(day(40), day(44))))
    assert lines(result) == [("missing", day(40), day(44))] and result.points.height == 135


def test_weekdays_alone_are_no_gaps():
    result = scan(traffic(factors={50: 0.4}).filter(pl.col("date").dt.weekday() < 6))
    assert lines(result) == [("drop", day(50), day(50))] and not noted(result, "absent")


def test_today_is_noted_and_not_judged():
    result = scan(traffic(start=date.today() - timedelta(139), factors={139: 0.3}))
    assert lines(result) == [] and noted(result, "incomplete", str(date.today()))
    assert result.points["value"][-1] > 0


def test_each_series_has_its_own_step():
    daily = traffic(factors={70: 3}).with_columns(pl.col("date").cast(pl.Datetime("us")))
    hours = hourly(datetime(2024, 1, 1)).rename({"time": "date"})
    result = scan(stacked(daily=daily, hours=hours), by="page")
    assert lines(result, "page", "start") == [("daily", datetime(2024, 3, 11))]
    assert noted(result, "'hours'", "1 hour") and noted(result, "'daily'", "1 day")


@pytest.mark.parametrize("start", [datetime(2024, 3, 15), datetime(2024, 10, 12)])
@pytest.mark.parametrize("keep_zone", [True, False])
def test_a_clock_change_is_nothing_unusual(start, keep_zone):
    table = hourly(start, zone="Europe/Berlin")
    table = table if keep_zone else table.with_columns(pl.col("time").dt.replace_time_zone(None))
    result = scan(table)
    assert lines(result) == [] and not noted(result, "absent")
    assert result.points["time"].equals(table["time"])
    assert lines(scan(stacked(a=table, b=table), segments="page")) == []


def test_a_spike_in_the_repeated_hour_is_found():
    table = hourly(datetime(2024, 10, 12), zone="Europe/Berlin")
    second = 15 * 24 + 1
    assert table["time"][second].hour == table["time"][second - 1].hour
    table[second, "visits"] = 5000
    assert scan(table).points.filter("flagged").select("row", "incident").rows() == [(second, 1)]


def test_february_is_no_drop():
    daily = traffic(547, level=100_000).with_columns(visits=np.random.default_rng(0).poisson(100_000, 547))
    months = daily.group_by(pl.col("date").dt.truncate("1mo")).sum().sort("date")
    assert lines(scan(months)) == []
    months[9, "visits"] = months[9, "visits"] * 9 // 10
    assert lines(scan(months), "start", "actual") == [(date(2024, 10, 1), months[9, "visits"])]


def test_weeks_are_summed_and_partial_ones_not_judged():
    table = traffic(7 * 30 + 3, factors={range(70, 77): 0.5}).slice(2).filter(pl.col("date") != day(143))
    result = scan(table, every="week")
    assert lines(result, "kind", "start", "actual") == [
        ("drop", day(70), table["visits"][68:75].sum()),
        ("missing", day(140), table["visits"][138:144].sum()),
    ]
    assert noted(result, "3 periods are incomplete", "2024-01-01", str(day(140)), str(day(210)))


def test_a_log_of_events_becomes_a_series():
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(0, 60 * 86400, 12_000))
    seconds = seconds[seconds // 86400 != 40]
    log = pl.DataFrame(
        {
            "at": np.datetime64("2024-01-01", "ms") + seconds.astype("m8[s]"),
            "page": rng.choice(list("abc"), len(seconds)),
        }
    )
    assert lines(scan(log, every="day"), "kind", "start", "actual") == [("outage", datetime(2024, 2, 10), 0)]
    with pytest.raises(InputError, match="every="):
        scan(log)


def with_rate(table):
    rng = np.random.default_rng(3)
    table = table.select("date", impressions=pl.col("visits") * 10)
    table = table.with_columns(clicks=rng.binomial(table["impressions"], 0.04))
    table[20, "impressions"], table[20, "clicks"], table[90, "clicks"] = 2, 1, table[90, "clicks"] // 3
    return table.with_columns(ctr=(100 * pl.col("clicks") / pl.col("impressions")).round(2))


@pytest.mark.parametrize(
    "options", [{"value": "ctr"}, {"value": "clicks", "per": "impressions"}, {"value": "ctr", "per": "impressions"}]
)
def test_a_rate_is_judged_with_its_denominator(options):
    assert lines(scan(with_rate(traffic()), **options)) == [("drop", day(90), day(90))]


def test_without_times_rows_keep_their_names():
    clicks = np.random.default_rng(0).lognormal(4, 0.5, 200).round()
    clicks[17] = 9000
    result = scan(pl.DataFrame({"page": [f"/p{i}" for i in range(200)], "clicks": clicks}))
    assert lines(result, "page", "start") == [("/p17", 17)] and noted(result, "ESD")


def test_jittered_stamps_keep_their_step():
    table = hourly(datetime(2024, 1, 1))
    jitter = pl.Series(np.random.default_rng(0).integers(-40, 40, table.height))
    result = scan(table.with_columns(pl.col("time") + pl.duration(seconds=jitter)))
    assert lines(result) == [] and noted(result, "1 hour") and not noted(result, "absent")


def test_sparse_days_keep_their_step():
    result = scan(traffic(400).sample(40, seed=2))
    assert noted(result, "1 day") and result.points.height == 40


def test_a_vast_jump_is_refused_by_name():
    times = [datetime(year, 1, 1) + timedelta(seconds=s) for year in (1900, 2024) for s in range(250)]
    with pytest.raises(InputError, match="jumps from 1900-01-01 00:04:09 to 2024-01-01"):
        scan(pl.DataFrame({"time": times, "hits": range(500)}))


def test_holidays_are_named_but_excuse_no_outage():
    table = traffic(366, factors={185: 0.6, 359: 0, 100: 0.6})
    events = dict(lines(scan(table, holidays="US"), "start", "event"))
    assert events == {date(2024, 7, 4): "Independence Day", date(2024, 12, 25): None, day(100): None}


def test_a_campaign_stays_out_of_the_baseline(tmp_path):
    (events := tmp_path / "events.csv").write_text(
        "Start;End;Name\n01.03.2024;24.03.2024;Spring sale\n15.04.2024;;Mail\n"
    )
    result = scan(traffic(factors={range(60, 84): 1.8, 105: 2}), events=events)
    assert lines(result, "kind", "start", "event") == [("spike", day(60), "Spring sale"), ("spike", day(105), "Mail")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holidays": "Germny"}, r"DE \(Germany\)"),
        ({"holidays": "US-XX"}, "no region 'XX'.*CA"),
        ({"events": pl.DataFrame({"date": [day(1)]})}, "no name"),
        ({"events": pl.DataFrame({"start": [day(5)], "end": [day(1)], "name": ["x"]})}, "before it starts"),
        ({"every": "fortnight"}, "hour, day, week, month"),
        ({"every": "hour"}, "without hours"),
        ({"false_alarms": 0}, "above 0"),
        ({"period": 1.5}, "whole number"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        scan(traffic(), **options)


@pytest.mark.parametrize("bad", ["soon,Sale", "2024-02-30,Sale", ",Sale", "2024-02-03,"])
def test_a_bad_events_file_names_the_line(tmp_path, bad):
    (events := tmp_path / "events.csv").write_text(f"date,name\n2024-03-01,Launch\n{bad}\n2024-01-05,Mail\n")
    with pytest.raises(InputError, match="line 3"):
        scan(traffic(), events=events)


@pytest.mark.parametrize("bad", ["Sale,,5", "Sale,soon,5", ",2024-02-03,5"])
@pytest.mark.parametrize("place", [0, 4, 12])
def test_an_events_file_that_reads_as_a_list_names_the_line_too(tmp_path, bad, place):
    rows = [f"Mail {n},{day(n * n % 97)},{n + 100}" for n in range(12)]
    rows.insert(place, bad)
    (events := tmp_path / "events.csv").write_text("\n".join(["name,date,budget", *rows]))
    with pytest.raises(InputError, match=rf"line {place + 2}\b"):
        scan(traffic(), events=events)


def test_a_week_that_the_export_cuts_short_is_not_judged(tmp_path):
    weeks = [f"{week:04},{5000 + week * 37 % 200}" for week in range(30)]
    lines_of_file = ["# Start date: 20240107", "# End date: 20240805", "Nth week,Users", *weeks, "0030,1400"]
    (export := tmp_path / "weeks.csv").write_text("\n".join(lines_of_file))
    result = scan(export)
    assert lines(result) == [] and noted(result, "incomplete", "2024-08-04")


def test_a_single_empty_weekend_is_no_outage():
    assert lines(offbeat.scan(traffic(10, factors={5: 0, 6: 0}))) == []
    assert lines(offbeat.scan(traffic(10, factors={2: 0})), "start") == [(day(2),)]


def test_metrics_that_are_fitted_together_get_what_each_would_alone():
    dates = traffic(300)["date"]
    columns = {
        "visits": traffic(300, 0, factors={70: 3})["visits"],
        "orders": traffic(300, 1, 400, factors={n: 0.997**n for n in range(300)})["visits"],
        "signups": traffic(300, 2, 200, factors={200: 0})["visits"].scatter([30, 31], None),
    }
    site = pl.DataFrame({"date": dates, **columns})
    table = stacked(a=site, b=site.with_columns(pl.col(*columns).reverse()))
    together = scan(table, by="page", holidays="US")
    for name in columns:
        alone = scan(table, name, by="page", holidays="US")
        for ours, theirs in ((together.incidents, alone.incidents), (together.trends, alone.trends)):
            ours, theirs = (each.drop("id", "story", strict=False) for each in (ours.filter(metric=name), theirs))
            assert sorted(ours.rows(), key=str) == sorted(theirs.rows(), key=str)
    assert {*together.incidents["kind"]} >= {"spike", "outage", "missing"} and "orders" in together.trends["metric"]
