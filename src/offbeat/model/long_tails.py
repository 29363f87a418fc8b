"""Values that break from a long tail. Being at its head, as a home page is, is no outlier.

In a Pareto tail, the gap between the logarithms of the k-th largest value and the next, times k, is a draw of one
exponential variable whose mean is the tail's index (Hill, 1975). A break is a gap far beyond those below it.
"""

import numpy as np
from scipy import special

from offbeat.data.masks import Flags
from offbeat.model.incidents import Band
from offbeat.model.windows import Block, at, count

FEWEST_VALUES = 8
LONG = 3
"""A tail is long if, of the values above the least, a twentieth are this many times their median."""
NEIGHBOURS = 40
"""The gaps below each one that show the index there."""
MOST_ABOVE = 0.1
"""No more than this share of the values lie above a break. More are a kind of their own."""
HEAD_SHARE = 0.4
"""The share of a list's false alarms that its head gets. Real heads are less regular than Pareto's law."""
LEAST_BREAK, SURE_BREAK = 3, 100
"""A break is at least the first ratio, and the second is always one."""


def tail_band(known: Block, values: Block, alarms: Block) -> tuple[Flags, Band]:
    """The rows of `known` that have a long tail, and the band of `values` there, with so many false `alarms`."""
    ordered = -np.sort(-np.where(known > 0, known, np.nan), axis=1)
    positive = count(ordered > 0).astype(int)
    size = count(ordered > at(ordered, positive - 1)).astype(int)
    is_long = (size >= FEWEST_VALUES) & (at(ordered, size // 20) >= LONG * at(ordered, size // 2))

    ranks = np.arange(1, int(MOST_ABOVE * known.shape[1]) + 3)
    logs = np.log(at(ordered, np.minimum(np.arange(len(ranks) + NEIGHBOURS + 1), positive - 1)))
    gaps = -np.diff(logs, axis=1) * np.arange(1, logs.shape[1])
    # The lower half of a list is no longer its tail.
    sums, last = np.cumsum(gaps, axis=1), np.minimum(ranks + NEIGHBOURS, np.maximum(size // 2, FEWEST_VALUES))
    held = np.maximum(last - ranks, 1)
    index = (at(sums, last - 1) - sums[:, ranks - 1]) / held
    # One gap over the mean of m others exceeds x with the chance (1 + x / m) ** -m. The chances add up to the alarms.
    chance = np.minimum(HEAD_SHARE * alarms, 1 / 4) / (ranks * (ranks + 1.0))
    limit = np.clip(index * held * (chance ** (-1 / held) - 1) / ranks, np.log(LEAST_BREAK), np.log(SURE_BREAK))
    is_break = (gaps[:, ranks - 1] > limit * ranks) & (ranks <= size / 4)
    above = (is_break * ranks).max(axis=1, keepdims=True)

    # The values above a break are expected where the tail would have put them, and the others as they are.
    top, slope = at(ordered, above), at(index, np.maximum(above - 1, 0))
    is_above = values > top
    upper = np.where(above > 0, top, at(ordered, 0 * above + 1)) * np.exp(at(limit, np.maximum(above - 1, 0)))
    expected = np.where(is_above, np.minimum(top * ((above + 1) / np.maximum(above, 1)) ** slope, upper), values)
    expected = np.where(expected >= 0, expected, 0)
    upper = np.where(is_above | (values >= top) & (above == 0), upper, np.minimum(upper, LEAST_BREAK * expected))
    normal = -special.ndtri(at(chance, np.maximum(above - 1, 0)))
    score = np.where(is_above, normal * np.log(values / top) / np.log(upper / top), np.where(values < 0, -np.inf, 0))
    return is_long, Band(expected, np.zeros_like(upper), upper, score)
