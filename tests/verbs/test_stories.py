"""One event told once, slow changes, and the filters."""

import json
import re

import numpy as np
import polars as pl
import pytest
from invented import WEEK, day, pages, scan, stacked, traffic

import offbeat
from offbeat import InputError


def search(slip=0.7):
    rng, later = np.random.default_rng(1), np.arange(200) >= 150
    table = traffic(200, level=50_000, factors={range(150, 200): slip}).rename({"visits": "Impressions"})
    clicks = rng.binomial(table["Impressions"], np.where(np.arange(200) == 60, 0.015, 0.03))
    position = rng.normal(np.where(later, 12, 9), 0.1).round(2)
    return table.with_columns(Clicks=clicks, Position=position).with_columns(
        CTR=(100 * pl.col("Clicks") / pl.col("Impressions")).round(2)
    )


def channels(**factors):
    levels = {"Direct": 2000, "Organic": 6000, "Social": 1500, "Email": 700}
    parts = {name: traffic(120, level, level, factors=factors.get(name)) for name, level in levels.items()}
    return stacked("channel", **parts)


def test_one_event_in_several_metrics_is_one_story_with_its_driver():
    result = scan(search())
    assert result.stories.select("story", "metric", "kind", "driver").rows() == [
        (1, "Clicks", "shift_down", "Impressions"),
        (2, "Clicks", "drop", "CTR"),
    ]
    assert set(result.incidents.filter(story=1)["metric"]) == {"Clicks", "Impressions", "Position"}
    told = r"Clicks \d+% lower since 30 May 2024, 2\d,\d00 lost so far: impressions fell, CTR held, position slipped"
    assert re.fullmatch(told + r" from 9.0 to 12.0", result.stories["text"][0])
    assert json.loads(result.to_json())["stories"][1]["text"] == result.stories["text"][1]


def test_a_position_is_told_in_places():
    result = scan(search(slip=1))
    assert "Position slipped from 9.0 to 12.0 since 30 May 2024, by 3.0 places" in result.stories["text"]
    assert re.search(r"worse +Position", repr(result))


def test_revenue_leads_and_its_ratios_have_their_usual_names():
    rng, table = np.random.default_rng(0), traffic(level=20_000).rename({"visits": "sessions"})
    orders = rng.binomial(table["sessions"], 0.03)
    revenue = (orders * rng.normal(np.where(np.arange(140) >= 110, 42, 60), 0.2)).round(2)
    (story,) = scan(table.with_columns(orders=orders, revenue=revenue)).stories.to_dicts()
    assert (story["metric"], story["driver"]) == ("revenue", "revenue per orders")
    assert re.search(r"sessions held, conversion rate held, order value fell from (60|59).* to 4[12]", story["text"])


def test_traffic_that_changes_channel_is_a_move():
    result = scan(channels(Organic={range(80, 83): 0.3}, Direct={range(80, 83): 3.1}))
    assert result.stories.select("channel", "kind", "start").rows() == [("Organic", "move", day(80))]
    assert re.match("Visits moved from Organic to Direct from 21 to 23 Mar .* Check tagging", result.stories["text"][0])
    falls = scan(channels(Organic={range(80, 83): 0.3}, Direct={range(80, 83): 3.1}), direction="down")
    assert (falls.stories["kind"].to_list(), falls.incidents["kind"].to_list()) == (["move"], ["drop"])


def test_a_gain_far_smaller_than_the_loss_is_no_move():
    assert "move" not in scan(channels(Organic={80: 0.3}, Email={80: 2})).stories["kind"]


def test_a_page_at_a_new_address_has_moved():
    renamed = pl.when(pl.col("date") >= day(70), page="/f3/15").then(pl.lit("/f3/new")).otherwise("page")
    stories = scan(pages(40).with_columns(page=renamed)).stories
    assert stories.select("page", "kind").rows() == [("/f3/15", "move")] and "to /f3/new" in stories["text"][0]


def test_segments_that_fall_together_are_one_story_and_separate_series_are_not():
    table = channels(Social={80: 0.2}, Email={80: 0.2})
    together, apart = scan(table), scan(table, by="channel")
    assert together.stories["impact"].to_list() == pytest.approx([together.incidents["impact"].sum()])
    assert "in Social and Email" in together.stories["text"][0]
    assert apart.stories["channel"].to_list() == ["Social", "Email"]


def test_no_percentage_against_a_baseline_near_zero():
    profit = np.random.default_rng(0).normal(1, 20, 140).round(2)
    profit[70] = 300
    (story,) = scan(traffic().select("date", profit=pl.Series(profit))).stories.to_dicts()
    assert story["change"] is None and "%" not in story["text"] and "300 against about" in story["text"]


def test_a_currency_is_kept(tmp_path):
    table = traffic(factors={73: 0.3}).select("date", Cost=pl.format("${}", "visits"))
    table.write_csv(path := tmp_path / "cost.csv")
    assert re.search(r"\$\d+ less \(\$\d+ against about \$1,", scan(path).stories["text"][0])


def test_clean_takes_the_numbers_that_a_scan_prints():
    cleaned = scan(search()).clean(stories=2)
    assert cleaned.filter(pl.col("Clicks") != pl.col("Clicks_original"))["date"].to_list() == [day(60)]
    with pytest.raises(InputError, match="No story has the number 3: they run from 1 to 2"):
        scan(search()).clean(stories=3)


def test_decaying_pages_are_trends_and_a_decline_of_all_is_the_totals():
    fading = pl.lit(0.3).pow((pl.col("date") - day(0)).dt.total_days() / 365)
    table = pages(20, 420)
    some = table.with_columns((pl.col("clicks") * pl.when(page="/f3/3").then(fading).otherwise(1)).cast(int))
    (trend,) = scan(some).trends.to_dicts()
    assert trend["page"] == "/f3/3" and trend["per_month"] == pytest.approx(0.3 ** (1 / 12) - 1, abs=0.01)
    assert re.search(r"Clicks in /f3/3 falling [\d.]+% a month.*1 slow change", " ".join(repr(scan(some)).split()))
    every = table.with_columns((pl.col("clicks") * fading).cast(int))
    assert scan(every).trends["page"].to_list() == [None] and offbeat.check(every).trends.is_empty()


@pytest.mark.parametrize(
    ("options", "days"),
    [
        ({"since": day(100)}, [100, 120, 130]),
        ({"since": "2024-04-11"}, [120, 130]),
        ({"direction": "up"}, [130]),
        ({"min_change": 0.6}, [30, 130]),
        ({"min_impact": 450}, [30, 100, 130]),
        ({"since": day(50), "direction": "down", "min_change": 0.4}, [100]),
    ],
)
def test_filters(options, days):
    result = scan(traffic(factors={30: 0.2, 100: 0.5, 120: 0.7, 130: 2}), **options)
    assert sorted(result.incidents["start"]) == sorted(result.stories["start"]) == [day(n) for n in days]
    assert result.stories["story"].to_list() == list(range(1, len(days) + 1))


def test_filters_govern_the_verdict_of_a_check():
    table = traffic(factors={139: 2})
    assert (offbeat.check(table).passed, offbeat.check(table, direction="down").passed) == (False, True)
    with pytest.raises(InputError, match="`since=` takes a date"):
        offbeat.check(table, since=3)


def test_a_segment_is_not_added_to_its_own_total():
    table = channels(Social={range(89, 120): 0}).filter(pl.col("date") < day(119))
    (story,) = scan(table, every="week").stories.to_dicts()
    assert story["channel"] == "Social"
    assert story["impact"] == pytest.approx(-1500 * WEEK.mean() * 30, rel=0.1)


@pytest.mark.parametrize("visits", [[2500, 900, 300, 120, 60, 20, 5], [900, 950, 870]])
def test_a_referrer_that_comes_and_goes_is_one_spike(visits):
    burst = pl.DataFrame({"date": [day(40 + n) for n in range(len(visits))], "visits": visits, "channel": "News"})
    result = scan(pl.concat([channels(), burst]))
    assert result.incidents.select("channel", "kind", "start", "impact").rows() == [
        ("News", "spike", day(40), sum(visits))
    ]


def test_no_rate_is_said_to_hold_without_a_denominator():
    gone = pl.col("date") == day(100)
    table = search(1).select("date", pl.when(gone).then(0).otherwise(pl.col("Clicks", "Impressions")).name.keep())
    assert scan(table).stories["text"][0].endswith(": impressions fell")


def test_a_percentage_is_not_taken_for_a_fraction():
    with pytest.raises(InputError, match=r"For 30%, give 0\.3"):
        scan(traffic(), min_change=30)
