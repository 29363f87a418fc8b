"""Sums over some periods, with the range of what was expected of them."""

from typing import NamedTuple

import numpy as np

from offbeat.model import coefficients
from offbeat.model.outlook import AHEAD
from offbeat.model.windows import Block

NORMAL_LIMIT = 1.96
"""The standard deviations that hold 95% of a normal sample."""
RELATIVE_RANGE = (-2.5, 2.5)
"""As `coefficients.RANGE`, beside a control. One in twenty random halves of real sites falls outside it."""


class Total(NamedTuple):
    """Each series' sum over some periods. For a rate these are numerators."""

    actual: Block
    expected: Block
    lower: Block
    upper: Block
    """With `lower`, the 95% range of the sum."""
    deviation: Block
    """The standard deviation of the logarithm of `actual` over `expected`."""
    mass: Block
    """The denominators of a rate; otherwise the number of periods."""


def log_range(independent: Block, backtest: Block, steps: int, is_relative: bool) -> Block:
    """The ends of the 95% range in logarithms, given two estimates of a sum's standard deviation.

    The longer a stretch, the likelier real traffic is to do something that its past never showed. So the multiples of
    the `backtest` grow from those of a normal sample to those that were fitted for a month. A series that
    `is_relative` to a control shares most surprises with it, and needs less.
    """
    normal = np.array([[-NORMAL_LIMIT], [NORMAL_LIMIT]])
    multiples = normal + (np.array(RELATIVE_RANGE if is_relative else coefficients.RANGE)[:, None] - normal) * min(
        steps / AHEAD, 1
    ) ** (1 / 3)
    return np.sign(normal) * np.maximum(NORMAL_LIMIT * independent, np.abs(multiples) * backtest)
