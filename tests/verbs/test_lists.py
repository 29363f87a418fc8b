"""Lists with no dates: long tails, and clicks against impressions and position."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.lists import SHAPES, named, queries
from offbeat import scan
from offbeat.verbs.options import FALSE_ALARMS


def planted(seed=0, rows=600):
    """Row 17 has the CTR of position 25 at position 2.5, and row 18 six times its due."""
    table = queries(np.random.default_rng(seed), rows, scatter=0.25)
    odd = pl.DataFrame({"Clicks": [540, 2800], "Impressions": [90_000, 30_000], "Position": [2.5, 10]})
    table = table.with_columns(table[column.name].clone().scatter([17, 18], column) for column in odd)
    return table.with_columns(CTR=(100 * pl.col("Clicks") / pl.col("Impressions")).round(2))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rows", [20, 1000])
def test_clean_lists_keep_to_the_false_alarms(shape, rows):
    results = [scan(SHAPES[shape](np.random.default_rng(seed), rows)) for seed in range(20)]
    metrics = results[0].points["metric"].n_unique()
    assert sum(each.incidents.height for each in results) <= stats.poisson.ppf(0.999, 20 * metrics * FALSE_ALARMS)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dropped", [[], ["CTR"]])
def test_clicks_are_expected_from_impressions_and_position(seed, dropped):
    found = scan(planted(seed).drop(dropped)).incidents
    assert found.select("Page", "metric", "kind").rows()[:2] == [
        ("/p17", "Clicks", "drop"),
        ("/p18", "Clicks", "spike"),
    ]
    due = [90_000 * 0.25 / 2.5**1.2, 30_000 * 0.25 / 10**1.2]
    assert found["expected"][:2].to_list() == pytest.approx(due, rel=0.25)
    assert found.height <= 3 and found["Page"].is_unique().all()


def test_a_rate_alone_is_ranked_by_its_clicks():
    found = scan(planted(), value="CTR").incidents
    assert found["Page"][:2].to_list() == ["/p17", "/p18"]
    assert found["expected"][0] == pytest.approx(25 / 2.5**1.2, rel=0.25)


def test_without_a_position_all_rows_share_one_rate():
    rng = np.random.default_rng(0)
    shown = rng.integers(100, 20_000, 200)
    clicks = rng.binomial(shown, 0.04 * rng.lognormal(0, 0.2, 200))
    shown[5], clicks[5] = 15_000, 60
    (found,) = scan(named(Clicks=clicks, Impressions=shown)).incidents.to_dicts()
    assert found["Page"] == "/p5" and found["expected"] == pytest.approx(600, rel=0.1)


def test_the_order_of_rows_and_other_lists_change_nothing():
    table = planted(rows=3000)
    alone = scan(table).incidents.select("Page", "expected")
    both = pl.concat([table.with_columns(site=pl.lit("a")), planted(1).with_columns(site=pl.lit("b"))])
    mixed = scan(both.sample(fraction=1, shuffle=True, seed=0), by="site").incidents.filter(site="a")
    assert mixed["Page"].equals(alone["Page"]) and mixed["expected"].to_list() == pytest.approx(alone["expected"])


@pytest.mark.parametrize("rows", [100, 5000])
@pytest.mark.parametrize("odd", [0, 1, 3])
def test_only_values_that_break_from_a_long_tail_are_incidents(rows, odd):
    views = np.maximum(rows // 2 // np.arange(1, rows + 1), 1)
    views[40 : 40 + odd] = 500 * views[0]
    result = scan(named(Views=views))
    assert sorted(result.incidents["start"]) == list(range(40, 40 + odd))
    assert result.incidents["expected"].is_between(views[0], 5 * views[0]).all()
    assert result.points["flagged"].sum() == odd


def test_measurements_keep_their_plain_outliers():
    weights = np.random.default_rng(0).normal(250, 20, 3000)
    weights[[5, 6]] = 390, 110
    assert set(scan(named(Weight=weights)).incidents.select("start", "kind").rows()) == {(5, "spike"), (6, "drop")}


def test_the_chart_has_each_incident_at_its_rank():
    result = scan(planted())
    clicks = result.points.filter(metric="Clicks")
    ranks = {(clicks["expected"] >= due).sum() for due in result.incidents["expected"]}
    rows = [row for table in result.plot().to_dict()["datasets"].values() for row in table]
    assert {row["x"] for row in rows if row.get("tag")} == ranks
