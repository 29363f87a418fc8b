"""The medcouple, a robust measure of skew (Brys, Hubert and Struyf, 2004).

Each pair of one value at a distance a above the median and one at b below it leans by (a - b) / (a + b), and the
medcouple is the median lean. The lean falls as the ratio b / a grows, so it is enough to find the middle ratios.
"""

from bisect import bisect_right
from functools import cache

import numpy as np

from offbeat.methods.arrays import Floats, Integers, pick, pieces
from offbeat.methods.sample import Sample

WIDEST_LISTED = 1000
"""Up to this many values, listing every pair is faster than searching."""


def medcouple(sample: Sample) -> Floats:
    distances = sample.ordered - sample.median[:, None]
    above, below = (distances > 0).sum(axis=1), (distances < 0).sum(axis=1)
    ties = sample.n - above - below
    # A value at the median counts on both sides. Against a value above, its ratio is 0, and against one below,
    # infinite. Among the ties themselves, each gives one ratio of 1, and the other pairs are half 0, half infinite.
    pairs, zeros = (above + ties) * (below + ties), ties * above + ties * (ties - 1) // 2
    middle = np.stack([(pairs - 1) // 2, pairs // 2]) - zeros
    ranks = np.concatenate([middle - ties, middle])

    steps = np.arange(max(1, sample.values.shape[1] // 2))[:, None]
    ups = np.where(steps < above, pick(distances, below + ties + steps), np.nan).T
    downs = np.where(steps < below, -pick(distances, below - 1 - steps), np.nan).T
    ratios = np.empty(ranks.shape)
    listed = np.flatnonzero(sample.n <= WIDEST_LISTED)
    most_above, most_below = above[listed].max(initial=1), below[listed].max(initial=1)
    for piece in pieces(len(listed), most_above * most_below):
        rows = listed[piece]
        ratios[:, rows] = _by_listing(ups[rows, :most_above], downs[rows, :most_below], ranks[:, rows])
    for row in np.flatnonzero(sample.n > WIDEST_LISTED):
        ratios[:, row] = _by_search(ups[row, : above[row]], downs[row, : below[row]], ranks[:, row])

    ratios = np.where(ranks < 0, 0, np.where(ranks >= above * below, np.inf, ratios))
    leans = 2 / (1 + np.clip(1, ratios[:2], ratios[2:])) - 1  # The clip merges in the ratios of 1.
    return leans.mean(axis=0)


def _by_listing(ups: Floats, downs: Floats, ranks: Integers) -> Floats:
    ratios = (downs[:, None, :] / ups[:, :, None]).reshape(len(ups), ups.shape[1] * downs.shape[1])
    ratios.sort(axis=1)
    return pick(ratios, ranks)


def _by_search(ups: Floats, downs: Floats, ranks: Integers) -> Floats:
    """Bisect for each ratio, counting the pairs up to a guess without listing them. Memory stays linear."""

    @cache  # Neighbouring ranks ask mostly the same questions.
    def pairs_up_to(bits: int) -> int:
        return int(np.searchsorted(downs, ups * np.int64(bits).view(np.float64), side="right").sum())

    # Positive floats are in the same order as their bit patterns, so 63 halvings reach the last digit.
    every_float = range(np.float64(np.inf).view(np.int64))
    return np.array([bisect_right(every_float, rank, key=pairs_up_to) for rank in ranks], np.int64).view(np.float64)
