"""Repairs carried over to the columns that depend on them, so that a cleaned table does not contradict itself."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from offbeat.data import bulk_export
from offbeat.data.dataset import Dataset, Floats, rate
from offbeat.data.metrics import Metric
from offbeat.data.ratios import MOST_DECIMALS, decimals_of, find_ratios, is_whole, sampled
from offbeat.data.sum_columns import find_sums
from offbeat.data.timeline import Mask
from offbeat.data.vocabulary import hints_at_amount
from offbeat.reading import metric_columns

_LONGEST_CHAIN = 3
"""As in orders, clicks and impressions, each of which is at most the next."""
_ROUNDING = 2
"""A count that passes its bound by no more than this is cut, since a repair's rounding may have put it there."""


class Repairs:
    """The numeric columns of a table as they were, and those that have changed as they are now."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame, self.old = frame, Dataset(frame, ()).numbers
        self.changed: dict[str, Floats] = {}

    def new(self, name: str) -> Floats:
        return self.changed[name] if name in self.changed else self.old(name)

    def touched(self, name: str) -> Mask:
        new = self.new(name)
        return (new != self.old(name)) & ~np.isnan(new)

    def put(self, name: str, rows: Floats, values: Floats) -> None:
        """Set some cells, at their column's own rounding."""
        if len(values):
            decimals = decimals_of(self.old(name))
            self.changed[name] = self.new(name).copy()
            self.changed[name][rows] = values.round(decimals) if decimals < MOST_DECIMALS else values


def keep_consistent(repairs: Repairs, metrics: Sequence[Metric]) -> None:
    judged = [metric.name for metric in metrics if metric.name in repairs.frame.columns]
    sample = sampled(repairs.frame, list(dict.fromkeys([*metric_columns(repairs.frame), *judged])))
    averages = {metric.name for metric in metrics if not (metric.adds_up or metric.is_derived)}
    ratios = {name: ratio for name, ratio in find_ratios(sample).items() if name in averages or name not in judged}
    for name, (top, per, scale) in ratios.items():
        # Where only the ratio was off, its numerator is taken to be the cause.
        alone = repairs.touched(name) & ~repairs.touched(top) & ~repairs.touched(per)
        repairs.put(top, alone, repairs.new(name)[alone] * repairs.new(per)[alone] / scale)
    for name, parts in find_sums(sample).items():
        _keep_sum(repairs, name, parts)
    known = {*judged, *(part for ratio in ratios.values() for part in ratio[:2])}
    amounts = (name for name in sample if (name in known or hints_at_amount(name)) and name not in averages)
    _keep_bounds(repairs, [name for name in amounts if is_whole(sample[name]) and not (sample[name] < 0).any()])
    for name, (top, per, scale) in ratios.items():
        values = scale * rate(repairs.new(top), repairs.new(per))
        stale = (repairs.touched(name) | repairs.touched(top) | repairs.touched(per)) & np.isfinite(values)
        repairs.put(name, stale, values[stale])


def _keep_sum(repairs: Repairs, total: str, parts: dict[str, int]) -> None:
    """Add a total up again. Where only the total was off, its parts first take their usual shares of it."""
    is_stale = np.any([repairs.touched(part) for part in parts], axis=0)
    alone = repairs.touched(total) & ~is_stale
    for part in parts:
        share = np.nansum(repairs.old(part)) / np.nansum(repairs.old(total))
        repairs.put(part, alone, share * repairs.new(total)[alone])
    sums = np.sum([sign * repairs.new(part) for part, sign in parts.items()], axis=0)
    rows = (alone | is_stale) & np.isfinite(sums)
    repairs.put(total, rows, sums[rows])


def _keep_bounds(repairs: Repairs, counts: list[str]) -> None:
    """Keep a count that was never above another so. If only one was repaired, the other follows at its usual ratio."""
    if len(counts) < 2:
        return
    old = np.array([repairs.old(name) for name in counts])
    new = np.array([repairs.new(name) for name in counts])
    for _, place in product(range(_LONGEST_CHAIN), range(len(counts))):
        if counts[place] not in repairs.changed:
            continue
        rows = repairs.touched(counts[place])
        crossed = np.sign(new[place, rows] - new[:, rows]) != np.sign(old[place, rows] - old[:, rows])
        others = np.flatnonzero(crossed.any(axis=1))
        pairs = [(place, other) for other in others[~(old[place] > old[others]).any(axis=1)]]
        pairs += [(other, place) for other in others[~(old[place] < old[others]).any(axis=1)]]
        for low, high in pairs:
            excess, share = new[low] - new[high], np.nansum(old[low]) / max(np.nansum(old[high]), 1) or 1
            is_far = excess > _ROUNDING
            raised, lowered = (is_far & ~repairs.touched(counts[side]) for side in (high, low))
            repairs.put(counts[high], raised, np.ceil(new[low, raised] / share))
            cut = (excess > 0) & ~raised
            repairs.put(counts[low], cut, np.floor(new[high, cut] * np.where(lowered[cut], share, 1)))
            new[low], new[high] = repairs.new(counts[low]), repairs.new(counts[high])


def keep_positions(repairs: Repairs, repaired: tuple[Floats, Floats] | None) -> None:
    """In Search Console's bulk export, work out the sums of positions again. `repaired` are rows and positions."""
    if (sums := bulk_export.position_sums(repairs.frame)) is None:
        return
    means, stale = (
        rate(repairs.old(sums), repairs.old(bulk_export.IMPRESSIONS)),
        repairs.touched(bulk_export.IMPRESSIONS),
    )
    if repaired:
        means[repaired[0]], stale[repaired[0]] = np.maximum(repaired[1] - 1, 0), True
    stale &= ~repairs.touched(sums) & np.isfinite(means)
    repairs.put(sums, stale, (means * repairs.new(bulk_export.IMPRESSIONS))[stale])
