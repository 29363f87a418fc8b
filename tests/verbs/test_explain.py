import json
import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from invented import day, pages, stacked, traffic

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
        "unusual",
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


def words(result):
    return " ".join(repr(result).split())


def wandering(seed, days=200, step=0.04):
    return np.exp(np.random.default_rng(seed).normal(0, step, days).cumsum())


@pytest.mark.parametrize("length", [1, 7, 28])
def test_the_range_holds_most_untouched_periods_and_tells_a_fall(length):
    table = stacked(**{str(n): traffic(seed=n) for n in range(200)})
    totals = explain(table, day(140 - length), day(139), by="page").totals
    assert totals.select(pl.col("actual").is_between("lower", "upper").mean()).item() >= 0.93
    assert (0.7 * totals["actual"] < totals["lower"]).mean() > 0.95
    assert (totals["verdict"] == "noise").mean() > 0.9


def test_a_large_gap_that_the_range_cannot_settle_is_unclear():
    tables = {str(n): traffic(200, n, 5000 * wandering(n), factors={range(172, 200): 0.85}) for n in range(30)}
    result = explain(stacked(**tables), day(172), day(199), by="page")
    inside = result.totals.filter(pl.col("actual").is_between("lower", "upper"))
    assert inside.height > 15 and (inside["verdict"] == "unclear").mean() > 0.9
    one = explain(tables[inside["page"][0]], day(172), day(199))
    assert re.search(r"Unclear: visits came out \S+% \w+ what was expected, and only a \w+ of \d+% or more", words(one))
    assert json.loads(one.to_json())["totals"][0]["lower"] == one.totals["lower"][0]


def test_a_few_periods_of_history_are_enough(site):
    hit = scaled(site.filter(pl.col("date") <= day(3)), 0.2, day(3), page="/blog/*")
    assert named(explain(hit, day(3), value="clicks", segments=DIMENSIONS)) == [("/blog/*", None, None)]


def test_the_printed_figures_add_up(site):
    hit = scaled(scaled(site, 0.4, day(84), page="/blog/*"), 2, day(84), page="/docs/*", device="mobile")
    lines = repr(explain(hit, value="clicks", **WEEK)).splitlines()

    def figures(text):
        return [int(figure.replace(",", "")) for figure in re.findall(r"(?<!\S)[+-]?\d[\d,]*(?![\d%])", text)]

    actual, expected, _, _, gap = figures(" ".join(lines[2 : [line[:7] for line in lines].index("segment")]))
    rows = [figures(line) for line in lines if line.startswith(("/blog/* ", "/docs/* on", "Left over  "))]
    assert len(rows) == 3 and actual - expected == gap == sum(row[-1] for row in rows)
    assert all(row[0] - row[1] == row[2] for row in rows[:2])


def test_a_quiet_week_does_not_headline_a_small_page():
    table = stacked(big=traffic(level=300), other=traffic(seed=1, level=100), small=traffic(seed=2, level=4))
    result = explain(scaled(table.rename({"visits": "clicks"}), 0, day(133), page="small"), day(133), day(139))
    assert result.totals["verdict"].item() == "noise" and result.causes.is_empty()


@pytest.mark.parametrize(("moved", "told"), [(83, True), (69, False)])
def test_a_page_at_a_new_address_is_a_move_only_when_it_happens(moved, told):
    renamed = pl.when(pl.col("date") >= day(moved), page="/f0/0").then(pl.lit("/new/0")).otherwise("page")
    result = explain(scaled(pages(12), 0.2, day(83), page="/f1/1").with_columns(page=renamed), day(83), day(89))
    assert set(result.causes.select("page", "move").rows()) == {("/f1/1", None), *[("/f0/0", 1), ("/new/0", 1)] * told}
    assert ("/f0/0 has moved to /new/0" in words(result)) == told


def shop(names=("sessions", "orders", "revenue")):
    rng, table = np.random.default_rng(0), traffic(150, level=20_000)
    orders = rng.binomial(table["visits"], 0.03)
    revenue = (orders * rng.normal(np.where(np.arange(150) >= 136, 42, 60), 1)).round(2)
    return table.with_columns(orders=orders, revenue=revenue).rename(
        dict(zip(("visits", "orders", "revenue"), names, strict=True))
    )


@pytest.mark.parametrize("value", [None, "revenue"])
def test_drivers_add_up_to_the_gap(value):
    result = explain(shop(), day(136), day(149), value=value)
    drivers, total = result.drivers.filter(metric="revenue"), result.totals.filter(metric="revenue")
    assert drivers["denominator"].to_list() == [None, "sessions", "orders"]
    assert drivers["impact"].sum() == pytest.approx(total["impact"].item())
    assert drivers.select("actual", "expected").row(2) == pytest.approx((42, 60), abs=1)
    assert re.search(r"Revenue fell \d+%: sessions held, conversion rate held, order value fell from", words(result))


def test_a_funnel_can_be_given():
    table = shop(("a", "b", "c"))
    assert explain(table, day(136), day(149), value="c").drivers.is_empty()
    drivers = explain(table, day(136), day(149), value="c", funnel=["a", "b", "c"]).drivers.filter(metric="c")
    assert drivers.sort("impact").select("numerator", "denominator").row(0) == ("c", "b")


def test_with_no_sessions_they_are_the_driver():
    table = shop().with_columns(pl.exclude("date") * (pl.col("date") < day(149)))
    drivers = explain(table, day(149)).drivers.filter(metric="revenue")
    assert drivers["impact"][0] < -10_000 and drivers["impact"][1:].to_list() == pytest.approx([0, 0], abs=1e-6)


def folders(lift):
    mood = 900 * wandering(1)
    parts = {f"https://a.example/{f}/{n}": traffic(200, n + len(f), mood) for f in ("store", "blog") for n in range(8)}
    table = stacked(**parts).rename({"visits": "clicks"})
    return scaled(table, lift, day(172), page="https://a.example/store/*")


def test_pages_that_move_by_themselves_are_no_effect_beside_a_control():
    parts = {f"/{'blog' if n < 3 else 'shop'}/{n}": traffic(200, n, 3000) for n in range(6)}
    for name, factor in (("/shop/up", 1.8), ("/shop/down", 0.2)):
        parts[name] = traffic(200, len(name), 500, factors=dict.fromkeys(range(172, 200), factor))
    site = stacked(**parts)
    assert set(explain(site, day(172), day(199), segments="page").causes["page"]) == {"/shop/up", "/shop/down"}
    result = explain(site, day(172), day(199), control={"page": "/blog/*"})
    assert result.totals["verdict"].item() == "noise" and result.causes.is_empty()


def test_a_control_tells_a_small_lift_in_traffic_that_wanders():
    total = explain(folders(1.08), day(172), day(199), control={"page": "/blog/*"}).totals.row(0, named=True)
    shop = folders(1.08).filter(pl.col("date") >= day(172), pl.col("page").str.contains("store"))
    assert total["actual"] == pytest.approx(shop["clicks"].sum()) and total["actual"] > total["upper"]
    assert total["impact"] / total["expected"] == pytest.approx(0.08, abs=0.015)
    assert explain(folders(1.08), day(172), day(199)).totals["verdict"].item() != "site-wide"
    assert explain(folders(1), day(172), day(199), control="page=/blog/*").totals["verdict"].item() == "noise"


@pytest.mark.parametrize(("against", "first"), [("previous", 386), ("year", 29), ("2024-03-04", 63), (day(63), 63)])
def test_against_another_period_expects_its_values(against, first):
    table = scaled(pages(12, 400), 0.3, day(393), page="/f1/1")
    result = explain(table, day(393), day(399), against=against)
    then = table.filter(pl.col("date").is_between(day(first), day(first + 6)))
    assert result.totals["expected"].item() == then["clicks"].sum()
    assert result.causes.select("page", "expected").rows() == [("/f1/1", then.filter(page="/f1/1")["clicks"].sum())]


def test_against_needs_no_other_history_and_pairs_the_days_that_both_have():
    table = traffic(14).filter(pl.col("date") != day(2))
    result = explain(table, day(7), day(13), against="previous")
    assert result.totals.select("actual", "expected").row(0) == (
        table.filter(pl.col("date") >= day(7), pl.col("date") != day(9))["visits"].sum(),
        table[:6]["visits"].sum(),
    )
    assert any("a part of the period lacks data" in note.lower() for note in result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": {"page": "/nowhere/*"}}, r"The control '/nowhere/\*' matches nothing in 'page'"),
        ({"control": {"page": "*"}}, "matches every row"),
        ({"control": {"colour": "red"}}, "The control's column 'colour' does not split the total"),
        ({"control": "/f1/*"}, "takes a column and its untouched labels"),
        ({"funnel": ["clicks", "orders"]}, "`funnel=` takes columns that add up, which are 'clicks', not 'orders'"),
        ({"against": "year"}, "The period to compare with is not within the data"),
        ({"against": day(80)}, "overlaps"),
        ({"against": "lately"}, "takes previous, year or a date"),
    ],
)
def test_a_bad_option_gets_one_sentence(options, message):
    with pytest.raises(InputError, match=message):
        explain(pages(8), day(83), day(89), **options)


def test_the_answer_says_that_it_leaves_days_out():
    table = traffic().filter(~pl.col("date").is_between(day(134), day(136)))
    assert "This leaves out 3 periods without data." in " ".join(repr(explain(table, day(133), day(139))).split())
