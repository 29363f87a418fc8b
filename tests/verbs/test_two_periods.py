"""Exports that compare two periods, in each of their layouts."""

import io

import numpy as np
import polars as pl
import pytest
from invented import EXAMPLES

import offbeat
from benchmarks.lists import before_and_after, named, queries_twice
from offbeat import InputError, check, scan
from offbeat.data.two_periods import paired
from offbeat.verbs.loading import load
from offbeat.verbs.options import Options

OLDER = 9000 // np.arange(1, 41)
NEWER = np.random.default_rng(0).poisson(0.8 * OLDER)
NEWER[[1, 3, 5]], OLDER[7] = (400, 0, 3600), 0
PAGES = [f"/p{row}" for row in range(40)]
FOUND = [("/p1", "drop", 400), ("/p5", "spike", 3600), ("/p3", "outage", 0), ("/p7", "spike", NEWER[7])]
FEBRUARY, JANUARY = '"Feb 1, 2025 - Feb 28, 2025"', '"Jan 1, 2025 - Jan 31, 2025"'
ROWS = list(zip(PAGES, NEWER, OLDER, strict=True))
TABLE = named(**{"Previous Clicks": OLDER, "Current Clicks": NEWER})


def assert_found(result):
    assert result.incidents.select("Page", "kind", "actual").rows() == FOUND
    assert result.incidents["expected"].to_list() == pytest.approx(0.8 * OLDER[[1, 5, 3, 7]], rel=0.03)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("newer", "older", "metric"),
    [
        ("Last 28 days Clicks", "Previous 28 days Clicks", "Clicks"),
        ("Last 3 months Clicks", "Same period last year Clicks", "Clicks"),
        ("1/1/25 - 1/31/25 Clicks", "12/1/24 - 12/31/24 Clicks", "Clicks"),
        ("01.02.25 - 28.02.25 Klicks", "01.01.25 - 31.01.25 Klicks", "Klicks"),
        ("Letzte 28 Tage Klicks", "Vorherige 28 Tage Klicks", "Klicks"),
        ("3 derniers mois Clics", "3 mois précédents Clics", "Clics"),
        ("過去 28 日間 クリック数", "前の 28 日間 クリック数", "クリック数"),
        ("Clicks", "Clicks (Compare to)", "Clicks"),
        ("Current organic traffic", "Previous organic traffic", "organic traffic"),
        ("New users", "Previous New users", "New users"),
        ("clicks_2025", "clicks_2024", "clicks"),
        ("Views Q1 2025", "Views Q4 2024", "Views"),
        ("Jan Views", "Dec Views", "Views"),
        ("Views (Feb 1 - Feb 28, 2025)", "Views (Jan 1 - Jan 31, 2025)", "Views"),
        ("Views this month", "Views last month", "Views"),
        ("2025", "2024", "value"),
    ],
)
def test_columns_are_paired_in_either_order(newer, older, metric, way):
    columns = dict([(newer, NEWER), (older, OLDER)][::way]) | {f"{metric} Unterschied": NEWER - OLDER}
    result = scan(io.StringIO(named(**columns, **{"% change": NEWER / (OLDER + 1)}).write_csv()))
    assert_found(result)
    assert set(result.points["metric"]) == {metric}


@pytest.mark.parametrize(
    "names",
    [
        ("Users", "New users"),
        ("Orders", "Pre-orders"),
        ("Day 1 users", "Day 7 users"),
        ("Score 1", "Score 2"),
        ("Last 7 days clicks", "Last 28 days clicks"),
        ("Previous clicks", "Paid clicks"),
    ],
)
def test_other_columns_are_no_pair(names):
    assert paired(load(named(**dict.fromkeys(names, OLDER)), Options())) is None


def test_of_three_years_the_newest_two_are_compared():
    assert_found(scan(named(**{"Clicks 2023": OLDER[::-1], "Clicks 2024": OLDER, "Clicks 2025": NEWER})))


def test_dates_that_fit_either_order_are_refused_until_one_is_named():
    table = named(**{"1/2/25 Clicks": NEWER, "2/1/25 Clicks": OLDER})
    with pytest.raises(InputError, match="dayfirst"):
        scan(table)
    assert_found(scan(table, dayfirst=True))


LAYOUTS = {
    "a column of ranges, with totals": "Page,Date Range,Views\n"
    + "".join(f"{page},{FEBRUARY},{new}\n{page},{JANUARY},{old}\n" for page, new, old in ROWS)
    + f",{FEBRUARY},{NEWER.sum()}\n,{JANUARY},{OLDER.sum()}\n",
    "rows of changes": "Page,Date Comparison,Views\n"
    + "".join(f"{page},% change,-20.5%\n,{FEBRUARY},{new}\n,{JANUARY},{old}\n" for page, new, old in ROWS),
    "blocks": "\n".join(
        f"# Start date: 2025{month}01\n# End date: 2025{month}28\nPage,Views\n"
        + "".join(f"{page},{views}\n" for page, views in zip(PAGES, side, strict=True) if views)
        for month, side in (("02", NEWER), ("01", OLDER))
    ),
    "a column of words": "Period,Page,Views\n"
    + "".join(f"before,{page},{old}\n" for page, _, old in ROWS if old)
    + "".join(f"after,{page},{new}\n" for page, new, _ in ROWS if new),
    "a rank tracker's dates": "Page,Previous traffic,Current traffic,Current date\n"
    + "".join(f"{page},{old or ''},{new or ''},2025-03-01\n" for page, new, old in ROWS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_layouts(layout):
    result = scan(io.StringIO(LAYOUTS[layout]))
    assert_found(result)
    assert set(result.points.filter("flagged")["Page"]) == {page for page, *_ in FOUND}
    long = paired(load(io.StringIO(LAYOUTS[layout]), Options()))
    assert long.segments == ("Page",)
    assert long.frame.drop("Page").group_by("period").sum().sort("period")[:, -1].to_list() == [
        OLDER.sum(),
        NEWER.sum(),
    ]


def test_each_rate_has_the_denominator_of_its_period():
    table = queries_twice(np.random.default_rng(0), 200)
    long = paired(load(table, Options()))
    assert long.periods == ("Previous 28 days", "Last 28 days")
    assert [(m.name, m.per) for m in long.metrics][2:] == [("CTR", "Impressions"), ("Position", "Impressions")]
    assert long.frame.filter(period=0)["Impressions"].to_list() == table["Previous 28 days Impressions"].to_list()


def test_a_row_is_told_once_under_its_clicks():
    table = queries_twice(np.random.default_rng(0), 300)
    row = table["Previous 28 days Clicks"].arg_max()
    fallen = {"Clicks": 1, "Impressions": 100, "CTR": 1.0, "Position": 70.0}
    table = table.with_columns(table[f"Last 28 days {name}"].clone().scatter(row, v) for name, v in fallen.items())
    assert scan(table).incidents.select("Page", "metric", "kind").rows() == [(f"/p{row}", "Clicks", "drop")]


def test_a_change_that_all_share_is_one_line():
    result = scan(named(**{"Clicks 2024": 10 * OLDER, "Clicks 2025": 3 * OLDER}))
    assert result.incidents.is_empty()
    assert "rows share, -70%" in " ".join(repr(result).split()) and "Nothing unusual" not in repr(result)


def test_a_row_that_leaves_the_top_rows_has_at_most_the_last_one():
    whole = before_and_after(np.random.default_rng(0), 3000, shared=1, least=100)
    gone = whole["Previous Clicks"].arg_max()
    whole = whole.with_columns(whole["Current Clicks"].clone().scatter(gone, 3))
    clicks = pl.exclude("Page")
    top = whole.with_columns(pl.when(clicks.rank("ordinal", descending=True) <= 200).then(clicks))
    found = scan(top.filter(pl.any_horizontal(clicks.is_not_null()))).incidents
    assert found.select("Page", "kind", "actual").rows() == [(f"/p{gone}", "drop", top["Current Clicks"].min())]


def test_a_restless_site_gets_a_short_list_with_its_large_losers():
    rng = np.random.default_rng(0)
    level = 20 * (rng.pareto(0.9, 1000) + 0.2)
    newer, older = (rng.poisson(level * rng.lognormal(0, 0.5, 1000)) * (rng.random(1000) > 0.25) for _ in range(2))
    newer[0], older[0] = 565, 23_051
    found = scan(named(**{"Current Clicks": newer, "Previous Clicks": older})).incidents
    assert found.height < 50 and "/p0" in found["Page"][:5]


def test_explain_needs_no_start_and_check_has_no_newest_period():
    why = offbeat.explain(EXAMPLES / "two_periods.csv")
    assert why.causes[:, 0].to_list() == ["/sencha", "/chai", "/gunpowder", "/pu-erh"]
    assert why.totals.select("actual", "expected").row(0) == (16_160, 18_569)
    with pytest.raises(InputError, match="compares two periods"):
        check(TABLE)


def test_filters_judge_the_newer_period():
    assert scan(TABLE, direction="down").incidents["Page"].to_list() == ["/p1", "/p3"]


def test_clean_repairs_the_newer_period_alone():
    cleaned = scan(TABLE).clean(ids=1)
    assert cleaned["Previous Clicks"].to_list() == OLDER.tolist()
    assert np.flatnonzero(cleaned["Current Clicks"] != pl.Series(NEWER)).tolist() == [1]
    assert cleaned["Current Clicks"][1] == pytest.approx(0.8 * OLDER[1], rel=0.03)
    stacked = scan(io.StringIO(LAYOUTS["a column of words"])).clean(ids=[1, 3])
    assert stacked.filter(pl.col("Views") != pl.col("Views_original")).select("Period", "Page").rows() == [
        ("after", "/p1")
    ]


def test_a_metric_is_named_without_its_period():
    table = TABLE.with_columns(**{"Previous Views": pl.Series(OLDER * 9), "Current Views": pl.Series(NEWER * 9)})
    assert_found(scan(table, value="clicks"))


def test_a_metric_of_a_file_is_named_without_its_period(tmp_path):
    TABLE.write_csv(path := tmp_path / "pages.csv")
    assert_found(scan(path, value="Clicks"))


def test_a_third_of_the_rows_falling_is_no_change_that_all_share():
    older, is_hit = 20_000 // np.arange(1, 301), np.arange(300) % 3 == 0
    newer = np.random.default_rng(0).poisson(older * np.where(is_hit, 0.2, 1))
    found = scan(named(**{"Previous Clicks": older, "Current Clicks": newer})).incidents
    assert found["Page"][:5].to_list() == ["/p0", "/p3", "/p6", "/p9", "/p12"]
    assert found["expected"][0] == pytest.approx(older[0], rel=0.05)
