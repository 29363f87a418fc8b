"""What the detector must make of the situations that traffic gets into."""

from pathlib import Path

import numpy as np
import pytest
from scipy import signal

from benchmarks.blocks import fitted
from offbeat.model import KINDS
from offbeat.model.severity import costs

HOUR, DAY, WEEK, MONTH = 3_600, 86_400, 604_800, 2_629_746
WEEKDAYS = np.array([1, 1.05, 1.02, 1, 0.9, 0.5, 0.45])
EXAMPLES = Path(__file__).parents[2] / "examples"
ROWS = 40


def traffic(days, level=1000, noise=0.05, week=WEEKDAYS, change=None):
    """Forty draws of one daily series. `change` maps days, or (start, stop) pairs, to factors on the mean."""
    rng = np.random.default_rng(days)
    mean = level * np.resize(week, days).astype(float)
    for when, factor in (change or {}).items():
        mean[slice(*when) if isinstance(when, tuple) else when] *= factor
    return rng.poisson(mean * rng.lognormal(0, noise, (ROWS, days))).astype(float)


def stories(found):
    """Each row's incidents as (kind, start, end)."""
    rows, incidents = [[] for _ in found.judged], found.incidents
    for i in np.argsort(incidents.start):
        rows[incidents.series[i]].append((KINDS[incidents.kind[i]], int(incidents.start[i]), int(incidents.end[i])))
    return rows


def assert_usually(found, *wanted):
    """Nearly every draw has the wanted incidents, and few have any others."""
    told = stories(found)
    assert np.mean([set(wanted) <= set(story) for story in told]) >= 0.9, told
    assert sum(len(set(story) - set(wanted)) for story in told) <= len(told) * max(0.2, found.score.shape[1] / 800), (
        told
    )


@pytest.mark.parametrize(("name", "days"), [("sessions", [45, 120, 200, 300, 350]), ("ctr", [11, 18])])
def test_examples(name, days):
    values = np.loadtxt(EXAMPLES / f"{name}.csv", delimiter=",", skiprows=1)[None, :, 1]
    found = fitted(values, step=None)
    assert (np.flatnonzero(found.flagged) + 1).tolist() == sorted(found.incidents.start + 1) == days


def test_a_drop_to_weekend_level_on_a_weekday():
    found = fitted(traffic(90, change={44: 0.5}), step=DAY)
    assert_usually(found, ("drop", 44, 44))
    assert found.seasons["weekly"].all()
    assert "yearly" not in found.seasons


def test_first_and_last_days_are_judged():
    found = fitted(traffic(60, change={0: 2, 59: 0.5}), step=DAY)
    assert_usually(found, ("spike", 0, 0), ("drop", 59, 59))
    assert (found.incidents.ongoing == (found.incidents.end == 59)).all()


@pytest.mark.parametrize("days", [22, 28, 90])
def test_an_anomaly_bends_nothing_and_hides_nothing(days):
    calm, spiked = (fitted(traffic(days, noise=0.02, change={9: size, 11: 2}), step=DAY) for size in (1, 100))
    assert_usually(spiked, ("spike", 9, 9), ("spike", 11, 11))
    assert np.abs(spiked.expected.mean(axis=0) / calm.expected.mean(axis=0) - 1).max() < 0.03


@pytest.mark.parametrize("days", [7, 10, 14, 21, 31])
def test_short_histories(days):
    assert_usually(fitted(traffic(days, noise=0.02, week=[1], change={4: 4}), step=DAY), ("spike", 4, 4))


@pytest.mark.parametrize("first_day", range(7))
@pytest.mark.parametrize("days", [7, 9, 13, 14, 20])
def test_a_weekend_seen_once_or_twice_is_no_incident(days, first_day):
    monday = 4  # 5 January 1970
    assert_usually(fitted(traffic(days, week=np.roll(WEEKDAYS, first_day)), step=DAY, first_days=monday - first_day))


@pytest.mark.parametrize("days", [7, 8, 10, 13])
def test_an_outage_beside_a_weekend_seen_once(days):
    assert_usually(fitted(traffic(days, change={2: 0}), step=DAY), ("outage", 2, 2))


@pytest.mark.parametrize("days", [7, 10])
def test_the_first_weekend_of_an_hourly_series_is_no_incident(days):
    week = np.outer(WEEKDAYS, 1.5 - np.cos(np.arange(24) / 24 * 2 * np.pi)).ravel()
    assert_usually(fitted(traffic(24 * days, noise=0.1, week=week), step=HOUR))


@pytest.mark.parametrize("weekend", [0, np.nan])
def test_a_weekend_does_not_split_an_outage(weekend):
    values = traffic(90, level=200, change={(38, 44): 0})
    values[:, np.arange(90) % 7 > 4] = weekend
    assert_usually(fitted(values, step=DAY), ("outage", 38, 43))


@pytest.mark.parametrize("level", [6, 1000])
@pytest.mark.parametrize(("start", "stop"), [(60, 100), (110, 150), (40, 150)])
def test_weeks_of_zeros_stay_an_outage(level, start, stop):
    found = fitted(traffic(150, level=level, week=[1], change={(start, stop): 0}), step=DAY)
    assert_usually(found, ("outage", start, stop - 1))
    assert np.median(found.expected[:, stop - 1]) == pytest.approx(level, rel=0.1)


@pytest.mark.parametrize(("factor", "kind"), [(0.6, "shift_down"), (0.15, "shift_down"), (1.5, "shift_up")])
@pytest.mark.parametrize(("days", "start"), [(200, 100), (200, 180), (200, 10), (45, 22)])
def test_a_new_level_is_one_shift(factor, kind, days, start):
    found = fitted(traffic(days, level=5000, noise=0.03, change={(start, days): factor}), step=DAY)
    assert_usually(found, (kind, start, days - 1))
    incidents = found.incidents
    shifts = incidents.kind == KINDS.index(kind)
    assert np.median(incidents.actual[shifts] / incidents.expected[shifts]) == pytest.approx(factor, rel=0.05)
    assert incidents.ongoing[shifts].all()
    assert costs(found)["major"][shifts].all()


@pytest.mark.parametrize("days", [28, 31, 60, 200])
@pytest.mark.parametrize("age", [10, 12, 15])
def test_a_recent_fall_is_one_shift_however_short_the_history(days, age):
    found = fitted(traffic(days, change={(days - age, days): 0.5}), step=DAY)
    assert_usually(found, ("shift_down", days - age, days - 1))


@pytest.mark.parametrize("months", [12, 18, 24, 36])
def test_half_a_year_at_a_new_level(months):
    found = fitted(traffic(months, level=50_000, noise=0.03, week=[1], change={(months - 6, months): 0.5}), step=MONTH)
    assert_usually(found, ("shift_down", months - 6, months - 1))


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_recovery_ends_a_shift_and_is_no_incident(factor):
    found = fitted(traffic(200, change={(70, 100): factor}), step=DAY)
    assert_usually(found, ("shift_down" if factor < 1 else "shift_up", 70, 99))


@pytest.mark.parametrize("days", [28, 45, 200])
def test_a_fall_in_its_tenth_day_has_not_become_the_baseline(days):
    values = traffic(days, noise=0.03, change={(days - 10, days): 0.5})
    found = fitted(values, step=DAY, ahead=1)
    assert_usually(found, ("drop", days - 10, days - 1))


def test_a_shift_ends_where_the_next_begins():
    found = fitted(traffic(200, change={(70, 200): 0.5, (130, 200): 3}), step=DAY)
    assert_usually(found, ("shift_down", 70, 129), ("shift_up", 130, 199))


def test_a_shift_in_values_of_either_sign():
    values = np.random.default_rng(0).normal(0, 1, (ROWS, 200)) - 8 * (np.arange(200) >= 120)
    found = fitted(values, step=DAY)
    assert_usually(found, ("shift_down", 120, 199))
    shifts = found.incidents.kind == KINDS.index("shift_down")
    assert np.median(found.incidents.expected[shifts]) / 80 == pytest.approx(0, abs=0.3)


def test_a_launch_is_one_shift():
    assert_usually(fitted(traffic(200, change={(0, 63): 0}), step=DAY), ("shift_up", 63, 199))


def test_a_fresh_change_is_an_ongoing_drop():
    assert_usually(fitted(traffic(120, change={(114, 120): 0.5}), step=DAY), ("drop", 114, 119))


@pytest.mark.parametrize("length", [10, 14, 16])
def test_a_dip_that_recovers_is_one_incident(length):
    assert_usually(fitted(traffic(200, change={(91, 91 + length): 0.6}), step=DAY), ("drop", 91, 90 + length))


@pytest.mark.parametrize("days", [30, 90, 400])
@pytest.mark.parametrize(
    "curve", [lambda t: np.exp(t / 100), lambda t: 1 + t / 30, lambda t: np.exp(-t / 150), lambda t: 2 + np.sin(t / 58)]
)
def test_smooth_change_is_no_incident(days, curve):
    assert_usually(fitted(traffic(days, level=5000 * curve(np.arange(days))), step=DAY))


@pytest.mark.parametrize("days", [90, 200])
@pytest.mark.parametrize("curve", [lambda x: x, np.sqrt])
def test_growth_from_nothing_is_no_incident(days, curve):
    assert_usually(fitted(traffic(days, level=5000 * curve(np.arange(1, days + 1) / days)), step=DAY))


def test_the_low_end_of_steady_decline_is_still_judged():
    values = traffic(90, level=50_000 * 0.97 ** np.arange(90), change={89: 0.5})
    assert_usually(fitted(values, step=DAY), ("drop", 89, 89))


@pytest.mark.parametrize("curve", [lambda t: t + 1.0, lambda t: 50 + 0.37 * t, lambda t: 1.02**t, lambda t: 3 - t / 7])
@pytest.mark.parametrize("days", [12, 40, 200])
def test_a_noiseless_curve_is_no_incident(curve, days):
    assert stories(fitted(curve(np.arange(days))[None], step=DAY)) == [[]]


@pytest.mark.parametrize("years", [2, 3])
@pytest.mark.parametrize("length", [12, 31])
def test_december_dips_every_year_but_september_does_not(years, length):
    december = {(365 * year + 365 - length, 365 * year + 365): 0.7 for year in range(years)}
    assert_usually(fitted(traffic(365 * years, noise=0.03, change=december), step=DAY))
    september = 365 * (years - 1) + 250
    found = fitted(traffic(365 * years, noise=0.03, change={**december, (september, september + 12): 0.7}), step=DAY)
    assert_usually(found, ("drop", september, september + 11))
    assert found.seasons["yearly"].all()


@pytest.mark.parametrize(("step", "period", "years"), [(MONTH, 12, 3), (MONTH, 12, 5), (WEEK, 52, 3)])
def test_yearly_pattern_of_months_and_weeks(step, period, years):
    year = np.where(np.arange(period) >= period * 11 / 12, 0.6, 1)
    september = period * (years - 1) + period * 2 // 3
    found = fitted(traffic(period * years, level=50_000, noise=0.02, week=year, change={september: 0.6}), step=step)
    assert_usually(found, ("drop", september, september))
    assert found.seasons["yearly"].all()


def test_yearly_pattern_of_counts_steadier_than_poisson():
    year = np.resize(np.where(np.arange(52) >= 48, 6500, 10_000), 104)
    assert_usually(fitted(np.random.default_rng(0).normal(year, 30, (ROWS, 104)).round(), step=WEEK))


@pytest.mark.parametrize("minutes", [180, 1440])
def test_an_outage_in_less_than_two_days_of_minutes(minutes):
    day = 1.3 - np.cos(np.arange(1440) / 1440 * 2 * np.pi)
    assert_usually(fitted(traffic(minutes, level=300, week=day, change={(150, 165): 0}), step=60), ("outage", 150, 164))


@pytest.mark.parametrize("level", [1000, 100])
@pytest.mark.parametrize(("noise", "growth"), [(0.01, 0), (2, 0.2), (10, 3)])
def test_weekends_of_a_fixed_depth_with_little_noise(level, noise, growth):
    mean = level + growth * np.arange(200) - 400 * (np.arange(200) % 7 > 4)
    assert_usually(fitted(np.random.default_rng(0).normal(mean, noise, (ROWS, 200)), step=DAY))


def test_a_burst_among_small_counts():
    assert_usually(fitted(traffic(30, level=1, week=[1], change={20: 40}), step=DAY), ("spike", 20, 20))


def test_a_spike_in_a_single_week_with_a_weekend():
    assert_usually(fitted(traffic(7, noise=0.02, change={2: 10}), step=DAY), ("spike", 2, 2))


def test_hours_have_a_daily_and_a_weekly_pattern():
    week = np.outer(WEEKDAYS, 1.1 - np.cos(np.arange(24) / 24 * 2 * np.pi)).ravel()
    found = fitted(traffic(24 * 28, week=week, change={(370, 376): 0, 540: 2}), step=HOUR)
    assert_usually(found, ("outage", 370, 375), ("spike", 540, 540))
    assert found.seasons["daily"].all()
    assert found.seasons["weekly"].all()


def test_period_replaces_the_calendar():
    found = fitted(traffic(100, week=[1, 3, 1, 1, 2], change={51: 1 / 3}), step=DAY, period=5)
    assert_usually(found, ("drop", 51, 51))
    assert list(found.seasons) == ["period"]


@pytest.mark.parametrize(
    ("level", "odd", "flagged"),
    [(0, 1, False), (0, 40, True), (50, 51, False), (50, 95, True), (50, 0, True), (0.1, 0.1, False), (0.1, 0.3, True)],
)
@pytest.mark.parametrize("days", [15, 100])
def test_one_odd_value_in_a_constant_series(level, odd, flagged, days):
    values = np.full((1, days), float(level))
    values[0, 8] = odd
    for found in (fitted(values, step=DAY), fitted(values, ordered=False)):
        assert np.flatnonzero(found.flagged).tolist() == [8] * flagged


@pytest.mark.parametrize("unit", [1, 100])
def test_a_rate_is_judged_with_its_denominator(unit):
    rng = np.random.default_rng(0)
    impressions = rng.poisson(2000, (ROWS, 60)).astype(float)
    clicks = rng.binomial(impressions.astype(int), 0.03).astype(float)
    clicks[:, 20], impressions[:, 20] = 1, 2
    clicks[:, 30], impressions[:, 30] = 0, 10
    clicks[:, 40], impressions[:, 40] = 200, 2000
    rates = unit * clicks / impressions
    for values in (rates, rates.round(4 if unit == 1 else 2)):
        found = fitted(values, step=DAY, weights=impressions)
        assert_usually(found, ("spike", 40, 40))
        assert np.median(found.incidents.expected) == pytest.approx(0.03 * unit, rel=0.05)
        assert_usually(fitted(values, ordered=False, weights=impressions), ("spike", 40, 40))


@pytest.mark.parametrize("left", [0, 0.5])
def test_an_incident_that_began_before_the_held_out_day_keeps_its_start(left):
    values = traffic(90, change={(85, 90): left})
    found = fitted(values, step=DAY, ahead=1)
    assert_usually(found, ("drop" if left else "outage", 85, 89))


def test_growth_is_carried_into_held_out_days():
    mean = 5000 * np.exp(np.arange(150) / 200)
    values = traffic(150, level=mean)
    found = fitted(values, step=DAY, ahead=30)
    assert_usually(found)
    assert found.expected[:, 147].mean() == pytest.approx(mean[147], rel=0.03)


@pytest.mark.parametrize("days", [90, 200])
@pytest.mark.parametrize("curve", [lambda x: 1.03 - x, lambda x: 0.03 + 1 / (1 + np.exp(5 - 10 * x))])
def test_the_steepest_part_of_a_smooth_curve_is_at_most_one_shift(days, curve):
    told = stories(fitted(traffic(days, level=5000 * curve(np.arange(1, days + 1) / days)), step=DAY))
    assert np.mean([len(story) <= 1 and all("shift" in kind for kind, *_ in story) for story in told]) >= 0.75


def test_few_incidents_are_major():
    values = traffic(365, level=50_000, noise=0.01, change={50: 4, 120: 0, 200: 1.1})
    incidents = (found := fitted(values, step=DAY)).incidents
    assert np.bincount(incidents.start[costs(found)["major"]], minlength=365)[[50, 120]].tolist() == [ROWS, ROWS]
    assert not costs(found)["major"][incidents.start == 200].any()
    assert (incidents.start == 200).sum() > 0.9 * ROWS


@pytest.mark.parametrize(("draw", "odd"), [("normal", 170), ("lognormal", 1e5)])
def test_unordered_values_are_judged_after_a_transform(draw, odd):
    rng = np.random.default_rng(0)
    values = rng.normal(100, 10, (ROWS, 100)) if draw == "normal" else rng.lognormal(4, 1, (ROWS, 100)).round()
    values[:, [7, 8]] = odd
    assert_usually(fitted(values, ordered=False), ("spike", 7, 7), ("spike", 8, 8))


def test_a_rollout_is_one_shift_with_its_start_and_size():
    level = 3000 * (1 - 0.5 * np.clip((np.arange(300) - 200) / 14, 0, 1))
    incidents = fitted(traffic(300, level=level), step=DAY).incidents
    shifts = incidents.kind == KINDS.index("shift_down")
    assert np.bincount(incidents.series[shifts]).tolist() == [1] * ROWS
    assert np.median(incidents.start[shifts]) == pytest.approx(202, abs=2)
    assert np.median(np.exp(incidents.size[shifts])) == pytest.approx(0.5, abs=0.02)


def test_a_dip_that_is_over_has_an_end():
    assert_usually(fitted(traffic(300, change={(200, 221): 0.6}), step=DAY), ("shift_down", 200, 220))


def test_erratic_weekends_hide_no_fall_on_a_weekday():
    values, weekend = traffic(182, noise=0.02, change={100: 0.7}), np.arange(182) % 7 > 4
    values[:, weekend] = np.random.default_rng(0).lognormal(6.2, 0.45, (ROWS, weekend.sum())).round()
    found = fitted(values, step=DAY)
    assert found.flagged[:, 100].mean() > 0.9 and found.flagged[:, weekend].sum() < ROWS


def test_hours_of_raised_latency_are_one_incident_that_goes_on():
    values = np.random.default_rng(0).normal(120, 10, (ROWS, 288 * 14))
    values[:, -72:] += 45
    incidents = fitted(values, step=300, ahead=1).incidents
    assert (incidents.ongoing & (incidents.steps > 60)).sum() >= 0.95 * ROWS


def test_a_value_that_repeats_past_all_chance_is_stuck():
    values = traffic(120)
    values[:, 81:87] = values[:, 80:81]
    assert_usually(fitted(values, step=DAY), ("stuck", 81, 86))


def test_a_level_that_often_stands_still_is_not_stuck():
    prices = np.repeat(np.random.default_rng(0).integers(90, 100, (ROWS, 15)), 8, axis=1).astype(float)
    assert KINDS.index("stuck") not in fitted(prices, step=DAY).incidents.kind


@pytest.mark.parametrize(("usual", "newest"), [(1.0, 0.0), (0.0, 0.3)])
def test_a_constant_rate_that_breaks_is_flagged(usual, newest):
    values = np.append(np.full(89, usual), newest)[None]
    assert fitted(values, step=DAY, ahead=1).flagged[0].tolist() == [False] * 89 + [True]


def test_steep_growth_is_not_carried_through_a_long_outage():
    values = traffic(300, level=20 * 1.08 ** np.minimum(np.arange(300), 40), change={(40, 300): 0})
    assert fitted(values, step=DAY).expected.max() < 2.5 * values.max()


def test_a_constant_count_is_expected_to_be_itself():
    assert fitted(np.full((1, 60), 5.0), step=DAY).expected == pytest.approx(5, rel=1e-3)


def test_a_surge_of_a_day_is_seen_in_hours_that_wander():
    rng = np.random.default_rng(0)
    wander = signal.lfilter([1], [1, -0.9], rng.normal(0, 0.15, (ROWS, 24 * 28)))
    hours = np.arange(24 * 28)
    surge = 1 + 7 * np.clip((15 - np.abs(hours - 400)) / 4, 0, 1)
    found = fitted(rng.poisson(100 * np.exp(wander) * surge).astype(float), step=HOUR)
    seen = [any(kind == "spike" and start < 395 and end > 405 for kind, start, end in row) for row in stories(found)]
    assert np.mean(seen) >= 0.8


def test_half_a_day_that_is_surely_lost_is_major():
    day = 1.1 - np.cos(np.arange(24) / 24 * 2 * np.pi)
    found = fitted(traffic(24 * 28, week=day, change={(390, 404): 0.4}), step=HOUR)
    is_it = (found.incidents.start < 395) & (found.incidents.end > 400)
    assert is_it.sum() == ROWS
    assert costs(found)["major"][is_it].all()


def test_a_small_shift_is_found_if_it_is_abrupt():
    wander = np.cumsum(np.random.default_rng(0).normal(0, 0.015, (ROWS, 200)), axis=1)
    found = fitted(np.round(traffic(200, level=1e5, noise=0.02, change={(120, 200): 0.8}) * np.exp(wander)), step=DAY)
    seen = [any(kind == "shift_down" and abs(start - 120) <= 3 for kind, start, _ in row) for row in stories(found)]
    assert np.mean(seen) >= 0.8
