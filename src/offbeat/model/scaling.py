"""Bring rows of any sign and size to one form: single precision, non-negative, near 1, with a known grain."""

from dataclasses import dataclass

import numpy as np

from offbeat.data.masks import extent
from offbeat.methods import row_quantiles
from offbeat.methods.arrays import Flags, Integers
from offbeat.model.windows import Block, count, lagged, median, total

RANGE = 1e6
"""Values and weights are cut to this many times their row's typical one, which keeps their squares finite."""
FLAT = 0.01
"""The relative spread given to rows that are moved: small enough that multiplying is as good as adding."""
COARSEST = 0.05
"""The rounding assumed of a constant row that is not whole numbers, as a share of its level."""
RARE = 0.03
"""Up to this share of zeros says nothing about a row's grain."""


@dataclass(frozen=True)
class Series:
    """A block as the model sees it: the data are `values * scale + origin`."""

    values: Block
    """Zero where there is no observation."""
    observed: Flags
    usable: Flags
    """Points that may inform the model."""
    ahead: Flags
    """Per row: whether steps after the last usable one are to be judged."""
    exposure: Block
    """The weight of each point, relative to the row's median."""
    grain: Block
    """What one event, such as a click, adds to a value of median weight; zero if the values are not counts."""
    resolution: Block
    """The step that values are rounded to."""
    scale: Block
    origin: Block

    def __getitem__(self, rows: Integers) -> "Series":
        return Series(**{name: block[rows] for name, block in vars(self).items()})

    @property
    def weighted(self) -> bool:
        return self.exposure.shape[1] > 1

    def lifted(self, expected: Block) -> Block:
        """Expected values kept a little above zero, to divide by."""
        return expected + (self.grain / self.exposure / 4 + 1e-4)


def prepare(values: Block, weights: Block | None, usable: Flags, held_out: Flags | None, cycle: int) -> Series:
    """Rescale `values`, taking every decision from the `usable` points alone. `cycle` is the longest one, or 1."""
    known = np.where(usable, values, np.nan)
    typical = median(np.where(known == 0, np.nan, known), empty=1)
    spread = median(np.where(known == typical, np.nan, np.abs(known - typical)))
    # Negative values have no ratios, and single precision would lose the detail of a level far above its spread.
    signed = (known < 0).any(axis=1, keepdims=True)
    if len(tight := np.flatnonzero(signed | (spread < typical * FLAT**2))):
        # The weekends of a nearly noiseless row must fit in too.
        spread[tight] = np.fmax(spread[tight], row_quantiles(np.abs(known[tight] - typical[tight]), 0.85)[:, None] / 10)
    moved = signed | ((spread > 0) & (spread < typical * FLAT**2))
    scale = np.where(moved, np.where(spread > 0, spread / FLAT, np.abs(typical)), typical)
    origin = typical - scale
    scaled = np.clip(np.where(np.isnan(values), 0, (values - origin) / scale), 0, RANGE).astype(np.float32)

    if weights is None:
        exposure, event, whole = np.ones_like(scale), 1 / scale, _whole(known)
    else:
        usual, events = median(np.where(usable, weights, np.nan), empty=1), known * weights
        slack = _rounding(known) * weights / 2
        percent = _counts(events / 100, slack / 100) & (events > 0).any(axis=1, keepdims=True)
        event, whole = np.where(percent, 100, 1) / scale / usual, percent | _counts(events, slack)
        # Without counts nothing says how much a heavy weight steadies a rate, so it is not assumed to.
        exposure = np.clip(np.where(weights > 0, weights / usual, 1), 1 / RANGE, np.where(whole, RANGE, 1))
    event = np.minimum(event, 1)
    grain, resolution = event * (whole & ~moved), event.copy()
    if len(fractional := np.flatnonzero(~whole)):
        resolution[fractional] = np.minimum(_rounding(known[fractional]) / scale[fractional], COARSEST)
    if len(patchy := np.flatnonzero((known == 0).any(axis=1) & ~moved[:, 0])):
        lump = _lump(np.where(usable[patchy], scaled[patchy], np.nan), cycle)
        grain[patchy] = np.where(lump > 3 * grain[patchy], lump, grain[patchy])
    return Series(
        values=scaled,
        observed=~np.isnan(values),
        usable=usable,
        ahead=np.zeros(scale.shape, bool) if held_out is None else extent(held_out)[1] > extent(usable)[1],
        exposure=exposure.astype(np.float32),
        grain=grain.astype(np.float32),
        resolution=resolution.astype(np.float32),
        scale=scale,
        origin=origin,
    )


def _whole(block: Block) -> Flags:
    return count(np.abs(block - np.rint(block)) > 1e-13 * np.abs(block)) == 0


def _rounding(values: Block) -> Block:
    """The smallest difference between each row's values."""
    gaps = np.diff(np.sort(values, axis=1), axis=1)
    return np.where(gaps > 0, gaps, np.inf).min(axis=1, keepdims=True, initial=np.inf)


def _counts(events: Block, slack: Block) -> Flags:
    """The rows that are whole numbers, or are within `slack` of them more often than chance could explain."""
    chance = np.exp(total(np.log(np.minimum(2 * slack, 1)), events > 0))
    return _whole(events) | ((count(np.abs(events - np.rint(events)) > 1.001 * slack) == 0) & (chance < 1e-4))


def _lump(values: Block, cycle: int) -> Block:
    """The grain of a series such as revenue, which is zero whenever no order happens to come in."""
    earlier = lagged(values, cycle)
    earlier = np.where(np.isnan(earlier), lagged(values, 1), earlier)
    returns = count((values > 0) & (earlier == 0))
    empty = returns / (count((values > 0) & (earlier >= 0)) + 1)
    # Poisson orders leave a share exp(-mean / size) of the steps empty. Sizes vary too, which adds half as much again.
    lump = 1.5 * (1 - empty) / -np.log(empty)
    # So few orders would also make the other values jump about. If they do not, the zeros are outages or weekends.
    variance = median(np.where((values > 0) & (earlier > 0), np.abs(np.log(values / earlier)), np.nan)) ** 2
    explained = ((variance > lump / 2) & (empty > RARE)) | ((empty > 1 / 3) & (returns >= 2))
    return np.where(explained, lump, variance / 2 * (count(values == 0) > RARE * count(values >= 0)))
