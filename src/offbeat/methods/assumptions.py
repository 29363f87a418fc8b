"""Whether data is what the classic methods take it for: one symmetric population, the same at every time."""

import numpy as np

from offbeat.methods.arrays import Flags, Floats, Integers

FEWEST_VALUES = 14

SKEWED = "the values are skewed, so the longer side gets too many flags; adjusted_boxplot allows for skew"
_BLIND = "the values {}, which these methods take for noise and which can hide a bad day; scan allows for it"
TRENDING, WEEKLY, DAILY = map(_BLIND.format, ["follow a trend", "have a weekly pattern", "have a daily pattern"])


def failed_assumptions(values: Floats, seasons: dict[str, Integers] | None) -> dict[str, Flags]:
    """For each assumption, the rows that break it. Ranks keep outliers from breaking any.

    Rows that are in time order have `seasons`: each value's weekday under `WEEKLY`, and its hour under `DAILY`.
    """
    known = ~np.isnan(values)
    count, order = np.maximum(known.sum(axis=1), 1), np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    low, middle, high = (ordered[np.arange(len(values)), (count * share).astype(int)] / 4 for share in (0.1, 0.5, 0.9))
    # Beyond a fifth of the spread, and beyond what chance gives a normal sample of this size.
    found = {SKEWED: np.abs(high + low - 2 * middle) > np.maximum(0.2, 3 / np.sqrt(count)) * (high - low)}
    if seasons is not None:
        ranks = _centred_ranks(ordered, order, known)
        quarters = np.broadcast_to(np.arange(values.shape[1]) * 4 // values.shape[1], values.shape)
        found |= {text: _explains(groups, ranks, known) for text, groups in {TRENDING: quarters, **seasons}.items()}
    return {text: failed & (count >= FEWEST_VALUES) for text, failed in found.items()}


def _centred_ranks(ordered: Floats, order: Integers, known: Flags) -> Floats:
    """Ties share a rank, or the order of the rows would pass for a trend."""
    places = np.arange(ordered.shape[1])
    firsts = np.maximum.accumulate(np.where(np.diff(ordered, axis=1, prepend=np.nan) == 0, 0, places), axis=1)
    ranks = np.empty(ordered.shape)
    np.put_along_axis(ranks, order, firsts, axis=1)
    mean = (ranks * known).sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    return (ranks - mean) * known


def _explains(groups: Integers, ranks: Floats, known: Flags) -> Flags:
    """Whether groups differ by much, and by more than chance: Kruskal and Wallis's H, at about p = 0.005."""
    width = int(groups.max()) + 1
    bins = (groups + width * np.arange(len(groups))[:, None]).ravel()
    sums, counts = (np.bincount(bins, x.ravel(), width * len(groups)).reshape(-1, width) for x in (ranks, known))
    share = (sums**2 / np.maximum(counts, 1)).sum(axis=1) / np.maximum((ranks**2).sum(axis=1), 1e-9)
    freedom = np.maximum((counts > 0).sum(axis=1) - 1, 1)
    return (share > 0.15) & (share * (known.sum(axis=1) - 1) > freedom + 3.3 * np.sqrt(2 * freedom))
