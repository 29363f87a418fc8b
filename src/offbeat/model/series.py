"""Bring rows of any sign and size to one form: non-negative, near 1, with a known grain."""

from dataclasses import dataclass

import numpy as np

from offbeat.model.rhythm import Rhythm
from offbeat.model.windows import Block, Mask, Sums, cells, count, lagged, median, runs

LIFT = 1000
"""Rows with negative values are raised by this many times their size, where multiplying is as good as adding."""
LIMIT = 1e30
"""Values further than this from a row's typical one are cut to it, so that squares stay finite."""
SILENCE = 16
"""A run of zeros is an outage when the odds against it, given the zeros before it, exceed e to this power."""


@dataclass(frozen=True)
class Series:
    """A block as the model sees it. `values` has zero where there is no observation."""

    values: Block
    usable: Mask
    """Points that may inform the model."""
    silent: Mask
    """Long runs of zeros in a series that was alive. They are never the new normal."""
    exposure: Block
    """The weight of each point, relative to the row's median."""
    grain: Block
    """What one event, such as a click, adds to a value of median weight; zero if the values are not counts."""
    resolution: Block
    """The step that values are rounded to."""
    scale: Block
    lift: Block

    def restore(self, block: Block) -> Block:
        """Back to the data's units."""
        with np.errstate(over="ignore"):
            return (block - self.lift) * self.scale


def prepare(values: Block, weights: Block | None, usable: Mask, rhythm: Rhythm) -> Series:
    """Rescale `values`, taking every decision from the `usable` points alone."""
    known = np.where(usable, values, np.nan)
    scale = median(np.where(known != 0, np.abs(known), np.nan))
    scale[scale == 0] = 1
    signed = (known < 0).any(axis=1, keepdims=True)
    lift = LIFT * signed.astype(float)
    exposure, typical_weight, events = np.ones_like(scale), np.ones_like(scale), known
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.clip(np.where(np.isnan(values), 0, values) / scale, -LIMIT, LIMIT) + lift
        if weights is not None:
            typical_weight = median(np.where(usable, weights, np.nan))
            typical_weight[typical_weight == 0] = 1
            exposure = np.clip(np.where(weights > 0, weights / typical_weight, 1), 1 / LIMIT, LIMIT)
            events = known * weights
        whole = ~(np.abs(events - np.rint(events)) > 1e-9 * np.abs(events)).any(axis=1, keepdims=True)
        one = np.clip(1 / scale / typical_weight, 0, LIMIT)
        gaps = np.diff(np.sort(known / scale, axis=1), axis=1)
    # Rounded values that hardly vary would otherwise make the next value up infinitely unusual.
    finest = np.min(gaps, axis=1, where=gaps > 0, initial=0.05, keepdims=True)
    resolution = np.where(whole, one, finest)
    grain = np.where(whole & ~signed, one, 0)

    # Occasional orders among zeros come in grains of about one order, whatever the currency.
    sold = known > 0
    isolated = count(sold & (lagged(known, max(rhythm.cycles.values(), default=1)) == 0))
    grain = np.where((isolated >= 3) & (3 * isolated > count(sold)) & ~signed, np.maximum(grain, 0.5), grain)

    silent = _silences((values == 0) & ~signed, sold, usable, rhythm.lasting)
    return Series(np.maximum(scaled, 0), usable & ~silent, silent, exposure, grain, resolution, scale, lift)


def _silences(zero: Mask, positive: Mask, usable: Mask, lasting: int) -> Mask:
    silent = np.zeros_like(zero)
    row, start, end = runs(~positive)
    long = (end - start >= lasting // 2 + 1) & (start > 0)
    if long.any():
        row, start, end = row[long], start[long], end[long]
        stretch, place = cells(row, start, end)
        zeros = np.bincount(stretch, zero[place] & usable[place])
        alive, seen = (Sums(m * 1.0, 4 * lasting).between(-4 * lasting, 0)[row, start] for m in (positive, usable))
        odds = -zeros * np.log(1 - alive / (seen + 2))
        silent[place] = ((odds > SILENCE) & ((end - start >= lasting) | (lasting <= 14)))[stretch] & zero[place]
    return silent
