import numpy as np
import pytest

from benchmarks.blocks import block_of
from offbeat.model.trends import find_trends, months_of

ROWS, WEEK = 100, [1, 1.05, 1.02, 1, 0.9, 0.5, 0.45]


def trends(mean):
    rng, days = np.random.default_rng(0), mean.shape[-1]
    months = months_of(block_of(rng.poisson(mean * np.resize(WEEK, days) * rng.lognormal(0, 0.08, (ROWS, days))) * 1.0))
    return find_trends(months.levels, np.ones_like(months.levels), months.periods)


def seasons(days):
    return 1 + 0.3 * np.cos(2 * np.pi * (np.arange(days) / 365.25 + np.linspace(0, 1, ROWS)[:, None]))


@pytest.mark.parametrize("days", [420, 930])
@pytest.mark.parametrize("has_season", [False, True])
def test_a_steady_decline_is_found_with_its_pace(days, has_season):
    found = trends(1000 * 0.4 ** (np.arange(days) / 365) * (seasons(days) if has_season else 1))
    assert len(found.row) > 0.85 * ROWS
    assert np.median(found.slope) == pytest.approx(np.log(0.4) * 28 / 365, rel=0.1)


def test_the_onset_and_the_loss_are_those_that_were_planted():
    mean = 1000 * 0.3 ** (np.maximum(np.arange(700) - 400, 0) / 365)
    found = trends(mean)
    assert np.median(found.months) * 28 + 14 == pytest.approx(300, abs=28)
    assert np.median(found.impact) * 28 == pytest.approx((mean - 1000).sum() * np.mean(WEEK), rel=0.1)


@pytest.mark.parametrize("days", [420, 930])
def test_neither_a_season_nor_a_step_is_a_trend(days):
    step = np.where(np.arange(days) > np.linspace(30, days - 30, ROWS)[:, None], 0.5, 1)
    assert len(trends(1000 * seasons(days)).row) + len(trends(1000 * step).row) <= 4


def test_a_wander_seldom_is():
    walk = np.random.default_rng(1).normal(0, 0.01, (ROWS, 420)).cumsum(axis=1)
    assert len(trends(1000 * np.exp(walk)).row) < 0.15 * ROWS
