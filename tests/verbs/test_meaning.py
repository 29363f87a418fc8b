"""What a column holds: an amount, an average, a ratio, a running total, a key or several metrics."""

import io

import numpy as np
import polars as pl
import pytest
from invented import DATA, day, lines, noted, pages, scan, stacked, total, traffic

from offbeat import InputError, check, compare, explain
from offbeat.data import ratios
from offbeat.verbs.loading import load
from offbeat.verbs.options import Options


def rng(seed=0):
    return np.random.default_rng(seed)


def metrics(table, **options):
    return {metric.name: metric for metric in load(table, Options(**options)).metrics}


def weighted(table, by, name, weight):
    means = table.group_by(by).agg((pl.col(name) * pl.col(weight)).sum() / pl.col(weight).sum())
    return pytest.approx(means.sort(means.columns[0])[name].to_list())


SITE = pages(30).rename({"clicks": "views"})


@pytest.mark.parametrize("name", ["LCP", "time_on_page", "dwell", "Wartezeit", "x"])
@pytest.mark.parametrize(("level", "decimals"), [(2500, 0), (60, 0), (4.2, 2)])
def test_an_average_of_any_name_is_weighted_over_segments_and_periods(name, level, decimals):
    own = np.repeat(rng().lognormal(0, 0.25, 30), 90)
    table = SITE.with_columns(pl.Series(name, (level * own * rng(1).normal(1, 0.05, SITE.height)).round(decimals)))
    assert total(scan(table), name, "page") == weighted(table, "date", name, "views")
    one = table.filter(page="/f0/0").drop("page")
    assert total(scan(one, every="week"), name) == weighted(one, pl.col("date").dt.truncate("1w"), name, "views")


@pytest.mark.parametrize("name", ["time_on_page", "duration", "share", "x", "Umsatz"])
def test_what_grows_with_traffic_adds_up_whatever_its_name(name):
    table = SITE.with_columns((pl.col("views") * rng().normal(31.7, 3, SITE.height)).round(1).alias(name))
    assert metrics(table)[name].adds_up


@pytest.mark.parametrize(("name", "level"), [("errors", 50), ("Fehler", 3), ("signups", 400), ("Cost", 90)])
def test_counts_that_have_nothing_to_do_with_traffic_add_up(name, level):
    assert metrics(SITE.with_columns(pl.Series(name, rng().poisson(level, SITE.height))))[name].adds_up


def test_unrelated_series_side_by_side_add_up():
    table = traffic().select("date", Teapot=pl.col("visits") * np.arange(1, 141), Samovar=rng().integers(200, 300, 140))
    assert all(metric.adds_up for metric in metrics(table).values())


def test_an_average_with_no_weight_is_judged_as_a_plain_mean():
    table = SITE.select("date", "page", rank=rng().normal(8, 0.3, SITE.height))
    table = table.with_columns(pl.when(date=day(89)).then(pl.col("rank") * 2).otherwise("rank").alias("rank"))
    assert total(scan(table), "rank", "page") == pytest.approx(
        table.group_by("date").agg(pl.mean("rank")).sort("date")["rank"].to_list()
    )
    for result in scan(table), check(table):
        assert lines(result, "page", "start", "actual") == [(None, day(89), pytest.approx(16, rel=0.05))]
    assert explain(table, day(89)).totals["actual"].item() == pytest.approx(16, rel=0.05)
    assert scan(table).clean().columns == [*table.columns, "rank_original"]


@pytest.mark.parametrize("empty", [0, None])
@pytest.mark.parametrize("options", [{}, {"segments": "page"}, {"by": "page"}])
def test_a_day_with_no_weight_is_a_gap(empty, options):
    table = traffic(factors={50: 0}).select("date", Impressions="visits", Position=rng().normal(14, 0.3, 140))
    table[50, "Position"] = empty
    result = scan(stacked(a=table, b=table) if options else table, **options)
    assert set(lines(result, "metric", "kind")) == {("Impressions", "outage")}


def test_an_empty_average_beside_its_weight_is_missing():
    table = traffic().select("date", Impressions="visits", Position=rng().normal(14, 0.3, 140))
    table[139, "Position"] = None
    assert set(lines(check(stacked(a=table, b=table)), "metric", "kind")) == {("Position", "missing")}


def test_each_average_has_its_own_weight():
    table = traffic().select("date", Sessions="visits", Views=pl.col("visits") * 3 + 1, Orders=pl.col("visits") // 20)
    averages = {"Time on page": 60, "Bounce rate": 40, "Order value": 80, "Temperature": 20, "Revenue per order": 75}
    table = table.with_columns(pl.Series(name, rng(n).normal(n, 1, 140)) for name, n in averages.items())
    assert [metrics(table)[name].per for name in averages] == ["Views", "Sessions", "Orders", None, "Orders"]


def test_the_user_overrules():
    table = SITE.with_columns(LCP=rng().integers(2400, 2600, SITE.height))
    assert min(total(scan(table, treat={"lcp": "sum"}), "LCP", "page")) > 70_000
    assert max(total(scan(table, treat=["views=average"]), "views", "page")) < 1000
    assert (
        total(scan(traffic(), treat={"visits": "cumulative"}), "visits")[1:] == traffic()["visits"].diff()[1:].to_list()
    )
    for treat, message in ({"LPC": "sum"}, "no column 'LPC'"), ({"LCP": "mean"}, "sum, average or"), ("LCP", "LCP=av"):
        with pytest.raises(InputError, match=message):
            scan(table, treat=treat)


def test_units_and_directions():
    rows = (
        f"{day(n)},{50 + n},{2000 + n * n},{(50 + n) / (20 + n * n / 100):.2f},4.{n},€{n + 1}.5,0:01:{n + 10}"
        for n in range(30)
    )
    found = metrics(io.StringIO("\n".join(["Date,Clicks,Impressions,CTR,Position,Avg. CPC,Load time", *rows])))
    assert [metric.unit for metric in found.values()] == [None, None, "%", None, "€", "s"]
    assert [name for name, metric in found.items() if metric.lower_is_better] == ["Position", "Avg. CPC", "Load time"]
    assert [name for name, metric in found.items() if metric.is_position] == ["Position"]


def test_a_ratio_is_found_among_many_columns_with_work_in_step(monkeypatch):
    views = rng().poisson(5000, (300, 60))
    clicks = rng(1).binomial(views, 0.05)
    blocks = {"clicks": clicks, "views": views, "ctr": (100 * clicks / views).round(2)}
    sample = {f"{name} s{n}": line * 1.0 for name, block in blocks.items() for n, line in enumerate(block)}
    tried, search = [], ratios._best_pair
    monkeypatch.setattr(ratios, "_best_pair", lambda *given: tried.append(len(given[2])) or search(*given))
    assert ratios.find_ratios(sample) == {f"ctr s{n}": (f"clicks s{n}", f"views s{n}", 100) for n in range(300)}
    assert len(tried) == 300 and max(tried) < 40


def test_a_ratio_of_two_sums_of_money():
    cost, revenue = rng().normal(500, 60, 140).round(2), rng(1).normal(2000, 300, 140).round(2)
    found = metrics(traffic().select("date", Cost=cost, Revenue=revenue, ROAS=(revenue / cost).round(2)))
    assert [(metric.top, metric.per) for metric in found.values()] == [(None, None), (None, None), ("Revenue", "Cost")]


@pytest.mark.parametrize(
    ("name", "codes"), [("status", [200, 301, 404]), ("store", [7, 12, 31]), ("shop_id", [1, 2, 3])]
)
def test_numbers_that_tell_rows_apart_are_keys(name, codes):
    parts = traffic(), traffic(seed=1, level=300), traffic(seed=2, level=500, factors={70: 4})
    table = pl.concat(part.with_columns(pl.lit(code).alias(name)) for part, code in zip(parts, codes, strict=True))
    for options in {}, {"value": "visits"}, {"every": "day"}:
        assert lines(scan(table, **options), name, "metric", "start") == [(codes[2], "visits", day(70))]
    assert compare(table).outliers[name][0] == codes[2]


def test_statuses_and_serial_numbers_are_no_metrics_in_a_list_or_a_log():
    crawl = pl.DataFrame(
        {"Status": rng().choice([200, 404], 60), "Order no": range(500, 560), "Words": rng().poisson(900, 60)}
    )
    assert list(metrics(crawl)) == ["Words"] and list(metrics(crawl, value="Status")) == ["Status"]
    log = pl.DataFrame(
        {"date": [day(n // 9) for n in range(540)], "quantity": rng().integers(1, 4, 540), "status": 200}
    )
    assert list(metrics(log, every="day")) == ["quantity"]


WIDE = traffic(factors={30: 3}).select(
    "date", sessions=pl.col("visits") * 1.0, bounce_rate=rng().normal(0.4, 0.01, 140) + 0.5 * (np.arange(140) == 70)
)


@pytest.mark.parametrize("key", ["metric", "name"])
@pytest.mark.parametrize("options", [{}, {"every": "week"}, {"segments": "country"}, {"by": "country"}])
def test_stacked_metrics_are_judged_as_columns_would_be(key, options):
    wide = stacked("country", de=WIDE, fr=WIDE) if "country" in options.values() else WIDE
    long = wide.unpivot(
        ["sessions", "bounce_rate"], index=set(wide.columns) - {"sessions", "bounce_rate"}, variable_name=key
    )
    found, expected = (scan(table, **options).points.sort("metric", maintain_order=True) for table in (long, wide))
    assert found["value"].to_list() == pytest.approx(expected["value"].to_list())


def test_stacked_metrics_keep_their_rows():
    long = WIDE.unpivot(index="date", variable_name="metric").sample(fraction=1, shuffle=True, seed=0)
    result = scan(long)
    assert long[result.points["row"]].rows() == result.points.select("time", "metric", "value").rows()
    cleaned = result.clean()
    changed = cleaned.filter(pl.col("value") != pl.col("value_original")).sort("date")
    assert changed.select("date", "metric").rows() == [(day(30), "sessions"), (day(70), "bounce_rate")]
    assert changed["value"].to_list() == pytest.approx([1120, 0.4], rel=0.1)
    assert result.clean("drop").height == 278


def test_semrush_names_its_metrics_in_a_column():
    assert lines(scan(DATA / "exports" / "wide_with_summary.csv"), "metric", "kind")[0] == ("Organic Traffic", "drop")


def test_parts_of_one_metric_stay_segments():
    table = stacked("channel", **{"Organic traffic": traffic(), "Paid traffic": traffic(seed=1)})
    assert load(table.rename({"visits": "value"}), Options()).segments == ("channel",)


def running(name="rows", **keywords):
    return traffic(**keywords).select("date", (pl.col("visits").cum_sum() + 500_000).alias(name))


@pytest.mark.parametrize("name", ["followers", "rows_total", "x"])
def test_a_running_total_is_judged_by_its_increments(name):
    result = scan(running(name, factors={50: 4, 100: 0}).reverse())
    assert lines(result, "kind", "start") == [("spike", day(50)), ("outage", day(100))]
    assert total(result, name)[1:] == traffic(factors={50: 4, 100: 0})["visits"][1:].to_list()
    assert f"change in {name}" in repr(result) and not noted(result, "absent")


def test_running_totals_of_segments_over_a_gap_and_by_week():
    table = stacked(a=running(), b=running(seed=1, factors={50: 4}))
    assert lines(scan(table), "page", "start") == lines(scan(table, by="page"), "page", "start") == [("b", day(50))]
    gapped = running().filter(~pl.col("date").is_in([day(57), day(58)]))
    assert "spike" not in scan(gapped).incidents["kind"]
    assert total(scan(running(), every="week"), "rows")[1] == traffic()["visits"][7:14].sum()


def test_a_total_for_the_month_starts_again_but_a_collapse_is_seen():
    to_date = traffic().with_columns(pl.col("visits").cum_sum().over(pl.col("date").dt.month()))
    assert total(scan(to_date), "visits")[1:] == traffic()["visits"][1:].to_list()
    emptied = running()
    emptied[139, "rows"] = 900
    assert not check(emptied).passed and check(emptied).incidents["impact"][0] < 0


@pytest.mark.parametrize(
    "values", [np.arange(140) * 50 + rng().integers(0, 40, 140), np.arange(140), np.arange(140) // 50]
)
def test_steady_growth_is_no_running_total(values):
    assert total(scan(traffic().with_columns(visits=values)), "visits") == values.tolist()


def bulk_export(sums="sum_position"):
    count, random = 60 * 400, rng()
    table = pl.DataFrame(
        {
            "data_date": [day(n // 400) for n in range(count)],
            "site_url": "sc-domain:example.com",
            "url": random.choice([f"https://example.com/{n}" for n in range(6)], count),
            "query": pl.Series([None, "tea", "cups", "total"]).gather(random.integers(0, 4, count)),
            "country": random.choice(["usa", "gbr"], count),
            "search_type": "WEB",
            "device": random.choice(["MOBILE", "DESKTOP"], count),
            "is_amp_story": random.random(count) < 0.1,
            "impressions": random.poisson(30, count) + 1,
        }
    )
    place = pl.when(data_date=day(45), device="MOBILE").then(20).otherwise(6) + random.normal(0, 1, count)
    return table.with_columns(
        (place * pl.col("impressions")).cast(int).alias(sums),
        is_anonymized_query=pl.col("query").is_null(),
        clicks=random.binomial(table["impressions"], 0.05),
    )


@pytest.mark.parametrize("sums", ["sum_position", "sum_top_position"])
def test_search_consoles_bulk_export_needs_no_options(sums, tmp_path):
    (table := bulk_export(sums)).write_csv(path := tmp_path / "export.csv")
    daily = (
        table.group_by("data_date")
        .agg(pl.sum("clicks"), position=pl.sum(sums) / pl.sum("impressions") + 1)
        .sort("data_date")
    )
    result, keys = scan(path), ("url", "query", "country", "device")
    assert set(result.points["metric"]) == {"clicks", "impressions", "position"}
    assert total(result, "clicks", *keys) == daily["clicks"].to_list()
    assert total(result, "position", *keys) == pytest.approx(daily["position"].to_list())
    assert ("position", "MOBILE", day(45)) in lines(result, "metric", "device", "start")
    assert lines(scan(path, value="position", by="device"), "device", "start") == [("MOBILE", day(45))]
    assert compare(path).summary["n"][0] == table.height and check(path, value="clicks").points.height
    repaired = result.clean().filter(data_date=day(45), device="MOBILE")
    assert repaired[sums].sum() / repaired["impressions"].sum() == pytest.approx(6, abs=0.3)
