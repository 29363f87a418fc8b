from itertools import permutations

import numpy as np
import pytest

from offbeat.model.drivers import factor_values, shapley


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_each_factor_gets_its_mean_effect_over_all_orders(count):
    actual, expected = np.random.default_rng(count).uniform(0, 3, (2, count))
    effects = []
    for order in permutations(range(count)):
        now, effect = expected.copy(), np.zeros(count)
        for factor in order:
            before, now[factor] = now.prod(), actual[factor]
            effect[factor] = now.prod() - before
        effects.append(effect)
    assert shapley(actual, expected) == pytest.approx(np.mean(effects, axis=0))


def test_with_no_sessions_the_rates_drive_nothing():
    assert shapley(*factor_values(np.zeros(3), np.array([1000.0, 30, 1800]))) == pytest.approx([-1800, 0, 0])
