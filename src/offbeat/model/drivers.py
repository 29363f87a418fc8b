"""A change in a product, split among its factors."""

from itertools import product
from math import comb

import numpy as np

from offbeat.methods.arrays import Floats, quietly


@quietly
def factor_values(actual: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """From the stages of a funnel, one to a line, the first stage and the ratios between them: actual and expected.

    A ratio with nothing to divide by is taken to be as it is on the other side, so it drives nothing.
    """
    now, usual = (np.concatenate([stages[:1], stages[1:] / stages[:-1]]) for stages in (actual, expected))
    now, usual = np.where(np.isfinite(now), now, usual), np.where(np.isfinite(usual), usual, now)
    return np.nan_to_num(now, posinf=0, neginf=0), np.nan_to_num(usual, posinf=0, neginf=0)


def shapley(actual: Floats, expected: Floats) -> Floats:
    """What each factor, one to a line, adds to the product as it changes, averaged over all orders (Shapley, 1953).

    >>> shapley(np.array([3.0, 10]), np.array([2.0, 20])).tolist()
    [15.0, -25.0]
    """
    count, parts = len(actual), np.zeros_like(actual)
    for factor in range(count):
        others = [np.delete(side, factor, axis=0) for side in (expected, actual)]
        for changed in product((0, 1), repeat=count - 1):
            rest = np.prod([others[side][line] for line, side in enumerate(changed)], axis=0)
            parts[factor] += rest * (actual[factor] - expected[factor]) / (count * comb(count - 1, sum(changed)))
    return parts
