from datetime import date

import polars as pl
import pytest
from invented import day, traffic

from benchmarks.site import scaled, simulate_site
from offbeat import InputError, explain

DIMENSIONS = ["page", "device", "country"]
WEEK = {"start": day(84), "end": day(90), "segments": DIMENSIONS}


@pytest.fixture(scope="module")
def site():
    return simulate_site(pages=60, days=100, seed=4)


def named(result, *more):
    return result.causes.select(*DIMENSIONS, *more).rows()


def test_two_causes_are_named_with_their_shares(site):
    hit = scaled(
        scaled(site, 0.4, day(84), page="/blog/*", device="mobile"), 0.3, day(84), device="desktop", country="can"
    )
    result = explain(hit, value="clicks", **WEEK)
    assert named(result) == [("/blog/*", "mobile", None), (None, "desktop", "can")]
    total, week = result.totals.row(0, named=True), pl.col("date").is_between(day(84), day(90))
    assert total["actual"] == hit.filter(week)["clicks"].sum()
    assert result.causes["impact"].sum() == pytest.approx(total["actual"] - site.filter(week)["clicks"].sum(), rel=0.2)
    assert result.causes["share"].sum() + total["left_over"] / total["impact"] == pytest.approx(1)
    assert "Left over" in repr(result)


def test_a_site_wide_change_says_so(site):
    result = explain(scaled(site, 0.6, day(84)), value="clicks", **WEEK)
    assert named(result) == [(None, None, None)] and "site-wide" in repr(result)


def test_an_ordinary_week_is_noise(site):
    result = explain(site, value="clicks", **WEEK)
    assert named(result) == [] and "usual noise" in repr(result)


def test_a_rate_tells_mix_from_change_within(site):
    site = scaled(site, 0.3, day(0), country="can")
    options = {"value": "clicks", "per": "impressions", **WEEK}
    mixed = explain(scaled(site, 4, day(84), columns=("clicks", "impressions"), country="can"), **options)
    assert named(mixed, "within") == [(None, None, "can", 0)]
    assert mixed.causes["share"].item() == pytest.approx(1, abs=0.15)
    within = explain(scaled(site, 0.5, day(84), device="mobile"), **options)
    assert named(within, "mix") == [(None, "mobile", None, 0)]
    assert within.causes["share"].item() == pytest.approx(1, abs=0.15)


def test_a_holiday_carries_its_name_and_hides_no_other_cause(site):
    hit = scaled(scaled(site, 0.55, day(49), day(49)), 0.4, day(47), page="/docs/*")
    result = explain(hit, "2024-02-17", "2024-02-21", value="clicks", segments=DIMENSIONS, holidays="US")
    assert {row[0]: row[3] is None for row in named(result, "event")} == {"/docs/*": True, None: False}


def test_a_single_series_has_only_its_total():
    totals = explain(traffic(factors={100: 0.5}), day(100)).totals
    assert totals.select("verdict", pl.col("impact") / pl.col("expected")).row(0) == (
        "site-wide",
        pytest.approx(-0.5, abs=0.07),
    )


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        (date(2030, 1, 1), None, "2030-01-01 is not within the data, which runs from 2024-01-01 to 2024-04-09"),
        (day(95), day(105), "not within the data"),
        (day(2), None, "too little history"),
        (day(50), day(40), "before it starts"),
        ("last week", None, "takes a date"),
    ],
)
def test_a_bad_period_is_named(site, start, end, message):
    with pytest.raises(InputError, match=message):
        explain(site, start, end, value="clicks", segments=DIMENSIONS)
