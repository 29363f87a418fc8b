"""Rows of any sign and size in one form: non-negative, near 1, in single precision, with their counting noise known."""

from dataclasses import dataclass

import numpy as np

from offbeat.methods import row_quantiles
from offbeat.methods.arrays import Flags
from offbeat.model.windows import Block, count, lagged, median

RANGE = 1e6
"""Values and weights are cut to this many times their row's typical one, which keeps their squares finite."""
FLAT = 0.01
"""The relative spread given to rows that are moved: small enough that multiplying is as good as adding."""
OFFSET_EVENTS, LEAST_OFFSET = 2, 1e-3
"""Added before taking logarithms: two events make them nearly linear for small counts, so that zero is no outlier."""
STEADY = 0.01
"""A row that has never moved is allowed this share of its level as noise, or half a unit if that is less."""
CHANCE_FIT = 1e-4
"""Rates are taken for rounded ratios of whole numbers if chance would make them fit less often than this."""
HABITUAL_ZEROS, JUMPY = 4, 0.25
"""A row that is zero on so many occasions, and has this share of the scatter that few events give, is made of few."""
VERY_JUMPY = 0.4
"""With this share, two occasions are enough for a row that is not counts."""
RARE_AMONG_COUNTS, COMMON_ZEROS = 0.03, 1 / 3
"""Counts must also be zero for the first share of the time. With the second, any row is made of few events."""
UNEVEN_SIZES = 1.5
"""Orders vary in size as well as in number, which adds about half as much variance again."""
LUMPY = 3
"""A row whose grain is this many times its unit is a sum of events of many sizes."""


@dataclass(frozen=True)
class Scaled:
    """The data are `values * unit + origin`."""

    values: Block
    """NaN where there is no observation."""
    exposure: Block
    """The weight of each point, relative to the row's median."""
    grain: Block
    """What one event, such as a click, adds to a value of median weight; zero if the values are not counts."""
    rounding: Block
    """The standard deviation below which no noise is believed."""
    lumpy: Flags
    """The rows that are sums of a few events of many sizes, such as the revenue from a few orders."""
    varies: Flags
    """The rows that are not nearly always at one value."""
    unit: Block
    origin: Block

    @property
    def offset(self) -> Block:
        return np.maximum(OFFSET_EVENTS * self.grain, LEAST_OFFSET)

    def logs(self) -> Block:
        return np.log(self.values + self.offset)

    def from_logs(self, logs: Block) -> Block:
        """The mean of values whose logarithms have this mean, given counting noise."""
        middle = np.exp(np.clip(logs, -20, 20))
        level = np.maximum(middle - self.offset, 0)
        return level + level * self.grain * self.varies / (2 * middle)

    def counting_variance(self, logs: Block) -> Block:
        """The variance that Poisson noise gives logarithms of this size."""
        middle = np.exp(logs)
        return self.grain / self.exposure * np.maximum(middle - self.offset, self.grain / 4) / middle**2

    def to_data(self, block: Block) -> Block:
        return block * self.unit + self.origin


def scale(values: Block, weights: Block | None, learn: Flags, adds_up: bool, cycle: int) -> Scaled:
    """Rescale `values`, going by the points in `learn`. `cycle` is the longest season, or 1."""
    known = np.where(learn, values, np.nan)
    typical = median(np.where(known == 0, np.nan, known), empty=np.nan)
    # A row of zeros has no size of its own, and any other value is far from it.
    typical = np.where(np.isnan(typical), 1, typical)
    deviations = np.abs(known - typical)
    spread = median(np.where(deviations == 0, np.nan, deviations))
    # Negative values have no ratios, and single precision would lose the detail of a level far above its spread.
    signed = (known < 0).any(axis=1, keepdims=True)
    if len(tight := np.flatnonzero(signed | (spread < typical * FLAT**2))):
        # The weekends of a nearly noiseless row must fit in too.
        spread[tight] = np.fmax(spread[tight], row_quantiles(deviations[tight], 0.85)[:, None] / 10)
    moved = signed | ((spread > 0) & (spread < typical * FLAT**2))
    unit = np.where(moved, np.where(spread > 0, spread / FLAT, np.abs(typical)), typical)
    origin = typical - unit
    scaled = np.clip((values - origin) / unit, 0, RANGE).astype(np.float32)

    if weights is None:
        exposure, event, whole = np.ones_like(unit), 1 / unit, _whole(known)
        counted = whole & adds_up & _whole(np.where(np.isfinite(values), values, 0))
    else:
        usual, events = median(np.where(learn, weights, np.nan), empty=1), known * weights
        slack = _resolution(known) * weights / 2
        percent = _counts(events / 100, slack / 100) & (events > 0).any(axis=1, keepdims=True)
        event, whole = np.where(percent, 100, 1) / unit / usual, percent | _counts(events, slack)
        counted = whole
        exposure = np.clip(np.where(weights > 0, weights / usual, 1), 1 / RANGE, RANGE)
    event = np.minimum(event, 1)
    grain, resolution = event * (counted & ~moved), event.copy()
    if len(fractional := np.flatnonzero(~whole)):
        resolution[fractional] = _resolution(known[fractional]) / unit[fractional]
    # A value that is rounded is off by up to half a unit, but only as often as the row moves at all.
    moving = np.maximum(count(deviations > 0) - 1, 0) / np.maximum(count(learn), 1)
    moving *= (known != 0).any(axis=1, keepdims=True, where=learn)
    rounding = np.fmax(resolution * np.sqrt(np.minimum(moving, 1 / 12)), np.minimum(resolution / 2, STEADY))
    rounding = np.where((known == 0).all(axis=1, keepdims=True, where=learn), 0, np.nan_to_num(rounding, posinf=STEADY))
    lumpy = np.zeros_like(moved)
    if len(patchy := np.flatnonzero((known == 0).any(axis=1) & ~moved[:, 0])):
        lump = _lump(np.where(learn[patchy], scaled[patchy], np.nan), counted[patchy], cycle)
        lumpy[patchy] = lump > LUMPY * grain[patchy]
        grain[patchy] = np.where(lumpy[patchy], lump, grain[patchy])
    return Scaled(
        scaled,
        exposure.astype(np.float32),
        grain.astype(np.float32),
        rounding.astype(np.float32),
        lumpy,
        moving > 1 / 4,
        unit,
        origin,
    )


def _whole(block: Block) -> Flags:
    return count(np.abs(block - np.rint(block)) > 1e-13 * np.abs(block)) == 0


def _resolution(values: Block) -> Block:
    """The smallest difference between each row's values."""
    gaps = np.diff(np.sort(values, axis=1), axis=1)
    return np.where(gaps > 0, gaps, np.inf).min(axis=1, keepdims=True, initial=np.inf)


def _counts(events: Block, slack: Block) -> Flags:
    """The rows that are whole numbers, or are within `slack` of them more often than chance could explain."""
    chance = np.exp(np.where(events > 0, np.log(np.minimum(2 * slack, 1)), 0).sum(axis=1, keepdims=True))
    return _whole(events) | ((count(np.abs(events - np.rint(events)) > 1.001 * slack) == 0) & (chance < CHANCE_FIT))


def _lump(values: Block, counted: Flags, cycle: int) -> Block:
    """The grain of a series such as revenue, which is zero whenever no order happens to come in."""
    earlier = lagged(values, cycle)
    earlier = np.where(np.isnan(earlier), lagged(values, 1), earlier)
    returns = count((values > 0) & (earlier == 0))
    occasions = np.minimum(returns, count((values > 0) & (lagged(values, 1) == 0)))
    empty = returns / (count((values > 0) & (earlier >= 0)) + 1)
    # Poisson orders leave a share exp(-mean / size) of the steps empty.
    lump = UNEVEN_SIZES * (1 - empty) / -np.log(empty)
    # So few orders would also make the other values jump about. If they do not, the zeros are outages or weekends.
    variance = median(np.where((values > 0) & (earlier > 0), np.abs(np.log(values / earlier)), np.nan)) ** 2
    explained = (variance > lump * JUMPY) & (occasions >= HABITUAL_ZEROS) & (empty > RARE_AMONG_COUNTS * counted)
    explained |= (occasions >= 2) & ((empty > COMMON_ZEROS) | (~counted & (variance > lump * VERY_JUMPY)))
    return np.where(explained, lump, 0)
