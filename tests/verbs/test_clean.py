import pandas as pd
import polars as pl
import pytest
from invented import day, scan, traffic

from benchmarks.site import scaled, simulate_site
from offbeat import InputError

TABLE = (
    traffic(200, factors={30: 3, range(60, 63): 0, 90: 2, range(150, 200): 0.6})
    .with_columns(note=pl.lit("=x"))
    .reverse()
)
GLITCHES = {day(30), day(60), day(61), day(62)}


@pytest.fixture(scope="module")
def result():
    return scan(TABLE, events=pl.DataFrame({"date": [day(90)], "name": ["Campaign"]}))


def changed(table):
    return set(table.filter(pl.col("visits") != pl.col("visits_original"))["date"])


def test_glitches_become_the_expected_value_and_all_else_stays(result):
    cleaned = result.clean()
    assert changed(cleaned) == GLITCHES
    assert cleaned.select("date", visits="visits_original", note="note").equals(TABLE)
    assert cleaned["visits"].dtype == pl.Int64
    assert cleaned.filter(date=day(30))["visits"].item() == round(result.points["expected"][30])


def test_clipping_ends_at_the_band(result):
    clipped = result.clean("clip").sort("date")["visits"]
    assert 0 <= result.points["upper"][30] - clipped[30] < 1
    assert 0 <= clipped[60] - result.points["lower"][60] < 1


def test_dropping_removes_the_rows(result):
    assert set(TABLE["date"]) - set(result.clean("drop")["date"]) == GLITCHES


def test_incidents_can_be_picked(result):
    spike = result.incidents.filter(start=day(30)).row(0, named=True)
    assert changed(result.clean(ids=[spike["id"]])) == {day(30)}
    assert changed(result.clean(severity="major")) | changed(result.clean(severity="minor")) == GLITCHES
    with pytest.raises(InputError, match="No incident has the id 99"):
        result.clean(ids=99)


def test_pandas_keeps_its_index_labels_and_types():
    frame = pd.DataFrame(
        {0: pd.array(TABLE["visits"].to_list(), "Int32"), "kind": pd.Categorical(["a"] * 200)},
        pd.DatetimeIndex(TABLE["date"].to_list()),
    )
    before, cleaned = frame.copy(), scan(frame).clean()
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_series_equal(cleaned["0_original"], frame[0], check_names=False)
    assert list(cleaned.dtypes[:2]) == list(frame.dtypes) and cleaned.loc["2024-03-01", 0] > 800


def test_a_segments_repair_is_spread_over_its_own_rows():
    site = simulate_site(pages=20, days=100, seed=5)
    cleaned = scan(scaled(site, 0.1, day(50), day(50), device="mobile"), value="clicks").clean(ids=1)
    touched = cleaned.filter(pl.col("clicks") != pl.col("clicks_original"))
    assert touched.select("date", "device").unique().rows() == [(day(50), "mobile")]
    repaired, true = (table.filter(date=day(50))["clicks"].sum() for table in (cleaned, site))
    assert repaired == pytest.approx(true, rel=0.1)


def test_a_weeks_repair_goes_to_its_days():
    cleaned = scan(traffic(280, factors={range(70, 77): 3}), every="week").clean()
    assert changed(cleaned) == {day(offset) for offset in range(70, 77)}
    assert cleaned["visits"].max() < 1400
