"""The sum over some periods, held against that over as many others."""

import numpy as np

from offbeat.data.block import SeriesBlock
from offbeat.data.dataset import rate
from offbeat.data.masks import Flags
from offbeat.methods import row_medians
from offbeat.methods.arrays import Floats, quietly
from offbeat.model.sums import Total

USUAL_CHANGE, PRIOR_WINDOWS = 0.05, 2
"""Untouched traffic is taken to differ by this standard deviation between two periods, as if seen so many times."""
LIMIT = 2.78
"""The standard deviations that hold 95% of Student's t with 4 degrees of freedom. Real changes have such tails."""
MOST_WINDOWS = 26
MEDIAN_SIZE = 0.6745
"""The median size of a standard normal variable."""


def paired(block: SeriesBlock, asked: Flags, lag: int) -> Flags:
    """Those of the `asked` periods that have a value, as does the one `lag` periods earlier."""
    known = np.isfinite(block.values) & block.complete
    return asked & known & np.roll(known, lag, axis=1)


@quietly
def against(block: SeriesBlock, asked: Flags, lag: int) -> Total:
    """The total of the `asked` periods, of which that `lag` periods earlier is expected.

    The range allows for counting noise, and for how far earlier stretches were apart in the same comparison.
    """
    known, width = np.isfinite(block.values) & block.complete, block.values.shape[1]
    weights = known * (1.0 if block.weights is None else block.weights)
    tops = np.where(known, block.values, 0) * weights

    def compared(periods: Flags) -> tuple[Floats, Floats, Floats]:
        both = paired(block, periods, lag)
        (actual, mass), (before, earlier_mass) = (
            [(part * where).sum(axis=1) for part in (tops, weights)] for where in (both, np.roll(both, -lag, axis=1))
        )
        return actual, before if block.weights is None else rate(before, earlier_mass) * mass, mass

    actual, expected, mass = compared(asked)
    cells = np.flatnonzero(asked.any(axis=0))
    length = int(np.ptp(cells)) + 1 if len(cells) else width
    backs = range(length, min(cells[:1].sum() - max(lag, 0), MOST_WINDOWS * length) + 1, length)
    changes = (
        np.array([np.log(np.divide(*compared(np.roll(asked, -back, axis=1))[:2])) for back in backs])
        .reshape(-1, len(actual))
        .T
    )
    seen = np.isfinite(changes).sum(axis=1)
    usual = (
        np.nan_to_num(row_medians(np.where(np.isfinite(changes), np.abs(changes), np.nan))) / MEDIAN_SIZE
        if len(backs)
        else 0
    )
    counting = 2 / np.maximum(np.abs(expected), 1) * (tops % 1 == 0).all(axis=1)
    deviation = np.sqrt((seen * usual**2 + PRIOR_WINDOWS * (USUAL_CHANGE**2 + counting)) / (seen + PRIOR_WINDOWS))
    ends = expected * np.exp([[-LIMIT], [LIMIT]] * deviation)
    return Total(actual, expected, ends.min(axis=0), ends.max(axis=0), deviation, mass)
