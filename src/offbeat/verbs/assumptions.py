"""Whether data is what the classic methods take it for: one symmetric population, the same at every time."""

import numpy as np

from offbeat.data.clock import DAY, HOUR
from offbeat.data.dataset import Dataset, Floats
from offbeat.data.groups import Integers
from offbeat.data.timeline import Mask
from offbeat.verbs.remarks import Remark

SAMPLED_SERIES, SAMPLED_VALUES, FEWEST_VALUES = 32, 5_000, 14

SKEWED = "the values are skewed, so the longer side gets too many flags; adjusted_boxplot allows for skew"
_BLIND = "the values {}, which these methods take for noise and which can hide a bad day; scan allows for it"
TRENDING, WEEKLY, DAILY = map(_BLIND.format, ["follow a trend", "have a weekly pattern", "have a daily pattern"])


def doubts(table: Dataset) -> list[Remark]:
    """Remarks on the assumptions that fail, from a sample of the series. Ranks keep outliers from causing any."""
    sizes = table.groups.sizes
    sample = np.unique(np.linspace(0, len(sizes) - 1, SAMPLED_SERIES).astype(int))
    sample = sample[sizes[sample] >= FEWEST_VALUES]
    remarks, among = [], len(sample) * (len(sizes) > SAMPLED_SERIES)
    for series in table.groups.batches(sample):
        rows = table.lines(series)[:, :SAMPLED_VALUES]
        real = np.arange(rows.shape[1]) < sizes[series, None]
        for metric in table.metrics:
            values = table.numbers(metric.name, rows)
            found = _failures(table, np.where(real & np.isfinite(values), values, np.nan), rows)
            remarks += [Remark(text, metric.name, series[failed], among) for text, failed in found.items()]
    return remarks


def _failures(table: Dataset, values: Floats, rows: Integers) -> dict[str, Mask]:
    known = ~np.isnan(values)
    count, order = np.maximum(known.sum(axis=1), 1), np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    low, middle, high = (ordered[np.arange(len(values)), (count * share).astype(int)] / 4 for share in (0.1, 0.5, 0.9))
    # Beyond a fifth of the spread, and beyond what chance gives a normal sample of this size.
    found = {SKEWED: np.abs(high + low - 2 * middle) > np.maximum(0.2, 3 / np.sqrt(count)) * (high - low)}
    if table.time is not None:
        ranks, ticks = _centred_ranks(ordered, order, known), table.clock.ticks(rows)
        quarters = np.broadcast_to(np.arange(values.shape[1]) * 4 // values.shape[1], values.shape)
        found[TRENDING] = _explains(quarters, ranks, known)
        found[WEEKLY] = _explains((ticks // DAY if table.clock.is_dated else ticks) % 7, ranks, known)
        if table.clock.is_dated and (ticks % DAY).any():
            found[DAILY] = _explains(ticks % DAY // HOUR, ranks, known)
    return {text: failed & (count >= FEWEST_VALUES) for text, failed in found.items()}


def _centred_ranks(ordered: Floats, order: Integers, known: Mask) -> Floats:
    """Ties share a rank, or the order of the rows would pass for a trend."""
    places = np.arange(ordered.shape[1])
    firsts = np.maximum.accumulate(np.where(np.diff(ordered, axis=1, prepend=np.nan) == 0, 0, places), axis=1)
    ranks = np.empty(ordered.shape)
    np.put_along_axis(ranks, order, firsts, axis=1)
    mean = (ranks * known).sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    return (ranks - mean) * known


def _explains(groups: Integers, ranks: Floats, known: Mask) -> Mask:
    """Whether groups differ by much, and by more than chance: Kruskal and Wallis's H, at about p = 0.005."""
    width = int(groups.max()) + 1
    bins = (groups + width * np.arange(len(groups))[:, None]).ravel()
    sums, counts = (np.bincount(bins, x.ravel(), width * len(groups)).reshape(-1, width) for x in (ranks, known))
    share = (sums**2 / np.maximum(counts, 1)).sum(axis=1) / np.maximum((ranks**2).sum(axis=1), 1e-9)
    freedom = np.maximum((counts > 0).sum(axis=1) - 1, 1)
    return (share > 0.15) & (share * (known.sum(axis=1) - 1) > freedom + 3.3 * np.sqrt(2 * freedom))
