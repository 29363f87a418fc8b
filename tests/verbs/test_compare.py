import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import DATA, EXAMPLES, day, noted, stacked, traffic

import offbeat
from offbeat import InputError, compare
from offbeat.methods import METHODS


def flagged(result, method):
    return result.points.filter(method)["time"].to_list()


def test_a_year_of_sessions():
    result = compare(EXAMPLES / "sessions.csv")
    assert flagged(result, "zscore") == flagged(result, "grubbs") == [45, 120, 200, 300, 350]
    assert flagged(result, "tukey") == [45, 59, 118, 120, 200, 300, 350]
    summary = result.summary.row(0, named=True)
    assert (summary["lower_fence"], summary["upper_fence"]) == (114.5, 382.5)
    assert summary["grubbs_g"] == pytest.approx(5.92277021587879)
    assert summary["grubbs_p"] == pytest.approx(4.677314783368492e-07)
    assert result.outliers["time"].to_list() == [120, 300, 350, 200, 45, 59, 118]
    assert len(flagged(compare(EXAMPLES / "sessions.csv", threshold=2), "zscore")) == 14
    assert result.notes == ("Column 'day' is the time.", "The metric is 'sessions'.")


def test_a_month_of_click_through_rates():
    result = compare(EXAMPLES / "ctr.csv")
    assert [flagged(result, method) for method in ("zscore", "tukey", "grubbs")] == [[18], [11, 18], [11, 18]]


def test_columns_of_the_results():
    result = compare(stacked(a=traffic()), by="page")
    assert result.points.columns == [
        "page",
        "time",
        "metric",
        "row",
        "value",
        "z",
        "zscore",
        "tukey",
        "grubbs",
        "votes",
    ]
    assert result.summary.columns[:4] == ["page", "metric", "n", "mean"]
    assert "time" not in compare([1, 2, 3, 4]).points.columns


@pytest.mark.filterwarnings("ignore::offbeat.DataWarning")
@pytest.mark.parametrize("order", ["series", "date", "shuffled"])
@pytest.mark.parametrize("lengths", [(25, 25, 25), (9, 30, 17)])
def test_each_series_is_judged_as_the_single_methods_judge_it(order, lengths):
    series = {f"p{i}": traffic(n, seed=i, factors={i + 3: 4}) for i, n in enumerate(lengths)}
    table = stacked(**series)
    table = {
        "series": table,
        "date": table.sort("date", "page"),
        "shuffled": table.sample(fraction=1, shuffle=True, seed=1),
    }[order]
    points = compare(table, by="page", methods=list(METHODS)).points
    assert points["value"].to_list() == table["visits"].to_list()
    for page, alone in series.items():
        own = points.filter(page=page).sort("time")
        for method in METHODS:
            options = {"iterate": True} if method == "grubbs" else {}
            assert own[method].to_list() == getattr(offbeat, method)(alone["visits"], **options).flagged.tolist()


def test_a_short_or_constant_series_costs_the_others_nothing():
    table = stacked(
        good=traffic(factors={9: 5}), short=traffic(2), flat=traffic().with_columns(visits=pl.lit(7, pl.Int64))
    )
    result = compare(table)
    assert result.outliers.select("page", "time").rows() == [("good", day(9))]
    assert noted(result, "'short'", "too few") and noted(result, "'flat'", "equal") and noted(result, "each 'page'")


@pytest.mark.parametrize(
    ("visits", "word"),
    [
        (np.random.default_rng(0).lognormal(0, 1, 140), "skewed"),
        (np.random.default_rng(0).normal(np.arange(140), 10), "trend"),
        (traffic()["visits"], "weekly"),
    ],
)
def test_failed_assumptions_are_noted(visits, word):
    assert noted(compare(traffic().with_columns(visits=pl.Series(visits))), word)


def test_too_few_values_for_z_are_noted():
    assert noted(compare([1, 2, 3, 2, 1000]), "|z|")


def test_methods_take_their_own_options():
    loose = compare(EXAMPLES / "sessions.csv", methods={"tukey": {"k": 3}, "grubbs": {"iterate": False}})
    assert (flagged(loose, "tukey"), flagged(loose, "grubbs")) == ([120, 300], [120])
    assert loose.summary["upper_fence"].item() == 483


def test_rows_without_times_keep_their_labels():
    table = pl.DataFrame({"page": list("abcdefgh"), "clicks": [5, 6, 5, 7, 6, 90, 5, 6]})
    assert compare(table).outliers.select("page", "row").rows() == [("f", 5)]


def test_events_are_named_beside_outliers():
    result = compare(
        EXAMPLES / "sessions.csv", events=pl.DataFrame({"day": [120, 45], "name": ["Viral post", "Fault"]})
    )
    assert dict(result.outliers.drop_nulls("event").select("time", "event").rows()) == {120: "Viral post", 45: "Fault"}
    assert "Viral post" in repr(result)


@pytest.mark.parametrize(
    "values",
    [
        [20, None, 21, 19, 20, 22, 21, 95],
        (20, float("nan"), 21, 19, 20, 22, 21, 95.0),
        [20, pd.NA, 21, Decimal(19), 20.0, 22, 21, 95],
        np.ma.masked_equal([20, -1, 21, 19, 20, 22, 21, 95], -1),
        np.array([20, np.nan, 21, 19, 20, 22, 21, 95], np.float16),
        pl.Series([20, None, 21, 19, 20, 22, 21, 95]),
    ],
)
def test_missing_values_keep_their_place(values):
    points = compare(values).points
    assert points["value"].to_list() == [20, None, 21, 19, 20, 22, 21, 95]
    assert points.filter("tukey")["row"].to_list() == [7]


def test_a_repeated_time_is_refused():
    cases = json.loads((DATA / "reference" / "edge_cases.json").read_text("utf-8"))
    case = next(
        case for case in (cases if isinstance(cases, list) else cases["cases"]) if case["name"] == "duplicate_timestamp"
    )
    with pytest.raises(InputError, match=r"2024-05-09 appears twice.*positions 8 and 9"):
        compare(pl.DataFrame(case["table"]), methods=["hampel"])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (traffic(), {"value": "vists"}, "no column 'vists'.*'date', 'visits'"),
        (traffic().drop("visits"), {}, "no numeric column"),
        (traffic().clear(), {}, "empty"),
        ([], {}, "empty"),
        ([None] * 5, {}, "all 5 are missing"),
        ([float("nan")] * 5, {}, "all 5 are missing"),
        ([[1, 2], [3, 4]], {}, "no column names"),
        (7, {}, "cannot be read as a table"),
        (traffic(), {"methods": ["zscores"]}, "no method 'zscores'"),
        (traffic(), {"methods": {"tukey": {"alpha": 1}}}, "no option 'alpha'"),
        (traffic(), {"alpha": 2}, "alpha"),
        (traffic(), {"threads": 0}, "threads"),
        (traffic(), {"value": "visits", "by": "visits"}, "named twice"),
    ],
)
def test_bad_input_is_explained(data, options, message):
    with pytest.raises(InputError, match=message):
        compare(data, **options)
