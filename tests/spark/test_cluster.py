"""On a real cluster, the verbs give what the local ones give for the same rows."""

from datetime import date, datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from invented import day, noted, stacked, traffic
from polars.testing import assert_frame_equal

import offbeat
from benchmarks.lists import before_and_after
from benchmarks.site import scaled, simulate_site
from offbeat import InputError
from offbeat.verbs.loading import load
from offbeat.verbs.options import TableOptions

ZONE = "Europe/Madrid"
TABLES = {"compare": ("outliers", "summary", "points"), "scan": ("incidents", "points", "components")}

ORDERED = ("outliers", "incidents", "stories", "trends")


def to_spark(spark, table):
    from pyspark.sql.pandas.types import from_arrow_schema

    rows = table.rename({name: f"c{i}" for i, name in enumerate(table.columns)}).to_arrow()
    return spark.createDataFrame(rows, from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)).toDF(*table.columns)


def assert_same(found, expected, ordered=False):
    assert found.columns == expected.columns
    plain = [f"c{i}" for i in range(expected.width)]
    found = pl.DataFrame(found.toDF(*plain).toArrow())
    found = found.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone(ZONE))
    expected = expected.rename(dict(zip(expected.columns, plain, strict=True)))
    assert_frame_equal(found, expected, check_row_order=ordered, rel_tol=1e-9)


def both(spark, verb, table, tables=None, **options):
    """The results on Spark and here, once their tables are shown to be equal."""
    remote = getattr(offbeat.spark, verb)(to_spark(spark, table), buckets=3, **options)
    local = getattr(offbeat, verb)(table, **options)
    for name in tables or TABLES[verb]:
        assert getattr(local, name).height
        assert_same(getattr(remote, name), getattr(local, name), ordered=name in ORDERED)
    return remote, local


def site(count=8):
    """Pages of unequal length in shuffled rows, each with a spike and a drop."""
    pages = {f"/p{i}": traffic(140 - i % 9, i, 300 * (i + 1), factors={20 + i % 9: 3, 60: 0.3}) for i in range(count)}
    return stacked(**pages).sample(fraction=1, shuffle=True, seed=0)


def with_ctr(table):
    views = table["visits"] * 20 + np.random.default_rng(0).integers(0, 4000, table.height)
    return table.with_columns(views=views, ctr=table["visits"] / views)


def test_lists_of_two_periods(spark):
    table = before_and_after(np.random.default_rng(0), 600, least=200).with_columns(site=pl.int_range(600) % 3)
    table = table.with_columns(table["Current Clicks"].clone().scatter(table["Previous Clicks"].arg_max(), 0))
    remote, _ = both(spark, "scan", table, ["incidents", "points"], by="site")
    assert noted(remote, "two periods")


def test_what_columns_and_rows_mean(spark):
    table = site(4).sort("date").with_columns(pl.col("visits").cum_sum().over("page"))
    strayed = pl.concat([table, table[:1].with_columns(date=date(2999, 1, 1))])
    stopped = strayed.filter((pl.col("page") != "/p1") | (pl.col("date") < day(130)))
    remote, _ = both(spark, "scan", stopped, by="page", delay="1d", timezone="Asia/Tokyo")
    assert noted(remote, "Running totals") and noted(remote, "2999-01-01")
    long = with_ctr(site(4)).unpivot(["visits", "ctr"], index=["date", "page"], variable_name="metric")
    both(spark, "scan", long, ["components"], by="page", every="2d")
    visitors = site(3).select("date", "page", user=pl.int_ranges(pl.col("visits") // 10)).explode("user")
    both(spark, "scan", visitors, by="page", distinct="user")


def shops():
    """Revenue falls with the orders in some shops and alone in others, and two shops are slowly fading."""
    tables = {}
    for i in range(6):
        fade = np.exp(-np.arange(400) / 700 * (i % 3 == 0))
        sessions = traffic(400, i, 9000 * (i + 1), factors={100 + i: 2})["visits"] * fade
        rng, is_hit = np.random.default_rng(i), np.arange(400) // 3 == 100
        orders = rng.binomial(sessions.cast(pl.Int64), np.where(is_hit & (i % 2 == 0), 0.02, 0.05))
        revenue = orders * rng.normal(np.where(is_hit & (i % 2 == 1), 25, 60), 1)
        columns = {"sessions": sessions.round(), "orders": orders, "revenue": revenue}
        tables[f"s{i}"] = traffic(400).select("date", **columns)
    return stacked("shop", **tables)


@pytest.mark.parametrize("value", [None, "revenue"])
def test_stories_and_trends(spark, value):
    remote, local = both(spark, "scan", shops(), ["incidents", "stories", "trends"], by="shop", value=value)
    assert local.stories["driver"].drop_nulls().n_unique() > 1
    remote.unpersist()
    assert not any(table.storageLevel.useMemory for table in remote._cached)


@pytest.mark.parametrize(
    "options",
    [
        {"direction": "down", "min_impact": 500},
        {"since": day(24), "min_change": 1, "severity": "major"},
        {"treat": {"visits": "average"}, "every": "2d"},
        {"events": pl.DataFrame({"date": [day(60), day(21)], "name": ["Release", "Sale"], "page": ["/p3", "/p1*"]})},
        {"as_of": day(61), "delay": "1d"},
    ],
    ids=lambda options: " ".join(options),
)
def test_options_change_the_incidents_as_they_do_locally(spark, options):
    remote, local = both(spark, "scan", site(), ["incidents"], by="page", **options)
    assert not local.incidents.equals(offbeat.scan(site(), by="page").incidents)
    assert {note for note in local.notes if "by the filters" in note} <= set(remote.notes)


def test_as_of_keeps_holidays_and_stopped_series_and_drops_later_ones(spark):
    start = date(2023, 10, 2)
    late = {f"late{i}": traffic(30, i, start=day(100)) for i in range(8)}
    table = stacked(a=traffic(200, start=start, factors={91: 0.4}), stopped=traffic(128, start=start), **late)
    remote, local = both(spark, "scan", table, ["incidents"], by="page", as_of=day(40), holidays="US")
    assert "New Year's Day" in local.incidents["event"]
    assert "missing" in local.incidents.filter(page="stopped")["kind"]
    assert remote.skipped.count() == 0
    assert not noted(remote, "left out")


def test_stacked_metrics_are_ranked_alike_where_a_bucket_lacks_one(spark):
    long = shops().unpivot(["sessions", "orders"], index=["date", "shop"], variable_name="metric")
    long = long.filter((pl.col("shop") == "s0") | (pl.col("metric") == "sessions"))
    both(spark, "scan", long, ["incidents"], by="shop")


def test_lists_take_filters_and_the_columns_that_predict_them(spark):
    rng = np.random.default_rng(0)
    shown = rng.integers(500, 50_000, 600)
    clicks = rng.binomial(shown, np.where(np.arange(600) % 50, 0.05, [0.005, 0.2, 0.01] * 200))
    table = pl.DataFrame({"clicks": clicks, "impressions": shown}).with_columns(
        site=pl.int_range(600) % 4, query="q" + pl.int_range(600).cast(pl.String)
    )
    both(spark, "scan", table, ["incidents", "stories"], by="site", value="clicks", direction="down")


def test_events_in_a_table_with_no_time(spark):
    table = stacked(**{f"/p{i}": traffic(140, i, factors={50: 3}) for i in range(4)}).drop("date")
    _, local = both(spark, "scan", table, ["incidents", "stories"], by="page", period=7, events={50: "Sale"}, since=9)
    assert "Sale" in local.incidents["event"]


def test_two_periods_in_rows_are_refused(spark):
    table = site(4).filter(pl.col("date") < day(2)).with_columns(query=pl.lit("a"))
    table = pl.concat([table, table.with_columns(query=pl.lit("b"))])
    named = table.with_columns(date=pl.when(date=day(0)).then(pl.lit("previous")).otherwise(pl.lit("current")))
    for data, segments in ((table, "query"), (named.rename({"date": "range"}), None)):
        with pytest.raises(InputError, match="side by side"):
            offbeat.spark.scan(to_spark(spark, data), by="page", segments=segments)


def test_compare(spark):
    events = spark.createDataFrame([(day(60), "Release")], "date date, name string")
    remote = offbeat.spark.compare(to_spark(spark, with_ctr(site())), by="page", events=events, k=2, buckets=3)
    local = offbeat.compare(with_ctr(site()), by="page", events={day(60): "Release"}, k=2)
    assert "Release" in local.outliers["event"]
    for name in TABLES["compare"]:
        assert_same(getattr(remote, name), getattr(local, name), ordered=name == "outliers")
    assert repr(remote).startswith(f"Comparison on Spark: {local.outliers.height} outliers in 8 series")


def test_scan_with_a_rate_gaps_events_and_holidays(spark):
    absent = [day(offset) for offset in (17, 40, 90, 101, 123)]
    table = with_ctr(site()).filter(~((pl.col("page") <= "/p2") & pl.col("date").is_in(absent)))
    remote, local = both(spark, "scan", table, by="page", holidays="US", events={day(60): "Release"}, false_alarms=2)
    assert "Release" in local.incidents["event"]
    assert "missing" in local.incidents["kind"]
    assert noted(local, "'ctr' is judged as a rate")
    gaps = [note for note in local.notes if "dates are absent" in note]
    assert len(gaps) == 1
    assert noted(remote, gaps[0].partition(": ")[2], "'/p0'; '/p1'; '/p2'")
    assert {note for note in local.notes if "'/p" not in note} <= set(remote.notes)
    assert len(remote.notes) == len(local.notes)


def test_equal_incidents_are_numbered_by_key_whatever_their_names_and_types(spark):
    twin = traffic(factors={50: 3}).rename({"date": "a.b", "visits": "value"})
    keys = [(None, 1), ("é", None), ("Z", 2), ("a", 1), ("a", 0), (None, None)]
    table = pl.concat(
        pl.DataFrame([*twin, pl.Series("^.*$", [a] * 140, pl.String), pl.Series("kind", [b] * 140, pl.Int32)])
        for a, b in keys
    )
    table = pl.DataFrame([*table, table["value"].cast(pl.Decimal(12, 2)).alias("`x` y")])
    _, local = both(spark, "scan", table, ["incidents", "points"], by=["^.*$", "kind"])
    assert local.incidents.columns[:3] == ["id", "^.*$", "kind_"]
    both(spark, "compare", table.rename({"kind": "k.`"}), ["outliers"], by=["^.*$", "k.`"])


def test_a_name_that_only_case_tells_from_ours_gets_an_underscore(spark):
    result = offbeat.spark.scan(
        to_spark(spark, site(2).rename({"page": "ID"}).with_columns(bucket=1)), by=["id", "bucket"]
    )
    assert {row.ID_ for row in result.incidents.select("ID_", "id").collect()} == {"/p0", "/p1"}
    assert result.points.columns[:2] == ["ID_", "bucket"]


def hourly(zone):
    """Five weeks around the night when Madrid's clocks went back."""
    times = pl.datetime_range(datetime(2024, 10, 7), datetime(2024, 11, 10, 23), "1h", time_zone=ZONE, eager=True)
    mean = 400 + 200 * np.sin(times.dt.hour().to_numpy() / 24 * 2 * np.pi)
    mean[600:603] *= 4
    times = times if zone else times.dt.replace_time_zone(None)
    pages = {f"/p{i}": pl.DataFrame({"at": times, "hits": np.random.default_rng(i).poisson(mean)}) for i in range(4)}
    return stacked(**pages)


@pytest.mark.parametrize("zone", [ZONE, None])
def test_a_clock_change_with_and_without_a_zone(spark, zone):
    both(spark, "scan", hourly(zone), ["incidents", "points"], by="page")


def test_days_are_those_of_the_session_zone(spark):
    _, local = both(spark, "scan", hourly(ZONE), ["points"], by="page", every="day", holidays="ES")
    assert (local.points["time"].dt.hour() == 0).all()


def test_text_is_read_alike_in_every_bucket(spark):
    """Alone, the short pages' dates could be month-first."""
    short = {f"/short{i}": traffic(10, i) for i in range(5)}
    table = pl.concat([site(1), stacked(**short)]).with_columns(pl.col("date").dt.strftime("%d/%m/%Y"))
    both(spark, "scan", table.with_columns(pl.col("visits").cast(pl.String)), ["points"], by="page", holidays="US")


def test_a_table_with_no_time(spark):
    table = site(4).select("page", "visits", query="q" + pl.int_range(pl.len()).cast(pl.String))
    both(spark, "compare", table, ["outliers"], by="page", methods=["hampel", "esd"])
    both(spark, "scan", table, ["incidents", "points"], by="page")


def test_segments_within_each_site(spark):
    sites = {f"s{i}": scaled(simulate_site(8, 70, i), 0.2, day(50), day(51), device="mobile") for i in range(3)}
    table = stacked("site", **sites)
    remote, local = both(
        spark, "scan", table, ["incidents", "stories", "points"], by="site", segments=["page", "device", "country"]
    )
    assert {note for note in local.notes if "segments were judged" in note} <= set(remote.notes)


def test_a_log_of_events_is_counted(spark):
    rng = np.random.default_rng(0)
    times = pl.Series(np.datetime64("2024-01-01", "us") + rng.integers(0, 60 * 86_400 * 10**6, 9000))
    both(
        spark,
        "scan",
        pl.DataFrame({"at": times, "page": rng.choice(list("abcd"), 9000)}),
        ["points"],
        by="page",
        every="day",
    )


def test_bad_series_become_notes_and_cost_no_others(spark):
    good = pl.concat([site(), stacked(empty=traffic().with_columns(visits=pl.lit(None, pl.Int64)))])
    good = good.cast({"date": pl.Datetime("us")})
    seconds = [datetime(year, 1, 1) + timedelta(seconds=i) for year in (1900, 2024) for i in range(50)]
    bad = stacked(
        twice=pl.concat([traffic(30), traffic(1)]).cast({"date": pl.Datetime("us")}),
        stray=pl.DataFrame({"date": seconds, "visits": range(100)}),
        undated=pl.DataFrame({"date": [None] * 2, "visits": [1, 2]}).cast({"date": pl.Datetime("us")}),
    )
    remote = offbeat.spark.scan(to_spark(spark, pl.concat([good, bad])), by="page", buckets=2)
    local = offbeat.scan(good, by="page")
    assert_same(remote.incidents, local.incidents, ordered=True)
    assert_same(remote.points, local.points)
    assert sorted(row[:2] for row in remote.skipped.collect()) == [("stray", 100), ("twice", 31)]
    assert noted(remote, "Series 'twice' was left out", "2024-01-01 appears twice", f"{good.height} and")
    assert noted(remote, "Series 'stray' was left out", "jumps from 1900-01-01")
    assert noted(remote, "Rows with no 'date' were left out: 2 of")
    assert noted(remote, "'empty'", "too few values")


def test_when_every_series_is_bad_the_cause_is_raised(spark):
    with pytest.raises(InputError, match=r"None of the 2 series can be judged.*appears twice"):
        offbeat.spark.compare(to_spark(spark, pl.concat([site(2), site(2)])), by="page")


def test_roles_and_rows_hold_beyond_the_sample(spark, tmp_path):
    """Many files, more rows than the sample, and a holiday in a year that a single short series has."""
    old = stacked(old=traffic(60, start=date(2019, 11, 4), factors={51: 0.4}))
    for i, part in enumerate(with_ctr(pl.concat([site(60), old])).iter_slices(3000)):
        part.write_parquet(tmp_path / f"{i}.parquet")
    data = spark.read.parquet(str(tmp_path))
    remote = offbeat.spark.scan(data, by="page", holidays="US", buckets=4)
    local = offbeat.scan(data.toArrow(), by="page", holidays="US")
    assert "Christmas Day" in local.incidents.filter(page="old")["event"]
    assert_same(remote.incidents, local.incidents, ordered=True)
    assert_same(remote.points, local.points)


def test_a_second_call_sees_changed_files(spark, tmp_path):
    counts = []
    for pages in (1, 2):
        site(pages).write_parquet(tmp_path / "site.parquet")
        counts.append(offbeat.spark.compare(spark.read.parquet(str(tmp_path)), by="page").summary.count())
    assert counts == [1, 2]


@pytest.mark.parametrize("own", [None, "1048576b"])
def test_the_sessions_limit_on_batches_is_left_as_it_was(spark, own):
    setting = "spark.sql.execution.arrow.maxBytesPerBatch"
    if own:
        spark.conf.set(setting, own)
    offbeat.spark.compare(to_spark(spark, site(2)), by="page")
    after = spark.conf.get(setting, None)
    spark.conf.unset(setting)
    assert after == own


def test_executors_use_one_thread_for_each_core_of_a_task(spark):
    from offbeat.spark.source import source, unpacked

    def threads(table):
        import os

        from offbeat import parallel

        counts = pl.thread_pool_size(), parallel.thread_count(), int(os.environ.get("OMP_NUM_THREADS", 0))
        return {"threads": pl.DataFrame({"page": "", "count": counts})}

    found = source(to_spark(spark, site()), "page", partial(load, options=TableOptions(by="page")), 3)
    assert {row["count"] for row in unpacked(found.spread(threads), "threads").collect()} == {1}


@pytest.mark.parametrize(
    ("verb", "options", "message"),
    [
        ("scan", {"by": None}, "`by=`"),
        ("scan", {"by": "pag"}, "did you mean 'page'"),
        ("scan", {"by": "tags"}, "array<int>"),
        ("scan", {"every": "fortnight"}, "`every=`"),
        ("scan", {"holidays": "Narnia"}, "no holidays"),
        ("scan", {"false_alarms": 0}, "`false_alarms=`"),
        ("scan", {"period": 100}, "140 values do not cover two periods"),
        ("scan", {"as_of": "2020-01-01"}, "starts after 2020-01-01"),
        ("scan", {"since": 3}, "`since=` takes a date"),
        ("scan", {"treat": "visit=sum"}, "did you mean 'visits'"),
        ("scan", {"sql": "select 1"}, "no meaning on Spark"),
        ("scan", {"buckets": 0}, "`buckets=`"),
        ("compare", {"methods": "guess"}, "no method 'guess'"),
        ("compare", {"threshold": -1}, "threshold"),
    ],
)
def test_bad_options_fail_on_the_driver(spark, verb, options, message):
    data = to_spark(spark, site(2)).selectExpr("*", "array(1) as tags")
    with pytest.raises(InputError, match=message):
        getattr(offbeat.spark, verb)(data, **{"by": "page"} | options)


def test_what_is_no_table_of_rows_is_refused(spark):
    with pytest.raises(InputError, match="Spark DataFrame"):
        offbeat.spark.scan(site(), by="page")
    with pytest.raises(InputError, match="empty"):
        offbeat.spark.scan(to_spark(spark, site(1)).limit(0), by="page")
