import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import day, scan, stacked, traffic

from benchmarks.site import scaled, simulate_site
from offbeat import InputError
from offbeat.cli import main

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


def search(factors=None, **more):
    """Clicks, impressions and their ratio. `factors` multiply both counts, and `more` each one alone."""
    table, rng = traffic(level=30_000, factors=factors), np.random.default_rng(0)
    counts = {"Clicks": rng.binomial(table["visits"], 0.03), "Impressions": table["visits"].to_numpy().copy()}
    for name, factor in more.items():
        counts[name][60] *= factor
    table = table.select("date", **counts)
    return table.with_columns(CTR=(100 * pl.col("Clicks") / pl.col("Impressions")).round(2).fill_nan(0))


@pytest.mark.parametrize("value", [None, "Clicks", "Impressions", "CTR", ["Clicks", "CTR"]])
@pytest.mark.parametrize("table", [search({60: 0}), search({60: 50}), search(Clicks=0.3), search(Impressions=3)])
@pytest.mark.parametrize("options", [{}, {"every": "day"}])
def test_related_columns_stay_consistent(table, value, options):
    cleaned = scan(table, value=value, **options).clean()
    assert (cleaned["Clicks"] <= cleaned["Impressions"]).all()
    assert cleaned["CTR"].equals((100 * cleaned["Clicks"] / cleaned["Impressions"]).round(2).fill_nan(0))
    others = pl.col("date") != day(60)
    assert cleaned.filter(others).select(table.columns).equals(table.filter(others))
    for name in ("Clicks", "Impressions", "CTR"):
        assert cleaned.get_column(f"{name}_original", default=cleaned[name]).equals(table[name])


def test_impressions_follow_repaired_clicks_at_their_usual_ratio():
    row = scan(search({60: 0}), value="Clicks").clean().row(60, named=True)
    assert (row["Clicks"], row["CTR"]) == pytest.approx((900, 3), rel=0.1)


def test_an_average_comes_back_with_its_weight():
    table = search({60: 0}).with_columns(
        Position=pl.when(pl.col("Clicks") > 0).then(8 + pl.col("Clicks") % 5 / 10).otherwise(0)
    )
    assert scan(table).clean()["Position"][60] == pytest.approx(8.2, abs=0.11)


def test_segments_never_get_more_clicks_than_impressions():
    site = scaled(
        simulate_site(pages=30, days=100, clicks_a_day=300), 0.04, day(50), day(50), ("clicks", "impressions")
    )
    for value in None, "clicks":
        cleaned = scan(site, value=value).clean()
        assert (cleaned["clicks"] <= cleaned["impressions"]).all() and cleaned.filter(date=day(50))[
            "clicks"
        ].sum() > 150


@pytest.mark.parametrize("options", [{}, {"by": "page"}])
def test_a_running_total_stays_one(options):
    parts = {"a": traffic(factors={50: 5, 90: 0}), "b": traffic(seed=1)}
    table = stacked(**parts).with_columns(pl.col("visits").cum_sum().over("page")).reverse()
    cleaned = scan(table, **options).clean().reverse()
    rises = cleaned.filter(page="a")["visits"].diff()
    assert (rises != parts["a"]["visits"]).arg_true().to_list() == [50, 90] and rises[1:].is_between(500, 1400).all()
    assert cleaned.filter(page="b")["visits"].equals(parts["b"]["visits"].cum_sum())


TEXTS = traffic(factors={30: 3}).select(
    date=pl.col("date").dt.strftime("%d %b %Y"),
    cost=pl.format("{},50 €", "visits"),
    paid=pl.lit("TRUE"),
    chapter=pl.lit("1.10"),
    off=pl.lit("10%"),
    note=pl.when(pl.col("visits") % 2 == 0).then(pl.lit("n/a")).otherwise(pl.lit("007")),
    since=pl.lit("5 Feb 2020"),
)


@pytest.mark.parametrize("table", [TEXTS, TEXTS.to_pandas(), TEXTS.to_pandas().astype(object)])
def test_text_that_the_reader_typed_comes_back_as_it_was(table):
    cleaned = scan(table, value="cost").clean()
    cleaned = cleaned if isinstance(cleaned, pl.DataFrame) else pl.from_pandas(cleaned)
    assert cleaned.with_columns(cost="cost_original").drop("cost_original").equals(TEXTS)
    assert (cleaned["cost"] != TEXTS["cost"]).arg_true().to_list() == [30]
    assert re.fullmatch(r"1[01]\d\d(,\d)? €", cleaned["cost"][30])


def test_labels_go_from_csv_to_csv_as_they_are(tmp_path):
    table = TEXTS.with_columns(phone=pl.lit("+4915100001"), race=pl.lit("5K"), formula=pl.lit("=1+1"))
    table.write_csv(source := tmp_path / "in.csv")
    assert main(["clean", str(source), "--value", "cost", "--output", str(tmp_path / "out.csv")]) == 0
    cleaned, labels = pl.read_csv(tmp_path / "out.csv", infer_schema=False), table.columns[2:-1]
    assert cleaned[labels].equals(table[labels]) and cleaned["formula"][0] == "'=1+1"


@pytest.mark.parametrize("value", [None, "users", "new"])
def test_a_column_that_is_the_sum_of_others_stays_so(value):
    rng = np.random.default_rng(0)
    new, returning = rng.poisson(600, 90), rng.poisson(400, 90)
    new[40] *= 5
    table = pl.DataFrame({"date": map(day, range(90)), "users": new + returning, "new": new, "returning": returning})
    cleaned = scan(table, value=value).clean()
    assert (cleaned["users"] == cleaned["new"] + cleaned["returning"]).all()
    assert cleaned["users"][40] == pytest.approx(1000, rel=0.06)
    assert cleaned["new"][40] == pytest.approx(600, rel=0.06)
    assert cleaned.select(table.columns)[:40].equals(table[:40])


def test_a_sum_with_a_negative_part_stays_so():
    gross = traffic(factors={80: 0.05})["visits"]
    table = traffic().select("date", gross=gross, discounts=-(gross // 10 + pl.int_range(140) % 9))
    cleaned = scan(table.with_columns(net=pl.col("gross") + pl.col("discounts"))).clean()
    assert (cleaned["net"] == cleaned["gross"] + cleaned["discounts"]).all() and cleaned["net"][80] > 700


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_a_day_without_one_of_few_orders_is_left_alone(seed):
    rng = np.random.default_rng(seed)
    revenue = (rng.poisson(3.5, 150) * rng.normal(50, 4, 150)).round(2)
    cleaned = scan(traffic(150).select("date", revenue=revenue)).clean()
    assert (revenue == 0).sum() > 1 and cleaned["revenue"].to_list() == revenue.tolist()
