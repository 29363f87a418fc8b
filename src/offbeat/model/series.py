"""Bring rows of any sign and size to one form: single precision, non-negative, near 1, with a known grain."""

from dataclasses import dataclass

import numpy as np

from offbeat.methods.arrays import Flags
from offbeat.model.rhythm import Rhythm
from offbeat.model.windows import Block, cells, count, lagged, median, runs, sides

RANGE = 1e6
"""Values and weights are cut to this many times their row's typical one, which keeps their squares finite."""
FLAT = 0.01
"""The relative spread given to rows that are moved: small enough that multiplying is as good as adding."""
COARSEST = 0.05
"""The rounding assumed of a constant row that is not whole numbers, as a share of its level."""


@dataclass(frozen=True)
class Series:
    """A block as the model sees it: the data are `values * scale + origin`."""

    values: Block
    """Zero where there is no observation."""
    usable: Flags
    """Points that may inform the model."""
    exposure: Block
    """The weight of each point, relative to the row's median."""
    grain: Block
    """What one event, such as a click, adds to a value of median weight; zero if the values are not counts."""
    resolution: Block
    """The step that values are rounded to."""
    scale: Block
    origin: Block

    def lifted(self, expected: Block) -> Block:
        """Expected values kept a little above zero, to divide by."""
        return expected + (self.grain / self.exposure / 4 + 1e-4)

    def restore(self, block: Block) -> Block:
        """Back to the data's units."""
        return block * self.scale + self.origin


def prepare(values: Block, weights: Block | None, usable: Flags, rhythm: Rhythm) -> Series:
    """Rescale `values`, taking every decision from the `usable` points alone."""
    known = np.where(usable, values, np.nan)
    scale = median(np.where(known == 0, np.nan, known), empty=1)
    spread = median(np.where(known == scale, np.nan, np.abs(known - scale)))
    # Negative values have no ratios, and single precision would lose the detail of a level far above its spread.
    moved = (known < 0).any(axis=1, keepdims=True) | ((spread > 0) & (spread < scale * FLAT**2))
    unit = np.where(moved, np.where(spread > 0, spread / FLAT, -scale), scale)
    origin = scale - unit

    exposure, one, events = np.ones_like(unit), 1 / unit, known
    if weights is not None:
        typical = median(np.where(usable, weights, np.nan), empty=1)
        exposure = np.clip(np.where(weights > 0, weights / typical, 1), 1 / RANGE, RANGE)
        events = known * weights
        one = one / typical * np.where(_whole(events / 100) & (events > 0).any(axis=1, keepdims=True), 100, 1)
    whole = _whole(events)
    grain = np.where(whole & ~moved, np.minimum(one, RANGE), 0)
    if weights is not None:
        # Without counts nothing says how much a heavy weight steadies a rate, so it is not assumed to.
        exposure = np.where(grain > 0, exposure, np.minimum(exposure, 1))
    # Occasional orders among zeros come in grains of about one order, whatever the currency.
    isolated = count((known > 0) & (lagged(known, rhythm.longest) == 0))
    grain = np.where((isolated >= 3) & (3 * isolated > count(known > 0)) & ~moved, np.maximum(grain, 0.5), grain)

    gaps = np.diff(np.sort(known, axis=1), axis=1)
    finest = np.where(gaps > 0, gaps, np.inf).min(axis=1, keepdims=True, initial=np.inf) / unit
    resolution = np.where(whole, np.minimum(one, 1), np.minimum(finest, COARSEST))
    scaled = np.clip(np.where(np.isnan(values), 0, (values - origin) / unit), 0, RANGE)
    scaled, exposure, grain, resolution = (x.astype(np.float32) for x in (scaled, exposure, grain, resolution))
    return Series(scaled, usable, exposure, grain, resolution, unit, origin)


def _whole(block: Block) -> Flags:
    return ~(np.abs(block - np.rint(block)) > 1e-13 * np.abs(block)).any(axis=1, keepdims=True)


def silences(series: Series, zero: Flags, rhythm: Rhythm, tail: Block) -> Flags:
    """Runs of zeros too long for chance, given how often the series was zero before. They are never a new normal."""
    alive = series.usable & ~zero
    silent = np.zeros_like(zero)
    if not (zero & series.usable).any():
        return silent
    row, start, end = runs(~alive)
    stretch, place = cells(row, start, end)
    zeros = np.bincount(stretch, (zero & series.usable)[place], len(row))
    lively, seen = (sides(x.astype(np.float32), [2 * rhythm.reach])[0][0][row, start] for x in (alive, series.usable))
    surprise = -zeros * np.log1p(-lively / (seen + 2))
    # Zeros that were there a cycle earlier, such as a weekend's hours, are no surprise however many they are.
    early = place[1] < start[stretch] + rhythm.longest
    was_alive = np.bincount(stretch, early & (lagged(alive.astype(np.float32), rhythm.longest)[place] > 0), len(row))
    new = 2 * was_alive * (seen + 2) >= np.minimum(end - start + 1, rhythm.longest) * lively
    silent[place] = (new & (surprise > 5 - np.log(tail[row, 0])))[stretch] & zero[place]
    return silent & (series.origin == 0)
