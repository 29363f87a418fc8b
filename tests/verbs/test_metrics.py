"""Amounts add up; rates and averages do not."""

import numpy as np
import polars as pl
import pytest
from invented import day, lines, noted, scan, stacked, traffic

from offbeat import explain
from offbeat.verbs.loading import load
from offbeat.verbs.options import TableOptions

NOISE = np.random.default_rng(0).normal(1, 0.02, 140)


@pytest.mark.parametrize(
    "name", ["Positive reviews", "Price alerts", "Rate limit errors", "Visits/day", "/blog/", "score"]
)
def test_counts_add_up_whatever_their_names(name):
    assert load(traffic().rename({"visits": name}), TableOptions()).metrics[0].adds_up


@pytest.mark.parametrize(
    ("name", "level", "adds_up"),
    [
        ("Umsatz", 900, True),
        ("Cost / conv.", 9, False),
        ("Bounce rate", 55, False),
        ("Posición", 8, False),
        ("x", 0.5, False),
    ],
)
def test_fractions_add_up_unless_something_says_otherwise(name, level, adds_up):
    assert (
        load(traffic().with_columns(pl.Series(name, level * NOISE)), TableOptions(name)).metrics[0].adds_up == adds_up
    )


def test_an_average_in_any_language_does_not_grow_with_the_counts():
    table = stacked(a=traffic(level=10), b=traffic(level=1000))
    table = table.with_columns(sijainti=np.tile(8 * NOISE, 2), tulot=pl.col("visits") * 1.37 + np.tile(NOISE, 2))
    assert [metric.adds_up for metric in load(table, TableOptions()).metrics] == [True, False, True]


def test_an_incident_in_an_average_gives_means():
    table = traffic().select("date", position=8 * NOISE * np.where(np.isin(np.arange(140), range(80, 84)), 2, 1))
    assert lines(scan(table), "actual", "expected") == [pytest.approx((16, 8), rel=0.03)]


def test_labels_that_overlap_are_not_summed():
    result = scan(stacked("segment", **{"All Users": traffic(), "Organic": traffic(level=400)}))
    assert result.points["segment"].null_count() == 0 and noted(result, "series of its own")


def test_an_empty_cell_of_a_segment_is_a_gap():
    table = stacked(a=traffic(), b=traffic(seed=1))
    table[70, "visits"] = None
    result = scan(table)
    assert lines(result, "page", "kind", "start") == [("a", "missing", day(70))]


def test_a_site_with_no_data_is_not_called_normal():
    result = explain(stacked("site", a=traffic(), b=traffic(130)), day(135), by="site")
    assert result.totals["site"].to_list() == ["a"] and noted(result, "'b'", "no data")


def test_a_repair_goes_to_the_rows_that_are_off():
    table = traffic(280, factors={70: 6})
    cleaned = scan(table, every="week").clean()["visits"]
    assert cleaned[70] < 1500 and cleaned[71:77].to_list() == pytest.approx(table["visits"][71:77].to_list(), rel=0.15)


def test_a_row_does_not_make_up_for_absent_ones():
    table = stacked(**{f"p{i}": traffic(seed=i, factors={70: 0.05}) for i in range(9)})
    table = table.filter((pl.col("date") != day(70)) | (pl.col("page") == "p0"))
    assert scan(table).clean()["visits"][70] == pytest.approx(1100, rel=0.15)


def test_too_few_values_are_not_called_normal():
    assert "Nothing could be judged" in repr(scan(traffic(3)))
