import polars as pl
import pytest
from invented import day, lines, noted, scan, stacked, traffic

import offbeat
from benchmarks.site import scaled, simulate_site
from offbeat import InputError

DIMENSIONS = ["page", "device", "country"]
BOTH = ("clicks", "impressions")


@pytest.fixture(scope="module")
def site():
    return simulate_site(pages=60, days=180, seed=1)


def majors(result):
    return set(result.incidents.filter(severity="major").select(*DIMENSIONS, "kind", "start").rows())


def test_each_event_is_one_line_in_its_own_segment(site):
    site = scaled(site, 0.03, day(30), day(31))
    site = scaled(site, 3, day(60), day(62), device="desktop", country="fra")
    site = scaled(site, 0.4, day(120), page="/docs/*", device="mobile")
    site = site.filter(~((pl.col("page") == "/store/p002") & pl.col("date").is_between(day(90), day(94))))
    result = scan(site, value="clicks", segments=DIMENSIONS)
    assert set(lines(result, *DIMENSIONS, "kind", "start")[:4]) == {
        (None, None, None, "outage", day(30)),
        (None, "desktop", "fra", "spike", day(60)),
        ("/docs/*", "mobile", None, "shift_down", day(120)),
        ("/store/p002", None, None, "outage", day(90)),
    }
    assert result.incidents.height <= 6
    shown = set(result.points.select(DIMENSIONS).unique().rows())
    assert shown == {(None, None, None), *lines(result, *DIMENSIONS)}
    total = result.points.filter(pl.all_horizontal(pl.col(DIMENSIONS).is_null()))
    assert total["value"].sum() == site["clicks"].sum()
    assert result.points.filter("flagged")["incident"].null_count() == 0


def test_false_alarms_do_not_multiply():
    assert offbeat.scan(simulate_site(days=365, seed=2), value="clicks", segments=DIMENSIONS).incidents.height <= 4


def test_folders_come_from_full_urls(site):
    site = scaled(site, 0.3, day(70), day(70), page="/blog/*").with_columns(
        page="https://example.com" + pl.col("page") + "?a=b/c"
    )
    assert lines(scan(site, value="clicks", segments="page"), "page", "start")[0] == ("/blog/*", day(70))


def test_a_large_new_page_and_a_missing_day_are_incidents(site):
    site = site.filter((pl.col("page") != "/blog/p000") | (pl.col("date") >= day(100)), pl.col("date") != day(20))
    result = scan(site, value="clicks", segments=DIMENSIONS)
    assert majors(result) == {("/blog/p000", None, None, "shift_up", day(100)), (None, None, None, "missing", day(20))}
    assert result.incidents["start"].is_between(day(95), day(105)).sum() == 1


def test_a_small_new_page_is_only_noted(site):
    smallest = site.group_by("page").agg(pl.sum("clicks")).sort("clicks")["page"][0]
    site = site.filter((pl.col("page") != smallest) | (pl.col("date") >= day(100)))
    result = scan(site, value="clicks", segments=DIMENSIONS)
    assert smallest not in result.incidents["page"] and noted(result, "new", smallest)


def test_rates_and_averages_are_recomputed(site):
    site = scaled(site, 0.5, day(80), day(80), device="mobile")
    site = site.with_columns(ctr=pl.col("clicks") / pl.col("impressions"), position=5 + pl.col("impressions") % 7 / 3)
    result = scan(site)
    first = result.incidents.filter(metric="ctr").row(0, named=True)
    cells = site.filter(date=day(80), device="mobile")
    assert (first["page"], first["device"], first["start"]) == (None, "mobile", day(80))
    assert first["actual"] == pytest.approx(cells["clicks"].sum() / cells["impressions"].sum())
    assert result.points.filter(metric="position")["value"].is_between(5, 7).all()
    assert noted(result, "'position'", "weighted by 'impressions'")


def test_a_missing_label_has_a_name():
    table = stacked(a=traffic(seed=1), b=traffic(seed=2, factors={50: 0.2}), c=traffic(seed=3))
    assert lines(scan(table.with_columns(pl.col("page").replace("b", None))), "page", "start") == [
        ("(not set)", day(50))
    ]


def test_sites_of_by_are_separate_totals(site):
    table = stacked("site", one=site, two=scaled(site, 0.5, day(40), day(40)).filter(pl.col("date") != day(9)))
    result = scan(table, value="clicks", by="site", segments=["device"])
    assert lines(result, "site", "device", "start") == [("two", None, day(9)), ("two", None, day(40))]


def test_an_unknown_dimension_is_named(site):
    with pytest.raises(InputError, match="no column 'browser'"):
        scan(site, segments=["browser"])


@pytest.mark.parametrize(("level", "severity"), [(8, "minor"), (150, "major")])
def test_a_long_outage_is_major_only_if_the_total_would_feel_it(level, severity):
    gone = traffic(200, 1, level, factors=dict.fromkeys(range(100, 150), 0))
    result = scan(stacked(large=traffic(200, 2, 2000), other=traffic(200, 3, 1000), gone=gone), segments="page")
    assert result.incidents.filter(page="gone").select("kind", "severity").rows() == [("outage", severity)]
