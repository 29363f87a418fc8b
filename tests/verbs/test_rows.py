"""What a row means: a subtotal, a stray, or one of each day's top rows."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from invented import day, lines, noted, pages, scan, stacked, total, traffic

from benchmarks.site import scaled, simulate_site
from offbeat import check, explain

COUNTRIES = stacked(
    "country", **{name: traffic(90, n, 300 * (n + 1)) for n, name in enumerate(["es", "fr", "cl", "pe"])}
)
CELLS = stacked("device", mobile=COUNTRIES, desktop=COUNTRIES.with_columns(pl.col("visits") // 3 + 1))


def summed(table, *kept, **labels):
    sums = table.group_by("date", *kept).agg(pl.sum("visits"))
    return sums.with_columns(pl.lit(label, pl.String).alias(key) for key, label in labels.items())


def daily(table, name="visits"):
    return table.group_by("date").agg(pl.sum(name)).sort("date")[name].to_list()


@pytest.mark.parametrize("label", ["Worldwide", "All", "", None, "Σ"])
@pytest.mark.parametrize("options", [{}, {"segments": "country"}, {"every": "day"}])
def test_a_subtotal_has_any_name(label, options):
    result = scan(pl.concat([COUNTRIES, summed(COUNTRIES, country=label)]), **options)
    assert total(result, "visits", "country") == daily(COUNTRIES) and noted(result, "sums of other rows")


@pytest.mark.parametrize("sets", [[("country",), ()], [("country",), ("device",), ()]], ids=["rollup", "cube"])
@pytest.mark.parametrize("segments", [None, ["country"], ["country", "device"]])
@pytest.mark.parametrize("unknown", [False, True])
def test_rollups_in_several_dimensions(sets, segments, unknown):
    cells = CELLS.with_columns(pl.col("device").replace("desktop", None)) if unknown else CELLS
    cells = pl.concat([cells, COUNTRIES.with_columns(pl.col("visits") // 7, device=pl.lit("tablet"))])
    table = pl.concat([cells, *(summed(cells, *kept) for kept in sets)], how="diagonal")
    assert total(scan(table, segments=segments), "visits", *(segments or ["country", "device"])) == daily(cells)


def test_regions_among_their_countries():
    europe, america = (COUNTRIES.filter(pl.col("country").is_in(some)) for some in (["es", "fr"], ["cl", "pe"]))
    regions = summed(europe, country="Europe"), summed(america, country="America"), summed(COUNTRIES, country="Earth")
    assert total(scan(pl.concat([COUNTRIES, *regions])), "visits", "country") == daily(COUNTRIES)


def test_subtotals_of_a_large_table_and_of_rounded_money():
    table = pages(300).with_columns(visits=pl.col("clicks") / 7).drop("clicks")
    whole = pl.concat([table, summed(table, page="Site")], how="diagonal").with_columns(pl.col("visits").round(2))
    assert total(scan(whole), "visits", "page") == pytest.approx(daily(table), rel=1e-4)


def test_a_total_that_is_no_exact_sum_is_a_series_of_its_own():
    world = summed(COUNTRIES, country="Worldwide").with_columns(pl.col("visits") + 400)
    points = scan(pl.concat([COUNTRIES, world])).points
    assert points["value"].max() == world["visits"].max() and points["country"].null_count() == 0


@pytest.mark.parametrize("label", ["total", "all", "Total"])
@pytest.mark.parametrize("place", [0, 20])
def test_a_query_called_total_is_a_query(label, place):
    table = pages(21).with_columns(pl.col("page").replace(f"/f0/{place}", label))
    assert total(scan(table), "clicks", "page") == daily(table, "clicks")


def test_a_subtotal_that_the_user_separates_is_judged():
    table = pl.concat([COUNTRIES, summed(COUNTRIES, country="Worldwide")])
    assert "Worldwide" in scan(table, by="country").points["country"]


@pytest.mark.parametrize("stray", [date(1970, 1, 1), date(2014, 3, 1), date(2204, 3, 1), date(9999, 12, 31)])
@pytest.mark.parametrize("options", [{}, {"by": "page"}, {"every": "week"}])
def test_a_stray_date_is_left_out_by_name(stray, options):
    table = stacked(a=traffic(factors={50: 4, 139: 0}), b=traffic(seed=1))
    strayed = pl.concat([table, table[:1].with_columns(date=stray)])
    for verb in scan, check:
        result = verb(strayed, **options)
        assert result.incidents.equals(verb(table, **options).incidents) and noted(result, "left out", str(stray))
    assert scan(strayed, **options).clean()[-1].select(table.columns).equals(strayed[-1])


def test_data_that_resumes_after_a_pause_is_no_stray():
    table = pl.concat([traffic(60), traffic(1, start=day(200))])
    assert scan(table).points["time"][-1] == day(200)


def noisy(count, seed, noise, level=9000):
    table, rng = pages(count, seed=seed, level=level), np.random.default_rng(seed)
    table = table.with_columns(clicks=rng.poisson(table["clicks"] * rng.lognormal(0, noise, table.height)))
    return table.with_columns(impressions=rng.poisson(table["clicks"] * np.repeat(rng.uniform(10, 40, count), 90) + 1))


def top(table, rows=100, *within):
    return table.sort("clicks", descending=True, maintain_order=True).group_by("date", *within).head(rows)


LISTED = [{}, {"by": "page"}, {"every": "week"}, {"by": "page", "every": "week"}]


@pytest.mark.parametrize("options", LISTED)
@pytest.mark.parametrize(("noise", "level"), [(0, 9000), (0.2, 90_000), (0.1, 300)])
def test_rows_below_the_cut_off_are_not_zero(options, noise, level):
    table = noisy(300, 1, noise, level)
    result = scan(top(table), **options)
    assert result.incidents.height <= scan(table, **options).incidents.height + 1 and noted(
        result, "top rows by 'clicks'"
    )
    assert not {"outage", "missing"} & set(result.incidents["kind"]) and not noted(result, "not flagged for appearing")
    assert not noted(result, "absent or empty")


@pytest.mark.parametrize("options", LISTED[:2])
@pytest.mark.parametrize("days", [(50, 52), (20, 89), (89, 89)])
def test_a_large_page_that_leaves_the_list_has_fallen(options, days):
    gone = (pl.col("page") == "/f2/2") & pl.col("date").is_between(*map(day, days))
    table = top(noisy(300, 2, 0.05).filter(~gone))
    result = (check if days[0] == 89 else scan)(table, value="clicks", **options)
    first = result.incidents.row(0, named=True)
    assert (first["page"], first["start"]) == ("/f2/2", day(days[0])) and -1 < first["change"] < -0.8
    assert "missing" not in result.incidents["kind"]


@pytest.mark.parametrize("options", LISTED[:2])
def test_in_another_metric_than_the_ranked_one_it_is_missing(options):
    table = top(noisy(300, 2, 0.05).filter((pl.col("page") != "/f2/2") | (pl.col("date") < day(89))))
    assert ("/f2/2", "missing") in lines(check(table, value="impressions", **options), "page", "kind")


def test_the_total_of_a_list_is_the_sum_of_its_rows():
    table = top(noisy(300, 3, 0.1))
    assert total(scan(table), "clicks", "page") == daily(table, "clicks")
    assert explain(table, day(80), value="clicks").totals["actual"].item() == daily(table, "clicks")[80]


@pytest.mark.parametrize("options", [{"by": "site", "segments": "page"}, {"by": ["site", "page"]}, {}])
def test_each_site_has_its_own_cut_off(options):
    table = top(stacked("site", a=noisy(200, 4, 0.05), b=noisy(200, 5, 0.05, 200_000)), 60, "site")
    assert scan(table, value="clicks", **options).incidents.height <= 1


def test_a_list_of_several_dimensions_is_judged_by_some():
    site = simulate_site(pages=200, days=120)
    table = top(site, 500)
    assert scan(table, segments="page").incidents.height <= 3
    table = scaled(table, 2, day(60), day(60), device="mobile")
    assert lines(scan(table, value="clicks", segments="device"), "device", "actual") == [
        ("mobile", table.filter(date=day(60), device="mobile")["clicks"].sum())
    ]


def test_a_small_page_that_takes_off_is_seen():
    table = noisy(300, 6, 0.05)
    table = table.with_columns(clicks=pl.when(page="/f0/100", date=day(60)).then(2000).otherwise("clicks"))
    assert ("/f0/100", "spike", day(60)) in lines(scan(top(table), value="clicks"), "page", "kind", "start")


def test_rows_that_are_absent_because_they_are_zero_have_no_cut_off():
    assert not noted(scan(noisy(300, 7, 0.1, 200).filter(pl.col("clicks") > 0)), "top rows")
