"""The dial is honest: clean series raise about as many incidents as were asked for."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.blocks import fitted
from benchmarks.simulate import DAY, GROUPS, HOUR, simulate
from offbeat.verbs.options import FALSE_ALARMS

WEEK = np.resize([1, 1, 1, 1, 1, 0.5, 0.5], 365)
NOISES = {
    "normal": lambda rng, shape: rng.normal(250, 40, shape),
    "signed": lambda rng, shape: rng.normal(0, 1, shape),
    "log-normal": lambda rng, shape: WEEK * rng.lognormal(5, 0.4, shape),
    "Poisson": lambda rng, shape: rng.poisson(30, shape),
    "small counts": lambda rng, shape: rng.poisson(2 * WEEK, shape),
    "negative binomial": lambda rng, shape: rng.poisson(500 * WEEK * rng.gamma(100, 0.01, shape)),
    "additive": lambda rng, shape: 200 * WEEK + 0.3 * np.arange(365) + rng.normal(0, 5, shape),
}


def assert_near(incidents, asked):
    """Between a third of and twice the number asked for, give or take chance."""
    assert stats.poisson.ppf(0.001, asked / 3) <= incidents <= stats.poisson.ppf(0.999, asked * 2)


@pytest.mark.parametrize("dial", [5, 1, FALSE_ALARMS, 1e-5])
@pytest.mark.parametrize("noise", NOISES)
def test_a_clean_year(noise, dial):
    values = NOISES[noise](np.random.default_rng(0), (600, 365)).astype(float)
    assert_near(len(fitted(values, step=DAY, false_alarms=dial).incidents.kind), 600 * dial)


@pytest.mark.parametrize("group", GROUPS)
def test_simulated_traffic(group):
    rng = np.random.default_rng(0)
    values = np.array([simulate(group, rng, clean=True, length=672).values for _ in range(200)])
    step, dial = (HOUR, 5) if group == "hourly" else (DAY, 1)
    years = np.isfinite(values).sum() * step / DAY / 365
    assert_near(len(fitted(values, step=step, false_alarms=dial).incidents.kind), years * dial)


@pytest.mark.parametrize("dial", [1, 1e-5])
@pytest.mark.parametrize("clicks", [2, 30, 300])
def test_counts_as_a_share_of_a_reference(clicks, dial):
    rng = np.random.default_rng(0)
    reference = (1000 * WEEK * rng.lognormal(0, 0.3, (600, 365))).round()
    counts = rng.poisson(reference * clicks / 1000 * rng.gamma(50, 1 / 50, reference.shape))
    found = fitted(counts / reference, step=DAY, weights=reference, false_alarms=dial)
    assert_near(len(found.incidents.kind), 600 * dial)


@pytest.mark.parametrize(("unit", "decimals"), [(1, 4), (100, 1)])
def test_rounded_rates_with_uneven_denominators(unit, decimals):
    rng = np.random.default_rng(0)
    impressions = np.ceil(rng.lognormal(6, 1.5, (600, 365)))
    rates = (unit * rng.binomial(impressions.astype(int), 0.04) / impressions).round(decimals)
    assert_near(len(fitted(rates, step=DAY, weights=impressions, false_alarms=1).incidents.kind), 600)


def test_revenue_from_few_orders():
    rng = np.random.default_rng(0)
    revenue = (rng.poisson(0.5, (600, 365)) * rng.lognormal(4, 0.6, (600, 365))).round(2)
    assert_near(len(fitted(revenue, step=DAY, false_alarms=1).incidents.kind), 600)


@pytest.mark.parametrize("dial", [5, 20])
def test_four_weeks(dial):
    values = NOISES["normal"](np.random.default_rng(0), (3650, 28))
    assert_near(len(fitted(values, step=DAY, false_alarms=dial).incidents.kind), 280 * dial)


def test_a_few_skewed_values_with_no_order():
    values = np.random.default_rng(0).lognormal(5, 0.5, (7300, 30)).round()
    assert_near(fitted(values, ordered=False).flagged.sum(), 600 * FALSE_ALARMS)


@pytest.mark.parametrize("ahead", [1, 7])
def test_held_out_days(ahead):
    rng = np.random.default_rng(0)
    values = np.array([simulate("steady", rng, clean=True, length=91).values for _ in range(4000)])
    assert_near(fitted(values, step=DAY, ahead=ahead, false_alarms=5).flagged[:, -1].sum(), 4000 * 5 / 365)


@pytest.mark.parametrize("noise", ["normal", "signed", "Poisson"])
def test_unordered_values(noise):
    values = NOISES[noise](np.random.default_rng(0), (300, 365)).astype(float)
    assert_near(fitted(values, ordered=False, false_alarms=1).flagged.sum(), 300)
