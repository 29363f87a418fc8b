"""What must hold for any data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from invented import MONDAY, day, scan, stacked, traffic
from polars.testing import assert_frame_equal

from offbeat import InputError, check, compare, explain
from offbeat.data import groups
from offbeat.methods import METHODS

quick = settings(max_examples=20, deadline=None, derandomize=True, database=None)


@st.composite
def series(draw, shortest=1):
    days = draw(st.integers(shortest, 120))
    factors = draw(st.dictionaries(st.integers(0, days - 1), st.sampled_from([0, 0.4, 3, 50]), max_size=4))
    table = traffic(days, draw(st.integers(0, 99)), draw(st.sampled_from([0.2, 5, 1000])), factors=factors)
    absent = draw(st.sets(st.integers(1, 120), max_size=6))
    return table.filter(~pl.int_range(pl.len()).is_in(absent))


def verdicts(table, **options):
    """Everything that the verbs say about series 'a'."""
    compared, scanned = compare(table, by="page", methods=list(METHODS), **options), scan(table, by="page", **options)
    tables = (
        compared.points.drop("row").sort("time"),
        scanned.points.drop("row", "incident"),
        scanned.incidents.drop("id", "story"),
    )
    return [found.filter(page="a") for found in (*tables, compared.summary)]


@quick
@given(series(), series(), series(), st.integers(0, 9))
def test_order_container_threads_and_neighbours_change_nothing(a, b, c, seed):
    b, c = (other.filter(pl.col("date") <= a["date"].max()) for other in (b, c))  # Or a would have stopped.
    crowd = stacked(b=b, a=a, twin=a.with_columns(pl.col("visits").reverse()), c=c).sample(
        fraction=1, shuffle=True, seed=seed
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(groups, "BATCH_CELLS", 250)
        together = verdicts(crowd.to_arrow(), threads=3)
    for alone, among in zip(verdicts(stacked(a=a), threads=1), together, strict=True):
        assert_frame_equal(alone, among, check_exact=True)


@quick
@given(series(), st.sampled_from([None, "week"]))
def test_flagged_agrees_with_the_band(table, every):
    points = scan(table, every=every).points
    outside = ((pl.col("value") < pl.col("lower")) | (pl.col("value") > pl.col("upper"))).fill_null(False)
    assert points.select((outside == pl.col("flagged")).all()).item()
    assert points.filter("flagged")["incident"].null_count() == 0


@quick
@given(series(shortest=30), st.integers(0, 10**6))
def test_check_expects_the_same_whatever_comes_later(table, later):
    other = table.clone()
    other[-1, "visits"] = later
    first, second = (check(one, last=2).points.select("time", "expected", "lower", "upper") for one in (table, other))
    assert_frame_equal(first, second, check_exact=True)


@quick
@given(series(), st.sampled_from(["expected", "clip"]))
def test_clean_changes_only_the_rows_that_it_names(table, how):
    result = scan(table)
    cleaned = result.clean(how)
    assert cleaned.select("date", visits="visits_original").equals(table)
    assert set((cleaned["visits"] != table["visits"]).arg_true()) <= set(result.points.drop_nulls("incident")["row"])


@pytest.mark.parametrize(
    "name",
    [
        "title",
        "site",
        "text",
        "lower",
        "value",
        "kind",
        "score",
        "metric",
        "time",
        "id",
        "series",
        "^.*$",
        "^a$",
        "*",
        "a.b",
    ],
)
@pytest.mark.parametrize("role", ["page", "visits", "date"])
def test_any_column_name_works(name, role):
    table = stacked(a=traffic(factors={139: 0.1}), b=traffic(seed=1), c=traffic(seed=2))
    names = {"page": "page", "visits": "visits", "date": "date", role: name}
    table = pl.DataFrame([column.alias(names[column.name]) for column in table])
    assert compare(table.to_pandas(), names["visits"], by=names["page"]).points.shape == (420, 10)
    roles, key = {"value": names["visits"], "time": names["date"]}, names["page"]
    assert compare(table, by=key, **roles).outliers.row(0)[0] == "a"
    for result in scan(table, by=key, **roles), check(table, segments=key, **roles):
        assert result.incidents.row(0)[1] == "a" and result.points["flagged"].sum() >= 1
        assert result.clean()[names["visits"]][139] > 500 and "19 May" in repr(result)
    assert scan(table, by=key, every="week", **roles).points.height == 60
    assert explain(table, day(139), segments=key, **roles).causes.row(0)[0] == "a"


def test_a_key_with_no_name_works():
    table = stacked(a=traffic(factors={50: 0.1}), b=traffic(seed=1)).rename({"page": ""})
    for result in scan(table, by=""), scan(table, segments="", every="day"):
        assert result.incidents["_"].to_list() == ["a"] and "20 Feb" in repr(result)
        assert result.clean().columns == [*table.columns, "visits_original"]


def test_a_name_like_ours_gets_an_underscore():
    table = stacked("kind", a=traffic(factors={9: 5})).with_columns(kind_=pl.lit(1))
    assert scan(table, value="visits", by=["kind", "kind_"]).incidents.columns[:5] == [
        "id",
        "kind__",
        "kind_",
        "metric",
        "kind",
    ]


@pytest.mark.parametrize(
    "key",
    [pl.Series([None, "x"]), pl.Series([True, False]), pl.Series([7, 3]), pl.Series(["y", "x"], dtype=pl.Categorical)],
)
@pytest.mark.parametrize("dtype", [pl.Decimal(12, 2), pl.UInt16, pl.Float32])
def test_keys_and_values_of_any_type_work(key, dtype):
    table = pl.concat([traffic(factors={50: 4}), traffic(seed=1)]).with_columns(
        pl.col("visits").cast(dtype), key=key.gather(np.repeat([0, 1], 140))
    )
    assert compare(table, by="key").outliers["key"].to_list() == [key[0]]
    result = scan(table, by="key")
    assert result.incidents.select("key", "start").rows() == [(key[0], day(50))]
    assert result.clean()["visits"].dtype == dtype
    assert scan(table, segments="key").incidents["start"].to_list() == [day(50)]


def test_a_boolean_metric_is_a_count():
    table = traffic().select("date", ok=pl.col("visits") > 900)
    assert scan(table, value="ok", every="week").points["value"].sum() == table["ok"].sum()


def test_pandas_in_gives_pandas_out():
    index = pd.date_range(MONDAY, periods=140, tz="America/New_York")
    visits = pd.Series(traffic(factors={80: 4})["visits"].to_numpy(), index)
    assert scan(visits).incidents["start"].tolist() == [index[80]]
    assert scan(visits).incidents["start"].dtype == index.dtype
    frame = pd.DataFrame({0: index, 1: "a", 2: visits.to_numpy()})
    result = compare(frame, value=2, by=1)
    frame.loc[80, 2] = 0
    assert result.outliers[[1, "row", "value"]].to_numpy().tolist() == [["a", 80, visits.iloc[80]]]


@quick
@given(st.lists(st.floats() | st.none() | st.integers(-5, 5), max_size=40), st.booleans())
def test_any_numbers_give_a_result_or_a_clear_error(values, dated):
    table = pl.DataFrame({"visits": pl.Series(values, dtype=pl.Float64)})
    table = table.with_columns(date=pl.Series([day(i) for i in range(len(values))], dtype=pl.Date)) if dated else table
    for verb in compare, scan, check:
        try:
            assert repr(verb(table))
        except InputError as error:
            assert any(words in str(error) for words in ("empty", "missing", "cannot be judged"))
